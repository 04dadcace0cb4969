/* The threads, the images and the clock of a stackshot (kcdata), plain or compressed. No I/O. */
#ifndef KDT_DECODE_STACKSHOT_H
#define KDT_DECODE_STACKSHOT_H

#include "kdt-decode/output/writer.h"

struct stackshot {
	void *context;
	void (*thread)(void *context, uint64_t tid, int32_t pid, const char *name);
	void (*mapping)(const struct mapping *mapping);
	/* Results: */
	struct trace_header clock;
	const char *fault;
	uint64_t fault_offset;
};

/* False, with `fault`, if it is damaged; the tasks before the damage have been given. */
bool stackshot_read(struct stackshot *shot, const uint8_t *bytes, size_t size);

/* How far a stackshot that comes in pieces has been measured. { 0 } is not at all. */
struct stackshot_extent {
	size_t at;
	uint64_t packed_size;
};

/* Whether the bytes so far stop before its end. Each call has those of the last, and more. */
bool stackshot_is_cut(struct stackshot_extent *extent, const uint8_t *bytes, size_t size);

#endif
