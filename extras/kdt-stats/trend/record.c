/* The `trend` records. */
#include <math.h>

#include "extras/kdt-stats/trend/trend.h"

/* The usable runs of the stretch that are nearest to its end, or else to its beginning. */
static struct blame_side runs_to_blame(const struct trend *trend, struct point_range stretch,
                                       bool at_end)
{
	struct blame_side side = { 0 };
	for (size_t n = 0, count = 0; n < stretch.to - stretch.from; n++) {
		size_t i = at_end ? stretch.to - 1 - n : stretch.from + n;
		for (size_t k = 0; k < trend->points[i].runs.count && count < BLAME_MAX_RUNS; k++) {
			const struct run *run = trend->points[i].runs.items[k];
			double value = run_value(trend->history->runs, run, trend->figure->column);
			if (!trend->levels.outliers[i] && !isnan(value))
				side.runs[count++] = run->profile;
		}
	}
	return side;
}

/* The phase that moved furthest the same way. */
static const char *find_suspect(const struct trend *trend, struct trend_shift shift)
{
	const char *suspect = NULL;
	double furthest = 0;
	for (int i = 0; i < PHASE_COUNT && !trend->figure->is_metric; i++) {
		AUTO_FREE double *medians =
			history_quantiles(trend->history, phase_info[i].key, false, 0.5);
		double moved = levels_median(&trend->levels, medians, shift.new) -
		               levels_median(&trend->levels, medians, shift.old);
		if (moved * (shift.after - shift.before) > furthest) {
			furthest = moved * (shift.after - shift.before);
			suspect = phase_info[i].key;
		}
	}
	return suspect;
}

static json_t *point_json(const struct history_point *point)
{
	return json_pack("{so so}", "at", record_text(point->name), "version",
	                 record_text(point->conditions.of[CONDITION_VERSION]));
}

static json_t *shift_json(const struct trend *trend, struct trend_shift shift)
{
	double size = shift.after - shift.before;
	json_t *json =
		record_add(point_json(&trend->points[shift.at]), "{so so so so so ss?}", "shiftMs",
	                   figure_json(figure_is_in(trend->figure, "ms") ? size : NAN), "shift",
	                   figure_json(size), "shiftPercent", figure_json(trend_percent(shift)),
	                   "before", figure_json(shift.before), "after", figure_json(shift.after),
	                   "suspect", find_suspect(trend, shift));
	blame_between(json, &trend->judge->profiles, runs_to_blame(trend, shift.old, true),
	              runs_to_blame(trend, shift.new, false));
	return json;
}

/* Sets a member of one of the record's objects, which others may share. */
static void set_within(json_t *record, const char *object, const char *key, const char *text)
{
	if (text == NULL)
		return;
	json_t *copy = json_object();
	json_object_update(copy, json_object_get(record, object));
	json_object_set_new(copy, key, record_text(text));
	json_object_set_new(record, object, copy);
}

static void add_points(json_t *record, const struct trend *trend, bool is_regression)
{
	const struct levels *levels = &trend->levels;
	for (size_t i = 0; i < trend->count; i++) {
		struct run_counts counts = history_count(trend->history, i, trend->figure->column);
		json_t *point = record_add(
			point_json(&trend->points[i]), "{so so so sb}", "n",
			record_u64(counts.usable), "median", figure_json(levels->points[i]),
			"failed", record_u64(counts.failed), "outlier", levels->outliers[i]);
		json_array_append_new(json_object_get(record, "points"), point);
	}
	for (size_t i = 1; i <= levels->last; i++) {
		unsigned changes = trend_lab_changes(trend, i);
		json_t *change = shift_json(trend, trend_shift(levels, i - 1, i));
		json_t *lab = changes ? json_array() : json_null();
		for (unsigned c = 0; c < LAB_COUNT; c++)
			if (changes >> c & 1)
				json_array_append_new(
					lab, json_string(condition_words[lab_conditions[c]]));
		record_add(change, "{so so}", "p", figure_chance(levels->p[i]), "lab", lab);
		json_array_append_new(json_object_get(record, "changes"), change);
	}
	if (trend->worsening.sure && is_regression)
		json_object_set_new(record, "worsening",
		                    record_add(shift_json(trend, trend->worsening), "{ss}", "kind",
		                               trend->worsening.kind));
	set_within(record, "device", "udid", trend->history->only.of[CONDITION_PHONE]);
	set_within(record, "by", "preset", trend->history->only.of[CONDITION_PRESET]);
}

/* With no points yet, and no stamp. `group` may be NULL. */
static json_t *new_record(const struct judge *judge, const struct group *group,
                          const struct figure *figure, const struct ruling *ruling)
{
	const struct stats_options *options = &judge->options;
	json_t *record = group_subject(json_pack("{ss}", "type", record_name(RECORD_TREND)), group);
	ruling_add(figure_add_name(record, figure), ruling);
	return record_add(record, "{ss? so so sf s[] s[] sn}", "key",
	                  judge->groups.recordings ? "recording" : options->axis, "scene",
	                  record_text(options->scene), "since", record_text(options->since),
	                  "thresholdPercent", options->threshold, "points", "changes", "worsening");
}

/* For a name or an app that no run has, so that a report of the others is no pass. */
static void write_nothing(struct judge *judge, const struct group *group,
                          const struct figure *figure)
{
	struct ruling ruling =
		ruling_unsure(NOT_MEASURED, "no run has a %s to follow", figure->label);
	if (judge->options.since && judge->groups.all.count)
		ruling = trend_rule_no_point(judge->options.since);
	json_t *record = stamp_from(NULL, new_record(judge, group, figure, &ruling));
	judge_tell(judge, group ? record : NULL, &ruling);
	judge_write(judge, record, json_array());
}

static void write_trend(struct judge *judge, const struct group *group, const struct figure *figure,
                        const struct history *history)
{
	const struct stats_options *options = &judge->options;
	AUTO_FREE double *medians = history_quantiles(history, figure->column, false, 0.5);
	AUTO_FREE struct trend *trend = trend_new(judge, figure, history, medians);
	struct ruling ruling = trend_rule(trend);
	/* A spare or a retired phone withholds nothing, nor does all that --since has passed. */
	if ((history->is_relieved && ruling.verdict != VERDICT_REGRESSION) ||
	    (options->since && !trend->count && !history->unplaced &&
	     !json_object_size(options->apps)))
		return;
	json_t *record = stamp_from(group->set.shared, new_record(judge, group, figure, &ruling));
	json_t *warnings = warnings_of_groups(NULL, group);
	add_points(record, trend, ruling.verdict == VERDICT_REGRESSION);
	if (history->is_cut)
		warnings_add(warnings, "only the latest %d points are followed", MAX_TREND_POINTS);
	judge_warn(record, warnings);
	judge_tell(judge, record, &ruling);
	judge_write(judge, record, warnings);
}

static void write_group(struct judge *judge, struct group *group, const struct figure *figure)
{
	const struct runs *runs = group_runs(group, figure->is_metric);
	if (group->is_absent && !figure->from_until)
		write_nothing(judge, group, figure);
	if (runs->count == 0 || !group_rests_on(group, figure))
		return;
	history_list histories = histories_open(&judge->groups, runs);
	list_foreach(const struct history, history, &histories)
		write_trend(judge, group, figure, history);
	histories_close(histories);
}

void trends_write(struct judge *judge)
{
	const struct groups *groups = &judge->groups;
	list_foreach(const struct figure, figure, &judge->options.on) {
		size_t verdicts = judge->verdicts;
		list_foreach(struct group, group, &groups->all)
			write_group(judge, group, figure);
		if (judge->verdicts == verdicts)
			write_nothing(judge, NULL, figure);
	}
	/* Earlier points would water down what a budget says of the present. */
	list_foreach(struct group, group, &groups->all) {
		histories_keep_latest(groups, &group->set.launches);
		histories_keep_latest(groups, &group->set.passes);
	}
}
