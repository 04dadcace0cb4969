/* A run's strings and arrays, which its rows refer to by number. No I/O. */
#ifndef KDT_DECODE_UNIQUING_H
#define KDT_DECODE_UNIQUING_H

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buf.h"
#include "common/base/bytes.h"

/* { 0 } has none. Where a file is cut short, its first entries still serve. */
struct uniquing {
	struct buf texts; /* each string, with its NUL */
	uint32_t *starts;
	size_t count, capacity;
	struct buf index, data; /* the two files of the arrays */
};

/* These return NULL, or a static text of the fault. The last two take the file's bytes over. */
const char *uniquing_take_strings(struct uniquing *uniquing, struct buf *file);
const char *uniquing_take_index(struct uniquing *uniquing, struct buf *file);
const char *uniquing_take_data(struct uniquing *uniquing, struct buf *file);

/* NULL if there is no such string. */
const char *uniquing_string(const struct uniquing *uniquing, uint64_t number);

/* `numbers` is NULL if there is no such array. */
struct number_array {
	const char *numbers;
	size_t count;
};
struct number_array uniquing_array(const struct uniquing *uniquing, uint64_t number);

static inline uint64_t number_at(struct number_array array, size_t place)
{
	return le64(array.numbers + 8 * place);
}

/* These are false if the array is no such thing. A thread's pid may be NO_PID. */
bool uniquing_thread(const struct uniquing *uniquing, uint64_t number, uint64_t *tid, int32_t *pid);
bool uniquing_pid(const struct uniquing *uniquing, uint64_t number, int32_t *pid);

void uniquing_free(struct uniquing *uniquing);

#endif
