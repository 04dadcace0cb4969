/* The checks of a report together: one line for them all, the worst first, and their tables. */
#include <math.h>

#include "extras/kdt-report/content/content.h"

enum {
	MAX_HEADLINES = 3,
	MAX_SECTIONS = 3,
	MAX_ROWS = 12, /* in text, unless more than that did not pass */
	SPARKLINE_WIDTH = 18,
};

struct gate {
	struct page *page;
	json_t *checks;      /* the worst first */
	const char **places; /* what tells each from its namesakes */
	size_t count, verdicts[VERDICT_UNKNOWN + 1];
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
	const json_t *own = json_object_get(summary, "budget");
	const json_t *total = part_of(summary, PART_TOTAL);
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

/* By how many percent it is worse. A regression with no such figure, as a crash, is the worst. */
static double severity(const json_t *check)
{
	double shift = field_number(check_change(check), "shiftPercent");
	double excess = 100 * (field_number(check, "value") / field_number(check, "limit") - 1);
	if (verdict_of(check) == VERDICT_REGRESSION) {
		double worse = fabs(isnan(shift) ? excess : shift);
		return field_text(check, "reason") || isnan(worse) ? INFINITY : worse;
	}
	if (isnan(shift))
		return 0;
	return field_is(check_change(check), "better", "higher") ? -shift : shift;
}

static double verdict_rank(const json_t *check)
{
	static const double ranks[] = {
		[VERDICT_REGRESSION] = 3, [VERDICT_INCONCLUSIVE] = 2, [VERDICT_UNKNOWN] = 1
	};
	return ranks[verdict_of(check)];
}

json_t *checks_ranked(const json_t *checks)
{
	json_auto_t *by_severity = records_ranked(checks, severity);
	return records_ranked(by_severity, verdict_rank);
}

static const char *full_name(const json_t *check)
{
	return phrase("%s: %s", check_subject(check), check_name(check));
}

const char **checks_places(const json_t *checks)
{
	return phrase_places(checks, full_name);
}

static size_t count_sections(const json_t *checks)
{
	size_t count = 0;
	item_foreach(checks, i, check)
		count += !is_budget(check);
	return count;
}

bool checks_are_many(const json_t *checks)
{
	return count_sections(checks) > MAX_SECTIONS;
}

static const char *days_of(const struct gate *gate)
{
	json_auto_t *days = json_object();
	item_foreach(gate->checks, i, check)
		if (!field_text(check, "key"))
			item_foreach(json_object_get(check, "points"), k, point)
				json_object_set_new(days, field_text(point, "at"), json_true());
	return json_object_size(days) ? phrase_count((double)json_object_size(days), "day") : NULL;
}

/* "regression in 1 of 30 checks, 2 inconclusive; 10 apps, 3 phones, 90 days". */
static const char *overall(const struct gate *gate, const json_t *worst, const char *spread)
{
	size_t alike = gate->verdicts[verdict_of(worst)];
	size_t unsure = gate->count - alike - gate->verdicts[VERDICT_PASS];
	const char *share = phrase("%zu of %zu checks%s", alike, gate->count,
	                           unsure ? phrase(", %zu inconclusive", unsure) : "");
	if (verdict_of(worst) == VERDICT_PASS)
		share = phrase("all %zu checks", gate->count);
	return phrase("%s in %s; %s", verdict_word(worst), share,
	              phrase_join(spread, ", ", days_of(gate)));
}

static const char *tally(const struct gate *gate)
{
	size_t passed = gate->verdicts[VERDICT_PASS], failed = gate->verdicts[VERDICT_REGRESSION];
	size_t unsure = gate->count - passed - failed;
	const char *text = phrase_joined(", ", failed ? phrase("%zu failed", failed) : NULL,
	                                 unsure ? phrase("%zu inconclusive", unsure) : NULL,
	                                 passed ? phrase("%zu passed", passed) : NULL);
	return phrase("%zu checks: %s", gate->count, text);
}

/* False if its reason was told already. A check that has a section keeps its sentence for that. */
static bool show_headline(const struct gate *gate, const json_t *check, const char *place)
{
	struct page *page = gate->page;
	const json_t *blame = field_item(check_explanation(check), "blame", 0);
	bool budget = is_budget(check);
	const char *sentence = budget ? budget_sentence(check) : verdict_sentence(check), *text;
	bool explains = field_text(check, "reason") && (budget || gate->abridged);
	if (explains && !page_once(page, sentence))
		return false;
	if (budget)
		text = phrase_joined("; ", phrase_join(budget_subject(check), ": ", sentence),
		                     phrase_experimental(check));
	else if (is_trend(check))
		text = phrase("%s, %s: %s", check_subject(check), check_name(check),
		              check_result(check));
	else
		text = phrase("%s: %s", check_subject(check), check_result(check));
	page_line(page, NULL, TONE_PLAIN, phrase_join(text, "; ", place));
	page_line(page, "blame", TONE_STRONG, blame ? blame_text(check, blame) : NULL);
	page_line(page, "why", TONE_PLAIN, explains && !budget ? sentence : NULL);
	if (budget || gate->tabled)
		verdict_show_next(page, check);
	if (explains)
		page_once(page, verdict_reason(check));
	return true;
}

static void show_opening(const struct gate *gate, const char *doubt)
{
	const json_t *worst = json_array_get(gate->checks, 0);
	const char *spread = phrase_spread(gate->checks);
	if (doubt && verdict_of(worst) == VERDICT_PASS) {
		page_open(gate->page, "Verdict", verdict_name(VERDICT_INCONCLUSIVE), TONE_WARN,
		          NULL);
		page_line(gate->page, NULL, TONE_WARN, doubt);
	} else if (gate->count > 1 || is_budget(worst)) {
		page_open(gate->page, "Verdict",
		          spread ? overall(gate, worst, spread) : verdict_word(worst),
		          verdict_tone(worst), NULL);
	} else {
		return; /* one comparison or trend opens the report by itself */
	}
	size_t shown = 0;
	item_foreach(gate->checks, i, check)
		if (shown < MAX_HEADLINES &&
		    (gate->count == 1 || verdict_of(check) != VERDICT_PASS))
			shown += show_headline(gate, check, gate->places[i]);
	page_line(gate->page, NULL, TONE_QUIET, gate->count > 1 && !spread ? tally(gate) : NULL);
	page_close(gate->page);
}

/* In words the first time, and by its name after that. */
static const char *reason_cell(struct page *page, const json_t *check)
{
	const char *words = page_once(page, verdict_reason(check));
	return words ? words : phrase_field(check, "reason", NULL);
}

static void show_budgets(const struct gate *gate)
{
	struct table *table = table_new(gate->page, "<Budget", "<verdict", ">value", ">limit", ">n",
	                                ">covered", "~");
	item_foreach(gate->checks, i, budget) {
		if (!is_budget(budget))
			continue;
		double covered = field_number(budget, "covered");
		const char *whose = phrase_join(budget_subject(budget), ", ", gate->places[i]);
		table_row(table, verdict_row_tone(budget), judged_name(budget),
		          verdict_word(budget), budget_amount(budget, "value"),
		          budget_limit(budget), phrase_cell(budget, "n"),
		          isnan(covered) ? NULL : phrase_share(covered),
		          phrase_joined("; ", whose, reason_cell(gate->page, budget),
		                        phrase_experimental(budget)));
	}
	table_section(table, "Budgets", NULL, TONE_PLAIN);
}

static const char *row_name(const json_t *check, const char *place)
{
	bool named = is_trend(check) && !field_is(check, "name", part_key(PART_TOTAL));
	return phrase_joined(", ", check_subject(check), named ? trend_name(check) : NULL, place);
}

/* The lab's front page. */
static void show_charts(const struct gate *gate)
{
	struct plot **plots = phrase_alloc(gate->count * sizeof(struct plot *));
	size_t count = 0;
	item_foreach(gate->checks, i, check) {
		struct plot *plot = trend_plot(check);
		if (plot == NULL)
			continue;
		plot->title = row_name(check, gate->places[i]);
		plot->result = verdict_word(check);
		plot->tone = verdict_tone(check);
		plots[count++] = plot;
	}
	if (count > 1) {
		page_open(gate->page, "Every trend", NULL, TONE_PLAIN, NULL);
		page_plots(gate->page, plots, count);
		page_close(gate->page);
	}
}

static void add_check(struct table *table, const json_t *check, const char *place)
{
	const json_t *change = check_change(check), *basis = change;
	const json_t *latest = json_object_get(change, "new");
	const char *note = phrase_public(phrase_named("since", change, "at"));
	const struct plot *plot = table->page->unicode ? trend_plot(check) : NULL;
	if (is_trend(check)) {
		basis = check;
		latest = field_item(check, "points", field_count(check, "points") - 1);
	} else {
		phrase_list(&note, phrase_field(change, "name", NULL));
	}
	const char *unit = field_text(basis, "unit") ? verdict_unit(basis) : "ms";
	table_row(table, verdict_row_tone(check), row_name(check, place), verdict_word(check),
	          change ? shift_percent(change) : NULL,
	          phrase_scaled(field_number(latest, "median"), unit),
	          plot ? plot_sparkline(plot, SPARKLINE_WIDTH) : NULL,
	          phrase_join(note, "; ", reason_cell(table->page, check)));
}

static void show_table(const struct gate *gate)
{
	struct table *table =
		table_new(gate->page, "<App", "<verdict", ">change", ">latest", "#", "~");
	size_t count = count_sections(gate->checks);
	item_foreach(gate->checks, i, check)
		if (!is_budget(check) &&
		    (!gate->abridged || count <= MAX_ROWS || verdict_of(check) != VERDICT_PASS))
			add_check(table, check, gate->places[i]);
	page_open(gate->page, "Every check", NULL, TONE_PLAIN,
	          gate->abridged ? "the worst first; --all shows each in full" : NULL);
	table_show(table, NULL);
	if (table->count < count)
		page_line(gate->page, NULL, TONE_GOOD, phrase("%zu passed", count - table->count));
	page_close(gate->page);
}

void gate_show(struct page *page, const json_t *checks, const char *doubt)
{
	if (json_array_size(checks) == 0)
		return;
	json_auto_t *ranked = checks_ranked(checks);
	struct gate gate = { page, ranked, checks_places(ranked), json_array_size(ranked),
		             .tabled = checks_are_many(ranked) };
	gate.abridged = gate.tabled && page->style == &page_text && !page->all;
	item_foreach(ranked, i, check)
		gate.verdicts[verdict_of(check)]++;
	show_opening(&gate, doubt);
	show_budgets(&gate);
	if (page->graphic)
		show_charts(&gate);
	if (gate.tabled)
		show_table(&gate);
	item_foreach(gate.abridged ? NULL : ranked, i, check) {
		page->folded = gate.tabled && verdict_of(check) == VERDICT_PASS;
		if (!is_budget(check) && (!page->folded || page->graphic || page->all))
			check_show(page, check);
		phrase_release();
	}
	page->folded = false;
}
