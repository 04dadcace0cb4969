#include "extras/kdt-stacks/trace/hold.h"

#include <string.h>

/* Its requests follow it, and then its words. */
struct held {
	uint64_t serial, ticks;
	struct sample sample;
};

static size_t size_of(const struct sample *sample)
{
	return sizeof(struct held) + sample->request_count * sizeof(struct request) +
	       stack_words(&sample->stack) * sizeof(uint64_t);
}

static const struct sample *sample_in(struct held *held)
{
	held->sample.requests = (const void *)(held + 1);
	held->sample.words = (const void *)(held->sample.requests + held->sample.request_count);
	return &held->sample;
}

static struct spool *queue_of(struct hold *hold, int32_t pid)
{
	return &hold->queues[(uint32_t)pid % HOLD_QUEUES];
}

void hold_add(struct hold *hold, const struct sample *sample, uint64_t ticks)
{
	struct held *held = spool_push(queue_of(hold, sample->process.pid), size_of(sample));
	*held = (struct held){ hold->serial++, ticks, *sample };
	if (sample->process.images)
		image_list_retain(sample->process.images);
	struct request *requests = (void *)(held + 1);
	if (sample->request_count)
		memcpy(requests, sample->requests, sample->request_count * sizeof *requests);
	if (sample->words)
		memcpy(requests + sample->request_count, sample->words,
		       stack_words(&sample->stack) * sizeof *sample->words);
}

static struct spool *oldest_queue(struct hold *hold)
{
	struct spool *oldest = NULL;
	uint64_t serial = UINT64_MAX;
	for (size_t i = 0; i < HOLD_QUEUES; i++) {
		const struct held *held = spool_front(&hold->queues[i]);
		if (held && held->serial < serial) {
			oldest = &hold->queues[i];
			serial = held->serial;
		}
	}
	return oldest;
}

void hold_release(struct hold *hold, uint64_t ticks, sample_handler *handler, void *context)
{
	for (struct spool *queue; (queue = oldest_queue(hold)) != NULL; spool_pop(queue)) {
		struct held *held = spool_front(queue);
		if (held->ticks > ticks)
			break;
		handler(context, sample_in(held));
		image_list_release(held->sample.process.images);
	}
}

void hold_offer(struct hold *hold, int32_t pid, bool (*claim)(void *, const struct sample *),
                void *context)
{
	struct spool *queue = queue_of(hold, pid), kept = { .in_memory = queue->in_memory };
	for (struct held *held; (held = spool_front(queue)) != NULL; spool_pop(queue)) {
		size_t size = size_of(&held->sample);
		if (held->sample.process.pid == pid && claim(context, sample_in(held)))
			image_list_release(held->sample.process.images);
		else
			memcpy(spool_push(&kept, size), held, size);
	}
	spool_free(queue);
	*queue = kept;
}

void hold_free(struct hold *hold)
{
	for (size_t i = 0; i < HOLD_QUEUES; i++)
		spool_free(&hold->queues[i]);
}
