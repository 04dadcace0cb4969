/* Text that the kernel spreads over several records of a thread: global strings, and paths. */
#ifndef KDT_STRINGS_H
#define KDT_STRINGS_H

#include "common/base/map.h"
#include "common/schema/event.h"

/* The bytes need not be UTF-8. */
struct joined_text {
	uint64_t id; /* the string's, or the vnode's */
	size_t size;
	char text[1048 + 1]; /* a path of 1,024 bytes in whole records, and a NUL */
};

/* { 0 } has seen nothing. */
struct joiner {
	struct map unfinished; /* by thread */
	struct joined_text done;
};

/* Takes an ID_STRING_GLOBAL or ID_LOOKUP event. True if it ends a text, which is then `done`. */
bool joiner_event(struct joiner *joiner, const struct event *event);

/* Forgets unfinished text: call it at each gap, and at the end. */
void joiner_clear(struct joiner *joiner);

/* A path that the kernel looked up, inside its thread's current system call. */
struct lookup {
	uint64_t vnode;
	const char *path;   /* less any padding; valid until the next event */
	bool stopped_early; /* the path went on after this, but a part of it was not found */
};

/* Takes any event. True if it is the last record of a path. */
bool lookup_event(struct joiner *joiner, const struct event *event, struct lookup *lookup);

#endif
