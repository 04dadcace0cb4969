/* What cannot be decoded is reported, and stays in the stream as a `rejected` record. */
#ifndef KDT_DECODE_REJECT_H
#define KDT_DECODE_REJECT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* `origin` has the source, the seq and the times. It and `raw` are stolen. */
void reject(json_t *origin, const char *reason, json_t *raw);

/* The same for trace data, at an offset of its stream. */
void reject_at(uint64_t offset, const char *why, json_t *raw);

/* {"base64":S}; of very many bytes, the first of them and their `size`. */
json_t *raw_bytes(const void *bytes, size_t size);

/* While it is set, a rejection has no message and no exit status: its cause has been told. */
extern bool reject_quietly;

#endif
