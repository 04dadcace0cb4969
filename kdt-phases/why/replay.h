/* Plays the history back, and adds up what happened within each figure of a launch. */
#ifndef KDT_PHASES_REPLAY_H
#define KDT_PHASES_REPLAY_H

#include "common/kdebug/scheduler.h"
#include "kdt-phases/launch.h"
#include "kdt-phases/why/collect.h"

/* Another process's time on any core. */
struct rival {
	uint64_t ticks;
	uint64_t
		named_tid; /* its newest thread with a name, which after an exec is the program's */
};

/* Times are in ticks. */
struct phase_usage {
	const struct phase_figure *figure;
	uint64_t in_state[THREAD_OFF_CORE + 1]; /* the main thread's; any rest is unknown */
	struct map others;                      /* pid to struct rival */
	bool cores_unknown;                     /* for a while, some core ran we know not what */
};

/* A wait that ended. */
struct thread_wait {
	uint64_t tid, waker; /* as in struct stretch */
	struct interval ticks;
	bool timed_out;
};

struct replay {
	struct phase_usage phases[PHASE_COUNT], total;
	struct thread_wait
		*waits; /* of every thread, in the order in which they ended during the launch */
	size_t wait_count, wait_capacity;
	struct map pids; /* tid to int32_t */
	bool saw_others; /* the history has switches of other programs */
};

void replay_run(struct replay *replay, const struct step_log *history, const struct map *names,
                const struct measured_launch *launch);

/* NO_PID if it is unknown. */
int32_t replay_pid(const struct replay *replay, uint64_t tid);

void replay_free(struct replay *replay);

#endif
