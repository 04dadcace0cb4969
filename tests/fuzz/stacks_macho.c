/* Mach-O files: their headers, their three tables, and the functions that come of them. */
#include "extras/kdt-stacks/symbols/macho.h"
#include "tests/fuzz/fuzz.h"

static void check_functions(FILE *file, const struct slice *slice)
{
	struct labels labels = { 0 };
	const char *fault = labels_read(&labels, file, slice);
	struct functions functions = functions_of(&labels, slice);
	assert(fault == NULL || functions.count == 0);
	for (size_t i = 0; i < functions.count; i++) {
		const struct function *function = &functions.items[i];
		uint64_t last = function->range.start + function->range.size - 1;
		assert(last < slice->size);
		assert(functions_find(&functions, function->range.start) == function);
		assert(functions_find(&functions, last) == function);
		assert(!function->symbol || strlen(function->symbol) <= MACHO_MAX_NAME_BYTES);
	}
	functions_free(&functions);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct macho macho;
	if (size == 0)
		return 0;
	void *copy = fuzz_copy(bytes, size);
	FILE *file = fmemopen(copy, size, "rb");
	macho_read(&macho, file, size);
	assert(macho.count ? !macho.damaged : macho.fault != NULL);
	for (size_t i = 0; i < macho.count; i++)
		check_functions(file, &macho.slices[i]);
	fclose(file);
	free(copy);
	return 0;
}
