/* The checks of a report together: one line for them all, the worst first, and their tables. */
#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "extras/kdt-report/content/verdict.h"
#include "extras/kdt-report/stream/parts.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	MAX_HEADLINES = 3,
	MAX_SECTIONS = 3,
	MAX_ROWS = 12, /* in text, unless more than that did not pass */
	SPARKLINE_WIDTH = 18,
};

/* The checks in their order, what tells each from its namesakes, and what has been said. */
struct gate {
	struct page *page;
	json_t *checks, *places, *said;
	bool tabled;   /* a table lists the comparisons and trends */
	bool abridged; /* and none of them has a section */
};

static bool is_budget(const json_t *check)
{
	return record_type_of(check) == RECORD_BUDGET;
}

static bool is_trend(const json_t *check)
{
	return record_type_of(check) == RECORD_TREND;
}

json_t *gate_budget_of(const json_t *summary)
{
	static const char *const keys[] = { "app",   "process", "by",     "cold",
		                            "model", "device",  "labels", "captureId" };
	const json_t *own = json_object_get(summary, "budget"),
		     *total = part_of(summary, PART_TOTAL);
	if (!json_is_object(own))
		return NULL;
	json_t *budget = json_deep_copy(own);
	json_object_update_new(
		budget, json_pack("{ss ss ss ss ss so so so}", "type", record_name(RECORD_BUDGET),
	                          "name", part_key(PART_TOTAL), "stat", "median", "bound",
	                          "at-most", "unit", "ms", "limit", field_ref(own, "maxMs"),
	                          "value", field_ref(total, "median"), "n", field_ref(total, "n")));
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_object_set_new(budget, keys[i], field_ref(summary, keys[i]));
	return budget;
}

/* A budget on the whole device has no app. */
static const char *budget_subject(const json_t *budget)
{
	return phrase_app(budget, NULL) ? group_title(budget)
	                                : phrase_named("scene", budget, "scene");
}

/* In few digits, unless a value that differs from the limit would then look equal to it. */
static const char *budget_amount(const json_t *budget, const char *key)
{
	const char *unit = verdict_unit(budget);
	double value = NAN, limit = NAN, amount;
	if (!field_real(budget, key, &amount))
		return NO_VALUE;
	bool both = field_real(budget, "value", &value) && field_real(budget, "limit", &limit);
	bool blurred = both && value != limit &&
	               strcmp(phrase_scaled(value, unit), phrase_scaled(limit, unit)) == 0;
	return blurred ? phrase_exact(amount, unit) : phrase_scaled(amount, unit);
}

static const char *bound_of(const json_t *budget)
{
	return field_is(budget, "bound", "at-least") ? "at least" : "at most";
}

static const char *budget_limit(const json_t *budget)
{
	return phrase("%s %s", bound_of(budget), budget_amount(budget, "limit"));
}

static const char *budget_sentence(const json_t *budget)
{
	if (field_text(budget, "message"))
		return verdict_sentence(budget);
	return phrase_join(verdict_reason(budget), ": ",
	                   phrase("%s is %s, and may be %s", judged_name(budget),
	                          budget_amount(budget, "value"), budget_limit(budget)));
}

const char *check_subject(const json_t *check)
{
	const char *subject = is_budget(check) ? budget_subject(check) : group_title(check);
	return subject ? subject : "device";
}

const char *check_name(const json_t *check)
{
	const json_t *on = json_object_get(check, "on");
	const char *names = NULL;
	if (is_budget(check))
		return phrase("%s %s %s", judged_name(check), bound_of(check),
		              phrase_value(check, "limit", verdict_unit(check)));
	if (is_trend(check))
		return phrase("trend of %s", trend_name(check));
	for (size_t i = 0; i < json_array_size(on); i++)
		phrase_list(&names, judged_name(json_array_get(on, i)));
	return phrase("comparison of %s", names ? names : part_key(PART_TOTAL));
}

const char *check_result(const json_t *check)
{
	return is_budget(check)  ? verdict_word(check)
	       : is_trend(check) ? trend_result(check)
	                         : comparison_result(check);
}

const json_t *check_change(const json_t *check)
{
	return is_budget(check)  ? NULL
	       : is_trend(check) ? trend_worsening(check)
	                         : comparison_basis(check);
}

void check_show(struct page *page, const json_t *check, json_t *said)
{
	if (is_trend(check)) {
		trend_show(page, check, said);
	} else if (!is_budget(check)) {
		comparison_show(page, check, said);
	} else {
		page_line(page, NULL, TONE_PLAIN, budget_sentence(check));
		verdict_show_next(page, check, said);
	}
}

/* By how many percent it is worse. A regression with no such figure, as a crash, is the worst. */
static double severity(const json_t *check)
{
	const json_t *change = check_change(check);
	bool failed = verdict_of(check) == VERDICT_REGRESSION;
	double shift, value, limit;
	if (failed && field_text(check, "reason"))
		return INFINITY;
	if (field_real(change, "shiftPercent", &shift))
		return failed ? fabs(shift) : field_is(change, "better", "higher") ? -shift : shift;
	if (failed && field_real(check, "value", &value) && field_real(check, "limit", &limit) &&
	    limit != 0)
		return 100 * fabs(value / limit - 1);
	return failed ? INFINITY : 0;
}

static double gravity(const json_t *check)
{
	static const double of[] = { [VERDICT_REGRESSION] = 3,
		                     [VERDICT_INCONCLUSIVE] = 2,
		                     [VERDICT_UNKNOWN] = 1,
		                     [VERDICT_PASS] = 0 };
	return of[verdict_of(check)];
}

json_t *checks_ranked(const json_t *checks)
{
	json_t *by_severity = records_ranked(checks, severity),
	       *ranked = records_ranked(by_severity, gravity);
	json_decref(by_severity);
	return ranked;
}

static const char *full_name(const json_t *check)
{
	return phrase("%s: %s", check_subject(check), check_name(check));
}

json_t *checks_places(const json_t *checks)
{
	return phrase_places(checks, full_name);
}

static size_t count_sections(const json_t *checks)
{
	size_t count = 0;
	for (size_t i = 0; i < json_array_size(checks); i++)
		count += !is_budget(json_array_get(checks, i));
	return count;
}

bool checks_are_many(const json_t *checks)
{
	return count_sections(checks) > MAX_SECTIONS;
}

static size_t count_of(const json_t *checks, enum verdict verdict)
{
	size_t count = 0;
	for (size_t i = 0; i < json_array_size(checks); i++)
		count += verdict_of(json_array_get(checks, i)) == verdict;
	return count;
}

static const char *days_of(const json_t *checks)
{
	json_t *days = json_object();
	for (size_t i = 0; i < json_array_size(checks); i++) {
		const json_t *check = json_array_get(checks, i),
			     *points = json_object_get(check, "points");
		for (size_t k = 0; k < json_array_size(points) && !field_text(check, "key"); k++)
			json_object_set_new(days, field_text(json_array_get(points, k), "at"),
			                    json_true());
	}
	size_t count = json_object_size(days);
	json_decref(days);
	return count ? phrase_count((double)count, "day") : NULL;
}

/* "regression in 1 of 30 checks, 2 inconclusive; 10 apps, 3 phones, 90 days". */
static const char *overall(const json_t *checks)
{
	const json_t *worst = json_array_get(checks, 0);
	size_t all = json_array_size(checks), alike = count_of(checks, verdict_of(worst));
	size_t unsure = all - alike - count_of(checks, VERDICT_PASS);
	const char *text = verdict_word(worst), *spread = phrase_spread(checks);
	if (spread == NULL)
		return text;
	if (verdict_of(worst) == VERDICT_PASS)
		text = phrase("%s in all %zu checks", text, all);
	else
		text = phrase("%s in %zu of %zu checks%s", text, alike, all,
		              unsure ? phrase(", %zu inconclusive", unsure) : "");
	return phrase("%s; %s", text, phrase_join(spread, ", ", days_of(checks)));
}

static const char *tally(const json_t *checks)
{
	const char *text = NULL;
	size_t passed = count_of(checks, VERDICT_PASS),
	       failed = count_of(checks, VERDICT_REGRESSION);
	size_t unsure = json_array_size(checks) - passed - failed;
	phrase_list(&text, failed ? phrase("%zu failed", failed) : NULL);
	phrase_list(&text, unsure ? phrase("%zu inconclusive", unsure) : NULL);
	phrase_list(&text, passed ? phrase("%zu passed", passed) : NULL);
	return phrase("%zu checks: %s", json_array_size(checks), text);
}

static const char *place_of(const struct gate *gate, size_t index)
{
	return phrase_of(json_array_get(gate->places, index));
}

/* False if its reason was told already. A check that has a section keeps its sentence for that. */
static bool show_headline(struct gate *gate, size_t index)
{
	const json_t *check = json_array_get(gate->checks, index);
	const json_t *blame = json_array_get(verdict_blame(check), 0);
	const char *sentence = is_budget(check) ? budget_sentence(check) : verdict_sentence(check);
	bool explains = field_text(check, "reason") && (is_budget(check) || gate->abridged);
	if (explains && !verdict_is_news(gate->said, sentence))
		return false;
	const char *text = phrase_join(phrase_join(budget_subject(check), ": ", sentence), "; ",
	                               phrase_experimental(check));
	if (!is_budget(check))
		text = phrase("%s: %s",
		              phrase_join(check_subject(check), ", ",
		                          is_trend(check) ? check_name(check) : NULL),
		              check_result(check));
	page_line(gate->page, NULL, TONE_PLAIN, phrase_join(text, "; ", place_of(gate, index)));
	page_line(gate->page, "blame", TONE_STRONG, blame ? blame_text(check, blame) : NULL);
	page_line(gate->page, "why", TONE_PLAIN, explains && !is_budget(check) ? sentence : NULL);
	if (is_budget(check) || gate->tabled)
		verdict_show_next(gate->page, check, gate->said);
	if (explains)
		verdict_is_news(gate->said, verdict_reason(check));
	return true;
}

static void show_opening(struct gate *gate, const char *doubt)
{
	const json_t *worst = json_array_get(gate->checks, 0);
	size_t count = json_array_size(gate->checks), shown = 0;
	bool withheld = doubt && verdict_of(worst) == VERDICT_PASS;
	page_open(gate->page, "Verdict",
	          withheld ? verdict_name(VERDICT_INCONCLUSIVE) : overall(gate->checks),
	          withheld ? TONE_WARN : verdict_tone(worst), NULL);
	page_line(gate->page, NULL, TONE_WARN, withheld ? doubt : NULL);
	for (size_t i = 0; i < count && shown < MAX_HEADLINES; i++)
		if (count == 1 || verdict_of(json_array_get(gate->checks, i)) != VERDICT_PASS)
			shown += show_headline(gate, i);
	if (count > 1 && !phrase_spread(gate->checks))
		page_line(gate->page, NULL, TONE_QUIET, tally(gate->checks));
	page_close(gate->page);
}

static enum tone row_tone(const json_t *check)
{
	return verdict_of(check) == VERDICT_PASS ? TONE_PLAIN : verdict_tone(check);
}

/* In words the first time, and by its name after that. */
static const char *reason_cell(struct gate *gate, const json_t *check)
{
	const char *words = verdict_reason(check);
	return verdict_is_news(gate->said, words) ? words : phrase_field(check, "reason", NULL);
}

static void show_budgets(struct gate *gate)
{
	struct table table = { .titles = { "<Budget", "<verdict", ">value", ">limit", ">n",
		                           ">covered", "~" } };
	for (size_t i = 0; i < json_array_size(gate->checks); i++) {
		const json_t *budget = json_array_get(gate->checks, i);
		double covered;
		if (!is_budget(budget))
			continue;
		const char *note = phrase_join(budget_subject(budget), ", ", place_of(gate, i));
		note = phrase_join(phrase_join(note, "; ", reason_cell(gate, budget)), "; ",
		                   phrase_experimental(budget));
		table_row(&table, row_tone(budget), judged_name(budget), verdict_word(budget),
		          budget_amount(budget, "value"), budget_limit(budget),
		          phrase_field(budget, "n", NO_VALUE),
		          field_real(budget, "covered", &covered) ? phrase_share(covered) : NULL,
		          note);
	}
	page_table_section(gate->page, "Budgets", NULL, TONE_PLAIN, &table);
}

static const char *row_name(const struct gate *gate, size_t index)
{
	const json_t *check = json_array_get(gate->checks, index);
	const char *name = check_subject(check);
	if (is_trend(check) && !field_is(check, "name", part_key(PART_TOTAL)))
		phrase_list(&name, trend_name(check));
	return phrase_join(name, ", ", place_of(gate, index));
}

/* The new side's median, or the last point's. */
static const char *latest_cell(const json_t *check)
{
	const json_t *points = json_object_get(check, "points");
	const json_t *basis = is_trend(check) ? check : comparison_basis(check);
	const json_t *latest = is_trend(check) ? json_array_get(points, json_array_size(points) - 1)
	                                       : json_object_get(basis, "new");
	return phrase_amount(latest, "median",
	                     field_text(basis, "unit") ? verdict_unit(basis) : "ms");
}

static void add_check(struct table *table, struct gate *gate, size_t index)
{
	const json_t *check = json_array_get(gate->checks, index), *change = check_change(check);
	struct plot plot = is_trend(check) ? trend_plot(check) : (struct plot){ 0 };
	const char *note = phrase_join(phrase_named("since", change, "at"), ", ",
	                               is_trend(check) ? NULL : phrase_field(change, "name", NULL));
	table_row(table, row_tone(check), row_name(gate, index), verdict_word(check),
	          change ? phrase_signed(change, "shiftPercent", 1, "%") : NULL, latest_cell(check),
	          plot.count && gate->page->unicode ? plot_sparkline(&plot, SPARKLINE_WIDTH, true)
	                                            : NULL,
	          phrase_join(note, "; ", reason_cell(gate, check)));
	free((void *)plot.points);
}

/* The lab's front page. */
static void show_charts(struct gate *gate)
{
	struct plot *plots = xcalloc(json_array_size(gate->checks), sizeof *plots);
	size_t count = 0;
	for (size_t i = 0; i < json_array_size(gate->checks); i++) {
		const json_t *check = json_array_get(gate->checks, i);
		if (!is_trend(check))
			continue;
		struct plot plot = trend_plot(check);
		plot.title = row_name(gate, i);
		plot.result = verdict_word(check);
		plot.tone = verdict_tone(check);
		if (plot.count)
			plots[count++] = plot;
		else
			free((void *)plot.points);
	}
	if (count > 1) {
		page_open(gate->page, "Every trend", NULL, TONE_PLAIN, NULL);
		page_plots(gate->page, plots, count);
		page_close(gate->page);
	}
	while (count)
		free((void *)plots[--count].points);
	free(plots);
}

static void show_table(struct gate *gate)
{
	struct table table = { .titles = { "<App", "<verdict", ">change", ">latest", "#", "~" } };
	size_t count = count_sections(gate->checks);
	for (size_t i = 0; i < json_array_size(gate->checks); i++) {
		const json_t *check = json_array_get(gate->checks, i);
		if (!is_budget(check) &&
		    (!gate->abridged || count <= MAX_ROWS || verdict_of(check) != VERDICT_PASS))
			add_check(&table, gate, i);
	}
	size_t passed = count - table.count;
	page_open(gate->page, "Every check", NULL, TONE_PLAIN,
	          gate->abridged ? "the worst first; --all shows each in full" : NULL);
	page_table(gate->page, &table);
	page_line(gate->page, NULL, TONE_GOOD, passed ? phrase("%zu passed", passed) : NULL);
	page_close(gate->page);
}

static void show_sections(struct gate *gate)
{
	struct page *page = gate->page;
	for (size_t i = 0; i < json_array_size(gate->checks); i++) {
		const json_t *check = json_array_get(gate->checks, i);
		page->folded = gate->tabled && verdict_of(check) == VERDICT_PASS;
		if (!is_budget(check) && (!page->folded || page->graphic || page->all))
			check_show(page, check, gate->said);
		phrase_release();
	}
	page->folded = false;
}

void gate_show(struct page *page, const json_t *checks, const char *doubt, json_t *said)
{
	if (json_array_size(checks) == 0)
		return;
	struct gate gate = { page, checks_ranked(checks), .said = said,
		             .tabled = checks_are_many(checks) };
	const json_t *worst = json_array_get(gate.checks, 0);
	gate.places = checks_places(gate.checks);
	gate.abridged = gate.tabled && page->style == &page_text && !page->all;
	/* One comparison or trend opens the report by itself. */
	if (json_array_size(checks) > 1 || is_budget(worst) ||
	    (doubt && verdict_of(worst) == VERDICT_PASS))
		show_opening(&gate, doubt);
	show_budgets(&gate);
	if (page->graphic)
		show_charts(&gate);
	if (gate.tabled)
		show_table(&gate);
	if (!gate.abridged)
		show_sections(&gate);
	json_decref(gate.checks);
	json_decref(gate.places);
}
