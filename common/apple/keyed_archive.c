#include "common/apple/keyed_archive.h"

#include <inttypes.h>
#include <math.h>

#include "common/apple/bplist.h"
#include "common/base/base64.h"
#include "common/base/list.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "common/ndjson/format.h"

#define WIDE_INTEGER "{\"integer\":\""

enum {
	MAX_PAIRWISE = 16
};

/* A member of an object, by its offsets in the JSON text. */
struct json_member {
	uint32_t start, key_size, end;
};

struct archive_walk {
	struct bplist plist;
	struct keyed_archive_budget budget;
	LIST(struct json_member) members; /* of all open objects, the innermost last */
	struct buf *to;
	unsigned depth;
	struct bplist_object class, class_name; /* the last that was looked up */
};

/* As buf_reserve() and buf_add(), with no call where there is room, and with no closing NUL. */
HOT char *room(struct buf *to, size_t size)
{
	return to->capacity - to->size > size ? to->data + to->size : buf_reserve(to, size);
}

/* True, so that it can end a chain of writes. */
HOT bool put(struct buf *to, const char *literal)
{
	memcpy(room(to, strlen(literal)), literal, strlen(literal));
	to->size += strlen(literal);
	return true;
}

void keyed_archive_integer(struct buf *to, uint64_t bits, bool is_signed)
{
	bool negative = is_signed && bits > INT64_MAX;
	uint64_t magnitude = negative ? 0 - bits : bits;
	if (magnitude < EXACT_LIMIT) {
		char *end = number_signed(room(to, NUMBER_CAPACITY), (int64_t)bits);
		to->size = (size_t)(end - to->data);
	} else {
		buf_printf(to, WIDE_INTEGER "%s%" PRIu64 "\"}", negative ? "-" : "", magnitude);
	}
}

void keyed_archive_real(struct buf *to, uint64_t bits)
{
	double real;
	memcpy(&real, &bits, sizeof real);
	if (isfinite(real)) {
		char *end = number_real(room(to, NUMBER_CAPACITY), real);
		to->size = (size_t)(end - to->data);
	} else {
		buf_printf(to, "{\"float\":\"%s%s\"}", real < 0 ? "-" : "",
		           isnan(real) ? "nan" : "inf");
	}
}

static void add_real(struct buf *to, const struct bplist_object *real)
{
	union {
		uint32_t bits;
		float real;
	} narrow = { (uint32_t)bplist_unsigned(real->data, 4) };
	union {
		double real;
		uint64_t bits;
	} widened = { narrow.real };
	keyed_archive_real(to, real->count == 8 ? bplist_unsigned(real->data, 8) : widened.bits);
}

/* A string ends at its first NUL. Returns whether it has none. */
static bool add_any_text(struct buf *to, const struct bplist_object *text)
{
	AUTO_FREE struct buf utf8 = { 0 };
	bplist_add_text(&utf8, text);
	bool whole = strlen(utf8.data) == utf8.size;
	text_quote(to, utf8.data, strlen(utf8.data));
	return whole;
}

/* The top bit of each byte that is no printable ASCII, or that JSON escapes; true to the first. */
HOT uint64_t special_bytes(uint64_t word)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	return ((word - ones * ' ') | (word + ones) | word | ((word ^ ones * '"') - ones) |
	        ((word ^ ones * '\\') - ones)) &
	       ones << 7;
}

/* Nearly every string is plain, and is copied eight bytes at a time as it is checked. */
static bool add_text(struct buf *to, const struct bplist_object *text)
{
	if (text->kind == BPLIST_UTF16)
		return add_any_text(to, text);
	size_t size = text->count;
	char *start = room(to, size + 16);
	for (size_t at = 0; at < size; at += 8) {
		uint64_t special = special_bytes(le64(text->data + at));
		if (special && at + (size_t)__builtin_ctzll(special) / 8 < size)
			return add_any_text(to, text);
		memcpy(start + 1 + at, text->data + at, 8);
	}
	start[0] = start[size + 1] = '"';
	to->size += size + 2;
	return true;
}

/* Any object but a UID or a container. */
HOT void add_scalar(struct buf *to, const struct bplist_object *object)
{
	if (bplist_is_text(object)) {
		add_text(to, object);
	} else if (object->kind == BPLIST_INTEGER) {
		keyed_archive_integer(to, bplist_integer(object), object->count != 16);
	} else if (object->kind == BPLIST_REAL) {
		add_real(to, object);
	} else if (object->kind == BPLIST_DATE) {
		put(to, "{\"cocoaSeconds\":");
		add_real(to, object);
		put(to, "}");
	} else if (object->kind == BPLIST_DATA) {
		put(to, "{\"base64\":\"");
		base64_encode(room(to, base64_size(object->count)), object->data, object->count);
		to->size += base64_size(object->count);
		put(to, "\"}");
	} else if (object->count == BPLIST_NULL) {
		put(to, "null");
	} else {
		put(to, object->count == BPLIST_TRUE ? "true" : "false");
	}
}

/* Makes a key of the value from `start` on, which is no string: its JSON, or else its digits. */
static void quote_key(struct buf *to, size_t start)
{
	size_t size = to->size - start, skip = strlen(WIDE_INTEGER);
	char *key = room(to, 2) - size;
	key[size] = '\0';
	if (*key != '{' && *key != '[') {
		memmove(key + 1, key, size);
		key[0] = key[size + 1] = '"';
		to->size += 2;
	} else if (strncmp(key, WIDE_INTEGER, skip) == 0 &&
	           strspn(key + skip, "-0123456789") + skip + 2 == size) {
		memmove(key, key + skip - 1, size - skip);
		to->size -= skip;
	} else {
		AUTO_FREE char *copy = xstrdup(key);
		to->size = start;
		text_quote(to, copy, size);
	}
}

static bool may_repeat(const char *text, const struct json_member *members, size_t count)
{
	if (count > MAX_PAIRWISE) {
		struct map keys = { 0 };
		array_foreach(const struct json_member, each, members, count)
			map_number(&keys,
			           hash_bytes(HASH_START, text + each->start, each->key_size));
		bool are_fewer = keys.count < count;
		map_clear(&keys, NULL);
		return are_fewer;
	}
	for (const struct json_member *a = members + 1; a < members + count; a++)
		for (const struct json_member *b = members; b < a; b++)
			if (a->key_size == b->key_size &&
			    memcmp(text + a->start, text + b->start, a->key_size) == 0)
				return true;
	return false;
}

/* Where a key repeats, its last value takes the place of its first, as in a jansson object. */
static void merge_repeats(struct buf *text, const struct json_member *members, size_t count)
{
	json_auto_t *by_key = json_object();
	const char *key;
	json_t *member;
	array_foreach(const struct json_member, each, members, count) {
		member = json_stringn_nocheck(text->data + each->start, each->end - each->start);
		text->data[each->start + each->key_size] = '\0';
		json_object_set_new_nocheck(by_key, text->data + each->start, member);
	}
	text->size = members->start;
	json_object_foreach(by_key, key, member)
		buf_printf(text, "%s,", json_string_value(member));
	text->size--;
}

bool keyed_archive_spend(struct keyed_archive_budget *budget, uint64_t values, uint64_t bytes,
                         const char **why)
{
	budget->values += values;
	budget->bytes += bytes;
	if (budget->values > KEYED_ARCHIVE_MAX_VALUES)
		*why = "the archive expands to over 500000 values";
	else if (budget->bytes > KEYED_ARCHIVE_MAX_BYTES)
		*why = "the archive expands to over 10 MiB";
	else
		return true;
	return false;
}

HOT bool spend(struct archive_walk *walk, uint64_t values, uint64_t bytes)
{
	return keyed_archive_spend(&walk->budget, values, bytes, &walk->plist.why);
}

static bool refuse(struct archive_walk *walk, const char *why)
{
	return bplist_refuse(&walk->plist, why);
}

HOT bool get_pair(struct archive_walk *walk, const struct bplist_object *dictionary, size_t place,
                  struct bplist_object *key, struct bplist_object *value)
{
	return bplist_item(&walk->plist, dictionary, place, key) &&
	       bplist_item(&walk->plist, dictionary, dictionary->count + place, value);
}

/* Looks a key up. False on damage; if the key is absent, `value` has no `data`. */
static bool find(struct archive_walk *walk, const struct bplist_object *dictionary,
                 const char *name, struct bplist_object *value)
{
	*value = (struct bplist_object){ 0 };
	for (size_t i = 0; dictionary->kind == BPLIST_DICTIONARY && i < dictionary->count; i++) {
		struct bplist_object key;
		if (!bplist_item(&walk->plist, dictionary, i, &key))
			return false;
		if (bplist_is(&key, name))
			return bplist_item(&walk->plist, dictionary, dictionary->count + i, value);
	}
	return true;
}

static bool write_container(struct archive_walk *walk, const struct bplist_object *object);

HOT bool write_hot_value(struct archive_walk *walk, struct bplist_object object)
{
	if (!bplist_follow(&walk->plist, &object))
		return false;
	if (walk->depth == KEYED_ARCHIVE_MAX_DEPTH)
		return refuse(walk, walk->plist.archived.count
		                            ? "the archive is cyclic, or nested over 90 deep"
		                            : "the plist is cyclic, or nested over 90 deep");
	bool sized = object.kind >= BPLIST_DATA && object.kind <= BPLIST_UTF16;
	if (!spend(walk, 1, sized ? object.count * bplist_unit(&walk->plist, object.kind) : 0))
		return false;
	if (object.kind >= BPLIST_UID)
		return write_container(walk, &object);
	add_scalar(walk->to, &object);
	return true;
}

static bool write_value(struct archive_walk *walk, struct bplist_object object)
{
	return write_hot_value(walk, object);
}

static bool write_list(struct archive_walk *walk, const struct bplist_object *list)
{
	put(walk->to, "[");
	for (size_t i = 0; i < list->count; i++) {
		struct bplist_object item;
		if (i)
			put(walk->to, ",");
		if (!bplist_item(&walk->plist, list, i, &item) || !write_hot_value(walk, item))
			return false;
	}
	return put(walk->to, "]");
}

/* `first` is where the object's members begin. Returns where the key does. */
HOT size_t begin_member(struct archive_walk *walk, size_t first)
{
	if (walk->members.count > first)
		put(walk->to, ",");
	return walk->to->size;
}

/* The key has been written from `start` on. */
HOT bool end_member(struct archive_walk *walk, size_t start, struct bplist_object value)
{
	size_t key_size = walk->to->size - start;
	put(walk->to, ":");
	if (!spend(walk, 0, key_size - 2) || !write_hot_value(walk, value))
		return false;
	list_add(&walk->members, (struct json_member){ (uint32_t)start, (uint32_t)key_size,
	                                               (uint32_t)walk->to->size });
	return true;
}

static bool end_object(struct archive_walk *walk, size_t first)
{
	size_t count = walk->members.count - first;
	if (count > 1 && may_repeat(walk->to->data, &walk->members.items[first], count))
		merge_repeats(walk->to, &walk->members.items[first], count);
	walk->members.count = first;
	return put(walk->to, "}");
}

/* An NSDictionary, whose keys may be anything. */
static bool write_pairs(struct archive_walk *walk, const struct bplist_object *keys,
                        const struct bplist_object *values)
{
	size_t first = walk->members.count;
	if (!bplist_is_list(keys) || !bplist_is_list(values) || keys->count != values->count)
		return refuse(walk, "a dictionary's keys and values do not pair up");
	put(walk->to, "{");
	for (size_t i = 0; i < keys->count; i++) {
		struct bplist_object key, value;
		size_t start = begin_member(walk, first);
		if (!bplist_item(&walk->plist, keys, i, &key) || !write_hot_value(walk, key))
			return false;
		if (walk->to->data[start] != '"')
			quote_key(walk->to, start);
		if (!bplist_item(&walk->plist, values, i, &value) ||
		    !end_member(walk, start, value))
			return false;
	}
	return end_object(walk, first);
}

static bool write_field(struct archive_walk *walk, size_t first, const struct bplist_object *key,
                        const struct bplist_object *value)
{
	size_t start = begin_member(walk, first);
	if (!bplist_is_text(key))
		return refuse(walk, "a key in the plist is no string");
	if (!add_text(walk->to, key))
		return refuse(walk, "a key in the plist holds a NUL character");
	return end_member(walk, start, *value);
}

/* `class_name` is NULL for a plain dictionary. */
static bool write_fields(struct archive_walk *walk, const struct bplist_object *dictionary,
                         const struct bplist_object *class_name)
{
	static const uint8_t class_text[8] = "class";
	static const struct bplist_object class_key = { BPLIST_ASCII, 5, class_text };
	size_t first = walk->members.count;
	put(walk->to, "{");
	for (size_t i = 0; i < dictionary->count; i++) {
		struct bplist_object key, value;
		if (!get_pair(walk, dictionary, i, &key, &value))
			return false;
		if (!(class_name && bplist_is(&key, "$class")) &&
		    !write_field(walk, first, &key, &value))
			return false;
	}
	return (class_name == NULL || write_field(walk, first, &class_key, class_name)) &&
	       end_object(walk, first);
}

/* The fields of an archived object that mean something here. Those that it lacks have no `data`. */
struct known_fields {
	struct bplist_object class, keys, objects, time, content, message;
};

HOT struct bplist_object *field_of(struct known_fields *fields, const struct bplist_object *key)
{
	if (bplist_is(key, "$class"))
		return &fields->class;
	if (bplist_is(key, "NS.objects"))
		return &fields->objects;
	if (bplist_is(key, "NS.keys"))
		return &fields->keys;
	if (bplist_is(key, "NS.time"))
		return &fields->time;
	if (bplist_is(key, "NS.string") || bplist_is(key, "NS.data"))
		return &fields->content;
	return bplist_is(key, "DTTapMessagePlist") ? &fields->message : NULL;
}

/* Foundation's classes are known by their fields, which their mutable kinds share. */
static bool write_instance(struct archive_walk *walk, const struct bplist_object *dictionary,
                           const struct known_fields *fields, struct bplist_object class_name)
{
	uint32_t count = dictionary->count - 1;
	if (fields->message.data)
		return write_value(walk, fields->message);
	if (count == 2 && fields->keys.data)
		return write_pairs(walk, &fields->keys, &fields->objects);
	if (count == 1 && bplist_is_list(&fields->objects))
		return write_list(walk, &fields->objects);
	if (count == 1 && fields->time.data)
		return put(walk->to, "{\"cocoaSeconds\":") && write_value(walk, fields->time) &&
		       put(walk->to, "}");
	if (count == 1 && fields->content.data)
		return write_value(walk, fields->content);
	if (count == 0 && bplist_is(&class_name, "NSNull"))
		return put(walk->to, "null");
	return write_fields(walk, dictionary, &class_name);
}

static bool write_dictionary(struct archive_walk *walk, const struct bplist_object *dictionary)
{
	struct known_fields fields = { 0 };
	for (size_t i = 0; walk->plist.archived.count && i < dictionary->count; i++) {
		struct bplist_object key;
		if (!bplist_item(&walk->plist, dictionary, i, &key))
			return false;
		struct bplist_object *field = field_of(&fields, &key);
		if (field && field->data == NULL &&
		    !bplist_item(&walk->plist, dictionary, dictionary->count + i, field))
			return false;
	}
	if (fields.class.data == NULL)
		return write_fields(walk, dictionary, NULL);
	if (!bplist_follow(&walk->plist, &fields.class))
		return false;
	if (fields.class.data != walk->class.data &&
	    !find(walk, &fields.class, "$classname", &walk->class_name))
		return false;
	walk->class = fields.class;
	if (!bplist_is_text(&walk->class_name))
		return refuse(walk, "an object's class has no name");
	/* Looking a key up walks the dictionary, so its size is paid for. */
	uint64_t cost = (uint64_t)walk->class_name.count + dictionary->count + fields.class.count;
	return spend(walk, 0, cost) && write_instance(walk, dictionary, &fields, walk->class_name);
}

static bool write_container(struct archive_walk *walk, const struct bplist_object *object)
{
	if (object->kind == BPLIST_UID)
		return refuse(walk, "the archive holds a value of an unknown type");
	walk->depth++;
	bool whole =
		bplist_is_list(object) ? write_list(walk, object) : write_dictionary(walk, object);
	walk->depth--;
	return whole;
}

/* Replaces the plist's top object with the archive's root, if it is an archive. */
static bool find_root(struct archive_walk *walk, struct bplist_object *object)
{
	struct bplist_object archiver, top, root, key, value;
	if (!find(walk, object, "$archiver", &archiver))
		return false;
	if (archiver.data == NULL)
		return true;
	if (!find(walk, object, "$top", &top) ||
	    !find(walk, object, "$objects", &walk->plist.archived) ||
	    !find(walk, &top, "root", &root))
		return false;
	if (top.kind != BPLIST_DICTIONARY || !bplist_is_list(&walk->plist.archived))
		return refuse(walk, "the archive lacks $top or $objects");
	/* A wrong count of pairs gives a key another's value, and shows only in the other pairs. */
	for (size_t i = 0; i < top.count; i++) {
		if (!get_pair(walk, &top, i, &key, &value))
			return false;
		if (!bplist_is_text(&key))
			return refuse(walk, "a key in the plist is no string");
	}
	*object = root.data ? root : top;
	return true;
}

static bool write_plist(struct buf *to, struct keyed_archive_budget *budget, const void *bytes,
                        size_t size, bool may_be_archive, const char **why)
{
	struct archive_walk walk = { .budget = *budget, .to = to };
	struct bplist_object top;
	size_t start = to->size;
	bool whole = bplist_open(&walk.plist, bytes, size, &top) &&
	             (!may_be_archive || find_root(&walk, &top)) && write_value(&walk, top);
	if (!whole) {
		to->size = start;
		*why = walk.plist.why;
	}
	*buf_reserve(to, 1) = '\0';
	*budget = walk.budget;
	free(walk.members.items);
	return whole;
}

bool keyed_archive_write(struct buf *to, struct keyed_archive_budget *budget, const void *bytes,
                         size_t size, const char **why)
{
	return write_plist(to, budget, bytes, size, true, why);
}

bool keyed_archive_bounded(const uint8_t *bytes, size_t size, const char **why)
{
	AUTO_FREE struct buf text = { 0 };
	return write_plist(&text, &(struct keyed_archive_budget){ 0 }, bytes, size, false, why);
}

json_t *keyed_archive_parse(const char *text, size_t size)
{
	return json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

json_t *keyed_archive_decode(const void *bytes, size_t size, const char **why)
{
	AUTO_FREE struct buf text = { 0 };
	bool whole =
		keyed_archive_write(&text, &(struct keyed_archive_budget){ 0 }, bytes, size, why);
	return whole ? keyed_archive_parse(text.data, text.size) : NULL;
}
