/* kdt-spans: system calls, faults, disk I/O, signposts and time on a core, each with its length. */
#include <getopt.h>

#include "common/base/alloc.h"
#include "common/base/map.h"
#include "common/base/out.h"
#include "common/base/text.h"
#include "common/cli/filter.h"
#include "common/kdebug/loss.h"
#include "common/kdebug/scheduler.h"
#include "common/kdebug/threads.h"
#include "common/ndjson/field.h"
#include "extras/kdt-spans/files.h"
#include "extras/kdt-spans/queue.h"
#include "extras/kdt-spans/span.h"

/* The spans that have started and not ended: a stack of them for each key, such as a thread. */

/* All but `sink` start as 0. Past a limit, old spans go to it with no end. */
struct open_spans {
	struct span_sink sink;
	struct map stacks; /* the latest span of each key */
	size_t count;
};

enum {
	MAX_DEPTH = 64,
	MAX_OPEN = 16384,
};

/* The latest of that kind, which stays open; or NULL. */
static struct span *open_latest(const struct open_spans *open, uint64_t key, enum span_kind kind)
{
	struct span *span = map_get(&open->stacks, key);
	while (span && span->kind != kind)
		span = span->next;
	return span;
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

/* Those of that key will never end. */
static void open_abandon(struct open_spans *open, uint64_t key, uint64_t ticks)
{
	for (struct span *span; (span = open_take(open, key, 0)) != NULL;)
		span_abandon(&open->sink, span, ticks);
}

static int by_start(const void *first, const void *second)
{
	const struct span *a = *(struct span *const *)first, *b = *(struct span *const *)second;
	if (a->ticks.from != b->ticks.from)
		return a->ticks.from < b->ticks.from ? -1 : 1;
	return a->queued_at < b->queued_at ? -1 : 1;
}

static void open_abandon_all(struct open_spans *open, uint64_t ticks)
{
	struct span **spans = xcalloc(open->count, sizeof(struct span *));
	uint32_t count = 0;
	map_foreach(&open->stacks, slot) {
		for (struct span *span = slot->value; span; span = span->next) {
			span->queued_at =
				count; /* free until then, it makes the order a total one */
			spans[count++] = span;
		}
	}
	qsort(spans, count, sizeof(struct span *), by_start);
	for (size_t i = 0; i < count; i++)
		span_abandon(&open->sink, spans[i], ticks);
	free(spans);
	map_clear(&open->stacks, NULL);
	open->count = 0;
}

/* If `exclusive`, its kind does not nest, so an open one of that kind has missed its end. */
static void open_push(struct open_spans *open, uint64_t key, struct span *span, bool exclusive)
{
	if (open->count == MAX_OPEN)
		open_abandon_all(open, span->ticks.from);
	span->next = map_get(&open->stacks, key);
	map_put(&open->stacks, key, span);
	open->count++;
	size_t depth = 1;
	for (struct span *above = span; above->next; above = above->next) {
		struct span *old = above->next;
		if (++depth > MAX_DEPTH || (exclusive && old->kind == span->kind)) {
			above->next = old->next;
			open->count--;
			span_abandon(&open->sink, old, span->ticks.from);
			return;
		}
	}
}

/* Makes a span of each stretch of a thread on a core. All but the first four members start as 0. */
struct cores {
	struct span_sink sink;
	const struct selection *selection;
	struct threads *threads;
	struct name_cache *names;

	struct scheduler scheduler;
	struct thread_states states;
	/* What is ending a stretch just now. */
	const struct event *event;
	const struct owner *owner;
	bool at_gap;
	/* The first process that kdt-attrib has named in a switch, and whether there is another. */
	int32_t first_pid;
	struct quoted *first_name;
	bool has_first, has_other;
};

/* Whether the switches so far are as `kdt-attrib --pid` or `--process` would leave them. */
static inline bool cores_maybe_selected(const struct cores *cores)
{
	return cores->has_first && !cores->has_other;
}

static void on_stretch(void *context, const struct stretch *stretch)
{
	struct cores *cores = context;
	bool settled;
	if (stretch->state != THREAD_RUNNING)
		return;
	const struct owner *owner = cores->event && cores->event->tid == stretch->tid
	                                    ? cores->owner
	                                    : threads_owner(cores->threads, stretch->tid, &settled);
	if (!selection_takes(cores->selection, owner))
		return;
	struct span *span =
		span_start(SPAN_CPU, &(struct event){ .tid = stretch->tid },
	                   owner ? owner->pid : NO_PID, names_process(cores->names, owner));
	span->ticks = stretch->ticks;
	span->subject = stretch->core;
	span->has_start = stretch->ticks.from != 0;
	span->has_end = !stretch->cut && !stretch->broken;
	span->cut_by_gap = cores->at_gap;
	span->from_arrival = cores->event && cores->event->id == ID_CONTEXT_SWITCH;
	cores->sink.take(cores->sink.context, span);
}

static bool same_name(const struct quoted *a, const struct quoted *b)
{
	return a && b ? a->size == b->size && memcmp(a->json, b->json, a->size) == 0 : a == b;
}

/* One pid may have two names, around an exec, and one name may have many pids. */
static void note_process(struct cores *cores, const struct owner *owner)
{
	struct quoted *name = names_process(cores->names, owner);
	if (!cores->has_first) {
		cores->first_pid = owner->pid;
		cores->first_name = quoted_retain(name);
		cores->has_first = true;
	}
	cores->has_other = owner->pid != cores->first_pid &&
	                   (name == NULL || !same_name(name, cores->first_name));
	quoted_release(name);
}

/* Takes an event that scheduler_wants(). */
static void cores_event(struct cores *cores, const struct event_line *line,
                        const struct owner *owner)
{
	struct step step;
	if (!scheduler_step(&cores->scheduler, &line->event, &step))
		return;
	if (step.kind == STEP_ARRIVE && line->pid != NO_PID && !cores->has_other)
		note_process(cores, owner);
	cores->states.context = cores;
	cores->states.stretch = on_stretch;
	cores->event = &line->event;
	cores->owner = owner;
	thread_states_step(&cores->states, &step);
	cores->event = NULL;
}

/* Gives the open stretches with no end. */
static void cores_gap(struct cores *cores, uint64_t from_ticks)
{
	scheduler_gap(&cores->scheduler);
	cores->at_gap = true;
	thread_states_cut(&cores->states, from_ticks);
	cores->at_gap = false;
}

static void cores_finish(struct cores *cores, uint64_t last_ticks)
{
	thread_states_cut(&cores->states, last_ticks);
	quoted_release(cores->first_name);
	*cores = (struct cores){ .sink = cores->sink,
		                 .selection = cores->selection,
		                 .threads = cores->threads,
		                 .names = cores->names };
}

struct span_maker {
	unsigned kinds; /* a bit for each that is wanted */
	struct selection selection;

	/* The rest is set by spans_start(). */
	struct loss loss;
	struct order order;
	struct span_queue queue;
	struct name_cache names;
	struct open_spans by_thread, by_buffer;
	struct joiner lookups;
	struct files files;
	struct cores cores;
};

enum {
	MAX_SIGNPOST_TEXT = 1024
};

static bool wants(const struct span_maker *self, enum span_kind kind)
{
	return self->kinds >> kind & 1;
}

static void take_span(void *spans, struct span *span)
{
	struct span_maker *self = spans;
	self->queue.maybe_selected = cores_maybe_selected(&self->cores);
	if (span->unwanted)
		span_release(span);
	else
		queue_add(&self->queue, span);
	free(span);
}

/* Open calls stay open: one that ends after the gap is a single span, with no length. */
static void on_gap(void *spans, const struct gap *gap)
{
	struct span_maker *self = spans;
	joiner_clear(&self->lookups);
	cores_gap(&self->cores, gap->ticks.from);
}

static void spans_start(struct span_maker *self, const struct capture *capture,
                        struct threads *threads)
{
	struct span_sink sink = { self, take_span };
	self->loss = (struct loss){ .context = self, .gap = on_gap };
	self->queue = (struct span_queue){ .capture = capture, .loss = &self->loss };
	self->by_thread.sink = self->by_buffer.sink = sink;
	self->cores = (struct cores){ .sink = sink,
		                      .selection = &self->selection,
		                      .threads = threads,
		                      .names = &self->names };
}

static struct span *new_span(struct span_maker *self, enum span_kind kind,
                             const struct event *event, const struct owner *owner)
{
	return span_start(kind, event, owner ? owner->pid : NO_PID,
	                  names_process(&self->names, owner));
}

/* A transfer is issued by one thread and completed by any, with the same buffer. */
static void take_transfer(struct span_maker *self, const struct event *event,
                          const struct owner *owner)
{
	if (!(id_code(event->id) & DISK_DONE)) {
		struct span *span = new_span(self, SPAN_DISK, event, owner);
		span->subject = event->args[3];
		span->unwanted = !selection_takes(&self->selection, owner);
		open_push(&self->by_buffer, event->args[0], span, true);
		return;
	}
	struct span *span = open_take(&self->by_buffer, event->args[0], 0);
	if (span == NULL) {
		span = new_span(self, SPAN_DISK, event, NULL);
		span->has_start = false;
		span->tid = 0;
		span->unwanted = !selection_takes(&self->selection, NULL);
	}
	span_end(span, event);
	files_transfer_ended(&self->files, span);
	take_span(self, span);
}

static enum span_kind kind_of(uint32_t id)
{
	return id_subclass(id) == SUBCLASS_BSD_CALL    ? SPAN_BSD
	       : id_subclass(id) == SUBCLASS_MACH_CALL ? SPAN_MACH
	       : id_event(id) == ID_FAULT              ? SPAN_FAULT
	                                               : SPAN_OTHER;
}

static struct span *new_paired(struct span_maker *self, enum span_kind kind,
                               const struct event_line *line, const struct owner *owner)
{
	struct span *span = new_span(self, kind, &line->event, owner);
	span->subject = line->event.args[kind == SPAN_FAULT ? 1 : 0];
	if (kind == SPAN_OTHER)
		span->name = names_event(&self->names, line);
	return span;
}

static void take_start_or_end(struct span_maker *self, const struct event_line *line,
                              const struct owner *owner)
{
	const struct event *event = &line->event;
	enum span_kind kind = kind_of(event->id);
	if (!wants(self, kind) || !selection_takes(&self->selection, owner))
		return;
	if (id_func(event->id) == FUNC_START) {
		struct span *span = new_paired(self, kind, line, owner);
		if (kind == SPAN_BSD)
			files_call_started(&self->files, span);
		open_push(&self->by_thread, event->tid, span,
		          kind == SPAN_BSD || kind == SPAN_MACH);
		return;
	}
	struct span *span = open_take(&self->by_thread, event->tid, id_event(event->id));
	if (span == NULL) {
		span = new_paired(self, kind, line, owner);
		span->has_start = false;
	}
	span_end(span, event);
	if (kind == SPAN_BSD)
		files_call_ended(&self->files, span);
	take_span(self, span);
}

/* The kernel's own records, of which START and END only mark the parts of a text. */
static void take_bookkeeping(struct span_maker *self, const struct event *event,
                             const struct owner *owner)
{
	if (event->id == ID_THREAD_TERMINATE)
		open_abandon(&self->by_thread, event->args[0], event->ticks);
	else if (event->id == ID_EXEC && event->args[0] <= INT32_MAX)
		files_forget_process(&self->files, (int32_t)event->args[0], event->ticks);
	else if (event->id == ID_STRING_PROC_EXIT && owner)
		files_forget_process(&self->files, owner->pid, event->ticks);
}

/* A coprocessor's records have no thread to be paired on, and two STARTs never have an END. */
static bool is_start_or_end(uint32_t id)
{
	if (id_class(id) == CLASS_COPROCESSOR_A || id_class(id) == CLASS_COPROCESSOR_B)
		return false;
	return (id_func(id) == FUNC_START || id_func(id) == FUNC_END) &&
	       id_event(id) != ID_TIMER_HANDLER && id_event(id) != ID_ROLE;
}

static void spans_event(void *spans, const struct event_line *line, struct owner *owner)
{
	struct span_maker *self = spans;
	const struct event *event = &line->event;
	struct lookup lookup;
	if (order_is_stale(&self->order, &self->loss, self->queue.capture->timebase, event))
		return;
	loss_event(&self->loss, event);
	if (event->tid == 0)
		return;
	if (wants(self, SPAN_CPU) && scheduler_wants(event->id))
		cores_event(&self->cores, line, owner);
	if (id_class(event->id) == CLASS_TRACE) {
		take_bookkeeping(self, event, owner);
	} else if (id_event(event->id) == ID_LOOKUP) {
		if (lookup_event(&self->lookups, event, &lookup))
			files_lookup(&self->files, &lookup, event->ticks,
			             open_latest(&self->by_thread, event->tid, SPAN_BSD));
	} else if (id_subclass(event->id) == SUBCLASS_DISK && id_func(event->id) == 0) {
		if (wants(self, SPAN_DISK))
			take_transfer(self, event, owner);
	} else if (is_start_or_end(event->id)) {
		take_start_or_end(self, line, owner);
	}
}

static void spans_loss(void *spans, const struct record *record)
{
	loss_record(&((struct span_maker *)spans)->loss, record);
}

static struct quoted *quoted_field(const json_t *record, const char *key)
{
	const char *text = field_text(record, key);
	return text ? quoted_new(text, text_whole(text, strnlen(text, MAX_SIGNPOST_TEXT))) : NULL;
}

static void spans_signpost(void *spans, const struct record *record)
{
	struct span_maker *self = spans;
	const json_t *json = record->json;
	struct owner owner = { .pid = NO_PID, .name = field_text(json, "process") };
	owner.name_size = owner.name ? strlen(owner.name) : 0;
	field_pid(json, "pid", &owner.pid);
	if (!wants(self, SPAN_SIGNPOST) || !selection_takes(&self->selection, &owner))
		return;
	struct span *span = new_span(self, SPAN_SIGNPOST, &(struct event){ 0 }, &owner);
	field_u64(json, "tid", &span->tid);
	span->has_start = field_u64(json, "ticks", &span->ticks.from);
	span->ticks.to = span->ticks.from;
	span->has_end = field_u64(json, "endTicks", &span->ticks.to);
	span->name = quoted_field(json, "name");
	span->subsystem = quoted_field(json, "subsystem");
	span->category = quoted_field(json, "category");
	take_span(self, span);
}

static void spans_tick(void *spans, const struct record *record)
{
	(void)record;
	queue_tick(&((struct span_maker *)spans)->queue);
}

static void spans_finish(void *spans)
{
	struct span_maker *self = spans;
	open_abandon_all(&self->by_thread, self->loss.last_ticks);
	open_abandon_all(&self->by_buffer, self->loss.last_ticks);
	cores_finish(&self->cores, self->loss.last_ticks);
	queue_finish(&self->queue);
	joiner_clear(&self->lookups);
	files_clear(&self->files);
	names_clear(&self->names);
	loss_clear(&self->loss);
	self->order = (struct order){ 0 };
}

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

static unsigned kind_bit(const char *word, size_t size)
{
	for (enum span_kind kind = 0; kind < SPAN_KIND_COUNT; kind++)
		if (strlen(span_kind_names[kind]) == size &&
		    !memcmp(word, span_kind_names[kind], size))
			return 1u << kind;
	cli_wrong("--kind %s: give some of bsd, mach, fault, disk, cpu, signpost and other, with "
	          "commas",
	          optarg);
}

static unsigned kind_bits(const char *list)
{
	unsigned bits = 0;
	do {
		size_t size = strcspn(list, ",");
		bits |= kind_bit(list, size);
		list += size;
	} while (*list++ == ',');
	return bits;
}

int main(int argc, char *argv[])
{
	struct span_maker spans = { .selection.pid = NO_PID };
	struct filter filter = {
		.context = &spans,
		.on[RECORD_GAP] = spans_loss,
		.on[RECORD_DROP] = spans_loss,
		.on[RECORD_TICK] = spans_tick,
		.on[RECORD_SIGNPOST] = spans_signpost,
		.event = spans_event,
		.finish = spans_finish,
		.attributes = true,
	};
	for (int key; (key = filter_option(&filter, &cli, argc, argv)) != -1;) {
		if (key == KEY_KIND)
			spans.kinds |= kind_bits(optarg);
		else if (key == KEY_PID)
			spans.selection.pid = (int32_t)cli_integer(0, INT32_MAX);
		else
			spans.selection.process = optarg;
	}
	spans.kinds = spans.kinds ? spans.kinds : ~0u;
	spans_start(&spans, &filter.capture, &filter.attribution.threads);
	filter_run(&filter, argc - optind, argv + optind);
	return out_finish();
}
