/* A shared cache. The input is its main file, two sub-caches and .symbols, with a mark between. */
#include "extras/kdt-stacks/symbols/macho.h"
#include "tests/fuzz/fuzz.h"

#define MARK "\n--\n"

enum {
	FILE_COUNT = 4
};

static struct buf files[FILE_COUNT];

static const char *open_piece(const char *path, struct file_part *part)
{
	struct buf *file = &files[*path == '\0'       ? 0
	                          : strchr(path, '1') ? 1
	                          : strchr(path, '2') ? 2
	                                              : 3];
	if (file->size == 0)
		return "it is absent";
	*part = (struct file_part){ fmemopen(file->data, file->size, "rb"), 0, file->size };
	return NULL;
}

static void warn(const char *path, const char *suffix, const char *fault)
{
	assert(path && suffix && fault);
}

static void check_name(const struct functions *functions, uint32_t name)
{
	char scratch[MACHO_MAX_NAME_BYTES + 2];
	const char *text = functions_name(functions, name, scratch);
	assert(text == NULL || (*text && strlen(text) < sizeof scratch));
}

static void check_image(struct shared_cache *cache, const struct stored_image *image)
{
	struct functions *functions = cache_functions(cache, image);
	if (functions == NULL)
		return;
	for (uint64_t offset = 0x3f80; offset < 0x4400; offset += 0x80) {
		const struct function *function = functions_find(functions, offset), *aliases;
		if (function == NULL)
			continue;
		assert(function->start <= offset);
		check_name(functions, function->name);
		for (size_t i = functions_aliases(functions, function, &aliases); i-- > 0;)
			check_name(functions, aliases[i].name);
	}
	functions_free(functions);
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
	for (size_t i = 0; readable && i < cache.images.count && i < 8; i++)
		check_image(&cache, &cache.images.items[i]);
	cache_free(&cache);
	for (size_t i = 0; i < FILE_COUNT; i++)
		buf_free(&files[i]);
	return 0;
}
