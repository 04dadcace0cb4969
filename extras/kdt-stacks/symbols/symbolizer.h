/* One long-lived llvm-symbolizer, for the lines and inlined calls in a dSYM. */
#ifndef KDT_STACKS_SYMBOLIZER_H
#define KDT_STACKS_SYMBOLIZER_H

#include <jansson.h>
#include <stdint.h>

#include "extras/kdt-stacks/symbols/child.h"

enum {
	SYMBOLIZER_MAX_CALLS = 256, /* at one address */
	SYMBOLIZER_BATCH = 256, /* questions at a time: a round trip costs more than an answer */
	SYMBOLIZER_MAX_ANSWER_BYTES = 32 << 20, /* to one batch */
};

/* { 0 } has not started yet. */
struct symbolizer {
	struct tool_process child;
	bool given_up;
	struct buf question, answer;
};

/* A dSYM. { path, arch } is one that has not been asked about. */
struct dwarf {
	const char *path; /* NULL if there is none, or it has proved unreadable */
	const char *arch;
	int fd; /* open only where the path cannot be written in a question; else 0 */
};

/* The calls at an address, innermost first. Their texts are borrowed from `json`. */
struct symbolizer_calls {
	json_t *json;
	struct symbolizer_call {
		const char *function, *file; /* NULL if unknown */
		uint32_t line;               /* 0 if unknown */
	} items[SYMBOLIZER_MAX_CALLS];
	size_t count;
};

enum symbolizer_answer {
	ANSWER_CALLS,
	ANSWER_UNREADABLE,
	ANSWER_NONSENSE,
};

/* Reads one line of its JSON, after which come a NUL or a line end, and SCAN_SLACK bytes.
 * The caller releases calls->json, whatever the result. */
enum symbolizer_answer symbolizer_parse(struct symbolizer_calls *calls, uint64_t address,
                                        const char *text, size_t size);

/* An address, and whose it is. */
struct symbolizer_question {
	uint64_t address;
	void *subject;
};

typedef void symbolizer_handler(void *context, void *subject, const struct symbolizer_calls *calls);

/* Hands on the calls at each address, until anything fails, which gets one message. */
void symbolizer_ask(struct symbolizer *symbolizer, struct dwarf *dwarf,
                    const struct symbolizer_question *questions, size_t count, double seconds,
                    symbolizer_handler *handler, void *context);

#endif
