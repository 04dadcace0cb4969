#include "common/engine/statistics.h"

#include <math.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "common/ndjson/format.h"

int quantile_compare(double a, double b)
{
	if (isnan(a) || isnan(b))
		return !isnan(b) - !isnan(a);
	return (a > b) - (a < b);
}

static int ascending(const void *left, const void *right)
{
	return quantile_compare(*(const double *)left, *(const double *)right);
}

void quantile_sort(double *values, size_t count)
{
	if (count > 1)
		qsort(values, count, sizeof *values, ascending);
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
	struct sorted sorted = quantile_sorted(values, count);
	double median = quantile(sorted.values, sorted.count, 0.5);
	free(sorted.values);
	return median;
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

/* Iglewicz and Hoaglin's rule, and what turns each spread into a normal standard deviation. */
#define OUTLIER_SCORE 3.5
#define MAD_TO_SIGMA 1.4826
#define MEAN_DISTANCE_TO_SIGMA 1.2533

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

struct estimate estimate_median(struct sorted sample)
{
	struct estimate median = { quantile(sample.values, sample.count, 0.5), NAN, NAN };
	int64_t margin = median_margin(sample.count);
	if (margin >= 0) {
		median.low = sample.values[margin];
		median.high = sample.values[sample.count - 1 - (size_t)margin];
	}
	return median;
}

struct spread estimate_spread(struct sorted sample)
{
	if (sample.count == 0)
		return (struct spread){ NAN, NAN };
	double median = quantile(sample.values, sample.count, 0.5), sum = 0;
	double *distances = xcalloc(sample.count, sizeof *distances);
	for (size_t i = 0; i < sample.count; i++) {
		distances[i] = fabs(sample.values[i] - median);
		sum += distances[i];
	}
	quantile_sort(distances, sample.count);
	double mad = quantile(distances, sample.count, 0.5);
	free(distances);
	/* When most values are equal, the MAD is 0 and would flag all the rest. */
	double sigma =
		mad > 0 ? mad * MAD_TO_SIGMA : sum / (double)sample.count * MEAN_DISTANCE_TO_SIGMA;
	return (struct spread){ mad, OUTLIER_SCORE * sigma };
}

double tail_normal(double z)
{
	return erfc(z / sqrt(2)) / 2;
}

/* Each value's doubled rank, less the mean of them. */
static double *centred_ranks(const double *values, size_t count)
{
	struct sorted sorted = quantile_sorted(values, count);
	double *ranks = xcalloc(count, sizeof *ranks);
	for (size_t i = 0; i < count; i++)
		ranks[i] = (double)(quantile_rank(sorted.values, sorted.count, values[i], false) +
		                    quantile_rank(sorted.values, sorted.count, values[i], true)) -
		           (double)count;
	free(sorted.values);
	return ranks;
}

struct correlation rank_correlation(const double *x, const double *y, size_t count)
{
	double *a = centred_ranks(x, count), *b = centred_ranks(y, count), aa = 0, ab = 0, bb = 0;
	for (size_t i = 0; i < count; i++) {
		aa += a[i] * a[i];
		ab += a[i] * b[i];
		bb += b[i] * b[i];
	}
	free(a);
	free(b);
	if (aa == 0 || bb == 0)
		return (struct correlation){ NAN, NAN };
	double rho = ab / sqrt(aa * bb);
	return (struct correlation){ rho, 2 * tail_normal(fabs(rho) * sqrt((double)count - 1)) };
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
	const char *key;
	json_t *keys = json_array(), *value;
	json_object_foreach(object, key, value)
		json_array_append_new(keys, record_text(key));
	return keys;
}
