/* Finds where a series of points moved to another level, or drifted. */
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
	size_t *places; /* where each is in the caller's array */
	bool *begins;   /* whether a level does; until make_levels */
	size_t count;
	double largest; /* their scale */
	bool logarithms;
	double *sums, *squares; /* of the points before each index */
	size_t *cuts;           /* where each level begins, and then `count` */
	size_t levels;
};

/* Noise grows with the level, so positive points are judged by their logarithms. */
static struct segmentation segmentation_of(const double *points, size_t count)
{
	struct segmentation s = { .x = xcalloc(count, sizeof *s.x),
		                  .places = xcalloc(count, sizeof *s.places),
		                  .begins = xcalloc(count, sizeof *s.begins),
		                  .sums = xcalloc(count + 1, sizeof *s.sums),
		                  .squares = xcalloc(count + 1, sizeof *s.squares),
		                  .cuts = xcalloc(count + 1, sizeof *s.cuts),
		                  .logarithms = true };
	for (size_t i = 0; i < count; i++) {
		if (isnan(points[i]))
			continue;
		s.logarithms &= points[i] > 0;
		s.largest = fmax(s.largest, fabs(points[i]));
		s.places[s.count++] = i;
	}
	s.largest = s.largest > 0 ? s.largest : 1;
	for (size_t i = 0; i < s.count; i++) {
		double x = points[s.places[i]] / s.largest;
		s.x[i] = s.logarithms ? log(x) : x;
	}
	return s;
}

/* Of the points from that level on. */
static struct segmentation segmentation_since(const struct levels *levels, size_t level)
{
	size_t from = levels->starts[level];
	return segmentation_of(levels->points + from, levels->starts[levels->last + 1] - from);
}

static void segmentation_free(struct segmentation *s)
{
	free(s->x);
	free(s->places);
	free(s->begins);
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
	double *x = memcpy(xcalloc(s->count, sizeof *x), s->x, s->count * sizeof *x);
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

struct levels levels_find(double *points, size_t count)
{
	struct segmentation s = segmentation_of(points, count);
	struct levels levels = { points, xcalloc(count, sizeof(bool)),
		                 xcalloc(count + 2, sizeof(size_t)), xcalloc(count, sizeof(double)),
		                 0 };
	if (s.count >= MIN_TREND_POINTS) {
		/* With the outliers, or else the nights of a second mode would seem to come in
		 * runs. */
		segment(&s);
		double fence = OUTLIER_SIGMAS * step_sigma(&s);
		settle_cuts(&s, fence);
		find_outliers(&s, fence, levels.outliers);
		find_strays(&s, fence, levels.outliers);
		make_levels(&s, levels.outliers);
		prune(&s, levels.p);
	}
	for (size_t i = 1; i < s.levels; i++)
		levels.starts[++levels.last] = s.places[s.cuts[i]];
	levels.starts[levels.last + 1] = count;
	segmentation_free(&s);
	return levels;
}

void levels_free(struct levels *levels)
{
	free(levels->points);
	free(levels->outliers);
	free(levels->starts);
	free(levels->p);
}

/* Gives the levels that were found to a segmentation that begins at that one. */
static void restore_levels(struct segmentation *s, const struct levels *levels, size_t level)
{
	size_t from = levels->starts[level];
	for (size_t i = 0; i < s->count; i++) {
		s->begins[i] = from + s->places[i] >= levels->starts[level + 1];
		level += s->begins[i];
	}
	make_levels(s, levels->outliers + from);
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
	struct segmentation s = segmentation_since(levels, level);
	restore_levels(&s, levels, level);
	size_t first = s.cuts[1], last = s.cuts[s.levels - 1];
	double t = t_of(s.sums[first], (double)first, s.sums[s.count] - s.sums[last],
	                (double)(s.count - last), pooled_sigma(&s));
	double p = tail_student(t, (double)(s.count - s.levels)) * (double)levels->last;
	segmentation_free(&s);
	/* Neighbours have passed a harder test already. */
	return s.levels == 2 || p < ALPHA_LEVELS;
}

bool level_drifts(const struct levels *levels, size_t level, double *first, double *last)
{
	struct segmentation s = segmentation_since(levels, level);
	double *order = xcalloc(s.count, sizeof *order), mean = 0, xx = 0, xy = 0;
	for (size_t i = 0; i < s.count; i++)
		order[i] = (double)i;
	/* The outliers count for the test, and not for the line. */
	bool drifts = rank_correlation(order, s.x, s.count).p < ALPHA;
	free(order);
	restore_levels(&s, levels, level);
	drifts &= s.count >= MIN_TREND_POINTS;
	if (drifts) {
		double count = (double)s.count, middle = s.sums[s.count] / count;
		for (size_t i = 0; i < s.count; i++)
			mean += (double)s.places[i] / count;
		for (size_t i = 0; i < s.count; i++) {
			double x = (double)s.places[i] - mean;
			xx += x * x;
			xy += x * s.x[i];
		}
		/* Akaike's criterion: the line has two parameters, and each change two more than a
		 * level. */
		drifts = cost(&s, 0, s.count) - xy * xy / xx <
		         pow(pooled_sigma(&s), 2) * (count + 3 * (double)s.levels - 6);
		*first = unscaled(&s, middle + xy / xx * ((double)s.places[0] - mean));
		*last = unscaled(&s, middle + xy / xx * ((double)s.places[s.count - 1] - mean));
	}
	segmentation_free(&s);
	return drifts;
}

size_t level_far_points(const struct levels *levels, double sign, double share, double *usual,
                        double *far)
{
	struct segmentation s = segmentation_since(levels, levels->last);
	double margin = s.count > MIN_LEVEL_POINTS ? FAR_SIGMAS * step_sigma(&s) : 0;
	double nearest = INFINITY;
	size_t found = 0;
	for (size_t i = 0; i < s.count; i++)
		s.x[i] *= sign;
	for (size_t latest = 1; latest <= MAX_FAR_POINTS && latest + MIN_LEVEL_POINTS <= s.count;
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
