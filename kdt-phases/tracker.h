/* Follows attributed records and windows, and hands over each launch when it is ready. No I/O. */
#ifndef KDT_PHASES_TRACKER_H
#define KDT_PHASES_TRACKER_H

#include "kdt-phases/launch.h"
#include "kdt-phases/passive.h"

struct tracker {
	void *context;
	void (*report)(void *context, const struct measured_launch *launch);
	void (*gap)(void *context, const struct gap *gap);
	struct capture_context around;

	struct passive passive;
	struct launch_window window;
	struct stream_counts counts;
	json_t *targets;
	const json_t *lone_close; /* while a close with no open is dealt with */
	uint64_t signpost_tid;    /* of the latest signpost, whose `mark` has no pid */
	int32_t signpost_pid;
};

/* The first three members and `around.capture` must be set. */
void tracker_start(struct tracker *tracker);

void tracker_event(struct tracker *tracker, const struct event *event, const struct owner *owner);
void tracker_record(struct tracker *tracker, const struct record *record);

/* Reports what is pending, and forgets the capture. */
void tracker_finish(struct tracker *tracker);

#endif
