/* The marks that an app makes itself: kdebug signposts, and its log lines in the subsystem kdt. */
#ifndef KDT_DECODE_MARK_H
#define KDT_DECODE_MARK_H

#include "common/apple/os_log.h"
#include "common/schema/event.h"

/* The log's clock goes on while the phone sleeps, and the trace's does not. { 0 } is unknown. */
struct continuous_clock {
	bool known;
	uint64_t lead; /* in ticks, over the trace's clock */
};

/* Takes a record with one instant as both `ticks` and `continuousTicks`. Ignores any other. */
void continuous_clock_note(struct continuous_clock *clock, const json_t *record);

/* That time on the trace's clock, as a new value; null if it cannot be told. */
json_t *continuous_clock_ticks(const struct continuous_clock *clock, uint64_t continuous_ticks);

/* `origin` has the host's times. */
void mark_log(const struct os_log_entry *entry, const struct continuous_clock *clock,
              const json_t *origin);
void mark_signpost(const struct event *event);

/* An os_signpost event that Instruments has recorded. */
void mark_named(const char *name, uint64_t ticks, int32_t pid, uint64_t tid);

#endif
