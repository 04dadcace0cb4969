/*
 * JSON as text: checks it without building it, walks it, and builds the parts that are wanted.
 * Only compact JSON is read here. Other spellings, and every error message, are jansson's.
 * Most lines are only checked and passed on, and a library builds a document even for that: yyjson
 * and simdjson were both slower at it.
 */
#ifndef KDT_SCAN_H
#define KDT_SCAN_H

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

#include "common/base/buf.h"

/* Text must end in a control character, such as a line end, with this much readable after it. */
enum {
	SCAN_SLACK = 16
};

/*
 * The end of the value at `text`, if it is compact, no more than `depth` deep, and sure to be valid
 * to jansson too. Otherwise NULL, which says nothing about whether it is valid.
 */
const char *scan_check(const char *text, size_t depth);

/* The rest take text that scan_check has passed or record_format has written, and step over it. */
void scan_skip(const char **at);
json_t *scan_build(const char **at);
double scan_real(const char **at);

/* The text of a string, which has no NUL after it, and may lie in `scratch`. */
const char *scan_string(const char **at, struct buf *scratch, size_t *size);

/* Replaces the buffer's text with that of the string at *at, and returns it. */
const char *scan_text(const char **at, struct buf *to);

/*
 * For a loop over an array or an object, with *at on its opening bracket: steps to the next item or
 * key, or else past the closing bracket. The body steps over the item.
 */
static inline bool scan_next(const char **at)
{
	char before = *(*at)++;
	if (before == ']' || before == '}')
		return false;
	if (before == ',' || (**at != ']' && **at != '}'))
		return true;
	++*at;
	return false;
}

/* Steps over a key and its colon. The text, which has no NUL after it, may lie in `scratch`. */
const char *scan_key(const char **at, struct buf *scratch, size_t *size);

/* Whether that text is this literal. */
#define SCAN_IS(key, size, literal) \
	((size) == sizeof(literal) - 1 && memcmp(key, literal, sizeof(literal) - 1) == 0)

#endif
