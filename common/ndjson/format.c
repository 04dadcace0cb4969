#include "common/ndjson/format.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/base/out.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "common/ndjson/number.h"

static void format_value(struct buf *to, json_t *value);

static inline void add_byte(struct buf *to, char byte)
{
	memcpy(buf_reserve(to, 1), (char[]){ byte, '\0' }, 2);
	to->size++;
}

static void format_number(struct buf *to, const json_t *value)
{
	char *start = buf_reserve(to, NUMBER_CAPACITY);
	char *end = json_is_real(value) ? number_real(start, json_real_value(value))
	                                : number_signed(start, json_integer_value(value));
	*end = '\0';
	to->size += (size_t)(end - start);
}

static void format_member(struct buf *to, const char *key, json_t *value)
{
	if (to->data[to->size - 1] != '{')
		add_byte(to, ',');
	text_quote(to, key, strlen(key));
	add_byte(to, ':');
	format_value(to, value);
}

static void format_object(struct buf *to, json_t *object, json_t *type)
{
	const char *key;
	json_t *value;
	add_byte(to, '{');
	if (type)
		format_member(to, "type", type);
	json_object_foreach(object, key, value)
		if (type == NULL || strcmp(key, "type") != 0)
			format_member(to, key, value);
	add_byte(to, '}');
}

static void format_array(struct buf *to, json_t *array)
{
	add_byte(to, '[');
	for (size_t i = 0; i < json_array_size(array); i++) {
		if (i)
			add_byte(to, ',');
		format_value(to, json_array_get(array, i));
	}
	add_byte(to, ']');
}

static void format_value(struct buf *to, json_t *value)
{
	switch (value ? json_typeof(value) : JSON_NULL) {
	case JSON_OBJECT:
		format_object(to, value, NULL);
		break;
	case JSON_ARRAY:
		format_array(to, value);
		break;
	case JSON_STRING:
		text_quote(to, json_string_value(value), json_string_length(value));
		break;
	case JSON_INTEGER:
	case JSON_REAL:
		format_number(to, value);
		break;
	case JSON_TRUE:
	case JSON_FALSE:
		buf_add_text(to, json_is_true(value) ? "true" : "false");
		break;
	case JSON_NULL:
		buf_add_text(to, "null");
		break;
	}
}

void record_format(struct buf *to, const json_t *value)
{
	json_t *iterable = (json_t *)value; /* jansson's iterators take no const */
	if (json_is_object(value))
		format_object(to, iterable, json_object_get(value, "type"));
	else
		format_value(to, iterable);
}

void record_emit(json_t *stolen)
{
	static struct buf line;
	line.size = 0;
	record_format(&line, stolen);
	add_byte(&line, '\n');
	out_write(line.data, line.size);
	json_decref(stolen);
}

json_t *record_add(json_t *record, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	json_object_update_new(record, json_vpack_ex(NULL, 0, format, args));
	va_end(args);
	return record;
}

json_t *record_real(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

json_t *record_u64(uint64_t value)
{
	return value < EXACT_LIMIT ? json_integer((json_int_t)value)
	                           : json_sprintf("%" PRIu64, value);
}

json_t *record_rounded(double value, int places)
{
	double scale = 1;
	while (places-- > 0)
		scale *= 10;
	if (fabs(value * scale) < (double)EXACT_LIMIT)
		value = round(value * scale) / scale + 0.0; /* adding 0 turns -0 into 0 */
	return record_real(value);
}

json_t *record_text(const char *text)
{
	return text ? text_json(text, strlen(text)) : json_null();
}
