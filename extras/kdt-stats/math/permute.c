#include "extras/kdt-stats/math/permute.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/alloc.h"
#include "extras/kdt-stats/math/inference.h"

enum {
	MAX_DEALS = 1000,
	TRIM_ONE_IN = 10, /* at each end; more would let a few swapped runs go unnoticed */
};

struct entry {
	double value;
	size_t run;
};

struct permute_row {
	struct entry *entries; /* ascending, so that any deal gives two sorted samples */
	size_t count, index;
	double t;
	size_t exceeded;
};

struct deal {
	uint8_t is_new[PERMUTE_MAX_RUNS];
	size_t runs;
	bool every_way;
	uint64_t random;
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

static double yuen_t(const struct permute_row *row, const struct deal *deal, double noise)
{
	double sides[2][PERMUTE_MAX_RUNS];
	size_t counts[2] = { 0 };
	for (size_t i = 0; i < row->count; i++) {
		uint8_t side = deal->is_new[row->entries[i].run];
		sides[side][counts[side]++] = row->entries[i].value;
	}
	if (counts[0] < 2 || counts[1] < 2)
		return 0;
	struct trimmed old = trim(sides[0], counts[0]), new = trim(sides[1], counts[1]);
	return (new.mean - old.mean) / sqrt(old.squared_error + new.squared_error + noise *noise);
}

static void swap(struct deal *deal, size_t a, size_t b)
{
	uint8_t held = deal->is_new[a];
	deal->is_new[a] = deal->is_new[b];
	deal->is_new[b] = held;
}

/* The next in lexicographic order. The true deal is the first. */
static bool advance(struct deal *deal)
{
	size_t i = deal->runs - 1, j = i;
	while (i > 0 && deal->is_new[i - 1] >= deal->is_new[i])
		i--;
	if (i == 0)
		return false;
	while (!deal->is_new[j])
		j--;
	swap(deal, i - 1, j);
	for (j = deal->runs - 1; i < j; i++, j--)
		swap(deal, i, j);
	return true;
}

static bool shuffle(struct deal *deal)
{
	for (size_t i = deal->runs; i > 1; i--)
		swap(deal, i - 1, shuffle_pick(&deal->random, i));
	return true;
}

static struct deal true_deal(size_t old, size_t new)
{
	struct deal deal = { .runs = old + new };
	double ways = 1;
	for (size_t i = 0; i < new; i++) {
		deal.is_new[old + i] = 1;
		ways = ways * (double)(old + i + 1) / (double)(i + 1);
	}
	deal.every_way = ways <= MAX_DEALS;
	return deal;
}

static int by_value(const void *left, const void *right)
{
	return quantile_compare(((const struct entry *)left)->value,
	                        ((const struct entry *)right)->value);
}

static int by_t(const void *left, const void *right)
{
	const struct permute_row *a = left, *b = right;
	return a->t != b->t ? quantile_compare(a->t, b->t)
	                    : (a->index < b->index) - (a->index > b->index);
}

static struct permute_row read_row(const struct permute_input *input, size_t index,
                                   const struct deal *deal)
{
	struct permute_row row = { .entries = xcalloc(deal->runs, sizeof *row.entries),
		                   .index = index };
	for (size_t run = 0; run < deal->runs; run++)
		if (!isnan(input->rows[index][run]))
			row.entries[row.count++] = (struct entry){ input->rows[index][run], run };
	qsort(row.entries, row.count, sizeof *row.entries, by_value);
	row.t = yuen_t(&row, deal, input->noise);
	return row;
}

void permute_test(const struct permute_input *input, double *p)
{
	struct deal deal = true_deal(input->old, input->new);
	struct permute_row *rows = xcalloc(input->count, sizeof *rows);
	size_t deals = 0;
	for (size_t i = 0; i < input->count; i++)
		rows[i] = read_row(input, i, &deal);
	qsort(rows, input->count, sizeof *rows, by_t);
	do {
		double largest = -INFINITY;
		for (size_t i = 0; i < input->count; i++) {
			largest = fmax(largest, yuen_t(&rows[i], &deal, input->noise));
			rows[i].exceeded += largest >= rows[i].t;
		}
	} while (++deals < MAX_DEALS && (deal.every_way ? advance(&deal) : shuffle(&deal)));
	double so_far = 0;
	for (size_t i = input->count; i-- > 0;) {
		so_far = fmax(so_far, (double)rows[i].exceeded / (double)deals);
		p[rows[i].index] = so_far;
		free(rows[i].entries);
	}
	free(rows);
}
