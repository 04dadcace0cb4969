/* The `metric` record, and the `extent` that tells how long its capture went on. */
#ifndef KDT_METRIC_H
#define KDT_METRIC_H

#include "common/schema/capture.h"

/* Why a metric has no value: the symbol, the `reason`, its quality and its plain words. */
#define METRIC_REASONS(ROW) \
	ROW(FIRST_ROW, "first-row", WARMUP, "there is no earlier row to measure from") \
	ROW(FIRST_SAMPLE, "first-sample", WARMUP, "the first sample covers no known time") \
	ROW(CLOCK_CHANGED, "clock-changed", WARMUP, "the row before was timed by another clock") \
	ROW(NO_EARLIER_COUNT, "no-earlier-count", WARMUP, "the row before had no count") \
	ROW(HISTORY, "history", WARMUP, "this is traffic from before the capture") \
	ROW(STOOD_STILL, "time-did-not-advance", INVALID_WINDOW, "the source's clock stood still") \
	ROW(CLOCK_STEP, "clock-step", INVALID_WINDOW, "the phone's wall clock was set") \
	ROW(UNKNOWN_EXIT, "unknown-exit", MISSING, "the app exited, and the cause is not known") \
	ROW(NO_TIME, "no-time", MISSING, "the row has no time") \
	ROW(NO_TIMEBASE, "no-timebase", MISSING, "the length of a tick is not known") \
	ROW(NO_PAGE_SIZE, "no-page-size", MISSING, "the size of a page is not known") \
	ROW(NOT_REPORTED, "not-reported", MISSING, "the phone left it out") \
	ROW(UNKNOWN_UNIT, "unknown-unit", MISSING, "its unit is in doubt on this version of iOS") \
	ROW(UNREAD_REPLY, "unread-reply", MISSING, \
	    "a reply that could not be read had part of it") \
	ROW(DROP, "drop", MISSING, "samples were lost") \
	ROW(UNFINISHED_SLOT, "unfinished-slot", MISSING, "the source ended within this second") \
	ROW(NO_UPDATE, "no-update", MISSING, "flows were announced and never counted") \
	ROW(UNKNOWN_FLOW, "unknown-flow", MISSING, "a flow may have been kdt's own") \
	ROW(GAP, "gap", MISSING, "trace records were lost") \
	ROW(NOT_IN_FRONT, "not-in-front", MISSING, "the app that was drawing left the screen") \
	ROW(NO_RUN_LOOP, "no-run-loop", MISSING, \
	    "the trace does not show the app's main run loop") \
	ROW(ODD_TIME, "odd-time", MISSING, "the times of two frames do not fit together") \
	ROW(UNTIMED_FRAME, "untimed-frame", MISSING, "the frame has no known start or end") \
	ROW(NO_EARLIER_FRAMES, "no-earlier-frames", WARMUP, \
	    "too few frames came before a long one") \
	ROW(IDLE, "idle", NOT_APPLICABLE, "the screen was still") \
	ROW(EXTERNAL_POWER, "external-power", NOT_APPLICABLE, "the phone was on external power") \
	ROW(BAD_DELTA, "delta-out-of-range", SOURCE_SENTINEL, "the phone sent no real delta") \
	ROW(BAD_COUNT, "count-out-of-range", SOURCE_SENTINEL, "the phone sent no real count") \
	ROW(BAD_GAUGE, "gauge-out-of-range", SOURCE_SENTINEL, "the phone sent no real reading") \
	ROW(COUNTER_FELL, "counter-fell", SOURCE_SENTINEL, "a counter that only grows has fallen")

enum metric_reason {
#define ROW(symbol, name, quality, words) METRIC_##symbol,
	METRIC_REASONS(ROW)
#undef ROW
};

const char *metric_reason_name(enum metric_reason reason);
enum quality metric_reason_quality(enum metric_reason reason);

/* NULL for a reason that is not known. `name` may be NULL. */
const char *metric_reason_words(const char *name);

struct metric {
	const char *name;  /* of its row in the catalog */
	const char *field; /* the source's name for what it is made from */
	bool experimental; /* no real bytes have confirmed that */
};

/* A reading has a value or a reason, never both. */
struct reading {
	enum quality quality;
	const char *reason;
	double value;
};

static inline struct reading reading_of(double value)
{
	return (struct reading){ QUALITY_CANDIDATE, NULL, value };
}

static inline struct reading reading_none(enum metric_reason reason)
{
	return (struct reading){ metric_reason_quality(reason), metric_reason_name(reason), 0 };
}

/* The fields that every metric has. The caller adds the evidence, and the host's times. */
json_t *metric_new(const struct metric *metric, enum source_id source, const char *scope,
                   const char *formula, struct reading reading);

/* Writes it with the capture's stamp and the scene in force, and releases it. */
void metric_emit(struct capture *capture, json_t *stolen);

/* The same for a metric that is written late: `scene` is what capture_scene gave at its time. */
void metric_emit_in(struct capture *capture, json_t *scene, json_t *stolen);

/* Says that one of the filter's sources was asked for, so that to give no metric is silence too. */
static inline void metric_expect(struct capture *capture)
{
	capture->has_metric = true;
}

/* A longer silence at the end gives an `extent`, from which a budget learns of it. */
#define MAX_SILENT_SECONDS 5

/* For the end of a capture: writes `extent` after early silence, a late exit or a break. */
void metric_finish(struct capture *capture);

#endif
