#include "kdt-tap/output/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "common/base/alloc.h"
#include "common/base/buf.h"
#include "common/base/clock.h"
#include "common/base/out.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "kdt-tap/base/host.h"

enum {
	MAGIC_BYTES = 4,
	HAS_CHECKSUM = 4,
	FIRST_LINE_BYTES = 64 * 1024,
};

/* The magic number, the frame's flags and its window (RFC 8878, 3.1.1). */
static const uint8_t our_header[] = { 0x28, 0xb5,         0x2f,
	                              0xfd, HAS_CHECKSUM, (ARCHIVE_WINDOW_LOG - 10) << 3 };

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

static size_t first_line(const char *text, size_t size)
{
	const char *newline = memchr(text, '\n', size);
	return newline ? (size_t)(newline - text) : size;
}

/* An earlier run may have ended a first line that was cut short. Pretty JSON begins so too. */
static bool begins_as_ours(const char *text, size_t size)
{
	struct buf opening = { 0 };
	buf_printf(&opening, "{\"type\":\"%s\"", record_name(RECORD_CAPTURE));
	bool ours;
	for (size_t line;; text += line + 1, size -= line + 1) {
		line = first_line(text, size);
		ours = line > 0 && agree(text, line, opening.data, opening.size);
		if (!ours || line >= opening.size || line + 1 >= size)
			break;
	}
	buf_free(&opening);
	return ours;
}

static bool begins_capture(const char *text, size_t size)
{
	size_t skipped = text_bom_size(text, size);
	text += skipped;
	size -= skipped;
	json_error_t error;
	json_t *record = parse_object(text, first_line(text, size), &error);
	bool found = field_is(record, "type", record_name(RECORD_CAPTURE));
	json_decref(record);
	return found || begins_as_ours(text, size);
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

/* A little under the second that a kill may cost, which leaves time to write it. */
#define COMMIT_SECONDS 0.9

enum {
	LEVEL = 1
};

struct archive {
	const char *path;
	int fd;
	bool regular;
	ZSTD_CCtx *zstd; /* NULL for plain text */
	off_t size, committed;
	size_t pending; /* bytes of text since the last commit */
	double due;
	char packed[OUT_CAPACITY];
};

static bool fail(const struct archive *archive, const char *verb)
{
	complain(STATUS_OUTPUT, "cannot %s %s: %s", verb, archive->path, strerror(errno));
	return false;
}

static bool check_head(const struct archive *archive)
{
	uint8_t *head = xmalloc(ARCHIVE_HEAD_BYTES);
	ssize_t size = pread(archive->fd, head, ARCHIVE_HEAD_BYTES, 0);
	bool capture = size > 0 ? archive_is_capture(head, (size_t)size, archive->zstd != NULL)
	                        : fail(archive, "read");
	free(head);
	if (size > 0 && !capture)
		complain(STATUS_OUTPUT,
		         "%s is not a capture %s, and is left as it is; give another name",
		         archive->path, archive->zstd ? "compressed by zstd" : "in plain text");
	return capture;
}

static bool end_line(struct archive *archive)
{
	char last;
	if (pread(archive->fd, &last, 1, archive->size - 1) != 1)
		return fail(archive, "read");
	return last == '\n' || write(archive->fd, "\n", 1) == 1 || fail(archive, "write");
}

static bool remove_unfinished_frame(struct archive *archive)
{
	off_t from = archive->size > ARCHIVE_TAIL_BYTES ? archive->size - ARCHIVE_TAIL_BYTES : 0;
	from -= from % sysconf(_SC_PAGESIZE);
	size_t size = (size_t)(archive->size - from);
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, archive->fd, from);
	if (bytes == MAP_FAILED)
		return fail(archive, "read");
	struct archive_tail tail = archive_tail(bytes, size, from == 0);
	munmap(bytes, size);
	if (tail.damaged)
		complain(STATUS_DONE,
		         "%s ends in damage, or in another program's unfinished frame; that is "
		         "kept, "
		         "and kdt-decode goes on after it",
		         archive->path);
	if (tail.keep == size)
		return true;
	complain(STATUS_DONE, "%s: removing an unfinished last frame of %zu bytes", archive->path,
	         size - tail.keep);
	archive->size = archive->committed = from + (off_t)tail.keep;
	return ftruncate(archive->fd, archive->size) == 0 || fail(archive, "shorten");
}

static bool take_over(struct archive *archive)
{
	if (flock(archive->fd, LOCK_EX | LOCK_NB) != 0) {
		if (errno != EWOULDBLOCK)
			return fail(archive, "lock");
		complain(STATUS_OUTPUT,
		         "another kdt-tap is writing %s; wait for it, or give another name",
		         archive->path);
		return false;
	}
	archive->size = archive->committed = lseek(archive->fd, 0, SEEK_END);
	return archive->size <= 0 ||
	       (check_head(archive) &&
	        (archive->zstd ? remove_unfinished_frame : end_line)(archive));
}

static bool start_zstd(struct archive *archive)
{
	const char *suffix = strrchr(archive->path, '.');
	if (suffix == NULL || (strcasecmp(suffix, ".zst") != 0 && strcasecmp(suffix, ".zstd") != 0))
		return true;
	archive->zstd = ZSTD_createCCtx();
	if (archive->zstd == NULL)
		return fail(archive, "compress");
	ZSTD_CCtx_setParameter(archive->zstd, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(archive->zstd, ZSTD_c_windowLog, ARCHIVE_WINDOW_LOG);
	ZSTD_CCtx_setParameter(archive->zstd, ZSTD_c_checksumFlag, 1);
	return true;
}

static bool differs_from_stdout(const struct archive *archive)
{
	struct stat ours, out;
	if (fstat(archive->fd, &ours) != 0 || fstat(STDOUT_FILENO, &out) != 0 ||
	    S_ISCHR(ours.st_mode) || ours.st_dev != out.st_dev || ours.st_ino != out.st_ino)
		return true;
	complain(STATUS_OUTPUT, "%s is stdout too, and would get each line twice; use -o",
	         archive->path);
	return false;
}

struct archive *archive_open(const char *path, bool tee)
{
	struct stat status;
	struct archive *archive = xcalloc(1, sizeof *archive);
	archive->path = path;
	archive->due = INFINITY;
	/* A pipe that we could read too would never tell that its reader has gone. */
	archive->regular = stat(path, &status) != 0 || S_ISREG(status.st_mode);
	archive->fd = open(path, archive->regular ? O_RDWR | O_CREAT | O_APPEND : O_WRONLY, 0666);
	if ((archive->fd >= 0 || fail(archive, "open")) && start_zstd(archive) &&
	    (!tee || differs_from_stdout(archive)) && (!archive->regular || take_over(archive)))
		return archive;
	archive_close(archive);
	return NULL;
}

static int put(struct archive *archive, const char *bytes, size_t size)
{
	archive->size += (off_t)size;
	return file_write(archive->fd, bytes, size, NULL);
}

static int compress(struct archive *archive, const char *text, size_t size, ZSTD_EndDirective how)
{
	ZSTD_inBuffer in = { text, size, 0 };
	for (;;) {
		ZSTD_outBuffer out = { archive->packed, sizeof archive->packed, 0 };
		size_t left = ZSTD_compressStream2(archive->zstd, &out, &in, how);
		int error = ZSTD_isError(left) ? ENOMEM : put(archive, archive->packed, out.pos);
		if (error || (how == ZSTD_e_end ? left == 0 : in.pos == in.size))
			return error;
	}
}

int archive_write(struct archive *archive, const char *text, size_t size)
{
	if (size == 0)
		return 0;
	if (archive->pending == 0)
		archive->due = monotonic_seconds() + COMMIT_SECONDS;
	archive->pending += size;
	int error = archive->zstd ? compress(archive, text, size, ZSTD_e_continue)
	                          : put(archive, text, size);
	bool full = archive->zstd && archive->pending >= ARCHIVE_FRAME_BYTES;
	return error == 0 && (full || monotonic_seconds() >= archive->due) ? archive_commit(archive)
	                                                                   : error;
}

double archive_due(const struct archive *archive)
{
	return archive->due;
}

int archive_commit(struct archive *archive)
{
	if (archive->pending == 0)
		return 0;
	archive->pending = 0;
	archive->due = INFINITY;
	int error = archive->zstd ? compress(archive, "", 0, ZSTD_e_end) : 0;
	if (error)
		return error;
	archive->committed = archive->size;
	return archive->regular && fsync(archive->fd) != 0 && errno != EINVAL ? errno : 0;
}

const char *archive_path(const struct archive *archive)
{
	return archive->path;
}

bool archive_is_regular(const struct archive *archive)
{
	return archive->regular;
}

void archive_close(struct archive *archive)
{
	if (archive->zstd && archive->regular && archive->size > archive->committed &&
	    ftruncate(archive->fd, archive->committed) != 0)
		fail(archive, "remove the unfinished last frame of");
	if (archive->fd >= 0)
		close(archive->fd);
	ZSTD_freeCCtx(archive->zstd);
	free(archive);
}
