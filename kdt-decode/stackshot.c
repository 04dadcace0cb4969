#include "kdt-decode/stackshot.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/bytes.h"
#include "common/base/text.h"
#include "kdt-decode/unpack/unpack.h"

#define ITEM_BEGIN 0x59a25807u
#define ITEM_BEGIN_DELTA 0xde17a59au
#define ITEM_COMPRESSED 0x434f4d50u
#define ITEM_END 0xf19158edu
#define ARM64_CACHE_BASE UINT64_C(0x180000000)
#define PACKED_SIZE_NAME "kcd_c_totalout"

enum {
	ITEM_HEAD_BYTES = 16,
	ITEM_NAMED_NUMBER = 0x3,
	ITEM_ARRAY = 0x11,
	ITEM_PADDED_ARRAYS = 0x20, /* to 0x2f */
	ITEM_IMAGE = 0x31,
	ITEM_OPEN = 0x13,
	ITEM_CLOSE = 0x14,
	ITEM_TIMEBASE = 0x32,
	ITEM_TICKS = 0x33,
	ITEM_UNIX_MICROS = 0x35,
	ITEM_TASK = 0x905,
	ITEM_THREAD = 0x906,
	ITEM_CACHE = 0x908,
	ITEM_EXITING_TASK = 0x930,
	ITEM_NUMBERED_CACHE = 0x943,
	ITEM_CACHE_NUMBER = 0x945,
	IMAGE_BYTES = 24,
	MAX_CACHES = 64,
	NAME_BYTES = 32,
};

struct kcdata_item {
	uint32_t type, size;
	const uint8_t *data;
	uint64_t flags; /* of an array: its elements' type, and their count */
};

struct kcdata_cursor {
	const uint8_t *bytes;
	size_t size, at;
};

/* The outermost container that is open. Its name may come after its threads. */
struct stackshot_task {
	size_t depth;
	bool named;
	int32_t pid;
	char name[NAME_BYTES + 1];
	uint64_t *tids;
	size_t count, capacity;
	struct kcdata_item images, cache, cache_number; /* with no data if it has none */
	struct kcdata_item caches[MAX_CACHES];          /* of all tasks so far */
	size_t cache_count;
};

static bool next_item(struct kcdata_cursor *cursor, struct kcdata_item *item)
{
	size_t left = cursor->size - cursor->at;
	const uint8_t *head = cursor->bytes + cursor->at;
	if (left < ITEM_HEAD_BYTES || le32(head + 4) > left - ITEM_HEAD_BYTES)
		return false;
	*item = (struct kcdata_item){ le32(head), le32(head + 4), head + ITEM_HEAD_BYTES,
		                      le64(head + 8) };
	cursor->at += ITEM_HEAD_BYTES + item->size;
	return true;
}

static bool fail(struct stackshot *shot, const char *fault, size_t offset)
{
	shot->fault = fault;
	shot->fault_offset = offset;
	return false;
}

/* Structures grow at their end from one release to the next, so only a least size is asked for. */
static void name_task(struct stackshot_task *task, const struct kcdata_item *item,
                      size_t pid_offset)
{
	if (item->size < pid_offset + 4 + NAME_BYTES || le32(item->data + pid_offset) > INT32_MAX)
		return;
	task->named = true;
	task->pid = (int32_t)le32(item->data + pid_offset);
	memcpy(task->name, item->data + pid_offset + 4, NAME_BYTES);
	task->name[text_whole(task->name, strlen(task->name))] = '\0';
}

/* Before the item had a base that can be trusted, only arm64's is known from the slide. */
static struct mapping cache_of(const struct kcdata_item *item, int32_t pid)
{
	struct mapping cache = { .pid = pid, .is_cache = true };
	if (item->size < 24 || (le64(item->data + 8) == 0 && le64(item->data + 16) == 0))
		return cache;
	uint64_t slid = ARM64_CACHE_BASE + le64(item->data),
		 stated = item->size >= 32 ? le64(item->data + 24) : 0;
	cache.address = item->size >= 40                               ? le64(item->data + 32)
	                : stated == ARM64_CACHE_BASE || stated == slid ? slid
	                                                               : 0;
	cache.uuid = cache.address ? item->data + 8 : NULL;
	return cache;
}

/* Its images outside the shared cache, and that cache if it is not the system's. */
static void give_images(struct stackshot *shot, struct stackshot_task *task)
{
	for (size_t i = 0; task->cache_number.data && i < task->cache_count; i++)
		if (le32(task->caches[i].data + 40) == le32(task->cache_number.data))
			task->cache = task->caches[i];
	struct mapping cache = cache_of(&task->cache, task->pid);
	if (task->cache.data || task->cache_number.data)
		shot->mapping(&cache);
	for (size_t i = 0; i < (uint32_t)task->images.flags && i < task->images.size / IMAGE_BYTES;
	     i++) {
		const uint8_t *image = task->images.data + i * IMAGE_BYTES;
		if (le64(image))
			shot->mapping(
				&(struct mapping){ task->pid, image + 8, .address = le64(image) });
	}
}

static void close_container(struct stackshot *shot, struct stackshot_task *task)
{
	if (task->depth == 0 || --task->depth > 0)
		return;
	for (size_t i = 0; task->named && i < task->count; i++)
		shot->thread(shot->context, task->tids[i], task->pid, task->name);
	if (task->named && task->pid)
		give_images(shot, task);
	task->images = task->cache = task->cache_number = (struct kcdata_item){ 0 };
	task->named = false;
	task->count = 0;
}

static void take_clock(struct trace_header *clock, const struct kcdata_item *item)
{
	if (item->type == ITEM_TIMEBASE && le32(item->data) && le32(item->data + 4))
		clock->timebase = (struct timebase){ le32(item->data), le32(item->data + 4) };
	else if (item->type == ITEM_TICKS)
		clock->ticks = le64(item->data);
	else if (item->type == ITEM_UNIX_MICROS)
		clock->unix_micros = le64(item->data);
}

static void take_item(struct stackshot *shot, struct stackshot_task *task,
                      const struct kcdata_item *item)
{
	if (item->type == ITEM_OPEN) {
		task->depth++;
	} else if (item->type == ITEM_CLOSE) {
		close_container(shot, task);
	} else if (item->type == ITEM_NUMBERED_CACHE) {
		if (item->size >= 44 && task->cache_count < MAX_CACHES)
			task->caches[task->cache_count++] = *item;
	} else if (task->depth == 0 && item->type == ITEM_CACHE) {
		struct mapping cache = cache_of(item, NO_PID);
		if (cache.uuid)
			shot->mapping(&cache);
	} else if (task->depth == 1 && item->type == ITEM_CACHE) {
		task->cache = *item;
	} else if (task->depth == 1 && item->type == ITEM_CACHE_NUMBER && item->size >= 4) {
		task->cache_number = *item;
	} else if (task->depth == 1 && item->flags >> 32 == ITEM_IMAGE &&
	           (item->type == ITEM_ARRAY || (item->type & ~0xfu) == ITEM_PADDED_ARRAYS)) {
		task->images = *item;
	} else if (task->depth == 0 && item->size >= 8) {
		take_clock(&shot->clock, item);
	} else if (task->depth == 1 &&
	           (item->type == ITEM_TASK || item->type == ITEM_EXITING_TASK)) {
		name_task(task, item, item->type == ITEM_TASK ? 84 : 24);
	} else if (task->depth == 2 && item->type == ITEM_THREAD && item->size >= 8) {
		task->tids =
			xgrow(task->tids, &task->capacity, task->count + 1, sizeof *task->tids);
		task->tids[task->count++] = le64(item->data);
	}
}

static bool read_items(struct stackshot *shot, struct kcdata_cursor *cursor, bool needs_end)
{
	struct stackshot_task task = { 0 };
	struct kcdata_item item = { 0 };
	while (item.type != ITEM_END && next_item(cursor, &item))
		take_item(shot, &task, &item);
	free(task.tids);
	if (task.depth == 0 &&
	    (item.type == ITEM_END || (!needs_end && cursor->at == cursor->size)))
		return true;
	return fail(shot, "the stackshot is cut short, or an item has a wrong size", cursor->at);
}

/* Takes the item's value if it is the number of that name. */
static void take_number(const struct kcdata_item *item, const char *name, uint64_t *value)
{
	if (item->type == ITEM_NAMED_NUMBER && item->size >= NAME_BYTES + 8 &&
	    strncmp((const char *)item->data, name, NAME_BYTES) == 0)
		*value = le64(item->data + NAME_BYTES);
}

static bool read_compressed(struct stackshot *shot, struct kcdata_cursor *cursor)
{
	uint64_t method = 0, packed = 0;
	struct kcdata_item item = { 0 };
	while (next_item(cursor, &item) && item.type == ITEM_NAMED_NUMBER) {
		take_number(&item, "kcd_c_type", &method);
		take_number(&item, PACKED_SIZE_NAME, &packed);
	}
	size_t start = cursor->at;
	if (item.type != ITEM_BEGIN && item.type != ITEM_BEGIN_DELTA)
		return fail(shot, "the compressed stackshot has no opening item", start);
	if (method != 1 || packed > cursor->size - start)
		return fail(shot, "the compressed stackshot is cut short, or is not zlib", start);
	struct buf plain = { 0 };
	enum inflated result =
		unpack_zlib(&plain, cursor->bytes + start, (size_t)packed, UNPACK_MAX_BYTES);
	const char *fault = result == INFLATED_TOO_LARGE ? UNPACK_TOO_LARGE
	                                                 : "the zlib data is damaged or cut short";
	bool whole = result != INFLATED_WHOLE
	                     ? fail(shot, fault, start)
	                     : read_items(shot,
	                                  &(struct kcdata_cursor){ (const uint8_t *)plain.data,
	                                                           plain.size, 0 },
	                                  false);
	buf_free(&plain);
	shot->fault_offset = start;
	return whole;
}

bool stackshot_read(struct stackshot *shot, const uint8_t *bytes, size_t size)
{
	struct kcdata_cursor cursor = { bytes, size, 0 };
	struct kcdata_item first;
	if (!next_item(&cursor, &first))
		return fail(shot, "the stackshot is cut short", 0);
	if (first.type == ITEM_COMPRESSED)
		return read_compressed(shot, &cursor);
	if (first.type != ITEM_BEGIN && first.type != ITEM_BEGIN_DELTA)
		return fail(shot, "the stackshot has an unknown magic number", 0);
	return read_items(shot, &cursor, true);
}

bool stackshot_is_cut(struct stackshot_extent *extent, const uint8_t *bytes, size_t size)
{
	struct kcdata_cursor cursor = { bytes, size, extent->at };
	for (struct kcdata_item item; next_item(&cursor, &item); extent->at = cursor.at) {
		bool compressed = le32(bytes) == ITEM_COMPRESSED;
		if (item.type == ITEM_END)
			return false;
		if (compressed && (item.type == ITEM_BEGIN || item.type == ITEM_BEGIN_DELTA))
			return extent->packed_size > size - cursor.at &&
			       extent->packed_size < UNPACK_MAX_BYTES;
		take_number(&item, PACKED_SIZE_NAME, &extent->packed_size);
	}
	/* No later piece could mend an item that is longer than any stackshot. */
	return size - cursor.at < ITEM_HEAD_BYTES || le32(bytes + cursor.at + 4) < UNPACK_MAX_BYTES;
}
