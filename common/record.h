/* The one record writer. */
#ifndef KDT_RECORD_H
#define KDT_RECORD_H

#include <jansson.h>
#include <stdint.h>

#include "common/buf.h"

/* A record as it was read. Borrowed: valid during the callback, unless `json` is incref'd. */
struct record {
	json_t *json;
	const char *type; /* "" if it has none */
	const char *text; /* one line of JSON with `type` first, without its line end */
	size_t size;
	const char *data; /* a raw record's base64, which is not in `json`; or NULL */
	size_t data_size;
};

/*
 * Adds compact JSON: an object's `type` first if it is at the top, and each real in the fewest
 * digits that read back as the same number. NULL is null.
 */
void record_format(struct buf *to, const json_t *value);

/* Writes the object as one line of stdout, and releases it. */
void record_emit(json_t *stolen);

/* Writes a record on, unchanged. */
void record_pass(const struct record *record);

/* A `rejected` record. `source` may be NULL; `raw` is stolen, and may be NULL. */
json_t *record_rejected(const char *source, const char *reason, json_t *raw);

/* A `gap` record; an end that is unknown is 0, and becomes null. */
json_t *record_gap(const char *cause, uint64_t from_ticks, uint64_t to_ticks);

/* An `end` record for a capture that the tap did not end itself. */
json_t *record_end(const char *reason);

/* A number; from 2^53 up a decimal string, which jq cannot round. */
json_t *record_u64(uint64_t value);

/* A number rounded to that many decimal places; null if it is not finite. */
json_t *record_rounded(double value, int places);

/* A string, or null for NULL. */
json_t *record_text(const char *text);

#endif
