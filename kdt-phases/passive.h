/* Launches outside windows: which process is one, and when it is time to report it. */
#ifndef KDT_PHASES_PASSIVE_H
#define KDT_PHASES_PASSIVE_H

#include "common/kdebug/loss.h"
#include "common/schema/capture.h"
#include "kdt-phases/process.h"

struct passive {
	void *context;
	void (*report)(void *context, const struct traced_process *process);
	const struct capture *capture;
	const struct loss *loss;
	bool is_patient;  /* a launch waits on after its first frame, for marks or for a window's
	                     close */
	bool window_lost; /* a window may have opened, in a line that was lost */

	struct map processes;
	struct traced_process **launching; /* in the order in which they began */
	size_t count, capacity;
	uint64_t due_ticks; /* the earliest of theirs */
};

void passive_add(struct passive *passive, const struct event_sender *sender,
                 const struct boundary_event *seen);

/* Reports the launches that are due at that trace time, or at the capture's host time. */
void passive_expire(struct passive *passive, uint64_t ticks);

/* These two report at once: that process if it is launching, and all that have drawn a frame. */
void passive_conclude(struct passive *passive, uint64_t key);
void passive_conclude_drawn(struct passive *passive);

void passive_exit(struct passive *passive, uint64_t key);

/* A window has dealt with this process, so what it sends later is no new launch. */
void passive_settle(struct passive *passive, const struct traced_process *process);

/* Reports all that is left, and forgets everything. */
void passive_finish(struct passive *passive);

#endif
