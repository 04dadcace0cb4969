#include "common/apple/bplist.h"

enum {
	TRAILER_SIZE = 32
};

#define OVERRUN "an object overruns the plist"
#define UNKNOWN "the plist holds a value of an unknown type"

bool bplist_open(struct bplist *plist, const void *bytes, size_t size, struct bplist_object *top)
{
	*plist = (struct bplist){ .bytes = bytes };
	if (size < BPLIST_MAGIC_SIZE || memcmp(bytes, "bplist00", BPLIST_MAGIC_SIZE) != 0)
		return bplist_refuse(plist, "not a binary plist");
	if (size <= BPLIST_MAGIC_SIZE + TRAILER_SIZE || size > INT32_MAX)
		return bplist_refuse(plist, "the plist is cut short, or too large");
	size_t end = size - TRAILER_SIZE;
	const uint8_t *trailer = plist->bytes + end;
	uint64_t table = get_be(trailer + 24, 8);
	plist->offset_size = trailer[6];
	plist->reference_size = trailer[7];
	plist->count = get_be(trailer + 8, 8);
	if (plist->offset_size < 1 || plist->offset_size > 8 || plist->reference_size < 1 ||
	    plist->reference_size > 8 || table > end ||
	    plist->count > (end - table) / plist->offset_size)
		return bplist_refuse(plist, "the plist is cut short, or its trailer is damaged");
	plist->table = (size_t)table;
	return bplist_get(plist, get_be(trailer + 16, 8), top);
}

static bool fit(struct bplist *plist, struct bplist_object *object, uint64_t count, size_t unit)
{
	size_t at = (size_t)(object->data - plist->bytes);
	if (at > plist->table || count > INT32_MAX || count * unit > plist->table - at)
		return bplist_refuse(plist, OVERRUN);
	object->count = (uint32_t)count;
	return true;
}

/* It is an integer object of its own. The table and the trailer follow, so its bytes exist. */
static bool get_long_count(struct bplist *plist, struct bplist_object *object)
{
	uint8_t marker = *object->data++;
	if (marker >> 4 != BPLIST_INTEGER || (marker & 0xf) > 3)
		return bplist_refuse(plist, OVERRUN);
	size_t width = (size_t)1 << (marker & 0xf);
	uint64_t count = bplist_unsigned(object->data, width);
	object->data += width;
	return fit(plist, object, count, bplist_unit(plist, object->kind));
}

bool bplist_get_rest(struct bplist *plist, struct bplist_object *object)
{
	uint32_t low = object->count;
	switch (object->kind) {
	case BPLIST_CONSTANT:
		/* Foundation writes no null, and a zero byte is more likely damage. */
		return low == BPLIST_FALSE || low == BPLIST_TRUE || bplist_refuse(plist, UNKNOWN);
	case BPLIST_INTEGER:
		if (low != 4 || get_be(object->data, 8))
			return bplist_refuse(plist, "the plist holds an integer of over 64 bits");
		return fit(plist, object, 16, 1);
	case BPLIST_REAL:
	case BPLIST_DATE:
		if (low != 3 && (low != 2 || object->kind == BPLIST_DATE))
			return bplist_refuse(plist, UNKNOWN);
		return fit(plist, object, 1u << low, 1);
	default:
		return bplist_unit(plist, object->kind) ? get_long_count(plist, object)
		                                        : bplist_refuse(plist, UNKNOWN);
	}
}

static void add_utf8(struct buf *to, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	buf_add_le(to, 1, leads[more] | code >> 6 * more);
	while (more--)
		buf_add_le(to, 1, 0x80 | (code >> 6 * more & 0x3f));
}

void bplist_add_text(struct buf *to, const struct bplist_object *text)
{
	uint32_t high = 0;
	buf_add(to, text->data, text->kind == BPLIST_ASCII ? text->count : 0);
	for (size_t i = 0; text->kind == BPLIST_UTF16 && i < text->count; i++) {
		uint32_t unit = (uint32_t)get_be(text->data + 2 * i, 2);
		if (unit >> 11 != 0xd800 >> 11)
			add_utf8(to, unit);
		else if (unit >= 0xdc00 && high)
			add_utf8(to, 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)));
		high = unit >> 10 == 0xd800 >> 10 ? unit : 0;
	}
}
