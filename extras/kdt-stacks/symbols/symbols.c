#include "extras/kdt-stacks/symbols/symbols.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "extras/kdt-stacks/symbols/warning.h"

enum {
	MAX_MISMATCH_MESSAGES = 10
};

void symbols_add(struct symbols *symbols, const char *path)
{
	size_t before = symbols->index.count;
	index_add(&symbols->index, path, symbols->root_count);
	symbols->roots = xgrow(symbols->roots, &symbols->root_capacity, symbols->root_count + 1,
	                       sizeof *symbols->roots);
	symbols->roots[symbols->root_count++] =
		(struct symbol_root){ path, .settled = symbols->index.count == before };
}

/* The UUID is checked again, since a build may have replaced the file. */
static const char *read_file(const struct symbol_file *file, struct labels *labels,
                             struct slice *slice)
{
	struct macho macho;
	FILE *stream = index_open(file->path, &macho);
	const char *fault = macho.count ? "it changed after it was first read" : macho.fault;
	for (size_t i = 0; i < macho.count; i++) {
		if (memcmp(macho.slices[i].uuid, file->uuid, UUID_BYTES) == 0) {
			*slice = macho.slices[i];
			fault = labels_read(labels, stream, slice);
			break;
		}
	}
	if (stream)
		fclose(stream);
	return fault;
}

/* A stripped program knows where functions start and its dSYM what they are called: use all. */
static struct module *load(struct symbols *self, const struct symbol_file *first)
{
	struct module *module = xcalloc(1, sizeof *module);
	struct labels labels = { 0 };
	struct slice slice = { 0 }, layout = { 0 };
	for (const struct symbol_file *file = first; file;
	     file = index_next(&self->index, first->uuid, file)) {
		const char *fault = read_file(file, &labels, &slice);
		self->roots[file->root].settled = true;
		if (fault) {
			symbols_warn("%s is not used: %s", file->path, fault);
			continue;
		}
		layout = slice;
		module->name = path_last_part(file->path);
		if (slice.has_dwarf)
			module->dwarf = (struct dwarf){ .path = file->path, .arch = slice.arch };
	}
	module->text_address = layout.text.start;
	module->text_size = layout.size;
	module->functions = functions_of(&labels, &layout);
	if (module->name && module->functions.count == 0)
		symbols_warn("%s is not used: it does not say where its functions start",
		             first->path);
	return module;
}

struct module *symbols_module(struct symbols *symbols, const uint8_t *uuid)
{
	const struct symbol_file *first = index_next(&symbols->index, uuid, NULL);
	if (first == NULL)
		return NULL;
	struct module *module = map_get(&symbols->modules, (uintptr_t)first);
	if (module == NULL) {
		module = load(symbols, first);
		map_put(&symbols->modules, (uintptr_t)first, module);
	}
	return module->functions.count ? module : NULL;
}

static struct location *new_location(struct symbols *self, struct module *module,
                                     const struct function *function,
                                     const struct symbolizer_calls *calls)
{
	size_t count = calls->count ? calls->count : 1;
	struct location *location =
		xcalloc(1, sizeof *location + count * sizeof(struct site) +
	                           function->alias_count * sizeof(struct name *));
	location->start = function->range.start;
	location->count = count;
	for (size_t i = 0; i < calls->count; i++) {
		const struct symbolizer_call *call = &calls->items[i];
		struct site *site = &location->sites[i];
		if (call->function && i < count - 1)
			site->function = names_function(&self->names, call->function);
		site->file = call->file ? names_file(&self->names, call->file) : NULL;
		site->line = call->line;
	}
	/* The symbolizer names an address after the nearest symbol, so its name is not used. */
	if (function->symbol)
		location->sites[count - 1].function =
			names_function(&self->names, function->symbol);
	const struct name **aliases = (void *)(location->sites + count);
	for (size_t i = 0; i < function->alias_count; i++)
		aliases[i] = names_function(&self->names,
		                            module->functions.aliases[function->first_alias + i]);
	location->aliases = aliases;
	location->alias_count = function->alias_count;
	return location;
}

const struct location *symbols_locate(struct symbols *symbols, struct module *module,
                                      uint64_t offset)
{
	struct location *location = map_get(&module->locations, offset);
	if (location)
		return location;
	const struct function *function = functions_find(&module->functions, offset);
	if (function == NULL)
		return NULL;
	struct symbolizer_calls calls;
	symbolizer_ask(&symbols->symbolizer, &module->dwarf, module->text_address + offset,
	               symbols->timeout_seconds, &calls);
	location = new_location(symbols, module, function, &calls);
	json_decref(calls.json);
	map_put(&module->locations, offset, location);
	return location;
}

void symbols_demangle(struct symbols *symbols)
{
	names_demangle(&symbols->names, symbols->timeout_seconds);
}

void symbols_explain(struct symbols *symbols, const char *name, const uint8_t *uuid)
{
	char has[UUID_TEXT_CAPACITY], wanted[UUID_TEXT_CAPACITY];
	const struct symbol_file *file = index_named(&symbols->index, name);
	if (file == NULL || index_next(&symbols->index, uuid, NULL) ||
	    symbols->mismatch_count++ >= MAX_MISMATCH_MESSAGES)
		return;
	image_uuid_text(file->uuid, has);
	image_uuid_text(uuid, wanted);
	symbols->roots[file->root].settled = true;
	symbols_warn(
		"%s is not used for %s: it is from another build, with UUID %s where the trace "
		"has %s",
		file->path, name, has, wanted);
}

void symbols_report_unused(const struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->root_count; i++)
		if (!symbols->roots[i].settled)
			symbols_warn(
				"--symbols %s is not used: no sampled image has a UUID from it; "
				"is it from another build?",
				symbols->roots[i].path);
}

static void free_module(void *module)
{
	struct module *self = module;
	functions_free(&self->functions);
	dwarf_close(&self->dwarf);
	map_clear(&self->locations, free);
	free(self);
}

void symbols_free(struct symbols *symbols)
{
	symbolizer_stop(&symbols->symbolizer);
	map_clear(&symbols->modules, free_module);
	names_free(&symbols->names);
	index_free(&symbols->index);
	free(symbols->roots);
}
