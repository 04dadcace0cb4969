/* A Mach-O file, thin or fat: the builds that it holds, and the functions of each. */
#ifndef KDT_STACKS_MACHO_H
#define KDT_STACKS_MACHO_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "common/base/buf.h"
#include "common/kdebug/images.h"

enum {
	MACHO_SYMBOL_BYTES = 16,
	MACHO_MAX_SLICES = 32,
	MACHO_MAX_CODE_SECTIONS = 64,
	MACHO_MAX_ALIASES = 32, /* of one function; further names are left out */
	MACHO_MAX_COMMAND_BYTES = 4 << 20,
	MACHO_MAX_TABLE_BYTES = 1 << 30,
	MACHO_MAX_NAME_BYTES = 16384, /* a longer name is left out */
	MACHO_MAX_LABELS = 1 << 24,
};

/* A symbol's type. */
enum {
	N_EXT = 0x01,
	N_SECT = 0x0e,
	N_FUN = 0x24,
	N_STAB_AND_TYPE = 0xee,
};

struct uleb_cursor {
	const uint8_t *at, *end;
	bool failed;
};

uint64_t next_uleb(struct uleb_cursor *cursor);

struct range {
	uint64_t start, size;
};

static inline bool range_holds(struct range range, uint64_t position)
{
	return position >= range.start && position - range.start < range.size;
}

static inline bool range_fits(uint64_t start, uint64_t size, uint64_t whole)
{
	return size == 0 || (start <= whole && size <= whole - start);
}

bool macho_read_at(FILE *file, uint64_t offset, void *to, size_t size);

/* One 64-bit program, library or dSYM. */
struct slice {
	uint8_t uuid[UUID_BYTES];
	const char *arch; /* as LLVM spells it; NULL in a thin file, or if unknown */
	bool is_dsym, has_dwarf;
	struct range text;                          /* __TEXT, in the file's own addresses */
	struct range code[MACHO_MAX_CODE_SECTIONS]; /* in offsets from text.start */
	size_t code_count;
	uint64_t size; /* from text.start to the end of its code, which other segments may hold */
	struct range symbols, strings, starts, exports; /* in the whole file, and inside it */
	uint64_t linkedit; /* the address of __LINKEDIT, less its file offset */
};

struct macho {
	struct slice slices[MACHO_MAX_SLICES];
	size_t count;
	const char *fault; /* why there is no slice */
	bool damaged;      /* it began as a Mach-O file, so `fault` is worth a message anywhere */
};

/* Reads only the headers. One damaged slice spoils the file. */
void macho_read(struct macho *macho, FILE *file, uint64_t size);

/* The same for an image in a shared cache. Its tables start at their offsets as stated. */
bool macho_read_cached(struct slice *slice, FILE *file, uint64_t offset);

/* In order of preference, for a place that has several names. */
enum label_kind {
	LABEL_GLOBAL,
	LABEL_LOCAL,
	LABEL_EXPORT,
	LABEL_START, /* it has no name */
};

struct label {
	uint64_t offset; /* from the image's load address; always inside its code */
	uint32_t name;   /* an offset in `names` */
	enum label_kind kind;
};

/* { 0 } is an empty list. */
struct labels {
	struct label *items;
	size_t count, capacity;
	struct buf names;
};

/* Adds all that the slice has. Returns NULL, or else what is wrong, and then adds nothing. */
const char *labels_read(struct labels *labels, FILE *file, const struct slice *slice);

struct function {
	struct range range;                /* in offsets from the load address */
	const char *symbol;                /* NULL unless a symbol stands exactly at its start */
	uint32_t first_alias, alias_count; /* its other names, in the list's `aliases` */
};

/* { 0 } is an empty list. */
struct functions {
	struct function *items;
	size_t count;
	const char **aliases;
	size_t alias_count, alias_capacity;
	struct buf names;
};

/* Takes the labels over. A function runs to the next start, or to the end of its section. */
struct functions functions_of(struct labels *labels, const struct slice *slice);

/* NULL if the offset is in no function. */
const struct function *functions_find(const struct functions *functions, uint64_t offset);

void functions_free(struct functions *functions);

#endif
