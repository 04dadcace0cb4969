#include "kdt-tap/watch.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/kdebug/ids.h"

enum {
	MAX_SENDERS = 4096 /* threads that send a boundary or a mark within one window */
};

/* One thread's boundaries. The log lets repeats go, so they are counted beside it. */
struct sender {
	struct boundary_log log;
	unsigned counts[BOUNDARY_COUNT];
};

static void free_sender(void *sender)
{
	boundary_log_free(&((struct sender *)sender)->log);
	free(sender);
}

static void note_boundary(struct watch *watch, const struct event *event, enum boundary boundary)
{
	if (watch->senders.count == MAX_SENDERS && !map_get(&watch->senders, event->tid))
		return;
	struct sender *sender = map_obtain(&watch->senders, event->tid, sizeof *sender);
	sender->counts[boundary]++;
	boundary_log_add(&sender->log, &(struct boundary_event){ .ticks = event->ticks,
	                                                         .tid = event->tid,
	                                                         .boundary = boundary });
}

static void note_mark(struct watch *watch, struct map *senders, uint64_t sender, const char *name)
{
	if (watch->until && strcmp(name, watch->until) == 0 && senders->count < MAX_SENDERS)
		map_put(senders, sender, watch);
}

void watch_named_mark(struct watch *watch, const char *name, int32_t pid)
{
	note_mark(watch, &watch->until_pids, (uint64_t)pid, name);
}

static void note_event(struct watch *watch, const struct event *event)
{
	bool in_window = watch->open && event->ticks >= watch->from_ticks;
	char name[SIGNPOST_NAME_CAPACITY];
	if (watch->observer.event)
		watch->observer.event(watch->observer.context, event, in_window);
	if (!threads_note(&watch->threads, event) || !in_window)
		return;
	enum boundary boundary = boundary_of(event);
	if (boundary != BOUNDARY_NONE)
		note_boundary(watch, event, boundary);
	else if (watch->until && signpost_name(event->id, name))
		note_mark(watch, &watch->until_tids, event->tid, name);
}

static void on_events(void *context, const uint8_t *bytes, size_t count)
{
	struct watch *watch = context;
	watch->records += count;
	for (size_t i = 0; i < count; i++) {
		struct event event = event_from_bytes(bytes + i * EVENT_BYTES);
		watch->switches += event.id == ID_SWITCH || event.id == ID_SWITCH_HANDOFF ||
		                   event.id == ID_CONTEXT_SWITCH;
		watch->thermal += id_subclass(event.id) == SUBCLASS_THERMAL;
		if (watch->sees_launches)
			note_event(watch, &event);
	}
}

static void on_thread(void *context, uint64_t tid, int32_t pid, const char *name)
{
	threads_add(&((struct watch *)context)->threads, tid, pid, name);
}

void watch_feed(struct watch *watch, const uint8_t *bytes, size_t size)
{
	enum tap_payload kind = trace_payload_kind(bytes, size);
	watch->trace.sink =
		(struct trace_sink){ .context = watch,
		                     .events = on_events,
		                     .thread = watch->sees_launches ? on_thread : NULL };
	/* A stackshot may come in pieces, and only the first can be told by its start. */
	if (kind != TAP_RECORDS)
		watch->in_stackshot = kind == TAP_STACKSHOT;
	if (kind == TAP_HEADER) {
		if (watch->observer.restart)
			watch->observer.restart(watch->observer.context);
		trace_restart(&watch->trace, true);
		watch->thermal = 0;
	}
	if (!watch->in_stackshot)
		trace_feed(&watch->trace, bytes, size);
}

static void clear_window(struct watch *watch)
{
	map_clear(&watch->senders, free_sender);
	map_clear(&watch->until_tids, NULL);
	map_clear(&watch->until_pids, NULL);
}

void watch_open(struct watch *watch, uint64_t ticks)
{
	clear_window(watch);
	watch->records = 0;
	watch->from_ticks = ticks;
	watch->open = true;
}

void watch_free(struct watch *watch)
{
	trace_free(&watch->trace);
	threads_clear(&watch->threads);
	clear_window(watch);
}

/* The thread's owner, if that has this pid; else NULL. */
static const struct owner *owner_with(struct watch *watch, int32_t pid, uint64_t tid)
{
	bool settled;
	const struct owner *owner = threads_owner(&watch->threads, tid, &settled);
	return owner && owner->pid == pid ? owner : NULL;
}

bool watch_owns(struct watch *watch, int32_t pid, uint64_t tid)
{
	const struct owner *owner = owner_with(watch, pid, tid);
	return owner &&
	       !(owner->name && text_is_process(owner->name, owner->name_size, SPAWN_PROXY));
}

bool watch_until_reached(struct watch *watch, int32_t pid)
{
	map_foreach(&watch->until_tids, slot)
		if (watch_owns(watch, pid, slot->key))
			return true;
	return watch->until == NULL || map_get(&watch->until_pids, (uint64_t)pid) ||
	       map_get(&watch->until_pids, 0);
}

static struct boundary_log boundaries_of(struct watch *watch, int32_t pid)
{
	struct boundary_log all = { 0 };
	map_foreach(&watch->senders, slot) {
		const struct sender *sender = slot->value;
		if (owner_with(watch, pid, slot->key))
			for (size_t i = 0; i < sender->log.count; i++)
				boundary_log_add(&all, &sender->log.items[i]);
	}
	return all;
}

bool watch_first_frame(struct watch *watch, int32_t pid)
{
	struct boundary_log log = boundaries_of(watch, pid);
	bool drawn = boundary_log_first_frame(&log) != NULL;
	boundary_log_free(&log);
	return drawn;
}

unsigned watch_boundary_count(struct watch *watch, int32_t pid, enum boundary boundary)
{
	struct boundary_log log = boundaries_of(watch, pid);
	uint64_t main_thread = boundary_log_main_thread(&log);
	unsigned count = 0;
	map_foreach(&watch->senders, slot)
		if (owner_with(watch, pid, slot->key) &&
		    (slot->key == main_thread || boundary_is_framework(boundary)))
			count += ((const struct sender *)slot->value)->counts[boundary];
	boundary_log_free(&log);
	return count;
}
