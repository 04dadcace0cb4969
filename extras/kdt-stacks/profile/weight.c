#include "extras/kdt-stacks/profile/weight.h"

static const struct {
	const char *state, *reason;
} kinds[] = {
#define ROW(symbol, state, reason) { state, reason },
	WEIGHT_KINDS(ROW)
#undef ROW
};

const char *weight_state(enum weight_kind kind)
{
	return kinds[kind].state;
}

const char *weight_reason(enum weight_kind kind)
{
	return kinds[kind].reason;
}

struct weight weight_of(const struct sampler *sampler, const struct request *request)
{
	struct interval wait = request->wait;
	if (request->cause == CAUSE_TIMER) {
		uint64_t period = assembly_period(&sampler->assembly, request);
		return (struct weight){ period ? WEIGHT_RUNNING : WEIGHT_NO_PERIOD, period,
			                period };
	}
	if (request->cause == CAUSE_CYCLES)
		return (struct weight){ .kind = WEIGHT_CYCLES };
	if (wait.to && !loss_overlaps(&sampler->loss, wait.from, wait.to))
		return (struct weight){ WEIGHT_BLOCKED, wait.to - wait.from, 0 };
	bool waited = wait.to || request->cause == CAUSE_WAITING;
	return (struct weight){ .kind = waited ? WEIGHT_UNMEASURED : WEIGHT_NOT_BLOCKED };
}

/* A thread that was preempted used no time that a stack is weighed by. */
static bool adds_nothing(struct weight weight)
{
	return weight.kind == WEIGHT_NO_REQUEST || weight.kind == WEIGHT_NOT_BLOCKED;
}

static bool is_wait(struct weight weight)
{
	return weight.kind == WEIGHT_BLOCKED || weight.kind == WEIGHT_UNMEASURED;
}

struct weight weight_join(struct weight a, struct weight b)
{
	if (adds_nothing(a))
		return b;
	if (adds_nothing(b))
		return a;
	if (a.kind == b.kind)
		return (struct weight){ a.kind, a.ticks + b.ticks,
			                a.period == b.period ? a.period : 0 };
	return (struct weight){ .kind = is_wait(a) && is_wait(b) ? WEIGHT_UNMEASURED
		                                                 : WEIGHT_MIXED };
}
