/* What a request stands for: time on a core, a wait, or nothing that was measured. */
#ifndef KDT_STACKS_WEIGHT_H
#define KDT_STACKS_WEIGHT_H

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

struct weight weight_of(const struct sampler *sampler, const struct request *request);

/* The weight of one stack that answers both. Start from WEIGHT_NO_REQUEST. */
struct weight weight_join(struct weight a, struct weight b);

#endif
