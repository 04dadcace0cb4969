/* Mach-O files and dyld shared caches: the images that they hold, and the functions of each. */
#ifndef KDT_STACKS_MACHO_H
#define KDT_STACKS_MACHO_H

#include <stdio.h>

#include "common/base/list.h"
#include "common/kdebug/images.h"

#define CACHE_MAGIC "dyld_v1 "
#define FILE_IS_CUT "it is cut short"

/* A cached name is an offset in its image's strings, or with this bit in the local ones. */
#define NAME_IS_LOCAL 0x80000000u

enum {
	MACHO_MAX_SLICES = 32,
	MACHO_MAX_CODE_SECTIONS = 64,
	MACHO_MAX_ALIASES = 32,       /* of one function; further names are left out */
	MACHO_MAX_NAME_BYTES = 16384, /* a longer name is left out */

	/* A symbol's size, and the bits of its type. */
	SYMBOL_BYTES = 16,
	N_EXT = 0x01,
	N_SECT = 0x0e,
	N_STAB_AND_TYPE = 0xee,
};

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

/* Some bytes of a file, beyond which no read goes. { 0 } is none. */
struct file_part {
	FILE *stream;
	uint64_t start, size;
};

/* None, unless it lies inside the whole. */
struct file_part part_of(struct file_part whole, uint64_t offset, uint64_t size);
bool part_read(struct file_part part, uint64_t offset, void *to, size_t size);

/* A new copy with a NUL after it; NULL if it cannot be read. */
uint8_t *part_bytes(struct file_part part);

/* Reads up to a NUL. False if none comes within the capacity, or the part. */
bool part_text(struct file_part part, uint64_t offset, char *to, size_t capacity);

struct uleb_cursor {
	const uint8_t *at, *end;
	bool failed;
};

uint64_t next_uleb(struct uleb_cursor *cursor);

/* In offsets from the image's load address. */
struct code_sections {
	struct range items[MACHO_MAX_CODE_SECTIONS];
	size_t count;
};

/* One 64-bit program, library or dSYM. */
struct slice {
	struct file_part bytes;
	uint8_t uuid[UUID_BYTES];
	const char *arch; /* as LLVM spells it; NULL in a thin file, or if unknown */
	bool is_dsym, has_dwarf;
	struct range text; /* __TEXT, in the file's own addresses */
	struct code_sections code;
	uint64_t size; /* from text.start to the end of its code, which other segments may hold */
	struct range symbols, strings, starts, exports; /* inside `bytes` */
	uint64_t linkedit; /* the address of __LINKEDIT, less its file offset */
	const char *fault; /* what is damaged */
};

struct macho {
	struct slice slices[MACHO_MAX_SLICES];
	size_t count;
	const char *fault; /* why there is no slice */
	bool damaged;      /* it began as a Mach-O file, so `fault` is worth a message anywhere */
};

/* Reads only the headers. False if it is no 64-bit image, such as a static library's slice. */
bool slice_read(struct slice *slice, struct file_part bytes);

/* The same for a file, thin or fat. One damaged slice spoils it. */
void macho_read(struct macho *macho, struct file_part file);

/* What the files of one image say of each place in its code. { 0 } is empty. */
struct labels {
	LIST(struct label) list;
	struct buf names;
};

/* Adds all that the slice has. Returns NULL, or else what is wrong, and then adds nothing. */
const char *labels_read(struct labels *labels, const struct slice *slice);

/* It runs to the next start, or to the end of its section. */
struct function {
	uint32_t start; /* from the load address */
	uint32_t name;  /* 0 unless a symbol stands exactly there */
};

/* Of one image. The linker gives functions with the same code one start, so they have aliases. */
struct functions {
	struct code_sections code;
	LIST(struct function) list, aliases;     /* by start */
	struct buf names;                        /* of a Mach-O file */
	struct file_part strings, local_strings; /* of a cache, which is read as names are needed */
};

/* Takes the labels over. NULL if they show no function. */
struct functions *functions_of(struct labels *labels, const struct code_sections *code);

/* How many of those start at or below the offset. */
size_t functions_below(const struct function *items, size_t count, uint64_t offset);

/* NULL if the offset is in no function. */
const struct function *functions_find(const struct functions *functions, uint64_t offset);

/* Sets *first to a function's first alias, and returns their count. */
size_t functions_aliases(const struct functions *functions, const struct function *function,
                         const struct function **first);

/* NULL if it has none. A cached one is read into `scratch`, of MACHO_MAX_NAME_BYTES + 2. */
const char *functions_name(const struct functions *functions, uint32_t name, char *scratch);

void functions_free(struct functions *functions);

/* A Mach-O file's slice, or an image in a shared cache. */
struct stored_image {
	uint8_t uuid[UUID_BYTES];
	struct range text; /* unslid */
	char *path;
};

/* A main file, its sub-caches and its .symbols. Set the first three; the rest starts as 0. */
struct shared_cache {
	const char *path;
	const char *(*open)(const char *path, struct file_part *file); /* NULL, or the fault */
	void (*warn)(const char *path, const char *suffix, const char *fault); /* once for a file */

	uint8_t uuid[UUID_BYTES];
	uint64_t base; /* unslid */
	LIST(struct stored_image) images;

	/* From the first call of cache_functions on. */
	bool is_open, lacks_file, has_warned;
	LIST(FILE *) streams;
	LIST(struct cache_mapping) mappings;
	struct file_part local_symbols, local_strings;
	uint8_t *local_rows; /* each image's offset from the base, first symbol and count */
	size_t local_row_count, local_row_size;
};

/* Reads the main file's table of images. Returns NULL, or the fault. */
const char *cache_read(struct shared_cache *cache);

/* NULL if they cannot be read, of which it has warned. */
struct functions *cache_functions(struct shared_cache *cache, const struct stored_image *image);

void cache_free(struct shared_cache *cache);

#endif
