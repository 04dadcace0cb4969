#include "extras/kdt-stats/ruling.h"

#include <math.h>

#include "extras/kdt-stats/math/inference.h"

#define UNLIKE_LENGTH 1.25
#define SAME_LENGTH 0.02

enum {
	MAX_LISTED_VALUES = 16,
	RARE_ONE_IN = 10,
};

struct ruling ruling_of(enum verdict verdict, enum verdict_reason reason, const char *next,
                        const char *format, ...)
{
	struct ruling ruling = { verdict, reason, .runs_needed = NAN };
	va_list args;
	va_start(args, format);
	vsnprintf(ruling.message, sizeof ruling.message, format, args);
	va_end(args);
	if (next || reason)
		ruling.next = phrase("%s", next ? next : verdict_reason_next(reason));
	return ruling;
}

json_t *ruling_add(json_t *object, const struct ruling *ruling)
{
	const char *next = *ruling->next.text ? ruling->next.text : NULL;
	return record_add(object, "{ss? ss? so so}", "verdict", verdict_name(ruling->verdict),
	                  "reason", verdict_reason_name(ruling->reason), "message",
	                  record_text(ruling->message), "next", record_text(next));
}

static void note_capture(struct basis_side *side, const struct metric_capture *capture)
{
	if (capture->deaths)
		side->death = capture->death;
	side->unknown_exit |= metrics_has_unknown_exit(capture);
}

static void note_launch(struct basis_side *side, const struct run *run, const char *column,
                        double value)
{
	size_t failed = side->launches.failed;
	run_count(&side->launches, run, column, value);
	side->unmarked += side->launches.failed > failed && !run->failed;
	side->exited += run->exited;
}

void basis_add(struct basis *basis, enum side side, const struct runs *runs, const struct run *run)
{
	struct basis_side *self = &basis->sides[side];
	const char *column = basis->figure->column;
	double value = run_value(runs, run, column);
	run_count(&self->values, run, column, value);
	note_launch(self, run, column, value);
	if (run->capture)
		note_capture(self, run->capture);
	if (!isnan(run->seconds)) {
		self->seconds += run->seconds;
		self->timed++;
	}
	for (enum condition i = 0; run->conditions != self->last_conditions && i < CONDITION_COUNT;
	     i++) {
		if (self->conditions[i] == NULL)
			self->conditions[i] = json_object();
		if (run->conditions->of[i] &&
		    json_object_size(self->conditions[i]) < MAX_LISTED_VALUES)
			json_object_set_new(self->conditions[i], run->conditions->of[i],
			                    json_true());
	}
	self->last_conditions = run->conditions;
}

void basis_add_group(struct basis *basis, enum side side, struct group *group)
{
	const struct runs *runs = group_runs(group, basis->figure->is_metric);
	const struct runs *launches = group_runs(group, false);
	for (size_t i = 0; runs && i < runs->count; i++)
		basis_add(basis, side, runs, &runs->items[i]);
	if (runs == launches || launches->count == 0)
		return;
	/* A run of metrics says only whether any launch in it failed. */
	basis->sides[side].launches = (struct run_counts){ 0 };
	list_foreach(const struct run, run, launches)
		note_launch(&basis->sides[side], run, NAME_TOTAL,
		            run_value(launches, run, NAME_TOTAL));
}

void basis_add_capture(struct basis *basis, const struct metric_capture *capture, const char *heat)
{
	struct basis_side *side = &basis->sides[SIDE_NEW];
	side->conditions[CONDITION_THERMAL] = heat ? json_pack("{sb}", heat, true) : NULL;
	note_capture(side, capture);
	side->launches = (struct run_counts){ capture->launches, 0, capture->failed };
	side->exited = capture->exited;
	basis->cut = capture->cut;
}

double failed_runs_p(struct run_counts old, struct run_counts new)
{
	if (old.runs == 0 || new.runs == 0)
		return NAN;
	return figure_digits(tail_fisher(old.failed, old.runs, new.failed, new.runs));
}

/* Whether a of m is a larger share than b of n. */
static bool is_more(uint64_t a, uint64_t m, uint64_t b, uint64_t n)
{
	return a * n > b * m;
}

/* This and the next give the ruling that they have, or else a pass. */
static struct ruling rule_failures(const struct basis *basis, const struct ruling *given)
{
	const struct basis_side *side = &basis->sides[SIDE_NEW];
	struct run_counts old = basis->sides[SIDE_OLD].launches, new = side->launches;
	bool more = old.runs == 0 || is_more(new.failed, new.runs, old.failed, old.runs) ||
	            is_more(side->exited, new.runs, basis->sides[SIDE_OLD].exited, old.runs);
	/* A baseline that fails too excuses a rare failure, and no more. */
	if (new.failed == 0 || (!more && RARE_ONE_IN * new.failed <= new.runs))
		return (struct ruling){ .verdict = VERDICT_PASS };
	/* A mark that no run has is most likely misspelt. */
	if (basis->figure->mark && !side->exited && old.usable == 0 &&
	    given->reason == VERDICT_REASON_NOT_MEASURED)
		return (struct ruling){ .verdict = VERDICT_PASS };
	double p = failed_runs_p(old, new);
	bool sure = p < RANK_ALPHA || (old.failed == 0 && 2 * side->exited >= new.runs);
	bool unmarked = side->unmarked == new.failed;
	const char *how = unmarked ? "never reached their mark" : "hung";
	if (side->exited)
		how = side->exited == new.failed ? "crashed or quit" : "hung or crashed";
	struct phrase against =
		phrase(", against %zu of %zu old ones (p %.2g)", old.failed, old.runs, p);
	return ruling_of(
		sure ? VERDICT_REGRESSION : VERDICT_INCONCLUSIVE, VERDICT_REASON_FAILED_RUNS,
		unmarked ? "see whether the app logs the mark within --launch-timeout" : NULL,
		"%zu of %zu %slaunches %s%s", new.failed, new.runs, old.runs ? "new " : "", how,
		old.runs ? against.text : "");
}

static size_t count_values(const struct basis *basis, enum side side, enum condition condition)
{
	return json_object_size(basis->sides[side].conditions[condition]);
}

static struct phrase list_values(const struct basis *basis, enum side side,
                                 enum condition condition)
{
	struct phrase list = { "" };
	key_foreach(value, basis->sides[side].conditions[condition])
		phrase_add(&list, " and ", value);
	return list;
}

static bool is_same(const struct basis *basis, enum condition condition)
{
	return json_equal(basis->sides[SIDE_OLD].conditions[condition],
	                  basis->sides[SIDE_NEW].conditions[condition]);
}

static bool is_unlike(const struct basis *basis, enum condition condition)
{
	return !basis->is_trend && !basis->options->allows[condition] &&
	       !is_same(basis, condition) && count_values(basis, SIDE_OLD, condition) &&
	       count_values(basis, SIDE_NEW, condition);
}

/* Says how the labs differ, and returns the words with which --allow accepts that. */
static struct phrase compare_labs(const struct basis *basis, struct buf *how)
{
	static const struct {
		enum condition condition;
		const char *words;
	} lab[] = { { CONDITION_MODEL, "device model" },
		    { CONDITION_OS, "OS build" },
		    { CONDITION_PRESET, "preset" } };
	struct phrase words = { "" };
	for (size_t i = 0; i < COUNT_OF(lab); i++) {
		if (!is_unlike(basis, lab[i].condition))
			continue;
		phrase_add(&words, ",", condition_words[lab[i].condition]);
		buf_printf(how, "%sthe %s is %s on the old side and %s on the new",
		           how->size ? "; " : "", lab[i].words,
		           list_values(basis, SIDE_OLD, lab[i].condition).text,
		           list_values(basis, SIDE_NEW, lab[i].condition).text);
	}
	/* Another model is always another phone. No UDID is shown, since verdicts are posted. */
	if (is_unlike(basis, CONDITION_PHONE) && is_same(basis, CONDITION_MODEL)) {
		phrase_add(&words, ",", condition_words[CONDITION_PHONE]);
		buf_printf(how, "%sthe sides were not measured on the same phone",
		           how->size ? "; " : "");
	}
	return words;
}

/* Runs of another build would water a slowdown down. */
static bool mixes_versions(const struct basis *basis, enum side side)
{
	return !basis->options->allows[CONDITION_VERSION] &&
	       count_values(basis, side, CONDITION_VERSION) > 1;
}

/* pair_match has left the runs in unlike thermal states out, and the rest may be too few. */
static bool heat_decides(const struct basis *basis, enum verdict_reason given)
{
	const struct basis_side *old = &basis->sides[SIDE_OLD], *new = &basis->sides[SIDE_NEW];
	bool too_few = given == VERDICT_REASON_TOO_FEW_RUNS || given == VERDICT_REASON_NO_RUNS ||
	               given == VERDICT_REASON_NO_BASELINE || given == VERDICT_REASON_NOT_MEASURED;
	bool were_enough = old->values.usable >= basis->options->min_runs &&
	                   new->values.usable >= basis->options->min_runs;
	/* Runs of an unknown state are most likely in that of their side's others. */
	bool shares_state = false;
	key_foreach(state, old->conditions[CONDITION_THERMAL])
		shares_state |= json_object_get(new->conditions[CONDITION_THERMAL], state) != NULL;
	if (is_unlike(basis, CONDITION_THERMAL) && (too_few || !shares_state))
		return true;
	return too_few && were_enough && !basis->is_trend &&
	       count_values(basis, SIDE_NEW, CONDITION_THERMAL) > 1;
}

/* NaN for launches. */
static double mean_length(const struct basis_side *side)
{
	return side->timed ? side->seconds / (double)side->timed : NAN;
}

/* A shorter run has a smaller sum and milder extremes. */
static bool length_decides(const struct basis *basis, const struct ruling *given)
{
	double old = mean_length(&basis->sides[SIDE_OLD]),
	       new = mean_length(&basis->sides[SIDE_NEW]);
	enum statistic statistic = basis->figure->statistic;
	if (basis->options->allows_length ||
	    (statistic != STAT_SUM && statistic != STAT_MAX && statistic != STAT_MIN))
		return false;
	/* A sum was also judged for each second, and then the lengths may be all that differs. */
	if (given->verdict == VERDICT_INCONCLUSIVE)
		return given->reason == VERDICT_REASON_UNEQUAL_LOSS &&
		       fabs(new - old) > SAME_LENGTH * old;
	/* A verdict stands if the lengths work against it. */
	bool longer_is_worse = (statistic == STAT_MIN) == (basis->figure->sign < 0);
	if ((given->verdict == VERDICT_REGRESSION) == longer_is_worse)
		return new > UNLIKE_LENGTH *old;
	return old > UNLIKE_LENGTH * new;
}

static struct ruling rule_unlike(const struct basis *basis, const struct ruling *given)
{
	AUTO_FREE struct buf how = { 0 };
	struct phrase words = compare_labs(basis, &how);
	struct phrase next =
		phrase("measure both builds alike, or accept it with --allow %s", words.text);
	if (how.size)
		return ruling_advise(UNLIKE_SIDES, next.text, "%s", how.data);
	/* What a trend has found, it has found in spite of them. */
	if (basis->is_of_one_point && mixes_versions(basis, SIDE_NEW) &&
	    given->verdict == VERDICT_PASS)
		return ruling_advise(
			UNLIKE_SIDES,
			"make each a point with --by version, or accept it with --allow version",
			"the latest point is of several versions: %s",
			list_values(basis, SIDE_NEW, CONDITION_VERSION).text);
	const char *const names[] = { "old ", basis->sides[SIDE_OLD].values.runs ? "new " : "" };
	enum side side = mixes_versions(basis, SIDE_OLD) ? SIDE_OLD : SIDE_NEW;
	if (!basis->is_trend && mixes_versions(basis, side))
		return ruling_advise(
			UNLIKE_SIDES,
			"keep each version in a file of its own, or accept it with --allow version",
			"the %sruns are of several versions: %s", names[side],
			list_values(basis, side, CONDITION_VERSION).text);
	struct phrase heat = list_values(basis, SIDE_NEW, CONDITION_THERMAL);
	if (basis->only_hot_runs)
		return ruling_advise(UNLIKE_SIDES, HEAT_ADVICE,
		                     "%.300s, but only in runs on a warm phone (%s)",
		                     given->message, heat.text);
	if (heat_decides(basis, given->reason))
		return ruling_advise(UNLIKE_SIDES, HEAT_ADVICE,
		                     "the thermal state is %s on the old side and %s on the new, "
		                     "and too few runs are alike",
		                     list_values(basis, SIDE_OLD, CONDITION_THERMAL).text,
		                     heat.text);
	if (length_decides(basis, given))
		return ruling_advise(UNLIKE_SIDES,
		                     "record both for as long, or accept it with --allow length",
		                     "a run lasts %.0f s on the old side and %.0f s on the new, "
		                     "which moves the %s",
		                     mean_length(&basis->sides[SIDE_OLD]),
		                     mean_length(&basis->sides[SIDE_NEW]), basis->figure->words);
	return (struct ruling){ .verdict = VERDICT_PASS };
}

/* Slow runs are the likeliest to lose records. */
static bool is_loss_unequal(struct run_counts old, struct run_counts new, bool is_total)
{
	/* In whole numbers, so that exactly 25 points are not over. */
	if (is_more(4 * old.usable, old.runs, 4 * new.usable + new.runs, new.runs) ||
	    is_more(4 * new.usable, new.runs, 4 * old.usable + old.runs, old.runs))
		return true;
	/* A launch says if it has failed. Any other value that is absent may be a failure too. */
	old.failed = old.runs - old.usable;
	new.failed = new.runs - new.usable;
	return !is_total && failed_runs_p(old, new) < SUSPECT_ALPHA;
}

static enum verdict_reason input_fault(const struct basis *basis)
{
	if (basis->outcome.broken)
		return VERDICT_REASON_BROKEN_CAPTURE;
	if (basis->outcome.stopped)
		return VERDICT_REASON_INTERRUPTED;
	return basis->outcome.damaged ? VERDICT_REASON_DAMAGED_INPUT : basis->cut;
}

/* The first objection decides. The early ones overrule any verdict, and the last only a pass. */
static struct ruling overrule(const struct basis *basis, struct ruling given)
{
	const struct basis_side *side = &basis->sides[SIDE_NEW];
	struct run_counts old = basis->sides[SIDE_OLD].values, new = side->values;
	if (side->death && !(basis->options->budget_traits & METRIC_OF_DEATHS))
		return ruling_of(VERDICT_REGRESSION, VERDICT_REASON_APP_DIED, NULL, "the app %s",
		                 side->death);
	struct ruling ruling = rule_failures(basis, &given);
	if (ruling.verdict != VERDICT_PASS && !verdict_is_worse(given.verdict, ruling.verdict))
		return ruling;
	ruling = rule_unlike(basis, &given);
	if (ruling.verdict != VERDICT_PASS)
		return ruling;

	if (side->unknown_exit && given.verdict != VERDICT_REGRESSION)
		return ruling_unsure(
			UNKNOWN_EXIT,
			"the app ended for a cause that is not known, which may be a crash");
	if (given.verdict != VERDICT_PASS)
		return given;

	if (is_loss_unequal(old, new, basis->figure->is_total))
		return ruling_unsure(
			UNEQUAL_LOSS,
			"%zu of %zu old runs are usable and %zu of %zu new ones, so loss may "
			"hide a slowdown",
			old.usable, old.runs, new.usable, new.runs);
	enum verdict_reason fault = input_fault(basis);
	if (fault)
		return ruling_of(VERDICT_INCONCLUSIVE, fault,
		                 basis->cut ? "record again, into a new file" : NULL,
		                 "%s, so what is left cannot pass", verdict_reason_words(fault));
	/* Runs that were meant to be judged apart are pooled. */
	if (basis->absent_key)
		return ruling_advise(NOT_MEASURED, "check the key; --label sets one when recording",
		                     "no record has the key %s of --by", basis->absent_key);
	return given;
}

struct ruling basis_rule(struct basis *basis, struct ruling given)
{
	struct ruling ruling = overrule(basis, given);
	for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++)
		for (enum condition i = 0; i < CONDITION_COUNT; i++)
			json_decref(basis->sides[side].conditions[i]);
	return ruling;
}
