/* The nine launch phases, in order, and why a figure of a launch may be no candidate. */
#ifndef KDT_PHASE_H
#define KDT_PHASE_H

#include <jansson.h>
#include <stdbool.h>

enum phase {
	PHASE_SYSTEM_INTERFACE,
	PHASE_STATIC_RUNTIME,
	PHASE_UIKIT_INIT,
	PHASE_SCENE_CREATION,
	PHASE_WILL_FINISH,
	PHASE_DID_FINISH,
	PHASE_SCENE_CONNECT,
	PHASE_SCENE_FOREGROUND,
	PHASE_INITIAL_FRAME,
	PHASE_COUNT,
};

/* A list in a launch's `why` that is this long may have been cut, and blame must know that. */
enum {
	WHY_MAX_ITEMS = 10
};

enum framework {
	FRAMEWORK_NONE,
	FRAMEWORK_UIKIT,
	FRAMEWORK_APPKIT,
};

/* The value of a launch's `framework`; NULL for none. */
const char *framework_name(enum framework framework);

struct phase_info {
	const char *key, *name;
	const char *appkit_name; /* NULL if a Mac app has no such phase */
	bool required;
	bool is_callback; /* the app's own code, which runs within scene creation */
};
extern const struct phase_info phase_info[PHASE_COUNT];

/* Instruments' name for it under a `framework`, which may be NULL. */
const char *phase_name(enum phase phase, const char *framework);

/*
 * The phase that a `period` of that name is, such as "Launching - UIKit Initialization";
 * PHASE_COUNT if none. Sets *framework, if that is not NULL, where the name tells it.
 */
enum phase phase_of_period(const char *name, enum framework *framework);

/* The phase with that key, which may be NULL; PHASE_COUNT if there is none. */
enum phase phase_of_key(const char *key);

/* The same for a member of an object. */
enum phase phase_in(const json_t *object, const char *member);

/* The symbol, the value of `reason`, and its plain words. */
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
