/* Which files under the --symbols paths hold which UUIDs. Only their headers are read. */
#ifndef KDT_STACKS_INDEX_H
#define KDT_STACKS_INDEX_H

#include "common/base/map.h"
#include "extras/kdt-stacks/symbols/cache.h"

enum {
	INDEX_MAX_DEPTH = 64
};

/* The arm64 shared cache is built for this address, and an extracted library keeps its own. */
#define CACHE_BASE UINT64_C(0x180000000)

/* The system libraries of one build: a shared cache, or a folder such as one of DeviceSupport. */
struct system_build {
	char *path;
	struct shared_cache *cache; /* NULL for a folder */
	struct symbol_file **files; /* by address */
	size_t count, capacity;
	struct system_build *older;
};

/* A Mach-O file, or an image in a shared cache. */
struct symbol_file {
	uint8_t uuid[UUID_BYTES];
	size_t root;                      /* the number of the path that it was found under */
	struct symbol_file *older;        /* the one before it with the same UUID */
	struct range text;                /* unslid */
	struct system_build *system;      /* NULL unless it is a system library */
	const struct cache_image *cached; /* NULL for a file of its own */
	char path[];
};

/* { 0 } is an empty index. */
struct symbol_index {
	struct map by_uuid;
	struct map by_name; /* the first file of each name, for messages alone */
	size_t count;
	struct system_build *systems;
};

/* Adds a file, or all that is under a folder. What cannot be used gets a message. */
void index_add(struct symbol_index *index, const char *path, size_t root);

/* The files with that UUID, one after another: `after` is NULL at first. */
const struct symbol_file *index_next(const struct symbol_index *index, const uint8_t *uuid,
                                     const struct symbol_file *after);

const struct symbol_file *index_named(const struct symbol_index *index, const char *name);

/* The library whose __TEXT holds that unslid address, or NULL. */
const struct symbol_file *system_library_at(const struct system_build *system, uint64_t address);

/* Opens a regular file and reads its headers. NULL, with `fault` set, if it cannot be opened. */
FILE *index_open(const char *path, struct macho *macho);

#endif
