/* An export of xctrace: whatever it holds, it gives records, with times that JSON can carry. */
#include "kdt-decode/format/format.h"
#include "tests/fuzz/fuzz.h"

static void check(const json_t *record)
{
	assert(field_text(record, "ticks") == NULL && field_text(record, "ns") == NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char *text = memcpy(xcalloc(size + 1, 1), bytes, size);
	struct reader reader = { text, text + size, .ended = true };
	reject_quietly = true;
	read_exports(&(struct input_file){ .reader = &reader });
	assert(reader.at <= reader.end);
	fuzz_take_output(check);
	free(text);
	return 0;
}
