/* Memory that is freed all at once. { 0 } is an empty pool. */
#ifndef KDT_DECODE_UNPACK_POOL_H
#define KDT_DECODE_UNPACK_POOL_H

#include <string.h>

#include "common/base/alloc.h"

struct pool {
	void **blocks;
	size_t count, capacity, bytes;
};

/* All zeros. */
static inline void *pool_take(struct pool *pool, size_t size)
{
	pool->bytes += size + 4 * sizeof(void *);
	pool->blocks = xgrow(pool->blocks, &pool->capacity, pool->count + 1, sizeof(void *));
	return pool->blocks[pool->count++] = xcalloc(1, size);
}

/* A copy of at most `limit` bytes. NULL gives NULL. */
static inline char *pool_text(struct pool *pool, const void *text, size_t limit)
{
	size_t size = text ? strnlen(text, limit) : 0;
	return text ? memcpy(pool_take(pool, size + 1), text, size) : NULL;
}

static inline void pool_free(struct pool *pool)
{
	while (pool->count)
		free(pool->blocks[--pool->count]);
	free(pool->blocks);
}

#endif
