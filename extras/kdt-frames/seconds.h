/* Shares the time between frames out among seconds, and writes each second's metrics. */
#ifndef KDT_FRAMES_SECONDS_H
#define KDT_FRAMES_SECONDS_H

#include "common/schema/metric.h"
#include "extras/kdt-frames/playback.h"

/* Two and three frames of film, as published: five refreshes at 60 Hz are no jank. */
#define JANK_MS 84
#define BIG_JANK_MS 125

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

enum {
	NEIGHBOURS = 6 /* on each side of a frame, that say what the rate was */
};

/* The times of some frames in a row. */
struct frame_row {
	double ms[NEIGHBOURS]; /* a ring */
	size_t count;
	bool meets_gap; /* at its far end, so that more frames may have followed */
};

/* All but `playback` start as 0. */
struct frame_seconds {
	struct playback *playback;
	uint64_t reached;
	struct frame_second second;
	struct frame_row before; /* the frames that have been counted */
	struct screen_time
		pending[NEIGHBOURS + 1]; /* the first may be a hitch; the rest will tell */
	size_t pending_count;
};

/* Drops the second that is being filled, and begins one at `ticks`. */
void seconds_start(struct frame_seconds *seconds, uint64_t ticks);

void seconds_add(struct frame_seconds *seconds, const struct screen_time *stretch);

/* Writes all that it has been given. */
void seconds_finish(struct frame_seconds *seconds);

/* The `formula` of a result. */
static inline const char *formula_name(bool idle_aware)
{
	return idle_aware ? "idle-aware" : "published";
}

#endif
