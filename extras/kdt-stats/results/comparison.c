#include "extras/kdt-stats/results/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/engine/runs.h"
#include "common/engine/statistics.h"
#include "common/ndjson/field.h"
#include "extras/kdt-stats/blame/blame.h"
#include "extras/kdt-stats/gate/ruling.h"
#include "extras/kdt-stats/gate/sequential.h"
#include "extras/kdt-stats/math/inference.h"
#include <stdio.h>
#include <string.h>

enum {
	OUTLIER_ONE_IN = 10 /* old runs, at most, that may hide a slow tail */
};

/* What cannot be known is NaN. */
struct difference {
	struct run_counts sides[2];
	double medians[2];
	struct looks looks;
	struct estimate shift, percent;
	double p;
	double corrected; /* p, until the caller corrects it */
};

/* The new runs that are worse than the worst old one by more than the threshold. */
struct slow_tail {
	size_t count;
	double limit, p;
	double corrected; /* p, until the caller corrects it */
	double min_p;     /* the least p, also past old outliers and with partial values */
	size_t min_p_count;
};

struct evidence {
	const struct figure_name *name;
	struct difference difference;
	struct slow_tail tail;
	double partial_percent; /* the shift with partial values; above 0 is worse */
};

/* What turns a shift into a percentage of the old median. */
static double scale_of(struct sorted old)
{
	double base = fabs(quantile(old.values, old.count, 0.5));
	return base > 0 ? 100 / base : NAN;
}

static struct difference difference_of(struct pair pair, const char *series, bool is_metric)
{
	const struct runs *old_runs = pair_runs(pair, SIDE_OLD, is_metric);
	const struct runs *new_runs = pair_runs(pair, SIDE_NEW, is_metric);
	struct sorted old = column_sorted(runs_column(old_runs, series));
	struct sorted new = column_sorted(runs_column(new_runs, series));
	struct looks looks = looks_of(pair);
	double scale = scale_of(old), p = NAN;
	struct estimate shift = looks.planned
	                                ? looks_estimate(looks, old_runs, new_runs, series, &p)
	                                : estimate_shift(old, new);
	if (!looks.planned && old.count && new.count)
		p = rank_test(old, new);
	p = figure_digits(p);
	double medians[2] = { quantile(old.values, old.count, 0.5),
		              quantile(new.values, new.count, 0.5) };
	free(old.values);
	free(new.values);
	return (struct difference){
		.medians = { medians[SIDE_OLD], medians[SIDE_NEW] },
		.sides = { runs_count(old_runs, series), runs_count(new_runs, series) },
		.looks = looks,
		.shift = shift,
		.percent = { figure_places(shift.value * scale), figure_places(shift.low * scale),
		             figure_places(shift.high * scale) },
		.p = p,
		.corrected = p,
	};
}

/* With their signs such that higher is worse. The caller frees them. */
static struct sorted badness(struct pair pair, enum side side, const struct figure_name *name,
                             bool with_partial)
{
	const struct runs *runs = pair_runs(pair, side, name->is_metric);
	size_t count = runs ? runs->count : 0;
	double *values = runs_values(runs, name_column(name), with_partial);
	for (size_t i = 0; name_higher_is_better(name) && i < count; i++)
		values[i] = -values[i];
	struct sorted sorted = quantile_sorted(values, count);
	free(values);
	return sorted;
}

/* Past the worst old run, once that many have been set aside as the old side's own tail. */
static struct slow_tail tail_past(struct sorted old, struct sorted new, size_t aside,
                                  double threshold)
{
	double worst = old.values[old.count - 1 - aside];
	double limit = fmax(worst, figure_places(worst + fabs(worst) * threshold / 100));
	size_t count = new.count - quantile_rank(new.values, new.count, limit, true);
	double p = figure_digits(tail_fisher(aside, old.count, count, new.count));
	return (struct slow_tail){ count, limit, p, p, p, count };
}

static struct slow_tail tail_of(struct sorted old, struct sorted new,
                                const struct figure_name *name, double threshold)
{
	struct slow_tail tail = { 0, NAN, NAN, NAN, NAN, 0 };
	if (old.count && new.count) {
		tail = tail_past(old, new, 0, threshold);
		/* Doubling, so that many runs do not mean many chances of a false alarm. */
		for (size_t aside = 1; aside <= old.count / OUTLIER_ONE_IN; aside *= 2) {
			struct slow_tail other = tail_past(old, new, aside, threshold);
			if (other.p < tail.min_p) {
				tail.min_p = other.p;
				tail.min_p_count = other.count;
			}
		}
	}
	tail.limit *= name_higher_is_better(name) ? -1 : 1;
	return tail;
}

static struct evidence weigh(struct pair pair, const struct figure_name *name, double threshold)
{
	struct evidence evidence = { .name = name,
		                     .difference = difference_of(pair, name_column(name),
		                                                 name->is_metric),
		                     .partial_percent = NAN };
	/* A run that became much worse may have lost records for it, so partial values are tried
	 * too. */
	bool has_partial = false;
	for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
		const struct runs *runs = pair_runs(pair, side, name->is_metric);
		has_partial |= runs && columns_find(&runs->partial, name_column(name));
	}
	for (int partial = 0; partial <= has_partial; partial++) {
		struct sorted old = badness(pair, SIDE_OLD, name, partial);
		struct sorted new = badness(pair, SIDE_NEW, name, partial);
		struct slow_tail tail = tail_of(old, new, name, threshold);
		if (partial)
			evidence.partial_percent =
				figure_places(estimate_shift(old, new).value * scale_of(old));
		else
			evidence.tail = tail;
		if (tail.min_p < evidence.tail.min_p) {
			evidence.tail.min_p = tail.min_p;
			evidence.tail.min_p_count = tail.min_p_count;
		}
		free(old.values);
		free(new.values);
	}
	return evidence;
}

/* A new array for --on, with Holm's correction. What the pair does not rest on has no name. */
static struct evidence *evidence_of(const struct stats_options *options, struct pair pair)
{
	size_t count = options->on_count;
	struct evidence *all = xcalloc(count, sizeof *all);
	double *shifts = xcalloc(2 * count, sizeof *shifts), *tails = shifts + count;
	for (size_t i = 0; i < count; i++) {
		shifts[i] = tails[i] = NAN;
		if (!pair_rests_on(pair, &options->on[i]))
			continue;
		all[i] = weigh(pair, &options->on[i], options->threshold);
		shifts[i] = all[i].difference.p;
		tails[i] = looks_adjust(all[i].difference.looks, all[i].tail.p);
	}
	rank_holm(shifts, count);
	rank_holm(tails, count);
	for (size_t i = 0; i < count; i++) {
		all[i].difference.corrected = figure_digits(shifts[i]);
		all[i].tail.corrected = figure_digits(tails[i]);
	}
	free(shifts);
	return all;
}

/* ((1.96 + 0.84) / 1.96)^2: from an even chance of an answer to four in five. */
#define POWER_FACTOR 2.04
#define MIN_TESTABLE 4.0    /* with three runs a side, p cannot fall below 0.1 */
#define MAX_RUNS_NEEDED 200 /* over an hour on a phone, in which it drifts by more */

/*
 * The usable runs a side at which the interval, which narrows with their square root, would clear
 * the threshold or exclude zero, if the shift and the noise stay as they are.
 */
static double usable_needed(const struct stats_options *options, const struct run_counts sides[2],
                            struct estimate shift)
{
	double m = (double)sides[SIDE_OLD].usable;
	double n = (double)sides[SIDE_NEW].usable;
	double least = fmax(fmax((double)options->min_runs, MIN_TESTABLE), fmin(m, n) + 1);
	if (isnan(shift.low))
		return least;
	double ratio = shift.value > options->threshold
	                       ? (shift.value - shift.low) / shift.value
	                       : (shift.high - shift.value) / (options->threshold - shift.value);
	double needed = 2 * m * n / (m + n) * ratio * ratio * POWER_FACTOR;
	return isnan(needed) ? INFINITY : fmax(least, needed);
}

/* `worsening` is in percent. With no interval, the answer is the least that can give a verdict. */
static struct ruling advice_add(struct ruling ruling, const struct stats_options *options,
                                const struct run_counts sides[2], struct estimate worsening)
{
	double usable = usable_needed(options, sides, worsening), needed = ceil(usable);
	bool all_lost = false;
	/* Runs will go on being lost at the same rate, and the side that loses more decides. */
	for (int side = SIDE_OLD; side <= SIDE_NEW; side++) {
		struct run_counts counts = sides[side];
		all_lost |= counts.runs && !counts.usable;
		if (counts.usable)
			needed = fmax(needed,
			              ceil(usable * (double)counts.runs / (double)counts.usable));
	}
	if (all_lost)
		return ruling_next(ruling,
		                   "find out why a side has no usable run, as more may not help");
	if (needed > MAX_RUNS_NEEDED && !isnan(worsening.low))
		return ruling_next(ruling, "more runs are unlikely to settle it; steady the phone, "
		                           "or choose another --threshold");
	ruling.runs_needed = needed;
	return ruling_next(ruling, "about %.0f runs a side would settle it", needed);
}

/* The shift, with its sign such that above 0 is worse, and how a message tells it. */
struct movement {
	struct estimate worsening;
	double threshold;
	bool is_regression, is_within;
	char text[400];
};

static void tell_movement(struct movement *m, const struct evidence *evidence, const char *unit)
{
	const struct difference *d = &evidence->difference;
	const double *medians = d->medians;
	bool is_slope = evidence->name->statistic == STAT_SLOPE;
	char percent[32] = "", interval[80] = "";
	if (!isnan(d->percent.value))
		snprintf(percent, sizeof percent, "%+.1f%%", d->percent.value);
	if (!isnan(d->percent.low))
		snprintf(interval, sizeof interval, ", 95%% interval %+.1f%% to %+.1f%%",
		         d->percent.low, d->percent.high);
	snprintf(m->text, sizeof m->text, "%.100s went from %.40s to %.40s (%s%s%sp %.2g)",
	         evidence->name->words, quantity(medians[SIDE_OLD], unit, is_slope).text,
	         quantity(medians[SIDE_NEW], unit, is_slope).text, percent, interval,
	         *percent ? ", " : "", d->corrected);
}

static struct movement movement_of(const struct stats_options *options,
                                   const struct evidence *evidence, const char *unit)
{
	const struct difference *d = &evidence->difference;
	/* Any share of an old median of 0 is 0, so there the shift itself is held to that. */
	bool from_zero = isnan(d->percent.value), flip = name_higher_is_better(evidence->name);
	struct estimate e = from_zero ? d->shift : d->percent;
	struct movement m = { .worsening =
		                      flip ? (struct estimate){ -e.value, -e.high, -e.low } : e,
		              .threshold = options->threshold };
	/* An estimate that ends an experiment early is likely too high, so its whole interval must
	 * do. */
	double worse = d->looks.planned && !d->looks.is_last ? m.worsening.low : m.worsening.value;
	m.is_regression = d->corrected < RANK_ALPHA && worse > (from_zero ? 0 : m.threshold);
	m.is_within = from_zero ? m.worsening.high <= 0 : m.worsening.high < m.threshold;
	if (from_zero)
		m.worsening = (struct estimate){ NAN, NAN, NAN };
	tell_movement(&m, evidence, unit);
	return m;
}

/* A launch has one value, and so no statistic. */
static const char *name_of_one_run(const struct figure_name *name)
{
	return name->words + (name->is_metric ? 0 : strlen("median "));
}

static struct ruling judge_tail(const struct stats_options *options,
                                const struct evidence *evidence)
{
	const struct slow_tail *tail = &evidence->tail;
	bool sure = tail->corrected < RANK_ALPHA, plain = sure || tail->min_p == tail->p;
	return ruling_of(sure ? VERDICT_REGRESSION : VERDICT_INCONCLUSIVE, VERDICT_REASON_SLOW_TAIL,
	                 "in %zu of %zu new runs the %s is over %g%% worse than in %s (p %.2g)",
	                 plain ? tail->count : tail->min_p_count,
	                 evidence->difference.sides[SIDE_NEW].runs, name_of_one_run(evidence->name),
	                 options->threshold, plain ? "any old run" : "nearly any old run",
	                 sure ? tail->corrected : tail->min_p);
}

static struct ruling judge_partial(const struct evidence *evidence, const struct movement *m)
{
	return ruling_unsure(UNEQUAL_LOSS, "%s, but is %+.1f%% worse once %s", m->text,
	                     evidence->partial_percent,
	                     evidence->name->is_metric ? "every second counts"
	                                               : "partial values count");
}

static struct ruling judge_values(const struct stats_options *options,
                                  const struct evidence *evidence, const char *unit)
{
	struct movement m = movement_of(options, evidence, unit);
	bool has_tail = evidence->tail.min_p < SUSPECT_ALPHA;
	/* A sum also seems to grow when it is the old side that lost time. */
	if (evidence->name->is_metric && m.worsening.value > m.threshold &&
	    evidence->partial_percent <= m.threshold)
		return judge_partial(evidence, &m);
	if (m.is_regression)
		return ruling_regression(NONE, "%s, worse by over the %g%% threshold", m.text,
		                         m.threshold);
	if (evidence->tail.corrected < RANK_ALPHA)
		return judge_tail(options, evidence);
	if (m.is_within && evidence->partial_percent > m.threshold)
		return judge_partial(evidence, &m);
	if (m.is_within && has_tail)
		return judge_tail(options, evidence);
	if (!m.is_within)
		return advice_add(
			has_tail ? judge_tail(options, evidence)
				 : ruling_unsure(
					   WIDE_INTERVAL,
					   "%s, which may or may not be within the %g%% threshold",
					   m.text, m.threshold),
			options, evidence->difference.sides, m.worsening);
	if (evidence->difference.looks.is_partial)
		return ruling_next(ruling_unsure(BROKEN_CAPTURE,
		                                 "kdt ab stopped inside a round; so far the %s",
		                                 m.text),
		                   "run it again, to its end");
	if (evidence->difference.corrected < RANK_ALPHA && m.worsening.value < -m.threshold)
		return ruling_pass("%s, which is better", m.text);
	return ruling_pass("%s, within the %g%% threshold", m.text, m.threshold);
}

/* On the figures alone. `unit` may be NULL. */
static struct ruling shift_judge(const struct stats_options *options,
                                 const struct evidence *evidence, const char *unit)
{
	const struct run_counts *sides = evidence->difference.sides;
	struct run_counts old = sides[SIDE_OLD], new = sides[SIDE_NEW];
	if (!name_is_total(evidence->name) && old.usable + new.usable == 0)
		return ruling_unsure(NOT_MEASURED, "no run has a usable %s", evidence->name->label);
	if (new.runs == 0)
		return ruling_unsure(NO_RUNS, "there is no new run to judge");
	if (old.runs == 0)
		return ruling_unsure(NO_BASELINE, "there is no old run to compare with");
	if (evidence->name->from_until && (old.usable == 0 || new.usable == 0))
		return ruling_next(
			ruling_unsure(NOT_MEASURED,
		                      "no %s run has the mark %s, which launches waited for",
		                      old.usable ? "new" : "old",
		                      name_of_mark(evidence->name->series)),
			"record both sides with the same --until, or give --on total");
	/* So few runs say nothing about how many more the noise will ask for. */
	if (old.usable < options->min_runs || new.usable < options->min_runs)
		return advice_add(
			ruling_unsure(
				TOO_FEW_RUNS,
				"%zu old and %zu new runs are usable, and each side needs %zu",
				old.usable, new.usable, options->min_runs),
			options, sides, (struct estimate){ NAN, NAN, NAN });
	if (isnan(evidence->difference.percent.value) && !evidence->name->is_metric)
		return ruling_unsure(NO_BASELINE,
		                     "the old median is 0 ms, so there is no percentage");
	return judge_values(options, evidence, unit);
}

static json_t *difference_json(struct pair pair, const char *series, bool is_metric, bool in_ms,
                               const struct difference *d)
{
	bool exact = rank_is_exact(d->sides[SIDE_OLD].usable, d->sides[SIDE_NEW].usable);
	struct estimate ms = in_ms ? d->shift : (struct estimate){ NAN, NAN, NAN };
	return json_pack("{so so so so so so ss? sn so so}", "shiftMs", figure_json(ms.value),
	                 "shiftPercent", figure_json(d->percent.value), "ci95Ms",
	                 figure_pair(ms.low, ms.high), "ci95Percent",
	                 figure_pair(d->percent.low, d->percent.high), "p",
	                 figure_chance(d->corrected), "pUncorrected", figure_chance(d->p), "method",
	                 isnan(d->p)        ? NULL
	                 : d->looks.planned ? "sequential"
	                 : exact            ? "exact"
	                                    : "normal",
	                 "slowTail", "old",
	                 runs_distribution(pair_runs(pair, SIDE_OLD, is_metric), series, in_ms),
	                 "new",
	                 runs_distribution(pair_runs(pair, SIDE_NEW, is_metric), series, in_ms));
}

static json_t *tail_json(const struct slow_tail *tail)
{
	if (isnan(tail->p))
		return json_null();
	return json_pack("{so so so}", "count", record_u64(tail->count), "limit",
	                 figure_json(tail->limit), "p", figure_chance(tail->corrected));
}

static json_t *on_json(const struct judge *judge, struct pair pair, const struct evidence *evidence,
                       const struct ruling *ruling)
{
	const struct figure_name *name = evidence->name;
	const struct difference *d = &evidence->difference;
	json_t *on = ruling_add(judge_add_name(judge, json_object(), name), ruling);
	json_object_set_new(on, "shift", figure_json(d->shift.value));
	json_object_set_new(on, "ci95", figure_pair(d->shift.low, d->shift.high));
	json_object_update_new(on, difference_json(pair, name_column(name), name->is_metric,
	                                           judge_in_ms(judge, name), d));
	json_object_set_new(on, "slowTail", tail_json(&evidence->tail));
	return on;
}

/* The worst of the verdicts on each series, which are added to `on`. It frees the bases. */
static struct ruling judge_all(const struct judge *judge, struct pair pair,
                               const struct evidence *all, struct basis *bases, json_t *on)
{
	struct ruling worst = { 0 };
	for (size_t i = 0; i < judge->options->on_count; i++) {
		if (all[i].name == NULL)
			continue;
		struct ruling ruling =
			basis_rule(&bases[i], shift_judge(judge->options, &all[i],
		                                          judge_unit(judge, all[i].name)));
		if (i == 0 || verdict_is_worse(ruling.verdict, worst.verdict))
			worst = ruling;
		json_array_append_new(on, on_json(judge, pair, &all[i], &ruling));
	}
	free(bases);
	return worst;
}

/* A new array, with an element for each of --on. */
static struct basis *bases_of(const struct judge *judge, struct pair pair)
{
	const struct stats_options *options = judge->options;
	struct basis *bases = xcalloc(options->on_count, sizeof *bases);
	for (size_t i = 0; i < options->on_count; i++) {
		bases[i] = judge_basis(judge, &options->on[i]);
		for (enum side side = SIDE_OLD;
		     pair_rests_on(pair, &options->on[i]) && side <= SIDE_NEW; side++)
			basis_add_group(&bases[i], side, pair.sides[side]);
	}
	return bases;
}

/*
 * The phase that gained the most time, of those that surely gained any. A few runs can show a
 * regression and yet be too few for Holm's correction, and the plain p must then do.
 */
static const char *find_suspect(const struct difference *all, bool regression)
{
	int suspect = -1;
	for (int i = 0; i < PHASE_COUNT; i++)
		if ((regression ? all[i].p : all[i].corrected) < RANK_ALPHA &&
		    all[i].shift.value > 0 &&
		    (suspect < 0 || all[i].shift.value > all[suspect].shift.value))
			suspect = i;
	return suspect < 0 ? NULL : phase_info[suspect].key;
}

static void add_phases(json_t *comparison, struct pair pair, bool regression)
{
	struct difference all[PHASE_COUNT];
	double corrected[PHASE_COUNT];
	json_t *phases = json_object();
	for (int i = 0; i < PHASE_COUNT; i++) {
		all[i] = difference_of(pair, phase_info[i].key, false);
		corrected[i] = all[i].p;
	}
	rank_holm(corrected, PHASE_COUNT);
	for (int i = 0; i < PHASE_COUNT; i++) {
		all[i].corrected = corrected[i];
		json_object_set_new(phases, phase_info[i].key,
		                    difference_json(pair, phase_info[i].key, false, true, &all[i]));
	}
	json_object_set_new(comparison, "suspect", record_text(find_suspect(all, regression)));
	json_object_set_new(comparison, "phases", phases);
}

static json_t *marks_json(struct pair pair)
{
	json_t *marks = json_object();
	for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
		const struct runs *launches = pair_runs(pair, side, false);
		for (size_t i = 0; launches && i < launches->usable.count; i++) {
			const char *series = launches->usable.all[i].name,
				   *mark = name_of_mark(series);
			if (mark == NULL || json_object_get(marks, mark))
				continue;
			struct difference d = difference_of(pair, series, false);
			json_object_set_new(marks, mark,
			                    difference_json(pair, series, false, true, &d));
		}
	}
	return marks;
}

static json_t *side_json(const struct stats_options *options, struct pair pair, enum side side,
                         struct run_counts counts)
{
	const struct group *group = pair.sides[side];
	return json_pack("{so so so so sO? so}", "name", record_text(options->titles[side]), "runs",
	                 record_u64(counts.runs), "usable", record_u64(counts.usable), "failed",
	                 record_u64(counts.failed), "model", group ? group->id.model : NULL,
	                 "version", field_ref(group ? group->set.shared : NULL, "version"));
}

static json_t *heading(const struct stats_options *options, struct pair pair, const json_t *shared,
                       const struct run_counts counts[2])
{
	const struct group *either = pair.sides[pair.sides[SIDE_NEW] ? SIDE_NEW : SIDE_OLD];
	json_t *by = either ? json_copy(either->id.by) : json_object();
	if (options->key)
		json_object_del(by, options->key);
	return json_pack("{ss so so sO? so sb so so so so}", "type", record_name(RECORD_COMPARISON),
	                 "app", field_ref(shared, "app"), "process", field_ref(shared, "process"),
	                 "model", either ? either->id.model : NULL, "by", by, "cold",
	                 either && either->id.cold, "scene",
	                 record_text(options->on_metric ? options->scene : NULL), "key",
	                 record_text(options->key), "old",
	                 side_json(options, pair, SIDE_OLD, counts[SIDE_OLD]), "new",
	                 side_json(options, pair, SIDE_NEW, counts[SIDE_NEW]));
}

json_t *comparison_json(const struct judge *judge, struct pair pair, struct ruling *ruling)
{
	const struct stats_options *options = judge->options;
	/* A run that is left out for its heat still counts if it crashed. */
	struct basis *bases = bases_of(judge, pair);
	pair_match(pair, options);
	struct evidence *all = evidence_of(options, pair);
	struct difference total =
		options->on_given ? difference_of(pair, NAME_TOTAL, false) : all->difference;
	bool has_launches = total.sides[SIDE_OLD].runs + total.sides[SIDE_NEW].runs > 0;
	json_t *on = json_array();
	json_t *total_json = difference_json(pair, NAME_TOTAL, false, true, &total);
	json_t *shared = pair_agreement(pair);
	json_t *comparison =
		heading(options, pair, shared, has_launches ? total.sides : all->difference.sides);
	*ruling = judge_all(judge, pair, all, bases, on);
	if (!has_launches && !options->on_given && judge->metrics.track_count)
		*ruling = ruling_next(
			*ruling, "there are metrics and no launches, so name one, as in --on %.80s",
			judge->metrics.tracks[0]->metric);
	const struct group *new = pair.sides[SIDE_NEW];
	if (ruling->reason == VERDICT_REASON_NO_RUNS && new &&new->on_both_sides)
		*ruling = ruling_next(
			ruling_unsure(NO_RUNS, "the new side has only copies of old runs, which "
		                               "say nothing of the new build"),
			"record each side by itself, even to compare a build with itself");
	if (!options->on_given && json_array_size(on) == 1) {
		json_decref(on);
		on = json_null();
	}
	if (!options->on_given)
		json_object_set_new(total_json, "slowTail", tail_json(&all->tail));
	json_object_update_new(ruling_add(comparison, ruling),
	                       json_pack("{so sf so so so so so}", "runsNeeded",
	                                 figure_json(ruling->runs_needed), "thresholdPercent",
	                                 options->threshold, "minRuns",
	                                 record_u64(options->min_runs), "failedP",
	                                 figure_chance(failed_runs_p(total.sides)), "on", on,
	                                 "total", total_json, "marks", marks_json(pair)));
	add_phases(comparison, pair, ruling->verdict == VERDICT_REGRESSION && !ruling->reason);
	blame_add(comparison, &judge->profiles, pair);
	json_object_set_new(comparison, "framework", field_ref(shared, "framework"));
	stamp_from(shared, comparison);
	json_decref(shared);
	free(all);
	return comparison;
}
