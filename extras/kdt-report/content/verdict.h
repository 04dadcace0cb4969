/* Verdicts, for people: comparisons, trends and budgets, alone and together. */
#ifndef KDT_REPORT_VERDICT_H
#define KDT_REPORT_VERDICT_H

#include <jansson.h>

#include "extras/kdt-report/page/page.h"

/* The app, and what else tells its group from the others. */
const char *group_title(const json_t *record);

/* Of any object with a `verdict`. */
enum tone verdict_tone(const json_t *object);

/* Its `reason` in words; or NULL. */
const char *verdict_reason(const json_t *object);

/* The lines for its message, its reason and its blame. */
void verdict_show(struct page *page, const json_t *object);
void verdict_show_warnings(struct page *page, const json_t *record);

/* One entry of `blame`. */
const char *blame_text(const json_t *blame);

/* "NAME:STAT", of a budget or an entry of `on`. */
const char *judged_name(const json_t *object);

/* Of a budget, a trend or an entry of `on`. Its `unit` is the readings', even for a slope. */
const char *verdict_unit(const json_t *object);

/* Of a part of a comparison: true if it applies to neither side, unless all are asked for. */
bool comparison_hides(const json_t *difference, bool all);

/* In one line: the group, the verdict, the shift that it rests on, and its reason. */
const char *comparison_headline(const json_t *comparison);

void comparison_show(struct page *page, const json_t *comparison);

const char *trend_title(const json_t *trend);
void trend_show(struct page *page, const json_t *trend);

/* A new `budget` record for the --max-ms of a summary; NULL if it has none. */
json_t *gate_budget_of(const json_t *summary);

/* `checks` is an array of `comparison`, `trend` and `budget` records. The worst come first. */
void gate_show(struct page *page, const json_t *checks);

#endif
