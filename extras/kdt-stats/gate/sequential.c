#include "extras/kdt-stats/gate/sequential.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"

/* Pocock's critical values for 1 to 10 looks, at a two-sided level of 5%. */
static const double boundary[ROUNDS_MAX] = { 1.960, 2.178, 2.289, 2.361, 2.413,
	                                     2.453, 2.485, 2.512, 2.535, 2.555 };

static bool is_in_rounds(const struct group *group, const char *build, unsigned planned)
{
	/* The differences are held in memory, so far more runs than kdt ab makes are no experiment.
	 */
	return !group->outside_rounds && group->last_round.count == planned &&
	       group->set.launches.count + group->set.passes.count <= 4 * ROUNDS_MAX_RUNS &&
	       field_is(group->id.by, ROUNDS_BUILD_KEY, build);
}

struct looks looks_of(struct pair pair)
{
	const struct group *old = pair.sides[SIDE_OLD], *new = pair.sides[SIDE_NEW];
	unsigned planned = old && new ? old->last_round.count : 0;
	if (planned == 0 || !is_in_rounds(old, ROUNDS_OLD, planned) ||
	    !is_in_rounds(new, ROUNDS_NEW, planned))
		return (struct looks){ 0 };
	/* A round begins and ends with the old build. */
	bool whole = old->last_round.ends && old->last_round.number == new->last_round.number;
	return (struct looks){ planned, whole && old->last_round.number == planned, !whole };
}

double looks_adjust(struct looks looks, double p)
{
	if (looks.planned <= 1 || isnan(p))
		return p;
	return fmin(1, p * RANK_ALPHA / (2 * tail_normal(boundary[looks.planned - 1])));
}

/* The usable values of one round. The caller frees them. */
static struct sorted values_in(const struct runs *runs, const char *series, unsigned round)
{
	const struct column *column = runs_column(runs, series);
	double *values = xcalloc(runs->count + 1, sizeof *values);
	for (size_t i = 0; i < runs->count; i++)
		values[i] = runs->all[i].point == round ? column_at(column, i) : NAN;
	struct sorted sorted = quantile_sorted(values, runs->count);
	free(values);
	return sorted;
}

struct estimate looks_estimate(struct looks looks, const struct runs *old, const struct runs *new,
                               const char *series, double *p)
{
	double z = boundary[looks.planned ? looks.planned - 1 : 0];
	double *differences = xmalloc(sizeof *differences), variance = 0, excess = 0;
	size_t count = 0, capacity = 1;
	for (unsigned round = 1; round <= looks.planned; round++) {
		struct sorted a = values_in(old, series, round), b = values_in(new, series, round);
		size_t pairs = a.count * b.count;
		differences = xgrow(differences, &capacity, count + pairs, sizeof *differences);
		for (size_t i = 0; i < pairs; i++) {
			double difference = b.values[i % b.count] - a.values[i / b.count];
			excess += ((difference > 0) - (difference < 0)) / 2.0;
			differences[count++] = difference;
		}
		/* Of Mann and Whitney's U. Ties would only lower it. */
		variance += (double)pairs * (double)(a.count + b.count + 1) / 12;
		free(a.values);
		free(b.values);
	}
	struct sorted all = quantile_sorted(differences, count);
	struct estimate shift = { count ? quantile(all.values, count, 0.5) : NAN, NAN, NAN };
	double margin = floor((double)count / 2 - 0.5 - z * sqrt(variance));
	if (margin >= 0) {
		shift.low = all.values[(size_t)margin];
		shift.high = all.values[count - 1 - (size_t)margin];
	}
	*p = count ? looks_adjust(looks,
	                          2 * tail_normal(fmax(0, fabs(excess) - 0.5) / sqrt(variance)))
	           : NAN;
	free(differences);
	free(all.values);
	return shift;
}
