/* The one input loop: files of records in, callbacks out, in bounded memory. */
#ifndef KDT_INPUT_H
#define KDT_INPUT_H

#include "common/event.h"
#include "common/magic.h"
#include "common/reader.h"
#include "common/record.h"

/* Where records go. Arguments are borrowed. */
struct sink {
	void *context;
	void (*event)(void *context, const struct event_line *line);
	void (*record)(void *context, const struct record *record);
};

/* Gives a record that was built here to a sink, and releases it. */
void sink_json(const struct sink *sink, json_t *stolen);

struct input {
	struct sink sink;
	/* Only kdt-decode has this: it reads a binary file to its end. */
	void (*binary)(void *context, struct reader *reader, enum magic magic);
	bool all_binary;             /* every file goes to `binary`, whatever its first bytes */
	void (*idle)(void *context); /* as in struct reader; may be NULL */
};

/*
 * Reads the files, or stdin if there are none. It reports damaged lines and broken captures, and
 * raises the exit status for them. The sink also gets what keeps those visible further down: an
 * `end` for a capture that lacks one, a `gap` for a damaged kdebug line, and `rejected` for a
 * kdebug record with a bad field.
 */
void input_run(const struct input *input, int count, char *const paths[]);

#endif
