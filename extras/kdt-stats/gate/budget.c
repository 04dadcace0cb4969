#include "extras/kdt-stats/gate/budget.h"

#include <math.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/engine/launches.h"
#include "common/engine/statistics.h"

#define MIN_COVERED 0.5
#define MAX_SILENT_SECONDS 5
#define MAX_LOST_FOR_TAIL 0.1 /* of the time; more than this could hold all that is past p90 */

static bool is_within(const struct budget *budget, double value)
{
	return budget->at_least ? value >= budget->limit : value <= budget->limit;
}

static struct ruling judge_value(const struct budget *budget, const struct budget_result *result)
{
	char unit[64] = "";
	bool within = is_within(budget, result->value);
	if (result->unit)
		snprintf(unit, sizeof unit, " %.50s%s", result->unit,
		         budget->name.statistic == STAT_SLOPE ? " a second" : "");
	return ruling_of(within ? VERDICT_PASS : VERDICT_REGRESSION, VERDICT_REASON_NONE,
	                 "%s of %.10g%s is %s the budget of %s%.10g%s", budget->name.label,
	                 result->value, unit,
	                 within             ? "within"
	                 : budget->at_least ? "below"
	                                    : "above",
	                 within && budget->at_least ? "at least " : "", budget->limit, unit);
}

/* With `late`, a run that has no value took as long as any can. */
static struct description describe_launches(const struct runs *launches, const char *name,
                                            bool with_partial, bool late)
{
	size_t runs = launches ? launches->count : 0, count = 0;
	double *values = runs_values(launches, name, with_partial);
	struct observation *all = xcalloc(runs, sizeof *all);
	for (size_t i = 0; i < runs; i++)
		if (late || !isnan(values[i]))
			all[count++] = (struct observation){ launches->all[i].host_time,
				                             fmin(values[i], LAUNCH_MAX_MS), 0 };
	struct description description = describe(all, count);
	free(values);
	free(all);
	return description;
}

/* The slow runs are the likeliest to be partial, or to outlast their windows and lack a mark. */
static struct ruling judge_rest(const struct budget *budget, const struct runs *launches,
                                const struct budget_result *result)
{
	const struct figure_name *name = &budget->name;
	bool is_mark = name_of_mark(name->series) != NULL;
	struct description all = describe_launches(launches, name->series, true, is_mark);
	double value = figure_places(all.of[name->statistic]);
	if (is_within(budget, value))
		return judge_value(budget, result);
	if (is_mark)
		return ruling_unsure(TOO_FEW_RUNS,
		                     "%zu of %zu runs lack %s, and may be beyond the budget; "
		                     "kdt-tap --until waits for a mark",
		                     all.count - result->count, all.count, name->series);
	return ruling_unsure(TOO_FEW_RUNS,
	                     "%s is %.10g ms in the usable runs, but %.10g ms with the %zu partial "
	                     "ones, which is beyond the budget",
	                     name->label, result->value, value, all.count - result->count);
}

static struct ruling judge_launches(const struct stats_options *options,
                                    const struct budget *budget, const struct runs *launches,
                                    const struct budget_result *result)
{
	struct run_counts counts = runs_count(launches, budget->name.series);
	bool is_total = name_is_total(&budget->name);
	size_t measured = describe_launches(launches, budget->name.series, true, false).count;
	/* Whoever makes only a few runs wants a verdict on them, if none was lost. */
	bool all_there = !options->min_runs_given && counts.usable == counts.runs;
	if (!isnan(result->value) && !is_within(budget, result->value))
		return judge_value(budget, result);
	if (counts.failed && (is_total || runs_column(launches, budget->name.series)))
		return ruling_unsure(
			FAILED_RUNS,
			"%zu of %zu runs hung or ended too soon, so the rest cannot pass",
			counts.failed, counts.runs);
	if (counts.usable == 0)
		return ruling_of(VERDICT_INCONCLUSIVE,
		                 is_total ? VERDICT_REASON_NO_RUNS : VERDICT_REASON_NOT_MEASURED,
		                 "no run has a usable %s to hold to the budget",
		                 budget->name.series);
	if (counts.usable < options->min_runs && !all_there)
		return ruling_unsure(TOO_FEW_RUNS,
		                     "%zu of %zu runs are usable, and the budget needs %zu",
		                     counts.usable, counts.runs, options->min_runs);
	if (2 * measured < counts.runs)
		return ruling_unsure(TOO_FEW_RUNS,
		                     "only %zu of %zu runs have a %s, and the budget needs half",
		                     measured, counts.runs, budget->name.series);
	if (isnan(result->value))
		return ruling_unsure(TOO_FEW_RUNS, "%s needs two runs at known times",
		                     budget->name.label);
	return judge_rest(budget, launches, result);
}

struct budget_result budget_of_launches(const struct stats_options *options,
                                        const struct budget *budget, const struct runs *launches)
{
	struct description description =
		describe_launches(launches, budget->name.series, false, false);
	struct budget_result result = {
		.count = description.count,
		.value = figure_places(description.of[budget->name.statistic]),
		.covered = launches ? (double)description.count / (double)launches->count : NAN,
		.unit = "ms",
	};
	result.ruling = judge_launches(options, budget, launches, &result);
	return result;
}

static bool is_half_covered(const struct metric_window *window)
{
	return figure_places(window->covered) >= MIN_COVERED;
}

static bool has_died(const struct metric_window *window)
{
	return window->silent_seconds > MAX_SILENT_SECONDS;
}

bool budget_is_covered(const struct metric_window *window)
{
	return is_half_covered(window) && !has_died(window);
}

/* Whether the budget is on the worst readings, and enough was lost to hold them all. */
static bool may_hide_tail(const struct budget *budget, const struct metric_window *window)
{
	enum statistic s = budget->name.statistic;
	bool is_tail = budget->at_least ? s == STAT_MIN || s == STAT_P5
	                                : s == STAT_P90 || s == STAT_P95 || s == STAT_MAX;
	return is_tail && figure_places(window->lost_seconds) >
	                          fmax(MAX_SILENT_SECONDS, MAX_LOST_FOR_TAIL * window->seconds);
}

/* For a value that is within the budget: what was not measured may not be. */
static struct ruling judge_unmeasured(const struct budget *budget,
                                      const struct metric_window *window,
                                      const struct budget_result *result)
{
	const char *label = budget->name.label;
	if (has_died(window))
		return ruling_unsure(LOW_COVERAGE,
		                     "the readings of %s stop %.0f s before the end, so its source "
		                     "died or the app froze or ended",
		                     budget->name.series, window->silent_seconds);
	if (may_hide_tail(budget, window))
		return ruling_unsure(
			LOW_COVERAGE,
			"%s is %.10g, but %.0f s of %.0f were lost, and may hold worse", label,
			result->value, window->lost_seconds, window->seconds);
	return judge_value(budget, result);
}

static struct ruling judge_metric(const struct budget *budget, const struct metric_window *window,
                                  const struct budget_result *result, size_t failed)
{
	const char *label = budget->name.label;
	double percent = floor(100 * result->covered), full = figure_places(window->full_sum);
	if (result->count == 0)
		return ruling_unsure(NOT_MEASURED, "%s was not measured", label);
	if (!is_half_covered(window))
		return ruling_unsure(
			LOW_COVERAGE,
			"%s was measured for only %.0f%% of the time, and the budget needs half",
			label, percent);
	if (isnan(result->value))
		return ruling_unsure(LOW_COVERAGE,
		                     "%s needs two readings of one process at known times", label);
	bool within = is_within(budget, result->value);
	/* Unlike the other statistics, a sum lacks whatever was lost. */
	if (budget->name.statistic == STAT_SUM && within != is_within(budget, full))
		return ruling_unsure(LOW_COVERAGE,
		                     "%s is %.10g, but over every second it would come to about "
		                     "%.6g, across the budget",
		                     label, result->value, full);
	if (!within)
		return judge_value(budget, result);
	if (failed)
		return ruling_unsure(FAILED_RUNS,
		                     "%zu of the capture's launches hung or ended too soon, so its "
		                     "%s cannot pass",
		                     failed, label);
	return judge_unmeasured(budget, window, result);
}

struct budget_result budget_of_metric(const struct budget *budget,
                                      const struct metric_window *window, const char *unit,
                                      size_t failed)
{
	struct budget_result result = {
		.count = window->description.count,
		.value = window->description.count
		                 ? figure_places(window->description.of[budget->name.statistic])
		                 : NAN,
		.covered = figure_places(window->covered),
		.unit = unit,
	};
	result.ruling = judge_metric(budget, window, &result, failed);
	return result;
}
