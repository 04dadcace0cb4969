/* What the metrics of each capture come to: series, runs, and windows to hold to budgets. */
#include <math.h>

#include "common/kdebug/thermal.h"
#include "extras/kdt-stats/judge.h"

#define MAX_START_SECONDS 10

/* A capture of metrics, opened. */
struct metric_watch {
	struct recording recording;
	const char *heat; /* its first thermal state, or NULL */
	json_t *origins;  /* for each app that is judged, what stands for it as a launch would */
	uint16_t scene;   /* the number of --scene; 0 if the input never has it */
};

/* Heat that was there at the start is the lab's. Later heat may be the build's own doing. */
static const char *first_thermal_state(struct recording *recording)
{
	const struct measurement *first = NULL;
	const struct metric_track *track = NULL;
	for (size_t i = 0; i < recording->tracks.count; i++)
		if (recording->tracks.items[i]->info->traits & METRIC_OF_HEAT)
			track = recording_track(recording, recording->tracks.items[i]->metric,
			                        NULL);
	recording_load(recording, track);
	array_foreach(const struct measurement, at, recording->measurements, recording->count)
		if (at->value >= 0 && at->value <= THERMAL_CRITICAL &&
		    (!first || at->time < first->time))
			first = at;
	if (first == NULL || first->time > MAX_START_SECONDS)
		return NULL;
	return thermal_name((enum thermal_level)first->value);
}

static json_t *origins_of(struct judge *judge, const struct metric_watch *watch)
{
	const struct metric_capture *capture = watch->recording.capture;
	const struct intern *texts = &judge->metrics.texts;
	json_auto_t *apps = recording_apps(&watch->recording);
	json_t *origins = json_array();
	for (size_t i = 0; i < json_array_size(apps); i++) {
		const char *app = json_string_value(json_array_get(apps, i));
		if (app && !options_select(&judge->options, app))
			continue;
		if (app && json_object_size(judge->options.apps))
			json_object_set_new(judge->metric_apps, app, json_true());
		json_t *origin = json_pack(
			"{sO sb s{so} ss? so so}", "app", json_array_get(apps, i), "cold",
			capture->cold, "sourceQuality", "preset",
			record_text(intern_text(texts, capture->preset)), "thermal", watch->heat,
			"version", record_text(intern_text(texts, capture->version)), "hostTime",
			figure_json(capture->host_time));
		json_array_append_new(origins, stamp_from(watch->recording.stamp, origin));
	}
	return origins;
}

/* To be judged, captures around a reconnection are one, and only the followed app's time counts. */
static void each_watch(struct judge *judge, bool judged,
                       void (*visit)(struct judge *, struct metric_watch *))
{
	for (size_t i = 0; i < judge->metrics.captures.count; i++) {
		const struct metric_capture *capture = judge->metrics.captures.items[i];
		if (judged && capture->is_sequel)
			continue;
		capture = judged && capture->whole ? capture->whole : capture;
		/* A try that failed before its first reading is a capture of nothing. */
		if (!capture->has_metric || (capture->cut && !capture->has_reading))
			continue;
		struct metric_watch watch;
		recording_open(&watch.recording, &judge->metrics, capture);
		watch.scene = (uint16_t)intern_find(&judge->metrics.scenes, judge->options.scene);
		watch.heat = first_thermal_state(&watch.recording);
		watch.origins = origins_of(judge, &watch);
		watch.recording.app_time_only = judged;
		if (json_array_size(watch.origins))
			visit(judge, &watch);
		json_decref(watch.origins);
		recording_close(&watch.recording);
	}
}

static void describe_watch(struct judge *judge, struct metric_watch *watch)
{
	struct recording *recording = &watch->recording;
	bool writes = !recording->capture->baseline && !judge->options.trend;
	for (size_t k = 0; k < recording->tracks.count; k++) {
		const struct metric_track *track = recording->tracks.items[k];
		if (track->app && !options_select(&judge->options, track->app))
			continue;
		json_auto_t *name = recording_name(recording, track);
		json_object_set_new(judge->names, json_string_value(name),
		                    record_text(track->unit));
		recording_load(recording, track);
		judge->repeats += recording->repeats;
		for (size_t i = 0; writes && i < recording->count;) {
			uint16_t scene = recording->measurements[i].scene;
			if (judge->options.scene == NULL || (scene && scene == watch->scene))
				record_emit(recording_series(recording, scene));
			i = recording_scene_end(recording, scene);
		}
	}
	for (size_t i = 0; i < json_array_size(watch->origins); i++)
		groups_note_keys(&judge->groups, json_array_get(watch->origins, i));
}

static void set_value(const struct stats_options *options, struct runs *runs, size_t run,
                      const struct figure *figure, struct metric_window window)
{
	runs->items[run].seconds = window.seconds;
	if (!budget_is_covered(figure, &window))
		return;
	column_set(columns_add(&runs->usable, figure->column), run,
	           window.description.of[figure->statistic]);
	/* Growth that began late shows only in the steepest part. */
	if (figure->statistic == STAT_SLOPE)
		column_set(columns_add(&runs->partial, figure->column), run,
		           window.description.slope_high);
	/* A pass through a scene is the same work however long it takes. A capture is not. */
	bool per_day = !options->scene && !options->allows_length && window.seconds > 0;
	if (figure->statistic == STAT_SUM)
		column_set(columns_add(&runs->partial, figure->column), run,
		           window.full_sum * (per_day ? DAY_SECONDS / window.seconds : 1));
}

/* The capture is one run of the app, or each of its passes through --scene is. */
static void add_runs(struct judge *judge, struct metric_watch *watch, const json_t *origin)
{
	const struct stats_options *options = &judge->options;
	struct recording *recording = &watch->recording;
	const struct metric_capture *capture = recording->capture;
	/* In a capture that was cut short, only a pass that another follows is a whole run. */
	bool is_cut = capture->cut && !capture->deaths && !metrics_has_unknown_exit(capture);
	AUTO_FREE LIST(uint32_t) passes = { 0 };
	for (uint32_t i = 0; watch->scene && i + is_cut < recording->passes.count; i++)
		if (recording->passes.items[i].scene == watch->scene)
			list_add(&passes, i);
	if (passes.count == 0 && is_cut)
		return;
	/* A capture that never reached the scene is a run with no value. */
	struct runs *runs = groups_add_pass(&judge->groups, origin, capture);
	size_t first = runs->count - 1, measured = options->scene ? passes.count : 1;
	for (size_t i = 1; i < passes.count; i++)
		groups_add_pass(&judge->groups, origin, capture);
	/* A capture counts its failed launches once, however many passes it has. */
	runs->items[first].failed = capture->failed > 0;
	list_foreach(struct figure, figure, &options->on) {
		const struct metric_track *track =
			recording_track(recording, figure->series, field_text(origin, "app"));
		if (track == NULL || !figure->is_metric)
			continue;
		json_object_set_new(judge->names, figure->series, record_text(track->unit));
		figure->experimental |= track->experimental;
		recording_load(recording, track);
		for (size_t i = 0; i < measured; i++)
			set_value(options, runs, first + i, figure,
			          passes.count ? recording_pass(recording, passes.items[i])
			                       : recording_whole(recording));
	}
	for (size_t i = 0; i < measured; i++) {
		struct run *run = &runs->items[first + i];
		uint32_t number =
			passes.count ? recording->passes.items[passes.items[i]].number : 0;
		run->profile = profiles_of_pass(&judge->profiles, origin, number, capture->baseline,
		                                run->seconds);
	}
}

/* A trace has the thermal state unasked, which does not make launches a capture of metrics. */
static bool is_only_launches(const struct recording *recording, const struct figure *figure)
{
	const struct metric_capture *capture = recording->capture;
	for (size_t i = 0; i < recording->tracks.count; i++)
		if (!(recording->tracks.items[i]->info->traits & METRIC_STATE) ||
		    recording->tracks.items[i]->info == figure->info)
			return false;
	return (capture->launches || capture->cut) && !capture->has_samples &&
	       recording->tracks.count;
}

static void run_watch(struct judge *judge, struct metric_watch *watch)
{
	bool is_run = false;
	list_foreach(const struct figure, figure, &judge->options.on)
		is_run |= !is_only_launches(&watch->recording, figure);
	list_foreach(const struct figure, budget, &judge->options.budgets)
		is_run |= !is_only_launches(&watch->recording, budget);
	for (size_t i = 0; is_run && i < json_array_size(watch->origins); i++)
		add_runs(judge, watch, json_array_get(watch->origins, i));
}

void gauges_describe(struct judge *judge)
{
	const struct stats_options *options = &judge->options;
	each_watch(judge, false, describe_watch);
	metrics_join(&judge->metrics);
	if (options->on_metric || (options->trend && options->budget_metric))
		each_watch(judge, true, run_watch);
	list_foreach(struct figure, figure, &options->on)
		if (figure->is_metric)
			figure->unit = field_text(judge->names, figure->series);
}

/* Whether it is of a trend's latest point. One that was cut short is no run, so its day tells. */
static bool is_latest(const struct groups *groups, const struct metric_capture *capture)
{
	list_foreach(const struct group, group, &groups->all)
		list_foreach(const struct run, run, &group->set.passes)
			if (run->capture == capture)
				return true;
	double day = floor(capture->host_time / DAY_SECONDS);
	return capture->cut && !(day < floor(groups->latest_time / DAY_SECONDS));
}

static void hold_track(struct judge *judge, struct metric_watch *watch, struct figure *budget,
                       const struct metric_track *track, const json_t *origin)
{
	struct recording *recording = &watch->recording;
	struct identity id = identity_of(&judge->options, origin, recording->capture->baseline);
	json_auto_t *subject = json_pack(
		"{ss? so so sb}", "app", track ? track->app : field_text(origin, "app"), "model",
		id.model, "by", id.by, "experimental", track && track->experimental);
	if (id.side != judge->options.held_side)
		return;
	bool by_scene = budget_scene(judge, budget) != NULL;
	recording_load(recording, by_scene && !watch->scene ? NULL : track);
	struct metric_window window =
		by_scene ? recording_scene(recording, watch->scene) : recording_whole(recording);
	budget_hold_window(judge, budget, recording, &window, watch->heat, subject);
}

static void hold_watch(struct judge *judge, struct metric_watch *watch)
{
	if (judge->options.trend && !is_latest(&judge->groups, watch->recording.capture))
		return;
	list_foreach(struct figure, budget, &judge->options.budgets) {
		if (!budget->is_metric || is_only_launches(&watch->recording, budget))
			continue;
		const struct metric_track *previous = NULL;
		for (size_t i = 0; i < json_array_size(watch->origins); i++) {
			const json_t *origin = json_array_get(watch->origins, i);
			const struct metric_track *track = recording_track(
				&watch->recording, budget->series, field_text(origin, "app"));
			/* The device's metrics are the same for every app. */
			if (track == NULL || track != previous)
				hold_track(judge, watch, budget, track, origin);
			previous = track;
		}
	}
}

void gauges_hold(struct judge *judge)
{
	if (judge->options.budget_metric)
		each_watch(judge, true, hold_watch);
}
