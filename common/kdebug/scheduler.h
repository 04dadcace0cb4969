/* The scheduler's records as steps, and the stretches of each thread's time between those. */
#ifndef KDT_SCHEDULER_H
#define KDT_SCHEDULER_H

#include "common/base/map.h"
#include "common/kdebug/loss.h"

enum step_kind {
	STEP_SWITCH,   /* `tid` goes on the core, and `other` leaves it */
	STEP_ARRIVE,   /* the same from 0x25010014, which does not say who leaves */
	STEP_DISPATCH, /* `tid` has left the core to `other`, and is blocked or not */
	STEP_WAKE,     /* `other` makes `tid` runnable */
	STEP_EXIT,     /* `tid` has ended */
	STEP_PRESENT,  /* `tid` runs on the core; for a caller that knows so from another record */
	STEP_LOSS,     /* a gap ends; for a caller that keeps a log */
};

enum {
	STEP_BLOCKED = 1,      /* of a dispatch */
	STEP_IDLE = 2,         /* of a dispatch: it is a core's idle thread */
	STEP_TIMED_OUT = 4,    /* of a wake-up */
	STEP_IN_INTERRUPT = 8, /* of a wake-up: `other` is a bystander */
};

struct step {
	uint64_t ticks, tid, other;
	int32_t pid; /* NO_PID; a caller that keeps a log may note that of step_sender() here */
	uint8_t kind, core, flags;
};

/* The thread whose record it is. */
static inline uint64_t step_sender(const struct step *step)
{
	return step->other ? step->other : step->tid;
}

static inline bool step_is_switch(const struct step *step)
{
	return step->kind == STEP_SWITCH || step->kind == STEP_ARRIVE;
}

/* { 0 } has seen nothing. */
struct scheduler {
	uint64_t in_interrupt; /* a bit for each core */
	bool has_interrupts;   /* without them, a waker may be a bystander */
};

/* Whether scheduler_step has any use for that debugid. */
static inline bool scheduler_wants(uint32_t id)
{
	return id_subclass(id) == SUBCLASS_SCHEDULER || id == ID_CONTEXT_SWITCH ||
	       id_event(id) == ID_INTERRUPT || id == ID_THREAD_TERMINATE;
}

/* Takes any event. False if it gives no step. */
bool scheduler_step(struct scheduler *scheduler, const struct event *event, struct step *step);

static inline void scheduler_gap(struct scheduler *scheduler)
{
	scheduler->in_interrupt = 0;
}

enum thread_state {
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_BLOCKED,
	THREAD_OFF_CORE, /* runnable or blocked: no dispatch or no wake-up says which */
};

struct stretch {
	uint64_t tid;
	enum thread_state state;
	struct interval ticks; /* `from` is 0 if it began before the trace, or in a gap */
	bool cut;              /* it had not ended at `ticks.to`, where the trace stops */
	bool broken;           /* a switch is missing, so it ended at some time before `ticks.to` */
	uint8_t core;          /* while running */
	/* A blocked stretch begins at the switch, and its wait at the dispatch just after. */
	uint64_t wait_from;
	uint64_t waker; /* 0 if an interrupt ended the wait, or nothing has */
	bool timed_out;
};

/* Cuts each thread's time into stretches. All but the first two members start as 0. */
struct thread_states {
	void *context;
	/* Called as each stretch ends. It must not call the functions below. */
	void (*stretch)(void *context, const struct stretch *stretch);

	struct map threads;
	struct core {
		uint64_t tid;   /* 0 while unknown */
		uint8_t put_by; /* the kind of step */
		uint64_t idle_tid;
	} cores[MAX_CORES];
};

void thread_states_step(struct thread_states *states, const struct step *step);

/* At a gap's start or the trace's end: gives each open stretch as `cut`, and frees everything. */
void thread_states_cut(struct thread_states *states, uint64_t ticks);

#endif
