#include "extras/kdt-report/content/verdict.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/stream/parts.h"
#include "extras/kdt-report/text/phrase.h"

#define MAX_VALUE 1e18 /* more cannot be drawn */

enum {
	MAX_NAMED = 5 /* points, in a line that lists some */
};

const char *trend_name(const json_t *trend)
{
	const char *name = phrase_field(trend, "name", "total");
	if (!field_is(trend, "stat", "median"))
		name = phrase_join(name, ":", phrase_field(trend, "stat", NULL));
	return name;
}

static const char *trend_title(const json_t *trend)
{
	const char *name = phrase_join(trend_name(trend), ", ", phrase_experimental(trend));
	if (json_array_size(json_object_get(trend, "points")) == 0 && !phrase_app(trend, NULL))
		return phrase("Trend of %s", name);
	return phrase("%s, trend of %s", group_title(trend), name);
}

const json_t *trend_worsening(const json_t *trend)
{
	const json_t *stated = json_object_get(trend, "worsening"),
		     *changes = json_object_get(trend, "changes");
	if (stated || verdict_of(trend) != VERDICT_REGRESSION)
		return json_is_object(stated) ? stated : NULL;
	return json_array_get(changes, json_array_size(changes) - 1);
}

static const char *first_blamed(const json_t *change)
{
	return phrase_field(json_array_get(json_object_get(change, "blame"), 0), "name", NULL);
}

const char *trend_result(const json_t *trend)
{
	const json_t *worsening = trend_worsening(trend);
	const char *text = verdict_word(trend);
	if (json_is_number(json_object_get(worsening, "shiftPercent")))
		phrase_list(&text, phrase_signed(worsening, "shiftPercent", 1, "%"));
	text = phrase_join(text, " ", field_is(worsening, "kind", "drift") ? "by drift" : NULL);
	text = phrase_join(text, " ", phrase_named("since", worsening, "at"));
	if (!field_is(trend, "key", "version"))
		phrase_list(&text, phrase_named("version", worsening, "version"));
	return phrase_join(text, ", in ", first_blamed(worsening));
}

static double value_of(const json_t *object, const char *key)
{
	double value;
	return field_real(object, key, &value) && fabs(value) < MAX_VALUE ? value : NAN;
}

static bool is_worse(const json_t *trend, const json_t *change)
{
	/* A rise from 0 has no percentage. */
	bool rose = value_of(change, "after") > value_of(change, "before");
	return rose != field_is(trend, "better", "higher");
}

struct plot trend_plot(const json_t *trend)
{
	const json_t *points = json_object_get(trend, "points");
	const json_t *changes = json_object_get(trend, "changes");
	struct plot_point *drawn = xcalloc(json_array_size(points) + 1, sizeof *drawn);
	double level = value_of(json_array_get(changes, 0), "before");
	const json_t *version = NULL;
	bool any = false;
	for (size_t i = 0, next = 0; i < json_array_size(points); i++) {
		const json_t *point = json_array_get(points, i),
			     *change = json_array_get(changes, next);
		if (json_equal(json_object_get(point, "at"), json_object_get(change, "at"))) {
			drawn[i].change = phrase_signed(change, "shiftPercent", 1, "%");
			drawn[i].worse = is_worse(trend, change);
			level = value_of(change, "after");
			next++;
		}
		drawn[i].at = phrase_field(point, "at", NO_VALUE);
		drawn[i].value = value_of(point, "median");
		drawn[i].level = level;
		if (field_text(point, "version") && !field_is(trend, "key", "version") &&
		    !json_equal(version, json_object_get(point, "version"))) {
			version = json_object_get(point, "version");
			drawn[i].version = phrase_of(version);
		}
		any |= !isnan(drawn[i].value);
	}
	return (struct plot){ .points = drawn,
		              .count = any ? json_array_size(points) : 0,
		              .unit = verdict_unit(trend) };
}

static const char *change_note(const json_t *trend, const json_t *change)
{
	const char *suspect = phase_name_in(trend, change, "suspect");
	const char *lab = phrase_items(json_object_get(change, "lab"), MAX_NAMED);
	const char *note = field_is(trend, "key", "version")
	                           ? NULL
	                           : phrase_named("version", change, "version");
	note = phrase_join(note, "; ", lab ? phrase("the lab's %s changed", lab) : NULL);
	note = phrase_join(note, "; ", first_blamed(change));
	note = phrase_join(
		note, "; thanks to ",
		phrase_field(json_array_get(json_object_get(change, "credit"), 0), "name", NULL));
	return phrase_join(note, "; ", suspect ? phrase("look at %s", suspect) : NULL);
}

static void show_changes(struct page *page, const json_t *trend)
{
	const json_t *changes = json_object_get(trend, "changes");
	const char *unit = verdict_unit(trend);
	struct table table = { .titles = { "<Change at", ">before", ">after", ">%", ">p", "~" } };
	for (size_t i = 0; i < json_array_size(changes); i++) {
		const json_t *change = json_array_get(changes, i);
		table_row(&table,
		          json_array_size(json_object_get(change, "lab")) ? TONE_WARN
		          : is_worse(trend, change)                       ? TONE_BAD
		                                                          : TONE_GOOD,
		          phrase_field(change, "at", NO_VALUE),
		          phrase_value(change, "before", unit), phrase_value(change, "after", unit),
		          phrase_signed(change, "shiftPercent", 1, "%"), phrase_p(change),
		          change_note(trend, change));
	}
	page_table(page, &table);
}

static bool is_outlier(const json_t *point)
{
	return field_true(point, "outlier");
}

static bool has_failures(const json_t *point)
{
	return value_of(point, "failed") > 0;
}

static bool has_no_value(const json_t *point)
{
	return isnan(value_of(point, "median"));
}

/* The latest few. */
static const char *points_that(const json_t *points, bool (*test)(const json_t *point))
{
	const char *list = NULL;
	size_t count = 0;
	for (size_t i = json_array_size(points); i-- > 0;)
		if (test(json_array_get(points, i)) && count++ < MAX_NAMED)
			list = phrase_join(phrase_field(json_array_get(points, i), "at", NO_VALUE),
			                   ", ", list);
	return count > MAX_NAMED ? phrase("%s, and %zu earlier", list, count - MAX_NAMED) : list;
}

static void show_points(struct page *page, const json_t *trend)
{
	const json_t *points = json_object_get(trend, "points");
	struct table table = { .titles = { "<At", ">n", ">median" } };
	page_line(page, "odd, but no change", TONE_QUIET, points_that(points, is_outlier));
	page_line(page, "failed runs", TONE_WARN, points_that(points, has_failures));
	page_line(page, "no usable run", TONE_WARN, points_that(points, has_no_value));
	for (size_t i = 0; page->all && i < json_array_size(points); i++) {
		const json_t *point = json_array_get(points, i);
		table_row(&table, TONE_PLAIN, phrase_field(point, "at", NO_VALUE),
		          phrase_field(point, "n", NO_VALUE),
		          phrase_value(point, "median", verdict_unit(trend)));
	}
	page_table(page, &table);
}

void trend_show(struct page *page, const json_t *trend, json_t *said)
{
	struct plot plot = trend_plot(trend);
	size_t count = json_array_size(json_object_get(trend, "points"));
	const char *key = phrase_field(trend, "key", "day");
	page_open(page, trend_title(trend), trend_result(trend), verdict_tone(trend), NULL);
	verdict_show(page, trend, said);
	verdict_show_warnings(page, trend, said);
	page_line(page, "points", TONE_QUIET,
	          phrase_join(phrase("%zu, each the median of one %s", count, key), "; ",
	                      phrase_origin(trend)));
	if (plot.count)
		page_plot(page, &plot);
	free((void *)plot.points);
	show_changes(page, trend);
	show_points(page, trend);
	page_close(page);
}
