#include "extras/kdt-stats/math/describe.h"

#include <math.h>

#include "common/base/alloc.h"
#include "extras/kdt-stats/math/quantile.h"

/* A full order, so that the sums are the same with any qsort. */
static int by_process(const void *left, const void *right)
{
	const struct observation *a = left, *b = right;
	if (a->process != b->process)
		return a->process < b->process ? -1 : 1;
	int order = quantile_compare(a->seconds, b->seconds);
	return order ? order : quantile_compare(a->value, b->value);
}

static double slope_of(struct observation *all, size_t count)
{
	double xx = 0, xy = 0;
	qsort(all, count, sizeof *all, by_process);
	for (size_t from = 0, to; from < count; from = to) {
		double mean = 0;
		for (to = from; to < count && all[to].process == all[from].process; to++)
			mean += all[to].seconds - all[from].seconds;
		mean /= (double)(to - from);
		for (size_t i = from; i < to; i++) {
			double x = all[i].seconds - all[from].seconds - mean;
			xx += x * x;
			xy += x * (all[i].value - all[from].value);
		}
	}
	return xx > 0 ? xy / xx : NAN;
}

struct description describe(struct observation *all, size_t count)
{
	double *values = xcalloc(count, sizeof *values), sum = count ? 0 : NAN;
	for (size_t i = 0; i < count; i++)
		values[i] = all[i].value;
	quantile_sort(values, count);
	for (size_t i = 0; i < count; i++)
		sum += values[i];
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
		  [STAT_SLOPE] = slope_of(all, count) },
	};
	free(values);
	return description;
}
