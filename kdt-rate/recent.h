/* A table that forgets what has long been unused, since the device never says that a flow ended. */
#ifndef KDT_RATE_RECENT_H
#define KDT_RATE_RECENT_H

#include "common/base/map.h"

enum {
	RECENT_KEPT = 16384 /* an entry outlives the use of this many others */
};

/* { 0 } is an empty one. It owns its values, and frees them. */
struct recent {
	struct map young, old;
};

/* Also counts as a use. */
void *recent_get(struct recent *recent, uint64_t key);

void recent_put(struct recent *recent, uint64_t key, void *value);
void recent_forget(struct recent *recent, uint64_t key);
void recent_clear(struct recent *recent);

#endif
