/* Which apps are followed, and which process of a list stands for each. */
#ifndef KDT_LIFE_FOLLOW_H
#define KDT_LIFE_FOLLOW_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/buf.h"

/* { 0 } is ready for the first entry, and serves for the next. */
struct process {
	const char *text; /* the whole entry, for scan_build */
	bool has_pid;
	int64_t pid;
	const char *id, *executable; /* NULL unless the entry has them */
	enum {
		MARK_NONE,
		MARK_APP,
		MARK_NO_APP
	} mark; /* isApplication */
	struct buf id_text, executable_text, scratch;
};

/* Steps over the entry at *at, which is text for scan.h. */
void process_read(struct process *process, const char **at);

void process_free(struct process *process);

/* { 0 } follows every app. */
struct follow {
	json_t *chosen;  /* the user's bundle ids and bundle paths, as keys */
	json_t *targets; /* bundle id to path or null, from the capture */
};

/* Follows this bundle id, or this bundle path if it starts with a slash, and no target. */
void follow_choose(struct follow *follow, const char *app);

void follow_target(struct follow *follow, const json_t *target);

/* Whether an app that follow_process has named is still followed. */
bool follow_has(const struct follow *follow, const char *name);

/*
 * Adds the process to `found` if it is a followed app: the app's name, which is its bundle id or
 * else its path, to its entry. Where an app has several, the one in `running` stays.
 */
void follow_process(const struct follow *follow, json_t *found, const json_t *running,
                    const struct process *process);

/* Whether two entries are one run of one process. */
bool follow_same_run(const json_t *a, const json_t *b);

/* A chosen bundle id that a list with no ids cannot match, for want of a path; or NULL. */
const char *follow_pathless(const struct follow *follow);

#endif
