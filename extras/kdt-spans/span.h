/* One thing that took time: a call, a fault, a transfer, a stretch on a core, or any other pair. */
#ifndef KDT_SPANS_SPAN_H
#define KDT_SPANS_SPAN_H

#include "common/kdebug/loss.h"
#include "common/kdebug/threads.h"

enum {
	PROCESS_SLOTS = 256
};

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

/* A name or a path as a JSON string: quoted once, and shared by every span that has it. */
struct quoted {
	size_t references, size;
	char json[];
};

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
	uint32_t serial; /* in the queue, the host's tick at which it came; before that, for a sort
	                  */
	enum span_kind kind;
	bool has_start, has_end;
	bool unwanted;     /* a transfer of another process, kept only to be paired */
	bool cut_by_gap;   /* its end was not waited for */
	bool from_arrival; /* a stretch that only the next thread's arrival has ended */
};

/* The names and paths that the trace has shown. Past a limit they are forgotten. { 0 } has none. */
struct span_texts {
	struct process_name {
		struct buf plain;
		struct quoted *quoted;
	} processes[PROCESS_SLOTS]; /* a cache, by pid */
	struct map events, descriptors, vnodes;
	size_t path_bytes;
};

/* Spans that have ended wait a while, since loss with no marker shows only at a later switch. */
struct span_queue {
	const struct capture *capture;
	const struct loss *loss;
	bool maybe_selected; /* the input may hold only some processes' switches */
	struct span *ring;   /* in one piece, since so many would not stay in the cache */
	size_t first, count, path_bytes;
	uint32_t host_ticks;
	struct buf line, ending; /* of every line of the capture; empty until the first */
};

/* These two take NULL too. */
static inline struct quoted *quoted_retain(struct quoted *quoted)
{
	if (quoted)
		quoted->references++;
	return quoted;
}

static inline void quoted_release(void *quoted)
{
	if (quoted && --((struct quoted *)quoted)->references == 0)
		free(quoted);
}

/* texts.c: these three give a new reference, or NULL if there is no name. `owner` may be NULL. */
struct quoted *quoted_new(const char *text, size_t size);
struct quoted *texts_process(struct span_texts *texts, const struct owner *owner);
struct quoted *texts_event(struct span_texts *texts, const struct event_line *line);

/* A path was looked up, inside that call if it is not NULL. */
void texts_lookup(struct span_texts *texts, const struct joined_text *lookup, uint64_t ticks,
                  struct span *call);

/* A call on a descriptor gets its path as it starts, and a transfer its vnode's as it ends. */
void texts_call_started(struct span_texts *texts, struct span *call);
void texts_span_ended(struct span_texts *texts, struct span *span);

/* The process has had an exec, or has exited. */
void texts_forget_process(struct span_texts *texts, int32_t pid, uint64_t ticks);
void texts_clear(struct span_texts *texts);

/* queue.c: copies the span, and takes its texts over. */
void queue_add(struct span_queue *queue, const struct span *span);

/* A `tick` has come, so a quiet trace does not hold its last spans for ever. */
void queue_tick(struct span_queue *queue);

/* Writes them all, and forgets the capture. */
void queue_finish(struct span_queue *queue);

#endif
