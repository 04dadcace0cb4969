/* Whether the points of a trend have become worse. No I/O. */
#include <math.h>

#include "extras/kdt-stats/trend/trend.h"

/* A point this far along a step, from either end, may belong to the other level. */
#define DOUBTFUL_SHARE 0.25
#define MAX_SMALL_STEP 0.1   /* of a level; a larger one is found, and to the point */
#define TAIL_PAST_MEDIAN 0.4 /* the worst tenth */
#define LAB_ADVICE "compare the builds on one phone, and start anew with --since %.80s"

enum {
	DRIFT_END_PARTS = 5 /* a drift is explained by its first and last fifth */
};

const enum condition lab_conditions[LAB_COUNT] = { CONDITION_PRESET, CONDITION_OS,
	                                           CONDITION_PHONE };

struct trend_shift trend_shift(const struct levels *levels, size_t old, size_t new)
{
	struct trend_shift shift = { new == old + 1 ? "step" : "steps", level_points(levels, old),
		                     level_points(levels, new), .at = levels->starts[new] };
	shift.before = levels_median(levels, levels->points, shift.old);
	shift.after = levels_median(levels, levels->points, shift.new);
	return shift;
}

double trend_percent(struct trend_shift shift)
{
	double percent = 100 * (shift.after - shift.before) / fabs(shift.before);
	return isinf(percent) ? percent : figure_places(percent);
}

static bool is_too_bad(const struct trend *trend, struct trend_shift shift)
{
	return trend->figure->sign * trend_percent(shift) > trend->judge->options.threshold;
}

/* The nearest point with a value, before this one or after it; or this one. */
static size_t neighbour(const struct trend *trend, size_t point, bool after)
{
	for (size_t i = after ? point + 1 : point - 1; i < trend->count; i = after ? i + 1 : i - 1)
		if (!isnan(trend->levels.points[i]))
			return i;
	return point;
}

/* Whether the point has a value that no point had since `from`, and --allow does not accept. */
static bool is_new_condition(const struct trend *trend, size_t from, size_t point,
                             enum condition condition)
{
	const char *value = trend->points[point].conditions.of[condition];
	bool known = false;
	for (size_t i = from; value && i < point; i++) {
		const char *earlier = trend->points[i].conditions.of[condition];
		if (earlier && strcmp(earlier, value) == 0)
			return false;
		known |= earlier != NULL;
	}
	return known && !trend->judge->options.allows[condition];
}

/* A bit for each of lab_conditions that is new at one of the points from `first` to `last`. */
static unsigned new_conditions(const struct trend *trend, size_t from, size_t first, size_t last)
{
	unsigned bits = 0;
	for (size_t point = first; point <= last; point++)
		for (unsigned c = 0; c < LAB_COUNT; c++)
			bits |= (unsigned)is_new_condition(trend, from, point, lab_conditions[c])
			        << c;
	return bits;
}

unsigned trend_lab_changes(const struct trend *trend, size_t level)
{
	const double *values = trend->levels.points;
	struct trend_shift step = trend_shift(&trend->levels, level - 1, level);
	size_t before = neighbour(trend, step.at, false), first = before + 1, last = step.at;
	if ((values[before] - step.before) / (step.after - step.before) > DOUBTFUL_SHARE)
		first = neighbour(trend, before, false) + 1;
	if ((step.after - values[step.at]) / (step.after - step.before) > DOUBTFUL_SHARE)
		last = neighbour(trend, step.at, true);
	return new_conditions(trend, step.old.from, first, last);
}

/* The longest drift for the worse that ends in level `last`, or else its shift from the best. */
static struct trend_shift find_worsening(const struct trend *trend, size_t last)
{
	const struct levels *levels = &trend->levels;
	size_t first = last, end = levels->starts[last + 1];
	while (first > 0 && !trend_lab_changes(trend, first))
		first--;
	struct trend_shift worst = { 0 };
	for (size_t level = first; level <= last; level++) {
		size_t from = levels->starts[level],
		       part = (end - from + DRIFT_END_PARTS - 1) / DRIFT_END_PARTS;
		struct trend_shift drift = {
			"drift", { from, from + part }, { end - part, end }, from, .sure = true
		};
		if (levels_drift(levels, level, last, &drift.before, &drift.after) &&
		    is_too_bad(trend, drift))
			return drift;
	}
	for (size_t level = first; level < last; level++) {
		struct trend_shift shift = trend_shift(levels, level, last);
		if (!is_too_bad(trend, shift))
			continue;
		shift.sure = levels_differ(levels, level, last);
		bool is_milder =
			worst.kind && trend->figure->sign * (shift.before - worst.before) > 0;
		if (shift.sure == worst.sure ? is_milder : worst.sure)
			continue;
		/* It has been too bad since the earliest change after which every level is. */
		for (size_t since = last;
		     since > level && is_too_bad(trend, trend_shift(levels, level, since)); since--)
			shift.at = levels->starts[since];
		worst = shift;
	}
	return worst;
}

struct trend *trend_new(const struct judge *judge, const struct figure *figure,
                        const struct history *history, const double *values)
{
	struct trend *trend = xmalloc(sizeof *trend);
	*trend = (struct trend){ judge, figure, history, history->points.items,
		                 .count = history->points.count };
	levels_find(&trend->levels, values, trend->count);
	for (size_t i = 0; i < trend->count; i++)
		trend->usable += isnan(values[i]) ? 0 : 1;
	if (trend->usable)
		trend->worsening = find_worsening(trend, trend->levels.last);
	return trend;
}

/* As in "from 200 ms to 220 ms (+10.0%)". */
static struct phrase shift_in_words(const struct trend *trend, struct trend_shift shift)
{
	double percent = trend_percent(shift);
	return phrase("from %.50s to %.50s%s",
	              quantity(trend->figure, shift.before, shift.after).text,
	              quantity(trend->figure, shift.after, shift.before).text,
	              fabs(percent) < 1e6 ? phrase(" (%+.1f%%)", percent).text : "");
}

static struct ruling rule_worse(const struct trend *trend, struct trend_shift shift)
{
	const struct history_point *point = &trend->points[shift.at];
	const char *version = point->conditions.of[CONDITION_VERSION];
	bool tells_version = version && (point->key >= 0 || strcmp(version, point->name) != 0);
	struct ruling ruling = ruling_fail(
		"%s %s %.159s%s, %s", trend->figure->words,
		strcmp(shift.kind, "drift") == 0 ? "has drifted for the worse since"
						 : "got worse at",
		point->name, tells_version ? phrase(" (version %.80s)", version).text : "",
		shift_in_words(trend, shift).text);
	ruling.next = phrase("mend it, or accept it with --since %.100s",
	                     trend->points[shift.new.from].name);
	return ruling;
}

/* The lab hides what the build did, if its change was for the worse or came after a regression. */
static struct ruling rule_lab(const struct trend *trend)
{
	const char *name = trend->figure->words;
	for (size_t level = trend->levels.last; level > 0; level--) {
		static const char *const words[LAB_COUNT] = { "preset", "OS build", "phone" };
		unsigned changes = trend_lab_changes(trend, level);
		struct phrase list = { "" };
		if (changes == 0)
			continue;
		for (unsigned c = 0; c < LAB_COUNT; c++)
			if (changes >> c & 1)
				phrase_add(&list, " and ", words[c]);
		struct trend_shift step = trend_shift(&trend->levels, level - 1, level);
		const char *at = trend->points[step.at].name;
		struct phrase next = phrase(LAB_ADVICE, at);
		if (trend->figure->sign * (step.after - step.before) > 0)
			return ruling_advise(UNLIKE_SIDES, next.text,
			                     "%s got worse at %.159s, %s, when the %s changed too",
			                     name, at, shift_in_words(trend, step).text, list.text);
		struct trend_shift hidden = find_worsening(trend, level - 1);
		if (hidden.kind)
			return ruling_advise(
				UNLIKE_SIDES, next.text,
				"%s got worse at %.159s, %s, and the %s changed at %.159s", name,
				trend->points[hidden.at].name, shift_in_words(trend, hidden).text,
				list.text, at);
	}
	return ruling_pass("%s is not over %g%% worse than at any earlier level", name,
	                   trend->judge->options.threshold);
}

struct ruling trend_rule_no_point(const char *since)
{
	return ruling_advise(NOT_MEASURED,
	                     "give a day, as 2026-12-01, or a value of the last key of --by",
	                     "no point is at --since %s", since);
}

/* What withholds the pass of a trend that has enough points, and no sure worsening. */
static struct ruling rule_latest(const struct trend *trend, struct ruling pass)
{
	const struct stats_options *options = &trend->judge->options;
	const struct history *history = trend->history;
	struct trend_shift shift = trend->worsening;
	size_t far = 0;
	if (shift.kind == NULL) {
		far = level_far_points(&trend->levels, trend->figure->sign,
		                       options->threshold / 100, &shift.before, &shift.after);
		shift.at = trend->count - 1;
	}
	for (size_t i = 1; i < far; i++)
		shift.at = neighbour(trend, shift.at, false);
	if (shift.kind || far)
		return ruling_unsure(UNCONFIRMED, "%s went %s at %.159s, which may be %s",
		                     trend->figure->words, shift_in_words(trend, shift).text,
		                     trend->points[shift.at].name,
		                     far == 1 ? "one bad point" : "chance");
	if (history->days_missed > 0)
		return ruling_advise(
			NOT_MEASURED,
			"see why it is no longer measured, or accept it with a later --since",
			"its latest point, %.159s, is %.0f days behind the rest of the input",
			trend->points[trend->count - 1].name, history->days_missed);
	if (history->unplaced)
		return ruling_advise(NOT_MEASURED, "give --by a key that every run has",
		                     "%zu runs have no %s, and may be the latest",
		                     history->unplaced, options->axis ? options->axis : "hostTime");
	return pass;
}

static struct ruling rule_levels(const struct trend *trend)
{
	const char *since = trend->judge->options.since, *label = trend->figure->label;
	size_t latest = trend->count - 1;
	if (trend->count == 0 && since)
		return trend_rule_no_point(since);
	if (trend->usable == 0)
		return ruling_unsure(NOT_MEASURED, "no point has a usable %s", label);
	if (trend->worsening.sure)
		return rule_worse(trend, trend->worsening);
	if (isnan(trend->levels.points[latest]) && trend->points[latest].had_unlike)
		return ruling_advise(UNLIKE_SIDES, HEAT_ADVICE,
		                     "the latest point, %.159s, was measured in another thermal "
		                     "state than usual",
		                     trend->points[latest].name);
	/* A level that looks fine says nothing of a build that no longer gives values. */
	if (isnan(trend->levels.points[latest]))
		return ruling_unsure(NOT_MEASURED, "no run of the latest point has a usable %s",
		                     label);
	const char *pool = "add points on this phone, or pool the phones with --allow phone";
	if (trend->usable < MIN_TREND_POINTS)
		return ruling_advise(
			TOO_FEW_POINTS, trend->history->only.of[CONDITION_PHONE] ? pool : NULL,
			"finding a change takes %d points, and there %s only %zu", MIN_TREND_POINTS,
			trend->usable == 1 ? "is" : "are", trend->usable);
	struct ruling ruling = rule_lab(trend);
	return ruling.verdict == VERDICT_PASS ? rule_latest(trend, ruling) : ruling;
}

/* Whether these other values of the points, which it frees, are a regression. */
static bool is_worse_with(const struct trend *trend, double *taken)
{
	AUTO_FREE double *values = taken;
	if (memcmp(values, trend->levels.points, trend->count * sizeof *values) == 0)
		return trend->worsening.sure;
	AUTO_FREE struct trend *other =
		trend_new(trend->judge, trend->figure, trend->history, values);
	return other->worsening.sure;
}

static double median_around(const struct trend *trend, size_t point, bool after)
{
	size_t room = after ? trend->count - point : point;
	size_t count = room < MIN_TREND_POINTS ? room : MIN_TREND_POINTS;
	return quantile_median(trend->levels.points + (after ? point : point - count), count);
}

/*
 * A new array of the points, less each small step for the worse that came with a change of the
 * lab. Such steps are too small to be found or placed, and yet add up. The last is at *latest.
 */
static double *without_lab(const struct trend *trend, size_t *latest)
{
	double *values = xcalloc(trend->count, sizeof *values), steps = 0;
	for (size_t i = 0; i < trend->count; i++) {
		double before = median_around(trend, i, false);
		double step =
			new_conditions(trend, 0, i, i) ? median_around(trend, i, true) - before : 0;
		if (trend->figure->sign * step > 0 && fabs(step) < MAX_SMALL_STEP * fabs(before)) {
			steps += step;
			*latest = i;
		}
		values[i] = trend->levels.points[i] - steps;
	}
	return values;
}

static bool is_worse_at(const struct trend *trend, double share, bool with_partial)
{
	return is_worse_with(trend, history_quantiles(trend->history, trend->figure->column,
	                                              with_partial, share));
}

/* A pass or a regression must also hold where the points are taken in another fair way. */
static struct ruling rule_again(const struct trend *trend, struct ruling ruling)
{
	const struct figure *figure = trend->figure;
	bool is_sum = figure->is_metric && figure->statistic == STAT_SUM;
	bool passes = ruling.verdict == VERDICT_PASS, fails = ruling.verdict == VERDICT_REGRESSION;
	size_t change = 0;
	/* Slow runs are the likeliest to be partial, and a sum lacks whatever was lost. */
	if (passes && is_worse_at(trend, 0.5, true)) {
		if (figure->statistic == STAT_SLOPE)
			return ruling_unsure(NO_STEADY_SLOPE,
			                     "%s got worse in a part of each capture",
			                     figure->words);
		return ruling_unsure(UNEQUAL_LOSS, "%s got worse only %s", figure->words,
		                     is_sum ? "for each second that was measured"
		                            : "once the partial values count");
	}
	if (fails && is_sum && !is_worse_at(trend, 0.5, true))
		return ruling_unsure(UNEQUAL_LOSS,
		                     "%s got worse only because more time was measured",
		                     figure->words);
	if (passes && is_worse_at(trend, 0.5 + figure->sign * TAIL_PAST_MEDIAN, false))
		return ruling_unsure(SLOW_TAIL,
		                     "%s is steady, but the worst runs of each point got worse",
		                     figure->words);
	if (fails && !is_worse_with(trend, without_lab(trend, &change)))
		return ruling_advise(
			UNLIKE_SIDES, phrase(LAB_ADVICE, trend->points[change].name).text,
			"%.400s, but partly when the preset, OS build or phone changed",
			ruling.message);
	return ruling;
}

/* The runs of a point, with all that have no value as failed. */
static struct run_counts count_lost(const struct trend *trend, size_t point)
{
	struct run_counts counts = history_count(trend->history, point, trend->figure->column);
	if (counts.runs - counts.usable > counts.failed)
		counts.failed = counts.runs - counts.usable;
	return counts;
}

/* The runs that speak for the present: from the latest point, or where lost runs became common. */
static size_t first_of_latest(const struct trend *trend)
{
	struct run_counts all = { 0 }, new = { 0 };
	size_t first = trend->count - 1;
	double least = RANK_ALPHA / (double)trend->count;
	if (trend->count == 0 || count_lost(trend, first).failed == 0)
		return first;
	for (size_t i = 0; i < trend->count; i++) {
		all.runs += trend->points[i].runs.count;
		all.failed += count_lost(trend, i).failed;
	}
	for (size_t i = first; i > 0; i--) {
		new.runs += trend->points[i].runs.count;
		new.failed += count_lost(trend, i).failed;
		double p = failed_runs_p(
			(struct run_counts){ all.runs - new.runs, 0, all.failed - new.failed },
			new);
		if (p < least) {
			least = p;
			first = i;
		}
	}
	return first;
}

struct ruling trend_rule(const struct trend *trend)
{
	struct basis basis = judge_basis(trend->judge, trend->figure);
	size_t first = first_of_latest(trend);
	basis.is_trend = true;
	basis.is_of_one_point = first + 1 == trend->count;
	for (size_t i = 0; i < trend->count; i++)
		for (size_t k = 0; k < trend->points[i].runs.count; k++)
			basis_add(&basis, i < first ? SIDE_OLD : SIDE_NEW, trend->history->runs,
			          trend->points[i].runs.items[k]);
	return basis_rule(&basis, rule_again(trend, rule_levels(trend)));
}
