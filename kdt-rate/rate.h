/* A reader turns the records of one source into metrics. This is what the readers share. */
#ifndef KDT_RATE_H
#define KDT_RATE_H

#include "common/base/map.h"
#include "common/ndjson/field.h"
#include "common/schema/event.h"
#include "common/schema/metric.h"
#include "common/schema/sample.h"

/* A count from the device is a whole number from 0 to 2^63 - 1, or else one of these. */
enum {
	COUNT_ABSENT = -1,
	COUNT_SENTINEL = -2, /* any other number */
	COUNT_WRONG = -3,    /* not a number */
};

int64_t count_read(const json_t *value);

/* Any integer as a number; a decimal string where a double would round it. */
json_t *count_json(int64_t value);

/* A new reference to what the device sent, with a large integer spelt as by count_json. */
json_t *count_raw(json_t *value);

/* A table that forgets what has long been unused, since the device never says that a flow ended. */
struct recent {
	struct map young, old; /* it owns the values */
};

/* Both count as a use. A value that recent_obtain makes is `size` zeroed bytes. */
void *recent_get(struct recent *recent, uint64_t key);
void *recent_obtain(struct recent *recent, uint64_t key, size_t size);
void recent_forget(struct recent *recent, uint64_t key);
void recent_clear(struct recent *recent);

struct rate {
	struct capture *capture;
	json_t *excluded; /* --exclude-interface: the names, as keys */
	int64_t pid;      /* --pid, or NO_PID */
	bool told_timebase, told_pid;

	/* Of one capture. */
	json_t *targets;   /* the latest `target` record of each app */
	struct map by_pid; /* the latest of those that has the pid */
	struct sequence sequences[SOURCE_COUNT];
	struct recent rows[SOURCE_COUNT]; /* a reader's last row of each pid */
};

/* Takes a `target`, and forgets the rows of a process that has ended or is a new one. */
void rate_note_target(struct rate *rate, json_t *target);

/* Writes a metric with the times of its sample and, unless `pid` is NULL, that process's app. */
void rate_emit(struct rate *rate, const json_t *sample, const uint64_t *pid, json_t *stolen);

/*
 * Its state is `size` bytes that begin with a `struct rate *`. The rest is zero at the start of
 * each capture. All but `step` may be NULL.
 */
struct rate_reader {
	size_t size;
	bool has_timer; /* it steps first, since what it then writes is about earlier records */
	/* Takes every record, with what it means for the source. */
	void (*step)(void *state, enum sequence_step step, const struct record *record);
	void (*event)(void *state, const struct event *event);
	/* The capture is over: write what is pending, and free what is held. */
	void (*finish)(void *state);
};

#endif
