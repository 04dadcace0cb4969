/* Keeps what --why needs of the last half minute of the trace. */
#ifndef KDT_PHASES_COLLECT_H
#define KDT_PHASES_COLLECT_H

#include <stddef.h>

#include "common/kdebug/scheduler.h"
#include "common/kdebug/threads.h"
#include "common/schema/capture.h"
#include "kdt-phases/why/thread.h"

/* The scheduler's steps, in order of time. { 0 } is an empty log. */
struct step_log {
	struct step *steps;
	size_t count, capacity;
	uint64_t from; /* it is complete from this time on */
};

/* Of a recent thread's process, or NULL: a pid changes its name at an exec. */
const char *names_get(const struct map *names, uint64_t tid);

/* A thread that has sent a boundary of late, and so may be a launch's main thread. */
struct followed_thread {
	uint64_t last_ticks, first_ticks; /* of its boundaries; the former must come first */
	uint64_t own_ticks;               /* of its latest record */
	bool disordered; /* one of them repeated or came late, so their sums are in doubt */
	struct dyld_log loader;
	struct kernel_time kernel;
};

/* All but `capture` starts as 0. */
struct why {
	const struct capture *capture;
	struct scheduler scheduler;
	struct step_log history;
	struct images images;
	struct joiner lookups;
	struct map followed; /* by thread */
	struct map names;
	uint64_t tidied_ticks;
	bool window_open; /* its launch is reported only at its close, so more is kept */
	/* Which kinds of event the capture has shown at all. */
	bool has_scheduler, has_faults, has_dlopen;
};

void why_event(struct why *why, const struct event *event, const struct owner *owner);
void why_gap(struct why *why, const struct gap *gap);
void why_clear(struct why *why);

#endif
