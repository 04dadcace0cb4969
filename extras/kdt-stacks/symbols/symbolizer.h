/* One long-lived llvm-symbolizer, for the lines and inlined calls in a dSYM. */
#ifndef KDT_STACKS_SYMBOLIZER_H
#define KDT_STACKS_SYMBOLIZER_H

#include <jansson.h>
#include <stdint.h>

#include "extras/kdt-stacks/symbols/child.h"

enum {
	SYMBOLIZER_MAX_CALLS = 256, /* at one address */
	SYMBOLIZER_MAX_ANSWER_BYTES = 4 << 20,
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

/* Reads one line of its JSON. The caller releases calls->json, whatever the result. */
enum symbolizer_answer symbolizer_parse(struct symbolizer_calls *calls, uint64_t address,
                                        const char *text, size_t size);

/* Gives no calls where anything fails, which gets one message. Release calls->json. */
void symbolizer_ask(struct symbolizer *symbolizer, struct dwarf *dwarf, uint64_t address,
                    double seconds, struct symbolizer_calls *calls);

void dwarf_close(struct dwarf *dwarf);
void symbolizer_stop(struct symbolizer *symbolizer);

#endif
