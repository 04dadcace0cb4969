/* Instruments' own answers, from the `period` records of a bundle or an export. */
#ifndef KDT_PHASES_PERIODS_H
#define KDT_PHASES_PERIODS_H

#include "kdt-phases/measure.h"

/* The rows of one process that name a phase. */
struct process_periods {
	int32_t pid;
	char *name; /* or NULL */
	enum framework framework;
	bool reported;
	struct phase_row *rows; /* in order of time */
	size_t count, capacity;
};

/* { 0 } is an empty list. */
struct periods {
	struct process_periods *processes; /* in the order of their first rows */
	size_t count, capacity, rows;
	uint64_t seam_ticks;
	bool overflowed;
};

void periods_add(struct periods *periods, const json_t *record, struct timebase timebase);

/* NULL if no row names a phase of that process. */
struct process_periods *periods_of(const struct periods *periods, int32_t pid);

/* Its first launch: a phase is the sum of its rows, less overlapping ones. `process` may be NULL.
 */
struct launch_figures periods_measure(const struct periods *periods,
                                      const struct process_periods *process, bool lost_rows);

void periods_free(struct periods *periods);

#endif
