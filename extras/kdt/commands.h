/* The commands of kdt, and the pipeline of each. No I/O but for the name of a new archive. */
#ifndef KDT_COMMANDS_H
#define KDT_COMMANDS_H

#include "extras/kdt/options.h"

struct plan {
	struct request *request;
	struct pipeline pipeline;
	struct buf archive; /* its path; empty if the command keeps none */
};

struct command {
	const char *name, *usage, *summary;
	size_t least, most;   /* operands */
	const char *operands; /* those two in words */
	bool records;
	void (*plan)(struct plan *plan);
};

/* It ends with { 0 }. */
extern const struct command commands[];

void plan_free(struct plan *plan);

#endif
