/*
 * The measuring rules. Whatever stretch of a trace is lost, a candidate value is the true one, and
 * not-applicable is never said of a callback that ran.
 */
#include "kdt-phases/launch.h"

#define UNSEEN_EXEC_SECONDS 1
#define PAUSE_SECONDS 5
#define SEAM_SECONDS 1e-6 /* Instruments' rows that touch may miss or overlap by so much */

const struct phase_ends phase_ends[FIGURE_COUNT] = {
	[PHASE_SYSTEM_INTERFACE] = { BOUNDARY_DYLD, BOUNDARY_LIBSYSTEM },
	[PHASE_STATIC_RUNTIME] = { BOUNDARY_LIBSYSTEM, BOUNDARY_DYLD_END },
	[PHASE_UIKIT_INIT] = { BOUNDARY_INIT, BOUNDARY_SCENE },
	[PHASE_SCENE_CREATION] = { BOUNDARY_SCENE, BOUNDARY_FRAME },
	[PHASE_WILL_FINISH] = { BOUNDARY_WILL_FINISH, BOUNDARY_WILL_FINISH_END },
	[PHASE_DID_FINISH] = { BOUNDARY_DID_FINISH, BOUNDARY_DID_FINISH_END },
	[PHASE_SCENE_CONNECT] = { BOUNDARY_CONNECT, BOUNDARY_CONNECT_END },
	[PHASE_SCENE_FOREGROUND] = { BOUNDARY_FOREGROUND, BOUNDARY_FOREGROUND_END },
	[PHASE_INITIAL_FRAME] = { BOUNDARY_FRAME, BOUNDARY_COMMIT },
	[FIGURE_TOTAL] = { BOUNDARY_DYLD, BOUNDARY_COMMIT },
};

/* The callback that a boundary begins or ends; PHASE_COUNT if there is none. */
static enum phase callback_of(enum boundary boundary)
{
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		if (phase_info[phase].is_callback &&
		    (boundary == phase_ends[phase].begin || boundary == phase_ends[phase].end))
			return phase;
	return PHASE_COUNT;
}

static bool is_callback(enum boundary boundary)
{
	return callback_of(boundary) != PHASE_COUNT;
}

static bool ends_callback(enum boundary boundary)
{
	return is_callback(boundary) && boundary == phase_ends[callback_of(boundary)].end;
}

static bool has_gap(const struct measured_launch *launch, uint64_t from, uint64_t to)
{
	return loss_overlaps(&launch->around->loss, from, to);
}

/* Its window's time, or else that of the last record before the window; 0 outside one. */
static uint64_t earliest(const struct measured_launch *launch)
{
	const struct launch_window *window = &launch->window;
	return window->ticks || window->before > window->seen.from ? window->ticks : window->before;
}

uint64_t launch_latest(const struct measured_launch *launch)
{
	if (launch->timeline.count)
		return list_last(&launch->timeline)->ticks;
	return launch->first[BOUNDARY_EXEC] ? launch->exec.ticks : earliest(launch);
}

/*
 * The process's log, less what another with its pid may have sent. Another thread is of the same
 * process while the main thread is seen to live. Before and after that, a gap may hold an exit and
 * an exec, and so may the start of a program on that thread.
 */
static struct boundary_log own_events(struct measured_launch *launch)
{
	const struct boundary_log *log = &launch->process->log;
	struct boundary_log own = { 0 };
	struct interval alive = { UINT64_MAX, 0 };
	list_foreach(const struct boundary_event, seen, log) {
		if (seen->tid != launch->main_thread)
			continue;
		alive.from = alive.from < seen->ticks ? alive.from : seen->ticks;
		alive.to = seen->ticks;
		if (seen->boundary == BOUNDARY_COMMIT)
			launch->last_commit = seen->ticks;
	}
	list_foreach(const struct boundary_event, seen, log) {
		bool is_before = seen->ticks < alive.from;
		bool is_own = !is_before && seen->ticks <= alive.to;
		if (!is_own && boundary_is_framework(seen->boundary) &&
		    !boundary_log_started_on(log, seen->tid))
			is_own = is_before ? !has_gap(launch, seen->ticks, alive.from)
			                   : !has_gap(launch, alive.to, seen->ticks);
		if (is_own)
			list_add(&own, *seen);
	}
	return own;
}

/* The last exec after which dyld started on the main thread. Before it ran another program. */
static const struct boundary_event *program_start(const struct boundary_log *log, uint64_t tid)
{
	const struct boundary_event *exec = log->items, *start = log->items;
	list_foreach(const struct boundary_event, seen, log) {
		if (seen->tid != tid)
			continue;
		if (boundary_proves_launch(seen->boundary))
			break;
		exec = seen->boundary == BOUNDARY_EXEC ? seen : exec;
		start = seen->boundary == BOUNDARY_DYLD ? exec : start;
	}
	return start;
}

/* The first event of a callback between UIKit's 90 and 21, such as a lone 301; or NULL. */
static const struct boundary_event *early_callback(const struct boundary_log *log,
                                                   const struct boundary_event *scene)
{
	const struct boundary_event *init = boundary_log_first(log, BOUNDARY_INIT);
	if (scene == NULL || scene->framework != FRAMEWORK_UIKIT)
		return NULL;
	list_foreach(const struct boundary_event, seen, log)
		if ((init == NULL || seen > init) && seen < scene && is_callback(seen->boundary))
			return seen;
	return NULL;
}

/* Puts the event in the timeline as a boundary of that kind. The timeline must have room. */
static void add_boundary(struct measured_launch *launch, const struct boundary_event *seen,
                         enum boundary boundary)
{
	struct boundary_log *timeline = &launch->timeline;
	struct boundary_event *kept =
		boundary == BOUNDARY_EXEC ? &launch->exec : &timeline->items[timeline->count++];
	*kept = *seen;
	kept->boundary = boundary;
	if (launch->first[boundary] == NULL)
		launch->first[boundary] = kept;
}

/* Up to the first frame, it takes every event of a callback and the first of each other kind. */
static void pick_timeline(struct measured_launch *launch)
{
	struct boundary_log own = own_events(launch);
	const struct boundary_event *start = program_start(&own, launch->main_thread);
	const struct boundary_event *scene = boundary_log_first(&own, BOUNDARY_SCENE);
	const struct boundary_event *early = early_callback(&own, scene);
	const struct boundary_event *frame = boundary_log_first_frame(&own);
	bool is_open[PHASE_COUNT] = { false };
	launch->timeline.items = xcalloc(own.count + 1, sizeof *own.items);
	launch->timeline.framework = launch->process->log.framework;
	list_foreach(const struct boundary_event, seen, &own) {
		enum boundary boundary = seen->boundary;
		enum phase callback = callback_of(boundary);
		bool counts = seen == scene || seen == frame;
		if (callback != PHASE_COUNT) {
			/* An optional one's end, with no begin and no gap that may hide one. */
			bool is_stray = !phase_info[callback].required && ends_callback(boundary) &&
			                !is_open[callback] &&
			                !has_gap(launch, launch_latest(launch), seen->ticks);
			launch->stray[callback] |= is_stray;
			is_open[callback] = !ends_callback(boundary);
			counts = !is_stray;
		} else if (boundary != BOUNDARY_COMMIT && launch->first[boundary] == NULL) {
			counts = boundary_is_framework(boundary) ||
			         (seen->tid == launch->main_thread && seen >= start);
		}
		if (seen == early)
			add_boundary(launch, seen, BOUNDARY_SCENE);
		if (counts)
			add_boundary(launch, seen, boundary);
		if (seen == frame)
			break;
	}
	boundary_log_free(&own);
}

/* Between the nearest boundaries that were seen on either side of where that one belongs. */
static struct interval neighbours(const struct measured_launch *launch, enum boundary boundary)
{
	struct interval span = { earliest(launch), UINT64_MAX };
	int place = boundary_info[boundary].place, nearest = -1;
	for (enum boundary kind = 0; kind < BOUNDARY_COUNT; kind++) {
		int other = boundary_info[kind].place;
		if (launch->first[kind] && other < place && other > nearest) {
			span.from = launch->first[kind]->ticks;
			nearest = other;
		}
	}
	for (enum boundary kind = 0; kind < BOUNDARY_COUNT; kind++) {
		const struct boundary_event *seen = launch->first[kind];
		if (seen && boundary_info[kind].place > place && seen->ticks >= span.from &&
		    seen->ticks < span.to)
			span.to = seen->ticks;
	}
	return span;
}

static bool gap_may_hide(const struct measured_launch *launch, enum boundary boundary)
{
	struct interval span = neighbours(launch, boundary);
	return has_gap(launch, span.from, span.to);
}

uint64_t figure_shared(const struct phase_figure *figure, struct interval ticks)
{
	uint64_t sum = 0;
	list_foreach(const struct interval, piece, &figure->pieces)
		sum += interval_shared(*piece, ticks);
	return sum;
}

uint64_t figure_ticks(const struct phase_figure *figure)
{
	return figure_shared(figure, (struct interval){ 0, UINT64_MAX });
}

bool required_measured(const struct phase_figure figures[])
{
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		if (phase_info[phase].required && !figure_has_value(&figures[phase]))
			return false;
	return true;
}

/* Makes a candidate partial. The first reason stands. */
static void demote_if(struct phase_figure *figure, bool condition, enum launch_reason reason)
{
	if (condition && figure->quality == QUALITY_CANDIDATE) {
		figure->quality = QUALITY_PARTIAL;
		figure->reason = reason;
	}
}

/* Takes away the value, if there is one. */
static void withhold_if(struct phase_figure *figure, bool condition, enum launch_reason reason)
{
	if (condition && figure_has_value(figure)) {
		figure->quality = QUALITY_MISSING;
		figure->reason = reason;
	}
}

/* Why a figure has no value, by what was seen of it. */
static enum launch_reason missing_reason(bool has_begin, bool has_end)
{
	if (has_begin)
		return LAUNCH_NO_END;
	return has_end ? LAUNCH_NO_BEGIN : LAUNCH_NOT_OBSERVED;
}

static void set_missing(struct measured_launch *launch, unsigned index, enum launch_reason reason)
{
	struct phase_figure *figure = &launch->by_events[index];
	figure->quality = QUALITY_MISSING;
	figure->reason = reason;
	figure->loss_overlap =
		(reason != LAUNCH_NO_END && gap_may_hide(launch, phase_ends[index].begin)) ||
		(reason != LAUNCH_NO_BEGIN && gap_may_hide(launch, phase_ends[index].end));
}

static void read_pair(struct measured_launch *launch, unsigned index)
{
	struct phase_figure *figure = &launch->by_events[index];
	const struct boundary_event *begin = figure->begin;
	const struct boundary_event *end = launch->first[phase_ends[index].end];
	if (begin && end && begin->ticks <= end->ticks)
		list_add(&figure->pieces, (struct interval){ begin->ticks, end->ticks });
	else
		set_missing(launch, index, missing_reason(begin, end));
}

/* Every run of the callback must have both ends, or their sum would be too small. */
static void read_callback(struct measured_launch *launch, enum phase phase)
{
	struct phase_figure *figure = &launch->by_events[phase];
	const struct boundary_event *open = NULL;
	bool lone_begin = false, lone_end = false;
	list_foreach(const struct boundary_event, seen, &launch->timeline) {
		if (seen->boundary == phase_ends[phase].begin) {
			lone_begin |= open != NULL;
			open = seen;
		} else if (seen->boundary == phase_ends[phase].end) {
			lone_end |= open == NULL;
			if (open)
				list_add(&figure->pieces,
				         (struct interval){ open->ticks, seen->ticks });
			open = NULL;
		}
	}
	if (lone_begin || open || lone_end)
		set_missing(launch, phase, missing_reason(lone_begin || open, lone_end));
	else if (figure->pieces.count == 0)
		set_missing(launch, phase,
		            launch->stray[phase] ? LAUNCH_ORPHAN_END : LAUNCH_NOT_OBSERVED);
}

static bool has_phase(enum framework framework, enum phase phase)
{
	return framework != FRAMEWORK_APPKIT || phase_info[phase].appkit_name;
}

static bool is_unobserved(const struct phase_figure *figure)
{
	return figure->reason == LAUNCH_NOT_OBSERVED || figure->reason == LAUNCH_ORPHAN_END;
}

static bool inside_callback(const struct measured_launch *launch, struct interval ticks)
{
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		list_foreach(const struct interval, piece, &launch->by_events[phase].pieces)
			if (phase_info[phase].is_callback && piece->from < ticks.to &&
			    piece->to > ticks.from)
				return true;
	return false;
}

/* Whether scene creation runs between two boundaries. Two that stand for one event enclose none. */
static bool is_scene_piece(const struct measured_launch *launch, const struct boundary_event *from,
                           const struct boundary_event *to)
{
	return (from->boundary == BOUNDARY_SCENE || ends_callback(from->boundary)) &&
	       !ends_callback(to->boundary) && from->counts.records != to->counts.records &&
	       to->boundary != BOUNDARY_COMMIT &&
	       !inside_callback(launch, (struct interval){ from->ticks, to->ticks });
}

/* Scene creation is what lies between the callbacks, less any piece whose gap could hide one. */
static void read_scene(struct measured_launch *launch)
{
	struct phase_figure *figures = launch->by_events, *scene = &figures[PHASE_SCENE_CREATION];
	const struct boundary_event *end = launch->first[BOUNDARY_FRAME], *previous = NULL;
	bool could_hide = false, half_seen = false, left_out = false;
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		if (phase_info[phase].is_callback && has_phase(launch->timeline.framework, phase)) {
			could_hide |= is_unobserved(&figures[phase]);
			half_seen |= !is_unobserved(&figures[phase]) &&
			             !figure_has_value(&figures[phase]);
		}
	}
	list_foreach(const struct boundary_event, seen, &launch->timeline) {
		if ((scene->begin && seen < scene->begin) || boundary_is_loader(seen->boundary) ||
		    seen->boundary == BOUNDARY_INIT)
			continue;
		if (previous && is_scene_piece(launch, previous, seen)) {
			if (could_hide && has_gap(launch, previous->ticks, seen->ticks))
				left_out = true;
			else
				list_add(&scene->pieces,
				         (struct interval){ previous->ticks, seen->ticks });
		}
		if (seen == end)
			break;
		previous = seen;
	}
	demote_if(scene, scene->begin == NULL, LAUNCH_NO_BEGIN);
	demote_if(scene, end == NULL, LAUNCH_NO_END);
	demote_if(scene, left_out, LAUNCH_POSSIBLE_LOSS);
	demote_if(scene, half_seen || !figure_has_value(&figures[PHASE_DID_FINISH]),
	          LAUNCH_CALLBACK_MISSING);
	if (scene->pieces.count == 0 && scene->begin && end) {
		withhold_if(scene, true, LAUNCH_NOT_OBSERVED);
		scene->loss_overlap = has_gap(launch, scene->begin->ticks, end->ticks);
	} else if (scene->pieces.count == 0) {
		set_missing(launch, PHASE_SCENE_CREATION, missing_reason(scene->begin, end));
	}
}

/* Only one order of AppKit's events is known: each of them once, as the table has them. */
static void require_known_order(struct measured_launch *launch)
{
	struct phase_figure *figures = launch->by_events, *scene = &figures[PHASE_SCENE_CREATION];
	bool in_order = !launch->stray[PHASE_WILL_FINISH];
	int place = -1;
	list_foreach(const struct boundary_event, seen, &launch->timeline) {
		if (seen->framework == FRAMEWORK_APPKIT) {
			in_order &= boundary_info[seen->boundary].place > place;
			place = boundary_info[seen->boundary].place;
		}
	}
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		if (!boundary_is_loader(phase_ends[phase].begin))
			withhold_if(&figures[phase], !in_order, LAUNCH_OUT_OF_ORDER);
	withhold_if(&figures[FIGURE_TOTAL],
	            figures[PHASE_INITIAL_FRAME].reason == LAUNCH_OUT_OF_ORDER,
	            LAUNCH_OUT_OF_ORDER);
	demote_if(scene, !figure_has_value(&figures[PHASE_WILL_FINISH]), LAUNCH_CALLBACK_MISSING);
	withhold_if(scene, scene->reason && scene->reason != LAUNCH_POSSIBLE_LOSS, scene->reason);
}

/* dyld sends its marker twice, so a gap since the exec may hide the first. */
static bool marker_in_doubt(const struct measured_launch *launch, uint64_t marker)
{
	uint64_t reach = timebase_ticks(launch->timebase, UNSEEN_EXEC_SECONDS);
	if (launch->first[BOUNDARY_EXEC] && launch->exec.ticks <= marker)
		return has_gap(launch, launch->exec.ticks, marker);
	return has_gap(launch, marker > reach ? marker - reach : 0, marker);
}

/* An app with no scene delegate ends its initialization with a lone 301, which a gap may hide. */
static bool scene_start_in_doubt(const struct measured_launch *launch)
{
	const struct boundary_event *scene = launch->first[BOUNDARY_SCENE];
	return scene && launch->timeline.framework == FRAMEWORK_UIKIT &&
	       !launch->first[BOUNDARY_CONNECT] && !launch->first[BOUNDARY_CONNECT_END] &&
	       !launch->stray[PHASE_SCENE_CONNECT] &&
	       has_gap(launch, neighbours(launch, BOUNDARY_SCENE).from, scene->ticks);
}

/*
 * A scene's callbacks run again whenever someone returns to the app. Only a code 12 after them
 * shows that a gap before them did not hold the first frame.
 */
static bool may_follow_frame(const struct measured_launch *launch, enum phase phase)
{
	const struct phase_figure *callback = &launch->by_events[phase];
	const struct boundary_event *frame = launch->first[BOUNDARY_FRAME];
	uint64_t end = callback->pieces.count ? list_last(&callback->pieces)->to : 0;
	return !launch->controlled && (frame == NULL || frame->ticks < end) &&
	       has_gap(launch, neighbours(launch, BOUNDARY_CONNECT).from, end);
}

/* The figures whose ends were both seen, but may be the wrong ones since records were lost. */
static void demote_for_loss(struct measured_launch *launch)
{
	struct phase_figure *figures = launch->by_events, *frame = &figures[PHASE_INITIAL_FRAME];
	const struct boundary_event *marker = launch->first[BOUNDARY_DYLD];
	const struct commits *commits = &launch->process->commits;
	bool late_marker = marker && marker_in_doubt(launch, marker->ticks);
	/* A thread known only by its markers may be the proxy's, if a gap can hold the app's. */
	bool wrong_thread = marker && boundary_log_main_thread(&launch->process->log) == 0 &&
	                    has_gap(launch, marker->ticks, UINT64_MAX);
	bool late_scene = scene_start_in_doubt(launch);
	/* Commits repeat too, and one that lacks an end shows loss that left no gap. */
	bool late_commit = frame->quality == QUALITY_CANDIDATE &&
	                   (commits->open || commits->lone_end ||
	                    has_gap(launch, frame->pieces.items->from, frame->pieces.items->to));
	const bool in_doubt[FIGURE_COUNT] = {
		[PHASE_SYSTEM_INTERFACE] = late_marker || wrong_thread,
		[PHASE_STATIC_RUNTIME] = wrong_thread,
		[PHASE_UIKIT_INIT] = late_scene,
		[PHASE_SCENE_CREATION] = late_scene,
		[PHASE_SCENE_CONNECT] = may_follow_frame(launch, PHASE_SCENE_CONNECT),
		[PHASE_SCENE_FOREGROUND] = may_follow_frame(launch, PHASE_SCENE_FOREGROUND),
		[PHASE_INITIAL_FRAME] = late_commit,
		[FIGURE_TOTAL] = late_marker || late_commit,
	};
	for (int i = 0; i < FIGURE_COUNT; i++)
		demote_if(&figures[i], in_doubt[i], LAUNCH_POSSIBLE_LOSS);
	figures[FIGURE_TOTAL].loss_overlap |= frame->loss_overlap;
	launch->start_known = marker && !late_marker && !wrong_thread;
}

/* The system parks an app that nobody has opened yet. One that was asked for is only slow. */
static void demote_for_pauses(struct measured_launch *launch)
{
	static const enum launch_reason reasons[PHASE_COUNT] = {
		[PHASE_SYSTEM_INTERFACE] = LAUNCH_PREWARMED,
		[PHASE_STATIC_RUNTIME] = LAUNCH_PREWARMED,
		[PHASE_SCENE_CREATION] = LAUNCH_PAUSED,
		[PHASE_INITIAL_FRAME] = LAUNCH_PAUSED,
	};
	uint64_t limit = timebase_ticks(launch->timebase, PAUSE_SECONDS);
	struct phase_figure *figures = launch->by_events, *total = &figures[FIGURE_TOTAL];
	const struct boundary_event *seen = launch->timeline.items;
	bool in_framework = false;
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		list_foreach(const struct interval, piece, &figures[phase].pieces)
			demote_if(&figures[phase],
			          reasons[phase] && piece->to - piece->from > limit,
			          reasons[phase]);
	/* The total goes by boundaries, since loss may have cost a phase a piece. */
	for (size_t i = 1; i < launch->timeline.count; i++) {
		struct interval between = { seen[i - 1].ticks, seen[i].ticks };
		in_framework |= boundary_is_framework(seen[i - 1].boundary);
		if (between.to - between.from <= limit)
			continue;
		demote_if(total, !in_framework, LAUNCH_PREWARMED);
		demote_if(total,
		          &seen[i] != launch->first[BOUNDARY_SCENE] &&
		                  !inside_callback(launch, between),
		          LAUNCH_PAUSED);
	}
}

/* A pause hides no event. */
static bool seen_whole(const struct phase_figure *figure)
{
	return figure->quality == QUALITY_CANDIDATE || figure->reason == LAUNCH_PAUSED;
}

static void measure_events(struct measured_launch *launch)
{
	struct phase_figure *figures = launch->by_events, *total = &figures[FIGURE_TOTAL];
	for (unsigned i = 0; i < FIGURE_COUNT; i++) {
		figures[i].quality = QUALITY_CANDIDATE;
		figures[i].begin = launch->first[phase_ends[i].begin];
		if (is_callback(phase_ends[i].begin))
			read_callback(launch, (enum phase)i);
		else if (i != PHASE_SCENE_CREATION)
			read_pair(launch, i);
	}
	read_scene(launch);
	if (launch->timeline.framework == FRAMEWORK_APPKIT)
		require_known_order(launch);
	demote_for_loss(launch);
	if (!launch->controlled)
		demote_for_pauses(launch);
	demote_if(total, !required_measured(figures), LAUNCH_REQUIRED_MISSING);
	for (int i = 0; i < FIGURE_COUNT; i++)
		withhold_if(&figures[i], launch->timebase.numer == 0, LAUNCH_NO_TIMEBASE);

	bool all_seen = launch->loss_checked && required_measured(figures) && seen_whole(total) &&
	                seen_whole(&figures[PHASE_SCENE_CREATION]);
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		if (!has_phase(launch->timeline.framework, phase) ||
		    (all_seen && !phase_info[phase].required && is_unobserved(&figures[phase])))
			figures[phase].quality = QUALITY_NOT_APPLICABLE;
}

/* Whether rows fill the time from one phase to another, so that no other row can lie there. */
static bool is_seamless(const struct phase_figure figures[], enum phase first, enum phase last,
                        uint64_t seam)
{
	if (!figure_has_value(&figures[first]) || !figure_has_value(&figures[last]))
		return false;
	struct interval span = { figures[first].pieces.items->from,
		                 figures[last].pieces.items->to };
	uint64_t covered = 0, slack = 0, length = span.to - span.from;
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		covered += figure_shared(&figures[phase], span);
		slack += figures[phase].pieces.count * seam;
	}
	return (covered > length ? covered - length : length - covered) <= slack;
}

/* The first launch in Instruments' rows: a phase is the sum of its rows, less overlapping ones. */
static void measure_rows(struct measured_launch *launch)
{
	struct phase_figure *figures = launch->by_rows, *total = &figures[FIGURE_TOTAL];
	struct phase_figure *dyld = &figures[PHASE_SYSTEM_INTERFACE];
	struct phase_figure *scene = &figures[PHASE_SCENE_CREATION];
	struct phase_figure *frame = &figures[PHASE_INITIAL_FRAME];
	uint64_t seam = timebase_ticks(launch->timebase, SEAM_SECONDS);
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		figures[phase].reason = LAUNCH_NOT_OBSERVED;
	list_foreach(const struct phase_row, row, launch->rows) {
		struct phase_figure *figure = &figures[row->phase];
		if (frame->pieces.count || launch->around->period_count > MAX_PERIODS)
			break;
		if (figure->reason == LAUNCH_NO_END ||
		    (figure->pieces.count &&
		     row->ticks.from + seam < list_last(&figure->pieces)->to))
			continue;
		list_add(&figure->pieces, row->ticks);
		figure->quality = row->has_end ? QUALITY_CANDIDATE : QUALITY_MISSING;
		figure->reason = row->has_end ? LAUNCH_REASON_NONE : LAUNCH_NO_END;
	}
	bool lost_rows = loss_next(&launch->around->loss, NULL) != NULL;
	bool seamless = is_seamless(figures, PHASE_UIKIT_INIT, PHASE_INITIAL_FRAME, seam);
	/* Where dyld marks twice there is a second row, which begins later. */
	bool late_marker = lost_rows && !is_seamless(figures, PHASE_SYSTEM_INTERFACE,
	                                             PHASE_STATIC_RUNTIME, seam);
	demote_if(scene, frame->pieces.count == 0, LAUNCH_NO_END);
	demote_if(scene, lost_rows && !seamless, LAUNCH_POSSIBLE_LOSS);
	demote_if(dyld, late_marker, LAUNCH_POSSIBLE_LOSS);
	if (dyld->pieces.count && figure_has_value(frame)) {
		total->quality = QUALITY_CANDIDATE;
		list_add(&total->pieces,
		         (struct interval){ dyld->pieces.items->from, frame->pieces.items->to });
	} else {
		total->reason = missing_reason(dyld->pieces.count, figure_has_value(frame));
	}
	demote_if(total, dyld->reason == LAUNCH_POSSIBLE_LOSS, LAUNCH_POSSIBLE_LOSS);
	demote_if(total, !required_measured(figures), LAUNCH_REQUIRED_MISSING);
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		if (figures[phase].pieces.count == 0 &&
		    ((seamless && !phase_info[phase].required) ||
		     !has_phase(launch->rows->framework, phase)))
			figures[phase].quality = QUALITY_NOT_APPLICABLE;
}

/* Instruments' rows stand in for the events, if they measure a phase that those do not. */
static void prefer_rows(struct measured_launch *launch)
{
	struct interval extent = { UINT64_MAX, 0 };
	launch->by_instruments = launch->timeline.count == 0;
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		const struct phase_figure *figure = &launch->by_rows[phase];
		launch->by_instruments |=
			figure_has_value(figure) && !figure_has_value(&launch->by_events[phase]);
		if (figure->pieces.count && figure->pieces.items->from < extent.from)
			extent.from = figure->pieces.items->from;
		if (figure->pieces.count && list_last(&figure->pieces)->to > extent.to)
			extent.to = list_last(&figure->pieces)->to;
	}
	if (!launch->by_instruments)
		return;
	launch->figures = launch->by_rows;
	launch->controlled = true;
	launch->start_known = launch->by_rows[PHASE_SYSTEM_INTERFACE].quality == QUALITY_CANDIDATE;
	launch->extent = extent.from <= extent.to ? extent : (struct interval){ 0 };
}

void launch_measure(struct measured_launch *launch)
{
	const struct capture_context *around = launch->around;
	const json_t *capture = around->capture->record;
	launch->timebase = around->capture->timebase;
	launch->controlled = launch->window.open || launch->close;
	launch->loss_checked = capture ? !json_is_false(json_object_get(capture, "lossMarkers"))
	                               : loss_next(&around->loss, NULL) || around->loss.drops;
	launch->main_thread = process_main_thread(launch->process);
	pick_timeline(launch);
	measure_events(launch);
	launch->figures = launch->by_events;
	launch->extent = launch->window.seen;
	if (launch->timeline.count)
		launch->extent.from = launch->timeline.items->ticks;
	if (launch->first[BOUNDARY_COMMIT] || (launch->timeline.count && !launch->window.open))
		launch->extent.to = launch_latest(launch);
	launch->rows = periods_of(around, launch->process->pid);
	if (launch->rows) {
		measure_rows(launch);
		prefer_rows(launch);
	}
}

void launch_free(struct measured_launch *launch)
{
	for (int i = 0; i < FIGURE_COUNT; i++) {
		free(launch->by_events[i].pieces.items);
		free(launch->by_rows[i].pieces.items);
	}
	boundary_log_free(&launch->timeline);
}
