/* Verdicts, for people. A check is a `comparison`, a `trend` or a `budget` record. */
#ifndef KDT_REPORT_VERDICT_H
#define KDT_REPORT_VERDICT_H

#include <jansson.h>

#include "common/schema/verdict.h"
#include "extras/kdt-report/page/page.h"

/* The app, and what else tells its group from the others. */
const char *group_title(const json_t *record);

/* These take any object with a `verdict`. */
enum tone verdict_tone(const json_t *object);
const char *verdict_word(const json_t *object);
const char *verdict_reason(const json_t *object);   /* in words; or NULL */
const char *verdict_sentence(const json_t *object); /* its message and reason; or NULL */

/*
 * The lines for its sentence, its next step and its blame. `said` is an object that holds what
 * the page has told already, which is not told again; it may be NULL.
 */
void verdict_show(struct page *page, const json_t *object, json_t *said);
void verdict_show_next(struct page *page, const json_t *object, json_t *said);
void verdict_show_warnings(struct page *page, const json_t *record, json_t *said);

/* Whether the text is new to `said`, which then holds it. */
bool verdict_is_news(json_t *said, const char *text);

/* A comparison's `blame`, or that of a trend's worsening. */
const json_t *verdict_blame(const json_t *object);

/* One entry of the `blame` or `credit` of a record. */
const char *blame_text(const json_t *record, const json_t *blame);

/* "NAME:STAT", of a budget or an entry of `on`. */
const char *judged_name(const json_t *object);

/* Of a budget, a trend or an entry of `on`. Its `unit` is the readings', even for a slope. */
const char *verdict_unit(const json_t *object);

/* Of a part of a comparison: true if it applies to neither side, unless all are asked for. */
bool comparison_hides(const json_t *difference, bool all);

/* The difference that the verdict rests on: an entry of `on`, or the total. */
const json_t *comparison_basis(const json_t *comparison);
const char *comparison_result(const json_t *comparison);

/* In one line: the group, the verdict, the shift that it rests on, and its reason. */
const char *comparison_headline(const json_t *comparison);
void comparison_show(struct page *page, const json_t *comparison, json_t *said);

/* How it got worse: its `worsening`, or in a record that has none its last change. Or NULL. */
const json_t *trend_worsening(const json_t *trend);
const char *trend_name(const json_t *trend);
const char *trend_result(const json_t *trend);
void trend_show(struct page *page, const json_t *trend, json_t *said);

/* The caller frees `points`. Their count is 0 if none has a value. */
struct plot trend_plot(const json_t *trend);

/* A new `budget` record for the --max-ms of a summary; NULL if it has none. */
json_t *gate_budget_of(const json_t *summary);

/* Whom a check is about, what it holds them to, and its verdict in a few words. */
const char *check_subject(const json_t *check);
const char *check_name(const json_t *check);
const char *check_result(const json_t *check);

/* The object with the check's `shiftPercent`; or NULL. */
const json_t *check_change(const json_t *check);
void check_show(struct page *page, const json_t *check, json_t *said);

/* A new array of the checks, the worst first. */
json_t *checks_ranked(const json_t *checks);

/* A new array with the phone or capture of each check that has a namesake; else null. */
json_t *checks_places(const json_t *checks);

/* Whether there are so many comparisons and trends that a table stands for their sections. */
bool checks_are_many(const json_t *checks);

/* All the checks of a report. `doubt` is NULL, or why their verdicts may not be the whole. */
void gate_show(struct page *page, const json_t *checks, const char *doubt, json_t *said);

#endif
