/* The runs of a group, and their summary: launches, or the captures and scene passes of metrics. */
#ifndef KDT_ENGINE_RUNS_H
#define KDT_ENGINE_RUNS_H

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/engine/statistics.h"

#define NAME_TOTAL "total"
#define NAME_MARK_PREFIX "mark."
#define LAUNCH_MAX_MS 1e12

enum {
	LAUNCH_MAX_MARKS = 64 /* names in one group, beyond those that are wanted */
};

/* What follows the prefix, or NULL if the figure is no mark. */
const char *name_of_mark(const char *name);

/* Adds captureId, device and labels from any object, or NULL, to a result. Returns that. */
json_t *stamp_from(const json_t *origin, json_t *result);

/* How launches are read. */
struct launch_rules {
	bool strict;    /* a total that lacks a required phase is not usable */
	json_t *wanted; /* as keys, the marks to keep even past the limit; or NULL */
};

/* A number of milliseconds that can be one; else NaN. */
double launch_duration(const json_t *value);

/* The name of a figure that claims a value and has none, or NULL. */
const char *launch_damage(const json_t *launch, const struct launch_rules *rules);

/* It may have failed by hanging, or by exiting. */
bool launch_failed(const json_t *launch);
bool launch_exited(const json_t *launch);

/* True of a launch in a controlled capture that kdt did not make. */
bool launch_is_bystander(const json_t *launch);

/* True of one that a fault of the lab ended before it had a total. */
bool launch_is_cut(const json_t *launch);

/* From a recording of Instruments, or from its export. */
bool launch_is_of_instruments(const json_t *launch);

/* False of a warm-up that did not fail, and of a launch whose window is damaged. */
bool launch_is_run(const json_t *launch);

/* One figure, with a value for each run. */
struct column {
	char *name;
	LIST(double) values; /* NaN where it is not usable */
	bool seen;           /* some run had at least one of its ends */
	bool not_applicable; /* some run said so */
};

struct columns {
	struct column *items;
	size_t count, room;
};

/* NULL if no run has it, unless it is added. Valid until the next columns_add. */
struct column *columns_find(const struct columns *table, const char *name);
struct column *columns_add(struct columns *table, const char *name);

void column_set(struct column *column, size_t run, double value);

/* `column` may be NULL. */
double column_at(const struct column *column, size_t run);

/* What can change a result while the build stays the same, and the build's version. */
enum condition {
	CONDITION_MODEL,
	CONDITION_PHONE,
	CONDITION_OS,
	CONDITION_PRESET,
	CONDITION_THERMAL,
	CONDITION_VERSION,
	CONDITION_COUNT,
};

/* As --allow, --by and --compare name them. */
extern const char *const condition_words[CONDITION_COUNT];

/* NULL where it is unknown. Runs in the same conditions share one, which is never freed. */
struct conditions {
	const char *of[CONDITION_COUNT];
};

/* `origin` is a launch, or any object with its device, sourceQuality, thermal and version. */
const struct conditions *conditions_of(const json_t *origin);

/* A figure that is unknown is NaN. All after `point` but `failed` is of launches alone. */
struct run {
	double number, host_time;
	double seconds; /* how long a run of metrics lasted */
	uint64_t fingerprint;
	const struct conditions *conditions;
	const struct metric_capture *capture; /* what became of its capture and app; or NULL */
	uint32_t point;                       /* its value of a trend's key */
	uint16_t measured;                    /* a bit for each phase that has an ms */
	uint8_t usable;                       /* how many of the phases and the total are */
	bool failed : 1, exited : 1, timed_out : 1, lacks_until : 1, required_complete : 1,
		host_checked : 1, host_dropped : 1, unmarked_gap : 1;
	double loss_markers, records_per_second;
	struct run_profile *profile; /* for blame, which owns it; or NULL */
};

/* { 0 } has none. */
struct runs {
	struct run *items;
	size_t count, room;
	struct columns usable;
	struct columns partial; /* and sums as they would be with no loss; these withhold a pass */
};

struct run_counts {
	size_t runs, usable, failed;
};

/* Counts one run. For a mark, a launch that timed out without it has failed too. */
void run_count(struct run_counts *counts, const struct run *run, const char *name, double value);

/* Removes those that the test is true of, and returns their number. */
size_t runs_remove(struct runs *runs, bool (*test)(const struct run *run, const void *context),
                   const void *context);

/* `runs` may be NULL in these five. The column is NULL if no run has it. */
struct column *runs_column(const struct runs *runs, const char *name);
struct run_counts runs_count(const struct runs *runs, const char *name);

/* A new array with each run's usable value, or else its partial one if asked, or else NaN. */
double *runs_values(const struct runs *runs, const char *name, bool with_partial);

/* Adds the values that the condition has in them, as keys, to an object. Returns that. */
json_t *runs_conditions(const struct runs *runs, enum condition condition, json_t *seen);

/* A new `distribution`, as kdt(5) has it. */
json_t *runs_distribution(const struct runs *runs, const char *name, bool in_ms);

/* The runs of one group. { 0 } has none. */
struct run_set {
	json_t *shared;      /* app, process, version, framework and stamp, where all agree */
	json_t *processes;   /* those that occur, as keys */
	struct map captures; /* a set: those of the launches */
	struct runs launches;
	struct runs passes; /* the runs of metrics: captures, or passes through a scene */
	size_t warmups, damaged_windows; /* neither is a run */
	unsigned absorbed;               /* a bit for each callback that some runs lack */
	bool too_many_marks;
};

/* Returns its run, valid until the next call; NULL if it is none. */
struct run *run_set_add(struct run_set *set, const json_t *launch,
                        const struct launch_rules *rules);

/* Adds a run of metrics, with no values. `origin` stands for it as a launch does for itself. */
struct run *run_set_add_pass(struct run_set *set, const json_t *origin);

/* For a launch that is left out: a set that has no run yet takes its app and stamp. */
void run_set_name(struct run_set *set, const json_t *launch);

/*
 * For the end of input. A callback that went unseen is counted into sceneCreation, so this takes
 * that phase from the runs which lack one that others measured, in this set or in `beside`. That
 * may be NULL.
 */
void run_set_settle(struct run_set *set, const struct run_set *beside);

/* Adds all but model, by, cold, side and warnings to a `summary` record. Returns that. */
json_t *run_set_describe(const struct run_set *set, json_t *summary);

/* A new object with the members of `shared` that both sets agree on. Either may be NULL. */
json_t *run_set_agreement(const struct run_set *a, const struct run_set *b);

void run_set_free(struct run_set *set);

#endif
