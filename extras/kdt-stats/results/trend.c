#include "extras/kdt-stats/results/trend.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/engine/statistics.h"
#include "common/ndjson/field.h"
#include "extras/kdt-stats/gate/shift.h"
#include "extras/kdt-stats/groups.h"
#include "extras/kdt-stats/math/change.h"
#include "extras/kdt-stats/results/history.h"
#include "extras/kdt-stats/results/warning.h"

struct trend {
	const struct judge *judge;
	const struct figure_name *name;
	struct history history;
	struct history launches; /* only they can hang, whatever the trend is of */
	double *medians;
	bool *outliers;
	struct change *changes;
	size_t change_count;
};

static void find_changes(struct trend *trend, bool with_partial)
{
	size_t count = trend->history.count;
	trend->medians = history_medians(&trend->history, name_column(trend->name), with_partial);
	trend->outliers = xcalloc(count, sizeof *trend->outliers);
	trend->changes = xcalloc(count, sizeof *trend->changes);
	trend->change_count = change_find(trend->medians, count, trend->outliers, trend->changes);
}

static void free_changes(struct trend *trend)
{
	free(trend->medians);
	free(trend->outliers);
	free(trend->changes);
}

/* The medians of the levels on either side of a change. */
struct step {
	double before, after;
};

static struct step step_of(const struct trend *trend, const double *medians, size_t change)
{
	size_t from = change ? trend->changes[change - 1].at : 0, at = trend->changes[change].at;
	size_t to = change + 1 < trend->change_count ? trend->changes[change + 1].at
	                                             : trend->history.count;
	double *kept = xcalloc(to - from, sizeof *kept);
	for (size_t i = from; i < to; i++)
		kept[i - from] = trend->outliers[i] ? NAN : medians[i];
	struct step step = { quantile_median(kept, at - from),
		             quantile_median(kept + (at - from), to - at) };
	free(kept);
	return step;
}

/* Infinite from a level of 0. */
static double percent_of(struct step step)
{
	double percent = 100 * (step.after - step.before) / fabs(step.before);
	return isinf(percent) ? percent : figure_places(percent);
}

/* The phase that moved furthest the same way. */
static const char *find_suspect(const struct trend *trend, double *const phases[PHASE_COUNT],
                                size_t change, double shift)
{
	const char *suspect = NULL;
	double furthest = 0;
	for (int i = 0; i < PHASE_COUNT; i++) {
		struct step step = step_of(trend, phases[i], change);
		if ((step.after - step.before) * shift > furthest) {
			furthest = (step.after - step.before) * shift;
			suspect = phase_info[i].key;
		}
	}
	return suspect;
}

static json_t *changes_json(const struct trend *trend)
{
	json_t *changes = json_array();
	double *phases[PHASE_COUNT];
	bool in_ms = judge_in_ms(trend->judge, trend->name);
	for (int i = 0; i < PHASE_COUNT; i++)
		phases[i] = history_medians(&trend->history, phase_info[i].key, false);
	for (size_t i = 0; i < trend->change_count; i++) {
		struct step step = step_of(trend, trend->medians, i);
		double shift = step.after - step.before;
		json_array_append_new(
			changes,
			json_pack("{so so so so so so so ss?}", "at",
		                  history_at(&trend->history, trend->changes[i].at), "shiftMs",
		                  figure_json(in_ms ? shift : NAN), "shift", figure_json(shift),
		                  "shiftPercent", figure_json(percent_of(step)), "before",
		                  figure_json(step.before), "after", figure_json(step.after), "p",
		                  figure_chance(trend->changes[i].p), "suspect",
		                  find_suspect(trend, phases, i, shift)));
	}
	for (int i = 0; i < PHASE_COUNT; i++)
		free(phases[i]);
	return changes;
}

static json_t *points_json(const struct trend *trend)
{
	json_t *points = json_array();
	for (size_t i = 0; i < trend->history.count; i++) {
		struct run_counts counts =
			history_count(&trend->history, i, name_column(trend->name));
		json_array_append_new(points, json_pack("{so so so so sb}", "at",
		                                        history_at(&trend->history, i), "n",
		                                        record_u64(counts.usable), "median",
		                                        figure_json(trend->medians[i]), "failed",
		                                        record_u64(counts.failed), "outlier",
		                                        trend->outliers[i]));
	}
	return points;
}

/* The latest change that is larger than the threshold; false if there is none. */
static bool find_decisive(const struct trend *trend, size_t *change)
{
	for (*change = trend->change_count; (*change)-- > 0;)
		if (fabs(percent_of(step_of(trend, trend->medians, *change))) >
		    trend->judge->options->threshold)
			return true;
	return false;
}

static bool is_worse(const struct trend *trend, size_t change)
{
	return (percent_of(step_of(trend, trend->medians, change)) > 0) !=
	       name_higher_is_better(trend->name);
}

static struct ruling judge_changes(const struct trend *trend, const json_t *changes)
{
	size_t usable = 0, change;
	if (find_decisive(trend, &change)) {
		struct step step = step_of(trend, trend->medians, change);
		bool worse = is_worse(trend, change);
		return ruling_of(worse ? VERDICT_REGRESSION : VERDICT_PASS, VERDICT_REASON_NONE,
		                 "%s got %s at %s, from %.6g to %.6g", name_in_words(trend->name),
		                 worse ? "worse" : "better",
		                 field_text(json_array_get(changes, change), "at"), step.before,
		                 step.after);
	}
	for (size_t i = 0; i < trend->history.count; i++)
		usable += isnan(trend->medians[i]) ? 0 : 1;
	if (usable < CHANGE_MIN_POINTS)
		return ruling_of(VERDICT_UNKNOWN, VERDICT_REASON_NONE,
		                 "finding a change takes %d points, and there are only %zu",
		                 CHANGE_MIN_POINTS, usable);
	return ruling_pass("%s has no change larger than the %g%% threshold",
	                   name_in_words(trend->name), trend->judge->options->threshold);
}

/* A sum lacks whatever was lost, so its verdict must stand once every second counts. */
static struct ruling judge_sum(const struct trend *trend, struct ruling ruling)
{
	struct trend full = *trend;
	size_t change;
	find_changes(&full, true);
	bool worse = find_decisive(&full, &change) && is_worse(&full, change);
	free_changes(&full);
	if (worse == (ruling.verdict == VERDICT_REGRESSION))
		return ruling;
	return ruling_unsure(UNEQUAL_LOSS, "%s got worse only %s", name_in_words(trend->name),
	                     worse ? "once every second counts" : "because less time was lost");
}

/* A level that looks fine says nothing of a build that no longer gives values. */
static struct ruling judge_latest(const struct trend *trend, struct ruling ruling)
{
	const struct history *history = &trend->history;
	const char *column = name_column(trend->name);
	struct run_counts all = history_count_all(history, column);
	if (ruling.verdict == VERDICT_REGRESSION)
		return ruling;
	if (all.usable == 0 || history_count(history, history->count - 1, column).usable == 0)
		ruling = ruling_unsure(NOT_MEASURED, "%s has a usable %s",
		                       all.usable ? "no run of the latest point" : "no point",
		                       trend->name->label);
	struct basis basis = judge_basis(trend->judge, trend->name);
	basis.is_trend = true;
	for (size_t i = 0; i < history->count; i++)
		for (size_t k = 0; k < history->points[i].count; k++)
			basis_add(&basis, i + 1 < history->count ? SIDE_OLD : SIDE_NEW,
			          history->runs, history->points[i].runs[k]);
	return basis_rule(&basis, ruling);
}

/* How much worse the latest level is than the first, in percent. */
static double net_worsening(const struct trend *trend)
{
	if (trend->change_count == 0)
		return 0;
	double percent = percent_of(
		(struct step){ step_of(trend, trend->medians, 0).before,
	                       step_of(trend, trend->medians, trend->change_count - 1).after });
	return name_higher_is_better(trend->name) ? -percent : percent;
}

/* The points and the changes are stolen. */
static json_t *trend_record(const struct judge *judge, const struct group *group,
                            const struct figure_name *name, const struct ruling *ruling,
                            json_t *points, json_t *changes)
{
	const struct stats_options *options = judge->options;
	json_t *record = group_subject(json_pack("{ss}", "type", record_name(RECORD_TREND)), group);
	json_object_update_new(ruling_add(judge_add_name(judge, record, name), ruling),
	                       json_pack("{sO? so sf so so}", "key", options->axis, "scene",
	                                 record_text(options->scene), "thresholdPercent",
	                                 options->threshold, "points", points, "changes", changes));
	return stamp_from(group->set.shared, record);
}

json_t *trend_of_nothing(const struct judge *judge, const struct figure_name *name,
                         struct ruling *ruling)
{
	struct group none = { .id = { .model = json_null(), .by = json_object() } };
	*ruling = ruling_unsure(NOT_MEASURED, "no run has a %s to follow", name->label);
	json_t *record = trend_record(judge, &none, name, ruling, json_array(), json_array());
	json_decref(none.id.by);
	return record;
}

json_t *trend_json(const struct judge *judge, struct group *group, const struct figure_name *name,
                   json_t *warnings, struct ruling *ruling)
{
	const struct stats_options *options = judge->options;
	struct trend trend = { .judge = judge, .name = name };
	const struct intern *values = options->axis ? &judge->groups.points : NULL;
	history_open(&trend.history, group_runs(group, name->is_metric), values);
	history_open(&trend.launches, &group->set.launches, values);
	size_t count = trend.history.count;
	find_changes(&trend, false);
	json_t *changes = changes_json(&trend);
	*ruling = judge_changes(&trend, changes);
	if (name->is_metric && name->statistic == STAT_SUM)
		*ruling = judge_sum(&trend, *ruling);
	*ruling = judge_latest(&trend, *ruling);
	warnings_of_history(warnings, &trend.history, count && trend.outliers[count - 1]);
	if (ruling->verdict != VERDICT_REGRESSION && net_worsening(&trend) > options->threshold)
		warnings_of_drift(warnings, net_worsening(&trend));
	json_t *record = trend_record(judge, group, name, ruling, points_json(&trend), changes);
	history_close(&trend.history);
	history_close(&trend.launches);
	free_changes(&trend);
	return record;
}
