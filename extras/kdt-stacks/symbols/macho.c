#include "extras/kdt-stacks/symbols/macho.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/bytes.h"

#define MH_MAGIC_64 0xfeedfacfu
#define FAT_MAGIC 0xcafebabeu
#define FAT_MAGIC_64 0xcafebabfu
#define LC_DYLD_INFO_ONLY 0x80000022u
#define LC_DYLD_EXPORTS_TRIE 0x80000033u
#define S_ATTR_INSTRUCTIONS 0x80000400u /* pure, or some */

#define CUT "it is cut short"
#define DAMAGED "its load commands are damaged"

enum {
	HEADER_BYTES = 32,
	SEGMENT_BYTES = 72,
	SECTION_BYTES = 80,
	MH_DSYM = 10,
	LC_SYMTAB = 0x02,
	LC_SEGMENT_64 = 0x19,
	LC_UUID = 0x1b,
	LC_DYLD_INFO = 0x22,
	LC_FUNCTION_STARTS = 0x26,
	CPU_TYPE_X86_64 = 0x01000007,
	CPU_TYPE_ARM64 = 0x0100000c,
};

struct slice_parser {
	struct slice slice;
	struct range place; /* of the slice in the file */
	bool has_uuid;
	const char *fault;
};

bool macho_read_at(FILE *file, uint64_t offset, void *to, size_t size)
{
	return size == 0 ||
	       (fseeko(file, (off_t)offset, SEEK_SET) == 0 && fread(to, size, 1, file) == 1);
}

/* A new copy of those bytes, with a NUL after them; NULL if they cannot be read. */
static uint8_t *macho_bytes(FILE *file, struct range range)
{
	uint8_t *bytes = xmalloc((size_t)range.size + 1);
	bytes[range.size] = '\0';
	if (macho_read_at(file, range.start, bytes, (size_t)range.size))
		return bytes;
	free(bytes);
	return NULL;
}

static struct range table(struct slice_parser *parse, uint64_t start, uint64_t size)
{
	if (!range_fits(start, size, parse->place.size))
		parse->fault = CUT;
	else if (size > MACHO_MAX_TABLE_BYTES)
		parse->fault = "one of its tables is over 1 GiB";
	return (struct range){ parse->place.start + start, size };
}

static void read_sections(struct slice_parser *parse, struct range segment, const uint8_t *section,
                          uint32_t count)
{
	struct slice *slice = &parse->slice;
	for (; count > 0; count--, section += SECTION_BYTES) {
		struct range code = { le64(section + 32) - slice->text.start, le64(section + 40) };
		if (!(le32(section + 64) & S_ATTR_INSTRUCTIONS) || code.size == 0)
			continue;
		if (!range_fits(le64(section + 32) - segment.start, code.size, segment.size)) {
			parse->fault = DAMAGED;
		} else if (slice->code_count < MACHO_MAX_CODE_SECTIONS &&
		           range_fits(code.start, code.size, UINT32_MAX)) {
			slice->code[slice->code_count++] = code;
			if (code.start + code.size > slice->size)
				slice->size = code.start + code.size;
		}
	}
}

static void read_segment(struct slice_parser *parse, const uint8_t *command, uint32_t size)
{
	const char *name = (const char *)command + 8;
	uint32_t sections = le32(command + 64);
	struct range segment = { le64(command + 24), le64(command + 32) };
	if (sections > (size - SEGMENT_BYTES) / SECTION_BYTES) {
		parse->fault = DAMAGED;
	} else if (!range_fits(le64(command + 40), le64(command + 48), parse->place.size)) {
		parse->fault = CUT;
	} else if (memcmp(name, "__LINKEDIT", sizeof "__LINKEDIT") == 0) {
		parse->slice.linkedit = segment.start - le64(command + 40);
	} else if (memcmp(name, "__DWARF", sizeof "__DWARF") == 0) {
		parse->slice.has_dwarf = true;
	} else if (parse->slice.text.size) {
		read_sections(parse, segment, command + SEGMENT_BYTES, sections);
	} else if (memcmp(name, "__TEXT", sizeof "__TEXT") == 0) {
		parse->slice.text = segment;
		parse->slice.size = segment.size;
		read_sections(parse, segment, command + SEGMENT_BYTES, sections);
	}
}

static uint32_t min_size(uint32_t kind)
{
	switch (kind) {
	case LC_SEGMENT_64:
		return SEGMENT_BYTES;
	case LC_DYLD_INFO:
	case LC_DYLD_INFO_ONLY:
		return 48;
	case LC_UUID:
	case LC_SYMTAB:
		return 24;
	case LC_FUNCTION_STARTS:
	case LC_DYLD_EXPORTS_TRIE:
		return 16;
	default:
		return 8;
	}
}

static void read_command(struct slice_parser *parse, const uint8_t *command, uint32_t size)
{
	struct slice *slice = &parse->slice;
	switch (le32(command)) {
	case LC_SEGMENT_64:
		read_segment(parse, command, size);
		break;
	case LC_UUID:
		memcpy(slice->uuid, command + 8, UUID_BYTES);
		parse->has_uuid = le64(command + 8) || le64(command + 16);
		break;
	case LC_SYMTAB:
		slice->symbols = table(parse, le32(command + 8),
		                       (uint64_t)le32(command + 12) * MACHO_SYMBOL_BYTES);
		slice->strings = table(parse, le32(command + 16), le32(command + 20));
		break;
	case LC_FUNCTION_STARTS:
		slice->starts = table(parse, le32(command + 8), le32(command + 12));
		break;
	case LC_DYLD_EXPORTS_TRIE:
		slice->exports = table(parse, le32(command + 8), le32(command + 12));
		break;
	case LC_DYLD_INFO:
	case LC_DYLD_INFO_ONLY:
		slice->exports = table(parse, le32(command + 40), le32(command + 44));
		break;
	default:
		break;
	}
}

static void read_commands(struct slice_parser *parse, FILE *file, uint32_t count, uint32_t left)
{
	if (left > MACHO_MAX_COMMAND_BYTES) {
		parse->fault = "its load commands are over 4 MiB";
		return;
	}
	struct range range = table(parse, HEADER_BYTES, left);
	uint8_t *commands = parse->fault ? NULL : macho_bytes(file, range);
	if (commands == NULL)
		parse->fault = CUT;
	for (const uint8_t *at = commands; count > 0 && parse->fault == NULL; count--) {
		uint32_t size = left < 8 ? 0 : le32(at + 4);
		if (size == 0 || size > left || size < min_size(le32(at))) {
			parse->fault = DAMAGED;
			break;
		}
		read_command(parse, at, size);
		at += size;
		left -= size;
	}
	free(commands);
}

static const char *arch_name(uint32_t type, uint32_t subtype)
{
	if (type == CPU_TYPE_ARM64)
		return (subtype & 0xff) == 2 ? "arm64e" : "arm64";
	if (type == CPU_TYPE_X86_64)
		return (subtype & 0xff) == 8 ? "x86_64h" : "x86_64";
	return NULL;
}

static void refuse(struct macho *macho, const char *fault)
{
	macho->fault = fault;
	macho->damaged = true;
	macho->count = 0;
}

/* What is no 64-bit image, such as a static library's slice, is passed over. */
static void read_slice(struct macho *macho, FILE *file, struct range place)
{
	uint8_t header[HEADER_BYTES];
	struct slice_parser parse = { .place = place };
	if (place.size < 4 || !macho_read_at(file, place.start, header, 4) ||
	    le32(header) != MH_MAGIC_64)
		return;
	if (place.size < HEADER_BYTES || !macho_read_at(file, place.start, header, HEADER_BYTES)) {
		refuse(macho, CUT);
		return;
	}
	read_commands(&parse, file, le32(header + 16), le32(header + 20));
	parse.slice.is_dsym = le32(header + 12) == MH_DSYM;
	parse.slice.arch = place.start ? arch_name(le32(header + 4), le32(header + 8)) : NULL;
	if (parse.fault)
		refuse(macho, parse.fault);
	else if (parse.has_uuid && parse.slice.text.size)
		macho->slices[macho->count++] = parse.slice;
	else
		macho->fault = "it has no UUID, or no code";
}

bool macho_read_cached(struct slice *slice, FILE *file, uint64_t offset)
{
	struct macho macho = { .count = 0 };
	read_slice(&macho, file, (struct range){ offset, UINT64_MAX - offset });
	*slice = macho.slices[0];
	slice->symbols.start -= offset;
	slice->strings.start -= offset;
	slice->starts.start -= offset;
	return macho.count == 1;
}

/* `width` is that of a slice's offset and of its size. */
static void read_fat(struct macho *macho, FILE *file, uint64_t size, uint64_t count, size_t width)
{
	uint8_t row[32];
	size_t row_size = width == 4 ? 20 : 32;
	for (uint64_t i = 0; i < count && !macho->damaged; i++) {
		if (!macho_read_at(file, 8 + i * row_size, row, row_size)) {
			refuse(macho, CUT);
			return;
		}
		struct range place = { get_be(row + 8, width), get_be(row + 8 + width, width) };
		if (range_fits(place.start, place.size, size))
			read_slice(macho, file, place);
		else
			refuse(macho, CUT);
	}
}

void macho_read(struct macho *macho, FILE *file, uint64_t size)
{
	uint8_t head[8] = { 0 };
	macho->count = 0;
	macho->damaged = false;
	macho->fault = "it is not a 64-bit Mach-O file";
	macho_read_at(file, 0, head, size < sizeof head ? (size_t)size : sizeof head);
	uint64_t magic = get_be(head, 4), count = get_be(head + 4, 4);
	/* A Java class has the same magic, and a version of 45 or more in place of the count. */
	if ((magic == FAT_MAGIC || magic == FAT_MAGIC_64) && count <= MACHO_MAX_SLICES)
		read_fat(macho, file, size, count, magic == FAT_MAGIC ? 4 : 8);
	else if (memcmp(head, "PK\3\4", 4) == 0)
		macho->fault = "it is a zip file; unpack it and give the folder";
	else
		read_slice(macho, file, (struct range){ 0, size });
}

#define DAMAGED_EXPORTS "its table of exports is damaged"

enum {
	EXPORT_NOT_HERE = 0x0b, /* thread-local, absolute, or another library's */
	MAX_TRIE_DEPTH = 256,
	MAX_NAMES_BYTES = 1 << 30,
	/* Names share bytes in a file, so a small one could ask for gigabytes. */
	MAX_NAME_GROWTH = 64,
};

struct label_reader {
	struct labels *labels;
	const struct slice *slice;
	uint64_t names_left; /* bytes that may still be looked at */
	bool has_starts[MACHO_MAX_CODE_SECTIONS];
	bool unstripped; /* its symbol table has every function */
	const char *fault;
};

static const struct range *slice_code_at(const struct slice *slice, uint64_t offset)
{
	for (size_t i = 0; i < slice->code_count; i++)
		if (range_holds(slice->code[i], offset))
			return &slice->code[i];
	return NULL;
}

uint64_t next_uleb(struct uleb_cursor *cursor)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
		value |= (uint64_t)(*cursor->at & 0x7f) << shift;
		if (*cursor->at++ < 0x80)
			return value;
	}
	cursor->failed = true;
	return 0;
}

static void add(struct label_reader *self, uint64_t offset, enum label_kind kind)
{
	struct labels *labels = self->labels;
	if (labels->count == MACHO_MAX_LABELS) {
		self->fault = "it has over 16 million symbols and function starts";
		return;
	}
	labels->items =
		xgrow(labels->items, &labels->capacity, labels->count + 1, sizeof *labels->items);
	labels->items[labels->count++] =
		(struct label){ offset, (uint32_t)labels->names.size, kind };
}

static void add_named(struct label_reader *self, uint64_t offset, enum label_kind kind,
                      const char *name)
{
	const struct range *code = slice_code_at(self->slice, offset);
	if (code == NULL)
		return;
	name += *name == '_';
	size_t size = strnlen(name, MACHO_MAX_NAME_BYTES + 1);
	if (size >= self->names_left || self->labels->names.size > MAX_NAMES_BYTES) {
		self->fault = "its names are too long";
		return;
	}
	self->names_left -= size;
	/* A dSYM has no function starts, nor have Objective-C's stubs, nor need a program. */
	if (self->unstripped && !self->has_starts[code - self->slice->code])
		add(self, offset, LABEL_START);
	/* The shared cache calls each private function <redacted>. */
	if (size > 0 && size <= MACHO_MAX_NAME_BYTES && strcmp(name, "<redacted>") != 0) {
		add(self, offset, kind);
		buf_add(&self->labels->names, name, size + 1);
	}
}

static void read_starts(struct label_reader *self, const uint8_t *bytes)
{
	struct uleb_cursor cursor = { bytes, bytes + self->slice->starts.size, false };
	uint64_t offset = 0;
	while (cursor.at < cursor.end && self->fault == NULL) {
		uint64_t step = next_uleb(&cursor);
		if (cursor.failed || step > UINT64_MAX - offset)
			self->fault = "its table of function starts is damaged";
		if (step == 0)
			break;
		offset += step;
		const struct range *code = slice_code_at(self->slice, offset);
		if (code) {
			self->has_starts[code - self->slice->code] = true;
			add(self, offset, LABEL_START);
		}
	}
}

/*
 * A copy that broke off can have its full size, and zeros from some place on. The names come last,
 * so they show it: only zeros follow their first `used` bytes. The last name may be an empty one.
 */
static bool is_zeroed(const uint8_t *symbol, uint64_t used)
{
	return (le64(symbol) == 0 && le64(symbol + 8) == 0) || le32(symbol) > used + 1;
}

/* Stripping takes away the debug map and the local symbols, and leaves the exported ones. */
static bool has_private_symbols(const uint8_t *symbols, uint64_t size)
{
	for (size_t at = 0; at < size; at += MACHO_SYMBOL_BYTES) {
		uint8_t type = symbols[at + 4];
		if (type == N_FUN || (type & (N_STAB_AND_TYPE | N_EXT)) == N_SECT)
			return true;
	}
	return false;
}

static void read_symbols(struct label_reader *self, const uint8_t *symbols, const char *strings)
{
	const struct slice *slice = self->slice;
	uint64_t used = slice->strings.size;
	while (used > 0 && strings[used - 1] == '\0')
		used--;
	self->unstripped = slice->is_dsym || has_private_symbols(symbols, slice->symbols.size);
	for (size_t at = 0; at < slice->symbols.size && !self->fault; at += MACHO_SYMBOL_BYTES) {
		const uint8_t *symbol = symbols + at;
		bool in_section = (symbol[4] & N_STAB_AND_TYPE) == N_SECT;
		if (le32(symbol) >= slice->strings.size ? in_section : is_zeroed(symbol, used))
			self->fault = "its symbol table is damaged";
		else if (in_section)
			add_named(self, le64(symbol + 8) - slice->text.start,
			          symbol[4] & N_EXT ? LABEL_GLOBAL : LABEL_LOCAL,
			          le32(symbol) ? strings + le32(symbol) : "");
	}
}

struct trie {
	const uint8_t *bytes;
	size_t size;
	size_t unread; /* a tree reads each byte once, so a loop runs this out */
	struct buf name;
};

/* Adds the node's export, if it has one, and steps to its count of children. */
static void read_export(struct label_reader *self, struct uleb_cursor *cursor, const char *name)
{
	uint64_t size = next_uleb(cursor);
	if (size >= (uint64_t)(cursor->end - cursor->at)) {
		cursor->failed = true;
	} else if (size > 0) {
		struct uleb_cursor export = { cursor->at, cursor->at + size, false };
		uint64_t flags = next_uleb(&export), offset = next_uleb(&export);
		if (!export.failed && !(flags & EXPORT_NOT_HERE))
			add_named(self, offset, LABEL_EXPORT, name);
		cursor->at += size;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_TRIE_DEPTH bounds it */
static void read_node(struct label_reader *self, struct trie *trie, uint64_t node, int depth)
{
	if (node >= trie->size || depth > MAX_TRIE_DEPTH) {
		self->fault = DAMAGED_EXPORTS;
		return;
	}
	struct uleb_cursor cursor = { trie->bytes + node, trie->bytes + trie->size, false };
	size_t prefix = trie->name.size;
	read_export(self, &cursor, trie->name.data);
	for (unsigned left = cursor.failed ? 0 : *cursor.at++; left > 0 && !self->fault; left--) {
		size_t size = strlen((const char *)cursor.at) + 1;
		cursor.failed = size > trie->unread || size >= (size_t)(cursor.end - cursor.at);
		if (cursor.failed)
			break;
		trie->unread -= size;
		trie->name.size = prefix;
		buf_add(&trie->name, cursor.at, size - 1);
		cursor.at += size;
		uint64_t child = next_uleb(&cursor);
		if (cursor.failed)
			break;
		read_node(self, trie, child, depth + 1);
	}
	if (cursor.failed)
		self->fault = DAMAGED_EXPORTS;
}

static void read_exports(struct label_reader *self, const uint8_t *bytes)
{
	size_t size = (size_t)self->slice->exports.size;
	struct trie trie = { .bytes = bytes, .size = size, .unread = size };
	buf_add_text(&trie.name, "");
	if (size > 0 && self->fault == NULL)
		read_node(self, &trie, 0, 0);
	buf_free(&trie.name);
}

const char *labels_read(struct labels *labels, FILE *file, const struct slice *slice)
{
	uint64_t stored = slice->symbols.size + slice->strings.size + slice->exports.size;
	struct label_reader self = { labels, slice, .names_left = MAX_NAME_GROWTH * stored };
	size_t count = labels->count, names_size = labels->names.size;
	uint8_t *starts = macho_bytes(file, slice->starts);
	uint8_t *symbols = macho_bytes(file, slice->symbols);
	uint8_t *strings = macho_bytes(file, slice->strings);
	uint8_t *exports = macho_bytes(file, slice->exports);
	if (starts && symbols && strings && exports) {
		read_starts(&self, starts);
		read_symbols(&self, symbols, (const char *)strings);
		read_exports(&self, exports);
	} else {
		self.fault = "it cannot be read";
	}
	free(starts);
	free(symbols);
	free(strings);
	free(exports);
	if (self.fault) {
		labels->count = count;
		labels->names.size = names_size;
	}
	return self.fault;
}

static int compare_labels(const void *left, const void *right)
{
	const struct label *a = left, *b = right;
	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

static void append(struct functions *functions, struct function function)
{
	struct function *items = functions->items;
	size_t count = functions->count++;
	if (count > 0 && range_holds(items[count - 1].range, function.range.start))
		items[count - 1].range.size = function.range.start - items[count - 1].range.start;
	items[count] = function;
}

/* The linker gives functions with the same code one address. Each file repeats their names. */
static void add_name(struct functions *functions, struct function *function, const char *name)
{
	if (function->symbol == NULL)
		function->symbol = name;
	if (function->alias_count == MACHO_MAX_ALIASES || strcmp(function->symbol, name) == 0)
		return;
	for (size_t i = function->first_alias; i < functions->alias_count; i++)
		if (strcmp(functions->aliases[i], name) == 0)
			return;
	functions->aliases = xgrow((void *)functions->aliases, &functions->alias_capacity,
	                           functions->alias_count + 1, sizeof(char *));
	functions->aliases[functions->alias_count++] = name;
	function->alias_count++;
}

struct functions functions_of(struct labels *labels, const struct slice *slice)
{
	struct functions functions = { xcalloc(labels->count, sizeof *functions.items),
		                       .names = labels->names };
	if (labels->count)
		qsort(labels->items, labels->count, sizeof *labels->items, compare_labels);
	for (size_t first = 0, end = 0; first < labels->count; first = end) {
		const struct label *best = &labels->items[first];
		const struct range *code = slice_code_at(slice, best->offset);
		while (end < labels->count && labels->items[end].offset == best->offset)
			end++;
		if (code == NULL || labels->items[end - 1].kind != LABEL_START)
			continue;
		struct function function = { { best->offset,
			                       code->start + code->size - best->offset },
			                     .first_alias = (uint32_t)functions.alias_count };
		for (const struct label *label = best; label->kind != LABEL_START; label++)
			add_name(&functions, &function, labels->names.data + label->name);
		append(&functions, function);
	}
	functions.items = xrealloc(functions.items, functions.count, sizeof *functions.items);
	free(labels->items);
	*labels = (struct labels){ 0 };
	return functions;
}

static int compare_offset(const void *offset, const void *function)
{
	uint64_t wanted = *(const uint64_t *)offset;
	struct range range = ((const struct function *)function)->range;
	return wanted < range.start ? -1 : !range_holds(range, wanted);
}

const struct function *functions_find(const struct functions *functions, uint64_t offset)
{
	if (functions->count == 0)
		return NULL;
	return bsearch(&offset, functions->items, functions->count, sizeof *functions->items,
	               compare_offset);
}

void functions_free(struct functions *functions)
{
	free(functions->items);
	free((void *)functions->aliases);
	buf_free(&functions->names);
	*functions = (struct functions){ 0 };
}
