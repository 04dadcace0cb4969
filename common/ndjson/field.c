#include "common/ndjson/field.h"

#include <math.h>
#include <string.h>

bool parse_u64(const char *text, unsigned base, uint64_t *result)
{
	uint64_t value = 0;
	if (text == NULL || *text == '\0')
		return false;
	for (; *text; text++) {
		unsigned c = (unsigned char)*text, letter = (c | 0x20) - 'a';
		unsigned digit = c - '0' < 10 ? c - '0' : letter < 6 ? letter + 10 : base;
		if (digit >= base || value > (UINT64_MAX - digit) / base)
			return false;
		value = value * base + digit;
	}
	*result = value;
	return true;
}

static const char *digits_of(const json_t *value)
{
	return json_is_object(value) ? field_text(value, "integer") : json_string_value(value);
}

bool value_i64(const json_t *value, int64_t *result)
{
	if (json_is_integer(value)) {
		*result = json_integer_value(value);
		return true;
	}
	if (json_is_real(value)) {
		/* A larger real has been rounded on its way here, and is no reading. */
		double real = json_real_value(value), limit = (double)EXACT_LIMIT;
		if (real <= -limit || real >= limit || real != (double)(int64_t)real)
			return false;
		*result = (int64_t)real;
		return true;
	}
	const char *digits = digits_of(value);
	bool negative = digits && *digits == '-';
	uint64_t size;
	if (!digits || !parse_u64(digits + negative, 10, &size) ||
	    size > (uint64_t)INT64_MAX + negative)
		return false;
	*result = (int64_t)(negative ? 0 - size : size);
	return true;
}

bool value_u64(const json_t *value, uint64_t *result)
{
	int64_t whole;
	if (!json_is_number(value))
		return parse_u64(digits_of(value), 10, result);
	if (!value_i64(value, &whole) || whole < 0)
		return false;
	*result = (uint64_t)whole;
	return true;
}

bool value_real(const json_t *value, double *result)
{
	if (!json_is_number(value))
		return false;
	*result = json_number_value(value);
	return true;
}

bool value_pid(const json_t *value, int32_t *result)
{
	uint64_t number;
	if (!value_u64(value, &number) || number > INT32_MAX)
		return false;
	*result = (int32_t)number;
	return true;
}

bool field_u64(const json_t *object, const char *key, uint64_t *result)
{
	return value_u64(json_object_get(object, key), result);
}

bool field_i64(const json_t *object, const char *key, int64_t *result)
{
	return value_i64(json_object_get(object, key), result);
}

bool field_real(const json_t *object, const char *key, double *result)
{
	return value_real(json_object_get(object, key), result);
}

double field_number(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	return json_is_number(value) ? json_number_value(value) : NAN;
}

bool field_pid(const json_t *object, const char *key, int32_t *result)
{
	return value_pid(json_object_get(object, key), result);
}

const char *field_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

bool field_is(const json_t *object, const char *key, const char *text)
{
	const char *found = field_text(object, key);
	return found && text && strcmp(found, text) == 0;
}

bool field_true(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

json_t *field_ref(const json_t *object, const char *key)
{
	json_t *value = json_object_get(object, key);
	return value ? json_incref(value) : json_null();
}

json_t *parse_object(const char *text, size_t size, json_error_t *error)
{
	json_t *json = json_loadb(text, size, JSON_ALLOW_NUL, error);
	if (json == NULL && json_error_code(error) == json_error_numeric_overflow)
		json = json_loadb(text, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, error);
	return json;
}

bool field_hex(const json_t *object, const char *key, uint64_t *result)
{
	const char *text = field_text(object, key);
	return text && strncmp(text, "0x", 2) == 0 && parse_u64(text + 2, 16, result);
}
