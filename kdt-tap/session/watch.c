#include "kdt-tap/session/watch.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/kdebug/boundary.h"
#include "common/kdebug/ids.h"
#include "common/kdebug/names.h"
#include "common/kdebug/threads.h"
#include "common/kdebug/trace.h"

enum {
	MAX_SENDERS = 4096 /* threads that send a boundary or a mark within one window */
};

struct watch {
	struct trace trace;
	struct threads threads;
	struct watch_observer observer;
	const char *until;
	struct watch_counts counts;
	uint64_t from_ticks;
	bool sees_launches, open, in_stackshot;
	/* What has come in the window. It goes by thread, since a binding may come later. */
	struct map boundaries;
	struct map until_tids, until_pids; /* sets: who has sent that mark */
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
	struct sender *sender = map_get(&watch->boundaries, event->tid);
	if (sender == NULL && watch->boundaries.count < MAX_SENDERS) {
		sender = xcalloc(1, sizeof *sender);
		map_put(&watch->boundaries, event->tid, sender);
	}
	if (sender == NULL)
		return;
	sender->counts[boundary]++;
	boundary_log_add(&sender->log, &(struct boundary_event){ .ticks = event->ticks,
	                                                         .tid = event->tid,
	                                                         .boundary = boundary });
}

static void note_until(struct watch *watch, struct map *senders, uint64_t sender, const char *name)
{
	if (watch->until && strcmp(name, watch->until) == 0 && senders->count < MAX_SENDERS)
		map_put(senders, sender, watch);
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
		note_until(watch, &watch->until_tids, event->tid, name);
}

static void on_events(void *context, const uint8_t *bytes, size_t count)
{
	struct watch *watch = context;
	watch->counts.records += count;
	for (size_t i = 0; i < count; i++) {
		struct event event = event_from_bytes(bytes + i * EVENT_BYTES);
		watch->counts.switches += event.id == ID_SWITCH || event.id == ID_SWITCH_HANDOFF ||
		                          event.id == ID_CONTEXT_SWITCH;
		watch->counts.thermal += id_subclass(event.id) == SUBCLASS_THERMAL;
		if (watch->sees_launches)
			note_event(watch, &event);
	}
}

static void on_thread(void *context, uint64_t tid, int32_t pid, const char *name)
{
	threads_add(&((struct watch *)context)->threads, tid, pid, name);
}

struct watch *watch_new(bool sees_launches, const char *until)
{
	struct watch *watch = xcalloc(1, sizeof *watch);
	watch->sees_launches = sees_launches;
	watch->until = until;
	watch->trace.sink = (struct trace_sink){ .context = watch,
		                                 .events = on_events,
		                                 .thread = sees_launches ? on_thread : NULL };
	return watch;
}

static void clear_window(struct watch *watch)
{
	map_clear(&watch->boundaries, free_sender);
	map_clear(&watch->until_tids, NULL);
	map_clear(&watch->until_pids, NULL);
}

void watch_free(struct watch *watch)
{
	if (watch == NULL)
		return;
	trace_free(&watch->trace);
	threads_clear(&watch->threads);
	clear_window(watch);
	free(watch);
}

void watch_observe(struct watch *watch, struct watch_observer observer)
{
	watch->observer = observer;
}

void watch_feed(struct watch *watch, const uint8_t *bytes, size_t size)
{
	enum tap_payload kind = trace_payload_kind(bytes, size);
	/* A stackshot may come in pieces, and only the first can be told by its start. */
	if (kind != TAP_RECORDS)
		watch->in_stackshot = kind == TAP_STACKSHOT;
	if (kind == TAP_HEADER && watch->observer.restart)
		watch->observer.restart(watch->observer.context);
	if (kind == TAP_HEADER) {
		trace_restart(&watch->trace, true);
		watch->counts.thermal = 0;
	}
	if (!watch->in_stackshot)
		trace_feed(&watch->trace, bytes, size);
}

void watch_end_stackshot(struct watch *watch)
{
	watch->in_stackshot = false;
}

void watch_named_mark(struct watch *watch, const char *name, int32_t pid)
{
	note_until(watch, &watch->until_pids, (uint64_t)pid, name);
}

void watch_open(struct watch *watch, uint64_t ticks)
{
	clear_window(watch);
	watch->counts.records = 0;
	watch->from_ticks = ticks;
	watch->open = true;
}

struct watch_counts watch_counts(const struct watch *watch)
{
	return watch->counts;
}

bool watch_owns(struct watch *watch, int32_t pid, uint64_t tid)
{
	bool settled;
	const struct owner *owner = threads_owner(&watch->threads, tid, &settled);
	return owner && owner->pid == pid &&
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

static bool has_pid(struct watch *watch, uint64_t tid, int32_t pid)
{
	bool settled;
	const struct owner *owner = threads_owner(&watch->threads, tid, &settled);
	return owner && owner->pid == pid;
}

static struct boundary_log boundaries_of(struct watch *watch, int32_t pid)
{
	struct boundary_log all = { 0 };
	map_foreach(&watch->boundaries, slot) {
		const struct sender *sender = slot->value;
		if (!has_pid(watch, slot->key, pid))
			continue;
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

unsigned watch_boundary_count(struct watch *watch, int32_t pid, int boundary)
{
	struct boundary_log log = boundaries_of(watch, pid);
	uint64_t main_thread = boundary_log_main_thread(&log);
	unsigned count = 0;
	map_foreach(&watch->boundaries, slot)
		if (has_pid(watch, slot->key, pid) &&
		    (slot->key == main_thread || boundary_is_framework((enum boundary)boundary)))
			count += ((const struct sender *)slot->value)->counts[boundary];
	boundary_log_free(&log);
	return count;
}
