/* Bytes that are written once and read back later, kept in a temporary file. */
#ifndef KDT_ENGINE_STORE_H
#define KDT_ENGINE_STORE_H

#include <stdbool.h>
#include <stdio.h>

#include "common/base/buf.h"

/* { 0 } is an empty one. A little needs no file, and without a file all stays in memory. */
struct store {
	FILE *file;
	uint64_t written;
	struct buf latest; /* what follows the file's bytes */
	bool in_memory;
};

/* Returns their offset. */
uint64_t store_add(struct store *store, const void *bytes, size_t size);

/* Failure is a message and exit 3, since no result would hold. */
void store_read(const struct store *store, uint64_t offset, void *to, size_t size);

static inline uint64_t store_size(const struct store *store)
{
	return store->written + store->latest.size;
}

/* For reading in order. { STORE } is at its start. */
struct store_reader {
	const struct store *store;
	uint64_t offset;  /* of `block` */
	struct buf block; /* what has been read ahead */
	size_t taken;     /* of that */
};

/* The next bytes, not aligned, until the next call. NULL at the end, which frees the reader. */
const char *store_take(struct store_reader *reader, size_t size);

/* Leaves it empty. */
void store_free(struct store *store);

#endif
