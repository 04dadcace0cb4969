/*
 * Warnings: what was left out or looks odd, and cannot make a verdict false. All that can is in the
 * list of gate/ruling.c. Each function adds plain sentences to an array.
 */
#ifndef KDT_STATS_WARNING_H
#define KDT_STATS_WARNING_H

#include "extras/kdt-stats/groups.h"
#include "extras/kdt-stats/results/history.h"
#include "extras/kdt-stats/results/judge.h"

/* Those that hold for every result. */
void warnings_of_input(json_t *warnings, const struct judge *judge);

void warnings_of_group(json_t *warnings, const struct group *group);

/* With those of its two groups. */
void warnings_of_pair(json_t *warnings, struct pair pair);

void warnings_of_history(json_t *warnings, const struct history *history);

#endif
