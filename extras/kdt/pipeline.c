#include "extras/kdt/pipeline.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/list.h"
#include "common/base/stop.h"
#include "common/ndjson/field.h"

extern char **environ;

enum {
	SIDE_FD = 3,
	READ_SIZE = 4096,
	KILL_SECONDS = 5,        /* from SIGTERM to SIGKILL */
	STATUS_CANNOT_RUN = 126, /* these three are the shell's */
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNAL = 128,
};

static char *own_folder;
static int null;     /* /dev/null */
static int exits[2]; /* a pipe that gets a byte for each SIGCHLD */

const char *words_add(struct words *words, const char *format, ...)
{
	struct buf word = { 0 };
	va_list args;
	va_start(args, format);
	buf_vprintf(&word, format, args);
	va_end(args);
	words->at = xgrow(words->at, &words->capacity, words->count + 2, sizeof *words->at);
	words->at[words->count + 1] = NULL;
	return words->at[words->count++] = word.data;
}

struct words *pipeline_add(struct pipeline *pipeline)
{
	if (pipeline->count == PIPELINE_MAX_STAGES)
		abort();
	return &pipeline->stages[pipeline->count++].words;
}

void pipeline_clear(struct pipeline *pipeline)
{
	array_foreach(struct stage, stage, pipeline->stages, pipeline->count) {
		for (size_t i = 0; i < stage->words.count; i++)
			free(stage->words.at[i]);
		free(stage->words.at);
	}
	*pipeline = (struct pipeline){ 0 };
}

/* Adds a space and the word, as a shell would read it. */
static void shell_quote(struct buf *to, const char *word)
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
		const struct words *stage = &pipeline->stages[i].words;
		bool branches = i && i == pipeline->branch;
		buf_printf(to, "%s%s", branches ? " | { " : i ? " | " : "", stage->at[0]);
		for (size_t word = 1; word < stage->count; word++)
			shell_quote(to, stage->at[word]);
		buf_add_text(to, branches && keeps_stdin ? " <&4" : "");
		buf_add_text(to, i && i == pipeline->join ? "; } 3<&0" : "");
	}
	buf_add_text(to, keeps_stdin ? "; } 4<&0" : "");
	pipeline_clear(pipeline);
}

int worse_status(int a, int b)
{
	if (a > STATUS_UNSURE || b > STATUS_UNSURE)
		return a > STATUS_UNSURE ? a : b;
	return (int)status_worse((enum status)a, (enum status)b);
}

static bool is_filter(const char *name)
{
	return strncmp(name, "kdt-", strlen("kdt-")) == 0;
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

/* A filter beside kdt; or else as a shell finds it. */
static char *find_program(const char *name)
{
	if (strchr(name, '/'))
		return xstrdup(name);
	bool own = own_folder && is_filter(name);
	char *path = own ? program_in(own_folder, strlen(own_folder), name) : NULL;
	for (const char *at = getenv("PATH"); at && !path; at = *at ? at + 1 : NULL) {
		size_t size = strcspn(at, ":");
		path = program_in(at, size, name);
		at += size;
	}
	return path;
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
	char *path = find_program(self);
	own_folder = path ? realpath(path, NULL) : NULL;
	if (own_folder)
		*strrchr(own_folder, '/') = '\0';
	free(path);
	open_pipe(exits);
	null = open("/dev/null", O_RDWR | O_CLOEXEC);
	fcntl(exits[1], F_SETFL, O_NONBLOCK);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = on_child, .sa_flags = SA_RESTART },
	          NULL);
	/* Whoever started kdt may have left signals blocked. */
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	stop_watch();
}

/*
 * Returns 0 or an errno. `fds` become descriptors 0 to 3, unless they are -1. The requests to stop
 * stay blocked until a filter calls stop_watch().
 */
static int spawn(pid_t *pid, char *const argv[], const int fds[], bool leads_group)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t blocked, restored;
	char *path = find_program(argv[0]);
	if (path == NULL)
		return ENOENT;
	posix_spawn_file_actions_init(&actions);
	for (int fd = SIDE_FD; fd >= 0; fd--)
		if (fds[fd] >= 0 && fds[fd] != fd)
			posix_spawn_file_actions_adddup2(&actions, fds[fd], fd);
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
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
	                                              (leads_group ? POSIX_SPAWN_SETPGROUP : 0));
	int error = posix_spawn(pid, path, &actions, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	free(path);
	return error;
}

/*
 * An installer may be a script, so it leads a process group, and its children stop with it. On a
 * terminal it stays in kdt's, where it can ask for a password and Ctrl-C reaches them all.
 */
static bool leads_group(const struct stage *stage)
{
	return !is_filter(stage->words.at[0]) && !isatty(STDIN_FILENO) && !isatty(STDERR_FILENO);
}

/*
 * The child inherits the reading end of a pipe that only kdt can write. With O_ASYNC, the kernel
 * sends it SIGIO when that end closes: so it is told to stop even if SIGKILL ends kdt.
 */
static bool start(struct pipeline *pipeline, struct stage *stage, const int fds[])
{
	int *lifeline = stage->lifeline;
	open_pipe(lifeline);
	fcntl(lifeline[0], F_SETFD, 0);
	int error = spawn(&stage->pid, stage->words.at, fds, leads_group(stage));
	if (error) {
		complain(STATUS_DONE, "cannot run %s: %s", stage->words.at[0], strerror(error));
		pipeline->status = error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
		stage->pid = 0;
		close(lifeline[0]);
		close(lifeline[1]);
		return false;
	}
	fcntl(lifeline[0], F_SETFD, FD_CLOEXEC);
	fcntl(lifeline[0], F_SETOWN, leads_group(stage) ? -stage->pid : stage->pid);
	fcntl(lifeline[0], F_SETFL, O_ASYNC);
	return true;
}

/* Returns whether any stage is still running. */
static bool reap(struct pipeline *pipeline)
{
	bool running = false;
	array_foreach(struct stage, stage, pipeline->stages, pipeline->count) {
		int how;
		if (stage->pid == 0 || waitpid(stage->pid, &how, WNOHANG) != stage->pid) {
			running |= stage->pid != 0;
			continue;
		}
		if (WIFSIGNALED(how) && !stop_requested())
			complain(STATUS_DONE, "%s was killed: %s", stage->words.at[0],
			         strsignal(WTERMSIG(how)));
		int status = WIFEXITED(how) ? WEXITSTATUS(how) : STATUS_SIGNAL + WTERMSIG(how);
		pipeline->status = worse_status(pipeline->status, status);
		stage->pid = 0;
		fcntl(stage->lifeline[0], F_SETFL, 0); /* what it left running on purpose stays */
		close(stage->lifeline[0]);
		close(stage->lifeline[1]);
	}
	return running;
}

/* The user's signal may have come to kdt alone. To a filter SIGUSR1 counts as no second one. */
static void signal_all(const struct pipeline *pipeline, int number)
{
	array_foreach(const struct stage, stage, pipeline->stages, pipeline->count)
		if (stage->pid)
			kill(leads_group(stage) ? -stage->pid : stage->pid,
			     number == SIGTERM && is_filter(stage->words.at[0]) ? SIGUSR1 : number);
}

/* Waits until `fd` is readable; or, if it is -1, until every stage has ended. */
static void supervise(struct pipeline *pipeline, int fd)
{
	while (reap(pipeline) || fd >= 0) {
		char bytes[PIPELINE_MAX_STAGES];
		struct pollfd fds[] = {
			{ .fd = fd, .events = POLLIN },
			{ .fd = exits[0], .events = POLLIN },
			{ .fd = pipeline->stopping ? -1 : stop_watch(), .events = POLLIN },
		};
		if (pipeline->deadline > 0 && monotonic_seconds() > pipeline->deadline) {
			signal_all(pipeline,
			           pipeline->status == STATUS_TIMED_OUT ? SIGKILL : SIGTERM);
			pipeline->status = STATUS_TIMED_OUT;
			pipeline->deadline = monotonic_seconds() + KILL_SECONDS;
		}
		poll(fds, COUNT_OF(fds), pipeline->deadline > 0 ? 500 : -1);
		if (fds[2].revents) {
			pipeline->stopping = true;
			signal_all(pipeline, SIGTERM);
		}
		if (fds[0].revents)
			return;
		if (fds[1].revents && read(exits[0], bytes, sizeof bytes) < 0)
			continue;
	}
}

/* If kdt-tap fails at once it writes nothing, and the filters would blame their empty input. */
static bool await_first_byte(struct pipeline *pipeline, int fd)
{
	int size = 0;
	supervise(pipeline, fd);
	return ioctl(fd, FIONREAD, &size) == 0 && size > 0;
}

static void start_all(struct pipeline *pipeline, struct streams whole)
{
	int previous = -1, side = -1;
	bool well = true;
	for (size_t i = 0; i < pipeline->count && well; i++) {
		struct stage *stage = &pipeline->stages[i];
		int ends[2] = { -1, whole.out };
		if (i && i == pipeline->branch) {
			side = previous;
			previous = -1;
		}
		if (i + 1 < pipeline->count)
			open_pipe(ends);
		well = start(pipeline, stage,
		             (int[]){ previous < 0 ? whole.in : previous, ends[1],
		                      stage->repeats ? null : whole.err,
		                      i == pipeline->join ? side : -1 });
		if (previous >= 0)
			close(previous);
		previous = ends[0];
		if (previous >= 0)
			close(ends[1]);
		if (well && previous >= 0 && strcmp(stage->words.at[0], "kdt-tap") == 0)
			well = await_first_byte(pipeline, previous);
	}
	if (previous >= 0)
		close(previous);
	if (side >= 0)
		close(side);
}

static int descriptor_of(int stream, int gathered)
{
	return stream == STREAM_GATHERED ? gathered : stream == STREAM_NULL ? null : stream;
}

int pipeline_run(struct pipeline *pipeline, struct streams streams, struct buf *gathered)
{
	int ends[2];
	open_pipe(ends);
	start_all(pipeline, (struct streams){ descriptor_of(streams.in, -1),
	                                      descriptor_of(streams.out, ends[1]),
	                                      descriptor_of(streams.err, ends[1]) });
	close(ends[1]);
	for (ssize_t size = 1; gathered && size > 0;) {
		supervise(pipeline, ends[0]);
		size = read(ends[0], buf_reserve(gathered, READ_SIZE), READ_SIZE);
		gathered->size += size > 0 ? (size_t)size : 0;
		gathered->data[gathered->size] = '\0';
	}
	close(ends[0]);
	supervise(pipeline, -1);
	int status = pipeline->status;
	pipeline_clear(pipeline);
	return status;
}

json_t *records_of(struct buf *gathered, const char *type)
{
	json_t *records = json_array();
	for (char *rest = gathered->data, *line; (line = strsep(&rest, "\n"));) {
		json_auto_t *record = json_loads(line, JSON_ALLOW_NUL, NULL);
		if (field_is(record, "type", type))
			json_array_append(records, record);
	}
	buf_free(gathered);
	return records;
}

int input_of(const struct buf *text)
{
	FILE *file = temporary_file();
	bool written =
		file && pwrite(fileno(file), text->data, text->size, 0) == (ssize_t)text->size;
	return written ? fileno(file) : -1;
}

/* It removes the folder when its stdin closes. */
static struct stage sweeper;

static void await_sweeper(void)
{
	close(sweeper.lifeline[1]);
	while (waitpid(sweeper.pid, NULL, 0) < 0 && errno == EINTR)
		continue;
}

/* In a process group of its own, so that it outlives a signal to kdt's. */
int remove_at_exit(char *folder)
{
	char shell[] = "/bin/sh", flag[] = "-c";
	char script[] = "read -r _; PATH=/usr/bin:/bin:$PATH rm -rf -- \"$0\"";
	open_pipe(sweeper.lifeline);
	int error = spawn(&sweeper.pid, (char *[]){ shell, flag, script, folder, NULL },
	                  (int[]){ sweeper.lifeline[0], -1, -1, -1 }, true);
	close(sweeper.lifeline[0]);
	if (error == 0)
		atexit(await_sweeper);
	return error;
}
