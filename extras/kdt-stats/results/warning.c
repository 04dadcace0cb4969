#include "extras/kdt-stats/results/warning.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/engine/launches.h"
#include "common/ndjson/field.h"
#include "common/schema/phase.h"

static void warn(json_t *warnings, const char *format, ...) PRINTF_LIKE(2, 3);

static void warn(json_t *warnings, const char *format, ...)
{
	char text[1024];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	json_array_append_new(warnings, record_text(text));
}

void warnings_of_input(json_t *warnings, const struct judge *judge)
{
	if (judge_absent_key(judge))
		warn(warnings, "no record has the key %s of --by; kdt-tap --label sets a label",
		     judge_absent_key(judge));
	if (judge->options->scene && options_gate(judge->options) &&
	    !options_on_metric(judge->options) && !options_budget_metric(judge->options))
		warn(warnings,
		     "--scene selects metrics, and no verdict rests on one; give --on or a budget");
	if (judge->repeats)
		warn(warnings, "metric records that repeat earlier ones count once: %zu",
		     judge->repeats);
	if (judge->profiles.overflowed)
		warn(warnings,
		     "there are too many distinct stacks, so blame leaves the later runs out");
}

static void warn_of_runs(json_t *warnings, const struct group *a, const struct group *b)
{
	unsigned absorbed = a->set.absorbed | b->set.absorbed;
	if (a->repeats + b->repeats)
		warn(warnings, "launch records that repeat earlier ones count once: %zu",
		     a->repeats + b->repeats);
	if (a->on_both_sides + b->on_both_sides)
		warn(warnings, "runs that are the same on both sides count on neither: %zu",
		     a->on_both_sides > b->on_both_sides ? a->on_both_sides : b->on_both_sides);
	if (a->unmatched + b->unmatched)
		warn(warnings,
		     "runs are left out so that the sides are alike in heat and setup: %zu",
		     a->unmatched + b->unmatched);
	if (a->set.failed_warmups.count + b->set.failed_warmups.count)
		warn(warnings, "warm-ups that hung or crashed count among the failed runs: %zu",
		     a->set.failed_warmups.count + b->set.failed_warmups.count);
	if (a->set.damaged_windows + b->set.damaged_windows)
		warn(warnings, "launches whose window is damaged are left out: %zu",
		     a->set.damaged_windows + b->set.damaged_windows);
	for (int i = 0; i < PHASE_COUNT; i++)
		if (absorbed >> i & 1)
			warn(warnings,
			     "some runs measured %s and others did not; their %s may hold it, and "
			     "is left out",
			     phase_info[i].key, phase_info[PHASE_SCENE_CREATION].key);
	if (a->set.too_many_marks || b->set.too_many_marks)
		warn(warnings,
		     "the launches have over %d names of marks, and the rest are left out",
		     LAUNCH_MAX_MARKS);
}

static const struct group no_group;

void warnings_of_group(json_t *warnings, const struct group *group)
{
	warn_of_runs(warnings, group, &no_group);
}

/* The commonest mistake in a gate: the new build was never installed. */
static void warn_of_version(json_t *warnings, const struct group *old, const struct group *new)
{
	json_t *shared = run_set_agreement(&old->set, &new->set);
	json_t *version = identity_value(shared, "version");
	if (json_is_string(version) && json_is_string(identity_name(shared)))
		warn(warnings,
		     "both sides have the same app version, %s; was the new build installed?",
		     json_string_value(version));
	json_decref(version);
	json_decref(shared);
}

void warnings_of_pair(json_t *warnings, struct pair pair)
{
	const struct group *old = pair.sides[SIDE_OLD], *new = pair.sides[SIDE_NEW];
	if (old && new)
		warn_of_version(warnings, old, new);
	warn_of_runs(warnings, old ? old : &no_group, new ? new : &no_group);
}

void warnings_of_history(json_t *warnings, const struct history *history)
{
	if (history->dropped)
		warn(warnings, "only the latest %d points are followed", HISTORY_MAX_POINTS);
}
