/* Run loops: which main threads are in front, when each was busy, and their hangs. */
#ifndef KDT_FRAMES_LOOPS_H
#define KDT_FRAMES_LOOPS_H

#include "common/base/map.h"
#include "extras/kdt-frames/hangs.h"

/* All but `playback` and `hangs.playback` start as 0. */
struct run_loops {
	struct playback *playback;
	struct hangs hangs;
	struct map by_tid;
	struct map mains;     /* those of them that are main threads, or have just been exec'd */
	struct map standings; /* by pid, for a process may be sent back before its loop runs */
	uint64_t drawing_tid; /* the app's main thread that committed last; 0 if none is in front */
	uint64_t known_tid;   /* the last whose state was found to be known */
	uint64_t counted_from;
	uint64_t first_ticks, last_gap_end; /* of the trace; 0 if there is none */
};

/* What an event has meant for the screen. */
enum loop_news {
	LOOP_NO_NEWS,
	LOOP_APP_COMMITTED, /* the followed app; with none, any process */
	LOOP_OTHER_COMMITTED,
	LOOP_APP_LEFT, /* the one that was drawing */
};

/* Acts on playback->now. */
enum loop_news loops_step(struct run_loops *loops);

/* Whether the state of the thread that draws is known. */
bool loops_know_app(const struct run_loops *loops);

/* Whether the trace could have shown that state, and does not at present. */
bool loops_lack_app(const struct run_loops *loops);

/* Starts counting busy time anew. */
void loops_restart_count(struct run_loops *loops);

/* The main thread that draws and has been busy longest since then. */
struct busiest_thread {
	uint64_t tid, ticks; /* the tid is 0 if there is none */
	int32_t pid;
	const char *app; /* NULL unless it is followed */
};
struct busiest_thread loops_busiest(const struct run_loops *loops);

/* Writes the hangs that are still going on and the last seconds, and forgets every thread. */
void loops_finish(struct run_loops *loops);

#endif
