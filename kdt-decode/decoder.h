/* A capture's payloads: trace data, which is one stream of bytes; stackshots; and samples. */
#ifndef KDT_DECODE_DECODER_H
#define KDT_DECODE_DECODER_H

#include "common/base/list.h"
#include "kdt-decode/writer.h"

enum {
	TYPE_UNKNOWN = -1
};

struct payload {
	json_t *origin; /* source, seq and times, as its record will carry them */
	int type;       /* DTX's, or TYPE_UNKNOWN */
	enum source_id source;
	const void *bytes, *aux;
	size_t size, aux_size;
};

/* A stackshot whose end is still to come. { 0 } is none. */
struct stackshot_pieces {
	struct buf bytes;
	size_t count, measured; /* the second is where the last whole item ends */
	uint64_t packed_size;
};

struct decoder {
	struct writer writer; /* first, so that a decoder serves as its context */
	struct trace trace;
	struct stackshot_pieces stackshot;
	bool lost_step; /* after a hole, bytes may come from the middle of anything */
	/* The log's clock runs on in sleep, and so leads the trace's by some ticks. */
	bool has_log_lead;
	uint64_t log_lead;

	LIST(struct raw_source) sources;
	uint64_t device_net_seq; /* of its latest line; 0 if damage may hide a later one */
};

/* A capture begins. The options in `writer` must be set. */
void decoder_start(struct decoder *decoder);

/* Some trace data is lost here. `cause` is static. */
void decoder_lose(struct decoder *decoder, const char *cause);

/* The trace ends here; a record that it leaves unfinished is rejected. Returns whether none is. */
bool decoder_end_trace(struct decoder *decoder);

/* Whether the payload, of which only the start need be there, is trace data. */
bool payload_is_trace(const struct decoder *decoder, const struct payload *payload);

/* Trace data, as it comes. `starts` says that these are the payload's first bytes. */
void payload_feed_trace(struct decoder *decoder, const struct payload *payload, bool starts);

/* A keyed archive or a plain binary plist. Returns whether it could be read. */
bool payload_decode_plist(const struct payload *payload);

/* Any whole payload. Returns whether it gave a sample, or a `rejected` record in place of one. */
bool payload_decode(struct decoder *decoder, const struct payload *payload);

/* joiner.c: a filter's handlers for any record and for a capture's end. They take a decoder. */
void joiner_take(void *context, const struct record *record);
void joiner_finish(void *context);

/* stackshot.c: returns whether it was whole. `offset` is its place, for messages. */
bool stackshot_decode(struct writer *writer, const void *bytes, size_t size, uint64_t offset);

/* Returns whether more pieces are to come. */
bool stackshot_add_piece(struct stackshot_pieces *pieces, const void *bytes, size_t size);

#endif
