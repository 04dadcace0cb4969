/*
 * The OpenMetrics format, in the subset that Prometheus's textfile collector reads: gauges with
 * no timestamps, and no set of labels twice. What was not measured has no sample.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/out.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/content/content.h"
#include "extras/kdt-report/format/format.h"
#include "extras/kdt-report/model/parts.h"
#include "extras/kdt-report/text/phrase.h"

enum gauge {
	GAUGE_VERDICT,
	GAUGE_CHANGE,
	GAUGE_BUDGET_VALUE,
	GAUGE_BUDGET_LIMIT,
	GAUGE_LAUNCH,
	GAUGE_RUNS,
	GAUGE_FAILED,
	GAUGE_TREND,
	GAUGE_METRIC,
	GAUGE_COVERED,
	GAUGE_COUNT,
};

static const char *const gauges[GAUGE_COUNT][2] = {
	[GAUGE_VERDICT] = { "kdt_verdict",
	                    "1 for the verdict that a check has, and 0 for the others." },
	[GAUGE_CHANGE] = { "kdt_change_ratio",
	                   "How far a comparison or a trend moved: 0.1 is +10%." },
	[GAUGE_BUDGET_VALUE] = { "kdt_budget_value",
	                         "What a budget is held against, in its unit." },
	[GAUGE_BUDGET_LIMIT] = { "kdt_budget_limit", "The limit of a budget, in its unit." },
	[GAUGE_LAUNCH] = { "kdt_launch_median_seconds",
	                   "The median of a phase, a mark or the total." },
	[GAUGE_RUNS] = { "kdt_launch_runs", "The launches, warm-ups aside." },
	[GAUGE_FAILED] = { "kdt_launch_failed_runs", "The launches that failed." },
	[GAUGE_TREND] = { "kdt_trend_latest", "The last point of a trend, in its unit." },
	[GAUGE_METRIC] = { "kdt_metric_median",
	                   "The median of a metric in its last capture, in its unit." },
	[GAUGE_COVERED] = { "kdt_metric_covered_ratio",
	                    "The share of that capture that has a value." },
};

/* The state is an object: for each gauge's name, its values by their labels. */
static json_t *samples_of(struct report *report, enum gauge gauge)
{
	return json_object_get(report->state, gauges[gauge][0]);
}

static void begin(struct report *report)
{
	report->state = json_object();
	for (size_t i = 0; i < GAUGE_COUNT; i++)
		json_object_set_new(report->state, gauges[i][0], json_object());
}

/* Adds NAME="VALUE" to a list, unless the value is NULL or empty. */
static const char *labelled(const char *labels, const char *name, const char *value)
{
	struct buf text = { 0 };
	if (value == NULL || *value == '\0')
		return labels;
	for (; *value; value++)
		buf_printf(&text, "%s%c", strchr("\\\"", *value) ? "\\" : "", *value);
	labels = phrase_join(labels, ",", phrase("%s=\"%s\"", name, text.data));
	buf_free(&text);
	return labels;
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
	json_t *own = json_object();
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
	json_decref(own);
	return labels;
}

/* A later value with the same labels takes the place of an earlier one. */
static void set(struct report *report, enum gauge gauge, const char *labels, const json_t *object,
                const char *key, double divisor)
{
	double value;
	if (field_real(object, key, &value))
		json_object_set_new(samples_of(report, gauge), labels ? labels : "",
		                    json_real(value / divisor));
	else
		json_object_del(samples_of(report, gauge), labels ? labels : "");
}

/* Times are in seconds, so that a budget and a launch's median share an axis. */
static void set_in_unit(struct report *report, enum gauge gauge, const char *labels,
                        const char *unit, const json_t *object, const char *key)
{
	bool in_ms = strcmp(unit, "ms") == 0;
	set(report, gauge, labelled(labels, "unit", in_ms ? "seconds" : unit), object, key,
	    in_ms ? 1000 : 1);
}

static void set_verdict(struct report *report, const char *labels, enum verdict verdict)
{
	static const enum verdict states[] = { VERDICT_PASS, VERDICT_INCONCLUSIVE,
		                               VERDICT_REGRESSION };
	verdict = verdict == VERDICT_UNKNOWN ? VERDICT_INCONCLUSIVE : verdict;
	for (size_t i = 0; i < COUNT_OF(states); i++)
		json_object_set_new(samples_of(report, GAUGE_VERDICT),
		                    labelled(labels, "verdict", verdict_name(states[i])),
		                    json_real(verdict == states[i]));
}

static void add_summary(struct report *report, const json_t *summary)
{
	const char *labels =
		labelled(labels_of(summary), "version", phrase_field(summary, "version", NULL));
	const struct ranked_member *marks =
		members_ranked(json_object_get(summary, "marks"), "median");
	for (size_t i = 0; i < PART_COUNT; i++)
		set(report, GAUGE_LAUNCH, labelled(labels, "phase", part_key(i)),
		    part_of(summary, i), "median", 1000);
	for (const struct ranked_member *mark = marks; mark->name; mark++)
		set(report, GAUGE_LAUNCH, labelled(labels, "mark", phrase("%s", mark->name)),
		    mark->value, "median", 1000);
	set(report, GAUGE_RUNS, labels, summary, "runs", 1);
	set(report, GAUGE_FAILED, labels, summary, "failed", 1);
}

static void add_check(struct report *report, const json_t *check)
{
	const json_t *points = json_object_get(check, "points");
	const char *labels = labelled(labels_of(check), "kind", phrase_field(check, "type", NULL));
	labels = labelled(labels, "check", check_name(check));
	set_verdict(report, labels, verdict_of(check));
	set(report, GAUGE_CHANGE, labels, check_change(check), "shiftPercent", 100);
	const char *unit = verdict_unit(check);
	set_in_unit(report, GAUGE_BUDGET_VALUE, labels, unit, check, "value");
	set_in_unit(report, GAUGE_BUDGET_LIMIT, labels, unit, check, "limit");
	set_in_unit(report, GAUGE_TREND, labels, unit,
	            json_array_get(points, json_array_size(points) - 1), "median");
}

static void add_series(struct report *report, const json_t *series)
{
	static const char *const keys[] = { "metric", "scope" };
	const char *labels = labels_of(series);
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		labels = labelled(labels, keys[i], phrase_field(series, keys[i], NULL));
	set_in_unit(report, GAUGE_METRIC, labels, phrase_field(series, "unit", ""), series,
	            "median");
	set(report, GAUGE_COVERED, labels, series, "covered", 1);
}

/* Where the metrics came too, their capture has given its figures, and only a scene adds to them.
 */
static void on_result(struct report *report, const struct record *record)
{
	if (record->type == RECORD_SERIES &&
	    (!report->results->has_metrics || field_text(record->json, "scene")))
		add_series(report, record->json);
}

static void capture_over(struct report *report)
{
	for (size_t i = 0; i < report->activity->series_count; i++) {
		const struct series *series = report->activity->series[i];
		const struct metric_track *track = series->track;
		json_t *whole =
			json_pack("{ss? ss? ss? ss? so so}", "metric", track->metric, "scope",
		                  track->scope, "app", track->app, "unit", track->unit, "median",
		                  figure_json(series->whole.description.of[STAT_MEDIAN]), "covered",
		                  figure_json(series->whole.covered));
		add_series(report, stamp_from(series->recording->stamp, whole));
		json_decref(whole);
	}
}

static void write_gauge(struct report *report, enum gauge gauge)
{
	const char *name = gauges[gauge][0], *labels;
	json_t *value;
	if (json_object_size(samples_of(report, gauge)))
		out_printf("# HELP %s %s\n# TYPE %s gauge\n", name, gauges[gauge][1], name);
	json_object_foreach(samples_of(report, gauge), labels, value)
		out_printf(*labels ? "%s{%s} %.15g\n" : "%s%s %.15g\n", name, labels,
		           json_real_value(value));
}

static void end(struct report *report)
{
	struct results *results = report->results;
	json_t *checks = checks_ranked(results->checks);
	const json_t *summaries = results_summaries(results);
	for (size_t i = 0; i < json_array_size(summaries); i++)
		add_summary(report, json_array_get(summaries, i));
	/* From the best to the worst, so that of two checks with one name the worse stays. */
	for (size_t i = json_array_size(checks); i-- > 0;)
		add_check(report, json_array_get(checks, i));
	if (results->doubt)
		set_verdict(report, "kind=\"input\"", VERDICT_INCONCLUSIVE);
	for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++)
		write_gauge(report, gauge);
	out_printf("# EOF\n");
	json_decref(checks);
	json_decref(report->state);
}

const struct report_format format_openmetrics = {
	.name = "openmetrics",
	.suffix = ".prom",
	.posted = true,
	.begin = begin,
	.result = on_result,
	.capture_over = capture_over,
	.end = end,
};
