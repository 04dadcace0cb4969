/* How the sides of a comparison differ, the verdict, and its record. No I/O. */
#ifndef KDT_STATS_COMPARISON_H
#define KDT_STATS_COMPARISON_H

#include "extras/kdt-stats/groups.h"
#include "extras/kdt-stats/results/judge.h"

/* Also gives its verdict. It has no warnings yet. */
json_t *comparison_json(const struct judge *judge, struct pair pair, struct ruling *ruling);

#endif
