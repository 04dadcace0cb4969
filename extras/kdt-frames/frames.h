/*
 * The events that matter are played in order, each only once the losses before it are known. The
 * run loops make hangs of them and the display makes frames, and both are then counted by seconds.
 */
#ifndef KDT_FRAMES_FRAMES_H
#define KDT_FRAMES_FRAMES_H

#include "common/kdebug/loss.h"
#include "common/kdebug/scenes.h"
#include "common/kdebug/threads.h"
#include "common/schema/metric.h"

/* Two and three frames of film, as published: five refreshes at 60 Hz are no jank. */
#define JANK_MS 84
#define BIG_JANK_MS 125
#define PID_MS 5000 /* for the tap to name the process of an exec as the app's */

enum {
	KEPT_TARGETS = 8,
	MAX_JUMP_SECONDS = 60, /* of one step in time, only so much gives seconds */
	HELD_SECONDS = 600,    /* wait for a span that may yet prove a hang */
	EARLIER_FRAMES = 3,    /* against whose mean a frame is judged */
	NEIGHBOURS = 6,        /* on each side of a frame, that say what the rate was */
	RECENT_SWAPS = 8,
	PACE_STEPS = 16,
	EARLY_SILENCES = 8,
};

struct queued_event {
	struct event event;
	int32_t pid;                       /* or NO_PID */
	char process[EVENT_NAME_CAPACITY]; /* empty if unknown */
	bool follows_damage;  /* its `gap` comes only with a thread's event, which a swap is not */
	bool follows_silence; /* so it waits for records that are out of order */
	bool is_listed_in_front; /* the followed app was, by the latest list of processes */
};

/* A `target` record. */
struct followed_app {
	json_t *record;         /* NULL for none */
	const char *executable; /* NULL if unknown */
	int32_t pid;            /* or NO_PID */
};

/* The present of the trace, and the rest that all parts know. All but `capture` start as 0. */
struct playback {
	struct capture *capture;
	uint64_t second; /* in ticks, and 1 at least */
	struct queued_event now;
	uint64_t previous_ticks; /* of the event before it */
	uint64_t queued_ticks;   /* of the latest that has come */
	struct loss loss;
	struct scene_history scenes;
	struct followed_app targets[KEPT_TARGETS]; /* the newest first */
	bool app_draws; /* the followed app has committed, and has not left the screen since */
	bool has_samples;
	uint64_t dated_ticks; /* the latest that a host's time has followed; 0 if none */
	double offsets[2]; /* the least of the host's time less the trace's: now, and just before */
	double offset_since, last_mono;
};

/* Times are in ticks. { 0 } has seen nothing. */
struct holes {
	uint64_t last_ticks, thermal_ticks, long_ticks;
	uint64_t steps[PACE_STEPS]; /* a ring of the times between thermal records */
	size_t step_count;
	uint64_t limit;                        /* of a silence; 0 while the pace is unknown */
	struct interval early[EARLY_SILENCES]; /* the latest long ones from before it was known */
	size_t early_count;
	bool has_swap;
	uint32_t swap_id;
	struct interval silence; /* the latest long one since that swap; else 0 to 0 */
};

struct hang_second {
	struct interval ticks;
	bool is_known;             /* a main run loop was, all the while */
	enum metric_reason reason; /* if not */
	int32_t pid;               /* of the followed app; or NO_PID */
	bool lost_span;            /* a gap has cut a span that began in it */
	bool is_partial;           /* one of its hangs had not ended */
	unsigned count;
	double worst_ms;
};

struct hangs {
	struct playback *playback;
	struct hang_second held[HELD_SECONDS]; /* the last is being filled */
	size_t count;
	bool has_swaps, has_main_loop; /* with neither, nothing is written */
	bool has_written;
};

/* What an event has meant for the screen. */
enum loop_news {
	LOOP_NO_NEWS,
	LOOP_APP_COMMITTED, /* the followed app; with none, any process */
	LOOP_OTHER_COMMITTED,
	LOOP_APP_LEFT, /* the one that was drawing */
};

struct run_loops {
	struct playback *playback;
	struct hangs hangs;
	struct map by_tid;
	struct map mains;     /* those of them that are main threads, or have just been exec'd */
	struct map standings; /* by pid, for a process may be sent back before its loop runs */
	uint64_t drawing_tid; /* the app's main thread that committed last; 0 if none is in front */
	uint64_t known_tid;   /* the last whose state was found to be known */
	uint64_t counted_from; /* the time up to which the display has told the seconds */
	uint64_t first_ticks, last_gap_end; /* of the trace; 0 if there is none */
	enum loop_news news;                /* of the present event */
};

struct busiest_thread {
	uint64_t tid, ticks; /* the tid is 0 if there is none */
	int32_t pid;
	const char *app; /* NULL unless it is followed */
};

enum screen_state {
	SCREEN_FRAME,
	SCREEN_STALL, /* no frame came, and not for want of work; its frame has no known time */
	SCREEN_IDLE,
	SCREEN_UNKNOWN,
};

/* A stretch begins where the one before it ended. */
struct screen_time {
	enum screen_state kind;
	uint64_t to;
	const char *event;         /* the name of the kind of record that frames come from */
	bool idle_aware;           /* a still screen would have been noticed */
	enum metric_reason reason; /* of an unknown stretch */
	/* Of a frame. */
	double ms;
	bool is_judged, jank, big_jank;
	bool is_pause;   /* the app had nothing to show, so it is not late */
	bool is_held_up; /* by the main thread, so it does not tell the rate */
	double late_ms;  /* 0 unless it is a hitch; NAN if too few neighbours tell */
};

/* The second that is being filled. A frame that lies partly in it counts by that share. */
struct frame_second {
	bool has_app; /* the followed app was drawing in it */
	uint64_t from;
	double frames, drawing_ms, jank_ms, worst_ms, late_ms;
	unsigned janks, big_janks;
	bool has_stall, has_unjudged, has_unknown, has_published;
	enum metric_reason reason;
	const char *event;
};

/* The times of some frames in a row. */
struct frame_row {
	double ms[NEIGHBOURS]; /* a ring */
	size_t count;
	bool meets_gap; /* at its far end, so that more frames may have followed */
};

struct frame_seconds {
	struct playback *playback;
	uint64_t reached;
	struct frame_second second;
	struct frame_row before;                    /* the frames that have been counted */
	struct screen_time pending[NEIGHBOURS + 1]; /* the rest tell if the first is a hitch */
	size_t pending_count;
};

/* The time since the last swap. */
struct open_frame {
	uint64_t from, shown; /* that swap's record, and the display's own time for it */
	uint64_t checked;     /* when it was last asked whether the screen is still */
	struct interval
		commits; /* the app's latest run of them, since `counted_from`; 0 to 0 if none */
	bool has_empty_commit; /* one that no swap has answered */
	bool has_rested;       /* some of it has been counted as idle */
	bool is_unknown;
	enum metric_reason reason;
};

/* All but the first four members start as 0. */
struct display {
	struct playback *playback;
	struct run_loops *loops;
	bool each, is_game;

	uint32_t event_id; /* of the records that frames come from; 0 before the first */
	struct open_frame open;
	uint64_t app_commit, other_commit; /* the latest; 0 if there is none */
	double earlier_ms[EARLIER_FRAMES];
	size_t earlier_count;
	uint64_t swap_ids[RECENT_SWAPS];
	size_t swap_count;
	struct frame_seconds seconds;
};

static inline double playback_ms(const struct playback *playback, uint64_t ticks)
{
	struct timebase timebase = playback->capture->timebase;
	return (double)ticks * timebase.numer / (timebase.denom * 1e6);
}

static inline bool playback_follows_app(const struct playback *playback)
{
	return playback->targets[0].record != NULL;
}

/* The `formula` of a result. */
static inline const char *formula_name(bool idle_aware)
{
	return idle_aware ? "idle-aware" : "published";
}

/*
 * playback.c: the `target` record of the followed app whose process that is; NULL if it is
 * another's. `name` is empty if unknown. With `is_new`, the tap may not know its pid yet.
 */
const json_t *playback_target(const struct playback *playback, int32_t pid, const char *name,
                              bool is_new);

/* Call it at the start, and after each record that is no event. */
void playback_note(struct playback *playback, const struct record *record);

/* Adds `ticks`, and the scene and the host's times of `began`. Then writes and releases it. */
void playback_emit(struct playback *playback, uint64_t ticks, uint64_t began, json_t *stolen);

/* holes.c: takes every event that is in order of time, and adds each hole to the loss. */
void holes_event(struct holes *holes, const struct event *event, struct playback *playback);

/* hangs.c: fills the seconds up to the present with time that is like that second's. */
void hangs_advance(struct hangs *hangs, const struct hang_second *like);

/* Returns its second. Of one that is partial, `ms` is the part that was seen. */
struct hang_second *hangs_count(struct hangs *hangs, uint64_t began, bool is_new, double ms,
                                bool is_partial);

/* Writes the oldest second. */
void hangs_write(struct hangs *hangs);

/* loops.c and display.c: these act on playback->now, in this order. */
void loops_step(struct run_loops *loops);
void display_step(struct display *display);

/* They write what is left and forget the capture, in this order. */
void display_finish(struct display *display);
void loops_finish(struct run_loops *loops);

/* Whether the state of the thread that draws is known. */
bool loops_know_app(const struct run_loops *loops);

/* The main thread that draws and has been busy longest since loops->counted_from. */
struct busiest_thread loops_busiest(const struct run_loops *loops);

/* seconds.c: drops the second that is being filled, and begins one at the present. */
void seconds_start(struct frame_seconds *seconds, struct playback *playback);
void seconds_add(struct frame_seconds *seconds, const struct screen_time *stretch);
void seconds_finish(struct frame_seconds *seconds);

#endif
