#include "common/engine/statistics.h"

#include <math.h>
#include <stdio.h>

#include "common/base/list.h"
#include "common/ndjson/field.h"
#include "common/ndjson/format.h"

/* Iglewicz and Hoaglin's rule, and what turns each spread into a normal standard deviation. */
#define OUTLIER_SCORE 3.5
#define MAD_TO_SIGMA 1.4826
#define MEAN_DISTANCE_TO_SIGMA 1.2533

enum {
	PARTS = 8,             /* of a process's readings, for its slope */
	SMOOTHED_POINTS = 256, /* a moving mean is this small a part of the readings */
	RANK_OF_USUAL = 3,     /* the two largest may be one peak or purge, across two parts */
};

int quantile_compare(double a, double b)
{
	if (isnan(a) || isnan(b))
		return !isnan(b) - !isnan(a);
	return ORDER(a, b);
}

static int ascending(const void *left, const void *right)
{
	return quantile_compare(*(const double *)left, *(const double *)right);
}

void quantile_sort(double *values, size_t count)
{
	sort(values, count, sizeof *values, ascending);
}

void sort_if_needed(void *items, size_t count, size_t size,
                    int (*order)(const void *, const void *))
{
	size_t ordered = 1;
	for (char *at = items; ordered < count && order(at, at + size) <= 0; at += size)
		ordered++;
	if (ordered < count)
		qsort(items, count, size, order);
}

struct sorted quantile_sorted(const double *values, size_t count)
{
	struct sorted sorted = { xcalloc(count, sizeof(double)), 0 };
	for (size_t i = 0; i < count; i++)
		if (!isnan(values[i]))
			sorted.values[sorted.count++] = values[i];
	quantile_sort(sorted.values, sorted.count);
	return sorted;
}

double quantile_median(const double *values, size_t count)
{
	AUTO_FREE struct sorted sorted = quantile_sorted(values, count);
	return quantile(sorted.values, sorted.count, 0.5);
}

double quantile(const double *sorted, size_t count, double share)
{
	if (count == 0)
		return NAN;
	double place = share * (double)(count - 1);
	size_t below = (size_t)place;
	if (below + 1 >= count)
		return sorted[count - 1];
	return sorted[below] + (place - (double)below) * (sorted[below + 1] - sorted[below]);
}

size_t quantile_rank(const double *sorted, size_t count, double value, bool equal)
{
	size_t low = 0, high = count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (sorted[middle] < value || (equal && sorted[middle] == value))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* How many values at each end the median's interval leaves out, by the binomial law; or -1. */
static int64_t median_margin(size_t count)
{
	double n = (double)count, log_chance = -n * log(2), tail = 0;
	int64_t margin = -1;
	while ((tail += exp(log_chance)) <= RANK_ALPHA / 2) {
		margin++;
		log_chance += log((n - (double)margin) / ((double)margin + 1));
	}
	return margin;
}

struct spread spread_of(struct sorted sample)
{
	struct estimate median = { quantile(sample.values, sample.count, 0.5), NAN, NAN };
	int64_t margin = median_margin(sample.count);
	if (margin >= 0) {
		median.low = sample.values[margin];
		median.high = sample.values[sample.count - 1 - (size_t)margin];
	}
	AUTO_FREE double *distances = xcalloc(sample.count, sizeof *distances);
	double sum = 0;
	for (size_t i = 0; i < sample.count; i++) {
		distances[i] = fabs(sample.values[i] - median.value);
		sum += distances[i];
	}
	double mad = quantile_median(distances, sample.count);
	/* When most values are equal, the MAD is 0 and would flag all the rest. */
	double sigma =
		mad > 0 ? mad * MAD_TO_SIGMA : sum / (double)sample.count * MEAN_DISTANCE_TO_SIGMA;
	return (struct spread){ median, mad, OUTLIER_SCORE * sigma };
}

double tail_normal(double z)
{
	return erfc(z / sqrt(2)) / 2;
}

/* Each value's doubled rank, less the mean of them. */
static double *centred_ranks(const double *values, size_t count)
{
	AUTO_FREE struct sorted sorted = quantile_sorted(values, count);
	double *ranks = xcalloc(count, sizeof *ranks);
	for (size_t i = 0; i < count; i++)
		ranks[i] = (double)(quantile_rank(sorted.values, sorted.count, values[i], false) +
		                    quantile_rank(sorted.values, sorted.count, values[i], true)) -
		           (double)count;
	return ranks;
}

struct correlation rank_correlation(const double *x, const double *y, size_t count)
{
	AUTO_FREE double *a = centred_ranks(x, count), *b = centred_ranks(y, count);
	double aa = 0, ab = 0, bb = 0;
	for (size_t i = 0; i < count; i++) {
		aa += a[i] * a[i];
		ab += a[i] * b[i];
		bb += b[i] * b[i];
	}
	if (aa == 0 || bb == 0)
		return (struct correlation){ NAN, NAN };
	double rho = ab / sqrt(aa * bb);
	return (struct correlation){ rho, 2 * tail_normal(fabs(rho) * sqrt((double)count - 1)) };
}

struct slope {
	double value, low, high;
};

struct floor_part {
	struct observation floor, ceiling;
	double fall; /* the furthest that the readings dropped in it */
};

struct weighted_value {
	double value, seconds;
};

/* A full order, so that the sums are the same with any qsort. */
static int by_process(const void *left, const void *right)
{
	const struct observation *a = left, *b = right;
	int order = ORDER(a->process, b->process);
	order = order ? order : quantile_compare(a->seconds, b->seconds);
	return order ? order : quantile_compare(a->value, b->value);
}

static int by_value(const void *left, const void *right)
{
	const struct weighted_value *a = left, *b = right;
	int order = quantile_compare(a->value, b->value);
	return order ? order : quantile_compare(a->seconds, b->seconds);
}

static int by_ceiling(const void *left, const void *right)
{
	const struct floor_part *a = left, *b = right;
	int order = quantile_compare(b->ceiling.value, a->ceiling.value);
	return order ? order : quantile_compare(a->ceiling.seconds, b->ceiling.seconds);
}

/* The value that half of the time does not exceed. */
static double median_over_time(struct weighted_value *all, size_t count)
{
	double total = 0, sum = 0;
	qsort(all, count, sizeof *all, by_value);
	for (size_t i = 0; i < count; i++)
		total += all[i].seconds;
	for (size_t i = 0; i < count; i++)
		if ((sum += all[i].seconds) >= total / 2)
			return sum == total / 2 ? (all[i].value + all[i + 1].value) / 2
			                        : all[i].value;
	return NAN;
}

/* Fills the parts from a moving mean of the readings, and gives its last point. */
static struct observation measure_parts(const struct observation *all, size_t count,
                                        struct floor_part *parts, size_t part_count)
{
	size_t width = 1 + count / SMOOTHED_POINTS, points = count - width + 1;
	double seconds = 0, value = 0;
	struct observation now = { 0 };
	for (size_t i = 0, filled = 0; i < count; i++) {
		seconds += all[i].seconds - all[i < width ? 0 : i - width].seconds;
		value += all[i].value - all[i < width ? 0 : i - width].value;
		if (i + 1 < width)
			continue;
		struct observation before = now;
		now = (struct observation){ seconds / (double)width, value / (double)width, 0 };
		uint64_t point = i + 1 - width;
		size_t index = (size_t)(point * part_count / points);
		struct floor_part *part = &parts[index];
		if (index == filled)
			*part = (struct floor_part){ now, filled++ ? before : now, 0 };
		if (now.value < part->floor.value)
			part->floor = now;
		/* The mean spreads a drop over its width, which may reach into the next part. */
		uint64_t drop_began = i + 2 < 2 * width ? point : i + 2 - 2 * width;
		size_t earlier = (size_t)(drop_began * part_count / points);
		if (now.value < parts[earlier].floor.value)
			parts[earlier].floor = now;
		if (now.value > part->ceiling.value)
			part->ceiling = now;
		part->fall = fmax(part->fall, part->ceiling.value - now.value);
	}
	return now;
}

/* Between two points of the floor. A rise counts only as far as no later point undoes it. */
static double lasting_slope(const struct observation *floor, size_t count, size_t from, size_t to,
                            double least_seconds)
{
	double before = INFINITY, after = INFINITY;
	for (size_t i = from; i < count; i++) {
		before = fmin(before, floor[i].value);
		after = i >= to ? fmin(after, floor[i].value) : after;
	}
	double growth =
		after > before ? after - before : fmin(0, floor[to].value - floor[from].value);
	return growth / fmax(floor[to].seconds - floor[from].seconds, least_seconds);
}

static struct slope slope_of_process(const struct observation *all, size_t count)
{
	struct floor_part parts[PARTS] = { 0 };
	struct observation floor[PARTS];
	struct weighted_value slopes[PARTS];
	double falls[PARTS], steps[PARTS], errors[PARTS];
	size_t part_count = count < PARTS ? count : PARTS, points = 0;
	struct observation last = measure_parts(all, count, parts, part_count);

	/* In a sawtooth, a part that holds no tooth's end never reaches the floor. */
	for (size_t i = 0; i < PARTS; i++)
		falls[i] = parts[i].fall;
	quantile_sort(falls, PARTS);
	double least_fall = part_count < PARTS ? 0 : falls[PARTS - RANK_OF_USUAL] / 2;
	for (size_t i = 0; i < part_count; i++)
		if (parts[i].fall >= least_fall &&
		    (points == 0 || parts[i].floor.seconds > floor[points - 1].seconds))
			floor[points++] = parts[i].floor;
	if (points < 2)
		return (struct slope){ NAN, NAN, NAN };
	for (size_t i = 0; i + 1 < points; i++) {
		slopes[i].seconds = floor[i + 1].seconds - floor[i].seconds;
		slopes[i].value = (floor[i + 1].value - floor[i].value) / slopes[i].seconds;
	}
	double value = median_over_time(slopes, points - 1);
	double part_seconds = last.seconds / (double)part_count;
	for (size_t i = 0; i + 1 < points; i++) {
		double seconds = floor[i + 1].seconds - floor[i].seconds;
		double error = floor[i + 1].value - floor[i].value - value * seconds;
		steps[i] = value + error / fmax(seconds, part_seconds);
		errors[i] = fabs(error);
	}
	/* A rough floor leaves its slope in doubt. Of a full one, one step may be a peak's end. */
	double doubt = quantile_median(errors, points - 1) / part_seconds / 2;
	quantile_sort(steps, points - 1);
	struct slope slope = { value, fmin(value - doubt, steps[points == PARTS]), value + doubt };

	/* Three stretches, after the first part. A rise in the first alone is a warm-up. */
	for (size_t i = 0; i < 3; i++) {
		size_t from = points * (2 * i + 1) / PARTS, to = points * (2 * i + 3) / PARTS;
		if (from == to)
			continue;
		double stretch = lasting_slope(floor, points, from, to, part_seconds);
		slope.low = fmin(slope.low, stretch);
		slope.high = i > 0 ? fmax(slope.high, stretch) : slope.high;
	}
	/* Growth after the floor's last point shows as an end above the usual ceiling. */
	size_t earlier = part_count - 1;
	sort(parts, earlier, sizeof *parts, by_ceiling);
	struct observation ceiling =
		parts[(earlier < RANK_OF_USUAL ? earlier : RANK_OF_USUAL) - 1].ceiling;
	if (last.value > ceiling.value)
		slope.high = fmax(slope.high,
		                  (last.value - ceiling.value) /
		                          fmax(last.seconds - ceiling.seconds, 2 * part_seconds));
	return slope;
}

static struct slope slope_of(struct observation *all, size_t count)
{
	size_t most = count / 2, processes = 0;
	AUTO_FREE struct weighted_value *values = xcalloc(3 * most, sizeof *values);
	struct weighted_value *lows = values + most, *highs = lows + most;
	double total = 0;
	sort_if_needed(all, count, sizeof *all, by_process);
	for (size_t from = 0, to, timed; from < count; from = to) {
		for (to = from, timed = 0; to < count && all[to].process == all[from].process; to++)
			timed += isnan(all[to].seconds) ? 0 : 1;
		if (timed < 2)
			continue;
		struct slope slope = slope_of_process(all + from, timed);
		if (isnan(slope.value))
			continue;
		double seconds = all[from + timed - 1].seconds - all[from].seconds;
		values[processes] = (struct weighted_value){ slope.value, seconds };
		lows[processes] = (struct weighted_value){ slope.low, seconds };
		highs[processes++] = (struct weighted_value){ slope.high, seconds };
		total += seconds;
	}
	struct slope slope = { median_over_time(values, processes),
		               median_over_time(lows, processes),
		               median_over_time(highs, processes) };
	/* A restart hides no leak: a process that lived for a part's time or more counts alone. */
	for (size_t i = 0; i < processes; i++)
		if (highs[i].seconds * PARTS >= total)
			slope.high = fmax(slope.high, highs[i].value);
	return slope;
}

struct description describe(struct observation *all, size_t count)
{
	static const double shares[STAT_COUNT] = {
		[STAT_MIN] = 0,   [STAT_P5] = 0.05,  [STAT_MEDIAN] = 0.5,
		[STAT_P90] = 0.9, [STAT_P95] = 0.95, [STAT_MAX] = 1,
	};
	struct slope slope = slope_of(all, count);
	struct description result = { count, .slope_low = slope.low, .slope_high = slope.high };
	AUTO_FREE double *values = xcalloc(count, sizeof *values);
	double sum = count ? 0 : NAN;
	for (size_t i = 0; i < count; i++)
		values[i] = all[i].value;
	quantile_sort(values, count);
	for (size_t i = 0; i < count; i++)
		sum += values[i];
	for (size_t i = 0; i < STAT_COUNT; i++)
		result.of[i] = quantile(values, count, shares[i]);
	result.of[STAT_MEAN] = sum / (double)count;
	result.of[STAT_SUM] = sum;
	result.of[STAT_SLOPE] = slope.value;
	return result;
}

json_t *figure_json(double value)
{
	return isfinite(value) ? json_real(figure_places(value)) : json_null();
}

double figure_places(double value)
{
	if (fabs(value * 1e6) < (double)EXACT_LIMIT)
		return round(value * 1e6) / 1e6 + 0.0; /* adding 0 turns -0 into 0 */
	return isfinite(value) ? value : NAN;
}

json_t *figure_pair(double low, double high)
{
	if (!isfinite(low) || !isfinite(high))
		return json_null();
	return json_pack("[o o]", figure_json(low), figure_json(high));
}

double figure_digits(double p)
{
	char digits[32];
	/* Some JSON readers refuse a subnormal number. */
	snprintf(digits, sizeof digits, "%.9g", p < 1e-300 ? 0 : p);
	return strtod(digits, NULL);
}

json_t *figure_chance(double p)
{
	return isnan(p) ? json_null() : json_real(figure_digits(p));
}

json_t *figure_keys(json_t *object)
{
	json_t *keys = json_array();
	key_foreach(key, object)
		json_array_append_new(keys, record_text(key));
	return keys;
}
