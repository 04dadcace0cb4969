/* Which apps are followed, and which process of a list stands for each. */
#ifndef KDT_LIFE_FOLLOW_H
#define KDT_LIFE_FOLLOW_H

#include <jansson.h>
#include <stdbool.h>

/* { 0 } follows every app. */
struct follow {
	json_t *chosen;  /* the user's bundle ids and bundle paths, as keys */
	json_t *targets; /* bundle id to path or null, from the capture */
};

/* Follows this bundle id, or this bundle path if it starts with a slash, and no target. */
void follow_choose(struct follow *follow, const char *app);

void follow_target(struct follow *follow, const json_t *target);

/* Whether an app that follow_poll has named is still followed. */
bool follow_has(const struct follow *follow, const char *name);

/*
 * A new object with the followed apps of a process list: each one's name, which is its bundle id
 * or else its path, to its entry. Where an app has several, the one in `running` stays.
 */
json_t *follow_poll(const struct follow *follow, const json_t *list, const json_t *running);

/* Whether two entries are one run of one process. */
bool follow_same_run(const json_t *a, const json_t *b);

/* A chosen bundle id that nothing in this list could match, for want of ids and a path; or NULL. */
const char *follow_unmatchable(const struct follow *follow, const json_t *list);

#endif
