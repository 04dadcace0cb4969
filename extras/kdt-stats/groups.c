#include "extras/kdt-stats/groups.h"

#include <math.h>

#include "common/engine/metrics.h"
#include "common/engine/repeats.h"

/* A new string of a value, so that 42, 42.0 and "42" are one version; null for null. */
static json_t *as_text(json_t *value)
{
	AUTO_FREE struct buf text = { 0 };
	if (value == NULL || json_is_null(value) || json_is_string(value))
		return value ? json_incref(value) : json_null();
	record_format(&text, value);
	return json_string(text.data);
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

struct identity identity_of(const struct stats_options *options, const json_t *origin,
                            bool baseline)
{
	struct identity id = { SIDE_NONE, json_object(),
		               as_text(json_object_get(json_object_get(origin, "device"), "model")),
		               .cold = field_true(origin, "cold") };
	key_foreach(key, options->by) {
		json_t *value = identity_value(origin, key);
		if (options->key == NULL || strcmp(key, options->key) != 0)
			id.subject = fingerprint_join(id.subject, fingerprint_of(value));
		json_object_set_new(id.by, key, value);
	}
	id.subject = fingerprint_join(id.subject, id.cold);
	/* A process that has an app's bundle id as its name is still not that app. */
	if (options->key == NULL || strcmp(options->key, "app") != 0)
		id.subject =
			fingerprint_join(fingerprint_join(id.subject, !field_text(origin, "app")),
		                         fingerprint_of(identity_name(origin)));
	if (options->baseline)
		id.side = baseline ? SIDE_OLD : SIDE_NEW;
	if (options->key)
		json_object_set_new(id.by, options->key, identity_value(origin, options->key));
	for (enum side side = SIDE_OLD; options->key && side <= SIDE_NEW; side++)
		if (field_is(id.by, options->key, options->values[side]))
			id.side = side;
	return id;
}

void groups_free(struct groups *groups)
{
	list_foreach(struct group, group, &groups->all) {
		json_decref(group->id.by);
		json_decref(group->id.model);
		json_decref(group->best);
		json_decref(group->until);
		run_set_free(&group->set);
	}
	free(groups->all.items);
	map_clear(&groups->numbers, NULL);
	map_clear(&groups->seen[false], NULL);
	map_clear(&groups->seen[true], NULL);
	map_clear(&groups->on_both_sides, NULL);
	json_decref(groups->absent_keys);
	intern_free(&groups->points);
}

void groups_note_keys(struct groups *groups, const json_t *origin)
{
	const char *key;
	json_t *unused;
	void *next;
	json_object_foreach_safe(groups->absent_keys, next, key, unused) {
		json_auto_t *value = identity_value(origin, key);
		if (!json_is_null(value))
			json_object_del(groups->absent_keys, key);
	}
}

/* Valid until the next call. */
static struct group *find_group(struct groups *groups, const json_t *origin, bool baseline)
{
	struct identity id = identity_of(groups->options, origin, baseline);
	uint64_t key = fingerprint_join(fingerprint_join(fingerprint_of(id.by), id.subject),
	                                fingerprint_join(fingerprint_of(id.model), baseline));
	size_t number = map_number(&groups->numbers, key);
	if (number < groups->all.count) {
		json_decref(id.by);
		json_decref(id.model);
	} else {
		list_add(&groups->all, (struct group){ .id = id, .until = json_object() });
	}
	return &groups->all.items[number];
}

/* Gives the run its point: of a trend, or else its round of kdt ab. */
static void place_run(struct groups *groups, struct group *group, struct run *run,
                      const json_t *origin, bool baseline)
{
	const struct stats_options *options = groups->options;
	struct round round =
		round_of_label(field_text(json_object_get(origin, "labels"), ROUNDS_KEY));
	group->outside_rounds |= round.count == 0 || (group->last_round.count &&
	                                              group->last_round.count != round.count);
	group->last_round = round;
	if (map_get(&groups->seen[!baseline], run->fingerprint))
		fingerprint_add(&groups->on_both_sides, run->fingerprint);
	groups->latest_time = fmax(groups->latest_time, run->host_time);
	if (!options->trend) {
		run->point = round.number;
	} else if (options->axis) {
		json_auto_t *value = identity_value(origin, options->axis);
		run->point = intern_add(&groups->points, json_string_value(value));
	} else if (isnan(run->host_time) && launch_is_of_instruments(origin)) {
		/* A recording has no date, so each is a point, in the order of the input. */
		run->point = intern_add(&groups->points, phrase("%zu", ++groups->recordings).text);
	}
}

/* Each part outweighs all that follow it. Speed plays no part. */
static int completeness(const struct run *run)
{
	return run->required_complete * 10000 + __builtin_popcount(run->measured) * 100 +
	       run->usable * 2 + !run->host_dropped;
}

static void note_best(struct group *group, json_t *launch, const struct run *run)
{
	int lead = completeness(run) - completeness(&group->best_run);
	if (group->best && !(lead ? lead > 0 : run->loss_markers < group->best_run.loss_markers))
		return;
	json_decref(group->best);
	group->best = json_incref(launch);
	group->best_run = *run;
}

struct run *groups_add_launch(struct groups *groups, json_t *launch, bool baseline)
{
	struct group *group = find_group(groups, launch, baseline);
	const char *until = field_text(launch, "until");
	group->has_launch = true;
	if (launch_is_repeat(&groups->seen[baseline], launch)) {
		run_set_name(&group->set, launch);
		group->repeats++;
		return NULL;
	}
	if (until && json_object_size(group->until) < LAUNCH_MAX_MARKS)
		json_object_set_new(group->until, until, json_true());
	struct run *run = run_set_add(&group->set, launch, &groups->options->rules);
	if (run == NULL)
		return NULL;
	run->fingerprint = launch_fingerprint(launch);
	place_run(groups, group, run, launch, baseline);
	if (groups->options->best)
		note_best(group, launch, run);
	return run;
}

struct runs *groups_add_pass(struct groups *groups, const json_t *origin,
                             const struct metric_capture *capture)
{
	struct group *group = find_group(groups, origin, capture->baseline);
	struct run *run = run_set_add_pass(&group->set, origin);
	run->capture = capture;
	run->fingerprint = capture->fingerprint;
	fingerprint_add(&groups->seen[capture->baseline], run->fingerprint);
	place_run(groups, group, run, origin, capture->baseline);
	return &group->set.passes;
}

/* An app that --app names and no record has must not pass behind the others. */
static void add_if_absent(struct groups *groups, const char *app, bool has_metrics)
{
	const struct stats_options *options = groups->options;
	bool lacks_launches = options->gates_launches;
	list_foreach(const struct group, group, &groups->all)
		if (group->has_launch && (field_is(group->set.shared, "app", app) ||
		                          json_object_get(group->set.processes, app)))
			lacks_launches = false;
	if (!lacks_launches && (has_metrics || !options->on_metric))
		return;
	json_auto_t *origin = json_pack("{ss s{}}", "app", app, "labels");
	if (options->key)
		json_object_set_new(json_object_get(origin, "labels"), options->key,
		                    record_text(options->values[SIDE_NEW]));
	struct group *group = find_group(groups, origin, false);
	run_set_name(&group->set, origin);
	group->is_absent = true;
	group->has_launch |= lacks_launches;
}

static bool is_in_set(const struct run *run, const void *fingerprints)
{
	return map_get(fingerprints, run->fingerprint) != NULL;
}

void groups_settle(struct groups *groups, const json_t *metric_apps)
{
	key_foreach(app, groups->options->apps)
		add_if_absent(groups, app, json_object_get(metric_apps, app));
	list_foreach(struct group, group, &groups->all) {
		struct run_set *set = &group->set;
		group->on_both_sides =
			runs_remove(&set->launches, is_in_set, &groups->on_both_sides) +
			runs_remove(&set->passes, is_in_set, &groups->on_both_sides);
		run_set_settle(set, NULL);
	}
}

json_t *group_subject(json_t *result, const struct group *group)
{
	const json_t *shared = group ? group->set.shared : NULL;
	return record_add(result, "{so so sO? so sb}", "app", field_ref(shared, "app"), "process",
	                  field_ref(shared, "process"), "model", group ? group->id.model : NULL,
	                  "by", group ? json_copy(group->id.by) : json_object(), "cold",
	                  group && group->id.cold);
}

static void pair_by_model(pair_list *pairs, struct group *group)
{
	enum side side = group->id.side;
	list_foreach(struct pair, pair, pairs) {
		if (pair->sides[!side] &&
		    json_equal(pair->sides[!side]->id.model, group->id.model)) {
			pair->sides[side] = group;
			return;
		}
	}
	list_add(pairs, (struct pair){ 0 });
	list_last(pairs)->sides[side] = group;
}

/* Lets the one old group that has no partner join the one such new group. */
static void pair_leftovers(pair_list *pairs)
{
	struct pair *last[2] = { NULL, NULL };
	size_t alone[2] = { 0, 0 };
	list_foreach(struct pair, pair, pairs) {
		if (pair->sides[SIDE_OLD] && pair->sides[SIDE_NEW])
			continue;
		enum side side = pair->sides[SIDE_OLD] ? SIDE_OLD : SIDE_NEW;
		alone[side]++;
		last[side] = pair;
	}
	if (alone[SIDE_OLD] == 1 && alone[SIDE_NEW] == 1) {
		last[SIDE_NEW]->sides[SIDE_OLD] = last[SIDE_OLD]->sides[SIDE_OLD];
		last[SIDE_OLD]->sides[SIDE_OLD] = NULL;
	}
}

pair_list pair_groups(const struct groups *groups)
{
	pair_list pairs = { 0 };
	AUTO_FREE pair_list *by_subject = xcalloc(groups->all.count, sizeof *by_subject);
	struct map subjects = { 0 };
	list_foreach(struct group, group, &groups->all)
		if (group->id.side != SIDE_NONE)
			pair_by_model(&by_subject[map_number(&subjects, group->id.subject)], group);
	array_foreach(pair_list, some, by_subject, subjects.count) {
		pair_leftovers(some);
		list_foreach(struct pair, pair, some)
			if (pair->sides[SIDE_OLD] || pair->sides[SIDE_NEW])
				list_add(&pairs, *pair);
		free(some->items);
	}
	map_clear(&subjects, NULL);
	return pairs;
}

/* The runs in which a condition has one value; with no value, those in which it is known. */
struct run_choice {
	enum condition condition;
	const char *value;
	size_t *room; /* for how many more, the earliest first; or NULL */
};

static bool is_selected(const struct run *run, const void *context)
{
	const struct run_choice *selection = context;
	const char *own = run->conditions->of[selection->condition];
	if (own == NULL || (selection->value && strcmp(own, selection->value) != 0) ||
	    (selection->room && *selection->room == 0))
		return false;
	if (selection->room)
		--*selection->room;
	return true;
}

static uint64_t count_with(const struct runs *runs, enum condition condition, const char *value)
{
	uint64_t count = 0;
	for (size_t i = 0; i < runs->count; i++)
		count += is_selected(&runs->items[i],
		                     &(struct run_choice){ condition, value, NULL });
	return count;
}

/* Each value keeps the other side's share at most. With `only_lacking`, any share but 0 will do. */
static void trim_sides(struct pair pair, struct runs *runs[2], enum condition condition,
                       json_t *values, bool only_lacking)
{
	uint64_t known[2] = { count_with(runs[0], condition, NULL),
		              count_with(runs[1], condition, NULL) };
	if (known[0] == 0 || known[1] == 0)
		return;
	key_foreach(value, values) {
		uint64_t counts[2] = { count_with(runs[0], condition, value),
			               count_with(runs[1], condition, value) };
		for (int side = 0; side < 2; side++) {
			uint64_t most =
				(counts[!side] * known[side] + known[!side] - 1) / known[!side];
			size_t excess = (size_t)(counts[side] - most);
			struct run_choice surplus = { condition, value, &excess };
			if (counts[side] > most && (most == 0 || !only_lacking))
				pair.sides[side]->unmatched +=
					runs_remove(runs[side], is_selected, &surplus);
		}
	}
}

static void match_condition(struct pair pair, bool of_metrics, enum condition condition)
{
	struct runs *runs[2] = { group_runs(pair.sides[SIDE_OLD], of_metrics),
		                 group_runs(pair.sides[SIDE_NEW], of_metrics) };
	json_auto_t *old = runs_conditions(runs[SIDE_OLD], condition, json_object());
	json_auto_t *new = runs_conditions(runs[SIDE_NEW], condition, json_object());
	if (condition != CONDITION_THERMAL && !json_equal(old, new))
		return;
	json_object_update(old, new);
	trim_sides(pair, runs, condition, old, true);
	trim_sides(pair, runs, condition, old, false);
}

void pair_match(struct pair pair, const struct stats_options *options)
{
	if (pair.sides[SIDE_OLD] == NULL || pair.sides[SIDE_NEW] == NULL)
		return;
	for (enum condition i = 0; i < CONDITION_COUNT; i++) {
		if (i == CONDITION_VERSION || options->allows[i])
			continue;
		match_condition(pair, false, i);
		match_condition(pair, true, i);
	}
}
