/* Which apps are followed, and which process of a list stands for each. */
#ifndef KDT_LIFE_FOLLOW_H
#define KDT_LIFE_FOLLOW_H

#include <jansson.h>
#include <stdbool.h>

/* All are objects, whose keys name apps: by bundle id, or else by the bundle's path. */
struct follow {
	json_t *chosen;  /* by the user, who overrules the targets. With neither, every app is
	                    followed */
	json_t *targets; /* the path or null, from the capture */
	json_t *running; /* the entry in the last good list */
	bool lists_kernel, told_ids;
};

void follow_target(struct follow *follow, const json_t *target);
bool follow_has(const struct follow *follow, const char *name);

/*
 * Adds each followed app's entry in a list, which is text for scan.h, to `found`. Returns why the
 * list cannot be trusted to hold every process, or NULL.
 */
const char *follow_list(struct follow *follow, const char *list, json_t *found);

/* Whether two entries are one run of one process. */
bool follow_same_run(const json_t *a, const json_t *b);

#endif
