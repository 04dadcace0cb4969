/* What a capture says beside its launches' events: heat, marks, its apps and Instruments' rows. */
#ifndef KDT_PHASES_CONTEXT_H
#define KDT_PHASES_CONTEXT_H

#include "common/kdebug/loss.h"
#include "common/kdebug/thermal.h"
#include "common/kdebug/threads.h"
#include "common/schema/phase.h"

enum {
	HEAT_CHANGES = 256,
	MAX_PERIODS = 4096, /* of a capture with more, no row is used */
};

/* A `period` record that names a phase. */
struct phase_row {
	enum phase phase;
	struct interval ticks;
	bool has_end;
};

struct process_rows {
	LIST(struct phase_row); /* in order of time */
	int32_t pid;
	char *name; /* or NULL */
	enum framework framework;
	bool reported;
};

struct capture_context {
	const struct capture *capture;
	struct loss loss;
	bool continuity_checked; /* kdt-decode looks for unmarked loss */
	json_t *preset;          /* of the latest `source` record that had one */
	json_t *targets; /* an array, the newest first; `process` is each one's executable */

	/* A ring of the latest changes. A level is in force from its change to the next. */
	struct heat_change {
		uint64_t ticks, previous_ticks; /* of its record, and of the one before */
		enum thermal_level level;
	} heat[HEAT_CHANGES];
	size_t heat_count;
	uint64_t heat_ticks; /* of the latest thermal record */

	/* The first of each name and process. A log line may stand before its launch's events. */
	struct map marks;
	uint64_t marks_forgotten; /* marks up to this time may have been dropped */
	bool log_lost;
	uint64_t log_lost_ticks;                /* the trace's time at the log's latest loss */
	uint64_t signpost_tid, signpost_sender; /* of the latest, whose `mark` has no pid */

	LIST(struct process_rows) periods; /* in the order of their first rows */
	size_t period_count;
};

/* A length of time, to the nanosecond. The timebase must be known. */
static inline json_t *milliseconds(struct timebase timebase, uint64_t ticks)
{
	return record_rounded(timebase_seconds(timebase, ticks) * 1e3, 6);
}

/* `sender` is the process_key() of the event's thread. */
void context_event(struct capture_context *self, const struct event *event, uint64_t sender);
void context_record(struct capture_context *self, const struct record *record);
void context_free(struct capture_context *self);

/* The tap's preset, or NULL. */
const char *context_preset(const struct capture_context *self);

/* The name of the worst level in force between the two times; NULL if loss leaves it open. */
const char *heat_worst(const struct capture_context *self, struct interval ticks);

/* The pid runs a new program from that time on. */
void marks_restart(struct capture_context *self, uint64_t sender, uint64_t ticks);

/* Each name with its ms from `start`; null where loss may have hidden an earlier one. */
json_t *marks_json(const struct capture_context *self, uint64_t sender, uint64_t start);

/* These two give a borrowed target, or NULL. */
const json_t *targets_by_app(const struct capture_context *self, const char *app);
const json_t *targets_by_pid(const struct capture_context *self, int32_t pid);

/* NULL if no row names a phase of that process. */
struct process_rows *periods_of(const struct capture_context *self, int32_t pid);

#endif
