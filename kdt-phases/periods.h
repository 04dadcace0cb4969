/* Instruments' own answers, from the `period` records of a bundle. */
#ifndef KDT_PHASES_PERIODS_H
#define KDT_PHASES_PERIODS_H

#include <jansson.h>
#include <stdint.h>

#include "common/schema/capture.h"
#include "common/schema/phase.h"

/* { 0 } is an empty list. It keeps the rows that name one of the nine phases. */
struct periods {
	struct period_row *items; /* in order of time */
	size_t count, capacity;
	bool overflowed;
};

void periods_add(struct periods *periods, const json_t *record);

/* Of overlapping rows the first, and of pieces the sum, in ms; null if one has no length or none is
 * there. */
json_t *periods_ms(const struct periods *periods, struct timebase timebase, int32_t pid,
                   enum phase phase);

void periods_free(struct periods *periods);

#endif
