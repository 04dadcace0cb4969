/*
 * A zstd file, frame by frame. A frame is held until its checksum has been checked, so that damage
 * gives a loss and not a wrong byte; reading then resumes at the next frame.
 */
#ifndef KDT_DECODE_UNPACK_ZSTD_H
#define KDT_DECODE_UNPACK_ZSTD_H

#include <zstd.h>

#include "common/base/buf.h"
#include "common/cli/reader.h"

/* { 0 } is none. */
struct zstd_file {
	ZSTD_DCtx *zstd;
	struct buf plain;
	size_t given;  /* of `plain` */
	size_t fed;    /* of the unread input, which stays there for the search after damage */
	bool in_frame; /* some of it has been given out unchecked: it is long, or comes slowly */
	uint64_t frame_offset, produced, searched;
	bool binary;  /* a loss ends the bytes until archive_resume(); in text it is a damaged line
	               */
	bool lost;    /* after `plain` */
	bool in_loss; /* nothing has been read since the last one */
	bool ended;
};

/* Whether the file is zstd, by its first bytes or else its name. Forgets the file before. */
bool archive_open(struct zstd_file *archive, const struct reader *packed, const char *name);

/* As a struct reader's `unpack`. */
size_t archive_read(struct zstd_file *archive, struct reader *packed, char *to, size_t capacity);

/* For a binary file whose bytes have ended: whether that was a loss. `plain` then reads on. */
bool archive_resume(struct zstd_file *archive, struct reader *plain);

void archive_free(struct zstd_file *archive);

#endif
