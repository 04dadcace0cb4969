/* Metrics over time, as pictures. Time without a value stays empty. */
#ifndef KDT_REPORT_CHARTS_H
#define KDT_REPORT_CHARTS_H

#include "extras/kdt-report/page/page.h"
#include "extras/kdt-report/stream/activity.h"

/* Gives the series of frames, hangs, CPU and memory, in that order, and returns their count. */
size_t chart_main_series(const struct activity *activity, const struct series *main[MAX_SERIES]);

/* Whether it is one of those, and worth a chart: hangs and counts are marked on the axis. */
bool chart_is_main(const struct series *series);

/* For a graphic page: every chart, on one axis. Their size has a bound, however long it is. */
void chart_show(struct page *page, const struct activity *activity);

/* A phrase of `width` characters, each for the most unusual value in its stretch of time. */
const char *chart_sparkline(const struct series *series, struct axis time, size_t width,
                            series_walk *walk);

#endif
