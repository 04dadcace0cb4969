/* How a figure differs between the sides of a comparison, and the verdict. No I/O. */
#ifndef KDT_STATS_SHIFT_H
#define KDT_STATS_SHIFT_H

#include "extras/kdt-stats/gate/ruling.h"
#include "extras/kdt-stats/gate/sequential.h"
#include "extras/kdt-stats/math/inference.h"

/* What cannot be known is NaN. */
struct difference {
	struct run_counts sides[2];
	double medians[2];
	struct looks looks;
	struct estimate shift, percent;
	double p;
	double corrected; /* p, until the caller corrects it */
};

/* The new runs that are worse than the worst old one by more than the threshold. */
struct slow_tail {
	size_t count;
	double limit, p;
	double corrected; /* p, until the caller corrects it */
	double min_p;     /* the least p, also past old outliers and with partial values */
	size_t min_p_count;
};

struct evidence {
	const struct figure_name *name;
	struct difference difference;
	struct slow_tail tail;
	double partial_percent; /* the shift with partial values; above 0 is worse */
};

struct difference difference_of(struct pair pair, const char *series, bool is_metric);

/*
 * A new array, with an element for each of --on, and Holm's correction across them. One that the
 * pair does not rest on has no name.
 */
struct evidence *evidence_of(const struct stats_options *options, struct pair pair);

/* On the figures alone. `unit` may be NULL. */
struct ruling shift_judge(const struct stats_options *options, const struct evidence *evidence,
                          const char *unit);

#endif
