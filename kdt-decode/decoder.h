/* A capture's payloads: trace data, which is one stream of bytes; stackshots; and samples. */
#ifndef KDT_DECODE_DECODER_H
#define KDT_DECODE_DECODER_H

#include "common/schema/catalog.h"
#include "kdt-decode/output/writer.h"
#include "kdt-decode/stackshot.h"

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

struct decoder {
	struct writer writer; /* first, so that a decoder serves as its context */
	struct trace trace;
	struct continuous_clock continuous;
	bool lost_step; /* after a hole, bytes may come from the middle of anything */
	struct {
		struct buf bytes; /* empty unless its end is still to come */
		struct stackshot_extent extent;
		size_t pieces;
	} stackshot;
};

/* A capture begins. The options in `writer` must be set. */
void decoder_start(struct decoder *decoder);

/* Returns whether it was whole. `offset` is its place, for messages. */
bool decoder_stackshot(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t offset);

/* Some trace data is lost here. `cause` is static. */
void decoder_lose(struct decoder *decoder, const char *cause);

/* The trace ends here; a record that it leaves unfinished is rejected. Returns whether none is. */
bool decoder_end_trace(struct decoder *decoder);

/* Whether the payload, of which only the start need be there, is trace data. */
bool payload_is_trace(const struct decoder *decoder, const struct payload *payload);

/* Trace data, as it comes. `starts` says that these are the payload's first bytes. */
void payload_feed_trace(struct decoder *decoder, const struct payload *payload, bool starts);

/* Any whole payload. Returns whether it gave a sample, or a `rejected` record in place of one. */
bool payload_decode(struct decoder *decoder, const struct payload *payload);

#endif
