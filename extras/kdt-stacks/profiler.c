#include "extras/kdt-stacks/profiler.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/kdebug/boundary.h"
#include "common/ndjson/field.h"
#include "extras/kdt-stacks/profile/stall.h"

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

/* `held` has room for size_of(sample). */
static void copy_sample(struct held_sample *held, const struct sample *sample)
{
	held->sample = *sample;
	if (sample->process.images)
		image_list_retain(sample->process.images);
	struct sample_request *requests = (void *)(held + 1);
	if (sample->request_count)
		memcpy(requests, sample->requests, sample->request_count * sizeof *requests);
	if (sample->words)
		memcpy(requests + sample->request_count, sample->words,
		       stack_words(&sample->stack) * sizeof *sample->words);
}

/* Keeps a copy. `ticks` is the time now, from which its age counts. */
static void hold_add(struct hold *hold, const struct sample *sample, uint64_t ticks)
{
	struct held_sample *held = spool_push(queue_of(hold, sample->process.pid), size_of(sample));
	held->serial = hold->serial++;
	held->ticks = ticks;
	copy_sample(held, sample);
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

enum {
	/* kdt-phases waits that long from UIKit's first event, and dyld's work comes before it. */
	HOLD_SECONDS = 2 * LAUNCH_PATIENCE_SECONDS,
	WINDOW_HOLD_SECONDS = 600,
	SLOT_SECONDS = 10,
	RECENT_BYTES = 4 << 20, /* over a minute of one thread, at 10 ms */
	MAX_HANGS = 1024,
};

static uint64_t ticks_of(const struct sample *sample)
{
	return sample->stack.count ? sample->stack.ticks
	                           : sample->requests[sample->request_count - 1].ticks;
}

/* Forgets the oldest, until they take no more than that. */
static void recent_trim(struct recent_samples *recent, size_t bytes)
{
	while (recent->bytes > bytes) {
		struct held_sample *held = recent->items[recent->first++];
		recent->bytes -= size_of(&held->sample);
		image_list_release(held->sample.process.images);
		free(held);
	}
	if (recent->first > recent->count / 2) {
		recent->count -= recent->first;
		memmove((void *)recent->items, (void *)(recent->items + recent->first),
		        recent->count * sizeof(struct held_sample *));
		recent->first = 0;
	}
}

static void recent_add(struct recent_samples *recent, const struct sample *sample)
{
	struct held_sample *held = xmalloc(size_of(sample));
	held->ticks = ticks_of(sample);
	copy_sample(held, sample);
	recent->items = xgrow((void *)recent->items, &recent->capacity, recent->count + 1,
	                      sizeof(struct held_sample *));
	recent->items[recent->count++] = held;
	recent->bytes += size_of(sample);
	recent_trim(recent, RECENT_BYTES);
}

static void recent_free(struct recent_samples *recent)
{
	recent_trim(recent, 0);
	free((void *)recent->items);
	*recent = (struct recent_samples){ 0 };
}

/* A hang is forgotten once its samples have left the hold. */
static void write_outside(struct profiler *self)
{
	struct known_hangs *hangs = &self->tally.hangs;
	size_t kept = 0;
	for (size_t i = 0; i < hangs->count; i++)
		if (hangs->items[i].ticks.to >= self->slot_ticks)
			hangs->items[kept++] = hangs->items[i];
	hangs->count = kept;
	writer_flush(&self->writer, &self->tally.outside, NULL);
	self->slot_ticks = 0;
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

/* Until its run loop shows which thread of a running program is the main one, any may be. */
static bool may_be_main(const struct profiler *self, const struct sample *sample)
{
	const struct image_list *program = sample->process.images;
	if (sample->recording)
		return sample->main_thread != MAIN_NO;
	return sample->tid == program->starter || sample->tid == program->main_loop ||
	       (self->sampler.has_run_loops && !program->starter && !program->main_loop);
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
		self->has_samples = true;
		hold_add(&self->hold, sample, now);
		if (sample->stack.count && may_be_main(self, sample))
			recent_add(&self->recent, sample);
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

/* The stall stands in for a launch, so that the tally cuts waits at its ends. */
static void name_stall(struct profiler *self, json_t *record, const struct recent_samples *samples,
                       uint64_t tid, struct interval ticks)
{
	struct launch_times stall = { .main_tid = tid, .ticks = ticks };
	struct frames frames = { self->writer.symbols, .capture = self->capture };
	struct tally tally = { &self->sampler, .launch = &stall, .inside.frames = frames,
		               .outside.frames = frames };
	size_t first = samples->count;
	while (first > samples->first && samples->items[first - 1]->ticks >= ticks.from)
		first--;
	for (size_t i = first; i < samples->count; i++)
		if (samples->items[i]->sample.tid == tid &&
		    tally_touches_launch(&tally, sample_in(samples->items[i])))
			tally_add(&tally, sample_in(samples->items[i]));
	stall_name(record, &tally.inside, ticks.to - ticks.from);
	table_clear(&tally.inside);
	table_clear(&tally.outside);
}

void profiler_stall(struct profiler *profiler, const struct record *record)
{
	struct known_hangs *hangs = &profiler->tally.hangs;
	bool is_hang = record->type == RECORD_HANG;
	uint64_t tid, start, length;
	if (!profiler->has_samples ||
	    !(is_hang ||
	      (field_true(record->json, "jank") && field_is(record->json, "cause", "app"))) ||
	    !field_u64(record->json, "tid", &tid) || !field_u64(record->json, "ticks", &start) ||
	    !field_ticks(record->json, "ms", profiler->capture->timebase, &length) ||
	    start > UINT64_MAX - length) {
		record_pass(record);
		return;
	}
	struct interval ticks = { start, start + length };
	json_t *named = json_copy(record->json);
	name_stall(profiler, named, &profiler->recent, tid, ticks);
	record_emit(named);
	if (!is_hang || hangs->count == MAX_HANGS)
		return;
	hangs->items =
		xgrow(hangs->items, &hangs->capacity, hangs->count + 1, sizeof *hangs->items);
	hangs->items[hangs->count++] = (struct known_hang){ tid, ticks };
}

struct launch_waits {
	const struct launch_times *launch;
	struct recent_samples samples;
};

static bool copy_wait(void *launch_waits, const struct sample *sample)
{
	struct launch_waits *waits = launch_waits;
	for (size_t i = 0; sample->tid == waits->launch->main_tid && sample->stack.count &&
	                   i < sample->request_count;
	     i++)
		if (interval_shared(sample->requests[i].wait, waits->launch->ticks)) {
			recent_add(&waits->samples, sample);
			break;
		}
	return false;
}

static json_t *waits_of(const json_t *launch)
{
	return json_object_get(json_object_get(json_object_get(launch, "why"), "waits"), "items");
}

static void write_launch(struct profiler *self, const struct record *record,
                         const struct launch_times *launch)
{
	struct launch_waits waits = { .launch = launch };
	if (!self->has_samples || json_array_size(waits_of(record->json)) == 0) {
		record_pass(record);
		return;
	}
	json_t *named = json_deep_copy(record->json), *items = waits_of(named);
	hold_offer(&self->hold, launch->pid, copy_wait, &waits);
	for (size_t i = 0; i < json_array_size(items); i++) {
		json_t *item = json_array_get(items, i);
		uint64_t start, length;
		if (field_ticks(item, "startMs", self->capture->timebase, &start) &&
		    field_ticks(item, "ms", self->capture->timebase, &length))
			name_stall(self, item, &waits.samples, launch->main_tid,
			           (struct interval){ launch->ticks.from + start,
			                              launch->ticks.from + start + length });
	}
	record_emit(named);
	recent_free(&waits.samples);
}

void profiler_launch(struct profiler *profiler, const struct record *record)
{
	struct launch_times launch;
	if (!launch_read(&launch, record->json, profiler->capture->timebase,
	                 profiler->sampler.loss.last_ticks)) {
		record_pass(record);
		return;
	}
	write_launch(profiler, record, &launch);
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
	recent_free(&profiler->recent);
	free(profiler->tally.hangs.items);
	profiler->tally.hangs = (struct known_hangs){ 0 };
	recording_clear(&profiler->recording);
	for (size_t i = 0; i < HOLD_QUEUES; i++)
		spool_free(&profiler->hold.queues[i]);
	sampler_clear(&profiler->sampler);
	profiler->window_open = profiler->has_samples = false;
	profiler->released_ticks = 0;
}
