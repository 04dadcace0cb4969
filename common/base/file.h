/* Small files, read whole, and temporary ones. */
#ifndef KDT_FILE_H
#define KDT_FILE_H

#include <stdbool.h>
#include <stdio.h>

#include "common/base/buf.h"

/*
 * Replaces the bytes in `to`, less a byte order mark. False with errno: EFBIG past `max` bytes,
 * ENODATA for none.
 */
bool file_read(struct buf *to, const char *path, size_t max);

/* A file with no name in $TMPDIR, which tmpfile() ignores. NULL, with errno, on failure. */
FILE *temporary_file(void);

#endif
