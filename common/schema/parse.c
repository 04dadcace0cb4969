#include "common/schema/parse.h"

#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"

#define TYPE_FIRST "{\"type\":"
#define CUT_SHORT "the record is cut short"

static void tell_damage(struct parser *parser, const char *why, const char *text, size_t size)
{
	uint64_t reached = status_place.line;
	status_place.line = parser->first_line;
	integrity_damage(&parser->integrity, why, text, size);
	status_place.line = reached;
}

static void forget(struct parser *parser)
{
	buf_free(&parser->held);
	parser->depth = parser->values = 0;
}

static void refuse(struct parser *parser, const char *why, const char *text, size_t size)
{
	bool held = parser->held.size > 0;
	tell_damage(parser, why, held ? parser->held.data : text, held ? parser->held.size : size);
	forget(parser);
	parser->skipping = true;
}

void parser_abandon(struct parser *parser)
{
	if (parser->depth)
		refuse(parser, CUT_SHORT, "", 0);
	parser->skipping = false;
}

const char *parser_events(struct parser *parser, const char *text)
{
	struct event_line line;
	const char *next;
	if (parser->depth || parser->skipping)
		return text;
	for (; (next = event_scan(text, &line)) != NULL; text = next) {
		status_place.line++;
		integrity_event(&parser->integrity, &line);
	}
	return text;
}

/* Respells the line with pid and process last, where kdt-attrib can replace them. */
static void respell_event(struct parser *parser, json_t *json, struct event_line *line)
{
	struct buf *text = &parser->scratch;
	json_auto_t *body = json_copy(json);
	json_t *pid = json_object_get(json, "pid"), *process = json_object_get(json, "process");
	json_object_del(body, "pid");
	json_object_del(body, "process");
	text->size = 0;
	record_format(text, body);
	line->body_size = --text->size;
	if (pid || process) {
		buf_add_text(text, ",\"pid\":");
		record_format(text, pid);
		buf_add_text(text, ",\"process\":");
		record_format(text, process);
	}
	buf_add_text(text, "}");
	line->text = text->data;
	line->size = text->size;
	if (!value_pid(pid, &line->pid))
		line->pid = NO_PID;
	line->process = line->pid == NO_PID ? NULL : json_string_value(process);
	line->process_size = line->process ? json_string_length(process) : 0;
}

static void take_record(struct parser *parser, const struct record *record)
{
	json_t *json = record->json;
	struct event_line line;
	if (record->type != RECORD_KDEBUG) {
		integrity_record(&parser->integrity, record);
		return;
	}
	const char *bad = event_from_json(json, &line.event);
	parser->integrity.ends_damaged = parser->integrity.quiet = false;
	if (bad) {
		integrity_bad_event(&parser->integrity, json, bad);
		return;
	}
	respell_event(parser, json, &line);
	integrity_event(&parser->integrity, &line);
}

static bool has_type_first(const char *text, size_t size)
{
	return size >= strlen(TYPE_FIRST) && memcmp(text, TYPE_FIRST, strlen(TYPE_FIRST)) == 0;
}

/* Takes the last part of an object. What is passed on is one line, with `type` first. */
static void take_object(struct parser *parser, const char *text, size_t size)
{
	AUTO_FREE struct buf made = { 0 };
	json_error_t error;
	if (parser->held.size) {
		buf_add(&parser->held, text, size);
		text = parser->held.data;
		size = parser->held.size;
	}
	json_auto_t *json = parse_object(text, size, &error);
	if (json == NULL) {
		bool encoding = json_error_code(&error) == json_error_invalid_utf8;
		buf_printf(&made, "not JSON: %s%s", error.text,
		           encoding ? " (convert the file to UTF-8 with iconv)" : "");
		tell_damage(parser, made.data, text, size);
	} else {
		if (!has_type_first(text, size) || memchr(text, '\n', size))
			record_format(&made, json);
		struct record record = made.size ? record_of(json, made.data, made.size)
		                                 : record_of(json, text, size);
		take_record(parser, &record);
	}
	forget(parser);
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
static const char *follow(struct parser *parser, const char **at, const char *end)
{
	const char *text = *at;
	do {
		char c = *text;
		if (c == '"' && (text = string_end(text, end)) == NULL)
			return CUT_SHORT ", or a string is not closed";
		if ((c == '{' || c == '[') && ++parser->depth > RECORD_MAX_DEPTH)
			return "the record is nested more than 128 deep";
		if ((c == ',' || c == '{' || c == '[') && ++parser->values > RECORD_MAX_VALUES)
			return "the record has more than 1000000 values";
		parser->depth -= c == '}' || c == ']';
	} while (++text < end && parser->depth);
	if (parser->held.size + (size_t)(text - *at) > RECORD_MAX_BYTES)
		return "the record is longer than 16 MiB";
	*at = text;
	return NULL;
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

/* Takes one object, or its part on this line, or damage. Returns where the next may start. */
static const char *take(struct parser *parser, const char *text, const char *end)
{
	const char *at = text, *fault;
	if (parser->depth == 0)
		parser->first_line = status_place.line;
	if (parser->depth || *text == '{')
		fault = follow(parser, &at, end);
	else if (*text == '[')
		fault = "an array is no record; pipe it through `jq -c '.[]'` first";
	else
		fault = "this is no JSON object";
	if (fault == NULL && parser->depth == 0) {
		take_object(parser, text, (size_t)(at - text));
		return at;
	}
	const char *capture = last_capture(text, end);
	if (fault || (capture < end && parser->held.size == 0)) {
		refuse(parser, fault ? fault : CUT_SHORT, text, (size_t)(capture - text));
		parser->skipping = capture == end;
		return capture;
	}
	buf_add(&parser->held, text, (size_t)(end - text));
	buf_add(&parser->held, "\n", 1);
	return end;
}

/* Any spelling: objects may share a line, or spread over several. */
static void take_loose(struct parser *parser, const char *text, size_t size)
{
	const char *end = text + size, *start = text_start(text, end);
	if (start == end)
		return;
	bool indented = *text == ' ' || *text == '\t';
	bool whole = *start == '{' && end[-1] == '}';
	if (*start == '{' && !indented)
		parser_abandon(parser);
	else if (parser->skipping && !whole && (indented || *start == '}' || *start == ']'))
		return;
	parser->skipping = false;
	while (start < end)
		start = text_start(take(parser, start, end), end);
}

/* The end of a raw record's base64, which the decoder checks as it reads it; or NULL. */
static const char *take_data(struct record *record, const char *value, const char *line_end)
{
	const char *data = value + 1, *quote = NULL;
	if (*value == '"' && record_type_of(record->json) == RECORD_RAW)
		quote = memchr(data, '"', (size_t)(line_end - data));
	if (quote == NULL || memchr(data, '\\', (size_t)(quote - data)))
		return NULL;
	record->data = data;
	record->data_size = (size_t)(quote - data);
	return quote + 1;
}

/* A table of every process stays text, as do a stack's frames: a tree would cost the most time. */
static bool is_long_value(const json_t *head, const char *key)
{
	if (strcmp(key, "frames") == 0)
		return record_type_of(head) == RECORD_STACK;
	if (strcmp(key, "value") != 0)
		return false;
	enum source_id source = source_named(field_text(head, "source"));
	return (source == SOURCE_SYSMON || source == SOURCE_PROCLIST) &&
	       record_type_of(head) == RECORD_SAMPLE;
}

/* Returns the end of the member at `text`, or NULL. A key that repeats is left to jansson. */
static const char *scan_member(struct parser *parser, struct record *record, const char *text,
                               const char *line_end)
{
	const char *value = *text == '"' ? scan_check(text, 0) : NULL, *end;
	if (value == NULL || *value++ != ':')
		return NULL;
	const char *key = scan_text(&text, &parser->scratch);
	bool is_data = strcmp(key, "data") == 0, is_value = is_long_value(record->json, key);
	if (json_object_get(record->json, key) || (is_data && record->data) ||
	    (is_value && record->value))
		return NULL;
	if (is_data && parser->integrity.decoder &&
	    (end = take_data(record, value, line_end)) != NULL)
		return end;
	if ((end = scan_check(value, RECORD_MAX_DEPTH - 1)) == NULL)
		return NULL;
	if (is_value)
		record->value = value;
	else
		json_object_set_new_nocheck(record->json, key, scan_build(&value));
	return end;
}

/* Checks a result that needs no tree, and hands it on. False if it is anything else. */
static bool take_as_text(struct parser *parser, const char *text, size_t size)
{
	const bool *as_text = parser->integrity.sink.as_text;
	const char *name = text + strlen(TYPE_FIRST);
	if (as_text == NULL || *name != '"' || scan_check(name, 0) == NULL)
		return false;
	struct record record = { .type = record_named(scan_text(&name, &parser->scratch)),
		                 .source = SOURCE_UNKNOWN,
		                 .text = text,
		                 .size = size };
	if (!as_text[record.type] || scan_check(text, RECORD_MAX_DEPTH) != text + size)
		return false;
	parser_abandon(parser);
	integrity_record(&parser->integrity, &record);
	return true;
}

/* A line in kdt's own spelling. It is too short to pass the limit of values. */
static bool take_compact(struct parser *parser, const char *text, size_t size)
{
	if (size > RECORD_MAX_VALUES || !has_type_first(text, size))
		return false;
	if (take_as_text(parser, text, size))
		return true;
	struct record parts = { .json = json_object() };
	const char *at = text;
	do
		at = scan_member(parser, &parts, at + 1, text + size);
	while (at && *at == ',');
	bool whole = at == text + size - 1 && *at == '}';
	if (whole) {
		struct record record = record_of(parts.json, text, size);
		record.data = parts.data;
		record.data_size = parts.data_size;
		record.value = parts.value;
		parser_abandon(parser);
		take_record(parser, &record);
	}
	json_decref(parts.json);
	return whole;
}

void parser_line(struct parser *parser, const char *text, size_t size)
{
	if (!take_compact(parser, text, size))
		take_loose(parser, text, size);
}

void parser_free(struct parser *parser)
{
	buf_free(&parser->held);
	buf_free(&parser->scratch);
}
