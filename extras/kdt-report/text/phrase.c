#include "extras/kdt-report/text/phrase.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/kdebug/thermal.h"
#include "common/ndjson/field.h"
#include "common/schema/quality.h"
#include "common/schema/record.h"

struct kept {
	struct kept *next;
	char text[];
};
static struct kept *all_kept;

static const char *keep(const char *text, size_t size)
{
	size_t plain = 0;
	while (plain < size && text[plain] >= ' ' && text[plain] <= '~')
		plain++;
	/* No byte grows to more than the four of \xNN. */
	size_t capacity = plain + 4 * (size - plain) + 1;
	struct kept *kept = xmalloc(sizeof *kept + capacity);
	memcpy(kept->text, text, plain);
	text_visible(kept->text + plain, capacity - plain, text + plain, size - plain);
	kept->next = all_kept;
	all_kept = kept;
	return kept->text;
}

const void *phrase_mark(void)
{
	return all_kept;
}

void phrase_release(void)
{
	phrase_rewind(NULL);
}

void phrase_rewind(const void *mark)
{
	while (all_kept && all_kept != mark) {
		struct kept *next = all_kept->next;
		free(all_kept);
		all_kept = next;
	}
}

const char *phrase(const char *format, ...)
{
	static struct buf text;
	va_list args;
	int size = 0;
	do {
		buf_reserve(&text, (size_t)size);
		va_start(args, format);
		size = vsnprintf(text.data, text.capacity, format, args);
		va_end(args);
	} while (size >= 0 && (size_t)size >= text.capacity);
	return keep(text.data, size < 0 ? 0 : (size_t)size);
}

const char *phrase_of(const json_t *value)
{
	static struct buf text;
	if (value == NULL || json_is_null(value))
		return NULL;
	if (json_is_string(value))
		return keep(json_string_value(value), json_string_length(value));
	text.size = 0;
	record_format(&text, value);
	return keep(text.data, text.size);
}

const char *phrase_field(const json_t *object, const char *key, const char *otherwise)
{
	const char *text = phrase_of(json_object_get(object, key));
	return text ? text : otherwise;
}

const char *phrase_named(const char *name, const json_t *object, const char *key)
{
	const char *text = phrase_field(object, key, NULL);
	return text ? phrase("%s %s", name, text) : NULL;
}

const char *phrase_join(const char *first, const char *separator, const char *second)
{
	if (first && second)
		return phrase("%s%s%s", first, separator, second);
	return first ? first : second;
}

void phrase_list(const char **list, const char *item)
{
	*list = phrase_join(*list, ", ", item);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sorted, so that the order of keys in the input makes no difference. */
const char *phrase_pairs(const json_t *object)
{
	const char *key, **pairs = xcalloc(json_object_size(object) + 1, sizeof *pairs);
	struct buf list = { 0 };
	size_t count = 0;
	json_t *value;
	json_object_foreach((json_t *)object, key, value)
		if (!json_is_null(value))
			pairs[count++] = phrase("%s=%s", key, phrase_of(value));
	qsort(pairs, count, sizeof *pairs, by_text);
	for (size_t i = 0; i < count; i++)
		buf_printf(&list, "%s%s", i ? ", " : "", pairs[i]);
	const char *text = count ? keep(list.data, list.size) : NULL;
	buf_free(&list);
	free(pairs);
	return text;
}

const char *phrase_count(double count, const char *noun)
{
	return phrase("%.0f %s%s", count, noun, count == 1 ? "" : "s");
}

const char *phrase_ms(const json_t *object, const char *key)
{
	double ms;
	if (!field_real(object, key, &ms))
		return NO_VALUE;
	return ms > 0 && ms < 0.005 ? "<0.01" : phrase("%.2f", ms);
}

static const char *trimmed(double value)
{
	if (value != 0 && (fabs(value) < 0.005 || fabs(value) >= 1e20))
		return phrase("%.3g", value);
	const char *text = phrase("%.2f", value);
	int size = (int)strlen(text);
	return phrase("%.*s",
	              size - (text[size - 1] != '0'   ? 0
	                      : text[size - 2] != '0' ? 1
	                                              : 3),
	              text);
}

static const char *thermal_words(double level)
{
	bool known = level >= THERMAL_NOMINAL && level <= THERMAL_CRITICAL && fmod(level, 10) == 0;
	return known ? thermal_name((enum thermal_level)level) : NULL;
}

const char *phrase_exact(double value, const char *unit)
{
	if (strcmp(unit, "percent") == 0)
		return phrase("%s%%", trimmed(value));
	if (strcmp(unit, "level") == 0 && thermal_words(value))
		return thermal_words(value);
	/* A median or a mean may lie between two states. */
	if (strcmp(unit, "level") == 0 && value > THERMAL_NOMINAL && value < THERMAL_CRITICAL)
		return phrase("%s to %s", thermal_words(10 * floor(value / 10)),
		              thermal_words(10 * ceil(value / 10)));
	if (strcmp(unit, "1/s") == 0)
		return phrase("%s/s", trimmed(value));
	return *unit && strcmp(unit, "count") != 0 ? phrase("%s %s", trimmed(value), unit)
	                                           : trimmed(value);
}

const char *phrase_scaled(double value, const char *unit)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
	bool rate = strcmp(unit, "bytes/s") == 0;
	size_t power = 0;
	/* A small value needs its digits, and ten times a huge one would overflow. */
	bool whole = fabs(value) < 10 || fabs(value) > 1e15;
	if (!rate && strcmp(unit, "bytes") != 0)
		return phrase_exact(whole ? value : round(value * 10) / 10, unit);
	for (; fabs(value) >= 999.5 && power + 1 < COUNT_OF(prefixes); power++)
		value /= 1000;
	return phrase(power ? "%.*f %sB%s" : "%.*g %sB%s",
	              !power                ? 3
	              : fabs(value) < 9.995 ? 2
	                                    : fabs(value) < 99.95,
	              value, prefixes[power], rate ? "/s" : "");
}

const char *phrase_share(double share)
{
	if (!(share >= 0 && share <= 1))
		return NO_VALUE;
	if (share > 0 && share < 0.01)
		return "<1%";
	return share > 0.99 && share < 1 - 1e-6 ? ">99%" : phrase("%.0f%%", share * 100);
}

const char *phrase_time(double time)
{
	return isnan(time) ? NO_VALUE : phrase("%.2f s", time);
}

const char *phrase_date(double seconds)
{
	char text[40];
	struct tm parts;
	if (!(seconds >= 0 && seconds < (sizeof(time_t) > 4 ? 1e11 : 0x1p31)))
		return NULL;
	time_t whole = (time_t)seconds;
	strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S UTC", gmtime_r(&whole, &parts));
	return keep(text, strlen(text));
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

static const char *labels_of(const json_t *record)
{
	return phrase_public(phrase_pairs(json_object_get(record, "labels")));
}

const char *phrase_origin(const json_t *record)
{
	return phrase_join(phrase_join(model_of(record), ", ", os_of(record)), ", ",
	                   labels_of(record));
}

json_t *records_distinct(const json_t *records, record_attribute *attribute)
{
	json_t *values = json_object();
	for (size_t i = 0; i < json_array_size(records); i++)
		json_object_set_new(values, attribute(json_array_get(records, i)), json_true());
	return values;
}

static double count_distinct(const json_t *records, record_attribute *attribute)
{
	json_t *values = records_distinct(records, attribute);
	size_t count = json_object_size(values);
	json_decref(values);
	return (double)count;
}

const char *phrase_name(const json_t *record)
{
	return phrase_app(record, NULL);
}

const char *phrase_spread(const json_t *records)
{
	double apps = count_distinct(records, phrase_name);
	double phones =
		fmax(count_distinct(records, phrase_phone), count_distinct(records, model_of));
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

/* Adds the attribute to the place of each record that it tells from another of its name and place.
 */
static void tell_apart(const json_t *records, json_t *keys, json_t *places,
                       record_attribute *attribute)
{
	json_t *values = json_object(); /* for each key, those that occur */
	for (size_t i = 0; i < json_array_size(records); i++) {
		const char *key = json_string_value(json_array_get(keys, i));
		if (!json_object_get(values, key))
			json_object_set_new(values, key, json_object());
		const char *own = attribute(json_array_get(records, i));
		json_object_set_new(json_object_get(values, key), own ? own : "", json_true());
	}
	for (size_t i = 0; i < json_array_size(records); i++) {
		const char *key = json_string_value(json_array_get(keys, i));
		const char *own = attribute(json_array_get(records, i));
		if (own == NULL || json_object_size(json_object_get(values, key)) < 2)
			continue;
		json_array_set_new(
			places, i,
			json_string(phrase_join(phrase_of(json_array_get(places, i)), ", ", own)));
		json_array_set_new(keys, i, json_string(phrase("%s, %s", key, own)));
	}
	json_decref(values);
}

json_t *phrase_places(const json_t *records, record_attribute *name_of)
{
	static record_attribute *const attributes[] = { model_of,     version_of, labels_of,
		                                        phrase_phone, os_of,      capture_of };
	json_t *keys = json_array(), *places = json_array();
	for (size_t i = 0; i < json_array_size(records); i++) {
		json_array_append_new(keys, json_string(name_of(json_array_get(records, i))));
		json_array_append_new(places, json_null());
	}
	for (size_t i = 0; i < COUNT_OF(attributes); i++)
		tell_apart(records, keys, places, attributes[i]);
	json_decref(keys);
	return places;
}

const char *phrase_app(const json_t *record, const char *otherwise)
{
	return phrase_field(record, "app", phrase_field(record, "process", otherwise));
}

const char *phrase_process(const json_t *object)
{
	return phrase_field(object, "process", phrase_named("pid", object, "pid"));
}

const char *phrase_quality(const json_t *object)
{
	return phrase_field(object, "quality", quality_name(QUALITY_MISSING));
}

const char *phrase_experimental(const json_t *object)
{
	return field_true(object, "experimental") ? "experimental" : NULL;
}

const char *phrase_value(const json_t *object, const char *key, const char *unit)
{
	double value;
	return field_real(object, key, &value) ? phrase_exact(value, unit) : NO_VALUE;
}

const char *phrase_amount(const json_t *object, const char *key, const char *unit)
{
	double value;
	return field_real(object, key, &value) ? phrase_scaled(value, unit) : NO_VALUE;
}

const char *phrase_signed(const json_t *object, const char *key, int places, const char *unit)
{
	double value;
	return field_real(object, key, &value) ? phrase("%+.*f%s", places, value, unit) : NO_VALUE;
}

const char *phrase_p(const json_t *object)
{
	double p;
	return !field_real(object, "p", &p) ? NO_VALUE : p < 0.001 ? "<0.001" : phrase("%.3f", p);
}

const char *phrase_source(const char *image, const char *file, double line)
{
	const char *name = path_last_part(file);
	return phrase_join(name && line > 0 ? phrase("%s:%.0f", name, line) : name, ", ", image);
}

const char *phrase_path(const char *path)
{
	const char *bundle = *path == '/' ? strstr(path, ".app/") : NULL;
	const char *name = strrchr(path, '/');
	const char *framework = name ? strstr(path, phrase("%s.framework%s", name, name)) : NULL;
	const char *start = bundle ? bundle + strlen(".app/") : path;
	return framework && start < name ? phrase("%.*s", (int)(name - start), start) : start;
}

const char *phrase_items(const json_t *array, size_t max)
{
	const char *list = NULL;
	for (size_t i = 0; i < json_array_size(array) && i < max; i++)
		phrase_list(&list, phrase_of(json_array_get(array, i)));
	return list;
}

static int by_rank(const void *a, const void *b)
{
	const struct ranked_member *left = a, *right = b;
	return left->rank < right->rank   ? -1
	       : left->rank > right->rank ? 1
	                                  : strcmp(left->name, right->name);
}

struct ranked_member *members_sorted(const json_t *object, const char *key)
{
	struct ranked_member *members = xcalloc(json_object_size(object) + 1, sizeof *members);
	size_t count = 0;
	const char *name;
	json_t *value;
	json_object_foreach((json_t *)object, name, value) {
		members[count] = (struct ranked_member){ name, value, INFINITY };
		value_real(key ? json_object_get(value, key) : value, &members[count++].rank);
	}
	qsort(members, count, sizeof *members, by_rank);
	return members;
}

struct ranked_record {
	double rank;
	size_t index;
};

static int by_falling_rank(const void *a, const void *b)
{
	const struct ranked_record *left = a, *right = b;
	return left->rank != right->rank    ? (left->rank < right->rank ? 1 : -1)
	       : left->index < right->index ? -1
	                                    : 1;
}

json_t *records_ranked(const json_t *records, double (*rank)(const json_t *record))
{
	size_t count = json_array_size(records);
	struct ranked_record *order = xcalloc(count + 1, sizeof *order);
	json_t *ranked = json_array();
	for (size_t i = 0; i < count; i++)
		order[i] = (struct ranked_record){ rank(json_array_get(records, i)), i };
	qsort(order, count, sizeof *order, by_falling_rank);
	for (size_t i = 0; i < count; i++)
		json_array_append(ranked, json_array_get(records, order[i].index));
	free(order);
	return ranked;
}
