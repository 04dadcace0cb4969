/* What the posted formats are drawn from. */
#include "extras/kdt-report/format/format.h"

enum {
	MAX_IMAGES = 4096
};

void results_init(struct results *results)
{
	results->checks = json_array();
	results->summaries = json_array();
	results->images = json_array();
	results->listed = json_array();
	results->own_summaries = json_array();
}

json_t *results_next_launch(struct store_reader *reader)
{
	json_error_t error;
	size_t size;
	const char *head = store_take(reader, sizeof size);
	if (head == NULL)
		return NULL;
	memcpy(&size, head, sizeof size);
	return parse_object(store_take(reader, size), size, &error);
}

/* The index of its set. */
static size_t set_of(struct results *results, const json_t *launch)
{
	size_t index = map_number(&results->set_names, hash_text(HASH_START, launch_group(launch)));
	if (index == results->sets.count)
		list_add(&results->sets, (struct launch_set){ 0 });
	return index;
}

void results_add(struct results *results, const struct record *result)
{
	json_t *json = result->json;
	enum record_type type = result->type;
	profile_add(&results->profile, result);
	if (type == RECORD_LAUNCH && !launch_is_empty(json)) {
		size_t index = set_of(results, json);
		results->in_series |= field_is(json, "mode", "controlled-launch") ||
		                      field_text(json, "measuredBy");
		run_set_add(&results->sets.items[index].runs, json, &(struct launch_rules){ 0 });
		store_add(&results->launches, &result->size, sizeof result->size);
		store_add(&results->launches, result->text, result->size);
		results->launch_count++;
	} else if (type == RECORD_IMAGE && !field_true(json, "symbols")) {
		const char *name = phrase_field(json, "uuid", phrase_field(json, "image", ""));
		if (results->image_names.count < MAX_IMAGES &&
		    fingerprint_add(&results->image_names, hash_text(HASH_START, name)))
			json_array_append(results->images, json);
	} else if (type == RECORD_SPAN) {
		spans_add(&results->spans, json);
	} else if (type == RECORD_CHECK || type == RECORD_APP || type == RECORD_DEVICE) {
		json_array_append(results->listed, json);
	} else if (type == RECORD_SUMMARY) {
		json_array_append(results->summaries, json);
		json_array_append_new(results->checks, gate_budget_of(json));
	} else if (type == RECORD_COMPARISON || type == RECORD_TREND || type == RECORD_BUDGET) {
		json_array_append(results->checks, json);
		results->compares |= type != RECORD_BUDGET;
	}
}

static json_t *summary_of(struct run_set *set)
{
	run_set_settle(set, NULL);
	json_t *summary =
		run_set_describe(set, json_pack("{ss}", "type", record_name(RECORD_SUMMARY)));
	json_object_set_new(summary, "by", field_ref(summary, "labels"));
	/* A figure draws the partial values too, as hollow dots. */
	for (size_t i = 0; i < PART_COUNT; i++) {
		const struct column *partial = columns_find(&set->launches.partial, part_key(i));
		json_t *values = json_array();
		for (size_t run = 0; run < set->launches.count; run++)
			if (!isnan(column_at(partial, run)))
				json_array_append_new(values, json_real(column_at(partial, run)));
		json_object_set_new((json_t *)part_of(summary, i), "partial", values);
	}
	return summary;
}

/* Any run is nearer than a warm-up, and any usable total nearer than none. */
static void consider(struct launch_set *set, json_t *launch, const json_t *summary)
{
	const json_t *total = part_of(launch, PART_TOTAL);
	double median = field_number(part_of(summary, PART_TOTAL), "median");
	double ms = launch_total_is_usable(total) ? field_number(total, "ms") : NAN;
	double distance = launch_is_run(launch) ? fmin(fabs(ms - median), 1e300) : INFINITY;
	if (set->typical && distance >= set->distance)
		return;
	json_decref(set->typical);
	set->typical = json_incref(launch);
	set->distance = distance;
}

/* An `image` record does not say whose it is. Only those in the stacks that are shown are kept. */
static void keep_sampled_images(struct results *results)
{
	const struct stack_reader *reader = &results->profile.reader;
	json_auto_t *sampled = json_object();
	for (size_t i = 0; i < reader->image_count; i++)
		json_object_set_new(sampled, reader->images[i]->uuid, json_true());
	for (size_t i = json_array_size(results->images); i-- > 0;)
		if (!json_object_get(sampled,
		                     field_text(json_array_get(results->images, i), "uuid")))
			json_array_remove(results->images, i);
}

void results_settle(struct results *results)
{
	struct store_reader reader = { .store = &results->launches };
	if (results->hides_stacks)
		keep_sampled_images(results);
	list_foreach(struct launch_set, set, &results->sets)
		json_array_append_new(results->own_summaries, summary_of(&set->runs));
	for (json_t *launch; (launch = results_next_launch(&reader)) != NULL; json_decref(launch)) {
		size_t index = set_of(results, launch);
		json_t *summary = json_array_get(results->own_summaries, index);
		json_object_set_new(summary, "cold", field_ref(launch, "cold"));
		consider(&results->sets.items[index], launch, summary);
		phrase_release();
	}
}

const json_t *results_summaries(const struct results *results)
{
	return json_array_size(results->summaries) || results->compares ? results->summaries
	                                                                : results->own_summaries;
}

void results_free(struct results *results)
{
	json_t *owned[] = { results->checks, results->summaries, results->images, results->listed,
		            results->own_summaries };
	for (size_t i = 0; i < COUNT_OF(owned); i++)
		json_decref(owned[i]);
	list_foreach(struct launch_set, set, &results->sets) {
		run_set_free(&set->runs);
		json_decref(set->typical);
	}
	free(results->sets.items);
	map_clear(&results->set_names, NULL);
	map_clear(&results->image_names, NULL);
	store_free(&results->launches);
	profile_free(&results->profile);
	inventory_free(&results->inventory);
	spans_free(&results->spans);
}
