/* Another program on two pipes, which can never keep this one waiting beyond a deadline. */
#ifndef KDT_STACKS_CHILD_H
#define KDT_STACKS_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/buf.h"

struct tool_process {
	pid_t pid; /* 0 if none is running */
	int input, output;
};

struct child_exchange {
	const struct buf *question;
	struct buf *answer; /* emptied first */
	size_t max_answer;
	double seconds; /* for each line, or with no `lines` for all */
	size_t lines;   /* of the answer; with 0, its input is closed and its output read to the end
	                 */
};

/* Runs it from the PATH. False, with errno, on failure. */
bool child_start(struct tool_process *child, const char *const argv[]);

/* Returns NULL, or what the child did wrong. After one with no `lines` it has ended, if all is
 * well. */
const char *child_exchange(struct tool_process *child, const struct child_exchange *exchange);

/* Kills it and all that it started. */
void child_stop(struct tool_process *child);

#endif
