#include "extras/kdt-stacks/symbols/symbols.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/path.h"
#include "common/engine/fingerprint.h"
#include "common/ndjson/field.h"

/* The arm64 shared cache is built for this address, and an extracted library keeps its own. */
#define CACHE_BASE UINT64_C(0x180000000)

enum {
	MAX_FOLDER_DEPTH = 64,
	MAX_MISMATCH_MESSAGES = 10,
};

/* A Mach-O file, or an image in a shared cache. */
struct symbol_file {
	struct stored_image image;
	size_t root;                 /* the number of the path that it was found under */
	struct symbol_file *older;   /* the one before it with the same UUID */
	struct system_build *system; /* NULL unless it is a system library */
};

struct folder_walk {
	struct symbols *symbols;
	struct buf path;
	struct macho macho;
	struct map visited; /* folders, so that a link leads to none twice */
	bool found;         /* a Mach-O file, if only one that got a message */
};

static uint64_t uuid_key(const uint8_t *uuid)
{
	return hash_bytes(HASH_START, uuid, UUID_BYTES);
}

static const struct symbol_file *file_named(const struct symbols *self, const char *name)
{
	return map_get(&self->files_by_name, hash_text(HASH_START, name));
}

static struct shared_cache *cache_of(const struct symbol_file *file)
{
	return file->system ? file->system->cache : NULL;
}

static void settle_root(struct symbols *self, const struct symbol_file *file)
{
	self->roots.items[file->root].settled = true;
}

/* Returns NULL, or the fault. */
static const char *open_regular(const char *path, struct file_part *file)
{
	struct stat status = { 0 };
	/* Opening a FIFO would wait for a writer. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return "it is not a regular file";
	*file = (struct file_part){ fopen(path, "rb"), 0, (uint64_t)status.st_size };
	return file->stream ? NULL : strerror(errno);
}

static void warn_unused(const char *path, const char *fault)
{
	symbols_warn("%s is not used: %s", path, fault);
}

/* That of the first `size` bytes of the path in hand. */
static struct system_build *system_at(struct folder_walk *walk, size_t size)
{
	struct system_build *system;
	for (system = walk->symbols->systems; system; system = system->older)
		if (strlen(system->path) == size &&
		    memcmp(system->path, walk->path.data, size) == 0)
			return system;
	system = xmalloc(sizeof *system);
	*system = (struct system_build){ .path = xprintf("%.*s", (int)size, walk->path.data),
		                         .older = walk->symbols->systems };
	walk->symbols->systems = system;
	return system;
}

/* A folder that mirrors a phone is one build. Any other libraries go by the folder they are in. */
static struct system_build *system_of_library(struct folder_walk *walk)
{
	static const char *const marks[] = { "/Symbols/", "/System/Library/", "/usr/lib/" };
	const char *path = walk->path.data, *end = NULL;
	for (size_t i = 0; end == NULL && i < COUNT_OF(marks); i++)
		end = strstr(path, marks[i]);
	return system_at(walk, (size_t)((end ? end : path_last_part(path)) - path));
}

static struct symbol_file *add_image(struct symbols *self, const struct stored_image *image,
                                     struct system_build *system)
{
	struct module *module = map_obtain(&self->modules, uuid_key(image->uuid), sizeof *module);
	struct symbol_file *file = xmalloc(sizeof *file);
	*file = (struct symbol_file){ *image, self->roots.count - 1, module->files, system };
	module->files = file;
	list_last(&self->roots)->settled = false;
	if (system)
		list_add(&system->files, file);
	return file;
}

static void add_slice(struct folder_walk *walk, const struct slice *slice)
{
	struct stored_image image = { .text = slice->text, .path = xstrdup(walk->path.data) };
	bool extracted = slice->text.start >= CACHE_BASE && !slice->is_dsym;
	const char *name = path_last_part(image.path);
	memcpy(image.uuid, slice->uuid, UUID_BYTES);
	struct symbol_file *file =
		add_image(walk->symbols, &image, extracted ? system_of_library(walk) : NULL);
	if (file_named(walk->symbols, name) == NULL)
		map_put(&walk->symbols->files_by_name, hash_text(HASH_START, name), file);
}

static void warn_of_cache(const char *path, const char *suffix, const char *fault)
{
	symbols_warn("%s%s: %s, so some system frames have no names", path, suffix, fault);
}

/* A sub-cache has a header too, and the main file's name before its suffix. */
static bool is_beside_main_file(char *path)
{
	struct stat status;
	bool found = false;
	for (char *dot = (char *)path_last_part(path); !found && (dot = strchr(dot, '.')); dot++) {
		*dot = '\0';
		found = stat(path, &status) == 0 && S_ISREG(status.st_mode);
		*dot = '.';
	}
	return found;
}

/* Returns NULL, or the fault. */
static const char *add_cache(struct folder_walk *walk)
{
	struct system_build *system = system_at(walk, walk->path.size);
	walk->found = true;
	if (system->cache)
		return NULL;
	system->cache = xmalloc(sizeof *system->cache);
	*system->cache = (struct shared_cache){ system->path, open_regular, .warn = warn_of_cache };
	const char *fault = cache_read(system->cache);
	for (size_t i = 0; fault == NULL && i < system->cache->images.count; i++)
		add_image(walk->symbols, &system->cache->images.items[i], system);
	return fault;
}

/* Returns NULL, or the fault. An app is full of pictures, which are none unless `named`. */
static const char *read_headers(struct folder_walk *walk, struct file_part file, bool named)
{
	struct macho *macho = &walk->macho;
	char magic[sizeof CACHE_MAGIC] = "";
	if (part_read(file, 0, magic, strlen(CACHE_MAGIC)) && strcmp(magic, CACHE_MAGIC) == 0) {
		if (!is_beside_main_file(walk->path.data))
			return add_cache(walk);
		return named ? "it is only a part of a shared cache; give its folder" : NULL;
	}
	macho_read(macho, file);
	for (size_t i = 0; i < macho->count; i++)
		add_slice(walk, &macho->slices[i]);
	walk->found |= macho->count > 0;
	return macho->count == 0 && (named || macho->damaged) ? macho->fault : NULL;
}

static void add_file(struct folder_walk *walk, bool named)
{
	struct file_part file = { 0 };
	const char *fault = open_regular(walk->path.data, &file);
	if (file.stream) {
		fault = read_headers(walk, file, named);
		fclose(file.stream);
	}
	if (fault)
		warn_unused(walk->path.data, fault);
	walk->found |= fault != NULL;
}

static int is_entry(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_FOLDER_DEPTH bounds it */
static void add_folder(struct folder_walk *walk, struct stat status, int depth)
{
	struct dirent **entries;
	size_t size = walk->path.size;
	if (!fingerprint_add(&walk->visited,
	                     fingerprint_join((uint64_t)status.st_dev, (uint64_t)status.st_ino)))
		return;
	errno = ELOOP;
	int count = depth > MAX_FOLDER_DEPTH
	                    ? -1
	                    : scandir(walk->path.data, &entries, is_entry, alphasort);
	if (count < 0) {
		symbols_warn("%s is not searched: %s", walk->path.data, strerror(errno));
		return;
	}
	for (int i = 0; i < count; i++) {
		walk->path.size = size;
		buf_printf(&walk->path, "%s%s", walk->path.data[size - 1] == '/' ? "" : "/",
		           entries[i]->d_name);
		free(entries[i]);
		if (stat(walk->path.data, &status) != 0)
			continue;
		if (S_ISDIR(status.st_mode))
			add_folder(walk, status, depth + 1);
		else if (S_ISREG(status.st_mode))
			add_file(walk, false);
	}
	free((void *)entries);
}

static int by_address(const void *first, const void *second)
{
	const struct stored_image *a = &(*(struct symbol_file *const *)first)->image;
	const struct stored_image *b = &(*(struct symbol_file *const *)second)->image;
	return a->text.start != b->text.start ? ORDER(a->text.start, b->text.start)
	                                      : strcmp(a->path, b->path);
}

void symbols_add(struct symbols *symbols, const char *path)
{
	struct stat status;
	/* One that gives no file gets its message here. */
	list_add(&symbols->roots, (struct symbol_root){ path, .settled = true });
	if (stat(path, &status) != 0) {
		complain(STATUS_INPUT, "--symbols %s: %s", path, strerror(errno));
		return;
	}
	struct folder_walk walk = { .symbols = symbols };
	buf_add_text(&walk.path, path);
	if (S_ISDIR(status.st_mode))
		add_folder(&walk, status, 0);
	else
		add_file(&walk, true);
	if (!walk.found)
		symbols_warn("--symbols %s holds no Mach-O file with a UUID", path);
	for (struct system_build *system = symbols->systems; system; system = system->older)
		list_sort(&system->files, by_address);
	buf_free(&walk.path);
	map_clear(&walk.visited, NULL);
}

/* The UUID is checked again, since a build may have replaced the file. */
static const char *read_labels(const struct stored_image *image, struct labels *labels,
                               struct slice *slice)
{
	struct macho macho;
	struct file_part file = { 0 };
	const char *fault = open_regular(image->path, &file);
	if (file.stream == NULL)
		return fault;
	macho_read(&macho, file);
	fault = macho.count ? "it changed after it was first read" : macho.fault;
	for (size_t i = 0; i < macho.count; i++) {
		if (memcmp(macho.slices[i].uuid, image->uuid, UUID_BYTES) == 0) {
			*slice = macho.slices[i];
			fault = labels_read(labels, slice);
			break;
		}
	}
	fclose(file.stream);
	return fault;
}

/* A stripped program knows where functions start and its dSYM what they are called: use all. */
static void load_files(struct symbols *self, struct module *module)
{
	struct labels labels = { 0 };
	struct slice slice = { 0 };
	struct code_sections code = { 0 };
	const char *newest = module->files->image.path;
	for (const struct symbol_file *file = module->files; file; file = file->older) {
		settle_root(self, file);
		if (cache_of(file))
			continue;
		const char *fault = read_labels(&file->image, &labels, &slice);
		if (fault) {
			warn_unused(file->image.path, fault);
			continue;
		}
		code = slice.code;
		module->code = (struct range){ slice.text.start, slice.size };
		module->name = path_last_part(file->image.path);
		if (slice.has_dwarf)
			module->dwarf = (struct dwarf){ file->image.path, .arch = slice.arch };
	}
	module->functions = functions_of(&labels, &code);
	if (module->functions && module->dwarf.path)
		list_add(&self->dwarfs, &module->dwarf);
	else
		module->dwarf.path = NULL;
	if (module->name && module->functions == NULL)
		warn_unused(newest, "it does not say where its functions start");
}

/* For an image that only a shared cache has. */
static void load_cached(struct module *module)
{
	for (struct symbol_file *file = module->files; file && !module->functions;
	     file = file->older) {
		if (cache_of(file) == NULL)
			continue;
		module->functions = cache_functions(cache_of(file), &file->image);
		module->name = path_last_part(file->image.path);
		module->code = file->image.text;
	}
}

struct module *symbols_module(struct symbols *symbols, const uint8_t *uuid)
{
	struct module *module = map_get(&symbols->modules, uuid_key(uuid));
	if (module && !module->is_loaded) {
		module->is_loaded = true;
		load_files(symbols, module);
		load_cached(module);
	}
	return module && module->functions ? module : NULL;
}

/* `name` is that of the image which it does not serve, or NULL for a whole cache. */
static void warn_of_build(const char *path, const char *name, const uint8_t *has,
                          const uint8_t *wanted)
{
	char has_text[UUID_TEXT_CAPACITY], wanted_text[UUID_TEXT_CAPACITY];
	image_uuid_text(has, has_text);
	image_uuid_text(wanted, wanted_text);
	symbols_warn("%s is not used%s%s: it is from another build, with UUID %s where the trace "
	             "has %s",
	             path, name ? " for " : "", name ? name : "", has_text, wanted_text);
}

static struct system_build *cache_with(struct symbols *self, const uint8_t *uuid)
{
	const struct system_build *other = NULL;
	for (struct system_build *system = self->systems; system; system = system->older) {
		if (system->cache == NULL || system->files.count == 0)
			continue;
		if (memcmp(system->cache->uuid, uuid, UUID_BYTES) == 0)
			return system;
		other = system;
	}
	if (other && !self->told_of_cache) {
		self->told_of_cache = true;
		settle_root(self, other->files.items[0]);
		warn_of_build(other->path, NULL, other->cache->uuid, uuid);
	}
	return NULL;
}

/* Sets *tested if an image has been announced in the cache that a folder could have agreed with. */
static struct system_build *agreeing_folder(const struct symbols *self,
                                            const struct image_list *list, bool *tested)
{
	list_foreach(const struct image, image, list) {
		if (!image_list_in_cache(list, image->address))
			continue;
		*tested |= image->path == NULL || file_named(self, path_last_part(image->path));
		struct module *module = map_get(&self->modules, uuid_key(image->uuid));
		uint64_t unslid = image->address - list->cache.address + CACHE_BASE;
		for (struct symbol_file *file = module ? module->files : NULL; file;
		     file = file->older)
			if (file->system && !cache_of(file) && file->image.text.start == unslid)
				return file->system;
	}
	return NULL;
}

/* As Xcode names them: "iPhone12,1 26.4.2 (23E261)", or with no model. Two that fit are none. */
static struct system_build *named_folder(const struct symbols *self, const json_t *device)
{
	const char *build = field_text(device, "build"), *model = field_text(device, "model");
	struct system_build *found = NULL;
	size_t count = 0;
	if (build == NULL)
		return NULL;
	char *word = xprintf("(%s)", build);
	for (struct system_build *system = self->systems; system; system = system->older) {
		const char *name = path_last_part(system->path);
		size_t first = strcspn(name, " ");
		bool same_model =
			model && strlen(model) == first && memcmp(name, model, first) == 0;
		if (!system->cache && strstr(name, word) &&
		    (same_model || !memchr(name, ',', first))) {
			found = system;
			count++;
		}
	}
	free(word);
	return count == 1 ? found : NULL;
}

const struct system_build *symbols_system(struct symbols *symbols, const struct image_list *list,
                                          const json_t *capture)
{
	if (symbols->systems == NULL || list->cache.address == 0)
		return NULL;
	uint64_t key = uuid_key(list->cache.uuid);
	struct system_build *system = map_get(&symbols->systems_by_cache, key);
	bool tested = false;
	if (system)
		return system;
	system = cache_with(symbols, list->cache.uuid);
	if (system == NULL)
		system = agreeing_folder(symbols, list, &tested);
	/* A process with a cache of its own, as a driver has, is not of the folder's. */
	if (system == NULL && !tested && list->has_system_cache)
		system = named_folder(symbols, json_object_get(capture, "device"));
	if (system) {
		map_put(&symbols->systems_by_cache, key, system);
		settle_root(symbols, system->files.items[0]);
	}
	return system;
}

static int compare_address(const void *address, const void *file)
{
	uint64_t wanted = *(const uint64_t *)address;
	struct range text = (*(struct symbol_file *const *)file)->image.text;
	return wanted < text.start ? -1 : !range_holds(text, wanted);
}

bool system_library_at(const struct system_build *system, uint64_t cache_address, uint64_t address,
                       struct image *library)
{
	uint64_t slide = cache_address - (system->cache ? system->cache->base : CACHE_BASE);
	struct symbol_file *const *found =
		bsearch(&(uint64_t){ address - slide }, (const void *)system->files.items,
	                system->files.count, sizeof(struct symbol_file *), compare_address);
	if (found == NULL)
		return false;
	const struct stored_image *image = &(*found)->image;
	/* No folder of this machine is shown. */
	const char *path = system->cache ? image->path : path_last_part(image->path);
	*library = (struct image){ image->text.start + slide, .path = (char *)path };
	memcpy(library->uuid, image->uuid, UUID_BYTES);
	return true;
}

static struct location *location_in(struct name_table *table, const struct functions *functions,
                                    const struct function *function)
{
	const struct name *names[1 + MACHO_MAX_ALIASES];
	const struct function *aliases;
	char scratch[MACHO_MAX_NAME_BYTES + 2];
	size_t count = 0, alias_count = functions_aliases(functions, function, &aliases);
	for (size_t i = 0; i <= alias_count; i++) {
		uint32_t name = i ? aliases[i - 1].name : function->name;
		const char *text = functions_name(functions, name, scratch);
		if (text)
			names[count++] = names_function(table, text);
	}
	return location_new(function->start, names, count);
}

const struct location *symbols_locate(struct symbols *symbols, struct module *module,
                                      uint64_t offset)
{
	struct location *location = map_get(&module->locations, offset);
	if (location)
		return location;
	const struct function *function = functions_find(module->functions, offset);
	if (function == NULL)
		return NULL;
	location = location_in(&symbols->names, module->functions, function);
	map_put(&module->locations, offset, location);
	if (module->dwarf.path)
		list_add(&module->dwarf.questions,
		         (struct line_question){ module->code.start + offset, location });
	return location;
}

void symbols_settle(struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->dwarfs.count; i++)
		names_symbolize(&symbols->names, symbols->dwarfs.items[i]);
	names_demangle(&symbols->names);
}

void symbols_explain(struct symbols *symbols, const char *name, const uint8_t *uuid)
{
	const struct symbol_file *file = file_named(symbols, name);
	if (file == NULL || map_get(&symbols->modules, uuid_key(uuid)) ||
	    symbols->mismatch_count++ >= MAX_MISMATCH_MESSAGES)
		return;
	settle_root(symbols, file);
	warn_of_build(file->image.path, name, file->image.uuid, uuid);
}

void symbols_report_unused(const struct symbols *symbols)
{
	list_foreach(const struct symbol_root, root, &symbols->roots)
		if (!root->settled)
			symbols_warn(
				"--symbols %s is not used: no sampled image has a UUID from it; "
				"is it from another build?",
				root->path);
}
