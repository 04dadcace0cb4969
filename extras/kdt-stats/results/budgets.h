/* The `budget` record. */
#ifndef KDT_STATS_BUDGETS_H
#define KDT_STATS_BUDGETS_H

#include "extras/kdt-stats/gate/budget.h"
#include "extras/kdt-stats/results/judge.h"

/*
 * Tells the verdict of the budget with that index, and writes it: into the summary, unless that is
 * NULL. `subject` has its app, by and the like, and its stamp. It is stolen, and is NULL if there
 * was nothing to hold to the budget.
 */
void budgets_write(struct judge *judge, size_t index, struct budget_result result, json_t *subject,
                   json_t *summary);

/* Those on launches that belong in the summary; or, if that is NULL, the others. */
void budgets_of_group(struct judge *judge, const struct group *group, json_t *summary);

/* A budget to which nothing was held cannot pass. */
void budgets_of_nothing(struct judge *judge);

#endif
