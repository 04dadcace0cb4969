#include "kdt-decode/bundle/code.h"

#include "common/base/alloc.h"
#include "common/base/path.h"

#define LIST_MAGIC 0xff01ff02u

enum {
	MAX_OVERLAP = 32, /* ranges that may begin inside the one that holds an address */
	MAX_IMAGES = 16384,
	MAX_ARCHIVE_BYTES = 64 << 20,
	MAX_SITES = 2000000,
	CPU_ARM64 = 0x0100000c,
	NAME_BYTES = 16,

	LIST_HEAD = 24,
	IMAGE_HEAD = 56,
	SEGMENT_BYTES = 32,

	ARCHIVE_HEAD = 96,
	SECTION_BYTES = 24,
	SYMBOL_BYTES = 24,
	CALL_BYTES = 36,
	LINE_BYTES = 20,
};

/* symbols/stores/UUID.symbolsarchive: the functions of an image that were sampled, by offset. */
struct symbols_archive {
	struct buf file;
	struct extents functions, inlined_calls, lines;
	size_t segment_count; /* 0 if the bundle has no such file */
};

struct written_site {
	const struct bundle_image *image;
	bool is_return;
	uint32_t number;
	struct written_site *older;
};

void extents_add(struct extents *extents, struct extent extent)
{
	extents->items =
		xgrow(extents->items, &extents->capacity, extents->count + 1, sizeof extent);
	extents->items[extents->count++] = extent;
	extents->sorted = false;
}

/* Of those with one start the shortest is last, and so is found first. */
static int by_start(const void *first, const void *second)
{
	const struct extent *a = first, *b = second;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->size != b->size)
		return a->size > b->size ? -1 : 1;
	if (a->number != b->number)
		return a->number < b->number ? -1 : 1;
	return strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

/* The innermost that holds `at`; or, with `after`, the next one outwards. */
static const struct extent *extents_find(struct extents *extents, uint64_t at,
                                         const struct extent *after)
{
	size_t low = 0, high = extents->count;
	if (!extents->sorted && extents->count)
		qsort(extents->items, extents->count, sizeof *extents->items, by_start);
	extents->sorted = true;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (extents->items[middle].start <= at)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = after ? (size_t)(after - extents->items) : low;
	     i-- > 0 && low - i <= MAX_OVERLAP;)
		if (at - extents->items[i].start < extents->items[i].size)
			return &extents->items[i];
	return NULL;
}

struct bundle_process *code_process(struct run_code *code, int32_t pid)
{
	struct bundle_process *process = map_get(&code->processes, (uint64_t)pid);
	if (process == NULL)
		map_put(&code->processes, (uint64_t)pid,
		        process = pool_take(&code->pool, sizeof *process));
	return process;
}

static struct bundle_image *add_image(struct bundle_process *process, const uint8_t *uuid)
{
	process->images = xgrow(process->images, &process->capacity, process->count + 1,
	                        sizeof *process->images);
	struct bundle_image *image = &process->images[process->count++];
	*image = (struct bundle_image){ .unload_time = NO_TIME };
	memcpy(image->uuid, uuid, UUID_BYTES);
	image_uuid_text(uuid, image->uuid_text);
	return image;
}

/* Of the last image. Every image of the shared cache claims the same __LINKEDIT. */
static void add_segment(struct bundle_process *process, const char *name, uint64_t address,
                        uint64_t size)
{
	struct bundle_image *image = &process->images[process->count - 1];
	if (strcmp(name, "__PAGEZERO") == 0)
		process->name = path_last_part(image->path); /* only an executable has one */
	else if (strcmp(name, "__LINKEDIT") != 0)
		extents_add(&process->segments,
		            (struct extent){ address, size, name,
		                             .number = (uint32_t)process->count - 1 });
	if (strcmp(name, "__TEXT") == 0) {
		image->address = address;
		image->size = size;
	}
}

static uint64_t run_time(struct run_clock clock, uint64_t ticks)
{
	if (clock.denom == 0 || ticks >= INT64_MAX)
		return NO_TIME;
	double time = ticks < clock.start ? 0
	                                  : (double)(ticks - clock.start) * (double)clock.numer /
	                                            (double)clock.denom;
	return time < 0x1p63 ? (uint64_t)time : NO_TIME;
}

bool code_read_images(struct run_code *code, struct bundle_process *process, const uint8_t *bytes,
                      size_t size, struct run_clock clock)
{
	if (size < LIST_HEAD || le32(bytes) != LIST_MAGIC || le32(bytes + 4) != 1)
		return false;
	size_t at = LIST_HEAD;
	for (uint32_t left = le32(bytes + 20); left; left--) {
		const uint8_t *head = bytes + at;
		if (size - at < IMAGE_HEAD || process->count == MAX_IMAGES)
			return false;
		uint64_t segments = le32(head + 48), path_size = le32(head + 52);
		if (path_size + segments * SEGMENT_BYTES > size - at - IMAGE_HEAD)
			return false;
		struct bundle_image *image = add_image(process, head);
		image->unload_time = run_time(clock, le64(head + 32));
		image->is_arm64 = le32(head + 40) == CPU_ARM64;
		image->path = pool_text(&code->pool, head + IMAGE_HEAD, (size_t)path_size);
		for (at += IMAGE_HEAD + (size_t)path_size; segments--; at += SEGMENT_BYTES)
			add_segment(process, pool_text(&code->pool, bytes + at, NAME_BYTES),
			            le64(bytes + at + 16), le64(bytes + at + 24));
	}
	return true;
}

/* The strings end the file, and a NUL follows it. The one at 0 stands for none. */
static const char *archive_string(const struct buf *file, uint32_t offset)
{
	uint32_t size = le32(file->data + 84);
	return offset && offset < size ? file->data + file->size - size + offset : NULL;
}

/* A name that has not been demangled has the underscore of a symbol table. */
static const char *symbol_name(const struct buf *file, const char *symbol)
{
	const char *name = archive_string(file, le32(symbol + 12));
	const char *mangled = archive_string(file, le32(symbol + 16));
	return name || mangled == NULL ? name : mangled + (*mangled == '_');
}

/* Returns NULL, or the fault. Only version 7 is known beyond its symbols. */
static const char *parse_archive(struct symbols_archive *archive, const uint8_t *uuid)
{
	const struct buf *file = &archive->file;
	const char *head = file->data;
	if (file->size < ARCHIVE_HEAD || le32(head + 4) != file->size)
		return "it is cut short, or its size is damaged";
	if (le32(head) != 1 && le32(head) != 7)
		return "unknown layout: its version is neither 1 nor 7";
	if (memcmp(head + 52, uuid, UUID_BYTES) != 0)
		return "it is of another image than its name says";
	uint64_t symbols = ARCHIVE_HEAD + (uint64_t)le32(head + 8) * SEGMENT_BYTES +
	                   (uint64_t)le32(head + 12) * SECTION_BYTES;
	uint64_t calls = symbols + (uint64_t)le32(head + 16) * SYMBOL_BYTES;
	uint64_t lines = calls + (le32(head) == 7 ? (uint64_t)le32(head + 20) * CALL_BYTES : 0);
	uint64_t end = lines + (le32(head) == 7 ? (uint64_t)le32(head + 24) * LINE_BYTES : 0);
	if (end + le32(head + 84) > file->size)
		return "its tables overrun it";
	archive->segment_count = le32(head + 8);
	for (const char *at = head + symbols; at < head + calls; at += SYMBOL_BYTES)
		extents_add(&archive->functions,
		            (struct extent){ le32(at), le32(at + 4), .name = symbol_name(file, at),
		                             .number = (uint32_t)archive->functions.count });
	for (const char *at = head + calls; at < head + lines; at += CALL_BYTES)
		extents_add(&archive->inlined_calls,
		            (struct extent){ le32(at), .size = le32(at + 4) });
	for (const char *at = head + lines; at < head + end; at += LINE_BYTES)
		extents_add(&archive->lines,
		            (struct extent){ le32(at), le32(at + 4), NULL,
		                             archive_string(file, le32(at + 8)), le32(at + 12) });
	return NULL;
}

static struct symbols_archive *archive_of(struct run_code *code, const struct bundle_image *image)
{
	uint64_t key = hash_bytes(HASH_START, image->uuid, UUID_BYTES);
	struct symbols_archive *archive = map_get(&code->archives, key);
	if (archive)
		return archive;
	struct buf path = { 0 };
	map_put(&code->archives, key, archive = pool_take(&code->pool, sizeof *archive));
	buf_printf(&path, "symbols/stores/%s.symbolsarchive", image->uuid_text);
	enum inflated result =
		bundle_read(code->files, path.data, MAX_ARCHIVE_BYTES, false, &archive->file);
	buf_add(&archive->file, "", 0);
	const char *why = result == INFLATED_WHOLE ? parse_archive(archive, image->uuid)
	                  : result == INFLATED_CUT ? "it is cut short"
	                                           : NULL;
	if (why)
		bundle_fault(code->files, path.data, why);
	buf_free(&path);
	return archive;
}

/* Its offset, its size and its name; NULL if there is none of that name. */
static const char *archive_segment(const struct symbols_archive *archive, const char *name)
{
	for (size_t i = 0; i < archive->segment_count && i < MAX_OVERLAP; i++) {
		const char *segment = archive->file.data + ARCHIVE_HEAD + i * SEGMENT_BYTES;
		if (strncmp(segment + 16, name, NAME_BYTES) == 0)
			return segment;
	}
	return NULL;
}

/* dyld gives no size, so only an image that has an archive can hold an address. */
static void announce(struct run_code *code, struct bundle_process *process,
                     const struct event *event)
{
	uint8_t uuid[UUID_BYTES];
	put_le(uuid, 8, event->args[0]);
	put_le(uuid + 8, 8, event->args[1]);
	struct bundle_image *image = add_image(process, uuid);
	const struct symbols_archive *archive = archive_of(code, image);
	const char *text = archive_segment(archive, "__TEXT");
	image->is_arm64 = text && le32(archive->file.data + 68) == CPU_ARM64;
	add_segment(process, "__TEXT", event->args[2], text ? le64(text + 8) : 0);
}

void code_read_events(struct run_code *code, const struct bundle_run *run)
{
	const struct event_row *rows = run->rows[ROWS_EVENTS].items;
	struct map unlisted = { 0 }; /* the processes, by pid */
	for (size_t i = 0; i < run->rows[ROWS_EVENTS].count; i++) {
		const struct event *event = &rows[i].event;
		uint64_t pid = (uint64_t)rows[i].head.pid;
		if (rows[i].head.pid == NO_PID || id_subclass(event->id) != SUBCLASS_IMAGE)
			continue;
		struct bundle_process *process = code_process(code, rows[i].head.pid);
		if (process->count == 0)
			map_put(&unlisted, pid, process);
		if (map_get(&unlisted, pid) == NULL || process->count == MAX_IMAGES)
			continue;
		if (event->id == ID_IMAGE_MAP_A || event->id == ID_IMAGE_UNMAP_A)
			announce(code, process, event);
		else if (process->count && process->images[process->count - 1].path == NULL &&
		         (event->id == ID_IMAGE_MAP_B || event->id == ID_IMAGE_UNMAP_B))
			process->images[process->count - 1].path =
				map_get(&run->trace_strings, event->args[1]);
	}
	map_clear(&unlisted, NULL);
}

/* Of images that had that address in turn, the first that was not unloaded by then. */
static const struct extent *segment_at(struct bundle_process *process, uint64_t address,
                                       uint64_t time)
{
	const struct extent *found = NULL;
	for (const struct extent *segment = NULL;
	     (segment = extents_find(&process->segments, address, segment)) != NULL;) {
		uint64_t unloaded = process->images[segment->number].unload_time;
		if (unloaded >= time &&
		    (found == NULL || unloaded < process->images[found->number].unload_time))
			found = segment;
	}
	return found;
}

/* Inside an inlined call the line is that of other code, and how calls nest is not known. */
static void name_from_archive(struct site *site, struct symbols_archive *archive,
                              const struct extent *loaded, uint64_t address)
{
	const char *segment = archive_segment(archive, loaded->name);
	if (segment == NULL)
		return;
	uint64_t offset = address - loaded->start + le64(segment);
	const struct extent *function = extents_find(&archive->functions, offset, NULL);
	const struct extent *line = extents_find(&archive->lines, offset, NULL);
	site->function = function ? function->name : NULL;
	if (function && line && extents_find(&archive->inlined_calls, offset, NULL) == NULL) {
		site->file = line->file;
		site->line = line->number;
	}
}

static struct site site_at(struct run_code *code, struct bundle_process *process,
                           const struct extent *segment, uint64_t address, bool is_return)
{
	struct site site = { .address = address, .is_return = is_return };
	const struct bundle_image *image = segment ? &process->images[segment->number] : NULL;
	const struct extent *listed = extents_find(&process->lines, address, NULL);
	const struct extent *function =
		listed ? listed : extents_find(&process->functions, address - is_return, NULL);
	if (image) {
		site.image = image->path;
		site.uuid = image->uuid_text;
		site.load_address = image->address;
		/* Some versions store a return address less 1 or 2. */
		site.address += image->is_arm64 ? -address % 4 : 0;
	}
	if (function) {
		site.function = function->name;
		site.file = function->file;
		site.line = listed && listed->file ? listed->number : 0;
	} else if (image) {
		name_from_archive(&site, archive_of(code, image), segment, address - is_return);
	}
	return site;
}

uint32_t code_site(struct run_code *code, struct writer *writer, const struct sample_row *sample,
                   uint64_t address, bool is_return, unsigned pc_bias)
{
	struct bundle_process *process = code_process(code, sample->head.pid);
	const struct extent *segment =
		segment_at(process, address - (is_return || pc_bias), sample->head.time);
	const struct bundle_image *image = segment ? &process->images[segment->number] : NULL;
	if (!is_return)
		address = image && image->is_arm64 ? address & ~UINT64_C(3) : address - pc_bias;
	struct written_site *newest = map_get(&process->sites, address);
	for (const struct written_site *site = newest; site; site = site->older)
		if (site->image == image && site->is_return == is_return)
			return site->number;
	if (writer->sites == MAX_SITES)
		return NO_SITE;
	struct site site = site_at(code, process, segment, address, is_return);
	struct written_site *written = pool_take(&code->pool, sizeof *written);
	*written = (struct written_site){ image, is_return, site_write(writer, &site), newest };
	map_put(&process->sites, address, written);
	return written->number;
}

static void free_process(void *context)
{
	struct bundle_process *process = context;
	free(process->images);
	free(process->segments.items);
	free(process->functions.items);
	free(process->lines.items);
	map_clear(&process->sites, NULL);
}

static void free_archive(void *context)
{
	struct symbols_archive *archive = context;
	buf_free(&archive->file);
	free(archive->functions.items);
	free(archive->inlined_calls.items);
	free(archive->lines.items);
}

void code_free(struct run_code *code)
{
	map_clear(&code->processes, free_process);
	map_clear(&code->archives, free_archive);
	pool_free(&code->pool);
}
