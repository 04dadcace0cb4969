#include "extras/kdt/pipeline.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/stop.h"
#include "common/ndjson/field.h"

extern char **environ;

enum {
	SIDE_FD = 3,
	READ_SIZE = 4096,
	STATUS_CANNOT_RUN = 126, /* these three are the shell's */
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNAL = 128,
};

struct stage_process {
	const char *name;
	pid_t pid;       /* 0 once it has been waited for */
	int lifeline[2]; /* a pipe whose closing sends it SIGIO */
};

/* A pipeline that is running. */
struct children {
	struct stage_process at[PIPELINE_MAX_STAGES];
	size_t count, alive;
	bool stopping; /* a signal has been passed on, or is not to be */
	int status;
};

static char *own_folder;
static int exits[2]; /* a pipe that gets a byte for each SIGCHLD */

void words_add(struct words *words, const char *word)
{
	words->at = xgrow(words->at, &words->capacity, words->count + 2, sizeof *words->at);
	words->at[words->count++] = xstrdup(word);
	words->at[words->count] = NULL;
}

void words_free(struct words *words)
{
	for (size_t i = 0; i < words->count; i++)
		free(words->at[i]);
	free(words->at);
	*words = (struct words){ 0 };
}

struct words *pipeline_add(struct pipeline *pipeline, ...)
{
	va_list words;
	if (pipeline->count == PIPELINE_MAX_STAGES)
		abort();
	struct words *stage = &pipeline->stages[pipeline->count++];
	va_start(words, pipeline);
	for (const char *word; (word = va_arg(words, const char *)) != NULL;)
		words_add(stage, word);
	va_end(words);
	return stage;
}

void pipeline_free(struct pipeline *pipeline)
{
	for (size_t i = 0; i < pipeline->count; i++)
		words_free(&pipeline->stages[i]);
	*pipeline = (struct pipeline){ 0 };
}

void shell_quote(struct buf *to, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_./:,+@%=-";
	/* zsh expands a word that begins with an equals sign. */
	if (*word && *word != '=' && word[strspn(word, plain)] == '\0') {
		buf_printf(to, " %s", word);
		return;
	}
	buf_add_text(to, " '");
	for (; *word; word++)
		buf_add(to, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
	buf_add_text(to, "'");
}

void pipeline_format(struct pipeline *pipeline, struct buf *to)
{
	/* Inside the braces stdin is the old side, so the real one is kept on descriptor 4. */
	bool keeps_stdin = pipeline->branch_reads_stdin;
	buf_add_text(to, keeps_stdin ? "{ " : "");
	for (size_t i = 0; i < pipeline->count; i++) {
		const struct words *stage = &pipeline->stages[i];
		bool branches = i && i == pipeline->branch;
		buf_printf(to, "%s%s", branches ? " | { " : i ? " | " : "", stage->at[0]);
		for (size_t word = 1; word < stage->count; word++)
			shell_quote(to, stage->at[word]);
		buf_add_text(to, branches && keeps_stdin ? " <&4" : "");
		buf_add_text(to, i && i == pipeline->join ? "; } 3<&0" : "");
	}
	buf_add_text(to, keeps_stdin ? "; } 4<&0" : "");
	pipeline_free(pipeline);
}

int worse_status(int a, int b)
{
	if (a > STATUS_UNSURE || b > STATUS_UNSURE)
		return a > STATUS_UNSURE ? a : b;
	return (int)status_worse((enum status)a, (enum status)b);
}

/* The path of a program in a folder, for the caller to free; NULL if it is not there. */
static char *program_in(const char *folder, size_t size, const char *name)
{
	struct buf path = { 0 };
	buf_printf(&path, "%.*s%s%s", (int)size, folder, size ? "/" : "./", name);
	if (access(path.data, X_OK) != 0)
		buf_free(&path);
	return path.data;
}

/* As a shell finds it. */
static char *program_on_path(const char *name)
{
	if (strchr(name, '/'))
		return xstrdup(name);
	char *path = NULL;
	for (const char *at = getenv("PATH"); at && !path; at = *at ? at + 1 : NULL) {
		size_t size = strcspn(at, ":");
		path = program_in(at, size, name);
		at += size;
	}
	return path;
}

static bool is_filter(const char *name)
{
	return strncmp(name, "kdt-", strlen("kdt-")) == 0;
}

/*
 * An installer may be a script, so it leads a process group, and its children stop with it. On a
 * terminal it stays in kdt's, where it can ask for a password and Ctrl-C reaches them all.
 */
static bool leads_group(const char *name)
{
	return !is_filter(name) && !isatty(STDIN_FILENO) && !isatty(STDERR_FILENO);
}

static pid_t signal_target(const struct stage_process *child)
{
	return leads_group(child->name) ? -child->pid : child->pid;
}

static char *find_program(const char *name)
{
	bool own = own_folder && is_filter(name);
	char *path = own ? program_in(own_folder, strlen(own_folder), name) : NULL;
	return path ? path : program_on_path(name);
}

bool pipeline_has_program(const char *name)
{
	char *path = find_program(name);
	bool found = path != NULL;
	free(path);
	return found;
}

static void open_pipe(int ends[2])
{
	if (pipe(ends) != 0) {
		complain(STATUS_OUTPUT, "cannot make a pipe: %s", strerror(errno));
		exit(STATUS_OUTPUT);
	}
	fcntl(ends[0], F_SETFD, FD_CLOEXEC);
	fcntl(ends[1], F_SETFD, FD_CLOEXEC);
}

static void on_child(int number)
{
	int saved = errno;
	(void)number;
	if (write(exits[1], "", 1) < 0)
		errno = saved; /* the pipe is full, so poll() wakes anyway */
}

void pipeline_setup(const char *self)
{
	char *path = program_on_path(self);
	own_folder = path ? realpath(path, NULL) : NULL;
	if (own_folder)
		*strrchr(own_folder, '/') = '\0';
	free(path);
	open_pipe(exits);
	fcntl(exits[1], F_SETFL, O_NONBLOCK);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = on_child, .sa_flags = SA_RESTART },
	          NULL);
	/* Whoever started kdt may have left signals blocked. */
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	stop_watch();
}

/* Returns 0 or an errno. The requests to stop stay blocked until the child calls stop_watch(). */
static int spawn(pid_t *pid, char *const argv[], struct streams streams, int side)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t blocked, restored;
	char *path = find_program(argv[0]);
	if (path == NULL)
		return ENOENT;
	posix_spawn_file_actions_init(&actions);
	const int sources[] = { streams.in, streams.out, streams.err, side };
	for (int fd = SIDE_FD; fd >= 0; fd--)
		if (sources[fd] >= 0 && sources[fd] != fd)
			posix_spawn_file_actions_adddup2(&actions, sources[fd], fd);
	sigemptyset(&blocked);
	if (is_filter(argv[0])) {
		sigaddset(&blocked, SIGUSR1);
		sigaddset(&blocked, SIGIO);
	}
	sigemptyset(&restored);
	sigaddset(&restored, SIGPIPE);
	sigaddset(&restored, SIGXFSZ);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawnattr_setsigdefault(&attributes, &restored);
	posix_spawnattr_setflags(&attributes,
	                         POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
	                                 (leads_group(argv[0]) ? POSIX_SPAWN_SETPGROUP : 0));
	int error = posix_spawn(pid, path, &actions, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	free(path);
	return error;
}

/*
 * The child inherits the reading end of a pipe that only kdt can write. With O_ASYNC, the kernel
 * sends it SIGIO when that end closes: so it is told to stop even if SIGKILL ends kdt.
 */
static void start(struct children *children, char *const argv[], struct streams streams, int side)
{
	struct stage_process *child = &children->at[children->count];
	int *lifeline = child->lifeline;
	child->name = argv[0];
	open_pipe(lifeline);
	fcntl(lifeline[0], F_SETFD, 0);
	int error = spawn(&child->pid, argv, streams, side);
	if (error) {
		complain(STATUS_DONE, "cannot run %s: %s", argv[0], strerror(error));
		children->status = error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
		close(lifeline[0]);
		close(lifeline[1]);
		return;
	}
	fcntl(lifeline[0], F_SETFD, FD_CLOEXEC);
	fcntl(lifeline[0], F_SETOWN, signal_target(child));
	fcntl(lifeline[0], F_SETFL, O_ASYNC);
	children->count++;
	children->alive++;
}

static void reap(struct children *children, struct stage_process *child)
{
	int how;
	if (child->pid == 0 || waitpid(child->pid, &how, WNOHANG) != child->pid)
		return;
	if (WIFSIGNALED(how) && !stop_requested())
		complain(STATUS_DONE, "%s was killed: %s", child->name, strsignal(WTERMSIG(how)));
	int status = WIFEXITED(how) ? WEXITSTATUS(how) : STATUS_SIGNAL + WTERMSIG(how);
	children->status = worse_status(children->status, status);
	children->alive--;
	child->pid = 0;
	fcntl(child->lifeline[0], F_SETFL, 0); /* what it has left running on purpose stays */
	close(child->lifeline[0]);
	close(child->lifeline[1]);
}

/* Waits until `fd` is readable; or, if it is -1, until every child has ended. */
static void supervise(struct children *children, int fd)
{
	while (fd >= 0 || children->alive) {
		char bytes[PIPELINE_MAX_STAGES];
		struct pollfd fds[] = {
			{ .fd = fd, .events = POLLIN },
			{ .fd = exits[0], .events = POLLIN },
			{ .fd = children->stopping ? -1 : stop_watch(), .events = POLLIN },
		};
		poll(fds, COUNT_OF(fds), -1);
		bool has_exit = fds[1].revents && read(exits[0], bytes, sizeof bytes) > 0;
		children->stopping |= fds[2].revents != 0;
		for (size_t i = 0; i < children->count; i++) {
			struct stage_process *child = &children->at[i];
			if (has_exit)
				reap(children, child);
			/* The signal may have come to kdt alone. SIGUSR1 counts as no second one.
			 */
			if (fds[2].revents && child->pid)
				kill(signal_target(child),
				     is_filter(child->name) ? SIGUSR1 : SIGTERM);
		}
		if (fds[0].revents)
			return;
	}
}

/* If kdt-tap fails at once it writes nothing, and the filters would blame their empty input. */
static bool await_first_byte(struct children *children, int fd)
{
	int size = 0;
	supervise(children, fd);
	return ioctl(fd, FIONREAD, &size) == 0 && size > 0;
}

static void start_all(struct children *children, const struct pipeline *pipeline,
                      struct streams whole)
{
	int previous = -1, side = -1, null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	for (size_t i = 0; i < pipeline->count && children->count == i; i++) {
		int ends[2] = { -1, whole.out };
		if (i == 1 && strcmp(pipeline->stages[0].at[0], "kdt-tap") == 0 &&
		    !await_first_byte(children, previous))
			break;
		if (i && i == pipeline->branch) {
			side = previous;
			previous = -1;
		}
		if (i + 1 < pipeline->count)
			open_pipe(ends);
		start(children, pipeline->stages[i].at,
		      (struct streams){ previous < 0 ? whole.in : previous, ends[1],
		                        pipeline->repeats[i] ? null : whole.err },
		      i == pipeline->join ? side : -1);
		if (previous >= 0)
			close(previous);
		if (ends[0] >= 0)
			close(ends[1]);
		previous = ends[0];
	}
	if (previous >= 0)
		close(previous);
	if (side >= 0)
		close(side);
	close(null);
}

int pipeline_run(struct pipeline *pipeline, struct streams streams)
{
	struct children children = { .stopping = pipeline->follows_stop };
	start_all(&children, pipeline, streams);
	supervise(&children, -1);
	pipeline_free(pipeline);
	return children.status;
}

int pipeline_gather(struct pipeline *pipeline, struct streams streams, struct buf *output)
{
	struct children children = { .stopping = pipeline->follows_stop };
	int ends[2];
	open_pipe(ends);
	streams.out = streams.out < 0 ? ends[1] : streams.out;
	streams.err = streams.err < 0 ? ends[1] : streams.err;
	start_all(&children, pipeline, streams);
	close(ends[1]);
	for (ssize_t size = 1; size > 0;) {
		supervise(&children, ends[0]);
		size = read(ends[0], buf_reserve(output, READ_SIZE), READ_SIZE);
		output->size += size > 0 ? (size_t)size : 0;
		output->data[output->size] = '\0';
	}
	close(ends[0]);
	supervise(&children, -1);
	pipeline_free(pipeline);
	return children.status;
}

json_t *records_of(const struct buf *output, const char *type)
{
	json_t *records = json_array();
	for (const char *line = output->data; *line; line += strspn(line, "\n")) {
		size_t size = strcspn(line, "\n");
		json_t *record = json_loadb(line, size, JSON_ALLOW_NUL, NULL);
		if (field_is(record, "type", type))
			json_array_append(records, record);
		json_decref(record);
		line += size;
	}
	return records;
}
