/*
 * Follows a trace for all that samples need: loss, images, waits, and the samples themselves. An
 * interrupt or a switch can only request a user stack. The kernel writes it when the thread next
 * returns to user mode, and it answers every open request.
 */
#ifndef KDT_STACKS_SAMPLER_H
#define KDT_STACKS_SAMPLER_H

#include "common/kdebug/loss.h"
#include "common/kdebug/scenes.h"
#include "common/kdebug/scheduler.h"
#include "common/kdebug/threads.h"
#include "extras/kdt-stacks/trace/sample.h"

enum {
	/* Past any of these, open requests are given up as having no stack. */
	ASSEMBLY_MAX_THREADS = 4096,
	ASSEMBLY_MAX_THREAD_REQUESTS = 8192,
	ASSEMBLY_MAX_REQUESTS = 65536,
	ASSEMBLY_MAX_ACTIONS = 64,
};

/* The rest may start as 0. */
struct assembly {
	void *context;
	sample_handler *sample;
	struct images *images;

	struct map threads;      /* only those with an open bracket or request */
	struct map last_sampled; /* by thread: the time of its last request by the timer */
	size_t request_count;
	/* In ticks, by the timer's action. */
	uint64_t first_periods[ASSEMBLY_MAX_ACTIONS], periods[ASSEMBLY_MAX_ACTIONS];
};

/* A timer request's period in ticks, or 0 if the trace has not shown it. */
uint64_t assembly_period(const struct assembly *assembly, const struct sample_request *request);

/* Gives up that pid's open requests from before that time. */
void assembly_settle(struct assembly *assembly, int32_t pid, uint64_t ticks);

/* At a gap or the end: no later stack may continue a bracket, or answer a request. */
void assembly_break(struct assembly *assembly);

struct sampler {
	struct loss loss;
	struct order order;
	struct images images;
	struct scheduler scheduler;
	struct thread_states states;
	struct assembly assembly;
	struct scene_history scenes;
	bool has_run_loops;
};

/* The sampler must not move afterwards. */
void sampler_start(struct sampler *sampler, sample_handler *handler, void *context);

/* `owner` may be NULL. */
void sampler_event(struct sampler *sampler, const struct event *event, const struct owner *owner);

/* Forgets the capture, and is ready for the next. Call assembly_break first. */
void sampler_clear(struct sampler *sampler);

#endif
