/* What grew between two builds, the best explanation first. */
#ifndef KDT_STATS_BLAME_H
#define KDT_STATS_BLAME_H

#include "extras/kdt-stats/blame/profile.h"
#include "extras/kdt-stats/groups.h"

/* Sets a comparison's `blame`, and on each of its sides the `launches` whose stacks were used. */
void blame_add(json_t *comparison, const struct profiles *profiles, struct pair pair);

#endif
