/* Writes `stack` and `image` records. */
#ifndef KDT_STACKS_WRITER_H
#define KDT_STACKS_WRITER_H

#include "extras/kdt-stacks/profile/tally.h"
#include "extras/kdt-stacks/trace/launch.h"

/* The rest start as 0. */
struct stack_writer {
	const struct capture *capture;
	struct symbols *symbols;

	struct map listed; /* images that have had their record */
	struct buf line;
	bool lacked_period, lacked_timebase, had_image;
};

/* Adds an object for each inlined call and one for the function, with commas between them. */
void frame_format(struct buf *to, const struct frame *frame);

/* Writes every row, and empties the table. `launch` is NULL for stacks outside launches. */
void writer_flush(struct stack_writer *writer, struct stack_table *table,
                  const struct launch_times *launch);

void writer_free(struct stack_writer *writer);

#endif
