/* Compressed data: zlib and LZ4 as Apple uses them, and zstd files. `plain` must be empty. */
#ifndef KDT_DECODE_UNPACK_H
#define KDT_DECODE_UNPACK_H

#include <zstd.h>

#include "common/base/buf.h"
#include "common/cli/reader.h"

#define UNPACK_TOO_LARGE "the compressed data expands to more than 64 MiB"

enum {
	UNPACK_MAX_BYTES = 64 << 20 /* twice the largest block of trace data */
};

enum inflated {
	INFLATED_WHOLE,
	INFLATED_CUT, /* `plain` has what there was, which no checksum vouches for */
	INFLATED_DAMAGED,
	INFLATED_TOO_LARGE,
};

enum inflated unpack_zlib(struct buf *plain, const void *bytes, size_t size, size_t limit);

/* A compressed DTX payload: its plain size, then Apple's blocks. Returns NULL, or the fault. */
const char *unpack_lz4(struct buf *plain, const uint8_t *bytes, size_t size);
bool unpack_looks_lz4(const uint8_t *bytes, size_t size);

/*
 * A zstd file; { 0 } is none. A frame is held until its checksum has been checked, so that damage
 * gives a loss and not a wrong byte; reading then resumes at the next frame.
 */
struct zstd_file {
	ZSTD_DCtx *zstd;
	struct reader *packed;
	struct buf plain;
	size_t given;  /* of `plain` */
	size_t fed;    /* of the unread input, which stays there for the search after damage */
	bool in_frame; /* some of it has been given out unchecked: it is long, or comes slowly */
	uint64_t frame_offset, produced, searched;
	bool binary;  /* a loss ends the bytes until zstd_resume(); in text it is a damaged line */
	bool lost;    /* after `plain` */
	bool in_loss; /* nothing has been read since the last one */
	bool ended;
};

/* Whether the file is zstd, by its first bytes or else its name. Forgets the file before. */
bool zstd_open(struct zstd_file *file, struct reader *packed, const char *name);

/* Returns how many bytes it has given; 0 at their end. */
size_t zstd_read(struct zstd_file *file, char *to, size_t capacity);

/* For a binary file whose bytes have ended: whether that was a loss. `plain` then reads on. */
bool zstd_resume(struct zstd_file *file, struct reader *plain);

void zstd_free(struct zstd_file *file);

#endif
