/* What the user has asked of kdt-stats. */
#ifndef KDT_STATS_OPTIONS_H
#define KDT_STATS_OPTIONS_H

#include "common/ndjson/field.h"
#include "extras/kdt-stats/figure.h"

enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDE_NONE, /* no comparison was asked for, or --compare does not name this run's value */
};

typedef LIST(struct figure) figure_list;

struct stats_options {
	json_t *by, *apps; /* those of --by and --app, as keys */
	const char *axis;  /* with --trend, the last key of --by, which is then not in `by` */
	char *baseline;
	char *key;             /* of --compare, or NULL */
	const char *values[2]; /* its values, by side; with --baseline, the file and NULL */
	const char *titles[2]; /* what the record calls each side; by default, those */
	const char *scene, *since;
	figure_list on, budgets; /* `on` is never empty */
	unsigned budget_traits;  /* the own_traits of them all */
	enum side held_side;     /* budgets are for the build under test alone */
	double threshold;
	size_t min_runs;
	struct launch_rules rules;
	bool allows[CONDITION_COUNT], allows_length; /* --allow, --by or --compare names it */
	bool min_runs_given, on_given;
	bool gates, gates_launches;    /* any verdict was asked for; one that rests on launches */
	bool on_metric, budget_metric; /* some figure of these lists is a metric */
	bool compares, trend, best, optional, quiet, pass;
};

/* Leaves the operands from `optind` on. Wrong usage is exit 2. */
void options_read(struct stats_options *options, int argc, char *argv[]);
void options_free(struct stats_options *options);

/* Whether --app leaves it in. `app` may be NULL. */
bool options_select(const struct stats_options *options, const char *app);

/* Lets comparisons and trends rest on the mark too, unless --on has said what they rest on. */
void options_add_until(struct stats_options *options, const char *mark);

#endif
