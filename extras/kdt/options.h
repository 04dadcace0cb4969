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
	bool used;         /* a stage or kdt has taken it */
};

/* What the user typed. It borrows from argv. */
struct request {
	const char *command; /* NULL if there is none */
	struct words operands;
	struct given_option *options;
	size_t option_count;
	bool records; /* the command talks to a phone */
};

void request_read(struct request *request, int argc, char *argv[]);
void request_free(struct request *request);

/* The last option of this name, or NULL. */
const struct given_option *request_find(const struct request *request, const char *name);

/* The same for kdt's own use: no stage is given it. */
const struct given_option *request_take(struct request *request, const char *name);

/* Whether any option is for this program. With --help, every program is wanted. */
bool request_wants(const struct request *request, const char *program);

/* Adds to a stage the options that are for its program. */
void request_route(struct request *request, struct words *stage);

/* Refuses an option that nothing has taken. */
void request_check_used(const struct request *request);

/* Prints the options that reach this pipeline, or those of all programs if it is empty. */
void request_print_options(const struct request *request, const struct pipeline *pipeline);

#endif
