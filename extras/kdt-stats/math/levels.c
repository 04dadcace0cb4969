/* Finds where a series of points moved to another level, or drifted. */
#include <math.h>
#include <string.h>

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
	double x[MAX_TREND_POINTS];      /* the points that count */
	size_t places[MAX_TREND_POINTS]; /* where each is in the caller's array */
	bool begins[MAX_TREND_POINTS];   /* whether a level does; until make_levels */
	size_t count;
	double largest; /* their scale */
	bool logarithms;
	double sums[MAX_TREND_POINTS + 1], squares[MAX_TREND_POINTS + 1]; /* before each index */
	size_t cuts[MAX_TREND_POINTS + 1]; /* where each level begins, and then `count` */
	size_t levels;
};

/* A new one. Noise grows with the level, so positive points are judged by their logarithms. */
static struct segmentation *segmentation_of(const struct levels *levels, size_t first, size_t last)
{
	struct segmentation *s = xcalloc(1, sizeof *s);
	s->logarithms = true;
	for (size_t i = levels->starts[first]; i < levels->starts[last + 1]; i++) {
		if (isnan(levels->points[i]))
			continue;
		s->logarithms &= levels->points[i] > 0;
		s->largest = fmax(s->largest, fabs(levels->points[i]));
		s->begins[s->count] = i >= levels->starts[first + 1];
		first += s->begins[s->count];
		s->places[s->count++] = i;
	}
	s->largest = s->largest > 0 ? s->largest : 1;
	for (size_t i = 0; i < s->count; i++) {
		double x = levels->points[s->places[i]] / s->largest;
		s->x[i] = s->logarithms ? log(x) : x;
	}
	return s;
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

/* Unless `inner`, an arc begins at the first point. */
static struct arc best_arc(const double *scores, size_t count, bool inner)
{
	struct arc best = { 0 };
	double sums[MAX_TREND_POINTS + 1]; /* before each index */
	sums[0] = 0;
	for (size_t i = 0; i < count; i++)
		sums[i + 1] = sums[i] + scores[i];
	for (size_t size = MIN_LEVEL_POINTS; size + MIN_LEVEL_POINTS <= count;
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
	double allowed = alpha * SHUFFLES;
	uint64_t random = 1;
	*arc = best_arc(scores, count, inner);
	for (int i = 0; i < SHUFFLES && allowed >= 0; i++) {
		shuffle(scores, count, &random);
		allowed -= best_arc(scores, count, inner).score >= arc->score * (1 - 1e-9);
	}
	return allowed >= 0;
}

/* The most extreme point at either end counts as its neighbour in rank, so it decides nothing. */
static bool find_split(const double *x, size_t count, struct sorted kept, struct arc *arc)
{
	AUTO_FREE double *scores = xcalloc(count, sizeof *scores);
	AUTO_FREE size_t *places = xcalloc(count, sizeof *places);
	size_t used = 0;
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
	AUTO_FREE struct sorted all = quantile_sorted(x, count);
	AUTO_FREE double *ranks = xcalloc(count, sizeof *ranks);
	for (size_t i = 0; i < count; i++)
		ranks[i] = (double)(quantile_rank(all.values, count, x[i], false) +
		                    quantile_rank(all.values, count, x[i], true));
	return find_split(x, count, all, arc) || find_split(x, count, without_extremes(all), arc) ||
	       beats_chance(ranks, count, true, ALPHA_ARC, arc);
}

static size_t level_end(const struct segmentation *s, size_t from)
{
	while (++from < s->count && !s->begins[from])
		continue;
	return from;
}

/* Cuts the points at the ends of each arc that is no chance. */
static void segment(struct segmentation *s)
{
	for (size_t from = 0; from < s->count;) {
		struct arc arc;
		size_t to = level_end(s, from);
		if (to - from < MIN_TREND_POINTS || !find_arc(s->x + from, to - from, &arc))
			from = to;
		else if (from + arc.to < to)
			s->begins[from + arc.from] = s->begins[from + arc.to] = true;
		else
			s->begins[from + arc.from] = true;
	}
}

/* From the steps between neighbours, which a few changes and outliers hardly touch. */
static double step_sigma(const struct segmentation *s)
{
	AUTO_FREE double *steps = xcalloc(s->count, sizeof *steps);
	for (size_t i = 1; i < s->count; i++)
		steps[i - 1] = fabs(s->x[i] - s->x[i - 1]);
	return fmax(quantile_median(steps, s->count - 1) * STEP_TO_SIGMA, MIN_RELATIVE_NOISE);
}

/*
 * A point that is far beyond both its neighbours is an outlier. But if the nearer one has left the
 * other too, the two are one new level however unlike they are, and it counts as that one.
 */
static void find_outliers(struct segmentation *s, double fence, bool *outliers)
{
	double x[MAX_TREND_POINTS];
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
}

/* Moves each cut to where the fewest points are far from their side's median. */
static void settle_cuts(struct segmentation *s, double fence)
{
	const double *x = s->x;
	for (size_t from = 0, at; (at = level_end(s, from)) < s->count; from = at) {
		size_t to = level_end(s, at);
		double before = quantile_median(x + from, at - from),
		       after = quantile_median(x + at, to - at);
		double loss = 0, least = INFINITY;
		s->begins[at] = false;
		for (size_t i = from; i + 1 < to; i++) {
			loss += fmin(fabs(x[i] - before), fence) - fmin(fabs(x[i] - after), fence);
			if (loss < least) {
				least = loss;
				at = i + 1;
			}
		}
		s->begins[at] = true;
	}
}

/* Bad nights in a row, or a second mode: the points far from the median of a long level. */
static void find_strays(const struct segmentation *s, double fence, bool *outliers)
{
	for (size_t from = 0, to; from < s->count; from = to) {
		to = level_end(s, from);
		double median = quantile_median(s->x + from, to - from);
		size_t near = 0;
		for (size_t i = from; i < to; i++)
			near += fabs(s->x[i] - median) <= fence;
		for (size_t i = from; i < to && near > MIN_LEVEL_POINTS; i++)
			outliers[s->places[i]] = fabs(s->x[i] - median) > fence;
	}
}

/* Takes the outliers out, and makes a level of each stretch that still has enough points. */
static void make_levels(struct segmentation *s, const bool *outliers)
{
	size_t kept = 0;
	for (size_t i = 0; i < s->count; i++) {
		if (s->begins[i] && kept - s->cuts[s->levels] >= MIN_LEVEL_POINTS)
			s->cuts[++s->levels] = kept;
		if (outliers[s->places[i]])
			continue;
		s->sums[kept + 1] = s->sums[kept] + s->x[i];
		s->squares[kept + 1] = s->squares[kept] + s->x[i] * s->x[i];
		s->places[kept] = s->places[i];
		s->x[kept++] = s->x[i];
	}
	if (s->levels == 0 || kept - s->cuts[s->levels] >= MIN_LEVEL_POINTS)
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
		for (size_t at = from + MIN_LEVEL_POINTS; at + MIN_LEVEL_POINTS <= to; at++) {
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
	double p = tail_student(t, degrees) * (double)(s->count + 1 - 2 * (size_t)MIN_LEVEL_POINTS);
	bool stands = weakest > 0 && tail_student(weakest, degrees) < ALPHA_WITHOUT_BEST;
	return stands ? p : fmax(1, p);
}

/* Removes the weakest cut until all that are left pass the test. Each has its p. */
static void prune(struct segmentation *s, double *p)
{
	for (relocate(s); s->levels > 1; relocate(s)) {
		double sigma = pooled_sigma(s);
		size_t weakest = 1;
		for (size_t i = 1; i < s->levels; i++) {
			p[i] = test_cut(s, i, sigma);
			weakest = p[i] > p[weakest] ? i : weakest;
		}
		if (p[weakest] < ALPHA)
			return;
		memmove(s->cuts + weakest, s->cuts + weakest + 1,
		        (s->levels - weakest) * sizeof *s->cuts);
		s->levels--;
	}
}

void levels_find(struct levels *levels, const double *points, size_t count)
{
	levels->points = points;
	levels->starts[1] = count;
	AUTO_FREE struct segmentation *s = segmentation_of(levels, 0, 0);
	if (s->count < MIN_TREND_POINTS)
		return;
	/* With the outliers, or else the nights of a second mode would seem to come in runs. */
	segment(s);
	double fence = OUTLIER_SIGMAS * step_sigma(s);
	settle_cuts(s, fence);
	find_outliers(s, fence, levels->outliers);
	find_strays(s, fence, levels->outliers);
	make_levels(s, levels->outliers);
	prune(s, levels->p);
	for (size_t i = 1; i < s->levels; i++)
		levels->starts[++levels->last] = s->places[s->cuts[i]];
	levels->starts[levels->last + 1] = count;
}

double levels_median(const struct levels *levels, const double *values, struct point_range stretch)
{
	double kept[MAX_TREND_POINTS];
	for (size_t i = stretch.from; i < stretch.to; i++)
		kept[i] = levels->outliers[i] ? NAN : values[i];
	return quantile_median(kept + stretch.from, stretch.to - stretch.from);
}

bool levels_differ(const struct levels *levels, size_t first, size_t last)
{
	AUTO_FREE struct segmentation *s = segmentation_of(levels, first, last);
	make_levels(s, levels->outliers);
	size_t old = s->cuts[1], new = s->cuts[s->levels - 1];
	double t = t_of(s->sums[old], (double)old, s->sums[s->count] - s->sums[new],
	                (double)(s->count - new), pooled_sigma(s));
	/* Neighbours have passed a harder test already. */
	return s->levels == 2 ||
	       tail_student(t, (double)(s->count - s->levels)) * (double)last < ALPHA_LEVELS;
}

bool levels_drift(const struct levels *levels, size_t first, size_t last, double *from, double *to)
{
	AUTO_FREE struct segmentation *s = segmentation_of(levels, first, last);
	AUTO_FREE double *at = xcalloc(s->count, sizeof *at);
	for (size_t i = 0; i < s->count; i++)
		at[i] = (double)i;
	/* The outliers count for the test, and not for the line. */
	bool is_sure = rank_correlation(at, s->x, s->count).p < ALPHA;
	make_levels(s, levels->outliers);
	if (!is_sure || s->count < MIN_TREND_POINTS)
		return false;
	double count = (double)s->count, mean = 0, xx = 0, xy = 0;
	for (size_t i = 0; i < s->count; i++) {
		at[i] = (double)(s->places[i] - levels->starts[first]);
		mean += at[i] / count;
	}
	for (size_t i = 0; i < s->count; i++) {
		xx += (at[i] - mean) * (at[i] - mean);
		xy += (at[i] - mean) * s->x[i];
	}
	*from = unscaled(s, s->sums[s->count] / count + xy / xx * (at[0] - mean));
	*to = unscaled(s, s->sums[s->count] / count + xy / xx * (at[s->count - 1] - mean));
	/* Akaike's criterion: the line has two parameters, and each change two more than a level.
	 */
	return cost(s, 0, s->count) - xy * xy / xx <
	       pow(pooled_sigma(s), 2) * (count + 3 * (double)s->levels - 6);
}

size_t level_far_points(const struct levels *levels, double sign, double share, double *usual,
                        double *far)
{
	AUTO_FREE struct segmentation *s = segmentation_of(levels, levels->last, levels->last);
	double margin = s->count > MIN_LEVEL_POINTS ? FAR_SIGMAS * step_sigma(s) : 0;
	double nearest = INFINITY;
	size_t found = 0;
	for (size_t i = 0; i < s->count; i++)
		s->x[i] *= sign;
	for (size_t n = 1; n <= MAX_FAR_POINTS && n + MIN_LEVEL_POINTS <= s->count; n++) {
		AUTO_FREE struct sorted before = quantile_sorted(s->x, s->count - n);
		nearest = fmin(nearest, s->x[s->count - n]);
		double median = unscaled(s, sign * quantile(before.values, before.count, 0.5));
		double value = unscaled(s, sign * nearest);
		if (nearest > quantile(before.values, before.count, FAR_QUANTILE) + margin &&
		    sign * (value - median) > share * fabs(median)) {
			found = n;
			*usual = median;
			*far = value;
		}
	}
	return found;
}
