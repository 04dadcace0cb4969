/*
 * Finds the results that were read before, as they arrive, so that none gets two lines or counts
 * twice in a profile. The figures of launches and metrics do not depend on it: see common/engine.
 */
#ifndef KDT_REPORT_REPEATS_H
#define KDT_REPORT_REPEATS_H

#include "common/engine/metrics.h"

/* { 0 } has seen nothing. */
struct repeats {
	struct map newer, older; /* two generations of the hashes of whole lines */
	struct map series;       /* of each capture: the time that its forgotten lines cover */
	struct map launch_prints, launches, sequences;
	size_t count; /* repeats so far */
};

/*
 * True of a line that equals a recent one, and of a metric from a time that its series has long
 * since covered. A launch keeps the first stacks that came for it.
 */
bool repeats_check(struct repeats *repeats, const struct record *record);
bool repeats_check_metric(struct repeats *repeats, const struct metric_line *line);
void repeats_free(struct repeats *repeats);

#endif
