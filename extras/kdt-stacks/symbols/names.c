#include "extras/kdt-stacks/symbols/names.h"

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

static void show_as(struct name *name, const char *text, size_t size)
{
	struct buf quoted = { 0 };
	text_quote(&quoted, text, size);
	free(name->quoted);
	name->quoted = xstrdup(quoted.data);
	buf_free(&quoted);
}

static struct name *intern(struct names *names, const char *text, bool is_function)
{
	size_t size = strlen(text);
	uint64_t key = hash_bytes(HASH_START, text, size);
	struct name *newest = map_get(&names->by_hash, key), *name = newest;
	while (name && (name->is_function != is_function || strcmp(name->text, text) != 0))
		name = name->older;
	if (name)
		return name;
	name = xcalloc(1, sizeof *name + size + 1);
	memcpy(name->text, text, size + 1);
	name->older = newest;
	name->is_function = is_function;
	show_as(name, text, size);
	map_put(&names->by_hash, key, name);
	if (is_function && names->demangler && strpbrk(text, "\r\n") == NULL) {
		names->fresh = xgrow(names->fresh, &names->fresh_capacity, names->fresh_count + 1,
		                     sizeof(struct name *));
		names->fresh[names->fresh_count++] = name;
	}
	return name;
}

const struct name *names_function(struct names *names, const char *text)
{
	return intern(names, text, true);
}

const struct name *names_file(struct names *names, const char *text)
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

bool names_take_answer(struct names *names, const char *text, size_t size)
{
	const char *at = text, *end = text + size;
	for (size_t i = 0; i < names->fresh_count; i++)
		if (next_line(&at, end) == 0)
			return false;
	if (at != end || memchr(text, '\0', size))
		return false;
	at = text;
	for (size_t i = 0; i < names->fresh_count; i++) {
		const char *line = at;
		show_as(names->fresh[i], line, next_line(&at, end));
	}
	return true;
}

/* A run for each batch, to its end, since most filters hold their output back in a pipe. */
static const char *run_demangler(struct names *names, double seconds)
{
	struct child child;
	struct buf question = { 0 }, answer = { 0 };
	if (!child_start(&child, (const char *[]){ "/bin/sh", "-c", names->demangler, NULL }))
		return "could not be started";
	for (size_t i = 0; i < names->fresh_count; i++)
		buf_printf(&question, "%s\n", names->fresh[i]->text);
	buf_add_text(&answer, "");
	const char *fault = child_exchange(
		&child, &(struct child_exchange){
				.question = &question,
				.answer = &answer,
				.max_answer = MAX_GROWTH * question.size + MAX_EXTRA_BYTES,
				.seconds = seconds,
				.last = true,
			});
	child_stop(&child);
	if (fault == NULL && !names_take_answer(names, answer.data, answer.size))
		fault = "did not give one line for each name";
	buf_free(&question);
	buf_free(&answer);
	return fault;
}

void names_demangle(struct names *names, double seconds)
{
	const char *fault = names->fresh_count ? run_demangler(names, seconds) : NULL;
	names->fresh_count = 0;
	if (fault) {
		symbols_warn("the demangler `%s` %s; new names stay as they are", names->demangler,
		             fault);
		names->demangler = NULL;
	}
}

static void free_names(void *newest)
{
	for (struct name *name = newest, *older; name; name = older) {
		older = name->older;
		free(name->quoted);
		free(name);
	}
}

void names_free(struct names *names)
{
	map_clear(&names->by_hash, free_names);
	free((void *)names->fresh);
}
