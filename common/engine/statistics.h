/* Descriptive statistics, and the form in which they are printed. No I/O. */
#ifndef KDT_ENGINE_STATISTICS_H
#define KDT_ENGINE_STATISTICS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/schema/catalog.h"

#define RANK_ALPHA 0.05

/* In ascending order, with no NaN. */
struct sorted {
	double *values;
	size_t count;
};

/* For qsort. A NaN comes last. */
int quantile_compare(double a, double b);
void quantile_sort(double *values, size_t count);

/* As sort, for items that are nearly always in order already. */
void sort_if_needed(void *items, size_t count, size_t size,
                    int (*order)(const void *, const void *));

/* A copy of the values that are not NaN, which the caller frees. */
struct sorted quantile_sorted(const double *values, size_t count);

/* The median of the values that are not NaN. */
double quantile_median(const double *values, size_t count);

/* The value below which `share` (0 to 1) of the sorted values lie, interpolated; NaN of none. */
double quantile(const double *sorted, size_t count, double share);

/* How many of the sorted values are below this one, or with `equal` not above it. */
size_t quantile_rank(const double *sorted, size_t count, double value, bool equal);

/* What the values are too few for is NaN. */
struct estimate {
	double value;
	double low, high; /* an interval of at least 95% */
};

struct spread {
	struct estimate median;
	double mad;   /* the median distance from the median, not scaled */
	double fence; /* a value further than this from the median is an outlier */
};

struct spread spread_of(struct sorted sample);

struct correlation {
	double rho, p; /* NaN if either variable is constant */
};

/* Spearman's correlation, with a two-sided p from the normal approximation. */
struct correlation rank_correlation(const double *x, const double *y, size_t count);

/* The chance that a standard normal value is above z. */
double tail_normal(double z);

struct observation {
	double seconds; /* NaN if it is unknown */
	double value;
	uint32_t process;
};

/* What the values are too few for is NaN. */
struct description {
	size_t count;
	double of[STAT_COUNT];
	double slope_low, slope_high; /* the least and the most that parts of the time show */
};

/*
 * The slope is the growth that lasts. Each process's readings are cut into eight parts, whose
 * lowest points are joined: the floor. The slope is the floor's median over time, which a warm-up,
 * a sawtooth, one purge or one peak hardly moves. The observations are left in another order.
 */
struct description describe(struct observation *all, size_t count);

/* Figures are judged as they are printed, so a record never contradicts its verdict. */

/* To six decimal places, which for milliseconds is the nanosecond. NaN is null. */
json_t *figure_json(double value);
double figure_places(double value);

/* [low, high], or null. */
json_t *figure_pair(double low, double high);

/* A probability, to nine digits however small it is. */
json_t *figure_chance(double p);
double figure_digits(double p);

/* A new array of the keys of an object. */
json_t *figure_keys(json_t *object);

#endif
