/* From a stack's words to its frames: each address with its image and its place in the code. */
#include <string.h>

#include "common/base/path.h"
#include "extras/kdt-stacks/profile.h"

/* The bits above these hold a pointer's signature. */
#define ADDRESS_MASK UINT64_C(0xfffffffff)

enum {
	MAX_IMAGE_BYTES = 1 << 30, /* for an image whose size no file gives */
	BLOCK_FRAMES = 1024,
};

/* One sample's view of its process's memory. */
struct memory_view {
	struct stack_table *table;
	struct symbols *symbols;
	const struct image_list *list;
	uint64_t ticks;
	bool all_announced;                /* no image can be missing from the list */
	const struct system_build *system; /* the libraries of its shared cache, or NULL */
};

/* An app's library may be loaded above the cache. */
static bool is_system(const struct loaded_image *image, bool in_cache)
{
	if (image->name && strcmp(image->name, "dyld") == 0)
		return true;
	if (image->path == NULL)
		return in_cache;
	return path_in_system(image->path) || (in_cache && !strstr(image->path, ".app/"));
}

static struct loaded_image *new_image(const struct memory_view *view, const struct image *image,
                                      bool in_cache)
{
	struct loaded_image *loaded = xmalloc(sizeof *loaded);
	*loaded = (struct loaded_image){ .address = image->address,
		                         .module = symbols_module(view->symbols, image->uuid),
		                         .path = image->path ? xstrdup(image->path) : NULL };
	memcpy(loaded->uuid, image->uuid, UUID_BYTES);
	if (loaded->path && *path_last_part(loaded->path))
		loaded->name = path_last_part(loaded->path);
	else if (loaded->module)
		loaded->name = loaded->module->name;
	loaded->owner = is_system(loaded, in_cache) ? CODE_SYSTEM : CODE_APP;
	view->table->bytes += TABLE_IMAGE_BYTES + (loaded->path ? strlen(loaded->path) : 0);
	return loaded;
}

HOT struct loaded_image *intern_image(const struct memory_view *view, const struct image *image,
                                      bool in_cache)
{
	uint64_t key = key_with(key_with(HASH_START, le64(image->uuid)), le64(image->uuid + 8));
	key = key_with(key, image->address);
	struct loaded_image *loaded = map_get(&view->table->images, key);
	if (loaded == NULL)
		map_put(&view->table->images, key, loaded = new_image(view, image, in_cache));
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
		intern_image(view, image, image_list_in_cache(view->list, image->address));
	if (loaded->module)
		return address - image->address < loaded->module->code.size ? loaded : NULL;
	return view->all_announced && address - image->address < MAX_IMAGE_BYTES ? loaded : NULL;
}

/* A library keeps the path that dyld has announced. */
static struct loaded_image *library_at(const struct memory_view *view, uint64_t address)
{
	struct image library;
	if (!view->system ||
	    !system_library_at(view->system, view->list->cache.address, address, &library))
		return NULL;
	const struct image *announced = image_list_find(view->list, address, view->ticks);
	if (announced == NULL || announced->address < library.address)
		return intern_image(view, &library, true);
	if (announced->address != library.address ||
	    memcmp(announced->uuid, library.uuid, UUID_BYTES) != 0)
		return NULL; /* the cache's slide or build is not this process's */
	return intern_image(view, announced->path ? announced : &library, true);
}

/* Code in the cache that is in no known library, such as a stub, is the cache's own. */
static struct loaded_image *image_at(const struct memory_view *view, uint64_t address)
{
	if (!image_list_in_cache(view->list, address))
		return announced_at(view, address);
	struct loaded_image *image = library_at(view, address);
	if (image)
		return image;
	image = announced_at(view, address);
	if (image && (image->module || view->system == NULL || view->system->cache == NULL ||
	              image->owner == CODE_APP))
		return image;
	struct image cache = view->list->cache;
	cache.path = (char *)"dyld_shared_cache";
	return intern_image(view, &cache, true);
}

/* A call may be a function's last instruction, so a return address is looked up less one. */
static struct frame *intern_frame(const struct memory_view *view, struct loaded_image *image,
                                  uint64_t address, bool is_return, const struct location *recorded)
{
	struct stack_table *table = view->table;
	uint64_t key = key_with(key_with(HASH_START, address), (uintptr_t)image + is_return);
	key = key_with(key, (uintptr_t)recorded);
	struct frame *frame = map_get(&table->frames, key);
	if (frame)
		return frame;
	const struct location *location = NULL;
	if (image && image->module)
		location = symbols_locate(view->symbols, image->module,
		                          address - is_return - image->address);
	if (recorded && (location == NULL || !location->sites[location->count - 1].function))
		location = recorded;
	if (table->frames.count % BLOCK_FRAMES == 0)
		list_add(&table->frame_blocks, xmalloc(BLOCK_FRAMES * sizeof *frame));
	frame = *list_last(&table->frame_blocks) + table->frames.count % BLOCK_FRAMES;
	*frame = (struct frame){ address, image, location };
	map_put(&table->frames, key, frame);
	table->bytes += TABLE_FRAME_BYTES;
	return frame;
}

static struct frame *frame_at(const struct memory_view *view, uint64_t address, bool is_return)
{
	return intern_frame(view, image_at(view, address - is_return), address, is_return, NULL);
}

/*
 * A leaf function has no frame record, so only the link register names its caller. In any other
 * function the register repeats the first return address, or is left from a call that has ended.
 */
static bool names_caller(const struct memory_view *view, const struct frame *pc, uint64_t link)
{
	struct loaded_image *image = link && pc->image ? image_at(view, link - 1) : NULL;
	if (image == NULL || image != pc->image)
		return image != NULL;
	if (image->module == NULL)
		return false;
	/* A stub lies in no function. */
	const struct function *caller =
		functions_find(image->module->functions, link - 1 - image->address);
	return caller && (pc->location == NULL || caller->start != pc->location->start);
}

static size_t traced_frames(const struct memory_view *view, const struct sample *sample,
                            struct frame *list[])
{
	const struct sampled_stack *stack = &sample->stack;
	const union stack_word *words = sample->words;
	size_t count = 0, native = stack->count - 1;
	uint64_t link = native ? words[native].address & ADDRESS_MASK : 0;
	if (words[0].address) {
		list[count++] = frame_at(view, words[0].address, false);
		if ((native < 2 || link != words[1].address) && names_caller(view, list[0], link))
			list[count++] = frame_at(view, link, true);
	}
	/* Swift's async callers stand in for the thread's own, from that index on. */
	if (stack->async_count && stack->async_index < native)
		native = stack->async_index;
	for (size_t i = 1; i < stack_words(stack); i++)
		if (words[i].address && (i < native || i >= stack->count))
			list[count++] = frame_at(view, words[i].address, true);
	return count;
}

size_t frames_of(const struct tally *tally, struct stack_table *table, const struct sample *sample,
                 struct frame *list[STACK_MAX_FRAMES])
{
	struct memory_view view = { table, tally->symbols, sample->process.images,
		                    .ticks = sample->stack.ticks };
	if (!sample_is_recorded(sample)) {
		/* What was lost after a launch cannot have announced the images in it. */
		uint64_t until = table == &tally->inside ? tally->launch->ticks.to : UINT64_MAX;
		view.all_announced = !view.list->overflowed &&
		                     !loss_overlaps(&tally->sampler->loss, view.list->since, until);
		view.system =
			symbols_system(view.symbols, view.list, tally->sampler->capture->record);
		return traced_frames(&view, sample, list);
	}
	for (size_t i = 0; i < sample->stack.count; i++) {
		const struct recorded_site *site = sample->words[i].site;
		struct loaded_image *image =
			site->image.address ? intern_image(&view, &site->image, false) : NULL;
		list[i] =
			intern_frame(&view, image, site->address, site->is_return, site->location);
	}
	return sample->stack.count;
}
