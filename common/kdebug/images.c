#include "common/kdebug/images.h"

#include <string.h>

#include "common/ndjson/field.h"

enum {
	MAX_LIST_IMAGES = 16384,
	MAX_TOTAL_IMAGES = 65536,
	MAX_LISTS = 4096,
	MAX_ANNOUNCED = 1024,
	MAX_STRINGS = 8192, /* only retirements that were lost can fill it */
	CALL_MUNMAP = 0x040c0124,
	CALL_MMAP = 0x040c0314,
	MMAP_FIXED = 0x10,
};

struct image_list *image_list_retain(struct image_list *list)
{
	list->references++;
	return list;
}

void image_list_release(struct image_list *list)
{
	if (list == NULL || --list->references > 0)
		return;
	list_foreach(struct image, image, list)
		free(image->path);
	free(list->items);
	free(list);
}

static void drop(struct images *images, uint64_t key)
{
	struct image_list *list = map_remove(&images->lists, key);
	images->total -= list ? list->count : 0;
	image_list_release(list);
}

static int by_last_use(const void *a, const void *b)
{
	const struct image_list *left = ((const struct map_slot *)a)->value;
	const struct image_list *right = ((const struct map_slot *)b)->value;
	return ORDER(left->last_use, right->last_use);
}

static void set_cache(const struct images *images, struct image_list *list, struct image cache)
{
	list->cache = cache;
	list->has_system_cache =
		images->cache.address && memcmp(cache.uuid, images->cache.uuid, UUID_BYTES) == 0;
}

struct image_list *images_of(struct images *images, int32_t pid, uint64_t tid)
{
	if (images->total >= MAX_TOTAL_IMAGES || images->lists.count >= MAX_LISTS) {
		struct map_slot *all = map_sorted(&images->lists, by_last_use);
		for (size_t quarter = (images->lists.count + 3) / 4; quarter > 0; quarter--)
			drop(images, all[quarter - 1].key);
		free(all);
	}
	struct image_list *list = map_obtain(&images->lists, process_key(pid, tid), sizeof *list);
	if (list->references == 0)
		set_cache(images, image_list_retain(list), images->cache);
	list->last_use = ++images->uses;
	return list;
}

/* How many images lie at or below the address. */
static size_t count_below(const struct image_list *list, uint64_t address)
{
	size_t low = 0, high = list->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (list->items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The latest image that began just there, or NULL. */
static struct image *image_at(const struct image_list *list, uint64_t address)
{
	size_t below = count_below(list, address);
	return below && list->items[below - 1].address == address ? &list->items[below - 1] : NULL;
}

/* Images that had one address in turn stand in that order. */
const struct image *image_list_find(const struct image_list *list, uint64_t address, uint64_t ticks)
{
	const struct image *found = NULL;
	for (size_t i = count_below(list, address); i-- > 0;) {
		const struct image *image = &list->items[i];
		if (found && image->address != found->address)
			break;
		if (image->unmapped_ticks >= ticks)
			found = image;
	}
	return found;
}

static struct image image_from(const struct event *event)
{
	struct image image = { .address = event->args[2], .unmapped_ticks = UINT64_MAX };
	put_le(image.uuid, 8, event->args[0]);
	put_le(image.uuid + 8, 8, event->args[1]);
	return image;
}

/* An image can be announced more than once. NULL if the list is full. */
static struct image *announce(struct images *images, struct image_list *list, struct image image,
                              uint64_t ticks)
{
	struct image *last = image_at(list, image.address);
	if (last && memcmp(last->uuid, image.uuid, UUID_BYTES) == 0)
		return last;
	if (last && last->unmapped_ticks == UINT64_MAX)
		last->unmapped_ticks = ticks;
	if (list->count == MAX_LIST_IMAGES) {
		list->overflowed = true;
		return NULL;
	}
	size_t at = count_below(list, image.address), above = list->count - at;
	list_add(list, image);
	memmove(list->items + at + 1, list->items + at, above * sizeof image);
	list->items[at] = image;
	images->total++;
	return &list->items[at];
}

/* A dyld that moves into the cache announces its copy on disk only by an unmap. */
static void take_first_half(struct images *images, const struct event *event, int32_t pid)
{
	struct image_list *list = images_of(images, pid, event->tid);
	/* dyld announces itself and then the executable, before iOS 14.5 with no paths. */
	if (list->count == 1 && list->items->path == NULL && event->args[2] == list->executable &&
	    list->items->address != list->executable)
		list->items->path = xstrdup("dyld");
	struct image *image = announce(images, list, image_from(event), event->ticks);
	free(map_remove(&images->announced, event->tid));
	if (image == NULL)
		return;
	image->unmapped_ticks = event->id == ID_IMAGE_UNMAP_A ? event->ticks : UINT64_MAX;
	if (images->announced.count == MAX_ANNOUNCED)
		map_clear(&images->announced, free);
	*(uint64_t *)map_obtain(&images->announced, event->tid, sizeof(uint64_t)) = image->address;
}

static void take_second_half(struct images *images, const struct event *event, int32_t pid)
{
	uint64_t *address = map_remove(&images->announced, event->tid);
	const char *path = map_get(&images->strings, event->args[1]);
	struct image_list *list = images_of(images, pid, event->tid);
	struct image *image = address && path ? image_at(list, *address) : NULL;
	if (image) {
		free(image->path);
		image->path = xstrdup(path);
	}
	free(address);
}

static void start_program(struct images *images, const struct event *event, int32_t pid)
{
	drop(images, process_key(pid, event->tid));
	struct image_list *list = images_of(images, pid, event->tid);
	list->since = event->ticks;
	list->starter = event->tid;
}

static void take_string(struct images *images, const struct event *event)
{
	const struct joined_text *string = joiner_event(&images->joiner, event);
	if (string == NULL)
		return;
	free(map_remove(&images->strings, string->id));
	if (images->strings.count == MAX_STRINGS)
		map_clear(&images->strings, free);
	/* No text retires the id. */
	if (string->size)
		map_put(&images->strings, string->id, xstrdup(string->text));
}

void images_event(struct images *images, const struct event *event, int32_t pid)
{
	switch (id_event(event->id)) {
	case ID_STRING_GLOBAL:
		take_string(images, event);
		break;
	case ID_IMAGE_MAP_A:
	case ID_IMAGE_UNMAP_A:
		take_first_half(images, event, pid);
		break;
	case ID_IMAGE_MAP_B:
	case ID_IMAGE_UNMAP_B:
		take_second_half(images, event, pid);
		break;
	case ID_SHARED_CACHE_A:
		set_cache(images, images_of(images, pid, event->tid), image_from(event));
		break;
	case ID_EXEC:
		start_program(images, event, pid);
		break;
	case ID_STRING_EXEC:
		images_of(images, pid, event->tid)->is_proxy = is_spawn_proxy(event);
		break;
	case ID_DYLD_START:
		/* On another thread than the last exec's, it shows that an exec was lost. */
		if (images_of(images, pid, event->tid)->starter != event->tid)
			start_program(images, event, pid);
		break;
	case ID_DYLD_LAUNCH:
		images_of(images, pid, event->tid)->executable = event->args[1];
		break;
	case ID_STRING_PROC_EXIT:
		if (!is_spawn_proxy(event))
			drop(images, process_key(pid, event->tid));
		break;
	default:
		break;
	}
}

/* dyld maps an image's own segments with MAP_FIXED. The result comes in two halves. */
void images_mmap(struct images *images, const struct event *event, int32_t pid)
{
	struct image_list *list = map_get(&images->lists, process_key(pid, event->tid));
	struct image file = { (uint32_t)event->args[1] | event->args[2] << 32, .is_file = true };
	if (list == NULL || list->since == 0)
		return;
	if (event->id == (CALL_MMAP | FUNC_START) && event->args[3] & MMAP_FIXED) {
		list->fixed = event->args[0];
	} else if (event->id == (CALL_MMAP | FUNC_END) && event->args[0] == 0 &&
	           file.address != list->fixed) {
		struct image *mapped = announce(images, list, file, event->ticks);
		if (mapped)
			mapped->unmapped_ticks = UINT64_MAX;
	} else if (event->id == (CALL_MUNMAP | FUNC_START)) {
		struct image *mapped = image_at(list, event->args[0]);
		if (mapped && mapped->is_file)
			mapped->unmapped_ticks = event->ticks;
	}
}

static bool parse_uuid(const char *text, uint8_t uuid[UUID_BYTES])
{
	for (size_t i = 0; text && i < UUID_BYTES; i++) {
		uint64_t byte;
		text += *text == '-';
		if (strnlen(text, 2) < 2 ||
		    !parse_u64((char[]){ text[0], text[1], '\0' }, 16, &byte))
			return false;
		uuid[i] = (uint8_t)byte;
		text += 2;
	}
	return text && *text == '\0';
}

bool image_from_record(struct image *image, const json_t *record, const char *address_key)
{
	const char *path = field_text(record, "path");
	*image = (struct image){ .unmapped_ticks = UINT64_MAX };
	if (!parse_uuid(field_text(record, "uuid"), image->uuid) ||
	    !field_hex(record, address_key, &image->address))
		return false;
	image->path = path ? xstrdup(path) : NULL;
	return true;
}

void images_mapping(struct images *images, const json_t *record)
{
	struct image given;
	int32_t pid = NO_PID;
	bool is_cache = field_true(record, "sharedCache"),
	     known = image_from_record(&given, record, "address");
	char *path = given.path;
	given.path = NULL;
	field_pid(record, "pid", &pid);
	struct image_list *list = pid == NO_PID ? NULL : images_of(images, pid, 0);
	struct image *image = list && known && !is_cache ? announce(images, list, given, 0) : NULL;
	if (is_cache && list)
		set_cache(images, list, given);
	else if (is_cache)
		images->cache = given;
	if (image)
		list->is_listed = true;
	if (image && image->path == NULL)
		image->path = path;
	else
		free(path);
}

void images_gap(struct images *images)
{
	struct map_slot *all = map_sorted(&images->lists, NULL);
	for (size_t i = images->lists.count; i-- > 0;)
		if (((struct image_list *)all[i].value)->is_proxy)
			drop(images, all[i].key);
	free(all);
	joiner_clear(&images->joiner);
	map_clear(&images->announced, free);
}

void images_clear(struct images *images)
{
	images_gap(images);
	map_foreach(&images->lists, slot)
		image_list_release(slot->value);
	map_clear(&images->lists, NULL);
	map_clear(&images->strings, free);
	*images = (struct images){ 0 };
}

void image_uuid_text(const uint8_t uuid[UUID_BYTES], char text[UUID_TEXT_CAPACITY])
{
	for (size_t i = 0; i < UUID_BYTES; i++) {
		if (i >= 4 && i <= 10 && i % 2 == 0)
			*text++ = '-';
		*text++ = "0123456789ABCDEF"[uuid[i] >> 4];
		*text++ = "0123456789ABCDEF"[uuid[i] & 15];
	}
	*text = '\0';
}
