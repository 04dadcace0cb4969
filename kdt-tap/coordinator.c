/* The rules of a controlled launch: what to do next, given the time and the trace. No I/O. */
#include <math.h>

#include "kdt-tap/launcher.h"

#define MIN_RETRY_PAUSE 0.5

enum {
	FLOW_SECONDS = 5,     /* for context switches to show before a launch */
	CHECK_SECONDS = 1,    /* between looks at them during a launch */
	MIN_WAIT_SECONDS = 4, /* before a launch can be called stalled */
	MAX_RETRIES = 3,
};

static bool act(struct coordinator *self, enum action action)
{
	return self->perform(self->context, action);
}

/* A phone never stops switching threads, so only a trace with no switches may be quiet. */
static bool is_dead(const struct coordinator *self, uint64_t switches_before)
{
	return self->switches > 0 && self->switches == switches_before;
}

static bool cool_down(struct coordinator *self)
{
	self->wake_time =
		self->now + fmax(self->plan.cooldown, self->retries ? MIN_RETRY_PAUSE : 0);
	do
		if (!act(self, ACTION_WAIT))
			return false;
	while (self->now < self->wake_time);
	return true;
}

/* Waits for a fresh switch. A dead trace is started again, once. */
static bool await_flow(struct coordinator *self)
{
	for (bool restart = self->trace_dead;; restart = true) {
		self->trace_dead = false;
		self->restarted |= restart;
		if (restart && !act(self, ACTION_RESTART_TRACE))
			return false;
		uint64_t switches = self->switches;
		self->wake_time = self->now + FLOW_SECONDS;
		while (is_dead(self, switches) && self->now < self->wake_time)
			if (!act(self, ACTION_WAIT))
				return false;
		if (!is_dead(self, switches))
			return true;
		if (self->restarted)
			return act(self, ACTION_GIVE_UP);
	}
}

/* Returns why the window is to close, or NULL if an action has ended the try. */
static const char *watch(struct coordinator *self)
{
	double launch_time = self->now;
	self->wake_time = launch_time + fmin(CHECK_SECONDS, self->plan.timeout);
	for (;;) {
		uint64_t switches = self->switches;
		while (!self->complete && self->now < self->wake_time)
			if (!act(self, ACTION_WAIT))
				return NULL;
		double end = launch_time + self->plan.timeout, late = self->now - self->wake_time;
		if (self->complete)
			return "complete";
		if (late > CHECK_SECONDS) {
			/* The host stood still, so what the phone sent is still unread. */
			launch_time += late;
			self->wake_time = self->now + CHECK_SECONDS;
		} else if (self->now >= end) {
			/* With no switches, nothing shows that the trace has not died. */
			self->trace_dead = self->switches == 0;
			return "timeout";
		} else if (self->now - launch_time >= MIN_WAIT_SECONDS && is_dead(self, switches)) {
			self->trace_dead = true;
			return "stalled";
		} else {
			self->wake_time = fmin(self->now + CHECK_SECONDS, end);
		}
	}
}

void coordinator_launch(struct coordinator *self)
{
	if (!act(self, ACTION_END_APP) || !cool_down(self) || !await_flow(self) ||
	    !act(self, ACTION_LAUNCH))
		return;
	const char *reason = watch(self);
	if (reason) {
		self->reason = reason;
		act(self, ACTION_CLOSE);
	}
}

bool coordinator_retry(struct coordinator *self)
{
	return self->retries++ < MAX_RETRIES;
}

void coordinator_close(struct coordinator *self)
{
	self->closed++;
	self->retries = 0;
	self->restarted = false;
}

bool coordinator_finished(const struct coordinator *self)
{
	return coordinator_run(self) > self->plan.runs;
}

unsigned coordinator_app(const struct coordinator *self)
{
	return (self->closed - coordinator_finished(self)) % self->plan.app_count;
}

unsigned coordinator_run(const struct coordinator *self)
{
	unsigned round = self->closed / self->plan.app_count;
	return round < self->plan.warmups ? 0 : round - self->plan.warmups + 1;
}
