#include "common/ndjson/split.h"

#include <string.h>

#include "common/base/text.h"

#define CAPTURE_START "{\"type\":\"capture\""
#define CUT_SHORT "the record is cut short"

static void forget(struct split *split)
{
	buf_free(&split->held);
	split->depth = split->values = 0;
}

static void refuse(struct split *split, const char *why, const char *text, size_t size)
{
	bool held = split->held.size > 0;
	split->damage(split->context, why, held ? split->held.data : text,
	              held ? split->held.size : size, split->first_line);
	forget(split);
	split->skipping = true;
}

bool split_abandon(struct split *split)
{
	bool open = split->depth > 0;
	if (open)
		refuse(split, CUT_SHORT, "", 0);
	split->skipping = false;
	return open;
}

/* Returns the closing quote of the string that opens at `text`, or NULL. */
static const char *string_end(const char *text, const char *end)
{
	while ((text = memchr(text + 1, '"', (size_t)(end - text - 1))) != NULL) {
		size_t slashes = 0;
		while (*(text - 1 - slashes) == '\\')
			slashes++;
		if (slashes % 2 == 0)
			break;
	}
	return text;
}

/* Follows brackets up to the end of the object or of the line. Returns a fault, or NULL. */
static const char *follow(struct split *split, const char **at, const char *end)
{
	const char *text = *at;
	do {
		char c = *text;
		if (c == '"' && (text = string_end(text, end)) == NULL)
			return CUT_SHORT ", or a string is not closed";
		if ((c == '{' || c == '[') && ++split->depth > RECORD_MAX_DEPTH)
			return "the record is nested more than 128 deep";
		if ((c == ',' || c == '{' || c == '[') && ++split->values > RECORD_MAX_VALUES)
			return "the record has more than 1000000 values";
		split->depth -= c == '}' || c == ']';
	} while (++text < end && split->depth);
	if (split->held.size + (size_t)(text - *at) > RECORD_MAX_BYTES)
		return "the record is longer than 16 MiB";
	*at = text;
	return NULL;
}

static const char *skip_space(const char *text, const char *end)
{
	for (size_t size = 1; size && text < end; text += size)
		size = *text == ' ' || *text == '\t' ? 1
		                                     : text_bom_size(text, (size_t)(end - text));
	return text;
}

/*
 * `cat` puts the next archive straight after a line that was cut, and it must not be lost. Only
 * the last on a line can be whole, and trying each would take quadratic time.
 */
static const char *last_capture(const char *text, const char *end)
{
	size_t size = strlen(CAPTURE_START);
	const char *last = end;
	while (end - text > 1 && (text = memchr(text + 1, '{', (size_t)(end - text - 1))) != NULL)
		if ((size_t)(end - text) >= size && memcmp(text, CAPTURE_START, size) == 0)
			last = text;
	return last;
}

static void deliver(struct split *split, const char *text, size_t size)
{
	if (split->held.size) {
		buf_add(&split->held, text, size);
		text = split->held.data;
		size = split->held.size;
	}
	split->object(split->context, text, size, split->first_line);
	forget(split);
}

/* Takes one object, or its part on this line, or damage. Returns where the next may start. */
static const char *take(struct split *split, const char *text, const char *end, uint64_t line)
{
	const char *at = text, *fault;
	if (split->depth == 0)
		split->first_line = line;
	if (split->depth || *text == '{')
		fault = follow(split, &at, end);
	else if (*text == '[')
		fault = "an array is no record; pipe it through `jq -c '.[]'` first";
	else
		fault = "this is no JSON object";
	if (fault == NULL && split->depth == 0) {
		deliver(split, text, (size_t)(at - text));
		return at;
	}
	const char *capture = last_capture(text, end);
	if (fault || (capture < end && split->held.size == 0)) {
		refuse(split, fault ? fault : CUT_SHORT, text, (size_t)(capture - text));
		split->skipping = capture == end;
		return capture;
	}
	buf_add(&split->held, text, (size_t)(end - text));
	buf_add(&split->held, "\n", 1);
	return end;
}

void split_line(struct split *split, const char *text, size_t size, uint64_t line)
{
	const char *end = text + size, *start = skip_space(text, end);
	if (start == end)
		return;
	bool indented = *text == ' ' || *text == '\t';
	bool whole = *start == '{' && end[-1] == '}';
	if (*start == '{' && !indented)
		split_abandon(split);
	else if (split->skipping && !whole && (indented || *start == '}' || *start == ']'))
		return;
	split->skipping = false;
	while (start < end)
		start = skip_space(take(split, start, end, line), end);
}
