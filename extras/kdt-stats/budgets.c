/* The verdicts of budgets, and their records. */
#include <math.h>

#include "common/kdebug/thermal.h"
#include "common/schema/metric.h"
#include "extras/kdt-stats/judge.h"

#define MIN_COVERED 0.5
#define MAX_LOST_FOR_TAIL 0.1   /* of the time; more than this could hold all that is past p90 */
#define MAX_LOST_FOR_NONE 0.001 /* any second could hold the one event, but clocks drift apart */

/* What is held to a budget. A figure that is unknown is NaN. */
struct budget_result {
	struct figure budget; /* with the unit of what was measured */
	size_t count;
	double value, covered;
};

static bool is_within(const struct figure *budget, double value)
{
	return budget->at_least ? value >= budget->limit : value <= budget->limit;
}

static struct phrase shown(const struct figure *budget, double value)
{
	return quantity(budget, value, budget->limit);
}

static struct ruling rule_value(const struct figure *budget, double value)
{
	struct phrase limit = quantity(budget, budget->limit, value);
	if (is_within(budget, value))
		return ruling_pass("%s of %s is within the budget of %s%s", budget->words,
		                   shown(budget, value).text, budget->at_least ? "at least " : "",
		                   limit.text);
	return ruling_fail("%s of %s is %s the budget of %s", budget->words,
	                   shown(budget, value).text, budget->at_least ? "short of" : "over",
	                   limit.text);
}

static bool is_warm(const char *heat)
{
	return heat && strcmp(heat, thermal_name(THERMAL_NOMINAL)) != 0;
}

/* Whether heat may excuse the ruling. A budget on the thermal state says how warm is too warm. */
static bool may_be_heat(const struct stats_options *options, const struct ruling *ruling)
{
	return ruling->verdict == VERDICT_REGRESSION && !options->allows[CONDITION_THERMAL] &&
	       !(options->budget_traits & METRIC_OF_HEAT);
}

enum launch_choice {
	USABLE_RUNS,
	COOL_RUNS,    /* of the usable ones, those that are not known to be on a warm phone */
	WITH_PARTIAL, /* the usable ones, and those with a partial value */
	WITH_ABSENT,  /* all: one that has no value took as long as any can */
};

/* `launches` may be NULL. */
static struct budget_result of_launches(const struct figure *budget, const struct runs *launches,
                                        enum launch_choice choice)
{
	size_t runs = launches ? launches->count : 0, count = 0;
	AUTO_FREE double *values = runs_values(launches, budget->series,
	                                       choice == WITH_PARTIAL || choice == WITH_ABSENT);
	AUTO_FREE struct observation *all = xcalloc(runs, sizeof *all);
	for (size_t i = 0; i < runs; i++) {
		const struct run *run = &launches->items[i];
		if (choice == COOL_RUNS && is_warm(run->conditions->of[CONDITION_THERMAL]))
			continue;
		if (choice == WITH_ABSENT || !isnan(values[i]))
			all[count++] = (struct observation){ run->host_time,
				                             fmin(values[i], LAUNCH_MAX_MS), 0 };
	}
	double value = figure_places(describe(all, count).of[budget->statistic]);
	return (struct budget_result){ *budget, count, value,
		                       runs ? (double)count / (double)runs : NAN };
}

static struct ruling rule_launches(const struct stats_options *options, const struct runs *launches,
                                   const struct budget_result *usable)
{
	const struct figure *budget = &usable->budget;
	struct budget_result all = of_launches(budget, launches, WITH_PARTIAL);
	if (!isnan(usable->value) && !is_within(budget, usable->value))
		return rule_value(budget, usable->value);
	if (usable->count == 0)
		return ruling_of(
			VERDICT_INCONCLUSIVE,
			budget->is_total ? VERDICT_REASON_NO_RUNS : VERDICT_REASON_NOT_MEASURED,
			NULL, "no run has a usable %s to hold to the budget", budget->series);
	/* Whoever makes only a few runs wants a verdict on them, if none was lost. */
	if (usable->count < options->min_runs &&
	    (options->min_runs_given || usable->count < launches->count))
		return ruling_unsure(TOO_FEW_RUNS,
		                     "%zu of %zu runs are usable, and the budget needs %zu",
		                     usable->count, launches->count, options->min_runs);
	if (2 * all.count < launches->count)
		return ruling_unsure(TOO_FEW_RUNS,
		                     "only %zu of %zu runs have a %s, and the budget needs half",
		                     all.count, launches->count, budget->series);
	if (isnan(usable->value))
		return ruling_unsure(TOO_FEW_RUNS, "%s needs two runs at known times",
		                     budget->label);
	/* The slow runs are the likeliest to be partial, or to outlast their windows and lack a
	 * mark. */
	if (budget->mark)
		all = of_launches(budget, launches, WITH_ABSENT);
	if (is_within(budget, all.value))
		return rule_value(budget, usable->value);
	if (budget->mark)
		return ruling_advise(TOO_FEW_RUNS, "record with --until, which waits for a mark",
		                     "%zu of %zu runs lack %s, and may be beyond the budget",
		                     all.count - usable->count, all.count, budget->series);
	return ruling_advise(TOO_FEW_RUNS, verdict_reason_next(VERDICT_REASON_UNEQUAL_LOSS),
	                     "%s is %s in the usable runs, but %s with the %zu partial ones, which "
	                     "is beyond the budget",
	                     budget->words, shown(budget, usable->value).text,
	                     shown(budget, all.value).text, all.count - usable->count);
}

static bool is_half_covered(const struct metric_window *window)
{
	return figure_places(window->covered) >= MIN_COVERED;
}

static bool has_lost(const struct metric_window *window, double share)
{
	return figure_places(window->lost_seconds) >
	       fmax(MAX_SILENT_SECONDS, share * window->seconds);
}

/* Whether the statistic is of the worst readings. A sum of 0 says nothing of the lost time. */
static bool is_tail(enum statistic s, bool low_is_bad, const struct metric_window *window)
{
	if (low_is_bad)
		return s == STAT_MIN || s == STAT_P5;
	return s == STAT_P90 || s == STAT_P95 || s == STAT_MAX ||
	       (s == STAT_SUM && window->full_sum == 0);
}

bool budget_is_covered(const struct figure *figure, const struct metric_window *window)
{
	return is_half_covered(window) && !(window->silent_seconds > MAX_SILENT_SECONDS) &&
	       !(is_tail(figure->statistic, figure->sign < 0, window) &&
	         has_lost(window, MAX_LOST_FOR_TAIL));
}

/* `track` may be NULL. */
static struct budget_result of_window(const struct figure *budget, const struct metric_track *track,
                                      const struct metric_window *window)
{
	size_t count = budget->statistic == STAT_SUM ? window->summed : window->description.count;
	double value = count ? figure_places(window->description.of[budget->statistic]) : NAN;
	struct budget_result result = { *budget, count, value, figure_places(window->covered) };
	result.budget.unit = track ? track->unit : NULL;
	return result;
}

/* For a window that has no value, or is not half covered. */
static struct ruling rule_unmeasured(const struct metric_window *window,
                                     const struct budget_result *result)
{
	const struct figure *budget = &result->budget;
	double percent = floor(100 * result->covered);
	if (!is_half_covered(window) &&
	    window->away_seconds > window->seconds * (1 - window->covered) / 2)
		return ruling_advise(LOW_COVERAGE,
		                     "check the bundle id, keep the app in front, and record the "
		                     "source proclist",
		                     "the app was %s for %.0f s of %.0f, so %s was measured for "
		                     "only %.0f%% of the time",
		                     window->was_background ? "not seen in front" : "not running",
		                     window->away_seconds, window->seconds, budget->series,
		                     percent);
	if (result->count == 0)
		return ruling_unsure(NOT_MEASURED, "%s was not measured", budget->series);
	if (is_half_covered(window))
		return ruling_advise(LOW_COVERAGE, "record for longer",
		                     "%s needs two readings of one process at known times",
		                     budget->words);
	struct ruling ruling = ruling_unsure(
		LOW_COVERAGE,
		"%s was measured for only %.0f%% of the time, and the budget needs half",
		budget->series, percent);
	if (budget->info->traits & (METRIC_OF_FRAMES | METRIC_OF_HANGS))
		phrase_add(&ruling.next, ", ", "and in use from the start");
	return ruling;
}

static struct ruling rule_window(const struct metric_window *window,
                                 const struct budget_result *result)
{
	const struct figure *budget = &result->budget;
	double value = result->value, full = figure_places(window->full_sum);
	double low = figure_places(window->description.slope_low);
	double high = figure_places(window->description.slope_high);
	bool within = is_within(budget, value), is_sum = budget->statistic == STAT_SUM;
	/* A crash takes the rest of the capture's coverage with it. */
	if (budget->own_traits & METRIC_OF_DEATHS && result->count && !within)
		return rule_value(budget, value);
	if (isnan(value) || !is_half_covered(window))
		return rule_unmeasured(window, result);
	if (budget->statistic == STAT_SLOPE && is_within(budget, low) != is_within(budget, high))
		return ruling_unsure(
			NO_STEADY_SLOPE,
			"%s is from %s to %s in the parts of the capture, and the budget is %s",
			budget->words, shown(budget, low).text, shown(budget, high).text,
			shown(budget, budget->limit).text);
	/* Unlike the other statistics, a sum lacks whatever was lost. */
	if (is_sum && within != is_within(budget, full))
		return ruling_advise(
			LOW_COVERAGE, "hold the mean to the budget, or record again with less loss",
			"%s is %s, but over every second it would come to about %s, across the "
			"budget",
			budget->words, shown(budget, value).text, shown(budget, full).text);
	/* A value may be within the budget, and what was not measured beyond it. */
	if (within && window->silent_seconds > MAX_SILENT_SECONDS)
		return ruling_unsure(LOW_COVERAGE,
		                     "the readings of %s stop %.0f s before the end, so its source "
		                     "died or the app froze or ended",
		                     budget->series, window->silent_seconds);
	bool is_worst_hang =
		budget->statistic == STAT_MAX && budget->info->traits & METRIC_OF_HANGS;
	bool allows_none = budget->limit == 0 && (is_sum || is_worst_hang);
	if (within && is_tail(budget->statistic, budget->at_least, window) &&
	    (!is_sum || allows_none) &&
	    has_lost(window, allows_none ? MAX_LOST_FOR_NONE : MAX_LOST_FOR_TAIL))
		return ruling_advise(
			LOW_COVERAGE, "record again with less loss, or hold the mean to the budget",
			"%s is %s, but %.0f s of %.0f were lost, and may hold worse", budget->words,
			shown(budget, value).text, window->lost_seconds, window->seconds);
	return rule_value(budget, value);
}

const char *budget_scene(const struct judge *judge, const struct figure *budget)
{
	return budget->is_metric && !(budget->own_traits & METRIC_OF_DEATHS) ? judge->options.scene
	                                                                     : NULL;
}

/* Into the summary, or else as a record. `subject` is stolen. Both may be NULL. */
static void write_verdict(struct judge *judge, const struct budget_result *result,
                          struct ruling ruling, json_t *subject, json_t *summary)
{
	const struct figure *budget = &result->budget;
	ruling.is_of_budget = true;
	judge_tell(judge, subject, &ruling);
	json_auto_t *record = json_pack(
		"{ss so ss ss sf so so so so sn so s{} sb}", "type", record_name(RECORD_BUDGET),
		"name", record_text(budget->series), "stat", statistic_names[budget->statistic],
		"bound", budget->at_least ? "at-least" : "at-most", "limit", budget->limit, "value",
		figure_json(result->value), "unit", record_text(budget->unit), "n",
		record_u64(result->count), "covered", figure_json(result->covered), "app", "scene",
		record_text(budget_scene(judge, budget)), "by", "experimental", false);
	stamp_from(NULL, ruling_add(record, &ruling));
	if (ruling.reason == VERDICT_REASON_NOT_MEASURED)
		json_object_set_new(record, "names", figure_keys(judge->names));
	json_object_update_new(record, subject);
	/* The output of --best alone is launches and nothing else. */
	if (budget->in_summary && judge->options.best && !judge->options.pass)
		return;
	if (summary && !judge->options.best)
		json_object_set_new(summary, "budget",
		                    ruling_add(json_pack("{sf}", "maxMs", budget->limit), &ruling));
	else
		judge_write(judge, json_incref(record), NULL);
}

void budgets_hold_group(struct judge *judge, struct group *group, json_t *summary)
{
	const struct stats_options *options = &judge->options;
	const struct runs *launches = &group->set.launches;
	list_foreach(struct figure, budget, &options->budgets) {
		if (group->id.side != options->held_side || budget->is_metric ||
		    budget->in_summary != (summary != NULL))
			continue;
		struct budget_result result = of_launches(budget, launches, USABLE_RUNS);
		struct ruling ruling = rule_launches(options, launches, &result);
		struct basis basis = judge_basis(judge, budget);
		basis_add_group(&basis, SIDE_NEW, group);
		if (may_be_heat(options, &ruling) && !budget->at_least) {
			struct budget_result cool = of_launches(budget, launches, COOL_RUNS);
			basis.only_hot_runs =
				cool.count < result.count && !(cool.value > budget->limit);
		}
		json_t *subject =
			stamp_from(group->set.shared, group_subject(json_object(), group));
		write_verdict(judge, &result, basis_rule(&basis, ruling), subject, summary);
		budget->is_held = true;
	}
}

void budget_hold_window(struct judge *judge, struct figure *budget,
                        const struct recording *recording, const struct metric_window *window,
                        const char *heat, json_t *subject)
{
	const struct metric_capture *capture = recording->capture;
	struct budget_result result = of_window(budget, recording->track, window);
	struct ruling ruling = rule_window(window, &result);
	if (capture->app_was_absent && !capture->app_ran && !capture->launches &&
	    ruling.verdict == VERDICT_INCONCLUSIVE)
		ruling = ruling_of(VERDICT_INCONCLUSIVE, ruling.reason,
		                   "check the bundle id, and open the app while recording",
		                   "the app never ran, so %s was not measured", budget->series);
	struct basis basis = judge_basis(judge, budget);
	basis_add_capture(&basis, capture, heat);
	basis.only_hot_runs = may_be_heat(&judge->options, &ruling) && is_warm(heat) &&
	                      budget->info->traits & METRIC_SUFFERS_HEAT;
	subject = stamp_from(recording->stamp, json_copy(subject));
	write_verdict(judge, &result, basis_rule(&basis, ruling), subject, NULL);
	budget->is_held = true;
}

void budgets_hold_nothing(struct judge *judge)
{
	static const struct metric_window empty;
	list_foreach(struct figure, budget, &judge->options.budgets) {
		struct budget_result none = budget->is_metric
		                                    ? of_window(budget, NULL, &empty)
		                                    : of_launches(budget, NULL, USABLE_RUNS);
		struct ruling ruling = budget->is_metric
		                               ? rule_window(&empty, &none)
		                               : rule_launches(&judge->options, NULL, &none);
		key_foreach(app, judge->options.apps) {
			if (!budget->is_metric || json_object_get(judge->metric_apps, app))
				continue;
			write_verdict(judge, &none, ruling, json_pack("{ss}", "app", app), NULL);
			budget->is_held = true;
		}
		if (!budget->is_held)
			write_verdict(judge, &none, ruling, NULL, NULL);
	}
}
