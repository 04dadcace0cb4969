/* How the sides of a comparison differ, the verdict, and its record. */
#include <math.h>

#include "extras/kdt-stats/judge.h"
#include "extras/kdt-stats/math/inference.h"

/* ((1.96 + 0.84) / 1.96)^2: from an even chance of an answer to four in five. */
#define POWER_FACTOR 2.04
#define MIN_TESTABLE 4.0    /* with three runs a side, p cannot fall below 0.1 */
#define MAX_RUNS_NEEDED 200 /* over an hour on a phone, in which it drifts by more */
#define STALL_FACTOR 5      /* over the slowest old launch: no noise, and as good as a hang */

enum {
	OUTLIER_ONE_IN = 10 /* old runs, at most, that may hide a slow tail */
};

/* The rounds of kdt ab. { 0 } stands for runs that were not made in rounds. */
struct ab_plan {
	unsigned rounds;
	bool is_last;    /* no more rounds were planned */
	bool is_partial; /* the runs stop inside a round */
};

/* In one column. What cannot be known is NaN. */
struct difference {
	const char *column;
	const struct runs *runs[2];
	struct run_counts sides[2];
	double medians[2];
	struct ab_plan plan;
	struct estimate shift, percent;
	double p, corrected;
};

/* The new runs that are worse than a limit, which is past the old ones by the threshold. */
struct slow_tail {
	size_t count;
	double limit, p;
};

/* For one figure of --on. */
struct evidence {
	const struct figure *figure;
	struct basis basis;
	struct difference difference;
	struct slow_tail tail;      /* past the worst old run */
	double tail_corrected;      /* its p */
	struct slow_tail strongest; /* also past old outliers, and with partial values */
	size_t stalls;              /* new launches past STALL_FACTOR */
	double partial_percent;     /* the shift with partial values; above 0 is worse */
};

static bool is_in_rounds(const struct group *group, const char *build, unsigned rounds)
{
	/* The differences are held in memory, so it must not have far more runs than kdt ab makes.
	 */
	return !group->outside_rounds && group->last_round.count == rounds &&
	       group->set.launches.count + group->set.passes.count <= 4 * ROUNDS_MAX_RUNS &&
	       field_is(group->id.by, ROUNDS_BUILD_KEY, build);
}

static struct ab_plan plan_of(const struct group *old, const struct group *new)
{
	unsigned rounds = old && new ? old->last_round.count : 0;
	if (!rounds || !is_in_rounds(old, ROUNDS_OLD, rounds) ||
	    !is_in_rounds(new, ROUNDS_NEW, rounds))
		return (struct ab_plan){ 0 };
	/* A round begins and ends with the old build. */
	bool whole = old->last_round.ends && old->last_round.number == new->last_round.number;
	return (struct ab_plan){ rounds, whole && old->last_round.number == rounds, !whole };
}

/* The values in one round, or with 0 in all, times `sign`. The caller frees them. */
static struct sorted values_of(const struct difference *d, enum side side, unsigned round,
                               double sign, bool with_partial)
{
	const struct runs *runs = d->runs[side];
	double *values = runs_values(runs, d->column, with_partial);
	size_t count = 0;
	for (size_t i = 0; runs && i < runs->count; i++)
		if (!isnan(values[i]) && (round == 0 || runs->items[i].point == round))
			values[count++] = sign * values[i];
	quantile_sort(values, count);
	return (struct sorted){ values, count };
}

/* Of the old median. */
static double as_percent(double shift, struct sorted old)
{
	double base = fabs(quantile(old.values, old.count, 0.5));
	return base > 0 ? figure_places(shift * (100 / base)) : NAN;
}

static struct difference difference_of(struct pair pair, const char *column, bool is_metric)
{
	struct difference d = { column,
		                .plan = plan_of(pair.sides[SIDE_OLD], pair.sides[SIDE_NEW]) };
	struct sorted values[2][1 + ROUNDS_MAX]; /* all, and then by round */
	for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
		d.runs[side] = group_runs(pair.sides[side], is_metric);
		d.sides[side] = runs_count(d.runs[side], column);
		for (unsigned round = 0; round <= d.plan.rounds; round++)
			values[side][round] = values_of(&d, side, round, 1, false);
		d.medians[side] = quantile(values[side]->values, values[side]->count, 0.5);
	}
	const struct sorted *old = values[SIDE_OLD], *new = values[SIDE_NEW];
	struct shift_test test = d.plan.rounds ? test_in_rounds(old + 1, new + 1, d.plan.rounds)
	                                       : test_shift(*old, *new);
	d.shift = test.shift;
	d.percent =
		(struct estimate){ as_percent(d.shift.value, *old), as_percent(d.shift.low, *old),
		                   as_percent(d.shift.high, *old) };
	d.p = d.corrected = figure_digits(test.p);
	for (unsigned round = 0; round <= d.plan.rounds; round++) {
		free(old[round].values);
		free(new[round].values);
	}
	return d;
}

/* Past the worst old run, once that many have been set aside as the old side's own tail. */
static struct slow_tail tail_past(struct sorted old, struct sorted new, size_t aside,
                                  double threshold)
{
	double worst = old.values[old.count - 1 - aside];
	double limit = fmax(worst, figure_places(worst + fabs(worst) * threshold / 100));
	size_t count = new.count - quantile_rank(new.values, new.count, limit, true);
	return (struct slow_tail){ count, limit,
		                   figure_digits(tail_fisher(aside, old.count, count, new.count)) };
}

/* A run that became much worse may have lost records for it, so partial values are tried too. */
static void weigh_tail(struct evidence *e, bool with_partial, double threshold)
{
	AUTO_FREE struct sorted old =
		values_of(&e->difference, SIDE_OLD, 0, e->figure->sign, with_partial);
	AUTO_FREE struct sorted new =
		values_of(&e->difference, SIDE_NEW, 0, e->figure->sign, with_partial);
	if (with_partial)
		e->partial_percent = as_percent(median_difference(old, new), old);
	else if (old.count && new.count)
		e->tail = e->strongest = tail_past(old, new, 0, threshold);
	if (old.count && (e->figure->is_total || e->figure->mark))
		e->stalls =
			new.count - quantile_rank(new.values, new.count,
		                                  STALL_FACTOR * old.values[old.count - 1], true);
	/* Doubling, so that many runs do not mean many chances of a false alarm. */
	for (size_t aside = 0; !isnan(e->tail.p) && aside <= old.count / OUTLIER_ONE_IN;
	     aside += aside ? aside : 1) {
		struct slow_tail other = tail_past(old, new, aside, threshold);
		if (other.p < e->strongest.p)
			e->strongest = other;
	}
}

/* Fills in all but their figures and bases, with Holm's correction for their number. */
static void weigh(struct evidence *all, size_t count, struct pair pair, double threshold)
{
	AUTO_FREE double *shifts = xcalloc(count, sizeof *shifts);
	AUTO_FREE double *tails = xcalloc(count, sizeof *tails);
	for (size_t i = 0; i < count; i++) {
		struct evidence *e = &all[i];
		const struct difference *d = &e->difference;
		e->difference = difference_of(pair, e->figure->column, e->figure->is_metric);
		e->tail.p = e->strongest.p = e->partial_percent = NAN;
		weigh_tail(e, false, threshold);
		if (!isnan(e->tail.p) && (columns_find(&d->runs[SIDE_OLD]->partial, d->column) ||
		                          columns_find(&d->runs[SIDE_NEW]->partial, d->column)))
			weigh_tail(e, true, threshold);
		shifts[i] = d->p;
		tails[i] = adjust_for_rounds(e->tail.p, d->plan.rounds);
	}
	rank_holm(shifts, count);
	rank_holm(tails, count);
	for (size_t i = 0; i < count; i++) {
		all[i].difference.corrected = figure_digits(shifts[i]);
		all[i].tail_corrected = figure_digits(tails[i]);
	}
}

/*
 * The usable runs a side at which the interval, which narrows with their square root, would clear
 * the threshold or exclude zero, if the shift and the noise stay as they are.
 */
static double usable_needed(const struct stats_options *options, const struct run_counts sides[2],
                            const struct estimate *shift)
{
	double m = (double)sides[SIDE_OLD].usable, n = (double)sides[SIDE_NEW].usable;
	double least = fmax(fmax((double)options->min_runs, MIN_TESTABLE), fmin(m, n) + 1);
	if (shift == NULL)
		return least;
	double ratio = shift->value > options->threshold
	                       ? (shift->value - shift->low) / shift->value
	                       : (shift->high - shift->value) / (options->threshold - shift->value);
	double needed = 2 * m * n / (m + n) * ratio * ratio * POWER_FACTOR;
	return isnan(needed) ? INFINITY : fmax(least, needed);
}

/* `worsening` is in percent. With none, the answer is the least that can give a verdict. */
static struct ruling advise_runs(struct ruling ruling, const struct stats_options *options,
                                 const struct run_counts sides[2], const struct estimate *worsening)
{
	double usable = usable_needed(options, sides, worsening), needed = 0;
	/* Runs will go on being lost at the same rate, and the side that loses more decides. */
	for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++)
		needed = fmax(needed,
		              ceil(usable * (double)sides[side].runs / (double)sides[side].usable));
	needed = fmax(needed, ceil(usable));
	if (sides[SIDE_OLD].usable == 0 || sides[SIDE_NEW].usable == 0) {
		ruling.next = phrase("find out why a side has no usable run, as more may not help");
	} else if (needed > MAX_RUNS_NEEDED && worsening) {
		ruling.next = phrase("more runs are unlikely to settle it; steady the phone, or "
		                     "choose another --threshold");
	} else {
		ruling.runs_needed = needed;
		ruling.next = phrase("about %.0f runs a side would settle it", needed);
	}
	return ruling;
}

/* A pass whose message says how the figure moved, for the other messages to begin with. */
static struct ruling tell_shift(const struct figure *figure, const struct difference *d)
{
	double old = d->medians[SIDE_OLD], new = d->medians[SIDE_NEW];
	struct phrase size = { "" };
	if (!isnan(d->percent.low))
		size = phrase("%+.1f%%, 95%% interval %+.1f%% to %+.1f%%, ", d->percent.value,
		              d->percent.low, d->percent.high);
	else if (!isnan(d->percent.value))
		size = phrase("%+.1f%%, ", d->percent.value);
	return ruling_pass("%.100s went from %.40s to %.40s (%sp %.2g)", figure->words,
	                   quantity(figure, old, old).text, quantity(figure, new, new).text,
	                   size.text, d->corrected);
}

static struct ruling rule_tail(const struct evidence *e, double threshold)
{
	bool sure = e->tail_corrected < RANK_ALPHA, plain = sure || e->strongest.p == e->tail.p;
	/* A launch has one value, and so no statistic. */
	const char *words = e->figure->words + (e->figure->is_metric ? 0 : strlen("median "));
	return ruling_of(
		sure ? VERDICT_REGRESSION : VERDICT_INCONCLUSIVE, VERDICT_REASON_SLOW_TAIL, NULL,
		"in %zu of %zu new runs the %s is over %g%% worse than in %sany old run (p %.2g)",
		plain ? e->tail.count : e->strongest.count, e->difference.sides[SIDE_NEW].runs,
		words, threshold, plain ? "" : "nearly ",
		sure ? e->tail_corrected : e->strongest.p);
}

static struct ruling rule_partial(const struct evidence *e, const char *moved)
{
	return ruling_unsure(UNEQUAL_LOSS, "%s, but is %+.1f%% worse once %s", moved,
	                     e->partial_percent,
	                     e->figure->is_metric ? "every second counts" : "partial values count");
}

static struct ruling rule_values(const struct stats_options *options, const struct evidence *e)
{
	const struct difference *d = &e->difference;
	struct ruling told = tell_shift(e->figure, d);
	const char *moved = told.message;
	double threshold = options->threshold;
	/* Any share of an old median of 0 is 0, so there the shift itself is held to that. */
	bool from_zero = isnan(d->percent.value);
	struct estimate worse = from_zero ? d->shift : d->percent;
	if (e->figure->sign < 0)
		worse = (struct estimate){ -worse.value, -worse.high, -worse.low };
	/* An estimate that ends an experiment early is likely too high, so its whole interval must
	 * do. */
	double least = d->plan.rounds && !d->plan.is_last ? worse.low : worse.value;
	bool is_sure = d->corrected < RANK_ALPHA, has_tail = e->strongest.p < SUSPECT_ALPHA;
	bool is_within = from_zero ? worse.high <= 0 : worse.high < threshold;
	/* A sum also seems to grow when it is the old side that lost time. */
	if (e->figure->is_metric && !from_zero && worse.value > threshold &&
	    e->partial_percent <= threshold)
		return rule_partial(e, moved);
	if (is_sure && least > (from_zero ? 0 : threshold))
		return ruling_fail("%s, worse by over the %g%% threshold", moved, threshold);
	if (e->tail_corrected < RANK_ALPHA)
		return rule_tail(e, threshold);
	if (!is_within) {
		struct ruling wide = ruling_unsure(
			WIDE_INTERVAL, "%s, which may or may not be within the %g%% threshold",
			moved, threshold);
		return advise_runs(has_tail ? rule_tail(e, threshold) : wide, options, d->sides,
		                   isnan(d->percent.low) ? NULL : &worse);
	}
	if (e->partial_percent > threshold)
		return rule_partial(e, moved);
	if (has_tail)
		return rule_tail(e, threshold);
	if (e->stalls)
		return ruling_unsure(
			SLOW_TAIL,
			"%s, but %zu of %zu new runs took over %d times as long as any old run",
			moved, e->stalls, d->sides[SIDE_NEW].runs, STALL_FACTOR);
	if (d->plan.is_partial)
		return ruling_advise(BROKEN_CAPTURE, "run it again, to its end",
		                     "kdt ab stopped inside a round; so far the %s", moved);
	if (is_sure && !from_zero && worse.value < -threshold)
		return ruling_pass("%s, which is better", moved);
	return ruling_pass("%s, within the %g%% threshold", moved, threshold);
}

/* On the figures alone. */
static struct ruling rule_evidence(const struct stats_options *options, const struct evidence *e)
{
	const struct figure *figure = e->figure;
	struct run_counts old = e->difference.sides[SIDE_OLD], new = e->difference.sides[SIDE_NEW];
	if (!figure->is_total && old.usable + new.usable == 0)
		return ruling_unsure(NOT_MEASURED, "no run has a usable %s", figure->label);
	if (new.runs == 0)
		return ruling_unsure(NO_RUNS, "there is no new run to judge");
	if (old.runs == 0)
		return ruling_unsure(NO_BASELINE, "there is no old run to compare with");
	if (figure->from_until && (old.usable == 0 || new.usable == 0))
		return ruling_advise(NOT_MEASURED,
		                     "record both sides with the same --until, or give --on total",
		                     "no %s run has the mark %s, which launches waited for",
		                     old.usable ? "new" : "old", figure->mark);
	/* So few runs say nothing about how many more the noise will ask for. */
	if (old.usable < options->min_runs || new.usable < options->min_runs) {
		struct ruling few = ruling_unsure(
			TOO_FEW_RUNS,
			"%zu old and %zu new runs are usable, and each side needs %zu", old.usable,
			new.usable, options->min_runs);
		return advise_runs(few, options, e->difference.sides, NULL);
	}
	if (isnan(e->difference.percent.value) && !figure->is_metric)
		return ruling_unsure(NO_BASELINE,
		                     "the old median is 0 ms, so there is no percentage");
	return rule_values(options, e);
}

static const char *method_of(const struct difference *d)
{
	if (d->plan.rounds)
		return "sequential";
	return rank_is_exact(d->sides[SIDE_OLD].usable, d->sides[SIDE_NEW].usable) ? "exact"
	                                                                           : "normal";
}

/* With `evidence`, it has a slow tail. */
static json_t *difference_json(const struct difference *d, const struct evidence *e)
{
	bool in_ms = e == NULL || figure_is_in(e->figure, "ms");
	struct estimate ms = in_ms ? d->shift : (struct estimate){ NAN, NAN, NAN };
	json_t *tail = NULL;
	if (e && !isnan(e->tail.p))
		tail = json_pack("{so so so}", "count", record_u64(e->tail.count), "limit",
		                 figure_json(e->figure->sign * e->tail.limit), "p",
		                 figure_chance(e->tail_corrected));
	return json_pack("{so so so so so so ss? so? so so}", "shiftMs", figure_json(ms.value),
	                 "shiftPercent", figure_json(d->percent.value), "ci95Ms",
	                 figure_pair(ms.low, ms.high), "ci95Percent",
	                 figure_pair(d->percent.low, d->percent.high), "p",
	                 figure_chance(d->corrected), "pUncorrected", figure_chance(d->p), "method",
	                 isnan(d->p) ? NULL : method_of(d), "slowTail", tail, "old",
	                 runs_distribution(d->runs[SIDE_OLD], d->column, in_ms), "new",
	                 runs_distribution(d->runs[SIDE_NEW], d->column, in_ms));
}

/* The worst of the verdicts on each figure, which are added to `on`. It frees the bases. */
static struct ruling rule_all(const struct stats_options *options, struct evidence *all,
                              size_t count, json_t *on)
{
	struct ruling worst = { 0 };
	array_foreach(struct evidence, e, all, count) {
		const struct difference *d = &e->difference;
		struct ruling ruling = basis_rule(&e->basis, rule_evidence(options, e));
		if (e == all || verdict_is_worse(ruling.verdict, worst.verdict))
			worst = ruling;
		json_t *json = ruling_add(figure_add_name(json_object(), e->figure), &ruling);
		record_add(json, "{so so}", "shift", figure_json(d->shift.value), "ci95",
		           figure_pair(d->shift.low, d->shift.high));
		json_object_update_new(json, difference_json(d, e));
		json_array_append_new(on, json);
	}
	return worst;
}

/*
 * The suspect is the phase that gained the most time, of those that surely gained any. A few runs
 * can show a regression and yet be too few for Holm's correction, and the plain p must then do.
 */
static void add_phases(json_t *comparison, struct pair pair, bool regression)
{
	struct difference all[PHASE_COUNT];
	double corrected[PHASE_COUNT], most = 0;
	const char *suspect = NULL;
	json_t *phases = json_object();
	for (int i = 0; i < PHASE_COUNT; i++) {
		all[i] = difference_of(pair, phase_info[i].key, false);
		corrected[i] = all[i].p;
	}
	rank_holm(corrected, PHASE_COUNT);
	array_foreach(struct difference, d, all, PHASE_COUNT) {
		d->corrected = corrected[d - all];
		json_object_set_new(phases, d->column, difference_json(d, NULL));
		if ((regression ? d->p : d->corrected) < RANK_ALPHA && d->shift.value > most) {
			most = d->shift.value;
			suspect = d->column;
		}
	}
	record_add(comparison, "{ss? so}", "suspect", suspect, "phases", phases);
}

static json_t *marks_json(struct pair pair)
{
	json_t *marks = json_object();
	for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
		const struct runs *launches = group_runs(pair.sides[side], false);
		for (size_t i = 0; launches && i < launches->usable.count; i++) {
			const char *column = launches->usable.items[i].name,
				   *mark = name_of_mark(column);
			if (mark == NULL || json_object_get(marks, mark))
				continue;
			struct difference d = difference_of(pair, column, false);
			json_object_set_new(marks, mark, difference_json(&d, NULL));
		}
	}
	return marks;
}

/* The latest runs with a profile that have a total, or for metrics a value of any figure. */
static struct blame_side runs_to_blame(struct group *group, bool of_metrics)
{
	const struct runs *runs = group_runs(group, of_metrics);
	struct blame_side side = { 0 };
	for (size_t i = runs ? runs->count : 0, room = BLAME_MAX_RUNS; room && i-- > 0;) {
		bool is_usable = !isnan(column_at(runs_column(runs, NAME_TOTAL), i));
		for (size_t k = 0; of_metrics && k < runs->usable.count; k++)
			is_usable |= !isnan(column_at(&runs->usable.items[k], i));
		if (is_usable && runs->items[i].profile)
			side.runs[--room] = runs->items[i].profile;
	}
	return side;
}

static bool add_blame(json_t *comparison, const struct profiles *profiles, struct pair pair,
                      bool of_metrics)
{
	return blame_between(comparison, profiles, runs_to_blame(pair.sides[SIDE_OLD], of_metrics),
	                     runs_to_blame(pair.sides[SIDE_NEW], of_metrics));
}

static json_t *heading(const struct stats_options *options, struct pair pair, const json_t *shared,
                       const struct run_counts counts[2])
{
	json_t *record = json_pack("{ss}", "type", record_name(RECORD_COMPARISON));
	group_subject(record, pair.sides[pair.sides[SIDE_NEW] ? SIDE_NEW : SIDE_OLD]);
	json_object_del(json_object_get(record, "by"), options->key);
	record_add(record, "{so so so so}", "app", field_ref(shared, "app"), "process",
	           field_ref(shared, "process"), "scene",
	           record_text(options->on_metric ? options->scene : NULL), "key",
	           record_text(options->key));
	for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
		const struct group *group = pair.sides[side];
		json_t *json = json_pack(
			"{so so so so sO? so}", "name", record_text(options->titles[side]), "runs",
			record_u64(counts[side].runs), "usable", record_u64(counts[side].usable),
			"failed", record_u64(counts[side].failed), "model",
			group ? group->id.model : NULL, "version",
			field_ref(group ? group->set.shared : NULL, "version"));
		json_object_set_new(record, side == SIDE_OLD ? "old" : "new", json);
	}
	return record;
}

/* Fills an array that has room for all of --on, and returns how many the pair rests on. */
static size_t gather(const struct judge *judge, struct pair pair, struct evidence *all)
{
	struct group *old = pair.sides[SIDE_OLD], *new = pair.sides[SIDE_NEW];
	size_t count = 0;
	if (old && new) {
		run_set_settle(&old->set, &new->set);
		run_set_settle(&new->set, &old->set);
	}
	list_foreach(const struct figure, figure, &judge->options.on) {
		if (!group_rests_on(old, figure) && !group_rests_on(new, figure))
			continue;
		all[count] = (struct evidence){ figure, .basis = judge_basis(judge, figure) };
		basis_add_group(&all[count].basis, SIDE_OLD, old);
		basis_add_group(&all[count++].basis, SIDE_NEW, new);
	}
	/* Only now, since a run that is left out for its heat still counts if it crashed. */
	pair_match(pair, &judge->options);
	weigh(all, count, pair, judge->options.threshold);
	return count;
}

static void write_comparison(struct judge *judge, struct pair pair)
{
	const struct stats_options *options = &judge->options;
	const struct group *old = pair.sides[SIDE_OLD], *new = pair.sides[SIDE_NEW];
	AUTO_FREE struct evidence *all = xcalloc(options->on.count, sizeof *all);
	size_t count = gather(judge, pair, all);
	struct difference total =
		options->on_given ? difference_of(pair, NAME_TOTAL, false) : all->difference;
	bool has_launches = total.sides[SIDE_OLD].runs + total.sides[SIDE_NEW].runs > 0;
	json_auto_t *on = json_array();
	struct ruling ruling = rule_all(options, all, count, on);
	if (!has_launches && !options->on_given && judge->metrics.tracks.count)
		ruling.next =
			phrase("there are metrics and no launches, so name one, as in --on %.80s",
		               judge->metrics.tracks.items[0]->metric);
	if (ruling.reason == VERDICT_REASON_NO_RUNS && new != NULL &&new->on_both_sides)
		ruling = ruling_advise(
			NO_RUNS, "record each side by itself, even to compare a build with itself",
			"the new side has only copies of old runs, which say nothing of the new "
			"build");

	json_auto_t *shared = run_set_agreement(old ? &old->set : NULL, new ? &new->set : NULL);
	json_t *record =
		heading(options, pair, shared, has_launches ? total.sides : all->difference.sides);
	record_add(ruling_add(record, &ruling), "{so sf so so sO? so so}", "runsNeeded",
	           figure_json(ruling.runs_needed), "thresholdPercent", options->threshold,
	           "minRuns", record_u64(options->min_runs), "failedP",
	           figure_chance(failed_runs_p(total.sides[SIDE_OLD], total.sides[SIDE_NEW])), "on",
	           options->on_given || count > 1 ? on : NULL, "total",
	           difference_json(&total, options->on_given ? NULL : all), "marks",
	           marks_json(pair));
	add_phases(record, pair, ruling.verdict == VERDICT_REGRESSION && !ruling.reason);
	if (!options->on_metric || !add_blame(record, &judge->profiles, pair, true))
		add_blame(record, &judge->profiles, pair, false);
	json_object_set_new(record, "framework", field_ref(shared, "framework"));

	json_auto_t *subject = old || new ? group_subject(json_object(), new ? new : old) : NULL;
	json_t *warnings = warnings_of_groups(old, new);
	judge_warn(subject, warnings);
	judge_tell(judge, subject, &ruling);
	judge_write(judge, stamp_from(shared, record), warnings);
}

void comparisons_write(struct judge *judge)
{
	const struct stats_options *options = &judge->options;
	AUTO_FREE pair_list pairs = pair_groups(&judge->groups);
	if (pairs.count == 0 && options->key && judge->groups.all.count)
		complain(STATUS_DONE, "no %s has %s=%s or %s=%s; kdt-tap --label sets a label",
		         options->on_metric ? "run" : "launch", options->key,
		         options->values[SIDE_OLD], options->key, options->values[SIDE_NEW]);
	/* A gate with nothing to judge still gets a verdict. */
	if (pairs.count == 0)
		write_comparison(judge, (struct pair){ 0 });
	list_foreach(struct pair, pair, &pairs)
		write_comparison(judge, *pair);
}
