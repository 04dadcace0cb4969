#include "common/base/spool.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/out.h"

enum {
	BLOCK_BYTES = 256 * 1024,
	HEAD_BYTES = 8, /* an item's whole size, and the same for a block in a file */
};

static void spill(struct spool *spool)
{
	uint64_t size = spool->back.size;
	if (spool->writing == NULL && (spool->writing = temporary_file()) != NULL)
		setvbuf(spool->writing, NULL, _IONBF, 0);
	if (spool->writing && fwrite(&size, HEAD_BYTES, 1, spool->writing) == 1 &&
	    fwrite(spool->back.data, spool->back.size, 1, spool->writing) == 1) {
		spool->back.size = 0;
		return;
	}
	/* A part of a block reads as the end of its file, so nothing is lost or doubled. */
	complain(STATUS_DONE, "cannot write a temporary file: %s; using memory instead. Set TMPDIR",
	         strerror(errno));
	spool->in_memory = true;
}

void *spool_push(struct spool *spool, size_t size)
{
	uint64_t whole = HEAD_BYTES + ((size + 7) & ~(size_t)7);
	if (spool->back.size >= BLOCK_BYTES && !spool->in_memory)
		spill(spool);
	char *item = buf_reserve(&spool->back, (size_t)whole);
	memset(item + whole - HEAD_BYTES, 0, HEAD_BYTES);
	memcpy(item, &whole, HEAD_BYTES);
	spool->back.size += (size_t)whole;
	spool->count++;
	return item + HEAD_BYTES;
}

static bool read_block(struct spool *spool)
{
	uint64_t size;
	if (fread(&size, HEAD_BYTES, 1, spool->reading) == 1 &&
	    fread(buf_reserve(&spool->front, (size_t)size), (size_t)size, 1, spool->reading) == 1) {
		spool->front.size = (size_t)size;
		return true;
	}
	if (ferror(spool->reading)) {
		complain(STATUS_INPUT, "cannot read a temporary file back: %s", strerror(errno));
		exit(out_finish());
	}
	return false;
}

/* A file that has been read is closed, so a queue that never empties takes bounded space. */
static void refill(struct spool *spool)
{
	spool->front.size = spool->taken = 0;
	while (spool->reading || spool->writing) {
		if (spool->reading == NULL) {
			spool->reading = spool->writing;
			spool->writing = NULL;
			rewind(spool->reading);
		}
		if (read_block(spool))
			return;
		fclose(spool->reading);
		spool->reading = NULL;
	}
	struct buf spare = spool->front;
	spool->front = spool->back;
	spool->back = spare;
}

void *spool_front(struct spool *spool)
{
	if (spool->count == 0)
		return NULL;
	if (spool->taken == spool->front.size)
		refill(spool);
	return spool->front.data + spool->taken + HEAD_BYTES;
}

void spool_pop(struct spool *spool)
{
	uint64_t whole;
	memcpy(&whole, (char *)spool_front(spool) - HEAD_BYTES, HEAD_BYTES);
	spool->taken += (size_t)whole;
	spool->count--;
}

void spool_free(struct spool *spool)
{
	buf_free(&spool->front);
	buf_free(&spool->back);
	if (spool->reading)
		fclose(spool->reading);
	if (spool->writing)
		fclose(spool->writing);
	*spool = (struct spool){ 0 };
}
