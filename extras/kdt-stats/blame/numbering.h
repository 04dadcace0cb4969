/* Blocks, closures and outlined pieces, whose names a compiler numbers anew in each build. No I/O.
 */
#ifndef KDT_STATS_NUMBERING_H
#define KDT_STATS_NUMBERING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The part of a name that is its parent's: all of it, for an ordinary function. */
struct parent_name {
	const char *text;
	size_t size;
};

struct parent_name numbering_parent(const char *name);

/* Adds to a hash a name that may have numbers left in it, such as a lambda's, without them. */
uint64_t numbering_hash(uint64_t hash, struct parent_name name);

/* Whether it is shared code or glue, which has no parent and counts as its caller. */
bool numbering_is_callers(const char *name);

#endif
