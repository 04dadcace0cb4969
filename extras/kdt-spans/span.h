/* One thing that took time: a call, a fault, a transfer, a stretch on a core, or any other pair. */
#ifndef KDT_SPANS_SPAN_H
#define KDT_SPANS_SPAN_H

#include <stddef.h>

#include "common/kdebug/loss.h"
#include "common/kdebug/threads.h"
#include "common/schema/event.h"

/* A name or a path as a JSON string: quoted once, and shared by every span that has it. */

struct quoted {
	size_t references, size;
	char json[];
};

struct quoted *quoted_new(const char *text, size_t size);

/* These two take NULL too. */
struct quoted *quoted_retain(struct quoted *quoted);
void quoted_release(void *quoted);

/* 0 for NULL. */
static inline size_t quoted_size(const struct quoted *quoted)
{
	return quoted ? quoted->size : 0;
}

/* The names of processes and of events, each quoted once. */

enum {
	NAMES_PROCESS_SLOTS = 256
};

/* { 0 } has none. */
struct name_cache {
	struct process_name {
		struct buf plain;
		struct quoted *quoted;
	} processes[NAMES_PROCESS_SLOTS]; /* a cache, by pid */
	struct map events;
};

/* These give a new reference, or NULL if there is no name. `owner` may be NULL. */
struct quoted *names_process(struct name_cache *names, const struct owner *owner);

/* A built-in name, or else the one that `kdt-decode --codes` has put in the line. */
struct quoted *names_event(struct name_cache *names, const struct event_line *line);

void names_clear(struct name_cache *names);

enum span_kind {
	SPAN_BSD,
	SPAN_MACH,
	SPAN_FAULT,
	SPAN_DISK,
	SPAN_CPU,
	SPAN_SIGNPOST,
	SPAN_OTHER,
	SPAN_KIND_COUNT,
};

extern const char *const span_kind_names[SPAN_KIND_COUNT];

/* Why a span has no length. */
enum span_reason {
	SPAN_MEASURED,
	SPAN_NO_START,
	SPAN_NO_END,
	SPAN_GAP,
	SPAN_OUT_OF_ORDER,
	SPAN_SELECTED,
	SPAN_NO_TIMEBASE,
	SPAN_REASON_COUNT,
};

extern const char *const span_reason_names[SPAN_REASON_COUNT];

struct span_path {
	struct quoted *text;   /* NULL for none */
	struct interval basis; /* it is this span's only if no record in here is lost */
	bool stopped_early;
};

struct span {
	struct span *next;     /* in its stack, while it is open */
	struct interval ticks; /* with no end, `to` is when that became clear */
	uint64_t tid;          /* 0 if unknown */
	uint64_t subject;      /* a descriptor, an address, a count of bytes or a core */
	uint64_t outcome[4];   /* the arguments of its END */
	struct quoted *process, *name;
	struct quoted *subsystem, *category; /* of a signpost */
	struct span_path path;
	int32_t pid;
	uint32_t id;
	uint32_t queued_at; /* in the host's ticks */
	enum span_kind kind;
	bool has_start, has_end;
	bool unwanted;     /* a transfer of another process, kept only to be paired */
	bool cut_by_gap;   /* its end was not waited for */
	bool from_arrival; /* a stretch that only the next thread's arrival has ended */
};

/* Where spans go once they have ended, or never will. It takes the span over. */
struct span_sink {
	void *context;
	void (*take)(void *context, struct span *span);
};

/* A span with the event as its START. It takes the reference to `process` over. */
struct span *span_start(enum span_kind kind, const struct event *event, int32_t pid,
                        struct quoted *process);

void span_end(struct span *span, const struct event *event);

/* Gives it to the sink with no end, which would have come by that time. */
void span_abandon(const struct span_sink *sink, struct span *span, uint64_t ticks);

/* Lets go of its texts. */
void span_release(struct span *span);

#endif
