/* When the app that a capture follows ran, was in front and exited: from `target` and proclist. */
#ifndef KDT_PRESENCE_H
#define KDT_PRESENCE_H

#include "common/schema/record.h"

enum {
	PRESENCE_CHANGES = 32, /* remembered, for metrics that are written late */
	PRESENCE_KILLS = 64,
};

/* { 0 } follows no app. */
struct presence {
	json_t *target; /* the latest */
	bool has_lists; /* so whether it is in front is known */
	struct presence_change {
		double mono;
		const struct app_state *state;
	} changes[PRESENCE_CHANGES];
	size_t change_count;
	int32_t kills[PRESENCE_KILLS]; /* the latest pids that the tap has ended */
	size_t kill_count;
	uint64_t exits, exits_told; /* the tap's kills aside */
};

/* Take a `target` of that `capture` record, and a sample of proclist, at the host time `mono`. */
void presence_target(struct presence *presence, const json_t *capture, json_t *target, double mono);
void presence_list(struct presence *presence, const char *list, double mono);

/* Whether the tap ended that process. Captures with no `asked` do not say, so in those it may have.
 */
bool presence_killed(const struct presence *presence, const json_t *capture, int32_t pid);

/* By the latest list of processes. */
bool presence_is_in_front(const struct presence *presence);

/* Adds `follows` and `appExits` to a result, and `appState` to a metric. Nothing with no app. */
void presence_stamp(struct presence *presence, json_t *result);

#endif
