#include "extras/kdt-stats/math/change.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "extras/kdt-stats/math/inference.h"

#define ALPHA 0.005
#define ALPHA_WITHOUT_BEST 0.01 /* not corrected: only so that no one point makes a change */
#define OUTLIER_SIGMAS 5
#define ALPHA_SPLIT 0.02 /* and up to three times that under 30 points, which have few orders */
#define ALPHA_ARC 0.005
#define ALPHA_LEVELS 0.05
#define FAR_QUANTILE 0.9 /* what a tenth of the nights reach is a mode, and no news */
#define FAR_SIGMAS 2
#define STEP_TO_SIGMA 1.0484    /* the median step between normal points is 0.954 sigma */
#define MIN_RELATIVE_NOISE 1e-4 /* points that are all equal still have a scale */

enum {
	SHUFFLES = 1000,
	MAX_FAR_POINTS = 30,
};

struct segmentation {
	double *x;      /* the points that count */
	double largest; /* their scale */
	bool logarithms;
	size_t *places; /* where each is in the caller's array */
	size_t count;
	double *sums, *squares; /* of the points before each index */
	size_t *cuts;           /* where each level begins, and then `count` */
	size_t levels;
};

/* Noise grows with the level, so positive points are judged by their logarithms. */
static void read_points(struct segmentation *s, const double *points, size_t count)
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
	s->logarithms = positive;
	s->largest = largest > 0 ? largest : 1;
	for (size_t i = 0; i < s->count; i++)
		s->x[i] = positive ? log(s->x[i] / s->largest) : s->x[i] / s->largest;
}

static struct segmentation segmentation_of(const double *points, size_t count)
{
	struct segmentation s = { .x = xcalloc(count, sizeof *s.x),
		                  .places = xcalloc(count, sizeof *s.places),
		                  .sums = xcalloc(count + 1, sizeof *s.sums),
		                  .squares = xcalloc(count + 1, sizeof *s.squares),
		                  .cuts = xcalloc(count + 1, sizeof *s.cuts) };
	read_points(&s, points, count);
	return s;
}

static void segmentation_free(struct segmentation *s)
{
	free(s->x);
	free(s->places);
	free(s->sums);
	free(s->squares);
	free(s->cuts);
}

static double unscaled(const struct segmentation *s, double x)
{
	return (s->logarithms ? exp(x) : x) * s->largest;
}

/* A run of neighbouring points, and how far its mean stands from that of the rest. */
struct arc {
	size_t from, to;
	double score;
};

/* `sums` are of the points before each index. Unless `inner`, an arc begins at the first point. */
static struct arc best_arc(const double *sums, size_t count, bool inner)
{
	struct arc best = { 0 };
	for (size_t size = CHANGE_MIN_LEVEL; size + CHANGE_MIN_LEVEL <= count;
	     size += 1 + (inner ? size / 4 : 0)) {
		double expected = sums[count] * (double)size / (double)count;
		double weight = 1 / ((double)size * (double)(count - size));
		for (size_t from = 0; from <= (inner ? count - size : 0); from++) {
			double excess = sums[from + size] - sums[from] - expected;
			if (excess * excess * weight > best.score)
				best = (struct arc){ from, from + size, excess * excess * weight };
		}
	}
	return best;
}

/*
 * A permutation test, as in circular binary segmentation (Olshen and others, 2004): whether the
 * best arc beats that of all but `alpha` of the other orders. It shuffles the scores.
 */
static bool beats_chance(double *scores, size_t count, bool inner, double alpha, struct arc *arc)
{
	double *sums = xcalloc(count + 1, sizeof *sums), allowed = alpha * SHUFFLES;
	uint64_t random = 1;
	for (int shuffle = 0; shuffle <= SHUFFLES && allowed >= 0; shuffle++) {
		for (size_t i = 0; i < count; i++)
			sums[i + 1] = sums[i] + scores[i];
		struct arc best = best_arc(sums, count, inner);
		if (shuffle == 0)
			*arc = best;
		else if (best.score >= arc->score * (1 - 1e-9))
			allowed--;
		for (size_t i = count; i > 1; i--) {
			size_t other = shuffle_pick(&random, i);
			double score = scores[other];
			scores[other] = scores[i - 1];
			scores[i - 1] = score;
		}
	}
	free(sums);
	return allowed >= 0;
}

/* The most extreme point at either end counts as its neighbour in rank, so it decides nothing. */
static bool find_split(const double *x, size_t count, struct sorted kept, struct arc *arc)
{
	double *scores = xcalloc(count, sizeof *scores);
	size_t *places = xcalloc(count, sizeof *places), used = 0;
	for (size_t i = 0; i < count; i++) {
		if (x[i] < kept.values[0] || x[i] > kept.values[kept.count - 1])
			continue;
		places[used] = i;
		scores[used++] = fmin(fmax(x[i], kept.values[1]), kept.values[kept.count - 2]) -
		                 kept.values[1];
	}
	bool found = beats_chance(scores, used, false,
	                          ALPHA_SPLIT * fmin(3, fmax(1, 30 / (double)count)), arc);
	arc->to = places[arc->to];
	free(scores);
	free(places);
	return found;
}

/* Without the bad nights: those beyond the widest gap in the highest or the lowest fifth. */
static struct sorted without_extremes(struct sorted all)
{
	struct sorted kept = all;
	double widest = 0;
	for (size_t cut = 1; cut <= all.count / 5; cut++) {
		double low = all.values[cut] - all.values[cut - 1];
		double high = all.values[all.count - cut] - all.values[all.count - cut - 1];
		if (fmax(low, high) > widest)
			kept = (struct sorted){ all.values + (low > high ? cut : 0),
				                all.count - cut };
		widest = fmax(widest, fmax(low, high));
	}
	return kept;
}

/* Values find a far level of a few points at either end. Ranks find one that came and went. */
static bool find_arc(const double *x, size_t count, struct arc *arc)
{
	struct sorted all = quantile_sorted(x, count);
	double *ranks = xcalloc(count, sizeof *ranks);
	for (size_t i = 0; i < count; i++)
		ranks[i] = (double)(quantile_rank(all.values, count, x[i], false) +
		                    quantile_rank(all.values, count, x[i], true));
	bool found = find_split(x, count, all, arc) ||
	             find_split(x, count, without_extremes(all), arc) ||
	             beats_chance(ranks, count, true, ALPHA_ARC, arc);
	free(ranks);
	free(all.values);
	return found;
}

static size_t level_end(const bool *begins, size_t from, size_t count)
{
	while (++from < count && !begins[from])
		;
	return from;
}

/* Cuts the points at the ends of each arc that is no chance, and marks where a level begins. */
static void segment(const double *x, size_t count, bool *begins)
{
	for (size_t from = 0, to; from < count;) {
		struct arc arc;
		to = level_end(begins, from, count);
		if (to - from < CHANGE_MIN_POINTS || !find_arc(x + from, to - from, &arc))
			from = to;
		else if (from + arc.to < to)
			begins[from + arc.from] = begins[from + arc.to] = true;
		else
			begins[from + arc.from] = true;
	}
}

/* From the steps between neighbours, which a few changes and outliers hardly touch. */
static double step_sigma(const struct segmentation *s)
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
static void find_outliers(struct segmentation *s, double fence, bool *outliers)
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

/* Moves each cut to where the fewest points are far from their side's median. */
static void settle_cuts(const double *x, size_t count, double fence, bool *begins)
{
	for (size_t from = 0, at, to; (at = level_end(begins, from, count)) < count; from = at) {
		to = level_end(begins, at, count);
		double before = quantile_median(x + from, at - from),
		       after = quantile_median(x + at, to - at);
		double loss = 0, least = INFINITY;
		begins[at] = false;
		for (size_t i = from; i + 1 < to; i++) {
			loss += fmin(fabs(x[i] - before), fence) - fmin(fabs(x[i] - after), fence);
			if (loss < least) {
				least = loss;
				at = i + 1;
			}
		}
		begins[at] = true;
	}
}

/* Bad nights in a row, or a second mode: the points far from the median of a long level. */
static void find_strays(const struct segmentation *s, double fence, const bool *begins,
                        bool *outliers)
{
	for (size_t from = 0, to; from < s->count; from = to) {
		to = level_end(begins, from, s->count);
		double median = quantile_median(s->x + from, to - from);
		size_t near = 0;
		for (size_t i = from; i < to; i++)
			near += fabs(s->x[i] - median) <= fence;
		for (size_t i = from; i < to && near > CHANGE_MIN_LEVEL; i++)
			outliers[s->places[i]] = fabs(s->x[i] - median) > fence;
	}
}

/* Takes the outliers out, and makes a level of each stretch that still has enough points. */
static void make_levels(struct segmentation *s, const bool *outliers, const bool *begins)
{
	size_t kept = 0;
	for (size_t i = 0; i < s->count; i++) {
		if (begins[i] && kept - s->cuts[s->levels] >= CHANGE_MIN_LEVEL)
			s->cuts[++s->levels] = kept;
		if (outliers[s->places[i]])
			continue;
		s->sums[kept + 1] = s->sums[kept] + s->x[i];
		s->squares[kept + 1] = s->squares[kept] + s->x[i] * s->x[i];
		s->places[kept] = s->places[i];
		s->x[kept++] = s->x[i];
	}
	if (s->levels == 0 || kept - s->cuts[s->levels] >= CHANGE_MIN_LEVEL)
		s->levels++;
	s->cuts[s->levels] = s->count = kept;
}

/* The squared distances of these points from their mean. */
static double cost(const struct segmentation *s, size_t from, size_t to)
{
	double sum = s->sums[to] - s->sums[from];
	return s->squares[to] - s->squares[from] - sum * sum / (double)(to - from);
}

/* Moves each cut to the best place between its neighbours. */
static void relocate(struct segmentation *s)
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

static double pooled_sigma(const struct segmentation *s)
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
static double test_cut(const struct segmentation *s, size_t cut, double sigma)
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
static void prune(struct segmentation *s, struct change *changes)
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

struct levels levels_find(double *points, size_t count)
{
	struct segmentation s = segmentation_of(points, count);
	bool *begins = xcalloc(count, sizeof *begins), *outliers = xcalloc(count, sizeof *outliers);
	struct change *changes = xcalloc(count, sizeof *changes);
	if (s.count >= CHANGE_MIN_POINTS) {
		/* With the outliers, or else the nights of a second mode would seem to come in
		 * runs. */
		segment(s.x, s.count, begins);
		double fence = OUTLIER_SIGMAS * step_sigma(&s);
		settle_cuts(s.x, s.count, fence, begins);
		find_outliers(&s, fence, outliers);
		find_strays(&s, fence, begins, outliers);
		make_levels(&s, outliers, begins);
		relocate(&s);
		prune(&s, changes);
	}
	free(begins);
	segmentation_free(&s);
	return (struct levels){ points, outliers, count, changes, s.levels ? s.levels - 1 : 0 };
}

void levels_free(struct levels *levels)
{
	free(levels->points);
	free(levels->outliers);
	free(levels->changes);
}

/* The levels from that one to the last. Their points are counted from the first one's. */
static struct segmentation levels_since(const struct levels *levels, size_t level)
{
	size_t from = level_points(levels, level).from, count = levels->count - from;
	struct segmentation s = segmentation_of(levels->points + from, count);
	bool *begins = xcalloc(count, sizeof *begins);
	for (size_t i = 0; i < s.count; i++)
		if (from + s.places[i] >= level_points(levels, level).to) {
			begins[i] = true;
			level++;
		}
	make_levels(&s, levels->outliers + from, begins);
	free(begins);
	return s;
}

double levels_median(const struct levels *levels, const double *values, struct point_range stretch)
{
	double *kept = xcalloc(stretch.to - stretch.from, sizeof *kept);
	for (size_t i = stretch.from; i < stretch.to; i++)
		kept[i - stretch.from] = levels->outliers[i] ? NAN : values[i];
	double median = quantile_median(kept, stretch.to - stretch.from);
	free(kept);
	return median;
}

bool level_differs_from_last(const struct levels *levels, size_t level)
{
	struct segmentation s = levels_since(levels, level);
	size_t first = s.cuts[1], last = s.cuts[s.levels - 1];
	double t = t_of(s.sums[first], (double)first, s.sums[s.count] - s.sums[last],
	                (double)(s.count - last), pooled_sigma(&s));
	/* Neighbours have passed a harder test already. */
	bool differs = s.levels == 2 || tail_student(t, (double)(s.count - s.levels)) *
	                                                (double)levels->change_count <
	                                        ALPHA_LEVELS;
	segmentation_free(&s);
	return differs;
}

bool level_drifts(const struct levels *levels, size_t level, double *first, double *last)
{
	size_t from = level_points(levels, level).from;
	struct segmentation all = segmentation_of(levels->points + from, levels->count - from);
	struct segmentation s = levels_since(levels, level);
	double *order = xcalloc(all.count, sizeof *order), mean = 0, xx = 0, xy = 0;
	for (size_t i = 0; i < all.count; i++)
		order[i] = (double)i;
	bool drifts =
		s.count >= CHANGE_MIN_POINTS && rank_correlation(order, all.x, all.count).p < ALPHA;
	if (drifts) {
		for (size_t i = 0; i < s.count; i++)
			mean += (double)s.places[i] / (double)s.count;
		for (size_t i = 0; i < s.count; i++) {
			double x = (double)s.places[i] - mean;
			xx += x * x;
			xy += x * s.x[i];
		}
		/* Akaike's criterion: the line has two parameters, and each change two more than a
		 * level. */
		double variance = pow(pooled_sigma(&s), 2),
		       middle = s.sums[s.count] / (double)s.count;
		drifts = cost(&s, 0, s.count) - xy * xy / xx <
		         variance * ((double)(s.count - s.levels) + 2 * (2 * (double)s.levels - 3));
		*first = unscaled(&s, middle + xy / xx * ((double)s.places[0] - mean));
		*last = unscaled(&s, middle + xy / xx * ((double)s.places[s.count - 1] - mean));
	}
	free(order);
	segmentation_free(&all);
	segmentation_free(&s);
	return drifts;
}

size_t level_far_points(const struct levels *levels, double sign, double share, double *usual,
                        double *far)
{
	size_t from = level_points(levels, levels->change_count).from, found = 0;
	struct segmentation s = segmentation_of(levels->points + from, levels->count - from);
	double margin = s.count > CHANGE_MIN_LEVEL ? FAR_SIGMAS * step_sigma(&s) : 0,
	       nearest = INFINITY;
	for (size_t i = 0; i < s.count; i++)
		s.x[i] *= sign;
	for (size_t latest = 1; latest <= MAX_FAR_POINTS && latest + CHANGE_MIN_LEVEL <= s.count;
	     latest++) {
		struct sorted before = quantile_sorted(s.x, s.count - latest);
		nearest = fmin(nearest, s.x[s.count - latest]);
		double median = unscaled(&s, sign * quantile(before.values, before.count, 0.5));
		double value = unscaled(&s, sign * nearest);
		if (nearest > quantile(before.values, before.count, FAR_QUANTILE) + margin &&
		    sign * (value - median) > share * fabs(median)) {
			found = latest;
			*usual = median;
			*far = value;
		}
		free(before.values);
	}
	segmentation_free(&s);
	return found;
}
