#include "extras/kdt-report/content/verdict.h"

#include <stdlib.h>
#include <string.h>

#include "common/ndjson/field.h"
#include "common/schema/quality.h"
#include "common/schema/verdict.h"
#include "extras/kdt-report/content/summary.h"
#include "extras/kdt-report/stream/parts.h"
#include "extras/kdt-report/text/phrase.h"

static const char *const sides[] = { "old", "new" };

bool comparison_hides(const json_t *difference, bool all)
{
	return part_is_hidden(json_object_get(difference, "old"), all) &&
	       part_is_hidden(json_object_get(difference, "new"), all);
}

/* The entry of `on` that decided the verdict; NULL if the verdict rests on the total. */
static const json_t *decisive(const json_t *comparison)
{
	const json_t *on = json_object_get(comparison, "on");
	for (size_t i = 0; i < json_array_size(on); i++)
		if (verdict_of(json_array_get(on, i)) == verdict_of(comparison))
			return json_array_get(on, i);
	return json_array_get(on, 0);
}

const json_t *comparison_basis(const json_t *comparison)
{
	const json_t *judged = decisive(comparison);
	return judged ? judged : part_of(comparison, PART_TOTAL);
}

const char *comparison_result(const json_t *comparison)
{
	const json_t *judged = decisive(comparison);
	const char *result = phrase_field(comparison, "verdict", "no verdict");
	const char *shift = phrase_signed(comparison_basis(comparison), "shiftPercent", 1, "%");
	if (strcmp(shift, NO_VALUE) != 0)
		phrase_list(&result, phrase_join(judged ? judged_name(judged) : NULL, " ", shift));
	return result;
}

const char *comparison_headline(const json_t *comparison)
{
	return phrase_join(phrase("%s: %s", group_title(comparison), comparison_result(comparison)),
	                   ": ", verdict_reason(comparison));
}

static const char *interval_cell(const json_t *difference)
{
	struct axis interval;
	return runs_interval(difference, "ci95Percent", &interval)
	               ? phrase("%+.1f to %+.1f%%", interval.from, interval.to)
	               : NO_VALUE;
}

static void draw_difference(struct table *table, const json_t *difference)
{
	bool in_ms = strcmp(table->unit, "ms") == 0;
	struct axis interval;
	double shift;
	table_point(table, SHAPE_ZERO, 0);
	if (runs_interval(difference, in_ms ? "ci95Ms" : "ci95Percent", &interval))
		table_shape(table, SHAPE_INTERVAL, interval.from, interval.to);
	if (field_real(difference, in_ms ? "shiftMs" : "shiftPercent", &shift))
		table_point(table, SHAPE_ESTIMATE, shift);
}

static const char *median_cell(const json_t *difference, const char *side)
{
	const json_t *series = json_object_get(difference, side);
	return series ? phrase_ms(series, "median") : NULL;
}

static void add_difference(struct table *table, const struct page *page, const char *name,
                           const json_t *difference, enum tone tone)
{
	bool compared = json_is_number(json_object_get(difference, "shiftMs"));
	bool hidden = comparison_hides(difference, false);
	table_row(table,
	          tone != TONE_PLAIN ? tone
	          : hidden           ? TONE_QUIET
	          : compared         ? tone
	                             : TONE_WARN,
	          name, median_cell(difference, "old"), median_cell(difference, "new"),
	          phrase_signed(difference, "shiftMs", 2, ""),
	          phrase_signed(difference, "shiftPercent", 1, "%"), interval_cell(difference),
	          phrase_p(difference), NULL,
	          compared ? NULL
	                   : quality_name(hidden ? QUALITY_NOT_APPLICABLE : QUALITY_MISSING));
	if (page->graphic)
		draw_difference(table, difference);
}

static void show_phases(struct page *page, const json_t *comparison)
{
	const json_t *total = part_of(comparison, PART_TOTAL);
	struct table table = { .titles = { "<Phase, in ms", ">old", ">new", ">shift", ">%",
		                           ">95% interval", ">p", "#", "~" },
		               .unit = json_object_get(total, "ci95Ms") ? "ms" : "%" };
	struct ranked_member *marks = members_sorted(json_object_get(comparison, "marks"), "");
	for (size_t i = 0; i < PART_COUNT; i++)
		if (!comparison_hides(part_of(comparison, i), page->all))
			add_difference(&table, page, part_name_in(comparison, i),
			               part_of(comparison, i),
			               field_is(comparison, "suspect", part_key(i)) ? TONE_BAD
			               : i == PART_TOTAL                            ? TONE_STRONG
			                                                            : TONE_PLAIN);
	for (struct ranked_member *mark = marks; mark->name; mark++)
		add_difference(&table, page, phrase("Until the mark %s", mark->name), mark->value,
		               TONE_PLAIN);
	free(marks);
	page_table(page, &table);
}

static void show_judged(struct page *page, const json_t *comparison)
{
	const json_t *on = json_object_get(comparison, "on");
	struct table table = { .titles = { "<Judged on", ">old", ">new", ">%", ">95% interval",
		                           ">p", "#", "~" },
		               .unit = "%" };
	for (size_t i = 0; i < json_array_size(on); i++) {
		const json_t *judged = json_array_get(on, i);
		const char *note =
			phrase_join(phrase_field(judged, "verdict", NULL), ": ",
		                    verdict_reason_of(judged) == verdict_reason_of(comparison)
		                            ? phrase_field(judged, "reason", NULL)
		                            : verdict_reason(judged));
		phrase_list(&note,
		            field_is(judged, "better", "higher") ? "higher is better" : NULL);
		phrase_list(&note, phrase_experimental(judged));
		table_row(&table,
		          verdict_of(judged) == VERDICT_PASS ? TONE_PLAIN : verdict_tone(judged),
		          judged_name(judged),
		          phrase_amount(json_object_get(judged, "old"), "median",
		                        verdict_unit(judged)),
		          phrase_amount(json_object_get(judged, "new"), "median",
		                        verdict_unit(judged)),
		          phrase_signed(judged, "shiftPercent", 1, "%"), interval_cell(judged),
		          phrase_p(judged), NULL, note);
		if (page->graphic)
			draw_difference(&table, judged);
	}
	page_table(page, &table);
}

static const char *side_name(const json_t *comparison, const char *side)
{
	const char *name = phrase_field(json_object_get(comparison, side), "name", NULL);
	const char *key = phrase_field(comparison, "key", NULL);
	/* The name of a baseline that came through a pipe tells nothing. */
	if (name == NULL || (!key && strstr(name, "/dev/") == name))
		return side;
	return phrase("%s: %s", side,
	              key ? phrase("%s=%s", key, phrase_public(name)) : phrase_public_file(name));
}

static const char *side_details(const json_t *comparison, const char *side)
{
	const json_t *about = json_object_get(comparison, side);
	double failed = json_number_value(json_object_get(about, "failed"));
	if (!json_is_object(about))
		return NULL;
	return phrase("%s, %s of %s runs usable%s", side_name(comparison, side),
	              phrase_field(about, "usable", "?"), phrase_field(about, "runs", "?"),
	              failed > 0 ? phrase(", %.0f failed", failed) : "");
}

static void show_runs(struct page *page, const json_t *comparison)
{
	const json_t *judged = decisive(comparison);
	json_t *named = json_object();
	for (size_t i = 0; i < COUNT_OF(sides); i++)
		json_object_set(named, side_name(comparison, sides[i]),
		                json_object_get(judged ? judged : part_of(comparison, PART_TOTAL),
		                                sides[i]));
	runs_show(page, phrase("Every run's %s", judged ? judged_name(judged) : "total"),
	          judged ? verdict_unit(judged) : "ms", named);
	json_decref(named);
}

/* A comparison of metrics alone still has its phases, with no run in any. */
static bool has_launches(const json_t *comparison)
{
	bool found = json_is_number(json_object_get(part_of(comparison, PART_TOTAL), "shiftMs"));
	for (size_t i = 0; i < PART_COUNT; i++)
		for (size_t k = 0; k < COUNT_OF(sides); k++)
			found |= json_is_number(json_object_get(
				json_object_get(part_of(comparison, i), sides[k]), "median"));
	return found;
}

void comparison_show(struct page *page, const json_t *comparison, json_t *said)
{
	size_t suspect = phase_in(comparison, "suspect");
	const char *details =
		phrase_join(side_details(comparison, "old"), "; ", side_details(comparison, "new"));
	page_open(page, group_title(comparison), comparison_result(comparison),
	          verdict_tone(comparison), NULL);
	verdict_show(page, comparison, said);
	if (suspect < PHASE_COUNT)
		page_line(page, "look at", TONE_PLAIN,
		          phrase("%s (%s), %s", part_name_in(comparison, suspect),
		                 part_key(suspect),
		                 phrase_signed(part_of(comparison, suspect), "shiftMs", 2, " ms")));
	verdict_show_warnings(page, comparison, said);
	page_line(page, "runs", TONE_QUIET, phrase_join(details, "; ", phrase_origin(comparison)));
	if (page->graphic)
		show_runs(page, comparison);
	show_judged(page, comparison);
	if (has_launches(comparison))
		show_phases(page, comparison);
	page_close(page);
}
