#include "extras/kdt-stacks/trace/sampler.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/kdebug/ids.h"

enum {
	SAMPLER_USER_STACK = 0x08,
	FLAG_DEFERRED = 0x01,
	FLAG_NOT_INTERRUPT = 0x10,
	THREAD_WAITING = 0x04,
	THREAD_IDLE = 0x40,
	STACK_VALID = 0x01,
	STACK_TRUNCATED = 0x10,
	WORDS_PER_RECORD = 4,
};

/* The records from a sample's START to its END. */
struct bracket {
	bool open, is_request, has_header, damaged;
	bool has_thread; /* a thread record of a user thread that is not idle */
	int32_t pid;
	struct sample_request request;
	struct sampled_stack stack;
	uint64_t *words;
	size_t word_count;
};

struct sampled_thread {
	uint64_t tid;
	struct bracket bracket;
	struct sampled_process process; /* that of the open requests, whose images are retained */
	struct sample_request *requests;
	size_t count, capacity;
};

/* Hands on the first `count` requests. With no bracket they have no stack. */
static void answer(struct assembly *self, struct sampled_thread *thread, size_t count,
                   const struct bracket *bracket)
{
	if (count == 0 && bracket == NULL)
		return;
	self->sample(self->context,
	             &(struct sample){
			     .process = thread->process,
			     .tid = thread->tid,
			     .stack = bracket ? bracket->stack : (struct sampled_stack){ 0 },
			     .words = bracket ? bracket->words : NULL,
			     .requests = thread->requests,
			     .request_count = count,
		     });
	self->request_count -= count;
	thread->count -= count;
	if (thread->count) {
		memmove(thread->requests, thread->requests + count,
		        thread->count * sizeof *thread->requests);
	} else {
		image_list_release(thread->process.images);
		thread->process = (struct sampled_process){ 0 };
	}
}

static void give_up(struct assembly *self, struct sampled_thread *thread)
{
	answer(self, thread, thread->count, NULL);
}

static void clear_bracket(struct sampled_thread *thread)
{
	free(thread->bracket.words);
	thread->bracket = (struct bracket){ 0 };
}

static void free_thread(void *thread)
{
	clear_bracket(thread);
	free(((struct sampled_thread *)thread)->requests);
	free(thread);
}

static void drop_thread(struct assembly *self, uint64_t tid)
{
	struct sampled_thread *thread = map_remove(&self->threads, tid);
	if (thread) {
		give_up(self, thread);
		free_thread(thread);
	}
}

void assembly_break(struct assembly *assembly)
{
	map_foreach(&assembly->threads, slot)
		give_up(assembly, slot->value);
	map_clear(&assembly->threads, free_thread);
	map_clear(&assembly->last_sampled, free);
}

void assembly_settle(struct assembly *assembly, int32_t pid, uint64_t ticks)
{
	map_foreach(&assembly->threads, slot) {
		struct sampled_thread *thread = slot->value;
		size_t count = 0;
		while (count < thread->count && thread->process.pid == pid &&
		       thread->requests[count].ticks < ticks)
			count++;
		answer(assembly, thread, count, NULL);
	}
}

static void begin(struct assembly *self, const struct event *event)
{
	/* A bracket with no END has lost records, among which a stack may have been. */
	struct sampled_thread *thread = map_get(&self->threads, event->tid);
	if (thread && thread->bracket.open) {
		give_up(self, thread);
		clear_bracket(thread);
	}
	if (self->threads.count >= ASSEMBLY_MAX_THREADS ||
	    self->request_count >= ASSEMBLY_MAX_REQUESTS) {
		assembly_break(self);
		thread = NULL;
	}
	if (thread == NULL) {
		thread = xcalloc(1, sizeof *thread);
		thread->tid = event->tid;
		map_put(&self->threads, event->tid, thread);
	}
	uint32_t action = event->args[1] < ASSEMBLY_MAX_ACTIONS ? (uint32_t)event->args[1] : 0;
	thread->bracket = (struct bracket){
		.open = true,
		.is_request = event->args[3] & FLAG_DEFERRED && event->args[0] & SAMPLER_USER_STACK,
		.request = { .ticks = event->ticks,
		             .period = self->periods[action],
		             .cause = !(event->args[3] & FLAG_NOT_INTERRUPT) ? CAUSE_TIMER
		                      : self->periods[action]                ? CAUSE_RETURN
		                                                             : CAUSE_OTHER,
		             .action = action },
		.stack.ticks = event->ticks,
	};
}

static void read_thread(struct bracket *bracket, const struct event *event)
{
	uint64_t pid = event->args[0], state = event->args[3];
	bracket->has_thread = pid > 0 && pid <= INT32_MAX && event->args[1] == event->tid &&
	                      !(state & THREAD_IDLE);
	bracket->pid = bracket->has_thread ? (int32_t)pid : NO_PID;
	if (bracket->request.cause == CAUSE_OTHER && state & THREAD_WAITING)
		bracket->request.cause = CAUSE_WAITING;
}

static void read_header(struct bracket *bracket, const struct event *event)
{
	uint64_t count = event->args[1], index = event->args[2], async = event->args[3];
	bracket->damaged |= bracket->has_header || !(event->args[0] & STACK_VALID) || count == 0 ||
	                    count > STACK_MAX_WORDS || async > STACK_MAX_WORDS - count ||
	                    (async && index > count);
	bracket->has_header = true;
	if (bracket->damaged)
		return;
	bracket->stack.count = (uint32_t)count;
	bracket->stack.async_index = async ? (uint32_t)index : 0;
	bracket->stack.async_count = (uint32_t)async;
	bracket->stack.truncated = event->args[0] & STACK_TRUNCATED;
	bracket->words = xmalloc((size_t)(count + async + WORDS_PER_RECORD) * sizeof(uint64_t));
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
static void join(struct assembly *self, struct sampled_thread *thread, int32_t pid,
                 const struct owner *owner)
{
	struct sampled_process *process = &thread->process;
	struct image_list *images = images_of(self->images, pid, thread->tid);
	if (process->images != images || thread->count == ASSEMBLY_MAX_THREAD_REQUESTS)
		give_up(self, thread);
	if (process->images == NULL)
		*process =
			(struct sampled_process){ .images = image_list_retain(images), .pid = pid };
	if (owner && owner->pid == pid && owner->name && owner->name_size < sizeof process->name) {
		memcpy(process->name, owner->name, owner->name_size);
		process->name[owner->name_size] = '\0';
	}
}

/*
 * The timer would have sampled a thread that ran. So one that comes back was off the cores since
 * its last sample, less the period that this stands for.
 */
static void time_absence(struct assembly *self, uint64_t tid, struct sample_request *request)
{
	uint64_t *last = map_get(&self->last_sampled, tid);
	if (last && request->cause == CAUSE_RETURN && request->ticks > *last &&
	    request->ticks - *last > request->period)
		request->wait = (struct interval){ *last + request->period, request->ticks };
	if (last == NULL && self->last_sampled.count == ASSEMBLY_MAX_THREADS)
		map_clear(&self->last_sampled, free);
	if (last == NULL)
		map_put(&self->last_sampled, tid, last = xmalloc(sizeof *last));
	*last = request->ticks;
}

static void add_request(struct assembly *self, struct sampled_thread *thread)
{
	struct sample_request *request = &thread->bracket.request;
	if (request->cause == CAUSE_TIMER || request->cause == CAUSE_RETURN)
		time_absence(self, thread->tid, request);
	thread->requests = xgrow(thread->requests, &thread->capacity, thread->count + 1,
	                         sizeof *thread->requests);
	thread->requests[thread->count++] = thread->bracket.request;
	self->request_count++;
}

static void end(struct assembly *self, struct sampled_thread *thread, const struct event *event,
                const struct owner *owner)
{
	struct bracket *bracket = &thread->bracket;
	int32_t pid = bracket->has_thread ? bracket->pid : owner ? owner->pid : NO_PID;
	bool has_stack = bracket->has_header && !bracket->damaged && pid > 0 &&
	                 bracket->word_count >= stack_words(&bracket->stack);
	bool has_request = bracket->is_request && bracket->has_thread;
	if (has_stack || has_request)
		join(self, thread, pid, owner);
	if (has_request)
		add_request(self, thread);
	bracket->stack.end_ticks = event->ticks;
	if (has_stack)
		answer(self, thread, thread->count, bracket);
	else if (bracket->has_header || bracket->damaged)
		give_up(self, thread);
	clear_bracket(thread);
	if (thread->count == 0)
		drop_thread(self, thread->tid);
}

static void continue_bracket(struct assembly *self, const struct event *event,
                             const struct owner *owner)
{
	struct sampled_thread *thread = map_get(&self->threads, event->tid);
	if (thread == NULL)
		return;
	if (!thread->bracket.open)
		drop_thread(self, event->tid); /* its START was lost */
	else if (event->id == ID_SAMPLE_THREAD)
		read_thread(&thread->bracket, event);
	else if (event->id == ID_USER_STACK_HEADER)
		read_header(&thread->bracket, event);
	else if (event->id == ID_USER_STACK_DATA)
		read_words(&thread->bracket, event);
	else
		end(self, thread, event, owner);
}

static void read_timer(struct assembly *self, const struct event *event)
{
	uint64_t period = event->args[2], action = event->args[3];
	if (action == 0 || action >= ASSEMBLY_MAX_ACTIONS || period > UINT32_MAX * UINT64_C(16))
		return;
	self->periods[action] = period;
	if (self->first_periods[action] == 0)
		self->first_periods[action] = period;
}

uint64_t assembly_period(const struct assembly *assembly, const struct sample_request *request)
{
	/* Only one core writes the timer's record, and another may take its first sample sooner. */
	return request->period ? request->period : assembly->first_periods[request->action];
}

/* Takes any event. `owner` may be NULL. */
static void assembly_event(struct assembly *assembly, const struct event *event,
                           const struct owner *owner)
{
	switch (event->id) {
	case ID_SAMPLE | FUNC_START:
		begin(assembly, event);
		break;
	case ID_SAMPLE_THREAD:
	case ID_USER_STACK_HEADER:
	case ID_USER_STACK_DATA:
	case ID_SAMPLE | FUNC_END:
		continue_bracket(assembly, event, owner);
		break;
	case ID_TIMER_FIRED:
		read_timer(assembly, event);
		break;
	case ID_THREAD_TERMINATE:
		drop_thread(assembly, event->args[0]);
		break;
	case ID_EXEC:
		drop_thread(assembly, event->tid);
		break;
	default:
		break;
	}
}

/* A thread's wait, which belongs to the request made as it began. */
static void assembly_wait(struct assembly *assembly, uint64_t tid, struct interval wait)
{
	struct sampled_thread *thread = map_get(&assembly->threads, tid);
	if (thread == NULL || thread->count == 0)
		return;
	struct sample_request *last = &thread->requests[thread->count - 1];
	if (last->cause != CAUSE_TIMER && last->cause != CAUSE_RETURN && last->wait.to == 0)
		last->wait = wait;
}

static void on_gap(void *sampler, const struct gap *gap)
{
	struct sampler *self = sampler;
	assembly_break(&self->assembly);
	images_gap(&self->images);
	scheduler_gap(&self->scheduler);
	thread_states_cut(&self->states, gap->ticks.from);
}

static void on_stretch(void *assembly, const struct stretch *stretch)
{
	if (stretch->state == THREAD_BLOCKED && !stretch->cut && !stretch->broken &&
	    stretch->wait_from && stretch->wait_from <= stretch->ticks.to)
		assembly_wait(assembly, stretch->tid,
		              (struct interval){ stretch->wait_from, stretch->ticks.to });
}

void sampler_start(struct sampler *sampler, sample_handler *handler, void *context)
{
	*sampler = (struct sampler){
		.loss = { .context = sampler, .gap = on_gap },
		.states = { .context = &sampler->assembly, .stretch = on_stretch },
		.assembly = { .context = context, .sample = handler, .images = &sampler->images },
	};
}

/* A program that was running before the trace announces only what it loads from now on. */
static void note_dlopen(struct sampler *self, const struct event *event, int32_t pid)
{
	struct image_list *list = images_of(&self->images, pid, event->tid);
	list->overflowed |= list->since == 0 && !list->is_listed;
}

void sampler_event(struct sampler *sampler, const struct event *event, const struct owner *owner)
{
	struct step step;
	int32_t pid = owner ? owner->pid : NO_PID;
	loss_event(&sampler->loss, event);
	assembly_event(&sampler->assembly, event, owner);
	if (images_want(event->id))
		images_event(&sampler->images, event, pid);
	else if (id_event(event->id) == ID_DLOPEN)
		note_dlopen(sampler, event, pid);
	else if (event->id == (ID_LOOP_ITERATION | FUNC_START) && event->args[1] == 1 &&
	         pid != NO_PID)
		images_of(&sampler->images, pid, event->tid)->main_loop = event->tid;
	sampler->has_run_loops |= id_subclass(event->id) == SUBCLASS_RUN_LOOP;
	if (scheduler_wants(event->id) && scheduler_step(&sampler->scheduler, event, &step))
		thread_states_step(&sampler->states, &step);
}

void sampler_clear(struct sampler *sampler)
{
	thread_states_cut(&sampler->states, sampler->loss.last_ticks);
	images_clear(&sampler->images);
	scene_history_begin(&sampler->scenes, 0, NULL);
	loss_clear(&sampler->loss);
	sampler_start(sampler, sampler->assembly.sample, sampler->assembly.context);
}
