#include "kdt-phases/why/thread.h"

#include "common/base/alloc.h"
#include "common/kdebug/ids.h"

enum {
	MAX_WORK = 65536,
	MAX_NESTING = 4096,
	MAX_IMAGE_BYTES = 256 << 20,
};

static void end_work(struct dyld_log *loader, const struct event *event, enum work_kind kind)
{
	for (size_t back = 1; back <= loader->count && back <= MAX_NESTING; back++) {
		struct dyld_work *work = &loader->work[loader->count - back];
		if (work->kind == kind && work->pair == event->args[0] && work->ticks.to == 0) {
			work->ticks.to = event->ticks;
			return;
		}
	}
}

static void begin_work(struct dyld_log *loader, const struct event *event, enum work_kind kind,
                       const struct strings *strings)
{
	const char *path = kind == WORK_DLOPEN ? strings_get(strings, event->args[1]) : NULL;
	loader->overflowed |= loader->count == MAX_WORK;
	if (loader->overflowed)
		return;
	loader->work =
		xgrow(loader->work, &loader->capacity, loader->count + 1, sizeof *loader->work);
	loader->work[loader->count++] = (struct dyld_work){
		.kind = kind,
		.ticks = { event->ticks, 0 },
		.pair = event->args[0],
		.address = kind == WORK_DLOPEN ? 0 : event->args[1],
		.path = path ? xstrdup(path) : NULL,
	};
}

void loader_event(struct dyld_log *loader, const struct event *event, struct images *images,
                  int32_t pid)
{
	uint32_t id = id_event(event->id);
	enum work_kind kind = id == ID_INITIALIZER    ? WORK_INITIALIZER
	                      : id == ID_LOAD_METHODS ? WORK_LOAD
	                                              : WORK_DLOPEN;
	if (event->id == ID_DYLD_START) {
		loader->markers++;
		image_list_release(loader->images);
		loader->images = image_list_retain(images_of(images, pid, event->tid));
	} else if (kind != WORK_DLOPEN || id == ID_DLOPEN) {
		if (id_func(event->id) == FUNC_START)
			begin_work(loader, event, kind, &images->strings);
		else if (id_func(event->id) == FUNC_END)
			end_work(loader, event, kind);
	}
}

const char *loader_image(const struct dyld_log *loader, const struct dyld_work *work,
                         char text[UUID_TEXT_CAPACITY])
{
	if (work->kind == WORK_DLOPEN || loader->images == NULL)
		return work->path;
	const struct image *image =
		image_list_find(loader->images, work->address, work->ticks.from);
	if (image == NULL || image->is_file || image->address != work->address)
		return NULL;
	image_uuid_text(image->uuid, text);
	return image->path ? image->path : text;
}

/* dyld gives no sizes. In the cache, the data of all libraries lies above the last one's code. */
const char *loader_image_at(const struct dyld_log *loader, uint64_t address, uint64_t ticks,
                            char text[UUID_TEXT_CAPACITY])
{
	const struct image_list *list = loader->images;
	const struct image *image = list ? image_list_find(list, address, ticks) : NULL;
	if (image == NULL || list->overflowed)
		return NULL;
	bool is_last = image + 1 == list->items + list->count || image[1].is_file ||
	               !image_list_in_cache(list, image[1].address);
	if (image_list_in_cache(list, address) &&
	    (image->address < list->cache.address || (is_last && !image->is_file)))
		return "dyld_shared_cache";
	if (image->is_file || address - image->address >= MAX_IMAGE_BYTES)
		return NULL;
	image_uuid_text(image->uuid, text);
	return image->path ? image->path : text;
}

void loader_free(struct dyld_log *loader)
{
	for (size_t i = 0; i < loader->count; i++)
		free(loader->work[i].path);
	free(loader->work);
	image_list_release(loader->images);
}

enum {
	MAX_ENTRIES = 1 << 17
};

/* From a file or the default pager; not zero fill, copy on write, cache or compressor. */
static bool is_page_in(uint64_t kind)
{
	return kind == 2 || kind == 7 || kind == 8;
}

static void keep(struct kernel_time *kernel, struct kernel_entry entry)
{
	kernel->overflowed |= kernel->count == MAX_ENTRIES;
	if (kernel->overflowed) {
		free(entry.path);
		return;
	}
	kernel->entries =
		xgrow(kernel->entries, &kernel->capacity, kernel->count + 1, sizeof entry);
	kernel->entries[kernel->count++] = entry;
}

static void leave_call(struct kernel_time *kernel)
{
	free(kernel->open.path);
	kernel->open = (struct kernel_entry){ 0 };
	kernel->blocked = false;
}

static void take_call(struct kernel_time *kernel, const struct event *event)
{
	if (event->id == (kernel->open.call | FUNC_END) && kernel->blocked) {
		kernel->open.ticks.to = event->ticks;
		keep(kernel, kernel->open);
		kernel->open.path = NULL;
	}
	leave_call(kernel);
	if (id_func(event->id) == FUNC_START)
		kernel->open =
			(struct kernel_entry){ { event->ticks, 0 }, .call = id_event(event->id) };
}

void kernel_time_event(struct kernel_time *kernel, const struct event *event)
{
	if (event->id == (ID_FAULT | FUNC_START) && kernel->fault_from == 0) {
		kernel->fault_from = event->ticks;
	} else if (event->id == (ID_FAULT | FUNC_END)) {
		if (is_page_in(event->args[3]))
			keep(kernel,
			     (struct kernel_entry){ .ticks = { kernel->fault_from, event->ticks },
			                            .address = event->args[1] });
		kernel->fault_from = 0;
	} else if (id_subclass(event->id) == SUBCLASS_BSD_CALL ||
	           id_subclass(event->id) == SUBCLASS_MACH_CALL) {
		take_call(kernel, event);
	}
}

void kernel_time_path(struct kernel_time *kernel, const char *path)
{
	if (kernel->open.call && kernel->open.path == NULL)
		kernel->open.path = xstrdup(path);
}

void kernel_time_gap(struct kernel_time *kernel)
{
	leave_call(kernel);
	kernel->fault_from = 0;
}

const struct kernel_entry *kernel_time_at(const struct kernel_time *kernel, uint64_t ticks,
                                          bool page_in)
{
	for (size_t i = 0; i < kernel->count; i++) {
		const struct kernel_entry *entry = &kernel->entries[i];
		if ((entry->call == 0) == page_in && entry->ticks.from &&
		    entry->ticks.from <= ticks && ticks < entry->ticks.to)
			return entry;
	}
	return NULL;
}

void kernel_time_free(struct kernel_time *kernel)
{
	for (size_t i = 0; i < kernel->count; i++)
		free(kernel->entries[i].path);
	free(kernel->entries);
	leave_call(kernel);
}
