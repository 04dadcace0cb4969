/* kdt-spans: system calls, faults, disk I/O, signposts and time on a core, each with its length. */
#include <getopt.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/kdebug/scheduler.h"
#include "common/ndjson/field.h"
#include "extras/kdt-spans/span.h"

enum {
	KEY_KIND = CLI_LONG,
	KEY_PID,
	KEY_PROCESS,
};

static const struct cli cli = {
	"kdt-spans",
	"[OPTION]... [FILE]...",
	"Pair kdebug records into system calls, faults, disk I/O and time on a core.",
	(const struct cli_option[]){
		{ KEY_KIND, "kind", "LIST",
	          "only these of bsd, mach, fault, disk, cpu, signpost and other" },
		{ KEY_PID, "pid", "PID", "only spans of this pid" },
		{ KEY_PROCESS, "process", "NAME", "only spans of this executable" },
		FILTER_OPTIONAL_OPTION,
		FILTER_PASS_OPTION,
		FILTER_THIN_OPTION,
		FILTER_HOLD_OPTION,
		FILTER_TIMEBASE_OPTION,
		{ 0 },
	},
};

enum {
	/* Past either, old spans are written with no end. */
	MAX_DEPTH = 64,
	MAX_OPEN = 16384,

	MAX_SIGNPOST_TEXT = 1024,
};

/* The spans that have started and not ended: a stack of them for each key, such as a thread. */
struct open_spans {
	struct map stacks; /* the latest span of each key */
	size_t count;
};

struct core_watch {
	struct scheduler scheduler;
	/* What is ending a stretch just now. */
	const struct event *event;
	const struct owner *owner;
	bool at_gap;
	/* The first process that kdt-attrib has named in a switch, and whether there is another. */
	int32_t first_pid;
	struct quoted *first_name;
	bool has_first, has_other;
};

struct span_maker {
	struct filter filter;
	unsigned kinds; /* a bit for each that is wanted */
	struct selection selection;
	struct loss loss;
	struct open_spans by_thread, by_buffer;
	struct joiner lookups;
	struct thread_states states;
	struct core_watch cores;
	struct span_texts texts;
	struct span_queue queue;
};

static bool wants(const struct span_maker *self, enum span_kind kind)
{
	return self->kinds >> kind & 1;
}

/* With the event as its START. */
static struct span *new_span(struct span_maker *self, enum span_kind kind,
                             const struct event *event, const struct owner *owner)
{
	struct span *span = xmalloc(sizeof *span);
	*span = (struct span){ .ticks = { event->ticks, event->ticks },
		               .tid = event->tid,
		               .process = texts_process(&self->texts, owner),
		               .pid = owner ? owner->pid : NO_PID,
		               .id = id_event(event->id),
		               .kind = kind,
		               .has_start = true };
	return span;
}

/* It ended at that time, or would have by then. */
static void close_span(struct span_maker *self, struct span *span, uint64_t ticks)
{
	span->ticks.to = ticks;
	/* The switches so far are as `kdt-attrib --pid` or `--process` would leave them. */
	self->queue.maybe_selected = self->cores.has_first && !self->cores.has_other;
	if (span->unwanted)
		quoted_release(span->process);
	else
		queue_add(&self->queue, span);
	free(span);
}

static void end_span(struct span_maker *self, struct span *span, const struct event *event)
{
	span->has_end = true;
	span->ticks.to = event->ticks;
	memcpy(span->outcome, event->args, sizeof span->outcome);
	if (!span->unwanted)
		texts_span_ended(&self->texts, span);
	close_span(self, span, event->ticks);
}

/* Removes the latest with that id, or with any if `id` is 0. NULL if there is none. */
static struct span *open_take(struct open_spans *open, uint64_t key, uint32_t id)
{
	struct span *span = map_get(&open->stacks, key), *above = NULL;
	for (; span && id && span->id != id; span = span->next)
		above = span;
	if (span == NULL)
		return NULL;
	if (above)
		above->next = span->next;
	else if (span->next)
		map_put(&open->stacks, key, span->next);
	else
		map_remove(&open->stacks, key);
	open->count--;
	return span;
}

static int by_start(const void *first, const void *second)
{
	const struct span *a = *(struct span *const *)first, *b = *(struct span *const *)second;
	return a->ticks.from != b->ticks.from ? ORDER(a->ticks.from, b->ticks.from)
	                                      : ORDER(a->serial, b->serial);
}

static void open_abandon(struct span_maker *self, struct open_spans *open, uint64_t ticks)
{
	LIST(struct span *) all = { 0 };
	map_foreach(&open->stacks, slot) {
		for (struct span *span = slot->value; span; span = span->next) {
			span->serial = (uint32_t)all.count;
			list_add(&all, span);
		}
	}
	list_sort(&all, by_start);
	list_foreach(struct span *, span, &all)
		close_span(self, *span, ticks);
	free((void *)all.items);
	map_clear(&open->stacks, NULL);
	open->count = 0;
}

/* Calls and transfers do not nest, so an open one of the same kind has missed its end. */
static void open_push(struct span_maker *self, struct open_spans *open, uint64_t key,
                      struct span *span)
{
	bool nests = span->kind == SPAN_FAULT || span->kind == SPAN_OTHER;
	if (open->count == MAX_OPEN)
		open_abandon(self, open, span->ticks.from);
	span->next = map_get(&open->stacks, key);
	map_put(&open->stacks, key, span);
	open->count++;
	size_t depth = 1;
	for (struct span *above = span, *old; (old = above->next) != NULL; above = old) {
		if (++depth > MAX_DEPTH || (!nests && old->kind == span->kind)) {
			above->next = old->next;
			open->count--;
			close_span(self, old, span->ticks.from);
			return;
		}
	}
}

static void on_stretch(void *maker, const struct stretch *stretch)
{
	struct span_maker *self = maker;
	const struct event *event = self->cores.event;
	const struct owner *owner = self->cores.owner;
	bool settled;
	if (stretch->state != THREAD_RUNNING)
		return;
	if (event == NULL || event->tid != stretch->tid)
		owner = threads_owner(&self->filter.attribution.threads, stretch->tid, &settled);
	if (!selection_takes(&self->selection, owner))
		return;
	struct span *span = new_span(
		self, SPAN_CPU, &(struct event){ stretch->ticks.from, .tid = stretch->tid }, owner);
	span->subject = stretch->core;
	span->has_start = stretch->ticks.from != 0;
	span->has_end = !stretch->cut && !stretch->broken;
	span->cut_by_gap = self->cores.at_gap;
	span->from_arrival = event && event->id == ID_CONTEXT_SWITCH;
	close_span(self, span, stretch->ticks.to);
}

/* One pid may have two names, around an exec, and one name may have many pids. */
static void note_process(struct core_watch *cores, int32_t pid, struct quoted *name)
{
	if (!cores->has_first) {
		cores->first_pid = pid;
		cores->first_name = quoted_retain(name);
		cores->has_first = true;
	}
	bool same_name =
		name && cores->first_name && strcmp(name->json, cores->first_name->json) == 0;
	cores->has_other = pid != cores->first_pid && !same_name;
	quoted_release(name);
}

static void take_switch(struct span_maker *self, const struct event_line *line,
                        const struct owner *owner)
{
	struct core_watch *cores = &self->cores;
	struct step step;
	if (!scheduler_step(&cores->scheduler, &line->event, &step))
		return;
	if (step.kind == STEP_ARRIVE && line->pid != NO_PID && !cores->has_other)
		note_process(cores, owner->pid, texts_process(&self->texts, owner));
	cores->event = &line->event;
	cores->owner = owner;
	thread_states_step(&self->states, &step);
	cores->event = NULL;
}

/* A transfer is issued by one thread and completed by any, with the same buffer. */
static void take_transfer(struct span_maker *self, const struct event *event,
                          const struct owner *owner)
{
	bool is_done = id_code(event->id) & DISK_DONE;
	struct span *span = is_done ? open_take(&self->by_buffer, event->args[0], 0) : NULL;
	if (span == NULL) {
		owner = is_done ? NULL : owner;
		span = new_span(self, SPAN_DISK, event, owner);
		span->has_start = !is_done;
		span->tid = is_done ? 0 : event->tid;
		span->subject = event->args[3];
		span->unwanted = !selection_takes(&self->selection, owner);
	}
	if (is_done)
		end_span(self, span, event);
	else
		open_push(self, &self->by_buffer, event->args[0], span);
}

static enum span_kind kind_of(uint32_t id)
{
	return id_subclass(id) == SUBCLASS_BSD_CALL    ? SPAN_BSD
	       : id_subclass(id) == SUBCLASS_MACH_CALL ? SPAN_MACH
	       : id_event(id) == ID_FAULT              ? SPAN_FAULT
	                                               : SPAN_OTHER;
}

static void take_start_or_end(struct span_maker *self, const struct event_line *line,
                              const struct owner *owner)
{
	const struct event *event = &line->event;
	enum span_kind kind = kind_of(event->id);
	bool is_end = id_func(event->id) == FUNC_END;
	if (!wants(self, kind) || !selection_takes(&self->selection, owner))
		return;
	struct span *span =
		is_end ? open_take(&self->by_thread, event->tid, id_event(event->id)) : NULL;
	if (span == NULL) {
		span = new_span(self, kind, event, owner);
		span->has_start = !is_end;
		span->subject = event->args[kind == SPAN_FAULT ? 1 : 0];
		span->name = kind == SPAN_OTHER ? texts_event(&self->texts, line) : NULL;
	}
	if (is_end) {
		end_span(self, span, event);
		return;
	}
	if (kind == SPAN_BSD)
		texts_call_started(&self->texts, span);
	open_push(self, &self->by_thread, event->tid, span);
}

static void take_lookup(struct span_maker *self, const struct event *event)
{
	const struct joined_text *lookup = joiner_event(&self->lookups, event);
	if (lookup == NULL)
		return;
	struct span *call = map_get(&self->by_thread.stacks, event->tid);
	while (call && call->kind != SPAN_BSD)
		call = call->next;
	texts_lookup(&self->texts, lookup, event->ticks, call);
}

/* The kernel's own records, of which START and END only mark the parts of a text. */
static void take_bookkeeping(struct span_maker *self, const struct event *event,
                             const struct owner *owner)
{
	if (event->id == ID_THREAD_TERMINATE)
		for (struct span *span; (span = open_take(&self->by_thread, event->args[0], 0));)
			close_span(self, span, event->ticks);
	else if (event->id == ID_EXEC && event->args[0] <= INT32_MAX)
		texts_forget_process(&self->texts, (int32_t)event->args[0], event->ticks);
	else if (event->id == ID_STRING_PROC_EXIT && owner)
		texts_forget_process(&self->texts, owner->pid, event->ticks);
}

/* A coprocessor's records have no thread to be paired on, and two STARTs never have an END. */
static bool is_start_or_end(uint32_t id)
{
	if (id_class(id) == CLASS_COPROCESSOR_A || id_class(id) == CLASS_COPROCESSOR_B)
		return false;
	return (id_func(id) == FUNC_START || id_func(id) == FUNC_END) &&
	       id_event(id) != ID_TIMER_HANDLER && id_event(id) != ID_ROLE;
}

static void on_event(void *maker, const struct event_line *line, struct owner *owner)
{
	struct span_maker *self = maker;
	const struct event *event = &line->event;
	if (!loss_admits(&self->loss, self->filter.capture.timebase, event))
		return;
	if (event->tid == 0)
		return;
	if (wants(self, SPAN_CPU) && scheduler_wants(event->id))
		take_switch(self, line, owner);
	if (id_class(event->id) == CLASS_TRACE) {
		take_bookkeeping(self, event, owner);
	} else if (id_event(event->id) == ID_LOOKUP) {
		take_lookup(self, event);
	} else if (id_subclass(event->id) == SUBCLASS_DISK && id_func(event->id) == 0) {
		if (wants(self, SPAN_DISK))
			take_transfer(self, event, owner);
	} else if (is_start_or_end(event->id)) {
		take_start_or_end(self, line, owner);
	}
}

static struct quoted *quoted_field(const json_t *record, const char *key)
{
	const char *text = field_text(record, key);
	return text ? quoted_new(text, text_whole(text, strnlen(text, MAX_SIGNPOST_TEXT))) : NULL;
}

static void take_signpost(struct span_maker *self, const json_t *json)
{
	struct owner owner = { .pid = NO_PID, .name = field_text(json, "process") };
	owner.name_size = owner.name ? strlen(owner.name) : 0;
	field_pid(json, "pid", &owner.pid);
	if (!wants(self, SPAN_SIGNPOST) || !selection_takes(&self->selection, &owner))
		return;
	struct span *span = new_span(self, SPAN_SIGNPOST, &(struct event){ 0 }, &owner);
	field_u64(json, "tid", &span->tid);
	span->has_start = field_u64(json, "ticks", &span->ticks.from);
	span->has_end = field_u64(json, "endTicks", &span->ticks.to);
	span->name = quoted_field(json, "name");
	span->subsystem = quoted_field(json, "subsystem");
	span->category = quoted_field(json, "category");
	close_span(self, span, span->has_end ? span->ticks.to : span->ticks.from);
}

static void on_record(void *maker, const struct record *record)
{
	struct span_maker *self = maker;
	if (record->type == RECORD_SIGNPOST)
		take_signpost(self, record->json);
	else if (record->type == RECORD_TICK)
		queue_tick(&self->queue);
	else
		loss_record(&self->loss, record);
}

/* Open calls stay open: one that ends after the gap is a single span, with no length. */
static void on_gap(void *maker, const struct gap *gap)
{
	struct span_maker *self = maker;
	joiner_clear(&self->lookups);
	scheduler_gap(&self->cores.scheduler);
	self->cores.at_gap = true;
	thread_states_cut(&self->states, gap->ticks.from);
	self->cores.at_gap = false;
}

static void finish_capture(void *maker)
{
	struct span_maker *self = maker;
	open_abandon(self, &self->by_thread, self->loss.last_ticks);
	open_abandon(self, &self->by_buffer, self->loss.last_ticks);
	thread_states_cut(&self->states, self->loss.last_ticks);
	queue_finish(&self->queue);
	self->states = (struct thread_states){ .context = self, .stretch = on_stretch };
	quoted_release(self->cores.first_name);
	self->cores = (struct core_watch){ 0 };
	joiner_clear(&self->lookups);
	texts_clear(&self->texts);
	loss_clear(&self->loss);
}

/* Of the first word in a list with commas. */
static unsigned kind_bit(const char *list)
{
	size_t size = strcspn(list, ",");
	for (enum span_kind kind = 0; kind < SPAN_KIND_COUNT; kind++)
		if (strlen(span_kind_names[kind]) == size &&
		    !memcmp(list, span_kind_names[kind], size))
			return 1u << kind;
	cli_wrong("--kind %s: give some of bsd, mach, fault, disk, cpu, signpost and other, with "
	          "commas",
	          optarg);
}

int main(int argc, char *argv[])
{
	struct span_maker self = {
		.filter = { .context = &self,
		            .on = { [RECORD_GAP] = on_record,
		                    [RECORD_DROP] = on_record,
		                    [RECORD_TICK] = on_record,
		                    [RECORD_SIGNPOST] = on_record },
		            .event = on_event,
		            .finish = finish_capture,
		            .attributes = true },
		.selection.pid = NO_PID,
		.loss = { .context = &self, .gap = on_gap },
		.states = { .context = &self, .stretch = on_stretch },
		.queue = { .capture = &self.filter.capture, .loss = &self.loss },
	};
	for (int key; (key = filter_option(&self.filter, &cli, argc, argv)) != -1;) {
		if (key == KEY_PID) {
			self.selection.pid = (int32_t)cli_integer(0, INT32_MAX);
		} else if (key == KEY_PROCESS) {
			self.selection.process = optarg;
		} else {
			self.kinds |= kind_bit(optarg);
			for (const char *at = optarg; (at = strchr(at, ',')) != NULL;)
				self.kinds |= kind_bit(++at);
		}
	}
	self.kinds = self.kinds ? self.kinds : ~0u;
	filter_run(&self.filter, argc - optind, argv + optind);
	return out_finish();
}
