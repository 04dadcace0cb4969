#include "extras/kdt-stats/results/gauges.h"

#include <math.h>

#include "common/engine/recording.h"
#include "common/engine/statistics.h"
#include "common/kdebug/thermal.h"
#include "extras/kdt-stats/results/budgets.h"

#define DAY_SECONDS 86400
#define MAX_START_SECONDS 10

/* The number of --scene. The input may never use it. */
static uint16_t chosen_scene(const struct judge *judge)
{
	return (uint16_t)intern_find(&judge->metrics.scenes, judge->options->scene);
}

/* A new object that stands for the capture's share in an app, as a launch stands for itself. */
static json_t *origin_of(const struct recording *recording, json_t *app, const char *thermal)
{
	const struct metric_capture *capture = recording->capture;
	return stamp_from(
		recording->stamp,
		json_pack("{sO sb s{so} so so so}", "app", app, "cold", capture->cold,
	                  "sourceQuality", "preset",
	                  record_text(intern_text(&recording->metrics->texts, capture->preset)),
	                  "thermal", record_text(thermal), "version",
	                  record_text(intern_text(&recording->metrics->texts, capture->version)),
	                  "hostTime", figure_json(capture->host_time)));
}

/* Heat that was there at the start is the lab's. Later heat may be the build's own doing. */
static const char *first_thermal_state(struct recording *recording)
{
	const struct measurement *first = NULL;
	recording_load(recording, recording_track(recording, "thermal.state", NULL));
	for (const struct measurement *at = recording->measurements;
	     at < recording->measurements + recording->count; at++)
		if (at->value >= 0 && at->value <= THERMAL_CRITICAL &&
		    (first == NULL || at->time < first->time))
			first = at;
	return first && !(first->time > MAX_START_SECONDS)
	               ? thermal_name((enum thermal_level)first->value)
	               : NULL;
}

static void describe_track(struct judge *judge, struct recording *recording,
                           const struct metric_track *track)
{
	json_t *name = recording_name(recording, track);
	bool writes = !recording->capture->baseline && !judge->options->trend;
	json_object_set_new(judge->names, json_string_value(name), record_text(track->unit));
	recording_load(recording, track);
	judge->repeats += recording->repeats;
	for (size_t i = 0; writes && i < recording->count;) {
		uint16_t scene = recording->measurements[i].scene;
		if (judge->options->scene == NULL || (scene && scene == chosen_scene(judge)))
			record_emit(recording_series(recording, scene));
		i = recording_scene_end(recording, scene);
	}
	json_decref(name);
}

/* In a capture that was cut short, only a pass that another follows is a whole run. */
static bool is_whole(const struct recording *recording, size_t pass)
{
	const struct metric_capture *capture = recording->capture;
	return !capture->cut || pass + 1 < recording->scenes.count || capture->deaths ||
	       metrics_has_unknown_exit(capture);
}

static bool is_chosen(const struct judge *judge, const struct recording *recording, size_t pass)
{
	uint16_t scene = recording->scenes.passes[pass].scene;
	return scene && scene == chosen_scene(judge) && is_whole(recording, pass);
}

static void set_value(const struct stats_options *options, struct runs *runs, size_t run,
                      const struct figure_name *name, struct metric_window window)
{
	runs->all[run].seconds = window.seconds;
	if (!budget_is_covered(name, &window))
		return;
	column_set(columns_add(&runs->usable, name_column(name)), run,
	           window.description.of[name->statistic]);
	/* Growth that began late shows only in the steepest part. */
	if (name->statistic == STAT_SLOPE)
		column_set(columns_add(&runs->partial, name_column(name)), run,
		           window.description.slope_high);
	/* A pass through a scene is the same work however long it takes. A capture is not. */
	bool per_day = !options->scene && !options->allows_length && window.seconds > 0;
	if (name->statistic == STAT_SUM)
		column_set(columns_add(&runs->partial, name_column(name)), run,
		           window.full_sum * (per_day ? DAY_SECONDS / window.seconds : 1));
}

/* Sets the series for the capture's runs, which begin at that one. */
static void set_values(const struct judge *judge, const struct recording *recording,
                       struct runs *runs, size_t run, const struct figure_name *name)
{
	if (judge->options->scene == NULL)
		set_value(judge->options, runs, run, name, recording_whole(recording));
	for (uint32_t i = 0; i < recording->scenes.count; i++)
		if (is_chosen(judge, recording, i))
			set_value(judge->options, runs, run++, name, recording_pass(recording, i));
}

static void set_profiles(struct judge *judge, const struct recording *recording,
                         const json_t *origin, struct run *run)
{
	bool baseline = recording->capture->baseline;
	if (judge->options->scene == NULL)
		run->profile =
			profiles_of_pass(&judge->profiles, origin, 0, baseline, run->seconds);
	for (uint32_t i = 0; i < recording->scenes.count; i++) {
		if (!is_chosen(judge, recording, i))
			continue;
		run->profile = profiles_of_pass(&judge->profiles, origin,
		                                recording->scenes.passes[i].number, baseline,
		                                run->seconds);
		run++;
	}
}

static void add_runs(struct judge *judge, struct recording *recording, const json_t *origin)
{
	const struct stats_options *options = judge->options;
	const char *app = json_string_value(json_object_get(origin, "app"));
	struct runs *runs = NULL;
	size_t count = 0;
	for (size_t i = 0; i < recording->scenes.count; i++)
		count += is_chosen(judge, recording, i);
	if (count == 0 && !is_whole(recording, recording->scenes.count))
		return;
	/* A capture that never reached the scene is a run with no value. */
	count = count ? count : 1;
	for (size_t i = 0; i < count; i++) {
		runs = groups_add_pass(&judge->groups, origin, recording->capture->fingerprint,
		                       recording->capture->baseline);
		runs->all[runs->count - 1].capture = recording->capture;
	}
	/* A capture counts its failed launches once, however many passes it has. */
	runs->all[runs->count - count].failed = recording->capture->failed > 0;
	for (const struct figure_name *name = options->on; name < options->on + options->on_count;
	     name++) {
		const struct metric_track *track =
			name->is_metric ? recording_track(recording, name->series, app) : NULL;
		if (track == NULL)
			continue;
		json_object_set_new(judge->names, name->series, record_text(track->unit));
		if (track->experimental)
			json_object_set_new(judge->experimental, name->series, json_true());
		recording_load(recording, track);
		set_values(judge, recording, runs, runs->count - count, name);
	}
	set_profiles(judge, recording, origin, runs->all + runs->count - count);
}

static void describe_capture(struct judge *judge, struct recording *recording, const json_t *apps)
{
	for (size_t i = 0; i < recording->track_count; i++)
		if (recording->tracks[i]->app == NULL ||
		    options_select(judge->options, recording->tracks[i]->app))
			describe_track(judge, recording, recording->tracks[i]);
	const char *thermal = first_thermal_state(recording);
	for (size_t i = 0; i < json_array_size(apps); i++) {
		json_t *origin = origin_of(recording, json_array_get(apps, i), thermal);
		judge_note_keys(judge, origin);
		json_decref(origin);
	}
}

/* A trace has the thermal state unasked, which does not make a capture of launches one of metrics.
 */
static bool is_only_launches(const struct recording *recording, const struct figure_name *name)
{
	const struct metric_capture *capture = recording->capture;
	for (size_t i = 0; i < recording->track_count; i++)
		if (!(recording->tracks[i]->info->traits & METRIC_STATE) ||
		    recording->tracks[i]->info == name->info)
			return false;
	return (capture->launches || capture->cut) && !capture->has_samples &&
	       recording->track_count;
}

static void run_capture(struct judge *judge, struct recording *recording, const json_t *apps)
{
	const struct stats_options *options = judge->options;
	const char *thermal = first_thermal_state(recording);
	bool is_run = false;
	for (size_t i = 0; i < options->on_count; i++)
		is_run |= !is_only_launches(recording, &options->on[i]);
	for (size_t i = 0; i < options->budget_count; i++)
		is_run |= !is_only_launches(recording, &options->budgets[i].name);
	recording->app_time_only = true;
	for (size_t i = 0; is_run && i < json_array_size(apps); i++) {
		json_t *origin = origin_of(recording, json_array_get(apps, i), thermal);
		add_runs(judge, recording, origin);
		json_decref(origin);
	}
}

static void hold_track(struct judge *judge, struct recording *recording, size_t index,
                       const struct metric_track *track, json_t *app, const char *thermal)
{
	const struct stats_options *options = judge->options;
	const char *scene = budget_scene(judge, &options->budgets[index]);
	json_t *origin = origin_of(recording, app, thermal);
	struct identity id = identity_of(options, origin, recording->capture->baseline);
	if (options_hold(options, id.side)) {
		recording_load(recording, scene && !chosen_scene(judge) ? NULL : track);
		struct metric_window window =
			scene ? recording_scene(recording, chosen_scene(judge))
			      : recording_whole(recording);
		json_t *subject =
			json_pack("{ss? sO sO sb}", "app",
		                  track ? track->app : json_string_value(app), "model", id.model,
		                  "by", id.by, "experimental", track && track->experimental);
		budgets_of_capture(judge, index, recording, &window, thermal, subject);
	}
	identity_free(&id);
	json_decref(origin);
}

/* Whether it is of a trend's latest point. One that was cut short is no run, and goes by its day.
 */
static bool is_latest(const struct judge *judge, const struct metric_capture *capture)
{
	for (size_t i = 0; i < judge->groups.count; i++) {
		const struct runs *passes = &judge->groups.all[i]->set.passes;
		for (size_t k = 0; k < passes->count; k++)
			if (passes->all[k].capture == capture)
				return true;
	}
	return capture->cut && !(floor(capture->host_time / DAY_SECONDS) <
	                         floor(judge->groups.latest_time / DAY_SECONDS));
}

static void hold_capture(struct judge *judge, struct recording *recording, const json_t *apps)
{
	if (judge->options->trend && !is_latest(judge, recording->capture))
		return;
	const char *thermal = first_thermal_state(recording);
	recording->app_time_only = true;
	for (size_t i = 0; i < judge->options->budget_count; i++) {
		const struct figure_name *name = &judge->options->budgets[i].name;
		const struct metric_track *previous = NULL;
		bool holds = name->is_metric && !is_only_launches(recording, name);
		for (size_t k = 0; holds && k < json_array_size(apps); k++) {
			json_t *app = json_array_get(apps, k);
			const struct metric_track *track =
				recording_track(recording, name->series, json_string_value(app));
			/* The device's metrics are the same for every app. */
			if (track == NULL || track != previous)
				hold_track(judge, recording, i, track, app, thermal);
			previous = track;
		}
	}
}

static void each_capture(struct judge *judge, bool joined,
                         void (*visit)(struct judge *, struct recording *, const json_t *apps))
{
	for (size_t i = 0; i < judge->metrics.capture_count; i++) {
		struct recording recording;
		const struct metric_capture *capture = judge->metrics.captures[i];
		if (joined && capture->is_sequel)
			continue;
		capture = joined && capture->whole ? capture->whole : capture;
		/* A try that failed before its first reading is a capture of nothing. */
		if (!capture->has_metric || (capture->cut && !capture->has_reading))
			continue;
		recording_open(&recording, &judge->metrics, capture);
		json_t *apps = recording_apps(&recording);
		for (size_t k = json_array_size(apps); k-- > 0;) {
			const char *app = json_string_value(json_array_get(apps, k));
			if (app && !options_select(judge->options, app))
				json_array_remove(apps, k);
			else if (app && json_object_size(judge->options->apps))
				json_object_set_new(judge->metric_apps, app, json_true());
		}
		if (json_array_size(apps))
			visit(judge, &recording, apps);
		json_decref(apps);
		recording_close(&recording);
	}
}

void gauges_describe(struct judge *judge)
{
	const struct stats_options *options = judge->options;
	each_capture(judge, false, describe_capture);
	metrics_join(&judge->metrics);
	if (options->on_metric || (options->trend && options->budget_metric))
		each_capture(judge, true, run_capture);
}

void gauges_hold(struct judge *judge)
{
	if (judge->options->budget_metric)
		each_capture(judge, true, hold_capture);
}
