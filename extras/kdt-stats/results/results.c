#include "extras/kdt-stats/results/results.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/ndjson/field.h"
#include "common/schema/phase.h"
#include "extras/kdt-stats/results/budgets.h"
#include "extras/kdt-stats/results/comparison.h"
#include "extras/kdt-stats/results/gauges.h"
#include "extras/kdt-stats/results/trend.h"

/* A warning tells what was left out or looks odd. What can make a verdict false is in ruling.c. */
static void warn(json_t *warnings, const char *format, ...) PRINTF_LIKE(2, 3);

static void warn(json_t *warnings, const char *format, ...)
{
	char text[1024];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	json_array_append_new(warnings, record_text(text));
}

static void warnings_of_input(json_t *warnings, const struct judge *judge)
{
	if (judge_absent_key(judge))
		warn(warnings, "no record has the key %s of --by; kdt-tap --label sets a label",
		     judge_absent_key(judge));
	if (judge->options->scene && judge->options->gates && !judge->options->on_metric &&
	    !judge->options->budget_metric)
		warn(warnings,
		     "--scene selects metrics, and no verdict rests on one; give --on or a budget");
	if (judge->repeats)
		warn(warnings, "metric records that repeat earlier ones count once: %zu",
		     judge->repeats);
	if (judge->profiles.overflowed)
		warn(warnings,
		     "there are too many distinct stacks, so blame leaves the later runs out");
}

static void warn_of_runs(json_t *warnings, const struct group *a, const struct group *b)
{
	unsigned absorbed = a->set.absorbed | b->set.absorbed;
	if (a->repeats + b->repeats)
		warn(warnings, "launch records that repeat earlier ones count once: %zu",
		     a->repeats + b->repeats);
	if (a->on_both_sides + b->on_both_sides)
		warn(warnings, "runs that are the same on both sides count on neither: %zu",
		     a->on_both_sides > b->on_both_sides ? a->on_both_sides : b->on_both_sides);
	if (a->unmatched + b->unmatched)
		warn(warnings,
		     "runs are left out so that the sides are alike in heat and setup: %zu",
		     a->unmatched + b->unmatched);
	if (a->set.damaged_windows + b->set.damaged_windows)
		warn(warnings, "launches whose window is damaged are left out: %zu",
		     a->set.damaged_windows + b->set.damaged_windows);
	for (int i = 0; i < PHASE_COUNT; i++)
		if (absorbed >> i & 1)
			warn(warnings,
			     "some runs measured %s and others did not; their %s may hold it, and "
			     "is left out",
			     phase_info[i].key, phase_info[PHASE_SCENE_CREATION].key);
	if (a->set.too_many_marks || b->set.too_many_marks)
		warn(warnings,
		     "the launches have over %d names of marks, and the rest are left out",
		     LAUNCH_MAX_MARKS);
}

static const struct group no_group;

static void warnings_of_group(json_t *warnings, const struct group *group)
{
	warn_of_runs(warnings, group, &no_group);
}

/* The commonest mistake in a gate: the new build was never installed. */
static void warn_of_version(json_t *warnings, const struct group *old, const struct group *new)
{
	json_t *shared = run_set_agreement(&old->set, &new->set);
	json_t *version = identity_value(shared, "version");
	if (json_is_string(version) && json_is_string(identity_name(shared)))
		warn(warnings,
		     "both sides have the same app version, %s; was the new build installed?",
		     json_string_value(version));
	json_decref(version);
	json_decref(shared);
}

static void warnings_of_pair(json_t *warnings, struct pair pair)
{
	const struct group *old = pair.sides[SIDE_OLD], *new = pair.sides[SIDE_NEW];
	if (old && new)
		warn_of_version(warnings, old, new);
	warn_of_runs(warnings, old ? old : &no_group, new ? new : &no_group);
}

/* Both are stolen. The warnings of the whole input are in every record, and on stderr once. */
static void emit(struct judge *judge, json_t *record, json_t *warnings)
{
	warnings_of_input(warnings, judge);
	json_object_set_new(record, "warnings", warnings);
	judge_write(judge, record);
}

static void write_best(struct judge *judge, const struct group *group)
{
	if (group->best == NULL)
		return;
	json_object_set_new(group->best, "best", json_true());
	judge_write(judge, json_incref(group->best));
}

static void write_summary(struct judge *judge, const struct group *group)
{
	static const char *const sides[] = {
		[SIDE_OLD] = "old", [SIDE_NEW] = "new", [SIDE_NONE] = NULL
	};
	const struct stats_options *options = judge->options;
	json_t *summary =
		group_subject(json_pack("{ss}", "type", record_name(RECORD_SUMMARY)), group);
	json_t *warnings = json_array();
	json_object_update_new(summary,
	                       json_pack("{sn ss?}", "version", "side", sides[group->id.side]));
	run_set_describe(&group->set, summary);
	warnings_of_group(warnings, group);
	/* A comparison or a trend tells them itself, and --best has no figures to warn of. */
	if (group->id.side == SIDE_NONE && !options->trend && !options->best)
		judge_warn(summary, warnings);
	budgets_of_group(judge, group, summary);
	if (options->best)
		write_best(judge, group);
	if (!options->best && (!options->trend || json_object_get(summary, "budget")))
		emit(judge, json_incref(summary), json_incref(warnings));
	json_decref(summary);
	json_decref(warnings);
}

static void write_comparison(struct judge *judge, struct pair pair)
{
	const struct group *group = pair.sides[pair.sides[SIDE_NEW] ? SIDE_NEW : SIDE_OLD];
	if (pair.sides[SIDE_OLD] && pair.sides[SIDE_NEW]) {
		run_set_settle(&pair.sides[SIDE_OLD]->set, &pair.sides[SIDE_NEW]->set);
		run_set_settle(&pair.sides[SIDE_NEW]->set, &pair.sides[SIDE_OLD]->set);
	}
	struct ruling ruling;
	json_t *comparison = comparison_json(judge, pair, &ruling), *warnings = json_array();
	json_t *subject = group ? group_subject(json_object(), group) : NULL;
	warnings_of_pair(warnings, pair);
	judge_warn(subject, warnings);
	judge_tell(judge, subject, &ruling);
	json_decref(subject);
	emit(judge, comparison, warnings);
}

static void write_comparisons(struct judge *judge)
{
	const struct stats_options *options = judge->options;
	size_t count;
	struct pair *pairs = pair_groups(&judge->groups, &count);
	if (options->key && judge->groups.count && !pairs->sides[SIDE_OLD] &&
	    !pairs->sides[SIDE_NEW])
		complain(STATUS_DONE, "no %s has %s=%s or %s=%s; kdt-tap --label sets a label",
		         options->on_metric ? "run" : "launch", options->key,
		         options->names[SIDE_OLD], options->key, options->names[SIDE_NEW]);
	for (size_t i = 0; i < count; i++)
		write_comparison(judge, pairs[i]);
	free(pairs);
}

/* `group` may be NULL. */
static void write_no_trend(struct judge *judge, const struct group *group,
                           const struct figure_name *name)
{
	struct ruling ruling;
	json_t *nothing = trend_of_nothing(judge, name, &ruling);
	judge_tell(judge, group ? group_subject(nothing, group) : NULL, &ruling);
	emit(judge, nothing, json_array());
}

static bool is_passed(const struct judge *judge, const struct history *history)
{
	return history->count == 0 && history->unplaced == 0 && judge->options->since &&
	       json_object_size(judge->options->apps) == 0;
}

static void write_trends(struct judge *judge, const struct figure_name *name)
{
	struct ruling ruling;
	bool any = false;
	for (size_t i = 0; i < judge->groups.count; i++) {
		struct group *group = judge->groups.all[i];
		if (group->is_absent && !name->from_until) {
			write_no_trend(judge, group, name);
			any = true;
		}
		if (group_runs(group, name->is_metric)->count == 0 || !group_rests_on(group, name))
			continue;
		size_t count;
		struct history *histories =
			histories_open(&judge->groups, group_runs(group, name->is_metric), &count);
		for (size_t k = 0; k < count; k++) {
			json_t *trend = trend_json(judge, group, &histories[k], name, &ruling);
			/* A spare or a retired phone withholds nothing, nor does all that --since
			 * has passed. */
			if ((histories[k].is_relieved && ruling.verdict != VERDICT_REGRESSION) ||
			    is_passed(judge, &histories[k])) {
				json_decref(trend);
				continue;
			}
			json_t *warnings = json_array();
			any = true;
			warnings_of_group(warnings, group);
			if (histories[k].dropped)
				warn(warnings, "only the latest %d points are followed",
				     HISTORY_MAX_POINTS);
			judge_warn(trend, warnings);
			judge_tell(judge, trend, &ruling);
			emit(judge, trend, warnings);
		}
		histories_close(histories, count);
	}
	if (!any)
		write_no_trend(judge, NULL, name);
}

static void note_names(struct judge *judge, const struct columns *table)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->all[i].count)
			json_object_set_new(judge->names, table->all[i].name, json_string("ms"));
}

/* An app that --app names and no record has must not pass behind the others. */
static void add_absent_apps(struct judge *judge)
{
	const struct stats_options *options = judge->options;
	const char *app;
	json_t *value;
	json_object_foreach(options->apps, app, value) {
		if (options->gates_launches && !groups_have_launches(&judge->groups, app))
			groups_add_absent(&judge->groups, app)->has_launch = true;
		if (options->on_metric && !json_object_get(judge->metric_apps, app))
			groups_add_absent(&judge->groups, app);
	}
}

void results_write(struct judge *judge)
{
	const struct stats_options *options = judge->options;
	for (size_t i = 0; i < judge->groups.count; i++)
		note_names(judge, &judge->groups.all[i]->set.launches.usable);
	gauges_describe(judge);
	add_absent_apps(judge);
	groups_settle(&judge->groups);
	json_t *warnings = json_array();
	warnings_of_input(warnings, judge);
	if (judge->groups.count + judge->metrics.capture_count)
		judge_warn(NULL, warnings);
	json_decref(warnings);
	for (size_t i = 0; options->trend && i < options->on_count; i++)
		write_trends(judge, &options->on[i]);
	/* Earlier points would water down what a budget says of the present. */
	for (size_t i = 0; options->trend && i < judge->groups.count; i++) {
		history_keep_latest(&judge->groups, &judge->groups.all[i]->set.launches);
		history_keep_latest(&judge->groups, &judge->groups.all[i]->set.passes);
	}
	for (size_t i = 0; i < judge->groups.count; i++) {
		const struct group *group = judge->groups.all[i];
		if (group->has_launch && !(options->baseline && group->id.side == SIDE_OLD))
			write_summary(judge, group);
	}
	for (size_t i = 0; i < judge->groups.count; i++)
		if (judge->groups.all[i]->has_launch)
			budgets_of_group(judge, judge->groups.all[i], NULL);
	gauges_hold(judge);
	budgets_of_nothing(judge);
	if (options_compare(options))
		write_comparisons(judge);
}
