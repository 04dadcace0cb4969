#include "extras/kdt-stats/results/gauges.h"

#include "common/engine/recording.h"
#include "common/engine/statistics.h"
#include "extras/kdt-stats/results/budgets.h"

/* The number of --scene. The input may never use it. */
static uint16_t chosen_scene(const struct judge *judge)
{
	return (uint16_t)intern_find(&judge->metrics.scenes, judge->options->scene);
}

/* A new object that stands for the capture's share in an app, as a launch stands for itself. */
static json_t *origin_of(const struct recording *recording, json_t *app)
{
	const struct metric_capture *capture = recording->capture;
	return stamp_from(
		recording->stamp,
		json_pack("{sO sb so so}", "app", app, "cold", capture->cold, "version",
	                  record_text(intern_text(&recording->metrics->texts, capture->version)),
	                  "hostTime", figure_json(capture->host_time)));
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

static bool is_chosen(const struct judge *judge, const struct scene_pass *pass)
{
	return pass->scene && pass->scene == chosen_scene(judge);
}

static void set_value(struct runs *runs, size_t run, const struct figure_name *name,
                      struct metric_window window)
{
	runs->all[run].seconds = window.seconds;
	if (!budget_is_covered(&window))
		return;
	column_set(columns_add(&runs->usable, name_column(name)), run,
	           window.description.of[name->statistic]);
	if (name->statistic == STAT_SUM)
		column_set(columns_add(&runs->partial, name_column(name)), run, window.full_sum);
}

/* Sets the series for the capture's runs, which begin at that one. */
static void set_values(const struct judge *judge, const struct recording *recording,
                       struct runs *runs, size_t run, const struct figure_name *name)
{
	if (judge->options->scene == NULL)
		set_value(runs, run, name, recording_whole(recording));
	for (uint32_t i = 0; i < recording->scenes.count; i++)
		if (is_chosen(judge, &recording->scenes.passes[i]))
			set_value(runs, run++, name, recording_pass(recording, i));
}

static void add_runs(struct judge *judge, struct recording *recording, const json_t *origin)
{
	const struct stats_options *options = judge->options;
	const char *app = json_string_value(json_object_get(origin, "app"));
	struct runs *runs = NULL;
	size_t count = 0;
	for (size_t i = 0; i < recording->scenes.count; i++)
		count += is_chosen(judge, &recording->scenes.passes[i]);
	/* A capture that never reached the scene is a run with no value. */
	count = count ? count : 1;
	for (size_t i = 0; i < count; i++)
		runs = groups_add_pass(&judge->groups, origin, recording->capture->fingerprint,
		                       recording->capture->baseline);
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
}

static void describe_capture(struct judge *judge, struct recording *recording, const json_t *apps)
{
	for (size_t i = 0; i < recording->track_count; i++)
		describe_track(judge, recording, recording->tracks[i]);
	for (size_t i = 0; i < json_array_size(apps); i++) {
		json_t *origin = origin_of(recording, json_array_get(apps, i));
		judge_note_keys(judge, origin);
		if (options_on_metric(judge->options))
			add_runs(judge, recording, origin);
		json_decref(origin);
	}
}

static void hold_track(struct judge *judge, struct recording *recording, size_t index,
                       const struct metric_track *track, json_t *app)
{
	const struct stats_options *options = judge->options;
	json_t *origin = origin_of(recording, app);
	struct identity id = identity_of(options, origin, recording->capture->baseline);
	if (options_hold(options, id.side)) {
		recording_load(recording, options->scene && !chosen_scene(judge) ? NULL : track);
		struct metric_window window =
			options->scene ? recording_scene(recording, chosen_scene(judge))
				       : recording_whole(recording);
		json_t *subject =
			json_pack("{ss? sO sO sb}", "app",
		                  track ? track->app : json_string_value(app), "model", id.model,
		                  "by", id.by, "experimental", track && track->experimental);
		budgets_write(judge, index,
		              budget_of_metric(&options->budgets[index], &window,
		                               track ? track->unit : NULL,
		                               recording->capture->failed),
		              stamp_from(recording->stamp, subject), NULL);
	}
	identity_free(&id);
	json_decref(origin);
}

static void hold_capture(struct judge *judge, struct recording *recording, const json_t *apps)
{
	for (size_t i = 0; i < judge->options->budget_count; i++) {
		const struct figure_name *name = &judge->options->budgets[i].name;
		const struct metric_track *previous = NULL;
		for (size_t k = 0; name->is_metric && k < json_array_size(apps); k++) {
			json_t *app = json_array_get(apps, k);
			const struct metric_track *track =
				recording_track(recording, name->series, json_string_value(app));
			/* The device's metrics are the same for every app. */
			if (track == NULL || track != previous)
				hold_track(judge, recording, i, track, app);
			previous = track;
		}
	}
}

static void each_capture(struct judge *judge,
                         void (*visit)(struct judge *, struct recording *, const json_t *apps))
{
	for (size_t i = 0; i < judge->metrics.capture_count; i++) {
		struct recording recording;
		if (!judge->metrics.captures[i]->has_metric)
			continue;
		recording_open(&recording, &judge->metrics, judge->metrics.captures[i]);
		json_t *apps = recording_apps(&recording);
		visit(judge, &recording, apps);
		json_decref(apps);
		recording_close(&recording);
	}
}

void gauges_describe(struct judge *judge)
{
	each_capture(judge, describe_capture);
}

void gauges_hold(struct judge *judge)
{
	if (options_budget_metric(judge->options))
		each_capture(judge, hold_capture);
}
