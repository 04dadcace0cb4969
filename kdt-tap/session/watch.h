/* Reads the trace as it passes, to know that it is alive and when a launch is complete. No I/O. */
#ifndef KDT_TAP_WATCH_H
#define KDT_TAP_WATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/schema/event.h"

struct watch;

/* Is shown the trace too. */
struct watch_observer {
	void *context;
	void (*restart)(void *context); /* tracing has started anew */
	void (*event)(void *context, const struct event *event, bool in_window);
};

/* Unless it `sees_launches` it only counts, which costs less. `until` names a mark, or is NULL. */
struct watch *watch_new(bool sees_launches, const char *until);
void watch_free(struct watch *watch);

void watch_observe(struct watch *watch, struct watch_observer observer);

/* Takes one whole payload of the CoreProfile tap that is not a keyed archive. */
void watch_feed(struct watch *watch, const uint8_t *bytes, size_t size);

/* The tap has said that the payloads before were a stackshot. */
void watch_end_stackshot(struct watch *watch);

/* Takes a mark that came by another way: from that process, or with pid 0 from the host. */
void watch_named_mark(struct watch *watch, const char *name, int32_t pid);

/* Starts a window. Records older than `ticks` (0 if unknown) are no part of it. */
void watch_open(struct watch *watch, uint64_t ticks);

struct watch_counts {
	uint64_t records;  /* since watch_open, or since watch_new before any window */
	uint64_t switches; /* since watch_new */
	uint64_t thermal;  /* records of the thermal state, since tracing last started */
};

struct watch_counts watch_counts(const struct watch *watch);

/* Whether the thread is that process's, and not the xpcproxy's that started it. */
bool watch_owns(struct watch *watch, int32_t pid, uint64_t tid);

/* Whether that process has drawn its first frame in the window. */
bool watch_first_frame(struct watch *watch, int32_t pid);

/* Whether the mark `until` has come in the window, from it or from the host; true without one. */
bool watch_until_reached(struct watch *watch, int32_t pid);

/* How often it sent one kind of boundary in the window; see common/kdebug/boundary.h. */
unsigned watch_boundary_count(struct watch *watch, int32_t pid, int boundary);

#endif
