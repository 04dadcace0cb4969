/* The file of -o or --tee: added to, never replaced, and on the disk within a second. */
#ifndef KDT_TAP_ARCHIVE_H
#define KDT_TAP_ARCHIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	/* No level of zstd(1) picks this window for a stream, so it tells our frames from others.
	 */
	ARCHIVE_WINDOW_LOG = 18,
	ARCHIVE_FRAME_BYTES = 16 * 1024 * 1024, /* of text; the frame ends with that line */
	ARCHIVE_HEAD_BYTES = 256 * 1024,        /* more than a block */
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

struct archive;

/*
 * Opens and locks it, and mends an unfinished end. With `tee`, stdout gets the same lines. NULL
 * after a message and exit status 5.
 */
struct archive *archive_open(const char *path, bool tee);

/* Takes whole lines. Returns 0, or an errno after which the archive may only be closed. */
int archive_write(struct archive *archive, const char *text, size_t size);

/* When archive_commit is due, by monotonic_seconds; INFINITY if nothing waits for it. */
double archive_due(const struct archive *archive);

/* Ends the frame, and waits for the disk. Returns as archive_write does. */
int archive_commit(struct archive *archive);

const char *archive_path(const struct archive *archive);

/* False for a pipe or a device. */
bool archive_is_regular(const struct archive *archive);

/* What was not committed is removed from a compressed file, which so stays valid. */
void archive_close(struct archive *archive);

#endif
