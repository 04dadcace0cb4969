/* The `trend` record and its verdict. */
#ifndef KDT_STATS_TREND_H
#define KDT_STATS_TREND_H

#include "extras/kdt-stats/results/history.h"
#include "extras/kdt-stats/results/judge.h"

/* Also gives its verdict. */
json_t *trend_json(const struct judge *judge, const struct group *group,
                   const struct history *history, const struct figure_name *name,
                   struct ruling *ruling);

/* For a name that no run has, so that a report of the other names is no pass. */
json_t *trend_of_nothing(const struct judge *judge, const struct figure_name *name,
                         struct ruling *ruling);

#endif
