#include "extras/kdt-stacks/symbols/cache.h"

#include "common/base/alloc.h"

#define CUT "it is cut short"
#define DAMAGED "its header is damaged"
#define DAMAGED_IMAGE "the tables of an image are damaged"

/* A name is an offset into the image's strings, or with this bit into the local ones. */
#define NAME_IS_LOCAL 0x80000000u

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
	MAX_PADDING = 16, /* after the function starts */
	SYMBOLS_AT_ONCE = 4096,
};

struct cache_file {
	char *path;
	FILE *stream; /* NULL if it cannot be used */
	uint64_t size;
	uint8_t header[HEADER_BYTES]; /* with zeros for the fields that it lacks */
	struct cache_mapping {
		struct range addresses;
		uint64_t offset;
	} mappings[CACHE_MAX_MAPPINGS];
	size_t mapping_count;
	bool warned;
};

/* Bytes that lie inside one file. */
struct file_part {
	struct cache_file *file; /* NULL for none */
	struct range range;
};

struct local_symbols {
	struct file_part symbols, strings;
	uint8_t *rows; /* an image's offset from the base, its first symbol, and their count */
	size_t row_count, row_size;
};

struct cached_functions {
	struct range code[MACHO_MAX_CODE_SECTIONS];
	size_t code_count;
	struct file_part strings, local_strings;
	struct cached_name {
		uint32_t start, name; /* the name is 0 for none */
	} * items, *aliases;
	size_t count, alias_count, alias_capacity;
};

static bool read_file(const struct cache_file *file, uint64_t offset, void *to, size_t size)
{
	return range_fits(offset, size, file->size) &&
	       macho_read_at(file->stream, offset, to, size);
}

/* Reads up to a NUL. False if none comes within the capacity, or the part. */
static bool read_text(struct file_part part, uint64_t offset, char *to, size_t capacity)
{
	if (offset >= part.range.size ||
	    fseeko(part.file->stream, (off_t)(part.range.start + offset), SEEK_SET) != 0)
		return false;
	for (size_t i = 0; i < capacity && i < part.range.size - offset; i++) {
		int c = getc(part.file->stream);
		to[i] = (char)c;
		if (c <= 0)
			return c == 0;
	}
	return false;
}

static const char *read_header(struct cache_file *file, const uint8_t *uuid)
{
	uint8_t row[MAPPING_BYTES];
	if (!read_file(file, 0, file->header, AT_UUID))
		return CUT;
	uint32_t size = le32(file->header + AT_MAPPINGS),
		 count = le32(file->header + AT_MAPPINGS + 4);
	if (memcmp(file->header, CACHE_MAGIC, strlen(CACHE_MAGIC)) != 0 ||
	    size < AT_UUID + UUID_BYTES || count > CACHE_MAX_MAPPINGS)
		return DAMAGED;
	if (!read_file(file, 0, file->header, size < HEADER_BYTES ? size : HEADER_BYTES))
		return CUT;
	if (uuid && memcmp(file->header + AT_UUID, uuid, UUID_BYTES) != 0)
		return "it is part of another cache";
	for (; file->mapping_count < count; file->mapping_count++) {
		if (!read_file(file, size + (uint64_t)file->mapping_count * MAPPING_BYTES, row,
		               sizeof row) ||
		    !range_fits(le64(row + 16), le64(row + 8), file->size))
			return CUT;
		file->mappings[file->mapping_count] =
			(struct cache_mapping){ { le64(row), le64(row + 8) }, le64(row + 16) };
	}
	return NULL;
}

static void close_file(struct cache_file *file)
{
	if (file->stream)
		fclose(file->stream);
	file->stream = NULL;
	file->mapping_count = 0;
}

/* `uuid` is the one that it must have, or NULL. Returns NULL, or the fault. */
static const char *open_file(const struct shared_cache *cache, struct cache_file *file,
                             const char *suffix, const uint8_t *uuid)
{
	struct buf path = { 0 };
	const char *fault = NULL;
	buf_printf(&path, "%s%s", cache->path, suffix);
	*file = (struct cache_file){ .path = path.data };
	file->stream = cache->open(file->path, &file->size, &fault);
	fault = file->stream ? read_header(file, uuid) : fault;
	if (fault)
		close_file(file);
	return fault;
}

static const char *read_images(struct shared_cache *cache, struct cache_file *file)
{
	uint64_t table = le64(file->header + AT_IMAGES), count = le64(file->header + AT_IMAGES + 8);
	if (count == 0 || count > CACHE_MAX_IMAGES || file->mapping_count == 0)
		return "it has no table of images, or one of over 65536";
	if (!range_fits(table, count * IMAGE_BYTES, file->size))
		return CUT;
	memcpy(cache->uuid, file->header + AT_UUID, UUID_BYTES);
	cache->base = file->mappings[0].addresses.start;
	cache->images = xcalloc((size_t)count, sizeof *cache->images);
	for (; cache->image_count < count; cache->image_count++) {
		struct cache_image *image = &cache->images[cache->image_count];
		uint8_t row[IMAGE_BYTES];
		char path[CACHE_MAX_PATH_BYTES];
		if (!read_file(file, table + cache->image_count * IMAGE_BYTES, row, sizeof row) ||
		    le64(row + 16) < cache->base ||
		    !read_text((struct file_part){ file, { 0, file->size } }, le32(row + 28), path,
		               sizeof path))
			return "its table of images is damaged";
		memcpy(image->uuid, row, UUID_BYTES);
		image->text = (struct range){ le64(row + 16), le32(row + 24) };
		image->path = xstrdup(path);
	}
	return NULL;
}

const char *cache_read(struct shared_cache *cache)
{
	struct cache_file file;
	const char *fault = open_file(cache, &file, "", NULL);
	fault = fault ? fault : read_images(cache, &file);
	close_file(&file);
	free(file.path);
	return fault;
}

static void warn(const struct shared_cache *cache, struct cache_file *file, const char *fault)
{
	if (fault && !file->warned)
		cache->warn(file->path, fault);
	file->warned |= fault != NULL;
}

static struct cache_file *add_file(struct shared_cache *cache, const char *suffix,
                                   const uint8_t *uuid)
{
	struct cache_file *file = &cache->files[cache->file_count++];
	warn(cache, file, open_file(cache, file, suffix, uuid));
	return file;
}

/* Up to iOS 15 they are numbered from 1. Later, each row has its suffix. */
static const char *open_sub_caches(struct shared_cache *cache)
{
	const struct cache_file *main_file = cache->files;
	bool has_suffixes = le32(main_file->header + AT_MAPPINGS) > LAST_HEADER_WITHOUT_SUFFIXES;
	uint32_t table = le32(main_file->header + AT_SUB_CACHES),
		 count = le32(main_file->header + AT_SUB_CACHES + 4);
	size_t row_size = UUID_BYTES + 8 + (has_suffixes ? SUFFIX_BYTES : 0);
	if (count > CACHE_MAX_FILES - 2)
		return "it has over 254 sub-caches";
	for (uint32_t i = 0; i < count; i++) {
		char row[UUID_BYTES + 8 + SUFFIX_BYTES + 1] = { 0 }, *suffix = row + UUID_BYTES + 8;
		if (!read_file(main_file, table + (uint64_t)i * row_size, row, row_size) ||
		    strchr(suffix, '/'))
			return "its table of sub-caches is damaged";
		if (!has_suffixes)
			snprintf(suffix, SUFFIX_BYTES, ".%u", (unsigned)i + 1);
		add_file(cache, suffix, (const uint8_t *)row);
	}
	return NULL;
}

static const char *read_locals(struct shared_cache *cache, struct cache_file *file)
{
	uint64_t at = le64(file->header + AT_LOCALS), size = le64(file->header + AT_LOCALS + 8);
	uint8_t head[24];
	if (file->stream == NULL || size == 0)
		return NULL;
	if (!range_fits(at, size, file->size) || !read_file(file, at, head, sizeof head))
		return "its local symbols are cut short";
	struct local_symbols locals = {
		{ file, { at + le32(head), (uint64_t)le32(head + 4) * MACHO_SYMBOL_BYTES } },
		{ file, { at + le32(head + 8), le32(head + 12) } },
		.row_count = le32(head + 20),
		.row_size = le32(cache->files->header + AT_MAPPINGS) >= AT_SYMBOLS_UUID ? 16 : 12,
	};
	if (!range_fits(le32(head), locals.symbols.range.size, size) ||
	    !range_fits(le32(head + 8), le32(head + 12), size) ||
	    locals.row_count > CACHE_MAX_IMAGES ||
	    !range_fits(le32(head + 16), locals.row_count * locals.row_size, size))
		return "its local symbols are damaged";
	locals.rows = xcalloc(locals.row_count, locals.row_size);
	if (!read_file(file, at + le32(head + 16), locals.rows, locals.row_count * locals.row_size))
		locals.row_count = 0;
	cache->locals = memcpy(xmalloc(sizeof locals), &locals, sizeof locals);
	return NULL;
}

static void open_files(struct shared_cache *cache)
{
	static const uint8_t none[UUID_BYTES];
	cache->files = xcalloc(CACHE_MAX_FILES, sizeof *cache->files);
	struct cache_file *main_file = add_file(cache, "", cache->uuid), *locals = main_file;
	if (main_file->stream == NULL)
		return;
	warn(cache, main_file, open_sub_caches(cache));
	if (memcmp(main_file->header + AT_SYMBOLS_UUID, none, UUID_BYTES) != 0) {
		locals = add_file(cache, ".symbols", main_file->header + AT_SYMBOLS_UUID);
		locals->mapping_count = 0;
	}
	warn(cache, locals, read_locals(cache, locals));
}

static struct file_part part_at(const struct shared_cache *cache, uint64_t address, uint64_t size)
{
	for (struct cache_file *file = cache->files; file < cache->files + cache->file_count;
	     file++)
		for (size_t i = 0; i < file->mapping_count; i++) {
			const struct cache_mapping *mapping = &file->mappings[i];
			uint64_t inside = address - mapping->addresses.start;
			if (range_holds(mapping->addresses, address) &&
			    range_fits(inside, size, mapping->addresses.size))
				return (struct file_part){ file,
					                   { mapping->offset + inside, size } };
		}
	return (struct file_part){ 0 };
}

/* A copy that broke off may have zeros from some place on, which would end the list early. */
static bool read_starts(struct cached_functions *functions, struct file_part part)
{
	if (part.range.size > CACHE_MAX_SYMBOLS * UINT64_C(3))
		return false;
	size_t size = (size_t)part.range.size;
	uint8_t *bytes = xmalloc(size + 1);
	struct uleb_cursor cursor = { bytes, bytes + size, false };
	bool sound = read_file(part.file, part.range.start, bytes, size);
	uint64_t start = 0;
	functions->items = xcalloc(size < CACHE_MAX_SYMBOLS ? size : CACHE_MAX_SYMBOLS,
	                           sizeof *functions->items);
	while (sound && cursor.at < cursor.end && *cursor.at) {
		uint64_t step = next_uleb(&cursor);
		sound = step && step <= UINT32_MAX - start && functions->count < CACHE_MAX_SYMBOLS;
		start += step;
		if (sound)
			functions->items[functions->count++].start = (uint32_t)start;
	}
	sound &= cursor.end - cursor.at <= MAX_PADDING;
	free(bytes);
	functions->items = xrealloc(functions->items, functions->count, sizeof *functions->items);
	return sound;
}

/* How many of them start at or below the offset. */
static size_t count_below(const struct cached_name *items, size_t count, uint64_t offset)
{
	size_t low = 0, high = count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (items[middle].start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_name(struct cached_functions *functions, uint64_t offset, uint32_t name,
                     bool exported)
{
	size_t below = count_below(functions->items, functions->count, offset);
	struct cached_name *function = below ? &functions->items[below - 1] : NULL;
	if (function == NULL || function->start != offset)
		return;
	struct cached_name alias = { function->start, exported ? function->name : name };
	if (function->name) {
		functions->aliases = xgrow(functions->aliases, &functions->alias_capacity,
		                           functions->alias_count + 1, sizeof alias);
		functions->aliases[functions->alias_count++] = alias;
	}
	if (function->name == 0 || exported)
		function->name = name;
}

/* Where local symbols are kept apart, the image's own table calls each of them <redacted>. */
static bool read_symbols(struct cached_functions *functions, struct file_part part, uint64_t text,
                         uint32_t flag, bool exported_only)
{
	uint8_t symbols[SYMBOLS_AT_ONCE * MACHO_SYMBOL_BYTES];
	if (part.range.size > (uint64_t)CACHE_MAX_SYMBOLS * MACHO_SYMBOL_BYTES)
		return false;
	for (uint64_t at = 0; at < part.range.size; at += sizeof symbols) {
		size_t size = part.range.size - at < sizeof symbols ? (size_t)(part.range.size - at)
		                                                    : sizeof symbols;
		if (!read_file(part.file, part.range.start + at, symbols, size))
			return false;
		for (const uint8_t *symbol = symbols; symbol < symbols + size;
		     symbol += MACHO_SYMBOL_BYTES)
			if ((symbol[4] & N_STAB_AND_TYPE) == N_SECT &&
			    (symbol[4] & N_EXT || !exported_only) && le32(symbol) &&
			    le32(symbol) < NAME_IS_LOCAL)
				add_name(functions, le64(symbol + 8) - text, le32(symbol) | flag,
				         symbol[4] & N_EXT);
	}
	return true;
}

static struct file_part local_symbols_of(const struct shared_cache *cache,
                                         const struct cache_image *image)
{
	const struct local_symbols *locals = cache->locals;
	for (size_t i = 0; locals && i < locals->row_count; i++) {
		const uint8_t *row = locals->rows + i * locals->row_size,
			      *counts = row + locals->row_size - 8;
		struct range own = { (uint64_t)le32(counts) * MACHO_SYMBOL_BYTES,
			             (uint64_t)le32(counts + 4) * MACHO_SYMBOL_BYTES };
		if ((locals->row_size == 16 ? le64(row) : le32(row)) ==
		            image->text.start - cache->base &&
		    range_fits(own.start, own.size, locals->symbols.range.size))
			return (struct file_part){ locals->symbols.file,
				                   { locals->symbols.range.start + own.start,
				                     own.size } };
	}
	return (struct file_part){ 0 };
}

static int by_start(const void *first, const void *second)
{
	const struct cached_name *a = first, *b = second;
	return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
	                            : (a->name > b->name) - (a->name < b->name);
}

static bool lacks_file(const struct shared_cache *cache)
{
	for (size_t i = 0; i < cache->file_count; i++)
		if (cache->files[i].stream == NULL)
			return true;
	return false;
}

/* The load commands give offsets in __LINKEDIT, which all images share, and any file may hold. */
static bool read_functions(struct shared_cache *cache, const struct cache_image *image,
                           struct cached_functions *functions)
{
	struct slice slice;
	struct file_part header = part_at(cache, image->text.start, 1);
	if (header.file == NULL ||
	    !macho_read_cached(&slice, header.file->stream, header.range.start) ||
	    memcmp(slice.uuid, image->uuid, UUID_BYTES) != 0 ||
	    slice.text.start != image->text.start)
		return false;
	if (slice.starts.size == 0)
		return true;
	struct file_part starts =
		part_at(cache, slice.linkedit + slice.starts.start, slice.starts.size);
	struct file_part symbols =
		part_at(cache, slice.linkedit + slice.symbols.start, slice.symbols.size);
	struct file_part locals = local_symbols_of(cache, image);
	memcpy(functions->code, slice.code, sizeof slice.code);
	functions->code_count = slice.code_count;
	functions->strings =
		part_at(cache, slice.linkedit + slice.strings.start, slice.strings.size);
	if (locals.file)
		functions->local_strings = cache->locals->strings;
	if (starts.file == NULL || !read_starts(functions, starts) ||
	    !read_symbols(functions, symbols, image->text.start, 0, locals.range.size != 0) ||
	    !read_symbols(functions, locals, image->text.start, NAME_IS_LOCAL, false))
		return false;
	if (functions->alias_count)
		qsort(functions->aliases, functions->alias_count, sizeof *functions->aliases,
		      by_start);
	return slice.symbols.size == 0 || (symbols.file && functions->strings.file);
}

struct cached_functions *cache_functions(struct shared_cache *cache,
                                         const struct cache_image *image)
{
	struct cached_functions *functions = xcalloc(1, sizeof *functions);
	if (cache->files == NULL)
		open_files(cache);
	if (read_functions(cache, image, functions))
		return functions;
	if (!lacks_file(cache))
		warn(cache, cache->files, DAMAGED_IMAGE);
	cached_functions_free(functions);
	return NULL;
}

static void add_text(const struct cached_functions *functions, uint32_t name, struct buf *names)
{
	char text[MACHO_MAX_NAME_BYTES + 2];
	struct file_part strings =
		name & NAME_IS_LOCAL ? functions->local_strings : functions->strings;
	if (name == 0 || !read_text(strings, name & ~NAME_IS_LOCAL, text, sizeof text))
		return;
	const char *plain = text + (*text == '_');
	for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
		if (strcmp(names->data + at, plain) == 0)
			return;
	if (*plain && strcmp(plain, "<redacted>") != 0)
		buf_add(names, plain, strlen(plain) + 1);
}

/* A function runs to the next start, or to the end of its section. */
bool cached_function_at(const struct cached_functions *functions, uint64_t offset, uint64_t *start,
                        struct buf *names)
{
	size_t below = count_below(functions->items, functions->count, offset), section = 0;
	while (section < functions->code_count && !range_holds(functions->code[section], offset))
		section++;
	if (below == 0 || section == functions->code_count ||
	    functions->items[below - 1].start < functions->code[section].start)
		return false;
	*start = functions->items[below - 1].start;
	if (names == NULL)
		return true;
	add_text(functions, functions->items[below - 1].name, names);
	size_t first =
		*start ? count_below(functions->aliases, functions->alias_count, *start - 1) : 0;
	for (size_t i = first; i < functions->alias_count && i < first + MACHO_MAX_ALIASES &&
	                       functions->aliases[i].start == *start;
	     i++)
		add_text(functions, functions->aliases[i].name, names);
	return true;
}

void cached_functions_free(struct cached_functions *functions)
{
	if (functions == NULL)
		return;
	free(functions->items);
	free(functions->aliases);
	free(functions);
}

void cache_free(struct shared_cache *cache)
{
	for (size_t i = 0; i < cache->file_count; i++) {
		close_file(&cache->files[i]);
		free(cache->files[i].path);
	}
	for (size_t i = 0; i < cache->image_count; i++)
		free(cache->images[i].path);
	if (cache->locals)
		free(cache->locals->rows);
	free(cache->locals);
	free(cache->files);
	free(cache->images);
}
