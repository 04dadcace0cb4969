/* Which files under the --symbols paths hold which UUIDs. Only their headers are read. */
#ifndef KDT_STACKS_INDEX_H
#define KDT_STACKS_INDEX_H

#include "common/base/map.h"
#include "extras/kdt-stacks/symbols/macho.h"

enum {
	INDEX_MAX_DEPTH = 64
};

struct symbol_file {
	uint8_t uuid[UUID_BYTES];
	size_t root;               /* the number of the path that it was found under */
	struct symbol_file *older; /* the one before it with the same hash of its UUID */
	char path[];
};

/* { 0 } is an empty index. */
struct symbol_index {
	struct map by_uuid;
	struct map by_name; /* the first file of each name, for messages alone */
	size_t count;
};

/* Adds a file, or all that is under a folder. What cannot be used gets a message. */
void index_add(struct symbol_index *index, const char *path, size_t root);

/* The files with that UUID, one after another: `after` is NULL at first. */
const struct symbol_file *index_next(const struct symbol_index *index, const uint8_t *uuid,
                                     const struct symbol_file *after);

const struct symbol_file *index_named(const struct symbol_index *index, const char *name);

/* Opens a regular file and reads its headers. NULL, with `fault` set, if it cannot be opened. */
FILE *index_open(const char *path, struct macho *macho);

void index_free(struct symbol_index *index);

#endif
