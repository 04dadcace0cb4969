/* Runs, sorted into the groups that are summarised, and the pairs that are compared. */
#ifndef KDT_STATS_GROUPS_H
#define KDT_STATS_GROUPS_H

#include "common/engine/intern.h"
#include "common/schema/rounds.h"
#include "extras/kdt-stats/options.h"

/* What sets the runs of one group apart from all others. */
struct identity {
	enum side side;
	json_t *by;      /* each key of --by and --compare, to its value */
	json_t *subject; /* a string: what is measured, whatever the side and the device model */
	json_t *model;   /* a string, or null */
	bool cold;
};

/* `origin` is a launch, or any object with its app, version, device and labels. */
struct identity identity_of(const struct stats_options *options, const json_t *origin,
                            bool baseline);
void identity_free(struct identity *identity);

/* A new string: the value of a label, of a condition or of `app`. Null if it has none. */
json_t *identity_value(const json_t *origin, const char *key);

/* The app, or else the process; borrowed. */
json_t *identity_name(const json_t *origin);

struct group {
	struct identity id;
	struct run_set set;
	size_t repeats, on_both_sides; /* left out */
	size_t unmatched; /* left out of a comparison, so that its sides have like conditions */
	json_t *until;    /* as keys, the marks that its launches waited for; or NULL */
	bool has_launch, is_absent;
	struct round last_round; /* of its latest run */
	bool outside_rounds;     /* its runs are not all of one plan of kdt ab */
	json_t *best;            /* with --best, the record of best_run */
	struct run best_run;
};

/* { options } has no groups. They stay in the order of their first runs. */
struct groups {
	const struct stats_options *options;
	struct group **all;
	size_t count, capacity;
	struct map index;
	struct map seen[2], on_both_sides; /* sets of fingerprints; seen[true] is the baseline's */
	struct intern points;              /* the values of the trend's key */
	double latest_time;                /* the hostTime of any run */
	size_t recordings;                 /* of Instruments, in a trend by days */
};

/* Returns its run, valid until the next call; NULL if it is none. */
struct run *groups_add_launch(struct groups *groups, json_t *launch, bool baseline);

/* Adds a run of metrics, and returns the runs of which it is the last. */
struct runs *groups_add_pass(struct groups *groups, const json_t *origin, uint64_t fingerprint,
                             bool baseline);

bool groups_have_launches(const struct groups *groups, const char *app);

/* Makes a group with no runs, on the side that is judged, for an app of --app that has none. */
struct group *groups_add_absent(struct groups *groups, const char *app);

/* For the end of input: takes out what the runs, seen together, show to be unusable. */
void groups_settle(struct groups *groups);

static inline struct runs *group_runs(struct group *group, bool of_metrics)
{
	return of_metrics ? &group->set.passes : &group->set.launches;
}

/* False for the mark of --until where no launch of the group, which may be NULL, waited for it. */
bool group_rests_on(const struct group *group, const struct figure_name *name);

/* Sets the app, process, model, by and cold of a result, and returns it. */
json_t *group_subject(json_t *result, const struct group *group);

/* By enum side. A side that has no runs is NULL. */
struct pair {
	struct group *sides[2];
};

static inline bool pair_rests_on(struct pair pair, const struct figure_name *name)
{
	return group_rests_on(pair.sides[SIDE_OLD], name) ||
	       group_rests_on(pair.sides[SIDE_NEW], name);
}

/* NULL for a side that has none. */
static inline struct runs *pair_runs(struct pair pair, enum side side, bool of_metrics)
{
	return pair.sides[side] ? group_runs(pair.sides[side], of_metrics) : NULL;
}

/*
 * A new array of *count pairs, and at least one, so that a gate with nothing to judge still gets a
 * verdict. Sides match by device model; if a subject is left with one model on each side, those
 * two are a pair.
 */
struct pair *pair_groups(const struct groups *groups, size_t *count);

/*
 * Leaves out the runs in a thermal state that the other side lacks. Where both sides mix the same
 * states, phones, systems or presets, it leaves out the earliest runs until they mix them alike.
 */
void pair_match(struct pair pair, const struct stats_options *options);

/* A new object with what the two sides agree on, as in run_set_agreement. */
json_t *pair_agreement(struct pair pair);

void groups_free(struct groups *groups);

#endif
