/* The records of a capture: their times, their numbers and a count of those dropped. A thread
 * writes them, so that a slow reader never stops the phone. */
#ifndef KDT_TAP_WRITER_H
#define KDT_TAP_WRITER_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/apple/dtx.h"
#include "kdt-tap/base/fault.h"
#include "kdt-tap/output/archive.h"

enum {
	QUEUE_PAYLOAD_PER_LINE = 48 * 1024,
	RAW_NOT_DTX = 0xff, /* as a message's type: it came from a lockdown service */
};

/* A message on its way to becoming raw lines. */
struct raw {
	const char *source; /* a literal */
	uint64_t seq;       /* of the first line */
	double host_time, host_mono;
	struct dtx_message message;
};

static inline size_t queue_raw_lines(size_t payload_size)
{
	return payload_size ? (payload_size - 1) / QUEUE_PAYLOAD_PER_LINE + 1 : 1;
}

struct queue;

struct queue *queue_new(int fd);

/*
 * A queue that writes the archive and passes all on to `next`, unless that is NULL. So a reader
 * that is stuck never holds the archive back. It owns both, and the calls below cover both.
 */
struct queue *queue_new_archive(struct archive *archive, struct queue *next);

/*
 * Waits until all is written, and frees the queue. Once the user has asked to stop, it gives up on
 * a reader that takes nothing for 4.5 s. Any failure but a closed pipe is a message and exit 5.
 */
void queue_finish(struct queue *queue);

enum {
	/* Two seconds of the heaviest trace. Once that is full, messages go until half is free. */
	WRITER_MAX_BYTES = 64 * 1024 * 1024,
	WRITER_MAX_SOURCES = 16,
};

struct account {
	const char *source;
	uint64_t lines;
	uint64_t dropped_messages, dropped_bytes; /* that no `drop` has told of yet */
};

/* With no queue it discards everything; so it does outside a capture. */
struct capture_writer {
	struct queue *queue;
	bool open, dropping, lost;
	double began, next_tick;
	struct account accounts[WRITER_MAX_SOURCES];
};

/* Writes `capture`. `asked` and `device` are stolen. The latter may be NULL, and so may `fields`.
 */
void writer_begin(struct capture_writer *writer, const char *mode, json_t *device, json_t *labels,
                  json_t *asked, json_t *fields);

/* Adds the times to a stolen record, and writes it. Such a record is never dropped. */
void writer_write(struct capture_writer *writer, json_t *stolen);

/* Takes the message's body away, or else counts it as dropped. `source` is a literal. */
void writer_raw(struct capture_writer *writer, const char *source, struct dtx_message *message);

/* Counts one message of that size as let go. */
void writer_drop(struct capture_writer *writer, const char *source, size_t bytes);

/* Writes a `tick` if one is due. */
void writer_tick(struct capture_writer *writer, double now);

/* Writes `end`. `finished` says that all that was asked for is done. `fault` may be NULL. */
void writer_end(struct capture_writer *writer, const char *reason, bool finished,
                const struct fault *fault);

/* Whether the capture cannot go on: stdout has failed, or even its small records pile up. */
bool writer_blocked(const struct capture_writer *writer);

#endif
