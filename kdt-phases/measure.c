#include "kdt-phases/measure.h"

#include "common/base/alloc.h"

enum {
	UNSEEN_EXEC_SECONDS = 1,
	PAUSE_SECONDS = 5,
};

void figure_add_piece(struct phase_figure *figure, struct interval ticks)
{
	figure->pieces =
		xgrow(figure->pieces, &figure->capacity, figure->count + 1, sizeof *figure->pieces);
	figure->pieces[figure->count++] = ticks;
}

uint64_t figure_shared(const struct phase_figure *figure, struct interval ticks)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < figure->count; i++)
		sum += interval_shared(figure->pieces[i], ticks);
	return sum;
}

uint64_t figure_ticks(const struct phase_figure *figure)
{
	return figure_shared(figure, (struct interval){ 0, UINT64_MAX });
}

static bool gap_around(const struct launch_evidence *evidence, enum boundary boundary)
{
	struct interval span = timeline_around(evidence->timeline, boundary);
	return loss_overlaps(evidence->loss, span.from, span.to);
}

static void set_missing(struct phase_figure *figure, const struct launch_evidence *evidence,
                        struct phase_ends ends, bool has_begin, bool has_end)
{
	figure->quality = QUALITY_MISSING;
	figure->reason = has_begin ? LAUNCH_NO_END
	                 : has_end ? LAUNCH_NO_BEGIN
	                           : LAUNCH_NOT_OBSERVED;
	figure->loss_overlap = (!has_begin && gap_around(evidence, ends.begin)) ||
	                       (!has_end && gap_around(evidence, ends.end));
}

void figure_demote(struct phase_figure *figure, enum launch_reason reason)
{
	if (figure->quality == QUALITY_CANDIDATE) {
		figure->quality = QUALITY_PARTIAL;
		figure->reason = reason;
	}
}

static struct phase_figure read_pair(const struct launch_evidence *evidence, struct phase_ends ends)
{
	const struct boundary_event *begin = evidence->timeline->first[ends.begin];
	const struct boundary_event *end = evidence->timeline->first[ends.end];
	struct phase_figure figure = { .quality = QUALITY_CANDIDATE, .begin = begin };
	if (begin && end && begin->ticks <= end->ticks)
		figure_add_piece(&figure, (struct interval){ begin->ticks, end->ticks });
	else
		set_missing(&figure, evidence, ends, begin != NULL, end && !begin);
	return figure;
}

/* Every run of the callback must have both ends, or their sum would be too small. */
static struct phase_figure read_callback(const struct launch_evidence *evidence, enum phase phase)
{
	const struct launch_timeline *timeline = evidence->timeline;
	struct phase_ends ends = phase_ends[phase];
	struct phase_figure figure = { .quality = QUALITY_CANDIDATE,
		                       .begin = timeline->first[ends.begin] };
	const struct boundary_event *open = NULL;
	bool lacks_begin = false, lacks_end = false;
	for (size_t i = 0; i < timeline->count; i++) {
		const struct boundary_event *seen = timeline->items[i];
		if (seen->boundary == ends.begin) {
			lacks_end |= open != NULL;
			open = seen;
		} else if (seen->boundary == ends.end && open) {
			figure_add_piece(&figure, (struct interval){ open->ticks, seen->ticks });
			open = NULL;
		} else {
			lacks_begin |= seen->boundary == ends.end;
		}
	}
	lacks_end |= open != NULL;
	if (lacks_begin || lacks_end || figure.count == 0)
		set_missing(&figure, evidence, ends, lacks_end, lacks_begin && !lacks_end);
	if (!lacks_begin && !lacks_end && figure.count == 0 && timeline->stray[phase])
		figure.reason = LAUNCH_ORPHAN_END;
	return figure;
}

static bool has_phase(const struct launch_evidence *evidence, enum phase phase)
{
	return evidence->timeline->framework != FRAMEWORK_APPKIT || phase_info[phase].appkit_name;
}

static bool unobserved(const struct phase_figure *figure)
{
	return !figure_has_value(figure) &&
	       (figure->reason == LAUNCH_NOT_OBSERVED || figure->reason == LAUNCH_ORPHAN_END);
}

static bool inside_callback(const struct launch_figures *result, struct interval piece)
{
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		const struct phase_figure *callback = &result->phases[phase];
		for (size_t i = 0; phase_info[phase].is_callback && i < callback->count; i++)
			if (callback->pieces[i].from < piece.to &&
			    callback->pieces[i].to > piece.from)
				return true;
	}
	return false;
}

static bool is_piece(const struct boundary_event *from, const struct boundary_event *to)
{
	enum phase before = boundary_info[from->boundary].callback,
		   after = boundary_info[to->boundary].callback;
	return (before == PHASE_COUNT ? from->boundary == BOUNDARY_SCENE
	                              : from->boundary == phase_ends[before].end) &&
	       (after == PHASE_COUNT
	                ? to->boundary == BOUNDARY_FRAME || to->boundary == BOUNDARY_SCENE
	                : to->boundary == phase_ends[after].begin);
}

/* Returns whether a piece was left out. */
static bool add_pieces(struct phase_figure *scene, const struct launch_evidence *evidence,
                       const struct launch_figures *result, bool could_hide)
{
	const struct launch_timeline *timeline = evidence->timeline;
	const struct boundary_event *previous = NULL;
	bool left_out = false, begun = scene->begin == NULL;
	for (size_t i = 0; i < timeline->count; i++) {
		const struct boundary_event *seen = timeline->items[i];
		begun |= seen->boundary == BOUNDARY_SCENE;
		if (!begun || boundary_is_loader(seen->boundary) || seen->boundary == BOUNDARY_INIT)
			continue;
		struct interval piece = { previous ? previous->ticks : 0, seen->ticks };
		/* Two boundaries that stand for one event enclose no piece. */
		if (previous && previous->counts.records != seen->counts.records &&
		    is_piece(previous, seen) && !inside_callback(result, piece)) {
			if (could_hide && loss_overlaps(evidence->loss, piece.from, piece.to))
				left_out = true;
			else
				figure_add_piece(scene, piece);
		}
		if (seen->boundary == BOUNDARY_FRAME)
			break;
		previous = seen;
	}
	return left_out;
}

static struct phase_figure read_scene(const struct launch_evidence *evidence,
                                      const struct launch_figures *result)
{
	struct phase_ends ends = phase_ends[PHASE_SCENE_CREATION];
	struct phase_figure scene = { .quality = QUALITY_CANDIDATE,
		                      .begin = evidence->timeline->first[ends.begin] };
	bool has_end = evidence->timeline->first[ends.end], could_hide = false, half_seen = false;
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		const struct phase_figure *callback = &result->phases[phase];
		if (!phase_info[phase].is_callback || !has_phase(evidence, phase))
			continue;
		could_hide |= unobserved(callback);
		half_seen |= !unobserved(callback) && !figure_has_value(callback);
	}
	bool left_out = add_pieces(&scene, evidence, result, could_hide);
	if (scene.begin == NULL || !has_end)
		figure_demote(&scene, scene.begin ? LAUNCH_NO_END : LAUNCH_NO_BEGIN);
	if (left_out)
		figure_demote(&scene, LAUNCH_POSSIBLE_LOSS);
	if (half_seen || !figure_has_value(&result->phases[PHASE_DID_FINISH]))
		figure_demote(&scene, LAUNCH_CALLBACK_MISSING);
	if (scene.count == 0) {
		set_missing(&scene, evidence, ends, scene.begin != NULL, has_end);
		if (scene.begin && has_end) {
			scene.reason = LAUNCH_NOT_OBSERVED;
			scene.loss_overlap =
				loss_overlaps(evidence->loss, scene.begin->ticks,
			                      evidence->timeline->first[ends.end]->ticks);
		}
	}
	return scene;
}

/* dyld sends its marker twice, so a gap may hide the first. */
static bool marker_in_doubt(const struct launch_evidence *evidence)
{
	const struct boundary_event *marker = evidence->timeline->first[BOUNDARY_DYLD];
	const struct boundary_event *exec = evidence->timeline->first[BOUNDARY_EXEC];
	if (marker == NULL)
		return false;
	uint64_t reach = timebase_ticks(evidence->timebase, UNSEEN_EXEC_SECONDS);
	uint64_t from = marker->ticks > reach ? marker->ticks - reach : 0;
	return loss_overlaps(evidence->loss,
	                     exec && exec->ticks <= marker->ticks ? exec->ticks : from,
	                     marker->ticks);
}

/* The system parks an app that nobody has opened yet. One that was asked for is only slow. */
static bool is_pause(const struct launch_evidence *evidence, struct interval ticks)
{
	return !evidence->controlled &&
	       ticks.to - ticks.from > timebase_ticks(evidence->timebase, PAUSE_SECONDS);
}

static void demote_if_paused(struct phase_figure *figure, const struct launch_evidence *evidence,
                             enum launch_reason reason)
{
	for (size_t i = 0; i < figure->count; i++)
		if (is_pause(evidence, figure->pieces[i]))
			figure_demote(figure, reason);
}

/* Between boundaries and not by phase, since loss may have cost the phase that piece. */
static enum launch_reason pause_reason(const struct launch_evidence *evidence,
                                       const struct launch_figures *result)
{
	const struct boundary_event **seen = evidence->timeline->items;
	bool in_framework = false;
	for (size_t i = 1; i < evidence->timeline->count; i++) {
		struct interval between = { seen[i - 1]->ticks, seen[i]->ticks };
		in_framework |= boundary_is_framework(seen[i - 1]->boundary);
		if (is_pause(evidence, between) && !in_framework)
			return LAUNCH_PREWARMED;
		if (is_pause(evidence, between) &&
		    seen[i] != evidence->timeline->first[BOUNDARY_SCENE] &&
		    !inside_callback(result, between))
			return LAUNCH_PAUSED;
	}
	return LAUNCH_REASON_NONE;
}

/*
 * A scene's callbacks run again whenever someone returns to the app. Only a code 12 after them
 * shows that a gap before them did not hold the first frame.
 */
static bool may_follow_frame(const struct launch_evidence *evidence,
                             const struct phase_figure *callback)
{
	const struct launch_timeline *timeline = evidence->timeline;
	const struct boundary_event *frame = timeline->first[BOUNDARY_FRAME];
	uint64_t end = callback->count ? callback->pieces[callback->count - 1].to : 0;
	return !evidence->controlled && (frame == NULL || frame->ticks < end) &&
	       loss_overlaps(evidence->loss, timeline_around(timeline, BOUNDARY_CONNECT).from, end);
}

bool required_measured(const struct launch_figures *measurement)
{
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		if (phase_info[phase].required && !figure_has_value(&measurement->phases[phase]))
			return false;
	return true;
}

/* Its markers may be the proxy's, if a gap after them can hold the app's own. */
static bool thread_in_doubt(const struct launch_evidence *evidence)
{
	const struct boundary_event *marker = evidence->timeline->first[BOUNDARY_DYLD];
	return marker && evidence->timeline->main_thread_inferred &&
	       loss_overlaps(evidence->loss, marker->ticks, UINT64_MAX);
}

static struct phase_figure read_total(const struct launch_evidence *evidence,
                                      const struct launch_figures *result)
{
	struct phase_figure total =
		read_pair(evidence, (struct phase_ends){ BOUNDARY_DYLD, BOUNDARY_COMMIT });
	const struct phase_figure *frame = &result->phases[PHASE_INITIAL_FRAME];
	if (!figure_has_value(frame))
		total.loss_overlap |= frame->loss_overlap;
	if (marker_in_doubt(evidence) || frame->reason == LAUNCH_POSSIBLE_LOSS)
		figure_demote(&total, LAUNCH_POSSIBLE_LOSS);
	enum launch_reason pause = pause_reason(evidence, result);
	if (pause)
		figure_demote(&total, pause);
	if (!required_measured(result))
		figure_demote(&total, LAUNCH_REQUIRED_MISSING);
	return total;
}

static void withhold(struct phase_figure *figure, enum launch_reason reason)
{
	if (figure_has_value(figure)) {
		figure->quality = QUALITY_MISSING;
		figure->reason = reason;
	}
}

/* An app with no scene delegate ends its initialization with a lone 301, which a gap may hide. */
static bool scene_start_in_doubt(const struct launch_evidence *evidence)
{
	const struct launch_timeline *timeline = evidence->timeline;
	const struct boundary_event *scene = timeline->first[BOUNDARY_SCENE];
	return scene && timeline->framework == FRAMEWORK_UIKIT &&
	       !timeline->first[BOUNDARY_CONNECT] && !timeline->first[BOUNDARY_CONNECT_END] &&
	       !timeline->stray[PHASE_SCENE_CONNECT] &&
	       loss_overlaps(evidence->loss, timeline_around(timeline, BOUNDARY_SCENE).from,
	                     scene->ticks);
}

/* Only one order of AppKit's events is known: each of them once, as the table has them. */
static void require_known_order(const struct launch_timeline *timeline,
                                struct launch_figures *result)
{
	struct phase_figure *phases = result->phases, *scene = &phases[PHASE_SCENE_CREATION];
	bool in_order = !timeline->stray[PHASE_WILL_FINISH];
	int place = -1;
	for (size_t i = 0; i < timeline->count; i++) {
		if (timeline->items[i]->framework == FRAMEWORK_APPKIT) {
			in_order &= boundary_info[timeline->items[i]->boundary].place > place;
			place = boundary_info[timeline->items[i]->boundary].place;
		}
	}
	for (enum phase phase = 0; phase < PHASE_COUNT && !in_order; phase++)
		if (!boundary_is_loader(phase_ends[phase].begin))
			withhold(&phases[phase], LAUNCH_OUT_OF_ORDER);
	if (!figure_has_value(&phases[PHASE_WILL_FINISH]))
		figure_demote(scene, LAUNCH_CALLBACK_MISSING);
	if (scene->quality == QUALITY_PARTIAL && scene->reason != LAUNCH_POSSIBLE_LOSS)
		withhold(scene, scene->reason);
}

static void apply_doubts(const struct launch_evidence *evidence, struct launch_figures *result)
{
	struct phase_figure *phases = result->phases, *frame = &phases[PHASE_INITIAL_FRAME];
	bool thread_doubted = thread_in_doubt(evidence), marker_doubted = marker_in_doubt(evidence);
	if (marker_doubted || thread_doubted)
		figure_demote(&phases[PHASE_SYSTEM_INTERFACE], LAUNCH_POSSIBLE_LOSS);
	if (thread_doubted)
		figure_demote(&phases[PHASE_STATIC_RUNTIME], LAUNCH_POSSIBLE_LOSS);
	result->start_known =
		evidence->timeline->first[BOUNDARY_DYLD] && !marker_doubted && !thread_doubted;
	/* Commits repeat too, and one that lacks an end shows loss that left no gap. */
	if (frame->count && (evidence->timeline->commit_unpaired ||
	                     loss_overlaps(evidence->loss, frame->pieces->from, frame->pieces->to)))
		figure_demote(frame, LAUNCH_POSSIBLE_LOSS);
	if (scene_start_in_doubt(evidence)) {
		figure_demote(&phases[PHASE_UIKIT_INIT], LAUNCH_POSSIBLE_LOSS);
		figure_demote(&phases[PHASE_SCENE_CREATION], LAUNCH_POSSIBLE_LOSS);
	}
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		if (phase_info[phase].is_callback &&
		    !boundary_proves_launch(phase_ends[phase].begin) &&
		    may_follow_frame(evidence, &phases[phase]))
			figure_demote(&phases[phase], LAUNCH_POSSIBLE_LOSS);
	demote_if_paused(&phases[PHASE_SYSTEM_INTERFACE], evidence, LAUNCH_PREWARMED);
	demote_if_paused(&phases[PHASE_STATIC_RUNTIME], evidence, LAUNCH_PREWARMED);
	demote_if_paused(&phases[PHASE_SCENE_CREATION], evidence, LAUNCH_PAUSED);
	demote_if_paused(frame, evidence, LAUNCH_PAUSED);
}

/* A pause hides no event. */
static bool seen_whole(const struct phase_figure *figure)
{
	return figure->quality == QUALITY_CANDIDATE || figure->reason == LAUNCH_PAUSED;
}

struct launch_figures measure(const struct launch_evidence *evidence)
{
	struct timebase timebase = evidence->timebase;
	struct launch_figures result = { 0 };
	struct phase_figure *phases = result.phases;
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		if (phase_info[phase].is_callback)
			phases[phase] = read_callback(evidence, phase);
		else if (phase != PHASE_SCENE_CREATION)
			phases[phase] = read_pair(evidence, phase_ends[phase]);
	}
	phases[PHASE_SCENE_CREATION] = read_scene(evidence, &result);
	if (evidence->timeline->framework == FRAMEWORK_APPKIT)
		require_known_order(evidence->timeline, &result);
	apply_doubts(evidence, &result);
	result.total = read_total(evidence, &result);
	if (phases[PHASE_INITIAL_FRAME].reason == LAUNCH_OUT_OF_ORDER)
		withhold(&result.total, LAUNCH_OUT_OF_ORDER);

	bool all_seen = evidence->loss_checked && timebase.numer && required_measured(&result) &&
	                seen_whole(&result.total) && seen_whole(&phases[PHASE_SCENE_CREATION]);
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		if (!has_phase(evidence, phase) ||
		    (all_seen && !phase_info[phase].required && unobserved(&phases[phase])))
			phases[phase].quality = QUALITY_NOT_APPLICABLE;
		if (timebase.numer == 0)
			withhold(&phases[phase], LAUNCH_NO_TIMEBASE);
	}
	if (timebase.numer == 0)
		withhold(&result.total, LAUNCH_NO_TIMEBASE);
	return result;
}

void measurement_free(struct launch_figures *measurement)
{
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		free(measurement->phases[phase].pieces);
	free(measurement->total.pieces);
}
