/* The objects of a binary property list, read in place and checked as they are read. No I/O. */
#ifndef KDT_BPLIST_H
#define KDT_BPLIST_H

#include <stdbool.h>

#include "common/base/buf.h"
#include "common/base/bytes.h"

/* The high half of an object's first byte. */
enum bplist_kind {
	BPLIST_CONSTANT = 0x0,
	BPLIST_INTEGER = 0x1,
	BPLIST_REAL = 0x2,
	BPLIST_DATE = 0x3,
	BPLIST_DATA = 0x4,
	BPLIST_ASCII = 0x5,
	BPLIST_UTF16 = 0x6,
	BPLIST_UID = 0x8,
	BPLIST_ARRAY = 0xa,
	BPLIST_SET = 0xc,
	BPLIST_DICTIONARY = 0xd,
};

enum {
	BPLIST_MAGIC_SIZE = 8,
	BPLIST_LONG_COUNT = 0xf,
	/* The constants, by their `count`. */
	BPLIST_NULL = 0x0,
	BPLIST_FALSE = 0x8,
	BPLIST_TRUE = 0x9,
};

/* All of it lies inside the plist, and 32 more bytes may be read after it. { 0 } is null. */
struct bplist_object {
	enum bplist_kind kind;
	uint32_t count; /* of a number's bytes, a text's units, items, or pairs */
	const uint8_t *data;
};

struct bplist {
	const uint8_t *bytes;
	size_t table; /* where the objects end and their offsets begin */
	size_t offset_size, reference_size;
	uint64_t count;
	struct bplist_object
		archived; /* what a UID indexes; set by the reader of a keyed archive */
	const char *why;  /* static; set by each call that fails */
};

bool bplist_open(struct bplist *plist, const void *bytes, size_t size, struct bplist_object *top);

/* Sets `why`, and returns false. */
static inline bool bplist_refuse(struct bplist *plist, const char *why)
{
	plist->why = why;
	return false;
}

/* A big-endian number of 1 to 8 bytes, in one load. 8 bytes must be readable. */
HOT uint64_t bplist_unsigned(const uint8_t *at, size_t size)
{
	return __builtin_bswap64(le64(at)) >> (64 - 8 * size);
}

/* The bytes that one unit of an object's count takes; 0 for a kind that has no such count. */
HOT size_t bplist_unit(const struct bplist *plist, enum bplist_kind kind)
{
	if (kind == BPLIST_ASCII || kind == BPLIST_DATA)
		return 1;
	if (kind == BPLIST_ARRAY || kind == BPLIST_SET)
		return plist->reference_size;
	return kind == BPLIST_DICTIONARY ? 2 * plist->reference_size : kind == BPLIST_UTF16 ? 2 : 0;
}

/* For bplist_get(): the kinds and the counts that are rare. */
bool bplist_get_rest(struct bplist *plist, struct bplist_object *object);

HOT bool bplist_get(struct bplist *plist, uint64_t index, struct bplist_object *object)
{
	if (index >= plist->count)
		return bplist_refuse(plist, "the plist refers to an object that it lacks");
	const uint8_t *table = plist->bytes + plist->table;
	uint64_t offset = bplist_unsigned(table + index * plist->offset_size, plist->offset_size);
	if (offset < BPLIST_MAGIC_SIZE || offset >= plist->table)
		return bplist_refuse(plist, "an object lies outside the plist");
	const uint8_t *at = plist->bytes + offset;
	*object = (struct bplist_object){ *at >> 4, *at & 0xf, at + 1 };
	size_t size;
	if (object->kind == BPLIST_UID && object->count < 8)
		size = ++object->count;
	else if (object->kind == BPLIST_INTEGER && object->count < 4)
		size = object->count = 1u << object->count;
	else if (object->count != BPLIST_LONG_COUNT && bplist_unit(plist, object->kind))
		size = object->count * bplist_unit(plist, object->kind);
	else
		return bplist_get_rest(plist, object);
	return size <= (size_t)(table - object->data) ||
	       bplist_refuse(plist, "an object overruns the plist");
}

/* An array's item. A dictionary has its `count` keys, and then their values. */
HOT bool bplist_item(struct bplist *plist, const struct bplist_object *container, size_t place,
                     struct bplist_object *item)
{
	size_t size = plist->reference_size;
	return bplist_get(plist, bplist_unsigned(container->data + place * size, size), item);
}

/* Replaces a UID with what it leads to. The first of an archive's objects stands for null. */
HOT bool bplist_follow(struct bplist *plist, struct bplist_object *object)
{
	if (object->kind != BPLIST_UID)
		return true;
	uint64_t index = bplist_unsigned(object->data, object->count);
	if (index >= plist->archived.count)
		return bplist_refuse(plist, "the archive refers to an object that it lacks");
	if (index)
		return bplist_item(plist, &plist->archived, (size_t)index, object);
	*object = (struct bplist_object){ BPLIST_CONSTANT, BPLIST_NULL, object->data };
	return true;
}

/* Only an integer of 8 bytes has a sign, so a larger one takes 16. */
HOT uint64_t bplist_integer(const struct bplist_object *integer)
{
	return integer->count == 16 ? bplist_unsigned(integer->data + 8, 8)
	                            : bplist_unsigned(integer->data, integer->count);
}

/* Adds a text as UTF-8. Half of a surrogate pair is left out. */
void bplist_add_text(struct buf *to, const struct bplist_object *text);

HOT bool bplist_is(const struct bplist_object *object, const char *text)
{
	return object->count == strlen(text) && object->kind == BPLIST_ASCII &&
	       memcmp(object->data, text, strlen(text)) == 0;
}

static inline bool bplist_is_text(const struct bplist_object *object)
{
	return object->kind == BPLIST_ASCII || object->kind == BPLIST_UTF16;
}

static inline bool bplist_is_list(const struct bplist_object *object)
{
	return object->kind == BPLIST_ARRAY || object->kind == BPLIST_SET;
}

#endif
