/* The events that bound the phases of a launch, and each process's log of them. */
#ifndef KDT_BOUNDARY_H
#define KDT_BOUNDARY_H

#include "common/schema/event.h"
#include "common/schema/phase.h"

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

enum boundary_role {
	SENT_BY_LOADER,   /* before main(), in every program */
	SENT_BY_LAUNCH,   /* by the framework, once */
	SENT_BY_SCENE,    /* by the framework, also at each return to the foreground */
	SENT_BY_RENDERER, /* for as long as the app draws */
};

struct boundary_info {
	int place; /* in the order in which a launch sends them */
	enum boundary_role role;
	enum phase callback; /* that it begins or ends; PHASE_COUNT if none */
};
extern const struct boundary_info boundary_info[BOUNDARY_COUNT];

/* For people: what the event is on a phone. */
extern const char *const boundary_names[BOUNDARY_COUNT];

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

/* A row of the table of boundaries. */
struct boundary_code {
	uint32_t id, mask; /* the debugid, and which of its bits count */
	uint64_t arg;      /* what arg0 must be; 0 for anything */
	enum framework framework;
	enum boundary boundary;
};

/* The first row after `previous`, which may be NULL, that the event fits; NULL if there is none. */
const struct boundary_code *boundary_next(const struct event *event,
                                          const struct boundary_code *previous);

static inline enum boundary boundary_of(const struct event *event)
{
	const struct boundary_code *code = boundary_next(event, NULL);
	return code ? code->boundary : BOUNDARY_NONE;
}

/* A launch outside windows is reported at most so long after its framework's first event. */
#define LAUNCH_PATIENCE_SECONDS 15

/* launchd starts every program through this one, in the same pid. */
#define SPAWN_PROXY "xpcproxy"

/* Whether a string record names it. An exec tears it down as if it were a process of its own. */
bool is_spawn_proxy(const struct event *event);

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
	enum framework framework;
	struct stream_counts counts; /* up to and including this event */
};

/* In order of time. { 0 } is an empty list. */
struct boundary_log {
	struct boundary_event *items;
	size_t count, capacity;
	enum framework framework; /* where a process sends both kinds, only UIKit's are kept */
};

/*
 * Equal times keep their order of arrival. Repeats that cannot matter are let go; false if there
 * is no room even so.
 */
bool boundary_log_add(struct boundary_log *log, const struct boundary_event *seen);

/* The first of that kind, or NULL. */
const struct boundary_event *boundary_log_first(const struct boundary_log *log,
                                                enum boundary boundary);

/* The thread with the framework's events, or else that of the last exec; 0 if there is none. */
uint64_t boundary_log_main_thread(const struct boundary_log *log);

/* The first commit to end on the main thread after the frame began, or NULL. */
const struct boundary_event *boundary_log_first_frame(const struct boundary_log *log);

void boundary_log_free(struct boundary_log *log);

#endif
