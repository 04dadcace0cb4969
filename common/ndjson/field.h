/*
 * Values out of JSON, in any spelling: 812, 812.0 and 8.12e2 are one number. Every argument may be
 * NULL or of the wrong type; the answer is then false or NULL, and *result is left alone.
 */
#ifndef KDT_FIELD_H
#define KDT_FIELD_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* From here up, a double no longer holds every integer. */
#define EXACT_LIMIT (UINT64_C(1) << 53)

/* A whole number that is not negative: also a decimal string, or {"integer":"DECIMAL"}. */
bool value_u64(const json_t *value, uint64_t *result);
bool value_i64(const json_t *value, int64_t *result);
bool value_real(const json_t *value, double *result);
bool value_pid(const json_t *value, int32_t *result);

/* The same for a member of an object. */
bool field_u64(const json_t *object, const char *key, uint64_t *result);
bool field_i64(const json_t *object, const char *key, int64_t *result);
bool field_real(const json_t *object, const char *key, double *result);
bool field_pid(const json_t *object, const char *key, int32_t *result);
const char *field_text(const json_t *object, const char *key);
bool field_is(const json_t *object, const char *key, const char *text);
bool field_true(const json_t *object, const char *key);

/* The number, or NaN. */
double field_number(const json_t *object, const char *key);

/* An address, as "0x1f". */
bool field_hex(const json_t *object, const char *key, uint64_t *result);

/* A new reference to the member; null if it is absent. */
json_t *field_ref(const json_t *object, const char *key);

/* Visits the keys of an object, which may be NULL. */
#define key_foreach(key, object) \
	for (const char *(key) = json_object_iter_key(json_object_iter(object)); (key); \
	     (key) = json_object_iter_key( \
		     json_object_iter_next(object, json_object_key_to_iter(key))))

/* One JSON object, however large its integers; NULL, with *error filled in, if it is none. */
json_t *parse_object(const char *text, size_t size, json_error_t *error);

/* Digits alone, in base 10 or 16, that fit 64 bits. */
bool parse_u64(const char *text, unsigned base, uint64_t *result);

#endif
