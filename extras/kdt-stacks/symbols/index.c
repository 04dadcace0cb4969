#include "extras/kdt-stacks/symbols/index.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/buf.h"
#include "common/base/path.h"
#include "common/engine/fingerprint.h"
#include "extras/kdt-stacks/symbols/warning.h"

struct folder_walk {
	struct symbol_index *index;
	size_t root;
	struct buf path;
	struct macho macho;
	struct map visited; /* folders, so that a link leads to none twice */
	bool found;         /* a Mach-O file, if only one that got a message */
};

static uint64_t name_key(const char *name)
{
	return hash_bytes(HASH_START, name, strlen(name));
}

static FILE *open_regular(const char *path, uint64_t *size, const char **fault)
{
	struct stat status = { 0 };
	FILE *file = NULL;
	/* Opening a FIFO would wait for a writer. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		*fault = "it is not a regular file";
	else if ((file = fopen(path, "rb")) == NULL)
		*fault = strerror(errno);
	*size = (uint64_t)status.st_size;
	return file;
}

FILE *index_open(const char *path, struct macho *macho)
{
	uint64_t size;
	macho->count = 0;
	macho->damaged = true;
	FILE *file = open_regular(path, &size, &macho->fault);
	if (file)
		macho_read(macho, file, size);
	return file;
}

/* That of the first `size` bytes of the path in hand. */
static struct system_build *system_at(struct folder_walk *walk, size_t size)
{
	struct system_build *system = walk->index->systems;
	while (system &&
	       (strlen(system->path) != size || memcmp(system->path, walk->path.data, size) != 0))
		system = system->older;
	if (system)
		return system;
	system = xcalloc(1, sizeof *system);
	system->path = memcpy(xcalloc(size + 1, 1), walk->path.data, size);
	system->older = walk->index->systems;
	return walk->index->systems = system;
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

static struct symbol_file *add_symbol_file(struct folder_walk *walk, const uint8_t *uuid,
                                           const char *path, struct range text,
                                           struct system_build *system)
{
	struct symbol_index *index = walk->index;
	uint64_t key = hash_bytes(HASH_START, uuid, UUID_BYTES);
	struct symbol_file *file = xmalloc(sizeof *file + strlen(path) + 1);
	*file = (struct symbol_file){ .root = walk->root,
		                      .older = map_get(&index->by_uuid, key),
		                      .text = text,
		                      .system = system };
	memcpy(file->uuid, uuid, UUID_BYTES);
	memcpy(file->path, path, strlen(path) + 1);
	map_put(&index->by_uuid, key, file);
	index->count++;
	if (system) {
		system->files = xgrow((void *)system->files, &system->capacity, system->count + 1,
		                      sizeof(struct symbol_file *));
		system->files[system->count++] = file;
	}
	return file;
}

static void add_slice(struct folder_walk *walk, const struct slice *slice)
{
	bool extracted = slice->text.start >= CACHE_BASE && !slice->is_dsym;
	struct symbol_file *file = add_symbol_file(walk, slice->uuid, walk->path.data, slice->text,
	                                           extracted ? system_of_library(walk) : NULL);
	if (index_named(walk->index, path_last_part(file->path)) == NULL)
		map_put(&walk->index->by_name, name_key(path_last_part(file->path)), file);
}

static void warn_of_cache(const char *path, const char *fault)
{
	symbols_warn("%s: %s, so some system frames have no names", path, fault);
}

/* A sub-cache has a header too, and the main file's name before its suffix. */
static bool is_beside_main_file(char *path)
{
	struct stat status;
	bool found = false;
	for (char *dot = (char *)path_last_part(path); !found && (dot = strchr(dot, '.')) != NULL;
	     *dot++ = '.') {
		*dot = '\0';
		found = stat(path, &status) == 0 && S_ISREG(status.st_mode);
	}
	return found;
}

static void add_cache(struct folder_walk *walk, bool named)
{
	if (is_beside_main_file(walk->path.data)) {
		if (named)
			symbols_warn("%s is not used: it is only a part of a shared cache; give "
			             "its folder",
			             walk->path.data);
		walk->found |= named;
		return;
	}
	struct system_build *system = system_at(walk, walk->path.size);
	walk->found = true;
	if (system->cache)
		return;
	system->cache = xmalloc(sizeof *system->cache);
	*system->cache = (struct shared_cache){ .path = system->path,
		                                .open = open_regular,
		                                .warn = warn_of_cache };
	const char *fault = cache_read(system->cache);
	if (fault)
		symbols_warn("%s is not used: %s", system->path, fault);
	for (size_t i = 0; fault == NULL && i < system->cache->image_count; i++) {
		const struct cache_image *image = &system->cache->images[i];
		add_symbol_file(walk, image->uuid, image->path, image->text, system)->cached =
			image;
	}
}

/* An app is full of pictures, so only a file that was named by itself must be a Mach-O file. */
static void add_file(struct folder_walk *walk, bool named)
{
	struct macho *macho = &walk->macho;
	char magic[sizeof CACHE_MAGIC] = "";
	FILE *file = index_open(walk->path.data, macho);
	if (file) {
		macho_read_at(file, 0, magic, strlen(CACHE_MAGIC));
		fclose(file);
	}
	if (strcmp(magic, CACHE_MAGIC) == 0) {
		add_cache(walk, named);
		return;
	}
	for (size_t i = 0; i < macho->count; i++)
		add_slice(walk, &macho->slices[i]);
	if (macho->count == 0 && (named || macho->damaged))
		symbols_warn("%s is not used: %s", walk->path.data, macho->fault);
	walk->found |= macho->count || named || macho->damaged;
}

static int by_address(const void *first, const void *second)
{
	const struct symbol_file *a = *(struct symbol_file *const *)first,
				 *b = *(struct symbol_file *const *)second;
	return a->text.start != b->text.start ? (a->text.start < b->text.start ? -1 : 1)
	                                      : strcmp(a->path, b->path);
}

static int compare_address(const void *address, const void *file)
{
	uint64_t wanted = *(const uint64_t *)address;
	struct range text = (*(struct symbol_file *const *)file)->text;
	return wanted < text.start ? -1 : !range_holds(text, wanted);
}

const struct symbol_file *system_library_at(const struct system_build *system, uint64_t address)
{
	struct symbol_file *const *found =
		bsearch(&address, (const void *)system->files, system->count,
	                sizeof(struct symbol_file *), compare_address);
	return found ? *found : NULL;
}

static bool first_visit(struct folder_walk *walk, const struct stat *status)
{
	uint64_t identity[] = { (uint64_t)status->st_dev, (uint64_t)status->st_ino };
	return fingerprint_add(&walk->visited, hash_bytes(HASH_START, identity, sizeof identity));
}

static int is_entry(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): INDEX_MAX_DEPTH bounds it */
static void add_folder(struct folder_walk *walk, int depth)
{
	struct dirent **entries;
	struct stat status;
	size_t size = walk->path.size;
	errno = ELOOP;
	int count = depth > INDEX_MAX_DEPTH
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
		if (S_ISDIR(status.st_mode) && first_visit(walk, &status))
			add_folder(walk, depth + 1);
		else if (S_ISREG(status.st_mode))
			add_file(walk, false);
	}
	free((void *)entries);
}

void index_add(struct symbol_index *index, const char *path, size_t root)
{
	struct stat status;
	if (stat(path, &status) != 0) {
		complain(STATUS_INPUT, "--symbols %s: %s", path, strerror(errno));
		return;
	}
	struct folder_walk walk = { .index = index, .root = root };
	buf_add_text(&walk.path, path);
	if (S_ISDIR(status.st_mode) && first_visit(&walk, &status))
		add_folder(&walk, 0);
	else
		add_file(&walk, true);
	if (!walk.found)
		symbols_warn("--symbols %s holds no Mach-O file with a UUID", path);
	for (struct system_build *system = index->systems; system; system = system->older)
		if (system->count)
			qsort((void *)system->files, system->count, sizeof(struct symbol_file *),
			      by_address);
	buf_free(&walk.path);
	map_clear(&walk.visited, NULL);
}

const struct symbol_file *index_next(const struct symbol_index *index, const uint8_t *uuid,
                                     const struct symbol_file *after)
{
	return after ? after->older
	             : map_get(&index->by_uuid, hash_bytes(HASH_START, uuid, UUID_BYTES));
}

const struct symbol_file *index_named(const struct symbol_index *index, const char *name)
{
	return map_get(&index->by_name, name_key(name));
}
