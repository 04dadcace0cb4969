#include "extras/kdt-report/content/verdict.h"

#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "common/schema/verdict.h"
#include "extras/kdt-report/stream/parts.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	MAX_HEADLINES = 3
};

static const enum verdict worst_first[] = { VERDICT_REGRESSION, VERDICT_INCONCLUSIVE,
	                                    VERDICT_UNKNOWN, VERDICT_PASS };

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

static json_t *sorted(const json_t *checks)
{
	json_t *result = json_array();
	for (size_t k = 0; k < COUNT_OF(worst_first); k++)
		for (size_t i = 0; i < json_array_size(checks); i++)
			if (verdict_of(json_array_get(checks, i)) == worst_first[k])
				json_array_append(result, json_array_get(checks, i));
	return result;
}

/* A budget on the whole device has no app. */
static const char *budget_subject(const json_t *budget)
{
	return phrase_app(budget, NULL) ? group_title(budget)
	                                : phrase_named("scene", budget, "scene");
}

static const char *amount(const json_t *budget, const char *key)
{
	return phrase_value(budget, key, verdict_unit(budget));
}

static const char *limit_of(const json_t *budget)
{
	return phrase("%s %s", field_is(budget, "bound", "at-least") ? "at least" : "at most",
	              amount(budget, "limit"));
}

/* A comparison or a trend has its message in its own section. */
static const char *headline(const json_t *check)
{
	enum record_type type = record_type_of(check);
	if (type == RECORD_TREND)
		return phrase_join(phrase("%s: %s", trend_title(check),
		                          phrase_field(check, "verdict", "no verdict")),
		                   ": ", verdict_reason(check));
	if (type == RECORD_COMPARISON)
		return comparison_headline(check);
	const char *message = phrase_field(check, "message",
	                                   phrase("%s is %s, and may be %s", judged_name(check),
	                                          amount(check, "value"), limit_of(check)));
	message = phrase_join(verdict_reason(check), ": ", message);
	return phrase_join(phrase_join(budget_subject(check), ": ", message), "; ",
	                   phrase_experimental(check));
}

static const char *counts_of(const json_t *checks)
{
	const char *text = NULL;
	for (size_t k = 0; k < COUNT_OF(worst_first); k++) {
		size_t count = 0;
		for (size_t i = 0; i < json_array_size(checks); i++)
			count += verdict_of(json_array_get(checks, i)) == worst_first[k];
		if (count)
			phrase_list(&text, phrase("%zu %s", count,
			                          worst_first[k] == VERDICT_UNKNOWN
			                                  ? "with no verdict"
			                                  : verdict_name(worst_first[k])));
	}
	return phrase("%zu checks: %s", json_array_size(checks), text);
}

static const char *check_name(const json_t *check)
{
	return phrase("%s %s %s %s", phrase_field(check, "type", ""), group_title(check),
	              judged_name(check), limit_of(check));
}

/* Where the same check was made on several phones or captures, what tells this one apart. */
static const char *place_of(const json_t *namesakes, const json_t *check)
{
	const json_t *origins = json_object_get(namesakes, check_name(check));
	const char *origin = phrase_origin(check);
	if (json_is_true(json_object_get(origins, origin ? origin : "")))
		return phrase_join(origin, ", ", phrase_named("capture", check, "captureId"));
	return json_object_size(origins) > 1 ? origin : NULL;
}

/* A new object: for each check's name its origins, and for each whether several checks have it. */
static json_t *namesakes_of(const json_t *checks)
{
	json_t *namesakes = json_object();
	for (size_t i = 0; i < json_array_size(checks); i++) {
		const char *name = check_name(json_array_get(checks, i));
		const char *origin = phrase_origin(json_array_get(checks, i));
		if (!json_object_get(namesakes, name))
			json_object_set_new(namesakes, name, json_object());
		json_t *origins = json_object_get(namesakes, name);
		origin = origin ? origin : "";
		json_object_set_new(origins, origin,
		                    json_boolean(json_object_get(origins, origin)));
	}
	return namesakes;
}

static void show_opening(struct page *page, const json_t *checks, const json_t *namesakes)
{
	const json_t *worst = json_array_get(checks, 0);
	size_t count = json_array_size(checks);
	page_open(page, "Verdict", phrase_field(worst, "verdict", "none"), verdict_tone(worst),
	          NULL);
	for (size_t i = 0; i < count && i < MAX_HEADLINES; i++) {
		const json_t *check = json_array_get(checks, i);
		const json_t *blame = json_array_get(json_object_get(check, "blame"), 0);
		if (count > 1 && verdict_of(check) == VERDICT_PASS)
			break;
		page_line(page, NULL, TONE_PLAIN,
		          phrase_join(headline(check), "; ", place_of(namesakes, check)));
		page_line(page, "blame", TONE_STRONG, blame ? blame_text(blame) : NULL);
	}
	page_line(page, NULL, TONE_QUIET, count > 1 ? counts_of(checks) : NULL);
	page_close(page);
}

static void add_budget(struct table *table, const json_t *budget, const json_t *namesakes)
{
	const char *note = phrase_join(budget_subject(budget), ", ", place_of(namesakes, budget));
	double covered;
	note = phrase_join(note, "; ", verdict_reason(budget));
	note = phrase_join(note, "; ", phrase_experimental(budget));
	table_row(table, verdict_of(budget) == VERDICT_PASS ? TONE_PLAIN : verdict_tone(budget),
	          judged_name(budget), phrase_field(budget, "verdict", NO_VALUE),
	          amount(budget, "value"), limit_of(budget), phrase_field(budget, "n", NO_VALUE),
	          field_real(budget, "covered", &covered) ? phrase_share(covered) : NULL, note);
}

static void show_budgets(struct page *page, const json_t *checks, const json_t *namesakes)
{
	struct table table = { .titles = { "<Budget", "<verdict", ">value", ">limit", ">n",
		                           ">covered", "~" } };
	for (size_t i = 0; i < json_array_size(checks); i++)
		if (record_type_of(json_array_get(checks, i)) == RECORD_BUDGET)
			add_budget(&table, json_array_get(checks, i), namesakes);
	if (table.count == 0)
		return;
	page_open(page, "Budgets", NULL, TONE_PLAIN, NULL);
	page_table(page, &table);
	page_close(page);
}

void gate_show(struct page *page, const json_t *checks)
{
	json_t *ordered = sorted(checks), *namesakes = namesakes_of(checks);
	/* One comparison or trend opens the report by itself. */
	if (json_array_size(checks) > 1 ||
	    record_type_of(json_array_get(checks, 0)) == RECORD_BUDGET)
		show_opening(page, ordered, namesakes);
	show_budgets(page, ordered, namesakes);
	for (size_t i = 0; i < json_array_size(ordered); i++) {
		const json_t *check = json_array_get(ordered, i);
		if (record_type_of(check) == RECORD_COMPARISON)
			comparison_show(page, check);
		else if (record_type_of(check) == RECORD_TREND)
			trend_show(page, check);
	}
	json_decref(namesakes);
	json_decref(ordered);
}
