/* What the filters after kdt-decode have in common: --pass, captures, and what must go on. */
#ifndef KDT_FILTER_H
#define KDT_FILTER_H

#include "common/capture.h"
#include "common/input.h"

#define FILTER_PASS_OPTION \
	{ \
		'p', "pass", NULL, "pass the input on too, so that filters chain" \
	}

struct filter {
	void *context;
	/* Any record but an event, `capture` and `end` included; `capture` below has noted it. */
	void (*record)(void *context, const struct record *record);
	/*
	 * The capture is over: write what is pending, and forget all state. Called before each
	 * `capture` and `end` record, and at the end of input.
	 */
	void (*finish)(void *context);
	bool pass;
	struct capture capture;
};

/*
 * Runs the input loop. A `rejected` record, and an `end` whose reason is error or truncated, are
 * written on even without `pass`.
 */
void filter_run(struct filter *filter, int count, char *const paths[]);

/* The steps of filter_run, for a program that has a stage of its own in front of them. */
void filter_event(void *filter, const struct event_line *line);
void filter_record(void *filter, const struct record *record);

#endif
