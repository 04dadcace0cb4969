/* The stream of the log relay, com.apple.os_trace_relay, and its entries. No I/O. */
#ifndef KDT_OS_LOG_H
#define KDT_OS_LOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The tap keeps only the lines with these, and the filters look for the same. */
#define OS_LOG_MARK_SUBSYSTEM "kdt"
#define OS_LOG_EXITED "Process exited:"

enum {
	OS_LOG_FRAME_HEADER = 5,
	OS_LOG_MAX_BYTES = 1024 * 1024, /* in one frame */
	OS_LOG_KIND_MESSAGE = 8,
};

/* What follows the header of a frame. */
struct os_log_frame {
	bool is_entry; /* or else a plist, which answers the request */
	const uint8_t *bytes;
	size_t size;
};

/*
 * Reads the frame that the bytes begin with, and returns its size: 0 until it is whole, or -1 with
 * *problem set.
 */
long os_log_frame(const void *bytes, size_t size, struct os_log_frame *frame, const char **problem);

/* An entry of any kind but OS_LOG_KIND_MESSAGE has only its kind. */
struct os_log_entry {
	uint32_t kind;
	int32_t pid;
	uint64_t tid;
	uint64_t ticks;   /* when it was logged, on the continuous clock, which runs on in sleep */
	double unix_time; /* when it was relayed */
	uint8_t level;
	/* They point into the entry's bytes, and need not be UTF-8. NULL if absent. */
	const char *process, *image, *message, *subsystem, *category;
};

/* Returns NULL, or what is wrong with the entry. */
const char *os_log_parse(const void *bytes, size_t size, struct os_log_entry *entry);

/* Whether an entry that cannot be parsed may be a mark or an exit. */
bool os_log_may_matter(const void *bytes, size_t size);

/* Whether an app has logged it in the subsystem `kdt`. The message is the mark's name. */
bool os_log_is_mark(const struct os_log_entry *entry);

/* Whether it is SpringBoard's account of why a process exited. */
bool os_log_is_exit(const struct os_log_entry *entry);

#endif
