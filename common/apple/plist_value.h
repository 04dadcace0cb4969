/* The single values of a property list as JSON text, in the forms of keyed_archive.h. */
#ifndef KDT_PLIST_VALUE_H
#define KDT_PLIST_VALUE_H

#include "common/apple/bplist.h"
#include "common/base/buf.h"

void plist_add_integer(struct buf *to, uint64_t bits, bool is_signed);
void plist_add_real(struct buf *to, double real);
void plist_add_bytes(struct buf *to, const void *bytes, size_t size);

/* A string ends at its first NUL. Returns whether it has none. */
bool plist_add_text(struct buf *to, const struct bplist_object *text);

/* As bare UTF-8. Half of a surrogate pair is left out. */
void plist_add_utf16(struct buf *to, const struct bplist_object *text);

/* Any object but a UID or a container. */
void plist_add_value(struct buf *to, const struct bplist_object *object);

/* Makes a key of the value from `start` on, which is no string: its JSON, or else its digits. */
void plist_quote_key(struct buf *to, size_t start);

/* As buf_reserve() and buf_add(), with no call where there is room, and with no closing NUL. */
HOT char *plist_room(struct buf *to, size_t size)
{
	return to->capacity - to->size > size ? to->data + to->size : buf_reserve(to, size);
}

HOT void plist_put(struct buf *to, const char *literal)
{
	memcpy(plist_room(to, strlen(literal)), literal, strlen(literal));
	to->size += strlen(literal);
}

#endif
