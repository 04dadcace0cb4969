/*
 * A dyld shared cache as it is copied from a phone: a main file, its sub-caches and its .symbols.
 * It has gigabytes, so only an image's own tables are read, and a name only when it is asked for.
 */
#ifndef KDT_STACKS_CACHE_H
#define KDT_STACKS_CACHE_H

#include "extras/kdt-stacks/symbols/macho.h"

#define CACHE_MAGIC "dyld_v1 "

enum {
	CACHE_MAX_FILES = 256,
	CACHE_MAX_MAPPINGS = 64, /* of one file */
	CACHE_MAX_IMAGES = 65536,
	CACHE_MAX_SYMBOLS = 1 << 22, /* of one image; and its functions */
	CACHE_MAX_PATH_BYTES = 1024,
};

struct cache_image {
	uint8_t uuid[UUID_BYTES];
	struct range text; /* unslid */
	char *path;
};

/* Set the first three; the rest starts as 0. */
struct shared_cache {
	const char *path; /* of the main file */
	/* Opens a regular file, and gives its size. NULL, with *fault, if it cannot. */
	FILE *(*open)(const char *path, uint64_t *size, const char **fault);
	/* Tells of a file that cannot be used, or not for all images. Called once for each. */
	void (*warn)(const char *path, const char *fault);

	uint8_t uuid[UUID_BYTES];
	uint64_t base; /* unslid */
	struct cache_image *images;
	size_t image_count;

	struct cache_file *files; /* the main one first; NULL until an image is read */
	size_t file_count;
	struct local_symbols *locals; /* NULL if it has none */
};

/* Reads the main file's table of images. Returns NULL, or the fault. */
const char *cache_read(struct shared_cache *cache);

/* The functions of one image. NULL if they cannot be read, of which it has warned. */
struct cached_functions *cache_functions(struct shared_cache *cache,
                                         const struct cache_image *image);

/*
 * The start of the function that holds an offset; false if none does. Unless `names` is NULL, the
 * function's names are added to it, each with its NUL, and exported ones first.
 */
bool cached_function_at(const struct cached_functions *functions, uint64_t offset, uint64_t *start,
                        struct buf *names);

void cached_functions_free(struct cached_functions *functions);
void cache_free(struct shared_cache *cache);

#endif
