#include "kdt-decode/unpack/zstd.h"

#include <inttypes.h>
#include <poll.h>
#include <zstd_errors.h>

#include "common/apple/magic.h"
#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/base/out.h"

enum {
	STEP = 128 * 1024,
	MAX_HELD = 20 << 20, /* kdt-tap ends a frame at 16 MiB */
	/* A frame that was cut swallows the start of the next, to fill one block at most. */
	LOOK_BACK = ZSTD_BLOCKSIZE_MAX + 1024,
	MAX_WINDOW_LOG = 27,
	FREE_BYTES = 32 << 20,
	MAX_RATIO = 5000,
	MAX_SEARCH_RATIO = 4,
};

#define HOLD_SECONDS 0.5

bool archive_open(struct zstd_file *archive, const struct reader *packed, const char *name)
{
	uint32_t magic = le32(packed->at);
	const char *ending = strrchr(name, '.');
	archive_free(archive);
	bool damaged_start = ending && strcmp(ending, ".zst") == 0 && *packed->at != '{' &&
	                     magic_of(packed->at, reader_size(packed), NULL) == MAGIC_NONE;
	if (magic != ZSTD_MAGICNUMBER && magic >> 4 != ZSTD_MAGIC_SKIPPABLE_START >> 4 &&
	    !damaged_start)
		return false;
	archive->zstd = ZSTD_createDCtx();
	ZSTD_DCtx_setParameter(archive->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
	return archive->zstd != NULL;
}

/* Feeds the input up to `end`, for one step of output. Returns zstd's answer: 0 ends a frame. */
static size_t step(struct zstd_file *archive, const struct reader *packed, size_t end,
                   bool *starved)
{
	ZSTD_inBuffer in = { packed->at, end, archive->fed };
	ZSTD_outBuffer out = { buf_reserve(&archive->plain, STEP), STEP, 0 };
	size_t result = ZSTD_decompressStream(archive->zstd, &out, &in);
	/* It does not tell how far it came before an error. */
	archive->fed = ZSTD_isError(result) ? archive->fed : in.pos;
	archive->plain.size += out.pos;
	archive->produced += out.pos;
	*starved = in.pos == end && out.pos < STEP;
	return result;
}

static void begin_frame(struct zstd_file *archive, struct reader *packed, size_t start)
{
	ZSTD_DCtx_reset(archive->zstd, ZSTD_reset_session_only);
	packed->at += start;
	archive->frame_offset = reader_offset(packed);
	archive->fed = 0;
	archive->in_frame = false;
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
static bool salvage(struct zstd_file *archive, struct reader *packed, size_t end)
{
	archive->produced -= archive->plain.size;
	archive->plain.size = 0;
	begin_frame(archive, packed, 0);
	for (bool starved = false; !starved;)
		if (ZSTD_isError(step(archive, packed, end, &starved)) ||
		    archive->plain.size > MAX_HELD + STEP)
			return false;
	return true;
}

static void skip_to_frame(struct zstd_file *archive, struct reader *packed, size_t next)
{
	while (next == reader_size(packed) && !archive->ended) {
		packed->at += next > 3 ? next - 3 : 0;
		size_t start = next > 3 ? 0 : next > 0;
		archive->ended = !reader_more(packed);
		next = find_frame(packed, start);
	}
	begin_frame(archive, packed, next);
}

static void give_up(struct zstd_file *archive, const char *why)
{
	complain(STATUS_INPUT, "offset %" PRIu64 ": %s; the rest is not read",
	         archive->frame_offset, why);
	archive->plain.size = 0;
	archive->lost = archive->ended = true;
}

static const char *fault_words(const struct zstd_file *archive, size_t result, bool cut)
{
	if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
		return "a zstd frame needs a window of over 128 MiB; skipped";
	if (cut)
		return "a zstd frame is cut short";
	return archive->in_frame
	               ? "a long zstd frame is damaged, and what it has given may be wrong"
	               : "a zstd frame is damaged; skipped";
}

/* The frame has failed with that `result`, or the input has ended inside it. */
static void lose_frame(struct zstd_file *archive, struct reader *packed, size_t result)
{
	size_t next = find_frame(packed, 1);
	archive->searched += archive->fed;
	bool cut = archive->in_frame ? !ZSTD_isError(result) : salvage(archive, packed, next);
	if (!cut || archive->produced < MAGIC_SIZE)
		archive->plain.size = 0;
	if (archive->plain.size || !archive->in_loss) {
		/* In text the loss becomes a damaged line, which decides the exit status. */
		complain(cut && !archive->binary ? STATUS_DONE : STATUS_INPUT,
		         "offset %" PRIu64 ": %s", archive->frame_offset,
		         fault_words(archive, result, cut));
		archive->lost = archive->in_loss = true;
	}
	if (archive->searched > FREE_BYTES + MAX_SEARCH_RATIO * packed->total)
		give_up(archive, "too many zstd frames are damaged");
	else
		skip_to_frame(archive, packed, next);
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

static void release_unchecked(struct zstd_file *archive, struct reader *packed)
{
	size_t done = archive->fed > LOOK_BACK ? archive->fed - LOOK_BACK : 0;
	packed->at += done;
	archive->fed -= done;
	archive->in_frame = true;
}

static void end_input(struct zstd_file *archive, struct reader *packed)
{
	if (packed->stopped || (reader_size(packed) == 0 && !archive->in_frame))
		archive->ended = true;
	else
		lose_frame(archive, packed, 1);
}

/* Goes on until a frame ends or fails, or until what it has given must be let go. */
static void fill(struct zstd_file *archive, struct reader *packed)
{
	for (double deadline = 0;;) {
		bool starved;
		size_t result = step(archive, packed, reader_size(packed), &starved);
		if (ZSTD_isError(result)) {
			lose_frame(archive, packed, result);
		} else if (archive->produced >
		           FREE_BYTES + MAX_RATIO * (reader_offset(packed) + archive->fed)) {
			give_up(archive,
			        "the zstd data expands over 5000 times (if it is sound, pipe "
			        "it through `zstd -dc`)");
		} else if (result == 0) {
			archive->in_loss &= archive->plain.size == 0;
			begin_frame(archive, packed, archive->fed);
		} else if (archive->plain.size >= MAX_HELD || archive->fed >= MAX_HELD ||
		           (archive->plain.size &&
		            (archive->in_frame ||
		             (starved && !worth_waiting(packed, &deadline))))) {
			archive->in_loss &= archive->plain.size == 0;
			release_unchecked(archive, packed);
		} else if (!starved || reader_more(packed)) {
			continue;
		} else {
			end_input(archive, packed);
		}
		return;
	}
}

size_t archive_read(struct zstd_file *archive, struct reader *packed, char *to, size_t capacity)
{
	struct buf *plain = &archive->plain;
	while (archive->given == plain->size) {
		archive->given = plain->size = 0;
		if (archive->lost ? archive->binary : archive->ended)
			return 0;
		if (!archive->lost) {
			fill(archive, packed);
			continue;
		}
		/* No line of JSON has a NUL. One with no line end is a capture that is cut short.
		 */
		buf_add(plain, "\0\n", archive->ended ? 1 : 2);
		archive->lost = false;
	}
	size_t size =
		plain->size - archive->given < capacity ? plain->size - archive->given : capacity;
	memcpy(to, plain->data + archive->given, size);
	archive->given += size;
	return size;
}

bool archive_resume(struct zstd_file *archive, struct reader *plain)
{
	if (!archive->lost || !plain->ended)
		return false;
	archive->lost = plain->ended = false;
	return true;
}

void archive_free(struct zstd_file *archive)
{
	ZSTD_freeDCtx(archive->zstd);
	buf_free(&archive->plain);
	*archive = (struct zstd_file){ 0 };
}
