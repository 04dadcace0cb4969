/*
 * Short-lived text for people. Every phrase is valid UTF-8 with its control characters made
 * visible, and lives until phrase_release.
 */
#ifndef KDT_REPORT_PHRASE_H
#define KDT_REPORT_PHRASE_H

#include <jansson.h>

#include "common/base/status.h"

/* Stands where a number is unknown. */
#define NO_VALUE "-"

const char *phrase(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* A string as it is, anything else as JSON; NULL for null or NULL. */
const char *phrase_of(const json_t *value);

/* The same for a member of an object, with a stand-in. */
const char *phrase_field(const json_t *object, const char *key, const char *otherwise);

/* "NAME VALUE", or NULL if the member is null. */
const char *phrase_named(const char *name, const json_t *object, const char *key);

/* Those of the two that are not NULL, with the separator between them. */
const char *phrase_join(const char *first, const char *separator, const char *second);

/* Adds an item, unless it is NULL, to a list with commas that starts as NULL. */
void phrase_list(const char **list, const char *item);

/* "KEY=VALUE, ..." for an object, or NULL if it is empty. */
const char *phrase_pairs(const json_t *object);

/* "1 run", "2 runs". */
const char *phrase_count(double count, const char *noun);

/* A member in milliseconds, with no unit; or NO_VALUE. */
const char *phrase_ms(const json_t *object, const char *key);

/* A value with two decimals at most, and its unit as the records spell it. */
const char *phrase_exact(double value, const char *unit);

/* The same in few digits, as in "117 kB/s". */
const char *phrase_scaled(double value, const char *unit);

/* A share from 0 to 1 in percent. Only all is 100%, and only nothing is 0%. */
const char *phrase_share(double share);

/* Seconds since the capture began, or NO_VALUE. */
const char *phrase_time(double time);

/* Unix seconds as a date in UTC; NULL if they are none. */
const char *phrase_date(double seconds);

/* A record's device model, iOS version and labels; or NULL. */
const char *phrase_origin(const json_t *record);

/* A record's app, or else its process; or the stand-in. */
const char *phrase_app(const json_t *record, const char *otherwise);
const char *phrase_name(const json_t *record); /* with none */

/* An object's process, or else "pid N"; or NULL. */
const char *phrase_process(const json_t *object);

/* An object's quality, which is `missing` if it has none. */
const char *phrase_quality(const json_t *object);

/* "experimental" if the object says so; else NULL. */
const char *phrase_experimental(const json_t *object);

/* A member as phrase_exact has it, or with its sign; a member `p`. NO_VALUE if it is no number. */
const char *phrase_value(const json_t *object, const char *key, const char *unit);
const char *phrase_amount(const json_t *object, const char *key, const char *unit); /* scaled */
const char *phrase_signed(const json_t *object, const char *key, int places, const char *unit);
const char *phrase_p(const json_t *object);

/* "cache.c:31, Payments", or what is known of that; or NULL. */
const char *phrase_source(const char *image, const char *file, double line);

/* Without the hundred characters that lead to an app, or the name that a framework repeats. */
const char *phrase_path(const char *path);

/* The first members of an array, as a list; NULL if it has none. */
const char *phrase_items(const json_t *array, size_t max);

/* Something that a record may have, in words; or NULL. */
typedef const char *record_attribute(const json_t *record);

/* A new object whose keys are the values that it has in an array of records. */
json_t *records_distinct(const json_t *records, record_attribute *attribute);

/* A new array of the records, by falling rank. Equals keep their order. */
json_t *records_ranked(const json_t *records, double (*rank)(const json_t *record));

/* "10 apps, 3 phones", of an array of records; NULL unless there are several of either. */
const char *phrase_spread(const json_t *records);

/* A new array: for each record that shares its name, the phone or capture that tells it apart. */
json_t *phrase_places(const json_t *records, record_attribute *name_of);

/*
 * Text that is safe to post: a UDID becomes a pseudonym, and a path loses its folders. An error's
 * network addresses go too. Each takes and may return NULL, but the last.
 */
const char *phrase_public(const char *text);
const char *phrase_public_error(const char *text);
const char *phrase_public_file(const char *path);

/* The pseudonym of a record's phone; or NULL. */
const char *phrase_phone(const json_t *record);
const char *phrase_pseudonym(const char *udid); /* NULL for NULL */

/* From now on that record's UDID is known wherever it stands. */
void phrase_note_phone(const json_t *record);

/* From now on nothing is left out. */
void phrase_reveal(void);

void phrase_release(void);

/* For a long loop: phrase_rewind releases only the phrases that came after the mark. */
const void *phrase_mark(void);
void phrase_rewind(const void *mark);

struct ranked_member {
	const char *name;
	const json_t *value;
	double rank;
};

/*
 * A new array that ends with a NULL name: by each value, or by its member `key` if that is not
 * NULL. Those with no number come last, and equals go by name.
 */
struct ranked_member *members_sorted(const json_t *object, const char *key);

#endif
