/*
 * kdt's command line. Most options are the filters' own: kdt learns them from each filter's --help,
 * and gives each to the stages that have it.
 */
#ifndef KDT_COMMAND_OPTIONS_H
#define KDT_COMMAND_OPTIONS_H

#include "extras/kdt/pipeline.h"

struct given_option {
	const char *name;  /* the long form, with no dashes */
	const char *value; /* NULL if it takes none */
	const char *port;  /* the second word of HOST PORT, or NULL */
	bool kept, routed; /* kdt has taken it for itself, or has given it to a stage */
};

/* What the user typed. It borrows from argv. */
struct invocation {
	const char *command; /* NULL if there is none */
	struct words operands;
	struct given_option *options;
	size_t option_count;
	bool uses_phone;
};

void invocation_read(struct invocation *invocation, int argc, char *argv[]);
void invocation_free(struct invocation *invocation);

/* The last option of this name, or NULL. */
const struct given_option *invocation_find(const struct invocation *invocation, const char *name);

/* The same for kdt's own use: no stage is given it. */
const struct given_option *invocation_take(struct invocation *invocation, const char *name);

/* Whether any option is for this program. With --help, every program is wanted. */
bool invocation_wants(const struct invocation *invocation, const char *program);

/* Adds to a stage the options that are for its program; of `names` only, unless that is NULL. */
void invocation_route(struct invocation *invocation, struct words *stage, const char *names);

/* Refuses an option that nothing has taken. */
void invocation_check_used(const struct invocation *invocation);

/* Prints the options that reach this pipeline, or those of all programs if it is empty. */
void invocation_print_options(const struct invocation *invocation, const struct pipeline *pipeline);

#endif
