#include "extras/kdt-report/content/overview.h"

#include <math.h>
#include <string.h>

#include "common/ndjson/field.h"
#include "common/schema/metric_reason.h"
#include "extras/kdt-report/content/happenings.h"
#include "extras/kdt-report/page/chart.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	SPARKLINE_WIDTH = 44
};

const char *overview_quality(const struct series *series)
{
	const char *quality = quality_name(series->quality == QUALITY_UNKNOWN ? QUALITY_MISSING
	                                                                      : series->quality);
	if (isnan(series->point.value))
		return phrase_join(quality, ": ", series->reason);
	if (series->point.doubtful)
		return phrase("%s, after skipped slots (%u)", quality, series->skipped_slots);
	return quality;
}

static const char *value_cell(const struct series *series, bool known, double value)
{
	return known ? phrase_scaled(value, series->unit) : NO_VALUE;
}

static void add_heading(struct table *table, const struct activity *activity, size_t index)
{
	const char *heading = activity_heading(activity, index);
	if (heading)
		table_heading(table, heading);
}

static void add_statistics(struct table *table, const struct series *series)
{
	double median = series->whole.description.of[STAT_MEDIAN];
	bool summed = !isnan(series->bytes) && series->count + series->doubtful > 0;
	const char *note = series->absent ? phrase("%zu null", series->absent) : NULL;
	/* With no value at all, the reader needs to know why. */
	if (series->count + series->doubtful == 0)
		note = phrase_join(note, ": ", metric_reason_words(series->reason));
	if (series->doubtful)
		phrase_list(&note, phrase("%zu after skipped slots", series->doubtful));
	if (series->host_timed && series->host_timed < series->values)
		phrase_list(&note, phrase("%zu timed by the host", series->host_timed));
	table_row(table, TONE_PLAIN, series->metric, phrase("%zu", series->count),
	          value_cell(series, series->count, series->min),
	          value_cell(series, series->count, median),
	          value_cell(series, series->count, series->max),
	          summed                                 ? phrase_scaled(series->bytes, "bytes")
	          : strcmp(series->unit, "bytes/s") == 0 ? NO_VALUE
	                                                 : NULL,
	          phrase_share(series->whole.covered), note);
}

static void show_statistics(struct page *page, const struct activity *activity)
{
	struct table table = { .titles = { "<Metric", ">n", ">min", ">median", ">max", ">total",
		                           ">covered", "~" } };
	bool doubtful = false;
	for (size_t i = 0; i < activity->series_count; i++) {
		add_heading(&table, activity, i);
		add_statistics(&table, activity->series[i]);
		doubtful |= activity->series[i]->doubtful > 0;
	}
	page_table(page, &table);
	if (doubtful)
		page_line(page, "after skipped slots", TONE_QUIET,
		          "may hold a stall's bytes, so counted in total and covered only");
}

static void show_time_axis(struct page *page, const struct activity *activity)
{
	struct axis time = { activity->first, activity->last };
	struct table table = { .titles = { "<Over time", ">peak", "#" },
		               .unit = "s",
		               .axis = time };
	if (!(time.to > time.from))
		return;
	if (page->graphic)
		happenings_add_lanes(&table, &activity->timeline);
	else
		table.titles[2] = phrase("#%.0f s to %.0f s", time.from, time.to);
	for (size_t i = 0; i < activity->series_count; i++) {
		const struct series *series = activity->series[i];
		add_heading(&table, activity, i);
		table_row(&table, TONE_PLAIN, series->metric,
		          value_cell(series, series->count, series->max),
		          page->graphic
		                  ? NULL
		                  : chart_sparkline(series, time, SPARKLINE_WIDTH, series_walk_all))
			->series = series;
	}
	page_table(page, &table);
}

static const char *capture_details(const struct activity *activity)
{
	const char *list = phrase_origin(activity->origin);
	const char *date = phrase_date(activity->zero);
	phrase_list(&list, date ? phrase("began %s", date) : NULL);
	return list;
}

void overview_show(struct page *page, const struct activity *activity, bool events)
{
	double span = activity->last - activity->first;
	if (activity->series_count == 0 &&
	    !(events && (activity->timeline.count || activity->timeline.lane_count)))
		return;
	page_open(page, "Summary of the capture", span > 0 ? phrase("%.1f s", span) : NULL,
	          TONE_STRONG, capture_details(activity));
	/* In plain text each value has had its line, and ASCII draws a poor curve. */
	if (page->unicode || page->graphic)
		show_time_axis(page, activity);
	show_statistics(page, activity);
	if (events)
		happenings_show(page, &activity->timeline);
	page_close(page);
}

void overview_show_trouble(struct page *page, const struct activity *activity)
{
	const struct notice_counts *trouble = &activity->trouble;
	struct table table = { .titles = { "<What", ">times" } };
	bool broken = false;
	if (trouble->count == 0)
		return;
	for (size_t i = 0; i < trouble->count; i++) {
		table_row(&table, trouble->kinds[i].tone, trouble->kinds[i].kind,
		          phrase("%zu", trouble->kinds[i].count));
		broken |= trouble->kinds[i].tone == TONE_BAD;
	}
	page_open(page, "Trouble in the capture", broken ? "incomplete" : NULL, TONE_BAD,
	          capture_details(activity));
	page_table(page, &table);
	page_close(page);
}

void phone_show(struct page *page, const json_t *checks)
{
	struct table table = { .titles = { "<Step", "<result", "<Detail" } };
	size_t failed = 0;
	if (json_array_size(checks) == 0)
		return;
	for (size_t i = 0; i < json_array_size(checks); i++) {
		const json_t *check = json_array_get(checks, i);
		bool ok = field_true(check, "ok");
		table_row(&table, ok ? TONE_PLAIN : TONE_BAD, phrase_field(check, "step", NO_VALUE),
		          ok ? "ok" : "FAILED", phrase_field(check, "detail", NULL));
		failed += !ok;
	}
	page_open(page, "Check of the phone", failed ? phrase("%zu failed", failed) : "ok",
	          failed ? TONE_BAD : TONE_GOOD, NULL);
	page_table(page, &table);
	page_close(page);
}
