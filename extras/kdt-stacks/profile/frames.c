#include "extras/kdt-stacks/profile/frames.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/engine/fingerprint.h"

/* The bits above these hold a pointer's signature. */
#define ADDRESS_MASK UINT64_C(0xfffffffff)

enum {
	MAX_IMAGE_BYTES = 1 << 30, /* for an image whose size no file gives */
	BLOCK_FRAMES = 1024,
};

/* Frames are many and small, and are freed all at once. */
struct frame_block {
	struct frame_block *older;
	size_t count;
	struct frame frames[BLOCK_FRAMES];
};

/* One sample's view of its process's memory. */
struct memory_view {
	struct frames *frames;
	const struct image_list *list;
	uint64_t ticks;
	bool all_announced;
	const struct system_build *system; /* the libraries of its shared cache, or NULL */
};

/* An app's library may be loaded above the cache. */
static enum code_owner owner_of(const struct loaded_image *image, bool in_cache)
{
	bool is_system = image->path ? path_in_system(image->path) ||
	                                       (in_cache && !strstr(image->path, ".app/"))
	                             : in_cache;
	return is_system || (image->name && strcmp(image->name, "dyld") == 0) ? CODE_SYSTEM
	                                                                      : CODE_APP;
}

static struct loaded_image *intern_image(struct frames *self, const struct image *image,
                                         bool in_cache)
{
	uint64_t key = fingerprint_join(fingerprint_join(image->address, le64(image->uuid)),
	                                le64(image->uuid + 8));
	struct loaded_image *loaded = map_get(&self->images, key);
	if (loaded)
		return loaded;
	loaded = xmalloc(sizeof *loaded);
	*loaded = (struct loaded_image){
		.address = image->address,
		.module = symbols_module(self->symbols, image->uuid),
		.path = image->path ? xstrdup(image->path) : NULL,
	};
	memcpy(loaded->uuid, image->uuid, UUID_BYTES);
	image_uuid_text(image->uuid, loaded->uuid_text);
	if (loaded->path && *path_last_part(loaded->path))
		loaded->name = path_last_part(loaded->path);
	else if (loaded->module)
		loaded->name = loaded->module->name;
	loaded->owner = owner_of(loaded, in_cache);
	map_put(&self->images, key, loaded);
	self->bytes += sizeof *loaded + (loaded->path ? strlen(loaded->path) : 0);
	return loaded;
}

/* An image ends where its file says. With no file it ends at the next, if none can be missing. */
static struct loaded_image *announced_at(const struct memory_view *view, uint64_t address)
{
	const struct image *image = image_list_find(view->list, address, view->ticks);
	uint64_t cache = view->list->cache.address;
	if (image == NULL || (image->address < cache && cache <= address))
		return NULL;
	struct loaded_image *loaded =
		intern_image(view->frames, image, image_list_in_cache(view->list, image->address));
	uint64_t size = loaded->module        ? loaded->module->text_size
	                : view->all_announced ? MAX_IMAGE_BYTES
	                                      : 0;
	return address - image->address < size ? loaded : NULL;
}

/* A library keeps the path that dyld has announced, and shows no folder of this machine. */
static struct loaded_image *library_at(const struct memory_view *view, uint64_t address)
{
	const struct shared_cache *cache = view->system->cache;
	uint64_t slide = view->list->cache.address - (cache ? cache->base : CACHE_BASE);
	const struct symbol_file *file = system_library_at(view->system, address - slide);
	if (file == NULL)
		return NULL;
	const struct image *announced = image_list_find(view->list, address, view->ticks);
	struct image image = { file->text.start + slide,
		               .path = (char *)(cache ? file->path : path_last_part(file->path)) };
	memcpy(image.uuid, file->uuid, UUID_BYTES);
	if (announced && announced->address >= image.address &&
	    (announced->address != image.address ||
	     memcmp(announced->uuid, image.uuid, UUID_BYTES) != 0))
		return NULL; /* the cache's slide or build is not this process's */
	return intern_image(view->frames,
	                    announced && announced->address == image.address && announced->path
	                            ? announced
	                            : &image,
	                    true);
}

/* Code in the cache that is in no known library, such as a stub, is the cache's own. */
static struct loaded_image *image_at(const struct memory_view *view, uint64_t address)
{
	if (!image_list_in_cache(view->list, address))
		return announced_at(view, address);
	struct loaded_image *image = view->system ? library_at(view, address) : NULL;
	if (image)
		return image;
	image = announced_at(view, address);
	if (image && (image->module || view->system == NULL || view->system->cache == NULL ||
	              image->owner == CODE_APP))
		return image;
	struct image cache = view->list->cache;
	cache.path = (char *)"dyld_shared_cache";
	return intern_image(view->frames, &cache, true);
}

static struct frame *new_frame(struct frames *self)
{
	struct frame_block *block = self->block;
	if (block == NULL || block->count == BLOCK_FRAMES) {
		block = xmalloc(sizeof *block);
		block->older = self->block;
		block->count = 0;
		self->block = block;
	}
	return &block->frames[block->count++];
}

/* A call may be a function's last instruction, so a return address is looked up less one. */
static struct frame *intern_frame(struct frames *self, struct loaded_image *image, uint64_t address,
                                  bool is_return, const struct location *recorded)
{
	uint64_t key = fingerprint_join(fingerprint_join(address, (uintptr_t)image + is_return),
	                                (uintptr_t)recorded);
	struct frame *frame = map_get(&self->by_address, key);
	if (frame)
		return frame;
	frame = new_frame(self);
	*frame = (struct frame){ address, image, NULL };
	if (image && image->module)
		frame->location = symbols_locate(self->symbols, image->module,
		                                 address - is_return - image->address);
	if (recorded && (frame->location == NULL ||
	                 frame->location->sites[frame->location->count - 1].function == NULL))
		frame->location = recorded;
	map_put(&self->by_address, key, frame);
	self->bytes += sizeof *frame + 4 * sizeof(struct map_slot);
	return frame;
}

static struct frame *frame_at(const struct memory_view *view, uint64_t address, bool is_return)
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
		struct loaded_image *image =
			site->image.address ? intern_image(self, &site->image, false) : NULL;
		list[i] = intern_frame(self, image, site->address, site->is_return, site->location);
	}
	return sample->stack.count;
}

/*
 * A leaf function has no frame record, so only the link register names its caller. In any other
 * function the register repeats the first return address, or is left from a call that has ended.
 */
static bool names_caller(const struct memory_view *view, const struct frame *pc, uint64_t link)
{
	struct loaded_image *image = link && pc->image ? image_at(view, link - 1) : NULL;
	if (image == NULL)
		return false;
	if (image != pc->image)
		return true;
	uint64_t start;
	/* A stub lies in no function. */
	return image->module &&
	       module_function_start(image->module, link - 1 - image->address, &start) &&
	       (pc->location == NULL || start != pc->location->start);
}

size_t frames_of(struct frames *frames, const struct sample *sample, bool all_announced,
                 struct frame *list[STACK_MAX_FRAMES])
{
	if (sample->recording)
		return recorded_frames(frames, sample, list);
	const struct sampled_stack *stack = &sample->stack;
	const uint64_t *words = sample->words;
	const struct image_list *images = sample->process.images;
	struct memory_view view = { frames, images, stack->ticks, all_announced,
		                    symbols_system(
					    frames->symbols, images,
					    json_object_get(frames->capture->record, "device")) };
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

static void free_image(void *image)
{
	struct loaded_image *self = image;
	free(self->path);
	buf_free(&self->members);
	free(self);
}

void frames_clear(struct frames *frames)
{
	map_clear(&frames->images, free_image);
	map_clear(&frames->by_address, NULL);
	for (struct frame_block *block; (block = frames->block) != NULL; free(block))
		frames->block = block->older;
	frames->bytes = 0;
}
