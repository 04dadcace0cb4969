/*
 * Finds loss that left no marker in a trace without switches. The thermal state comes at a steady
 * pace, so a much longer silence is a hole. So is a silence over which the swaps' ids jump.
 */
#include "common/kdebug/thermal.h"
#include "extras/kdt-frames/frames.h"

#define LONG_SECONDS 0.2 /* no shorter silence is a hole */

enum {
	MIN_STEPS = 3,
	HABIT = 3,            /* lateness that comes so often among the steps is the sender's own */
	FORGOTTEN_LIMITS = 8, /* with other records and no thermal one for so long, it has ended */
};

/* 2.5 times the usual step, and up to 4.5 times where the sender's timer is often late. */
static uint64_t limit_of(const struct holes *holes)
{
	size_t count = holes->step_count < PACE_STEPS ? holes->step_count : PACE_STEPS;
	uint64_t sorted[PACE_STEPS] = { 0 };
	for (size_t i = 0, at; i < count; i++) {
		for (at = i; at > 0 && sorted[at - 1] > holes->steps[i]; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = holes->steps[i];
	}
	uint64_t half = sorted[(count - 1) / 2] / 2, late = sorted[count - HABIT] + half;
	if (half > UINT64_MAX / 16)
		return 0;
	return late < 5 * half ? 5 * half : late < 9 * half ? late : 9 * half;
}

static void check(const struct holes *holes, struct interval silence, struct loss *loss)
{
	if (silence.to - silence.from > holes->limit)
		loss_add(loss, (struct gap){ silence, GAP_UNMARKED });
}

static void take_thermal(struct holes *holes, uint64_t ticks, struct loss *loss)
{
	if (holes->thermal_ticks)
		holes->steps[holes->step_count++ % PACE_STEPS] = ticks - holes->thermal_ticks;
	holes->thermal_ticks = ticks;
	if (holes->step_count < MIN_STEPS || (holes->limit = limit_of(holes)) == 0)
		return;
	for (size_t i = 0; i < holes->early_count && i < EARLY_SILENCES; i++)
		check(holes, holes->early[i], loss);
	holes->early_count = 0;
}

static void take_swap(struct holes *holes, uint32_t id, struct loss *loss)
{
	uint32_t step = id - holes->swap_id;
	if (holes->has_swap && holes->silence.to && step > 2 && step <= INT32_MAX)
		loss_add(loss, (struct gap){ holes->silence, GAP_UNMARKED });
	holes->has_swap = true;
	holes->swap_id = id;
	holes->silence = (struct interval){ 0 };
}

void holes_event(struct holes *holes, const struct event *event, struct playback *playback)
{
	struct loss *loss = &playback->loss;
	struct interval silence = { holes->last_ticks, event->ticks };
	enum thermal_level level;
	if (silence.to < silence.from)
		return;
	if (holes->long_ticks == 0)
		holes->long_ticks = timebase_ticks(playback->capture->timebase, LONG_SECONDS);
	holes->last_ticks = event->ticks;
	if (silence.from && silence.to - silence.from > holes->long_ticks) {
		holes->silence = silence;
		if (holes->limit)
			check(holes, silence, loss);
		else
			holes->early[holes->early_count++ % EARLY_SILENCES] = silence;
	} else if (holes->limit &&
	           (silence.to - holes->thermal_ticks) / FORGOTTEN_LIMITS > holes->limit &&
	           !loss_overlaps(loss, holes->thermal_ticks, silence.to)) {
		holes->limit = holes->thermal_ticks = holes->step_count = 0;
	}
	if (thermal_level_of(event, &level))
		take_thermal(holes, event->ticks, loss);
	else if (event->id == ID_SWAP_ON_GLASS || event->id == ID_SWAP_SURFACE)
		take_swap(holes, (uint32_t)event->args[0], loss);
}
