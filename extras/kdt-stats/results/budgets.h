/* The verdicts of budgets, and their records. */
#ifndef KDT_STATS_BUDGETS_H
#define KDT_STATS_BUDGETS_H

#include "common/engine/recording.h"
#include "extras/kdt-stats/results/judge.h"

/* Whether enough of its time was measured for its statistics to stand for all of it. */
bool budget_is_covered(const struct figure_name *name, const struct metric_window *window);

/* Holds a window of the loaded track to the budget with that index. `subject` is stolen. */
void budgets_of_capture(struct judge *judge, size_t index, const struct recording *recording,
                        const struct metric_window *window, const char *heat, json_t *subject);

/* Those on launches that belong in the summary; or, if that is NULL, the others. */
void budgets_of_group(struct judge *judge, const struct group *group, json_t *summary);

/* A budget to which nothing was held cannot pass. */
void budgets_of_nothing(struct judge *judge);

/* NULL for none. A budget on crashes stands for the rule on deaths, and so holds every scene. */
const char *budget_scene(const struct judge *judge, const struct budget *budget);

#endif
