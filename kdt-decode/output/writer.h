/* Writes what a trace holds as records, with a gap for every loss. */
#ifndef KDT_DECODE_WRITER_H
#define KDT_DECODE_WRITER_H

#include "common/base/map.h"
#include "common/kdebug/continuity.h"
#include "common/kdebug/trace.h"
#include "common/schema/event.h"
#include "kdt-decode/output/classes.h"

struct writer {
	const struct classes *classes; /* NULL for all */
	const struct map *names;       /* NULL for none */
	struct timebase fixed;         /* from --timebase */
	bool no_continuity;

	uint64_t last_ticks;  /* of the last record that is not thread 0's */
	const char *open_gap; /* the cause of a loss whose far side has not come yet */
	uint32_t sites;       /* written in this capture */
	bool has_clock;
	bool checks; /* the capture's chain of switches */
	struct continuity continuity;
};

/* An image that no record of dyld's tells of. */
struct mapping {
	int32_t pid; /* NO_PID for a shared cache that serves any process */
	const uint8_t
		*uuid; /* NULL for a cache that is known only to be another than the system's */
	uint64_t address, size; /* the size is 0 if unknown */
	const char *path;       /* may be NULL */
	bool is_cache;
};

/* A new `capture` record. Its id is a hash, so that a file gives the same under any name. */
json_t *file_capture(const char *kind, uint64_t hash);

/* After a `capture` record. */
void writer_begin(struct writer *writer);

/* These two are a struct trace_sink's. */
void writer_events(void *writer, const uint8_t *bytes, size_t count);
void writer_thread(void *writer, uint64_t tid, int32_t pid, const char *name);

void writer_mapping(const struct mapping *mapping);

/* One record, as writer_events() takes each. */
void writer_event(struct writer *writer, const struct event *event);

/* A record that was decoded already. */
void writer_line(struct writer *writer, const struct event_line *line);

/* A `clock`, unless the capture has one already. */
void writer_clock(struct writer *writer, const struct trace_header *header);

/* Records are lost at this place. `cause` is static. */
void writer_lose(struct writer *writer, const char *cause);

/* Before an `end` or a `window`: writes a gap that nothing has followed. */
void writer_end(struct writer *writer);

#endif
