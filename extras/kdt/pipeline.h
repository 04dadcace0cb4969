/* A pipeline of programs: built from argument arrays, then printed as shell or run. */
#ifndef KDT_PIPELINE_H
#define KDT_PIPELINE_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

#include "common/base/buf.h"

/* An argument array, which owns its words and ends with NULL. { 0 } is an empty one. */
struct words {
	char **at;
	size_t count, capacity;
};

/* Adds one word, and returns it. */
const char *words_add(struct words *words, const char *format, ...) PRINTF_LIKE(2, 3);

enum {
	PIPELINE_MAX_STAGES = 24,
	STATUS_TIMED_OUT = 256, /* no program can exit with it */
};

struct stage {
	struct words words;
	bool repeats;    /* work whose messages have been shown, so its own are not */
	pid_t pid;       /* while it runs */
	int lifeline[2]; /* a pipe whose closing sends it SIGIO */
};

/* Where stage `join` finds the old side of a comparison. */
#define PIPELINE_SIDE_PATH "/dev/fd/3"

/* Each stage reads the one before it, and the first reads stdin. { 0 } is an empty pipeline. */
struct pipeline {
	struct stage stages[PIPELINE_MAX_STAGES];
	size_t count;
	/* If not 0: this stage reads stdin too, and what came before it goes to stage `join`. */
	size_t branch, join;
	bool branch_reads_stdin;
	bool stopping;   /* a signal has been passed on; set it to report on what a signal ended */
	double deadline; /* by monotonic_seconds, when its stages are ended; 0 for never */
	int status;
};

/* Descriptors for a pipeline as a whole, or else one of the two values below. */
struct streams {
	int in, out, err;
};

enum {
	STREAM_GATHERED = -1,
	STREAM_NULL = -2,
};

/* Call it first. Programs are looked for beside the real path of `self`, and then on PATH. */
void pipeline_setup(const char *self);
bool pipeline_has_program(const char *name);

/* Adds a stage with no words yet. */
struct words *pipeline_add(struct pipeline *pipeline);

/* This and the next two leave the pipeline empty. */
void pipeline_clear(struct pipeline *pipeline);
void pipeline_format(struct pipeline *pipeline, struct buf *to);

/* Runs it to its end, and returns its worst status. A signal to kdt asks each stage to stop. */
int pipeline_run(struct pipeline *pipeline, struct streams streams, struct buf *gathered);

/* Frees what was gathered, and returns a new array of its records of one type. */
json_t *records_of(struct buf *gathered, const char *type);

/* A descriptor from which the text can be read; -1 if no temporary file can hold it. */
int input_of(const struct buf *text);

/* Has the folder removed however kdt ends, SIGKILL included. Returns 0 or an errno. */
int remove_at_exit(char *folder);

/* The worse of two exit statuses. One that is no `enum status`, such as a crash, is the worst. */
int worse_status(int a, int b);

#endif
