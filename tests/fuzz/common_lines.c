/* The line scanner and the splitter, with jansson as the judge of all that they take. */
#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"
#include "common/schema/sample.h"
#include "tests/fuzz/fuzz.h"

static json_t *one_line(const char *text, size_t size)
{
	json_error_t error;
	json_t *json = parse_object(text, size, &error);
	assert(json && !memchr(text, '\n', size) && !memchr(text, '\r', size));
	return json;
}

static void check_owner(const struct event_line *line, const json_t *json)
{
	const json_t *process = json_object_get(json, "process");
	uint64_t pid;
	if (!field_u64(json, "pid", &pid) || pid > INT32_MAX) {
		assert(line->pid == NO_PID);
		return;
	}
	assert(line->pid == (int32_t)pid && line->process_size == json_string_length(process));
	assert(line->process_size == 0 ||
	       memcmp(line->process, json_string_value(process), line->process_size) == 0);
}

static void on_event(void *count, const struct event_line *line)
{
	struct event event;
	json_t *json = one_line(line->text, line->size);
	assert(event_from_json(json, &event) == NULL);
	assert(memcmp(&event, &line->event, sizeof event) == 0);
	assert(line->text[line->body_size] == '}' || line->text[line->body_size] == ',');
	check_owner(line, json);
	json_decref(json);
	++*(size_t *)count;
}

static void on_record(void *count, const struct record *record)
{
	++*(size_t *)count;
	/* Base64 that went around jansson is for the decoder to judge. */
	if (record->data)
		return;
	json_t *json = one_line(record->text, record->size), *whole = json_copy(record->json);
	if (record->value) {
		json_t *value = sample_value(record);
		json_object_set_new(whole, "value", value ? value : json_null());
	}
	assert(record->type == record_type_of(json));
	/* Elsewhere the line may have been respelt, with 1.0 as 1. */
	assert(record->value ? json_equal(json, whole)
	                     : json_object_size(json) == json_object_size(whole));
	json_decref(whole);
	json_decref(json);
}

/* Returns the number of records. */
static size_t read_lines(const char *text, size_t size, bool fast)
{
	const char *end = text + size;
	size_t count = 0;
	struct parser parser = { .integrity = { { &count, on_event, on_record, NULL },
		                                .decoder = size % 2 } };
	while ((text = fast ? parser_events(&parser, text) : text) < end) {
		size_t length = 0;
		while (text + length < end && text[length] != '\n' && text[length] != '\r')
			length++;
		char *line = memcpy(xcalloc(length + 1 + SCAN_SLACK, 1), text, length);
		parser_line(&parser, line, length);
		free(line);
		text += length + (text + length < end);
	}
	parser_abandon(&parser);
	parser_free(&parser);
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char *text = memcpy(xcalloc(size + 1 + EVENT_SCAN_SLACK, 1), bytes, size);
	assert(read_lines(text, size, true) == read_lines(text, size, false));
	free(text);
	return 0;
}
