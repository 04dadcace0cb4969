/* One run of a bundle: the rows of its tables, gathered and put in order. */
#ifndef KDT_DECODE_RUN_H
#define KDT_DECODE_RUN_H

#include "common/base/map.h"
#include "common/schema/event.h"
#include "kdt-decode/bundle/store.h"
#include "kdt-decode/output/writer.h"

#define NO_ARRAY UINT32_MAX

/* Each kind of row begins so. Times are nanoseconds from the run's start. */
struct row_head {
	uint64_t time;
	uint32_t place; /* among its kind, as they were read */
	int32_t pid;    /* NO_PID if the bundle does not tell */
};

struct event_row {
	struct row_head head;
	struct event event;
};

/* One of Instruments' own answers: a period of the app's life, or a hang. */
struct interval_row {
	struct row_head head;
	uint64_t duration; /* or NO_TIME */
	uint64_t tid;      /* of a hang */
	const char *name;  /* NULL if the run lacks that string */
};

struct sample_row {
	struct row_head head;
	uint64_t tid, weight;
	uint32_t stack; /* an array of pieces, or NO_ARRAY */
	bool running;
};

enum signpost_kind {
	SIGNPOST_BEGIN,
	SIGNPOST_END,
	SIGNPOST_EVENT,
};

/* Once the run is read, a BEGIN has its `end`, and an END is one that had no BEGIN. */
struct signpost_row {
	struct row_head head;
	uint64_t end; /* or NO_TIME */
	uint64_t tid, identifier;
	const char *name, *subsystem, *category; /* never NULL */
	enum signpost_kind kind;
	bool is_derived; /* from a table of Instruments' intervals, and not of the signposts */
	bool is_system_wide;
};

enum row_kind {
	ROWS_EVENTS,
	ROWS_PERIODS,
	ROWS_HANGS,
	ROWS_SAMPLES,
	ROWS_SIGNPOSTS,
	ROWS_RAW_SAMPLES, /* the first few of time-sample, with the PC in `weight` */
	ROW_KIND_COUNT,
};

/* { 0 } is an empty run. All its texts are those of `uniquing`. */
struct bundle_run {
	struct uniquing uniquing;
	struct row_list {
		void *items; /* by time */
		size_t count, capacity;
	} rows[ROW_KIND_COUNT];
	struct map process_names; /* by pid */
	struct map main_threads;  /* by pid: the address of its tid */
	struct map trace_strings; /* by the id that kdebug records give them */
	json_t *tables;           /* the count of rows by name, of those that have any */
	uint64_t last_time;
	bool lost_events; /* a table of them, or one that may be, is at fault */
};

/* `folder` is the run's, such as corespace/run1/core. */
void run_read(struct bundle_run *run, struct bundle_files *files, const char *folder);

/* A sample's addresses as stored, innermost first. False if the run lacks a part, or has too many.
 */
enum {
	RUN_MAX_FRAMES = 1024
};
bool run_stack(const struct bundle_run *run, const struct sample_row *sample,
               uint64_t addresses[RUN_MAX_FRAMES], size_t *count);

/* What this version of Instruments has added to the PC of each sample: 0 or 1. */
unsigned run_pc_bias(const struct bundle_run *run);

void run_free(struct bundle_run *run);

#endif
