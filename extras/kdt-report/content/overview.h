/* What a capture did over time, for people. */
#ifndef KDT_REPORT_OVERVIEW_H
#define KDT_REPORT_OVERVIEW_H

#include <jansson.h>

#include "extras/kdt-report/page/page.h"
#include "extras/kdt-report/stream/activity.h"

/* The latest record's quality, with its reason or its doubt. */
const char *overview_quality(const struct series *series);

/* A section with the time axis and the statistics; with the list of what happened if `events`. */
void overview_show(struct page *page, const struct activity *activity, bool events);

/* A section that counts the trouble, if there was any. */
void overview_show_trouble(struct page *page, const struct activity *activity);

/* Shows nothing if the array is empty. */
void phone_show(struct page *page, const json_t *checks);

#endif
