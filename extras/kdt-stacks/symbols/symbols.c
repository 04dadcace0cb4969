#include "extras/kdt-stacks/symbols/symbols.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/ndjson/field.h"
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

static void load_cached(struct symbols *self, struct module *module,
                        const struct symbol_file *first)
{
	for (const struct symbol_file *file = first; file && module->cached == NULL;
	     file = index_next(&self->index, first->uuid, file)) {
		if (file->cached == NULL)
			continue;
		module->cached = cache_functions(file->system->cache, file->cached);
		module->name = path_last_part(file->path);
		module->text_size = file->text.size;
	}
}

/* A stripped program knows where functions start and its dSYM what they are called: use all. */
static struct module *load(struct symbols *self, const struct symbol_file *first)
{
	struct module *module = xcalloc(1, sizeof *module);
	struct labels labels = { 0 };
	struct slice slice = { 0 }, layout = { 0 };
	for (const struct symbol_file *file = first; file;
	     file = index_next(&self->index, first->uuid, file)) {
		self->roots[file->root].settled = true;
		if (file->cached)
			continue;
		const char *fault = read_file(file, &labels, &slice);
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
	if (module->functions.count == 0)
		load_cached(self, module, first);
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
	return module->functions.count || module->cached ? module : NULL;
}

/* Sets *tested if any image has been announced in the cache. */
static const struct system_build *agreeing_folder(const struct symbols *self,
                                                  const struct image_list *list, bool *tested)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct image *image = &list->items[i];
		if (!image_list_in_cache(list, image->address))
			continue;
		*tested |= image->path == NULL ||
		           index_named(&self->index, path_last_part(image->path));
		for (const struct symbol_file *file = NULL;
		     (file = index_next(&self->index, image->uuid, file)) != NULL;)
			if (file->system && !file->cached &&
			    file->text.start - CACHE_BASE == image->address - list->cache.address)
				return file->system;
	}
	return NULL;
}

/* As Xcode names them: "iPhone12,1 26.4.2 (23E261)", or with no model. Two that fit are none. */
static const struct system_build *named_folder(const struct symbols *self, const json_t *device)
{
	const char *build = field_text(device, "build"), *model = field_text(device, "model");
	const struct system_build *found = NULL;
	struct buf word = { 0 };
	size_t count = 0;
	buf_printf(&word, "(%s)", build ? build : "");
	for (const struct system_build *system = self->index.systems; build && system;
	     system = system->older) {
		const char *name = path_last_part(system->path);
		size_t first = strcspn(name, " ");
		bool other_model =
			memchr(name, ',', first) && (model == NULL || strlen(model) != first ||
		                                     memcmp(name, model, first) != 0);
		if (system->cache == NULL && strstr(name, word.data) && !other_model &&
		    count++ == 0)
			found = system;
	}
	buf_free(&word);
	return count == 1 ? found : NULL;
}

static const struct system_build *cache_with(struct symbols *self, const uint8_t *uuid)
{
	char has[UUID_TEXT_CAPACITY], wanted[UUID_TEXT_CAPACITY];
	const struct system_build *other = NULL;
	for (const struct system_build *system = self->index.systems; system;
	     system = system->older) {
		if (system->cache == NULL || system->count == 0)
			continue;
		if (memcmp(system->cache->uuid, uuid, UUID_BYTES) == 0)
			return system;
		other = system;
	}
	if (other == NULL || self->told_of_cache)
		return NULL;
	self->told_of_cache = self->roots[other->files[0]->root].settled = true;
	image_uuid_text(other->cache->uuid, has);
	image_uuid_text(uuid, wanted);
	symbols_warn(
		"%s is not used: it is from another build, with UUID %s where the trace has %s",
		other->path, has, wanted);
	return NULL;
}

const struct system_build *symbols_system(struct symbols *symbols, const struct image_list *list,
                                          const json_t *device)
{
	if (symbols->index.systems == NULL || list->cache.address == 0)
		return NULL;
	uint64_t key = hash_bytes(HASH_START, list->cache.uuid, UUID_BYTES);
	const struct system_build *system = map_get(&symbols->systems, key);
	bool tested = false;
	if (system)
		return system;
	system = cache_with(symbols, list->cache.uuid);
	system = system ? system : agreeing_folder(symbols, list, &tested);
	/* A process with a cache of its own, as a driver has, is not of the folder's. */
	system = system || tested || !list->has_system_cache ? system
	                                                     : named_folder(symbols, device);
	if (system) {
		map_put(&symbols->systems, key, (void *)system);
		symbols->roots[system->files[0]->root].settled = true;
	}
	return system;
}

bool module_function_start(const struct module *module, uint64_t offset, uint64_t *start)
{
	if (module->cached)
		return cached_function_at(module->cached, offset, start, NULL);
	const struct function *function = functions_find(&module->functions, offset);
	*start = function ? function->range.start : 0;
	return function != NULL;
}

static struct location *new_location(struct symbols *self, const struct function *function,
                                     const char *const *all_aliases)
{
	struct location *location =
		xcalloc(1, sizeof *location + function->alias_count * sizeof(struct name *));
	const struct name **aliases = (void *)(location + 1);
	*location = (struct location){ function->range.start, aliases, function->alias_count,
		                       .count = 1, .sites = &location->own };
	if (function->symbol)
		location->own.function = names_function(&self->names, function->symbol);
	for (size_t i = 0; i < function->alias_count; i++)
		aliases[i] = names_function(&self->names, all_aliases[function->first_alias + i]);
	return location;
}

/* The symbolizer names an address after the nearest symbol, so its outermost name is not used. */
static void add_lines(void *name_table, void *subject, const struct symbolizer_calls *calls)
{
	struct location *location = subject;
	const struct name *function = location->own.function;
	location->count = calls->count;
	if (calls->count > 1)
		location->sites = xcalloc(calls->count, sizeof *location->sites);
	for (size_t i = 0; i < calls->count; i++) {
		const struct symbolizer_call *call = &calls->items[i];
		location->sites[i] = (struct source_line){
			i + 1 == calls->count ? function
			: call->function      ? names_function(name_table, call->function)
					      : NULL,
			call->file ? names_file(name_table, call->file) : NULL,
			call->line,
		};
	}
}

static struct location *locate_in_cache(struct symbols *self, const struct module *module,
                                        uint64_t offset)
{
	struct function function = { 0 };
	struct buf names = { 0 };
	const char *aliases[MACHO_MAX_ALIASES];
	if (!cached_function_at(module->cached, offset, &function.range.start, &names))
		return NULL;
	function.symbol = names.data;
	for (size_t at = names.size ? strlen(names.data) + 1 : 0; at < names.size;
	     at += strlen(names.data + at) + 1)
		aliases[function.alias_count++] = names.data + at;
	struct location *location = new_location(self, &function, aliases);
	buf_free(&names);
	return location;
}

static struct location *locate_in_file(struct symbols *self, struct module *module, uint64_t offset)
{
	const struct function *function = functions_find(&module->functions, offset);
	if (function == NULL)
		return NULL;
	struct location *location = new_location(self, function, module->functions.aliases);
	if (module->dwarf.path == NULL)
		return location;
	module->questions = xgrow(module->questions, &module->question_capacity,
	                          module->question_count + 1, sizeof *module->questions);
	module->questions[module->question_count++] =
		(struct symbolizer_question){ module->text_address + offset, location };
	return location;
}

const struct location *symbols_locate(struct symbols *symbols, struct module *module,
                                      uint64_t offset)
{
	struct location *location = map_get(&module->locations, offset);
	if (location)
		return location;
	location = module->cached ? locate_in_cache(symbols, module, offset)
	                          : locate_in_file(symbols, module, offset);
	if (location)
		map_put(&module->locations, offset, location);
	return location;
}

void symbols_settle(struct symbols *symbols)
{
	map_foreach(&symbols->modules, slot) {
		struct module *module = slot->value;
		symbolizer_ask(&symbols->symbolizer, &module->dwarf, module->questions,
		               module->question_count, symbols->timeout_seconds, add_lines,
		               &symbols->names);
		module->question_count = 0;
	}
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
