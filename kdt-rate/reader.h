/* A reader turns the records of one source into metrics. */
#ifndef KDT_RATE_READER_H
#define KDT_RATE_READER_H

#include "common/schema/event.h"
#include "common/schema/metric.h"
#include "common/schema/sample.h"
#include "kdt-rate/targets.h"

/* What the readers share. */
struct rate {
	struct capture *capture;
	struct targets targets;
	struct sequence sequences[SOURCE_COUNT];
	json_t *excluded; /* --exclude-interface: the names, as keys */
	bool has_pid;     /* --pid */
	uint64_t pid;
	bool told_timebase, told_pid;
};

/*
 * Its state is `size` bytes that begin with a `struct rate *`. The rest is zero at the start of
 * each capture. All but `step` may be NULL.
 */
struct rate_reader {
	size_t size;
	bool has_timer; /* it steps first, since what it then writes is about earlier records */
	/* Takes every record, with what it means for the source. */
	void (*step)(void *state, enum sequence_step step, const struct record *record);
	void (*event)(void *state, const struct event *event);
	/* The process has ended, or another has taken its pid. */
	void (*forget)(void *state, uint64_t pid);
	/* The capture is over: write what is pending, and free what is held. */
	void (*finish)(void *state);
};

#endif
