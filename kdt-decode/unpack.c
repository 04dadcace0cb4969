#include "kdt-decode/unpack.h"

#define ZLIB_CONST
#include <inttypes.h>
#include <lz4.h>
#include <poll.h>
#include <zlib.h>
#include <zstd_errors.h>

#include "common/apple/magic.h"
#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/base/out.h"

#define BAD_LZ4 "the LZ4 data is damaged or cut short"
#define HOLD_SECONDS 0.5

enum {
	LZ4_MAX_RATIO = 256,
	ZSTD_STEP = 128 * 1024,
	MAX_HELD = 20 << 20, /* kdt-tap ends a frame at 16 MiB */
	/* A frame that was cut swallows the start of the next, to fill one block at most. */
	LOOK_BACK = ZSTD_BLOCKSIZE_MAX + 1024,
	MAX_WINDOW_LOG = 27,
	FREE_BYTES = 32 << 20, /* before these two ratios count */
	MAX_RATIO = 5000,
	MAX_SEARCH_RATIO = 4,
};

/* Adds to `plain`; or, if that is NULL, only sees whether it could. */
static enum inflated inflate_all(struct buf *plain, const void *bytes, size_t size, size_t limit)
{
	z_stream stream = { .next_in = bytes, .avail_in = (uInt)size };
	static Bytef piece[64 * 1024];
	int result = inflateInit(&stream);
	while (result == Z_OK && stream.total_out <= limit) {
		stream.next_out = piece;
		stream.avail_out = sizeof piece;
		result = inflate(&stream, Z_NO_FLUSH);
		if (plain)
			buf_add(plain, piece, sizeof piece - stream.avail_out);
	}
	inflateEnd(&stream);
	if (stream.total_out > limit)
		return INFLATED_TOO_LARGE;
	if (result == Z_STREAM_END)
		return INFLATED_WHOLE;
	return result == Z_BUF_ERROR ? INFLATED_CUT : INFLATED_DAMAGED;
}

enum inflated unpack_zlib(struct buf *plain, const void *bytes, size_t size, size_t limit)
{
	/* A first pass refuses a bomb before it takes any memory. */
	enum inflated result = inflate_all(NULL, bytes, size, limit);
	if (result == INFLATED_WHOLE || result == INFLATED_CUT)
		inflate_all(plain, bytes, size, limit);
	return result;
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

bool zstd_open(struct zstd_file *file, struct reader *packed, const char *name)
{
	uint32_t magic = le32(packed->at);
	const char *ending = strrchr(name, '.');
	zstd_free(file);
	bool damaged_start = ending && strcmp(ending, ".zst") == 0 && *packed->at != '{' &&
	                     magic_of(packed->at, reader_size(packed), NULL) == MAGIC_NONE;
	if (magic != ZSTD_MAGICNUMBER && magic >> 4 != ZSTD_MAGIC_SKIPPABLE_START >> 4 &&
	    !damaged_start)
		return false;
	*file = (struct zstd_file){ .zstd = ZSTD_createDCtx(), .packed = packed };
	ZSTD_DCtx_setParameter(file->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
	return file->zstd != NULL;
}

/* Feeds the input up to `end`, for one step of output. Returns zstd's answer: 0 ends a frame. */
static size_t step(struct zstd_file *file, size_t end, bool *starved)
{
	ZSTD_inBuffer in = { file->packed->at, end, file->fed };
	ZSTD_outBuffer out = { buf_reserve(&file->plain, ZSTD_STEP), ZSTD_STEP, 0 };
	size_t result = ZSTD_decompressStream(file->zstd, &out, &in);
	/* It does not tell how far it came before an error. */
	file->fed = ZSTD_isError(result) ? file->fed : in.pos;
	file->plain.size += out.pos;
	file->produced += out.pos;
	*starved = in.pos == end && out.pos < ZSTD_STEP;
	return result;
}

static void begin_frame(struct zstd_file *file, size_t start)
{
	ZSTD_DCtx_reset(file->zstd, ZSTD_reset_session_only);
	file->packed->at += start;
	file->frame_offset = reader_offset(file->packed);
	file->fed = 0;
	file->in_frame = false;
}

/* Where a frame's magic number stands in the unread input, from `start` on; else its size. */
static size_t find_frame(const struct reader *packed, size_t start)
{
	size_t size = reader_size(packed);
	while (start + 4 <= size && le32(packed->at + start) != ZSTD_MAGICNUMBER)
		start++;
	return start + 4 <= size ? start : size;
}

/* Reads the held frame again, up to `end`. Returns whether it is sound that far, and so was cut. */
static bool salvage(struct zstd_file *file, size_t end)
{
	file->produced -= file->plain.size;
	file->plain.size = 0;
	begin_frame(file, 0);
	for (bool starved = false; !starved;)
		if (ZSTD_isError(step(file, end, &starved)) ||
		    file->plain.size > MAX_HELD + ZSTD_STEP)
			return false;
	return true;
}

static void give_up(struct zstd_file *file, const char *why)
{
	complain(STATUS_INPUT, "offset %" PRIu64 ": %s; the rest is not read", file->frame_offset,
	         why);
	file->plain.size = 0;
	file->lost = file->ended = true;
}

static const char *fault_words(const struct zstd_file *file, size_t result, bool cut)
{
	if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
		return "a zstd frame needs a window of over 128 MiB; skipped";
	if (cut)
		return "a zstd frame is cut short";
	return file->in_frame ? "a long zstd frame is damaged, and what it has given may be wrong"
	                      : "a zstd frame is damaged; skipped";
}

/* The frame has failed with that `result`, or the input has ended inside it. Finds the next. */
static void lose_frame(struct zstd_file *file, size_t result)
{
	struct reader *packed = file->packed;
	size_t next = find_frame(packed, 1);
	file->searched += file->fed;
	bool cut = file->in_frame ? !ZSTD_isError(result) : salvage(file, next);
	if (!cut || file->produced < MAGIC_SIZE)
		file->plain.size = 0;
	if (file->plain.size || !file->in_loss) {
		/* In text the loss becomes a damaged line, which decides the exit status. */
		complain(cut && !file->binary ? STATUS_DONE : STATUS_INPUT,
		         "offset %" PRIu64 ": %s", file->frame_offset,
		         fault_words(file, result, cut));
		file->lost = file->in_loss = true;
	}
	if (file->searched > FREE_BYTES + MAX_SEARCH_RATIO * packed->total) {
		give_up(file, "too many zstd frames are damaged");
		return;
	}
	while (next == reader_size(packed) && !file->ended) {
		packed->at += next > 3 ? next - 3 : 0; /* those may begin a magic number */
		file->ended = !reader_more(packed);
		next = find_frame(packed, next > 0 && next <= 3);
	}
	begin_frame(file, next);
}

/* Whether more input comes soon. *deadline is 0 until the first wait for this frame. */
static bool worth_waiting(const struct reader *packed, double *deadline)
{
	struct pollfd input = { .fd = packed->fd, .events = POLLIN };
	if (packed->regular || packed->ended || poll(&input, 1, 0) > 0)
		return true;
	out_flush();
	*deadline = *deadline > 0 ? *deadline : monotonic_seconds() + HOLD_SECONDS;
	double left = *deadline - monotonic_seconds();
	return left > 0 && poll(&input, 1, (int)(left * 1000)) > 0;
}

/* Goes on until a frame ends or fails, or until what it has given must be let go unchecked. */
static void fill(struct zstd_file *file)
{
	struct reader *packed = file->packed;
	for (double deadline = 0;;) {
		bool starved;
		size_t result = step(file, reader_size(packed), &starved), held = file->plain.size;
		if (ZSTD_isError(result)) {
			lose_frame(file, result);
		} else if (file->produced >
		           FREE_BYTES + MAX_RATIO * (reader_offset(packed) + file->fed)) {
			give_up(file, "the zstd data expands over 5000 times (if it is sound, pipe "
			              "it through `zstd -dc`)");
		} else if (result == 0) {
			file->in_loss &= held == 0;
			begin_frame(file, file->fed);
		} else if (held >= MAX_HELD || file->fed >= MAX_HELD || (held && file->in_frame) ||
		           (held && starved && !worth_waiting(packed, &deadline))) {
			size_t done = file->fed > LOOK_BACK ? file->fed - LOOK_BACK : 0;
			packed->at += done;
			file->fed -= done;
			file->in_loss &= held == 0;
			file->in_frame = true;
		} else if (!starved || reader_more(packed)) {
			continue;
		} else {
			file->ended =
				packed->stopped || (reader_size(packed) == 0 && !file->in_frame);
			if (!file->ended)
				lose_frame(file, result);
		}
		return;
	}
}

size_t zstd_read(struct zstd_file *file, char *to, size_t capacity)
{
	struct buf *plain = &file->plain;
	while (file->given == plain->size) {
		file->given = plain->size = 0;
		if (file->lost ? file->binary : file->ended)
			return 0;
		if (file->lost) {
			/* No JSON has a NUL. With no line end, the capture is cut short. */
			buf_add(plain, "\0\n", file->ended ? 1 : 2);
			file->lost = false;
		} else {
			fill(file);
		}
	}
	size_t size = plain->size - file->given < capacity ? plain->size - file->given : capacity;
	memcpy(to, plain->data + file->given, size);
	file->given += size;
	return size;
}

bool zstd_resume(struct zstd_file *file, struct reader *plain)
{
	if (!file->lost || !plain->ended)
		return false;
	file->lost = plain->ended = false;
	return true;
}

void zstd_free(struct zstd_file *file)
{
	ZSTD_freeDCtx(file->zstd);
	buf_free(&file->plain);
	*file = (struct zstd_file){ 0 };
}
