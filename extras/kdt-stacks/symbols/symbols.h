/* From a UUID and an offset to a function, its inlined calls and their lines. */
#ifndef KDT_STACKS_SYMBOLS_H
#define KDT_STACKS_SYMBOLS_H

#include "extras/kdt-stacks/symbols/index.h"
#include "extras/kdt-stacks/symbols/macho.h"
#include "extras/kdt-stacks/symbols/names.h"
#include "extras/kdt-stacks/symbols/symbolizer.h"

#define SYMBOLS_TIMEOUT_SECONDS 20

/* All that the files with one UUID say. */
struct module {
	const char *name;   /* of one of those files */
	uint64_t text_size; /* the image's code ends here */
	struct functions functions;
	struct cached_functions *cached; /* in their place, if only a shared cache has it */

	uint64_t text_address;
	struct dwarf dwarf;
	struct symbolizer_question *questions; /* about the locations that lack their lines */
	size_t question_count, question_capacity;
	struct map locations; /* by offset */
};

/* One place in a function: its inlined calls, innermost first, and then the function itself. */
struct location {
	uint64_t start;                    /* the function's offset */
	const struct name *const *aliases; /* other names of the function */
	size_t alias_count, count;
	struct source_line {
		const struct name *function, *file; /* NULL if unknown */
		uint32_t line;                      /* 0 if unknown */
	} * sites, own; /* `own` is the only one, unless calls were inlined */
};

/* { .timeout_seconds } has no files and no demangler. It lasts until the program ends. */
struct symbols {
	double timeout_seconds; /* for each answer of the symbolizer, and each run of the demangler
	                         */
	struct name_table names;
	struct symbol_index index;
	struct symbolizer symbolizer;
	struct map modules; /* by the address of their first file in the index */
	struct map
		systems; /* the one that is known to be a shared cache's, by a hash of its UUID */
	bool told_of_cache;
	struct symbol_root {
		const char *path;
		bool settled; /* a file of it was used, or it has had its message */
	} * roots;
	size_t root_count, root_capacity, mismatch_count;
};

/* Indexes one --symbols argument, which it borrows. */
void symbols_add(struct symbols *symbols, const char *path);

/* Loads it at the first call. NULL if no usable file has that UUID. */
struct module *symbols_module(struct symbols *symbols, const uint8_t *uuid);

/*
 * The libraries of a process's shared cache, or NULL. A folder has no cache's UUID, so it serves
 * only if an announced image agrees with it, or else its name has the build of `device`.
 */
const struct system_build *symbols_system(struct symbols *symbols, const struct image_list *list,
                                          const json_t *device);

/* False if the offset is in no function. */
bool module_function_start(const struct module *module, uint64_t offset, uint64_t *start);

/* NULL if the offset is in no function. Its calls, lines and names are final after symbols_settle.
 */
const struct location *symbols_locate(struct symbols *symbols, struct module *module,
                                      uint64_t offset);
void symbols_settle(struct symbols *symbols);

/* For an image that has no module: says so if a file of its name is for another build. */
void symbols_explain(struct symbols *symbols, const char *name, const uint8_t *uuid);

/* Names each --symbols argument that served no image. */
void symbols_report_unused(const struct symbols *symbols);

#endif
