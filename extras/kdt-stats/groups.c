#include "extras/kdt-stats/groups.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/engine/fingerprint.h"
#include "common/ndjson/field.h"
#include "common/ndjson/format.h"
#include "common/schema/phase.h"

/* A new string of a value, so that 42, 42.0 and "42" are one version; null for null. */
static json_t *as_text(json_t *value)
{
	struct buf text = { 0 };
	if (json_is_string(value))
		return json_incref(value);
	if (value == NULL || json_is_null(value))
		return json_null();
	record_format(&text, value);
	json_t *string = json_string(text.data);
	buf_free(&text);
	return string;
}

json_t *identity_name(const json_t *origin)
{
	return json_object_get(origin, field_text(origin, "app") ? "app" : "process");
}

json_t *identity_value(const json_t *origin, const char *key)
{
	json_t *value = json_object_get(json_object_get(origin, "labels"), key);
	if (value == NULL && strcmp(key, "version") == 0)
		value = json_object_get(origin, key);
	if (value == NULL && strcmp(key, "app") == 0)
		value = identity_name(origin);
	for (enum condition i = 0; value == NULL && i < CONDITION_COUNT; i++)
		if (strcmp(key, condition_words[i]) == 0)
			return record_text(conditions_of(origin)->of[i]);
	return as_text(value);
}

static enum side side_of(const struct stats_options *options, const json_t *by, bool baseline)
{
	if (options->baseline)
		return baseline ? SIDE_OLD : SIDE_NEW;
	if (options->key && field_is(by, options->key, options->names[SIDE_OLD]))
		return SIDE_OLD;
	if (options->key && field_is(by, options->key, options->names[SIDE_NEW]))
		return SIDE_NEW;
	return SIDE_NONE;
}

static json_t *read_by(const struct stats_options *options, const json_t *origin)
{
	json_t *by = json_object();
	for (size_t i = 0; i < json_array_size(options->by); i++) {
		const char *key = json_string_value(json_array_get(options->by, i));
		json_object_set_new(by, key, identity_value(origin, key));
	}
	if (options->key)
		json_object_set_new(by, options->key, identity_value(origin, options->key));
	return by;
}

/* A process that has an app's bundle id as its name is still not that app. */
static json_t *read_subject(const struct stats_options *options, const json_t *origin, json_t *by)
{
	bool across_apps = options->key && strcmp(options->key, "app") == 0;
	json_t *rest = json_copy(by);
	if (options->key)
		json_object_del(rest, options->key);
	json_t *parts =
		json_pack("[o O? b b]", rest, across_apps ? NULL : identity_name(origin),
	                  across_apps || field_text(origin, "app"), field_true(origin, "cold"));
	json_t *subject = as_text(parts);
	json_decref(parts);
	return subject;
}

struct identity identity_of(const struct stats_options *options, const json_t *origin,
                            bool baseline)
{
	json_t *by = read_by(options, origin);
	return (struct identity){
		.side = side_of(options, by, baseline),
		.by = by,
		.subject = read_subject(options, origin, by),
		.model = as_text(json_object_get(json_object_get(origin, "device"), "model")),
		.cold = field_true(origin, "cold"),
	};
}

void identity_free(struct identity *identity)
{
	json_decref(identity->by);
	json_decref(identity->subject);
	json_decref(identity->model);
}

static struct group *find_group(struct groups *groups, const json_t *origin, bool baseline)
{
	struct identity id = identity_of(groups->options, origin, baseline);
	uint64_t key = fingerprint_join(
		fingerprint_join(fingerprint_of(id.by), fingerprint_of(id.subject)),
		fingerprint_join(fingerprint_of(id.model), baseline));
	struct group *group = map_get(&groups->index, key);
	if (group) {
		identity_free(&id);
		return group;
	}
	group = xmalloc(sizeof *group);
	*group = (struct group){ .id = id };
	groups->all =
		xgrow(groups->all, &groups->capacity, groups->count + 1, sizeof(struct group *));
	groups->all[groups->count++] = group;
	map_put(&groups->index, key, group);
	return group;
}

/* Gives the run its fingerprint, and its point: of a trend, or else its round of kdt ab. */
static void place_run(struct groups *groups, struct group *group, struct run *run,
                      const json_t *origin, uint64_t fingerprint, bool baseline)
{
	run->fingerprint = fingerprint;
	struct round round =
		round_of_label(field_text(json_object_get(origin, "labels"), ROUNDS_KEY));
	group->outside_rounds |= round.count == 0 || (group->last_round.count &&
	                                              group->last_round.count != round.count);
	group->last_round = round;
	run->point = groups->options->trend ? 0 : round.number;
	if (map_get(&groups->seen[!baseline], fingerprint))
		fingerprint_add(&groups->on_both_sides, fingerprint);
	groups->latest_time = fmax(groups->latest_time, run->host_time);
	if (groups->options->axis) {
		json_t *value = identity_value(origin, json_string_value(groups->options->axis));
		run->point = intern_add(&groups->points, json_string_value(value));
		json_decref(value);
	} else if (groups->options->trend && isnan(run->host_time) &&
	           launch_is_of_instruments(origin)) {
		/* A recording has no date, so each is a point, in the order of the input. */
		char number[24];
		snprintf(number, sizeof number, "%zu", ++groups->recordings);
		run->point = intern_add(&groups->points, number);
	}
}

/* Each part outweighs all that follow it. */
static int completeness(const struct run *run)
{
	int measured = 0;
	for (int i = 0; i < PHASE_COUNT; i++)
		measured += run->measured >> i & 1;
	return run->required_complete * 10000 + measured * 100 + run->usable * 2 +
	       !run->host_dropped;
}

/* Speed plays no part. */
static bool is_more_complete(const struct run *a, const struct run *b)
{
	if (completeness(a) != completeness(b))
		return completeness(a) > completeness(b);
	return a->loss_markers < b->loss_markers;
}

static void note_best(struct group *group, json_t *launch, const struct run *run)
{
	if (group->best && !is_more_complete(run, &group->best_run))
		return;
	json_decref(group->best);
	group->best = json_incref(launch);
	group->best_run = *run;
}

struct run *groups_add_launch(struct groups *groups, json_t *launch, bool baseline)
{
	struct group *group = find_group(groups, launch, baseline);
	group->has_launch = true;
	if (launch_is_repeat(&groups->seen[baseline], launch)) {
		run_set_name(&group->set, launch);
		group->repeats++;
		return NULL;
	}
	struct run *run = run_set_add(&group->set, launch, &groups->options->rules);
	if (run)
		place_run(groups, group, run, launch, launch_fingerprint(launch), baseline);
	const char *until = field_text(launch, "until");
	if (until && json_object_size(group->until) < LAUNCH_MAX_MARKS) {
		group->until = group->until ? group->until : json_object();
		json_object_set_new(group->until, until, json_true());
	}
	if (run && groups->options->best)
		note_best(group, launch, run);
	return run;
}

struct runs *groups_add_pass(struct groups *groups, const json_t *origin, uint64_t fingerprint,
                             bool baseline)
{
	struct group *group = find_group(groups, origin, baseline);
	fingerprint_add(&groups->seen[baseline], fingerprint);
	place_run(groups, group, run_set_add_pass(&group->set, origin), origin, fingerprint,
	          baseline);
	return &group->set.passes;
}

bool groups_have_launches(const struct groups *groups, const char *app)
{
	for (size_t i = 0; i < groups->count; i++) {
		const struct group *group = groups->all[i];
		if (group->has_launch && (field_is(group->set.shared, "app", app) ||
		                          json_object_get(group->set.processes, app)))
			return true;
	}
	return false;
}

struct group *groups_add_absent(struct groups *groups, const char *app)
{
	const struct stats_options *options = groups->options;
	json_t *origin = json_pack("{ss s{}}", "app", app, "labels");
	if (options->key)
		json_object_set_new(json_object_get(origin, "labels"), options->key,
		                    record_text(options->names[SIDE_NEW]));
	struct group *group = find_group(groups, origin, false);
	run_set_name(&group->set, origin);
	group->is_absent = true;
	json_decref(origin);
	return group;
}

bool group_rests_on(const struct group *group, const struct figure_name *name)
{
	return !name->from_until ||
	       (group && json_object_get(group->until, name_of_mark(name->series)));
}

static bool is_in_set(const struct run *run, const void *fingerprints)
{
	return map_get(fingerprints, run->fingerprint) != NULL;
}

void groups_settle(struct groups *groups)
{
	for (size_t i = 0; i < groups->count; i++) {
		struct group *group = groups->all[i];
		group->on_both_sides =
			runs_remove(&group->set.launches, is_in_set, &groups->on_both_sides) +
			runs_remove(&group->set.passes, is_in_set, &groups->on_both_sides);
		run_set_settle(&group->set, NULL);
	}
}

json_t *group_subject(json_t *result, const struct group *group)
{
	json_object_update_new(
		result, json_pack("{so so sO sO sb}", "app", field_ref(group->set.shared, "app"),
	                          "process", field_ref(group->set.shared, "process"), "model",
	                          group->id.model, "by", group->id.by, "cold", group->id.cold));
	return result;
}

/* Each subject, to the places of its groups on either side. */
static json_t *by_subject(const struct groups *groups)
{
	json_t *subjects = json_object();
	for (size_t i = 0; i < groups->count; i++) {
		const char *subject = json_string_value(groups->all[i]->id.subject);
		if (groups->all[i]->id.side == SIDE_NONE)
			continue;
		if (json_object_get(subjects, subject) == NULL)
			json_object_set_new(subjects, subject, json_array());
		json_array_append_new(json_object_get(subjects, subject),
		                      json_integer((json_int_t)i));
	}
	return subjects;
}

static size_t pair_by_model(const struct groups *groups, const json_t *places, struct pair *pairs)
{
	size_t count = 0;
	for (size_t i = 0; i < json_array_size(places); i++) {
		struct group *group = groups->all[json_integer_value(json_array_get(places, i))];
		enum side other = group->id.side == SIDE_OLD ? SIDE_NEW : SIDE_OLD;
		size_t k = 0;
		while (k < count && !(pairs[k].sides[other] &&
		                      json_equal(pairs[k].sides[other]->id.model, group->id.model)))
			k++;
		if (k == count)
			pairs[count++] = (struct pair){ 0 };
		pairs[k].sides[group->id.side] = group;
	}
	return count;
}

/* Lets the one old group that has no partner join the one such new group. */
static void pair_leftovers(struct pair *pairs, size_t count)
{
	size_t alone[2] = { 0 }, last[2] = { 0 };
	for (size_t i = 0; i < count; i++) {
		if (pairs[i].sides[SIDE_OLD] && pairs[i].sides[SIDE_NEW])
			continue;
		enum side side = pairs[i].sides[SIDE_OLD] ? SIDE_OLD : SIDE_NEW;
		alone[side]++;
		last[side] = i;
	}
	if (alone[SIDE_OLD] == 1 && alone[SIDE_NEW] == 1) {
		pairs[last[SIDE_NEW]].sides[SIDE_OLD] = pairs[last[SIDE_OLD]].sides[SIDE_OLD];
		pairs[last[SIDE_OLD]].sides[SIDE_OLD] = NULL;
	}
}

struct pair *pair_groups(const struct groups *groups, size_t *count)
{
	struct pair *pairs = xcalloc(groups->count + 1, sizeof *pairs);
	json_t *subjects = by_subject(groups), *places;
	const char *subject;
	size_t made = 0, kept = 0;
	json_object_foreach(subjects, subject, places) {
		size_t more = pair_by_model(groups, places, pairs + made);
		pair_leftovers(pairs + made, more);
		made += more;
	}
	json_decref(subjects);
	for (size_t i = 0; i < made; i++)
		if (pairs[i].sides[SIDE_NEW] || pairs[i].sides[SIDE_OLD])
			pairs[kept++] = pairs[i];
	if (kept == 0)
		pairs[kept++] = (struct pair){ 0 };
	*count = kept;
	return pairs;
}

/* The earliest runs in which a condition has one value. */
struct surplus {
	enum condition condition;
	const char *value;
	size_t *count; /* still to be left out */
};

static bool has_value(const struct run *run, enum condition condition, const char *value)
{
	const char *own = run->conditions->of[condition];
	return own && (value == NULL || strcmp(own, value) == 0);
}

/* With no value, those in which it is known. */
static size_t count_with(const struct runs *runs, enum condition condition, const char *value)
{
	size_t count = 0;
	for (size_t i = 0; i < runs->count; i++)
		count += has_value(&runs->all[i], condition, value);
	return count;
}

static bool is_surplus(const struct run *run, const void *context)
{
	const struct surplus *surplus = context;
	bool is = *surplus->count && has_value(run, surplus->condition, surplus->value);
	*surplus->count -= is;
	return is;
}

/* Each value keeps the other side's share at most. With `only_lacking`, any share but 0 will do. */
static void trim_sides(struct pair pair, bool of_metrics, enum condition condition, json_t *values,
                       bool only_lacking)
{
	struct runs *runs[2] = { pair_runs(pair, SIDE_OLD, of_metrics),
		                 pair_runs(pair, SIDE_NEW, of_metrics) };
	uint64_t known[2] = { count_with(runs[0], condition, NULL),
		              count_with(runs[1], condition, NULL) };
	const char *value;
	json_t *member;
	if (known[0] == 0 || known[1] == 0)
		return;
	json_object_foreach(values, value, member) {
		size_t counts[2] = { count_with(runs[0], condition, value),
			             count_with(runs[1], condition, value) };
		for (int side = 0; side < 2; side++) {
			uint64_t most =
				(counts[!side] * known[side] + known[!side] - 1) / known[!side];
			size_t count = counts[side] > most ? counts[side] - (size_t)most : 0;
			if (count && (most == 0 || !only_lacking))
				pair.sides[side]->unmatched +=
					runs_remove(runs[side], is_surplus,
				                    &(struct surplus){ condition, value, &count });
		}
	}
}

static void match_condition(struct pair pair, bool of_metrics, enum condition condition)
{
	json_t *old =
		runs_conditions(pair_runs(pair, SIDE_OLD, of_metrics), condition, json_object());
	json_t *new =
		runs_conditions(pair_runs(pair, SIDE_NEW, of_metrics), condition, json_object());
	if (condition == CONDITION_THERMAL || json_equal(old, new)) {
		json_object_update(old, new);
		trim_sides(pair, of_metrics, condition, old, true);
		trim_sides(pair, of_metrics, condition, old, false);
	}
	json_decref(old);
	json_decref(new);
}

void pair_match(struct pair pair, const struct stats_options *options)
{
	if (pair.sides[SIDE_OLD] == NULL || pair.sides[SIDE_NEW] == NULL)
		return;
	for (enum condition i = 0; i < CONDITION_COUNT; i++) {
		if (i == CONDITION_VERSION || options_allow(options, i))
			continue;
		match_condition(pair, false, i);
		match_condition(pair, true, i);
	}
}

json_t *pair_agreement(struct pair pair)
{
	const struct group *old = pair.sides[SIDE_OLD], *new = pair.sides[SIDE_NEW];
	return run_set_agreement(old ? &old->set : NULL, new ? &new->set : NULL);
}

void groups_free(struct groups *groups)
{
	for (size_t i = 0; i < groups->count; i++) {
		struct group *group = groups->all[i];
		identity_free(&group->id);
		run_set_free(&group->set);
		json_decref(group->best);
		json_decref(group->until);
		free(group);
	}
	free((void *)groups->all);
	map_clear(&groups->index, NULL);
	map_clear(&groups->seen[false], NULL);
	map_clear(&groups->seen[true], NULL);
	map_clear(&groups->on_both_sides, NULL);
	intern_free(&groups->points);
}
