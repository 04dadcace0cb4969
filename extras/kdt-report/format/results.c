#include "extras/kdt-report/format/results.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/content/verdict.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	MAX_IMAGES = 4096
};

void results_init(struct results *results)
{
	results->checks = json_array();
	results->summaries = json_array();
	results->images = json_array();
	results->phone = json_array();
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
	if (type == RECORD_LAUNCH) {
		groups_add(&results->groups, json);
		keep_line(&results->launches, result->text, result->size);
	} else if (type == RECORD_IMAGE) {
		add_image(results, json);
	} else if (type == RECORD_SPAN) {
		spans_add(&results->spans, json);
	} else if (type == RECORD_CHECK) {
		json_array_append(results->phone, json);
	} else if (type == RECORD_SUMMARY) {
		json_array_append(results->summaries, json);
		json_array_append_new(results->checks, gate_budget_of(json));
	} else if (type == RECORD_COMPARISON || type == RECORD_TREND || type == RECORD_BUDGET) {
		json_array_append(results->checks, json);
		results->compares |= type != RECORD_BUDGET;
	}
}

json_t *results_own_summaries(struct results *results)
{
	json_t *summaries = json_array();
	for (size_t i = 0; i < results->groups.count; i++)
		json_array_append_new(summaries, groups_summary(&results->groups, i));
	return summaries;
}

void results_free(struct results *results)
{
	json_t *owned[] = { results->checks, results->summaries, results->images, results->phone,
		            results->image_names };
	for (size_t i = 0; i < COUNT_OF(owned); i++)
		json_decref(owned[i]);
	groups_free(&results->groups);
	spool_free(&results->launches);
	profile_free(&results->profile);
	spans_free(&results->spans);
}
