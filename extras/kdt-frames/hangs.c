/* hang.count and hang.worstMs, second by second. A hang counts in the second in which it began. */
#include <math.h>

#include "common/ndjson/field.h"
#include "extras/kdt-frames/frames.h"

static void publish(struct playback *playback, const struct hang_second *second, const char *name,
                    struct reading reading)
{
	const json_t *target = playback->targets[0].record;
	double window_ms = playback_ms(playback, second->ticks.to - second->ticks.from);
	json_t *record = metric_new(&(struct metric){ name, NULL, true }, SOURCE_KDEBUG,
	                            target ? "process" : "foreground-device", "run-loop", reading);
	if (target)
		record_add(record, "{so so?}", "app", field_ref(target, "app"), "pid",
		           second->pid == NO_PID ? NULL : json_integer(second->pid));
	json_object_set_new(record, "windowSeconds", json_real(window_ms / 1000));
	playback_emit(playback, second->ticks.to, second->ticks.from + 1, record);
}

static void write_second(struct hangs *hangs, const struct hang_second *second)
{
	bool is_whole = second->is_known && hangs->has_main_loop && !second->lost_span;
	struct reading count = reading_of(second->count), worst = reading_of(second->worst_ms);
	struct reading none = reading_none(!hangs->has_main_loop ? METRIC_NO_RUN_LOOP
	                                   : second->lost_span   ? METRIC_GAP
	                                                         : second->reason);
	count.quality = is_whole ? QUALITY_CANDIDATE : QUALITY_PARTIAL;
	worst.quality = is_whole && !second->is_partial ? QUALITY_CANDIDATE : QUALITY_PARTIAL;
	publish(hangs->playback, second, "hang.count", is_whole || second->count ? count : none);
	publish(hangs->playback, second, "hang.worstMs",
	        is_whole || second->worst_ms > 0 ? worst : none);
	hangs->has_written = true;
}

void hangs_write(struct hangs *hangs)
{
	const struct hang_second *second = hangs->held;
	uint64_t length = second->ticks.to - second->ticks.from;
	/* The moment before a run loop's first record is no news. */
	bool is_lead_in = !hangs->has_written && !second->is_known && second->worst_ms == 0 &&
	                  length < hangs->playback->second && hangs->count > 1;
	if (length && !is_lead_in && (hangs->has_swaps || hangs->has_main_loop))
		write_second(hangs, second);
	memmove(hangs->held, hangs->held + 1, --hangs->count * sizeof *hangs->held);
}

static struct hang_second *begin_second(struct hangs *hangs, const struct hang_second *like,
                                        uint64_t ticks)
{
	if (hangs->count == HELD_SECONDS)
		hangs_write(hangs);
	struct hang_second *second = &hangs->held[hangs->count++];
	*second = *like;
	second->ticks = (struct interval){ ticks, ticks };
	return second;
}

/* A second ends early where the run loop becomes known or unknown, so that none is half known. */
void hangs_advance(struct hangs *hangs, const struct hang_second *like)
{
	uint64_t now = hangs->playback->now.event.ticks, length = hangs->playback->second;
	struct hang_second *second =
		hangs->count ? &hangs->held[hangs->count - 1] : begin_second(hangs, like, now);
	if (second->ticks.to == now)
		return;
	bool is_empty = second->ticks.from == second->ticks.to;
	if (is_empty || second->is_known != like->is_known) {
		hangs->count -= is_empty;
		second = begin_second(hangs, like, second->ticks.to);
	}
	for (int count = 1; now - second->ticks.from >= length; count++) {
		second->ticks.to = second->ticks.from + length;
		second = begin_second(hangs, like,
		                      count < MAX_JUMP_SECONDS ? second->ticks.to : now);
	}
	second->ticks.to = now;
}

/*
 * The second for a hang that began then, which is split if its scene is not the hang's. One that
 * began before all that are held counts in the oldest, so that it is never left out.
 */
static struct hang_second *second_of(struct hangs *hangs, uint64_t ticks)
{
	const struct scene_history *scenes = &hangs->playback->scenes;
	struct hang_second *end = hangs->held + hangs->count, *second = end - 1;
	while (second > hangs->held && second->ticks.from > ticks)
		second--;
	if (ticks <= second->ticks.from || ticks >= second->ticks.to ||
	    hangs->count == HELD_SECONDS ||
	    scene_history_at(scenes, ticks, NULL) ==
	            scene_history_at(scenes, second->ticks.from + 1, NULL))
		return second;
	struct hang_second *rest =
		memmove(second + 1, second, (size_t)(end - second) * sizeof *rest);
	hangs->count++;
	second->ticks.to = rest->ticks.from = ticks;
	rest->count = 0;
	rest->worst_ms = 0;
	rest->is_partial = false;
	return rest;
}

struct hang_second *hangs_count(struct hangs *hangs, uint64_t began, bool is_new, double ms,
                                bool is_partial)
{
	struct hang_second *second = second_of(hangs, began);
	second->count += is_new;
	second->worst_ms = fmax(second->worst_ms, ms);
	second->is_partial |= is_partial;
	return second;
}
