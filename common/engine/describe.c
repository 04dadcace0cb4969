#include "common/engine/statistics.h"

#include <math.h>

#include "common/base/alloc.h"

enum {
	PARTS = 8,
	SMOOTHED_POINTS = 256, /* a moving mean is this small a part of the readings */
	RANK_OF_USUAL = 3,     /* the two largest may be one peak or purge, across two parts */
};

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
	if (a->process != b->process)
		return a->process < b->process ? -1 : 1;
	int order = quantile_compare(a->seconds, b->seconds);
	return order ? order : quantile_compare(a->value, b->value);
}

static int by_value(const void *left, const void *right)
{
	const struct weighted_value *a = left, *b = right;
	int order = quantile_compare(a->value, b->value);
	return order ? order : quantile_compare(a->seconds, b->seconds);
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
		size_t index = (size_t)((uint64_t)(i + 1 - width) * part_count / points);
		struct floor_part *part = &parts[index];
		if (index == filled)
			*part = (struct floor_part){ now, filled++ ? before : now, 0 };
		if (now.value < part->floor.value)
			part->floor = now;
		/* The mean spreads a drop over its width, and the part's end must not cut that
		 * short. */
		size_t earlier =
			i + 2 < 2 * width
				? index
				: (size_t)((uint64_t)(i + 2 - 2 * width) * part_count / points);
		if (now.value < parts[earlier].floor.value)
			parts[earlier].floor = now;
		if (now.value > part->ceiling.value)
			part->ceiling = now;
		part->fall = fmax(part->fall, part->ceiling.value - now.value);
	}
	return now;
}

static int by_fall(const void *left, const void *right)
{
	return quantile_compare(((const struct floor_part *)right)->fall,
	                        ((const struct floor_part *)left)->fall);
}

static int by_ceiling(const void *left, const void *right)
{
	const struct observation *a = &((const struct floor_part *)left)->ceiling,
				 *b = &((const struct floor_part *)right)->ceiling;
	int order = quantile_compare(b->value, a->value);
	return order ? order : quantile_compare(a->seconds, b->seconds);
}

/* The third of the parts in that order. */
static struct floor_part usual_part(const struct floor_part *parts, size_t count,
                                    int (*order)(const void *, const void *))
{
	struct floor_part sorted[PARTS];
	for (size_t i = 0; i < count; i++)
		sorted[i] = parts[i];
	qsort(sorted, count, sizeof *sorted, order);
	return sorted[(count < RANK_OF_USUAL ? count : RANK_OF_USUAL) - 1];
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
	size_t part_count = count < PARTS ? count : PARTS, points = 0;
	struct observation last = measure_parts(all, count, parts, part_count);

	/* In a sawtooth, a part that holds no tooth's end never reaches the floor. */
	double least_fall =
		part_count < PARTS ? 0 : usual_part(parts, part_count, by_fall).fall / 2;
	for (size_t i = 0; i < part_count; i++)
		if (parts[i].fall >= least_fall &&
		    (points == 0 || parts[i].floor.seconds > floor[points - 1].seconds))
			floor[points++] = parts[i].floor;
	if (points < 2)
		return (struct slope){ NAN, NAN, NAN };
	for (size_t i = 1; i < points; i++) {
		double seconds = floor[i].seconds - floor[i - 1].seconds;
		slopes[i - 1] =
			(struct weighted_value){ (floor[i].value - floor[i - 1].value) / seconds,
			                         seconds };
	}
	double value = median_over_time(slopes, points - 1);
	double part_seconds = last.seconds / (double)part_count, steps[PARTS], errors[PARTS];
	for (size_t i = 1; i < points; i++) {
		double seconds = floor[i].seconds - floor[i - 1].seconds;
		double error = floor[i].value - floor[i - 1].value - value * seconds;
		steps[i - 1] = value + error / fmax(seconds, part_seconds);
		errors[i - 1] = fabs(error);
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
	/* Growth that began after the floor's last point shows as an end above the usual ceiling.
	 */
	struct observation ceiling = usual_part(parts, part_count - 1, by_ceiling).ceiling;
	if (last.value > ceiling.value)
		slope.high = fmax(slope.high,
		                  (last.value - ceiling.value) /
		                          fmax(last.seconds - ceiling.seconds, 2 * part_seconds));
	return slope;
}

static struct slope slope_of(struct observation *all, size_t count)
{
	struct weighted_value *values = xcalloc(count / 2, sizeof *values);
	struct weighted_value *lows = xcalloc(count / 2, sizeof *lows);
	struct weighted_value *highs = xcalloc(count / 2, sizeof *highs);
	size_t processes = 0;
	double total = 0;
	size_t ordered = 1;
	while (ordered < count && by_process(all + ordered - 1, all + ordered) <= 0)
		ordered++;
	if (ordered < count)
		qsort(all, count, sizeof *all, by_process);
	for (size_t from = 0, to, timed; from < count; from = to) {
		for (to = from, timed = 0; to < count && all[to].process == all[from].process; to++)
			timed += isnan(all[to].seconds) ? 0 : 1;
		struct slope slope = timed < 2 ? (struct slope){ NAN, NAN, NAN }
		                               : slope_of_process(all + from, timed);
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
	/* A restart hides no leak: a process that lived for a part's time or more has a say. */
	for (size_t i = 0; i < processes; i++)
		if (highs[i].seconds * PARTS >= total)
			slope.high = fmax(slope.high, highs[i].value);
	free(values);
	free(lows);
	free(highs);
	return slope;
}

struct description describe(struct observation *all, size_t count)
{
	double *values = xcalloc(count, sizeof *values), sum = count ? 0 : NAN;
	for (size_t i = 0; i < count; i++)
		values[i] = all[i].value;
	quantile_sort(values, count);
	for (size_t i = 0; i < count; i++)
		sum += values[i];
	struct slope slope = slope_of(all, count);
	struct description description = {
		count,
		{ [STAT_MIN] = quantile(values, count, 0),
		  [STAT_P5] = quantile(values, count, 0.05),
		  [STAT_MEDIAN] = quantile(values, count, 0.5),
		  [STAT_MEAN] = sum / (double)count,
		  [STAT_P90] = quantile(values, count, 0.9),
		  [STAT_P95] = quantile(values, count, 0.95),
		  [STAT_MAX] = quantile(values, count, 1),
		  [STAT_SUM] = sum,
		  [STAT_SLOPE] = slope.value },
		slope.low,
		slope.high,
	};
	free(values);
	return description;
}
