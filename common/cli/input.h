/* The one input loop: files of records in, callbacks out, in bounded memory. */
#ifndef KDT_INPUT_H
#define KDT_INPUT_H

#include "common/cli/reader.h"
#include "common/schema/integrity.h"

/* Only kdt-decode has these. Arguments are borrowed. */
struct binary_input {
	bool (*probe)(void *context, struct reader *reader); /* whether `file` is to read it */
	void (*file)(void *context, struct reader *reader);
	void (*folder)(void *context, const char *path);
	bool (*is_packed)(void *context, struct reader *packed);
	size_t (*unpack)(void *context, struct reader *packed, char *to, size_t capacity);
};

struct input {
	struct sink sink;
	void *context; /* of the two below */
	struct binary_input binary;
	bool shows_progress;         /* if stderr is a terminal */
	void (*idle)(void *context); /* as in struct reader; may be NULL */
};

/* Reads the files, or stdin if there are none, and keeps any damage visible (integrity.h). */
void input_run(const struct input *input, int count, char *const paths[]);

#endif
