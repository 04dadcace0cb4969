/* A message that is no trace data, as a `sample` or as a `rejected` record in its place. */
#ifndef KDT_DECODE_SAMPLE_H
#define KDT_DECODE_SAMPLE_H

#include "common/schema/catalog.h"
#include "kdt-decode/output/mark.h"

enum {
	TYPE_UNKNOWN = -1
};

struct payload {
	json_t *origin; /* source, seq and times, as its record will carry them */
	int type;       /* DTX's, or TYPE_UNKNOWN */
	enum source_id source;
	const uint8_t *bytes, *aux;
	size_t size, aux_size;
};

/* A keyed archive or a plain binary plist. Returns whether it could be read. */
bool sample_of_plist(const struct payload *payload);

/* An entry of the log relay; and after it the mark that it is, if it is one. */
void sample_of_log(const struct payload *payload, const struct continuous_clock *clock);

void sample_of_bytes(const struct payload *payload);
void sample_of_nothing(const struct payload *payload);
void payload_reject(const struct payload *payload, const char *why);

#endif
