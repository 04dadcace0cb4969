#include "common/kdebug/scheduler.h"

enum {
	STATE_WAITING = 0x01, /* xnu's TH_WAIT */
	STATE_IDLE = 0x80,    /* TH_IDLE */
	RESULT_TIMED_OUT = 1, /* THREAD_TIMED_OUT */
	MAX_THREADS = 65536,  /* only exits that were lost can fill it */
};

bool scheduler_step(struct scheduler *scheduler, const struct event *event, struct step *step)
{
	if (event->cpu >= MAX_CORES)
		return false;
	uint64_t core = UINT64_C(1) << event->cpu;
	*step = (struct step){ event->ticks, event->args[0], event->tid, NO_PID,
		               .core = (uint8_t)event->cpu };
	switch (event->id) {
	case ID_INTERRUPT | FUNC_START:
		scheduler->has_interrupts = true;
		scheduler->in_interrupt |= core;
		return false;
	case ID_INTERRUPT | FUNC_END:
		scheduler->has_interrupts = true;
		scheduler->in_interrupt &= ~core;
		return false;
	case ID_SWITCH:
	case ID_SWITCH_HANDOFF:
		scheduler->in_interrupt &= ~core;
		step->kind = STEP_SWITCH;
		step->tid = event->args[1];
		break;
	case ID_CONTEXT_SWITCH:
		step->kind = STEP_ARRIVE;
		step->other = 0;
		break;
	case ID_DISPATCH:
		step->kind = STEP_DISPATCH;
		if (event->args[2] & (STATE_IDLE | STATE_WAITING))
			step->flags = event->args[2] & STATE_IDLE ? STEP_IDLE : STEP_BLOCKED;
		break;
	case ID_MADE_RUNNABLE:
		step->kind = STEP_WAKE;
		step->flags |= event->args[2] == RESULT_TIMED_OUT ? STEP_TIMED_OUT : 0;
		step->flags |= scheduler->in_interrupt & core ? STEP_IN_INTERRUPT : 0;
		break;
	case ID_THREAD_TERMINATE:
		step->kind = STEP_EXIT;
		break;
	default:
		return false;
	}
	return step->tid != 0;
}

/* Each thread's entry is its open stretch. */
static struct stretch *open_stretch(struct thread_states *states, uint64_t tid,
                                    enum thread_state state_so_far)
{
	struct stretch *stretch = map_get(&states->threads, tid);
	if (stretch == NULL) {
		stretch = xmalloc(sizeof *stretch);
		*stretch = (struct stretch){ .tid = tid, .state = state_so_far };
		map_put(&states->threads, tid, stretch);
	}
	return stretch;
}

static void change(struct thread_states *states, struct stretch *stretch, uint64_t ticks,
                   enum thread_state state)
{
	stretch->ticks.to = ticks;
	stretch->broken |= ticks < stretch->ticks.from;
	states->stretch(states->context, stretch);
	*stretch = (struct stretch){ .tid = stretch->tid, .state = state, .ticks.from = ticks };
}

/* The thread was running on the step's core until now, as far as the step says. */
static void leave(struct thread_states *states, uint64_t tid, const struct step *step, bool broken)
{
	struct stretch *stretch = open_stretch(states, tid, THREAD_RUNNING);
	if (stretch->state == THREAD_RUNNING && stretch->ticks.from == 0)
		stretch->core = step->core;
	bool here = stretch->state == THREAD_RUNNING && stretch->core == step->core;
	if (stretch->state == THREAD_RUNNING && !here)
		states->cores[stretch->core].tid = 0;
	stretch->broken = broken || !here;
	change(states, stretch, step->ticks, THREAD_OFF_CORE);
}

static void arrive(struct thread_states *states, const struct step *step)
{
	struct stretch *stretch = open_stretch(states, step->tid, THREAD_OFF_CORE);
	if (stretch->state == THREAD_RUNNING) {
		stretch->broken = true;
		states->cores[stretch->core].tid = 0;
	} else if (stretch->state == THREAD_BLOCKED) {
		stretch->state = THREAD_OFF_CORE; /* its wake-up is missing */
	}
	change(states, stretch, step->ticks, THREAD_RUNNING);
	stretch->core = step->core;
	states->cores[step->core].tid = step->tid;
	states->cores[step->core].put_by = step->kind;
}

static void take_switch(struct thread_states *states, const struct step *step)
{
	struct core *core = &states->cores[step->core];
	/* Up to iOS 18.3 both kinds of record tell of one switch. A thread may follow itself. */
	if (core->tid == step->tid && (step->kind == STEP_ARRIVE || core->put_by == STEP_ARRIVE ||
	                               step->other == step->tid)) {
		if (step->kind == STEP_SWITCH)
			core->put_by = STEP_SWITCH;
		return;
	}
	if (core->tid && core->tid != step->other)
		leave(states, core->tid, step, step->other != 0);
	if (step->other)
		leave(states, step->other, step, core->tid && core->tid != step->other);
	arrive(states, step);
}

static void take_dispatch(struct thread_states *states, const struct step *step)
{
	struct stretch *stretch = open_stretch(states, step->tid, THREAD_OFF_CORE);
	if (step->flags & STEP_IDLE)
		states->cores[step->core].idle_tid = step->tid;
	if (stretch->state != THREAD_OFF_CORE)
		return;
	if (stretch->ticks.from == 0)
		stretch->ticks.from = step->ticks;
	stretch->state = step->flags & STEP_BLOCKED ? THREAD_BLOCKED : THREAD_RUNNABLE;
	stretch->wait_from = step->ticks;
}

static void take_wake(struct thread_states *states, const struct step *step)
{
	struct stretch unseen = { .tid = step->tid, .state = THREAD_BLOCKED };
	struct stretch *stretch = map_get(&states->threads, step->tid);
	if (stretch == NULL)
		stretch = &unseen;
	if (stretch->state != THREAD_BLOCKED)
		return;
	/* A timeout, or a wake-up by an idle thread, came from an interrupt, recorded or not. */
	if (!(step->flags & (STEP_IN_INTERRUPT | STEP_TIMED_OUT)) &&
	    step->other != states->cores[step->core].idle_tid)
		stretch->waker = step->other;
	stretch->timed_out = step->flags & STEP_TIMED_OUT;
	change(states, stretch, step->ticks, THREAD_RUNNABLE);
}

static void take_exit(struct thread_states *states, uint64_t tid)
{
	const struct stretch *stretch = map_get(&states->threads, tid);
	if (stretch && stretch->state != THREAD_RUNNING)
		free(map_remove(&states->threads, tid));
}

void thread_states_step(struct thread_states *states, const struct step *step)
{
	if (states->threads.count >= MAX_THREADS)
		thread_states_cut(states, step->ticks);
	switch (step->kind) {
	case STEP_SWITCH:
	case STEP_ARRIVE:
		take_switch(states, step);
		break;
	case STEP_DISPATCH:
		take_dispatch(states, step);
		break;
	case STEP_WAKE:
		take_wake(states, step);
		break;
	case STEP_EXIT:
		take_exit(states, step->tid);
		break;
	case STEP_PRESENT:
		if (states->cores[step->core].tid == 0 && !map_get(&states->threads, step->tid))
			arrive(states, step);
		break;
	default:
		thread_states_cut(states, step->ticks);
	}
}

void thread_states_cut(struct thread_states *states, uint64_t ticks)
{
	map_foreach(&states->threads, slot) {
		struct stretch *stretch = slot->value;
		stretch->cut = true;
		stretch->ticks.to = ticks > stretch->ticks.from ? ticks : stretch->ticks.from;
		states->stretch(states->context, stretch);
	}
	map_clear(&states->threads, free);
	for (size_t i = 0; i < MAX_CORES; i++)
		states->cores[i].tid = 0;
}
