/* What the user has asked of kdt-stats. */
#ifndef KDT_STATS_OPTIONS_H
#define KDT_STATS_OPTIONS_H

#include "common/engine/launches.h"

/* A figure as the user names it: total, uikitInit, mark.feed, frame.fps:p5. */
struct figure_name {
	char *series;
	char *label; /* with the statistic, if one was given */
	const struct metric_info *info;
	enum statistic statistic;
	char *words;     /* as the subject of a sentence: "peak memory" */
	bool from_until; /* it is judged because launches waited for that mark */
	bool is_metric;  /* or else it is a figure of a launch */
};

/* What a table of runs calls it: each statistic of a metric is a series of its own. */
static inline const char *name_column(const struct figure_name *name)
{
	return name->is_metric ? name->label : name->series;
}

bool name_is_total(const struct figure_name *name);
bool name_is_crashes(const struct figure_name *name);

bool name_higher_is_better(const struct figure_name *name);

enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDE_NONE, /* no comparison was asked for, or --compare does not name this run's value */
};

struct budget {
	struct figure_name name;
	double limit;
	bool at_least;
	bool in_summary; /* --max-ms: its verdict is a member of the summary */
};

struct stats_options {
	json_t *by;            /* an array of keys */
	char *key;             /* of --compare, or NULL */
	char *names[2];        /* its values, by side; with --baseline, the file and NULL */
	const char *titles[2]; /* what the record calls each side; by default, those */
	char *baseline;
	struct figure_name *on; /* what a comparison or a trend rests on; never empty */
	size_t on_count;
	struct budget *budgets;
	size_t budget_count;
	const char *scene; /* or NULL */
	json_t *axis;      /* with --trend, the last key of --by, which is then not in `by` */
	const char *since; /* the first point of a trend, or NULL */
	double threshold;
	struct launch_rules rules;
	json_t *apps; /* those of --app, as keys */
	bool allows[CONDITION_COUNT], allows_length;
	size_t min_runs;
	bool min_runs_given, on_given;
	bool gates, gates_launches; /* any verdict was asked for; one that rests on launches */
	bool on_metric,
		budget_metric; /* a comparison or a trend rests on a metric; a budget does */
	bool best, trend, optional, quiet, pass;
};

/* Reads the options, and leaves the operands from `optind` on. Wrong usage is exit 2. */
void options_read(struct stats_options *options, int argc, char *argv[]);

static inline bool options_compare(const struct stats_options *options)
{
	return options->key || options->baseline;
}

/* Budgets are for the build under test alone. */
static inline bool options_hold(const struct stats_options *options, enum side side)
{
	return side == (options_compare(options) ? SIDE_NEW : SIDE_NONE);
}

/* Whether --allow, --by or --compare names it. */
static inline bool options_allow(const struct stats_options *options, enum condition condition)
{
	return options->allows[condition];
}

/* Whether --app leaves it in. `app` may be NULL. */
bool options_select(const struct stats_options *options, const char *app);

/* Lets comparisons and trends rest on the mark too, unless --on has said what they rest on. */
void options_add_until(struct stats_options *options, const char *mark);

void options_free(struct stats_options *options);

#endif
