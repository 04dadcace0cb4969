#include "extras/kdt-stats/results/trend.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "extras/kdt-stats/blame/blame.h"
#include "extras/kdt-stats/math/change.h"

/* A point this far along a step, from either end, may belong to the other level. */
#define DOUBTFUL_SHARE 0.25
#define MAX_SMALL_STEP 0.1   /* of a level; a larger one is found, and to the point */
#define TAIL_PAST_MEDIAN 0.4 /* the worst tenth */
#define LAB_ADVICE "compare the builds on one phone, and start anew with --since %.80s"

enum {
	BLAMED_RUNS = 50,    /* on each side of a change */
	DRIFT_END_PARTS = 5, /* a drift is explained by its first and last fifth */
};

static const enum condition lab[] = { CONDITION_PRESET, CONDITION_OS, CONDITION_PHONE };

struct trend {
	const struct judge *judge;
	const struct figure_name *name;
	const struct history *history;
	struct levels levels;
	double sign; /* 1 if more is worse, else -1 */
};

/* From one stretch of points to a later one. */
struct shift {
	const char *kind; /* NULL for none */
	struct point_range old, new;
	size_t at;
	double before, after;
};

struct point_name {
	char text[160];
};

static struct shift shift_between(const struct levels *levels, size_t old, size_t new)
{
	struct shift shift = { new == old + 1 ? "step" : "steps",
		               level_points(levels, old),
		               level_points(levels, new),
		               level_points(levels, new).from,
		               0,
		               0 };
	shift.before = levels_median(levels, levels->points, shift.old);
	shift.after = levels_median(levels, levels->points, shift.new);
	return shift;
}

/* Infinite from a level of 0. */
static double percent_of(struct shift shift)
{
	double percent = 100 * (shift.after - shift.before) / fabs(shift.before);
	return isinf(percent) ? percent : figure_places(percent);
}

static bool is_too_bad(const struct trend *trend, struct shift shift)
{
	return trend->sign * percent_of(shift) > trend->judge->options->threshold;
}

/* The nearest point with a value, before this one or after it; or this one. */
static size_t neighbour(const struct levels *levels, size_t point, bool after)
{
	for (size_t i = after ? point + 1 : point - 1; i < levels->count; i = after ? i + 1 : i - 1)
		if (!isnan(levels->points[i]))
			return i;
	return point;
}

/* Whether the point has a value of the condition that no point had since `from`. */
static bool is_new_condition(const struct history *history, size_t from, size_t point,
                             enum condition condition)
{
	const char *value = history->points[point].conditions.of[condition];
	bool known = false;
	for (size_t i = from; value && i < point; i++) {
		const char *earlier = history->points[i].conditions.of[condition];
		if (earlier && strcmp(earlier, value) == 0)
			return false;
		known |= earlier != NULL;
	}
	return known;
}

/* A new array of the words for what else changed with the level; NULL if nothing did. */
static json_t *lab_words(const struct trend *trend, size_t change)
{
	const struct levels *levels = &trend->levels;
	struct shift step = shift_between(levels, change, change + 1);
	size_t before = neighbour(levels, step.at, false), first = before + 1, last = step.at;
	if ((levels->points[before] - step.before) / (step.after - step.before) > DOUBTFUL_SHARE)
		first = neighbour(levels, before, false) + 1;
	if ((step.after - levels->points[step.at]) / (step.after - step.before) > DOUBTFUL_SHARE)
		last = neighbour(levels, step.at, true);
	json_t *words = NULL;
	for (size_t c = 0; c < COUNT_OF(lab); c++) {
		size_t point = first;
		while (point <= last &&
		       !is_new_condition(trend->history, step.old.from, point, lab[c]))
			point++;
		if (point > last || options_allow(trend->judge->options, lab[c]))
			continue;
		words = words ? words : json_array();
		json_array_append_new(words, json_string(condition_words[lab[c]]));
	}
	return words;
}

static bool is_of_lab(const struct trend *trend, size_t change)
{
	json_t *words = lab_words(trend, change);
	json_decref(words);
	return words != NULL;
}

/* The first level that no change of the lab's parts from that one. */
static size_t first_comparable(const struct trend *trend, size_t level)
{
	while (level > 0 && !is_of_lab(trend, level - 1))
		level--;
	return level;
}

/* The furthest drift for the worse that ends in level `last`, or else its shift from the best
 * level. */
static struct shift find_worsening(const struct trend *trend, size_t last, bool *sure)
{
	struct levels levels = trend->levels;
	levels.count = level_points(&levels, last).to;
	levels.change_count = last;
	size_t first = first_comparable(trend, last);
	struct shift worst = { 0 };
	*sure = false;
	for (size_t level = first; level <= last; level++) {
		size_t from = level_points(&levels, level).from;
		size_t part = (levels.count - from + DRIFT_END_PARTS - 1) / DRIFT_END_PARTS;
		struct shift drift = { "drift",
			               { from, from + part },
			               { levels.count - part, levels.count },
			               from,
			               0,
			               0 };
		if (level_drifts(&levels, level, &drift.before, &drift.after) &&
		    is_too_bad(trend, drift)) {
			*sure = true;
			return drift;
		}
	}
	for (size_t level = first; level < last; level++) {
		struct shift shift = shift_between(&levels, level, last);
		bool differs = is_too_bad(trend, shift) && level_differs_from_last(&levels, level);
		if (!is_too_bad(trend, shift) || (*sure && !differs) ||
		    (worst.kind && *sure == differs &&
		     trend->sign * (shift.before - worst.before) > 0))
			continue;
		/* It has been too bad since the earliest change after which every level is. */
		for (size_t since = last;
		     since > level && is_too_bad(trend, shift_between(&levels, level, since));
		     since--)
			shift.at = level_points(&levels, since).from;
		worst = shift;
		*sure = differs;
	}
	return worst;
}

static struct point_name point_name(const struct trend *trend, size_t point)
{
	struct point_name name;
	json_t *at = history_at(trend->history, point);
	snprintf(name.text, sizeof name.text, "%s", json_string_value(at));
	json_decref(at);
	return name;
}

/* As in "from 200 ms to 220 ms (+10.0%)". */
static struct point_name shift_in_words(const struct trend *trend, struct shift shift)
{
	struct point_name words;
	const char *unit = judge_unit(trend->judge, trend->name);
	bool is_slope = trend->name->statistic == STAT_SLOPE;
	int size = snprintf(words.text, sizeof words.text, "from %.50s to %.50s",
	                    quantity_beside(shift.before, shift.after, unit, is_slope).text,
	                    quantity_beside(shift.after, shift.before, unit, is_slope).text);
	if (fabs(percent_of(shift)) < 1e6)
		snprintf(words.text + size, sizeof words.text - (size_t)size, " (%+.1f%%)",
		         percent_of(shift));
	return words;
}

static struct ruling rule_worse(const struct trend *trend, struct shift shift)
{
	const struct history_point *point = &trend->history->points[shift.at];
	const char *version = point->conditions.of[CONDITION_VERSION];
	if (version && point->value && strcmp(version, point->value) == 0)
		version = NULL;
	struct point_name at = point_name(trend, shift.at);
	struct ruling ruling =
		ruling_of(VERDICT_REGRESSION, VERDICT_REASON_NONE, "%s %s %s%s%.80s%s, %s",
	                  trend->name->words,
	                  strcmp(shift.kind, "drift") == 0 ? "has drifted for the worse since"
	                                                   : "got worse at",
	                  at.text, version ? " (version " : "", version ? version : "",
	                  version ? ")" : "", shift_in_words(trend, shift).text);
	return ruling_next(ruling, "mend it, or accept it with --since %.100s",
	                   point_name(trend, shift.new.from).text);
}

/* The lab hides what the build did, if its change was for the worse or came after a regression. */
static struct ruling rule_lab(const struct trend *trend)
{
	for (size_t change = trend->levels.change_count; change-- > 0;) {
		json_t *words = lab_words(trend, change);
		if (words == NULL)
			continue;
		bool sure;
		struct shift step = shift_between(&trend->levels, change, change + 1);
		struct shift hidden = find_worsening(trend, change, &sure);
		bool worse = trend->sign * (step.after - step.before) > 0;
		struct buf list = { 0 };
		for (size_t i = 0; i < json_array_size(words); i++) {
			const char *word = json_string_value(json_array_get(words, i));
			buf_printf(&list, "%s%s", i ? " and " : "",
			           strcmp(word, "os") == 0 ? "OS build" : word);
		}
		struct point_name at = point_name(trend, step.at);
		struct ruling ruling = ruling_unsure(
			UNLIKE_SIDES, "%s got worse at %s, %s, %s %s changed%s%s",
			trend->name->words,
			point_name(trend, worse || !hidden.kind ? step.at : hidden.at).text,
			shift_in_words(trend, worse ? step : hidden).text,
			worse ? "when the" : "and the", list.data, worse ? " too" : " at ",
			worse ? "" : at.text);
		buf_free(&list);
		json_decref(words);
		if (worse || hidden.kind)
			return ruling_next(ruling, LAB_ADVICE, at.text);
	}
	return ruling_pass("%s is not over %g%% worse than at any earlier level",
	                   trend->name->words, trend->judge->options->threshold);
}

static struct ruling rule_no_point(const struct stats_options *options)
{
	return ruling_next(ruling_unsure(NOT_MEASURED, "no point is at --since %s", options->since),
	                   "give a day, as 2026-12-01, or a value of the last key of --by");
}

static struct ruling rule_levels(const struct trend *trend, struct shift *worsening)
{
	const struct levels *levels = &trend->levels;
	const struct stats_options *options = trend->judge->options;
	size_t usable = 0;
	bool sure;
	*worsening = (struct shift){ 0 };
	for (size_t i = 0; i < levels->count; i++)
		usable += isnan(levels->points[i]) ? 0 : 1;
	if (levels->count == 0 && options->since)
		return rule_no_point(options);
	if (usable == 0)
		return ruling_unsure(NOT_MEASURED, "no point has a usable %s", trend->name->label);
	struct shift shift = find_worsening(trend, levels->change_count, &sure);
	if (sure) {
		*worsening = shift;
		return rule_worse(trend, shift);
	}
	if (trend->history->points[levels->count - 1].unlike &&
	    isnan(levels->points[levels->count - 1]))
		return ruling_next(
			ruling_unsure(UNLIKE_SIDES,
		                      "the latest point, %s, was measured in another thermal state "
		                      "than usual",
		                      point_name(trend, levels->count - 1).text),
			"let the phone cool and measure again, or accept it with --allow thermal");
	/* A level that looks fine says nothing of a build that no longer gives values. */
	if (isnan(levels->points[levels->count - 1]))
		return ruling_unsure(NOT_MEASURED, "no run of the latest point has a usable %s",
		                     trend->name->label);
	struct ruling ruling = ruling_unsure(
		TOO_FEW_POINTS, "finding a change takes %d points, and there %s only %zu",
		CHANGE_MIN_POINTS, usable == 1 ? "is" : "are", usable);
	if (usable < CHANGE_MIN_POINTS)
		return trend->history->only.of[CONDITION_PHONE]
		               ? ruling_next(ruling, "add points on this phone, or pool the phones "
		                                     "with --allow phone")
		               : ruling;
	ruling = rule_lab(trend);
	if (ruling.verdict != VERDICT_PASS)
		return ruling;
	size_t far = shift.kind ? 0
	                        : level_far_points(levels, trend->sign, options->threshold / 100,
	                                           &shift.before, &shift.after);
	if (far)
		shift.at = levels->count - 1;
	for (size_t i = 1; i < far; i++)
		shift.at = neighbour(levels, shift.at, false);
	if (shift.kind || far)
		return ruling_unsure(UNCONFIRMED, "%s went %s at %s, which may be %s",
		                     trend->name->words, shift_in_words(trend, shift).text,
		                     point_name(trend, shift.at).text,
		                     far == 1 ? "one bad point" : "chance");
	if (history_days_missed(trend->history) > 0)
		return ruling_next(
			ruling_unsure(
				NOT_MEASURED,
				"its latest point, %s, is %.0f days behind the rest of the input",
				point_name(trend, levels->count - 1).text,
				history_days_missed(trend->history)),
			"see why it is no longer measured, or accept it with a later --since");
	if (trend->history->unplaced)
		return ruling_next(ruling_unsure(NOT_MEASURED,
		                                 "%zu runs have no %s, and may be the latest",
		                                 trend->history->unplaced,
		                                 options->axis ? json_string_value(options->axis)
		                                               : "hostTime"),
		                   "give --by a key that every run has");
	return ruling;
}

/* Whether these other values of the points, which it takes, are a regression. */
static bool is_worse_with(const struct trend *trend, double *points, const struct ruling *ruling)
{
	struct trend other = *trend;
	struct shift shift;
	if (memcmp(points, trend->levels.points, trend->levels.count * sizeof *points) == 0) {
		free(points);
		return ruling->verdict == VERDICT_REGRESSION;
	}
	other.levels = levels_find(points, trend->levels.count);
	bool worse = rule_levels(&other, &shift).verdict == VERDICT_REGRESSION;
	levels_free(&other.levels);
	return worse;
}

static double median_around(const struct levels *levels, size_t point, bool after)
{
	size_t room = after ? levels->count - point : point;
	size_t count = room < CHANGE_MIN_POINTS ? room : CHANGE_MIN_POINTS;
	return quantile_median(levels->points + (after ? point : point - count), count);
}

/*
 * A new array of the points, less each small step for the worse that came with a change of the
 * lab. Such steps are too small to be found or placed, and yet add up. The last is at *latest.
 */
static double *without_lab(const struct trend *trend, size_t *latest)
{
	const struct levels *levels = &trend->levels;
	double *points = xcalloc(levels->count, sizeof *points), steps = 0;
	for (size_t i = 0; i < levels->count; i++) {
		bool changes = false;
		for (size_t c = 0; i && c < COUNT_OF(lab); c++)
			changes |= !options_allow(trend->judge->options, lab[c]) &&
			           is_new_condition(trend->history, 0, i, lab[c]);
		double before = median_around(levels, i, false);
		double step = changes ? median_around(levels, i, true) - before : 0;
		if (trend->sign * step > 0 && fabs(step) < MAX_SMALL_STEP * fabs(before)) {
			steps += step;
			*latest = i;
		}
		points[i] = levels->points[i] - steps;
	}
	return points;
}

/* A pass or a regression must also hold where the points are taken in another fair way. */
static struct ruling rule_again(const struct trend *trend, struct ruling ruling)
{
	const struct history *history = trend->history;
	const char *column = name_column(trend->name), *words = trend->name->words;
	bool is_sum = trend->name->is_metric && trend->name->statistic == STAT_SUM;
	bool passes = ruling.verdict == VERDICT_PASS, fails = ruling.verdict == VERDICT_REGRESSION;
	size_t change = 0;
	/* Slow runs are the likeliest to be partial, and a sum lacks whatever was lost. */
	bool differs = (passes || (fails && is_sum)) &&
	               is_worse_with(trend, history_quantiles(history, column, true, 0.5),
	                             &ruling) == passes;
	if (differs && trend->name->statistic == STAT_SLOPE)
		return ruling_unsure(NO_STEADY_SLOPE, "%s got worse in a part of each capture",
		                     words);
	if (differs)
		return ruling_unsure(UNEQUAL_LOSS, "%s got worse only %s", words,
		                     fails    ? "because more time was measured"
		                     : is_sum ? "for each second that was measured"
		                              : "once the partial values count");
	if (passes && is_worse_with(trend,
	                            history_quantiles(history, column, false,
	                                              0.5 + trend->sign * TAIL_PAST_MEDIAN),
	                            &ruling))
		return ruling_unsure(SLOW_TAIL,
		                     "%s is steady, but the worst runs of each point got worse",
		                     words);
	if (fails && !is_worse_with(trend, without_lab(trend, &change), &ruling))
		return ruling_next(
			ruling_unsure(
				UNLIKE_SIDES,
				"%.400s, but partly when the preset, OS build or phone changed",
				ruling.message),
			LAB_ADVICE, point_name(trend, change).text);
	return ruling;
}

/* Where the runs that speak for the present begin: the latest point, or where lost runs became
 * common. */
static size_t first_of_latest(const struct trend *trend)
{
	const struct history *history = trend->history;
	struct run_counts sides[2] = { 0 }, *counts = xcalloc(history->count, sizeof *counts);
	size_t first = history->count - 1;
	double least = RANK_ALPHA / (double)history->count;
	for (size_t i = 0; i < history->count; i++) {
		counts[i] = history_count(history, i, name_column(trend->name));
		if (counts[i].runs - counts[i].usable > counts[i].failed)
			counts[i].failed = counts[i].runs - counts[i].usable;
		sides[SIDE_OLD].runs += counts[i].runs;
		sides[SIDE_OLD].failed += counts[i].failed;
	}
	for (size_t i = history->count - 1; i > 0 && counts[history->count - 1].failed; i--) {
		sides[SIDE_NEW].runs += counts[i].runs;
		sides[SIDE_NEW].failed += counts[i].failed;
		sides[SIDE_OLD].runs -= counts[i].runs;
		sides[SIDE_OLD].failed -= counts[i].failed;
		double p = failed_runs_p(sides);
		if (p < least) {
			least = p;
			first = i;
		}
	}
	free(counts);
	return first;
}

static struct ruling rule_basis(const struct trend *trend, struct ruling ruling)
{
	const struct history *history = trend->history;
	struct basis basis = judge_basis(trend->judge, trend->name);
	basis.is_trend = true;
	size_t first = history->count ? first_of_latest(trend) : 0;
	basis.is_of_one_point = first + 1 == history->count;
	for (size_t i = 0; i < history->count; i++) {
		enum side side = i < first ? SIDE_OLD : SIDE_NEW;
		for (size_t k = 0; k < history->points[i].count; k++)
			basis_add(&basis, side, history->runs, history->points[i].runs[k]);
	}
	return basis_rule(&basis, ruling);
}

/* The usable runs of the stretch that are nearest to its end, or else to its beginning. */
static struct blame_runs runs_to_blame(const struct trend *trend, struct point_range stretch,
                                       bool at_end)
{
	const struct history *history = trend->history;
	const struct column *column = runs_column(history->runs, name_column(trend->name));
	struct blame_runs side = { xcalloc(BLAMED_RUNS, sizeof(struct run_profile *)), 0 };
	for (size_t n = 0; n < stretch.to - stretch.from; n++) {
		size_t i = at_end ? stretch.to - 1 - n : stretch.from + n;
		for (size_t k = 0; k < history->points[i].count && side.count < BLAMED_RUNS; k++) {
			size_t run = history->points[i].runs[k];
			if (!trend->levels.outliers[i] && !isnan(column_at(column, run)))
				side.runs[side.count++] = history->runs->all[run].profile;
		}
	}
	return side;
}

/* The phase that moved furthest the same way. */
static const char *find_suspect(const struct trend *trend, struct shift shift)
{
	const char *suspect = NULL;
	double furthest = 0;
	for (int i = 0; i < PHASE_COUNT && !trend->name->is_metric; i++) {
		double *medians = history_quantiles(trend->history, phase_info[i].key, false, 0.5);
		double moved = (levels_median(&trend->levels, medians, shift.new) -
		                levels_median(&trend->levels, medians, shift.old)) *
		               (shift.after - shift.before);
		if (moved > furthest) {
			furthest = moved;
			suspect = phase_info[i].key;
		}
		free(medians);
	}
	return suspect;
}

static json_t *shift_json(const struct trend *trend, struct shift shift)
{
	double size = shift.after - shift.before;
	json_t *json = json_pack(
		"{so so so so so so so ss?}", "at", history_at(trend->history, shift.at), "version",
		record_text(trend->history->points[shift.at].conditions.of[CONDITION_VERSION]),
		"shiftMs", figure_json(judge_in_ms(trend->judge, trend->name) ? size : NAN),
		"shift", figure_json(size), "shiftPercent", figure_json(percent_of(shift)),
		"before", figure_json(shift.before), "after", figure_json(shift.after), "suspect",
		find_suspect(trend, shift));
	struct blame_runs old = runs_to_blame(trend, shift.old, true),
			  new = runs_to_blame(trend, shift.new, false);
	blame_between(json, &trend->judge->profiles, old, new);
	free(old.runs);
	free(new.runs);
	return json;
}

static json_t *changes_json(const struct trend *trend)
{
	json_t *changes = json_array();
	for (size_t i = 0; i < trend->levels.change_count; i++) {
		json_t *change = shift_json(trend, shift_between(&trend->levels, i, i + 1));
		json_object_update_new(change, json_pack("{so so?}", "p",
		                                         figure_chance(trend->levels.changes[i].p),
		                                         "lab", lab_words(trend, i)));
		json_array_append_new(changes, change);
	}
	return changes;
}

static json_t *points_json(const struct trend *trend)
{
	const struct history *history = trend->history;
	json_t *points = json_array();
	for (size_t i = 0; i < history->count; i++) {
		struct run_counts counts = history_count(history, i, name_column(trend->name));
		json_array_append_new(
			points,
			json_pack("{so so so so so sb}", "at", history_at(history, i), "version",
		                  record_text(history->points[i].conditions.of[CONDITION_VERSION]),
		                  "n", record_u64(counts.usable), "median",
		                  figure_json(trend->levels.points[i]), "failed",
		                  record_u64(counts.failed), "outlier", trend->levels.outliers[i]));
	}
	return points;
}

static json_t *trend_record(const struct judge *judge, const struct group *group,
                            const struct figure_name *name, const struct ruling *ruling)
{
	const struct stats_options *options = judge->options;
	json_t *record = group_subject(json_pack("{ss}", "type", record_name(RECORD_TREND)), group);
	json_object_update_new(ruling_add(judge_add_name(judge, record, name), ruling),
	                       json_pack("{so? so so sf s[] s[] sn}", "key",
	                                 judge->groups.recordings ? json_string("recording")
	                                                          : json_incref(options->axis),
	                                 "scene", record_text(options->scene), "since",
	                                 record_text(options->since), "thresholdPercent",
	                                 options->threshold, "points", "changes", "worsening"));
	return stamp_from(group->set.shared, record);
}

json_t *trend_of_nothing(const struct judge *judge, const struct figure_name *name,
                         struct ruling *ruling)
{
	struct group none = { .id = { .model = json_null(), .by = json_object() } };
	*ruling = judge->options->since && judge->groups.count
	                  ? rule_no_point(judge->options)
	                  : ruling_unsure(NOT_MEASURED, "no run has a %s to follow", name->label);
	json_t *record = trend_record(judge, &none, name, ruling);
	json_decref(none.id.by);
	return record;
}

/* Sets a member of one of the record's objects, which others may share. */
static void set_within(json_t *record, const char *object, const char *key, const char *text)
{
	json_t *copy = json_object();
	json_object_update(copy, json_object_get(record, object));
	json_object_set_new(copy, key, record_text(text));
	json_object_set_new(record, object, copy);
}

json_t *trend_json(const struct judge *judge, const struct group *group,
                   const struct history *history, const struct figure_name *name,
                   struct ruling *ruling)
{
	struct trend trend = { judge, name, history,
		               levels_find(
				       history_quantiles(history, name_column(name), false, 0.5),
				       history->count),
		               name_higher_is_better(name) ? -1 : 1 };
	struct shift worsening;
	*ruling = rule_basis(&trend, rule_again(&trend, rule_levels(&trend, &worsening)));
	json_t *record = trend_record(judge, group, name, ruling);
	json_object_set_new(record, "points", points_json(&trend));
	json_object_set_new(record, "changes", changes_json(&trend));
	if (worsening.kind && ruling->verdict == VERDICT_REGRESSION) {
		json_t *json = shift_json(&trend, worsening);
		json_object_set_new(json, "kind", json_string(worsening.kind));
		json_object_set_new(record, "worsening", json);
	}
	if (history->only.of[CONDITION_PHONE])
		set_within(record, "device", "udid", history->only.of[CONDITION_PHONE]);
	if (history->only.of[CONDITION_PRESET])
		set_within(record, "by", "preset", history->only.of[CONDITION_PRESET]);
	levels_free(&trend.levels);
	return record;
}
