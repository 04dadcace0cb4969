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

static inline bool phase_is_callback(enum phase phase)
{
	return phase >= PHASE_WILL_FINISH && phase <= PHASE_SCENE_FOREGROUND;
}

/* The callback that a boundary begins or ends; PHASE_COUNT if there is none. */
enum phase callback_of(enum boundary boundary);

struct launch_timeline {
	struct boundary_log
		own; /* the process's log, less what another with its pid may have sent */
	const struct boundary_event **items; /* in order of time, with no exec and no stray */
	size_t count;
	const struct boundary_event
		*first[BOUNDARY_COUNT]; /* of each kind; the exec is the main thread's */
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
