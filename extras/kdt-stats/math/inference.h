/* Tests and estimates of how two samples differ. No I/O. */
#ifndef KDT_STATS_INFERENCE_H
#define KDT_STATS_INFERENCE_H

#include "common/engine/statistics.h"

/* Whether samples of these sizes get the exact distribution, and not the normal approximation. */
bool rank_is_exact(size_t m, size_t n);

/* The two-sided p of the Mann-Whitney test. Neither sample may be empty. */
double rank_test(struct sorted a, struct sorted b);

/* How many of the m * n differences lie below the 95% interval of a shift; -1 if it has none. */
int64_t rank_margin(size_t m, size_t n);

/* Holm's correction, in place. A NaN is no test, and stays. */
void rank_holm(double *p, size_t count);

/* Hodges-Lehmann: the median of all differences b - a. It holds none of them in memory. */
struct estimate estimate_shift(struct sorted a, struct sorted b);

/* Its value alone, for m values and then n, in any order. A NaN is left out. */
double estimate_shift_within(const double *values, size_t m, size_t n);

/* Fisher's exact test, one-sided: the p that a share as large as b of n, beside a of m, is chance.
 */
double tail_fisher(size_t a, size_t m, size_t b, size_t n);

/* The two-sided p of Student's t. */
double tail_student(double t, double degrees);

/* A number below `count`. Its own generator, since the same input must give the same bytes
 * everywhere. */
static inline size_t shuffle_pick(uint64_t *random, size_t count)
{
	*random = *random * 6364136223846793005u + 1442695040888963407u;
	return (size_t)((*random >> 32) * count >> 32);
}

#endif
