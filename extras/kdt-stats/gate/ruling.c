#include "extras/kdt-stats/gate/ruling.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "extras/kdt-stats/math/inference.h"

#define UNLIKE_LENGTH 1.25
#define SAME_LENGTH 0.02

enum {
	MAX_LISTED_VALUES = 16,
	RARE_ONE_IN = 10,
};

struct ruling ruling_of(enum verdict verdict, enum verdict_reason reason, const char *format, ...)
{
	struct ruling ruling = { .verdict = verdict, .reason = reason, .runs_needed = NAN };
	va_list args;
	va_start(args, format);
	vsnprintf(ruling.message, sizeof ruling.message, format, args);
	va_end(args);
	return reason ? ruling_next(ruling, "%s", verdict_reason_next(reason)) : ruling;
}

struct ruling ruling_next(struct ruling ruling, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vsnprintf(ruling.next, sizeof ruling.next, format, args);
	va_end(args);
	return ruling;
}

json_t *ruling_add(json_t *object, const struct ruling *ruling)
{
	json_object_update_new(object, json_pack("{ss? ss? so so}", "verdict",
	                                         verdict_name(ruling->verdict), "reason",
	                                         verdict_reason_name(ruling->reason), "message",
	                                         record_text(ruling->message), "next",
	                                         record_text(*ruling->next ? ruling->next : NULL)));
	return object;
}

static void note_capture(struct basis_side *side, const struct metric_capture *capture)
{
	if (capture && capture->deaths)
		side->died = capture;
	if (capture && metrics_has_unknown_exit(capture))
		side->unknown_exit = capture;
}

static void note_launch(struct basis_side *side, const struct runs *runs, size_t index,
                        const char *name)
{
	size_t failed = side->launches.failed;
	run_count(&side->launches, &runs->all[index], name,
	          column_at(runs_column(runs, name), index));
	side->unmarked += side->launches.failed > failed && !runs->all[index].failed;
	side->exited += runs->all[index].exited;
}

void basis_add(struct basis *basis, enum side side, const struct runs *runs, size_t index)
{
	struct basis_side *self = &basis->sides[side];
	const struct run *run = &runs->all[index];
	const char *name = name_column(basis->name);
	run_count(&self->values, run, name, column_at(runs_column(runs, name), index));
	note_launch(self, runs, index, name);
	note_capture(self, run->capture);
	if (!isnan(run->seconds)) {
		self->seconds += run->seconds;
		self->timed++;
	}
	if (run->conditions == self->last_conditions)
		return;
	self->last_conditions = run->conditions;
	for (enum condition i = 0; i < CONDITION_COUNT; i++) {
		if (self->conditions[i] == NULL)
			self->conditions[i] = json_object();
		if (run->conditions->of[i] &&
		    json_object_size(self->conditions[i]) < MAX_LISTED_VALUES)
			json_object_set_new(self->conditions[i], run->conditions->of[i],
			                    json_true());
	}
}

void basis_add_group(struct basis *basis, enum side side, const struct group *group)
{
	if (group == NULL)
		return;
	struct basis_side *self = &basis->sides[side];
	const struct run_set *set = &group->set;
	const struct runs *runs = basis->name->is_metric ? &set->passes : &set->launches;
	for (size_t i = 0; i < runs->count; i++)
		basis_add(basis, side, runs, i);
	/* A run of metrics says only whether any launch in it failed. */
	if (basis->name->is_metric && set->launches.count) {
		self->launches = (struct run_counts){ 0 };
		for (size_t i = 0; i < set->launches.count; i++)
			note_launch(self, &set->launches, i, NAME_TOTAL);
	}
}

void basis_add_capture(struct basis *basis, const struct metric_capture *capture, const char *heat)
{
	struct basis_side *side = &basis->sides[SIDE_NEW];
	side->conditions[CONDITION_THERMAL] = heat ? json_pack("{sb}", heat, true) : NULL;
	note_capture(side, capture);
	side->launches =
		(struct run_counts){ .runs = capture->launches, .failed = capture->failed };
	side->exited = capture->exited;
	basis->cut = capture->cut;
}

double failed_runs_p(const struct run_counts sides[2])
{
	struct run_counts old = sides[SIDE_OLD], new = sides[SIDE_NEW];
	return old.runs && new.runs
	               ? figure_digits(tail_fisher(old.failed, old.runs, new.failed, new.runs))
	               : NAN;
}

/* Each check returns the ruling that it has, or else a pass. */
static const struct ruling no_objection = { .verdict = VERDICT_PASS };

static struct ruling check_deaths(const struct basis *basis)
{
	const struct metric_capture *capture = basis->sides[SIDE_NEW].died;
	for (size_t i = 0; i < basis->options->budget_count; i++)
		if (name_is_crashes(&basis->options->budgets[i].name))
			return no_objection;
	return capture ? ruling_regression(APP_DIED, "the app %s", capture->death) : no_objection;
}

static struct ruling check_failures(const struct basis *basis)
{
	struct run_counts old = basis->sides[SIDE_OLD].launches,
			  new = basis->sides[SIDE_NEW].launches;
	size_t exited = basis->sides[SIDE_NEW].exited;
	bool more = old.runs == 0 ||
	            (uint64_t) new.failed *old.runs > (uint64_t)old.failed *new.runs ||
	            (uint64_t)exited *old.runs > (uint64_t)basis->sides[SIDE_OLD].exited *new.runs;
	/* A baseline that fails too excuses a rare failure, and no more. */
	if (new.failed == 0 || (!more && RARE_ONE_IN * new.failed <= new.runs))
		return no_objection;
	double p = failed_runs_p((struct run_counts[]){ old, new });
	bool sure = p < RANK_ALPHA || (2 * exited >= new.runs &&old.failed == 0);
	const char *mark = name_of_mark(basis->name->series);
	bool unmarked = basis->sides[SIDE_NEW].unmarked == new.failed;
	const char *how = exited == new.failed ? "crashed or quit"
	                  : exited             ? "hung or crashed"
	                  : unmarked           ? "never reached their mark"
	                                       : "hung";
	char against[96] = "";
	/* A mark that no run has is most likely misspelt. */
	if (mark && !exited && old.usable == 0 &&
	    basis->given.reason == VERDICT_REASON_NOT_MEASURED)
		return no_objection;
	if (old.runs)
		snprintf(against, sizeof against, ", against %zu of %zu old ones (p %.2g)",
		         old.failed, old.runs, p);
	struct ruling ruling =
		ruling_of(sure ? VERDICT_REGRESSION : VERDICT_INCONCLUSIVE,
	                  VERDICT_REASON_FAILED_RUNS, "%zu of %zu %slaunches %s%s", new.failed,
	                  new.runs, old.runs ? "new " : "", how, against);
	return unmarked ? ruling_next(ruling,
	                              "see whether the app logs the mark within --launch-timeout")
	                : ruling;
}

struct value_list {
	char text[160];
};

static struct value_list list_values(json_t *values)
{
	struct value_list list = { "" };
	const char *key;
	json_t *value;
	json_object_foreach(values, key, value) {
		size_t size = strlen(list.text);
		snprintf(list.text + size, sizeof list.text - size, "%s%s", size ? " and " : "",
		         key);
	}
	return list;
}

static bool is_unlike(const struct basis *basis, enum condition condition)
{
	json_t *old = basis->sides[SIDE_OLD].conditions[condition];
	json_t *new = basis->sides[SIDE_NEW].conditions[condition];
	return !basis->is_trend && !options_allow(basis->options, condition) &&
	       json_object_size(old) && json_object_size(new) && !json_equal(old, new);
}

static struct ruling check_conditions(const struct basis *basis)
{
	/* No UDID is shown, since verdicts are posted. */
	static const struct {
		enum condition condition;
		const char *words;
	} lab[] = { { CONDITION_MODEL, "device model" },
		    { CONDITION_OS, "OS build" },
		    { CONDITION_PRESET, "preset" },
		    { CONDITION_PHONE, NULL } };
	struct buf what = { 0 }, words = { 0 };
	for (size_t i = 0; i < COUNT_OF(lab); i++) {
		enum condition condition = lab[i].condition;
		/* Another model is always another phone. */
		bool implied = condition == CONDITION_PHONE &&
		               !json_equal(basis->sides[SIDE_OLD].conditions[CONDITION_MODEL],
		                           basis->sides[SIDE_NEW].conditions[CONDITION_MODEL]);
		if (implied || !is_unlike(basis, condition))
			continue;
		buf_printf(&words, "%s%s", words.size ? "," : "", condition_words[condition]);
		buf_add_text(&what, what.size ? "; " : "");
		if (lab[i].words)
			buf_printf(&what, "the %s is %s on the old side and %s on the new",
			           lab[i].words,
			           list_values(basis->sides[SIDE_OLD].conditions[condition]).text,
			           list_values(basis->sides[SIDE_NEW].conditions[condition]).text);
		else
			buf_add_text(&what, "the sides were not measured on the same phone");
	}
	struct ruling ruling =
		what.size ? ruling_next(ruling_unsure(UNLIKE_SIDES, "%s", what.data),
	                                "measure both builds alike, or accept it with --allow %s",
	                                words.data)
			  : no_objection;
	buf_free(&what);
	buf_free(&words);
	return ruling;
}

/* Runs of another build would water a slowdown down. */
static struct ruling check_versions(const struct basis *basis)
{
	json_t *latest = basis->sides[SIDE_NEW].conditions[CONDITION_VERSION];
	if (options_allow(basis->options, CONDITION_VERSION))
		return no_objection;
	/* What a trend has found, it has found in spite of them. */
	if (basis->is_trend)
		return json_object_size(latest) > 1 && basis->given.verdict == VERDICT_PASS &&
		                       basis->is_of_one_point
		               ? ruling_next(ruling_unsure(
						     UNLIKE_SIDES,
						     "the latest point is of several versions: %s",
						     list_values(latest).text),
		                             "make each a point with --by version, or accept it "
		                             "with --allow version")
		               : no_objection;
	for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
		json_t *versions = basis->sides[side].conditions[CONDITION_VERSION];
		if (json_object_size(versions) > 1)
			return ruling_next(ruling_unsure(UNLIKE_SIDES,
			                                 "the %sruns are of several versions: %s",
			                                 side == SIDE_OLD ? "old "
			                                 : basis->sides[SIDE_OLD].values.runs
			                                         ? "new "
			                                         : "",
			                                 list_values(versions).text),
			                   "keep each version in a file of its own, or accept it "
			                   "with --allow version");
	}
	return no_objection;
}

/* pair_match has left the unlike runs out, and the rest may be too few. */
static struct ruling check_heat(const struct basis *basis)
{
	json_t *old_states = basis->sides[SIDE_OLD].conditions[CONDITION_THERMAL];
	json_t *new_states = basis->sides[SIDE_NEW].conditions[CONDITION_THERMAL];
	struct value_list old = list_values(old_states);
	struct value_list new = list_values(new_states);
	bool is_mixed = json_object_size(new_states) > 1;
	bool too_few = basis->given.reason == VERDICT_REASON_TOO_FEW_RUNS ||
	               basis->given.reason == VERDICT_REASON_NO_RUNS ||
	               basis->given.reason == VERDICT_REASON_NO_BASELINE ||
	               basis->given.reason == VERDICT_REASON_NOT_MEASURED;
	bool were_enough = basis->sides[SIDE_OLD].values.usable >= basis->options->min_runs &&
	                   basis->sides[SIDE_NEW].values.usable >= basis->options->min_runs;
	/* Runs of an unknown state are most likely in that of their side's others. */
	bool shares_state = false;
	for (void *at = json_object_iter(old_states); at;
	     at = json_object_iter_next(old_states, at))
		shares_state |= json_object_get(new_states, json_object_iter_key(at)) != NULL;
	struct ruling ruling = no_objection;
	if (basis->only_hot_runs)
		ruling =
			ruling_unsure(UNLIKE_SIDES, "%.300s, but only in runs on a warm phone (%s)",
		                      basis->given.message, new.text);
	else if ((is_unlike(basis, CONDITION_THERMAL) && (too_few || !shares_state)) ||
	         (too_few && is_mixed && were_enough && !basis->is_trend))
		ruling = ruling_unsure(UNLIKE_SIDES,
		                       "the thermal state is %s on the old side and %s on the new, "
		                       "and too few runs are alike",
		                       old.text, new.text);
	return ruling_next(
		ruling, "let the phone cool and measure again, or accept it with --allow thermal");
}

/* A shorter run has a smaller sum and milder extremes. */
static struct ruling check_lengths(const struct basis *basis)
{
	const struct basis_side *old = &basis->sides[SIDE_OLD], *new = &basis->sides[SIDE_NEW];
	enum statistic statistic = basis->name->statistic;
	if (basis->options->allows_length || !old->timed || !new->timed ||
	    (statistic != STAT_SUM && statistic != STAT_MAX && statistic != STAT_MIN))
		return no_objection;
	double before = old->seconds / (double)old->timed,
	       after = new->seconds / (double)new->timed;
	bool longer_is_worse = (statistic == STAT_MIN) == name_higher_is_better(basis->name);
	bool longer = after > UNLIKE_LENGTH * before, shorter = before > UNLIKE_LENGTH * after;
	/* A verdict stands if the lengths work against it. A sum was also judged for each second.
	 */
	if (basis->given.verdict == VERDICT_INCONCLUSIVE
	            ? basis->given.reason != VERDICT_REASON_UNEQUAL_LOSS ||
	                      fabs(after - before) <= SAME_LENGTH * before
	            : !((basis->given.verdict == VERDICT_REGRESSION) == longer_is_worse ? longer
	                                                                                : shorter))
		return no_objection;
	return ruling_next(ruling_unsure(UNLIKE_SIDES,
	                                 "a run lasts %.0f s on the old side and %.0f s on the "
	                                 "new, which moves the %s",
	                                 before, after, basis->name->words),
	                   "record both for as long, or accept it with --allow length");
}

static struct ruling check_exits(const struct basis *basis)
{
	return basis->sides[SIDE_NEW].unknown_exit
	               ? ruling_unsure(UNKNOWN_EXIT, "the app ended for a cause that is not known, "
	                                             "which may be a crash")
	               : no_objection;
}

/* Slow runs are the likeliest to lose records. */
static struct ruling check_losses(const struct basis *basis)
{
	struct run_counts old = basis->sides[SIDE_OLD].values, new = basis->sides[SIDE_NEW].values;
	/* In whole numbers, so that exactly 25 points are not over. */
	uint64_t left = (uint64_t)old.usable * new.runs, right = (uint64_t) new.usable *old.runs;
	bool differ =
		4 * (left > right ? left - right : right - left) > (uint64_t)old.runs * new.runs;
	old.failed = old.runs - old.usable;
	new.failed = new.runs - new.usable;
	/* A launch says if it has failed. Any other value that is absent may be a failure too. */
	if (!differ && (name_is_total(basis->name) ||
	                !(failed_runs_p((struct run_counts[]){ old, new }) < SUSPECT_ALPHA)))
		return no_objection;
	return ruling_unsure(UNEQUAL_LOSS,
	                     "%zu of %zu old runs are usable and %zu of %zu new ones, so loss may "
	                     "hide a slowdown",
	                     old.usable, old.runs, new.usable, new.runs);
}

static struct ruling check_input(const struct basis *basis)
{
	enum verdict_reason reason = basis->outcome.broken    ? VERDICT_REASON_BROKEN_CAPTURE
	                             : basis->outcome.stopped ? VERDICT_REASON_INTERRUPTED
	                             : basis->outcome.damaged ? VERDICT_REASON_DAMAGED_INPUT
	                                                      : basis->cut;
	if (reason == VERDICT_REASON_NONE)
		return no_objection;
	struct ruling ruling =
		ruling_of(VERDICT_INCONCLUSIVE, reason, "%s, so what is left cannot pass",
	                  verdict_reason_words(reason));
	return basis->cut ? ruling_next(ruling, "record again, into a new file") : ruling;
}

/* Runs that were meant to be judged apart are pooled. */
static struct ruling check_keys(const struct basis *basis)
{
	return basis->absent_key
	               ? ruling_next(ruling_unsure(NOT_MEASURED, "no record has the key %s of --by",
	                                           basis->absent_key),
	                             "check the key; --label sets one when recording")
	               : no_objection;
}

enum {
	PASSES = 1 << VERDICT_PASS,
	DOUBTS = 1 << VERDICT_INCONCLUSIVE,
	REGRESSIONS = 1 << VERDICT_REGRESSION,
};

/* A regression here overrules anything. Otherwise the first objection that applies decides. */
static const struct {
	struct ruling (*check)(const struct basis *basis);
	unsigned overrules;
} checks[] = {
	{ check_deaths, PASSES | DOUBTS | REGRESSIONS },
	{ check_failures, PASSES | DOUBTS },
	{ check_conditions, PASSES | DOUBTS | REGRESSIONS },
	{ check_versions, PASSES | DOUBTS | REGRESSIONS },
	{ check_heat, PASSES | DOUBTS | REGRESSIONS },
	{ check_lengths, PASSES | DOUBTS | REGRESSIONS },
	{ check_exits, PASSES | DOUBTS },
	{ check_losses, PASSES },
	{ check_input, PASSES },
	{ check_keys, PASSES },
};

struct ruling basis_rule(struct basis *basis, struct ruling ruling)
{
	basis->given = ruling;
	for (size_t i = 0; i < COUNT_OF(checks); i++) {
		struct ruling objection = checks[i].check(basis);
		if (objection.verdict == VERDICT_REGRESSION ||
		    (objection.verdict == VERDICT_INCONCLUSIVE &&
		     checks[i].overrules >> ruling.verdict & 1)) {
			ruling = objection;
			break;
		}
	}
	for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++)
		for (enum condition i = 0; i < CONDITION_COUNT; i++)
			json_decref(basis->sides[side].conditions[i]);
	return ruling;
}
