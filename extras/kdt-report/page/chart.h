/* A metric over time, as a picture. Time without a value stays empty in both kinds. */
#ifndef KDT_REPORT_CHART_H
#define KDT_REPORT_CHART_H

#include "common/base/buf.h"
#include "extras/kdt-report/page/page.h"
#include "extras/kdt-report/stream/series.h"

/* Adds an SVG element, whose size does not grow with the number of values. */
void chart_write(struct buf *to, const struct series *series, struct axis time);

/* A phrase of `width` characters, each for the most unusual value in its stretch of time. */
const char *chart_sparkline(const struct series *series, struct axis time, size_t width,
                            series_walk *walk);

#endif
