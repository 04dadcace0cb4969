/* The `stack` records that are still being added up, in the order of their first samples. */
#ifndef KDT_STACKS_TABLE_H
#define KDT_STACKS_TABLE_H

#include "common/schema/phase.h"
#include "extras/kdt-stacks/profile/frames.h"
#include "extras/kdt-stacks/profile/weight.h"

enum {
	TABLE_MAX_BYTES = 8 << 20
};

struct weighed_request {
	uint64_t ticks;
	struct weight weight;
};

struct row {
	struct process process; /* less its images */
	uint64_t tid;
	enum main_thread main_thread;
	enum phase phase; /* PHASE_COUNT for none */
	bool truncated, is_async;
	struct frame **frames;
	size_t frame_count; /* 0 for requests with no stack */

	struct weight weight;
	uint64_t samples;
	struct interval
		ticks; /* the first and last request; both the stack's own in a single one */
	struct weighed_request *requests; /* `samples` of them, in a single stack's row alone */
	struct row *older;
};

/* All but frames.symbols start as 0. */
struct table {
	struct frames frames;
	struct row **rows;
	size_t count, capacity, bytes;
	struct map by_hash;
};

/* Adds to the row of the same thread, phase, state and stack, or else adds a copy. */
void table_add(struct table *table, const struct row *row);

/* Adds a copy as a row of its own, and takes its requests over. */
void table_add_single(struct table *table, const struct row *row);

static inline bool table_is_full(const struct table *table)
{
	return table->bytes + table->frames.bytes > TABLE_MAX_BYTES;
}

void table_clear(struct table *table);

#endif
