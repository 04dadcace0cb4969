#include "extras/kdt-stacks/symbols/index.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/buf.h"
#include "common/base/path.h"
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

FILE *index_open(const char *path, struct macho *macho)
{
	struct stat status;
	FILE *file = NULL;
	macho->count = 0;
	macho->damaged = true;
	/* Opening a FIFO would wait for a writer. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		macho->fault = "it is not a regular file";
	else if ((file = fopen(path, "rb")) == NULL)
		macho->fault = strerror(errno);
	else
		macho_read(macho, file, (uint64_t)status.st_size);
	return file;
}

static void add_slice(struct folder_walk *walk, const struct slice *slice)
{
	struct symbol_index *index = walk->index;
	uint64_t key = hash_bytes(HASH_START, slice->uuid, UUID_BYTES);
	struct symbol_file *file = xmalloc(sizeof *file + walk->path.size + 1);
	memcpy(file->uuid, slice->uuid, UUID_BYTES);
	memcpy(file->path, walk->path.data, walk->path.size + 1);
	file->root = walk->root;
	file->older = map_get(&index->by_uuid, key);
	map_put(&index->by_uuid, key, file);
	if (index_named(index, path_last_part(file->path)) == NULL)
		map_put(&index->by_name, name_key(path_last_part(file->path)), file);
	index->count++;
}

/* An app is full of pictures, so only a file that was named by itself must be a Mach-O file. */
static void add_file(struct folder_walk *walk, bool named)
{
	struct macho *macho = &walk->macho;
	FILE *file = index_open(walk->path.data, macho);
	if (file)
		fclose(file);
	for (size_t i = 0; i < macho->count; i++)
		add_slice(walk, &macho->slices[i]);
	if (macho->count == 0 && (named || macho->damaged))
		symbols_warn("%s is not used: %s", walk->path.data, macho->fault);
	walk->found |= macho->count || named || macho->damaged;
}

static bool first_visit(struct folder_walk *walk, const struct stat *status)
{
	uint64_t identity[] = { (uint64_t)status->st_dev, (uint64_t)status->st_ino };
	uint64_t key = hash_bytes(HASH_START, identity, sizeof identity);
	if (map_get(&walk->visited, key))
		return false;
	map_put(&walk->visited, key, walk);
	return true;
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
	buf_free(&walk.path);
	map_clear(&walk.visited, NULL);
}

const struct symbol_file *index_next(const struct symbol_index *index, const uint8_t *uuid,
                                     const struct symbol_file *after)
{
	const struct symbol_file *file =
		after ? after->older
		      : map_get(&index->by_uuid, hash_bytes(HASH_START, uuid, UUID_BYTES));
	while (file && memcmp(file->uuid, uuid, UUID_BYTES) != 0)
		file = file->older;
	return file;
}

const struct symbol_file *index_named(const struct symbol_index *index, const char *name)
{
	const struct symbol_file *file = map_get(&index->by_name, name_key(name));
	return file && strcmp(path_last_part(file->path), name) == 0 ? file : NULL;
}

static void free_files(void *newest)
{
	for (struct symbol_file *file = newest, *older; file; file = older) {
		older = file->older;
		free(file);
	}
}

void index_free(struct symbol_index *index)
{
	map_clear(&index->by_uuid, free_files);
	map_clear(&index->by_name, NULL);
}
