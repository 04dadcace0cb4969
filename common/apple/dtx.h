/* DTX, Instruments' messages: fragments in, whole messages and their arguments out. No I/O. */
#ifndef KDT_DTX_H
#define KDT_DTX_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/buf.h"

#define DTX_MAGIC 0x1f3d5b79u

enum {
	DTX_HEADER_SIZE = 32,
	DTX_PAYLOAD_HEADER_SIZE = 16,
	DTX_MAX_HEADER = 256,
	DTX_MAX_BYTES = 128 * 1024 * 1024, /* of all unfinished messages together */
	DTX_MAX_OPEN = 16,                 /* messages whose fragments interleave */
};

enum dtx_type {
	DTX_OK = 0,
	DTX_DATA = 1,
	DTX_CALL = 2,
	DTX_OBJECT = 3,
	DTX_ERROR = 4,
	DTX_BARRIER = 5,
	DTX_COMPRESSED = 7,
};

struct dtx_message {
	uint32_t identifier;
	uint32_t conversation; /* odd in a reply */
	int32_t channel;       /* as on the wire */
	bool wants_reply;
	uint8_t type;
	const uint8_t *aux, *payload; /* inside `body`; the aux has its own header */
	size_t aux_size, payload_size;
	uint64_t offset; /* of its first header in the stream */
	struct buf body; /* the receiver's, to buf_free */
};

struct dtx_partial {
	struct dtx_message message;
	uint32_t total;
	uint16_t next_index, count;
};

/* { 0 } is a reader at the start of a stream. */
struct dtx_reader {
	uint64_t offset;       /* bytes taken so far */
	uint64_t frame_offset; /* where the current fragment began */
	uint8_t header[DTX_MAX_HEADER];
	size_t header_size; /* bytes of it so far */
	size_t body_left;   /* of the current fragment, which belongs to open[current] */
	struct dtx_partial open[DTX_MAX_OPEN];
	size_t open_count, current;
	char error[160]; /* "offset N: what" */
};

enum dtx_step {
	DTX_MORE,
	DTX_MESSAGE,
	DTX_BROKEN, /* see `error`; only dtx_reader_free may follow */
};

/* Where the next bytes of the stream belong, so that they need no copy. *size is at least 1. */
void *dtx_reader_space(struct dtx_reader *reader, size_t *size);

/* Takes the 1 to *size bytes that were put there. DTX_MESSAGE fills in *message. */
enum dtx_step dtx_reader_took(struct dtx_reader *reader, size_t size, struct dtx_message *message);

/* For the end of the stream: false, with `error`, if that is inside a message. */
bool dtx_reader_whole(struct dtx_reader *reader);

void dtx_reader_free(struct dtx_reader *reader);

enum dtx_aux_type {
	DTX_AUX_STRING = 1,
	DTX_AUX_ARCHIVE = 2,
	DTX_AUX_INT32 = 3,
	DTX_AUX_INT64 = 6,
	DTX_AUX_REAL = 9,
	DTX_AUX_NULL = 10,
};

enum {
	DTX_AUX_HEADER_SIZE = 16,
	DTX_MAX_ARGUMENTS = 64,
};

/*
 * Adds a JSON array of the arguments, in the forms of keyed_archive_write() and within the limits
 * of one archive; an empty one if size is 0. False, with a static text in *why, if they are
 * damaged: what was added is then of no use.
 */
bool dtx_aux_write(struct buf *to, const void *bytes, size_t size, const char **why);

/* The same as a new tree, or NULL. */
json_t *dtx_aux_decode(const void *bytes, size_t size, const char **why);

#endif
