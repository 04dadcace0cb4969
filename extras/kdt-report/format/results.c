#include "extras/kdt-report/format/results.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/content/content.h"
#include "extras/kdt-report/model/parts.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	MAX_IMAGES = 4096
};

void results_init(struct results *results)
{
	results->checks = json_array();
	results->summaries = json_array();
	results->images = json_array();
	results->listed = json_array();
	results->image_names = json_object();
}

static void keep_line(struct spool *lines, const char *text, size_t size)
{
	char *line = spool_push(lines, size + 1);
	memcpy(line, text, size);
	line[size] = '\0';
}

json_t *results_next_launch(struct results *results)
{
	json_error_t error;
	char *line = xstrdup(spool_front(&results->launches));
	spool_pop(&results->launches);
	keep_line(&results->launches, line, strlen(line));
	json_t *launch = parse_object(line, strlen(line), &error);
	free(line);
	return launch;
}

static struct launch_set *set_of(struct results *results, const json_t *launch)
{
	size_t index = intern_add(&results->set_names, launch_group(launch)) - 1;
	if (index == results->set_count) {
		results->sets = xgrow(results->sets, &results->set_capacity, index + 1,
		                      sizeof *results->sets);
		results->sets[results->set_count++] = (struct launch_set){ 0 };
	}
	return &results->sets[index];
}

static void add_image(struct results *results, json_t *image)
{
	const char *name = phrase_field(image, "uuid", phrase_field(image, "image", ""));
	if (field_true(image, "symbols") || json_object_get(results->image_names, name) ||
	    json_array_size(results->images) == MAX_IMAGES)
		return;
	json_object_set_new(results->image_names, name, json_true());
	json_array_append(results->images, image);
}

void results_add(struct results *results, const struct record *result)
{
	json_t *json = result->json;
	enum record_type type = result->type;
	profile_add(&results->profile, result);
	if (type == RECORD_LAUNCH && !launch_is_empty(json)) {
		results->in_series |= launch_is_in_series(json);
		run_set_add(&set_of(results, json)->runs, json, NULL);
		keep_line(&results->launches, result->text, result->size);
	} else if (type == RECORD_IMAGE) {
		add_image(results, json);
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

/* A figure draws the partial values too, as hollow dots. */
static void add_partial(json_t *distribution, const struct runs *runs, const char *name)
{
	const struct column *partial = columns_find(&runs->partial, name);
	json_t *values = json_array();
	for (size_t run = 0; partial && run < runs->count; run++)
		if (!isnan(column_at(partial, run)))
			json_array_append_new(values, json_real(column_at(partial, run)));
	json_object_set_new(distribution, "partial", values);
}

static json_t *summary_of(struct run_set *runs)
{
	run_set_settle(runs, NULL);
	json_t *summary = run_set_summary(runs);
	json_object_set_new(summary, "by", field_ref(summary, "labels"));
	for (size_t i = 0; i < PART_COUNT; i++)
		add_partial((json_t *)part_of(summary, i), &runs->launches, part_key(i));
	return summary;
}

/* Any run is nearer than a warm-up, and any usable total nearer than none. */
static void consider(struct launch_set *set, json_t *launch, const json_t *summary)
{
	double median = NAN, ms = NAN;
	field_real(part_of(summary, PART_TOTAL), "median", &median);
	if (part_is_usable(launch, PART_TOTAL))
		field_real(part_of(launch, PART_TOTAL), "ms", &ms);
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
	json_t *sampled = json_object();
	for (size_t i = 0; i < reader->image_count; i++)
		json_object_set_new(sampled, reader->images[i]->uuid, json_true());
	for (size_t i = json_array_size(results->images); i-- > 0;)
		if (!json_object_get(sampled,
		                     field_text(json_array_get(results->images, i), "uuid")))
			json_array_remove(results->images, i);
	json_decref(sampled);
}

void results_settle(struct results *results)
{
	if (results->hides_stacks)
		keep_sampled_images(results);
	results->own_summaries = json_array();
	for (size_t i = 0; i < results->set_count; i++)
		json_array_append_new(results->own_summaries, summary_of(&results->sets[i].runs));
	for (size_t left = results->launches.count; left; left--) {
		json_t *launch = results_next_launch(results);
		struct launch_set *set = set_of(results, launch);
		json_t *summary =
			json_array_get(results->own_summaries, (size_t)(set - results->sets));
		json_object_set_new(summary, "cold", field_ref(launch, "cold"));
		consider(set, launch, summary);
		json_decref(launch);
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
	json_t *owned[] = { results->checks,      results->summaries, results->images,
		            results->image_names, results->listed,    results->own_summaries };
	for (size_t i = 0; i < COUNT_OF(owned); i++)
		json_decref(owned[i]);
	for (size_t i = 0; i < results->set_count; i++) {
		run_set_free(&results->sets[i].runs);
		json_decref(results->sets[i].typical);
	}
	free(results->sets);
	intern_free(&results->set_names);
	spool_free(&results->launches);
	profile_free(&results->profile);
	inventory_free(&results->inventory);
	spans_free(&results->spans);
}
