/* Some of a profile's stacks, with the weights that a reader sees, as a tree or by function. */
#ifndef KDT_REPORT_VIEW_H
#define KDT_REPORT_VIEW_H

#include "extras/kdt-report/profile/profile.h"

/* The two weights. Only a comparison has an old side. */
enum {
	SIDE_NEW,
	SIDE_OLD,
};

/* Which of a subject's stacks. */
struct view_choice {
	uint32_t scene; /* a label; LABEL_NONE for any */
	bool hangs;     /* only those inside a hang */
};
#define VIEW_WHOLE ((struct view_choice){ LABEL_NONE, false })

struct view_stack {
	const struct profile_stack *stack;
	uint32_t part, thread; /* labels. A part is a phase, or else a process */
	bool blocked;
	double weights[2];
};

/*
 * Only the main thread has blocked time, and only in a launch or a hang, since a thread with
 * nothing to do is blocked all the time.
 */
struct view {
	const struct profile *profile;
	const char *framework;
	struct view_stack *stacks; /* the caller frees it */
	size_t count;
	double totals[2];
	bool timed; /* weights are ms; else samples */
};

/* Weights are means for one launch, where the subject has launches. */
struct view view_of_subject(const struct profile *profile, const struct subject *subject,
                            struct view_choice choice);

/* Both sides of a comparison. `sides` gets their numbers of launches and samples. */
struct view view_of_comparison(struct profile *profile, const json_t *comparison,
                               struct subject sides[2]);

/* As label_name, and of a phase too. */
const char *view_name(const struct view *view, uint32_t label);

struct call_node {
	uint32_t parent, label;
	double totals[2]; /* with all that it calls */
};

/* Node 0 is the root. Below it stand parts, threads, frames, and last LABEL_BLOCKED. */
struct call_tree {
	struct call_node *nodes; /* a parent before its children; the caller frees it */
	size_t count;
	double least; /* a call with no more than this share counts in its caller; 0 if none did */
};

/* The heaviest calls, about `max_nodes` at most. `without_system` keeps the app's frames alone. */
struct call_tree view_tree(const struct view *view, bool without_system, size_t max_nodes);

/* What one function is charged with, or one library for stacks that are all the system's. */
struct function_cost {
	uint32_t part, thread, label; /* the first two are LABEL_NONE unless `by_part` */
	double self, blocked;
	double total;        /* running, in it or in what it calls; a recursion counts once */
	uint32_t line;       /* its heaviest, or 0 */
	uint32_t beneath;    /* the library that has most of `self` and `blocked`, or LABEL_NONE */
	double in_library;   /* how much that is */
	size_t last_counted; /* one more than the last stack that was added to `total` */
};

/* By part, and the most `self` and `blocked` first. The caller frees the array. */
struct function_cost *view_costs(const struct view *view, bool by_part, size_t *count);

#endif
