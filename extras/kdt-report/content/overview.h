/* What a capture did over time, for people. */
#ifndef KDT_REPORT_OVERVIEW_H
#define KDT_REPORT_OVERVIEW_H

#include <jansson.h>

#include "extras/kdt-report/page/page.h"
#include "extras/kdt-report/stream/activity.h"

/* The latest record's quality, with its reason or its doubt. */
const char *overview_quality(const struct series *series);

/* Whether it has frames, hangs, CPU or memory, and not only what is recorded beside launches. */
bool overview_is_watch(const struct activity *activity);

/* A section with hangs, charts, scenes and statistics; with the list of what happened if `events`.
 */
void overview_show(struct page *page, const struct activity *activity, bool events);

/* For the `series` records that kdt-stats made of one capture: a section for each scene. */
void series_table_show(struct page *page, const json_t *all);

/* A section that counts the trouble, if there was any. */
void overview_show_trouble(struct page *page, const struct activity *activity);

#endif
