/* One check, for people: its verdict and blame, and what a budget, a comparison or a trend adds. */
#include <math.h>
#include <string.h>

#include "extras/kdt-report/content/content.h"

#define MAX_VALUE 1e18 /* more cannot be drawn */

enum {
	MAX_CALLERS = 2,
	MAX_ALIASES = 3,
	MAX_NAMED = 5, /* points, in a line that lists some */
};

const char *judged_name(const json_t *object)
{
	return phrase_join(phrase_cell(object, "name"), ":", phrase_field(object, "stat", NULL));
}

const char *verdict_unit(const json_t *object)
{
	const char *unit = phrase_field(object, "unit", "");
	return field_is(object, "stat", "slope") ? phrase("%s/s", *unit ? unit : "1") : unit;
}

enum tone verdict_row_tone(const json_t *object)
{
	if (verdict_of(object) == VERDICT_PASS)
		return TONE_PLAIN;
	return verdict_of(object) == VERDICT_REGRESSION ? TONE_BAD : TONE_WARN;
}

enum tone verdict_tone(const json_t *object)
{
	return verdict_of(object) == VERDICT_PASS ? TONE_GOOD : verdict_row_tone(object);
}

const char *verdict_word(const json_t *object)
{
	if (verdict_of(object) == VERDICT_REGRESSION && field_text(object, "bound") &&
	    !field_text(object, "reason"))
		return field_is(object, "bound", "at-least") ? "budget missed" : "over budget";
	return phrase_field(object, "verdict", "no verdict");
}

const char *verdict_reason(const json_t *object)
{
	const char *reason = phrase_field(object, "reason", NULL);
	const char *words = verdict_reason_words(verdict_reason_of(object));
	return words ? phrase("%s (%s)", words, reason) : reason;
}

const char *verdict_sentence(const json_t *object)
{
	const char *message = phrase_public(phrase_field(object, "message", NULL));
	const char *reason = phrase_field(object, "reason", NULL);
	/* A message that was stored before there was a `next` does not give its reason. */
	if (message == NULL || !json_object_get(object, "next"))
		return phrase_join(verdict_reason(object), ": ", message);
	return reason ? phrase("%s (%s)", message, reason) : message;
}

void verdict_show_next(struct page *page, const json_t *object)
{
	const char *next = phrase_public(phrase_field(object, "next", NULL));
	page_line(page, "next", TONE_PLAIN, page_once(page, next));
}

const char *shift_percent(const json_t *object)
{
	double shift = field_number(object, "shiftPercent");
	return isnan(shift) ? NO_VALUE : phrase("%+.1f%%", shift);
}

static const char *shift_ms(const json_t *object, const char *unit)
{
	double shift = field_number(object, "shiftMs");
	return isnan(shift) ? NO_VALUE : phrase("%+.2f%s", shift, unit);
}

static const char *p_cell(const json_t *object)
{
	double p = field_number(object, "p");
	if (isnan(p))
		return NO_VALUE;
	return p < 0.001 ? "<0.001" : phrase("%.3f", p);
}

static const char *blame_subject(const json_t *blame)
{
	static const char *const kinds[][2] = {
		{ "initializer", "the static initializers of" },
		{ "load", "the +load methods of" },
		{ "dlopen", "dlopen of" },
		{ "wait", "a wait in" },
	};
	bool is_code = field_is(blame, "kind", "function") || field_is(blame, "kind", "wait");
	const char *unnamed = is_code ? "code in images that have no name"
	                              : "some image (--preset deep names it, from iOS 14.5)";
	const char *own = phrase_field(blame, "name", unnamed);
	const char *aliases = phrase_items(json_object_get(blame, "aliases"), MAX_ALIASES);
	const char *name = phrase_join(own, " or ", aliases);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (field_is(blame, "kind", kinds[i][0]))
			name = phrase_join(kinds[i][1], " ", name);
	const char *source =
		phrase_source(phrase_field(blame, "image", NULL), phrase_field(blame, "file", NULL),
	                      field_number(blame, "line"));
	return is_code && source && strcmp(source, own) != 0 ? phrase("%s (%s)", name, source)
	                                                     : name;
}

const char *blame_text(const json_t *record, const json_t *blame)
{
	const char *callers = phrase_items(json_object_get(blame, "callers"), MAX_CALLERS);
	const char *beneath = phrase_join(phrase_field(blame, "inFunction", NULL), " of ",
	                                  phrase_field(blame, "in", NULL));
	const char *text = phrase("%s, %s%s%s", blame_subject(blame),
	                          quality_of(blame) == QUALITY_PARTIAL ? "at least " : "",
	                          shift_ms(blame, " ms"),
	                          quality_of(blame) == QUALITY_SAMPLED ? " (sampled)" : "");
	return phrase_joined("; ", phrase_join(text, " in ", phase_name_in(record, blame, "phase")),
	                     phrase_maybe("spent in %s", beneath),
	                     phrase_field(blame, "path", NULL),
	                     phrase_named("woken by", blame, "wokenBy"),
	                     phrase_maybe("called from %s", callers));
}

static void show_causes(struct page *page, const json_t *record, const char *label, enum tone tone,
                        const json_t *causes)
{
	item_foreach(causes, i, cause)
		page_line(page, i ? "also" : label, i ? TONE_PLAIN : tone,
		          blame_text(record, cause));
}

/* Opens the section of a comparison or a trend. */
static void open_check(struct page *page, const json_t *check, const char *title)
{
	const json_t *blame = json_object_get(check_explanation(check), "blame");
	const char *sentence = verdict_sentence(check),
		   *reason = phrase_field(check, "reason", NULL);
	if (reason && !page_once(page, sentence))
		sentence = phrase("as above (%s)", reason);
	page_open(page, title, check_result(check), verdict_tone(check), NULL);
	page_line(page, "verdict", TONE_PLAIN, sentence);
	show_causes(page, check, "blame", TONE_STRONG, blame);
	if (json_is_array(blame) && !json_array_size(blame) &&
	    verdict_of(check) == VERDICT_REGRESSION)
		page_line(page, "blame", TONE_QUIET,
		          "no one thing grew clearly enough to be named");
	show_causes(page, check, "faster thanks to", TONE_GOOD, json_object_get(check, "credit"));
	if (field_is(check_explanation(check), "blameBy", "image"))
		page_line(page, "compared by image", TONE_WARN,
		          "one side has no symbols; give --symbols for both builds to name "
		          "functions");
	verdict_show_next(page, check);
}

const char *budget_subject(const json_t *budget)
{
	return phrase_name(budget) ? group_title(budget) : phrase_named("scene", budget, "scene");
}

/* In few digits, unless a value that differs from the limit would then look equal to it. */
const char *budget_amount(const json_t *budget, const char *key)
{
	const char *unit = verdict_unit(budget);
	double value = field_number(budget, "value"), limit = field_number(budget, "limit");
	if (value != limit && strcmp(phrase_scaled(value, unit), phrase_scaled(limit, unit)) == 0)
		return phrase_exact(field_number(budget, key), unit);
	return phrase_scaled(field_number(budget, key), unit);
}

static const char *bound_of(const json_t *budget)
{
	return field_is(budget, "bound", "at-least") ? "at least" : "at most";
}

const char *budget_limit(const json_t *budget)
{
	return phrase("%s %s", bound_of(budget), budget_amount(budget, "limit"));
}

const char *budget_sentence(const json_t *budget)
{
	if (field_text(budget, "message"))
		return verdict_sentence(budget);
	return phrase_join(verdict_reason(budget), ": ",
	                   phrase("%s is %s, and may be %s", judged_name(budget),
	                          budget_amount(budget, "value"), budget_limit(budget)));
}

bool comparison_hides(const json_t *difference, bool all)
{
	return part_is_hidden(json_object_get(difference, "old"), all) &&
	       part_is_hidden(json_object_get(difference, "new"), all);
}

/* The entry of `on` that decided the verdict; NULL if the verdict rests on the total. */
static const json_t *decisive(const json_t *comparison)
{
	item_foreach(json_object_get(comparison, "on"), i, judged)
		if (verdict_of(judged) == verdict_of(comparison))
			return judged;
	return field_item(comparison, "on", 0);
}

const char *comparison_headline(const json_t *comparison)
{
	return phrase_joined(": ", group_title(comparison), check_result(comparison),
	                     verdict_reason(comparison));
}

static double side_median(const json_t *difference, const char *side)
{
	return field_number(json_object_get(difference, side), "median");
}

static const char *interval_cell(const json_t *difference)
{
	struct axis interval = interval_of(difference, "ci95Percent");
	return isnan(interval.to) ? NO_VALUE
	                          : phrase("%+.1f to %+.1f%%", interval.from, interval.to);
}

static void draw_difference(struct table *table, const json_t *difference)
{
	bool in_ms = strcmp(table->unit, "ms") == 0;
	struct axis interval = interval_of(difference, in_ms ? "ci95Ms" : "ci95Percent");
	table_point(table, SHAPE_ZERO, 0);
	table_shape(table, SHAPE_INTERVAL, interval.from, interval.to);
	table_point(table, SHAPE_ESTIMATE,
	            field_number(difference, in_ms ? "shiftMs" : "shiftPercent"));
}

static void add_phase(struct table *table, const char *name, const json_t *difference,
                      enum tone tone)
{
	const json_t *old = json_object_get(difference, "old");
	const json_t *new = json_object_get(difference, "new");
	bool hidden = comparison_hides(difference, false);
	bool compared = !isnan(field_number(difference, "shiftMs"));
	const char *note = quality_name(hidden ? QUALITY_NOT_APPLICABLE : QUALITY_MISSING);
	if (tone == TONE_PLAIN && (hidden || !compared))
		tone = hidden ? TONE_QUIET : TONE_WARN;
	table_row(table, tone, name, old ? phrase_ms(old, "median") : NULL,
	          new ? phrase_ms(new, "median") : NULL, shift_ms(difference, ""),
	          shift_percent(difference), interval_cell(difference), p_cell(difference), NULL,
	          compared ? NULL : note);
	draw_difference(table, difference);
}

static void show_phases(struct page *page, const json_t *comparison)
{
	const struct ranked_member *mark = members_ranked(json_object_get(comparison, "marks"), "");
	const json_t *total = part_of(comparison, PART_TOTAL);
	/* A comparison of metrics alone still has its phases, with no run in any. */
	bool launched = !isnan(field_number(total, "shiftMs"));
	for (size_t i = 0; i < PART_COUNT; i++)
		launched |= !isnan(side_median(part_of(comparison, i), "old")) ||
		            !isnan(side_median(part_of(comparison, i), "new"));
	if (!launched)
		return;
	struct table *table = table_new(page, "<Phase, in ms", ">old", ">new", ">shift", ">%",
	                                ">95% interval", ">p", "#", "~");
	table->unit = json_object_get(total, "ci95Ms") ? "ms" : "%";
	for (size_t i = 0; i < PART_COUNT; i++) {
		enum tone tone = i == PART_TOTAL ? TONE_STRONG : TONE_PLAIN;
		if (!comparison_hides(part_of(comparison, i), page->all))
			add_phase(table, part_name_in(comparison, i), part_of(comparison, i),
			          field_is(comparison, "suspect", part_key(i)) ? TONE_BAD : tone);
	}
	for (; mark->name; mark++)
		add_phase(table, phrase("Until the mark %s", mark->name), mark->value, TONE_PLAIN);
	table_show(table, NULL);
}

static void show_judged(struct page *page, const json_t *comparison)
{
	struct table *table = table_new(page, "<Judged on", ">old", ">new", ">%", ">95% interval",
	                                ">p", "#", "~");
	table->unit = "%";
	item_foreach(json_object_get(comparison, "on"), i, judged) {
		bool told = verdict_reason_of(judged) == verdict_reason_of(comparison);
		const char *reason =
			told ? phrase_field(judged, "reason", NULL) : verdict_reason(judged);
		const char *note = phrase_join(phrase_field(judged, "verdict", NULL), ": ", reason);
		phrase_list(&note,
		            field_is(judged, "better", "higher") ? "higher is better" : NULL);
		phrase_list(&note, phrase_experimental(judged));
		table_row(table, verdict_row_tone(judged), judged_name(judged),
		          phrase_scaled(side_median(judged, "old"), verdict_unit(judged)),
		          phrase_scaled(side_median(judged, "new"), verdict_unit(judged)),
		          shift_percent(judged), interval_cell(judged), p_cell(judged), NULL, note);
		draw_difference(table, judged);
	}
	table_show(table, NULL);
}

static const char *side_name(const json_t *comparison, const char *side)
{
	const char *name = phrase_of(field_in(comparison, side, "name"));
	const char *key = phrase_field(comparison, "key", NULL);
	/* The name of a baseline that came through a pipe tells nothing. */
	if (name == NULL || (!key && strstr(name, "/dev/") == name))
		return side;
	return key ? phrase("%s: %s=%s", side, key, phrase_public(name))
	           : phrase("%s: %s", side, phrase_public_file(name));
}

static const char *side_details(const json_t *comparison, const char *side)
{
	const json_t *about = json_object_get(comparison, side);
	double failed = field_number(about, "failed");
	if (!json_is_object(about))
		return NULL;
	return phrase("%s, %s of %s runs usable%s", side_name(comparison, side),
	              phrase_field(about, "usable", "?"), phrase_field(about, "runs", "?"),
	              failed > 0 ? phrase(", %.0f failed", failed) : "");
}

static void show_runs(struct page *page, const json_t *comparison)
{
	const json_t *judged = decisive(comparison), *basis = check_change(comparison);
	json_auto_t *named = json_object();
	json_object_set(named, side_name(comparison, "old"), json_object_get(basis, "old"));
	json_object_set(named, side_name(comparison, "new"), json_object_get(basis, "new"));
	runs_show(page, judged ? judged_name(judged) : "total",
	          judged ? verdict_unit(judged) : "ms", named);
}

static void show_comparison(struct page *page, const json_t *comparison)
{
	size_t suspect = phase_in(comparison, "suspect");
	open_check(page, comparison, group_title(comparison));
	if (suspect < PHASE_COUNT)
		page_line(page, "look at", TONE_PLAIN,
		          phrase("%s (%s), %s", part_name_in(comparison, suspect),
		                 part_key(suspect), shift_ms(part_of(comparison, suspect), " ms")));
	warnings_show(page, comparison);
	page_line(page, "runs", TONE_QUIET,
	          phrase_joined("; ", side_details(comparison, "old"),
	                        side_details(comparison, "new"), phrase_origin(comparison)));
	if (page->graphic)
		show_runs(page, comparison);
	show_judged(page, comparison);
	show_phases(page, comparison);
	page_close(page);
}

const char *trend_name(const json_t *trend)
{
	const char *stat =
		field_is(trend, "stat", "median") ? NULL : phrase_field(trend, "stat", NULL);
	return phrase_join(phrase_field(trend, "name", "total"), ":", stat);
}

/* Of a point or a change. The points may be phones. */
static const char *point_name(const json_t *point)
{
	return phrase_public(phrase_cell(point, "at"));
}

/* The name of the first entry of a change's `blame` or `credit`. */
static const char *first_cause(const json_t *change, const char *key)
{
	return phrase_field(field_item(change, key, 0), "name", NULL);
}

/* NULL where the points are versions, and so name it already. */
static const char *version_at(const json_t *trend, const json_t *change)
{
	return field_is(trend, "key", "version") ? NULL
	                                         : phrase_named("version", change, "version");
}

static double value_of(const json_t *object, const char *key)
{
	double value = field_number(object, key);
	return fabs(value) < MAX_VALUE ? value : NAN;
}

static bool is_worse(const json_t *trend, const json_t *change)
{
	/* A rise from 0 has no percentage. */
	bool rose = value_of(change, "after") > value_of(change, "before");
	return rose != field_is(trend, "better", "higher");
}

struct plot *trend_plot(const json_t *trend)
{
	size_t count = field_count(trend, "points");
	struct plot *plot = phrase_alloc(sizeof *plot + count * sizeof *plot->points);
	double level = value_of(field_item(trend, "changes", 0), "before"), low = NAN, high = NAN;
	const json_t *version = NULL;
	for (size_t i = 0, next = 0; i < count; i++) {
		const json_t *point = field_item(trend, "points", i);
		const json_t *change = field_item(trend, "changes", next);
		struct plot_point *drawn = &plot->points[i];
		if (json_equal(json_object_get(point, "at"), json_object_get(change, "at"))) {
			drawn->change = shift_percent(change);
			drawn->worse = is_worse(trend, change);
			level = value_of(change, "after");
			next++;
		}
		if (field_text(point, "version") && !field_is(trend, "key", "version") &&
		    !json_equal(version, json_object_get(point, "version"))) {
			version = json_object_get(point, "version");
			drawn->version = phrase_of(version);
		}
		drawn->at = point_name(point);
		drawn->value = value_of(point, "median");
		drawn->level = level;
		low = fmin(low, drawn->value);
		high = fmax(high, drawn->value);
	}
	/* Equal values need a range around them. */
	double margin = high - low > 1e-6 * fmax(fabs(high), 1) ? 0 : fmax(fabs(high) / 20, 1);
	plot->range = (struct axis){ low - margin, high + margin };
	plot->unit = verdict_unit(trend);
	plot->count = count;
	return isnan(low) ? NULL : plot;
}

static void show_changes(struct page *page, const json_t *trend)
{
	struct table *table = table_new(page, "<Change at", ">before", ">after", ">%", ">p", "~");
	item_foreach(json_object_get(trend, "changes"), i, change) {
		const char *lab = phrase_items(json_object_get(change, "lab"), MAX_NAMED);
		const char *note = phrase_joined("; ", version_at(trend, change),
		                                 phrase_maybe("the lab's %s changed", lab),
		                                 first_cause(change, "blame"));
		note = phrase_join(note, "; thanks to ", first_cause(change, "credit"));
		note = phrase_join(
			note, "; ",
			phrase_maybe("look at %s", phase_name_in(trend, change, "suspect")));
		enum tone tone = is_worse(trend, change) ? TONE_BAD : TONE_GOOD;
		table_row(table, field_count(change, "lab") ? TONE_WARN : tone, point_name(change),
		          phrase_exact(field_number(change, "before"), verdict_unit(trend)),
		          phrase_exact(field_number(change, "after"), verdict_unit(trend)),
		          shift_percent(change), p_cell(change), note);
	}
	table_show(table, NULL);
}

static void show_points(struct page *page, const json_t *trend)
{
	static const char *const labels[] = { "odd, but no change", "failed runs",
		                              "no usable run" };
	for (size_t kind = 0; kind < COUNT_OF(labels); kind++) {
		const char *latest = NULL;
		size_t count = 0;
		for (size_t i = field_count(trend, "points"); i-- > 0;) {
			const json_t *point = field_item(trend, "points", i);
			bool is[] = { field_true(point, "outlier"), value_of(point, "failed") > 0,
				      isnan(value_of(point, "median")) };
			if (is[kind] && count++ < MAX_NAMED)
				latest = phrase_join(point_name(point), ", ", latest);
		}
		if (count > MAX_NAMED)
			phrase_list(&latest, phrase("and %zu earlier", count - MAX_NAMED));
		page_line(page, labels[kind], kind ? TONE_WARN : TONE_QUIET, latest);
	}
	struct table *table = table_new(page, "<At", ">n", ">median");
	item_foreach(page->all ? json_object_get(trend, "points") : NULL, i, point)
		table_row(table, TONE_PLAIN, point_name(point), phrase_cell(point, "n"),
		          phrase_exact(field_number(point, "median"), verdict_unit(trend)));
	table_show(table, NULL);
}

static void show_trend(struct page *page, const json_t *trend)
{
	const struct plot *plot = trend_plot(trend);
	size_t count = field_count(trend, "points");
	const char *name = phrase_join(trend_name(trend), ", ", phrase_experimental(trend));
	const char *points =
		phrase("%zu, each the median of one %s", count, phrase_field(trend, "key", "day"));
	open_check(page, trend,
	           count || phrase_name(trend) ? phrase("%s, trend of %s", group_title(trend), name)
	                                       : phrase("Trend of %s", name));
	warnings_show(page, trend);
	page_line(page, "points", TONE_QUIET, phrase_join(points, "; ", phrase_origin(trend)));
	if (plot)
		page->style->plot(page, plot);
	show_changes(page, trend);
	show_points(page, trend);
	page_close(page);
}

const char *check_subject(const json_t *check)
{
	const char *subject =
		record_type_of(check) == RECORD_BUDGET ? budget_subject(check) : group_title(check);
	return subject ? subject : "device";
}

const char *check_name(const json_t *check)
{
	const char *names = NULL;
	if (record_type_of(check) == RECORD_BUDGET)
		return phrase("%s %s %s", judged_name(check), bound_of(check),
		              phrase_exact(field_number(check, "limit"), verdict_unit(check)));
	if (record_type_of(check) == RECORD_TREND)
		return phrase("trend of %s", trend_name(check));
	item_foreach(json_object_get(check, "on"), i, judged)
		phrase_list(&names, judged_name(judged));
	return phrase("comparison of %s", names ? names : part_key(PART_TOTAL));
}

const json_t *check_change(const json_t *check)
{
	const json_t *worsening = json_object_get(check, "worsening");
	if (record_type_of(check) == RECORD_COMPARISON)
		return decisive(check) ? decisive(check) : part_of(check, PART_TOTAL);
	/* A stored trend may have no `worsening`. Its regression is then its last change. */
	if (worsening == NULL && verdict_of(check) == VERDICT_REGRESSION)
		return field_item(check, "changes", field_count(check, "changes") - 1);
	return json_is_object(worsening) ? worsening : NULL;
}

const json_t *check_explanation(const json_t *check)
{
	const json_t *worsening = json_object_get(check, "worsening");
	return json_is_object(worsening) ? worsening : check;
}

const char *check_result(const json_t *check)
{
	const json_t *change = check_change(check);
	const char *text = verdict_word(check);
	const char *name = decisive(check) ? judged_name(change) : NULL;
	if (!isnan(field_number(change, "shiftPercent")))
		phrase_list(&text, phrase_join(name, " ", shift_percent(change)));
	if (record_type_of(check) != RECORD_TREND)
		return text;
	text = phrase_joined(" ", text, field_is(change, "kind", "drift") ? "by drift" : NULL,
	                     phrase_public(phrase_named("since", change, "at")));
	return phrase_joined(", ", text, version_at(check, change),
	                     phrase_maybe("in %s", first_cause(change, "blame")));
}

void check_show(struct page *page, const json_t *check)
{
	if (record_type_of(check) == RECORD_TREND) {
		show_trend(page, check);
	} else if (record_type_of(check) == RECORD_COMPARISON) {
		show_comparison(page, check);
	} else {
		page_line(page, NULL, TONE_PLAIN, budget_sentence(check));
		verdict_show_next(page, check);
	}
}
