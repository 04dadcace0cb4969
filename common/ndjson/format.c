#include "common/ndjson/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/base/out.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"

char *number_unsigned(char *to, uint64_t value)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";
	enum {
		DIGITS = 20
	};
	/* Twice as long, so that the copy can have a fixed size. */
	char digits[2 * DIGITS] = "", *first = digits + DIGITS;
	do {
		memcpy(first -= 2, pairs + value % 100 * 2, 2);
	} while (value /= 100);
	first += *first == '0';
	memcpy(to, first, DIGITS);
	return to + (digits + DIGITS - first);
}

char *number_signed(char *to, int64_t value)
{
	*to = '-';
	return number_unsigned(to + (value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

char *number_count(char *to, uint64_t value)
{
	if (value < EXACT_LIMIT)
		return number_unsigned(to, value);
	*to = '"';
	to = number_unsigned(to + 1, value);
	*to = '"';
	return to + 1;
}

static char *real_by_printf(char *to, double value)
{
	int size = 0;
	for (int digits = 15; digits <= 17; digits++) {
		size = snprintf(to, NUMBER_CAPACITY, "%.*g", digits, value);
		if (strtod(to, NULL) == value)
			break;
	}
	return to + size;
}

#ifdef __SIZEOF_INT128__
__extension__ typedef unsigned __int128 wide;

/* Writes digits / 10^places, which is no whole number, with no trailing zero. */
static char *put_decimal(char *to, uint64_t digits, int places)
{
	char text[NUMBER_CAPACITY];
	int count = (int)(number_unsigned(text, digits) - text), whole = count - places;
	while (text[count - 1] == '0')
		count--;
	if (whole <= 0)
		*to++ = '0';
	for (int i = whole < 0 ? whole : 0; i < count; i++) {
		if (i == whole)
			*to++ = '.';
		*to++ = i < 0 ? '0' : text[i];
	}
	return to;
}

/*
 * printf's answer for a fraction from 0.001 to 1e14, by exact arithmetic: the value is
 * mantissa / 2^shift, and a decimal reads back as it if it lies within half a unit of the mantissa.
 * NULL for a tie, and for a power of two, whose neighbour below is nearer.
 */
static char *real_by_integers(char *to, double value)
{
	int exponent, places = 0;
	uint64_t mantissa = (uint64_t)(frexp(value, &exponent) * 0x1p53), ten = 1;
	int shift = 53 - exponent;
	wide one = (wide)1 << shift;
	for (; (wide)mantissa * ten >> shift < UINT64_C(100000000000000); ten *= 10)
		places++;
	for (int digits = 15; digits <= 17 && mantissa != UINT64_C(1) << 52; digits++) {
		wide scaled = (wide)mantissa * ten, below = scaled & (one - 1);
		bool up = 2 * below > one;
		wide twice_error = 2 * (up ? one - below : below);
		if (twice_error == one || twice_error == ten)
			break;
		if (twice_error < ten)
			return put_decimal(to, (uint64_t)(scaled >> shift) + up, places);
		ten *= 10;
		places++;
	}
	return NULL;
}
#else
#define real_by_integers(to, value) NULL
#endif

char *number_real(char *to, double value)
{
	double size = fabs(value);
	char *first = to + (signbit(value) != 0), *end = NULL;
	*to = '-';
	if (size < 1e15 && size == (double)(int64_t)size)
		return number_unsigned(first, (uint64_t)size);
	if (size >= 0.001 && size < 1e14)
		end = real_by_integers(first, size);
	return end ? end : real_by_printf(to, value);
}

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
