/* The threads, the images and the clock of a stackshot (kcdata), plain or compressed. */
#include "common/base/utf8.h"
#include "kdt-decode/decoder.h"
#include "kdt-decode/unpack.h"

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

/* One that is absent has no data. Structures grow at their end, so any size will do that fits. */
struct kcdata_item {
	uint32_t type, size;
	const uint8_t *data;
	uint64_t flags; /* of an array: its elements' type, and their count */
};

struct kcdata_cursor {
	const void *bytes;
	size_t size, at;
};

struct stackshot {
	struct writer *writer;
	struct trace_header clock;
	LIST(struct kcdata_item) caches;
	size_t depth;
	/* The outermost container that is open. Its name may come after its threads. */
	LIST(uint64_t) tids;
	struct stackshot_task {
		const uint8_t *pid_and_name;
		struct kcdata_item images, cache, cache_number;
	} task;
};

static bool next_item(struct kcdata_cursor *cursor, struct kcdata_item *item)
{
	size_t left = cursor->size - cursor->at;
	const uint8_t *head = (const uint8_t *)cursor->bytes + cursor->at;
	if (left < ITEM_HEAD_BYTES || le32(head + 4) > left - ITEM_HEAD_BYTES)
		return false;
	*item = (struct kcdata_item){ le32(head), le32(head + 4), head + ITEM_HEAD_BYTES,
		                      le64(head + 8) };
	cursor->at += ITEM_HEAD_BYTES + item->size;
	return true;
}

static bool is_opening(const struct kcdata_item *item)
{
	return item->type == ITEM_BEGIN || item->type == ITEM_BEGIN_DELTA;
}

/* Before the item had a base that can be trusted, only arm64's is known from the slide. */
static struct mapping cache_of(const struct kcdata_item *item, int32_t pid)
{
	struct mapping cache = { .pid = pid, .is_cache = true };
	if (item->size < 24 || (le64(item->data + 8) == 0 && le64(item->data + 16) == 0))
		return cache;
	uint64_t slid = ARM64_CACHE_BASE + le64(item->data);
	uint64_t stated = item->size >= 32 ? le64(item->data + 24) : 0;
	if (item->size >= 40)
		cache.address = le64(item->data + 32);
	else if (stated == ARM64_CACHE_BASE || stated == slid)
		cache.address = slid;
	cache.uuid = cache.address ? item->data + 8 : NULL;
	return cache;
}

/* Its threads, its shared cache if that is not the system's, and its images outside the cache. */
static void write_task(const struct stackshot *shot, struct stackshot_task task)
{
	int32_t pid = (int32_t)le32(task.pid_and_name);
	char name[NAME_BYTES + 1] = "";
	memcpy(name, task.pid_and_name + 4, NAME_BYTES);
	name[text_whole(name, strlen(name))] = '\0';
	list_foreach(uint64_t, tid, &shot->tids)
		write_thread(shot->writer, *tid, pid, name);
	if (pid == 0)
		return;
	list_foreach(struct kcdata_item, cache, &shot->caches)
		if (task.cache_number.data &&
		    le32(cache->data + 40) == le32(task.cache_number.data))
			task.cache = *cache;
	struct mapping cache = cache_of(&task.cache, pid);
	if (task.cache.data || task.cache_number.data)
		write_mapping(&cache);
	for (size_t i = 0; i < (uint32_t)task.images.flags && i < task.images.size / IMAGE_BYTES;
	     i++) {
		const uint8_t *image = task.images.data + i * IMAGE_BYTES;
		if (le64(image))
			write_mapping(&(struct mapping){ pid, image + 8, .address = le64(image) });
	}
}

static void take_system_item(struct trace_header *clock, const struct kcdata_item *item)
{
	if (item->type == ITEM_CACHE) {
		struct mapping cache = cache_of(item, NO_PID);
		if (cache.uuid)
			write_mapping(&cache);
	} else if (item->type == ITEM_TIMEBASE && le32(item->data) && le32(item->data + 4)) {
		clock->timebase = (struct timebase){ le32(item->data), le32(item->data + 4) };
	} else if (item->type == ITEM_TICKS) {
		clock->ticks = le64(item->data);
	} else if (item->type == ITEM_UNIX_MICROS) {
		clock->unix_micros = le64(item->data);
	}
}

static void take_task_item(struct stackshot_task *task, const struct kcdata_item *item)
{
	size_t pid_offset = item->type == ITEM_TASK ? 84 : 24;
	bool is_array = item->type == ITEM_ARRAY || (item->type & ~0xfu) == ITEM_PADDED_ARRAYS;
	if (item->type == ITEM_CACHE)
		task->cache = *item;
	else if (item->type == ITEM_CACHE_NUMBER && item->size >= 4)
		task->cache_number = *item;
	else if (is_array && item->flags >> 32 == ITEM_IMAGE)
		task->images = *item;
	else if ((item->type == ITEM_TASK || item->type == ITEM_EXITING_TASK) &&
	         item->size >= pid_offset + 4 + NAME_BYTES &&
	         le32(item->data + pid_offset) <= INT32_MAX)
		task->pid_and_name = item->data + pid_offset;
}

static void take_item(struct stackshot *shot, const struct kcdata_item *item)
{
	if (item->type == ITEM_OPEN) {
		shot->depth++;
	} else if (item->type == ITEM_CLOSE && shot->depth > 1) {
		shot->depth--;
	} else if (item->type == ITEM_CLOSE) {
		if (shot->task.pid_and_name)
			write_task(shot, shot->task);
		shot->task = (struct stackshot_task){ 0 };
		shot->depth = shot->tids.count = 0;
	} else if (item->type == ITEM_NUMBERED_CACHE && item->size >= 44 &&
	           shot->caches.count < MAX_CACHES) {
		list_add(&shot->caches, *item);
	} else if (shot->depth == 0 && item->size >= 8) {
		take_system_item(&shot->clock, item);
	} else if (shot->depth == 1) {
		take_task_item(&shot->task, item);
	} else if (shot->depth == 2 && item->type == ITEM_THREAD && item->size >= 8) {
		list_add(&shot->tids, le64(item->data));
	}
}

/* This and the next two return NULL, or the fault that the cursor is at. */
static const char *read_items(struct stackshot *shot, struct kcdata_cursor *cursor, bool needs_end)
{
	struct kcdata_item item = { 0 };
	while (item.type != ITEM_END && next_item(cursor, &item))
		take_item(shot, &item);
	if (shot->depth == 0 &&
	    (item.type == ITEM_END || (!needs_end && cursor->at == cursor->size)))
		return NULL;
	return "the stackshot is cut short, or an item has a wrong size";
}

/* Takes the item's value if it is the number of that name. */
static void take_number(const struct kcdata_item *item, const char *name, uint64_t *value)
{
	if (item->type == ITEM_NAMED_NUMBER && item->size >= NAME_BYTES + 8 &&
	    strncmp((const char *)item->data, name, NAME_BYTES) == 0)
		*value = le64(item->data + NAME_BYTES);
}

static const char *read_compressed(struct stackshot *shot, struct kcdata_cursor *cursor)
{
	uint64_t method = 0, packed = 0;
	struct kcdata_item item = { 0 };
	while (next_item(cursor, &item) && item.type == ITEM_NAMED_NUMBER) {
		take_number(&item, "kcd_c_type", &method);
		take_number(&item, PACKED_SIZE_NAME, &packed);
	}
	if (!is_opening(&item))
		return "the compressed stackshot has no opening item";
	if (method != 1 || packed > cursor->size - cursor->at)
		return "the compressed stackshot is cut short, or is not zlib";
	AUTO_FREE struct buf plain = { 0 };
	enum inflated result =
		unpack_zlib(&plain, item.data + item.size, (size_t)packed, UNPACK_MAX_BYTES);
	const char *fault = result == INFLATED_TOO_LARGE ? UNPACK_TOO_LARGE
	                                                 : "the zlib data is damaged or cut short";
	if (result == INFLATED_WHOLE)
		fault = read_items(shot, &(struct kcdata_cursor){ plain.data, plain.size, 0 },
		                   false);
	return fault;
}

static const char *read_stackshot(struct stackshot *shot, struct kcdata_cursor *cursor)
{
	struct kcdata_item first;
	if (!next_item(cursor, &first))
		return "the stackshot is cut short";
	if (first.type == ITEM_COMPRESSED)
		return read_compressed(shot, cursor);
	if (is_opening(&first))
		return read_items(shot, cursor, true);
	cursor->at = 0;
	return "the stackshot has an unknown magic number";
}

bool stackshot_decode(struct writer *writer, const void *bytes, size_t size, uint64_t offset)
{
	struct stackshot shot = { .writer = writer };
	struct kcdata_cursor cursor = { bytes, size, 0 };
	const char *fault = read_stackshot(&shot, &cursor);
	writer_clock(writer, &shot.clock);
	if (fault)
		reject_at(offset + cursor.at, raw_bytes(bytes, size), fault);
	free(shot.caches.items);
	free(shot.tids.items);
	return fault == NULL;
}

bool stackshot_add_piece(struct stackshot_pieces *pieces, const void *bytes, size_t size)
{
	struct buf *all = &pieces->bytes;
	buf_add(all, bytes, size);
	pieces->count++;
	if (all->size > UNPACK_MAX_BYTES)
		return false;
	struct kcdata_cursor cursor = { all->data, all->size, pieces->measured };
	for (struct kcdata_item item; next_item(&cursor, &item); pieces->measured = cursor.at) {
		if (item.type == ITEM_END)
			return false;
		if (le32(all->data) == ITEM_COMPRESSED && is_opening(&item))
			return pieces->packed_size > all->size - cursor.at &&
			       pieces->packed_size < UNPACK_MAX_BYTES;
		take_number(&item, PACKED_SIZE_NAME, &pieces->packed_size);
	}
	/* No later piece could mend an item that is longer than any stackshot. */
	return all->size - cursor.at < ITEM_HEAD_BYTES ||
	       le32(all->data + cursor.at + 4) < UNPACK_MAX_BYTES;
}
