/* The types of record, each defined once, and the records that every stage may write. */
#ifndef KDT_RECORD_H
#define KDT_RECORD_H

#include <stdbool.h>

#include "common/ndjson/format.h"
#include "common/schema/catalog.h"

enum {
	RECORD_MAX_BYTES = 16 * 1024 * 1024,
	RECORD_MAX_DEPTH = 128,
	RECORD_MAX_VALUES = 1000000,
};

/* How every `capture` record of kdt's own begins. */
#define CAPTURE_START "{\"type\":\"capture\""

/* The symbol, the value of `type`, and its role. */
#define RECORD_TYPES(ROW) \
	ROW(CAPTURE, "capture", INPUT) \
	ROW(CLOCK, "clock", INPUT) \
	ROW(SOURCE, "source", INPUT) \
	ROW(TARGET, "target", INPUT) \
	ROW(RAW, "raw", INPUT) \
	ROW(WINDOW, "window", INPUT) \
	ROW(DROP, "drop", INPUT) \
	ROW(TICK, "tick", INPUT) \
	ROW(END, "end", TROUBLE) \
	ROW(MARK, "mark", INPUT) \
	ROW(DEVICE, "device", INPUT) \
	ROW(APP, "app", INPUT) \
	ROW(CHECK, "check", INPUT) \
	ROW(KDEBUG, "kdebug", INPUT) \
	ROW(THREAD, "thread", INPUT) \
	ROW(GAP, "gap", INPUT) \
	ROW(SAMPLE, "sample", INPUT) \
	ROW(PERIOD, "period", INPUT) \
	ROW(MAPPING, "mapping", INPUT) \
	ROW(SITE, "site", INPUT) \
	ROW(BACKTRACE, "backtrace", INPUT) \
	ROW(SIGNPOST, "signpost", INPUT) \
	ROW(CONTINUITY, "continuity", INPUT) \
	ROW(OMITTED, "omitted", INPUT) \
	ROW(REJECTED, "rejected", TROUBLE) \
	ROW(EXTENT, "extent", RESULT) \
	ROW(LAUNCH, "launch", RESULT) \
	ROW(METRIC, "metric", RESULT) \
	ROW(LIFE, "life", RESULT) \
	ROW(FRAME, "frame", RESULT) \
	ROW(HANG, "hang", RESULT) \
	ROW(HITCH, "hitch", RESULT) \
	ROW(STACK, "stack", RESULT) \
	ROW(IMAGE, "image", RESULT) \
	ROW(SPAN, "span", RESULT) \
	ROW(GATE, "gate", RESULT) \
	ROW(SUMMARY, "summary", RESULT) \
	ROW(COMPARISON, "comparison", RESULT) \
	ROW(SERIES, "series", RESULT) \
	ROW(BUDGET, "budget", RESULT) \
	ROW(TREND, "trend", RESULT)

enum record_type {
	RECORD_UNKNOWN, /* of a later release, or with no `type` */
#define ROW(symbol, name, role) RECORD_##symbol,
	RECORD_TYPES(ROW)
#undef ROW
	RECORD_TYPE_COUNT,
};

/* A record as it was read. Borrowed: valid during the callback, unless `json` is incref'd. */
struct record {
	json_t *json; /* NULL for a result that was wanted as text alone */
	enum record_type type;
	enum source_id source; /* its `source` field */
	const char *text;      /* one line of JSON with `type` first, without its line end */
	size_t size;
	const char *data; /* a raw record's base64, which is not in `json`; or NULL */
	size_t data_size;
	const char *value; /* a long sample's `value` or a stack's `frames`, if not in `json` */
};

const char *record_name(enum record_type type);
enum record_type record_named(const char *name);
enum record_type record_type_of(const json_t *json);

/* Whether a filter after kdt-decode makes it. */
bool record_is_result(enum record_type type);

/* Whether a capture holds it, from kdt-tap or kdt-decode, and it is no sign of trouble. */
bool record_is_input(enum record_type type);

/* Looks the type and the source up. It borrows its arguments. */
struct record record_of(json_t *json, const char *text, size_t size);

/* A new reference to its `json`, which is built now if need be. */
json_t *record_build(const struct record *record);

/* Its line as text for scan.h, which may lie in `scratch`. */
const char *record_scan(const struct record *record, struct buf *scratch);

/* Whether it is the `end` of a capture that failed or is truncated. */
bool record_breaks_capture(const struct record *record);

/* Whether it is the `end` of input that a signal cut short. */
bool record_is_interruption(const struct record *record);

/* Whether it is a `rejected` that stands for input of which nothing could be read. */
bool record_is_damage(const struct record *record);

/* A sample's value or a stack's frames as text for scan.h, perhaps in `scratch`; else "null". */
const char *record_value_text(const struct record *record, struct buf *scratch);

/* Writes a record on, unchanged. */
void record_pass(const struct record *record);

/* A `rejected` record. `source` may be NULL; `raw` is stolen, and may be NULL. */
json_t *record_rejected(const char *source, const char *reason, json_t *raw);

/* The `rejected` for damaged input, with the start of its text if that is not NULL. */
json_t *record_damage(const char *reason, const char *text, size_t size);

/* A `gap` record; an end that is unknown is 0, and becomes null. */
json_t *record_gap(const char *cause, uint64_t from_ticks, uint64_t to_ticks);

/* An `end` record for a capture that the tap did not end itself. */
json_t *record_end(const char *reason);

/* How far a result's value can be trusted. */
enum quality {
	QUALITY_MISSING,
	QUALITY_NOT_APPLICABLE,
	QUALITY_PARTIAL,
	QUALITY_CANDIDATE,
	QUALITY_HOST_WINDOW, /* a candidate whose window was timed by the host */
	QUALITY_SAMPLED,
	QUALITY_WARMUP,
	QUALITY_INVALID_WINDOW,
	QUALITY_SOURCE_SENTINEL,
	QUALITY_UNSUPPORTED_SCHEMA,
	QUALITY_UNKNOWN, /* absent, or of a later release; it has no name */
};

const char *quality_name(enum quality quality);

/* `name` may be NULL. */
enum quality quality_named(const char *name);

/* The `quality` member of an object. */
enum quality quality_of(const json_t *object);

#endif
