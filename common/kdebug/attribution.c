#include "common/kdebug/attribution.h"

#include <math.h>
#include <string.h>

#include "common/ndjson/field.h"

/* What waits. The line's text follows it, and then its process name. */
struct held_line {
	struct event_line line; /* its pointers are stale */
	uint64_t serial, line_number;
	double host_mono; /* NAN while the capture had shown none */
	bool is_event, bindable, has_process;
};

static void hold(struct attribution *self, const struct event_line *line, bool is_event,
                 bool bindable)
{
	struct held_line *item =
		spool_push(&self->waiting, sizeof *item + line->size + line->process_size);
	*item = (struct held_line){
		.line = *line,
		.serial = self->threads.serial,
		.line_number = status_place.line,
		.host_mono = self->capture.has_host_mono ? self->capture.host_mono : NAN,
		.is_event = is_event,
		.bindable = bindable,
		.has_process = line->process != NULL,
	};
	memcpy(item + 1, line->text, line->size);
	if (line->process)
		memcpy((char *)(item + 1) + line->size, line->process, line->process_size);
}

/* Delivers the event, unless it has to wait. */
static inline bool try_event(struct attribution *self, const struct event_line *line, bool bindable,
                             bool overdue)
{
	struct owner given, *owner = NULL;
	bool settled = true;
	if (line->pid != NO_PID) {
		given = (struct owner){ .pid = line->pid,
			                .name = line->process,
			                .name_size = line->process_size };
		owner = &given;
	} else if (bindable) {
		owner = threads_owner(&self->threads, line->event.tid, &settled);
		if (self->late_names && owner && owner->name == NULL)
			settled = false;
	}
	if (!settled && !overdue)
		return false;
	if (!settled)
		threads_settle(&self->threads, line->event.tid);
	self->event(self->context, line, owner);
	return true;
}

static bool is_overdue(const struct attribution *self, struct held_line *item)
{
	uint64_t since = item->line.event.ticks;
	if (self->hold_seconds == 0)
		return true;
	if (self->ticks > since &&
	    self->ticks - since > timebase_ticks(self->capture.timebase, self->hold_seconds))
		return true;
	if (!self->capture.has_host_mono)
		return false;
	if (isnan(item->host_mono))
		item->host_mono = self->capture.host_mono;
	return self->capture.host_mono - item->host_mono >= self->hold_seconds;
}

static void deliver_record(struct attribution *self, const char *text, size_t size)
{
	json_error_t error;
	json_t *json = parse_object(text, size, &error);
	struct record record = record_of(json, text, size);
	self->record(self->context, &record);
	json_decref(json);
}

static void release(struct attribution *self, bool all)
{
	uint64_t reached = status_place.line;
	struct held_line *item;
	for (; (item = spool_front(&self->waiting)) != NULL; spool_pop(&self->waiting)) {
		struct event_line *line = &item->line;
		line->text = (const char *)(item + 1);
		line->process = item->has_process ? line->text + line->size : NULL;
		status_place.line = item->line_number;
		if (!item->is_event)
			deliver_record(self, line->text, line->size);
		else if (!try_event(self, line, item->bindable, all || is_overdue(self, item)))
			break;
	}
	self->threads.needed_from = item ? item->serial : 0;
	status_place.line = reached;
}

void attribution_event(void *attribution, const struct event_line *line)
{
	struct attribution *self = attribution;
	bool bindable = threads_note(&self->threads, &line->event);
	if (bindable)
		self->ticks = line->event.ticks;
	if (self->waiting.count == 0 && try_event(self, line, bindable, false))
		return;
	hold(self, line, true, bindable);
	release(self, false);
}

static void learn(struct attribution *self, const struct record *record)
{
	uint64_t tid, cores;
	int32_t pid;
	if (record->type == RECORD_THREAD && field_u64(record->json, "tid", &tid) &&
	    field_pid(record->json, "pid", &pid))
		threads_add(&self->threads, tid, pid, field_text(record->json, "process"));
	if (record->type == RECORD_SAMPLE && record->source == SOURCE_KDEBUG &&
	    field_u64(json_object_get(record->json, "value"), "cc", &cores) && cores <= UINT32_MAX)
		self->threads.cores = (uint32_t)cores;
}

void attribution_record(void *attribution, const struct record *record)
{
	struct attribution *self = attribution;
	bool new_capture = record->type == RECORD_CAPTURE;
	if (new_capture || record->type == RECORD_END ||
	    (record->type == RECORD_WINDOW && field_is(record->json, "state", "close")))
		release(self, true);
	if (new_capture) {
		threads_clear(&self->threads);
		self->ticks = 0;
		self->late_names = field_is(record->json, "file", "kdebug-v3");
	}
	capture_note(&self->capture, record);
	learn(self, record);
	release(self, false);
	if (self->waiting.count)
		hold(self, &(struct event_line){ .text = record->text, .size = record->size },
		     false, false);
	else
		self->record(self->context, record);
}

void attribution_finish(struct attribution *attribution)
{
	release(attribution, true);
	threads_clear(&attribution->threads);
	spool_free(&attribution->waiting);
	capture_free(&attribution->capture);
}
