/* A `launch` record, read back into ticks: which phase was running at any time. */
#ifndef KDT_STACKS_LAUNCH_H
#define KDT_STACKS_LAUNCH_H

#include "common/kdebug/loss.h"
#include "common/schema/capture.h"
#include "common/schema/phase.h"

enum {
	LAUNCH_MAX_PIECES = 256 /* time in further ones has no phase */
};

struct launch_times {
	int32_t pid;
	uint64_t main_tid; /* 0 if unknown */
	struct interval ticks;
	struct phase_piece {
		struct interval ticks;
		enum phase phase;
	} pieces[LAUNCH_MAX_PIECES];
	size_t count;
};

/* Where a moment belongs, and until when that stays so. */
struct launch_position {
	bool in_launch;
	enum phase phase; /* PHASE_COUNT for none */
	uint64_t until;
	/* launch_position leaves these two 0. */
	json_t *scene;
	bool in_hang;
};

/* A time in ms, as ticks. False if it is none. */
bool field_ticks(const json_t *object, const char *key, struct timebase timebase, uint64_t *ticks);

/* False if it has no pid or no start. One that never drew a frame lasts until `now`. */
bool launch_read(struct launch_times *launch, const json_t *record, struct timebase timebase,
                 uint64_t now);

/* `launch` may be NULL. A phase includes its start and not its end. */
struct launch_position launch_position(const struct launch_times *launch, uint64_t ticks);

#endif
