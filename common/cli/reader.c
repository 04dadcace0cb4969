#include "common/cli/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/out.h"
#include "common/base/path.h"
#include "common/base/stop.h"
#include "common/base/utf8.h"
#include "common/schema/event.h"

enum {
	READ_SIZE = 128 * 1024,
	SLACK = 2 * EVENT_SCAN_SLACK,
	PAGE_BYTES = 4096,
	WAIT_MS = 250,
	GRACE_SECONDS = 5,
};

#define PROGRESS_SECONDS 0.25
#define CLEAR_LINE "\033[K"

static void start(struct reader *reader, int fd)
{
	*reader = (struct reader){ .fd = fd, .capacity = 2 * READ_SIZE };
	/*
	 * A pipe's data starts on a page, and malloc's 16 bytes into one. With that skew the
	 * kernel's copy takes four times as long on AMD Zen 3.
	 */
	reader->at = reader->end = reader->data = xmemalign(PAGE_BYTES, reader->capacity + SLACK);
	memset(reader->end, 0, SLACK);
}

bool reader_open(struct reader *reader, const char *path)
{
	struct stat info;
	int fd = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &info) != 0) {
		complain(STATUS_INPUT, "cannot open it: %s", strerror(errno));
		return false;
	}
	start(reader, fd);
	reader->regular = S_ISREG(info.st_mode);
	reader->file_size = reader->regular ? (uint64_t)info.st_size : 0;
	reader->piped = S_ISFIFO(info.st_mode);
	out_widen_pipe(fd);
	stop_watch();
	return true;
}

void reader_open_packed(struct reader *reader, struct reader *packed,
                        size_t (*unpack)(void *, struct reader *, char *, size_t))
{
	start(reader, -1);
	reader->context = packed->context;
	reader->unpack = unpack;
	reader->packed = packed;
}

void reader_close(struct reader *reader)
{
	if (reader->progress_shown)
		fputs(CLEAR_LINE, stderr);
	if (reader->fd > STDIN_FILENO)
		close(reader->fd);
	free(reader->data);
}

/* The writer of a pipe got the signal too, and its last lines are still to come. */
static bool must_stop(struct reader *reader)
{
	if (!stop_requested())
		return false;
	if (reader->give_up_time == 0)
		reader->give_up_time = monotonic_seconds() + GRACE_SECONDS;
	reader->stopped = reader->regular || isatty(reader->fd) ||
	                  monotonic_seconds() >= reader->give_up_time;
	return reader->stopped;
}

#ifdef __APPLE__
/* There poll(2) cannot watch a device, and misses the end of a FIFO. */
static void watch(struct pollfd *fds, size_t count, int ms)
{
	struct timeval time = { .tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000 };
	fd_set readable;
	FD_ZERO(&readable);
	for (size_t i = 0; i < count; i++)
		if (fds[i].fd >= 0 && fds[i].events)
			FD_SET(fds[i].fd, &readable);
	int ready = select(FD_SETSIZE, &readable, NULL, NULL, ms < 0 ? NULL : &time);
	if (ready < 0 && errno != EINTR)
		fds[0].revents = POLLERR; /* the read will say why */
	for (size_t i = 0; i < count && ready > 0; i++)
		if (fds[i].fd >= 0 && FD_ISSET(fds[i].fd, &readable))
			fds[i].revents = POLLIN;
}
#else
#define watch poll
#endif

static bool wait_for_input(struct reader *reader)
{
	for (int wait = 0; !must_stop(reader); wait = WAIT_MS) {
		struct pollfd fds[] = {
			{ .fd = reader->fd, .events = POLLIN },
			{ .fd = STDOUT_FILENO },
			{ .fd = reader->give_up_time == 0 ? stop_watch() : -1, .events = POLLIN },
		};
		if (reader->regular)
			return true;
		if (reader->give_up_time > 0 && wait)
			wait = WAIT_MS / 10;
		watch(fds, COUNT_OF(fds), reader->idle || stop_requested() || !wait ? wait : -1);
		if (fds[0].revents)
			return true;
		if (fds[1].revents & (POLLERR | POLLHUP))
			out_lose_reader();
		if (reader->idle)
			reader->idle(reader->context);
		out_flush();
	}
	return false;
}

static void make_space(struct reader *reader)
{
	size_t size = reader_size(reader);
	if (reader->at != reader->data)
		memmove(reader->data, reader->at, size);
	if (size + READ_SIZE > reader->capacity) {
		reader->capacity = size + size / 8 + READ_SIZE;
		reader->data = xrealloc(reader->data, reader->capacity + SLACK, 1);
	}
	reader->at = reader->data;
	reader->end = reader->data + size;
}

/* The first line waits for twice the period, counted over all files, so a quick run shows none. */
static void show_progress(struct reader *reader)
{
	static double next_time;
	double now = monotonic_seconds();
	char name[48];
	next_time = next_time > 0 ? next_time : now + 2 * PROGRESS_SECONDS;
	if (reader->total >= reader->file_size || now < next_time)
		return;
	const char *file = path_last_part(status_place.file);
	text_visible(name, sizeof name, file, strlen(file));
	fprintf(stderr, CLEAR_LINE "%s: %.0f%%\r", name,
	        100 * (double)reader->total / (double)reader->file_size);
	next_time = now + PROGRESS_SECONDS;
	reader->progress_shown = true;
}

static size_t read_some(struct reader *reader)
{
	ssize_t got = -1;
	if (reader->shows_progress)
		show_progress(reader);
	while (got < 0 && wait_for_input(reader)) {
		got = read(reader->fd, reader->end, READ_SIZE);
		if (got < 0 && errno != EINTR && errno != EAGAIN) {
			complain(STATUS_INPUT, "cannot read it: %s", strerror(errno));
			reader->failed = true;
			break;
		}
	}
	return got < 0 ? 0 : (size_t)got;
}

static size_t unpack_some(struct reader *reader)
{
	/* A few bytes may unpack to many, and a signal must not wait for them. */
	size_t got = must_stop(reader->packed) ? 0
	                                       : reader->unpack(reader->context, reader->packed,
	                                                        reader->end, READ_SIZE);
	reader->stopped = reader->packed->stopped;
	return got;
}

bool reader_more(struct reader *reader)
{
	if (reader->ended)
		return false;
	make_space(reader);
	size_t got = reader->unpack ? unpack_some(reader) : read_some(reader);
	reader->ended = got == 0;
	reader->end += got;
	reader->total += got;
	memset(reader->end, 0, SLACK);
	return got > 0;
}

bool reader_need(struct reader *reader, size_t size)
{
	while (reader_size(reader) < size)
		if (!reader_more(reader))
			return false;
	return true;
}
