/* Weighs a sample's requests, and adds each to the `stack` record of its phase. */
#ifndef KDT_STACKS_TALLY_H
#define KDT_STACKS_TALLY_H

#include "common/schema/phase.h"
#include "extras/kdt-stacks/profile/frames.h"
#include "extras/kdt-stacks/trace/launch.h"
#include "extras/kdt-stacks/trace/sampler.h"

/* The symbol, the record's `state`, and its `reason` for having no time. */
/* clang-format off */
#define WEIGHT_KINDS(ROW) \
	ROW(RUNNING,     "running", NULL) \
	ROW(BLOCKED,     "blocked", NULL) \
	ROW(NO_PERIOD,   "running", "no-period")         /* the trace lacks the timer's record */ \
	ROW(CYCLES,      "running", "cycles")            /* Instruments has weighed it in those */ \
	ROW(UNMEASURED,  NULL,      "wait-not-measured") /* an end of the wait was not seen */ \
	ROW(NOT_BLOCKED, NULL,      "not-blocked")       /* preempted, or another event's sample */ \
	ROW(NO_REQUEST,  NULL,      "no-request")        /* a stack that answers nothing */ \
	ROW(MIXED,       NULL,      "mixed")             /* of one stack, both running and blocked */
/* clang-format on */

#define REASON_NO_TIMEBASE "no-timebase"

enum weight_kind {
#define ROW(symbol, state, reason) WEIGHT_##symbol,
	WEIGHT_KINDS(ROW)
#undef ROW
};

struct weight {
	enum weight_kind kind;
	uint64_t ticks;  /* running or blocked */
	uint64_t period; /* 0 unless it is running, and at one period throughout */
};

/* NULL for none. */
const char *weight_state(enum weight_kind kind);
const char *weight_reason(enum weight_kind kind);

enum {
	TABLE_MAX_BYTES = 8 << 20
};

struct weighed_request {
	uint64_t ticks;
	struct weight weight;
};

struct stack_row {
	struct sampled_process process; /* less its images */
	uint64_t tid;
	enum main_thread main_thread;
	enum phase phase; /* PHASE_COUNT for none */
	json_t *scene;    /* its fields; NULL in a launch, and outside any scene */
	bool in_hang, truncated, is_experimental;
	struct frame **frames;
	size_t frame_count; /* 0 for requests with no stack */

	struct weight weight;
	uint64_t samples;
	struct interval
		ticks; /* the first and last request; both the stack's own in a single one */
	struct weighed_request *requests; /* `samples` of them, in a single stack's row alone */
};

/* All but frames.symbols start as 0. */
struct stack_table {
	struct frames frames;
	struct stack_row **rows;
	size_t count, capacity, bytes;
	struct map by_hash;
};

static inline bool table_is_full(const struct stack_table *table)
{
	return table->bytes + table->frames.bytes > TABLE_MAX_BYTES;
}

void table_clear(struct stack_table *table);

/* { 0 } is empty. */
struct known_hangs {
	struct known_hang {
		uint64_t tid;
		struct interval ticks;
	} * items;
	size_t count, capacity;
};

struct tally {
	const struct sampler *sampler;
	bool each; /* a row for every stack, and none for requests without one */
	const struct launch_times *launch; /* the one being written, or NULL */
	struct known_hangs hangs;          /* those whose samples may still come */
	struct stack_table inside, outside;
};

/* Whether any of a sample of the launch's pid falls inside the launch. */
bool tally_touches_launch(const struct tally *tally, const struct sample *sample);

void tally_add(struct tally *tally, const struct sample *sample);

#endif
