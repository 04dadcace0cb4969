/* The verdict of a budget, on its figures alone. No I/O. */
#ifndef KDT_STATS_BUDGET_H
#define KDT_STATS_BUDGET_H

#include "common/engine/recording.h"
#include "common/engine/runs.h"
#include "extras/kdt-stats/gate/ruling.h"
#include "extras/kdt-stats/options.h"

/* A figure that is unknown is NaN. */
struct budget_result {
	struct ruling ruling;
	size_t count;
	double value, covered;
	const char *unit; /* or NULL */
};

/* `launches` may be NULL, for none. */
struct budget_result budget_of_launches(const struct stats_options *options,
                                        const struct budget *budget, const struct runs *launches);

/* For one that they fail: whether those on a cool phone, if any, are within it. */
bool budget_fails_only_warm(const struct budget *budget, const struct runs *launches);

struct budget_result budget_of_metric(const struct budget *budget,
                                      const struct metric_window *window, const char *unit);

/* Whether enough of its time was measured for its statistics to stand for all of it. */
bool budget_is_covered(const struct metric_window *window);

#endif
