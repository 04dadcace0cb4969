/* From the display's swaps to frames: their times, their causes, and when the screen was still. */
#ifndef KDT_FRAMES_DISPLAY_H
#define KDT_FRAMES_DISPLAY_H

#include "extras/kdt-frames/loops.h"
#include "extras/kdt-frames/seconds.h"

enum {
	EARLIER_FRAMES = 3, /* against whose mean a frame is judged */
	RECENT_SWAPS = 8,
};

/* The time since the last swap. */
struct open_frame {
	uint64_t from, shown;    /* that swap's record, and the display's own time for it */
	uint64_t checked;        /* when it was last asked whether the screen is still */
	struct interval commits; /* the app's latest run of them, since `counted`; 0 to 0 if none */
	bool has_empty_commit;   /* one that no swap has answered */
	bool has_rested;         /* some of it has been counted as idle */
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
	uint64_t counted;                  /* the time up to which the seconds have been told */
	double earlier_ms[EARLIER_FRAMES];
	size_t earlier_count;
	uint64_t swap_ids[RECENT_SWAPS];
	size_t swap_count;
	struct frame_seconds seconds;
};

/* Acts on playback->now, of which the loops had that news. */
void display_step(struct display *display, enum loop_news news);

/* Writes the last seconds, and forgets the capture. */
void display_finish(struct display *display);

#endif
