/* A recording that Instruments has saved: a folder X.trace, with a capture for each run. No I/O. */
#ifndef KDT_DECODE_BUNDLE_H
#define KDT_DECODE_BUNDLE_H

#include "kdt-decode/instruments/recording.h"

/* What `read` and `list` return for a path that does not exist. */
extern const char bundle_absent[];

/* Set the first three. Paths start at the bundle's folder. Both calls return NULL, or the fault. */
struct bundle {
	const void *context;
	const char *(*read)(const void *context, const char *path, size_t limit, struct buf *to);
	/* Adds the names of the folders in a folder to an array, in order. */
	const char *(*list)(const void *context, const char *path, json_t *names);

	json_t *faults; /* by path, those that are still to be told */
	/* The file in hand. Whoever keeps its bytes takes them over. */
	char *path;
	struct buf file;
	bool is_cut; /* so that it lacks its checksum */
};

void bundle_decode(struct bundle *bundle, struct writer *writer);

/* The rest is for the files of this folder. */

enum {
	MAX_FRAMES = 1024
};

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
	const char *name;  /* NULL if the run lacks that string */
	uint64_t tid;      /* of a hang */
};

struct sample_row {
	struct row_head head;
	uint64_t tid, weight;
	uint32_t stack; /* for run_stack() */
	bool running;
};

struct signpost_row {
	struct row_head head;
	uint64_t end; /* or NO_TIME */
	uint64_t tid, identifier;
	const char *name, *subsystem, *category; /* never NULL */
	enum signpost_kind {
		SIGNPOST_BEGIN,
		SIGNPOST_END,
		SIGNPOST_EVENT,
	} kind;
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
	ROWS_NONE,        /* of a table that fills a map */
	ROW_KIND_COUNT,
};

struct row_list {
	void *items;
	size_t count, room, row_size;
};

#define rows_foreach(type, row, run, kind) \
	array_foreach(type, row, (type *)(run)->rows[kind].items, (run)->rows[kind].count)

/* With only `bundle` and `number` set, it is an empty run. */
struct bundle_run {
	struct bundle *bundle;
	uint32_t number;
	struct recorded_run recording;

	/* What rows refer to by number. Where a file is cut short, its first entries still serve.
	 */
	struct buf texts; /* each string, with its NUL */
	LIST(uint32_t) text_starts;
	struct buf array_index, array_data;

	struct row_list rows[ROW_KIND_COUNT];
	struct map process_names; /* by pid */
	struct map main_threads;  /* by pid: the address of its tid */
	struct map trace_strings; /* by the id that kdebug records give them */
	json_t *tables;           /* the count of rows by name, of those that have any */
	bool lost_events;         /* a table of them, or one that may be, is at fault */

	struct map processes; /* their images and symbols, by pid */
	struct map archives;  /* of symbols, by a hash of the UUID */
	struct pool pool;
	uint64_t running_time; /* the run's length; 0 if unknown */
	bool has_pc_bias;      /* this version of Instruments adds 1 to the PC of each sample */
};

/* run.c */

void bundle_fault(struct bundle *bundle, const char *path, const char *why);

/*
 * Makes the file the one in hand, notes any fault, and returns whether it can be used. `path` is
 * stolen. A file that is not `needed` may be absent, and is of no use if it is cut.
 */
bool bundle_read(struct bundle *bundle, char *path, size_t limit, bool needed);

/* `name` is that of the run's folder. */
void run_read_tables(struct bundle_run *run, const char *name);

/* A sample's addresses as stored, innermost first. -1 if the run lacks a part, or has too many. */
int run_stack(const struct bundle_run *run, uint32_t stack, uint64_t addresses[MAX_FRAMES]);

void run_free_tables(struct bundle_run *run);

/* code.c */

/* Takes the run's images, symbols and length. `template` is NULL if form.template is unusable. */
void run_read_code(struct bundle_run *run, const struct buf *template);

/* The numbers of a sample's sites, each written when it is first met. Returns their count. */
size_t run_sites(struct bundle_run *run, const struct sample_row *sample,
                 uint32_t sites[MAX_FRAMES]);

void run_write_mappings(const struct bundle_run *run, int32_t pid);
void run_free_code(struct bundle_run *run);

#endif
