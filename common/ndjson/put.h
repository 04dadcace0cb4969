/*
 * Pieces of a JSON line, for records that come too fast to build a tree for each. Inlined, a
 * literal is a few stores. No NUL follows. A `key` is all the text that comes before the value.
 */
#ifndef KDT_PUT_H
#define KDT_PUT_H

#include <stdbool.h>

#include "common/base/hex.h"
#include "common/ndjson/format.h"

/* Room for that many bytes, to which the caller adds `size`. */
HOT char *put_room(struct buf *to, size_t size)
{
	return to->capacity - to->size > size ? to->data + to->size : buf_reserve(to, size);
}

HOT void put_bytes(struct buf *to, const char *bytes, size_t size)
{
	char *end = put_room(to, size);
	to->size += size;
	memcpy(end, bytes, size);
}

HOT void put(struct buf *to, const char *text)
{
	put_bytes(to, text, strlen(text));
}

/* Text that needs no escapes; NULL is null. */
HOT void put_word(struct buf *to, const char *key, const char *word)
{
	put(to, key);
	if (word) {
		put(to, "\"");
		put(to, word);
		put(to, "\"");
	} else {
		put(to, "null");
	}
}

HOT void put_flag(struct buf *to, const char *key, bool flag)
{
	put(to, key);
	put(to, flag ? "true" : "false");
}

HOT void put_count(struct buf *to, const char *key, bool known, uint64_t count)
{
	put(to, key);
	if (known) {
		char *at = put_room(to, NUMBER_CAPACITY);
		to->size += (size_t)(number_count(at, count) - at);
	} else {
		put(to, "null");
	}
}

/* The digits alone. */
HOT void put_hex(struct buf *to, const char *key, uint64_t value, size_t least_digits)
{
	size_t digits = 16 - (size_t)__builtin_clzll(value | 1) / 4;
	digits = digits > least_digits ? digits : least_digits;
	put(to, key);
	hex_put(put_room(to, 16), value << (64 - 4 * digits));
	to->size += digits;
}

/* Those of an object that has some, each after a comma. */
static inline void put_members(struct buf *to, const json_t *object)
{
	size_t brace = to->size;
	record_format(to, object);
	to->data[brace] = ',';
	to->size--;
}

#endif
