#include "extras/kdt-report/content/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/kdebug/thermal.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/content/verdict.h"
#include "extras/kdt-report/stream/parts.h"
#include "extras/kdt-report/text/phrase.h"

static void draw_values(struct table *table, const json_t *values, enum shape_kind kind)
{
	double ms;
	for (size_t i = 0; i < json_array_size(values); i++)
		if (value_real(json_array_get(values, i), &ms))
			table_point(table, kind, ms);
}

static void runs_draw(struct table *table, const json_t *series)
{
	double median, least, most;
	/* With no runs to draw, their range gives the median its place. */
	if (!json_is_array(json_object_get(series, "values")) &&
	    field_real(series, "min", &least) && field_real(series, "max", &most))
		table_shape(table, SHAPE_INTERVAL, least, most);
	draw_values(table, json_object_get(series, "values"), SHAPE_RUN);
	draw_values(table, json_object_get(series, "partial"), SHAPE_DOUBTFUL_RUN);
	if (field_real(series, "median", &median))
		table_point(table, SHAPE_MEDIAN, median);
}

static const char *left_out(const json_t *series)
{
	const json_t *values = json_object_get(series, "values");
	size_t partial = json_array_size(json_object_get(series, "partial")), absent = 0;
	for (size_t i = 0; i < json_array_size(values); i++)
		absent += !json_is_number(json_array_get(values, i));
	absent -= partial <= absent ? partial : 0; /* those are null among the values */
	const char *text = partial ? phrase("%zu partial (hollow)", partial) : NULL;
	phrase_list(&text, absent ? phrase("%zu not usable", absent) : NULL);
	return json_is_array(values) ? text : "the runs are not listed";
}

static const char *median_cell(const json_t *series, const char *unit)
{
	double median;
	if (strcmp(unit, "ms") != 0 && field_real(series, "median", &median))
		return phrase_scaled(median, unit);
	return json_object_get(series, "median") ? phrase_ms(series, "median") : NULL;
}

void runs_show(struct page *page, const char *title, const char *unit, const json_t *named_series)
{
	struct table table = { .titles = { phrase("<%s", title), ">median", "#", "~" },
		               .unit = unit,
		               .floating = true };
	const char *name;
	json_t *series;
	json_object_foreach((json_t *)named_series, name, series) {
		table_row(&table, TONE_PLAIN, name, median_cell(series, unit), NULL,
		          left_out(series));
		runs_draw(&table, series);
	}
	double margin = (table.axis.to - table.axis.from) / 25;
	table.axis = (struct axis){ table.axis.from - margin, table.axis.to + margin };
	page_table(page, &table);
}

bool runs_interval(const json_t *object, const char *key, struct axis *interval)
{
	const json_t *ends = json_object_get(object, key);
	return value_real(json_array_get(ends, 0), &interval->from) &&
	       value_real(json_array_get(ends, 1), &interval->to);
}

enum {
	MAX_STATES = 4,
	MAX_LISTED_RUNS = 40,
};

static double number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static const char *summary_title(const json_t *summary)
{
	const char *side = phrase_field(summary, "side", NULL);
	return side ? phrase("%s (%s)", group_title(summary), side) : group_title(summary);
}

static void add_series(struct table *table, const struct page *page, const char *name,
                       const json_t *series, bool total)
{
	bool measured = json_is_number(json_object_get(series, "median"));
	const char *note = measured ? NULL : phrase_quality(series);
	if (total && number(series, "outlierCount") > 0)
		note = phrase_count(number(series, "outlierCount"), "outlier");
	table_row(table,
	          part_is_hidden(series, false) ? TONE_QUIET
	          : !measured                   ? TONE_WARN
	          : total                       ? TONE_STRONG
	                                        : TONE_PLAIN,
	          name, phrase_field(series, "n", NO_VALUE), phrase_ms(series, "median"),
	          json_object_get(series, "mad") ? phrase_ms(series, "mad") : NULL,
	          phrase_ms(series, "min"), NULL, phrase_ms(series, "max"), note);
	if (page->graphic)
		runs_draw(table, series);
}

static void show_table(struct page *page, const json_t *summary)
{
	struct table table = { .titles = { "<Phase, in ms", ">n", ">median", ">MAD", ">min", "#",
		                           ">max", "~" } };
	struct ranked_member *marks = members_sorted(json_object_get(summary, "marks"), "median");
	for (size_t i = 0; i < PART_COUNT; i++)
		if (!part_is_hidden(part_of(summary, i), page->all) &&
		    (page->all || part_is_dyld(i) || !launch_is_of_tool(summary)))
			add_series(&table, page, part_name_in(summary, i), part_of(summary, i),
			           i == PART_TOTAL);
	for (struct ranked_member *mark = marks; mark->name; mark++)
		add_series(&table, page, phrase("Until the mark %s", mark->name), mark->value,
		           false);
	free(marks);
	page_table(page, &table);
}

static const char *share_of(const json_t *summary, const char *key, const char *what)
{
	double share;
	return field_real(summary, key, &share)
	               ? phrase("%s in %s of runs", what, phrase_share(share))
	               : NULL;
}

static const char *record_losses(const json_t *summary)
{
	const char *text = NULL;
	if (number(summary, "lossMarkerRate") > 0)
		text = share_of(summary, "lossMarkerRate", "loss markers");
	if (number(summary, "unmarkedGapRuns") > 0)
		text = phrase_join(text, "; ",
		                   phrase("unmarked gaps in %s",
		                          phrase_count(number(summary, "unmarkedGapRuns"), "run")));
	if (number(summary, "hostDropRate") > 0)
		text = phrase_join(text, "; ",
		                   share_of(summary, "hostDropRate", "drops on the host"));
	return text;
}

static const char *summary_losses(const json_t *summary)
{
	double failed = number(summary, "failed");
	double other = number(summary, "runs") - number(part_of(summary, PART_TOTAL), "n") - failed;
	const char *text = failed > 0 ? phrase("%.0f failed", failed) : NULL;
	if (other > 0)
		phrase_list(&text, phrase("%.0f with a partial or missing total", other));
	return phrase_join(text, "; ", record_losses(summary));
}

static const char *summary_thermal(const json_t *summary, bool *hot)
{
	const char *states = phrase_items(json_object_get(summary, "thermal"), MAX_STATES);
	*hot = states && strcmp(states, thermal_name(THERMAL_NOMINAL)) != 0;
	return states;
}

static void show_trust(struct page *page, const json_t *summary)
{
	double complete = 1, marked;
	const char *loss = record_losses(summary);
	enum tone tone = loss ? TONE_WARN : TONE_PLAIN;
	bool checked = field_real(summary, "lossMarkerRate", &marked), hot;
	if (!checked || marked <= 0)
		loss = phrase_join(checked ? "no loss marker seen" : "device loss not checked",
		                   "; ", loss);
	if (field_true(json_object_get(summary, "lossVersusLoad"), "rises"))
		loss = phrase("%s; loss rises with records per second", loss);
	field_real(summary, "requiredCompleteRate", &complete);
	page_line(page, "coverage", complete < 1 ? TONE_WARN : TONE_PLAIN,
	          share_of(summary, "requiredCompleteRate", "all required phases"));
	page_line(page, "source quality", tone, loss);
	const char *states = summary_thermal(summary, &hot);
	page_line(page, "thermal state", hot ? TONE_WARN : TONE_PLAIN, states);
	if (number(summary, "failed") > 0)
		page_line(page, "failed", TONE_BAD,
		          phrase("in %s the app hung, or ended by itself",
		                 phrase_count(number(summary, "failed"), "run")));
}

static const char *details(const json_t *summary)
{
	const char *list = NULL;
	double count;
	if (field_real(summary, "runs", &count))
		list = phrase_count(count, "run");
	if (field_real(summary, "warmups", &count) && count > 0)
		phrase_list(&list, phrase("%s left out", phrase_count(count, "warm-up")));
	phrase_list(&list, phrase_named("version", summary, "version"));
	phrase_list(&list, phrase_origin(summary));
	return list;
}

/* On a page with no dots for them. */
static const char *run_totals(const json_t *total)
{
	const json_t *values = json_object_get(total, "values");
	const char *list = NULL;
	double ms;
	for (size_t i = 0;
	     i < json_array_size(values) && json_array_size(values) <= MAX_LISTED_RUNS; i++)
		list = phrase_join(list, " ",
		                   value_real(json_array_get(values, i), &ms) ? phrase("%.1f", ms)
		                                                              : NO_VALUE);
	return list;
}

void summary_show(struct page *page, const json_t *summary, json_t *said)
{
	const json_t *total = part_of(summary, PART_TOTAL);
	bool measured = json_is_number(json_object_get(total, "median"));
	struct axis interval;
	page_open(page, summary_title(summary),
	          measured ? phrase("median %s ms", phrase_ms(total, "median")) : "no usable total",
	          measured ? TONE_STRONG : TONE_WARN, details(summary));
	show_table(page, summary);
	if (runs_interval(total, "ci95", &interval))
		page_line(page, "median total", TONE_PLAIN,
		          phrase("95%% interval %.2f to %.2f ms", interval.from, interval.to));
	page_line(page, "each total", TONE_QUIET,
	          measured && !page->graphic ? run_totals(total) : NULL);
	show_trust(page, summary);
	verdict_show_warnings(page, summary, said);
	page_close(page);
}

enum {
	WIDE_TERMINAL = 100, /* a narrower one has no columns to spare for decimals */
	MIN_PHASE_COLUMNS = 80,
};

static const char *const short_names[PHASE_COUNT] = {
	"system", "static", "init", "scene", "will", "did", "conn.", "fore.", "frame",
};

/* A new array of their names: each one's title, and what tells it from another of that title. */
static json_t *row_names(const json_t *summaries)
{
	json_t *names = phrase_places(summaries, summary_title);
	for (size_t i = 0; i < json_array_size(summaries); i++)
		json_array_set_new(
			names, i,
			json_string(phrase_join(summary_title(json_array_get(summaries, i)), ", ",
		                                phrase_of(json_array_get(names, i)))));
	return names;
}

double summary_total(const json_t *summary)
{
	double median = INFINITY;
	field_real(part_of(summary, PART_TOTAL), "median", &median);
	return median;
}

static const char *matrix_cell(const struct page *page, const json_t *series)
{
	bool narrow = page->columns && page->columns < WIDE_TERMINAL;
	double ms;
	if (!field_real(series, "median", &ms))
		return part_is_hidden(series, false) ? (page->all ? "n/a" : NULL) : NO_VALUE;
	return narrow && ms >= 9.95  ? phrase("%.0f", ms)
	       : ms > 0 && ms < 0.05 ? "<0.1"
	                             : phrase("%.1f", ms);
}

/* What its runs lost, or suffered; NULL if nothing. */
static const char *troubles_of(const json_t *summary)
{
	bool hot;
	const char *states = summary_thermal(summary, &hot);
	return phrase_join(summary_losses(summary), "; ",
	                   hot ? phrase("thermal state %s", states) : NULL);
}

/* The total stands beside the name, so that a narrow screen keeps the two together. */
static void show_phases(struct page *page, const json_t *summaries, const json_t *names)
{
	struct table table = { .titles = { "<Median, in ms", ">total", ">n" },
		               .rigid = true,
		               .pinned = true };
	size_t phases = page->columns && page->columns < MIN_PHASE_COLUMNS ? 0 : PHASE_COUNT;
	const char *legend = NULL;
	for (size_t i = 0; i < json_array_size(summaries); i++) {
		const json_t *summary = json_array_get(summaries, i),
			     *total = part_of(summary, PART_TOTAL);
		struct row *row =
			table_row(&table, troubles_of(summary) ? TONE_WARN : TONE_PLAIN,
		                  phrase_of(json_array_get(names, i)), matrix_cell(page, total),
		                  phrase_field(total, "n", NO_VALUE));
		for (size_t part = 0; part < phases; part++)
			row->cells[3 + part] = matrix_cell(page, part_of(summary, part));
	}
	for (size_t part = 0; part < phases; part++) {
		table.titles[3 + part] = phrase(">%s", short_names[part]);
		if (table_shows(&table, 3 + part))
			phrase_list(&legend, phrase("%s: %s", short_names[part], part_key(part)));
	}
	page_table(page, &table);
	page_line(page, NULL, TONE_QUIET, legend);
}

static void show_rounds(struct page *page, const json_t *summaries, const json_t *names)
{
	struct table table = { .titles = { "<App", ">rounds", ">usable", ">min", ">max", "#",
		                           "~lost" },
		               .unit = "ms" };
	for (size_t i = 0; i < json_array_size(summaries); i++) {
		const json_t *summary = json_array_get(summaries, i);
		const json_t *total = part_of(summary, PART_TOTAL);
		const char *lost = troubles_of(summary);
		if (!json_is_number(json_object_get(summary, "lossMarkerRate")))
			lost = phrase_join(lost, "; ", "device loss not checked");
		table_row(&table, lost ? TONE_WARN : TONE_PLAIN,
		          phrase_of(json_array_get(names, i)),
		          phrase_field(summary, "runs", NO_VALUE),
		          phrase_field(total, "n", NO_VALUE), phrase_ms(total, "min"),
		          phrase_ms(total, "max"), NULL, lost ? lost : "none seen");
		if (page->graphic)
			runs_draw(&table, total);
	}
	page_subheading(page, "Rounds, and the range of their totals in ms");
	page_table(page, &table);
}

/* "10 apps, from 912.5 down to 180.0 ms". */
static const char *matrix_result(const json_t *ranked)
{
	size_t count = json_array_size(ranked), lacking = 0;
	const char *text = phrase_spread(ranked);
	while (lacking < count && isinf(summary_total(json_array_get(ranked, lacking))))
		lacking++;
	if (lacking < count)
		phrase_list(&text, phrase("from %.1f down to %.1f ms",
		                          summary_total(json_array_get(ranked, lacking)),
		                          summary_total(json_array_get(ranked, count - 1))));
	return phrase_join(text, "; ", lacking ? phrase("%zu with no total", lacking) : NULL);
}

void matrix_show(struct page *page, const json_t *ranked, json_t *said)
{
	const char *origin = phrase_origin(json_array_get(ranked, 0));
	bool brief = page->style == &page_text && !page->all;
	for (size_t i = 1; origin && i < json_array_size(ranked); i++) {
		const char *other = phrase_origin(json_array_get(ranked, i));
		origin = other && strcmp(other, origin) == 0 ? origin : NULL;
	}
	json_t *names = row_names(ranked);
	page_open(page, "Launches", matrix_result(ranked), TONE_STRONG, origin);
	show_phases(page, ranked, names);
	if (!brief)
		show_rounds(page, ranked, names);
	for (size_t i = 0; i < json_array_size(ranked); i++) {
		const char *troubles = brief ? troubles_of(json_array_get(ranked, i)) : NULL;
		page_line(page, NULL, TONE_WARN,
		          troubles ? phrase("%s: %s", phrase_of(json_array_get(names, i)), troubles)
		                   : NULL);
		verdict_show_warnings(page, json_array_get(ranked, i), said);
	}
	page_close(page);
	json_decref(names);
}

void matrix_show_runs(struct page *page, const json_t *summaries)
{
	json_t *named = json_object(), *names = row_names(summaries);
	for (size_t i = 0; i < json_array_size(summaries); i++) {
		const json_t *summary = json_array_get(summaries, i);
		const char *name = json_string_value(json_array_get(names, i));
		json_object_set(named,
		                json_object_get(named, name) ? phrase("%s (%zu)", name, i + 1)
		                                             : name,
		                (json_t *)part_of(summary, PART_TOTAL));
	}
	page_open(page, "Time to the first frame", NULL, TONE_PLAIN,
	          "A dot is a run; earlier runs are higher. Warm-ups are left out.");
	runs_show(page, "Every run's total", "ms", named);
	page_close(page);
	json_decref(named);
	json_decref(names);
}
