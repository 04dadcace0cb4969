#include "common/apple/plist_value.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/alloc.h"
#include "common/base/base64.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "common/ndjson/number.h"

void plist_add_integer(struct buf *to, uint64_t bits, bool is_signed)
{
	bool negative = is_signed && bits > INT64_MAX;
	uint64_t magnitude = negative ? 0 - bits : bits;
	if (magnitude < EXACT_LIMIT) {
		char *end = number_signed(plist_room(to, NUMBER_CAPACITY), (int64_t)bits);
		to->size = (size_t)(end - to->data);
	} else {
		buf_printf(to, "{\"integer\":\"%s%" PRIu64 "\"}", negative ? "-" : "", magnitude);
	}
}

void plist_add_real(struct buf *to, double real)
{
	if (isfinite(real)) {
		char *end = number_real(plist_room(to, NUMBER_CAPACITY), real);
		to->size = (size_t)(end - to->data);
	} else {
		buf_printf(to, "{\"float\":\"%s\"}",
		           isnan(real) ? "nan"
		           : real < 0  ? "-inf"
		                       : "inf");
	}
}

void plist_add_bytes(struct buf *to, const void *bytes, size_t size)
{
	plist_put(to, "{\"base64\":\"");
	if (size)
		base64_encode(buf_reserve(to, base64_size(size)), bytes, size);
	to->size += base64_size(size);
	plist_put(to, "\"}");
}

static void add_utf8(struct buf *to, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	size_t more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
	uint8_t bytes[4];
	for (size_t i = more; i > 0; i--, code >>= 6)
		bytes[i] = (uint8_t)(0x80 | (code & 0x3f));
	bytes[0] = (uint8_t)(leads[more] | code);
	buf_add(to, bytes, more + 1);
}

static bool add_until_nul(struct buf *to, const char *text, size_t size)
{
	const char *nul = memchr(text, '\0', size);
	text_quote(to, text, nul ? (size_t)(nul - text) : size);
	return nul == NULL;
}

void plist_add_utf16(struct buf *to, const struct bplist_object *text)
{
	uint32_t high = 0;
	buf_reserve(to, text->count);
	for (size_t i = 0; i < text->count; i++) {
		uint32_t unit = (uint32_t)get_be(text->data + 2 * i, 2);
		if (unit >> 11 != 0xd800 >> 11)
			add_utf8(to, unit);
		else if (unit >= 0xdc00 && high)
			add_utf8(to, 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)));
		high = unit >> 10 == 0xd800 >> 10 ? unit : 0;
	}
}

static bool add_utf16(struct buf *to, const struct bplist_object *text)
{
	struct buf utf8 = { 0 };
	plist_add_utf16(&utf8, text);
	bool whole = add_until_nul(to, utf8.data, utf8.size);
	buf_free(&utf8);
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
bool plist_add_text(struct buf *to, const struct bplist_object *text)
{
	if (text->kind == BPLIST_UTF16)
		return add_utf16(to, text);
	size_t size = text->count;
	char *start = plist_room(to, size + 16);
	for (size_t at = 0; at < size; at += 8) {
		uint64_t special = special_bytes(le64(text->data + at));
		if (special && at + (size_t)__builtin_ctzll(special) / 8 < size)
			return add_until_nul(to, (const char *)text->data, size);
		memcpy(start + 1 + at, text->data + at, 8);
	}
	start[0] = start[size + 1] = '"';
	to->size += size + 2;
	return true;
}

static double real_of(const struct bplist_object *object)
{
	union {
		uint64_t bits;
		double real;
	} wide = { bplist_unsigned(object->data, object->count) };
	union {
		uint32_t bits;
		float real;
	} narrow = { (uint32_t)wide.bits };
	return object->count == 8 ? wide.real : narrow.real;
}

void plist_add_value(struct buf *to, const struct bplist_object *object)
{
	switch (object->kind) {
	case BPLIST_INTEGER:
		/* Only those of 8 bytes have a sign, so a larger one takes 16. */
		if (object->count == 16)
			plist_add_integer(to, bplist_unsigned(object->data + 8, 8), false);
		else
			plist_add_integer(to, bplist_unsigned(object->data, object->count), true);
		break;
	case BPLIST_REAL:
		plist_add_real(to, real_of(object));
		break;
	case BPLIST_DATE:
		plist_put(to, "{\"cocoaSeconds\":");
		plist_add_real(to, real_of(object));
		plist_put(to, "}");
		break;
	case BPLIST_DATA:
		plist_add_bytes(to, object->data, object->count);
		break;
	case BPLIST_ASCII:
	case BPLIST_UTF16:
		plist_add_text(to, object);
		break;
	default:
		if (object->count == BPLIST_NULL)
			plist_put(to, "null");
		else if (object->count == BPLIST_TRUE)
			plist_put(to, "true");
		else
			plist_put(to, "false");
	}
}

void plist_quote_key(struct buf *to, size_t start)
{
	static const char wrapper[] = "{\"integer\":\"";
	size_t size = to->size - start, skip = sizeof wrapper - 1;
	char *key = plist_room(to, 2) - size;
	key[size] = '\0';
	if (strncmp(key, wrapper, skip) == 0 &&
	    strspn(key + skip, "-0123456789") + skip + 2 == size) {
		memmove(key, key + skip - 1, size - skip);
		to->size -= skip;
	} else if (*key != '{' && *key != '[') {
		memmove(key + 1, key, size);
		key[0] = key[size + 1] = '"';
		to->size += 2;
	} else {
		char *copy = xstrdup(key);
		to->size = start;
		text_quote(to, copy, size);
		free(copy);
	}
}
