#define _GNU_SOURCE /* F_SETPIPE_SZ */
#include "common/base/out.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/stop.h"

enum {
	STUCK_SECONDS = 4
};

struct out out_buffer;
static FILE *diverted;
static bool outlives_reader;

static _Noreturn void give_up(int error)
{
	status_place.file = NULL;
	complain(STATUS_OUTPUT, "cannot write the output: %s; it is incomplete", strerror(error));
	_exit((int)status_worst());
}

void out_divert(FILE *file)
{
	diverted = file;
}

void out_outlive_reader(void)
{
	outlives_reader = true;
}

void out_lose_reader(void)
{
	int sink = outlives_reader ? open("/dev/null", O_WRONLY) : -1;
	if (sink < 0 || dup2(sink, STDOUT_FILENO) < 0)
		_exit((int)status_worst());
	close(sink);
}

/* After a signal, a reader that has stopped reading must not keep the program alive. */
static size_t await_reader(size_t size)
{
	struct pollfd output = { .fd = STDOUT_FILENO, .events = POLLOUT };
	if (!stop_requested())
		return size;
	if (poll(&output, 1, STUCK_SECONDS * 1000) == 0) {
		status_place.file = NULL;
		complain(STATUS_OUTPUT, "stopped, and nothing reads the output; it is incomplete");
		_exit((int)status_worst());
	}
	return size < PIPE_BUF ? size : PIPE_BUF; /* that much never blocks */
}

/* Not vmsplice: a reader that splices the pages onward could see them change. */
void out_flush(void)
{
	for (size_t done = 0; done < out_buffer.used;) {
		ssize_t n = write(STDOUT_FILENO, out_buffer.data + done,
		                  await_reader(out_buffer.used - done));
		if (n >= 0)
			done += (size_t)n;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = STDOUT_FILENO, .events = POLLOUT }, 1, -1);
		else if (errno == EPIPE)
			out_lose_reader();
		else if (errno != EINTR)
			give_up(errno);
	}
	out_buffer.used = 0;
}

void out_write(const void *bytes, size_t size)
{
	if (diverted && size) {
		fwrite(bytes, 1, size, diverted);
		return;
	}
	for (const char *from = bytes; size;) {
		size_t piece = size < OUT_CAPACITY ? size : OUT_CAPACITY;
		char *to = out_reserve(piece);
		memcpy(to, from, piece);
		out_commit(to + piece);
		from += piece;
		size -= piece;
	}
}

void out_printf(const char *format, ...)
{
	va_list args;
	char *text;
	va_start(args, format);
	int size = vasprintf(&text, format, args);
	va_end(args);
	if (size < 0)
		give_up(ENOMEM);
	out_write(text, (size_t)size);
	free(text);
}

int out_finish(void)
{
	out_flush();
	return (int)status_worst();
}

void out_widen_pipe(int fd)
{
#ifdef F_SETPIPE_SZ
	if (fcntl(fd, F_GETPIPE_SZ) < 4 * OUT_CAPACITY)
		fcntl(fd, F_SETPIPE_SZ, 4 * OUT_CAPACITY);
#else
	(void)fd;
#endif
}

bool out_is_stderr(void)
{
	struct stat out, err;
	return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
	       out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}
