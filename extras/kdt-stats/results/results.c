#include "extras/kdt-stats/results/results.h"

#include <math.h>
#include <stdlib.h>

#include "extras/kdt-stats/results/budgets.h"
#include "extras/kdt-stats/results/comparison.h"
#include "extras/kdt-stats/results/gauges.h"
#include "extras/kdt-stats/results/trend.h"
#include "extras/kdt-stats/results/warning.h"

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
		         options_on_metric(options) ? "run" : "launch", options->key,
		         options->names[SIDE_OLD], options->key, options->names[SIDE_NEW]);
	for (size_t i = 0; i < count; i++)
		write_comparison(judge, pairs[i]);
	free(pairs);
}

static void write_trends(struct judge *judge, const struct figure_name *name)
{
	struct ruling ruling;
	bool any = false;
	for (size_t i = 0; i < judge->groups.count; i++) {
		struct group *group = judge->groups.all[i];
		if (group_runs(group, name->is_metric)->count == 0 || !group_rests_on(group, name))
			continue;
		size_t count;
		struct history *histories =
			histories_open(&judge->groups, group_runs(group, name->is_metric), &count);
		for (size_t k = 0; k < count; k++) {
			json_t *trend = trend_json(judge, group, &histories[k], name, &ruling),
			       *warnings = json_array();
			warnings_of_group(warnings, group);
			warnings_of_history(warnings, &histories[k]);
			judge_warn(trend, warnings);
			judge_tell(judge, trend, &ruling);
			emit(judge, trend, warnings);
		}
		histories_close(histories, count);
		any = true;
	}
	if (any)
		return;
	json_t *nothing = trend_of_nothing(judge, name, &ruling);
	judge_tell(judge, NULL, &ruling);
	emit(judge, nothing, json_array());
}

static void note_names(struct judge *judge, const struct columns *table)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->all[i].count)
			json_object_set_new(judge->names, table->all[i].name, json_string("ms"));
}

void results_write(struct judge *judge)
{
	const struct stats_options *options = judge->options;
	for (size_t i = 0; i < judge->groups.count; i++)
		note_names(judge, &judge->groups.all[i]->set.launches.usable);
	gauges_describe(judge);
	if (options_gate(options))
		groups_add_absent(&judge->groups);
	groups_settle(&judge->groups);
	json_t *warnings = json_array();
	warnings_of_input(warnings, judge);
	if (judge->groups.count + judge->metrics.capture_count)
		judge_warn(NULL, warnings);
	json_decref(warnings);
	for (size_t i = 0; options->trend && i < options->on_count; i++)
		write_trends(judge, &options->on[i]);
	/* Earlier points would water down what a budget says of the present. */
	for (size_t i = 0; options->trend && i < judge->groups.count; i++)
		history_keep_latest(&judge->groups, judge->groups.all[i]);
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
