/* A frame as JSON text. */
#ifndef KDT_STACKS_FRAME_TEXT_H
#define KDT_STACKS_FRAME_TEXT_H

#include "extras/kdt-stacks/profile/frames.h"

/* Adds an object for each inlined call and one for the function, with commas between them. */
void frame_format(struct buf *to, const struct frame *frame);

/* For a string literal, whose length is known. */
#define buf_add_literal(to, literal) buf_add(to, literal, sizeof(literal "") - 1)

/* Adds the text as a JSON string; null if it is NULL or empty. */
void buf_add_quoted(struct buf *to, const char *text);

/* From 2^53 up it is a string, as record_u64 has it. */
void buf_add_count(struct buf *to, uint64_t value);

#endif
