/* Whose a record is, and how several are ranked, grouped and told apart. */
#include <math.h>
#include <string.h>

#include "common/schema/record.h"
#include "extras/kdt-report/text/phrase.h"

const json_t *field_in(const json_t *object, const char *key, const char *inner)
{
	return json_object_get(json_object_get(object, key), inner);
}

const json_t *field_item(const json_t *object, const char *key, size_t index)
{
	return json_array_get(json_object_get(object, key), index);
}

size_t field_count(const json_t *object, const char *key)
{
	return json_array_size(json_object_get(object, key));
}

const char *phrase_app(const json_t *record, const char *otherwise)
{
	return phrase_field(record, "app", phrase_field(record, "process", otherwise));
}

const char *phrase_name(const json_t *record)
{
	return phrase_app(record, NULL);
}

const char *phrase_process(const json_t *record)
{
	return phrase_field(record, "process", phrase_named("pid", record, "pid"));
}

const char *phrase_quality(const json_t *record)
{
	return phrase_field(record, "quality", quality_name(QUALITY_MISSING));
}

const char *phrase_experimental(const json_t *record)
{
	return field_true(record, "experimental") ? "experimental" : NULL;
}

const char *phrase_labels(const json_t *record)
{
	return phrase_public(phrase_pairs(json_object_get(record, "labels")));
}

static const char *model_of(const json_t *record)
{
	return phrase_field(json_object_get(record, "device"), "model",
	                    phrase_field(record, "model", NULL));
}

static const char *os_of(const json_t *record)
{
	return phrase_named("iOS", json_object_get(record, "device"), "ios");
}

const char *phrase_origin(const json_t *record)
{
	return phrase_joined(", ", model_of(record), os_of(record), phrase_labels(record));
}

const char *group_title(const json_t *record)
{
	return phrase_joined(", ", phrase_app(record, "unknown app"),
	                     phrase_public(phrase_pairs(json_object_get(record, "by"))),
	                     field_true(record, "cold") ? "cold" : NULL,
	                     phrase_named("scene", record, "scene"));
}

static int by_rank(const void *a, const void *b)
{
	const struct ranked_member *left = a, *right = b;
	if (left->rank != right->rank)
		return ORDER(left->rank, right->rank);
	return left->name ? strcmp(left->name, right->name) : ORDER(left->index, right->index);
}

const struct ranked_member *members_ranked(const json_t *object, const char *key)
{
	struct ranked_member *all = phrase_alloc((json_object_size(object) + 1) * sizeof *all);
	size_t count = 0;
	const char *name;
	json_t *value;
	json_object_foreach((json_t *)object, name, value) {
		all[count] = (struct ranked_member){ name, value, .rank = INFINITY };
		value_real(key ? json_object_get(value, key) : value, &all[count++].rank);
	}
	sort(all, count, sizeof *all, by_rank);
	return all;
}

json_t *records_ranked(const json_t *records, double (*rank)(const json_t *record))
{
	size_t count = json_array_size(records);
	struct ranked_member *all = phrase_alloc(count * sizeof *all);
	json_t *ranked = json_array();
	item_foreach(records, i, record)
		all[i] = (struct ranked_member){ .rank = -rank(record), .index = i };
	sort(all, count, sizeof *all, by_rank);
	for (size_t i = 0; i < count; i++)
		json_array_append(ranked, json_array_get(records, all[i].index));
	return ranked;
}

/* The member, which `make` gives if it is absent. */
static json_t *obtain(json_t *object, const char *key, json_t *(*make)(void))
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, make());
	return json_object_get(object, key);
}

json_t *records_grouped(const json_t *records, record_attribute *attribute)
{
	json_t *groups = json_object();
	item_foreach(records, i, record)
		json_array_append(obtain(groups, attribute(record), json_array), record);
	return groups;
}

const char *phrase_spread(const json_t *records)
{
	json_auto_t *by_app = records_grouped(records, phrase_name);
	json_auto_t *by_phone = records_grouped(records, phrase_phone);
	json_auto_t *by_model = records_grouped(records, model_of);
	double apps = (double)json_object_size(by_app);
	double phones =
		fmax((double)json_object_size(by_phone), (double)json_object_size(by_model));
	if (apps < 2 && phones < 2)
		return NULL;
	return phrase_join(apps > 0 ? phrase_count(apps, "app") : NULL, ", ",
	                   phones > 1 ? phrase_count(phones, "phone") : NULL);
}

static const char *version_of(const json_t *record)
{
	return phrase_named("version", record, "version");
}

static const char *capture_of(const json_t *record)
{
	return phrase_named("capture", record, "captureId");
}

/* Where records of one name differ in an attribute, it is added to their names and places. */
const char **phrase_places(const json_t *records, record_attribute *name_of)
{
	static record_attribute *const attributes[] = { model_of,     version_of, phrase_labels,
		                                        phrase_phone, os_of,      capture_of };
	const char **names = phrase_alloc(json_array_size(records) * sizeof *names);
	const char **places = phrase_alloc(json_array_size(records) * sizeof *places);
	item_foreach(records, i, record)
		names[i] = name_of(record);
	for (size_t k = 0; k < COUNT_OF(attributes); k++) {
		json_auto_t *values =
			json_object(); /* for each name, the set of those that occur */
		item_foreach(records, i, record) {
			const char *own = attributes[k](record);
			obtain(obtain(values, names[i], json_object), own ? own : "", json_true);
		}
		item_foreach(records, i, record) {
			if (json_object_size(json_object_get(values, names[i])) > 1) {
				phrase_list(&names[i], attributes[k](record));
				phrase_list(&places[i], attributes[k](record));
			}
		}
	}
	return places;
}
