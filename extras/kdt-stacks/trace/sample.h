/* A stack as the kernel wrote it, and the requests that it answers. */
#ifndef KDT_STACKS_SAMPLE_H
#define KDT_STACKS_SAMPLE_H

#include "common/kdebug/images.h"
#include "common/kdebug/loss.h"

enum {
	STACK_MAX_WORDS = 256,      /* from the kernel */
	STACK_MAX_FRAMES = 1024,    /* from anywhere */
	PROCESS_NAME_CAPACITY = 68, /* the kernel keeps 32 bytes at most */
};

enum cause {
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
	enum cause cause;
	uint32_t action;
};

struct sampled_stack {
	uint64_t ticks, end_ticks;
	/* `count` words are the PC, the return addresses and the link register; the async ones
	 * follow. */
	uint32_t count, async_index, async_count;
	bool truncated;
};

/* A process between two execs. */
struct sampled_process {
	struct image_list *images;
	int32_t pid;
	char name[PROCESS_NAME_CAPACITY]; /* empty if unknown */
};

enum main_thread {
	MAIN_UNKNOWN,
	MAIN_YES,
	MAIN_NO,
};

/* All of it is borrowed. */
struct sample {
	struct sampled_process process;
	uint64_t tid;
	struct sampled_stack stack; /* its count is 0 if the requests got no stack */
	const uint64_t *words;
	const struct sample_request *requests; /* in order of time */
	size_t request_count;
	/* These two are 0 unless Instruments took it. Its words are then the numbers of sites. */
	const struct recorded_samples *recording;
	enum main_thread main_thread;
};

typedef void sample_handler(void *context, const struct sample *sample);

static inline size_t stack_words(const struct sampled_stack *stack)
{
	return stack->count + stack->async_count;
}

#endif
