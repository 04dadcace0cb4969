/* The boundary events of one process, in order of time, and whose they are. */
#ifndef KDT_BOUNDARY_LOG_H
#define KDT_BOUNDARY_LOG_H

#include "common/kdebug/boundary.h"

/* Running counts over a whole stream. They may wrap, since only differences are used. */
struct stream_counts {
	uint32_t boundaries[BOUNDARY_COUNT];
	uint32_t markers, drops;
	uint64_t records;
};

/* One boundary event. */
struct boundary_event {
	uint64_t ticks, tid;
	enum boundary boundary;
	struct stream_counts counts; /* up to and including this event */
};

/* { 0 } is an empty list. */
struct boundary_log {
	struct boundary_event *items;
	size_t count, capacity;
};

/*
 * Equal times keep their order of arrival. Repeats that cannot matter are let go; false if there
 * is no room even so.
 */
bool boundary_log_add(struct boundary_log *log, const struct boundary_event *seen);

/* The first of that kind, or NULL. */
const struct boundary_event *boundary_log_first(const struct boundary_log *log,
                                                enum boundary boundary);

/* The thread with the UIKit events, or else that of the last exec; 0 if there is none. */
uint64_t boundary_log_main_thread(const struct boundary_log *log);

/* The first commit to end on the main thread after UIKit began the frame, or NULL. */
const struct boundary_event *boundary_log_first_frame(const struct boundary_log *log);

void boundary_log_free(struct boundary_log *log);

#endif
