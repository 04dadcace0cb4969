/* The events that bound the phases of a launch, and each process's log of them. */
#ifndef KDT_BOUNDARY_H
#define KDT_BOUNDARY_H

#include "common/base/list.h"
#include "common/kdebug/threads.h"
#include "common/schema/phase.h"

/* A launch outside windows is reported at most so long after its framework's first event. */
#define LAUNCH_PATIENCE_SECONDS 15

enum boundary {
	BOUNDARY_NONE = -1,
	BOUNDARY_EXEC, /* of any program but xpcproxy; it bounds no phase */
	BOUNDARY_DYLD,
	BOUNDARY_LIBSYSTEM,
	BOUNDARY_DYLD_END,
	BOUNDARY_INIT,
	BOUNDARY_SCENE,
	BOUNDARY_WILL_FINISH,
	BOUNDARY_WILL_FINISH_END,
	BOUNDARY_DID_FINISH,
	BOUNDARY_DID_FINISH_END,
	BOUNDARY_CONNECT,
	BOUNDARY_CONNECT_END,
	BOUNDARY_FOREGROUND,
	BOUNDARY_FOREGROUND_END,
	BOUNDARY_FRAME,
	BOUNDARY_COMMIT,
	BOUNDARY_COUNT,
};

struct boundary_info {
	int place; /* in the order in which a launch sends them */
	enum {
		SENT_BY_LOADER,   /* before main(), in every program */
		SENT_BY_LAUNCH,   /* by the framework, once */
		SENT_BY_SCENE,    /* by the framework, also at each return to the foreground */
		SENT_BY_RENDERER, /* for as long as the app draws */
	} role;
	const char *name;       /* for people: what the event is on a phone */
	uint32_t id, appkit_id; /* its debugid, and that in a Mac app if it has another */
	uint64_t arg;           /* what the first argument of `id` must be; 0 for anything */
};
extern const struct boundary_info boundary_info[BOUNDARY_COUNT];

static inline bool boundary_is_loader(enum boundary boundary)
{
	return boundary_info[boundary].role == SENT_BY_LOADER;
}

static inline bool boundary_proves_launch(enum boundary boundary)
{
	return boundary_info[boundary].role == SENT_BY_LAUNCH;
}

static inline bool boundary_is_framework(enum boundary boundary)
{
	return boundary_proves_launch(boundary) || boundary_info[boundary].role == SENT_BY_SCENE;
}

/* The boundary that the event is, or BOUNDARY_NONE. */
enum boundary boundary_of(const struct event *event);

/* Running counts over a whole stream. They may wrap, since only differences are used. */
struct stream_counts {
	uint32_t boundaries[BOUNDARY_COUNT];
	uint32_t markers, drops;
	uint64_t records;
};

struct boundary_event {
	uint64_t ticks, tid;
	enum boundary boundary;
	enum framework framework;
	struct stream_counts counts; /* up to and including this event */
};

/* In order of time. { 0 } is an empty log. */
struct boundary_log {
	LIST(struct boundary_event);
	enum framework framework; /* where a process sends both kinds, only UIKit's are kept */
};

/* Equal times keep their order. Repeats that cannot matter are dropped. False if it is full. */
bool boundary_log_add(struct boundary_log *log, const struct boundary_event *seen);

/* The first of that kind, or NULL. */
const struct boundary_event *boundary_log_first(const struct boundary_log *log,
                                                enum boundary boundary);

/* The thread that sent the last of that kind, or 0. */
uint64_t boundary_log_last_thread(const struct boundary_log *log, enum boundary boundary);

/* Whether the thread has sent any of the loader's events. */
bool boundary_log_started_on(const struct boundary_log *log, uint64_t tid);

/* The thread with the framework's events, or else that of the last exec; 0 if there is none. */
uint64_t boundary_log_main_thread(const struct boundary_log *log);

/* The first commit to end on the main thread after the frame began, or NULL. */
const struct boundary_event *boundary_log_first_frame(const struct boundary_log *log);

void boundary_log_free(struct boundary_log *log);

#endif
