/* What llvm-symbolizer and a demangler may answer. */
#include "common/ndjson/scan.h"
#include "extras/kdt-stacks/symbols/names.h"
#include "tests/fuzz/fuzz.h"

static void as_symbolizer(struct name_table *names, const char *text, size_t size)
{
	const struct name *function = names_function(names, "f");
	struct location *location = location_new(0, &function, 1);
	char *line = memcpy(calloc(1, size + 1 + SCAN_SLACK), text, size);
	enum symbolizer_answer answer =
		names_take_lines(names, (struct line_question){ 0x4008, location }, line, size);
	assert(answer == ANSWER_LINES || (location->count == 1 && location->own.file == NULL));
	assert(location->sites[location->count - 1].function == function);
	for (size_t i = 0; i < location->count; i++) {
		struct source_line site = location->sites[i];
		assert(site.file ? site.file->size > strlen("\"\"") : site.line == 0);
	}
	if (location->sites != &location->own)
		free(location->sites);
	free(location);
	free(line);
}

static void as_demangler(struct name_table *names, const char *text, size_t size)
{
	const struct name *first = names_function(names, "a"), *last = names_function(names, "b");
	if (!names_take_demangled(&names->demanglers[DEMANGLE_GIVEN], text, size))
		assert(strcmp(first->quoted, "\"a\"") == 0);
	json_t *json = json_loads(last->quoted, JSON_DECODE_ANY, NULL);
	assert(json_string_length(json) > 0);
	json_decref(json);
}

static void free_name(void *name)
{
	struct name *self = name;
	if (self->quoted != self->first)
		free(self->quoted);
	free(self);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct name_table names = { .command = "never run" };
	char *text = fuzz_copy(bytes, size);
	as_demangler(&names, text, size);
	as_symbolizer(&names, text, size);
	map_clear(&names.by_hash, free_name);
	buf_free(&names.scratch);
	free((void *)names.demanglers[DEMANGLE_GIVEN].waiting.items);
	buf_free(&names.demanglers[DEMANGLE_GIVEN].tool.question);
	free(text);
	return 0;
}
