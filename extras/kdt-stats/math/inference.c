#include "extras/kdt-stats/math/inference.h"

#include <math.h>
#include <string.h>

#include "common/schema/rounds.h"

#define Z_95 1.959963984540054

enum {
	MAX_EXACT_PAIRS = 2500, /* 50 runs a side */
	MAX_TERMS = 200,        /* of a continued fraction */
	MAX_DEALS = 1000,
	TRIM_ONE_IN = 10, /* at each end; more would let a few swapped runs go unnoticed */
};

bool rank_is_exact(size_t m, size_t n)
{
	return (uint64_t)m * n <= MAX_EXACT_PAIRS;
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

static double deviation_of_u(double m, double n, double ties)
{
	return sqrt(m * n / 12 * (m + n + 1 - ties / ((m + n) * (m + n - 1))));
}

/* Of all ways to deal the values as they are, ties included, to the two sides. */
static double exact_tail(const size_t *ranks, size_t m, size_t n, size_t seen)
{
	size_t size;
	AUTO_FREE double *chances = sum_chances(ranks, m + n, m, &size);
	double below = 0, above = 0;
	for (size_t sum = 0; sum < size; sum++) {
		below += sum <= seen ? chances[sum] : 0;
		above += sum >= seen ? chances[sum] : 0;
	}
	return fmin(below, above);
}

/* `a` is the smaller sample. Ranks are doubled, so that the mean rank of a tie is whole. */
static double rank_test(struct sorted a, struct sorted b)
{
	AUTO_FREE size_t *ranks =
		xcalloc(a.count + b.count, sizeof *ranks); /* of both, ascending */
	double m = (double)a.count, n = (double)b.count, sum_of_a = 0, ties = 0;
	for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
		double value =
			fmin(i < a.count ? a.values[i] : NAN, j < b.count ? b.values[j] : NAN);
		size_t first = i + j, first_a = i;
		while (i < a.count && a.values[i] == value)
			i++;
		while (j < b.count && b.values[j] == value)
			j++;
		double tied = (double)(i + j - first);
		for (size_t k = first; k < i + j; k++)
			ranks[k] = first + 1 + i + j;
		sum_of_a += (double)ranks[first] * (double)(i - first_a);
		ties += tied * tied * tied - tied;
	}
	if (rank_is_exact(a.count, b.count))
		return fmin(1, 2 * exact_tail(ranks, a.count, b.count, (size_t)sum_of_a));
	double distance = fabs(sum_of_a - m * (m + n + 1)) / 2 - 0.5;
	return distance > 0 ? 2 * tail_normal(distance / deviation_of_u(m, n, ties)) : 1;
}

/*
 * How many of the m * n differences lie below the 95% interval of a shift, or -1 if it has none;
 * m is the smaller. Without regard to ties, which only make the interval surer than it says.
 */
static int64_t rank_margin(size_t m, size_t n)
{
	/* With one run on a side, U is uniform however large the other is. */
	if (m == 1)
		return (int64_t)((double)(m + n) * RANK_ALPHA / 2 + 1e-9) - 1;
	double pairs = (double)m * (double)n;
	if (!rank_is_exact(m, n))
		return (int64_t)floor(pairs / 2 - Z_95 * deviation_of_u((double)m, (double)n, 0) -
		                      0.5);
	AUTO_FREE size_t *ranks = xcalloc(m + n, sizeof *ranks);
	size_t size;
	for (size_t i = 0; i < m + n; i++)
		ranks[i] = 2 * (i + 1);
	AUTO_FREE double *chances = sum_chances(ranks, m + n, m, &size);
	double tail = 0;
	int64_t margin = -1;
	for (size_t sum = m * (m + 1); sum < size; sum += 2) {
		tail += chances[sum];
		margin += tail <= RANK_ALPHA / 2 + 1e-12;
	}
	return margin;
}

void rank_holm(double *p, size_t count)
{
	AUTO_FREE struct sorted tests = quantile_sorted(p, count);
	for (size_t i = 0; i < count; i++) {
		double own = p[i];
		for (size_t k = 0; k < tests.count && tests.values[k] <= own; k++)
			p[i] = fmin(1, fmax(p[i], tests.values[k] * (double)(tests.count - k)));
	}
}

/* The difference that has `index` others before it. Both ends of the bisection are differences. */
static double difference_at(struct sorted a, struct sorted b, uint64_t index)
{
	double low = b.values[0] - a.values[a.count - 1],
	       high = b.values[b.count - 1] - a.values[0];
	while (low < high) {
		double middle = fmin(fmax(low, low / 2 + high / 2), nextafter(high, low));
		double below = low, above = high; /* the differences on either side of it */
		uint64_t count = 0;
		for (size_t i = 0, j = 0; i < a.count; i++) {
			while (j < b.count && (double)(b.values[j] - a.values[i]) <= middle)
				j++;
			count += j;
			below = j > 0 ? fmax(below, b.values[j - 1] - a.values[i]) : below;
			above = j < b.count ? fmin(above, b.values[j] - a.values[i]) : above;
		}
		high = count > index ? below : high;
		low = count > index ? low : above;
	}
	return low;
}

double median_difference(struct sorted a, struct sorted b)
{
	uint64_t pairs = (uint64_t)a.count * b.count;
	return pairs ? (difference_at(a, b, (pairs - 1) / 2) + difference_at(a, b, pairs / 2)) / 2
	             : NAN;
}

struct shift_test test_shift(struct sorted a, struct sorted b)
{
	struct shift_test test = { { median_difference(a, b), NAN, NAN }, NAN };
	struct sorted small = a.count <= b.count ? a : b, large = a.count <= b.count ? b : a;
	if (small.count == 0)
		return test;
	test.p = rank_test(small, large);
	int64_t margin = rank_margin(small.count, large.count);
	if (margin >= 0) {
		test.shift.low = difference_at(a, b, (uint64_t)margin);
		test.shift.high =
			difference_at(a, b, (uint64_t)a.count * b.count - 1 - (uint64_t)margin);
	}
	return test;
}

/* Pocock's critical values for 1 to 10 looks, at a two-sided level of 5%. */
static const double boundary[ROUNDS_MAX] = { 1.960, 2.178, 2.289, 2.361, 2.413,
	                                     2.453, 2.485, 2.512, 2.535, 2.555 };

double adjust_for_rounds(double p, unsigned rounds)
{
	if (rounds <= 1 || isnan(p))
		return p;
	return fmin(1, p * RANK_ALPHA / (2 * tail_normal(boundary[rounds - 1])));
}

struct shift_test test_in_rounds(const struct sorted *a, const struct sorted *b, unsigned rounds)
{
	AUTO_FREE LIST(double) all = { 0 };
	double variance = 0, excess = 0;
	for (unsigned round = 0; round < rounds; round++, a++, b++) {
		for (size_t i = 0; i < a->count * b->count; i++) {
			list_add(&all, b->values[i % b->count] - a->values[i / b->count]);
			excess += ORDER(*list_last(&all), 0) / 2.0;
		}
		/* Of Mann and Whitney's U. Ties would only lower it. */
		variance += (double)(a->count * b->count) * (double)(a->count + b->count + 1) / 12;
	}
	struct shift_test test = { { NAN, NAN, NAN }, NAN };
	if (all.count == 0)
		return test;
	quantile_sort(all.items, all.count);
	test.shift.value = quantile(all.items, all.count, 0.5);
	test.p = adjust_for_rounds(2 * tail_normal(fmax(0, fabs(excess) - 0.5) / sqrt(variance)),
	                           rounds);
	double margin = floor((double)all.count / 2 - 0.5 - boundary[rounds - 1] * sqrt(variance));
	if (margin >= 0) {
		test.shift.low = all.items[(size_t)margin];
		test.shift.high = all.items[all.count - 1 - (size_t)margin];
	}
	return test;
}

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

struct permute_row {
	struct run_value {
		double value;
		size_t run;
	} * values; /* ascending, so that any deal gives two sorted samples */
	size_t count, index;
	double t;
	size_t exceeded;
};

struct trimmed {
	double mean, squared_error;
};

static struct trimmed trim(const double *sorted, size_t count)
{
	size_t cut = count / TRIM_ONE_IN, kept = count - 2 * cut;
	double base = sorted[cut], top = sorted[count - 1 - cut] - base, sum = 0, squares = 0;
	for (size_t i = cut; i < count - cut; i++) {
		sum += sorted[i] - base;
		squares += (sorted[i] - base) * (sorted[i] - base);
	}
	/* The spread is of the winsorized sample, in which the cut values equal the last kept. */
	double whole = sum + (double)cut * top;
	squares += (double)cut * top * top - whole * whole / (double)count;
	return (struct trimmed){ base + sum / (double)kept,
		                 fmax(0, squares) / (double)(kept * (kept - 1)) };
}

/* A deal has 1 for each run that is new, and 0 for the others. */
static double yuen_t(const struct permute_row *row, const double *deal, double noise)
{
	double sides[2][PERMUTE_MAX_RUNS];
	size_t counts[2] = { 0 };
	for (size_t i = 0; i < row->count; i++) {
		int64_t side = (int64_t)deal[row->values[i].run];
		sides[side][counts[side]++] = row->values[i].value;
	}
	if (counts[0] < 2 || counts[1] < 2)
		return 0;
	struct trimmed a = trim(sides[0], counts[0]), b = trim(sides[1], counts[1]);
	return (b.mean - a.mean) / sqrt(a.squared_error + b.squared_error + noise * noise);
}

void shuffle(double *values, size_t count, uint64_t *random)
{
	for (; count > 1; count--) {
		*random = *random * 6364136223846793005u + 1442695040888963407u;
		size_t other = (size_t)((*random >> 32) * count >> 32);
		double value = values[other];
		values[other] = values[count - 1];
		values[count - 1] = value;
	}
}

/* Of the `ways` to choose that many new runs, the one with that number. The first is the true one.
 */
static void number_deal(double *deal, size_t runs, double new, double ways, double number)
{
	for (; runs > 0; runs--) {
		double as_new = ways * new / (double)runs;
		bool is_new = number < as_new;
		deal[runs - 1] = is_new;
		new -= is_new;
		number -= is_new ? 0 : as_new;
		ways = is_new ? as_new : ways - as_new;
	}
}

static int by_value(const void *left, const void *right)
{
	const struct run_value *a = left, *b = right;
	return ORDER(a->value, b->value);
}

static int by_t(const void *left, const void *right)
{
	const struct permute_row *a = left, *b = right;
	return a->t != b->t ? quantile_compare(a->t, b->t) : ORDER(b->index, a->index);
}

double *permute_test(double *const *rows, size_t count, size_t old, size_t runs, double noise)
{
	AUTO_FREE struct permute_row *all = xcalloc(count, sizeof *all);
	double deal[PERMUTE_MAX_RUNS] = { 0 }, ways = 1, so_far = 0, *p = xcalloc(count, sizeof *p);
	uint64_t random = 0;
	for (size_t run = old; run < runs; run++) {
		deal[run] = 1;
		ways = ways * (double)(run + 1) / (double)(run - old + 1);
	}
	for (size_t i = 0; i < count; i++) {
		struct permute_row *row = &all[i];
		*row = (struct permute_row){ xcalloc(runs, sizeof *row->values), .index = i };
		for (size_t run = 0; run < runs; run++)
			if (!isnan(rows[i][run]))
				row->values[row->count++] = (struct run_value){ rows[i][run], run };
		sort(row->values, row->count, sizeof *row->values, by_value);
		row->t = yuen_t(row, deal, noise);
	}
	sort(all, count, sizeof *all, by_t);
	double deals = fmin(ways, MAX_DEALS);
	for (int dealt = 0; dealt < deals; dealt++) {
		double largest = -INFINITY;
		array_foreach(struct permute_row, row, all, count) {
			largest = fmax(largest, yuen_t(row, deal, noise));
			row->exceeded += largest >= row->t;
		}
		if (ways <= MAX_DEALS)
			number_deal(deal, runs, (double)(runs - old), ways, dealt + 1);
		else
			shuffle(deal, runs, &random);
	}
	for (size_t i = count; i-- > 0;) {
		p[all[i].index] = so_far = fmax(so_far, (double)all[i].exceeded / deals);
		free(all[i].values);
	}
	return p;
}
