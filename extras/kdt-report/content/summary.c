/* Statistics, for people: `summary` records alone or side by side, and `series` records. */
#include <math.h>
#include <string.h>

#include "common/kdebug/thermal.h"
#include "extras/kdt-report/content/content.h"

enum {
	MAX_STATES = 4,
	MAX_LISTED_RUNS = 40,
	WIDE_TERMINAL = 100, /* a narrower one has no columns to spare for decimals */
	MIN_PHASE_COLUMNS = 80,
	RUNS_NOTE_COLUMN = 3,
	MATRIX_COLUMNS = 3, /* before those of the phases */
};

/* An item of a member, or NaN. */
static double number_at(const json_t *object, const char *key, size_t index)
{
	double number = NAN;
	value_real(field_item(object, key, index), &number);
	return number;
}

struct axis interval_of(const json_t *object, const char *key)
{
	struct axis ends = { number_at(object, key, 0), number_at(object, key, 1) };
	return isnan(ends.from) || isnan(ends.to) ? (struct axis){ NAN, NAN } : ends;
}

enum tone part_tone(const json_t *part, bool in_doubt, bool is_total)
{
	if (part_is_hidden(part, false))
		return TONE_QUIET;
	if (in_doubt)
		return TONE_WARN;
	return is_total ? TONE_STRONG : TONE_PLAIN;
}

/* Returns a note on the runs that are no plain dots, or NULL. */
static const char *draw_runs(struct table *table, const json_t *runs)
{
	const json_t *values = json_object_get(runs, "values");
	size_t partial = field_count(runs, "partial"), absent = 0;
	/* With no runs to draw, their range gives the median its place. */
	if (!json_is_array(values))
		table_shape(table, SHAPE_INTERVAL, field_number(runs, "min"),
		            field_number(runs, "max"));
	item_foreach(values, i, value) {
		table_point(table, SHAPE_RUN, number_at(runs, "values", i));
		absent += !json_is_number(value);
	}
	for (size_t i = 0; i < partial; i++)
		table_point(table, SHAPE_DOUBTFUL_RUN, number_at(runs, "partial", i));
	table_point(table, SHAPE_MEDIAN, field_number(runs, "median"));
	if (!json_is_array(values))
		return "the runs are not listed";
	absent -= partial <= absent ? partial : 0; /* those are null among the values */
	return phrase_join(partial ? phrase("%zu partial (hollow)", partial) : NULL, ", ",
	                   absent ? phrase("%zu not usable", absent) : NULL);
}

void runs_show(struct page *page, const char *figure, const char *unit, json_t *named)
{
	struct table *table =
		table_new(page, phrase("<Every run's %s", figure), ">median", "#", "~");
	const char *name;
	json_t *runs;
	table->unit = unit;
	table->axis = (struct axis){ NAN, NAN };
	json_object_foreach(named, name, runs) {
		const char *median = strcmp(unit, "ms") == 0
		                             ? phrase_ms(runs, "median")
		                             : phrase_scaled(field_number(runs, "median"), unit);
		table_row(table, TONE_PLAIN, name, json_object_get(runs, "median") ? median : NULL);
		table->last->cells[RUNS_NOTE_COLUMN] = draw_runs(table, runs);
	}
	double margin = (table->axis.to - table->axis.from) / 25;
	table->axis = (struct axis){ table->axis.from - margin, table->axis.to + margin };
	table_show(table, NULL);
}

void warnings_show(struct page *page, const json_t *record)
{
	item_foreach(json_object_get(record, "warnings"), i, text)
		page_line(page, "warning", TONE_WARN,
		          page_once(page, phrase_public(phrase_of(text))));
}

static const char *summary_title(const json_t *summary)
{
	const char *side = phrase_maybe("(%s)", phrase_field(summary, "side", NULL));
	return phrase_join(group_title(summary), " ", side);
}

double summary_total(const json_t *summary)
{
	return fmin(field_number(part_of(summary, PART_TOTAL), "median"), INFINITY);
}

static void add_phase(struct table *table, const char *name, const json_t *runs, bool is_total)
{
	bool measured = !isnan(field_number(runs, "median"));
	const char *note = measured ? NULL : phrase_quality(runs);
	if (is_total && field_number(runs, "outlierCount") > 0)
		note = phrase_count(field_number(runs, "outlierCount"), "outlier");
	table_row(table, part_tone(runs, !measured, is_total), name, phrase_cell(runs, "n"),
	          phrase_ms(runs, "median"),
	          json_object_get(runs, "mad") ? phrase_ms(runs, "mad") : NULL,
	          phrase_ms(runs, "min"), NULL, phrase_ms(runs, "max"), note);
	draw_runs(table, runs);
}

static void show_phases(struct page *page, const json_t *summary)
{
	const struct ranked_member *mark =
		members_ranked(json_object_get(summary, "marks"), "median");
	struct table *table =
		table_new(page, "<Phase, in ms", ">n", ">median", ">MAD", ">min", "#", ">max", "~");
	bool is_tool = !page->all && launch_is_of_tool(summary);
	for (size_t i = 0; i < PART_COUNT; i++)
		if (!part_is_hidden(part_of(summary, i), page->all) &&
		    (!is_tool || part_is_dyld(i)))
			add_phase(table, part_name_in(summary, i), part_of(summary, i),
			          i == PART_TOTAL);
	for (; mark->name; mark++)
		add_phase(table, phrase("Until the mark %s", mark->name), mark->value, false);
	table_show(table, NULL);
}

static const char *record_losses(const json_t *summary)
{
	double marked = field_number(summary, "lossMarkerRate");
	double unmarked = field_number(summary, "unmarkedGapRuns");
	double dropped = field_number(summary, "hostDropRate");
	return phrase_joined(
		"; ",
		marked > 0 ? phrase("loss markers in %s of runs", phrase_share(marked)) : NULL,
		unmarked > 0 ? phrase("unmarked gaps in %s", phrase_count(unmarked, "run")) : NULL,
		dropped > 0 ? phrase("drops on the host in %s of runs", phrase_share(dropped))
			    : NULL);
}

/* NULL if the phone was cool in every run, or if that is unknown. */
static const char *warm_states(const json_t *summary)
{
	const char *states = phrase_items(json_object_get(summary, "thermal"), MAX_STATES);
	return states && strcmp(states, thermal_name(THERMAL_NOMINAL)) != 0 ? states : NULL;
}

static void show_conditions(struct page *page, const json_t *summary)
{
	double complete = field_number(summary, "requiredCompleteRate");
	double marked = field_number(summary, "lossMarkerRate"),
	       failed = field_number(summary, "failed");
	bool rises = field_true(json_object_get(summary, "lossVersusLoad"), "rises");
	const char *loss = record_losses(summary);
	if (!isnan(complete))
		page_line(page, "coverage", complete < 1 ? TONE_WARN : TONE_PLAIN,
		          phrase("all required phases in %s of runs", phrase_share(complete)));
	page_line(page, "source quality", loss ? TONE_WARN : TONE_PLAIN,
	          phrase_joined("; ", isnan(marked) ? "device loss not checked" : NULL,
	                        marked <= 0 ? "no loss marker seen" : NULL, loss,
	                        rises ? "loss rises with records per second" : NULL));
	page_line(page, "thermal state", warm_states(summary) ? TONE_WARN : TONE_PLAIN,
	          phrase_items(json_object_get(summary, "thermal"), MAX_STATES));
	if (failed > 0)
		page_line(page, "failed", TONE_BAD,
		          phrase("in %s the app hung, or ended by itself",
		                 phrase_count(failed, "run")));
}

static const char *details(const json_t *summary)
{
	double runs = field_number(summary, "runs"), warmups = field_number(summary, "warmups");
	return phrase_joined(", ", isnan(runs) ? NULL : phrase_count(runs, "run"),
	                     warmups > 0 ? phrase("%s left out", phrase_count(warmups, "warm-up"))
	                                 : NULL,
	                     phrase_named("version", summary, "version"), phrase_origin(summary));
}

void summary_show(struct page *page, const json_t *summary)
{
	const json_t *total = part_of(summary, PART_TOTAL);
	bool measured = !isnan(field_number(total, "median"));
	struct axis interval = interval_of(total, "ci95");
	size_t count = field_count(total, "values");
	const char *totals = NULL;
	page_open(page, summary_title(summary),
	          measured ? phrase("median %s ms", phrase_ms(total, "median")) : "no usable total",
	          measured ? TONE_STRONG : TONE_WARN, details(summary));
	show_phases(page, summary);
	if (!isnan(interval.to))
		page_line(page, "median total", TONE_PLAIN,
		          phrase("95%% interval %.2f to %.2f ms", interval.from, interval.to));
	for (size_t i = 0; i < count && count <= MAX_LISTED_RUNS; i++) {
		double ms = number_at(total, "values", i);
		totals = phrase_join(totals, " ", isnan(ms) ? NO_VALUE : phrase("%.1f", ms));
	}
	page_line(page, "each total", TONE_QUIET, measured && !page->graphic ? totals : NULL);
	show_conditions(page, summary);
	warnings_show(page, summary);
	page_close(page);
}

/* Each one's title, and what tells it from another of that title. */
static const char **row_names(const json_t *summaries)
{
	const char **names = phrase_places(summaries, summary_title);
	item_foreach(summaries, i, summary)
		names[i] = phrase_join(summary_title(summary), ", ", names[i]);
	return names;
}

static const char *matrix_cell(const struct page *page, const json_t *runs)
{
	double ms = field_number(runs, "median");
	bool narrow = page->columns && page->columns < WIDE_TERMINAL;
	if (isnan(ms) && part_is_hidden(runs, false))
		return page->all ? "n/a" : NULL;
	return phrase_fixed(ms, narrow && ms >= 9.95 ? 0 : 1);
}

/* What its runs lost, or suffered; NULL if nothing. */
static const char *troubles_of(const json_t *summary)
{
	double failed = json_number_value(json_object_get(summary, "failed"));
	double usable = json_number_value(json_object_get(part_of(summary, PART_TOTAL), "n"));
	double other = json_number_value(json_object_get(summary, "runs")) - usable - failed;
	const char *text = failed > 0 ? phrase("%.0f failed", failed) : NULL;
	if (other > 0)
		phrase_list(&text, phrase("%.0f with a partial or missing total", other));
	return phrase_joined("; ", text, record_losses(summary),
	                     phrase_maybe("thermal state %s", warm_states(summary)));
}

/* The total stands beside the name, so that a narrow screen keeps the two together. */
static void show_medians(struct page *page, const json_t *summaries, const char **names)
{
	static const char *const short_names[PHASE_COUNT] = {
		"system", "static", "init", "scene", "will", "did", "conn.", "fore.", "frame",
	};
	struct table *table = table_new(page, "<Median, in ms", ">total", ">n");
	size_t phases = page->columns && page->columns < MIN_PHASE_COLUMNS ? 0 : PHASE_COUNT;
	const char *legend = NULL;
	table->rigid = table->pinned = true;
	item_foreach(summaries, i, summary) {
		const json_t *total = part_of(summary, PART_TOTAL);
		struct row *row =
			table_row(table, troubles_of(summary) ? TONE_WARN : TONE_PLAIN, names[i],
		                  matrix_cell(page, total), phrase_cell(total, "n"));
		for (size_t part = 0; part < phases; part++)
			row->cells[MATRIX_COLUMNS + part] =
				matrix_cell(page, part_of(summary, part));
	}
	for (size_t part = 0; part < phases; part++) {
		table->titles.cells[MATRIX_COLUMNS + part] = phrase(">%s", short_names[part]);
		if (table_fills(table, MATRIX_COLUMNS + part))
			phrase_list(&legend, phrase("%s: %s", short_names[part], part_key(part)));
	}
	table_show(table, NULL);
	page_line(page, NULL, TONE_QUIET, legend);
}

static void show_rounds(struct page *page, const json_t *summaries, const char **names)
{
	struct table *table =
		table_new(page, "<App", ">rounds", ">usable", ">min", ">max", "#", "~lost");
	table->unit = "ms";
	item_foreach(summaries, i, summary) {
		const json_t *total = part_of(summary, PART_TOTAL);
		const char *lost = troubles_of(summary);
		if (isnan(field_number(summary, "lossMarkerRate")))
			lost = phrase_join(lost, "; ", "device loss not checked");
		table_row(table, lost ? TONE_WARN : TONE_PLAIN, names[i],
		          phrase_cell(summary, "runs"), phrase_cell(total, "n"),
		          phrase_ms(total, "min"), phrase_ms(total, "max"), NULL,
		          lost ? lost : "none seen");
		draw_runs(table, total);
	}
	table_show(table, "Rounds, and the range of their totals in ms");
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

void matrix_show(struct page *page, const json_t *ranked)
{
	const char *origin = phrase_origin(json_array_get(ranked, 0)), **names = row_names(ranked);
	json_auto_t *by_origin = records_grouped(ranked, phrase_origin);
	bool alike = field_count(by_origin, origin) == json_array_size(ranked);
	bool brief = page->style == &page_text && !page->all;
	page_open(page, "Launches", matrix_result(ranked), TONE_STRONG, alike ? origin : NULL);
	show_medians(page, ranked, names);
	if (!brief)
		show_rounds(page, ranked, names);
	item_foreach(ranked, i, summary) {
		if (brief && troubles_of(summary))
			page_line(page, NULL, TONE_WARN,
			          phrase("%s: %s", names[i], troubles_of(summary)));
		warnings_show(page, summary);
	}
	page_close(page);
}

void matrix_show_runs(struct page *page, const json_t *summaries)
{
	json_auto_t *named = json_object();
	const char **names = row_names(summaries);
	item_foreach(summaries, i, summary) {
		if (json_object_get(named, names[i]))
			names[i] = phrase("%s (%zu)", names[i], i + 1);
		json_object_set(named, names[i], json_object_get(summary, part_key(PART_TOTAL)));
	}
	page_open(page, "Time to the first frame", NULL, TONE_PLAIN,
	          "A dot is a run; earlier runs are higher. Warm-ups are left out.");
	runs_show(page, "total", "ms", named);
	page_close(page);
}

const char *slope_cell(const struct metric_info *info, double slope)
{
	if (!(info->traits & METRIC_MAY_LEAK) || isnan(slope))
		return NULL;
	return phrase("%s%s", slope > 0 ? "+" : "", phrase_scaled(slope, "bytes/s"));
}

static const char *series_title(const json_t *series)
{
	const char *title = phrase_named("Scene", series, "scene");
	return title ? title : "Series of the capture";
}

static const char *series_heading(const json_t *series)
{
	const char *whose = phrase_field(series, "app", phrase_named("pid", series, "pid"));
	return phrase("scope %s%s",
	              phrase_join(phrase_field(series, "scope", "unknown"), ": ", whose),
	              field_true(series, "experimental") ? " (experimental)" : "");
}

static void add_series(struct table *table, const json_t *series)
{
	const char *unit = phrase_field(series, "unit", "");
	const struct metric_info *info = metric_info(field_text(series, "metric"));
	double median = field_number(series, "median");
	table_row(table, isnan(median) ? TONE_WARN : TONE_PLAIN,
	          phrase_field(series, "name", phrase_cell(series, "metric")),
	          phrase_cell(series, "n"), phrase_scaled(field_number(series, "p5"), unit),
	          phrase_scaled(median, unit), phrase_scaled(field_number(series, "p95"), unit),
	          phrase_scaled(field_number(series, "max"), unit),
	          slope_cell(info, field_number(series, "slope")),
	          phrase_share(field_number(series, "covered")));
}

void series_table_show(struct page *page, const json_t *all)
{
	json_auto_t *by_title = records_grouped(all, series_title);
	key_foreach(title, by_title) {
		const json_t *section = json_object_get(by_title, title);
		struct table *table = table_new(page, "<Series", ">n", ">p5", ">median", ">p95",
		                                ">max", ">slope", ">covered");
		json_auto_t *by_heading = records_grouped(section, series_heading);
		const json_t *first = json_array_get(section, 0);
		double seconds = field_number(first, "seconds");
		key_foreach(heading, by_heading) {
			table_heading(table, heading);
			item_foreach(json_object_get(by_heading, heading), i, series)
				add_series(table, series);
		}
		page->folded = field_text(first, "scene") != NULL;
		page_open(page, title, isnan(seconds) ? NULL : phrase("%.1f s", seconds),
		          TONE_STRONG, phrase_origin(first));
		table_show(table, NULL);
		page_close(page);
	}
}
