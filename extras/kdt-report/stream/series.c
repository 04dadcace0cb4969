#include "extras/kdt-report/stream/series.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "common/schema/catalog.h"
#include "common/schema/metric_reason.h"
#include "common/schema/quality.h"
#include "extras/kdt-report/text/phrase.h"

/* A record may come this much later than its window says, and still follow the one before. */
#define JITTER_SECONDS 0.5

double metric_value(const json_t *metric)
{
	double value = NAN;
	if (quality_of(metric) == QUALITY_CANDIDATE || (quality_of(metric) == QUALITY_HOST_WINDOW))
		field_real(metric, "value", &value);
	return value;
}

bool metric_is_doubtful(const json_t *metric)
{
	double skipped;
	return field_real(metric, "skippedSlots", &skipped) && skipped > 0;
}

const char *metric_subject(const json_t *metric)
{
	const char *subject = phrase_field(metric, "app", NULL);
	subject = subject ? subject : phrase_named("pid", metric, "pid");
	return subject ? subject : "";
}

struct series *series_new(const json_t *metric, struct store *store)
{
	struct series *series = xcalloc(1, sizeof *series);
	series->metric = xstrdup(phrase_field(metric, "metric", ""));
	series->scope = xstrdup(phrase_field(metric, "scope", ""));
	series->unit = xstrdup(phrase_field(metric, "unit", ""));
	series->subject = xstrdup(metric_subject(metric));
	series->rate = strstr(series->unit, "/s") != NULL;
	series->state = strcmp(series->unit, "level") == 0;
	series->fresh = field_is(metric, "source", source_name(SOURCE_BATTERY))
	                        ? BATTERY_FRESH_SECONDS
	                        : FRESH_SECONDS;
	series->experimental = field_true(metric, "experimental");
	series->bytes = strcmp(series->unit, "bytes/s") == 0 ? 0 : NAN;
	series->point.to = series->valued_to = series->start = series->run_start = NAN;
	series->all.store = store;
	return series;
}

static bool is_named(const char *name, const json_t *metric, const char *key)
{
	const char *text = field_text(metric, key);
	/* Only a name with a backslash can differ from its phrase. */
	if (text && !strchr(name, '\\'))
		return strcmp(name, text) == 0;
	return strcmp(name, phrase_field(metric, key, "")) == 0;
}

bool series_fits(const struct series *series, const json_t *metric, const char *subject)
{
	if (strcmp(series->subject, subject) != 0 || !is_named(series->metric, metric, "metric") ||
	    !is_named(series->scope, metric, "scope") || !is_named(series->unit, metric, "unit"))
		return false;
	return series->count + series->doubtful == 0 || isnan(metric_value(metric)) ||
	       series->host_window == (quality_of(metric) == QUALITY_HOST_WINDOW);
}

/* Where the stretch of a value that came at `time` begins. */
static double stretch_start(const struct series *series, const json_t *metric, double time,
                            double window)
{
	double since = time - series->point.to;
	/* Nothing lies between the readings of two processes. */
	bool restarted = json_number_value(json_object_get(metric, "pid")) !=
	                 json_number_value(json_object_get(series->latest, "pid"));
	if (isnan(window))
		return since >= 0 && since <= series->fresh && !restarted ? series->point.to : time;
	if (since >= 0 && since <= window + (metric_is_doubtful(metric) ? 0 : JITTER_SECONDS))
		return series->point.to;
	return time - window;
}

/*
 * An unbroken run of values covers the sum of its windows, but no more than the host saw pass: so
 * neither uneven arrival nor a window from before the capture adds time that had no value.
 */
static void cover(struct series *series, const struct point *point, double window)
{
	if (isnan(series->run_start))
		series->run_start = point->from;
	double added = isnan(window) ? point->to - point->from : window;
	series->run_covered = fmax(series->run_covered, fmin(series->run_covered + added,
	                                                     point->to - series->run_start));
}

static void count_value(struct series *series, const json_t *metric, const struct point *point,
                        double window)
{
	int64_t delta;
	series->host_window = (quality_of(metric) == QUALITY_HOST_WINDOW);
	series->bytes +=
		field_i64(metric, "rawDelta", &delta) ? (double)delta : point->value * window;
	series->recent[(series->count + series->doubtful) % RECENT_POINTS] = *point;
	points_add(&series->all, point);
	if (point->doubtful) {
		series->doubtful++;
		return;
	}
	series->min = series->count ? fmin(series->min, point->value) : point->value;
	series->max = series->count ? fmax(series->max, point->value) : point->value;
	series->count++;
}

void series_add(struct series *series, json_t *metric, double time)
{
	struct point point = { time, time, metric_value(metric), metric_is_doubtful(metric) };
	double window = NAN;
	if (field_real(metric, "windowSeconds", &window) && window <= 0)
		window = NAN;
	series->gap = 0;
	if (isnan(point.value)) {
		series->absent++;
		/* A still screen has no frame rate, but it was watched. */
		if (field_is(metric, "reason", metric_reason_name(METRIC_IDLE)) && !isnan(window))
			series->covered += window;
		series->covered += series->run_covered;
		series->run_covered = 0;
		series->run_start = NAN;
	} else {
		point.from = stretch_start(series, metric, time, window);
		series->gap = fmax(0, point.from - series->valued_to);
		series->valued_to = time;
		count_value(series, metric, &point, window);
		if (!isnan(time))
			cover(series, &point, window);
	}
	series->start = fmin(series->start, point.from);
	series->steady = series->state && series->latest && series->gap <= 0 &&
	                 point.value == series->point.value;
	series->point = point;
	json_decref(series->latest);
	series->latest = json_incref(metric);
}

const char *series_quality(const struct series *series)
{
	return quality_name(series->host_window ? QUALITY_HOST_WINDOW : QUALITY_CANDIDATE);
}

double series_coverage(const struct series *series, double first, double last)
{
	double span = last - fmin(first, series->start);
	if (isnan(series->start) || !(span > 0))
		return NAN;
	return fmin(1, (series->covered + series->run_covered) / span);
}

void series_walk_all(const struct series *series, point_visit *visit, void *context)
{
	points_walk(&series->all, visit, context);
}

void series_walk_recent(const struct series *series, point_visit *visit, void *context)
{
	size_t end = series->count + series->doubtful;
	for (size_t i = end > RECENT_POINTS ? end - RECENT_POINTS : 0; i < end; i++)
		visit(context, &series->recent[i % RECENT_POINTS]);
}

void series_free(struct series *series)
{
	free(series->metric);
	free(series->scope);
	free(series->subject);
	free(series->unit);
	json_decref(series->latest);
	free(series);
}
