#include "extras/kdt-stacks/symbols/names.h"

#include <errno.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "extras/kdt-stacks/symbols/child.h"
#include "extras/kdt-stacks/symbols/warning.h"

enum {
	/* How much longer than its question an answer may be. C++ templates do grow so. */
	MAX_GROWTH = 64,
	MAX_EXTRA_BYTES = 1 << 20,
};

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

/* NULL if the name needs no demangler. */
static struct name_queue *queue_of(struct name_table *names, const char *text)
{
	if (names->demangler)
		return &names->queues[DEMANGLE_GIVEN];
	for (size_t i = 0; i < COUNT_OF(languages); i++)
		for (const char *const *prefix = languages[i].prefixes; *prefix; prefix++)
			if (strncmp(text, *prefix, strlen(*prefix)) == 0)
				return &names->queues[i];
	return NULL;
}

static void show_as(struct name *name, const char *text, size_t size)
{
	struct buf quoted = { 0 };
	text_quote(&quoted, text, size);
	if (quoted.size > name->size)
		name->quoted = xmalloc(quoted.size + 1);
	memcpy(name->quoted, quoted.data, quoted.size + 1);
	name->size = quoted.size;
	buf_free(&quoted);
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
	struct name_queue *queue = is_function ? queue_of(names, text) : NULL;
	if (queue && !queue->given_up && strpbrk(text, "\r\n") == NULL) {
		queue->names = xgrow((void *)queue->names, &queue->capacity, queue->count + 1,
		                     sizeof(struct name *));
		queue->names[queue->count++] = name;
		buf_add(&queue->question, text, size);
		buf_add_text(&queue->question, "\n");
	}
	return name;
}

const struct name *names_function(struct name_table *names, const char *text)
{
	return intern(names, text, true);
}

const struct name *names_file(struct name_table *names, const char *text)
{
	return intern(names, text, false);
}

/* Steps over a line, and returns its size without its end. */
static size_t next_line(const char **at, const char *end)
{
	const char *line = *at, *stop = memchr(line, '\n', (size_t)(end - line));
	*at = stop ? stop + 1 : end;
	size_t size = (size_t)((stop ? stop : end) - line);
	return size - (size > 0 && line[size - 1] == '\r');
}

bool names_take_answer(struct name_queue *queue, const char *text, size_t size)
{
	const char *at = text, *end = text + size;
	for (size_t i = 0; i < queue->count; i++)
		if (next_line(&at, end) == 0)
			return false;
	if (at != end || memchr(text, '\0', size))
		return false;
	at = text;
	for (size_t i = 0; i < queue->count; i++) {
		const char *line = at;
		show_as(queue->names[i], line, next_line(&at, end));
	}
	return true;
}

/* A run for each batch, to its end, since most filters hold their output back in a pipe. */
static const char *filter_names(struct name_queue *queue, struct tool_process *child,
                                double seconds)
{
	struct buf answer = { 0 };
	buf_add_text(&answer, "");
	const char *fault = child_exchange(
		child, &(struct child_exchange){
			       .question = &queue->question,
			       .answer = &answer,
			       .max_answer = MAX_GROWTH * queue->question.size + MAX_EXTRA_BYTES,
			       .seconds = seconds,
		       });
	child_stop(child);
	if (fault == NULL && !names_take_answer(queue, answer.data, answer.size))
		fault = "did not give one line for each name";
	buf_free(&answer);
	return fault;
}

/* Returns the command that was tried last, or NULL if none is installed. */
static const char *start_demangler(const struct name_table *names, const struct language *language,
                                   struct tool_process *child)
{
	if (names->demangler) {
		child_start(child, (const char *[]){ "/bin/sh", "-c", names->demangler, NULL });
		return names->demangler;
	}
	for (size_t i = 0; language->commands[i][0]; i++)
		if (child_start(child, language->commands[i]) ||
		    (errno != ENOENT && errno != EACCES))
			return language->commands[i][0];
	return NULL;
}

static bool demangle(struct name_table *names, enum demangling kind, double seconds)
{
	struct tool_process child = { 0 };
	const char *command = start_demangler(names, &languages[kind], &child);
	const char *fault = child.pid ? filter_names(&names->queues[kind], &child, seconds)
	                              : "could not be started";
	if (command == NULL && !names->no_advice)
		symbols_warn("for readable %s names, install %s", languages[kind].name,
		             languages[kind].advice);
	else if (command && fault)
		symbols_warn("the demangler `%s` %s; new names stay as they are", command, fault);
	return fault == NULL;
}

void names_demangle(struct name_table *names, double seconds)
{
	for (enum demangling kind = 0; kind < DEMANGLING_COUNT; kind++) {
		struct name_queue *queue = &names->queues[kind];
		queue->given_up |= queue->count && !demangle(names, kind, seconds);
		queue->count = queue->question.size = 0;
	}
}

static void free_name(void *name)
{
	struct name *self = name;
	if (self->quoted != self->first)
		free(self->quoted);
	free(self);
}

void names_free(struct name_table *names)
{
	map_clear(&names->by_hash, free_name);
	buf_free(&names->scratch);
	for (size_t i = 0; i < COUNT_OF(names->queues); i++) {
		free((void *)names->queues[i].names);
		buf_free(&names->queues[i].question);
	}
}
