/* Where the main thread's time went in each launch, from `why` and from stacks. */
#ifndef KDT_STATS_PROFILE_H
#define KDT_STATS_PROFILE_H

#include <stdbool.h>

#include "common/base/map.h"
#include "common/engine/intern.h"
#include "common/schema/phase.h"

enum {
	PROFILE_MAX_SITES = 200000,
	PROFILE_MAX_NODES = 2000000,
};

/* The first four are the lists of `why`. */
enum blame_kind {
	BLAME_INITIALIZER,
	BLAME_LOAD,
	BLAME_DLOPEN,
	BLAME_WAIT,
	BLAME_FUNCTION,
	BLAME_LISTS = BLAME_FUNCTION,
};

/* A line of a function, or an item of `why`, with nothing in it that differs by load address. */
struct site {
	uint32_t name, image, file, woken_by; /* in `texts`; 0 if unknown */
	uint32_t uuid; /* likewise; set if the name holds only in that build */
	uint32_t line;
	uint32_t index;
};

/* A site in the call tree. */
struct node {
	const struct node *caller;
	const struct site *site;
};

/* Time in one stack, or in one item of `why`, whose node has no caller. */
struct cost {
	const struct node *node;
	double ms;
	uint8_t kind;
	uint8_t phase; /* PHASE_COUNT if it is in none */
	bool sampled;
};

struct profile {
	json_t *launch; /* its captureId and startTicks */
	struct cost *costs;
	size_t count, capacity;
	/* NaN if the list is unknown; else what an item that is not listed may have taken. */
	double unlisted_ms[BLAME_LISTS];
	double with_stack_ms, without_stack_ms;
	bool lacks_stacks; /* some were lost, or past a limit */
	bool has_any_stack, closed;
};

/* { 0 } has none. */
struct profiles {
	struct profile **all;
	size_t count, capacity;
	struct map by_launch, sites, nodes, seen;
	struct intern texts;
	bool overflowed;
};

/* Begins the profile of a run. It takes the stacks of that launch from now on. */
struct profile *profiles_add_launch(struct profiles *profiles, const json_t *launch, bool baseline);

/* For a launch that is no run. If it came before with stacks, those that follow are copies. */
void profiles_skip_launch(struct profiles *profiles, const json_t *launch, bool baseline);

/* Returns whether the stack belongs to a run that has no gap. */
bool profiles_add_stack(struct profiles *profiles, const json_t *stack, bool baseline);
void profiles_free(struct profiles *profiles);

/* Whether its stacks show the launch's time, so that a function with none took none. */
bool profile_has_stacks(const struct profile *profile);

#endif
