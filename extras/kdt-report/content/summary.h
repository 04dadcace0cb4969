/* `summary` records, for people: one alone, or several side by side. */
#ifndef KDT_REPORT_SUMMARY_H
#define KDT_REPORT_SUMMARY_H

#include <jansson.h>

#include "extras/kdt-report/page/page.h"

/* A row of dots for each member of an object of such series, all on one axis. */
void runs_show(struct page *page, const char *title, const char *unit, const json_t *named_series);

/* A member that is an interval: an array of two numbers. */
bool runs_interval(const json_t *object, const char *key, struct axis *interval);

/* `said` is as for verdict_show. */
void summary_show(struct page *page, const json_t *summary, json_t *said);

/* Its median total, for ranking: infinite if it has none. */
double summary_total(const json_t *summary);

/* Apps by phases, and each app's rounds. */
void matrix_show(struct page *page, const json_t *ranked, json_t *said);

/* Each group's runs as dots, on one axis. */
void matrix_show_runs(struct page *page, const json_t *summaries);

#endif
