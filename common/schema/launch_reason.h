/* Why a figure of a launch is not a candidate: each `reason`, defined once with its plain words. */
#ifndef KDT_LAUNCH_REASON_H
#define KDT_LAUNCH_REASON_H

#include <jansson.h>
#include <stdbool.h>

#define LAUNCH_REASONS(ROW) \
	ROW(NO_BEGIN, "no-begin", "its begin was not seen") \
	ROW(NO_END, "no-end", "its end was not seen") \
	ROW(NOT_OBSERVED, "not-observed", "neither end was seen") \
	ROW(ORPHAN_END, "orphan-end", "only a stray end was seen") \
	ROW(OUT_OF_ORDER, "out-of-order", "the app sent its events in an unknown order") \
	ROW(POSSIBLE_LOSS, "possible-loss", "records were lost where it matters") \
	ROW(CALLBACK_MISSING, "callback-missing", "a callback inside it was not measured") \
	ROW(REQUIRED_MISSING, "required-missing", "a required phase is missing") \
	ROW(PREWARMED, "prewarmed", "the system started the app ahead of time") \
	ROW(PAUSED, "paused", "it paused for over 5 s, and may have started in the background") \
	ROW(NO_TIMEBASE, "no-timebase", "the input has no timebase") \
	ROW(NOT_RECORDED, "not-recorded", "the capture lacks that kind of event") \
	ROW(INCOMPLETE_EVENTS, "incomplete-events", "an event that it needs is absent") \
	ROW(OLD_DYLD, "old-dyld", "dyld does not time initializers before iOS 16") \
	ROW(TOO_OLD, "too-old", "it lies too far back in the trace")

enum launch_reason {
	LAUNCH_REASON_NONE, /* absent, or of a later release; it has no name and no words */
#define ROW(symbol, name, words) LAUNCH_##symbol,
	LAUNCH_REASONS(ROW)
#undef ROW
	LAUNCH_REASON_COUNT,
};

/* Both are NULL for LAUNCH_REASON_NONE. */
const char *launch_reason_name(enum launch_reason reason);
const char *launch_reason_words(enum launch_reason reason);

/* The `reason` member of an object. */
enum launch_reason launch_reason_of(const json_t *object);

/* A total that lacks only a phase is partial, but both of its ends are exact. */
bool launch_total_is_usable(const json_t *total);

#endif
