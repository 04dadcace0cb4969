/* Follows a trace for all that samples need: loss, images, waits, and the samples themselves. */
#ifndef KDT_STACKS_SAMPLER_H
#define KDT_STACKS_SAMPLER_H

#include "common/kdebug/order.h"
#include "common/kdebug/scheduler.h"
#include "extras/kdt-stacks/trace/assembly.h"

struct sampler {
	struct loss loss;
	struct order order;
	struct images images;
	struct scheduler scheduler;
	struct thread_states states;
	struct assembly assembly;
};

/* The sampler must not move afterwards. */
void sampler_start(struct sampler *sampler, sample_handler *handler, void *context);

/* `owner` may be NULL. */
void sampler_event(struct sampler *sampler, const struct event *event, const struct owner *owner);

/* Forgets the capture, and is ready for the next. Call assembly_break first. */
void sampler_clear(struct sampler *sampler);

#endif
