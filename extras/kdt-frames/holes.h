/*
 * Finds loss that left no marker in a trace without switches. The thermal state comes at a steady
 * pace, so a much longer silence is a hole. So is a silence over which the swaps' ids jump. No I/O.
 */
#ifndef KDT_FRAMES_HOLES_H
#define KDT_FRAMES_HOLES_H

#include "common/kdebug/loss.h"
#include "common/schema/capture.h"

enum {
	PACE_STEPS = 16,
	EARLY_SILENCES = 8,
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

/* Takes every event that is in order of time, and adds each hole to `loss`. */
void holes_event(struct holes *holes, const struct event *event, struct timebase timebase,
                 struct loss *loss);

#endif
