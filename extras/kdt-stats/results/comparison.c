#include "extras/kdt-stats/results/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/engine/runs.h"
#include "common/engine/statistics.h"
#include "common/ndjson/field.h"
#include "extras/kdt-stats/blame/blame.h"
#include "extras/kdt-stats/gate/shift.h"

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
	                 record_text(options_on_metric(options) ? options->scene : NULL), "key",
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
	add_phases(comparison, pair, ruling->verdict == VERDICT_REGRESSION);
	blame_add(comparison, &judge->profiles, pair);
	json_object_set_new(comparison, "framework", field_ref(shared, "framework"));
	stamp_from(shared, comparison);
	json_decref(shared);
	free(all);
	return comparison;
}
