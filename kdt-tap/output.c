#include "kdt-tap/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/host.h"

/* A little under the second that a kill may cost, which leaves time to write it. */
#define COMMIT_SECONDS 0.9
#define OPENING "{\"type\":\"capture\""

enum {
	LEVEL = 1,
	/* No level of zstd(1) picks this window for a stream, so it marks a frame as ours. */
	WINDOW_LOG = 18,
	HEAD_BYTES = 256 * 1024, /* more than a block */
	MAGIC_BYTES = 4,
	HAS_CHECKSUM = 4,
	FIRST_LINE_BYTES = 64 * 1024,
};

/* The magic number, the frame's flags and its window (RFC 8878, 3.1.1). */
static const uint8_t our_header[] = {
	0x28, 0xb5, 0x2f, 0xfd, HAS_CHECKSUM, (WINDOW_LOG - 10) << 3
};

/* Whether the shorter is how the longer begins. */
static bool agree(const void *a, size_t a_size, const void *b, size_t b_size)
{
	return memcmp(a, b, a_size < b_size ? a_size : b_size) == 0;
}

/* Adds the first text that the bytes give. False if they are not zstd, or damaged before that. */
static bool unpack_start(struct buf *text, const uint8_t *bytes, size_t size)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_inBuffer in = { bytes, size, 0 };
	ZSTD_outBuffer out = { buf_reserve(text, FIRST_LINE_BYTES), FIRST_LINE_BYTES, 0 };
	bool well = context != NULL;
	while (well && in.pos < in.size && out.pos == 0)
		well = !ZSTD_isError(ZSTD_decompressStream(context, &out, &in));
	text->size = out.pos;
	ZSTD_freeDCtx(context);
	return well;
}

static size_t line_size(const char *text, const char *end)
{
	const char *newline = memchr(text, '\n', (size_t)(end - text));
	return (size_t)((newline ? newline : end) - text);
}

static bool begins_capture(const char *text, size_t size)
{
	const char *end = text + size;
	json_error_t error;
	text += text_bom_size(text, size);
	json_auto_t *record = parse_object(text, line_size(text, end), &error);
	if (field_is(record, "type", "capture"))
		return true;
	/* An earlier run may have ended a first line that was cut. Pretty JSON begins so too. */
	for (;; text += size + 1) {
		size = line_size(text, end);
		bool ours = size > 0 && agree(text, size, OPENING, strlen(OPENING));
		if (!ours || size >= strlen(OPENING) || size + 1 >= (size_t)(end - text))
			return ours;
	}
}

bool archive_is_capture(const uint8_t *head, size_t size, bool compressed)
{
	if (!compressed)
		return begins_capture((const char *)head, size);
	struct buf text = { 0 };
	bool well = unpack_start(&text, head, size);
	/* Where there is no text yet, it must be ours, or one empty frame. */
	bool found = text.size ? begins_capture(text.data, text.size)
	                       : agree(head, size, our_header, sizeof our_header) ||
	                                 (well && ZSTD_findFrameCompressedSize(head, size) == size);
	buf_free(&text);
	return found;
}

static bool holds_nothing(const uint8_t *bytes, size_t size)
{
	size_t zeros = 0;
	while (zeros < size && bytes[zeros] == 0)
		zeros++;
	struct buf text = { 0 };
	/* After a power cut a file may end in zeros. */
	bool empty = zeros == size || (agree(bytes, size, our_header, MAGIC_BYTES) &&
	                               unpack_start(&text, bytes, size) && text.size == 0);
	buf_free(&text);
	return empty;
}

static struct archive_tail after_frames(const uint8_t *tail, size_t size, size_t end)
{
	bool empty = holds_nothing(tail + end, size - end);
	return (struct archive_tail){ empty ? end : size, !empty };
}

struct archive_tail archive_tail(const uint8_t *tail, size_t size, bool all)
{
	bool theirs = false;
	for (size_t left = MAGIC_BYTES; left <= size; left++) {
		const uint8_t *frame = tail + size - left;
		if (memcmp(frame, our_header, MAGIC_BYTES) != 0)
			continue;
		size_t whole = ZSTD_findFrameCompressedSize(frame, left);
		if (!ZSTD_isError(whole))
			return after_frames(tail, size, size - left + whole);
		/* A later frame that is not ours would go with it. */
		if (!agree(frame, left, our_header, sizeof our_header) &&
		    !holds_nothing(frame, left))
			theirs = true;
		else if (left >= sizeof our_header &&
		         memcmp(frame, our_header, sizeof our_header) == 0)
			return (struct archive_tail){ theirs ? size : size - left, theirs };
	}
	return all ? after_frames(tail, size, 0) : (struct archive_tail){ .keep = size };
}

static bool fail(const struct output_file *file, const char *verb)
{
	complain(STATUS_OUTPUT, "cannot %s %s: %s", verb, file->path, strerror(errno));
	return false;
}

static bool check_head(const struct output_file *file)
{
	uint8_t *head = xmalloc(HEAD_BYTES);
	ssize_t size = pread(file->fd, head, HEAD_BYTES, 0);
	bool capture = size > 0 ? archive_is_capture(head, (size_t)size, file->zstd != NULL)
	                        : fail(file, "read");
	free(head);
	if (size > 0 && !capture)
		complain(STATUS_OUTPUT,
		         "%s is not a capture %s, and is left as it is; give another name",
		         file->path, file->zstd ? "compressed by zstd" : "in plain text");
	return capture;
}

static bool end_line(const struct output_file *file)
{
	char last;
	if (pread(file->fd, &last, 1, file->size - 1) != 1)
		return fail(file, "read");
	return last == '\n' || write(file->fd, "\n", 1) == 1 || fail(file, "write");
}

static bool remove_unfinished_frame(struct output_file *file)
{
	off_t from = file->size > ARCHIVE_TAIL_BYTES ? file->size - ARCHIVE_TAIL_BYTES : 0;
	from -= from % sysconf(_SC_PAGESIZE);
	size_t size = (size_t)(file->size - from);
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file->fd, from);
	if (bytes == MAP_FAILED)
		return fail(file, "read");
	struct archive_tail tail = archive_tail(bytes, size, from == 0);
	munmap(bytes, size);
	if (tail.damaged)
		complain(STATUS_DONE,
		         "%s ends in damage, or in another program's unfinished frame; that is "
		         "kept, and kdt-decode goes on after it",
		         file->path);
	if (tail.keep == size)
		return true;
	complain(STATUS_DONE, "%s: removing an unfinished last frame of %zu bytes", file->path,
	         size - tail.keep);
	file->size = file->committed = from + (off_t)tail.keep;
	return ftruncate(file->fd, file->size) == 0 || fail(file, "shorten");
}

static bool take_over(struct output_file *file)
{
	if (flock(file->fd, LOCK_EX | LOCK_NB) != 0) {
		if (errno != EWOULDBLOCK)
			return fail(file, "lock");
		complain(STATUS_OUTPUT,
		         "another kdt-tap is writing %s; wait for it, or give another name",
		         file->path);
		return false;
	}
	file->size = file->committed = lseek(file->fd, 0, SEEK_END);
	if (file->size <= 0)
		return true;
	return check_head(file) && (file->zstd ? remove_unfinished_frame(file) : end_line(file));
}

static bool start_zstd(struct output_file *file)
{
	const char *suffix = strrchr(file->path, '.');
	if (suffix == NULL || (strcasecmp(suffix, ".zst") != 0 && strcasecmp(suffix, ".zstd") != 0))
		return true;
	file->zstd = ZSTD_createCCtx();
	if (file->zstd == NULL)
		return fail(file, "compress");
	ZSTD_CCtx_setParameter(file->zstd, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(file->zstd, ZSTD_c_windowLog, WINDOW_LOG);
	ZSTD_CCtx_setParameter(file->zstd, ZSTD_c_checksumFlag, 1);
	return true;
}

static bool differs_from_stdout(const struct output_file *file)
{
	struct stat ours, out;
	if (fstat(file->fd, &ours) != 0 || fstat(STDOUT_FILENO, &out) != 0 ||
	    S_ISCHR(ours.st_mode) || ours.st_dev != out.st_dev || ours.st_ino != out.st_ino)
		return true;
	complain(STATUS_OUTPUT, "%s is stdout too, and would get each line twice; use -o",
	         file->path);
	return false;
}

bool output_open(struct output_file *file, const char *path, bool tee)
{
	struct stat status;
	file->path = path;
	/* A pipe that we could read too would never tell that its reader has gone. */
	file->regular = stat(path, &status) != 0 || S_ISREG(status.st_mode);
	file->fd = open(path, file->regular ? O_RDWR | O_CREAT | O_APPEND : O_WRONLY, 0666);
	if (file->fd < 0)
		return fail(file, "open");
	if (start_zstd(file) && (!tee || differs_from_stdout(file)) &&
	    (!file->regular || take_over(file)))
		return true;
	output_close(file);
	return false;
}

static int compress(struct output_file *file, const char *text, size_t size, bool ends_frame)
{
	ZSTD_inBuffer in = { text, size, 0 };
	for (;;) {
		ZSTD_outBuffer out = { file->packed, sizeof file->packed, 0 };
		size_t left = ZSTD_compressStream2(file->zstd, &out, &in,
		                                   ends_frame ? ZSTD_e_end : ZSTD_e_continue);
		if (ZSTD_isError(left))
			return ENOMEM;
		file->size += (off_t)out.pos;
		int error = file_write(file->fd, file->packed, out.pos, &file->writes);
		if (error || (ends_frame ? left == 0 : in.pos == in.size))
			return error;
	}
}

static int commit(struct output_file *file)
{
	int error = file->zstd ? compress(file, "", 0, true) : 0;
	if (error)
		return error;
	file->committed = file->size;
	return file->regular && fsync(file->fd) != 0 && errno != EINVAL ? errno : 0;
}

void output_write(struct output_file *file, const char *text, size_t size, bool last)
{
	if (size && !file->error) {
		if (file->pending == 0)
			file->due = monotonic_seconds() + COMMIT_SECONDS;
		file->pending += size;
		file->error = file->zstd ? compress(file, text, size, false)
		                         : file_write(file->fd, text, size, &file->writes);
	}
	bool full = file->zstd && file->pending >= ARCHIVE_FRAME_BYTES;
	if (file->pending && (last || full || monotonic_seconds() >= file->due)) {
		file->pending = 0;
		if (!file->error)
			file->error = commit(file);
	}
}

void output_close(struct output_file *file)
{
	if (file->error && file->path)
		complain(
			STATUS_OUTPUT,
			"cannot write %s: %s; what it holds is kept, but the capture is incomplete",
			file->path, strerror(file->error));
	else if (file->error && file->error != EPIPE)
		complain(STATUS_OUTPUT, "cannot write the output: %s; it is incomplete",
		         strerror(file->error));
	if (file->regular && file->size > file->committed &&
	    ftruncate(file->fd, file->committed) != 0)
		fail(file, "remove the unfinished last frame of");
	if (file->path)
		close(file->fd);
	ZSTD_freeCCtx(file->zstd);
}
