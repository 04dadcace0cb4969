#include "common/kdebug/threads.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/kdebug/boundary.h"

enum {
	MIN_SWEEP = 4096,
	LAST_WORDS = 2048, /* a dying thread still has records to come within so many */
	/* Ten times what a phone runs. Only lost exits fill it; a context switch rebinds. */
	MAX_THREADS = 65536,
};

static void set_owner(struct threads *threads, struct thread *thread, struct owner *owner)
{
	struct owner *old = thread->owner;
	thread->owner = owner;
	if (owner)
		owner->threads++;
	if (old == NULL || --old->threads > 0)
		return;
	if (map_get(&threads->by_pid, (uint64_t)old->pid) == old)
		map_remove(&threads->by_pid, (uint64_t)old->pid);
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
	uint64_t left = (*(struct thread *const *)a)->seen,
		 right = (*(struct thread *const *)b)->seen;
	return (left > right) - (left < right);
}

/* Forgets the dead, and the longest unseen if too many are left. Waiting records keep theirs. */
static void sweep(struct threads *threads)
{
	size_t count = 0;
	if (threads->by_tid.count < MIN_SWEEP || threads->by_tid.count < threads->sweep_at)
		return;
	struct thread **all = xcalloc(threads->by_tid.count, sizeof(struct thread *));
	map_foreach(&threads->by_tid, slot)
		all[count++] = slot->value;
	size_t excess = count >= MAX_THREADS ? count - MAX_THREADS / 2 : 0;
	if (excess)
		qsort(all, count, sizeof(struct thread *), by_age);
	for (size_t i = 0; i < count; i++) {
		bool needed = threads->serial - all[i]->seen < LAST_WORDS ||
		              (threads->needed_from && all[i]->seen >= threads->needed_from);
		if (!needed && (all[i]->dead || i < excess))
			forget(threads, map_remove(&threads->by_tid, all[i]->tid));
	}
	free(all);
	threads->sweep_at = 2 * threads->by_tid.count;
}

static struct thread *find_or_add(struct threads *threads, uint64_t tid)
{
	struct thread *thread = threads_find(threads, tid);
	if (thread == NULL) {
		thread = xcalloc(1, sizeof *thread);
		thread->tid = tid;
		map_put(&threads->by_tid, tid, thread);
	}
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
		if (map_get(&threads->by_pid, (uint64_t)owner->pid) == owner)
			map_remove(&threads->by_pid, (uint64_t)owner->pid);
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

void threads_settle(struct threads *threads, uint64_t tid)
{
	struct thread *thread = threads_find(threads, tid);
	if (thread)
		thread->awaits_exec = false;
}

void threads_clear(struct threads *threads)
{
	map_foreach(&threads->by_tid, slot)
		forget(threads, slot->value);
	map_clear(&threads->by_tid, NULL);
	map_clear(&threads->by_pid, NULL);
	*threads = (struct threads){ 0 };
}
