/* Finds where a series of points moved to another level, or drifted. No I/O. */
#ifndef KDT_STATS_CHANGE_H
#define KDT_STATS_CHANGE_H

#include <stdbool.h>
#include <stddef.h>

enum {
	CHANGE_MIN_LEVEL = 2, /* points; one is a bad night */
	CHANGE_MIN_POINTS = 5,
};

struct change {
	size_t at; /* the first point of the new level */
	double p;  /* Student's t, times the number of places where it could have been */
};

/* Level 0 ends at the first change. */
struct levels {
	double *points; /* a NaN is no point */
	bool *outliers; /* they stand far from their level, and are no part of it */
	size_t count;
	struct change *changes;
	size_t change_count;
};

/* The points from one up to another. */
struct point_range {
	size_t from, to;
};

/*
 * Takes the array. A change must pass a permutation test, which assumes no distribution, and then
 * a t test.
 */
struct levels levels_find(double *points, size_t count);
void levels_free(struct levels *levels);

static inline struct point_range level_points(const struct levels *levels, size_t level)
{
	return (struct point_range){ level ? levels->changes[level - 1].at : 0,
		                     level < levels->change_count ? levels->changes[level].at
		                                                  : levels->count };
}

/* The median of `values`, which are one for each point, without the outliers. */
double levels_median(const struct levels *levels, const double *values, struct point_range stretch);

/* Whether an earlier level surely differs from the last. */
bool level_differs_from_last(const struct levels *levels, size_t level);

/*
 * Whether the points from that level on have a sure trend, which a least-squares line fits as well
 * as their levels do. If so, gives the line's two ends.
 */
bool level_drifts(const struct levels *levels, size_t level, double *first, double *last);

/*
 * How many of the latest points all lie beyond the rest of their level, upward for a `sign` of 1:
 * by over `share` of its median, which goes to *usual, and clear of its spread. The nearest of them
 * goes to *far.
 */
size_t level_far_points(const struct levels *levels, double sign, double share, double *usual,
                        double *far);

#endif
