/* zlib and LZ4, as Apple uses them. `plain` must be empty. A fault is a static text, or NULL. */
#ifndef KDT_DECODE_UNPACK_H
#define KDT_DECODE_UNPACK_H

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buf.h"

#define UNPACK_TOO_LARGE "the compressed data expands to more than 64 MiB"

enum {
	UNPACK_MAX_BYTES = 64 << 20 /* twice the largest block of trace data */
};

enum inflated {
	INFLATED_WHOLE,
	INFLATED_CUT,     /* `plain` has what there was, which no checksum vouches for */
	INFLATED_DAMAGED, /* from here on, `plain` has nothing */
	INFLATED_TOO_LARGE,
};

enum inflated unpack_zlib(struct buf *plain, const uint8_t *bytes, size_t size, size_t limit);

/* A compressed DTX payload: its plain size, then Apple's framing of LZ4 blocks. */
const char *unpack_lz4(struct buf *plain, const uint8_t *bytes, size_t size);
bool unpack_looks_lz4(const uint8_t *bytes, size_t size);

#endif
