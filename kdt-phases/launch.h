/* One launch, and its record. */
#ifndef KDT_PHASES_LAUNCH_H
#define KDT_PHASES_LAUNCH_H

#include "kdt-phases/context.h"
#include "kdt-phases/measure.h"
#include "kdt-phases/periods.h"

/* A controlled launch, from its `open` record on. */
struct launch_window {
	json_t *open;         /* NULL outside a window */
	uint64_t ticks;       /* 0 if unknown */
	uint64_t before;      /* the time of the last record before it */
	struct interval seen; /* the times of its earliest and latest records */
	struct stream_counts counts;
	struct map processes;
	bool lost_lines; /* any of them may have been its close, or the next one's open */
};

struct measured_launch {
	const struct capture_context *around;
	const struct traced_process *process; /* with an empty log, if a window found nothing */
	const struct launch_window *window;   /* or NULL */
	const json_t *close;                  /* its window's, even if that never opened; or NULL */
	const json_t *target;                 /* the `target` record of its app, or NULL */
	bool damaged_window;
	struct launch_timeline timeline;
	struct launch_figures measurement;
	struct launch_figures from_rows; /* Instruments' own, if the capture has any */
	bool by_instruments;             /* `measurement` is from those rows too */
};

/* Fills in the members from `timeline` on. */
void launch_measure(struct measured_launch *launch);
void launch_free(struct measured_launch *launch);

/* The bundle id, and the tap's preset; each may be NULL. */
const char *launch_app(const struct measured_launch *launch);
const char *launch_preset(const struct measured_launch *launch);

/* From its first boundary to its first frame. The stretch gives an end that it lacks. */
struct interval launch_extent(const struct measured_launch *launch);

/* For each phase, the begin and end events on any thread at all. */
json_t *audit_json(const struct measured_launch *launch);

json_t *launch_record(const struct measured_launch *launch);

#endif
