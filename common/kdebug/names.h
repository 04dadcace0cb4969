/* The names of debugids. The func bits make no difference, but to a signpost. */
#ifndef KDT_NAMES_H
#define KDT_NAMES_H

#include <stdbool.h>
#include <stdint.h>

/* Of an event that kdt uses, or of a call; else NULL. */
const char *debugid_name(uint32_t debugid);

/* Such as "open" or "mach_msg"; NULL if the id is no call that is known. */
const char *syscall_name(uint32_t debugid);

enum {
	SYSCALL_TAKES_FD = 1,     /* it works on the descriptor in its first argument */
	SYSCALL_OPENS = 2,        /* its result is a descriptor for the path that it looked up */
	SYSCALL_CLOSES = 4,       /* that descriptor */
	SYSCALL_DUPS = 8,         /* its result is a copy of that descriptor */
	SYSCALL_WIDE_RESULT = 16, /* its result is no `int`, and may need both words */
};

/* Those bits for a BSD call; else 0. */
unsigned syscall_traits(uint32_t debugid);

enum {
	SIGNPOST_NAME_CAPACITY = sizeof "signpost-16383-start"
};

/* Names an app's kdebug_signpost(): signpost-7, signpost-7-start or signpost-7-end. False for other
 * ids. */
bool signpost_name(uint32_t debugid, char name[SIGNPOST_NAME_CAPACITY]);

#endif
