/* Writes what a trace holds as records, with a gap for every loss. */
#ifndef KDT_DECODE_OUTPUT_WRITER_H
#define KDT_DECODE_OUTPUT_WRITER_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/apple/os_log.h"
#include "common/base/map.h"
#include "common/kdebug/continuity.h"
#include "common/kdebug/trace.h"
#include "common/schema/event.h"
#include "kdt-decode/output/debugids.h"

/* What cannot be decoded is reported, and stays in the stream as a `rejected` record. */

/* `origin` has the source, the seq and the times. It and `raw` are stolen. */
void reject(json_t *origin, const char *reason, json_t *raw);

/* The same for trace data, at an offset of its stream. */
void reject_at(uint64_t offset, const char *why, json_t *raw);

/* Ends the capture of a file as truncated, once the cause has been told. */
void reject_rest(void);

/* {"base64":S}; of very many bytes, the first of them and their `size`. */
json_t *raw_bytes(const void *bytes, size_t size);

/* While it is set, a rejection has no message and no exit status: its cause has been told. */
extern bool reject_quietly;

/* The marks that an app makes itself: kdebug signposts, and its log lines in the subsystem kdt. */

/* The log's clock goes on while the phone sleeps, and the trace's does not. { 0 } is unknown. */
struct continuous_clock {
	bool known;
	uint64_t lead; /* in ticks, over the trace's clock */
};

/* Takes a record with one instant as both `ticks` and `continuousTicks`. Ignores any other. */
void continuous_clock_note(struct continuous_clock *clock, const json_t *record);

/* That time on the trace's clock, as a new value; null if it cannot be told. */
json_t *continuous_clock_ticks(const struct continuous_clock *clock, uint64_t continuous_ticks);

/* `origin` has the host's times. */
void mark_log(const struct os_log_entry *entry, const struct continuous_clock *clock,
              const json_t *origin);

/* An os_signpost event that Instruments has recorded. */
void mark_named(const char *name, uint64_t ticks, int32_t pid, uint64_t tid);

struct writer {
	const struct classes *classes; /* NULL for all */
	struct map *names;             /* NULL for none */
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

/*
 * What Instruments has recorded. Its samples come with their stacks whole and their names found: a
 * `site` for each distinct frame, and a `backtrace` for each sample. kdt-stacks reads both.
 */

/* The time of a row that has none. */
#define NO_TIME UINT64_MAX

/* A row that Instruments has measured. Times are nanoseconds. */
struct measured_row {
	int32_t pid;
	const char *process; /* may be NULL */
	uint64_t time, length;
};

/* Writes the `capture`, which is borrowed, and a clock of nanoseconds whatever --timebase says. */
void writer_begin_recording(struct writer *writer, json_t *capture);

/* A new record of that process. */
json_t *process_record(enum record_type type, int32_t pid, const char *process);

void period_write(struct measured_row row, const char *name);

/* A `hang` or a `hitch` of that capture. `fields` is stolen. */
void finding_write(json_t *capture, enum record_type type, struct measured_row row, json_t *fields);

/* In ms or in seconds, by the nanoseconds of the unit; null for NO_TIME. */
json_t *time_json(uint64_t time, double unit);

/* For a capture's id, which must be the same on every machine. */
uint64_t hash_u64(uint64_t hash, uint64_t number);

/* Each text is NULL if it is unknown. */
struct site {
	uint64_t address;
	bool is_return; /* so the call is just before it */
	const char *function, *file;
	uint32_t line;
	const char *image; /* its path, or else its name */
	const char *uuid;  /* as text */
	uint64_t load_address;
};

struct backtrace {
	uint64_t ticks, tid;
	int32_t pid;
	const char *process; /* may be NULL */
	int main_thread;     /* 1, 0, or -1 if it is unknown */
	bool running;
	uint64_t weight; /* in nanoseconds, or else in cycles */
	bool in_cycles;
	const uint32_t *sites; /* innermost first */
	size_t count;
};

/* Returns the site's number in this capture. */
uint32_t site_write(struct writer *writer, const struct site *site);

void backtrace_write(const struct backtrace *backtrace);

/* An image's path if it is the system's; of any other, which may name its owner, the last part. */
const char *public_path(const char *path);

#endif
