/* A shared cache. The input is its main file, two sub-caches and .symbols, with a mark between. */
#include "extras/kdt-stacks/symbols/cache.h"
#include "tests/fuzz/fuzz.h"

#define MARK "\n--\n"

enum {
	FILE_COUNT = 4
};

static struct buf files[FILE_COUNT];

static FILE *open_piece(const char *path, uint64_t *size, const char **fault)
{
	struct buf *file = &files[*path == '\0'       ? 0
	                          : strchr(path, '1') ? 1
	                          : strchr(path, '2') ? 2
	                                              : 3];
	*size = file->size;
	*fault = "it is absent";
	return file->size ? fmemopen(file->data, file->size, "rb") : NULL;
}

static void warn(const char *path, const char *fault)
{
	assert(path && fault);
}

static void check_image(struct shared_cache *cache, const struct cache_image *image)
{
	struct cached_functions *functions = cache_functions(cache, image);
	for (uint64_t offset = 0x3f80, start; functions && offset < 0x4400; offset += 0x80) {
		struct buf names = { 0 };
		if (cached_function_at(functions, offset, &start, &names))
			assert(start <= offset &&
			       (names.size == 0 || names.data[names.size - 1] == '\0'));
		buf_free(&names);
	}
	cached_functions_free(functions);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct shared_cache cache = { .path = "", .open = open_piece, .warn = warn };
	for (size_t i = 0, start = 0, end = 0; i < FILE_COUNT && start < size;
	     i++, start = end += strlen(MARK)) {
		while (end < size && (size - end < strlen(MARK) || bytes[end] != '\n' ||
		                      memcmp(bytes + end, MARK, strlen(MARK)) != 0))
			end++;
		buf_add(&files[i], bytes + start, end - start);
	}
	bool readable = cache_read(&cache) == NULL;
	for (size_t i = 0; readable && i < cache.image_count && i < 8; i++)
		check_image(&cache, &cache.images[i]);
	cache_free(&cache);
	for (size_t i = 0; i < FILE_COUNT; i++)
		buf_free(&files[i]);
	return 0;
}
