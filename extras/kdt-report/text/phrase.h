/*
 * Short-lived text for people. A phrase is valid UTF-8 with its control characters made visible,
 * and lives until phrase_release. NULL stands for nothing to say, and drops out of what is joined.
 */
#ifndef KDT_REPORT_PHRASE_H
#define KDT_REPORT_PHRASE_H

#include "common/base/buf.h"
#include "common/base/list.h"
#include "common/ndjson/field.h"

/* Stands where a number is unknown. */
#define NO_VALUE "-"

/* Two arguments: an array of the texts, and their count. */
#define TEXTS(...) \
	(const char *[]){ __VA_ARGS__ }, sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(char *)

/* How much a piece of text should stand out. */
enum tone {
	TONE_PLAIN,
	TONE_QUIET,
	TONE_STRONG,
	TONE_GOOD,
	TONE_WARN,
	TONE_BAD,
};

const char *phrase(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* The format with the text in place of its one %s; NULL if the text is. */
const char *phrase_maybe(const char *format, const char *text);

/* What the buffer holds, which is freed. */
const char *phrase_take(struct buf *buf) __attribute__((returns_nonnull));

/* Zeroed memory that lives as long as a phrase. */
void *phrase_alloc(size_t size) __attribute__((returns_nonnull));

void phrase_release(void);

/* For a long loop: phrase_rewind releases only the phrases that came after the mark. */
const void *phrase_mark(void);
void phrase_rewind(const void *mark);

#define phrase_joined(separator, ...) phrase_join_all(separator, TEXTS(__VA_ARGS__))
const char *phrase_join_all(const char *separator, const char *const *texts, size_t count);
const char *phrase_join(const char *first, const char *separator, const char *second);

/* Adds an item to a list with commas that starts as NULL. */
void phrase_list(const char **list, const char *item);

/* "1 run", "2 runs", "2 launches". */
const char *phrase_count(double count, const char *noun);

/* Of numbers, with NO_VALUE for NaN. A unit is spelt as in the records. */
const char *phrase_exact(double value, const char *unit);  /* two decimals at most */
const char *phrase_scaled(double value, const char *unit); /* few digits, as in "117 kB/s" */
const char *phrase_share(double share); /* from 0 to 1; only all is 100%, and only nothing 0% */
const char *phrase_fixed(double value, int places); /* 0 to 3 places; "<0.1", and not "0.0" */
const char *phrase_time(double seconds);

/* Unix seconds as a date in UTC; or NULL. */
const char *phrase_date(double seconds);

/* "cache.c:31, Payments", or what is known of that; or NULL. */
const char *phrase_source(const char *image, const char *file, double line);

/* A string as it is, anything else as JSON; NULL for null or NULL. */
const char *phrase_of(const json_t *value);

/* The same for a member of an object: with a stand-in, with NO_VALUE, and as "NAME VALUE". */
const char *phrase_field(const json_t *object, const char *key, const char *otherwise);
const char *phrase_cell(const json_t *object, const char *key);
const char *phrase_named(const char *name, const json_t *object, const char *key);

/* A member in milliseconds, with no unit; or NO_VALUE. */
const char *phrase_ms(const json_t *object, const char *key);

/* "KEY=VALUE, ..." for an object, or NULL if it is empty. */
const char *phrase_pairs(const json_t *object);

/* The first items of an array, or keys of an object, as a list; NULL if it has none. */
const char *phrase_items(const json_t *array, size_t max);
const char *phrase_keys(json_t *object, size_t max);

/* As json_object_get, and then: a member of that, an item of it, and its number of items. */
const json_t *field_in(const json_t *object, const char *key, const char *inner);
const json_t *field_item(const json_t *object, const char *key, size_t index);
size_t field_count(const json_t *object, const char *key);

/* As json_array_foreach, but it declares `index` and `item`. The outer loop runs once. */
#define item_foreach(array, index, item) \
	for (size_t index = 0, once_##index = 1; once_##index; once_##index = 0)    /* NOLINT */ \
		for (json_t * item; (item = json_array_get(array, index)); index++) /* NOLINT */

struct ranked_member {
	const char *name;
	const json_t *value;
	double rank;
	size_t index;
};

/*
 * By each value, or by its member `key` if that is not NULL. Those with no number come last, and
 * equals go by name. The array ends with a NULL name, and lives as long as a phrase.
 */
const struct ranked_member *members_ranked(const json_t *object, const char *key);

/* A new array of the records, by falling rank. Equals keep their order. */
json_t *records_ranked(const json_t *records, double (*rank)(const json_t *record));

/* Something that a record may have, in words; or NULL. */
typedef const char *record_attribute(const json_t *record);
record_attribute phrase_name;    /* its app, or else its process */
record_attribute phrase_process; /* its process, or else "pid N" */
record_attribute phrase_labels;
record_attribute phrase_origin;  /* its device's model, iOS version and labels */
record_attribute phrase_phone;   /* its device's pseudonym */
record_attribute phrase_quality; /* `missing` if it has none */
record_attribute phrase_experimental;
record_attribute group_title; /* its app, and what else tells its group from the others */
const char *phrase_app(const json_t *record, const char *otherwise); /* as phrase_name */

/* A new object with the records of each value of the attribute, in the order of the first. */
json_t *records_grouped(const json_t *records, record_attribute *attribute);

/* "10 apps, 3 phones", of an array of records; NULL unless there are several of either. */
const char *phrase_spread(const json_t *records);

/* For each record, the phone or capture that tells it from others of its name; or NULL. */
const char **phrase_places(const json_t *records, record_attribute *name_of);

/*
 * Text that is safe to post: a UDID becomes a pseudonym, and a path loses its folders. An error's
 * network addresses go too. All but the last take NULL.
 */
const char *phrase_pseudonym(const char *udid);
const char *phrase_public(const char *text);
const char *phrase_public_error(const char *text);
const char *phrase_public_file(const char *path);

/* From now on that record's UDIDs are known wherever they stand. */
void phrase_note_phone(const json_t *record);

/* From now on nothing is left out. */
void phrase_reveal(void);

#endif
