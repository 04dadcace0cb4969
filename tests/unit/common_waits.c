/* common_waits <FILE: counts a kdebug file's wake-ups, and adds up the waits that they end. */
#include <inttypes.h>
#include <stdio.h>

#include "common/kdebug/scheduler.h"
#include "common/kdebug/trace.h"

struct totals {
	struct scheduler scheduler;
	struct thread_states states;
	uint64_t wake_ups, in_interrupts, waits, ticks;
};

static void take_stretch(void *context, const struct stretch *stretch)
{
	struct totals *totals = context;
	if (stretch->state == THREAD_BLOCKED && stretch->wait_from && !stretch->cut &&
	    !stretch->broken) {
		totals->waits++;
		totals->ticks += stretch->ticks.to - stretch->wait_from;
	}
}

static void take_events(void *context, const uint8_t *bytes, size_t count)
{
	struct totals *totals = context;
	for (size_t i = 0; i < count; i++) {
		struct event event = event_from_bytes(bytes + i * EVENT_BYTES);
		struct step step;
		if (!scheduler_step(&totals->scheduler, &event, &step))
			continue;
		totals->wake_ups += step.kind == STEP_WAKE;
		totals->in_interrupts += step.kind == STEP_WAKE && step.flags & STEP_IN_INTERRUPT;
		thread_states_step(&totals->states, &step);
	}
}

int main(void)
{
	struct totals totals = { .states = { .context = &totals, .stretch = take_stretch } };
	struct trace trace = { .sink = { .context = &totals, .events = take_events } };
	uint8_t block[4096];
	trace_restart(&trace, true);
	for (size_t size; (size = fread(block, 1, sizeof block, stdin)) > 0;)
		trace_feed(&trace, block, size);
	trace_free(&trace);
	thread_states_cut(&totals.states, UINT64_MAX);
	printf("%" PRIu64 " wake-ups, %" PRIu64 " in interrupts; %" PRIu64 " waits of %" PRIu64
	       " ticks\n",
	       totals.wake_ups, totals.in_interrupts, totals.waits, totals.ticks);
	return 0;
}
