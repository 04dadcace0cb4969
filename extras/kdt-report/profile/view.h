/* A profile as a flame graph has it: by function, with lines and contexts merged. */
#ifndef KDT_REPORT_VIEW_H
#define KDT_REPORT_VIEW_H

#include "extras/kdt-report/profile/profile.h"

#define BLOCKED "[blocked]"

/* The weights of a view's nodes. Only a comparison has an old side. */
enum {
	SIDE_NEW,
	SIDE_OLD,
};

/*
 * Below the root stand the parts: a launch's phases in their order, or else processes. Below each
 * stand the roles of threads, then functions. Blocked time is a leaf of its own, and only the main
 * thread of a launch has any, since a thread with nothing to do is blocked all the time.
 */
struct view {
	const struct symbols *symbols;
	struct tree tree; /* a label is a function's number */
	double *totals[2];
	uint32_t blocked; /* the label of those leaves */
	uint32_t *lines;  /* each function's heaviest line, or 0 */
	bool timed;       /* weights are ms; else samples */
};

/* Weights are means for one launch, where the subject has launches. */
struct view view_of_subject(struct profile *profile, const struct subject *subject);

/* Both sides of a comparison. `sides` gets their numbers of launches and samples. */
struct view view_of_comparison(struct profile *profile, const json_t *comparison,
                               struct subject sides[2]);

/* For each node of the profile, its node in `to`; the caller frees the array. */
typedef uint32_t context_placer(void *state, struct tree *to, const struct context *context);
uint32_t *view_merge(const struct profile *profile, struct tree *to, context_placer *place,
                     void *state);

const struct function *view_function(const struct view *view, uint32_t node);

void view_free(struct view *view);

/* The functions of a view, ranked within each of its parts. */
/* One function, on one role of thread, in one part. */
struct cost {
	uint32_t part, role; /* nodes of the view */
	const struct function *function;
	double self, blocked; /* with the function innermost */
	double total;         /* running, in it or in what it calls; a recursion counts once */
	uint32_t main_node;   /* the path that has the most of `self` and `blocked` */
	double main_weight;
	uint32_t counted_for; /* the last leaf that was added to `total` */
};

/* By part, and the most `self` and `blocked` first. The caller frees the array. */
struct cost *heaviest_functions(const struct view *view, size_t *count);

/*
 * For a function with no source of its own, such as malloc: the nearest caller that has one, or
 * else that is in another image. NULL unless over half of its weight comes by that path.
 */
const struct function *heaviest_caller(const struct view *view, const struct cost *cost);

#endif
