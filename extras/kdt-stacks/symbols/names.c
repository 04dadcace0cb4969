#include "extras/kdt-stacks/symbols/names.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"

#define LATE "did not answer in time"

enum {
	READ_BYTES = 16384,

	/* How much longer than its question a demangler's answer may be, as templates are. */
	MAX_GROWTH = 64,
	MAX_EXTRA_BYTES = 1 << 20,

	/* The symbolizer's. */
	BATCH = 256, /* questions at a time: a round trip costs more than an answer */
	MAX_BATCH_BYTES = 32 << 20,
	MAX_CALLS = 256, /* at one address */
	MAX_DEPTH = 4,
	MAX_PATH_BYTES = 900, /* version 14 reads lines of up to 1,024 */
};

extern char **environ;

void symbols_warn(const char *format, ...)
{
	struct place place = status_place;
	struct buf text = { 0 };
	va_list args;
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	status_place.file = NULL;
	complain(STATUS_DONE, "%s", text.data);
	status_place = place;
	buf_free(&text);
}

static void close_end(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static bool open_pipe(int ends[2])
{
	return pipe(ends) == 0 && fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 &&
	       fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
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

/* Runs it from the PATH. Returns 0, or an errno. */
static int tool_start(struct tool *tool, const char *const argv[])
{
	int input[2] = { -1, -1 }, output[2] = { -1, -1 };
	bool piped =
		open_pipe(input) && open_pipe(output) && fcntl(input[1], F_SETFL, O_NONBLOCK) == 0;
	int error = piped ? spawn(&tool->pid, argv, input[0], output[1]) : errno;
	close_end(&input[0]);
	close_end(&output[1]);
	tool->input = input[1];
	tool->output = output[0];
	if (error) {
		close_end(&tool->input);
		close_end(&tool->output);
		tool->pid = 0;
	}
	return error;
}

void tool_stop(struct tool *tool)
{
	if (tool->pid == 0)
		return;
	close_end(&tool->input);
	close_end(&tool->output);
	kill(-tool->pid, SIGKILL);
	while (waitpid(tool->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
	tool->pid = 0;
}

static const char *await_exit(const struct tool *tool, double deadline)
{
	siginfo_t info = { 0 };
	/* It stays a zombie, so that its number is still its own when tool_stop uses it. */
	while (waitid(P_PID, (id_t)tool->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	       info.si_pid == 0) {
		if (monotonic_seconds() > deadline)
			return LATE;
		poll(NULL, 0, 1);
	}
	return info.si_pid && (info.si_code != CLD_EXITED || info.si_status) ? "failed" : NULL;
}

/* Returns how much of the question has been sent now. */
static size_t send_more(struct tool *tool, size_t sent)
{
	ssize_t size = write(tool->input, tool->question.data + sent, tool->question.size - sent);
	if (size >= 0)
		return sent + (size_t)size;
	/* If it has stopped reading, its answer will show that. */
	return errno == EAGAIN || errno == EINTR ? sent : tool->question.size;
}

/*
 * Sends the question and reads that many lines, each within `seconds`. With 0 lines, it closes the
 * tool's input and reads to the end. Returns NULL, or what the tool did wrong.
 */
static const char *tool_ask(struct tool *tool, size_t lines, size_t max_bytes, double seconds)
{
	double deadline = monotonic_seconds() + seconds;
	size_t sent = send_more(tool, 0), received = 0;
	tool->answer.size = 0;
	for (double left; (left = deadline - monotonic_seconds()) > 0;) {
		if (sent == tool->question.size && lines == 0)
			close_end(&tool->input);
		struct pollfd ends[] = {
			{ tool->output, POLLIN, 0 },
			{ sent < tool->question.size ? tool->input : -1, POLLOUT, 0 },
		};
		if (poll(ends, 2, (int)(left * 1e3) + 1) <= 0)
			continue;
		if (ends[1].revents)
			sent = send_more(tool, sent);
		if (ends[0].revents == 0)
			continue;
		char *at = buf_reserve(&tool->answer, READ_BYTES);
		ssize_t size = read(tool->output, at, READ_BYTES);
		if (size < 0 && errno == EINTR)
			continue;
		if (size <= 0)
			return lines ? "ended before it had answered" : await_exit(tool, deadline);
		tool->answer.size += (size_t)size;
		if (tool->answer.size > max_bytes)
			return "answered at too great a length";
		for (char *end = at + size; lines && (at = memchr(at, '\n', (size_t)(end - at)));
		     at++) {
			if (++received == lines)
				return NULL;
			deadline = monotonic_seconds() + seconds;
		}
	}
	return LATE;
}

/* The first program that is on the PATH is used. Each is a filter of lines. */
static const struct language {
	const char *name, *advice;
	const char *prefixes[5];
	const char *commands[4][5];
} languages[DEMANGLING_COUNT] = {
	[DEMANGLE_CXX] = { "C++",
	                   "llvm-cxxfilt (in LLVM) or c++filt (in binutils)",
	                   { "_Z", "___Z" },
	                   { { "c++filt", "-n" }, { "llvm-cxxfilt", "-n" }, { "demumble" } } },
	[DEMANGLE_SWIFT] = { "Swift",
	                     "Swift's toolchain (the package swiftlang) or demumble",
	                     { "$s", "$S", "_T0", "_Tt" },
	                     { { "swift-demangle", "--simplified", "--compact" },
	                       { "swift", "demangle", "--simplified", "--compact" },
	                       { "demumble" } } },
};

/* NULL if the name needs none. */
static struct demangler *demangler_of(struct name_table *names, const char *text)
{
	if (names->command)
		return &names->demanglers[DEMANGLE_GIVEN];
	for (size_t i = 0; i < COUNT_OF(languages); i++)
		for (const char *const *prefix = languages[i].prefixes; *prefix; prefix++)
			if (strncmp(text, *prefix, strlen(*prefix)) == 0)
				return &names->demanglers[i];
	return NULL;
}

/* By a hash of 64 bits, so that the text need not be kept too. */
static struct name *intern(struct name_table *names, const char *text, bool is_function)
{
	size_t size = strlen(text);
	uint64_t key = hash_bytes(HASH_START + is_function, text, size);
	struct name *name = map_get(&names->by_hash, key);
	if (name)
		return name;
	names->scratch.size = 0;
	text_quote(&names->scratch, text, size);
	name = xmalloc(sizeof *name + names->scratch.size + 1);
	name->quoted = memcpy(name->first, names->scratch.data, names->scratch.size + 1);
	name->size = names->scratch.size;
	map_put(&names->by_hash, key, name);
	struct demangler *demangler = is_function ? demangler_of(names, text) : NULL;
	if (demangler && !demangler->tool.given_up && strpbrk(text, "\r\n") == NULL) {
		list_add(&demangler->waiting, name);
		buf_add(&demangler->tool.question, text, size);
		buf_add_text(&demangler->tool.question, "\n");
	}
	return name;
}

const struct name *names_function(struct name_table *names, const char *text)
{
	return text ? intern(names, text, true) : NULL;
}

const struct name *names_file(struct name_table *names, const char *text)
{
	return text ? intern(names, text, false) : NULL;
}

struct location *location_new(uint64_t start, const struct name *const names[], size_t count)
{
	size_t alias_count = count ? count - 1 : 0, size = alias_count * sizeof(struct name *);
	struct location *location = xmalloc(sizeof *location + size);
	*location = (struct location){ start, 1, alias_count, &location->own,
		                       .own.function = count ? names[0] : NULL };
	memcpy((void *)location->aliases, (const void *)(names + 1), size);
	return location;
}

/* Steps over a line, and returns its size without its end. */
static size_t next_line(const char **at, const char *end)
{
	const char *line = *at, *stop = memchr(line, '\n', (size_t)(end - line));
	*at = stop ? stop + 1 : end;
	size_t size = (size_t)((stop ? stop : end) - line);
	return size - (size > 0 && line[size - 1] == '\r');
}

bool names_take_demangled(struct demangler *demangler, const char *text, size_t size)
{
	const char *at = text, *end = text + size;
	for (size_t i = 0; i < demangler->waiting.count; i++)
		if (next_line(&at, end) == 0)
			return false;
	if (at != end || memchr(text, '\0', size))
		return false;
	struct buf quoted = { 0 };
	for (size_t i = 0; i < demangler->waiting.count; i++) {
		struct name *name = demangler->waiting.items[i];
		const char *line = text;
		quoted.size = 0;
		text_quote(&quoted, line, next_line(&text, end));
		if (quoted.size > name->size)
			name->quoted = xmalloc(quoted.size + 1);
		memcpy(name->quoted, quoted.data, quoted.size + 1);
		name->size = quoted.size;
	}
	buf_free(&quoted);
	return true;
}

/* Returns the command that was tried last, or NULL if none is installed. */
static const char *start_demangler(struct tool *tool, const char *command,
                                   const struct language *language)
{
	if (command) {
		tool_start(tool, (const char *[]){ "/bin/sh", "-c", command, NULL });
		return command;
	}
	for (size_t i = 0; language->commands[i][0]; i++) {
		int error = tool_start(tool, language->commands[i]);
		if (error != ENOENT && error != EACCES)
			return language->commands[i][0];
	}
	return NULL;
}

/* A run for each batch, to its end, since most filters hold their output back in a pipe. */
static void demangle(struct name_table *names, struct demangler *demangler,
                     const struct language *language)
{
	struct tool *tool = &demangler->tool;
	const char *command = start_demangler(tool, names->command, language);
	const char *fault = "could not be started";
	if (tool->pid)
		fault = tool_ask(tool, 0, MAX_GROWTH * tool->question.size + MAX_EXTRA_BYTES,
		                 names->timeout_seconds);
	tool_stop(tool);
	if (fault == NULL && !names_take_demangled(demangler, tool->answer.data, tool->answer.size))
		fault = "did not give one line for each name";
	if (command == NULL && !names->no_advice)
		symbols_warn("for readable %s names, install %s", language->name, language->advice);
	else if (command && fault)
		symbols_warn("the demangler `%s` %s; new names stay as they are", command, fault);
	tool->given_up = fault != NULL;
	demangler->waiting.count = tool->question.size = 0;
	buf_free(&tool->answer);
}

void names_demangle(struct name_table *names)
{
	for (size_t i = 0; i < DEMANGLING_COUNT; i++)
		if (names->demanglers[i].waiting.count)
			demangle(names, &names->demanglers[i], &languages[i]);
}

/* The symbolizer names an address after the nearest symbol, so its outermost name is not used. */
static bool read_call(struct name_table *names, const json_t *call, bool is_inlined,
                      struct source_line *site)
{
	const char *function = field_text(call, "FunctionName"),
		   *file = field_text(call, "FileName");
	uint64_t line;
	if (!function || !file || !field_u64(call, "Line", &line) || line > UINT32_MAX)
		return false;
	while (strncmp(file, "./", 2) == 0)
		file += 2;
	*site = (struct source_line){
		names_function(names, is_inlined && *function ? function : NULL),
		names_file(names, *file ? file : NULL), *file ? (uint32_t)line : 0
	};
	return true;
}

static bool read_calls(struct name_table *names, const json_t *calls, struct location *location)
{
	struct source_line sites[MAX_CALLS];
	size_t count = json_array_size(calls);
	if (count == 0 || count > MAX_CALLS)
		return count == 0 && json_is_array(calls);
	for (size_t i = 0; i < count; i++)
		if (!read_call(names, json_array_get(calls, i), i + 1 < count, &sites[i]))
			return false;
	sites[count - 1].function = location->own.function;
	if (count > 1)
		location->sites = xcalloc(count, sizeof *sites);
	memcpy(location->sites, sites, count * sizeof *sites);
	location->count = count;
	return true;
}

enum symbolizer_answer names_take_lines(struct name_table *names, struct line_question question,
                                        const char *text, size_t size)
{
	uint64_t echo;
	json_auto_t *json = scan_check(text, MAX_DEPTH) == text + size
	                            ? scan_build(&text)
	                            : json_loadb(text, size, 0, NULL);
	if (!field_hex(json, "Address", &echo) || echo != question.address)
		return ANSWER_NONSENSE;
	if (json_object_get(json, "Error"))
		return ANSWER_UNREADABLE;
	return read_calls(names, json_object_get(json, "Symbol"), question.location)
	               ? ANSWER_LINES
	               : ANSWER_NONSENSE;
}

static void give_up(struct tool *symbolizer, const char *fault, const char *detail)
{
	symbols_warn("llvm-symbolizer %s%s; going on without lines and inlined calls", fault,
	             detail);
	symbolizer->given_up = true;
	tool_stop(symbolizer);
}

/* A question has no escapes, so an awkward path goes as a descriptor, which needs a new start. */
static void add_question(struct tool *symbolizer, struct dwarf *dwarf, uint64_t address)
{
	if (dwarf->fd == 0 &&
	    (strpbrk(dwarf->path, "\":\r\n") || strlen(dwarf->path) > MAX_PATH_BYTES)) {
		dwarf->fd = open(dwarf->path, O_RDONLY);
		tool_stop(symbolizer);
	}
	if (dwarf->fd)
		buf_printf(&symbolizer->question, "\"/dev/fd/%d", dwarf->fd);
	else
		buf_printf(&symbolizer->question, "\"%s", dwarf->path);
	buf_printf(&symbolizer->question, "%s%s\" 0x%" PRIx64 "\n", dwarf->arch ? ":" : "",
	           dwarf->arch ? dwarf->arch : "", address);
}

static void symbolize(struct name_table *names, struct dwarf *dwarf,
                      const struct line_question *questions, size_t count)
{
	static const char slack[SCAN_SLACK];
	const char *argv[] = { "llvm-symbolizer", "--output-style=JSON", "--no-demangle", NULL };
	struct tool *tool = &names->symbolizer;
	tool->question.size = 0;
	for (size_t i = 0; i < count; i++)
		add_question(tool, dwarf, questions[i].address);
	int error = tool->pid ? 0 : tool_start(tool, argv);
	if (error == ENOENT)
		give_up(tool, "is not on the PATH", "");
	else if (error)
		give_up(tool, "cannot be run: ", strerror(error));
	if (error)
		return;
	const char *fault = tool_ask(tool, count, MAX_BATCH_BYTES, names->timeout_seconds);
	buf_add(&tool->answer, slack, sizeof slack);
	const char *at = tool->answer.data, *end = at + tool->answer.size;
	enum symbolizer_answer answer = fault ? ANSWER_NONSENSE : ANSWER_LINES;
	for (size_t i = 0; i < count && answer == ANSWER_LINES; i++) {
		const char *line = at;
		answer = names_take_lines(names, questions[i], line, next_line(&at, end));
	}
	if (answer == ANSWER_NONSENSE) {
		give_up(tool, fault ? fault : "gave an answer that cannot be read", "");
	} else if (answer == ANSWER_UNREADABLE) {
		symbols_warn("llvm-symbolizer cannot read %s, so it gives no lines", dwarf->path);
		dwarf->path = NULL;
	}
}

void names_symbolize(struct name_table *names, struct dwarf *dwarf)
{
	size_t count = dwarf->questions.count;
	for (size_t at = 0; at < count && dwarf->path && !names->symbolizer.given_up; at += BATCH)
		symbolize(names, dwarf, dwarf->questions.items + at,
		          count - at < BATCH ? count - at : BATCH);
	dwarf->questions.count = 0;
}
