#include "kdt-decode/unpack/unpack.h"

#define ZLIB_CONST
#include <lz4.h>
#include <string.h>
#include <zlib.h>

#include "common/base/bytes.h"

#define BAD_LZ4 "the LZ4 data is damaged or cut short"

enum {
	STEP = 64 * 1024,
	LZ4_MAX_RATIO = 256,
};

/* Adds to `plain`; or, if that is NULL, only sees whether it could. */
static enum inflated inflate_all(struct buf *plain, const uint8_t *bytes, size_t size, size_t limit)
{
	z_stream stream = { .next_in = bytes, .avail_in = (uInt)size };
	static Bytef piece[STEP];
	int result = inflateInit(&stream);
	while (result == Z_OK && stream.total_out <= limit) {
		stream.next_out = piece;
		stream.avail_out = STEP;
		result = inflate(&stream, Z_NO_FLUSH);
		if (plain)
			buf_add(plain, piece, STEP - stream.avail_out);
	}
	inflateEnd(&stream);
	return stream.total_out > limit ? INFLATED_TOO_LARGE
	       : result == Z_STREAM_END ? INFLATED_WHOLE
	       : result == Z_BUF_ERROR  ? INFLATED_CUT
	                                : INFLATED_DAMAGED;
}

enum inflated unpack_zlib(struct buf *plain, const uint8_t *bytes, size_t size, size_t limit)
{
	/* A first pass refuses a bomb before it takes any memory. */
	enum inflated result = inflate_all(NULL, bytes, size, limit);
	return result <= INFLATED_CUT ? inflate_all(plain, bytes, size, limit) : result;
}

bool unpack_looks_lz4(const uint8_t *bytes, size_t size)
{
	return size >= 8 &&
	       (memcmp(bytes + 4, "bv41", 4) == 0 || memcmp(bytes + 4, "bv4-", 4) == 0);
}

/* Returns the block's length, or 0. A block refers back into earlier ones. */
static size_t unpack_block(struct buf *plain, size_t total, const uint8_t *block, size_t left)
{
	bool stored = memcmp(block, "bv4-", 4) == 0;
	size_t head = stored ? 8 : 12;
	if (left < head || (!stored && memcmp(block, "bv41", 4) != 0))
		return 0;
	uint32_t size = le32(block + 4), packed = le32(block + head - 4);
	char *to = plain->data + plain->size;
	if (size > total - plain->size || packed > left - head || packed > INT32_MAX)
		return 0;
	if (stored)
		memcpy(to, block + head, size);
	else if (LZ4_decompress_safe_usingDict((const char *)block + head, to, (int)packed,
	                                       (int)size, plain->data,
	                                       (int)plain->size) != (int)size)
		return 0;
	plain->size += size;
	return head + packed;
}

const char *unpack_lz4(struct buf *plain, const uint8_t *bytes, size_t size)
{
	if (size < 8)
		return BAD_LZ4;
	size_t total = le32(bytes), at = 4;
	if (total > UNPACK_MAX_BYTES)
		return UNPACK_TOO_LARGE;
	if (total / LZ4_MAX_RATIO > size)
		return BAD_LZ4;
	buf_reserve(plain, total);
	while (size - at >= 4 && memcmp(bytes + at, "bv4$", 4) != 0) {
		size_t used = unpack_block(plain, total, bytes + at, size - at);
		if (used == 0)
			return BAD_LZ4;
		at += used;
	}
	return size - at >= 4 && plain->size == total ? NULL : BAD_LZ4;
}
