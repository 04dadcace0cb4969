#include "extras/kdt-spans/spans.h"

#include "common/base/text.h"
#include "common/ndjson/field.h"

enum {
	MAX_SIGNPOST_TEXT = 1024
};

static bool wants(const struct spans *self, enum span_kind kind)
{
	return self->kinds >> kind & 1;
}

static void take_span(void *spans, struct span *span)
{
	struct spans *self = spans;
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
	struct spans *self = spans;
	joiner_clear(&self->lookups);
	cores_gap(&self->cores, gap->ticks.from);
}

void spans_start(struct spans *self, const struct capture *capture, struct threads *threads)
{
	struct span_sink sink = { self, take_span };
	self->loss = (struct loss){ .context = self, .gap = on_gap };
	self->queue = (struct queue){ .capture = capture, .loss = &self->loss };
	self->by_thread.sink = self->by_buffer.sink = sink;
	self->cores = (struct cores){ .sink = sink,
		                      .selection = &self->selection,
		                      .threads = threads,
		                      .names = &self->names };
}

static struct span *new_span(struct spans *self, enum span_kind kind, const struct event *event,
                             const struct owner *owner)
{
	return span_start(kind, event, owner ? owner->pid : NO_PID,
	                  names_process(&self->names, owner));
}

/* A transfer is issued by one thread and completed by any, with the same buffer. */
static void take_transfer(struct spans *self, const struct event *event, const struct owner *owner)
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

static struct span *new_paired(struct spans *self, enum span_kind kind,
                               const struct event_line *line, const struct owner *owner)
{
	struct span *span = new_span(self, kind, &line->event, owner);
	span->subject = line->event.args[kind == SPAN_FAULT ? 1 : 0];
	if (kind == SPAN_OTHER)
		span->name = names_event(&self->names, line);
	return span;
}

static void take_start_or_end(struct spans *self, const struct event_line *line,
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
static void take_bookkeeping(struct spans *self, const struct event *event,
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

void spans_event(void *spans, const struct event_line *line, struct owner *owner)
{
	struct spans *self = spans;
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

void spans_loss(void *spans, const struct record *record)
{
	loss_record(&((struct spans *)spans)->loss, record);
}

static struct quoted *quoted_field(const json_t *record, const char *key)
{
	const char *text = field_text(record, key);
	return text ? quoted_new(text, text_whole(text, strnlen(text, MAX_SIGNPOST_TEXT))) : NULL;
}

void spans_signpost(void *spans, const struct record *record)
{
	struct spans *self = spans;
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

void spans_tick(void *spans, const struct record *record)
{
	(void)record;
	queue_tick(&((struct spans *)spans)->queue);
}

void spans_finish(void *spans)
{
	struct spans *self = spans;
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
