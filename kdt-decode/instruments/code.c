/* The images of a run's processes, and the names that the bundle holds for their addresses. */
#include "common/apple/bplist.h"
#include "common/base/path.h"
#include "common/kdebug/images.h"
#include "common/ndjson/field.h"
#include "kdt-decode/instruments/bundle.h"

#define LIST_MAGIC 0xff01ff02u

enum {
	MAX_OVERLAP = 32, /* ranges that may begin inside the one that holds an address */
	MAX_IMAGES = 16384,
	MAX_ARCHIVE_BYTES = 64 << 20,
	MAX_SITES = 2000000,
	MAX_STEPS = 50000000, /* objects visited and bytes copied, at each use */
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

	COUNT_FIELD = 4, /* of a symbol, and of a process's symbols: what it counts follows it */
};

/* A range of addresses or offsets. */
struct extent {
	uint64_t start, size;
	const char *name, *file; /* NULL for none */
	uint32_t number;         /* a line; of a segment, its image; of a symbol, its place */
};

/* They may overlap. All are added before the first is looked for. */
struct extents {
	LIST(struct extent);
	bool is_sorted;
};

struct bundle_image {
	uint8_t uuid[UUID_BYTES];
	char uuid_text[UUID_TEXT_CAPACITY];
	const char *path;       /* NULL if unknown */
	uint64_t address, size; /* of __TEXT; the size is 0 if unknown */
	uint64_t unload_time;   /* or NO_TIME */
	bool is_arm64;
};

struct bundle_process {
	const char *name; /* NULL if unknown */
	LIST(struct bundle_image) images;
	bool is_announced; /* form.template lists no images, so they are those of dyld's records */
	struct extents segments;
	struct extents functions, lines; /* only up to Instruments 11 */
};

/* symbols/stores/UUID.symbolsarchive: the functions of an image that were sampled, by offset. */
struct symbols_archive {
	struct buf file;
	struct extents functions, inlined_calls, lines;
	size_t segment_count; /* 0 if the bundle has no such file */
};

/* Of those with one start the shortest is last, and so is found first. */
static int by_start(const void *first, const void *second)
{
	const struct extent *a = first, *b = second;
	int order = ORDER(a->start, b->start);
	order = order ? order : ORDER(b->size, a->size);
	order = order ? order : ORDER(a->number, b->number);
	return order ? order : strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

/* The innermost that holds `at`; or, with `after`, the next one outwards. */
static const struct extent *find_extent(struct extents *extents, uint64_t at,
                                        const struct extent *after)
{
	size_t low = 0, high = extents->count;
	if (!extents->is_sorted)
		list_sort(extents, by_start);
	extents->is_sorted = true;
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

static struct bundle_process *process_of(struct bundle_run *run, int32_t pid)
{
	return map_obtain(&run->processes, (uint64_t)pid, sizeof(struct bundle_process));
}

static struct bundle_image *add_image(struct bundle_process *process, const uint8_t *uuid)
{
	list_add(&process->images, (struct bundle_image){ .unload_time = NO_TIME });
	struct bundle_image *image = list_last(&process->images);
	memcpy(image->uuid, uuid, UUID_BYTES);
	image_uuid_text(uuid, image->uuid_text);
	return image;
}

/* Of the last image. Every image of the shared cache claims the same __LINKEDIT. */
static void add_segment(struct bundle_process *process, const char *name, uint64_t address,
                        uint64_t size)
{
	struct bundle_image *image = list_last(&process->images);
	uint32_t number = (uint32_t)process->images.count - 1;
	if (strcmp(name, "__PAGEZERO") == 0)
		process->name = path_last_part(image->path); /* only an executable has one */
	else if (strcmp(name, "__LINKEDIT") != 0)
		list_add(&process->segments, (struct extent){ address, size, name, NULL, number });
	if (strcmp(name, "__TEXT") == 0) {
		image->address = address;
		image->size = size;
	}
}

/*
 * form.template is a keyed archive that names its owner and devices too, so it is walked in place,
 * for what is asked of it. An object that is absent, or cannot be read, is null.
 */
struct form_template {
	struct bplist plist;
	struct bundle_run *run;
	uint64_t start_ticks, numer, denom; /* the last is 0 if the clock is unknown */
	struct map seen;                    /* symbols, by the address of their bytes */
	uint64_t steps;
};

typedef struct bplist_object object;

static bool spend(struct form_template *self, uint64_t steps)
{
	self->steps += steps;
	return self->steps <= MAX_STEPS ||
	       bplist_refuse(&self->plist, "it has over 50000000 values");
}

static object item(struct form_template *self, object container, size_t place)
{
	object found;
	bool is_read = spend(self, 1) && bplist_item(&self->plist, &container, place, &found) &&
	               bplist_follow(&self->plist, &found);
	return is_read ? found : (object){ 0 };
}

static size_t count_members(object dictionary)
{
	return dictionary.kind == BPLIST_DICTIONARY ? dictionary.count : 0;
}

static bool integer_of(object integer, uint64_t *value)
{
	if (integer.kind == BPLIST_INTEGER)
		*value = bplist_integer(&integer);
	return integer.kind == BPLIST_INTEGER;
}

/* The number after the last `separator` of a key such as $12 or DEVICE.812. */
static bool number_in_key(object key, char separator, uint64_t *value)
{
	char text[128] = "";
	if (key.kind != BPLIST_ASCII || key.count >= sizeof text)
		return false;
	const char *at = strrchr(memcpy(text, key.data, key.count), separator);
	return at && parse_u64(at + 1, 10, value);
}

/* A field of an archived object. */
static object member(struct form_template *self, object owner, const char *name)
{
	for (size_t i = 0; i < count_members(owner) && self->steps <= MAX_STEPS; i++) {
		object key = item(self, owner, i);
		if (bplist_is(&key, name))
			return item(self, owner, owner.count + i);
	}
	return (object){ 0 };
}

/* The fields $0, $1 and so on, as a new array. */
static object *numbered_members(struct form_template *self, object owner, size_t *count)
{
	*count = spend(self, count_members(owner)) ? count_members(owner) : 0;
	object *members = xcalloc(*count, sizeof *members);
	for (size_t i = 0; i < *count; i++) {
		uint64_t number;
		if (number_in_key(item(self, owner, i), '$', &number) && number < *count)
			members[number] = item(self, owner, owner.count + i);
	}
	return members;
}

/* Gives the two lists of an NSDictionary, and returns their length. */
static size_t pairs_of(struct form_template *self, object dictionary, object *keys, object *values)
{
	*keys = member(self, dictionary, "NS.keys");
	*values = member(self, dictionary, "NS.objects");
	bool pair_up =
		bplist_is_list(keys) && bplist_is_list(values) && keys->count == values->count;
	return pair_up ? keys->count : 0;
}

/* The value for that text; or, if it is NULL, for the run's number. */
static object value_for(struct form_template *self, object dictionary, const char *text)
{
	object keys, values;
	for (size_t i = 0, count = pairs_of(self, dictionary, &keys, &values); i < count; i++) {
		object key = item(self, keys, i);
		uint64_t number;
		if (text ? bplist_is(&key, text)
		         : integer_of(key, &number) && number == self->run->number)
			return item(self, values, i);
	}
	return (object){ 0 };
}

/* NULL if it is no text. */
static const char *keep_text(struct form_template *self, object text)
{
	AUTO_FREE struct buf utf8 = { 0 };
	if (text.kind == BPLIST_DICTIONARY)
		text = member(self, text, "NS.string");
	if (bplist_is_text(&text) && spend(self, text.count))
		bplist_add_text(&utf8, &text);
	return pool_text(&self->run->pool, utf8.data, utf8.size);
}

/* Ticks since boot, as a time of the run. */
static uint64_t run_time(const struct form_template *self, uint64_t ticks)
{
	if (self->denom == 0 || ticks >= INT64_MAX)
		return NO_TIME;
	uint64_t since_start = ticks < self->start_ticks ? 0 : ticks - self->start_ticks;
	double time = (double)since_start * (double)self->numer / (double)self->denom;
	return time < 0x1p63 ? (uint64_t)time : NO_TIME;
}

static bool parse_images(struct form_template *self, struct bundle_process *process,
                         const uint8_t *bytes, size_t size)
{
	struct pool *pool = &self->run->pool;
	if (size < LIST_HEAD || le32(bytes) != LIST_MAGIC || le32(bytes + 4) != 1)
		return false;
	size_t at = LIST_HEAD;
	for (uint32_t left = le32(bytes + 20); left; left--) {
		const uint8_t *head = bytes + at;
		if (size - at < IMAGE_HEAD || process->images.count == MAX_IMAGES)
			return false;
		uint64_t segments = le32(head + 48), path_size = le32(head + 52);
		if (path_size + segments * SEGMENT_BYTES > size - at - IMAGE_HEAD)
			return false;
		struct bundle_image *image = add_image(process, head);
		image->unload_time = run_time(self, le64(head + 32));
		image->is_arm64 = le32(head + 40) == CPU_ARM64;
		image->path = pool_text(pool, head + IMAGE_HEAD, (size_t)path_size);
		for (at += IMAGE_HEAD + (size_t)path_size; segments--; at += SEGMENT_BYTES)
			add_segment(process, pool_text(pool, bytes + at, NAME_BYTES),
			            le64(bytes + at + 16), le64(bytes + at + 24));
	}
	return true;
}

static void read_images(struct form_template *self, struct bundle_process *process, object list)
{
	if (list.kind == BPLIST_DICTIONARY)
		list = member(self, list, "NS.data");
	if (list.kind == BPLIST_DATA && spend(self, list.count / 2) &&
	    !parse_images(self, process, list.data, list.count))
		bplist_refuse(&self->plist, "a list of images is damaged, or of an unknown layout");
}

/* A PFTSymbolData: name, source, image, flags, a count of (address, line), those, start, length. */
static void read_symbol(struct form_template *self, struct bundle_process *process, object symbol)
{
	size_t count, first = COUNT_FIELD + 1;
	uint64_t pairs, address, line;
	struct extent function = { 0 };
	if (symbol.kind != BPLIST_DICTIONARY || map_get(&self->seen, (uintptr_t)symbol.data))
		return;
	map_put(&self->seen, (uintptr_t)symbol.data, self);
	AUTO_FREE object *fields = numbered_members(self, symbol, &count);
	if (count >= first + 2 && integer_of(fields[COUNT_FIELD], &pairs) &&
	    pairs <= (count - first - 2) / 2 &&
	    integer_of(fields[first + 2 * pairs], &function.start) &&
	    integer_of(fields[first + 2 * pairs + 1], &function.size)) {
		function.name = keep_text(self, fields[0]);
		function.file = keep_text(self, fields[1]);
		list_add(&process->functions, function);
		for (size_t i = first; i < first + 2 * pairs; i += 2)
			if (integer_of(fields[i], &address) && integer_of(fields[i + 1], &line))
				list_add(&process->lines,
				         (struct extent){ address, 1, function.name, function.file,
				                          (uint32_t)line });
	}
}

/* Up to Instruments 11: a count, and then pid and PFTPersistentSymbols in turn. */
static void read_symbols_by_pid(struct form_template *self, object by_pid)
{
	size_t count, field_count;
	AUTO_FREE object *entries = numbered_members(self, by_pid, &count);
	for (size_t i = 1; i + 1 < count; i += 2) {
		uint64_t pid, symbols = 0;
		if (!integer_of(entries[i], &pid) || pid > INT32_MAX)
			continue;
		struct bundle_process *process = process_of(self->run, (int32_t)pid);
		AUTO_FREE object *fields = numbered_members(self, entries[i + 1], &field_count);
		if (field_count > COUNT_FIELD) {
			read_images(self, process, fields[2]);
			integer_of(fields[COUNT_FIELD], &symbols);
		}
		for (size_t j = COUNT_FIELD + 1; j < field_count && j - COUNT_FIELD <= symbols; j++)
			read_symbol(self, process, fields[j]);
		map_clear(&self->seen, NULL);
	}
}

/* From Instruments 12 on, by DEVICE.PID. The names are in files of their own. */
static void read_symbol_stores(struct form_template *self, object by_process)
{
	object keys, stores;
	for (size_t i = 0, count = pairs_of(self, by_process, &keys, &stores); i < count; i++) {
		uint64_t pid;
		if (!number_in_key(item(self, keys, i), '.', &pid) || pid == 0 || pid > INT32_MAX)
			continue;
		object store = item(self, stores, i);
		struct bundle_process *process = process_of(self->run, (int32_t)pid);
		read_images(self, process,
		            member(self, store, "com.apple.xray.symbolstore.signature"));
		if (process->name == NULL)
			process->name = path_last_part(keep_text(self, member(self, store, "$2")));
	}
}

/* It has an array for the device: the ticks at the run's start, and the timebase. */
static void read_clock(struct form_template *self, object by_device)
{
	object keys, values;
	if (pairs_of(self, by_device, &keys, &values) != 1)
		return;
	object info = member(self, item(self, values, 0), "NS.objects");
	if (bplist_is_list(&info) && info.count >= 3 &&
	    integer_of(item(self, info, 0), &self->start_ticks) &&
	    integer_of(item(self, info, 1), &self->numer))
		integer_of(item(self, info, 2), &self->denom);
}

/* Returns NULL, or the fault. */
static const char *read_template(struct bundle_run *run, const struct buf *file)
{
	struct form_template self = { .run = run };
	object root;
	if (!bplist_open(&self.plist, file->data, file->size, &root))
		return self.plist.why;
	object archived = member(&self, root, "$objects"), top = member(&self, root, "$top");
	if (archived.kind != BPLIST_ARRAY)
		return "it is no keyed archive";
	self.plist.archived = archived;
	object runs = member(&self, member(&self, top, "com.apple.xray.run.data"), "$1");
	object data = value_for(&self, runs, NULL);
	object stores = member(&self, top, "com.apple.xray.symbolstoremanager.symbolstores");
	integer_of(value_for(&self, data, "runningTime"), &run->running_time);
	read_clock(&self, value_for(&self, data, "mach_time_info"));
	read_symbols_by_pid(&self, value_for(&self, data, "symbolsByPid"));
	read_symbol_stores(&self, value_for(&self, stores, NULL));
	return self.plist.why;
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
		list_add(&archive->functions,
		         (struct extent){ le32(at), le32(at + 4), symbol_name(file, at), NULL,
		                          (uint32_t)(at - head) });
	for (const char *at = head + calls; at < head + lines; at += CALL_BYTES)
		list_add(&archive->inlined_calls,
		         (struct extent){ le32(at), .size = le32(at + 4) });
	for (const char *at = head + lines; at < head + end; at += LINE_BYTES)
		list_add(&archive->lines,
		         (struct extent){ le32(at), le32(at + 4), NULL,
		                          archive_string(file, le32(at + 8)), le32(at + 12) });
	return NULL;
}

static struct symbols_archive *archive_of(struct bundle_run *run, const struct bundle_image *image)
{
	struct bundle *bundle = run->bundle;
	uint64_t key = hash_bytes(HASH_START, image->uuid, UUID_BYTES);
	bool is_known = map_get(&run->archives, key) != NULL;
	struct symbols_archive *archive = map_obtain(&run->archives, key, sizeof *archive);
	if (is_known)
		return archive;
	char *name = pool_keep(&run->pool, xprintf("%s.symbolsarchive", image->uuid_text));
	bundle->folder = "symbols/stores/";
	if (!bundle_read(bundle, name, MAX_ARCHIVE_BYTES, false))
		return archive;
	archive->file = bundle->file;
	bundle->file = (struct buf){ 0 };
	buf_add(&archive->file, "", 0);
	const char *why = parse_archive(archive, image->uuid);
	if (why)
		bundle_fault(bundle, bundle->path, why);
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
static void take_image_event(struct bundle_run *run, const struct event_row *event)
{
	struct bundle_process *process = process_of(run, event->row.pid);
	uint32_t id = event->row.event.id;
	process->is_announced |= process->images.count == 0;
	if (!process->is_announced || process->images.count == MAX_IMAGES)
		return;
	if (id == ID_IMAGE_MAP_A || id == ID_IMAGE_UNMAP_A) {
		uint8_t uuid[UUID_BYTES];
		put_le(uuid, 8, event->args[0]);
		put_le(uuid + 8, 8, event->args[1]);
		struct bundle_image *image = add_image(process, uuid);
		const struct symbols_archive *archive = archive_of(run, image);
		const char *text = archive_segment(archive, "__TEXT");
		image->is_arm64 = text && le32(archive->file.data + 68) == CPU_ARM64;
		add_segment(process, "__TEXT", event->args[2], text ? le64(text + 8) : 0);
	} else if ((id == ID_IMAGE_MAP_B || id == ID_IMAGE_UNMAP_B) && process->images.count &&
	           list_last(&process->images)->path == NULL) {
		list_last(&process->images)->path = map_get(&run->trace_strings, event->args[1]);
	}
}

void run_read_code(struct bundle_run *run, const struct buf *template)
{
	const char *why = template ? read_template(run, template) : NULL;
	if (why)
		bundle_fault(run->bundle, "form.template", why);
	map_foreach(&run->processes, slot) {
		const struct bundle_process *process = slot->value;
		if (process->name)
			map_put(&run->process_names, slot->key, (void *)process->name);
	}
	rows_foreach(const struct event_row, event, run, ROWS_EVENTS)
		if (event->row.pid != NO_PID && id_subclass(event->row.event.id) == SUBCLASS_IMAGE)
			take_image_event(run, event);
}

void run_write_mappings(const struct bundle_run *run, int32_t pid)
{
	const struct bundle_process *process = map_get(&run->processes, (uint64_t)pid);
	for (size_t i = 0; process && i < process->images.count; i++) {
		const struct bundle_image *image = &process->images.items[i];
		write_mapping(&(struct mapping){ pid, image->uuid, image->address, image->size,
		                                 public_path(image->path), false });
	}
}

/* Of images that had that address in turn, the first that was not unloaded by then. */
static const struct extent *segment_at(struct bundle_process *process, uint64_t address,
                                       uint64_t time)
{
	const struct bundle_image *images = process->images.items;
	const struct extent *found = NULL, *segment = NULL;
	while ((segment = find_extent(&process->segments, address, segment)) != NULL) {
		uint64_t unloaded = images[segment->number].unload_time;
		if (unloaded >= time &&
		    (found == NULL || unloaded < images[found->number].unload_time))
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
	const struct extent *function = find_extent(&archive->functions, offset, NULL);
	const struct extent *line = find_extent(&archive->lines, offset, NULL);
	site->function = function ? function->name : NULL;
	if (function && line && find_extent(&archive->inlined_calls, offset, NULL) == NULL) {
		site->file = line->file;
		site->line = line->number;
	}
}

static struct site site_at(struct bundle_run *run, struct bundle_process *process,
                           const struct extent *segment, uint64_t address, bool is_return)
{
	struct site site = { .address = address, .is_return = is_return };
	const struct bundle_image *image = segment ? &process->images.items[segment->number] : NULL;
	const struct extent *listed = find_extent(&process->lines, address, NULL);
	const struct extent *function =
		listed ? listed : find_extent(&process->functions, address - is_return, NULL);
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
		name_from_archive(&site, archive_of(run, image), segment, address - is_return);
	}
	return site;
}

/* Of an address as stored. MAX_SITES if it would be one too many. */
static size_t site_id(struct bundle_run *run, const struct recorded_row *row, uint64_t address,
                      bool is_return)
{
	struct bundle_process *process = process_of(run, row->pid);
	const struct extent *segment =
		segment_at(process, address - (is_return || run->has_pc_bias), row->time);
	const struct bundle_image *image = segment ? &process->images.items[segment->number] : NULL;
	if (!is_return)
		address = image && image->is_arm64 ? address & ~UINT64_C(3)
		                                   : address - run->has_pc_bias;
	/* One address is another site in another image, and as a return address. */
	uint64_t owner = (image ? (uintptr_t)image : (uintptr_t)process) + is_return;
	uint64_t key = address ^ owner * HASH_START;
	size_t known = run->sites.count;
	if (known == MAX_SITES && map_get(&run->sites, key) == NULL)
		return MAX_SITES;
	size_t id = map_number(&run->sites, key);
	if (id == known) {
		struct site site = site_at(run, process, segment, address, is_return);
		write_site(id, &site);
	}
	return id;
}

size_t run_sites(struct bundle_run *run, const struct recorded_row *row, size_t sites[MAX_FRAMES])
{
	uint64_t addresses[MAX_FRAMES];
	int count = run_stack(run, row, addresses);
	for (int i = 0; i < count; i++) {
		sites[i] = site_id(run, row, addresses[i], i > 0);
		if (sites[i] == MAX_SITES) {
			bundle_fault(run->bundle, "time-profile",
			             "its stacks have over 2000000 distinct frames; later samples "
			             "lack theirs");
			return 0;
		}
	}
	return count < 0 ? 0 : (size_t)count;
}

void run_free_code(struct bundle_run *run)
{
	map_foreach(&run->processes, slot) {
		struct bundle_process *process = slot->value;
		free(process->images.items);
		free(process->segments.items);
		free(process->functions.items);
		free(process->lines.items);
	}
	map_foreach(&run->archives, slot) {
		struct symbols_archive *archive = slot->value;
		buf_free(&archive->file);
		free(archive->functions.items);
		free(archive->inlined_calls.items);
		free(archive->lines.items);
	}
	map_clear(&run->processes, free);
	map_clear(&run->archives, free);
	map_clear(&run->sites, NULL);
	pool_free(&run->pool);
}
