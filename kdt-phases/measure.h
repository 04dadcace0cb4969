/*
 * The measuring rules. Whatever stretch of a trace is lost, a candidate value is the true one, and
 * not-applicable is never said of a callback that ran.
 */
#ifndef KDT_PHASES_MEASURE_H
#define KDT_PHASES_MEASURE_H

#include "common/schema/capture.h"
#include "common/schema/phase.h"
#include "common/schema/quality.h"
#include "kdt-phases/timeline.h"

struct launch_evidence {
	const struct launch_timeline *timeline;
	const struct loss *loss;
	struct timebase timebase;
	bool loss_checked;
	bool controlled; /* it was opened on request, so a pause is the app's own */
};

/* A phase, or the total. */
struct phase_figure {
	enum quality quality;
	enum launch_reason reason; /* none for a candidate */
	bool loss_overlap;
	const struct boundary_event *begin; /* NULL if it was not seen */
	struct interval *pieces;            /* the value is their sum */
	size_t count, capacity;
};

struct launch_figures {
	struct phase_figure phases[PHASE_COUNT], total;
	bool start_known; /* the first dyld marker was seen, and is not in doubt */
};

static inline bool figure_has_value(const struct phase_figure *figure)
{
	return figure->quality == QUALITY_PARTIAL || figure->quality == QUALITY_CANDIDATE;
}

void figure_add_piece(struct phase_figure *figure, struct interval ticks);

/* Makes a candidate partial. */
void figure_demote(struct phase_figure *figure, enum launch_reason reason);

uint64_t figure_ticks(const struct phase_figure *figure);

/* The part of those ticks that lies between the two times. */
uint64_t figure_shared(const struct phase_figure *figure, struct interval ticks);

struct launch_figures measure(const struct launch_evidence *evidence);

/* Whether every required phase has a value. */
bool required_measured(const struct launch_figures *measurement);

void measurement_free(struct launch_figures *measurement);

#endif
