#include "extras/kdt-frames/seconds.h"

#include <math.h>

#include "common/schema/metric.h"

/* Of one stretch; a jump in time must not cost more. */
#define MAX_SECONDS 60

static const struct metric fps = { "frame.fps", NULL, true },
			   worst = { "frame.worstMs", NULL, true },
			   janks = { "frame.jank", NULL, true },
			   big_janks = { "frame.bigJank", NULL, true },
			   stutter = { "frame.stutter", NULL, true };

static struct reading reading_in(const struct second *second, const struct metric *metric,
                                 double value)
{
	if (second->has_unknown)
		return reading_none(second->reason);
	if (second->drawing_ms == 0)
		return reading_none(METRIC_IDLE);
	if (second->has_stall && metric != &fps)
		return reading_none(METRIC_UNTIMED_FRAME);
	if (second->has_unjudged && metric != &fps && metric != &worst)
		return reading_none(METRIC_NO_EARLIER_FRAMES);
	return reading_of(value);
}

static void publish(const struct seconds *seconds, const struct metric *metric, double value)
{
	const struct second *second = &seconds->second;
	/* Sums of shares carry rounding errors, which must not put 60 fps under a budget of 60. */
	json_t *record = metric_new(metric, SOURCE_KDEBUG, "foreground-device",
	                            formula_name(!second->has_published),
	                            reading_in(second, metric, round(value * 1e6) / 1e6));
	double window_ms = stream_ms(seconds->stream, seconds->reached - second->from);
	json_object_update_new(record, json_pack("{ss sf}", "event", second->event, "windowSeconds",
	                                         window_ms / 1000));
	stream_emit(seconds->stream, seconds->reached, record);
}

void seconds_start(struct seconds *seconds, uint64_t ticks)
{
	seconds->reached = ticks;
	seconds->second = (struct second){ .from = ticks };
}

void seconds_flush(struct seconds *seconds)
{
	const struct second *second = &seconds->second;
	if (seconds->reached == second->from)
		return;
	double per_ms = second->drawing_ms > 0 ? 1 / second->drawing_ms : 0;
	publish(seconds, &fps, 1000 * second->frames * per_ms);
	publish(seconds, &worst, second->worst_ms);
	publish(seconds, &janks, second->janks);
	publish(seconds, &big_janks, second->big_janks);
	publish(seconds, &stutter, 100 * second->jank_ms * per_ms);
	seconds_start(seconds, seconds->reached);
}

static void add_frame(struct second *second, const struct stretch *frame, double share, bool ends)
{
	second->frames += share;
	second->drawing_ms += share * frame->ms;
	second->jank_ms += frame->jank ? share * frame->ms : 0;
	second->worst_ms = fmax(second->worst_ms, frame->ms);
	second->janks += ends && frame->jank;
	second->big_janks += ends && frame->big_jank;
	second->has_unjudged |= !frame->is_judged;
}

static void add_part(struct seconds *seconds, const struct stretch *stretch, uint64_t ticks,
                     uint64_t whole)
{
	struct second *second = &seconds->second;
	seconds->reached += ticks;
	second->event = stretch->event;
	second->has_published |= !stretch->idle_aware;
	if (stretch->kind == STRETCH_FRAME) {
		add_frame(second, stretch, (double)ticks / (double)whole,
		          seconds->reached == stretch->to);
	} else if (stretch->kind == STRETCH_STALL) {
		second->has_stall = true;
		second->drawing_ms += stream_ms(seconds->stream, ticks);
	} else if (stretch->kind == STRETCH_UNKNOWN) {
		second->has_unknown = true;
		second->reason = stretch->reason;
	}
}

void seconds_add(struct seconds *seconds, const struct stretch *stretch)
{
	uint64_t length = timebase_ticks(seconds->stream->capture->timebase, 1);
	uint64_t whole = stretch->to - seconds->reached;
	length = length ? length : 1;
	for (int count = 1; seconds->reached < stretch->to; count++) {
		uint64_t left = stretch->to - seconds->reached;
		uint64_t filled = seconds->reached - seconds->second.from;
		uint64_t free_ticks = filled < length ? length - filled : 0;
		add_part(seconds, stretch, left < free_ticks ? left : free_ticks, whole);
		if (left >= free_ticks)
			seconds_flush(seconds);
		if (count == MAX_SECONDS && stretch->to - seconds->reached > length)
			seconds_start(seconds, stretch->to - length);
	}
}
