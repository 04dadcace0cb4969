/* Decides when samples are written: with their launch, or once no launch can claim them. */
#ifndef KDT_STACKS_PROFILER_H
#define KDT_STACKS_PROFILER_H

#include "common/base/spool.h"
#include "common/kdebug/threads.h"
#include "extras/kdt-stacks/profile/tally.h"
#include "extras/kdt-stacks/profile/writer.h"
#include "extras/kdt-stacks/trace/sample.h"

enum {
	HOLD_QUEUES = 8 /* by pid, so that a launch reads only a part of what is held */
};

/* { 0 } is empty. */
struct hold {
	struct spool queues[HOLD_QUEUES];
	uint64_t serial;
};

/* The latest samples of main threads, in memory, for the records that ask what held one up. */
struct recent_samples {
	struct held_sample **items;
	size_t first, count, capacity, bytes; /* those before `first` are gone */
};

struct profiler {
	const struct capture *capture;
	struct selection selection;
	uint64_t seen, selected; /* samples */
	uint64_t weightless;     /* stacks that answer no request, which only --each shows */

	struct sampler sampler;
	struct recorded_samples recording;
	struct hold hold;
	struct recent_samples recent;
	struct tally tally;
	struct stack_writer writer;
	bool window_open, has_samples; /* in this capture */
	uint64_t released_ticks;       /* samples up to here have left the hold */
	uint64_t slot_ticks; /* when the stacks now in tally.outside began; 0 if there are none */
};

/* The profiler must not move afterwards. */
void profiler_start(struct profiler *profiler, const struct capture *capture,
                    struct symbols *symbols);

/* Takes a `backtrace` record. */
void profiler_backtrace(struct profiler *profiler, const json_t *record);

/* Writes that `launch` record, with the code that waited in it, and then its stacks. */
void profiler_launch(struct profiler *profiler, const struct record *record);

/* Writes that `hang` or `frame` record, with the code that held its thread up. */
void profiler_stall(struct profiler *profiler, const struct record *record);

/* Writes all that is left of the capture. */
void profiler_finish(struct profiler *profiler);

#endif
