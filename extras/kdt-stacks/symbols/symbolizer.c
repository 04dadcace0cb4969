#include "extras/kdt-stacks/symbols/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"
#include "extras/kdt-stacks/symbols/warning.h"

enum {
	MAX_DEPTH = 4,
	MAX_PATH_BYTES = 900, /* version 14 reads lines of up to 1,024 */
};

static bool read_call(struct symbolizer_call *call, const json_t *json)
{
	uint64_t line;
	const char *function = field_text(json, "FunctionName"),
		   *file = field_text(json, "FileName");
	if (!function || !file || !field_u64(json, "Line", &line) || line > UINT32_MAX)
		return false;
	while (strncmp(file, "./", 2) == 0)
		file += 2;
	*call = (struct symbolizer_call){ *function ? function : NULL, *file ? file : NULL,
		                          *file ? (uint32_t)line : 0 };
	return true;
}

enum symbolizer_answer symbolizer_parse(struct symbolizer_calls *calls, uint64_t address,
                                        const char *text, size_t size)
{
	uint64_t echo;
	const char *at = text;
	calls->json = scan_check(text, MAX_DEPTH) == text + size ? scan_build(&at)
	                                                         : json_loadb(text, size, 0, NULL);
	calls->count = 0;
	if (!field_hex(calls->json, "Address", &echo) || echo != address)
		return ANSWER_NONSENSE;
	if (json_object_get(calls->json, "Error"))
		return ANSWER_UNREADABLE;
	const json_t *list = json_object_get(calls->json, "Symbol");
	size_t count = json_array_size(list);
	if (!json_is_array(list) || count > SYMBOLIZER_MAX_CALLS)
		return ANSWER_NONSENSE;
	for (size_t i = 0; i < count; i++)
		if (!read_call(&calls->items[i], json_array_get(list, i)))
			return ANSWER_NONSENSE;
	calls->count = count;
	return ANSWER_CALLS;
}

static void give_up(struct symbolizer *self, const char *fault, const char *detail)
{
	symbols_warn("llvm-symbolizer %s%s; going on without lines and inlined calls", fault,
	             detail);
	self->given_up = true;
	child_stop(&self->child);
}

static bool start(struct symbolizer *self)
{
	const char *argv[] = { "llvm-symbolizer", "--output-style=JSON", "--no-demangle", NULL };
	if (self->child.pid || child_start(&self->child, argv))
		return true;
	if (errno == ENOENT)
		give_up(self, "is not on the PATH", "");
	else
		give_up(self, "cannot be run: ", strerror(errno));
	return false;
}

/* A question has no escapes, so an awkward path goes as a descriptor, which needs a new start. */
static void write_question(struct symbolizer *self, struct dwarf *dwarf, uint64_t address)
{
	if (dwarf->fd == 0 &&
	    (strpbrk(dwarf->path, "\":\r\n") || strlen(dwarf->path) > MAX_PATH_BYTES)) {
		dwarf->fd = open(dwarf->path, O_RDONLY);
		child_stop(&self->child);
	}
	if (dwarf->fd)
		buf_printf(&self->question, "\"/dev/fd/%d", dwarf->fd);
	else
		buf_printf(&self->question, "\"%s", dwarf->path);
	buf_printf(&self->question, "%s%s\" 0x%" PRIx64 "\n", dwarf->arch ? ":" : "",
	           dwarf->arch ? dwarf->arch : "", address);
}

/* Returns NULL, or what the symbolizer did wrong. */
static const char *exchange(struct symbolizer *self, size_t count, double seconds)
{
	static const char slack[SCAN_SLACK];
	const char *fault =
		child_exchange(&self->child, &(struct child_exchange){
						     .question = &self->question,
						     .answer = &self->answer,
						     .max_answer = SYMBOLIZER_MAX_ANSWER_BYTES,
						     .seconds = seconds,
						     .lines = count,
					     });
	buf_add(&self->answer, slack, sizeof slack);
	return fault;
}

static enum symbolizer_answer take_answers(const struct buf *text,
                                           const struct symbolizer_question *questions,
                                           size_t count, symbolizer_handler *handler, void *context)
{
	enum symbolizer_answer answer = ANSWER_CALLS;
	const char *line = text->data;
	for (size_t i = 0; i < count && answer == ANSWER_CALLS; i++) {
		struct symbolizer_calls calls;
		const char *end = memchr(line, '\n', text->size - (size_t)(line - text->data));
		answer = symbolizer_parse(&calls, questions[i].address, line, (size_t)(end - line));
		if (calls.count)
			handler(context, questions[i].subject, &calls);
		json_decref(calls.json);
		line = end + 1;
	}
	return answer;
}

void symbolizer_ask(struct symbolizer *symbolizer, struct dwarf *dwarf,
                    const struct symbolizer_question *questions, size_t count, double seconds,
                    symbolizer_handler *handler, void *context)
{
	for (size_t done = 0; done < count && dwarf->path && !symbolizer->given_up;
	     done += SYMBOLIZER_BATCH) {
		size_t batch = count - done < SYMBOLIZER_BATCH ? count - done : SYMBOLIZER_BATCH;
		symbolizer->question.size = 0;
		for (size_t i = 0; i < batch; i++)
			write_question(symbolizer, dwarf, questions[done + i].address);
		if (!start(symbolizer))
			return;
		const char *fault = exchange(symbolizer, batch, seconds);
		enum symbolizer_answer answer =
			fault ? ANSWER_NONSENSE
			      : take_answers(&symbolizer->answer, questions + done, batch, handler,
		                             context);
		if (answer == ANSWER_NONSENSE) {
			give_up(symbolizer, fault ? fault : "gave an answer that cannot be read",
			        "");
		} else if (answer == ANSWER_UNREADABLE) {
			symbols_warn("llvm-symbolizer cannot read %s, so it gives no lines",
			             dwarf->path);
			dwarf->path = NULL;
		}
	}
}
