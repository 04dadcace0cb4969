/* The commands of kdt, and the pipeline of each. */
#ifndef KDT_COMMANDS_H
#define KDT_COMMANDS_H

#include "common/schema/rounds.h"
#include "extras/kdt/options.h"

/* How long a recording waits for a phone that has gone. */
#define BREAK_SECONDS 60

/* A command as it is to be run. Each plan adds its stages to the pipeline. */
struct job {
	struct invocation *invocation;
	struct words inputs; /* the operands, with a folder in place of each zip */
	struct pipeline pipeline;
	struct buf archive;       /* its path; empty if the command keeps none */
	struct buf install_fault; /* why kdt ab gave up on a build; else empty */
};

struct command {
	const char *name, *usage, *summary;
	size_t least, most;   /* operands */
	const char *operands; /* those two in words */
	bool uses_phone;      /* else its operands are files */
	void (*plan)(struct job *job);
};

/* It ends with { 0 }. */
extern const struct command commands[];

bool path_is_stdin(const char *path);

/* kdt trend with no stacks, since only a change has blame; and with no report. */
void plan_trend_look(struct job *job);
void plan_trend_report(struct job *job); /* of those results */

/* The launches of one build that kdt ab records in one capture. */
struct block {
	const char *build;
	unsigned warmups, runs;
	struct round round;
};

/* The steps of kdt ab. Its own plan is a block and the report, which serves to check options. */
void plan_ab_install(struct job *job, const char *file);
void plan_ab_probe(struct job *job);
void plan_ab_block(struct job *job, const struct block *block);
void plan_ab_look(struct job *job);
void plan_ab_report(struct job *job, char *const paths[], size_t count);

#endif
