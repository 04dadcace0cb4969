/* A growing run of bytes. { 0 } is an empty one. */
#ifndef KDT_BUF_H
#define KDT_BUF_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/alloc.h"
#include "common/base/status.h"

struct buf {
	char *data; /* each call below leaves a NUL after the last byte */
	size_t size, capacity;
};

/* Makes room for `more` bytes and returns where they go. The caller adds to `size`. */
char *buf_reserve(struct buf *buf, size_t more) __attribute__((returns_nonnull));
void buf_add(struct buf *buf, const void *bytes, size_t size);
void buf_add_text(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* A new string, which the caller frees. */
char *xprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* Adds a little-endian number of 1 to 8 bytes. */
void buf_add_le(struct buf *buf, size_t size, uint64_t value);

/* Removes the first `size` bytes. */
void buf_consume(struct buf *buf, size_t size);

/* Frees the bytes, and leaves an empty buffer. */
void buf_free(struct buf *buf);

#endif
