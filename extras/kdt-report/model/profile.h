/* The `stack` records of the whole input, with each different stack stored once, and views. */
#ifndef KDT_REPORT_PROFILE_H
#define KDT_REPORT_PROFILE_H

#include "common/base/list.h"
#include "common/base/spool.h"
#include "common/engine/fingerprint.h"
#include "common/schema/phase.h"
#include "common/schema/stack.h"

/* A label stands for anything that can be a frame of a flame graph: one of these plus a number. */
#define LABEL_FUNCTION UINT32_C(0x00000000) /* of the reader */
#define LABEL_NAME UINT32_C(0x40000000)     /* a process or a scene, in `names` */
#define LABEL_LIBRARY UINT32_C(0x80000000)  /* an image of the system, in `names` */
#define LABEL_MARKER UINT32_C(0xc0000000)   /* a phase, or one of the markers below */
#define LABEL_KIND LABEL_MARKER             /* the mask */

#define LABEL_PHASE(phase) (LABEL_MARKER + (uint32_t)(phase)) /* PHASE_COUNT: between phases */
#define LABEL_MAIN_THREAD (LABEL_PHASE(PHASE_COUNT) + 1)
#define LABEL_OTHER_THREADS (LABEL_MAIN_THREAD + 1)
#define LABEL_ANY_THREAD (LABEL_MAIN_THREAD + 2)
#define LABEL_BLOCKED (LABEL_MAIN_THREAD + 3)
#define LABEL_NO_STACK (LABEL_MAIN_THREAD + 4)
#define LABEL_TRUNCATED (LABEL_MAIN_THREAD + 5)
#define LABEL_FURTHER (LABEL_MAIN_THREAD + 6)
#define LABEL_NONE (LABEL_MAIN_THREAD + 7)

#define NO_STACK "[no stack]"
#define OUTSIDE "outside launches" /* begins the name of such a subject */

enum sample_state {
	SAMPLE_RUNNING,
	SAMPLE_BLOCKED,
	SAMPLE_UNTIMED,
};

/* What a profile is of: one group of launches, its warm-ups, or what lies outside launches. */
struct subject {
	char *name;
	json_t *labels, *framework;
	bool in_launch, warmup;
	bool baseline;                  /* it is of the old side of a comparison of metrics */
	size_t launches, lossy, failed; /* of those that have stacks */
	double samples, stackless, untimed;
	bool timed; /* it has time enough to be shown in ms; else in samples */
};

/* All that tells stacks apart, but for their frames. */
struct stack_context {
	struct subject *subject;
	uint32_t process, scene, thread; /* labels */
	enum phase phase;
	enum sample_state state;
	bool hang;
};

struct profile_stack {
	uint32_t context;
	/* Its place in `labels`, outermost first. If `frames` are kept, its places there follow. */
	uint32_t first, depth;
	uint32_t charged, line; /* the label that its time is charged to, and the line there */
	uint32_t beneath;       /* the library that ran below that function, or LABEL_NONE */
	double samples, ms;
};

/* { 0 } is an empty one. */
struct profile {
	bool keeps_launches; /* set this for view_of_comparison */
	bool keeps_frames;   /* and this for addresses and lines */
	bool overflowed;     /* later stacks have only their innermost frames; totals stay whole */
	bool gated; /* kdt-stats has passed a baseline's stacks on, without their launches */

	struct stack_reader reader;
	LIST(struct subject *) subjects;
	LIST(struct stack_context) contexts;
	LIST(struct profile_stack) stacks;
	LIST(struct stack_frame) frames; /* a marker's has no function, and its label as its line */
	LIST(uint32_t) labels;
	struct intern names;
	struct map subject_places, context_places, stack_places, frame_places, launches;
	struct spool by_launch;
};

/* Takes any result. A launch comes before its stacks, and says whose they are. */
void profile_add(struct profile *profile, const struct record *record);

/* NULL unless the label is a function's. */
const struct code_function *label_function(const struct profile *profile, uint32_t label);

/* A phrase. A function with aliases is "NAME or OTHER". A phase has no name here. */
const char *label_name(const struct profile *profile, uint32_t label);

void profile_free(struct profile *profile);

/* A view is some of the stacks, with two weights each. Only a comparison has an old side. */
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
