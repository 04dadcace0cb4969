/* How a figure differs between the sides of a comparison, and the verdict. No I/O. */
#ifndef KDT_STATS_SHIFT_H
#define KDT_STATS_SHIFT_H

#include "extras/kdt-stats/gate/ruling.h"
#include "extras/kdt-stats/groups.h"
#include "extras/kdt-stats/math/inference.h"

/* What cannot be known is NaN. */
struct difference {
	struct run_counts sides[2];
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
	struct run_counts launches[2]; /* the same as the difference's, unless it is of a metric */
	double failed_p;
	double lost_p; /* Fisher's, that the new side has no larger share of unusable runs */
	double partial_percent; /* the shift with partial values; above 0 is worse */
};

struct difference difference_of(struct pair pair, const char *series, bool is_metric);

/* A new array, with an element for each of --on, and Holm's correction across them. */
struct evidence *evidence_of(const struct stats_options *options, struct pair pair);

/* Fisher's p that the new side has no larger share of failed runs. */
double evidence_failed_p(const struct run_counts sides[2]);

/* Fisher's p for more unusable runs on the new side. */
double evidence_lost_p(const struct run_counts sides[2]);

/* Whether their shares of usable runs differ by over 25 points. */
bool evidence_shares_differ(struct run_counts a, struct run_counts b);

struct ruling shift_judge(const struct stats_options *options, const struct evidence *evidence);

#endif
