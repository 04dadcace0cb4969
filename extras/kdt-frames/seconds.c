/* Shares the time between frames out among seconds, and writes each second's metrics. */
#include <math.h>

#include "extras/kdt-frames/frames.h"

#define HITCH_RATIO 1.5
#define MIN_LAST_MS 250
#define ROUNDING_MS 0.01

struct frame_metric {
	const char *name;
	double value;
	bool lacks_earlier; /* too few frames came before one that it depends on */
	bool of_drawing;    /* a share of the time that was not idle */
	bool survives_stall;
};

static struct reading reading_in(const struct frame_seconds *seconds,
                                 const struct frame_metric *metric)
{
	const struct frame_second *second = &seconds->second;
	if (second->has_unknown)
		return reading_none(second->reason);
	/* With no process list, only the trace shows that these are the followed app's frames. */
	if (playback_follows_app(seconds->playback) && !second->has_app &&
	    !seconds->playback->capture->presence.has_lists)
		return reading_none(METRIC_NOT_IN_FRONT);
	if (second->drawing_ms == 0)
		return reading_none(METRIC_IDLE);
	if (second->has_stall && !metric->survives_stall)
		return reading_none(METRIC_UNTIMED_FRAME);
	if (metric->lacks_earlier)
		return reading_none(METRIC_NO_EARLIER_FRAMES);
	/* Sums of shares carry rounding errors, which must not put 60 fps under a budget of 60. */
	return reading_of(round(metric->value * 1e6) / 1e6);
}

static void begin_second(struct frame_seconds *seconds, uint64_t ticks)
{
	seconds->reached = ticks;
	seconds->second = (struct frame_second){ .from = ticks };
}

void seconds_start(struct frame_seconds *seconds, struct playback *playback)
{
	*seconds = (struct frame_seconds){ .playback = playback };
	begin_second(seconds, playback->now.event.ticks);
}

static void end_second(struct frame_seconds *seconds)
{
	const struct frame_second *second = &seconds->second;
	if (seconds->reached == second->from)
		return;
	double window_ms = playback_ms(seconds->playback, seconds->reached - second->from);
	double per_ms = second->drawing_ms > 0 ? 1 / second->drawing_ms : 0;
	const struct frame_metric metrics[] = {
		{ "frame.fps", 1000 * second->frames * per_ms, .survives_stall = true },
		{ "frame.worstMs", second->worst_ms, .lacks_earlier = false },
		{ "frame.jank", second->janks, .lacks_earlier = second->has_unjudged },
		{ "frame.bigJank", second->big_janks, .lacks_earlier = second->has_unjudged },
		{ "frame.stutter", 100 * second->jank_ms * per_ms, second->has_unjudged,
		  .of_drawing = true },
		{ "frame.hitchMs", 1000 * second->late_ms * per_ms, isnan(second->late_ms),
		  .of_drawing = true },
	};
	for (size_t i = 0; i < COUNT_OF(metrics); i++) {
		json_t *record =
			metric_new(&(struct metric){ metrics[i].name, NULL, true }, SOURCE_KDEBUG,
		                   "foreground-device", formula_name(!second->has_published),
		                   reading_in(seconds, &metrics[i]));
		json_object_set_new(record, "event", json_string(second->event));
		json_object_set_new(record, "windowSeconds", json_real(window_ms / 1000));
		if (metrics[i].of_drawing)
			json_object_set_new(record, "drawingSeconds",
			                    json_real(round(second->drawing_ms * 1e3) / 1e6));
		playback_emit(seconds->playback, seconds->reached, second->from + 1, record);
	}
	begin_second(seconds, seconds->reached);
}

static void add_frame(struct frame_second *second, const struct screen_time *frame, double share,
                      bool ends)
{
	second->frames += share;
	second->drawing_ms += share * frame->ms;
	second->jank_ms += frame->jank ? share * frame->ms : 0;
	second->late_ms += share * frame->late_ms;
	second->worst_ms = fmax(second->worst_ms, frame->ms);
	second->janks += ends && frame->jank;
	second->big_janks += ends && frame->big_jank;
	second->has_unjudged |= !frame->is_judged;
}

static void add_part(struct frame_seconds *seconds, const struct screen_time *stretch,
                     uint64_t ticks, uint64_t whole)
{
	struct frame_second *second = &seconds->second;
	seconds->reached += ticks;
	second->event = stretch->event;
	second->has_app |= seconds->playback->app_draws;
	second->has_published |= !stretch->idle_aware;
	if (stretch->kind == SCREEN_FRAME) {
		add_frame(second, stretch, (double)ticks / (double)whole,
		          seconds->reached == stretch->to);
	} else if (stretch->kind == SCREEN_STALL) {
		second->has_stall = true;
		second->drawing_ms += playback_ms(seconds->playback, ticks);
	} else if (stretch->kind == SCREEN_UNKNOWN) {
		second->has_unknown = true;
		second->reason = stretch->reason;
	}
}

static void share_out(struct frame_seconds *seconds, const struct screen_time *stretch)
{
	uint64_t length = seconds->playback->second, whole = stretch->to - seconds->reached;
	for (int count = 1; seconds->reached < stretch->to; count++) {
		uint64_t left = stretch->to - seconds->reached;
		uint64_t filled = seconds->reached - seconds->second.from;
		uint64_t free_ticks = filled < length ? length - filled : 0;
		add_part(seconds, stretch, left < free_ticks ? left : free_ticks, whole);
		if (left >= free_ticks)
			end_second(seconds);
		if (count == MAX_JUMP_SECONDS && stretch->to - seconds->reached > length)
			begin_second(seconds, stretch->to - length);
	}
}

/* Their interval: the second shortest, so that neither other hitches nor one early swap decide. */
static double usual_ms(const struct frame_row *row)
{
	double shortest = INFINITY, second = INFINITY;
	for (size_t i = 0; i < row->count && i < NEIGHBOURS; i++) {
		double longer = row->ms[i] > shortest ? row->ms[i] : shortest;
		second = longer < second ? longer : second;
		shortest = row->ms[i] < shortest ? row->ms[i] : shortest;
	}
	return row->count > NEIGHBOURS / 2 ? second : row->count ? shortest : 0;
}

static bool is_cut(const struct frame_row *row)
{
	return row->meets_gap && row->count < NEIGHBOURS;
}

static bool is_late(double ms, double usual)
{
	return ms >= HITCH_RATIO * usual - ROUNDING_MS;
}

/* A change of rate is no hitch, since the frames on one side of it are as long. */
static bool clears(const struct frame_row *row, const struct screen_time *frame)
{
	return frame->is_pause || (!is_cut(row) && !is_late(frame->ms, usual_ms(row)));
}

static double lateness(const struct screen_time *frame, const struct frame_row *before,
                       const struct frame_row *after)
{
	if (clears(before, frame) || clears(after, frame))
		return 0;
	if (is_cut(before) || is_cut(after))
		return NAN;
	if (before->count + after->count == 0)
		return frame->ms <= JANK_MS && !frame->is_held_up ? 0 : NAN;
	/* With one side alone, the rate may have changed only just now. */
	double next_to_it = before->count == 0  ? after->ms[0]
	                    : after->count == 0 ? before->ms[(before->count - 1) % NEIGHBOURS]
	                                        : 0;
	double usual = fmax(next_to_it, fmax(usual_ms(before), usual_ms(after)));
	return is_late(frame->ms, usual) ? frame->ms - usual : 0;
}

static void add_neighbour(struct frame_row *row, const struct screen_time *frame)
{
	if (!frame->is_held_up)
		row->ms[row->count++ % NEIGHBOURS] = frame->ms;
}

/* Counts the pending frames whose neighbours are known. `ending` stops their row, or is NULL. */
static void settle(struct frame_seconds *seconds, const struct screen_time *ending)
{
	struct screen_time *frame = seconds->pending;
	while (seconds->pending_count &&
	       (ending || seconds->pending_count > NEIGHBOURS || clears(&seconds->before, frame))) {
		struct frame_row after = { .meets_gap = ending && ending->kind == SCREEN_UNKNOWN };
		for (size_t i = 1; i < seconds->pending_count; i++)
			add_neighbour(&after, &frame[i]);
		frame->late_ms = lateness(frame, &seconds->before, &after);
		share_out(seconds, frame);
		add_neighbour(&seconds->before, frame);
		memmove(frame, frame + 1, --seconds->pending_count * sizeof *frame);
	}
}

void seconds_add(struct frame_seconds *seconds, const struct screen_time *stretch)
{
	if (stretch->kind == SCREEN_FRAME) {
		seconds->pending[seconds->pending_count++] = *stretch;
		settle(seconds, NULL);
		return;
	}
	settle(seconds, stretch);
	share_out(seconds, stretch);
	seconds->before = (struct frame_row){ .meets_gap = stretch->kind == SCREEN_UNKNOWN };
}

void seconds_finish(struct frame_seconds *seconds)
{
	settle(seconds, &(struct screen_time){ .kind = SCREEN_IDLE });
	/* In the last scrap of a second, one late frame would pass for a high rate. */
	if (seconds->second.late_ms > 0 && seconds->second.drawing_ms < MIN_LAST_MS)
		seconds->second.late_ms = NAN;
	end_second(seconds);
}
