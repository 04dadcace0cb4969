/*
 * From samples to `stack` records. The profiler holds each sample until it knows its launch, the
 * tally weighs it and adds it to a row of frames, and the writer writes the rows.
 */
#ifndef KDT_STACKS_PROFILE_H
#define KDT_STACKS_PROFILE_H

#include "common/base/spool.h"
#include "common/schema/phase.h"
#include "common/schema/stack.h"
#include "extras/kdt-stacks/sampler.h"
#include "extras/kdt-stacks/symbols/symbols.h"

enum {
	LAUNCH_MAX_PIECES = 256, /* time in further ones has no phase */
	HOLD_QUEUES = 8,         /* by pid, so that a launch reads only a part of what is held */

	/* What each counts for in a table: fixed, so that it fills alike on every platform. */
	TABLE_IMAGE_BYTES = 120,
	TABLE_FRAME_BYTES = 88,
	TABLE_ROW_BYTES = 184,
	TABLE_WORD_BYTES = 8,
	TABLE_REQUEST_BYTES = 32,
	TABLE_MAX_BYTES = 8 << 20,
};

/* An image at one load address. */
struct loaded_image {
	uint64_t address;
	uint8_t uuid[UUID_BYTES];
	struct module *module; /* NULL if it has no symbols */
	char *path;            /* NULL if the trace gave none */
	const char *name;      /* NULL if neither the trace nor a file gave one */
	enum code_owner owner;
	struct buf members; /* the writer's: what all its frames have in common, as JSON */
};

struct frame {
	uint64_t address;
	struct loaded_image *image;      /* NULL if unknown */
	const struct location *location; /* NULL if unknown */
};

enum weight_kind {
	WEIGHT_RUNNING,
	WEIGHT_BLOCKED,
	WEIGHT_NO_PERIOD,   /* the trace lacks the timer's record */
	WEIGHT_CYCLES,      /* Instruments has weighed it in those */
	WEIGHT_UNMEASURED,  /* an end of the wait was not seen */
	WEIGHT_NOT_BLOCKED, /* preempted, or another event's sample */
	WEIGHT_NO_REQUEST,  /* a stack that answers nothing */
	WEIGHT_MIXED,       /* of one stack, both running and blocked */
};

struct weight {
	enum weight_kind kind;
	uint64_t ticks;  /* 0 unless it is running or blocked */
	uint64_t period; /* 0 unless it is running, and at one period throughout */
};

struct weighed_request {
	uint64_t ticks;
	struct weight weight;
};

/* One `stack` record. */
struct stack_row {
	struct sampled_process process; /* less its images */
	uint64_t tid;
	enum main_thread main_thread;
	enum phase phase; /* PHASE_COUNT for none */
	json_t *scene;    /* its fields; NULL in a launch, and outside any scene */
	bool in_hang, truncated, is_experimental;
	struct frame **frames;
	size_t frame_count; /* 0 for requests with no stack */

	struct weight weight;
	uint64_t samples;
	struct interval ticks; /* the first and last request; or with --each, the stack */
	struct weighed_request *requests; /* with --each, `samples` of them */
};

/* Each distinct image, frame and row, once. { 0 } is empty. */
struct stack_table {
	struct map images, frames, rows_by_key;
	LIST(struct frame *) frame_blocks; /* they are many and small, and go all at once */
	LIST(struct stack_row *) rows;
	size_t bytes;
};

/* A `launch` record, read back into ticks. */
struct launch_times {
	int32_t pid;
	uint64_t main_tid; /* 0 if unknown */
	struct interval ticks;
	struct phase_piece {
		struct interval ticks;
		enum phase phase;
	} pieces[LAUNCH_MAX_PIECES];
	size_t count;
};

struct known_hang {
	uint64_t tid;
	struct interval ticks;
};

struct tally {
	const struct sampler *sampler;
	struct symbols *symbols;
	const struct launch_times *launch; /* the one being written, or NULL */
	bool each; /* a row for every stack, and none for requests without one */
	LIST(struct known_hang) hangs;      /* those whose samples may still come */
	struct stack_table inside, outside; /* the launch */
};

/* { 0 } has written nothing. */
struct stack_writer {
	struct map listed; /* images that have had their record */
	struct buf line;
	bool lacked_period, lacked_timebase, had_image;
};

/* Copies of the latest samples, in memory. Those before `first` are gone. */
struct recent_samples {
	LIST(struct held_sample *) list;
	size_t first, bytes;
};

struct profiler {
	struct selection selection;
	struct sampler sampler;
	struct tally tally;
	struct stack_writer writer;
	uint64_t seen, selected; /* samples */
	uint64_t weightless;     /* stacks that answer no request, which only --each shows */
	bool had_event, had_launch, had_recording;

	/* Of this capture. */
	struct spool held[HOLD_QUEUES];
	struct recent_samples recent; /* of main threads, for hangs and late frames */
	struct recent_samples waits;  /* of the main thread of the launch that is being written */
	bool window_open, has_samples;
	uint64_t released_ticks; /* samples up to here have left the hold */
	uint64_t slot_ticks;     /* when the rows of tally.outside began; 0 if there are none */
};

/* One step in making a table's key, by which alone the table goes. Start from HASH_START. */
static inline uint64_t key_with(uint64_t key, uint64_t word)
{
	key = (key ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return key ^ key >> 32;
}

/* frames.c: fills `list`, innermost first, and returns the count. They belong to the table. */
size_t frames_of(const struct tally *tally, struct stack_table *table, const struct sample *sample,
                 struct frame *list[STACK_MAX_FRAMES]);

/* tally.c: whether any of a sample of the launch's pid falls inside the launch. */
bool tally_touches_launch(const struct tally *tally, const struct sample *sample);
void tally_add(struct tally *tally, const struct sample *sample);
void table_clear(struct stack_table *table);

/* writer.c: writes every row of one of the tally's tables, and empties it. */
void writer_flush(struct stack_writer *writer, const struct tally *tally,
                  struct stack_table *table);

/* One call of a frame, as a `stack` record has it. */
json_t *frame_json(const struct frame *frame, size_t site);

/*
 * stall.c: adds function, image, file, line and in to the record, from the rows of a stall of that
 * many ticks. The function is the app's innermost that holds over half of their time. All are null
 * if the rows cover less than half of the stall.
 */
void stall_name(json_t *record, const struct stack_table *table, uint64_t length);

/* profiler.c: it must not move once it has started. The other three are a filter's callbacks. */
void profiler_start(struct profiler *profiler, const struct capture *capture,
                    struct symbols *symbols);
void profiler_event(void *profiler, const struct event_line *line, struct owner *owner);
void profiler_record(void *profiler, const struct record *record);
void profiler_finish(void *profiler);

#endif
