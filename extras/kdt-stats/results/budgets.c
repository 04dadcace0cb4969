#include "extras/kdt-stats/results/budgets.h"
#include "common/base/alloc.h"
#include "common/engine/launches.h"
#include "common/engine/statistics.h"
#include "common/kdebug/thermal.h"
#include <math.h>
#include <string.h>

#define MIN_COVERED 0.5
#define MAX_SILENT_SECONDS 5
#define MAX_LOST_FOR_TAIL 0.1 /* of the time; more than this could hold all that is past p90 */

/* A figure that is unknown is NaN. */
struct budget_result {
	struct ruling ruling;
	size_t count;
	double value, covered;
	const char *unit; /* or NULL */
};

static bool is_within(const struct budget *budget, double value)
{
	return budget->at_least ? value >= budget->limit : value <= budget->limit;
}

static struct quantity shown(const struct budget *budget, const struct budget_result *result,
                             double value)
{
	return quantity_beside(value, budget->limit, result->unit,
	                       budget->name.statistic == STAT_SLOPE);
}

static struct ruling judge_value(const struct budget *budget, const struct budget_result *result)
{
	bool within = is_within(budget, result->value),
	     is_slope = budget->name.statistic == STAT_SLOPE;
	return ruling_of(
		within ? VERDICT_PASS : VERDICT_REGRESSION, VERDICT_REASON_NONE,
		"%s of %s is %s the budget of %s%s", budget->name.words,
		shown(budget, result, result->value).text,
		within             ? "within"
		: budget->at_least ? "short of"
				   : "over",
		within && budget->at_least ? "at least " : "",
		quantity_beside(budget->limit, result->value, result->unit, is_slope).text);
}

static bool is_warm(const char *heat)
{
	return heat && strcmp(heat, thermal_name(THERMAL_NOMINAL)) != 0;
}

/* A budget on the thermal state says how warm the phone may be. */
static bool accepts_heat(const struct stats_options *options)
{
	bool accepts = options_allow(options, CONDITION_THERMAL);
	for (size_t i = 0; i < options->budget_count; i++)
		accepts |= strcmp(options->budgets[i].name.series, "thermal.state") == 0;
	return accepts;
}

enum launch_choice {
	USABLE_RUNS,
	COOL_RUNS,    /* of the usable ones, those that are not known to be on a warm phone */
	WITH_PARTIAL, /* the usable ones, and those with a partial value */
	WITH_ABSENT,  /* all: one that has no value took as long as any can */
};

static struct description describe_launches(const struct runs *launches, const char *name,
                                            enum launch_choice choice)
{
	size_t runs = launches ? launches->count : 0, count = 0;
	double *values =
		runs_values(launches, name, choice == WITH_PARTIAL || choice == WITH_ABSENT);
	struct observation *all = xcalloc(runs, sizeof *all);
	for (size_t i = 0; i < runs; i++) {
		const char *heat = launches->all[i].conditions->of[CONDITION_THERMAL];
		if ((choice == WITH_ABSENT || !isnan(values[i])) &&
		    !(choice == COOL_RUNS && is_warm(heat)))
			all[count++] = (struct observation){ launches->all[i].host_time,
				                             fmin(values[i], LAUNCH_MAX_MS), 0 };
	}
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
	struct description all =
		describe_launches(launches, name->series, is_mark ? WITH_ABSENT : WITH_PARTIAL);
	double value = figure_places(all.of[name->statistic]);
	if (is_within(budget, value))
		return judge_value(budget, result);
	if (is_mark)
		return ruling_next(
			ruling_unsure(TOO_FEW_RUNS,
		                      "%zu of %zu runs lack %s, and may be beyond the budget",
		                      all.count - result->count, all.count, name->series),
			"record with --until, which waits for a mark");
	return ruling_next(
		ruling_unsure(TOO_FEW_RUNS,
	                      "%s is %s in the usable runs, but %s with the %zu partial ones, "
	                      "which is beyond the budget",
	                      name->words, shown(budget, result, result->value).text,
	                      shown(budget, result, value).text, all.count - result->count),
		"%s", verdict_reason_next(VERDICT_REASON_UNEQUAL_LOSS));
}

static struct ruling judge_launches(const struct stats_options *options,
                                    const struct budget *budget, const struct runs *launches,
                                    const struct budget_result *result)
{
	struct run_counts counts = runs_count(launches, budget->name.series);
	bool is_total = name_is_total(&budget->name);
	size_t measured = describe_launches(launches, budget->name.series, WITH_PARTIAL).count;
	/* Whoever makes only a few runs wants a verdict on them, if none was lost. */
	bool all_there = !options->min_runs_given && counts.usable == counts.runs;
	if (!isnan(result->value) && !is_within(budget, result->value))
		return judge_value(budget, result);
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

static struct budget_result budget_of_launches(const struct stats_options *options,
                                               const struct budget *budget,
                                               const struct runs *launches)
{
	struct description description =
		describe_launches(launches, budget->name.series, USABLE_RUNS);
	struct budget_result result = {
		.count = description.count,
		.value = figure_places(description.of[budget->name.statistic]),
		.covered = launches ? (double)description.count / (double)launches->count : NAN,
		.unit = "ms",
	};
	result.ruling = judge_launches(options, budget, launches, &result);
	return result;
}

/* For a budget that they fail: whether those on a cool phone, if any, are within it. */
static bool fails_only_warm(const struct budget *budget, const struct runs *launches, size_t usable)
{
	struct description cool = describe_launches(launches, budget->name.series, COOL_RUNS);
	return cool.count < usable && !budget->at_least &&
	       !(figure_places(cool.of[budget->name.statistic]) > budget->limit);
}

static bool is_half_covered(const struct metric_window *window)
{
	return figure_places(window->covered) >= MIN_COVERED;
}

static bool falls_silent(const struct metric_window *window)
{
	return window->silent_seconds > MAX_SILENT_SECONDS;
}

/* Whether the statistic is of the worst readings, and enough was lost to hold them all. */
static bool may_hide_tail(enum statistic s, bool low_is_bad, const struct metric_window *window)
{
	/* A sum of 0 says nothing of how much the lost time may have held. */
	bool is_tail = low_is_bad ? s == STAT_MIN || s == STAT_P5
	                          : s == STAT_P90 || s == STAT_P95 || s == STAT_MAX ||
	                                    (s == STAT_SUM && window->full_sum == 0);
	return is_tail && figure_places(window->lost_seconds) >
	                          fmax(MAX_SILENT_SECONDS, MAX_LOST_FOR_TAIL * window->seconds);
}

bool budget_is_covered(const struct figure_name *name, const struct metric_window *window)
{
	return is_half_covered(window) && !falls_silent(window) &&
	       !may_hide_tail(name->statistic, name_higher_is_better(name), window);
}

static struct ruling judge_metric(const struct budget *budget, const struct metric_window *window,
                                  const struct budget_result *result)
{
	const char *label = budget->name.words;
	double percent = floor(100 * result->covered), full = figure_places(window->full_sum);
	/* A crash takes the rest of the capture's coverage with it. */
	if (name_is_crashes(&budget->name) && result->count && !is_within(budget, result->value))
		return judge_value(budget, result);
	if (window->away_seconds > window->seconds * (1 - window->covered) / 2 &&
	    !is_half_covered(window))
		return ruling_next(
			ruling_unsure(LOW_COVERAGE,
		                      "the app was %s for %.0f s of %.0f, so %s was measured for "
		                      "only %.0f%% of the time",
		                      window->was_background ? "not seen in front" : "not running",
		                      window->away_seconds, window->seconds, budget->name.series,
		                      percent),
			"check the bundle id, keep the app in front, and record the source "
			"proclist");
	if (result->count == 0)
		return ruling_unsure(NOT_MEASURED, "%s was not measured", budget->name.series);
	if (!is_half_covered(window))
		return ruling_next(ruling_unsure(LOW_COVERAGE,
		                                 "%s was measured for only %.0f%% of the time, and "
		                                 "the budget needs half",
		                                 budget->name.series, percent),
		                   "%s%s", verdict_reason_next(VERDICT_REASON_LOW_COVERAGE),
		                   budget->name.info->traits & (METRIC_OF_FRAMES | METRIC_OF_HANGS)
		                           ? ", and in use from the start"
		                           : "");
	if (isnan(result->value))
		return ruling_next(
			ruling_unsure(LOW_COVERAGE,
		                      "%s needs two readings of one process at known times", label),
			"record for longer");
	double low = figure_places(window->description.slope_low),
	       high = figure_places(window->description.slope_high);
	if (budget->name.statistic == STAT_SLOPE &&
	    is_within(budget, low) != is_within(budget, high))
		return ruling_unsure(
			NO_STEADY_SLOPE,
			"%s is from %s to %s in the parts of the capture, and the budget is %s",
			label, shown(budget, result, low).text, shown(budget, result, high).text,
			shown(budget, result, budget->limit).text);
	bool within = is_within(budget, result->value);
	/* Unlike the other statistics, a sum lacks whatever was lost. */
	if (budget->name.statistic == STAT_SUM && within != is_within(budget, full))
		return ruling_next(
			ruling_unsure(LOW_COVERAGE,
		                      "%s is %s, but over every second it would come to about "
		                      "%s, across the budget",
		                      label, shown(budget, result, result->value).text,
		                      shown(budget, result, full).text),
			"hold the mean to the budget, or record again with less loss");
	if (!within)
		return judge_value(budget, result);
	/* The value is within the budget, but what was not measured may not be. */
	if (falls_silent(window))
		return ruling_unsure(LOW_COVERAGE,
		                     "the readings of %s stop %.0f s before the end, so its source "
		                     "died or the app froze or ended",
		                     budget->name.series, window->silent_seconds);
	if (may_hide_tail(budget->name.statistic, budget->at_least, window) &&
	    (budget->name.statistic != STAT_SUM || budget->limit == 0))
		return ruling_next(
			ruling_unsure(LOW_COVERAGE,
		                      "%s is %s, but %.0f s of %.0f were lost, and may hold worse",
		                      label, shown(budget, result, result->value).text,
		                      window->lost_seconds, window->seconds),
			"record again with less loss, or hold the mean to the budget");
	return judge_value(budget, result);
}

static struct budget_result budget_of_metric(const struct budget *budget,
                                             const struct metric_window *window, const char *unit)
{
	size_t count =
		budget->name.statistic == STAT_SUM ? window->summed : window->description.count;
	struct budget_result result = {
		.count = count,
		.value =
			count ? figure_places(window->description.of[budget->name.statistic]) : NAN,
		.covered = figure_places(window->covered),
		.unit = unit,
	};
	result.ruling = judge_metric(budget, window, &result);
	return result;
}

const char *budget_scene(const struct judge *judge, const struct budget *budget)
{
	return budget->name.is_metric && !name_is_crashes(&budget->name) ? judge->options->scene
	                                                                 : NULL;
}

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
		record_text(budget_scene(judge, budget)), "by", "experimental", false);
	stamp_from(NULL, ruling_add(record, &result.ruling));
	if (result.ruling.reason == VERDICT_REASON_NOT_MEASURED)
		json_object_set_new(record, "names", figure_keys(judge->names));
	if (subject)
		json_object_update(record, subject);
	json_decref(subject);
	return record;
}

/* Into the summary, unless that is NULL. `subject` is stolen, and is NULL if there is none. */
static void budgets_write(struct judge *judge, size_t index, struct budget_result result,
                          json_t *subject, json_t *summary)
{
	const struct stats_options *options = judge->options;
	const struct budget *budget = &options->budgets[index];
	result.ruling.is_of_budget = true;
	judge_tell(judge, subject, &result.ruling);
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
		                      !accepts_heat(options) &&
		                      fails_only_warm(budget, &group->set.launches, result.count);
		result.ruling = basis_rule(&basis, result.ruling);
		budgets_write(judge, i, result,
		              stamp_from(group->set.shared, group_subject(json_object(), group)),
		              options->best ? NULL : summary);
	}
}

void budgets_of_capture(struct judge *judge, size_t index, const struct recording *recording,
                        const struct metric_window *window, const char *heat, json_t *subject)
{
	const struct budget *budget = &judge->options->budgets[index];
	struct budget_result result =
		budget_of_metric(budget, window, recording->track ? recording->track->unit : NULL);
	if (recording->capture->app_was_absent && !recording->capture->app_ran &&
	    !recording->capture->launches && result.ruling.verdict == VERDICT_INCONCLUSIVE)
		result.ruling = ruling_next(
			ruling_of(VERDICT_INCONCLUSIVE, result.ruling.reason,
		                  "the app never ran, so %s was not measured", budget->name.series),
			"check the bundle id, and open the app while recording");
	struct basis basis = judge_basis(judge, &budget->name);
	basis_add_capture(&basis, recording->capture, heat);
	basis.only_hot_runs = result.ruling.verdict == VERDICT_REGRESSION && is_warm(heat) &&
	                      budget->name.info->traits & METRIC_SUFFERS_HEAT &&
	                      !accepts_heat(judge->options);
	result.ruling = basis_rule(&basis, result.ruling);
	budgets_write(judge, index, result, stamp_from(recording->stamp, subject), NULL);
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
