/* Which process each thread belongs to, and the stage that gives each event its owner. */
#ifndef KDT_THREADS_H
#define KDT_THREADS_H

#include "common/base/map.h"
#include "common/base/spool.h"
#include "common/base/text.h"
#include "common/kdebug/ids.h"
#include "common/schema/capture.h"
#include "common/schema/event.h"

#define ATTRIBUTION_HOLD_SECONDS 15

/* launchd starts every program through this one, in the same pid. */
#define SPAWN_PROXY "xpcproxy"

/* Whether a string record names it. An exec tears it down as if it were a process of its own. */
bool is_spawn_proxy(const struct event *event);

/* A process between two execs. Its threads share it. */
struct owner {
	int32_t pid;
	const char *name; /* not NUL-terminated in a borrowed owner; NULL while unknown */
	size_t name_size;
	struct buf fields; /* a cache for the user of the table, emptied when the name changes */
	size_t threads;
	uint64_t exec_tid; /* the thread that its exec made; 0 if it was not seen */
};

/* Whether it is known to have that name, which the kernel may have cut. `owner` may be NULL. */
static inline bool owner_is(const struct owner *owner, const char *name)
{
	return owner && owner->name && text_is_process(owner->name, owner->name_size, name);
}

struct thread {
	uint64_t tid;
	struct owner *owner; /* NULL for one that has only created others */
	uint64_t seen;       /* the serial of its last event */
	uint64_t child;      /* the thread that it has just created, whose name comes next */
	uint64_t child_serial;
	bool awaits_exec, had_exec, dead;
	bool by_pid; /* it has its name only from other threads with its pid */
};

/* { 0 } is an empty table. */
struct threads {
	struct map by_tid;
	struct map by_pid;     /* the latest owner of each pid */
	struct thread *recent; /* records come in runs from one thread */
	uint64_t serial;       /* counts events */
	uint64_t needed_from;  /* threads seen from this serial on must stay; 0 if none must */
	uint64_t last_loss;    /* the serial of the latest loss marker */
	size_t sweep_at;
	uint32_t cores; /* as the phone gave it; 0 if it has not */
	uint32_t cores_seen;
};

/* A thread that was never bound stands for its own process. */
static inline uint64_t process_key(int32_t pid, uint64_t tid)
{
	return pid == NO_PID ? tid | UINT64_C(1) << 63 : (uint64_t)pid;
}

/* A binding from a thread map or a stackshot. `name` may be NULL. */
void threads_add(struct threads *threads, uint64_t tid, int32_t pid, const char *name);

/* The part of threads_note() that few events reach. */
bool threads_learn(struct threads *threads, const struct event *event);

/* Learns from any event. Returns false if its thread field is no thread, so that it never binds. */
static inline bool threads_note(struct threads *threads, const struct event *event)
{
	static const bool teaches[256] = {
		[CLASS_TRACE] = true,
		[CLASS_DYLD] = true,
		[CLASS_PERF] = true,
		[CLASS_ARIADNE] = true,
	};
	threads->serial++;
	if (event->cpu >= (threads->cores ? threads->cores : threads->cores_seen) ||
	    teaches[id_class(event->id)])
		return threads_learn(threads, event);
	return event->tid != 0;
}

static inline struct thread *threads_find(struct threads *threads, uint64_t tid)
{
	if (threads->recent && threads->recent->tid == tid)
		return threads->recent;
	struct thread *thread = map_get(&threads->by_tid, tid);
	if (thread)
		threads->recent = thread;
	return thread;
}

/* NULL if the thread is unbound. *settled is false while a binding or an exec is still due. */
static inline struct owner *threads_owner(struct threads *threads, uint64_t tid, bool *settled)
{
	struct thread *thread = threads_find(threads, tid);
	*settled = thread && thread->owner && !thread->awaits_exec;
	if (thread == NULL)
		return NULL;
	thread->seen = threads->serial;
	return thread->owner;
}

void threads_clear(struct threads *threads);

/* --pid and --process. */
struct selection {
	int32_t pid;         /* NO_PID for any */
	const char *process; /* NULL for any */
};

/* `owner` is NULL if it is unknown, and is then taken only where nothing is asked for. */
static inline bool selection_takes(const struct selection *selection, const struct owner *owner)
{
	if (selection->pid != NO_PID && (owner == NULL || owner->pid != selection->pid))
		return false;
	return selection->process == NULL || owner_is(owner, selection->process);
}

/* Keeps the order: an event whose thread is unbound waits, and all that follows waits behind it. */
struct attribution {
	void *context;
	/* `owner` is NULL if unknown. If the line has a pid, it is a borrowed copy of that. */
	void (*event)(void *context, const struct event_line *line, struct owner *owner);
	void (*record)(void *context, const struct record *record);
	double hold_seconds;

	struct capture capture;
	struct threads threads;
	struct spool waiting;
	uint64_t ticks;  /* the latest of a real thread */
	bool late_names; /* the thread map may follow the records, so a pid alone is too little */
};

/* These two make a struct sink. */
void attribution_event(void *attribution, const struct event_line *line);
void attribution_record(void *attribution, const struct record *record);

/* Lets go of all that waits, and frees the stage. */
void attribution_finish(struct attribution *attribution);

#endif
