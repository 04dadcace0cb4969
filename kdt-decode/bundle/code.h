/* The images of a run's processes, and the names that the bundle holds for their addresses. */
#ifndef KDT_DECODE_CODE_H
#define KDT_DECODE_CODE_H

#include "common/kdebug/images.h"
#include "kdt-decode/bundle/run.h"
#include "kdt-decode/output/writer.h"
#include "kdt-decode/unpack/pool.h"

/* Ranges of addresses or offsets. They may overlap. */
struct extents {
	struct extent {
		uint64_t start, size;
		const char *name, *file; /* NULL for none */
		uint32_t number; /* a line; of a segment, its image; of a symbol, its place */
	} * items;
	size_t count, capacity;
	bool sorted;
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
	struct bundle_image *images;
	size_t count, capacity;
	struct extents segments;
	struct extents functions,
		lines;    /* up to Instruments 11, which lists each sampled address */
	struct map sites; /* by address */
};

/* Set `files`; the rest starts as 0. */
struct run_code {
	struct bundle_files *files;
	struct map processes; /* by pid */
	struct map archives;  /* of symbols, by a hash of the UUID */
	struct pool pool;
	uint64_t running_time; /* the run's length; 0 if unknown */
};

/* These two are for the reader of form.template. */
struct bundle_process *code_process(struct run_code *code, int32_t pid);
void extents_add(struct extents *extents, struct extent extent);

/* Takes a list of images, with times in ticks since boot. False if it is damaged. */
struct run_clock {
	uint64_t start, numer, denom; /* all 0 if unknown */
};
bool code_read_images(struct run_code *code, struct bundle_process *process, const uint8_t *bytes,
                      size_t size, struct run_clock clock);

/* A process for which form.template lists no images takes those that dyld has announced. */
void code_read_events(struct run_code *code, const struct bundle_run *run);

/*
 * The number of the site at an address as stored. It is written when it is first met. `pc_bias`
 * is that of run_pc_bias(). Past 2,000,000 sites it is NO_SITE.
 */
#define NO_SITE UINT32_MAX
uint32_t code_site(struct run_code *code, struct writer *writer, const struct sample_row *sample,
                   uint64_t address, bool is_return, unsigned pc_bias);

void code_free(struct run_code *code);

#endif
