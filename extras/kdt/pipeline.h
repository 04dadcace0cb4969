/* A pipeline of programs: built from argument arrays, then printed as shell or run. */
#ifndef KDT_PIPELINE_H
#define KDT_PIPELINE_H

#include <jansson.h>
#include <stdbool.h>

#include "common/base/buf.h"

/* An argument array, which owns its words and ends with NULL. { 0 } is an empty one. */
struct words {
	char **at;
	size_t count, capacity;
};

void words_add(struct words *words, const char *word);
void words_free(struct words *words);

enum {
	PIPELINE_MAX_STAGES = 24
};

/* Where stage `join` finds the old side of a comparison. */
#define PIPELINE_SIDE_PATH "/dev/fd/3"

/* Each stage reads the one before it, and the first reads stdin. { 0 } is an empty pipeline. */
struct pipeline {
	struct words stages[PIPELINE_MAX_STAGES];
	size_t count;
	/* If not 0: this stage reads stdin too, and what came before it goes to stage `join`. */
	size_t branch, join;
	bool branch_reads_stdin;
	/* It reports on what a signal has ended, so that signal is not passed on to it. */
	bool follows_stop;
	/* These stages repeat work whose messages have been shown, so theirs are not. */
	bool repeats[PIPELINE_MAX_STAGES];
};

/* Descriptors for a pipeline as a whole. */
struct streams {
	int in, out, err;
};

#define STANDARD_STREAMS ((struct streams){ 0, 1, 2 })

/* Call it first. Programs are looked for beside the real path of `self`, and then on PATH. */
void pipeline_setup(const char *self);

/* Whether kdt can run this program of its own. */
bool pipeline_has_program(const char *name);

/* Adds a stage with those words, which end with NULL, and returns it for more. */
struct words *pipeline_add(struct pipeline *pipeline, ...) __attribute__((sentinel));

/* Adds a space and the word, as a shell would read it. */
void shell_quote(struct buf *to, const char *word);

/* This and the next two leave the pipeline empty. */
void pipeline_format(struct pipeline *pipeline, struct buf *to);

/* Runs it to its end, and returns its worst status. A signal to kdt asks each stage to stop. */
int pipeline_run(struct pipeline *pipeline, struct streams streams);

/* The same, with the streams that are given as -1 gathered in `output`. */
int pipeline_gather(struct pipeline *pipeline, struct streams streams, struct buf *output);

/* A new array of the records of one type in what was gathered. */
json_t *records_of(const struct buf *output, const char *type);

void pipeline_free(struct pipeline *pipeline);

/* The worse of two exit statuses. One that is no `enum status`, such as a crash, is the worst. */
int worse_status(int a, int b);

#endif
