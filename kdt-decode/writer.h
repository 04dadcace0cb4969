/* Writes what a trace holds as records, with a gap for every loss. */
#ifndef KDT_DECODE_WRITER_H
#define KDT_DECODE_WRITER_H

#include "common/base/map.h"
#include "common/kdebug/loss.h"
#include "common/kdebug/threads.h"
#include "common/kdebug/trace.h"

/* Writes a record with the fields that json_pack() makes of the other arguments. */
void emit(enum record_type type, const char *format, ...);

/* null for NO_PID. */
json_t *pid_json(int32_t pid);

/* {"base64":S}; of very many bytes, the first of them and their `size`. */
json_t *raw_bytes(const void *bytes, size_t size);

/*
 * Reports what cannot be decoded, and keeps it in the stream as a `rejected` record. `origin` has
 * the source, the seq and the times. It and `raw` are stolen, and may be NULL.
 */
void reject(json_t *origin, json_t *raw, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same for trace data, at an offset of its stream. */
void reject_at(uint64_t offset, json_t *raw, const char *why);

/* Ends the capture of a file as truncated, once the cause has been told. */
void reject_rest(void);

/* While it is set, a rejection has no message and no exit status: its cause has been told. */
extern bool reject_quietly;

/* A new `capture` record. Its id is a hash, so that a file gives the same under any name. */
json_t *file_capture(const char *kind, uint64_t hash);

/* A new `mark` that the app has made itself. `ticks` is stolen. */
json_t *app_mark(const char *name, json_t *ticks, int32_t pid, uint64_t tid, const char *from);

/* An image that no record of dyld's tells of. */
struct mapping {
	int32_t pid;            /* NO_PID for a shared cache that serves any process */
	const uint8_t *uuid;    /* NULL for a cache known only to be another than the system's */
	uint64_t address, size; /* the size is 0 if unknown */
	const char *path;       /* may be NULL */
	bool is_cache;
};

void write_mapping(const struct mapping *mapping);

/* As a struct trace_sink's. The context is a writer or NULL, and `name` may be NULL or empty. */
void write_thread(void *context, uint64_t tid, int32_t pid, const char *name);

struct writer {
	bool *classes;    /* by subclass, whether it is kept; NULL for all */
	struct map names; /* by debugid, the JSON member that goes into its lines */
	bool has_names, no_continuity;
	struct timebase fixed;         /* from --timebase */
	const struct capture *capture; /* the latest of kdt-tap; may be NULL */

	uint64_t last_ticks;  /* of the last record that is not thread 0's */
	const char *open_gap; /* the cause of a loss whose far side has not come yet */
	bool has_clock, checks_continuity;
	struct continuity continuity;
	struct threads threads; /* to tell whose a signpost is; empty with no `capture` */

	/* Only among bundles and files together are the rows of all captures remembered. */
	bool may_meet_export, told_of_copies;
	struct map rows;
};

/* Gives a debugid a name, in place of any that it has. */
void writer_name(struct writer *writer, uint32_t id, const char *name);

/* After a `capture` record. */
void writer_begin(struct writer *writer);

/* A `clock`, unless the capture has one already. The context is a writer. */
void writer_clock(void *context, const struct trace_header *header);

/* Records as they are on the wire, one as a struct, and one that was decoded already. */
void writer_events(void *writer, const uint8_t *bytes, size_t count);
void writer_event(struct writer *writer, const struct event *event);
void writer_line(struct writer *writer, const struct event_line *line);

/* Records are lost at this place. `cause` is static. */
void writer_lose(struct writer *writer, const char *cause);

/* Writes the gap that is open, if one is. `ticks` is 0 if nothing has followed it. */
void writer_close_gap(struct writer *writer, uint64_t ticks);

#endif
