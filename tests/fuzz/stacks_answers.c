/* What llvm-symbolizer and a demangler may answer. */
#include "common/ndjson/scan.h"
#include "extras/kdt-stacks/symbols/names.h"
#include "extras/kdt-stacks/symbols/symbolizer.h"
#include "tests/fuzz/fuzz.h"

static void as_symbolizer(const char *text, size_t size)
{
	struct symbolizer_calls calls;
	char *line = calloc(1, size + 1 + SCAN_SLACK);
	text = memcpy(line, text, size);
	enum symbolizer_answer answer = symbolizer_parse(&calls, 0x4008, text, size);
	assert(answer == ANSWER_CALLS || calls.count == 0);
	for (size_t i = 0; i < calls.count; i++)
		assert(calls.items[i].file ? *calls.items[i].file : calls.items[i].line == 0);
	json_decref(calls.json);
	free(line);
}

static void as_demangler(const char *text, size_t size)
{
	struct name_table names = { .demangler = "never run" };
	const struct name *first = names_function(&names, "a"), *last = names_function(&names, "b");
	if (!names_take_answer(&names.queues[DEMANGLE_GIVEN], text, size))
		assert(strcmp(first->quoted, "\"a\"") == 0);
	json_t *json = json_loads(last->quoted, JSON_DECODE_ANY, NULL);
	assert(json_string_length(json) > 0);
	json_decref(json);
	names_free(&names);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char *text = fuzz_copy(bytes, size);
	as_symbolizer(text, size);
	as_demangler(text, size);
	free(text);
	return 0;
}
