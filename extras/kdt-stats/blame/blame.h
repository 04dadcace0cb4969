/* What grew between two builds and what shrank, the best explanation first. */
#ifndef KDT_STATS_BLAME_H
#define KDT_STATS_BLAME_H

#include "extras/kdt-stats/blame/ledger.h"
#include "extras/kdt-stats/groups.h"

/* The runs that have a value of that figure. `runs` may be NULL. The caller frees the array. */
struct blame_runs blame_runs_of(const struct runs *runs, const char *name);

/*
 * Sets the result's `blame`, `credit` and `blameBy`, and in its `old` and `new`, if it has them,
 * the `launches` whose stacks were used.
 */
void blame_between(json_t *result, const struct profiles *profiles, struct blame_runs old,
                   struct blame_runs new);

/* The same for the launches of a comparison. */
void blame_add(json_t *comparison, const struct profiles *profiles, struct pair pair);

#endif
