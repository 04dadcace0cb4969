#include "extras/kdt-stats/math/inference.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"

#define Z_95 1.959963984540054

enum {
	MAX_EXACT_PAIRS = 2500 /* 50 runs a side */
};

/* Ranks are doubled throughout, so that the mean rank of a tie is a whole number. */
struct pooled {
	size_t *ranks; /* of both samples, ascending */
	double sum;    /* of the first sample's */
	double ties;   /* the sum of t^3 - t over the ties of t values */
};

bool rank_is_exact(size_t m, size_t n)
{
	return (uint64_t)m * n <= MAX_EXACT_PAIRS;
}

static struct pooled pool(struct sorted a, struct sorted b)
{
	struct pooled pooled = { xcalloc(a.count + b.count, sizeof(size_t)), 0, 0 };
	for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
		bool from_a = j == b.count || (i < a.count && a.values[i] < b.values[j]);
		double value = from_a ? a.values[i] : b.values[j];
		size_t first = i + j, first_a = i;
		while (i < a.count && a.values[i] == value)
			i++;
		while (j < b.count && b.values[j] == value)
			j++;
		size_t rank = first + 1 + i + j;
		double tied = (double)(i + j - first);
		for (size_t k = first; k < i + j; k++)
			pooled.ranks[k] = rank;
		pooled.sum += (double)rank * (double)(i - first_a);
		pooled.ties += tied * tied * tied - tied;
	}
	return pooled;
}

/*
 * The chance of each sum of `chosen` ranks drawn from these ascending ones: a new array, indexed
 * by the sum, of *size elements.
 */
static double *sum_chances(const size_t *ranks, size_t count, size_t chosen, size_t *size)
{
	size_t width = chosen * ranks[count - 1] + 1;
	double *ways = xcalloc((chosen + 1) * width, sizeof *ways), all = 0;
	ways[0] = 1;
	for (size_t i = 0; i < count; i++) {
		size_t least = chosen + i >= count ? chosen + i + 1 - count : 1;
		for (size_t k = i < chosen ? i + 1 : chosen; k >= least; k--) {
			const double *from = ways + (k - 1) * width;
			double *to = ways + k * width + ranks[i];
			for (size_t sum = k * (k - 1); sum <= (k - 1) * ranks[i]; sum++)
				to[sum] += from[sum];
		}
	}
	memmove(ways, ways + chosen * width, width * sizeof *ways);
	for (size_t sum = 0; sum < width; sum++)
		all += ways[sum];
	for (size_t sum = 0; sum < width; sum++)
		ways[sum] /= all;
	*size = width;
	return ways;
}

/* Of all ways to deal the values as they are, ties included, to the two sides. */
static double exact_tail(const struct pooled *pooled, size_t m, size_t n)
{
	size_t size, seen = (size_t)pooled->sum;
	double *chances = sum_chances(pooled->ranks, m + n, m, &size), below = 0, above = 0;
	for (size_t sum = 0; sum < size; sum++) {
		below += sum <= seen ? chances[sum] : 0;
		above += sum >= seen ? chances[sum] : 0;
	}
	free(chances);
	return fmin(below, above);
}

static double deviation_of_u(double m, double n, double ties)
{
	return sqrt(m * n / 12 * (m + n + 1 - ties / ((m + n) * (m + n - 1))));
}

static double normal_tail(const struct pooled *pooled, double m, double n)
{
	double distance = fabs(pooled->sum - m * (m + n + 1)) / 2 - 0.5;
	return distance > 0 ? tail_normal(distance / deviation_of_u(m, n, pooled->ties)) : 0.5;
}

double rank_test(struct sorted a, struct sorted b)
{
	struct sorted small = a.count <= b.count ? a : b, large = a.count <= b.count ? b : a;
	struct pooled pooled = pool(small, large);
	double tail = rank_is_exact(small.count, large.count)
	                      ? exact_tail(&pooled, small.count, large.count)
	                      : normal_tail(&pooled, (double)small.count, (double)large.count);
	free(pooled.ranks);
	return fmin(1, 2 * tail);
}

/* Without regard to ties, which only make the interval surer than it says. */
static int64_t exact_margin(size_t m, size_t n)
{
	size_t *ranks = xcalloc(m + n, sizeof *ranks), size;
	for (size_t i = 0; i < m + n; i++)
		ranks[i] = 2 * (i + 1);
	double *chances = sum_chances(ranks, m + n, m, &size), tail = 0;
	int64_t margin = -1;
	for (size_t sum = m * (m + 1); sum < size; sum += 2) {
		tail += chances[sum];
		margin += tail <= RANK_ALPHA / 2 + 1e-12;
	}
	free(chances);
	free(ranks);
	return margin;
}

int64_t rank_margin(size_t m, size_t n)
{
	/* With one run on a side, U is uniform however large the other is. */
	if (m == 1 || n == 1)
		return (int64_t)((double)(m + n) * RANK_ALPHA / 2 + 1e-9) - 1;
	if (rank_is_exact(m, n))
		return m < n ? exact_margin(m, n) : exact_margin(n, m);
	double pairs = (double)m * (double)n;
	return (int64_t)floor(pairs / 2 - Z_95 * deviation_of_u((double)m, (double)n, 0) - 0.5);
}

void rank_holm(double *p, size_t count)
{
	struct sorted tests = quantile_sorted(p, count);
	for (size_t i = 0; i < count; i++) {
		double own = p[i];
		for (size_t k = 0; k < tests.count && tests.values[k] <= own; k++)
			p[i] = fmin(1, fmax(p[i], tests.values[k] * (double)(tests.count - k)));
	}
	free(tests.values);
}

#define SIGN (UINT64_C(1) << 63)

/* Doubles as integers in the same order, so that a bisection ends on an exact one. */
static uint64_t order_of(double value)
{
	uint64_t bits;
	memcpy(&bits, &value, sizeof bits);
	return bits & SIGN ? ~bits : bits | SIGN;
}

static double value_at(uint64_t order)
{
	uint64_t bits = order & SIGN ? order & ~SIGN : ~order;
	double value;
	memcpy(&value, &bits, sizeof value);
	return value;
}

static uint64_t differences_up_to(struct sorted a, struct sorted b, double limit)
{
	uint64_t count = 0;
	for (size_t i = 0, j = 0; i < a.count; i++) {
		while (j < b.count && (double)(b.values[j] - a.values[i]) <= limit)
			j++;
		count += j;
	}
	return count;
}

/* The difference that has `index` others before it. */
static double difference_at(struct sorted a, struct sorted b, uint64_t index)
{
	uint64_t low = order_of(b.values[0] - a.values[a.count - 1]);
	uint64_t high = order_of(b.values[b.count - 1] - a.values[0]);
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		if (differences_up_to(a, b, value_at(middle)) > index)
			high = middle;
		else
			low = middle + 1;
	}
	return value_at(low);
}

static double median_difference(struct sorted a, struct sorted b)
{
	uint64_t pairs = (uint64_t)a.count * b.count;
	return pairs ? (difference_at(a, b, (pairs - 1) / 2) + difference_at(a, b, pairs / 2)) / 2
	             : NAN;
}

double estimate_shift_within(const double *values, size_t m, size_t n)
{
	struct sorted a = quantile_sorted(values, m), b = quantile_sorted(values + m, n);
	double shift = median_difference(a, b);
	free(a.values);
	free(b.values);
	return shift;
}

struct estimate estimate_shift(struct sorted a, struct sorted b)
{
	struct estimate shift = { median_difference(a, b), NAN, NAN };
	uint64_t pairs = (uint64_t)a.count * b.count;
	int64_t margin = pairs ? rank_margin(a.count, b.count) : -1;
	if (margin >= 0) {
		shift.low = difference_at(a, b, (uint64_t)margin);
		shift.high = difference_at(a, b, pairs - 1 - (uint64_t)margin);
	}
	return shift;
}

enum {
	MAX_TERMS = 200
};

static double log_choose(size_t n, size_t k)
{
	return lgamma((double)n + 1) - lgamma((double)k + 1) - lgamma((double)(n - k) + 1);
}

double tail_fisher(size_t a, size_t m, size_t b, size_t n)
{
	size_t both = a + b;
	double p = 0;
	for (size_t k = b; k <= both && k <= n; k++)
		p += exp(log_choose(n, k) + log_choose(m, both - k) - log_choose(m + n, both));
	return fmin(1, p);
}

/* The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22). */
static double beta_fraction(double a, double b, double x)
{
	double fraction = 1;
	for (int term = MAX_TERMS; term > 0; term--) {
		double m = floor(term / 2.0);
		double above = term % 2 ? -(a + m) * (a + b + m) : m * (b - m);
		fraction = 1 + above * x / ((a + term - 1) * (a + term)) / fraction;
	}
	return exp(a * log(x) + b * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b)) / a /
	       fraction;
}

double tail_student(double t, double degrees)
{
	double a = degrees / 2, b = 0.5, x = degrees / (degrees + t * t);
	/* The fraction converges quickly only on this side of the mean. */
	return x < (a + 1) / (a + b + 2) ? beta_fraction(a, b, x) : 1 - beta_fraction(b, a, 1 - x);
}
