/* The processes that have sent boundaries. A thread that was never bound stands for its own. */
#ifndef KDT_PHASES_PROCESS_H
#define KDT_PHASES_PROCESS_H

#include "common/base/map.h"
#include "common/kdebug/boundary.h"
#include "common/kdebug/threads.h"

/* Whose an event is. */
struct event_sender {
	int32_t pid;      /* or NO_PID */
	const char *name; /* not NUL-terminated; or NULL */
	size_t name_size;
};

bool sender_is_proxy(const struct event_sender *sender);

/* One thread's commits. An unpaired one shows loss in the first frame, even with no gap. */
struct commits {
	enum {
		COMMITS_BEFORE_FRAME,
		COMMITS_IN_FRAME, /* until every commit begun since has ended */
		COMMITS_AFTER_FRAME,
	} stage;
	uint32_t open;
	bool has_begun, last_began, lone_end;
};

struct traced_process {
	uint64_t key;
	int32_t pid;       /* or NO_PID */
	char *name;        /* or NULL */
	uint64_t name_tid; /* the thread that gave the name */
	struct boundary_log log;
	uint64_t last_ticks;
	double host_time; /* when its first boundary came; NAN if unknown */
	bool is_launch;   /* it has sent an event that only a launch sends */
	bool exited;
	uint64_t launch_tid; /* the thread that made it a launch, whose commits these are */
	struct commits commits;
	/* Outside windows: */
	bool window_lost; /* it began after damage, where a window may have opened */
	bool pid_reused;  /* so only an exec can vouch for its name */
	bool reported;
	uint64_t main_thread; /* of a reported launch */
	bool has_frame;
	uint64_t due_ticks; /* when to report it, by the trace's clock */
	double due_mono;    /* and by the host's; NAN if unknown */
};

/* Finds or adds it. A full table forgets the quieter half of those that are not launching. */
struct traced_process *process_get(struct map *table, int32_t pid, uint64_t tid);

/*
 * A binding that came too late for the hold still claims what its thread sent before. Takes that
 * out of the table, for the caller to free; NULL if there is none.
 */
static inline struct traced_process *process_claim(struct map *table, int32_t pid, uint64_t tid)
{
	return pid == NO_PID ? NULL : map_remove(table, process_key(NO_PID, tid));
}

/* Adds the event, and takes the name if the event vouches for it. False if it has no room. */
bool process_add(struct traced_process *process, const struct event_sender *sender,
                 const struct boundary_event *seen);

/* A commit begins on that thread. Its end is a boundary. */
void process_begin_commit(struct traced_process *process, uint64_t tid);

/* That of boundary_log_main_thread, or else the last to send a dyld marker; 0 if there is none. */
uint64_t process_main_thread(const struct traced_process *process);

/* Back to the state of one that has sent nothing. */
void process_reset(struct traced_process *process);
void process_free(void *process);

#endif
