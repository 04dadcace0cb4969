/* hang.count and hang.worstMs, second by second. A hang counts in the second in which it began. */
#ifndef KDT_FRAMES_HANGS_H
#define KDT_FRAMES_HANGS_H

#include "common/schema/metric.h"
#include "extras/kdt-frames/playback.h"

enum {
	HELD_SECONDS = 600 /* wait for a span that may yet prove a hang */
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

/* All but `playback` start as 0. */
struct hangs {
	struct playback *playback;
	struct hang_second held[HELD_SECONDS]; /* a ring; the last is being filled */
	size_t first, count;
	bool has_swaps, has_main_loop; /* with neither, nothing is written */
	bool has_written;
};

/* Fills the seconds up to the present with time that is like that second's. */
void hangs_advance(struct hangs *hangs, struct hang_second like);

/* Of one that is partial, `ms` is the part that was seen, and another part may have counted. */
void hangs_count(struct hangs *hangs, uint64_t began, bool is_new, double ms, bool is_partial);

/* The end of a busy span is lost. `ms` is 0 unless it was a hang already. */
void hangs_lose(struct hangs *hangs, uint64_t began, bool is_new, double ms);

/* The end of the oldest second, if that is full; else UINT64_MAX. */
uint64_t hangs_due(const struct hangs *hangs);

/* Writes the oldest second. */
void hangs_write(struct hangs *hangs);

#endif
