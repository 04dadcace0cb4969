/*
 * The loss in a trace: the gaps that a stream tells of, records that come out of order, and loss
 * that left no marker. No I/O.
 */
#ifndef KDT_LOSS_H
#define KDT_LOSS_H

#include "common/base/list.h"
#include "common/kdebug/ids.h"
#include "common/schema/capture.h"
#include "common/schema/event.h"

enum {
	MAX_CORES = 64,         /* the switches of a higher cpu are not followed */
	CLOCKED_THREADS = 1024, /* a thread takes the place of any other with its remainder */
};

/* Two times, in ticks. An unknown end is 0 or UINT64_MAX. */
struct interval {
	uint64_t from, to;
};

/* The ticks that two intervals share. */
static inline uint64_t interval_shared(struct interval a, struct interval b)
{
	uint64_t from = a.from > b.from ? a.from : b.from, to = a.to < b.to ? a.to : b.to;
	return to > from ? to - from : 0;
}

enum gap_cause {
	GAP_INPUT,    /* damaged input, or a cause of a later release */
	GAP_DEVICE,   /* the kernel's loss marker */
	GAP_HOST,     /* kdt-tap's queue was full */
	GAP_UNMARKED, /* a broken link in a core's chain of switches */
	GAP_CAUSE_COUNT,
};

/* The values of a `gap` record's `cause`. */
extern const char *const gap_cause_names[GAP_CAUSE_COUNT];

struct gap {
	struct interval ticks; /* ends excluded */
	enum gap_cause cause;
};

/* A gap that only touches an end does not overlap. */
static inline bool gap_overlaps(const struct gap *gap, uint64_t from, uint64_t to)
{
	return gap->ticks.from < to && gap->ticks.to > from;
}

/*
 * Follows `gap` and `drop` records and loss markers, and gives each loss as one gap, whichever of
 * its signs an earlier stage has left in. All but the first two members start as 0.
 */
struct loss {
	void *context;
	/*
	 * Called before the first event after the gap; may be NULL. An unmarked gap is known only
	 * at its end, so events that lie inside it have come already.
	 */
	void (*gap)(void *context, const struct gap *gap);

	LIST(struct gap) gaps;
	uint64_t latest_end; /* no gap ends after this */
	uint32_t drops;      /* in the host's queue, so far */
	uint64_t last_ticks; /* of the last event that is not thread 0's */
	bool is_open;        /* `open` ends at the next event, and is not in `gaps` yet */
	struct gap open;
	bool marker_announced; /* a device gap has come, and its marker has not */
	uint64_t marker_ticks;
	bool drop_announced; /* a drop has come, and its gap has not */
	bool met_disorder;   /* time has gone back */
	struct thread_clock {
		uint64_t tid, ticks;
	} clocks[CLOCKED_THREADS]; /* by thread, since some files list core after core */
};

/* For a gap that no record tells of. */
void loss_add(struct loss *loss, struct gap gap);

/* The part of loss_event() that few events reach. */
void loss_note_event(struct loss *loss, const struct event *event);

/* Give it every event, before anything else looks at it. */
static inline void loss_event(struct loss *loss, const struct event *event)
{
	if (loss->is_open || event->id == ID_LOST_EVENTS)
		loss_note_event(loss, event);
	/* Thread 0's records are made up by the service, and are not in order of time. */
	if (event->tid)
		loss->last_ticks = event->ticks;
}

/* Takes any record. Only `gap` and `drop` matter. */
void loss_record(struct loss *loss, const struct record *record);

/* Whether any gap so far lies between the two times, one that has not ended included. */
static inline bool loss_overlaps(const struct loss *loss, uint64_t from, uint64_t to)
{
	for (size_t i = from < loss->latest_end ? loss->gaps.count : 0; i > 0; i--)
		if (gap_overlaps(&loss->gaps.items[i - 1], from, to))
			return true;
	return loss->is_open && gap_overlaps(&loss->open, from, to);
}

/* Of those gaps, the one after `previous`, or the first if that is NULL; NULL after the last. */
const struct gap *loss_next(const struct loss *loss, const struct gap *previous);

/* Forgets the capture, and keeps the callback. */
void loss_clear(struct loss *loss);

/*
 * Takes a step back in time, and returns whether the record is to be left out. Whatever was made of
 * the time since may lack it, so that becomes a gap. A long step is another clock's, and stands.
 */
bool loss_step_back(struct loss *loss, struct timebase timebase, uint64_t from, uint64_t to);

/* As loss_event(), but false for a record that repeats or comes late, which is to be left out. */
static inline bool loss_admits(struct loss *loss, struct timebase timebase,
                               const struct event *event)
{
	struct thread_clock *last = &loss->clocks[event->tid % CLOCKED_THREADS];
	if (event->ticks < last->ticks && event->tid == last->tid && event->tid &&
	    loss_step_back(loss, timebase, last->ticks, event->ticks))
		return false;
	*last = (struct thread_clock){ event->tid, event->ticks };
	loss_event(loss, event);
	return true;
}

/*
 * Finds loss that left no marker. On one core, the thread that a switch takes off is the one that
 * the switch before put on; where it is another, records are missing. { 0 } has seen nothing.
 */
struct continuity {
	struct core_chain {
		uint64_t tid;   /* what its last switch put on it; 0 while that is unknown */
		uint64_t ticks; /* of that thread's last record there, or else of the switch */
	} cores[MAX_CORES];
	uint32_t core_count;    /* none above these has switched */
	uint64_t links, broken; /* how many were checked, and how many of those failed */
};

enum link {
	LINK_NONE, /* no switch, or its core's first */
	LINK_WHOLE,
	LINK_BROKEN,
};

/* Records were lost in a known way, which explains every link across this place. */
void continuity_forget(struct continuity *continuity);

/* The part of continuity_note() that few events reach. */
enum link continuity_link(struct continuity *continuity, const struct event *event,
                          uint64_t *from_ticks);

/*
 * Takes every event, in order. With LINK_BROKEN, the loss lies between *from_ticks and this event,
 * and explains the other cores' links across it.
 */
HOT enum link continuity_note(struct continuity *continuity, const struct event *event,
                              uint64_t *from_ticks)
{
	if (event->id == ID_SWITCH || event->id == ID_SWITCH_HANDOFF || event->id == ID_LOST_EVENTS)
		return continuity_link(continuity, event, from_ticks);
	if (event->cpu < MAX_CORES && continuity->cores[event->cpu].tid == event->tid)
		continuity->cores[event->cpu].ticks = event->ticks;
	return LINK_NONE;
}

#endif
