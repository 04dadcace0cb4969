#include "extras/kdt-frames/hangs.h"

#include <math.h>

#include "common/ndjson/field.h"
#include "common/schema/metric.h"

#define MAX_JUMP_SECONDS 60 /* of one step in time, only so much gives seconds */

static struct hang_second *second_at(struct hangs *hangs, size_t index)
{
	return &hangs->held[(hangs->first + index) % HELD_SECONDS];
}

static uint64_t second_ticks(const struct hangs *hangs)
{
	uint64_t length = timebase_ticks(hangs->playback->capture->timebase, 1);
	return length ? length : 1;
}

static void publish(struct hangs *hangs, const struct hang_second *second, const char *name,
                    struct reading reading)
{
	const json_t *target = hangs->playback->targets[0];
	json_t *record = metric_new(&(struct metric){ name, NULL, true }, SOURCE_KDEBUG,
	                            target ? "process" : "foreground-device", "run-loop", reading);
	if (target)
		json_object_update_new(
			record,
			json_pack("{so so?}", "app", field_ref(target, "app"), "pid",
		                  second->pid == NO_PID ? NULL : json_integer(second->pid)));
	json_object_set_new(
		record, "windowSeconds",
		json_real(playback_ms(hangs->playback, second->ticks.to - second->ticks.from) /
	                  1000));
	playback_emit(hangs->playback, second->ticks.to, second->ticks.from + 1, record);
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
	publish(hangs, second, "hang.count", is_whole || second->count ? count : none);
	publish(hangs, second, "hang.worstMs", is_whole || second->worst_ms > 0 ? worst : none);
	hangs->has_written = true;
}

void hangs_write(struct hangs *hangs)
{
	const struct hang_second *second = second_at(hangs, 0);
	uint64_t length = second->ticks.to - second->ticks.from;
	/* The moment before a run loop's first record is no news. */
	bool is_lead_in = !hangs->has_written && !second->is_known && second->worst_ms == 0 &&
	                  length < second_ticks(hangs) && hangs->count > 1;
	if (length && !is_lead_in && (hangs->has_swaps || hangs->has_main_loop))
		write_second(hangs, second);
	hangs->first = (hangs->first + 1) % HELD_SECONDS;
	hangs->count--;
}

uint64_t hangs_due(const struct hangs *hangs)
{
	return hangs->count > 1 ? hangs->held[hangs->first].ticks.to : UINT64_MAX;
}

static struct hang_second *begin_second(struct hangs *hangs, struct hang_second like,
                                        uint64_t ticks)
{
	if (hangs->count == HELD_SECONDS)
		hangs_write(hangs);
	like.ticks = (struct interval){ ticks, ticks };
	struct hang_second *second = second_at(hangs, hangs->count++);
	*second = like;
	return second;
}

/* A second ends early where the run loop becomes known or unknown, so that none is half known. */
void hangs_advance(struct hangs *hangs, struct hang_second like)
{
	uint64_t now = hangs->playback->now.event.ticks, length = second_ticks(hangs);
	struct hang_second *second =
		hangs->count ? second_at(hangs, hangs->count - 1) : begin_second(hangs, like, now);
	if (second->ticks.to == now)
		return;
	if (second->ticks.from == second->ticks.to) {
		like.ticks = second->ticks;
		*second = like;
	} else if (second->is_known != like.is_known) {
		second = begin_second(hangs, like, second->ticks.to);
	}
	for (int count = 1; now - second->ticks.from >= length; count++) {
		second->ticks.to = second->ticks.from + length;
		second = begin_second(hangs, like,
		                      count < MAX_JUMP_SECONDS ? second->ticks.to : now);
	}
	second->ticks.to = now;
}

/* Ends that second at that time, and inserts the rest of it. There must be room. */
static void split_second(struct hangs *hangs, size_t index, uint64_t ticks)
{
	for (size_t at = hangs->count++; at > index; at--)
		*second_at(hangs, at) = *second_at(hangs, at - 1);
	struct hang_second *rest = second_at(hangs, index + 1);
	second_at(hangs, index)->ticks.to = rest->ticks.from = ticks;
	rest->count = 0;
	rest->worst_ms = 0;
	rest->is_partial = false;
}

/*
 * The second for a hang that began then, which is cut short if its scene is not the hang's. One
 * that began before all that are held counts in the oldest, so that it is never left out.
 */
static struct hang_second *second_of(struct hangs *hangs, uint64_t ticks)
{
	const struct scene_history *scenes = &hangs->playback->scenes;
	size_t index = hangs->count - 1;
	while (index > 0 && second_at(hangs, index)->ticks.from > ticks)
		index--;
	struct interval second = second_at(hangs, index)->ticks;
	if (ticks > second.from && ticks < second.to && hangs->count < HELD_SECONDS &&
	    scene_history_at(scenes, ticks, NULL) !=
	            scene_history_at(scenes, second.from + 1, NULL))
		split_second(hangs, index++, ticks);
	return second_at(hangs, index);
}

void hangs_count(struct hangs *hangs, uint64_t began, bool is_new, double ms, bool is_partial)
{
	struct hang_second *second = second_of(hangs, began);
	second->count += is_new;
	second->worst_ms = fmax(second->worst_ms, ms);
	second->is_partial |= is_partial;
}

void hangs_lose(struct hangs *hangs, uint64_t began, bool is_new, double ms)
{
	hangs_count(hangs, began, is_new, ms, true);
	second_of(hangs, began)->lost_span = true;
}
