#include "extras/kdt-stats/results/warning.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/engine/launches.h"
#include "common/ndjson/field.h"
#include "common/schema/phase.h"

#define UNLIKE_LENGTH 1.25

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

static void warn_of_key(json_t *warnings, const struct judge *judge, const char *key)
{
	if (key && json_object_get(judge->keys, key) == NULL)
		warn(warnings, "no record has the key %s of --by; kdt-tap --label sets a label",
		     key);
}

void warnings_of_input(json_t *warnings, const struct judge *judge)
{
	for (size_t i = 0; i < json_array_size(judge->options->by); i++)
		warn_of_key(warnings, judge,
		            json_string_value(json_array_get(judge->options->by, i)));
	warn_of_key(warnings, judge, json_string_value(judge->options->axis));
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
	if (a->set.failed_warmups + b->set.failed_warmups)
		warn(warnings, "warm-ups that hung or ended too soon are left out: %zu",
		     a->set.failed_warmups + b->set.failed_warmups);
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

static void list_keys(struct buf *to, json_t *object)
{
	const char *key;
	json_t *value;
	json_object_foreach(object, key, value)
		buf_printf(to, "%s%s", to->size ? ", " : "", key);
}

static json_t *values_of(const struct group *group, enum condition condition)
{
	return runs_conditions(&group->set.passes, condition,
	                       runs_conditions(&group->set.launches, condition, json_object()));
}

static void warn_if_unlike(json_t *warnings, const char *what, json_t *old, json_t *new)
{
	struct buf old_list = { 0 }, new_list = { 0 };
	if (json_object_size(old) == 0 || json_object_size(new) == 0 || json_equal(old, new))
		return;
	list_keys(&old_list, old);
	list_keys(&new_list, new);
	warn(warnings, "the %s differs: %s on the old side, %s on the new", what, old_list.data,
	     new_list.data);
	buf_free(&old_list);
	buf_free(&new_list);
}

static json_t *model_as_key(const struct group *group)
{
	const char *model = json_string_value(group->id.model);
	return json_pack("{sb}", model ? model : "unknown", true);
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

/* Runs of an older build would water a slowdown down. */
static void warn_of_mixture(json_t *warnings, const struct group *new)
{
	struct buf list = { 0 };
	json_t *versions = values_of(new, CONDITION_VERSION);
	list_keys(&list, versions);
	if (json_object_size(versions) > 1)
		warn(warnings, "the new side has several app versions: %s", list.data);
	buf_free(&list);
	json_decref(versions);
}

static double usual_seconds(const struct runs *passes)
{
	double *seconds = xcalloc(passes->count, sizeof *seconds);
	for (size_t i = 0; i < passes->count; i++)
		seconds[i] = passes->all[i].seconds;
	double median = quantile_median(seconds, passes->count);
	free(seconds);
	return median;
}

/* A shorter run has a smaller sum and milder extremes. */
static void warn_of_length(json_t *warnings, const struct group *old, const struct group *new)
{
	double before = usual_seconds(&old->set.passes), after = usual_seconds(&new->set.passes);
	if (before > UNLIKE_LENGTH * after || after > UNLIKE_LENGTH * before)
		warn(warnings,
		     "the length of a run differs: %.0f s on the old side, %.0f s on the new",
		     before, after);
}

void warnings_of_pair(json_t *warnings, struct pair pair)
{
	static const char *const conditions[CONDITION_COUNT] = { [CONDITION_OS] = "OS build",
		                                                 [CONDITION_PRESET] = "preset",
		                                                 [CONDITION_THERMAL] =
		                                                         "thermal state" };
	const struct group *old = pair.sides[SIDE_OLD], *new = pair.sides[SIDE_NEW];
	if (old && new) {
		json_t *old_model = model_as_key(old), *new_model = model_as_key(new);
		warn_if_unlike(warnings, "device model", old_model, new_model);
		json_decref(old_model);
		json_decref(new_model);
		for (enum condition i = 0; i < CONDITION_COUNT; i++) {
			json_t *before = values_of(old, i), *after = values_of(new, i);
			if (conditions[i])
				warn_if_unlike(warnings, conditions[i], before, after);
			json_decref(before);
			json_decref(after);
		}
		warn_of_version(warnings, old, new);
		warn_of_mixture(warnings, new);
		warn_of_length(warnings, old, new);
	}
	warn_of_runs(warnings, old ? old : &no_group, new ? new : &no_group);
}

void warnings_of_history(json_t *warnings, const struct history *history, bool ends_in_outlier)
{
	if (history->unplaced)
		warn(warnings, "runs with no %s belong to no point: %zu",
		     history->values ? "value of the key" : "hostTime", history->unplaced);
	if (history->dropped)
		warn(warnings, "only the latest %d points are followed", HISTORY_MAX_POINTS);
	if (ends_in_outlier)
		warn(warnings, "the latest point is far from those before it; one more like it "
		               "would be a change");
}

void warnings_of_drift(json_t *warnings, double percent)
{
	warn(warnings,
	     "the latest level is %.1f%% worse than the first, all changes taken together",
	     percent);
}
