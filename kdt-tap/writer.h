/*
 * The records of a capture: their times, their numbers and a count of those dropped. A thread
 * writes them, so that a slow reader never stops the phone.
 */
#ifndef KDT_TAP_WRITER_H
#define KDT_TAP_WRITER_H

#include "common/apple/dtx.h"
#include "kdt-tap/options.h"

enum {
	RAW_NOT_DTX = 0xff /* as a message's type: it came from a lockdown service */
};

struct account {
	uint64_t lines;
	uint64_t dropped_messages, dropped_bytes; /* that no `drop` has told of yet */
};

/* Outside a capture it discards everything, and so does { 0 }. */
struct capture_writer {
	struct queue *queue;
	bool open, dropping, lost;
	double began, next_tick;
	struct account accounts[SOURCE_COUNT];
};

/* To the archive, to stdout or to both. False after a message. */
bool writer_open(struct capture_writer *writer, const struct options *options);

/*
 * Waits until all is written. Once the user has asked to stop, it gives up on a reader that takes
 * nothing for 4.5 s. Any failure but a closed pipe is a message and exit 5.
 */
void writer_close(struct capture_writer *writer);

/* Writes `capture`. `link` is NULL if no phone was reached. */
void writer_begin(struct capture_writer *writer, const struct options *options,
                  const struct phone_link *link);

/* Writes a record with the stolen fields and the times. Such a record is never dropped. */
void writer_write(struct capture_writer *writer, enum record_type type, json_t *fields);

/* Takes the message's body away, or else counts it as dropped. */
void writer_raw(struct capture_writer *writer, enum source_id source, struct dtx_message *message);

/* Counts one message of that size as let go. */
void writer_drop(struct capture_writer *writer, enum source_id source, size_t bytes);

/* Writes a `tick` if one is due. Returns when the next one is. */
double writer_tick(struct capture_writer *writer, double now);

/* Writes `end`. `finished` says that all that was asked for is done. `fault` may be NULL. */
void writer_end(struct capture_writer *writer, const char *reason, bool finished,
                const struct fault *fault);

/* Whether the capture cannot go on: an output has failed, or even its small records pile up. */
bool writer_blocked(const struct capture_writer *writer);

#endif
