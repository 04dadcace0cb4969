/* What the fuzz targets share. A target aborts when a promise of the code under test is broken. */
#ifndef KDT_FUZZ_H
#define KDT_FUZZ_H

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "common/ndjson/field.h"
#include "common/schema/parse.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* A copy with nothing around it, so that the sanitizer sees a read outside it. */
static inline void *fuzz_copy(const void *bytes, size_t size)
{
	void *copy = xmalloc(size);
	return size ? memcpy(copy, bytes, size) : copy;
}

/* Asserts that the next stage could read the value, and releases it. NULL is allowed. */
static inline void fuzz_check_json(json_t *stolen)
{
	struct buf text = { 0 };
	json_error_t error;
	json_t *record = json_pack("{so?}", "value", stolen);
	record_format(&text, record);
	json_t *again = parse_object(text.data, text.size, &error);
	assert(again);
	json_decref(again);
	json_decref(record);
	buf_free(&text);
}

/* Asserts that what was written is records, gives each to `check` unless NULL, and drops them. */
static inline void fuzz_take_output(void (*check)(const json_t *record))
{
	const char *line = out_buffer.data, *end = line + out_buffer.used;
	assert(line == end || end[-1] == '\n');
	for (const char *next; line < end; line = next) {
		next = (const char *)memchr(line, '\n', (size_t)(end - line)) + 1;
		json_auto_t *record =
			parse_object(line, (size_t)(next - line), &(json_error_t){ 0 });
		assert(record || line == out_buffer.data); /* a flush may have cut the first */
		if (record && check)
			check(record);
	}
	out_buffer.used = 0;
}

#endif
