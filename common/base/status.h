/* Exit codes, and the one way to report an error. */
#ifndef KDT_STATUS_H
#define KDT_STATUS_H

#include <stdint.h>

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum status {
	STATUS_DONE = 0,
	STATUS_NO = 1,
	STATUS_USAGE = 2,
	STATUS_INPUT = 3,
	STATUS_DEVICE = 4,
	STATUS_OUTPUT = 5,
	STATUS_UNSURE = 6,
};

/* Where the input stands. Messages name it while `file` is set. */
struct place {
	const char *file;
	uint64_t line; /* 0 in a binary file, whose messages name an offset */
};
extern struct place status_place;
extern const char *status_program;

/*
 * Writes "PROGRAM: FILE:LINE: message" to stderr, with control characters made visible, and
 * raises the exit status. STATUS_DONE makes it a warning.
 */
void complain(enum status status, const char *format, ...) PRINTF_LIKE(2, 3);

/* From the worst, the order is 2, 5, 4, 3, 1, 6, 0. */
enum status status_worse(enum status a, enum status b);

/* Raises the exit status, with no message. */
void status_raise(enum status status);
enum status status_worst(void);

#endif
