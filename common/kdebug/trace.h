/* kdebug files of version 1, 2 and 3, and bare records, as a stream cut anywhere. No I/O. */
#ifndef KDT_TRACE_H
#define KDT_TRACE_H

#include "common/base/buf.h"
#include "common/schema/capture.h"

struct trace_header {
	struct timebase timebase;
	uint64_t ticks, unix_micros; /* one instant; 0 where unknown */
};

/* Every callback but `events` may be NULL. */
struct trace_sink {
	void *context;
	void (*events)(void *context, const uint8_t *bytes, size_t count);
	void (*header)(void *context, const struct trace_header *header);
	void (*thread)(void *context, uint64_t tid, int32_t pid, const char *name);
	void (*stackshot)(void *context, const uint8_t *bytes, size_t size, uint64_t offset);
	/* Records were lost at that offset of the stream. */
	void (*fault)(void *context, const char *why, uint64_t offset);
};

enum trace_part {
	TRACE_RECORDS,
	TRACE_MAGIC,
	TRACE_HEADER_V1,
	TRACE_HEADER_V2,
	TRACE_HEADER_V3,
	TRACE_THREADS,
	TRACE_CPU_MAP,
	TRACE_CHUNK_HEAD,
	TRACE_STACKSHOT,
	TRACE_UNREADABLE,
};

/* With only `sink` set, it reads bare records. */
struct trace {
	struct trace_sink sink;
	enum trace_part part;
	int version;
	uint64_t offset;   /* of the next item; `carry` holds its first bytes */
	uint64_t skip;     /* bytes to pass over before it */
	uint64_t part_end; /* of a thread map, or of a chunk's payload */
	struct buf carry;
};

/* What comes next is a file's header, or else bare records. Any unfinished item is dropped. */
void trace_restart(struct trace *trace, bool header);
void trace_feed(struct trace *trace, const uint8_t *bytes, size_t size);

/* Whether the stream may end here. */
bool trace_whole(const struct trace *trace);
void trace_free(struct trace *trace);

/* Whether the bytes make sense as whole records, none of them older than `ticks`. */
bool trace_plausible(const uint8_t *bytes, size_t size, uint64_t ticks);

enum tap_payload {
	TAP_RECORDS,
	TAP_HEADER,
	TAP_STACKSHOT,
	TAP_ARCHIVE,
};

/* What a payload of the CoreProfile tap holds, by its start. */
enum tap_payload trace_payload_kind(const uint8_t *bytes, size_t size);

#endif
