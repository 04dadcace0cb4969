/* What a capture says beside its launches: heat, marks and the apps that it follows. */
#ifndef KDT_PHASES_CONTEXT_H
#define KDT_PHASES_CONTEXT_H

#include <jansson.h>
#include <stdint.h>

#include "common/base/map.h"
#include "common/kdebug/loss.h"
#include "common/kdebug/thermal.h"
#include "common/schema/capture.h"
#include "kdt-phases/periods.h"

/* A length of time, to the nanosecond. The timebase must be known. */
static inline json_t *milliseconds(struct timebase timebase, uint64_t ticks)
{
	return record_rounded(timebase_seconds(timebase, ticks) * 1e3, 6);
}

enum {
	HEAT_CHANGES = 256
};

/* { 0 } has seen no record. A level is in force from its change to the next. */
struct thermal_log {
	struct heat_change {
		uint64_t ticks, previous_ticks; /* of its record, and of the one before */
		enum thermal_level level;
	} changes[HEAT_CHANGES]; /* a ring of the latest */
	size_t count;
	uint64_t last_ticks;
};

/* Takes any event. */
void heat_event(struct thermal_log *heat, const struct event *event);

/* The name of the worst level in force between the two times; NULL if loss leaves it open. */
const char *heat_worst(const struct thermal_log *heat, struct interval ticks,
                       const struct loss *loss);

/*
 * The first time that each process sent each mark. A log line comes by another connection than the
 * trace, so it may stand before its launch's events. { 0 } is an empty table.
 */
struct first_marks {
	struct map by_name;
	uint64_t forgotten_ticks; /* marks up to this time may have been let go */
	bool log_lost;
	uint64_t log_lost_ticks; /* the trace's time at the log's latest loss */
};

/* Takes a `mark` record that has ticks. `sender` is a process_key(). */
void marks_add(struct first_marks *marks, const json_t *record, uint64_t sender);

/* A line of the log is lost. `ticks` is as far as the trace has come. */
void marks_lose_log(struct first_marks *marks, uint64_t ticks);

/* The pid runs a new program from that time on. */
void marks_restart(struct first_marks *marks, uint64_t sender, uint64_t ticks);

/* Each name with its ms from `start`; null where loss may have hidden an earlier one. */
json_t *marks_json(const struct first_marks *marks, uint64_t sender, uint64_t start,
                   const struct loss *loss, struct timebase timebase);

void marks_free(struct first_marks *marks);

/* `targets` is a JSON array of `target` records, the newest first. */
void targets_add(json_t *targets, json_t *record);

/* Borrowed, or NULL. */
const json_t *targets_by_app(const json_t *targets, const char *app);
const json_t *targets_by_pid(const json_t *targets, int32_t pid, double host_mono);

/* Its `process`, or else X for a path that ends in X.app, or else NULL. The caller frees it. */
char *target_executable(const json_t *target);

/* What the stream has shown so far that belongs to no one launch. */
struct capture_context {
	const struct capture *capture;
	struct loss loss;
	struct thermal_log heat;
	struct first_marks marks;
	struct periods periods;
	json_t *preset;          /* of the latest `source` record that had one */
	bool continuity_checked; /* kdt-decode looks for unmarked loss */
};

#endif
