/* Stdout, or the archive of -o or --tee: added to, never replaced, and on the disk in a second. */
#ifndef KDT_TAP_OUTPUT_H
#define KDT_TAP_OUTPUT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <zstd.h>

#include "common/base/out.h"

enum {
	ARCHIVE_FRAME_BYTES = 16 * 1024 * 1024, /* of text; the frame ends with that line */
	ARCHIVE_TAIL_BYTES = 2 * ARCHIVE_FRAME_BYTES,
};

/* Whether a file that begins with these bytes, or is cut short in them, is a capture. */
bool archive_is_capture(const uint8_t *head, size_t size, bool compressed);

struct archive_tail {
	size_t keep;  /* of the bytes given */
	bool damaged; /* what is kept does not end with a whole frame */
};

/*
 * Looks at the last bytes of a compressed archive, which may be `all` of it. An unfinished frame
 * goes if it is ours, and so holds a second at most, or if nothing can be read from it. Another
 * program's may hold hours.
 */
struct archive_tail archive_tail(const uint8_t *tail, size_t size, bool all);

/* Another thread may watch the atomic members. */
struct output_file {
	const char *path; /* NULL for stdout */
	int fd;
	bool regular;    /* an archive that is no pipe or device */
	ZSTD_CCtx *zstd; /* NULL for plain text */
	off_t size, committed;
	size_t pending;       /* bytes of text since the last commit */
	double due;           /* when those must be committed */
	atomic_int error;     /* the errno of a failed write, after which it takes nothing */
	atomic_size_t writes; /* rises as long as the reader takes something */
	char packed[OUT_CAPACITY];
};

/*
 * Opens and locks an archive, and mends an unfinished end. With `tee`, stdout gets the same lines.
 * False after a message and exit status 5.
 */
bool output_open(struct output_file *file, const char *path, bool tee);

/* Takes whole lines, or none. If it is due or the `last`, it ends the frame and awaits the disk. */
void output_write(struct output_file *file, const char *text, size_t size, bool last);

/* Reports a failed write. A compressed file loses what was not committed, and so stays valid. */
void output_close(struct output_file *file);

#endif
