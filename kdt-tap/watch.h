/* Reads the trace as it passes, to know that it is alive and when a launch is complete. No I/O. */
#ifndef KDT_TAP_WATCH_H
#define KDT_TAP_WATCH_H

#include "common/kdebug/boundary.h"
#include "common/kdebug/threads.h"
#include "common/kdebug/trace.h"

/* Is shown the trace too. */
struct watch_observer {
	void *context;
	void (*restart)(void *context); /* tracing has started anew */
	void (*event)(void *context, const struct event *event, bool in_window);
};

/* Its owner sets the first three, and zeroes the rest. */
struct watch {
	bool sees_launches; /* else it only counts, which costs less */
	const char *until;  /* names a mark, or is NULL */
	struct watch_observer observer;

	uint64_t records;  /* since the last window opened, or before any since the start */
	uint64_t switches; /* since the start */
	uint64_t thermal;  /* records of the thermal state, since tracing last started */
	bool in_stackshot; /* until the tap says that its pieces have ended */

	struct trace trace;
	struct threads threads;
	bool open;
	uint64_t from_ticks;
	/* What has come in the window. It goes by thread, since a binding may come later. */
	struct map senders;
	struct map until_tids, until_pids; /* sets: who has sent that mark */
};

void watch_free(struct watch *watch);

/* Takes one whole payload of the CoreProfile tap that is not a keyed archive. */
void watch_feed(struct watch *watch, const uint8_t *bytes, size_t size);

/* Takes a mark that came by another way: from that process, or with pid 0 from the host. */
void watch_named_mark(struct watch *watch, const char *name, int32_t pid);

/* Starts a window. Records older than `ticks` (0 if unknown) are no part of it. */
void watch_open(struct watch *watch, uint64_t ticks);

/* Whether the thread is that process's, and not the xpcproxy's that started it. */
bool watch_owns(struct watch *watch, int32_t pid, uint64_t tid);

/* Whether that process has drawn its first frame in the window. */
bool watch_first_frame(struct watch *watch, int32_t pid);

/* Whether the mark `until` has come in the window, from it or from the host; true without one. */
bool watch_until_reached(struct watch *watch, int32_t pid);

/* How often it sent one kind of boundary in the window. */
unsigned watch_boundary_count(struct watch *watch, int32_t pid, enum boundary boundary);

#endif
