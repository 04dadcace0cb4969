/* Allocation that cannot fail: out of memory is a message and exit 3. */
#ifndef KDT_ALLOC_H
#define KDT_ALLOC_H

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *xmemalign(size_t alignment, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *s) __attribute__((returns_nonnull));

/* Returns `items` with room for at least `count` elements, and keeps *capacity true. */
void *xgrow(void *items, size_t *capacity, size_t count, size_t size)
	__attribute__((returns_nonnull));

/* As json_auto_t, for a pointer from malloc or a struct that begins with one, such as a LIST. */
#define AUTO_FREE __attribute__((cleanup(free_variable)))

static inline void free_variable(const void *variable)
{
	void *pointer;
	memcpy((void *)&pointer, variable, sizeof pointer);
	free(pointer);
}

#endif
