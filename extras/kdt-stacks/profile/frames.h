/* From a stack's words to its frames: each address with its image and its place in the code. */
#ifndef KDT_STACKS_FRAMES_H
#define KDT_STACKS_FRAMES_H

#include "common/schema/capture.h"
#include "common/schema/stack.h"
#include "extras/kdt-stacks/symbols/symbols.h"
#include "extras/kdt-stacks/trace/recording.h"

/* An image at one load address. */
struct loaded_image {
	uint64_t address;
	uint8_t uuid[UUID_BYTES];
	char uuid_text[UUID_TEXT_CAPACITY];
	struct module *module; /* NULL if it has no symbols */
	char *path;            /* NULL if the trace gave none */
	const char *name;      /* NULL if neither the trace nor a file gave one */
	enum code_owner owner;
	struct buf members; /* the writer's: what all its frames have in common, as JSON */
};

struct frame {
	uint64_t address;
	struct loaded_image *image;      /* NULL if unknown */
	const struct location *location; /* NULL if unknown */
};

/* Each distinct image and frame, once. All but the first two start as 0. */
struct frames {
	struct symbols *symbols;
	const struct capture *capture;
	struct map images, by_address;
	struct frame_block *block; /* the newest */
	size_t bytes;
};

/*
 * Fills `list`, innermost first, and returns the count. `all_announced` says that no image can be
 * missing from the process's list. The frames last until frames_clear.
 */
size_t frames_of(struct frames *frames, const struct sample *sample, bool all_announced,
                 struct frame *list[STACK_MAX_FRAMES]);

void frames_clear(struct frames *frames);

#endif
