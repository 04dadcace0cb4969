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

/* The symbol, the value of `type`, and the program that first writes it; NULL if several do. */
#define RECORD_TYPES(ROW) \
	ROW(CAPTURE, "capture", "kdt-tap") \
	ROW(CLOCK, "clock", "kdt-tap") \
	ROW(SOURCE, "source", "kdt-tap") \
	ROW(TARGET, "target", "kdt-tap") \
	ROW(RAW, "raw", "kdt-tap") \
	ROW(WINDOW, "window", "kdt-tap") \
	ROW(DROP, "drop", "kdt-tap") \
	ROW(TICK, "tick", "kdt-tap") \
	ROW(END, "end", "kdt-tap") \
	ROW(MARK, "mark", "kdt-tap") \
	ROW(DEVICE, "device", "kdt-tap") \
	ROW(APP, "app", "kdt-tap") \
	ROW(CHECK, "check", "kdt-tap") \
	ROW(KDEBUG, "kdebug", "kdt-decode") \
	ROW(THREAD, "thread", "kdt-decode") \
	ROW(GAP, "gap", "kdt-decode") \
	ROW(SAMPLE, "sample", "kdt-decode") \
	ROW(PERIOD, "period", "kdt-decode") \
	ROW(MAPPING, "mapping", "kdt-decode") \
	ROW(SITE, "site", "kdt-decode") \
	ROW(BACKTRACE, "backtrace", "kdt-decode") \
	ROW(SIGNPOST, "signpost", "kdt-decode") \
	ROW(CONTINUITY, "continuity", "kdt-decode") \
	ROW(OMITTED, "omitted", NULL) \
	ROW(REJECTED, "rejected", NULL) \
	ROW(EXTENT, "extent", NULL) \
	ROW(LAUNCH, "launch", "kdt-phases") \
	ROW(METRIC, "metric", "kdt-rate") \
	ROW(LIFE, "life", "kdt-life") \
	ROW(FRAME, "frame", "kdt-frames") \
	ROW(HANG, "hang", "kdt-frames") \
	ROW(HITCH, "hitch", "kdt-decode") \
	ROW(STACK, "stack", "kdt-stacks") \
	ROW(IMAGE, "image", "kdt-stacks") \
	ROW(SPAN, "span", "kdt-spans") \
	ROW(GATE, "gate", "kdt-stats") \
	ROW(SUMMARY, "summary", "kdt-stats") \
	ROW(COMPARISON, "comparison", "kdt-stats") \
	ROW(SERIES, "series", "kdt-stats") \
	ROW(BUDGET, "budget", "kdt-stats") \
	ROW(TREND, "trend", "kdt-stats")

enum record_type {
	RECORD_UNKNOWN, /* of a later release, or with no `type` */
#define ROW(symbol, name, writer) RECORD_##symbol,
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
const char *record_writer(enum record_type type);
enum record_type record_named(const char *name);
enum record_type record_type_of(const json_t *json);

/* Whether a filter after kdt-decode makes it. Those are the table's last rows. */
static inline bool record_is_result(enum record_type type)
{
	return type >= RECORD_EXTENT;
}

/* Whether a capture holds it, from kdt-tap or kdt-decode, and it is no sign of trouble. */
static inline bool record_is_input(enum record_type type)
{
	return type != RECORD_UNKNOWN && type != RECORD_END && type < RECORD_REJECTED;
}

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

#endif
