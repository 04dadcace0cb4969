/* The boundaries that count for one launch, picked from its process's log. */
#ifndef KDT_PHASES_TIMELINE_H
#define KDT_PHASES_TIMELINE_H

#include "common/kdebug/loss.h"
#include "common/schema/phase.h"
#include "kdt-phases/process.h"

struct phase_ends {
	enum boundary begin, end;
};
extern const struct phase_ends phase_ends[PHASE_COUNT];

struct launch_timeline {
	/* The process's log, less what another with its pid may have sent. */
	struct boundary_log own;
	/* In order of time, with no exec and no stray. */
	const struct boundary_event **items;
	size_t count;
	/* Of each kind; the exec is the main thread's. */
	const struct boundary_event *first[BOUNDARY_COUNT];
	/* Stands for a callback's event that began scene creation ahead of UIKit's own 21. */
	struct boundary_event *early_scene;
	enum framework framework;
	bool stray[PHASE_COUNT];
	uint64_t main_thread;
	bool main_thread_inferred; /* from a dyld marker alone */
	uint64_t last_commit;      /* when the main thread last ended one; 0 if never */
	bool commit_unpaired;      /* in the first frame */
	uint64_t earliest;         /* nothing of this launch can lie before this time */
};

/* `earliest` may be 0. */
struct launch_timeline timeline_of(const struct traced_process *process, const struct loss *loss,
                                   uint64_t earliest);

/* The time of the last boundary seen, or else `earliest`. */
uint64_t timeline_latest(const struct launch_timeline *timeline);

/* Between the nearest boundaries that were seen on either side of where that one belongs. */
struct interval timeline_around(const struct launch_timeline *timeline, enum boundary boundary);

void timeline_free(struct launch_timeline *timeline);

#endif
