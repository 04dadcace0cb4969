#include "common/engine/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/out.h"

enum {
	MAX_IN_MEMORY = 64 * 1024
};

static void write_latest(struct store *store)
{
	if (store->file == NULL)
		store->file = temporary_file();
	size_t size = store->latest.size;
	errno = store->file ? ENOSPC : errno; /* for a write that is only short */
	if (store->file && write(fileno(store->file), store->latest.data, size) == (ssize_t)size) {
		store->written += size;
		store->latest.size = 0;
		return;
	}
	complain(STATUS_DONE,
	         "cannot write a temporary file (%s); using memory instead, so set TMPDIR",
	         strerror(errno));
	store->in_memory = true;
}

uint64_t store_add(struct store *store, const void *bytes, size_t size)
{
	if (store->latest.size > MAX_IN_MEMORY && !store->in_memory)
		write_latest(store);
	buf_add(&store->latest, bytes, size);
	return store_size(store) - size;
}

void store_read(const struct store *store, uint64_t offset, void *to, size_t size)
{
	uint64_t end = offset + size < store->written ? offset + size : store->written;
	size_t in_file = offset < end ? (size_t)(end - offset) : 0;
	if (in_file && pread(fileno(store->file), to, in_file, (off_t)offset) != (ssize_t)in_file) {
		complain(STATUS_INPUT, "cannot read a temporary file back; the results end here");
		exit(out_finish());
	}
	if (in_file < size)
		memcpy((char *)to + in_file, store->latest.data + (offset + in_file - end),
		       size - in_file);
}

const char *store_take(struct store_reader *reader, size_t size)
{
	struct buf *block = &reader->block;
	if (reader->taken + size > block->size) {
		reader->offset += reader->taken;
		uint64_t left = store_size(reader->store) - reader->offset;
		if (left < size) {
			buf_free(block);
			return NULL;
		}
		size_t ahead = (size_t)(left < size + MAX_IN_MEMORY ? left : size + MAX_IN_MEMORY);
		block->size = reader->taken = 0;
		store_read(reader->store, reader->offset, buf_reserve(block, ahead), ahead);
		block->size = ahead;
	}
	reader->taken += size;
	return block->data + reader->taken - size;
}

void store_free(struct store *store)
{
	if (store->file)
		fclose(store->file);
	buf_free(&store->latest);
	*store = (struct store){ 0 };
}
