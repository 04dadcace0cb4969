#include "extras/kdt-stacks/profiler.h"

#include <string.h>

#include "common/kdebug/boundary.h"

/* Its requests follow it, and then its words. */
struct held_sample {
	uint64_t serial, ticks;
	struct sample sample;
};

static size_t size_of(const struct sample *sample)
{
	return sizeof(struct held_sample) + sample->request_count * sizeof(struct sample_request) +
	       stack_words(&sample->stack) * sizeof(uint64_t);
}

static const struct sample *sample_in(struct held_sample *held)
{
	held->sample.requests = (const void *)(held + 1);
	held->sample.words = (const void *)(held->sample.requests + held->sample.request_count);
	return &held->sample;
}

static struct spool *queue_of(struct hold *hold, int32_t pid)
{
	return &hold->queues[(uint32_t)pid % HOLD_QUEUES];
}

/* Keeps a copy. `ticks` is the time now, from which its age counts. */
static void hold_add(struct hold *hold, const struct sample *sample, uint64_t ticks)
{
	struct held_sample *held = spool_push(queue_of(hold, sample->process.pid), size_of(sample));
	*held = (struct held_sample){ hold->serial++, ticks, *sample };
	if (sample->process.images)
		image_list_retain(sample->process.images);
	struct sample_request *requests = (void *)(held + 1);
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
		const struct held_sample *held = spool_front(&hold->queues[i]);
		if (held && held->serial < serial) {
			oldest = &hold->queues[i];
			serial = held->serial;
		}
	}
	return oldest;
}

/* Gives those that were added at or before that time, in order, and forgets them. */
static void hold_release(struct hold *hold, uint64_t ticks, sample_handler *handler, void *context)
{
	for (struct spool *queue; (queue = oldest_queue(hold)) != NULL; spool_pop(queue)) {
		struct held_sample *held = spool_front(queue);
		if (held->ticks > ticks)
			break;
		handler(context, sample_in(held));
		image_list_release(held->sample.process.images);
	}
}

/* Offers each sample of the pid, in order, and forgets those that `claim` is true of. */
static void hold_offer(struct hold *hold, int32_t pid, bool (*claim)(void *, const struct sample *),
                       void *context)
{
	struct spool *queue = queue_of(hold, pid), kept = { .in_memory = queue->in_memory };
	for (struct held_sample *held; (held = spool_front(queue)) != NULL; spool_pop(queue)) {
		size_t size = size_of(&held->sample);
		if (held->sample.process.pid == pid && claim(context, sample_in(held)))
			image_list_release(held->sample.process.images);
		else
			memcpy(spool_push(&kept, size), held, size);
	}
	spool_free(queue);
	*queue = kept;
}

/* It must be empty. */
static void hold_free(struct hold *hold)
{
	for (size_t i = 0; i < HOLD_QUEUES; i++)
		spool_free(&hold->queues[i]);
}

enum {
	/* kdt-phases waits that long from UIKit's first event, and dyld's work comes before it. */
	HOLD_SECONDS = 2 * LAUNCH_PATIENCE_SECONDS,
	WINDOW_HOLD_SECONDS = 600,
	SLOT_SECONDS = 10,
};

static void write_outside(struct profiler *self)
{
	writer_flush(&self->writer, &self->tally.outside, NULL);
	self->slot_ticks = 0;
}

static uint64_t ticks_of(const struct sample *sample)
{
	return sample->stack.count ? sample->stack.ticks
	                           : sample->requests[sample->request_count - 1].ticks;
}

static void add_outside(void *profiler, const struct sample *sample)
{
	struct profiler *self = profiler;
	uint64_t ticks = ticks_of(sample);
	if (table_is_full(&self->tally.outside) ||
	    (self->slot_ticks && ticks > self->slot_ticks &&
	     ticks - self->slot_ticks >= timebase_ticks(self->capture->timebase, SLOT_SECONDS)))
		write_outside(self);
	if (self->slot_ticks == 0)
		self->slot_ticks = ticks;
	if (ticks > self->released_ticks)
		self->released_ticks = ticks;
	tally_add(&self->tally, sample);
}

static bool selects(const struct profiler *self, const struct sampled_process *process)
{
	struct owner owner = { process->pid, process->name, .name_size = strlen(process->name) };
	return selection_takes(&self->selection, &owner);
}

static void on_sample(void *profiler, const struct sample *sample)
{
	struct profiler *self = profiler;
	uint64_t now = self->sampler.loss.last_ticks;
	uint64_t age = timebase_ticks(self->capture->timebase,
	                              self->window_open ? WINDOW_HOLD_SECONDS : HOLD_SECONDS);
	if (sample->request_count == 0 && !self->tally.each) {
		self->weightless++;
		return;
	}
	self->seen++;
	if (selects(self, &sample->process)) {
		self->selected++;
		hold_add(&self->hold, sample, now);
	}
	/* A launch that is being written must not be parted from its stacks. */
	if (now > age && self->tally.launch == NULL && sample->recording == NULL)
		hold_release(&self->hold, now - age, add_outside, self);
}

void profiler_start(struct profiler *profiler, const struct capture *capture,
                    struct symbols *symbols)
{
	*profiler = (struct profiler){
		.capture = capture,
		.selection.pid = NO_PID,
		.tally = { .sampler = &profiler->sampler,
		           .inside.frames = { symbols, .capture = capture },
		           .outside.frames = { symbols, .capture = capture } },
		.writer = { .capture = capture, .symbols = symbols },
	};
	sampler_start(&profiler->sampler, on_sample, profiler);
}

void profiler_backtrace(struct profiler *profiler, const json_t *record)
{
	recording_backtrace(&profiler->recording, record, on_sample, profiler);
}

static bool claim(void *profiler, const struct sample *sample)
{
	struct profiler *self = profiler;
	if (!tally_touches_launch(&self->tally, sample))
		return false;
	if (table_is_full(&self->tally.inside))
		writer_flush(&self->writer, &self->tally.inside, self->tally.launch);
	tally_add(&self->tally, sample);
	return true;
}

void profiler_launch(struct profiler *profiler, const json_t *record)
{
	struct launch_times launch;
	if (!launch_read(&launch, record, profiler->capture->timebase,
	                 profiler->sampler.loss.last_ticks))
		return;
	if (profiler->released_ticks > launch.ticks.from)
		complain(STATUS_DONE,
		         "this launch began over %d s before its record came, so its first samples "
		         "count as outside any launch",
		         HOLD_SECONDS);
	profiler->tally.launch = &launch;
	if (!profiler->tally.each)
		assembly_settle(&profiler->sampler.assembly, launch.pid, launch.ticks.to);
	hold_offer(&profiler->hold, launch.pid, claim, profiler);
	writer_flush(&profiler->writer, &profiler->tally.inside, &launch);
	profiler->tally.launch = NULL;
	if (table_is_full(&profiler->tally.outside))
		write_outside(profiler);
}

void profiler_finish(struct profiler *profiler)
{
	assembly_break(&profiler->sampler.assembly);
	hold_release(&profiler->hold, UINT64_MAX, add_outside, profiler);
	write_outside(profiler);
	recording_clear(&profiler->recording);
	hold_free(&profiler->hold);
	sampler_clear(&profiler->sampler);
	profiler->window_open = false;
	profiler->released_ticks = 0;
}
