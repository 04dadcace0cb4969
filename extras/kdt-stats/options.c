#include "extras/kdt-stats/options.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/cli/filter.h"

enum {
	OPTION_BY = CLI_LONG,
	OPTION_BEST,
	OPTION_STRICT,
	OPTION_BASELINE,
	OPTION_COMPARE,
	OPTION_OLD_NAME,
	OPTION_NEW_NAME,
	OPTION_THRESHOLD,
	OPTION_MIN_RUNS,
	OPTION_MAX_MS,
	OPTION_AT_MOST,
	OPTION_AT_LEAST,
	OPTION_ON,
	OPTION_SCENE,
	OPTION_TREND,
	OPTION_OPTIONAL,
	OPTION_QUIET,
	OPTION_APP,
	OPTION_SINCE,
	OPTION_ALLOW,
	OPTION_END,
};

static const struct cli_option table[] = {
	{ OPTION_BY, "by", "KEY", "also group by this label, or by version; repeatable" },
	{ OPTION_APP, "app", "APP", "judge only this bundle id or process; repeatable" },
	{ OPTION_ALLOW, "allow", "WORD,...",
	  "accept another preset, os, model, phone, version, thermal or length" },
	{ OPTION_BEST, "best", NULL, "print each group's most complete launch, not its summary" },
	{ OPTION_STRICT, "strict", NULL, "leave out totals that lack a required phase" },
	{ OPTION_BASELINE, "baseline", "FILE", "compare with the launch records in this file" },
	{ OPTION_COMPARE, "compare", "KEY=OLD,NEW",
	  "compare two values of a label, version or app" },
	{ OPTION_OLD_NAME, "old-name", "TEXT", "what a comparison calls its old side" },
	{ OPTION_NEW_NAME, "new-name", "TEXT", "what a comparison calls its new side" },
	{ OPTION_THRESHOLD, "threshold", "PERCENT",
	  "the slowdown that counts as a regression (5)" },
	{ OPTION_MIN_RUNS, "min-runs", "N", "usable runs that each side needs for a verdict (5)" },
	{ OPTION_MAX_MS, "max-ms", "MS", "fail if a median total is above this budget" },
	{ OPTION_AT_MOST, "at-most", "NAME=VALUE",
	  "fail if NAME, as in memory.footprint=500MB, is above this; repeatable" },
	{ OPTION_AT_LEAST, "at-least", "NAME=VALUE",
	  "fail if NAME, as in frame.fps:p5=55, is below this; repeatable" },
	{ OPTION_ON, "on", "NAME", "what a comparison or a trend rests on (total); repeatable" },
	{ OPTION_SCENE, "scene", "NAME", "use only the metrics of this scene; each pass is a run" },
	{ OPTION_TREND, "trend", NULL, "find the days, or values of --by, on which it changed" },
	{ OPTION_SINCE, "since", "POINT", "start a trend at this day, or value of --by" },
	{ OPTION_OPTIONAL, "optional", NULL,
	  "finding nothing is no error, unless a verdict is asked for" },
	{ OPTION_QUIET, "quiet", NULL, "do not repeat the verdicts on stderr" },
	FILTER_PASS_OPTION,
	{ 0 },
};
static const struct cli cli = {
	"kdt-stats",
	"[OPTION]... [--baseline FILE | --compare KEY=OLD,NEW | --trend] [FILE...]",
	"Summarise launches and metrics, and tell whether a build has become worse, and why.",
	table,
};

static void read_compare(struct stats_options *options)
{
	if (options->key)
		cli_wrong("give --compare once; --by splits it further");
	char *key = options->key = xstrdup(optarg);
	char *old = strchr(key, '='), *new = old ? strchr(old, ',') : NULL;
	if (!new || old == key || new == old + 1 || new[1] == '\0' || strchr(new + 1, ','))
		cli_wrong("--compare %s: give KEY=OLD,NEW, such as build=old,new", optarg);
	*old = *new = '\0';
	options->values[SIDE_OLD] = old + 1;
	options->values[SIDE_NEW] = new + 1;
	if (strcmp(old + 1, new + 1) == 0)
		cli_wrong("--compare %s: the two values are the same", optarg);
}

/* Takes the label. */
static struct figure *add_figure(struct stats_options *options, const char *option, char *label)
{
	figure_list *list = strcmp(option, "on") == 0 ? &options->on : &options->budgets;
	list_add(list, (struct figure){ 0 });
	if (!figure_read(list_last(list), label))
		cli_wrong("--%s %s: give a name, which may end in :min, :p5, :median, :mean, :p90, "
		          ":p95, :max, :sum or :slope",
		          option, optarg);
	json_object_set_new(options->rules.wanted, list_last(list)->series, json_true());
	return list_last(list);
}

/* The last one that is given holds. */
static void read_max_ms(struct stats_options *options)
{
	struct figure *budget = NULL;
	list_foreach(struct figure, other, &options->budgets)
		budget = other->in_summary ? other : budget;
	if (budget == NULL)
		budget = add_figure(options, "max-ms", xstrdup(NAME_TOTAL));
	budget->in_summary = true;
	if (!quantity_read(budget, optarg) || budget->limit < 0 || budget->limit > 1e9)
		cli_wrong("--max-ms %s: give a time, such as 400 or 1.5s", optarg);
}

static void read_budget(struct stats_options *options, bool at_least)
{
	const char *option = at_least ? "at-least" : "at-most", *equals = strrchr(optarg, '=');
	if (equals == NULL)
		cli_wrong("--%s %s: give NAME=VALUE, such as memory.footprint=500MB", option,
		          optarg);
	struct figure *budget =
		add_figure(options, option, xprintf("%.*s", (int)(equals - optarg), optarg));
	budget->at_least = at_least;
	if (!quantity_read(budget, equals + 1))
		cli_wrong("--%s %s: give NAME=VALUE, with %s", option, optarg,
		          quantity_forms(budget));
}

static void read_on(struct stats_options *options)
{
	const struct figure *figure = add_figure(options, "on", xstrdup(optarg));
	if (!figure->is_metric && figure->statistic != STAT_MEDIAN)
		cli_wrong("--on %s: a launch has one value of %s, so give no statistic; --at-most "
		          "takes one",
		          optarg, figure->series);
	for (const struct figure *other = options->on.items; other < figure; other++)
		if (strcmp(other->series, figure->series) == 0 &&
		    other->statistic == figure->statistic)
			cli_wrong("--on %s: it is given twice", optarg);
}

/* False if the word, which may be NULL, names no condition. */
static bool allow(struct stats_options *options, const char *word)
{
	for (enum condition i = 0; word && i < CONDITION_COUNT; i++)
		if (strcmp(word, condition_words[i]) == 0)
			return options->allows[i] = true;
	return false;
}

static void read_allow(struct stats_options *options)
{
	AUTO_FREE char *words = xstrdup(optarg);
	char *rest = words;
	for (const char *word; (word = strsep(&rest, ",")) != NULL;) {
		if (strcmp(word, "length") == 0)
			options->allows_length = true;
		else if (!allow(options, word))
			cli_wrong("--allow %s: give any of preset, os, model, phone, version, "
			          "thermal and length, with commas between",
			          optarg);
	}
}

/* The last key so far waits in `axis`. */
static void read_by(struct stats_options *options)
{
	json_auto_t *as_utf8 = json_string(optarg);
	if (*optarg == '\0' || as_utf8 == NULL)
		cli_wrong("--by needs a label's key, or version");
	if (options->axis)
		json_object_set_new(options->by, options->axis, json_true());
	options->axis = optarg;
	allow(options, optarg);
}

/* Those that are checked, or may repeat. */
static void read_option(struct stats_options *options, int key, bool is_repeat)
{
	if (key == OPTION_BY)
		read_by(options);
	if (key == OPTION_ALLOW)
		read_allow(options);
	if (key == OPTION_COMPARE)
		read_compare(options);
	if (key == OPTION_ON)
		read_on(options);
	if (key == OPTION_MAX_MS)
		read_max_ms(options);
	if (key == OPTION_AT_MOST || key == OPTION_AT_LEAST)
		read_budget(options, key == OPTION_AT_LEAST);
	if (key == OPTION_THRESHOLD)
		options->threshold = cli_real(0, 10000);
	if (key == OPTION_MIN_RUNS)
		options->min_runs = (size_t)cli_integer(1, 1000000);
	if (key == OPTION_APP &&
	    (!*optarg || json_object_set_new(options->apps, optarg, json_true())))
		cli_wrong("--app needs a bundle id, or the name of a process");
	if (key == OPTION_BASELINE && is_repeat)
		cli_wrong("give --baseline once; cat joins several files");
	if (key == OPTION_SCENE && (is_repeat || *optarg == '\0'))
		cli_wrong("give --scene once, with the name of a mark");
}

static void check_combination(const struct stats_options *options, bool has_operands)
{
	if (options->baseline && options->key)
		cli_wrong("give --baseline or --compare, not both");
	if (options->baseline && strcmp(options->baseline, "-") == 0 && !has_operands)
		cli_wrong("--baseline - takes stdin, so name the file of new launches");
	if (options->trend && (options->compares || options->best))
		cli_wrong("--trend goes with none of --baseline, --compare and --best");
	if (options->since && !options->trend)
		cli_wrong("--since needs --trend");
	if (options->on_given && !options->compares && !options->trend)
		cli_wrong("--on needs --baseline, --compare or --trend; --at-most sets a budget");
	if ((options->titles[SIDE_OLD] || options->titles[SIDE_NEW]) && !options->compares)
		cli_wrong("--old-name and --new-name need --baseline or --compare");
	if (options->since && options->axis == NULL &&
	    fnmatch("[12][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]", options->since, 0) != 0)
		cli_wrong("--since takes a day, as 2026-12-01, unless --by makes other points");
}

/* Fills in the defaults, and what follows from the options together. */
static void complete(struct stats_options *options)
{
	if (options->baseline)
		options->values[SIDE_OLD] = options->baseline;
	for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++)
		if (options->titles[side] == NULL)
			options->titles[side] = options->values[side];
	if (!options->on_given)
		add_figure(options, "on", xstrdup(NAME_TOTAL));
	if (options->axis && !options->trend) {
		json_object_set_new(options->by, options->axis, json_true());
		options->axis = NULL;
	}
	allow(options, options->key);
	options->held_side = options->compares ? SIDE_NEW : SIDE_NONE;
	options->gates = options->compares || options->trend || options->budgets.count;
	list_foreach(const struct figure, figure, &options->on) {
		options->on_metric |= figure->is_metric;
		options->gates_launches |=
			!figure->is_metric && (options->compares || options->trend);
	}
	list_foreach(const struct figure, budget, &options->budgets) {
		options->budget_traits |= budget->own_traits;
		options->budget_metric |= budget->is_metric;
		options->gates_launches |= !budget->is_metric;
	}
}

void options_read(struct stats_options *options, int argc, char *argv[])
{
	bool given[OPTION_END] = { false };
	char *last[OPTION_END] = { NULL }; /* the argument of each */
	*options = (struct stats_options){ json_object(), json_object(), .threshold = 5,
		                           .min_runs = 5, .rules.wanted = json_object() };
	for (int key; (key = cli_next(&cli, argc, argv)) != -1;) {
		read_option(options, key, given[key]);
		given[key] = true;
		last[key] = optarg;
	}
	options->baseline = last[OPTION_BASELINE];
	options->titles[SIDE_OLD] = last[OPTION_OLD_NAME];
	options->titles[SIDE_NEW] = last[OPTION_NEW_NAME];
	options->scene = last[OPTION_SCENE];
	options->since = last[OPTION_SINCE];
	options->compares = given[OPTION_BASELINE] || given[OPTION_COMPARE];
	options->min_runs_given = given[OPTION_MIN_RUNS];
	options->on_given = given[OPTION_ON];
	options->rules.strict = given[OPTION_STRICT];
	options->trend = given[OPTION_TREND];
	options->best = given[OPTION_BEST];
	options->optional = given[OPTION_OPTIONAL];
	options->quiet = given[OPTION_QUIET];
	options->pass = given['p'];
	check_combination(options, optind < argc);
	complete(options);
	if (options->gates)
		out_outlive_reader();
}

static void free_figures(figure_list *figures)
{
	list_foreach(struct figure, figure, figures) {
		free(figure->series);
		free(figure->label);
		free(figure->words);
	}
	free(figures->items);
}

void options_free(struct stats_options *options)
{
	json_decref(options->by);
	json_decref(options->apps);
	json_decref(options->rules.wanted);
	free(options->key);
	free_figures(&options->on);
	free_figures(&options->budgets);
}

bool options_select(const struct stats_options *options, const char *app)
{
	return json_object_size(options->apps) == 0 || (app && json_object_get(options->apps, app));
}

void options_add_until(struct stats_options *options, const char *mark)
{
	if (options->on_given || options->on.count > LAUNCH_MAX_MARKS)
		return;
	list_foreach(const struct figure, figure, &options->on)
		if (figure->mark && strcmp(figure->mark, mark) == 0)
			return;
	/* With a statistic, so that a colon in the mark's name is not taken for one. */
	struct figure *figure =
		add_figure(options, "on", xprintf(NAME_MARK_PREFIX "%s:median", mark));
	figure->label[strlen(figure->series)] = '\0';
	figure->from_until = true;
}
