/* Mach-O files: their headers, their three tables, and the functions that come of them. */
#include "extras/kdt-stacks/symbols/macho.h"
#include "tests/fuzz/fuzz.h"

static void check_functions(const struct slice *slice)
{
	struct labels labels = { 0 };
	const char *fault = labels_read(&labels, slice);
	struct functions *functions = functions_of(&labels, &slice->code);
	if (functions == NULL)
		return;
	assert(fault == NULL);
	list_foreach(const struct function, function, &functions->list) {
		const char *name = functions_name(functions, function->name, NULL);
		assert(function->start < slice->size);
		assert(function == functions->list.items || function[-1].start < function->start);
		assert(functions_find(functions, function->start) == function);
		assert(!name || strlen(name) <= MACHO_MAX_NAME_BYTES);
	}
	assert(functions_find(functions, slice->size) == NULL);
	functions_free(functions);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct macho macho;
	if (size == 0)
		return 0;
	void *copy = fuzz_copy(bytes, size);
	FILE *file = fmemopen(copy, size, "rb");
	macho_read(&macho, (struct file_part){ file, 0, size });
	assert(macho.count ? !macho.damaged : macho.fault != NULL);
	for (size_t i = 0; i < macho.count; i++)
		check_functions(&macho.slices[i]);
	fclose(file);
	free(copy);
	return 0;
}
