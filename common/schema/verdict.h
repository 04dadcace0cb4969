/* The verdicts of kdt-stats and their reasons, each defined once. */
#ifndef KDT_VERDICT_H
#define KDT_VERDICT_H

#include <stdint.h>

#include "common/base/status.h"
#include "common/schema/record.h"

enum verdict {
	VERDICT_PASS,
	VERDICT_INCONCLUSIVE,
	VERDICT_REGRESSION,
	VERDICT_UNKNOWN, /* absent, or of a later release; it has no name */
};

/* The symbol, the value of `reason`, its plain words, and the next step where none fits better. */
#define VERDICT_REASONS(ROW) \
	ROW(NO_RUNS, "no-runs", "there is no run to judge", \
	    "record the new build, or choose the apps with --app") \
	ROW(NO_BASELINE, "no-baseline", "there is nothing to compare with", \
	    "record the old build in the same way, or choose the apps with --app") \
	ROW(TOO_FEW_RUNS, "too-few-runs", "too few runs are usable", "make more runs") \
	ROW(WIDE_INTERVAL, "wide-interval", "the runs vary too much to tell", "make more runs") \
	ROW(UNEQUAL_LOSS, "unequal-loss", "one side lost many more runs than the other", \
	    "reduce the loss with a lighter preset or a larger buffer, as more runs will not " \
	    "help") \
	ROW(FAILED_RUNS, "failed-runs", "some launches hung or crashed", \
	    "find out why in the phone's crash reports") \
	ROW(SLOW_TAIL, "slow-tail", "some new runs are far worse than the old ones", \
	    "look at the slowest runs") \
	ROW(NOT_MEASURED, "not-measured", "nothing of that name was measured", \
	    "check the name, and that its source was recorded") \
	ROW(LOW_COVERAGE, "low-coverage", "too little of the capture was measured", \
	    "record again, with the app running and in front throughout") \
	ROW(BROKEN_CAPTURE, "broken-capture", "a capture failed or was cut short", \
	    "record again into the same file") \
	ROW(INTERRUPTED, "interrupted", "a signal cut the input short", \
	    "run it again, to its end") \
	ROW(DAMAGED_INPUT, "damaged-input", "some of the input was damaged", \
	    "use a sound copy, or record into a new file") \
	ROW(APP_DIED, "app-died", "the app crashed or was killed", \
	    "find out why in the phone's crash reports") \
	ROW(UNKNOWN_EXIT, "unknown-exit", "the app ended, and the cause is not known", \
	    "look for a crash report; kdt-life gives the cause if the source log is recorded") \
	ROW(UNLIKE_SIDES, "unlike-sides", "more than the build differs", \
	    "measure in like conditions, or accept the difference with --allow") \
	ROW(NO_STEADY_SLOPE, "no-steady-slope", "parts of the capture disagree about the growth", \
	    "record for longer") \
	ROW(UNCONFIRMED, "unconfirmed", "the latest point is far worse than those before it", \
	    "measure one more point") \
	ROW(TOO_FEW_POINTS, "too-few-points", "there are too few points to find a change", \
	    "add points, or compare two of them")

enum verdict_reason {
	VERDICT_REASON_NONE, /* absent, or of a later release; it has no name and no words */
#define ROW(symbol, ...) VERDICT_REASON_##symbol,
	VERDICT_REASONS(ROW)
#undef ROW
	VERDICT_REASON_COUNT,
};

const char *verdict_name(enum verdict verdict);
const char *verdict_reason_name(enum verdict_reason reason);
const char *verdict_reason_words(enum verdict_reason reason);
const char *verdict_reason_next(enum verdict_reason reason);

/* A regression is worse than no answer, and that is worse than a pass. */
bool verdict_is_worse(enum verdict verdict, enum verdict than);

/* The `verdict` and the `reason` of an object. */
enum verdict verdict_of(const json_t *object);
enum verdict_reason verdict_reason_of(const json_t *object);

/* The verdicts of a stream. { 0 } has seen none. */
struct verdict_tally {
	size_t counts[VERDICT_UNKNOWN + 1];
	size_t awaited;         /* `gate` records whose first verdict has not come */
	uint64_t number, count; /* the latest verdictNumber, and its verdictCount */
	bool has_hole;
};

/* Takes any record. */
void verdict_tally_note(struct verdict_tally *tally, const struct record *record);

/* Whether a verdict that kdt-stats announced or wrote is absent. */
bool verdict_tally_lost(const struct verdict_tally *tally);

/* The status that kdt-stats gave for the same verdicts. One that is lost may have been any. */
enum status verdict_tally_status(const struct verdict_tally *tally);

#endif
