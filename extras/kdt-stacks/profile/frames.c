#include "extras/kdt-stacks/profile/frames.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/path.h"

/* The bits above these hold a pointer's signature. */
#define ADDRESS_MASK UINT64_C(0xfffffffff)

enum {
	MAX_IMAGE_BYTES = 1 << 30, /* for an image whose size no file gives */
	FRAME_TEXT_BYTES = 256,    /* about what the writer will cache */
};

/* One sample's view of its process's memory. */
struct view {
	struct frames *frames;
	const struct image_list *list;
	uint64_t ticks;
	bool all_announced;
};

static const struct loaded *intern_image(struct frames *self, const struct image *image)
{
	uint64_t key = image->address ^ le64(image->uuid);
	struct loaded *newest = map_get(&self->images, key), *loaded = newest;
	while (loaded && (loaded->address != image->address ||
	                  memcmp(loaded->uuid, image->uuid, UUID_BYTES) != 0))
		loaded = loaded->older;
	if (loaded)
		return loaded;
	loaded = xmalloc(sizeof *loaded);
	*loaded = (struct loaded){
		.address = image->address,
		.module = symbols_module(self->symbols, image->uuid),
		.path = image->path ? xstrdup(image->path) : NULL,
		.older = newest,
	};
	memcpy(loaded->uuid, image->uuid, UUID_BYTES);
	image_uuid_text(image->uuid, loaded->uuid_text);
	if (loaded->path && *path_last_part(loaded->path))
		loaded->name = path_last_part(loaded->path);
	else if (loaded->module)
		loaded->name = loaded->module->name;
	map_put(&self->images, key, loaded);
	self->bytes += sizeof *loaded + (loaded->path ? strlen(loaded->path) : 0);
	return loaded;
}

/* An image ends where its file says. With no file it ends at the next, if none can be missing. */
static const struct loaded *image_at(const struct view *view, uint64_t address)
{
	const struct image *image = image_list_find(view->list, address, view->ticks);
	uint64_t cache = view->list->cache.address;
	if (image == NULL || (image->address < cache && cache <= address))
		return NULL;
	const struct loaded *loaded = intern_image(view->frames, image);
	uint64_t size = loaded->module        ? loaded->module->text_size
	                : view->all_announced ? MAX_IMAGE_BYTES
	                                      : 0;
	return address - image->address < size ? loaded : NULL;
}

static enum code_owner owner_of(const struct loaded *image)
{
	if (image == NULL)
		return CODE_UNKNOWN;
	return (image->path && path_in_system(image->path)) ||
	                       (image->name && strcmp(image->name, "dyld") == 0)
	               ? CODE_SYSTEM
	               : CODE_APP;
}

/* A call may be a function's last instruction, so a return address is looked up less one. */
static struct frame *intern_frame(struct frames *self, const struct loaded *image, uint64_t address,
                                  bool is_return, const struct location *recorded)
{
	uint64_t key = address ^ (image ? le64(image->uuid) : 0);
	struct frame *newest = map_get(&self->by_address, key), *frame = newest;
	while (frame && (frame->address != address || frame->image != image ||
	                 frame->is_return != is_return || frame->recorded != recorded))
		frame = frame->older;
	if (frame)
		return frame;
	frame = xmalloc(sizeof *frame);
	*frame = (struct frame){
		address,        is_return, image, .recorded = recorded, .owner = owner_of(image),
		.older = newest
	};
	if (image && image->module)
		frame->location = symbols_locate(self->symbols, image->module,
		                                 address - is_return - image->address);
	if (recorded && (frame->location == NULL ||
	                 frame->location->sites[frame->location->count - 1].function == NULL))
		frame->location = recorded;
	map_put(&self->by_address, key, frame);
	self->bytes += sizeof *frame + FRAME_TEXT_BYTES;
	return frame;
}

static struct frame *frame_at(const struct view *view, uint64_t address, bool is_return)
{
	return intern_frame(view->frames, image_at(view, address - is_return), address, is_return,
	                    NULL);
}

static size_t recorded_frames(struct frames *self, const struct sample *sample,
                              struct frame *list[])
{
	for (size_t i = 0; i < sample->stack.count; i++) {
		const struct recorded_site *site =
			map_get(&sample->recording->sites, sample->words[i]);
		const struct loaded *image =
			site->image.address ? intern_image(self, &site->image) : NULL;
		list[i] = intern_frame(self, image, site->address, site->is_return, site->location);
	}
	return sample->stack.count;
}

/*
 * A leaf function has no frame record, so only the link register names its caller. In any other
 * function the register repeats the first return address, or is left from a call that has ended.
 */
static bool names_caller(const struct view *view, const struct frame *pc, uint64_t link)
{
	const struct loaded *image = link && pc->image ? image_at(view, link - 1) : NULL;
	if (image == NULL)
		return false;
	if (image != pc->image)
		return true;
	if (image->module == NULL)
		return false;
	const struct function *function =
		functions_find(&image->module->functions, link - 1 - image->address);
	/* A stub lies in no function. */
	return function && (pc->location == NULL || function->range.start != pc->location->start);
}

size_t frames_of(struct frames *frames, const struct sample *sample, bool all_announced,
                 struct frame *list[STACK_MAX_FRAMES])
{
	if (sample->recording)
		return recorded_frames(frames, sample, list);
	const struct stack *stack = &sample->stack;
	const uint64_t *words = sample->words;
	struct view view = { frames, sample->process.images, stack->ticks, all_announced };
	size_t count = 0, native = stack->count - 1;
	uint64_t link = native ? words[native] & ADDRESS_MASK : 0;
	if (words[0]) {
		list[count++] = frame_at(&view, words[0], false);
		if ((native < 2 || link != words[1]) && names_caller(&view, list[0], link))
			list[count++] = frame_at(&view, link, true);
	}
	/* Swift's async callers stand in for the thread's own, from that index on. */
	if (stack->async_count && stack->async_index < native)
		native = stack->async_index;
	for (size_t i = 1; i < stack_words(stack); i++)
		if (words[i] && (i < native || i >= stack->count))
			list[count++] = frame_at(&view, words[i], true);
	return count;
}

static void free_images(void *newest)
{
	for (struct loaded *image = newest, *older; image; image = older) {
		older = image->older;
		free(image->path);
		free(image);
	}
}

static void free_frames(void *newest)
{
	for (struct frame *frame = newest, *older; frame; frame = older) {
		older = frame->older;
		free(frame->text);
		free(frame);
	}
}

void frames_clear(struct frames *frames)
{
	map_clear(&frames->images, free_images);
	map_clear(&frames->by_address, free_frames);
	frames->bytes = 0;
}
