/* Launch records, gathered into the runs of a group and summarised. */
#ifndef KDT_ENGINE_LAUNCHES_H
#define KDT_ENGINE_LAUNCHES_H

#include "common/engine/runs.h"

#define LAUNCH_MAX_MS 1e12

enum {
	LAUNCH_MAX_MARKS = 64 /* names in one group, beyond those that are wanted */
};

/* How launches are read. NULL stands for { 0 }. */
struct launch_rules {
	bool strict;    /* a total that lacks a required phase is not usable */
	json_t *wanted; /* as keys, the marks to keep even past the limit; or NULL */
};

/* A number of milliseconds that can be one; else NaN. */
double launch_duration(const json_t *value);

/* The name of a figure that claims a value and has none, or NULL. */
const char *launch_damage(const json_t *launch, const struct launch_rules *rules);

bool launch_failed(const json_t *launch);

/* Whether it failed by ending, and not by hanging. */
bool launch_exited(const json_t *launch);

/* True of a launch in a controlled capture that kdt did not make. */
bool launch_is_bystander(const json_t *launch);

/* True of one that a fault of the lab ended before it had a total. */
bool launch_is_cut(const json_t *launch);

/* From a recording of Instruments, or from its export. */
bool launch_is_of_instruments(const json_t *launch);

/* False of a warm-up that did not fail, and of a launch whose window is damaged. */
bool launch_is_run(const json_t *launch);

/* The same for one launch that was analysed twice, with other options or by another release. */
uint64_t launch_fingerprint(const json_t *launch);

/* Adds its fingerprint to the set, and tells whether it is a copy of a launch that was there. */
bool launch_is_repeat(struct map *seen, const json_t *launch);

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

/* A new `summary` record, with no model, by, cold, side or warnings. */
json_t *run_set_summary(const struct run_set *set);

/* The same, added to a record that has its own first members. Returns that. */
json_t *run_set_describe(const struct run_set *set, json_t *summary);

/* A new object with the members of `shared` that both sets agree on. Either may be NULL. */
json_t *run_set_agreement(const struct run_set *a, const struct run_set *b);

void run_set_free(struct run_set *set);

/* Adds captureId, device and labels from any object, or NULL, to a result. Returns that. */
json_t *stamp_from(const json_t *origin, json_t *result);

#endif
