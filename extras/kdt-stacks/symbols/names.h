/* Names and lines in the source: each name kept once, the demanglers, and llvm-symbolizer. */
#ifndef KDT_STACKS_NAMES_H
#define KDT_STACKS_NAMES_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/buf.h"
#include "common/base/list.h"
#include "common/base/map.h"

struct name {
	char *quoted; /* as a JSON string, and demangled once names_demangle has run */
	size_t size;
	char first[]; /* where that lies until then */
};

struct source_line {
	const struct name *function, *file; /* NULL if unknown */
	uint32_t line;                      /* 0 if unknown */
};

/* One place in a function: its inlined calls, innermost first, and then the function itself. */
struct location {
	uint64_t start; /* the function's offset */
	size_t count, alias_count;
	struct source_line *sites, own; /* `own` is the only one, unless calls were inlined */
	const struct name *aliases[];
};

/* Another program on two pipes, which can never keep this one waiting beyond a deadline. */
struct tool {
	pid_t pid; /* 0 while it does not run */
	int input, output;
	struct buf question, answer;
	bool given_up;
};

struct demangler {
	struct tool tool;
	LIST(struct name *) waiting; /* their texts are the tool's question, one to a line */
};

enum demangling {
	DEMANGLE_GIVEN, /* by the user's command, which gets every name */
	DEMANGLE_CXX,
	DEMANGLE_SWIFT,
	DEMANGLING_COUNT,
};

/* All but the first three start as 0. It lasts until the program ends. */
struct name_table {
	double timeout_seconds; /* for an answer of the symbolizer, or a run of a demangler */
	const char *command;    /* to demangle with, in place of the programs on the PATH */
	bool no_advice;         /* about a demangler that is not installed */
	struct map by_hash;
	struct buf scratch;
	struct demangler demanglers[DEMANGLING_COUNT];
	struct tool symbolizer;
};

struct line_question {
	uint64_t address;
	struct location *location;
};

/* A dSYM, and the locations that wait for their lines. */
struct dwarf {
	const char *path; /* NULL if there is none, or it has proved unreadable */
	const char *arch;
	int fd; /* open only where the path cannot be written in a question; else 0 */
	LIST(struct line_question) questions;
};

enum symbolizer_answer {
	ANSWER_LINES,
	ANSWER_UNREADABLE,
	ANSWER_NONSENSE,
};

/* A message about a symbol file or a tool. The input is not its cause, so it names no line. */
void symbols_warn(const char *format, ...) PRINTF_LIKE(1, 2);

/* NULL gives NULL. Only a function's name is demangled. */
const struct name *names_function(struct name_table *names, const char *text);
const struct name *names_file(struct name_table *names, const char *text);

/* A new one with no line. The first of the names is the function's, and the rest are aliases. */
struct location *location_new(uint64_t start, const struct name *const names[], size_t count);

/* Runs each demangler once over the new names, if there are any. */
void names_demangle(struct name_table *names);

/* Takes a line for each waiting name. False, with no name changed, if it is anything else. */
bool names_take_demangled(struct demangler *demangler, const char *text, size_t size);

/* Answers the questions and forgets them. The first failure gets a message, and ends it. */
void names_symbolize(struct name_table *names, struct dwarf *dwarf);

/* Takes one line of the symbolizer, after which come a NUL or a line end, and SCAN_SLACK bytes. */
enum symbolizer_answer names_take_lines(struct name_table *names, struct line_question question,
                                        const char *text, size_t size);

/* Kills it and all that it started. */
void tool_stop(struct tool *tool);

#endif
