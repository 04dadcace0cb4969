/*
 * Makes samples of a trace, or of the `site` and `backtrace` records of Instruments. In a trace, an
 * interrupt or a switch can only request a user stack. The kernel writes it when the thread next
 * returns to user mode, and it answers every open request.
 */
#ifndef KDT_STACKS_SAMPLER_H
#define KDT_STACKS_SAMPLER_H

#include "common/kdebug/images.h"
#include "common/kdebug/scenes.h"
#include "common/kdebug/scheduler.h"
#include "extras/kdt-stacks/symbols/names.h"

enum {
	STACK_MAX_FRAMES = 1024,
	PROCESS_NAME_CAPACITY = 68, /* the kernel keeps 32 bytes at most */
	MAX_TIMER_ACTIONS = 64,
};

enum request_cause {
	CAUSE_TIMER,
	CAUSE_CYCLES,  /* a count of cycles, by Instruments */
	CAUSE_WAITING, /* a switch, of a thread that was about to wait */
	CAUSE_RETURN,  /* the timer's, of a thread that is back on a core and has missed a tick */
	CAUSE_OTHER,   /* any other switch or event */
};

struct sample_request {
	uint64_t ticks;
	uint64_t period;      /* in ticks; 0 if the timer had not yet shown it */
	struct interval wait; /* both ends are 0 unless a wait was measured */
	enum request_cause cause;
	uint32_t action;
};

/* `count` words are the PC, the return addresses and the link register; the async ones follow. */
struct sampled_stack {
	uint64_t ticks, end_ticks;
	uint32_t count, async_index, async_count;
	bool truncated;
};

/* A frame as Instruments has named it. */
struct recorded_site {
	uint64_t address;
	bool is_return;
	struct image image;        /* its address is 0 if there is none */
	struct location *location; /* NULL if it has no name */
};

union stack_word {
	uint64_t address;
	const struct recorded_site *site; /* if Instruments took the sample */
};

/* A process between two execs. */
struct sampled_process {
	struct image_list *images; /* NULL if Instruments took the sample */
	int32_t pid;
	char name[PROCESS_NAME_CAPACITY]; /* empty if unknown */
};

enum main_thread {
	MAIN_UNKNOWN,
	MAIN_YES,
	MAIN_NO,
};

/* A stack, and the requests that it answers. All of it is borrowed. */
struct sample {
	struct sampled_process process;
	uint64_t tid;
	enum main_thread main_thread; /* as Instruments has it */
	struct sampled_stack stack;   /* its count is 0 if the requests got no stack */
	const union stack_word *words;
	const struct sample_request *requests; /* in order of time */
	size_t request_count;
};

static inline bool sample_is_recorded(const struct sample *sample)
{
	return sample->process.images == NULL;
}

static inline size_t stack_words(const struct sampled_stack *stack)
{
	return stack->count + stack->async_count;
}

/* Set the first four, and then call sampler_reset. */
struct sampler {
	const struct capture *capture;
	struct name_table *names;
	void (*take)(void *context, const struct sample *sample);
	void *context;

	struct loss loss;
	struct images images;
	struct scheduler scheduler;
	struct thread_states states;
	struct scene_history scenes;
	bool has_run_loops;
	struct map threads;      /* only those inside a sample's records, or with a request */
	struct map last_sampled; /* by thread: the time of its last request by the timer */
	struct map sites;        /* by number */
	size_t request_count;
	uint64_t first_periods[MAX_TIMER_ACTIONS], periods[MAX_TIMER_ACTIONS]; /* in ticks */
};

/* `owner` may be NULL. */
void sampler_event(struct sampler *sampler, const struct event *event, const struct owner *owner);

/* Takes a record of loss, a mark, a mapping, a site or a backtrace. */
void sampler_record(struct sampler *sampler, const struct record *record);

/* Gives up that pid's open requests from before that time. */
void sampler_settle(struct sampler *sampler, int32_t pid, uint64_t ticks);

/* Gives up all open requests, as at a gap or the end: no later stack may answer them. */
void sampler_break(struct sampler *sampler);

/* Forgets the capture, of which no request or sample may be left, and is ready for the next. */
void sampler_reset(struct sampler *sampler);

#endif
