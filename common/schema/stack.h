/* The frames of `stack` records, read as text, and the frame that a stack's time is charged to. */
#ifndef KDT_STACK_H
#define KDT_STACK_H

#include "common/base/map.h"
#include "common/schema/record.h"

/* A frame's `system`. */
enum code_owner {
	CODE_UNKNOWN,
	CODE_APP,
	CODE_SYSTEM,
};

enum code_naming {
	NAMED_BY_SYMBOL,
	NAMED_BY_START,  /* `unnamed`: the function's offset, which holds in one build only */
	NAMED_BY_OFFSET, /* the function is unknown */
};

/* One build of one image. In this and the next, a text is NULL if it is unknown. */
struct code_image {
	const char *name, *uuid;
	uint32_t number;
};

/* The same one in every build that gives it these texts. */
struct code_function {
	const char *name, *image, *file;
	const char *aliases; /* its other names, one to a line */
	enum code_owner owner;
	enum code_naming naming;
	uint32_t number;
};

struct stack_frame {
	const struct code_function *function;
	const struct code_image *image;
	uint64_t address, offset; /* 0 if unknown */
	uint32_t line;            /* likewise */
	bool inlined;
};

/* { 0 } is ready. Functions and images last until stack_reader_free. */
struct stack_reader {
	/* A frame with no function is called IMAGE+OFFSET, or its address. Else its name is NULL.
	 */
	bool names_offsets;
	/* To bound memory: from now on, each new function is the one called "[further frames]". */
	bool closed;
	/* Likewise: a function has its name only in the first stack that holds it. */
	bool forgets_names;

	struct stack_frame *frames; /* of the last stack, innermost first */
	size_t count;
	struct code_function **functions; /* by number */
	struct code_image **images;
	size_t function_count, image_count, bytes, forgotten;

	struct function_lookup *lookups;
	size_t capacity, function_capacity, image_capacity;
	struct map functions_by_hash, images_by_hash, texts;
	struct buf scratch[9];
};

/* Fills `frames`, and returns their count. */
size_t stack_read(struct stack_reader *reader, const struct record *stack);

/* Leaves it ready again, with the same `names_offsets` and `forgets_names`. */
void stack_reader_free(struct stack_reader *reader);

/* A new reference to the stack's `frames` as a tree, which is slow. Null if it has none. */
json_t *stack_frames_json(const struct record *stack);

static inline bool code_is_charged(const struct code_function *function)
{
	return function->owner != CODE_SYSTEM;
}

/*
 * The index of the innermost frame that is not the system's. It is `count` if they all are, and
 * the time is then charged to the innermost one's library.
 */
static inline size_t stack_charged(const struct stack_frame *frames, size_t count)
{
	size_t index = 0;
	while (index < count && !code_is_charged(frames[index].function))
		index++;
	return index;
}

#endif
