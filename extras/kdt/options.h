/*
 * kdt's command line. Most options are the filters' own: kdt learns them from each filter's --help,
 * and gives each to the stages that have it.
 */
#ifndef KDT_COMMAND_OPTIONS_H
#define KDT_COMMAND_OPTIONS_H

#include "common/base/list.h"
#include "extras/kdt/pipeline.h"

struct given_option {
	const char *name;  /* the long form, with no dashes */
	const char *value; /* NULL if it takes none */
	const char *port;  /* the second word of HOST PORT, or NULL */
	bool kept, routed; /* kdt has taken it for itself, or has given it to a stage */
};

/* What the user typed, and what is planned for it. It lives until exit. */
struct job {
	const char *command; /* NULL if there is none */
	bool uses_phone;
	LIST(struct given_option) options;
	struct words operands;
	struct words inputs; /* the files to read, with a folder in place of each zip */
	struct words texts;  /* owns the strings that are not from argv */
	const char *archive; /* NULL if the command keeps none */
	struct pipeline pipeline;
};

void options_read(struct job *job, char **argv);

/* The value of the last option of this name: "" if it takes none, and NULL if it is absent. */
const char *given(const struct job *job, const char *name);

/* The same for kdt's own use: no stage is given it. */
const char *option_take(struct job *job, const char *name);

/* Whether any option is for this program. With --help, that holds for every program. */
bool options_reach(const struct job *job, const char *program);

/* Adds to a stage the options that are for its program; of `names` only, unless that is NULL. */
void options_route(struct job *job, struct words *stage, const char *names);

/* Prints the options that reach the pipeline, or those of all programs if it is empty. */
void options_print(const struct job *job);

#endif
