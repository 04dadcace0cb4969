/* Names of functions and files, each kept once, and the demangler that rewrites them. */
#ifndef KDT_STACKS_NAMES_H
#define KDT_STACKS_NAMES_H

#include <stdbool.h>

#include "common/base/buf.h"
#include "common/base/map.h"

struct name {
	char *quoted; /* as a JSON string, and demangled once names_demangle has run */
	size_t size;
	char first[]; /* where that lies until then */
};

/* Who demangles a name. */
enum demangling {
	DEMANGLE_GIVEN, /* the user's command, which gets every name */
	DEMANGLE_CXX,
	DEMANGLE_SWIFT,
	DEMANGLING_COUNT,
};

/* The functions that one demangler has not seen yet. */
struct name_queue {
	struct name **names;
	struct buf question; /* their texts, one to a line */
	size_t count, capacity;
	bool given_up;
};

/* { 0 } is an empty table that uses the demanglers on the PATH. */
struct name_table {
	const char *demangler; /* a shell command to use in their place */
	bool no_advice;        /* about a demangler that is not installed */
	struct map by_hash;
	struct buf scratch;
	struct name_queue queues[DEMANGLING_COUNT];
};

const struct name *names_function(struct name_table *names, const char *text);
const struct name *names_file(struct name_table *names, const char *text);

/* Runs each demangler once over the new names, if there are any. */
void names_demangle(struct name_table *names, double seconds);

/* Takes a line for each name. False, with no name changed, if it is anything else. */
bool names_take_answer(struct name_queue *queue, const char *text, size_t size);

void names_free(struct name_table *names);

#endif
