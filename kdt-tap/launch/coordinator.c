#include "kdt-tap/launch/coordinator.h"

#include <math.h>

#define MIN_RETRY_PAUSE 0.5

enum {
	CHECK_SECONDS = 1
};

static enum action move(struct coordinator *coordinator, enum stage stage, enum action action)
{
	coordinator->stage = stage;
	return action;
}

static enum action wait_in(struct coordinator *coordinator, enum stage stage,
                           struct launch_status observation, double seconds)
{
	coordinator->wake_time = observation.now + seconds;
	coordinator->switches = observation.switches;
	return move(coordinator, stage, ACTION_WAIT);
}

/* The wait is over, so the next call goes straight on to await the flow. */
static enum action restart_trace(struct coordinator *coordinator)
{
	coordinator->trace_dead = false;
	coordinator->restarted = true;
	return move(coordinator, STAGE_COOLING, ACTION_RESTART_TRACE);
}

/* A phone never stops switching threads, so only a trace with no switches may be quiet. */
static bool is_dead(const struct coordinator *coordinator, struct launch_status observation)
{
	return observation.switches > 0 && observation.switches == coordinator->switches;
}

static enum action await_flow(struct coordinator *coordinator, struct launch_status observation)
{
	if (!is_dead(coordinator, observation))
		return move(coordinator, STAGE_LAUNCHED, ACTION_LAUNCH);
	if (observation.now < coordinator->wake_time)
		return ACTION_WAIT;
	return coordinator->restarted ? ACTION_GIVE_UP : restart_trace(coordinator);
}

static enum action close_for(struct coordinator *coordinator, const char *reason)
{
	coordinator->reason = reason;
	return ACTION_CLOSE;
}

static enum action watch(struct coordinator *coordinator, struct launch_status observation)
{
	double waited = observation.now - coordinator->launch_time;
	double left = coordinator->plan.timeout - waited;
	if (observation.complete)
		return close_for(coordinator, "complete");
	if (observation.now < coordinator->wake_time)
		return ACTION_WAIT;
	/* If the host stood still, what the phone sent meanwhile has not been read yet. */
	if (observation.now - coordinator->wake_time > CHECK_SECONDS) {
		coordinator->launch_time += observation.now - coordinator->wake_time;
		return wait_in(coordinator, STAGE_WATCHING, observation, CHECK_SECONDS);
	}
	if (left <= 0) {
		/* With no switches, nothing shows that the trace has not died. */
		coordinator->trace_dead = observation.switches == 0;
		return close_for(coordinator, "timeout");
	}
	if (waited >= MIN_WAIT_SECONDS && is_dead(coordinator, observation)) {
		coordinator->trace_dead = true;
		return close_for(coordinator, "stalled");
	}
	return wait_in(coordinator, STAGE_WATCHING, observation, fmin(CHECK_SECONDS, left));
}

enum action coordinator_next(struct coordinator *coordinator, struct launch_status observation)
{
	switch (coordinator->stage) {
	case STAGE_IDLE:
		return coordinator_finished(coordinator)
		               ? ACTION_FINISH
		               : move(coordinator, STAGE_APP_ENDED, ACTION_END_APP);
	case STAGE_APP_ENDED:
		return wait_in(coordinator, STAGE_COOLING, observation,
		               fmax(coordinator->plan.cooldown,
		                    coordinator->retries ? MIN_RETRY_PAUSE : 0));
	case STAGE_COOLING:
		if (observation.now < coordinator->wake_time)
			return ACTION_WAIT;
		if (coordinator->trace_dead)
			return restart_trace(coordinator);
		wait_in(coordinator, STAGE_AWAITING_FLOW, observation, FLOW_SECONDS);
		return await_flow(coordinator, observation);
	case STAGE_AWAITING_FLOW:
		return await_flow(coordinator, observation);
	case STAGE_LAUNCHED:
		coordinator->launch_time = observation.now;
		wait_in(coordinator, STAGE_WATCHING, observation,
		        fmin(CHECK_SECONDS, coordinator->plan.timeout));
		break;
	case STAGE_WATCHING:
		break;
	}
	return watch(coordinator, observation);
}

unsigned coordinator_app(const struct coordinator *coordinator)
{
	return (coordinator->closed - coordinator_finished(coordinator)) %
	       coordinator->plan.app_count;
}

unsigned coordinator_round(const struct coordinator *coordinator)
{
	return coordinator->closed / coordinator->plan.app_count;
}

unsigned coordinator_run(const struct coordinator *coordinator)
{
	unsigned round = coordinator_round(coordinator), warmups = coordinator->plan.warmups;
	return round < warmups ? 0 : round - warmups + 1;
}

void coordinator_close(struct coordinator *coordinator)
{
	coordinator->closed++;
	coordinator->retries = 0;
	coordinator->restarted = false;
	coordinator->stage = STAGE_IDLE;
}

bool coordinator_retry(struct coordinator *coordinator)
{
	if (coordinator->retries == MAX_LAUNCH_RETRIES)
		return false;
	coordinator->retries++;
	coordinator->stage = STAGE_IDLE;
	return true;
}

void coordinator_resume(struct coordinator *coordinator)
{
	*coordinator =
		(struct coordinator){ .plan = coordinator->plan, .closed = coordinator->closed };
}

bool coordinator_finished(const struct coordinator *coordinator)
{
	return coordinator_round(coordinator) >= coordinator->plan.warmups + coordinator->plan.runs;
}

bool coordinator_next_is_run(const struct coordinator *coordinator)
{
	return coordinator_run(coordinator) > 0 && !coordinator_finished(coordinator);
}
