/* The `stack` records of the whole input, added up in one call tree. */
#ifndef KDT_REPORT_PROFILE_H
#define KDT_REPORT_PROFILE_H

#include <jansson.h>
#include <stdbool.h>

#include "common/base/map.h"
#include "common/base/spool.h"
#include "common/schema/record.h"
#include "extras/kdt-report/profile/tree.h"

/* The functions and source lines of a profile, each with a number. */
/* A marker, such as a phase or "[no stack]", is a function with a name alone. */
struct function {
	char *name;
	char *image, *file; /* NULL if unknown */
	uint32_t number;
};

struct location {
	const struct function *function;
	uint32_t line; /* 0 if unknown */
	uint32_t number;
};

/* { 0 } has none. Texts are as phrases have them. */
struct symbols {
	struct function **functions;
	struct location **locations;
	size_t function_count, function_capacity, location_count, location_capacity;
	struct map by_name, by_line;
};

/* The name of one of a stack's `frames`, not yet made visible. */
const char *symbols_frame_name(const json_t *frame);

/* The location of one of a stack's `frames`. Unless it `may_add`, NULL for a new one. */
const struct location *symbols_frame(struct symbols *symbols, const json_t *frame, bool may_add);
const struct location *symbols_marker(struct symbols *symbols, const char *name);

void symbols_free(struct symbols *symbols);

/* Past this, the inner frames of a stack that is new become one marker. Totals stay whole. */
#define MAX_NODES 500000

#define NO_STACK "[no stack]"

/* The weights of the tree's nodes. */
enum {
	WEIGHT_SAMPLES,
	WEIGHT_MS,
};

enum thread_state {
	STATE_RUNNING,
	STATE_BLOCKED,
	STATE_UNTIMED, /* the stack has no time */
};

enum thread_role {
	ROLE_MAIN,
	ROLE_OTHER,
	ROLE_UNKNOWN,
	ROLE_COUNT,
};
extern const char *const role_names[ROLE_COUNT];

/* What a profile is of: one group of launches, its warm-ups, or what lies outside launches. */
struct subject {
	char *name;
	json_t *labels;
	bool in_launch, warmup;
	size_t launches, lossy, failed; /* of those that have stacks */
	double samples, stackless, untimed;
	bool timed; /* it has time enough to be shown in ms; else in samples */
};

/* All that tells stacks apart, but for their frames. */
struct context {
	struct subject *subject;
	const struct function *process;
	size_t phase; /* PHASE_COUNT for none */
	enum thread_role role;
	enum thread_state state;
};

/* { 0 } is an empty one. */
struct profile {
	struct symbols symbols;
	struct tree
		tree; /* a label is a context just below the root, and a location further down */
	struct context *contexts;
	struct subject **subjects;
	size_t context_count, context_capacity, subject_count, subject_capacity;
	struct map context_nodes, subjects_by_name, launches;
	bool overflowed;
	bool gated; /* kdt-stats has passed a baseline's stacks on, without their launches */
	bool keeps_launches; /* set this for profile_add_side */
	struct spool by_launch;
};

/* Takes any result. A launch comes before its stacks, and says whose they are. */
void profile_add(struct profile *profile, const struct record *record);

/*
 * For a side of a comparison: adds each node's ms in its `launches` to `ms`, and the samples to
 * `side`. Returns how many of those launches had stacks in the input.
 */
size_t profile_add_side(struct profile *profile, const json_t *launches, double *ms,
                        struct subject *side);

/* Whether it has launches of more than one group, warm-ups aside. */
bool profile_has_groups(const struct profile *profile);

/* The phase's key, or a marker for time in none. */
const char *context_phase(const struct context *context);

void profile_free(struct profile *profile);

#endif
