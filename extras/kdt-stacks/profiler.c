/* Decides when samples are written: with their launch, or once no launch can claim them. */
#include <math.h>
#include <string.h>

#include "common/kdebug/boundary.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "extras/kdt-stacks/profile.h"

enum {
	/* kdt-phases waits that long from UIKit's first event, and dyld's work comes before it. */
	HOLD_SECONDS = 2 * LAUNCH_PATIENCE_SECONDS,
	WINDOW_HOLD_SECONDS = 600,
	SLOT_SECONDS = 10,
	RECENT_BYTES = 4 << 20, /* over a minute of one thread, at 10 ms */
	MAX_HANGS = 1024,
};

/* A copy of a sample, which retains its images. Its words follow its requests. */
struct held_sample {
	uint64_t serial, ticks; /* when it came */
	struct sample sample;
	struct sample_request requests[];
};

static size_t held_size(const struct sample *sample)
{
	return sizeof(struct held_sample) + sample->request_count * sizeof *sample->requests +
	       stack_words(&sample->stack) * sizeof *sample->words;
}

static void copy_sample(struct held_sample *held, const struct sample *sample)
{
	held->sample = *sample;
	if (sample->process.images)
		image_list_retain(sample->process.images);
	if (sample->request_count)
		memcpy(held->requests, sample->requests,
		       sample->request_count * sizeof *held->requests);
	if (sample->words)
		memcpy(held->requests + sample->request_count, sample->words,
		       stack_words(&sample->stack) * sizeof *sample->words);
}

/* A spool moves its items, so the pointers are set at each use. */
static const struct sample *sample_in(struct held_sample *held)
{
	held->sample.requests = held->requests;
	held->sample.words = (const void *)(held->requests + held->sample.request_count);
	return &held->sample;
}

static uint64_t ticks_of(const struct sample *sample)
{
	return sample->stack.count ? sample->stack.ticks
	                           : sample->requests[sample->request_count - 1].ticks;
}

/* Forgets the oldest, until they take no more than that. */
static void recent_trim(struct recent_samples *recent, size_t bytes)
{
	while (recent->bytes > bytes) {
		struct held_sample *held = recent->list.items[recent->first++];
		recent->bytes -= held_size(&held->sample);
		image_list_release(held->sample.process.images);
		free(held);
	}
	if (bytes == 0) {
		free((void *)recent->list.items);
		*recent = (struct recent_samples){ 0 };
	} else if (recent->first > recent->list.count / 2) {
		recent->list.count -= recent->first;
		memmove((void *)recent->list.items, (void *)(recent->list.items + recent->first),
		        recent->list.count * sizeof(struct held_sample *));
		recent->first = 0;
	}
}

/* The sample has a stack. */
static void recent_add(struct recent_samples *recent, const struct sample *sample)
{
	struct held_sample *held = xmalloc(held_size(sample));
	copy_sample(held, sample);
	list_add(&recent->list, held);
	recent->bytes += held_size(sample);
	recent_trim(recent, RECENT_BYTES);
}

/* A hang is forgotten once its samples have left the hold. */
static void write_outside(struct profiler *self)
{
	size_t kept = 0;
	list_foreach(struct known_hang, hang, &self->tally.hangs)
		if (hang->ticks.to >= self->slot_ticks)
			self->tally.hangs.items[kept++] = *hang;
	self->tally.hangs.count = kept;
	writer_flush(&self->writer, &self->tally, &self->tally.outside);
	self->slot_ticks = 0;
}

static void add_outside(struct profiler *self, const struct sample *sample)
{
	uint64_t ticks = ticks_of(sample);
	uint64_t slot = timebase_ticks(self->sampler.capture->timebase, SLOT_SECONDS);
	if (self->tally.outside.bytes > TABLE_MAX_BYTES ||
	    (self->slot_ticks && ticks > self->slot_ticks && ticks - self->slot_ticks >= slot))
		write_outside(self);
	if (self->slot_ticks == 0)
		self->slot_ticks = ticks;
	if (ticks > self->released_ticks)
		self->released_ticks = ticks;
	tally_add(&self->tally, sample);
}

/* Counts the samples that came at or before that time, in order, as outside any launch. */
static void release(struct profiler *self, uint64_t ticks)
{
	for (;;) {
		struct held_sample *oldest = NULL;
		for (size_t i = 0; i < HOLD_QUEUES; i++) {
			struct held_sample *held =
				self->held[i].count ? spool_front(&self->held[i]) : NULL;
			if (held && (oldest == NULL || held->serial < oldest->serial))
				oldest = held;
		}
		if (oldest == NULL || oldest->ticks > ticks)
			return;
		add_outside(self, sample_in(oldest));
		image_list_release(oldest->sample.process.images);
		spool_pop(&self->held[(uint32_t)oldest->sample.process.pid % HOLD_QUEUES]);
	}
}

/* Offers each held sample of the pid, in order, and forgets those that `claims` is true of. */
static void offer(struct profiler *self, int32_t pid,
                  bool (*claims)(struct profiler *, const struct sample *))
{
	struct spool *queue = &self->held[(uint32_t)pid % HOLD_QUEUES];
	struct spool kept = { .in_memory = queue->in_memory };
	for (struct held_sample *held; (held = spool_front(queue)) != NULL; spool_pop(queue)) {
		size_t size = held_size(&held->sample);
		if (held->sample.process.pid == pid && claims(self, sample_in(held)))
			image_list_release(held->sample.process.images);
		else
			memcpy(spool_push(&kept, size), held, size);
	}
	spool_free(queue);
	*queue = kept;
}

/* Until its run loop shows which thread of a running program is the main one, any may be. */
static bool may_be_main(const struct profiler *self, const struct sample *sample)
{
	const struct image_list *program = sample->process.images;
	if (sample_is_recorded(sample))
		return sample->main_thread != MAIN_NO;
	return sample->tid == program->starter || sample->tid == program->main_loop ||
	       (self->sampler.has_run_loops && !program->starter && !program->main_loop);
}

static void on_sample(void *profiler, const struct sample *sample)
{
	struct profiler *self = profiler;
	const struct sampled_process *process = &sample->process;
	struct owner owner = { process->pid, process->name, .name_size = strlen(process->name) };
	uint64_t now = self->sampler.loss.last_ticks;
	uint64_t age = timebase_ticks(self->sampler.capture->timebase,
	                              self->window_open ? WINDOW_HOLD_SECONDS : HOLD_SECONDS);
	if (sample->request_count == 0 && !self->tally.each) {
		self->weightless++;
		return;
	}
	self->seen++;
	if (selection_takes(&self->selection, &owner)) {
		struct held_sample *held = spool_push(
			&self->held[(uint32_t)process->pid % HOLD_QUEUES], held_size(sample));
		held->serial = self->selected++;
		held->ticks = now;
		copy_sample(held, sample);
		self->has_samples = true;
		if (sample->stack.count && may_be_main(self, sample))
			recent_add(&self->recent, sample);
	}
	/* A launch that is being written must not be parted from its stacks. */
	if (now > age && self->tally.launch == NULL && !sample_is_recorded(sample))
		release(self, now - age);
}

/* A record's ms are exact to a nanosecond, so rounding gives the ticks back. */
static bool field_ticks(const struct profiler *self, const json_t *object, const char *key,
                        uint64_t *ticks)
{
	struct timebase timebase = self->sampler.capture->timebase;
	if (timebase.numer == 0)
		return false;
	double count = round(field_number(object, key) * 1e6 * timebase.denom / timebase.numer);
	if (!(count >= 0 && count < (double)EXACT_LIMIT))
		return false;
	*ticks = (uint64_t)count;
	return true;
}

/* The stall stands in for a launch, so that the tally cuts waits at its ends. */
static void name_stall(struct profiler *self, json_t *record, const struct recent_samples *recent,
                       uint64_t tid, struct interval ticks)
{
	struct launch_times stall = { .main_tid = tid, .ticks = ticks };
	struct tally tally = { &self->sampler, self->tally.symbols, .launch = &stall };
	size_t first = recent->list.count;
	while (first > recent->first &&
	       recent->list.items[first - 1]->sample.stack.ticks >= ticks.from)
		first--;
	for (size_t i = first; i < recent->list.count; i++) {
		const struct sample *sample = sample_in(recent->list.items[i]);
		if (sample->tid == tid && tally_touches_launch(&tally, sample))
			tally_add(&tally, sample);
	}
	symbols_settle(self->tally.symbols);
	stall_name(record, &tally.inside, ticks.to - ticks.from);
	table_clear(&tally.inside);
	table_clear(&tally.outside);
}

/* Writes a `hang` or `frame` record, with the code that held its thread up. */
static void take_stall(struct profiler *self, const struct record *record)
{
	const json_t *json = record->json;
	bool is_hang = record->type == RECORD_HANG;
	bool is_apps = is_hang || (field_true(json, "jank") && field_is(json, "cause", "app"));
	uint64_t tid, start, length;
	if (!self->has_samples || !is_apps || !field_u64(json, "tid", &tid) ||
	    !field_u64(json, "ticks", &start) || !field_ticks(self, json, "ms", &length) ||
	    start > UINT64_MAX - length) {
		record_pass(record);
		return;
	}
	struct interval ticks = { start, start + length };
	json_t *named = json_copy(record->json);
	name_stall(self, named, &self->recent, tid, ticks);
	record_emit(named);
	if (is_hang && self->tally.hangs.count < MAX_HANGS)
		list_add(&self->tally.hangs, (struct known_hang){ tid, ticks });
}

static void read_piece(const struct profiler *self, struct launch_times *launch,
                       const json_t *piece, enum phase phase)
{
	uint64_t start, length = 0;
	if (!field_ticks(self, piece, "startMs", &start))
		return;
	field_ticks(self, piece, "ms", &length);
	struct interval ticks = { launch->ticks.from + start, launch->ticks.from + start + length };
	if (ticks.to > launch->ticks.to)
		launch->ticks.to = ticks.to;
	if (phase != PHASE_COUNT && launch->count < LAUNCH_MAX_PIECES)
		launch->pieces[launch->count++] = (struct phase_piece){ ticks, phase };
}

/* Any other `partial` phase may hold time that is another's, such as a lost callback's. */
static bool has_true_ends(const json_t *phase)
{
	enum launch_reason reason = launch_reason_of(phase);
	return quality_of(phase) == QUALITY_CANDIDATE ||
	       (quality_of(phase) == QUALITY_PARTIAL &&
	        (reason == LAUNCH_PAUSED || reason == LAUNCH_PREWARMED));
}

/* False if it has no pid or no start. One that never drew a frame lasts until now. */
static bool read_launch(const struct profiler *self, struct launch_times *launch,
                        const json_t *record)
{
	if (!field_pid(record, "pid", &launch->pid) ||
	    !field_u64(record, "startTicks", &launch->ticks.from) ||
	    launch->ticks.from > UINT64_MAX - 2 * EXACT_LIMIT)
		return false;
	launch->ticks.to = launch->ticks.from;
	field_u64(record, "mainTid", &launch->main_tid);
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		json_t *json =
			json_object_get(json_object_get(record, "phases"), phase_info[phase].key);
		json_t *pieces = json_object_get(json, "pieces");
		enum phase counted = has_true_ends(json) ? phase : PHASE_COUNT;
		if (!json_is_array(pieces))
			read_piece(self, launch, json, counted);
		for (size_t i = 0; i < json_array_size(pieces); i++)
			read_piece(self, launch, json_array_get(pieces, i), counted);
	}
	if (!field_u64(record, "endTicks", &launch->ticks.to) && field_true(record, "failed"))
		launch->ticks.to = self->sampler.loss.last_ticks;
	return true;
}

static bool copy_wait(struct profiler *self, const struct sample *sample)
{
	const struct launch_times *launch = self->tally.launch;
	bool waited = false;
	for (size_t i = 0; i < sample->request_count; i++)
		waited |= interval_shared(sample->requests[i].wait, launch->ticks) > 0;
	if (waited && sample->tid == launch->main_tid && sample->stack.count)
		recent_add(&self->waits, sample);
	return false;
}

static json_t *waits_of(const json_t *launch)
{
	return json_object_get(json_object_get(json_object_get(launch, "why"), "waits"), "items");
}

/* A copy of the record, with the code that waited in each of its waits. */
static json_t *name_waits(struct profiler *self, const json_t *record)
{
	const struct launch_times *launch = self->tally.launch;
	json_t *named = json_deep_copy(record), *wait;
	uint64_t start, length, from = launch->ticks.from;
	size_t i;
	offer(self, launch->pid, copy_wait);
	json_array_foreach(waits_of(named), i, wait)
		if (field_ticks(self, wait, "startMs", &start) &&
		    field_ticks(self, wait, "ms", &length))
			name_stall(self, wait, &self->waits, launch->main_tid,
			           (struct interval){ from + start, from + start + length });
	recent_trim(&self->waits, 0);
	return named;
}

static bool add_inside(struct profiler *self, const struct sample *sample)
{
	if (!tally_touches_launch(&self->tally, sample))
		return false;
	if (self->tally.inside.bytes > TABLE_MAX_BYTES)
		writer_flush(&self->writer, &self->tally, &self->tally.inside);
	tally_add(&self->tally, sample);
	return true;
}

/* Writes a `launch` record, and then its stacks. */
static void take_launch(struct profiler *self, const struct record *record)
{
	struct launch_times launch = { 0 };
	self->had_launch = true;
	if (!read_launch(self, &launch, record->json)) {
		record_pass(record);
		return;
	}
	self->tally.launch = &launch;
	if (self->has_samples && json_array_size(waits_of(record->json)))
		record_emit(name_waits(self, record->json));
	else
		record_pass(record);
	if (self->released_ticks > launch.ticks.from)
		complain(STATUS_DONE,
		         "this launch began over %d s before its record came, so its first samples "
		         "count as outside any launch",
		         HOLD_SECONDS);
	if (!self->tally.each)
		sampler_settle(&self->sampler, launch.pid, launch.ticks.to);
	offer(self, launch.pid, add_inside);
	writer_flush(&self->writer, &self->tally, &self->tally.inside);
	self->tally.launch = NULL;
	if (self->tally.outside.bytes > TABLE_MAX_BYTES)
		write_outside(self);
}

void profiler_start(struct profiler *profiler, const struct capture *capture,
                    struct symbols *symbols)
{
	*profiler = (struct profiler){
		.selection.pid = NO_PID,
		.sampler = { capture, &symbols->names, on_sample, .context = profiler },
		.tally = { &profiler->sampler, .symbols = symbols },
	};
	sampler_reset(&profiler->sampler);
}

void profiler_event(void *profiler, const struct event_line *line, struct owner *owner)
{
	struct profiler *self = profiler;
	self->had_event = true;
	sampler_event(&self->sampler, &line->event, owner);
}

void profiler_record(void *profiler, const struct record *record)
{
	struct profiler *self = profiler;
	if (record->type == RECORD_CAPTURE)
		self->had_recording |= json_object_get(record->json, "tables") != NULL;
	else if (record->type == RECORD_WINDOW)
		self->window_open = field_is(record->json, "state", "open");
	else if (record->type == RECORD_LAUNCH)
		take_launch(self, record);
	else if (record->type == RECORD_HANG || record->type == RECORD_FRAME)
		take_stall(self, record);
	else
		sampler_record(&self->sampler, record);
}

void profiler_finish(void *profiler)
{
	struct profiler *self = profiler;
	sampler_break(&self->sampler);
	release(self, UINT64_MAX);
	write_outside(self);
	recent_trim(&self->recent, 0);
	for (size_t i = 0; i < HOLD_QUEUES; i++)
		spool_free(&self->held[i]);
	sampler_reset(&self->sampler);
	free(self->tally.hangs.items);
	memset(&self->tally.hangs, 0, sizeof self->tally.hangs);
	self->window_open = self->has_samples = false;
	self->released_ticks = 0;
}
