#include "extras/kdt-stats/results/budgets.h"

static json_t *budgets_json(const struct judge *judge, const struct budget *budget,
                            struct budget_result result, json_t *subject)
{
	json_t *record = json_pack(
		"{ss so ss ss sf so so so so sn so s{} sb}", "type", record_name(RECORD_BUDGET),
		"name", record_text(budget->name.series), "stat",
		statistic_names[budget->name.statistic], "bound",
		budget->at_least ? "at-least" : "at-most", "limit", budget->limit, "value",
		figure_json(result.value), "unit", record_text(result.unit), "n",
		record_u64(result.count), "covered", figure_json(result.covered), "app", "scene",
		record_text(budget->name.is_metric ? judge->options->scene : NULL), "by",
		"experimental", false);
	stamp_from(NULL, ruling_add(record, &result.ruling));
	if (result.ruling.reason == VERDICT_REASON_NOT_MEASURED)
		json_object_set_new(record, "names", figure_keys(judge->names));
	if (subject)
		json_object_update(record, subject);
	json_decref(subject);
	return record;
}

void budgets_write(struct judge *judge, size_t index, struct budget_result result, json_t *subject,
                   json_t *summary)
{
	const struct stats_options *options = judge->options;
	const struct budget *budget = &options->budgets[index];
	judge_tell_as(judge, subject, &result.ruling, result.ruling.reason ? NULL : "over budget");
	judge->held[index]++;
	json_t *record = budgets_json(judge, budget, result, subject);
	if (summary)
		json_object_set_new(
			summary, "budget",
			ruling_add(json_pack("{sf}", "maxMs", budget->limit), &result.ruling));
	/* The output of --best alone is launches and nothing else. */
	else if (!budget->in_summary || !options->best || options->pass)
		judge_write(judge, json_incref(record));
	json_decref(record);
}

void budgets_of_group(struct judge *judge, const struct group *group, json_t *summary)
{
	const struct stats_options *options = judge->options;
	for (size_t i = 0; options_hold(options, group->id.side) && i < options->budget_count;
	     i++) {
		const struct budget *budget = &options->budgets[i];
		if (budget->name.is_metric || budget->in_summary != (summary != NULL))
			continue;
		struct budget_result result =
			budget_of_launches(options, budget, &group->set.launches);
		struct basis basis = judge_basis(judge, &budget->name);
		basis_add_group(&basis, SIDE_NEW, group);
		basis.only_hot_runs = result.ruling.verdict == VERDICT_REGRESSION &&
		                      !options_allow(options, CONDITION_THERMAL) &&
		                      budget_fails_only_warm(budget, &group->set.launches);
		result.ruling = basis_rule(&basis, result.ruling);
		budgets_write(judge, i, result,
		              stamp_from(group->set.shared, group_subject(json_object(), group)),
		              options->best ? NULL : summary);
	}
}

void budgets_of_nothing(struct judge *judge)
{
	const struct stats_options *options = judge->options;
	for (size_t i = 0; i < options->budget_count; i++) {
		const struct budget *budget = &options->budgets[i];
		struct budget_result none =
			budget->name.is_metric
				? budget_of_metric(budget, &(struct metric_window){ 0 }, NULL)
				: budget_of_launches(options, budget, NULL);
		const char *app;
		json_t *value;
		json_object_foreach(options->apps, app, value)
			if (budget->name.is_metric && !json_object_get(judge->metric_apps, app))
				budgets_write(judge, i, none, json_pack("{ss}", "app", app), NULL);
		if (judge->held[i] == 0)
			budgets_write(judge, i, none, NULL, NULL);
	}
}
