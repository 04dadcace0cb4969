/* A dyld shared cache has gigabytes, so only an image's own tables are read, when it is sampled. */
#include <string.h>

#include "extras/kdt-stacks/symbols/macho.h"

enum {
	/* The header's fields. Each exists only below the offset of the mappings. */
	AT_MAPPINGS = 0x10,
	AT_LOCALS = 0x48,
	AT_UUID = 0x58,
	AT_IMAGES = 0x88,
	AT_SUB_CACHES = 0x188,
	AT_SYMBOLS_UUID = 0x190,
	HEADER_BYTES = 0x1a0,
	LAST_HEADER_WITHOUT_SUFFIXES = 0x1c8,

	MAPPING_BYTES = 32,
	IMAGE_BYTES = 32,
	SUFFIX_BYTES = 32,
	SYMBOLS_AT_ONCE = 4096,

	MAX_SUB_CACHES = 254,
	MAX_MAPPINGS = 64, /* of one file */
	MAX_IMAGES = 65536,
	MAX_SYMBOLS = 1 << 22, /* of one image; and its functions */
	MAX_PATH_BYTES = 1024,
	MAX_PADDING = 16, /* after the function starts */
};

struct cache_file {
	struct file_part bytes;
	uint8_t header[HEADER_BYTES]; /* with zeros for the fields that it lacks */
};

struct cache_mapping {
	uint64_t address;
	struct file_part bytes;
};

static const char *read_header(struct shared_cache *cache, struct cache_file *file,
                               const uint8_t *uuid)
{
	if (!part_read(file->bytes, 0, file->header, AT_UUID))
		return FILE_IS_CUT;
	uint32_t size = le32(file->header + AT_MAPPINGS);
	uint32_t count = le32(file->header + AT_MAPPINGS + 4);
	if (memcmp(file->header, CACHE_MAGIC, strlen(CACHE_MAGIC)) != 0 ||
	    size < AT_UUID + UUID_BYTES || count > MAX_MAPPINGS)
		return "its header is damaged";
	if (!part_read(file->bytes, 0, file->header, size < HEADER_BYTES ? size : HEADER_BYTES))
		return FILE_IS_CUT;
	if (uuid && memcmp(file->header + AT_UUID, uuid, UUID_BYTES) != 0)
		return "it is part of another cache";
	for (uint64_t i = 0; i < count; i++) {
		uint8_t row[MAPPING_BYTES];
		if (!part_read(file->bytes, size + i * MAPPING_BYTES, row, sizeof row))
			return FILE_IS_CUT;
		struct file_part bytes = part_of(file->bytes, le64(row + 16), le64(row + 8));
		if (bytes.stream == NULL)
			return FILE_IS_CUT;
		list_add(&cache->mappings, (struct cache_mapping){ le64(row), bytes });
	}
	return NULL;
}

/* Adds its mappings. `uuid` is the one that it must have, or NULL. Returns NULL, or the fault. */
static const char *open_file(struct shared_cache *cache, struct cache_file *file,
                             const char *suffix, const uint8_t *uuid)
{
	size_t mapping_count = cache->mappings.count;
	char *path = xprintf("%s%s", cache->path, suffix);
	*file = (struct cache_file){ 0 };
	const char *fault = cache->open(path, &file->bytes);
	free(path);
	if (fault)
		return fault;
	list_add(&cache->streams, file->bytes.stream);
	fault = read_header(cache, file, uuid);
	if (fault)
		cache->mappings.count = mapping_count;
	return fault;
}

static void close_files(struct shared_cache *cache)
{
	for (size_t i = 0; i < cache->streams.count; i++)
		fclose(cache->streams.items[i]);
	cache->streams.count = cache->mappings.count = 0;
}

static const char *read_images(struct shared_cache *cache, const struct cache_file *file)
{
	uint64_t count = le64(file->header + AT_IMAGES + 8);
	if (count == 0 || count > MAX_IMAGES || cache->mappings.count == 0)
		return "it has no table of images, or one of over 65536";
	struct file_part table =
		part_of(file->bytes, le64(file->header + AT_IMAGES), count * IMAGE_BYTES);
	if (table.stream == NULL)
		return FILE_IS_CUT;
	memcpy(cache->uuid, file->header + AT_UUID, UUID_BYTES);
	cache->base = cache->mappings.items[0].address;
	for (uint64_t i = 0; i < count; i++) {
		uint8_t row[IMAGE_BYTES];
		char path[MAX_PATH_BYTES];
		if (!part_read(table, i * IMAGE_BYTES, row, sizeof row) ||
		    le64(row + 16) < cache->base ||
		    !part_text(file->bytes, le32(row + 28), path, sizeof path))
			return "its table of images is damaged";
		struct stored_image image = { .text = { le64(row + 16), le32(row + 24) },
			                      .path = xstrdup(path) };
		memcpy(image.uuid, row, UUID_BYTES);
		list_add(&cache->images, image);
	}
	return NULL;
}

const char *cache_read(struct shared_cache *cache)
{
	struct cache_file file;
	const char *fault = open_file(cache, &file, "", NULL);
	fault = fault ? fault : read_images(cache, &file);
	close_files(cache);
	return fault;
}

/* Only the main file can have a second fault. */
static void warn(struct shared_cache *cache, const char *suffix, const char *fault)
{
	if (fault && (*suffix || !cache->has_warned))
		cache->warn(cache->path, suffix, fault);
	cache->has_warned |= fault && *suffix == '\0';
}

static bool add_file(struct shared_cache *cache, struct cache_file *file, const char *suffix,
                     const uint8_t *uuid)
{
	const char *fault = open_file(cache, file, suffix, uuid);
	warn(cache, suffix, fault);
	cache->lacks_file |= fault != NULL;
	return fault == NULL;
}

/* Up to iOS 15 they are numbered from 1. Later, each row has its suffix. */
static const char *add_sub_caches(struct shared_cache *cache, const struct cache_file *main_file)
{
	bool has_suffixes = le32(main_file->header + AT_MAPPINGS) > LAST_HEADER_WITHOUT_SUFFIXES;
	uint64_t table = le32(main_file->header + AT_SUB_CACHES);
	uint32_t count = le32(main_file->header + AT_SUB_CACHES + 4);
	size_t row_size = UUID_BYTES + 8 + (has_suffixes ? SUFFIX_BYTES : 0);
	if (count > MAX_SUB_CACHES)
		return "it has over 254 sub-caches";
	for (unsigned i = 0; i < count; i++) {
		char row[UUID_BYTES + 8 + SUFFIX_BYTES + 1] = { 0 }, *suffix = row + UUID_BYTES + 8;
		struct cache_file file;
		if (!part_read(main_file->bytes, table + i * row_size, row, row_size) ||
		    strchr(suffix, '/'))
			return "its table of sub-caches is damaged";
		if (!has_suffixes)
			snprintf(suffix, SUFFIX_BYTES, ".%u", i + 1);
		add_file(cache, &file, suffix, (const uint8_t *)row);
	}
	return NULL;
}

static const char *read_locals(struct shared_cache *cache, const struct cache_file *file)
{
	uint64_t at = le64(file->header + AT_LOCALS), size = le64(file->header + AT_LOCALS + 8);
	struct file_part all = part_of(file->bytes, at, size);
	uint8_t head[24];
	if (size == 0)
		return NULL;
	if (all.stream == NULL || !part_read(file->bytes, at, head, sizeof head))
		return "its local symbols are cut short";
	uint64_t symbol_count = le32(head + 4), row_count = le32(head + 20);
	struct file_part rows = part_of(all, le32(head + 16), row_count * cache->local_row_size);
	cache->local_symbols = part_of(all, le32(head), symbol_count * SYMBOL_BYTES);
	cache->local_strings = part_of(all, le32(head + 8), le32(head + 12));
	if (!rows.stream || !cache->local_symbols.stream || !cache->local_strings.stream ||
	    row_count > MAX_IMAGES)
		return "its local symbols are damaged";
	cache->local_rows = part_bytes(rows);
	cache->local_row_count = cache->local_rows ? (size_t)row_count : 0;
	return NULL;
}

static void open_files(struct shared_cache *cache)
{
	struct cache_file main_file, symbols;
	const uint8_t *symbols_uuid = main_file.header + AT_SYMBOLS_UUID;
	cache->is_open = true;
	if (!add_file(cache, &main_file, "", cache->uuid))
		return;
	warn(cache, "", add_sub_caches(cache, &main_file));
	size_t mapping_count = cache->mappings.count;
	cache->local_row_size = le32(main_file.header + AT_MAPPINGS) >= AT_SYMBOLS_UUID ? 16 : 12;
	if (le64(symbols_uuid) == 0 && le64(symbols_uuid + 8) == 0)
		warn(cache, "", read_locals(cache, &main_file));
	else if (add_file(cache, &symbols, ".symbols", symbols_uuid))
		warn(cache, ".symbols", read_locals(cache, &symbols));
	cache->mappings.count = mapping_count; /* .symbols maps nothing */
}

static struct file_part part_at(const struct shared_cache *cache, uint64_t address, uint64_t size)
{
	list_foreach(const struct cache_mapping, mapping, &cache->mappings) {
		struct file_part part = part_of(mapping->bytes, address - mapping->address, size);
		if (part.stream &&
		    range_holds((struct range){ mapping->address, mapping->bytes.size }, address))
			return part;
	}
	return (struct file_part){ 0 };
}

static struct file_part local_symbols_of(const struct shared_cache *cache, uint64_t address)
{
	for (size_t i = 0; i < cache->local_row_count; i++) {
		const uint8_t *row = cache->local_rows + i * cache->local_row_size;
		const uint8_t *counts = row + cache->local_row_size - 8;
		if ((cache->local_row_size == 16 ? le64(row) : le32(row)) != address - cache->base)
			continue;
		uint64_t first = le32(counts), count = le32(counts + 4);
		struct file_part own =
			part_of(cache->local_symbols, first * SYMBOL_BYTES, count * SYMBOL_BYTES);
		if (own.stream)
			return own;
	}
	return (struct file_part){ 0 };
}

/* A copy that broke off may have zeros from some place on, which would end the list early. */
static bool read_starts(struct functions *functions, struct file_part part)
{
	uint8_t *bytes = part.size > MAX_SYMBOLS * UINT64_C(3) ? NULL : part_bytes(part);
	if (bytes == NULL)
		return false;
	struct uleb_cursor cursor = { bytes, bytes + part.size, false };
	bool sound = true;
	for (uint64_t start = 0; sound && cursor.at < cursor.end && *cursor.at;) {
		uint64_t step = next_uleb(&cursor);
		sound = step && step <= UINT32_MAX - start && functions->list.count < MAX_SYMBOLS;
		start += step;
		list_add(&functions->list, (struct function){ (uint32_t)start, 0 });
	}
	sound &= cursor.end - cursor.at <= MAX_PADDING;
	free(bytes);
	functions->list.room = functions->list.count;
	functions->list.items =
		xrealloc(functions->list.items, functions->list.room, sizeof(struct function));
	return sound;
}

/* An exported name goes before the others. */
static void add_name(struct functions *functions, uint64_t offset, uint32_t name, bool exported)
{
	size_t below = functions_below(functions->list.items, functions->list.count, offset);
	struct function *function = below ? &functions->list.items[below - 1] : NULL;
	if (function == NULL || function->start != offset)
		return;
	if (function->name)
		list_add(&functions->aliases,
		         (struct function){ function->start, exported ? function->name : name });
	if (function->name == 0 || exported)
		function->name = name;
}

static bool read_symbols(struct functions *functions, struct file_part part, uint64_t text,
                         uint32_t flag, bool exported_only)
{
	uint8_t symbols[SYMBOLS_AT_ONCE * SYMBOL_BYTES];
	if (part.size > (uint64_t)MAX_SYMBOLS * SYMBOL_BYTES)
		return false;
	for (size_t done = 0, size; done < part.size; done += size) {
		size = part.size - done < sizeof symbols ? (size_t)part.size - done
		                                         : sizeof symbols;
		if (!part_read(part, done, symbols, size))
			return false;
		for (const uint8_t *at = symbols; at < symbols + size; at += SYMBOL_BYTES) {
			bool exported = at[4] & N_EXT;
			if ((at[4] & N_STAB_AND_TYPE) == N_SECT && (exported || !exported_only) &&
			    le32(at) && le32(at) < NAME_IS_LOCAL)
				add_name(functions, le64(at + 8) - text, le32(at) | flag, exported);
		}
	}
	return true;
}

static int by_start(const void *first, const void *second)
{
	const struct function *a = first, *b = second;
	return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->name, b->name);
}

/* The load commands give offsets in __LINKEDIT, which all images share, and any file may hold. */
static bool read_functions(struct shared_cache *cache, const struct stored_image *image,
                           struct functions *functions)
{
	uint64_t text = image->text.start;
	struct file_part header = part_at(cache, text, 1);
	struct slice slice;
	header.size = UINT64_MAX - header.start; /* part_at() bounds its tables */
	if (header.stream == NULL || !slice_read(&slice, header) || slice.fault ||
	    memcmp(slice.uuid, image->uuid, UUID_BYTES) != 0 || slice.text.start != text)
		return false;
	if (slice.starts.size == 0)
		return true;
	uint64_t base = slice.linkedit;
	struct file_part starts = part_at(cache, base + slice.starts.start, slice.starts.size);
	struct file_part symbols = part_at(cache, base + slice.symbols.start, slice.symbols.size);
	struct file_part locals = local_symbols_of(cache, text);
	functions->code = slice.code;
	functions->strings = part_at(cache, base + slice.strings.start, slice.strings.size);
	functions->local_strings = cache->local_strings;
	/* Where local symbols are kept apart, the image's own table calls each <redacted>. */
	if (!read_starts(functions, starts) ||
	    !read_symbols(functions, symbols, text, 0, locals.size != 0) ||
	    !read_symbols(functions, locals, text, NAME_IS_LOCAL, false))
		return false;
	list_sort(&functions->aliases, by_start);
	return slice.symbols.size == 0 || (symbols.stream && functions->strings.stream);
}

struct functions *cache_functions(struct shared_cache *cache, const struct stored_image *image)
{
	struct functions *functions = xcalloc(1, sizeof *functions);
	if (!cache->is_open)
		open_files(cache);
	if (read_functions(cache, image, functions))
		return functions;
	if (!cache->lacks_file)
		warn(cache, "", "the tables of an image are damaged");
	functions_free(functions);
	return NULL;
}

void cache_free(struct shared_cache *cache)
{
	close_files(cache);
	list_foreach(struct stored_image, image, &cache->images)
		free(image->path);
	free(cache->images.items);
	free((void *)cache->streams.items);
	free(cache->mappings.items);
	free(cache->local_rows);
}
