#include "kdt-phases/launch.h"

#include <math.h>

#include "common/ndjson/field.h"

/* The earliest time of its launch: its own, or else that of the last record before it. */
static uint64_t window_earliest(const struct launch_window *window)
{
	return window->ticks || window->before > window->seen.from ? window->ticks : window->before;
}

static bool launch_is_controlled(const struct measured_launch *launch)
{
	return launch->window || launch->close || launch->by_instruments;
}

/* False for a bundle, and for records that someone has picked out by hand. */
static bool launch_loss_checked(const struct measured_launch *launch)
{
	const json_t *capture = launch->around->capture->record;
	if (capture)
		return !json_is_false(json_object_get(capture, "lossMarkers"));
	return loss_gap(&launch->around->loss, 0) || launch->around->loss.drops;
}

static bool rows_know_more(const struct measured_launch *launch)
{
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		if (figure_has_value(&launch->from_rows.phases[phase]) &&
		    !figure_has_value(&launch->measurement.phases[phase]))
			return true;
	return false;
}

void launch_measure(struct measured_launch *launch)
{
	const struct capture_context *around = launch->around;
	launch->timeline = timeline_of(launch->process, &around->loss,
	                               launch->window ? window_earliest(launch->window) : 0);
	launch->measurement = measure(&(struct launch_evidence){
		.timeline = &launch->timeline,
		.loss = &around->loss,
		.timebase = around->capture->timebase,
		.loss_checked = launch_loss_checked(launch),
		.controlled = launch_is_controlled(launch),
	});
	const struct process_periods *rows = periods_of(&around->periods, launch->process->pid);
	bool lost_rows = loss_gap(&around->loss, 0);
	launch->from_rows = periods_measure(&around->periods, rows, lost_rows);
	launch->by_instruments = rows && (launch->timeline.count == 0 || rows_know_more(launch));
	if (launch->by_instruments) {
		measurement_free(&launch->measurement);
		launch->measurement = periods_measure(&around->periods, rows, lost_rows);
	}
}

void launch_free(struct measured_launch *launch)
{
	measurement_free(&launch->measurement);
	measurement_free(&launch->from_rows);
	timeline_free(&launch->timeline);
}

const char *launch_app(const struct measured_launch *launch)
{
	const char *app = launch->window ? field_text(launch->window->open, "app") : NULL;
	return app ? app : field_text(launch->target, "app");
}

const char *launch_preset(const struct measured_launch *launch)
{
	const char *preset = json_string_value(launch->around->preset);
	return preset ? preset : field_text(launch->around->capture->record, "preset");
}

/* Its window's records, or else from its first boundary to its last. */
static struct interval launch_stretch(const struct measured_launch *launch)
{
	const struct launch_timeline *timeline = &launch->timeline;
	if (launch->window)
		return launch->window->seen;
	if (timeline->count == 0)
		return (struct interval){ 0 };
	return (struct interval){ timeline->items[0]->ticks, timeline_latest(timeline) };
}

/* From the start of the first of Instruments' rows to the end of the last. */
static struct interval rows_extent(const struct launch_figures *measurement)
{
	struct interval extent = { UINT64_MAX, 0 };
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		const struct phase_figure *figure = &measurement->phases[phase];
		if (figure->count && figure->pieces->from < extent.from)
			extent.from = figure->pieces->from;
		if (figure->count && figure->pieces[figure->count - 1].to > extent.to)
			extent.to = figure->pieces[figure->count - 1].to;
	}
	return extent.from <= extent.to ? extent : (struct interval){ 0 };
}

static bool has_events(const struct measured_launch *launch)
{
	return launch->timeline.count || launch->by_instruments;
}

struct interval launch_extent(const struct measured_launch *launch)
{
	const struct launch_timeline *timeline = &launch->timeline;
	if (launch->by_instruments)
		return rows_extent(&launch->measurement);
	struct interval extent = launch_stretch(launch);
	if (timeline->count)
		extent.from = timeline->items[0]->ticks;
	if (timeline->first[BOUNDARY_COMMIT])
		extent.to = timeline->first[BOUNDARY_COMMIT]->ticks;
	return extent;
}

/* Whether a gap may hold the first frame, and the main thread went on drawing after it. */
static bool frame_may_be_lost(const struct measured_launch *launch)
{
	const struct launch_timeline *timeline = &launch->timeline;
	const struct gap *gap;
	for (size_t i = 0; (gap = loss_gap(&launch->around->loss, i)) != NULL; i++)
		if (gap->ticks.to > timeline_latest(timeline) &&
		    gap->ticks.to <= timeline->last_commit)
			return true;
	return false;
}

static bool has_drawn(const struct measured_launch *launch)
{
	return launch->by_instruments
	               ? figure_has_value(&launch->measurement.phases[PHASE_INITIAL_FRAME])
	               : launch->timeline.first[BOUNDARY_COMMIT] != NULL;
}

/*
 * Whether its process ended by itself. The tap ends an app only after it has closed the window.
 * Outside its windows, an end after the first frame may be the user's doing.
 */
static bool has_exited(const struct measured_launch *launch)
{
	bool in_taps_window = launch->window && launch->process->pid != NO_PID &&
	                      !json_object_get(launch->around->capture->record, "file");
	return field_is(launch->close, "reason", "exited") ||
	       (launch->process->exited &&
	        (in_taps_window || (!has_drawn(launch) && !frame_may_be_lost(launch))));
}

static bool launch_has_failed(const struct measured_launch *launch)
{
	return has_exited(launch) || (field_is(launch->close, "reason", "timeout") &&
	                              !has_drawn(launch) && !frame_may_be_lost(launch));
}

static struct stream_counts counts_of(const struct measured_launch *launch)
{
	const struct launch_timeline *timeline = &launch->timeline;
	if (launch->window || timeline->count == 0)
		return launch->window ? launch->window->counts : (struct stream_counts){ 0 };
	const struct boundary_event *first = timeline->items[0], *last = first;
	for (size_t i = 1; i < timeline->count; i++) {
		const struct boundary_event *seen = timeline->items[i];
		first = seen->counts.records < first->counts.records ? seen : first;
		last = seen->counts.records > last->counts.records ? seen : last;
	}
	/* Without a first frame the launch has not ended, and a later drop may be the cause. */
	uint32_t drops =
		timeline->first[BOUNDARY_COMMIT] ? last->counts.drops : launch->around->loss.drops;
	struct stream_counts counts = {
		.markers = last->counts.markers - first->counts.markers,
		.drops = drops - first->counts.drops,
		.records = last->counts.records - first->counts.records + 1,
	};
	for (int kind = 0; kind < BOUNDARY_COUNT; kind++)
		counts.boundaries[kind] =
			last->counts.boundaries[kind] - first->counts.boundaries[kind];
	counts.boundaries[first->boundary]++;
	return counts;
}

static json_t *unmarked_json(const struct measured_launch *launch)
{
	const struct boundary_event *exec = launch->timeline.first[BOUNDARY_EXEC];
	struct interval extent = launch_extent(launch);
	const struct gap *gap;
	json_int_t count = 0;
	if (exec && exec->ticks < extent.from)
		extent.from = exec->ticks;
	for (size_t i = 0; (gap = loss_gap(&launch->around->loss, i)) != NULL; i++)
		count += gap->cause == GAP_UNMARKED && gap_overlaps(gap, extent.from, extent.to);
	return count || launch->around->continuity_checked ? json_integer(count) : json_null();
}

static json_t *source_quality_json(const struct measured_launch *launch)
{
	const struct capture *capture = launch->around->capture;
	struct stream_counts counts = counts_of(launch);
	struct interval counted = launch_stretch(launch);
	bool from_tap = capture->record && !json_object_get(capture->record, "file");
	json_t *rate = NULL;
	if (capture->timebase.numer && counted.to > counted.from)
		rate = record_rounded(
			(double)counts.records /
				timebase_seconds(capture->timebase, counted.to - counted.from),
			0);
	return json_pack("{so? so? so? so so}", "lossFree",
	                 from_tap || counts.drops ? json_boolean(counts.drops == 0) : NULL,
	                 "deviceLostEventMarkerCount",
	                 launch_loss_checked(launch) ? json_integer(counts.markers) : NULL,
	                 "recordsPerSecond", rate, "preset", record_text(launch_preset(launch)),
	                 "unmarkedGapCount", unmarked_json(launch));
}

json_t *audit_json(const struct measured_launch *launch)
{
	struct stream_counts counts = counts_of(launch);
	json_t *audit = json_object();
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		json_object_set_new(
			audit, phase_info[phase].key,
			json_pack("{sI sI}", "begin",
		                  (json_int_t)counts.boundaries[phase_ends[phase].begin], "end",
		                  (json_int_t)counts.boundaries[phase_ends[phase].end]));
	return audit;
}

enum {
	MAX_GAPS_SHOWN = 100
};

/* Times within a launch count from its first boundary. */
struct launch_origin {
	struct timebase timebase;
	uint64_t ticks;
};

static json_t *start_ms(struct launch_origin origin, uint64_t ticks)
{
	if (ticks >= origin.ticks)
		return milliseconds(origin.timebase, ticks - origin.ticks);
	return record_rounded(timebase_seconds(origin.timebase, origin.ticks - ticks) * -1e3, 6);
}

static json_t *interval_json(struct launch_origin origin, struct interval ticks)
{
	bool whole = ticks.from > 0 && ticks.to < UINT64_MAX && ticks.from <= ticks.to;
	return json_pack("{so? so?}", "startMs", ticks.from ? start_ms(origin, ticks.from) : NULL,
	                 "ms", whole ? milliseconds(origin.timebase, ticks.to - ticks.from) : NULL);
}

static json_t *figure_json(const struct phase_figure *figure, struct launch_origin origin,
                           bool placed)
{
	bool has_value = figure_has_value(figure);
	json_t *json =
		json_pack("{ss so? ss*}", "quality", quality_name(figure->quality), "ms",
	                  has_value ? milliseconds(origin.timebase, figure_ticks(figure)) : NULL,
	                  "reason", launch_reason_name(figure->reason));
	if (placed && origin.timebase.numer && (has_value || figure->begin))
		json_object_set_new(
			json, "startMs",
			start_ms(origin, has_value ? figure->pieces->from : figure->begin->ticks));
	if (figure->quality == QUALITY_MISSING)
		json_object_set_new(json, "lossOverlap", json_boolean(figure->loss_overlap));
	return json;
}

static json_t *phase_json(const struct measured_launch *launch, enum phase phase,
                          struct launch_origin origin)
{
	const struct capture_context *around = launch->around;
	const struct phase_figure *figure = &launch->measurement.phases[phase];
	json_t *json = figure_json(figure, origin, true);
	if (figure_has_value(figure) && (phase == PHASE_SCENE_CREATION || figure->count > 1)) {
		json_t *pieces = json_array();
		for (size_t i = 0; i < figure->count; i++)
			json_array_append_new(pieces, interval_json(origin, figure->pieces[i]));
		json_object_set_new(json, "pieces", pieces);
	}
	const struct phase_figure *row = &launch->from_rows.phases[phase];
	if (around->periods.count || field_is(around->capture->record, "file", "instruments"))
		json_object_set_new(json, "instrumentsMs",
		                    figure_has_value(row)
		                            ? milliseconds(origin.timebase, figure_ticks(row))
		                            : json_null());
	return json;
}

static json_t *coverage_json(const struct launch_figures *measurement)
{
	int measured = 0;
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		measured += figure_has_value(&measurement->phases[phase]);
	return json_pack("{si sb}", "measured", measured, "requiredComplete",
	                 required_measured(measurement));
}

static json_t *gaps_json(const struct measured_launch *launch, struct launch_origin origin)
{
	json_t *list = json_array();
	const struct gap *gap;
	struct interval extent = launch_extent(launch);
	if (launch->timeline.count == 0 || origin.timebase.numer == 0)
		return list;
	for (size_t i = 0;
	     (gap = loss_gap(&launch->around->loss, i)) && json_array_size(list) < MAX_GAPS_SHOWN;
	     i++) {
		if (gap_overlaps(gap, extent.from, extent.to)) {
			json_t *json = interval_json(origin, gap->ticks);
			json_object_set_new(json, "cause",
			                    record_text(gap_cause_names[gap->cause]));
			json_array_append_new(list, json);
		}
	}
	return list;
}

static json_t *identity_json(const struct measured_launch *launch)
{
	const struct traced_process *process = launch->process;
	const struct process_periods *rows = periods_of(&launch->around->periods, process->pid);
	const json_t *open = launch->window ? launch->window->open : NULL;
	double host_time = process->host_time;
	uint64_t run;
	const json_t *numbered = open                     ? open
	                         : launch->close          ? launch->close
	                         : launch->by_instruments ? launch->around->capture->record
	                                                  : NULL;
	bool has_run = field_u64(numbered, "run", &run);
	field_real(open, "hostTime", &host_time);
	return json_pack(
		"{ss so so so so? so? sb ss so so? so?}", "type", record_name(RECORD_LAUNCH), "app",
		record_text(launch_app(launch)), "version", field_ref(launch->target, "version"),
		"process", record_text(process->name || !rows ? process->name : rows->name), "pid",
		process->pid == NO_PID ? NULL : json_integer(process->pid), "run",
		has_run ? record_u64(run) : NULL, "warmup",
		open ? field_true(open, "warmup") : has_run && run == 0 && !launch->by_instruments,
		"mode",
		launch_is_controlled(launch) || field_is(launch->around->capture->record, "mode",
	                                                 "controlled-launch")
			? "controlled-launch"
			: "passive-observation",
		"closeReason", field_ref(launch->close, "reason"), "startTicks",
		has_events(launch) ? record_u64(launch_extent(launch).from) : NULL, "hostTime",
		isnan(host_time) ? NULL : json_real(host_time));
}

/* A recording may go on for long after a launch whose frame it lacks. */
static const char *thermal_of(const struct measured_launch *launch)
{
	struct interval extent = launch_extent(launch);
	if (!launch_has_failed(launch) && !launch->by_instruments)
		extent.to = timeline_latest(&launch->timeline);
	return has_events(launch) ? heat_worst(&launch->around->heat, extent, &launch->around->loss)
	                          : NULL;
}

static json_t *circumstances_json(const struct measured_launch *launch, struct launch_origin origin)
{
	const struct capture_context *around = launch->around;
	const struct launch_timeline *timeline = &launch->timeline;
	/* A mark counts from the launch's start, and a later boundary cannot stand in for that. */
	bool has_start = launch->measurement.start_known;
	return json_pack(
		"{so? so? sb sb sb ss? so}", "mainTid",
		timeline->main_thread ? record_u64(timeline->main_thread) : NULL, "endTicks",
		has_drawn(launch) ? record_u64(launch_extent(launch).to) : NULL, "failed",
		launch_has_failed(launch), "cold",
		launch->window && field_true(launch->window->open, "cold"), "damagedWindow",
		launch->damaged_window, "thermal", thermal_of(launch), "marks",
		marks_json(&around->marks, launch->process->key, has_start ? origin.ticks : 0,
	                   &around->loss, origin.timebase));
}

static json_t *provenance_json(const struct measured_launch *launch)
{
	const struct process_periods *rows =
		periods_of(&launch->around->periods, launch->process->pid);
	const json_t *open = launch->window ? launch->window->open : NULL;
	return json_pack("{ss? ss* so* ss*}", "framework",
	                 framework_name(launch->by_instruments ? rows->framework
	                                                       : launch->timeline.framework),
	                 "measuredBy", launch->by_instruments ? "instruments" : NULL, "exited",
	                 has_exited(launch) ? json_true() : NULL, "until",
	                 field_text(open, "until"));
}

json_t *launch_record(const struct measured_launch *launch)
{
	const struct capture *capture = launch->around->capture;
	struct launch_origin origin = { capture->timebase,
		                        has_events(launch) ? launch_extent(launch).from : 0 };
	json_t *record = capture_stamp(capture, identity_json(launch)), *phases = json_object();
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		json_object_set_new(phases, phase_info[phase].key,
		                    phase_json(launch, phase, origin));
	json_object_set_new(record, "total",
	                    figure_json(&launch->measurement.total, origin, false));
	json_object_set_new(record, "phases", phases);
	json_object_set_new(record, "coverage", coverage_json(&launch->measurement));
	json_object_set_new(record, "sourceQuality", source_quality_json(launch));
	json_object_set_new(record, "gaps", gaps_json(launch, origin));
	json_object_update_new(record, circumstances_json(launch, origin));
	json_object_update_new(record, provenance_json(launch));
	return record;
}
