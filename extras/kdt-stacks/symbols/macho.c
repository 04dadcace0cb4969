/* The headers of a Mach-O file, and the functions that its three tables show. */
#include "extras/kdt-stacks/symbols/macho.h"

#include <string.h>

#define MH_MAGIC_64 0xfeedfacfu
#define FAT_MAGIC 0xcafebabeu
#define FAT_MAGIC_64 0xcafebabfu
#define LC_DYLD_INFO_ONLY 0x80000022u
#define LC_DYLD_EXPORTS_TRIE 0x80000033u
#define S_ATTR_INSTRUCTIONS 0x80000400u /* pure, or some */

#define DAMAGED "its load commands are damaged"
#define REDACTED "<redacted>" /* what the shared cache calls each private function */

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
	N_FUN = 0x24,
	EXPORT_NOT_HERE = 0x0b, /* thread-local, absolute, or another library's */

	MAX_COMMAND_BYTES = 4 << 20,
	MAX_TABLE_BYTES = 1 << 30,
	MAX_LABELS = 1 << 24,
	MAX_TRIE_DEPTH = 256,
	MAX_NAMES_BYTES = 1 << 30,
	MAX_NAME_GROWTH = 64, /* names share bytes, so a small file could ask for gigabytes */
};

struct file_part part_of(struct file_part whole, uint64_t offset, uint64_t size)
{
	if (!range_fits(offset, size, whole.size))
		return (struct file_part){ 0 };
	return (struct file_part){ whole.stream, whole.start + offset, size };
}

bool part_read(struct file_part part, uint64_t offset, void *to, size_t size)
{
	return size == 0 || (range_fits(offset, size, part.size) &&
	                     fseeko(part.stream, (off_t)(part.start + offset), SEEK_SET) == 0 &&
	                     fread(to, size, 1, part.stream) == 1);
}

uint8_t *part_bytes(struct file_part part)
{
	uint8_t *bytes = xcalloc((size_t)part.size + 1, 1);
	if (part.stream && part_read(part, 0, bytes, (size_t)part.size))
		return bytes;
	free(bytes);
	return NULL;
}

bool part_text(struct file_part part, uint64_t offset, char *to, size_t capacity)
{
	if (offset >= part.size || fseeko(part.stream, (off_t)(part.start + offset), SEEK_SET) != 0)
		return false;
	for (size_t i = 0; i < capacity && i < part.size - offset; i++) {
		int c = getc(part.stream);
		to[i] = (char)c;
		if (c <= 0)
			return c == 0;
	}
	return false;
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

/* From a command's offset and count of items. */
static struct range table_at(struct slice *slice, const uint8_t *fields, uint64_t item_size)
{
	struct range table = { le32(fields), le32(fields + 4) * item_size };
	if (!range_fits(table.start, table.size, slice->bytes.size))
		slice->fault = FILE_IS_CUT;
	else if (table.size > MAX_TABLE_BYTES)
		slice->fault = "one of its tables is over 1 GiB";
	return table;
}

static void read_section(struct slice *slice, struct range segment, const uint8_t *section)
{
	struct range code = { le64(section + 32) - slice->text.start, le64(section + 40) };
	if (!(le32(section + 64) & S_ATTR_INSTRUCTIONS) || code.size == 0)
		return;
	if (!range_fits(le64(section + 32) - segment.start, code.size, segment.size)) {
		slice->fault = DAMAGED;
	} else if (slice->code.count < MACHO_MAX_CODE_SECTIONS &&
	           range_fits(code.start, code.size, UINT32_MAX)) {
		slice->code.items[slice->code.count++] = code;
		if (code.start + code.size > slice->size)
			slice->size = code.start + code.size;
	}
}

static void read_segment(struct slice *slice, const uint8_t *command, uint32_t size)
{
	const char *name = (const char *)command + 8;
	uint32_t sections = le32(command + 64);
	struct range segment = { le64(command + 24), le64(command + 32) };
	if (sections > (size - SEGMENT_BYTES) / SECTION_BYTES) {
		slice->fault = DAMAGED;
	} else if (!range_fits(le64(command + 40), le64(command + 48), slice->bytes.size)) {
		slice->fault = FILE_IS_CUT;
	} else if (memcmp(name, "__LINKEDIT", sizeof "__LINKEDIT") == 0) {
		slice->linkedit = segment.start - le64(command + 40);
	} else if (memcmp(name, "__DWARF", sizeof "__DWARF") == 0) {
		slice->has_dwarf = true;
	} else if (slice->text.size || memcmp(name, "__TEXT", sizeof "__TEXT") == 0) {
		if (slice->text.size == 0) {
			slice->text = segment;
			slice->size = segment.size;
		}
		for (size_t i = 0; i < sections; i++)
			read_section(slice, segment, command + SEGMENT_BYTES + i * SECTION_BYTES);
	}
}

/* `size` is 8 or more. False if it is too short for its kind. */
static bool read_command(struct slice *slice, const uint8_t *command, uint32_t size)
{
	switch (le32(command)) {
	case LC_SEGMENT_64:
		if (size < SEGMENT_BYTES)
			return false;
		read_segment(slice, command, size);
		return true;
	case LC_UUID:
		if (size < 24)
			return false;
		memcpy(slice->uuid, command + 8, UUID_BYTES);
		return true;
	case LC_SYMTAB:
		if (size < 24)
			return false;
		slice->symbols = table_at(slice, command + 8, SYMBOL_BYTES);
		slice->strings = table_at(slice, command + 16, 1);
		return true;
	case LC_FUNCTION_STARTS:
	case LC_DYLD_EXPORTS_TRIE:
		if (size < 16)
			return false;
		*(le32(command) == LC_FUNCTION_STARTS ? &slice->starts : &slice->exports) =
			table_at(slice, command + 8, 1);
		return true;
	case LC_DYLD_INFO:
	case LC_DYLD_INFO_ONLY:
		if (size < 48)
			return false;
		slice->exports = table_at(slice, command + 40, 1);
		return true;
	default:
		return true;
	}
}

static void read_commands(struct slice *slice, uint32_t count, uint32_t total)
{
	uint8_t *commands = part_bytes(part_of(slice->bytes, HEADER_BYTES, total));
	if (commands == NULL)
		slice->fault = FILE_IS_CUT;
	for (uint32_t at = 0; count > 0 && slice->fault == NULL; count--) {
		uint32_t size = total - at < 8 ? 0 : le32(commands + at + 4);
		if (size < 8 || size > total - at || !read_command(slice, commands + at, size))
			slice->fault = DAMAGED;
		at += size;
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

bool slice_read(struct slice *slice, struct file_part bytes)
{
	uint8_t header[HEADER_BYTES] = { 0 };
	*slice = (struct slice){ .bytes = bytes };
	if (!part_read(bytes, 0, header, 4) || le32(header) != MH_MAGIC_64)
		return false;
	if (!part_read(bytes, 0, header, HEADER_BYTES))
		slice->fault = FILE_IS_CUT;
	else if (le32(header + 20) > MAX_COMMAND_BYTES)
		slice->fault = "its load commands are over 4 MiB";
	else
		read_commands(slice, le32(header + 16), le32(header + 20));
	slice->is_dsym = le32(header + 12) == MH_DSYM;
	slice->arch = bytes.start ? arch_name(le32(header + 4), le32(header + 8)) : NULL;
	return true;
}

static void refuse(struct macho *macho, const char *fault)
{
	macho->fault = fault;
	macho->damaged = true;
	macho->count = 0;
}

static void add_slice(struct macho *macho, struct file_part bytes)
{
	struct slice *slice = &macho->slices[macho->count];
	if (!slice_read(slice, bytes))
		return;
	if (slice->fault)
		refuse(macho, slice->fault);
	else if ((le64(slice->uuid) || le64(slice->uuid + 8)) && slice->text.size)
		macho->count++;
	else
		macho->fault = "it has no UUID, or no code";
}

/* `width` is that of a slice's offset and of its size. */
static void read_fat(struct macho *macho, struct file_part file, uint64_t count, size_t width)
{
	uint8_t row[32];
	size_t row_size = width == 4 ? 20 : 32;
	for (uint64_t i = 0; i < count && !macho->damaged; i++) {
		struct file_part bytes = { 0 };
		if (part_read(file, 8 + i * row_size, row, row_size))
			bytes = part_of(file, get_be(row + 8, width),
			                get_be(row + 8 + width, width));
		if (bytes.stream)
			add_slice(macho, bytes);
		else
			refuse(macho, FILE_IS_CUT);
	}
}

void macho_read(struct macho *macho, struct file_part file)
{
	uint8_t head[8] = { 0 };
	macho->count = 0;
	macho->damaged = false;
	macho->fault = "it is not a 64-bit Mach-O file";
	part_read(file, 0, head, file.size < sizeof head ? (size_t)file.size : sizeof head);
	uint64_t magic = get_be(head, 4), count = get_be(head + 4, 4);
	/* A Java class has the same magic, and a version of 45 or more in place of the count. */
	if ((magic == FAT_MAGIC || magic == FAT_MAGIC_64) && count <= MACHO_MAX_SLICES)
		read_fat(macho, file, count, magic == FAT_MAGIC ? 4 : 8);
	else if (memcmp(head, "PK\3\4", 4) == 0)
		macho->fault = "it is a zip file; unpack it and give the folder";
	else
		add_slice(macho, file);
}

/* In the order in which those of one place are used. */
enum label_kind {
	LABEL_START, /* of a function; it has no name */
	LABEL_GLOBAL,
	LABEL_LOCAL,
	LABEL_EXPORT,
};

struct label {
	uint32_t offset, name;
	enum label_kind kind;
};

struct label_reader {
	struct labels *labels;
	const struct slice *slice;
	uint64_t names_left; /* bytes that may still be looked at */
	bool has_starts[MACHO_MAX_CODE_SECTIONS];
	bool unstripped;  /* its symbol table has every function */
	size_t trie_left; /* a tree of exports reads each byte once, so a loop runs this out */
	struct buf export_name;
	const char *fault;
};

static const struct range *section_at(const struct code_sections *code, uint64_t offset)
{
	for (size_t i = 0; i < code->count; i++)
		if (range_holds(code->items[i], offset))
			return &code->items[i];
	return NULL;
}

/* The offset lies in a section, and so fits 32 bits. */
static void add_label(struct label_reader *self, uint64_t offset, enum label_kind kind)
{
	struct labels *labels = self->labels;
	if (labels->list.count == MAX_LABELS)
		self->fault = "it has over 16 million symbols and function starts";
	else
		list_add(&labels->list,
		         (struct label){ (uint32_t)offset, (uint32_t)labels->names.size, kind });
}

static void add_named(struct label_reader *self, uint64_t offset, enum label_kind kind,
                      const char *name)
{
	const struct range *section = section_at(&self->slice->code, offset);
	if (section == NULL)
		return;
	name += *name == '_';
	size_t size = strnlen(name, MACHO_MAX_NAME_BYTES + 1);
	if (size >= self->names_left || self->labels->names.size > MAX_NAMES_BYTES) {
		self->fault = "its names are too long";
		return;
	}
	self->names_left -= size;
	/* A dSYM has no function starts, nor have Objective-C's stubs, nor need a program. */
	if (self->unstripped && !self->has_starts[section - self->slice->code.items])
		add_label(self, offset, LABEL_START);
	if (size > 0 && size <= MACHO_MAX_NAME_BYTES && strcmp(name, REDACTED) != 0) {
		add_label(self, offset, kind);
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
		const struct range *section = section_at(&self->slice->code, offset);
		if (section) {
			self->has_starts[section - self->slice->code.items] = true;
			add_label(self, offset, LABEL_START);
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

static void read_symbols(struct label_reader *self, const uint8_t *symbols, const char *strings)
{
	const struct slice *slice = self->slice;
	const uint8_t *end = symbols + slice->symbols.size;
	uint64_t used = slice->strings.size;
	while (used > 0 && strings[used - 1] == '\0')
		used--;
	/* Stripping takes away the debug map and the local symbols, but no exported one. */
	for (const uint8_t *at = symbols; at < end && !self->unstripped; at += SYMBOL_BYTES)
		self->unstripped = at[4] == N_FUN || (at[4] & (N_STAB_AND_TYPE | N_EXT)) == N_SECT;
	for (const uint8_t *at = symbols; at < end && !self->fault; at += SYMBOL_BYTES) {
		bool in_section = (at[4] & N_STAB_AND_TYPE) == N_SECT;
		if (le32(at) >= slice->strings.size ? in_section : is_zeroed(at, used))
			self->fault = "its symbol table is damaged";
		else if (in_section)
			add_named(self, le64(at + 8) - slice->text.start,
			          at[4] & N_EXT ? LABEL_GLOBAL : LABEL_LOCAL,
			          le32(at) ? strings + le32(at) : "");
	}
}

/* A node has its export, if any, and then each child's part of the name. False if it is damaged. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_TRIE_DEPTH bounds it */
static bool read_exports(struct label_reader *self, const uint8_t *trie, uint64_t node, int depth)
{
	if (node >= self->slice->exports.size || depth > MAX_TRIE_DEPTH)
		return false;
	struct uleb_cursor cursor = { trie + node, trie + self->slice->exports.size, false };
	uint64_t export_size = next_uleb(&cursor);
	if (cursor.failed || export_size >= (uint64_t)(cursor.end - cursor.at))
		return false;
	struct uleb_cursor export = { cursor.at, cursor.at + export_size, false };
	uint64_t flags = next_uleb(&export), offset = next_uleb(&export);
	if (!export.failed && !(flags & EXPORT_NOT_HERE))
		add_named(self, offset, LABEL_EXPORT, depth ? self->export_name.data : "");
	cursor.at = export.end + 1;
	size_t prefix = self->export_name.size;
	for (unsigned left = *export.end; left > 0 && !self->fault; left--) {
		size_t size = strlen((const char *)cursor.at) + 1;
		if (size > self->trie_left || size >= (size_t)(cursor.end - cursor.at))
			return false;
		self->trie_left -= size;
		self->export_name.size = prefix;
		buf_add(&self->export_name, cursor.at, size - 1);
		cursor.at += size;
		uint64_t child = next_uleb(&cursor);
		if (cursor.failed || !read_exports(self, trie, child, depth + 1))
			return false;
	}
	return true;
}

static uint8_t *table_bytes(const struct slice *slice, struct range table)
{
	return part_bytes(part_of(slice->bytes, table.start, table.size));
}

const char *labels_read(struct labels *labels, const struct slice *slice)
{
	uint64_t stored = slice->symbols.size + slice->strings.size + slice->exports.size;
	struct label_reader self = { labels, slice, .names_left = MAX_NAME_GROWTH * stored,
		                     .unstripped = slice->is_dsym,
		                     .trie_left = (size_t)slice->exports.size };
	buf_add(&labels->names, "", 1); /* so that no name is 0 */
	struct labels before = *labels;
	uint8_t *starts = table_bytes(slice, slice->starts);
	uint8_t *symbols = table_bytes(slice, slice->symbols);
	uint8_t *strings = table_bytes(slice, slice->strings);
	uint8_t *exports = table_bytes(slice, slice->exports);
	if (starts && symbols && strings && exports) {
		read_starts(&self, starts);
		read_symbols(&self, symbols, (const char *)strings);
		if (slice->exports.size && !self.fault && !read_exports(&self, exports, 0, 0))
			self.fault = "its table of exports is damaged";
	} else {
		self.fault = "it cannot be read";
	}
	free(starts);
	free(symbols);
	free(strings);
	free(exports);
	buf_free(&self.export_name);
	if (self.fault) {
		labels->list.count = before.list.count;
		labels->names.size = before.names.size;
	}
	return self.fault;
}

static int by_place(const void *first, const void *second)
{
	const struct label *a = first, *b = second;
	if (a->offset != b->offset)
		return ORDER(a->offset, b->offset);
	return a->kind != b->kind ? ORDER(a->kind, b->kind) : ORDER(a->name, b->name);
}

/* To the last function. Each file of an image, and each table, repeats the names. */
static void add_name(struct functions *functions, uint32_t name, size_t first_alias)
{
	struct function *function = list_last(&functions->list);
	const char *names = functions->names.data;
	if (function->name == 0)
		function->name = name;
	if (functions->aliases.count - first_alias == MACHO_MAX_ALIASES ||
	    strcmp(names + function->name, names + name) == 0)
		return;
	for (size_t i = first_alias; i < functions->aliases.count; i++)
		if (strcmp(names + functions->aliases.items[i].name, names + name) == 0)
			return;
	list_add(&functions->aliases, (struct function){ function->start, name });
}

struct functions *functions_of(struct labels *labels, const struct code_sections *code)
{
	struct functions *functions = xmalloc(sizeof *functions);
	size_t first_alias = 0;
	*functions = (struct functions){ .code = *code, .names = labels->names };
	list_sort(&labels->list, by_place);
	list_foreach(const struct label, label, &labels->list) {
		bool has_start = functions->list.count &&
		                 list_last(&functions->list)->start == label->offset;
		if (label->kind != LABEL_START && has_start) {
			add_name(functions, label->name, first_alias);
		} else if (label->kind == LABEL_START && !has_start &&
		           section_at(code, label->offset)) {
			list_add(&functions->list, (struct function){ label->offset, 0 });
			first_alias = functions->aliases.count;
		}
	}
	free(labels->list.items);
	if (functions->list.count)
		return functions;
	functions_free(functions);
	return NULL;
}

size_t functions_below(const struct function *items, size_t count, uint64_t offset)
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

const struct function *functions_find(const struct functions *functions, uint64_t offset)
{
	const struct range *section = section_at(&functions->code, offset);
	size_t below = functions_below(functions->list.items, functions->list.count, offset);
	const struct function *function = below ? &functions->list.items[below - 1] : NULL;
	return section && function && function->start >= section->start ? function : NULL;
}

size_t functions_aliases(const struct functions *functions, const struct function *function,
                         const struct function **first)
{
	const struct function *aliases = functions->aliases.items;
	size_t end = functions_below(aliases, functions->aliases.count, function->start);
	size_t begin = function->start ? functions_below(aliases, end, function->start - 1) : 0;
	*first = end ? aliases + begin : NULL;
	return end - begin < MACHO_MAX_ALIASES ? end - begin : MACHO_MAX_ALIASES;
}

const char *functions_name(const struct functions *functions, uint32_t name, char *scratch)
{
	if (name == 0)
		return NULL;
	if (functions->names.data)
		return functions->names.data + name;
	if (!part_text(name & NAME_IS_LOCAL ? functions->local_strings : functions->strings,
	               name & ~NAME_IS_LOCAL, scratch, MACHO_MAX_NAME_BYTES + 2))
		return NULL;
	scratch += *scratch == '_';
	return *scratch && strcmp(scratch, REDACTED) != 0 ? scratch : NULL;
}

void functions_free(struct functions *functions)
{
	free(functions->list.items);
	free(functions->aliases.items);
	buf_free(&functions->names);
	free(functions);
}
