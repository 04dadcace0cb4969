/*
 * The OpenMetrics format, in the subset that Prometheus's textfile collector reads: gauges with
 * no timestamps, and no set of labels twice. What was not measured has no sample.
 */
#include <ctype.h>

#include "extras/kdt-report/format/format.h"

/* Their names, less "kdt_", and their help. */
static const char *const gauges[][2] = {
	{ "verdict", "1 for the verdict that a check has, and 0 for the others." },
	{ "change_ratio", "How far a comparison or a trend moved: 0.1 is +10%." },
	{ "budget_value", "What a budget is held against, in its unit." },
	{ "budget_limit", "The limit of a budget, in its unit." },
	{ "launch_median_seconds", "The median of a phase, a mark or the total." },
	{ "launch_runs", "The launches, warm-ups aside." },
	{ "launch_failed_runs", "The launches that failed." },
	{ "trend_latest", "The last point of a trend, in its unit." },
	{ "metric_median", "The median of a metric in its last capture, in its unit." },
	{ "metric_covered_ratio", "The share of that capture that has a value." },
};

/* The state: for each gauge, an object of its values by their labels. */
static json_t **samples_of(struct report *report, const char *gauge)
{
	size_t i = 0;
	while (strcmp(gauges[i][0], gauge) != 0)
		i++;
	return (json_t **)report->state + i;
}

/* Adds NAME="VALUE" to a list, unless the value is NULL or empty. */
static const char *labelled(const char *labels, const char *name, const char *value)
{
	struct buf text = { 0 };
	if (value == NULL || *value == '\0')
		return labels;
	for (; *value; value++)
		buf_printf(&text, "%s%c", strchr("\\\"", *value) ? "\\" : "", *value);
	return phrase_join(labels, ",", phrase("%s=\"%s\"", name, phrase_take(&text)));
}

/* Any other byte than a small letter or a digit becomes _XX, so two keys never share a name. */
static const char *name_of_label(const char *key)
{
	const char *name = "label_";
	for (const unsigned char *c = (const unsigned char *)key; *c; c++)
		name = phrase(islower(*c) || isdigit(*c) ? "%s%c" : "%s_%02x", name, *c);
	return name;
}

/* What tells the record's group from the others. */
static const char *labels_of(const json_t *record)
{
	const json_t *device = json_object_get(record, "device");
	const char *labels = labelled(NULL, "app", phrase_app(record, NULL));
	json_auto_t *own = json_object();
	labels = labelled(labels, "model",
	                  phrase_field(device, "model", phrase_field(record, "model", NULL)));
	labels = labelled(labels, "phone", phrase_phone(record));
	labels = labelled(labels, "cold", field_true(record, "cold") ? "true" : NULL);
	labels = labelled(labels, "side", phrase_field(record, "side", NULL));
	labels = labelled(labels, "scene", phrase_field(record, "scene", NULL));
	json_object_update(own, json_object_get(record, "labels"));
	json_object_update(own, json_object_get(record, "by"));
	const struct ranked_member *sorted = members_ranked(own, "");
	for (const struct ranked_member *label = sorted; label->name; label++)
		labels = labelled(labels, name_of_label(label->name),
		                  phrase_public(phrase_of(label->value)));
	return labels;
}

/* A later value with the same labels takes the place of an earlier one, and NaN removes it. */
static void set(struct report *report, const char *gauge, const char *labels, double value)
{
	json_t **samples = samples_of(report, gauge);
	if (*samples == NULL)
		*samples = json_object();
	if (isnan(value))
		json_object_del(*samples, labels ? labels : "");
	else
		json_object_set_new(*samples, labels ? labels : "", json_real(value));
}

/* Times are in seconds, so that a budget and a launch's median share an axis. */
static void set_in_unit(struct report *report, const char *gauge, const char *labels,
                        const char *unit, double value)
{
	bool in_ms = strcmp(unit, "ms") == 0;
	set(report, gauge, labelled(labels, "unit", in_ms ? "seconds" : unit),
	    in_ms ? value / 1000 : value);
}

static void set_verdict(struct report *report, const char *labels, enum verdict verdict)
{
	static const enum verdict states[] = { VERDICT_PASS, VERDICT_INCONCLUSIVE,
		                               VERDICT_REGRESSION };
	verdict = verdict == VERDICT_UNKNOWN ? VERDICT_INCONCLUSIVE : verdict;
	for (size_t i = 0; i < COUNT_OF(states); i++)
		set(report, "verdict", labelled(labels, "verdict", verdict_name(states[i])),
		    verdict == states[i]);
}

static void add_summary(struct report *report, const json_t *summary)
{
	const char *labels =
		labelled(labels_of(summary), "version", phrase_field(summary, "version", NULL));
	const struct ranked_member *marks =
		members_ranked(json_object_get(summary, "marks"), "median");
	for (size_t i = 0; i < PART_COUNT; i++)
		set(report, "launch_median_seconds", labelled(labels, "phase", part_key(i)),
		    field_number(part_of(summary, i), "median") / 1000);
	for (const struct ranked_member *mark = marks; mark->name; mark++)
		set(report, "launch_median_seconds",
		    labelled(labels, "mark", phrase("%s", mark->name)),
		    field_number(mark->value, "median") / 1000);
	set(report, "launch_runs", labels, field_number(summary, "runs"));
	set(report, "launch_failed_runs", labels, field_number(summary, "failed"));
}

static void add_check(struct report *report, const json_t *check)
{
	const json_t *latest = field_item(check, "points", field_count(check, "points") - 1);
	const char *labels = labelled(labels_of(check), "kind", phrase_field(check, "type", NULL));
	const char *unit = verdict_unit(check);
	labels = labelled(labels, "check", check_name(check));
	set_verdict(report, labels, verdict_of(check));
	set(report, "change_ratio", labels,
	    field_number(check_change(check), "shiftPercent") / 100);
	set_in_unit(report, "budget_value", labels, unit, field_number(check, "value"));
	set_in_unit(report, "budget_limit", labels, unit, field_number(check, "limit"));
	set_in_unit(report, "trend_latest", labels, unit, field_number(latest, "median"));
}

static void add_series(struct report *report, const json_t *series)
{
	const char *labels = labels_of(series), *unit = phrase_field(series, "unit", "");
	labels = labelled(labels, "metric", phrase_field(series, "metric", NULL));
	labels = labelled(labels, "scope", phrase_field(series, "scope", NULL));
	set_in_unit(report, "metric_median", labels, unit, field_number(series, "median"));
	set(report, "metric_covered_ratio", labels, field_number(series, "covered"));
}

/* Where the metrics came too, their capture has given its figures. Only a scene adds to them. */
static void on_result(struct report *report)
{
	const struct record *record = report->at->record;
	if (record->type == RECORD_SERIES &&
	    (!report->results->has_metrics || field_text(record->json, "scene")))
		add_series(report, record->json);
}

static void on_capture_over(struct report *report)
{
	for (size_t i = 0; i < report->at->activity->series_count; i++) {
		const struct series *series = report->at->activity->series[i];
		const struct metric_track *track = series->track;
		json_auto_t *whole =
			json_pack("{ss? ss? ss? ss? so so}", "metric", track->metric, "scope",
		                  track->scope, "app", track->app, "unit", track->unit, "median",
		                  figure_json(series->whole.description.of[STAT_MEDIAN]), "covered",
		                  figure_json(series->whole.covered));
		add_series(report, stamp_from(series->recording->stamp, whole));
	}
}

static void write_gauge(const char *name, const char *help, json_t *samples)
{
	const char *labels;
	json_t *value;
	if (json_object_size(samples))
		out_printf("# HELP kdt_%s %s\n# TYPE kdt_%s gauge\n", name, help, name);
	json_object_foreach(samples, labels, value)
		out_printf(*labels ? "kdt_%s{%s} %.15g\n" : "kdt_%s%s %.15g\n", name, labels,
		           json_real_value(value));
	json_decref(samples);
}

static void end(struct report *report)
{
	struct results *results = report->results;
	json_auto_t *checks = checks_ranked(results->checks);
	item_foreach(results_summaries(results), i, summary)
		add_summary(report, summary);
	/* From the best to the worst, so that of two checks with one name the worse stays. */
	for (size_t i = json_array_size(checks); i-- > 0;)
		add_check(report, json_array_get(checks, i));
	if (results->doubt)
		set_verdict(report, "kind=\"input\"", VERDICT_INCONCLUSIVE);
	for (size_t i = 0; i < COUNT_OF(gauges); i++)
		write_gauge(gauges[i][0], gauges[i][1], *samples_of(report, gauges[i][0]));
	out_printf("# EOF\n");
}

const struct report_format format_openmetrics = {
	.name = "openmetrics",
	.suffix = ".prom",
	.state_size = COUNT_OF(gauges) * sizeof(json_t *),
	.posted = true,
	.on[STEP_RESULT] = on_result,
	.on[STEP_CAPTURE_OVER] = on_capture_over,
	.on[STEP_END] = end,
};
