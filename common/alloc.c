#include "common/alloc.h"

#include <stdint.h>
#include <string.h>

#include "common/out.h"
#include "common/status.h"

static void *checked(void *memory)
{
	if (memory == NULL) {
		complain(STATUS_INPUT, "out of memory; the rest of the input was not read");
		exit(out_finish());
	}
	return memory;
}

void *xmalloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size));
}

void *xrealloc(void *old, size_t count, size_t size)
{
	return checked(count > SIZE_MAX / size ? NULL : realloc(old, (count ? count : 1) * size));
}

char *xstrdup(const char *s)
{
	return checked(strdup(s));
}

void *xgrow(void *items, size_t *room, size_t count, size_t size)
{
	if (items && count <= *room)
		return items;
	size_t more = *room + *room / 2 + 4;
	*room = more > count ? more : count;
	return xrealloc(items, *room, size);
}
