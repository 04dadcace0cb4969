/* The files under the --symbols paths: from a UUID and an offset to a function and its lines. */
#ifndef KDT_STACKS_SYMBOLS_H
#define KDT_STACKS_SYMBOLS_H

#include "extras/kdt-stacks/symbols/macho.h"
#include "extras/kdt-stacks/symbols/names.h"

/* The system libraries of one build: a shared cache, or a folder such as one of DeviceSupport. */
struct system_build {
	char *path;
	struct shared_cache *cache;       /* NULL for a folder */
	LIST(struct symbol_file *) files; /* by address */
	struct system_build *older;
};

/* All that the files with one UUID say. Only their headers are read until a sample lies in it. */
struct module {
	struct symbol_file *files; /* the newest */
	bool is_loaded;
	struct functions *functions; /* NULL if no file is usable */
	const char *name;            /* of one of the files */
	struct range code;           /* in the file's own addresses */
	struct dwarf dwarf;
	struct map locations; /* by offset */
};

struct symbol_root {
	const char *path;
	bool settled; /* a file of it was used, or it has had its message */
};

/* All but the settings in `names` start as 0. It lasts until the program ends. */
struct symbols {
	struct name_table names;
	LIST(struct symbol_root) roots;
	struct map modules;       /* by a hash of the UUID */
	struct map files_by_name; /* the first of each name */
	struct system_build *systems;
	struct map systems_by_cache; /* the one that is known to be a cache's, by its UUID */
	LIST(struct dwarf *) dwarfs; /* of the loaded modules */
	size_t mismatch_count;
	bool told_of_cache;
};

/* Indexes one --symbols argument, which it borrows. What cannot be used gets a message. */
void symbols_add(struct symbols *symbols, const char *path);

/* NULL if no usable file has that UUID. */
struct module *symbols_module(struct symbols *symbols, const uint8_t *uuid);

/*
 * The libraries of a process's shared cache, or NULL. A folder has no cache's UUID, so it serves
 * only if an announced image agrees with it, or else its name has the build of the capture's phone.
 */
const struct system_build *symbols_system(struct symbols *symbols, const struct image_list *list,
                                          const json_t *capture);

/* The library that holds an address of a process whose cache is at `cache_address`, if any. */
bool system_library_at(const struct system_build *system, uint64_t cache_address, uint64_t address,
                       struct image *library);

/* NULL if the offset is in no function. Its lines and names are final after symbols_settle. */
const struct location *symbols_locate(struct symbols *symbols, struct module *module,
                                      uint64_t offset);
void symbols_settle(struct symbols *symbols);

/* For an image that has no module: says so if a file of its name is for another build. */
void symbols_explain(struct symbols *symbols, const char *name, const uint8_t *uuid);

/* Names each --symbols argument that served no image. */
void symbols_report_unused(const struct symbols *symbols);

#endif
