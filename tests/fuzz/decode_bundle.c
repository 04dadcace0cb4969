/* A bundle of one run and one store. The input is its files as they are read, with a mark between.
 */
#include "kdt-decode/instruments/bundle.h"
#include "tests/fuzz/fuzz.h"

#define MARK "\n--\n"

struct unread_files {
	const uint8_t *at, *end;
};

static const char *next_file(const void *context, const char *path, size_t limit, struct buf *to)
{
	struct unread_files *files = (void *)context;
	const uint8_t *start = files->at;
	size_t size = 0, left = (size_t)(files->end - start);
	(void)path, (void)limit;
	if (left == 0)
		return bundle_absent;
	while (size < left &&
	       (left - size < strlen(MARK) || memcmp(start + size, MARK, strlen(MARK)) != 0))
		size++;
	files->at += size < left ? size + strlen(MARK) : size;
	*to = (struct buf){ fuzz_copy(start, size), size, size };
	return NULL;
}

static const char *list_one(const void *context, const char *path, json_t *names)
{
	(void)context, (void)path;
	json_array_append_new(names, json_string("run1"));
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct unread_files files = { bytes, bytes + size };
	bundle_decode(&(struct bundle){ &files, next_file, .list = list_one },
	              &(struct writer){ 0 });
	fuzz_take_output(NULL);
	return 0;
}
