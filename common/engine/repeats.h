/*
 * Finds the results that were read before, as they arrive. The figures of metrics do not depend on
 * it, since a recording drops every repeat, however late: see recording.h.
 */
#ifndef KDT_ENGINE_REPEATS_H
#define KDT_ENGINE_REPEATS_H

#include "common/engine/metrics.h"

/* The same for a launch and for its stacks. */
uint64_t launch_key(const json_t *record);

/* The same for one launch that was analysed twice, with other options or by another release. */
uint64_t launch_fingerprint(const json_t *launch);

/* Adds its fingerprint to the set, and tells whether it is a copy of a launch that was there. */
bool launch_is_repeat(struct map *seen, const json_t *launch);

/* { 0 } has seen nothing. */
struct repeats {
	struct map newer, older; /* two generations of the fingerprints of whole lines */
	struct map series;       /* of each capture: the time that its forgotten lines cover */
	struct map launch_prints, launches, sequences;
};

/*
 * True of a line that equals a recent one, and of one from a time that its series has long since
 * covered. A launch keeps the first stacks that came for it.
 */
bool repeats_check(struct repeats *repeats, const struct record *record);
bool repeats_check_metric(struct repeats *repeats, const struct metric_line *line);
void repeats_free(struct repeats *repeats);

#endif
