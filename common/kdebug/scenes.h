/* Which scene was in force at each time of a trace. */
#ifndef KDT_KDEBUG_SCENES_H
#define KDT_KDEBUG_SCENES_H

#include "common/schema/capture.h"

#define KEPT_SCENES 1024

/* { 0 } has none. */
struct scene_history {
	struct scene_start {
		uint64_t ticks;
		json_t *scene; /* owned; may be NULL */
	} starts[KEPT_SCENES]; /* in order of time */
	size_t count;
};

/*
 * Takes a record that `capture` has noted. The log runs ahead of the trace, but its marks have the
 * trace's time. Any other change of scene comes just after `last_ticks`.
 */
void scene_history_note(struct scene_history *history, const struct capture *capture,
                        const struct record *record, uint64_t last_ticks);

/* Forgets the scenes from that time on, and begins this one, which may be NULL. */
void scene_history_begin(struct scene_history *history, uint64_t ticks, json_t *scene);

/*
 * The scene's fields, borrowed; NULL if there was none, or it is forgotten. Unless `until` is NULL,
 * it is lowered to the start of the next.
 */
json_t *scene_history_at(const struct scene_history *history, uint64_t ticks, uint64_t *until);

#endif
