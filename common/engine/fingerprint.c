#include "common/engine/fingerprint.h"

#include <string.h>

#include "common/base/bytes.h"
#include "common/ndjson/scan.h"

/* SplitMix64's finisher, after which the members of an object can simply be added up. */
static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
	x = (x ^ x >> 27) * 0x94d049bb133111ebu;
	return x ^ x >> 31;
}

uint64_t fingerprint_join(uint64_t first, uint64_t second)
{
	return mix(mix(first + HASH_START) + second);
}

uint64_t fingerprint_text(const char *text, size_t size)
{
	uint64_t hash = size, last = 0;
	for (; size >= 8; text += 8, size -= 8)
		hash = mix(hash ^ le64(text));
	while (size-- > 0)
		last = last << 8 | (uint8_t)text[size];
	return mix(hash ^ last) + JSON_STRING;
}

static uint64_t of_number(double number)
{
	uint64_t bits;
	number += 0.0; /* -0 is 0 */
	memcpy(&bits, &number, sizeof bits);
	return mix(bits + HASH_START);
}

uint64_t fingerprint_member(uint64_t key, uint64_t value)
{
	return value == JSON_NULL ? 0 : mix(key * 3 + value);
}

uint64_t fingerprint_of(const json_t *value)
{
	const char *key;
	json_t *member, *object = (json_t *)value; /* jansson's iterators take no const */
	uint64_t print = value ? json_typeof(value) : JSON_NULL;
	if (json_is_number(value))
		return of_number(json_number_value(value));
	if (json_is_string(value))
		return fingerprint_text(json_string_value(value), json_string_length(value));
	json_object_foreach(object, key, member)
		print += fingerprint_member(fingerprint_text(key, strlen(key)),
		                            fingerprint_of(member));
	for (size_t i = 0; i < json_array_size(value); i++)
		print = fingerprint_join(print, fingerprint_of(json_array_get(value, i)));
	return print;
}

uint64_t fingerprint_field(const json_t *object, const char *key)
{
	return fingerprint_of(json_object_get(object, key));
}

uint64_t fingerprint_scan(const char **at, struct buf *scratch)
{
	char first = **at;
	size_t size;
	if (first == '"') {
		const char *text = scan_string(at, scratch, &size);
		return fingerprint_text(text, size);
	}
	if (first <= '9')
		return of_number(scan_real(at));
	if (first != '{' && first != '[') {
		*at += first == 'f' ? strlen("false") : strlen("true");
		return first == 'n' ? JSON_NULL : first == 't' ? JSON_TRUE : JSON_FALSE;
	}
	uint64_t print = first == '{' ? JSON_OBJECT : JSON_ARRAY;
	while (scan_next(at)) {
		if (first == '[') {
			print = fingerprint_join(print, fingerprint_scan(at, scratch));
			continue;
		}
		const char *key = scan_key(at, scratch, &size);
		uint64_t name = fingerprint_text(key, size);
		print += fingerprint_member(name, fingerprint_scan(at, scratch));
	}
	return print;
}

bool fingerprint_add(struct map *set, uint64_t fingerprint)
{
	size_t before = set->count;
	map_put(set, fingerprint, set);
	return set->count > before;
}

uint32_t intern_find(const struct intern *intern, const char *text)
{
	return text ? (uint32_t)json_integer_value(json_object_get(intern->ids, text)) : 0;
}

uint32_t intern_add(struct intern *intern, const char *text)
{
	uint32_t id = intern_find(intern, text);
	if (id || text == NULL)
		return id;
	if (intern->ids == NULL)
		*intern = (struct intern){ json_object(), json_array() };
	json_array_append_new(intern->texts, json_string_nocheck(text));
	id = (uint32_t)json_array_size(intern->texts);
	json_object_set_new_nocheck(intern->ids, text, json_integer(id));
	return id;
}

const char *intern_text(const struct intern *intern, uint32_t id)
{
	return id ? json_string_value(json_array_get(intern->texts, id - 1)) : NULL;
}

const char *intern_keep(struct intern *intern, const char *text)
{
	return intern_text(intern, intern_add(intern, text));
}

void intern_free(struct intern *intern)
{
	json_decref(intern->ids);
	json_decref(intern->texts);
}
