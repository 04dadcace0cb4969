#include "common/ndjson/scan.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/ndjson/scan_string.h"

/* Within these, no number overflows an integer or a double. */
enum {
	MAX_WHOLE_DIGITS = 18,
	MAX_EXPONENT_DIGITS = 2,
};

/* Steps over an escape, or a character beyond ASCII. jansson refuses NUL in a key. */
static const char *check_special(const char *text)
{
	uint32_t code;
	if (*text != '\\') {
		size_t size = (unsigned char)*text < 0x80 ? 0 : text_char(text, 4, &code);
		return size ? text + size : NULL;
	}
	if (text[1] != 'u')
		return text[1] && strchr("\"\\/bfnrt", text[1]) ? text + 2 : NULL;
	int32_t first = escape_code(text + 2);
	if (first <= 0 || first >> 10 == 0xdc00 >> 10)
		return NULL;
	if (first >> 10 != 0xd800 >> 10)
		return text + 6;
	bool paired =
		text[6] == '\\' && text[7] == 'u' && escape_code(text + 8) / 1024 == 0xdc00 >> 10;
	return paired ? text + 12 : NULL;
}

HOT const char *check_string(const char *text)
{
	for (text = plain_end(text + 1); *text != '"'; text = plain_end(text))
		if ((text = check_special(text)) == NULL)
			return NULL;
	return text + 1;
}

HOT const char *check_number(const char *text)
{
	const char *first = text + (*text == '-'), *end = digits_end(first);
	if (end == first || end - first > MAX_WHOLE_DIGITS || (*first == '0' && end - first > 1))
		return NULL;
	if (*end == '.') {
		first = end + 1;
		if ((end = digits_end(first)) == first)
			return NULL;
	}
	if ((*end | 0x20) != 'e')
		return end;
	first = end + 1 + (end[1] == '+' || end[1] == '-');
	end = digits_end(first);
	return end == first || end - first > MAX_EXPONENT_DIGITS ? NULL : end;
}

static const char *check_object(const char *text, size_t depth);
static const char *check_array(const char *text, size_t depth);

HOT const char *check_value(const char *text, size_t depth)
{
	if (*text == '"')
		return check_string(text);
	if (*text <= '9')
		return check_number(text);
	if (*text == '{')
		return depth ? check_object(text, depth - 1) : NULL;
	if (*text == '[')
		return depth ? check_array(text, depth - 1) : NULL;
	if (memcmp(text, "true", 4) == 0 || memcmp(text, "null", 4) == 0)
		return text + 4;
	return memcmp(text, "false", 5) == 0 ? text + 5 : NULL;
}

static const char *check_object(const char *text, size_t depth)
{
	if (text[1] == '}')
		return text + 2;
	do {
		if (text[1] != '"' || (text = check_string(text + 1)) == NULL || *text != ':' ||
		    (text = check_value(text + 1, depth)) == NULL)
			return NULL;
	} while (*text == ',');
	return *text == '}' ? text + 1 : NULL;
}

static const char *check_array(const char *text, size_t depth)
{
	if (text[1] == ']')
		return text + 2;
	do {
		if ((text = check_value(text + 1, depth)) == NULL)
			return NULL;
	} while (*text == ',');
	return *text == ']' ? text + 1 : NULL;
}

const char *scan_check(const char *text, size_t depth)
{
	return check_value(text, depth);
}

/* Returns the byte after the closing quote. */
HOT const char *string_end(const char *text)
{
	for (text = plain_end(text + 1); *text != '"'; text = plain_end(text))
		text += *text == '\\' ? 2 : 1;
	return text + 1;
}

HOT const char *scalar_end(const char *text)
{
	if (*text > '9')
		return text + 4 + (*text == 'f');
	do
		text = digits_end(text + 1);
	while (*text == '.' || (*text | 0x20) == 'e' || *text == '+' || *text == '-');
	return text;
}

void scan_skip(const char **at)
{
	const char *text = *at;
	size_t depth = 0;
	do {
		if (*text == '"') {
			text = string_end(text);
		} else if ((*text | 0x20) == '{') {
			depth++;
			text++;
		} else if ((*text | 0x20) == '}') {
			depth--;
			text++;
		} else {
			text = scalar_end(text);
		}
		text += depth && (*text == ',' || *text == ':');
	} while (depth);
	*at = text;
}

const char *scan_text(const char **at, struct buf *to)
{
	const char *start = *at;
	*at = string_end(start);
	size_t size = (size_t)(*at - start);
	to->size = 0;
	if (memchr(start, '\\', size) == NULL) {
		buf_add(to, start + 1, size - 2);
		return to->data;
	}
	json_t *string = json_loadb(start, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
	buf_add(to, json_string_value(string), json_string_length(string));
	json_decref(string);
	return to->data;
}

/* Most strings are plain, and are used where they lie. */
HOT const char *borrow_text(const char **at, struct buf *scratch, size_t *size)
{
	const char *start = *at + 1, *end = plain_end(start);
	if (*end != '"') {
		start = scan_text(at, scratch);
		*size = scratch->size;
		return start;
	}
	*at = end + 1;
	*size = (size_t)(end - start);
	return start;
}

const char *scan_string(const char **at, struct buf *scratch, size_t *size)
{
	return borrow_text(at, scratch, size);
}

/* Where the digits and the power of ten are both exact doubles, one division rounds rightly. */
double scan_real(const char **at)
{
	const char *start = *at, *digit = start + (*start == '-');
	uint64_t digits = 0;
	double scale = 1;
	for (; *digit >= '0' && *digit <= '9'; digit++)
		digits = digits * 10 + (uint64_t)(*digit - '0');
	if (*digit == '.')
		for (digit++; *digit >= '0' && *digit <= '9'; digit++, scale *= 10)
			digits = digits * 10 + (uint64_t)(*digit - '0');
	if ((*digit | 0x20) == 'e' || digit - start > 19 || digits >> 53) {
		*at = scalar_end(start);
		return strtod(start, NULL);
	}
	*at = digit;
	return (*start == '-' ? -(double)digits : (double)digits) / scale;
}

const char *scan_key(const char **at, struct buf *scratch, size_t *size)
{
	const char *key = borrow_text(at, scratch, size);
	++*at;
	return key;
}

static json_t *build_number(const char **at)
{
	const char *start = *at, *digit = start + (*start == '-'), *whole = digits_end(digit);
	uint64_t size = 0;
	if (*whole == '.' || (*whole | 0x20) == 'e')
		return json_real(scan_real(at));
	*at = whole;
	for (; digit < whole; digit++)
		size = size * 10 + (uint64_t)(*digit - '0');
	return json_integer((json_int_t)(*start == '-' ? 0 - size : size));
}

static json_t *build_object(const char **at)
{
	json_t *object = json_object();
	AUTO_FREE struct buf scratch = { 0 };
	while (scan_next(at)) {
		size_t size;
		const char *key = scan_key(at, &scratch, &size);
		json_object_setn_new_nocheck(object, key, size, scan_build(at));
	}
	return object;
}

static json_t *build_array(const char **at)
{
	json_t *array = json_array();
	while (scan_next(at))
		json_array_append_new(array, scan_build(at));
	return array;
}

static json_t *build_string(const char **at)
{
	AUTO_FREE struct buf scratch = { 0 };
	size_t size;
	const char *text = borrow_text(at, &scratch, &size);
	return json_stringn_nocheck(text, size);
}

json_t *scan_build(const char **at)
{
	char first = **at;
	if (first == '"')
		return build_string(at);
	if (first == '{')
		return build_object(at);
	if (first == '[')
		return build_array(at);
	if (first <= '9')
		return build_number(at);
	*at = scalar_end(*at);
	return first == 'n' ? json_null() : json_boolean(first == 't');
}
