/* A measured launch as its record. Times within it count from its first boundary. */
#include <string.h>

#include "common/ndjson/field.h"
#include "kdt-phases/why.h"

#define MAX_GAPS_SHOWN 100

static const char *launch_app(const struct measured_launch *launch)
{
	const char *app = field_text(launch->window.open, "app");
	return app ? app : field_text(launch->target, "app");
}

static bool has_start(const struct measured_launch *launch)
{
	return launch->timeline.count || launch->by_instruments;
}

static bool has_drawn(const struct measured_launch *launch)
{
	return launch->by_instruments ? figure_has_value(&launch->figures[PHASE_INITIAL_FRAME])
	                              : launch->first[BOUNDARY_COMMIT] != NULL;
}

/* A gap may hold the first frame, if the main thread went on drawing after it. */
static bool may_have_drawn(const struct measured_launch *launch)
{
	for (const struct gap *gap = NULL; (gap = loss_next(&launch->around->loss, gap));)
		if (gap->ticks.to > launch_latest(launch) && gap->ticks.to <= launch->last_commit)
			return true;
	return has_drawn(launch);
}

/*
 * Whether its process ended by itself. The tap ends an app only after it has closed the window.
 * Outside its windows, an end after the first frame may be the user's doing.
 */
static bool has_exited(const struct measured_launch *launch)
{
	bool in_taps_window = launch->window.open && launch->process->pid != NO_PID &&
	                      !json_object_get(launch->around->capture->record, "file");
	return field_is(launch->close, "reason", "exited") ||
	       (launch->process->exited && (in_taps_window || !may_have_drawn(launch)));
}

/* Over its window, or else from its first boundary to its last in the order of the stream. */
static struct stream_counts counts_of(const struct measured_launch *launch)
{
	if (launch->window.open || launch->timeline.count == 0)
		return launch->window.counts;
	const struct boundary_event *first = launch->timeline.items, *last = first;
	list_foreach(const struct boundary_event, seen, &launch->timeline) {
		first = seen->counts.records < first->counts.records ? seen : first;
		last = seen->counts.records > last->counts.records ? seen : last;
	}
	struct stream_counts counts = last->counts;
	/* Without a first frame the launch has not ended, and a later drop may be the cause. */
	if (launch->first[BOUNDARY_COMMIT] == NULL)
		counts.drops = launch->around->loss.drops;
	counts.drops -= first->counts.drops;
	counts.markers -= first->counts.markers;
	counts.records -= first->counts.records - 1;
	for (enum boundary kind = 0; kind < BOUNDARY_COUNT; kind++)
		counts.boundaries[kind] -= first->counts.boundaries[kind];
	counts.boundaries[first->boundary]++;
	return counts;
}

static json_t *source_quality_json(const struct measured_launch *launch)
{
	const json_t *capture = launch->around->capture->record;
	bool from_tap = capture && !json_object_get(capture, "file");
	struct stream_counts counts = counts_of(launch);
	struct interval counted = launch->window.seen, life = launch->extent;
	json_t *rate = NULL;
	json_int_t unmarked = 0;
	if (!launch->window.open && launch->timeline.count)
		counted = (struct interval){ launch->timeline.items->ticks, launch_latest(launch) };
	if (launch->timebase.numer && counted.to > counted.from) {
		double seconds = timebase_seconds(launch->timebase, counted.to - counted.from);
		rate = record_rounded((double)counts.records / seconds, 0);
	}
	if (launch->first[BOUNDARY_EXEC] && launch->exec.ticks < life.from)
		life.from = launch->exec.ticks;
	for (const struct gap *gap = NULL; (gap = loss_next(&launch->around->loss, gap));)
		unmarked += gap->cause == GAP_UNMARKED && gap_overlaps(gap, life.from, life.to);
	return json_pack(
		"{so? so? so? so so?}", "lossFree",
		from_tap || counts.drops ? json_boolean(counts.drops == 0) : NULL,
		"deviceLostEventMarkerCount",
		launch->loss_checked ? json_integer(counts.markers) : NULL, "recordsPerSecond",
		rate, "preset", record_text(context_preset(launch->around)), "unmarkedGapCount",
		unmarked || launch->around->continuity_checked ? json_integer(unmarked) : NULL);
}

/* The count of each phase's begin and end events, on any thread at all. */
static json_t *audit_json(const struct measured_launch *launch)
{
	struct stream_counts counts = counts_of(launch);
	json_t *audit = json_object();
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		record_add(audit, "{s{sI sI}}", phase_info[phase].key, "begin",
		           (json_int_t)counts.boundaries[phase_ends[phase].begin], "end",
		           (json_int_t)counts.boundaries[phase_ends[phase].end]);
	return audit;
}

static json_t *start_ms(const struct measured_launch *launch, uint64_t ticks)
{
	uint64_t origin = launch->extent.from;
	if (ticks >= origin)
		return milliseconds(launch->timebase, ticks - origin);
	return record_rounded(timebase_seconds(launch->timebase, origin - ticks) * -1e3, 6);
}

static json_t *interval_json(const struct measured_launch *launch, struct interval ticks)
{
	bool whole = ticks.from > 0 && ticks.to < UINT64_MAX && ticks.from <= ticks.to;
	return json_pack("{so? so?}", "startMs", ticks.from ? start_ms(launch, ticks.from) : NULL,
	                 "ms",
	                 whole ? milliseconds(launch->timebase, ticks.to - ticks.from) : NULL);
}

static json_t *value_json(const struct measured_launch *launch, const struct phase_figure *figure)
{
	return figure_has_value(figure) ? milliseconds(launch->timebase, figure_ticks(figure))
	                                : json_null();
}

static json_t *figure_json(const struct measured_launch *launch, int index)
{
	const struct capture_context *around = launch->around;
	const struct phase_figure *figure = &launch->figures[index];
	bool has_value = figure_has_value(figure), is_phase = index != FIGURE_TOTAL;
	json_t *json =
		json_pack("{ss so ss*}", "quality", quality_name(figure->quality), "ms",
	                  value_json(launch, figure), "reason", launch_reason_name(figure->reason));
	if (is_phase && launch->timebase.numer && (has_value || figure->begin)) {
		uint64_t start = has_value ? figure->pieces.items->from : figure->begin->ticks;
		json_object_set_new(json, "startMs", start_ms(launch, start));
	}
	if (figure->quality == QUALITY_MISSING)
		json_object_set_new(json, "lossOverlap", json_boolean(figure->loss_overlap));
	if (has_value && (index == PHASE_SCENE_CREATION || figure->pieces.count > 1)) {
		json_t *pieces = json_array();
		list_foreach(const struct interval, piece, &figure->pieces)
			json_array_append_new(pieces, interval_json(launch, *piece));
		json_object_set_new(json, "pieces", pieces);
	}
	if (is_phase &&
	    (around->periods.count || field_is(around->capture->record, "file", "instruments")))
		json_object_set_new(json, "instrumentsMs",
		                    value_json(launch, &launch->by_rows[index]));
	return json;
}

static json_t *gaps_json(const struct measured_launch *launch)
{
	json_t *list = json_array();
	if (launch->timeline.count == 0 || launch->timebase.numer == 0)
		return list;
	for (const struct gap *gap = NULL; (gap = loss_next(&launch->around->loss, gap));) {
		if (json_array_size(list) < MAX_GAPS_SHOWN &&
		    gap_overlaps(gap, launch->extent.from, launch->extent.to)) {
			json_t *json = interval_json(launch, gap->ticks);
			record_add(json, "{ss}", "cause", gap_cause_names[gap->cause]);
			json_array_append_new(list, json);
		}
	}
	return list;
}

static json_t *identity_json(const struct measured_launch *launch)
{
	const struct traced_process *process = launch->process;
	const json_t *capture = launch->around->capture->record, *open = launch->window.open;
	const json_t *numbered = open ? open : launch->close;
	const char *name = process->name || !launch->rows ? process->name : launch->rows->name;
	bool controlled = launch->controlled || field_is(capture, "mode", "controlled-launch");
	double host_time = process->host_time;
	uint64_t run;
	bool has_run =
		field_u64(!numbered && launch->by_instruments ? capture : numbered, "run", &run);
	bool is_warmup =
		open ? field_true(open, "warmup") : has_run && run == 0 && !launch->by_instruments;
	field_real(open, "hostTime", &host_time);
	json_t *json = json_pack("{ss so so so so?}", "type", record_name(RECORD_LAUNCH), "app",
	                         record_text(launch_app(launch)), "version",
	                         field_ref(launch->target, "version"), "process", record_text(name),
	                         "pid", process->pid == NO_PID ? NULL : json_integer(process->pid));
	record_add(json, "{so? sb ss so so? so}", "run", has_run ? record_u64(run) : NULL, "warmup",
	           is_warmup, "mode", controlled ? "controlled-launch" : "passive-observation",
	           "closeReason", field_ref(launch->close, "reason"), "startTicks",
	           has_start(launch) ? record_u64(launch->extent.from) : NULL, "hostTime",
	           record_real(host_time));
	return capture_stamp(launch->around->capture, json);
}

static void add_circumstances(json_t *record, const struct measured_launch *launch)
{
	const json_t *open = launch->window.open;
	bool exited = has_exited(launch);
	bool failed =
		exited || (field_is(launch->close, "reason", "timeout") && !may_have_drawn(launch));
	enum framework framework =
		launch->by_instruments ? launch->rows->framework : launch->timeline.framework;
	/* A recording may go on for long after a launch whose frame it lacks. */
	struct interval ticks = launch->extent;
	if (!failed && !launch->by_instruments)
		ticks.to = launch_latest(launch);
	const char *thermal = has_start(launch) ? heat_worst(launch->around, ticks) : NULL;
	/* A mark counts from the launch's start, and a later boundary cannot stand in for that. */
	json_t *marks = marks_json(launch->around, launch->process->key,
	                           launch->start_known ? ticks.from : 0);
	record_add(record, "{so? so? sb sb sb}", "mainTid",
	           launch->main_thread ? record_u64(launch->main_thread) : NULL, "endTicks",
	           has_drawn(launch) ? record_u64(launch->extent.to) : NULL, "failed", failed,
	           "cold", field_true(open, "cold"), "damagedWindow", launch->damaged_window);
	record_add(record, "{ss? so ss? ss* so* ss*}", "thermal", thermal, "marks", marks,
	           "framework", framework_name(framework), "measuredBy",
	           launch->by_instruments ? "instruments" : NULL, "exited",
	           exited ? json_true() : NULL, "until", field_text(open, "until"));
}

static bool is_selected(struct launch_output *output, const struct measured_launch *launch)
{
	const char *app = launch_app(launch), *name = launch->process->name;
	/* A window whose app was never named may be a failed run, which must not vanish. */
	if (name == NULL && launch->window.open)
		name = field_text(launch->target, "process");
	output->unnamed += output->app && app == NULL;
	return (output->app == NULL || (app && strcmp(app, output->app) == 0)) &&
	       (output->process == NULL ||
	        (name && text_is_process(name, strlen(name), output->process)));
}

void launch_write(struct launch_output *output, const struct measured_launch *launch,
                  const struct why *why)
{
	if (!is_selected(output, launch))
		return;
	if (launch->timebase.numer == 0 && launch->process->log.count && !output->told_timebase) {
		complain(STATUS_INPUT, FILTER_NO_TIMEBASE);
		output->told_timebase = true;
	}
	json_t *record = identity_json(launch), *phases = json_object();
	int measured = 0;
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		json_object_set_new(phases, phase_info[phase].key, figure_json(launch, phase));
		measured += figure_has_value(&launch->figures[phase]);
	}
	record_add(record, "{so so s{si sb} so so}", "total", figure_json(launch, FIGURE_TOTAL),
	           "phases", phases, "coverage", "measured", measured, "requiredComplete",
	           required_measured(launch->figures), "sourceQuality", source_quality_json(launch),
	           "gaps", gaps_json(launch));
	add_circumstances(record, launch);
	if (output->audit)
		json_object_set_new(record, "audit", audit_json(launch));
	if (why && (launch->timeline.count || !launch->by_instruments))
		json_object_set_new(record, "why", why_json(why, launch));
	if (launch->window.open) {
		output->failed += field_true(record, "failed");
		output->succeeded += !field_true(record, "failed") && !field_true(record, "warmup");
	}
	output->written++;
	record_emit(record);
}
