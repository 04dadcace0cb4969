/* Text from a device or a user, kept as text. */
#ifndef KDT_TEXT_H
#define KDT_TEXT_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/buf.h"
#include "common/base/utf8.h"

/* The size of the UTF-8 byte order mark that s begins with, or 0. */
size_t text_bom_size(const char *s, size_t size);

/* Where a line begins, after any blanks and byte order marks. */
static inline const char *text_start(const char *text, const char *end)
{
	for (size_t size = 1; size && text < end; text += size)
		size = *text == ' ' || *text == '\t' ? 1
		                                     : text_bom_size(text, (size_t)(end - text));
	return text;
}

/* Adds s as a quoted JSON string. Bytes that are not UTF-8 become U+FFFD. */
void text_quote(struct buf *to, const char *s, size_t size);

/* A new JSON string of s. Bytes that are not UTF-8 become U+FFFD. */
json_t *text_json(const char *s, size_t size);

/* Whether two process names agree, given that the kernel cuts them at 19 bytes or more. */
bool text_same_process(const char *a, const char *b);

/* Whether a name from the kernel, which may be cut, is the whole name that a user gave. */
bool text_is_process(const char *name, size_t size, const char *wanted);

#endif
