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

	json_t *faults;     /* by path, those that are still to be told */
	const char *folder; /* in hand: empty, or with its slash */
	char *path;         /* of the file in hand */
	struct buf file;    /* its bytes; whoever keeps them takes them over */
	bool is_cut;        /* so that it lacks its checksum */
};

void bundle_decode(struct bundle *bundle, struct writer *writer);

/* The rest is for the files of this folder. */

enum {
	MAX_FRAMES = 1024
};

/* A row of any other kind is a struct recorded_row alone. */
struct event_row {
	struct recorded_row row;
	uint64_t args[4];
};

struct signpost_row {
	struct recorded_row row;
	uint64_t identifier;
	const char *subsystem, *category; /* never NULL, and nor is the name */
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
	ROWS_RAW_SAMPLES, /* the first few of time-sample, with the PC in `length` */
	ROWS_NONE,        /* of a table that fills a map */
	ROW_KIND_COUNT,
};

struct row_list {
	void *items;
	size_t count, room, row_size;
};

#define rows_foreach(type, row, run, kind) \
	array_foreach(type, row, (type *)(run)->rows[kind].items, (run)->rows[kind].count)

/* With only `bundle`, `number` and `tables` set, it is an empty run. */
struct bundle_run {
	struct bundle *bundle;
	uint32_t number;
	json_t *capture;
	int32_t launched; /* the one process whose life Instruments has followed; else NO_PID */

	/* What rows refer to by number. Of a file that is cut, the first entries serve. */
	struct buf texts; /* each string, with its NUL */
	LIST(uint32_t) starts;
	struct buf array_index, array_data;

	struct row_list rows[ROW_KIND_COUNT];
	struct map process_names; /* by pid */
	struct map main_threads;  /* by pid: the address of its tid */
	struct map trace_strings; /* by the id that kdebug records give them */
	json_t *tables;           /* the count of rows by name, of those that have any */
	bool lost_events;         /* a table of them, or one that may be, is at fault */

	struct map processes; /* their images and symbols, by pid */
	struct map archives;  /* of symbols, by a hash of the UUID */
	struct map sites;     /* numbers those that have been written */
	struct pool pool;
	uint64_t running_time; /* the run's length; 0 if unknown */
	bool has_pc_bias;      /* this version of Instruments adds 1 to the PC of each sample */
};

/* run.c */

void bundle_fault(struct bundle *bundle, const char *path, const char *why);

/*
 * Makes a file of `folder` the one in hand, notes any fault, and returns whether it can be used.
 * One that is not `needed` may be absent, and is of no use if it is cut.
 */
bool bundle_read(struct bundle *bundle, const char *name, size_t limit, bool needed);

/* `name` is that of the run's folder. */
void run_read_tables(struct bundle_run *run, const char *name);

/* A sample's addresses as stored, innermost first. -1 if the run lacks a part, or has too many. */
int run_stack(const struct bundle_run *run, const struct recorded_row *row,
              uint64_t addresses[MAX_FRAMES]);

void run_free_tables(struct bundle_run *run);

/* code.c */

/* Takes the run's images, symbols and length. `template` is NULL if form.template is unusable. */
void run_read_code(struct bundle_run *run, const struct buf *template);

/* The numbers of a sample's sites, each written when it is first met. Returns their count. */
size_t run_sites(struct bundle_run *run, const struct recorded_row *row, size_t sites[MAX_FRAMES]);

void run_write_mappings(const struct bundle_run *run, int32_t pid);
void run_free_code(struct bundle_run *run);

#endif
