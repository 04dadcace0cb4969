/*
 * Buffered stdout. A closed pipe ends the program quietly; any other failure is a message and
 * exit 5.
 */
#ifndef KDT_OUT_H
#define KDT_OUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "common/base/status.h"

enum {
	OUT_CAPACITY = 128 * 1024
};

struct out {
	size_t used;
	char data[OUT_CAPACITY];
};
extern struct out out_buffer;

void out_flush(void);
void out_write(const void *bytes, size_t size);
void out_printf(const char *format, ...) PRINTF_LIKE(1, 2);

/* Sends what out_write and out_printf are given to a file, or with NULL to stdout again. */
void out_divert(FILE *file);

/* From now on a closed pipe only discards the output: the program goes on to its exit status. */
void out_outlive_reader(void);

/* For when nobody reads stdout any more. It returns only after out_outlive_reader. */
void out_lose_reader(void);

/* Flushes, and returns the exit status. */
int out_finish(void);

/* Whether stdout and stderr go to one place, and so are read together. */
bool out_is_stderr(void);

/* Asks the system for a larger buffer if fd is a pipe, which saves context switches. */
void out_widen_pipe(int fd);

/* Room for `size` bytes, at most OUT_CAPACITY, to format in place. End with out_commit. */
static inline char *out_reserve(size_t size)
{
	if (OUT_CAPACITY - out_buffer.used < size)
		out_flush();
	return out_buffer.data + out_buffer.used;
}

static inline void out_commit(const char *end)
{
	out_buffer.used = (size_t)(end - out_buffer.data);
}

/* Two pieces, such as a line and its end, at the cost of one. */
static inline void out_join(const char *first, size_t first_size, const char *second,
                            size_t second_size)
{
	if (first_size + second_size > OUT_CAPACITY - out_buffer.used) {
		out_write(first, first_size);
		out_write(second, second_size);
		return;
	}
	char *to = out_buffer.data + out_buffer.used;
	out_buffer.used += first_size + second_size;
	memcpy(to, first, first_size);
	memcpy(to + first_size, second, second_size);
}

#endif
