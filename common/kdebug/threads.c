#include "common/kdebug/threads.h"

#include <math.h>
#include <string.h>

#include "common/base/list.h"
#include "common/ndjson/field.h"

enum {
	MIN_SWEEP = 4096,
	RECENT_EVENTS = 2048, /* a thread that has ended may still have records within so many */
	/* Ten times what a phone runs. Only lost exits fill it; a context switch rebinds. */
	MAX_THREADS = 65536,
};

bool is_spawn_proxy(const struct event *event)
{
	char name[EVENT_NAME_CAPACITY];
	event_name(event, name);
	return strcmp(name, SPAWN_PROXY) == 0;
}

static void retire_pid(struct threads *threads, const struct owner *owner)
{
	if (map_get(&threads->by_pid, (uint64_t)owner->pid) == owner)
		map_remove(&threads->by_pid, (uint64_t)owner->pid);
}

static void set_owner(struct threads *threads, struct thread *thread, struct owner *owner)
{
	struct owner *old = thread->owner;
	thread->owner = owner;
	if (owner)
		owner->threads++;
	if (old == NULL || --old->threads > 0)
		return;
	retire_pid(threads, old);
	free((char *)old->name);
	buf_free(&old->fields);
	free(old);
}

static void forget(struct threads *threads, struct thread *thread)
{
	set_owner(threads, thread, NULL);
	free(thread);
	threads->recent = NULL;
}

static int by_age(const void *a, const void *b)
{
	const struct thread *left = ((const struct map_slot *)a)->value;
	const struct thread *right = ((const struct map_slot *)b)->value;
	return ORDER(left->seen, right->seen);
}

/* Forgets the dead, and the longest unseen if too many are left. Waiting records keep theirs. */
static void sweep(struct threads *threads)
{
	size_t count = threads->by_tid.count;
	if (count < MIN_SWEEP || count < threads->sweep_at)
		return;
	size_t excess = count >= MAX_THREADS ? count - MAX_THREADS / 2 : 0;
	struct map_slot *all = map_sorted(&threads->by_tid, excess ? by_age : NULL);
	for (size_t i = 0; i < count; i++) {
		const struct thread *thread = all[i].value;
		bool needed = threads->serial - thread->seen < RECENT_EVENTS ||
		              (threads->needed_from && thread->seen >= threads->needed_from);
		if (!needed && (thread->dead || i < excess))
			forget(threads, map_remove(&threads->by_tid, thread->tid));
	}
	free(all);
	threads->sweep_at = 2 * threads->by_tid.count;
}

static struct thread *find_or_add(struct threads *threads, uint64_t tid)
{
	struct thread *thread = threads_find(threads, tid);
	if (thread == NULL)
		thread = map_obtain(&threads->by_tid, tid, sizeof *thread);
	thread->tid = tid;
	thread->seen = threads->serial;
	return thread;
}

static void set_name(struct owner *owner, const char *name)
{
	if (name == NULL || *name == '\0')
		return;
	free((char *)owner->name);
	owner->name = xstrdup(name);
	owner->name_size = strlen(name);
	owner->fields.size = 0;
}

static struct owner *new_owner(struct threads *threads, int32_t pid, const char *name, bool latest)
{
	struct owner *owner = xcalloc(1, sizeof *owner);
	owner->pid = pid;
	set_name(owner, name);
	if (latest)
		map_put(&threads->by_pid, (uint64_t)pid, owner);
	return owner;
}

static bool named(const struct owner *owner, const char *name)
{
	return owner && owner->name && text_same_process(owner->name, name);
}

/* The thread map cuts a name at 19 bytes, and other records at 31 or 32. */
static bool lengthens(const struct owner *owner, const char *name)
{
	return named(owner, name) && owner->name_size < strlen(name);
}

/* The owner for a thread of which only the pid is known. */
static struct owner *latest_owner(struct threads *threads, uint64_t tid, int32_t pid)
{
	struct owner *owner = map_get(&threads->by_pid, (uint64_t)pid);
	/* Thread ids count up, so one from before the exec is the program's that it replaced. */
	if (owner && tid < owner->exec_tid)
		return new_owner(threads, pid, NULL, false);
	/* A new thread under the proxy's name means that the real exec was lost. */
	return owner && !named(owner, SPAWN_PROXY) ? owner : new_owner(threads, pid, NULL, true);
}

static void name_thread(struct threads *threads, struct thread *thread, const char *name,
                        bool latest)
{
	struct owner *owner = thread->owner;
	thread->by_pid &= *name == '\0';
	if (owner->name == NULL || lengthens(owner, name))
		set_name(owner, name);
	else if (*name && !named(owner, name))
		set_owner(threads, thread, new_owner(threads, owner->pid, name, latest));
}

static void bind_pid(struct threads *threads, uint64_t tid, uint64_t pid)
{
	if (tid == 0 || pid > INT32_MAX)
		return;
	struct thread *thread = find_or_add(threads, tid);
	if (thread->owner == NULL) {
		set_owner(threads, thread, latest_owner(threads, tid, (int32_t)pid));
		thread->by_pid = true;
	}
}

void threads_add(struct threads *threads, uint64_t tid, int32_t pid, const char *name)
{
	threads->serial++;
	if (tid == 0)
		return;
	struct thread *thread = find_or_add(threads, tid);
	struct owner *latest = map_get(&threads->by_pid, (uint64_t)pid);
	/* The list may be older than an exec that the trace has shown, which it must not undo. */
	bool stale = latest && latest->exec_tid;
	if (thread->owner && thread->owner->pid == pid && (thread->had_exec || thread->awaits_exec))
		return;
	if (thread->owner == NULL || thread->owner->pid != pid) {
		bool shares = latest && (!stale || (name && named(latest, name)));
		set_owner(threads, thread, shares ? latest : new_owner(threads, pid, name, !stale));
	}
	if (name)
		name_thread(threads, thread, name, !stale);
	sweep(threads);
}

static void expect_exec(struct threads *threads, struct thread *thread, int32_t pid)
{
	set_owner(threads, thread, new_owner(threads, pid, NULL, true));
	thread->owner->exec_tid = thread->tid;
	thread->awaits_exec = true;
	thread->by_pid = false;
}

static void note_new_thread(struct threads *threads, const struct event *event)
{
	uint64_t tid = event->args[0], pid = event->args[1];
	struct thread *creator = find_or_add(threads, event->tid);
	creator->child = tid;
	creator->child_serial = threads->serial;
	if (tid == 0 || pid > INT32_MAX)
		return;
	struct thread *thread = find_or_add(threads, tid);
	thread->dead = thread->had_exec = false;
	if (event->args[2] == 1) {
		expect_exec(threads, thread, (int32_t)pid);
	} else {
		struct owner *owner = map_get(&threads->by_pid, pid);
		set_owner(threads, thread,
		          owner ? owner : new_owner(threads, (int32_t)pid, NULL, true));
	}
}

static void note_new_name(struct threads *threads, struct thread *creator, const char *name)
{
	/* After a gap, the name may belong to a creation that lies in it. */
	bool paired = creator->child_serial > threads->last_loss;
	struct thread *thread = paired ? threads_find(threads, creator->child) : NULL;
	creator->child_serial = 0;
	if (thread == NULL || thread->owner == NULL || thread->awaits_exec || thread->had_exec)
		return;
	/* A spawned process bears its parent's name until its first exec. */
	int32_t pid = thread->owner->pid;
	bool from_parent = named(creator->owner, name) ? creator->owner->pid != pid
	                                               : pid != 1 && strcmp(name, "launchd") == 0;
	if (from_parent && !named(thread->owner, name))
		expect_exec(threads, thread, pid);
	else
		name_thread(threads, thread, name, true);
}

static void note_exec(struct threads *threads, const struct event *event)
{
	if (event->args[0] > INT32_MAX)
		return;
	struct thread *thread = find_or_add(threads, event->tid);
	if (!thread->awaits_exec || thread->owner->pid != (int32_t)event->args[0])
		expect_exec(threads, thread, (int32_t)event->args[0]);
}

static void note_string(struct threads *threads, struct thread *thread, const struct event *event)
{
	char name[EVENT_NAME_CAPACITY];
	struct owner *owner = thread->owner;
	event_name(event, name);
	if (event->id == ID_STRING_NEWTHREAD) {
		note_new_name(threads, thread, name);
	} else if (owner && event->id == ID_STRING_EXEC) {
		if (!thread->awaits_exec)
			expect_exec(threads, thread, owner->pid);
		set_name(thread->owner, name);
		thread->awaits_exec = false;
		thread->had_exec = true;
	} else if (owner && strcmp(name, SPAWN_PROXY) == 0) {
		/* The pid lives on, and the name that it gets next is not this thread's. */
		if (!named(owner, name) && !thread->had_exec)
			set_owner(threads, thread, new_owner(threads, owner->pid, name, false));
	} else if (owner) {
		if (lengthens(owner, name))
			set_name(owner, name);
		/* The process has exited, and its pid may come round again. */
		retire_pid(threads, owner);
	}
}

static void note_death(struct threads *threads, uint64_t tid)
{
	struct thread *thread = threads_find(threads, tid);
	if (thread) {
		thread->dead = true;
		thread->awaits_exec = false;
		thread->seen = threads->serial;
	}
}

/* The thread runs a program, so an exec that it has not shown was lost. */
static void note_program(struct threads *threads, const struct event *event)
{
	struct thread *thread = threads_find(threads, event->tid);
	if (thread == NULL)
		return;
	thread->awaits_exec = false;
	/* Its pid's name is then that of the program before, or of an earlier process. */
	if (event->id == ID_DYLD_START && thread->by_pid && thread->owner->name) {
		set_owner(threads, thread, new_owner(threads, thread->owner->pid, NULL, true));
		thread->by_pid = false;
	}
}

static void learn(struct threads *threads, const struct event *event)
{
	switch (event->id) {
	case ID_CONTEXT_SWITCH:
		bind_pid(threads, event->args[0], event->args[1]);
		break;
	case ID_SAMPLE_THREAD:
		bind_pid(threads, event->args[1], event->args[0]);
		break;
	case ID_NEWTHREAD:
		note_new_thread(threads, event);
		break;
	case ID_EXEC:
		note_exec(threads, event);
		break;
	case ID_STRING_NEWTHREAD:
	case ID_STRING_EXEC:
	case ID_STRING_PROC_EXIT:
		note_string(threads, find_or_add(threads, event->tid), event);
		break;
	case ID_THREAD_TERMINATE_PID:
		bind_pid(threads, event->tid, event->args[0]);
		note_death(threads, event->tid);
		break;
	case ID_THREAD_TERMINATE:
		note_death(threads, event->args[0]);
		break;
	case ID_LOST_EVENTS:
		threads->last_loss = threads->serial;
		break;
	default:
		return;
	}
	sweep(threads);
}

/*
 * Coprocessors report under cpu numbers beyond the cores. Their classes, 0x85 and 0x86, also come
 * from drivers on real threads, so the class alone does not tell.
 */
static bool from_coprocessor(struct threads *threads, const struct event *event)
{
	uint32_t class = id_class(event->id);
	if (threads->cores)
		return event->cpu >= threads->cores;
	if (class == CLASS_COPROCESSOR_A || class == CLASS_COPROCESSOR_B)
		return event->cpu >= threads->cores_seen;
	if (event->cpu >= threads->cores_seen && event->cpu < UINT32_MAX)
		threads->cores_seen = event->cpu + 1;
	return false;
}

bool threads_learn(struct threads *threads, const struct event *event)
{
	uint32_t class = id_class(event->id);
	if (event->id == ID_PAST_EVENTS || event->id == ID_RETROGRADE_EVENTS ||
	    (event->tid && from_coprocessor(threads, event)))
		return false;
	if (class == CLASS_TRACE || id_subclass(event->id) == SUBCLASS_SAMPLE_THREAD)
		learn(threads, event);
	else if (class == CLASS_DYLD || class == CLASS_ARIADNE)
		note_program(threads, event);
	return event->tid != 0;
}

void threads_clear(struct threads *threads)
{
	map_foreach(&threads->by_tid, slot)
		forget(threads, slot->value);
	map_clear(&threads->by_tid, NULL);
	map_clear(&threads->by_pid, NULL);
	*threads = (struct threads){ 0 };
}

/* What waits in the spool. The line's text follows it, and then its process name. */
struct held_line {
	struct event_line line; /* its pointers are stale */
	uint64_t serial, line_number;
	double host_mono; /* NAN while the capture had shown none */
	bool is_event, bindable;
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
	struct thread *given_up = settled ? NULL : threads_find(&self->threads, line->event.tid);
	if (given_up)
		given_up->awaits_exec = false;
	self->event(self->context, line, owner);
	return true;
}

static bool is_overdue(const struct attribution *self, struct held_line *item)
{
	uint64_t since = item->line.event.ticks;
	uint64_t limit = timebase_ticks(self->capture.timebase, self->hold_seconds);
	if (self->hold_seconds == 0 || (self->ticks > since && self->ticks - since > limit))
		return true;
	if (!self->capture.has_host_mono)
		return false;
	if (isnan(item->host_mono))
		item->host_mono = self->capture.host_mono;
	return self->capture.host_mono - item->host_mono >= self->hold_seconds;
}

static void release(struct attribution *self, bool all)
{
	uint64_t reached = status_place.line;
	struct held_line *item;
	for (; (item = spool_front(&self->waiting)) != NULL; spool_pop(&self->waiting)) {
		struct event_line *line = &item->line;
		line->text = (const char *)(item + 1);
		line->process = line->process ? line->text + line->size : NULL;
		status_place.line = item->line_number;
		if (!item->is_event) {
			json_auto_t *json =
				parse_object(line->text, line->size, &(json_error_t){ 0 });
			struct record record = record_of(json, line->text, line->size);
			self->record(self->context, &record);
		} else if (!try_event(self, line, item->bindable, all || is_overdue(self, item))) {
			break;
		}
	}
	self->threads.needed_from = item ? item->serial : 0;
	status_place.line = reached;
}

/* What follows an `end` is another capture, even if its first line is lost. */
static void note_capture(struct attribution *self, const struct record *record)
{
	if (record->type == RECORD_CAPTURE ||
	    (self->capture.ended && record_is_input(record->type))) {
		threads_clear(&self->threads);
		self->ticks = 0;
		self->late_names = field_is(record->json, "file", "kdebug-v3");
	}
	capture_note(&self->capture, record);
}

void attribution_event(void *attribution, const struct event_line *line)
{
	struct attribution *self = attribution;
	if (self->capture.ended)
		note_capture(self, &(struct record){ .type = RECORD_KDEBUG });
	bool bindable = threads_note(&self->threads, &line->event);
	if (bindable)
		self->ticks = line->event.ticks;
	if (self->waiting.count == 0 && try_event(self, line, bindable, false))
		return;
	hold(self, line, true, bindable);
	release(self, false);
}

static void learn_from_record(struct attribution *self, const struct record *record)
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
	if (record->type == RECORD_CAPTURE || record->type == RECORD_END ||
	    (record->type == RECORD_WINDOW && field_is(record->json, "state", "close")))
		release(self, true);
	note_capture(self, record);
	learn_from_record(self, record);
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
