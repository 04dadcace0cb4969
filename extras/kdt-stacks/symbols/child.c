#include "extras/kdt-stacks/symbols/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"

#define LATE "did not answer in time"
#define ENDED "ended before it had answered"

enum {
	READ_BYTES = 16384
};

extern char **environ;

static void close_end(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* The child gets a process group, so that a Ctrl-C leaves it to answer for the last stacks. */
static int spawn(pid_t *pid, const char *const argv[], int input, int output)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t defaults;
	sigemptyset(&defaults);
	sigaddset(&defaults, SIGPIPE);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &defaults);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
	int error = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

static bool open_pipe(int ends[2])
{
	return pipe(ends) == 0 && fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 &&
	       fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
}

bool child_start(struct tool_process *child, const char *const argv[])
{
	int input[2] = { -1, -1 }, output[2] = { -1, -1 };
	pid_t pid = 0;
	bool piped =
		open_pipe(input) && open_pipe(output) && fcntl(input[1], F_SETFL, O_NONBLOCK) == 0;
	int error = piped ? spawn(&pid, argv, input[0], output[1]) : errno;
	close_end(&input[0]);
	close_end(&output[1]);
	if (error) {
		close_end(&input[1]);
		close_end(&output[0]);
	}
	*child = (struct tool_process){ error ? 0 : pid, input[1], output[0] };
	errno = error;
	return error == 0;
}

static const char *await_exit(struct tool_process *child, double deadline)
{
	siginfo_t info = { 0 };
	/* It stays a zombie, so that its number is still its own when child_stop uses it. */
	while (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	       info.si_pid == 0) {
		if (monotonic_seconds() > deadline)
			return LATE;
		poll(NULL, 0, 1);
	}
	return info.si_pid && (info.si_code != CLD_EXITED || info.si_status) ? "failed" : NULL;
}

static void send_more(struct tool_process *child, const struct child_exchange *exchange,
                      size_t *sent)
{
	const struct buf *question = exchange->question;
	ssize_t size = write(child->input, question->data + *sent, question->size - *sent);
	if (size >= 0)
		*sent += (size_t)size;
	else if (errno != EAGAIN && errno != EINTR)
		*sent = question->size; /* it has stopped reading, which its answer will show */
	if (*sent == question->size && exchange->lines == 0)
		close_end(&child->input);
}

static size_t count_lines(const char *text, size_t size)
{
	size_t count = 0;
	for (const char *at = text; (at = memchr(at, '\n', size - (size_t)(at - text))) != NULL;
	     at++)
		count++;
	return count;
}

const char *child_exchange(struct tool_process *child, const struct child_exchange *exchange)
{
	struct buf *answer = exchange->answer;
	double deadline = monotonic_seconds() + exchange->seconds;
	size_t sent = 0, lines = 0;
	answer->size = 0;
	send_more(child, exchange, &sent);
	for (double left; (left = deadline - monotonic_seconds()) > 0;) {
		struct pollfd ends[] = {
			{ child->output, POLLIN, 0 },
			{ sent < exchange->question->size ? child->input : -1, POLLOUT, 0 },
		};
		if (poll(ends, 2, (int)(left * 1e3) + 1) <= 0)
			continue;
		if (ends[1].revents)
			send_more(child, exchange, &sent);
		if (ends[0].revents == 0)
			continue;
		char bytes[READ_BYTES];
		ssize_t size = read(child->output, bytes, sizeof bytes);
		if (size < 0 && errno == EINTR)
			continue;
		if (size <= 0)
			return exchange->lines ? ENDED : await_exit(child, deadline);
		buf_add(answer, bytes, (size_t)size);
		if (answer->size > exchange->max_answer)
			return "answered at too great a length";
		size_t more = exchange->lines ? count_lines(bytes, (size_t)size) : 0;
		if (more)
			deadline = monotonic_seconds() + exchange->seconds;
		if (more && (lines += more) >= exchange->lines)
			return NULL;
	}
	return LATE;
}

void child_stop(struct tool_process *child)
{
	if (child->pid == 0)
		return;
	close_end(&child->input);
	close_end(&child->output);
	kill(-child->pid, SIGKILL);
	while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
	child->pid = 0;
}
