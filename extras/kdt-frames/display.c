/* From the display's swaps to frames: their times, their causes, and when the screen was still. */
#include <math.h>

#include "extras/kdt-frames/frames.h"

#define DOUBLE_MS 4        /* swaps that are closer than this are one */
#define MAX_DISAGREE_MS 50 /* between the display's clock and the trace's, over one frame */
#define FILM_MS 42         /* the longest frame of any rate that a busy app would choose */
#define CHECK_MS 1000
#define ANSWER_MS 1000 /* a later swap is no answer to a commit */

enum frame_cause {
	CAUSE_UNKNOWN,
	CAUSE_IDLE,
	CAUSE_APP,
	CAUSE_RENDER,
};

static const char *const cause_names[] = { NULL, "idle", "app", "render" };

static uint64_t now(const struct display *display)
{
	return display->playback->now.event.ticks;
}

static double ms_since(const struct display *display, uint64_t ticks)
{
	return playback_ms(display->playback, now(display) - ticks);
}

/*
 * How long the screen has owed a frame. A commit that changes nothing gets no swap, nor does any
 * while the screen is off. So a lone one counts only while a swap can still answer it.
 */
static double owed_ms(const struct display *display, bool may_be_answered)
{
	struct interval commits = display->open.commits;
	bool is_lone = playback_ms(display->playback, commits.to - commits.from) <= JANK_MS;
	if (commits.from == 0 || ms_since(display, commits.to) > ANSWER_MS ||
	    (is_lone && (display->open.has_empty_commit || !may_be_answered)))
		return 0;
	return ms_since(display, commits.from > display->loops->counted_from
	                                 ? commits.from
	                                 : display->loops->counted_from);
}

static void take_commit(struct display *display)
{
	struct interval *commits = &display->open.commits;
	bool is_new_run = commits->from == 0 || ms_since(display, commits->to) > JANK_MS;
	display->app_commit = now(display);
	display->open.has_empty_commit |= is_new_run && commits->from;
	*commits = (struct interval){ is_new_run ? now(display) : commits->from, now(display) };
}

static double busy_ms_of(const struct display *display)
{
	return playback_ms(display->playback, loops_busiest(display->loops).ticks);
}

static bool can_tell_rest(const struct display *display)
{
	return !display->is_game && loops_know_app(display->loops);
}

/* Whether the app rests while another process draws, as for a banner or the keyboard. */
static bool is_anothers(const struct display *display, double ms)
{
	return display->other_commit && ms_since(display, display->other_commit) <= ANSWER_MS &&
	       ms_since(display, display->app_commit) > ANSWER_MS && can_tell_rest(display) &&
	       busy_ms_of(display) <= ms / 2;
}

/* Whether the app waited for most of the frame before it had anything to show. */
static bool is_pause(const struct display *display, double ms)
{
	uint64_t commit = display->open.commits.from;
	return commit && ms - ms_since(display, commit) > ms / 2 && can_tell_rest(display) &&
	       ms - ms_since(display, commit) - busy_ms_of(display) > ms / 2;
}

/* Why nothing was shown in the time that the seconds have not been told of yet. */
static enum frame_cause find_cause(const struct display *display, bool may_be_answered)
{
	double ms = ms_since(display, display->loops->counted_from);
	if (is_anothers(display, ms))
		return CAUSE_IDLE;
	if (ms <= JANK_MS)
		return CAUSE_UNKNOWN;
	double busy_ms = busy_ms_of(display);
	double late_ms = owed_ms(display, may_be_answered), still_ms = ms - busy_ms - late_ms;
	if (busy_ms > ms / 2)
		return CAUSE_APP;
	if (late_ms > ms / 2)
		return CAUSE_RENDER;
	return can_tell_rest(display) && still_ms > ms / 2 && still_ms > JANK_MS ? CAUSE_IDLE
	                                                                         : CAUSE_UNKNOWN;
}

static struct screen_time stretch_of(const struct display *display, enum screen_state kind)
{
	return (struct screen_time){
		.kind = kind,
		.to = now(display),
		.event = display->event_id == ID_SWAP ? "swap" : "on-glass",
		.idle_aware = can_tell_rest(display),
		.reason = display->open.reason,
	};
}

static void count(struct display *display, struct screen_time stretch)
{
	seconds_add(&display->seconds, &stretch);
	display->loops->counted_from = now(display);
}

/* The time until the next swap cannot be judged. */
static void doubt(struct display *display, enum metric_reason reason)
{
	if (!display->open.is_unknown)
		display->open.reason = reason;
	display->open.is_unknown = true;
	display->earlier_count = 0;
}

static bool is_unknown(struct display *display)
{
	if (loss_overlaps(&display->playback->loss, display->open.from, now(display)))
		doubt(display, METRIC_GAP);
	return display->open.is_unknown;
}

static void judge(struct display *display, struct screen_time *frame)
{
	double sum = 0;
	for (size_t i = 0; i < EARLIER_FRAMES; i++)
		sum += display->earlier_ms[i];
	bool has_mean = display->earlier_count >= EARLIER_FRAMES;
	frame->is_judged = has_mean || frame->ms <= JANK_MS;
	frame->jank = has_mean && frame->ms > JANK_MS && frame->ms * EARLIER_FRAMES > 2 * sum;
	frame->big_jank = frame->jank && frame->ms > BIG_JANK_MS;
	display->earlier_ms[display->earlier_count++ % EARLIER_FRAMES] = frame->ms;
}

static void write_frame(struct display *display, const struct screen_time *frame,
                        enum frame_cause cause)
{
	struct busiest_thread thread = loops_busiest(display->loops);
	playback_emit(display->playback, display->open.from, display->open.from,
	              json_pack("{ss sf so? so? ss? ss ss ss? so? so?}", "type",
	                        record_name(RECORD_FRAME), "ms", frame->ms, "jank",
	                        frame->is_judged ? json_boolean(frame->jank) : NULL, "bigJank",
	                        frame->is_judged ? json_boolean(frame->big_jank) : NULL, "cause",
	                        cause_names[cause], "event", frame->event, "formula",
	                        formula_name(frame->idle_aware), "app", thread.app, "pid",
	                        thread.pid == NO_PID ? NULL : json_integer(thread.pid), "tid",
	                        thread.tid ? record_u64(thread.tid) : NULL));
}

/* For time that is not one whole frame: only the evidence of work makes it a stall. */
static bool is_stall(enum frame_cause cause)
{
	return cause == CAUSE_APP || cause == CAUSE_RENDER;
}

static void end_interval(struct display *display, double ms)
{
	enum frame_cause cause = find_cause(display, true);
	const struct run_loops *loops = display->loops;
	bool could_know = loops->drawing_tid ||
	                  (playback_follows_app(display->playback) && loops->hangs.has_main_loop);
	/* With the app's state unknown, a long interval may as well be a still screen. */
	if (ms > JANK_MS && cause == CAUSE_UNKNOWN && !display->is_game && could_know &&
	    !loops_know_app(loops)) {
		doubt(display, METRIC_NO_RUN_LOOP);
		count(display, stretch_of(display, SCREEN_UNKNOWN));
		return;
	}
	struct screen_time stretch = stretch_of(display, SCREEN_FRAME);
	stretch.ms = ms;
	if (cause == CAUSE_IDLE || display->open.has_rested) {
		stretch.kind = is_stall(cause) ? SCREEN_STALL : SCREEN_IDLE;
		stretch.is_judged = stretch.idle_aware = true;
		cause = CAUSE_IDLE;
	} else {
		stretch.is_pause = is_pause(display, ms);
		stretch.is_held_up = ms > FILM_MS && busy_ms_of(display) > ms / 2;
		judge(display, &stretch);
	}
	if (display->each || (stretch.jank && display->playback->has_samples))
		write_frame(display, &stretch, cause);
	count(display, stretch);
}

/* `shown` is the swap's time by the clock that frames are measured with. */
static void swap(struct display *display, uint64_t shown)
{
	uint32_t id = display->playback->now.event.id;
	if (id != display->event_id) {
		display->event_id = id;
		display->earlier_count = 0;
		seconds_start(&display->seconds, display->playback);
	} else {
		double ms = playback_ms(display->playback, shown - display->open.shown);
		if (!is_unknown(display) &&
		    (shown <= display->open.shown || now(display) == display->open.from ||
		     fabs(ms - ms_since(display, display->open.from)) > MAX_DISAGREE_MS))
			doubt(display, METRIC_ODD_TIME);
		if (display->open.is_unknown)
			count(display, stretch_of(display, SCREEN_UNKNOWN));
		else
			end_interval(display, ms);
	}
	display->open = (struct open_frame){ .from = now(display),
		                             .shown = shown,
		                             .checked = now(display) };
	display->loops->counted_from = now(display);
}

/* Several of the display's cores may each tell of one swap. */
static bool is_repeat(struct display *display, uint64_t swap_id)
{
	for (size_t i = 0; i < RECENT_SWAPS && i < display->swap_count; i++)
		if (display->swap_ids[i] == swap_id)
			return true;
	display->swap_ids[display->swap_count++ % RECENT_SWAPS] = swap_id;
	return false;
}

/* A still screen or a loss is counted as it goes on, and need not wait for the next frame. */
static void check(struct display *display)
{
	display->open.checked = now(display);
	if (is_unknown(display)) {
		count(display, stretch_of(display, SCREEN_UNKNOWN));
	} else if (find_cause(display, true) == CAUSE_IDLE) {
		display->open.has_rested = true;
		count(display, stretch_of(display, SCREEN_IDLE));
	}
}

void display_step(struct display *display)
{
	enum loop_news news = display->loops->news;
	const struct event *event = &display->playback->now.event;
	uint64_t shown = (event->args[2] << 32) + event->args[3];
	if (display->playback->now.follows_damage)
		doubt(display, METRIC_GAP);
	if (news == LOOP_APP_COMMITTED || news == LOOP_APP_LEFT)
		display->playback->app_draws = news == LOOP_APP_COMMITTED;
	if (news == LOOP_APP_LEFT) {
		doubt(display, METRIC_NOT_IN_FRONT);
	} else if (news == LOOP_APP_COMMITTED) {
		take_commit(display);
	} else if (news == LOOP_OTHER_COMMITTED) {
		display->other_commit = now(display);
	} else if (event->id == ID_SWAP_ON_GLASS && shown) {
		if (!is_repeat(display, event->args[0]))
			swap(display, shown);
	} else if (event->id == ID_SWAP && display->event_id != ID_SWAP_ON_GLASS) {
		if (!display->event_id || ms_since(display, display->open.from) >= DOUBLE_MS)
			swap(display, event->ticks);
	} else if (event->id == ID_RETROGRADE_EVENTS || event->id == ID_PAST_EVENTS) {
		/* The kernel has thrown away a coprocessor's record, and the display is one. */
		doubt(display, METRIC_GAP);
	}
	if (display->event_id && ms_since(display, display->open.checked) >= CHECK_MS)
		check(display);
}

/* The time after the last swap. If it is short, the trace has merely ended between two frames. */
static void count_tail(struct display *display)
{
	enum frame_cause cause = find_cause(display, false);
	if (ms_since(display, display->loops->counted_from) <= JANK_MS)
		return;
	if (cause == CAUSE_UNKNOWN && !is_unknown(display))
		doubt(display, METRIC_UNTIMED_FRAME);
	count(display, stretch_of(display, is_unknown(display) ? SCREEN_UNKNOWN
	                                   : is_stall(cause)   ? SCREEN_STALL
	                                                       : SCREEN_IDLE));
}

void display_finish(struct display *display)
{
	if (display->event_id) {
		count_tail(display);
		seconds_finish(&display->seconds);
	}
	*display = (struct display){ display->playback, display->loops, display->each,
		                     .is_game = display->is_game };
}
