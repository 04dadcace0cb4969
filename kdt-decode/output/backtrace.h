/*
 * The samples of Instruments, which come with their stacks whole and their names found: a `site`
 * for each distinct frame, and a `backtrace` for each sample. kdt-stacks reads both.
 */
#ifndef KDT_DECODE_BACKTRACE_H
#define KDT_DECODE_BACKTRACE_H

#include "kdt-decode/output/writer.h"

/* Each text is NULL if it is unknown. */
struct site {
	uint64_t address;
	bool is_return; /* so the call is just before it */
	const char *function, *file;
	uint32_t line;
	const char *image; /* its path, or else its name */
	const char *uuid;  /* as text */
	uint64_t load_address;
};

struct backtrace {
	uint64_t ticks, tid;
	int32_t pid;
	const char *process; /* may be NULL */
	int main_thread;     /* 1, 0, or -1 if it is unknown */
	bool running;
	uint64_t weight; /* in nanoseconds, or else in cycles */
	bool in_cycles;
	const uint32_t *sites; /* innermost first */
	size_t count;
};

/* Returns the site's number in this capture. */
uint32_t site_write(struct writer *writer, const struct site *site);

void backtrace_write(const struct backtrace *backtrace);

/* An image's path if it is the system's; of any other, which may name its owner, the last part. */
const char *public_path(const char *path);

#endif
