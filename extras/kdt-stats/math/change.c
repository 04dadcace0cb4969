#include "extras/kdt-stats/math/change.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/engine/statistics.h"
#include "extras/kdt-stats/math/inference.h"

#define ALPHA 0.005
#define ALPHA_WITHOUT_BEST 0.01 /* not corrected: only so that no one point makes a change */
#define OUTLIER_SIGMAS 5
#define PENALTY_VARIANCES 7     /* low, since each cut that it admits is then tested */
#define STEP_TO_SIGMA 1.0484    /* the median step between normal points is 0.954 sigma */
#define MIN_RELATIVE_NOISE 1e-4 /* points that are all equal still have a scale */

struct search {
	double *x;      /* the points that count */
	size_t *places; /* where each is in the caller's array */
	size_t count;
	double *sums, *squares; /* of the points before each index */
	size_t *cuts;           /* where each level begins, and then `count` */
	size_t levels;
};

/* Noise grows with the level, so positive points are judged by their logarithms. */
static void read_points(struct search *s, const double *points, size_t count)
{
	bool positive = true;
	double largest = 0;
	for (size_t i = 0; i < count; i++) {
		if (isnan(points[i]))
			continue;
		positive &= points[i] > 0;
		largest = fmax(largest, fabs(points[i]));
		s->places[s->count] = i;
		s->x[s->count++] = points[i];
	}
	for (size_t i = 0; i < s->count; i++)
		s->x[i] = positive ? log(s->x[i] / largest) : s->x[i] / (largest > 0 ? largest : 1);
}

/* From the steps between neighbours, which a few changes and outliers hardly touch. */
static double rough_sigma(const struct search *s)
{
	double *steps = xcalloc(s->count, sizeof *steps);
	for (size_t i = 1; i < s->count; i++)
		steps[i - 1] = fabs(s->x[i] - s->x[i - 1]);
	double sigma = quantile_median(steps, s->count - 1) * STEP_TO_SIGMA;
	free(steps);
	return fmax(sigma, MIN_RELATIVE_NOISE);
}

/*
 * A point that is far beyond both its neighbours is an outlier. But if the nearer one has left the
 * other too, the two are one new level however unlike they are, and it counts as that one.
 */
static void find_outliers(struct search *s, double fence, bool *outliers)
{
	double *x = xcalloc(s->count, sizeof *x);
	memcpy(x, s->x, s->count * sizeof *x);
	for (size_t i = 0; i < s->count; i++) {
		size_t left = i > 0 ? i - 1 : 2, right = i + 1 < s->count ? i + 1 : i - 2;
		double a = x[i] - x[left], b = x[i] - x[right];
		if (!(fmin(a, b) > fence || fmax(a, b) < -fence))
			continue;
		size_t near = fabs(a) <= fabs(b) ? left : right;
		if (fabs(a - b) > fence && (near + 1 == i || near == i + 1))
			s->x[i] = x[near];
		else
			outliers[s->places[i]] = true;
	}
	free(x);
}

static void drop_outliers(struct search *s, const bool *outliers)
{
	size_t kept = 0;
	for (size_t i = 0; i < s->count; i++) {
		if (outliers[s->places[i]])
			continue;
		s->sums[kept + 1] = s->sums[kept] + s->x[i];
		s->squares[kept + 1] = s->squares[kept] + s->x[i] * s->x[i];
		s->places[kept] = s->places[i];
		s->x[kept++] = s->x[i];
	}
	s->count = kept;
}

/* The squared distances of these points from their mean. */
static double cost(const struct search *s, size_t from, size_t to)
{
	double sum = s->sums[to] - s->sums[from];
	return s->squares[to] - s->squares[from] - sum * sum / (double)(to - from);
}

/* Optimal partitioning: the levels with the least cost, where each level pays the penalty. */
static void partition(struct search *s, double penalty)
{
	double *best = xcalloc(s->count + 1, sizeof *best);
	size_t *start = xcalloc(s->count + 1, sizeof *start);
	for (size_t to = 1; to <= s->count; to++) {
		best[to] = INFINITY;
		for (size_t from = 0; from + CHANGE_MIN_LEVEL <= to; from++) {
			double total = best[from] + cost(s, from, to) + penalty;
			if (total < best[to]) {
				best[to] = total;
				start[to] = from;
			}
		}
	}
	for (size_t to = s->count; to > 0; to = start[to])
		s->levels++;
	for (size_t to = s->count, i = s->levels; to > 0; to = start[to])
		s->cuts[i--] = to;
	free(best);
	free(start);
}

/* Moves each cut to the best place between its neighbours. */
static void relocate(struct search *s)
{
	for (size_t i = 1; i < s->levels; i++) {
		size_t from = s->cuts[i - 1], to = s->cuts[i + 1];
		double best = INFINITY;
		for (size_t at = from + CHANGE_MIN_LEVEL; at + CHANGE_MIN_LEVEL <= to; at++) {
			double total = cost(s, from, at) + cost(s, at, to);
			if (total < best) {
				best = total;
				s->cuts[i] = at;
			}
		}
	}
}

static double pooled_sigma(const struct search *s)
{
	double squares = 0;
	for (size_t i = 0; i < s->levels; i++)
		squares += cost(s, s->cuts[i], s->cuts[i + 1]);
	return fmax(sqrt(fmax(0, squares) / (double)(s->count - s->levels)), MIN_RELATIVE_NOISE);
}

static double t_of(double old_sum, double m, double new_sum, double n, double sigma)
{
	return (new_sum / n - old_sum / m) / (sigma * sqrt(1 / m + 1 / n));
}

/* The cut's corrected p; 1 if it does not stand without its most helpful point. */
static double test_cut(const struct search *s, size_t cut, double sigma)
{
	size_t from = s->cuts[cut - 1], at = s->cuts[cut], to = s->cuts[cut + 1];
	double old = s->sums[at] - s->sums[from], new = s->sums[to] - s->sums[at];
	double m = (double)(at - from), n = (double)(to - at);
	double t = t_of(old, m, new, n, sigma), sign = copysign(1, t), weakest = fabs(t);
	double degrees = (double)(s->count - s->levels);
	for (size_t i = from; i < to; i++)
		weakest =
			fmin(weakest, sign * (i < at ? t_of(old - s->x[i], m - 1, new, n, sigma)
		                                     : t_of(old, m, new - s->x[i], n - 1, sigma)));
	double p = tail_student(t, degrees) * (double)(s->count + 1 - 2 * (size_t)CHANGE_MIN_LEVEL);
	bool stands = weakest > 0 && tail_student(weakest, degrees) < ALPHA_WITHOUT_BEST;
	return stands ? p : fmax(1, p);
}

/* Removes the weakest cut until all that are left pass the test. */
static void prune(struct search *s, struct change *changes)
{
	while (s->levels > 1) {
		double sigma = pooled_sigma(s);
		size_t weakest = 1;
		for (size_t i = 1; i < s->levels; i++) {
			changes[i - 1] =
				(struct change){ s->places[s->cuts[i]], test_cut(s, i, sigma) };
			if (changes[i - 1].p > changes[weakest - 1].p)
				weakest = i;
		}
		if (changes[weakest - 1].p < ALPHA)
			return;
		memmove(s->cuts + weakest, s->cuts + weakest + 1,
		        (s->levels-- - weakest) * sizeof *s->cuts);
		relocate(s);
	}
}

size_t change_find(const double *points, size_t count, bool *outliers, struct change *changes)
{
	struct search s = { .x = xcalloc(count, sizeof *s.x),
		            .places = xcalloc(count, sizeof *s.places),
		            .sums = xcalloc(count + 1, sizeof *s.sums),
		            .squares = xcalloc(count + 1, sizeof *s.squares),
		            .cuts = xcalloc(count + 1, sizeof *s.cuts) };
	memset(outliers, 0, count * sizeof *outliers);
	read_points(&s, points, count);
	if (s.count >= CHANGE_MIN_POINTS) {
		double sigma = rough_sigma(&s);
		find_outliers(&s, OUTLIER_SIGMAS * sigma, outliers);
		drop_outliers(&s, outliers);
		partition(&s, PENALTY_VARIANCES * sigma * sigma);
		prune(&s, changes);
	}
	free(s.x);
	free(s.places);
	free(s.sums);
	free(s.squares);
	free(s.cuts);
	return s.levels ? s.levels - 1 : 0;
}
