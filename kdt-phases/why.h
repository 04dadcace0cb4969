/* --why: why.c keeps the last half minute of the trace, and explain.c draws a launch's from it. */
#ifndef KDT_PHASES_WHY_H
#define KDT_PHASES_WHY_H

#include "common/kdebug/images.h"
#include "common/kdebug/scheduler.h"
#include "kdt-phases/launch.h"

/* An initializer, a +load, a dlopen, a page-in or a call that blocked. */
struct thread_work {
	uint32_t id;           /* of its events, less the func */
	struct interval ticks; /* an end that was not seen is 0 */
	uint64_t pair;         /* by which dyld ties its end to its start */
	uint64_t address;      /* of the image, or of the page */
	char *path; /* that dlopen was given, or that the call first looked up; or NULL */
};

struct work_log {
	LIST(struct thread_work);
	bool overflowed;
};

/* A thread that has sent a boundary of late, and so may be a launch's main thread. */
struct followed_thread {
	uint64_t last_ticks, first_ticks; /* of its boundaries; the former must come first */
	uint64_t own_ticks;               /* of its latest record */
	bool disordered; /* one of them repeated or came late, so their sums are in doubt */
	unsigned dyld_markers;
	struct image_list *images; /* its program's; or NULL */
	struct work_log dyld;      /* in the order in which they began */
	struct work_log kernel;    /* in the order in which they ended */
	uint64_t fault_from;       /* 0 outside a fault */
	struct thread_work call;   /* its id is 0 outside a call */
	bool blocked;              /* in that call */
};

/* All but `capture` starts as 0. */
struct why {
	const struct capture *capture;
	struct scheduler scheduler;
	LIST(struct step) steps; /* in order of time */
	uint64_t steps_from;     /* they are complete from this time on */
	struct images images;
	struct joiner lookups;
	struct map followed, names; /* by thread */
	uint64_t tidied_ticks;
	bool has_scheduler, has_faults, has_dlopen; /* the capture has shown such events at all */
};

/* A window's launch is reported only at its close, so more is kept while one is open. */
void why_event(struct why *why, const struct event *event, const struct owner *owner,
               bool in_window);
void why_gap(struct why *why, const struct gap *gap);
void why_clear(struct why *why);

/* The name of a recent thread's process, or NULL. By thread, since an exec renames a pid. */
const char *why_name(const struct why *why, uint64_t tid);

/* Each part gives its figures, or the reason that they cannot be known. */
json_t *why_json(const struct why *why, const struct measured_launch *launch);

#endif
