#include "extras/kdt-spans/span.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/kdebug/ids.h"
#include "common/kdebug/names.h"
#include "common/ndjson/field.h"

struct quoted *quoted_new(const char *text, size_t size)
{
	struct buf json = { 0 };
	text_quote(&json, text, size);
	struct quoted *quoted = xmalloc(sizeof *quoted + json.size);
	quoted->references = 1;
	quoted->size = json.size;
	memcpy(quoted->json, json.data, json.size);
	buf_free(&json);
	return quoted;
}

struct quoted *quoted_retain(struct quoted *quoted)
{
	if (quoted)
		quoted->references++;
	return quoted;
}

void quoted_release(void *quoted)
{
	if (quoted && --((struct quoted *)quoted)->references == 0)
		free(quoted);
}

enum {
	MAX_EVENT_NAMES = 8192,
	MAX_NAME_BYTES = 256, /* the kernel's have 32 at most; a longer one is taken for none */
};

struct quoted *names_process(struct name_cache *names, const struct owner *owner)
{
	if (owner == NULL || owner->name == NULL || owner->name_size > MAX_NAME_BYTES)
		return NULL;
	struct process_name *slot = &names->processes[(uint32_t)owner->pid % NAMES_PROCESS_SLOTS];
	if (slot->quoted == NULL || slot->plain.size != owner->name_size ||
	    memcmp(slot->plain.data, owner->name, owner->name_size) != 0) {
		slot->plain.size = 0;
		buf_add(&slot->plain, owner->name, owner->name_size);
		quoted_release(slot->quoted);
		slot->quoted = quoted_new(owner->name, owner->name_size);
	}
	return quoted_retain(slot->quoted);
}

/* An empty one stands for none. */
static struct quoted *new_event_name(const struct event_line *line)
{
	char signpost[SIGNPOST_NAME_CAPACITY];
	uint32_t id = id_event(line->event.id);
	json_error_t error;
	json_t *json = parse_object(line->text, line->size, &error);
	const char *name = signpost_name(id, signpost) ? signpost : debugid_name(id);
	name = name ? name : field_text(json, "name");
	size_t size = name && strlen(name) <= MAX_NAME_BYTES ? strlen(name) : 0;
	struct quoted *quoted = quoted_new(size ? name : "", size);
	json_decref(json);
	return quoted;
}

struct quoted *names_event(struct name_cache *names, const struct event_line *line)
{
	uint32_t id = id_event(line->event.id);
	struct quoted *name = map_get(&names->events, id);
	if (name == NULL) {
		if (names->events.count == MAX_EVENT_NAMES)
			map_clear(&names->events, quoted_release);
		name = new_event_name(line);
		map_put(&names->events, id, name);
	}
	return name->size > strlen("\"\"") ? quoted_retain(name) : NULL;
}

void names_clear(struct name_cache *names)
{
	for (size_t i = 0; i < NAMES_PROCESS_SLOTS; i++) {
		buf_free(&names->processes[i].plain);
		quoted_release(names->processes[i].quoted);
		names->processes[i].quoted = NULL;
	}
	map_clear(&names->events, quoted_release);
}

const char *const span_kind_names[SPAN_KIND_COUNT] = {
	[SPAN_BSD] = "bsd",           [SPAN_MACH] = "mach", [SPAN_FAULT] = "fault",
	[SPAN_DISK] = "disk",         [SPAN_CPU] = "cpu",   [SPAN_OTHER] = "other",
	[SPAN_SIGNPOST] = "signpost",
};

const char *const span_reason_names[SPAN_REASON_COUNT] = {
	[SPAN_NO_START] = "no-start",         /* it began before the trace, or in a gap */
	[SPAN_NO_END] = "no-end",             /* the trace or its thread ended first */
	[SPAN_GAP] = "gap",                   /* its END may be that of a later one */
	[SPAN_OUT_OF_ORDER] = "out-of-order", /* its END is older than its START */
	[SPAN_SELECTED] = "selected",         /* the switch that ended it may have been left out */
	[SPAN_NO_TIMEBASE] = "no-timebase",
};

struct span *span_start(enum span_kind kind, const struct event *event, int32_t pid,
                        struct quoted *process)
{
	struct span *span = xmalloc(sizeof *span);
	*span = (struct span){
		.ticks = { event->ticks, event->ticks },
		.tid = event->tid,
		.process = process,
		.pid = pid,
		.id = id_event(event->id),
		.kind = kind,
		.has_start = true,
	};
	return span;
}

void span_end(struct span *span, const struct event *event)
{
	span->has_end = true;
	span->ticks.to = event->ticks;
	memcpy(span->outcome, event->args, sizeof span->outcome);
}

void span_abandon(const struct span_sink *sink, struct span *span, uint64_t ticks)
{
	span->ticks.to = ticks;
	sink->take(sink->context, span);
}

void span_release(struct span *span)
{
	quoted_release(span->process);
	quoted_release(span->name);
	quoted_release(span->subsystem);
	quoted_release(span->category);
	quoted_release(span->path.text);
}
