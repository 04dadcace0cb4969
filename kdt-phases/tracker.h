/* Follows attributed records and windows, and hands over each launch when it is ready. No I/O. */
#ifndef KDT_PHASES_TRACKER_H
#define KDT_PHASES_TRACKER_H

#include "kdt-phases/why.h"

struct tracker {
	void *context;
	void (*report)(void *context, const struct measured_launch *launch);
	struct why *why; /* NULL without --why */
	struct capture_context around;

	struct stream_counts counts;
	struct launch_window window;
	struct map in_window, passive; /* the processes in the window, and outside any */
	LIST(struct traced_process *)
	launching;          /* of the latter, in the order in which they began */
	uint64_t due_ticks; /* none of those is due before this */
	bool is_patient;  /* a launch waits on after its first frame, for marks or a window's close
	                   */
	bool window_lost; /* a window may have opened, in a line that was lost */
	uint64_t signpost_tid, signpost_key; /* of the latest signpost, whose `mark` has no pid */
};

/* The first three members must be set. */
void tracker_start(struct tracker *self, const struct capture *capture);

/* The handlers of a filter. The last reports what is pending, and forgets the capture. */
void tracker_event(void *tracker, const struct event_line *line, struct owner *owner);
void tracker_record(void *tracker, const struct record *record);
void tracker_finish(void *tracker);

#endif
