/* What grew between two builds and what shrank, the best explanation first. */
#ifndef KDT_STATS_BLAME_H
#define KDT_STATS_BLAME_H

#include "extras/kdt-stats/blame/ledger.h"
#include "extras/kdt-stats/groups.h"

/*
 * Sets the result's `blame`, `credit` and `blameBy`, and in its `old` and `new`, if it has them,
 * the `launches` whose stacks were used.
 */
void blame_between(json_t *result, const struct profiles *profiles, struct blame_runs old,
                   struct blame_runs new);

/* The same for a comparison: of its runs of metrics if they have stacks, else of its launches. */
void blame_add(json_t *comparison, const struct profiles *profiles, struct pair pair);

#endif
