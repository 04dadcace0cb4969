/* Runs, sorted into the groups that are summarised, and the pairs that are compared. No I/O. */
#ifndef KDT_STATS_GROUPS_H
#define KDT_STATS_GROUPS_H

#include "common/engine/fingerprint.h"
#include "common/schema/rounds.h"
#include "extras/kdt-stats/options.h"

#define DAY_SECONDS 86400

/* What sets the runs of one group apart from all others. */
struct identity {
	enum side side;
	json_t *by;       /* each key of --by and --compare, to its value */
	json_t *model;    /* a string, or null */
	uint64_t subject; /* stands for what is measured, whatever the side and the model */
	bool cold;
};

struct group {
	struct identity id;
	struct run_set set;
	size_t repeats, on_both_sides; /* left out */
	size_t unmatched; /* left out of a comparison, so that its sides have like conditions */
	json_t *until;    /* as keys, the marks that its launches waited for */
	bool has_launch, is_absent;
	struct round last_round; /* of its latest run */
	bool outside_rounds;     /* its runs are not all of one plan of kdt ab */
	json_t *best;            /* with --best, the record of best_run */
	struct run best_run;
};

struct groups {
	const struct stats_options *options;
	LIST(struct group) all; /* in the order of their first runs */
	struct map numbers;
	struct map seen[2], on_both_sides; /* sets of fingerprints; seen[true] is the baseline's */
	json_t *absent_keys;               /* those of --by that no record has had, as keys */
	struct intern points;              /* the values of the trend's key */
	double latest_time;                /* the hostTime of any run */
	size_t recordings;                 /* of Instruments, in a trend by days */
};

/* By enum side. A side that has no runs is NULL. */
struct pair {
	struct group *sides[2];
};

typedef LIST(struct pair) pair_list;

/* An origin is a launch, or any object with its app, version, device and labels. */
struct identity identity_of(const struct stats_options *options, const json_t *origin,
                            bool baseline);

/* A new string: the value of a label, of a condition or of `app`. Null if it has none. */
json_t *identity_value(const json_t *origin, const char *key);

/* The app, or else the process; borrowed. */
json_t *identity_name(const json_t *origin);

void groups_free(struct groups *groups);

/* Notes which keys of --by the origin has. */
void groups_note_keys(struct groups *groups, const json_t *origin);

/* Returns its run, valid until the next call; NULL if it is none. */
struct run *groups_add_launch(struct groups *groups, json_t *launch, bool baseline);

/* Adds a run of the capture's metrics, and returns the runs of which it is the last. */
struct runs *groups_add_pass(struct groups *groups, const json_t *origin,
                             const struct metric_capture *capture);

/*
 * For the end of input. Gives an empty group to each app of --app that has no run, and takes out
 * what the runs, seen together, show to be unusable. `metric_apps` are those that have metrics.
 */
void groups_settle(struct groups *groups, const json_t *metric_apps);

/* In these three, the group may be NULL. It then has no runs, and a subject of nulls. */
static inline struct runs *group_runs(struct group *group, bool of_metrics)
{
	if (group == NULL)
		return NULL;
	return of_metrics ? &group->set.passes : &group->set.launches;
}

/* False for the mark of --until where no launch of the group waited for it. */
static inline bool group_rests_on(const struct group *group, const struct figure *figure)
{
	return !figure->from_until || (group && json_object_get(group->until, figure->mark));
}

/* Sets the app, process, model, by and cold of a result, and returns it. */
json_t *group_subject(json_t *result, const struct group *group);

/* The usable value of one of the runs, or NaN. */
static inline double run_value(const struct runs *runs, const struct run *run, const char *column)
{
	return column_at(runs_column(runs, column), (size_t)(run - runs->items));
}

/* Sides match by device model. If a subject is left with one model a side, those are a pair. */
pair_list pair_groups(const struct groups *groups);

/*
 * Leaves out the runs in a thermal state that the other side lacks. Where both sides mix the same
 * states, phones, systems or presets, it leaves out the earliest runs until they mix them alike.
 */
void pair_match(struct pair pair, const struct stats_options *options);

#endif
