#include "extras/kdt-stacks/sampler.h"

#include <string.h>

#include "common/ndjson/field.h"

enum {
	SAMPLER_USER_STACK = 0x08,
	FLAG_DEFERRED = 0x01,
	FLAG_NOT_INTERRUPT = 0x10,
	THREAD_WAITING = 0x04,
	THREAD_IDLE = 0x40,
	STACK_VALID = 0x01,
	STACK_TRUNCATED = 0x10,
	WORDS_PER_RECORD = 4,

	MAX_WORDS = 256,
	MAX_SITES = 2000000,
	/* Past any of these, open requests are given up as having no stack. */
	MAX_THREADS = 4096,
	MAX_THREAD_REQUESTS = 8192,
	MAX_REQUESTS = 65536,
};

/* The records from a sample's START to its END. */
struct bracket {
	bool open, is_request, has_header, damaged;
	int32_t pid; /* by the record of a user thread that is not idle; else 0 */
	struct sample_request request;
	struct sampled_stack stack;
	union stack_word *words;
	size_t word_count;
};

struct sampled_thread {
	uint64_t tid;
	struct bracket bracket;
	struct sampled_process process; /* that of the open requests, whose images are retained */
	LIST(struct sample_request) requests;
};

/* Hands on the first `count` requests. With no bracket they have no stack. */
static void answer(struct sampler *self, struct sampled_thread *thread, size_t count,
                   const struct bracket *bracket)
{
	if (count == 0 && bracket == NULL)
		return;
	struct sample sample = { thread->process, thread->tid, .requests = thread->requests.items,
		                 .request_count = count };
	if (bracket) {
		sample.stack = bracket->stack;
		sample.words = bracket->words;
	}
	self->take(self->context, &sample);
	self->request_count -= count;
	thread->requests.count -= count;
	if (thread->requests.count) {
		memmove(thread->requests.items, thread->requests.items + count,
		        thread->requests.count * sizeof(struct sample_request));
	} else {
		image_list_release(thread->process.images);
		thread->process = (struct sampled_process){ 0 };
	}
}

static void give_up(struct sampler *self, struct sampled_thread *thread)
{
	answer(self, thread, thread->requests.count, NULL);
}

static void close_thread(struct sampler *self, struct sampled_thread *thread)
{
	if (thread == NULL)
		return;
	give_up(self, thread);
	free(thread->bracket.words);
	free(thread->requests.items);
	free(thread);
}

void sampler_break(struct sampler *sampler)
{
	map_foreach(&sampler->threads, slot)
		close_thread(sampler, slot->value);
	map_clear(&sampler->threads, NULL);
	map_clear(&sampler->last_sampled, free);
}

void sampler_settle(struct sampler *sampler, int32_t pid, uint64_t ticks)
{
	map_foreach(&sampler->threads, slot) {
		struct sampled_thread *thread = slot->value;
		size_t count = 0;
		while (count < thread->requests.count && thread->process.pid == pid &&
		       thread->requests.items[count].ticks < ticks)
			count++;
		answer(sampler, thread, count, NULL);
	}
}

static void begin_bracket(struct sampler *self, const struct event *event)
{
	/* A bracket with no END has lost records, among which a stack may have been. */
	struct sampled_thread *thread = map_get(&self->threads, event->tid);
	if (thread && thread->bracket.open)
		give_up(self, thread);
	if (self->threads.count >= MAX_THREADS || self->request_count >= MAX_REQUESTS)
		sampler_break(self);
	uint32_t action = event->args[1] < MAX_TIMER_ACTIONS ? (uint32_t)event->args[1] : 0;
	struct sample_request request = { event->ticks, self->periods[action], .action = action };
	if (event->args[3] & FLAG_NOT_INTERRUPT)
		request.cause = request.period ? CAUSE_RETURN : CAUSE_OTHER;
	thread = map_obtain(&self->threads, event->tid, sizeof *thread);
	thread->tid = event->tid;
	free(thread->bracket.words);
	thread->bracket = (struct bracket){
		.open = true,
		.is_request = event->args[3] & FLAG_DEFERRED && event->args[0] & SAMPLER_USER_STACK,
		.request = request,
		.stack.ticks = event->ticks,
	};
}

static void read_thread(struct bracket *bracket, const struct event *event)
{
	uint64_t pid = event->args[0], state = event->args[3];
	bool is_own = pid <= INT32_MAX && event->args[1] == event->tid && !(state & THREAD_IDLE);
	bracket->pid = is_own ? (int32_t)pid : 0;
	if (bracket->request.cause == CAUSE_OTHER && state & THREAD_WAITING)
		bracket->request.cause = CAUSE_WAITING;
}

static void read_header(struct bracket *bracket, const struct event *event)
{
	uint64_t count = event->args[1], index = event->args[2], async = event->args[3];
	bracket->damaged |= bracket->has_header || !(event->args[0] & STACK_VALID) || count == 0 ||
	                    count > MAX_WORDS || async > MAX_WORDS - count ||
	                    (async && index > count);
	bracket->has_header = true;
	if (bracket->damaged)
		return;
	bracket->stack.count = (uint32_t)count;
	bracket->stack.async_index = async ? (uint32_t)index : 0;
	bracket->stack.async_count = (uint32_t)async;
	bracket->stack.truncated = event->args[0] & STACK_TRUNCATED;
	bracket->words =
		xmalloc((size_t)(count + async + WORDS_PER_RECORD) * sizeof *bracket->words);
}

static void read_words(struct bracket *bracket, const struct event *event)
{
	bracket->damaged |= bracket->word_count >= stack_words(&bracket->stack);
	if (bracket->damaged)
		return;
	memcpy(bracket->words + bracket->word_count, event->args, sizeof event->args);
	bracket->word_count += WORDS_PER_RECORD;
}

/* Requests from before an exec are not answered by the new program's stack. */
static void set_process(struct sampler *self, struct sampled_thread *thread, int32_t pid,
                        const struct owner *owner)
{
	struct sampled_process *process = &thread->process;
	struct image_list *images = images_of(&self->images, pid, thread->tid);
	if (process->images != images || thread->requests.count == MAX_THREAD_REQUESTS)
		give_up(self, thread);
	if (process->images == NULL)
		*process = (struct sampled_process){ image_list_retain(images), .pid = pid };
	if (owner && owner->pid == pid && owner->name && owner->name_size < sizeof process->name) {
		memcpy(process->name, owner->name, owner->name_size);
		process->name[owner->name_size] = '\0';
	}
}

static bool is_timers(const struct sample_request *request)
{
	return request->cause == CAUSE_TIMER || request->cause == CAUSE_RETURN;
}

/*
 * The timer would have sampled a thread that ran. So one that comes back was off the cores since
 * its last sample, less the period that this stands for.
 */
static void time_absence(struct sampler *self, uint64_t tid, struct sample_request *request)
{
	uint64_t *last = map_get(&self->last_sampled, tid);
	if (last && request->cause == CAUSE_RETURN && request->ticks > *last &&
	    request->ticks - *last > request->period)
		request->wait = (struct interval){ *last + request->period, request->ticks };
	if (last == NULL && self->last_sampled.count == MAX_THREADS)
		map_clear(&self->last_sampled, free);
	last = map_obtain(&self->last_sampled, tid, sizeof *last);
	*last = request->ticks;
}

static void end_bracket(struct sampler *self, struct sampled_thread *thread, uint64_t ticks,
                        const struct owner *owner)
{
	struct bracket *bracket = &thread->bracket;
	int32_t pid = bracket->pid == 0 && owner ? owner->pid : bracket->pid;
	bool has_stack = bracket->has_header && !bracket->damaged && pid > 0 &&
	                 bracket->word_count >= stack_words(&bracket->stack);
	bool has_request = bracket->is_request && bracket->pid;
	if (has_stack || has_request)
		set_process(self, thread, pid, owner);
	if (has_request) {
		if (is_timers(&bracket->request))
			time_absence(self, thread->tid, &bracket->request);
		list_add(&thread->requests, bracket->request);
		self->request_count++;
	}
	bracket->stack.end_ticks = ticks;
	if (has_stack || bracket->has_header || bracket->damaged)
		answer(self, thread, thread->requests.count, has_stack ? bracket : NULL);
	free(bracket->words);
	*bracket = (struct bracket){ 0 };
	if (thread->requests.count == 0)
		close_thread(self, map_remove(&self->threads, thread->tid));
}

static void continue_bracket(struct sampler *self, const struct event *event,
                             const struct owner *owner)
{
	struct sampled_thread *thread = map_get(&self->threads, event->tid);
	if (thread == NULL || !thread->bracket.open) /* its START was lost */
		close_thread(self, map_remove(&self->threads, event->tid));
	else if (event->id == ID_USER_STACK_DATA)
		read_words(&thread->bracket, event);
	else if (event->id == ID_SAMPLE_THREAD)
		read_thread(&thread->bracket, event);
	else if (event->id == ID_USER_STACK_HEADER)
		read_header(&thread->bracket, event);
	else
		end_bracket(self, thread, event->ticks, owner);
}

static void read_timer(struct sampler *self, uint64_t action, uint64_t period)
{
	if (action == 0 || action >= MAX_TIMER_ACTIONS || period > UINT32_MAX * UINT64_C(16))
		return;
	self->periods[action] = period;
	if (self->first_periods[action] == 0)
		self->first_periods[action] = period;
}

static void on_gap(void *sampler, const struct gap *gap)
{
	struct sampler *self = sampler;
	sampler_break(self);
	images_gap(&self->images);
	scheduler_gap(&self->scheduler);
	thread_states_cut(&self->states, gap->ticks.from);
}

/* A thread's wait belongs to the request that was made as it began. */
static void on_stretch(void *sampler, const struct stretch *stretch)
{
	if (stretch->state != THREAD_BLOCKED || stretch->cut || stretch->broken ||
	    stretch->wait_from == 0 || stretch->wait_from > stretch->ticks.to)
		return;
	struct sampled_thread *thread =
		map_get(&((struct sampler *)sampler)->threads, stretch->tid);
	struct sample_request *last =
		thread && thread->requests.count ? list_last(&thread->requests) : NULL;
	if (last && !is_timers(last) && last->wait.to == 0)
		last->wait = (struct interval){ stretch->wait_from, stretch->ticks.to };
}

static void follow_program(struct sampler *self, const struct event *event, int32_t pid)
{
	if (images_want(event->id)) {
		images_event(&self->images, event, pid);
	} else if (id_event(event->id) == ID_DLOPEN) {
		/* One that ran before the trace announces only what it loads from now on. */
		struct image_list *list = images_of(&self->images, pid, event->tid);
		list->overflowed |= list->since == 0 && !list->is_listed;
	} else if (id_subclass(event->id) == SUBCLASS_RUN_LOOP) {
		self->has_run_loops = true;
		if (event->id == (ID_LOOP_ITERATION | FUNC_START) && event->args[1] == 1 &&
		    pid != NO_PID)
			images_of(&self->images, pid, event->tid)->main_loop = event->tid;
	}
}

void sampler_event(struct sampler *sampler, const struct event *event, const struct owner *owner)
{
	struct step step;
	if (!loss_admits(&sampler->loss, sampler->capture->timebase, event))
		return;
	switch (event->id) {
	case ID_SAMPLE | FUNC_START:
		begin_bracket(sampler, event);
		return;
	case ID_SAMPLE_THREAD:
	case ID_USER_STACK_HEADER:
	case ID_USER_STACK_DATA:
	case ID_SAMPLE | FUNC_END:
		continue_bracket(sampler, event, owner);
		return;
	case ID_TIMER_FIRED:
		read_timer(sampler, event->args[3], event->args[2]);
		return;
	case ID_THREAD_TERMINATE:
	case ID_EXEC:
		close_thread(sampler,
		             map_remove(&sampler->threads,
		                        event->id == ID_EXEC ? event->tid : event->args[0]));
		break;
	}
	follow_program(sampler, event, owner ? owner->pid : NO_PID);
	if (scheduler_wants(event->id) && scheduler_step(&sampler->scheduler, event, &step))
		thread_states_step(&sampler->states, &step);
}

/* Held samples refer to a site, so it is never replaced. */
static void read_site(struct sampler *self, const json_t *record)
{
	uint64_t number, address, line = 0;
	if (!field_u64(record, "id", &number) || !field_hex(record, "address", &address) ||
	    map_get(&self->sites, number) || self->sites.count == MAX_SITES)
		return;
	struct recorded_site *site = map_obtain(&self->sites, number, sizeof *site);
	const struct name *function = names_function(self->names, field_text(record, "function"));
	site->address = address;
	site->is_return = field_true(record, "return");
	image_from_record(&site->image, record, "loadAddress");
	if (function == NULL)
		return;
	field_u64(record, "line", &line);
	site->location = location_new(0, &function, 1);
	site->location->own.file = names_file(self->names, field_text(record, "file"));
	site->location->own.line = (uint32_t)line;
}

/*
 * With a frame lost, the others would call the wrong ones: there are none. Some callers are marks
 * of Instruments: 0 ends a stack, 1 ends one that was too deep, and all ones is a seam within it.
 */
static void read_frames(const struct sampler *self, const json_t *numbers,
                        union stack_word words[STACK_MAX_FRAMES], struct sampled_stack *stack)
{
	stack->truncated = json_array_size(numbers) > STACK_MAX_FRAMES;
	for (size_t i = 0; i < json_array_size(numbers) && i < STACK_MAX_FRAMES; i++) {
		const struct recorded_site *site = NULL;
		uint64_t number;
		if (value_u64(json_array_get(numbers, i), &number))
			site = map_get(&self->sites, number);
		if (site == NULL) {
			stack->count = 0;
			return;
		}
		stack->truncated |= i && site->address == 1;
		if (i == 0 || (site->address > 1 && site->address != UINT64_MAX))
			words[stack->count++].site = site;
	}
}

static void read_backtrace(const struct sampler *self, const json_t *record)
{
	union stack_word words[STACK_MAX_FRAMES];
	const json_t *is_main = json_object_get(record, "mainThread");
	const char *name = field_text(record, "process");
	struct sample_request request = { .cause = CAUSE_WAITING };
	struct sample sample = { .words = words, .requests = &request, .request_count = 1 };
	if (!field_u64(record, "ticks", &request.ticks) ||
	    !field_pid(record, "pid", &sample.process.pid) ||
	    !field_u64(record, "tid", &sample.tid))
		return;
	field_u64(record, "ns", &request.period);
	if (field_true(record, "running"))
		request.cause = json_object_get(record, "cycles") ? CAUSE_CYCLES : CAUSE_TIMER;
	if (json_is_boolean(is_main))
		sample.main_thread = json_is_true(is_main) ? MAIN_YES : MAIN_NO;
	if (name)
		memcpy(sample.process.name, name,
		       text_whole(name, strnlen(name, sizeof sample.process.name - 1)));
	sample.stack.ticks = sample.stack.end_ticks = request.ticks;
	read_frames(self, json_object_get(record, "sites"), words, &sample.stack);
	self->take(self->context, &sample);
}

void sampler_record(struct sampler *sampler, const struct record *record)
{
	if (record->type == RECORD_MAPPING) {
		images_mapping(&sampler->images, record->json);
	} else if (record->type == RECORD_SITE) {
		read_site(sampler, record->json);
	} else if (record->type == RECORD_BACKTRACE) {
		read_backtrace(sampler, record->json);
	} else {
		loss_record(&sampler->loss, record);
		scene_history_note(&sampler->scenes, sampler->capture, record,
		                   sampler->loss.last_ticks);
	}
}

static void free_site(void *recorded_site)
{
	struct recorded_site *site = recorded_site;
	free(site->image.path);
	free(site->location);
	free(site);
}

void sampler_reset(struct sampler *sampler)
{
	thread_states_cut(&sampler->states, sampler->loss.last_ticks);
	images_clear(&sampler->images);
	scene_history_begin(&sampler->scenes, 0, NULL);
	loss_clear(&sampler->loss);
	map_clear(&sampler->sites, free_site);
	*sampler = (struct sampler){ sampler->capture,
		                     sampler->names,
		                     sampler->take,
		                     sampler->context,
		                     .loss = { .context = sampler, .gap = on_gap },
		                     .states = { .context = sampler, .stretch = on_stretch } };
}
