#include "extras/kdt-stats/options.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "common/cli/cli.h"
#include "common/cli/filter.h"
#include "common/engine/recording.h"
#include "common/schema/phase.h"
#include "extras/kdt-stats/quantity.h"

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

static bool is_of_launch(const char *series)
{
	return phase_of_key(series) != PHASE_COUNT || strcmp(series, NAME_TOTAL) == 0 ||
	       name_of_mark(series);
}

static char *words_of(const struct figure_name *name)
{
	static const char *const statistics[STAT_COUNT] = {
		[STAT_MIN] = "lowest",
		[STAT_P5] = "5th percentile",
		[STAT_MEDIAN] = "median",
		[STAT_MEAN] = "mean",
		[STAT_P90] = "90th percentile",
		[STAT_P95] = "95th percentile",
		[STAT_MAX] = "peak",
		[STAT_SUM] = "total",
		[STAT_SLOPE] = "growth in",
	};
	struct buf words = { 0 };
	bool of_device = name_without_scope(name->series) != name->series;
	buf_printf(&words, "%s ", statistics[name->statistic]);
	if (name_is_total(name))
		buf_add_text(&words, "launch time");
	else if (name_of_mark(name->series))
		buf_printf(&words, "time to the mark %s", name_of_mark(name->series));
	else if (!name->is_metric)
		buf_printf(&words, "time in %s", name->series);
	else if (name->info->words)
		buf_printf(&words, "%s%s", of_device ? "device " : "", name->info->words);
	else
		buf_add_text(&words, name->series);
	return words.data;
}

/* False if the name is empty or its statistic unknown. */
static bool name_read(struct figure_name *name, const char *text, size_t size)
{
	struct buf label = { 0 };
	buf_add(&label, text, size);
	*name = (struct figure_name){ .series = xstrdup(label.data), .label = label.data };
	char *colon = strrchr(name->series, ':');
	enum statistic given = 0;
	while (given < STAT_COUNT && !(colon && strcmp(colon + 1, statistic_names[given]) == 0))
		given++;
	if (colon && given < STAT_COUNT)
		*colon = '\0';
	name->is_metric = !is_of_launch(name->series);
	name->info = metric_info(name_without_scope(name->series));
	name->statistic = given < STAT_COUNT ? given : name->info->statistic;
	name->words = words_of(name);
	/* A mark's own name may have a colon in it. */
	return *name->series && (colon == NULL || given < STAT_COUNT || name_of_mark(name->series));
}

bool name_is_total(const struct figure_name *name)
{
	return strcmp(name->series, NAME_TOTAL) == 0;
}

bool name_is_crashes(const struct figure_name *name)
{
	return strcmp(name->series, "app.crashes") == 0;
}

bool name_higher_is_better(const struct figure_name *name)
{
	return name->info->traits & METRIC_HIGHER_IS_BETTER;
}

static void read_compare(struct stats_options *options)
{
	if (options->key)
		cli_wrong("give --compare once; --by splits it further");
	char *key = options->key = xstrdup(optarg);
	char *old = strchr(key, '='), *new = old ? strchr(old, ',') : NULL;
	if (!new || old == key || new == old + 1 || new[1] == '\0' || strchr(new + 1, ','))
		cli_wrong("--compare %s: give KEY=OLD,NEW, such as build=old,new", optarg);
	*old++ = *new ++ = '\0';
	if (strcmp(old, new) == 0)
		cli_wrong("--compare %s: the two values are the same", optarg);
	options->names[SIDE_OLD] = old;
	options->names[SIDE_NEW] = new;
}

static void read_name(struct figure_name *name, const char *option, size_t size)
{
	if (!name_read(name, optarg, size))
		cli_wrong("--%s %s: give a name, which may end in :min, :p5, :median, :mean, :p90, "
		          ":p95, :max, :sum or :slope",
		          option, optarg);
}

static struct budget *next_budget(struct stats_options *options)
{
	options->budgets =
		xrealloc(options->budgets, options->budget_count + 1, sizeof *options->budgets);
	return &options->budgets[options->budget_count++];
}

/* The last one that is given holds. */
static void read_max_ms(struct stats_options *options)
{
	size_t i = 0;
	while (i < options->budget_count && !options->budgets[i].in_summary)
		i++;
	if (i == options->budget_count)
		name_read(&next_budget(options)->name, NAME_TOTAL, strlen(NAME_TOTAL));
	struct budget *budget = &options->budgets[i];
	*budget = (struct budget){ .name = budget->name, .in_summary = true };
	if (!quantity_read(optarg, "ms", false, &budget->limit) || budget->limit < 0 ||
	    budget->limit > 1e9)
		cli_wrong("--max-ms %s: give a time, such as 400 or 1.5s", optarg);
}

static void read_budget(struct stats_options *options, const char *option, bool at_least)
{
	struct budget *budget = next_budget(options);
	const char *equals = strrchr(optarg, '=');
	*budget = (struct budget){ .at_least = at_least };
	if (equals == NULL)
		cli_wrong("--%s %s: give NAME=VALUE, such as memory.footprint=500MB", option,
		          optarg);
	read_name(&budget->name, option, (size_t)(equals - optarg));
	const char *unit = budget->name.is_metric ? budget->name.info->unit : "ms";
	if (!quantity_read(equals + 1, unit, budget->name.statistic == STAT_SLOPE, &budget->limit))
		cli_wrong("--%s %s: give NAME=VALUE, with %s", option, optarg,
		          quantity_forms(unit));
}

/* False if the word names no condition. */
static bool allow(struct stats_options *options, const char *word)
{
	for (enum condition i = 0; word && i < CONDITION_COUNT; i++)
		if (strcmp(word, condition_words[i]) == 0)
			return options->allows[i] = true;
	return false;
}

static void read_allow(struct stats_options *options)
{
	char *words = xstrdup(optarg), *rest = words;
	for (const char *word; (word = strsep(&rest, ",")) != NULL;) {
		if (strcmp(word, "length") == 0)
			options->allows_length = true;
		else if (!allow(options, word))
			cli_wrong("--allow %s: give any of preset, os, model, phone, version, "
			          "thermal and length, with commas between",
			          optarg);
	}
	free(words);
}

static struct figure_name *next_on(struct stats_options *options)
{
	options->on = xrealloc(options->on, options->on_count + 1, sizeof *options->on);
	return &options->on[options->on_count++];
}

static void read_on(struct stats_options *options)
{
	struct figure_name *name = next_on(options);
	read_name(name, "on", strlen(optarg));
	options->on_given = true;
	if (!name->is_metric && name->statistic != STAT_MEDIAN)
		cli_wrong("--on %s: a launch has one value of %s, so give no statistic; --at-most "
		          "takes one",
		          optarg, name->series);
	for (const struct figure_name *other = options->on; other < name; other++)
		if (strcmp(other->series, name->series) == 0 && other->statistic == name->statistic)
			cli_wrong("--on %s: it is given twice", optarg);
}

static void read_option(struct stats_options *options, int key)
{
	switch (key) {
	case OPTION_BY:
		if (*optarg == '\0' || json_array_append_new(options->by, json_string(optarg)))
			cli_wrong("--by needs a label's key, or version");
		break;
	case OPTION_APP:
		if (*optarg == '\0' || json_object_set_new(options->apps, optarg, json_true()))
			cli_wrong("--app needs a bundle id, or the name of a process");
		break;
	case OPTION_ALLOW:
		read_allow(options);
		break;
	case OPTION_BEST:
		options->best = true;
		break;
	case OPTION_STRICT:
		options->rules.strict = true;
		break;
	case OPTION_BASELINE:
		if (options->baseline)
			cli_wrong("give --baseline once; cat joins several files");
		options->baseline = options->names[SIDE_OLD] = optarg;
		break;
	case OPTION_COMPARE:
		read_compare(options);
		break;
	case OPTION_OLD_NAME:
	case OPTION_NEW_NAME:
		options->titles[key == OPTION_OLD_NAME ? SIDE_OLD : SIDE_NEW] = optarg;
		break;
	case OPTION_THRESHOLD:
		options->threshold = cli_real(0, 10000);
		break;
	case OPTION_MIN_RUNS:
		options->min_runs = (size_t)cli_integer(1, 1000000);
		options->min_runs_given = true;
		break;
	case OPTION_MAX_MS:
		read_max_ms(options);
		break;
	case OPTION_AT_MOST:
		read_budget(options, "at-most", false);
		break;
	case OPTION_AT_LEAST:
		read_budget(options, "at-least", true);
		break;
	case OPTION_ON:
		read_on(options);
		break;
	case OPTION_SCENE:
		if (options->scene || *optarg == '\0')
			cli_wrong("give --scene once, with the name of a mark");
		options->scene = optarg;
		break;
	case OPTION_SINCE:
		options->since = optarg;
		break;
	case OPTION_TREND:
		options->trend = true;
		break;
	case OPTION_QUIET:
		options->quiet = true;
		break;
	case OPTION_OPTIONAL:
		options->optional = true;
		break;
	default:
		options->pass = true;
	}
}

void options_read(struct stats_options *options, int argc, char *argv[])
{
	*options = (struct stats_options){ .by = json_array(),
		                           .apps = json_object(),
		                           .threshold = 5,
		                           .rules.wanted = json_object(),
		                           .min_runs = 5 };
	for (int key; (key = cli_next(&cli, argc, argv)) != -1;)
		read_option(options, key);
	if (options->baseline && options->key)
		cli_wrong("give --baseline or --compare, not both");
	if (options->baseline && strcmp(options->baseline, "-") == 0 && optind == argc)
		cli_wrong("--baseline - takes stdin, so name the file of new launches");
	if (options->trend && (options_compare(options) || options->best))
		cli_wrong("--trend goes with none of --baseline, --compare and --best");
	if (options->since && !options->trend)
		cli_wrong("--since needs --trend");
	if (options->on_given && !options_compare(options) && !options->trend)
		cli_wrong("--on needs --baseline, --compare or --trend; --at-most sets a budget");
	if ((options->titles[SIDE_OLD] || options->titles[SIDE_NEW]) && !options_compare(options))
		cli_wrong("--old-name and --new-name need --baseline or --compare");
	for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++)
		if (options->titles[side] == NULL)
			options->titles[side] = options->names[side];
	if (!options->on_given)
		name_read(next_on(options), NAME_TOTAL, strlen(NAME_TOTAL));
	bool relative = options_compare(options) || options->trend;
	options->gates = relative || options->budget_count;
	for (size_t i = 0; i < options->on_count + options->budget_count; i++) {
		bool is_on = i < options->on_count;
		const struct figure_name *name =
			is_on ? &options->on[i] : &options->budgets[i - options->on_count].name;
		json_object_set_new(options->rules.wanted, name->series, json_true());
		*(is_on ? &options->on_metric : &options->budget_metric) |= name->is_metric;
		options->gates_launches |= !name->is_metric && (relative || !is_on);
	}
	size_t keys = json_array_size(options->by);
	for (size_t i = 0; i < keys; i++)
		allow(options, json_string_value(json_array_get(options->by, i)));
	allow(options, options->key);
	if (options->trend && keys) {
		options->axis = json_incref(json_array_get(options->by, keys - 1));
		json_array_remove(options->by, keys - 1);
	}
	if (options->since && options->axis == NULL &&
	    fnmatch("[12][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]", options->since, 0) != 0)
		cli_wrong("--since takes a day, as 2026-12-01, unless --by makes other points");
	if (options->gates)
		out_outlive_reader();
}

bool options_select(const struct stats_options *options, const char *app)
{
	return json_object_size(options->apps) == 0 || (app && json_object_get(options->apps, app));
}

void options_add_until(struct stats_options *options, const char *mark)
{
	if (options->on_given || options->on_count > LAUNCH_MAX_MARKS)
		return;
	for (size_t i = 1; i < options->on_count; i++)
		if (strcmp(name_of_mark(options->on[i].series), mark) == 0)
			return;
	struct buf text = { 0 };
	struct figure_name *name = next_on(options);
	buf_printf(&text, NAME_MARK_PREFIX "%s:median", mark);
	name_read(name, text.data, text.size);
	name->label[strlen(name->series)] = '\0';
	name->from_until = true;
	json_object_set_new(options->rules.wanted, name->series, json_true());
	buf_free(&text);
}

static void name_free(struct figure_name *name)
{
	free(name->series);
	free(name->label);
	free(name->words);
}

void options_free(struct stats_options *options)
{
	json_decref(options->by);
	json_decref(options->apps);
	json_decref(options->rules.wanted);
	json_decref(options->axis);
	free(options->key);
	for (size_t i = 0; i < options->on_count; i++)
		name_free(&options->on[i]);
	for (size_t i = 0; i < options->budget_count; i++)
		name_free(&options->budgets[i].name);
	free(options->on);
	free(options->budgets);
}
