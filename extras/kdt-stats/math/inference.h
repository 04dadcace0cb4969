/* Tests and estimates of how samples differ, and of where a series changes. No I/O. */
#ifndef KDT_STATS_INFERENCE_H
#define KDT_STATS_INFERENCE_H

#include "common/base/list.h"
#include "common/engine/statistics.h"

enum {
	PERMUTE_MAX_RUNS = 100, /* of both sides together */
	MIN_LEVEL_POINTS = 2,   /* one is a bad night */
	MIN_TREND_POINTS = 5,
	MAX_TREND_POINTS = 5000, /* it bounds a record, and the search for changes */
};

/* From a sample a to a sample b. All is NaN if either is empty. */
struct shift_test {
	struct estimate shift;
	double p; /* two-sided */
};

/* Hodges-Lehmann: the median of all differences b - a. It holds none of them in memory. */
double median_difference(struct sorted a, struct sorted b);

/* That with its interval, and the Mann-Whitney test. */
struct shift_test test_shift(struct sorted a, struct sorted b);

/* Whether samples of these sizes get the exact distribution, and not the normal approximation. */
bool rank_is_exact(size_t m, size_t n);

/*
 * For `kdt ab`, which looks at its runs after every round: Pocock's group sequential boundary
 * (1977) on Wilcoxon's test, stratified by round. The shift is the median of the differences within
 * rounds, with a repeated interval (Jennison and Turnbull, 1989) that holds at every look at once.
 */
struct shift_test test_in_rounds(const struct sorted *a, const struct sorted *b, unsigned rounds);

/* A p that holds over all the planned looks, from that of one. */
double adjust_for_rounds(double p, unsigned rounds);

/* Holm's correction, in place. A NaN is no test, and stays. */
void rank_holm(double *p, size_t count);

/* Fisher's exact test, one-sided: the p that a share as large as b of n, beside a of m, is luck. */
double tail_fisher(size_t a, size_t m, size_t b, size_t n);

/* The two-sided p of Student's t. */
double tail_student(double t, double degrees);

/*
 * Westfall and Young's step-down test for growth. It deals the runs to the sides anew, in every way
 * or in 1,000 fixed ones, and sets each row's Yuen's t against the largest that any row then
 * reaches. Unlike Holm's correction it loses nothing to rows that move together, as a function and
 * its callers do, and five runs a side are enough for any number of rows.
 *
 * A row has a value or NaN for each run, the `old` ones first. `noise` is added to each standard
 * error, so that steady trifles do not rank first. Returns a new array of each row's p.
 */
double *permute_test(double *const *rows, size_t count, size_t old, size_t runs, double noise);

/* The same input must give the same bytes everywhere, so this does not use rand(). */
void shuffle(double *values, size_t count, uint64_t *random);

/* The points from one up to another. */
struct point_range {
	size_t from, to;
};

/* A series of points, cut into levels. */
struct levels {
	const double *points;            /* a NaN is no point */
	bool outliers[MAX_TREND_POINTS]; /* they stand far from their level, and are no part of it
	                                  */
	size_t starts[MAX_TREND_POINTS + 1]; /* of each level, and then the number of points */
	double p[MAX_TREND_POINTS]; /* of each start: Student's t, times its possible places */
	size_t last;                /* the number of the latest level */
};

/* Fills in zeroed levels. A change must pass a permutation test, and then a t test. */
void levels_find(struct levels *levels, const double *points, size_t count);

static inline struct point_range level_points(const struct levels *levels, size_t level)
{
	return (struct point_range){ levels->starts[level], levels->starts[level + 1] };
}

/* The median of `values`, which are one for each point, without the outliers. */
double levels_median(const struct levels *levels, const double *values, struct point_range stretch);

/* Whether a level surely differs from a later one. */
bool levels_differ(const struct levels *levels, size_t first, size_t last);

/* Whether a line with a sure slope fits those levels as well as they do. Gives its two ends. */
bool levels_drift(const struct levels *levels, size_t first, size_t last, double *from, double *to);

/*
 * How many of the latest points all lie beyond the rest of their level, upward for a `sign` of 1:
 * by over `share` of its median, which goes to *usual, and clear of its spread. The nearest of them
 * goes to *far.
 */
size_t level_far_points(const struct levels *levels, double sign, double share, double *usual,
                        double *far);

#endif
