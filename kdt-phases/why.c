#include "kdt-phases/why.h"

#include <string.h>

enum {
	KEEP_SECONDS = 30,
	WINDOW_KEEP_SECONDS = 600,
	TIDY_SECONDS = 5,
	MAX_STEPS = 1 << 21,
	MAX_DISORDER = 4096, /* how far back a late step is sorted in */
	MAX_NAMES = 131072,
	MAX_FOLLOWED = 16384,
	MAX_DYLD_WORK = 65536,
	MAX_KERNEL_WORK = 131072,
	MAX_NESTING = 4096,
};

struct process_name {
	uint64_t last_ticks; /* must come first */
	size_t size;
	char text[];
};

/* Forgets the steps before that time, but for who was on each core. */
static void trim_steps(struct why *why, uint64_t ticks)
{
	struct step *steps = why->steps.items;
	bool kept[MAX_CORES] = { false };
	size_t first = 0;
	while (first < why->steps.count && steps[first].ticks < ticks)
		first++;
	if (first == 0)
		return;
	for (size_t i = first; i-- > 0 && steps[i].kind != STEP_LOSS;) {
		if (step_is_switch(&steps[i]) && !kept[steps[i].core]) {
			kept[steps[i].core] = true;
			steps[--first] = steps[i];
		}
	}
	why->steps.count -= first;
	memmove(steps, steps + first, why->steps.count * sizeof *steps);
	if (ticks > why->steps_from)
		why->steps_from = ticks;
}

static void note_name(struct why *why, uint64_t tid, const struct owner *owner, uint64_t ticks)
{
	struct process_name *name = map_get(&why->names, tid);
	size_t size = owner->name_size;
	if (name == NULL && why->names.count >= MAX_NAMES)
		return;
	if (name == NULL || name->size != size || memcmp(name->text, owner->name, size) != 0) {
		free(map_remove(&why->names, tid));
		name = map_obtain(&why->names, tid, sizeof *name + size + 1);
		name->size = size;
		memcpy(name->text, owner->name, size);
	}
	name->last_ticks = ticks;
}

const char *why_name(const struct why *why, uint64_t tid)
{
	const struct process_name *name = map_get(&why->names, tid);
	return name ? name->text : NULL;
}

static void add_step(struct why *why, struct step step, const struct owner *owner)
{
	step.pid = owner ? owner->pid : NO_PID;
	if (owner && owner->name)
		note_name(why, step_sender(&step), owner, step.ticks);
	if (why->steps.count >= MAX_STEPS)
		trim_steps(why, why->steps.items[MAX_STEPS / 2].ticks + 1);
	size_t at = why->steps.count;
	if (at > MAX_DISORDER && why->steps.items[at - MAX_DISORDER].ticks > step.ticks) {
		why->steps_from = list_last(&why->steps)->ticks;
		return;
	}
	list_add(&why->steps, step);
	for (; at > 0 && why->steps.items[at - 1].ticks > step.ticks; at--)
		why->steps.items[at] = why->steps.items[at - 1];
	why->steps.items[at] = step;
}

/* Steals its path. */
static void add_work(struct work_log *log, struct thread_work work, size_t limit)
{
	log->overflowed |= log->count == limit;
	if (log->overflowed)
		free(work.path);
	else
		list_add(log, work);
}

static void free_work(struct work_log *log)
{
	list_foreach(struct thread_work, work, log)
		free(work->path);
	free(log->items);
}

static void take_dyld_work(struct why *why, struct work_log *log, const struct event *event)
{
	struct thread_work work = { id_event(event->id),
		                    { event->ticks, 0 },
		                    .pair = event->args[0] };
	if (id_func(event->id) == FUNC_START) {
		const char *path = map_get(&why->images.strings, event->args[1]);
		if (work.id == ID_DLOPEN)
			work.path = path ? xstrdup(path) : NULL;
		else
			work.address = event->args[1];
		add_work(log, work, MAX_DYLD_WORK);
	} else if (id_func(event->id) == FUNC_END) {
		for (size_t i = log->count; i-- > 0 && log->count - i <= MAX_NESTING;) {
			struct thread_work *open = &log->items[i];
			if (open->id == work.id && open->pair == work.pair && open->ticks.to == 0) {
				open->ticks.to = event->ticks;
				break;
			}
		}
	}
}

static void leave_call(struct followed_thread *thread)
{
	free(thread->call.path);
	thread->call = (struct thread_work){ 0 };
	thread->blocked = false;
}

static void take_call(struct followed_thread *thread, const struct event *event)
{
	if (event->id == (thread->call.id | FUNC_END) && thread->blocked) {
		thread->call.ticks.to = event->ticks;
		add_work(&thread->kernel, thread->call, MAX_KERNEL_WORK);
		thread->call.path = NULL;
	}
	leave_call(thread);
	if (id_func(event->id) == FUNC_START)
		thread->call =
			(struct thread_work){ id_event(event->id), .ticks.from = event->ticks };
}

/* From a file or the default pager; not zero fill, copy on write, cache or compressor. */
static bool is_page_in(uint64_t kind)
{
	return kind == 2 || kind == 7 || kind == 8;
}

static void follow(struct why *why, struct followed_thread *thread, const struct event *event,
                   int32_t pid)
{
	uint32_t id = id_event(event->id), subclass = id_subclass(id);
	thread->disordered |= event->ticks < thread->own_ticks;
	thread->own_ticks = event->ticks;
	if (event->id == ID_DYLD_START) {
		thread->dyld_markers++;
		image_list_release(thread->images);
		thread->images = image_list_retain(images_of(&why->images, pid, event->tid));
	} else if (id == ID_INITIALIZER || id == ID_LOAD_METHODS || id == ID_DLOPEN) {
		take_dyld_work(why, &thread->dyld, event);
	} else if (event->id == (ID_FAULT | FUNC_START) && thread->fault_from == 0) {
		thread->fault_from = event->ticks;
	} else if (event->id == (ID_FAULT | FUNC_END)) {
		struct thread_work fault = { id,
			                     { thread->fault_from, event->ticks },
			                     .address = event->args[1] };
		if (is_page_in(event->args[3]))
			add_work(&thread->kernel, fault, MAX_KERNEL_WORK);
		thread->fault_from = 0;
	} else if (subclass == SUBCLASS_BSD_CALL || subclass == SUBCLASS_MACH_CALL) {
		take_call(thread, event);
	} else if (id == ID_LOOKUP) {
		const struct joined_text *path = joiner_event(&why->lookups, event);
		if (path && thread->call.id && thread->call.path == NULL)
			thread->call.path = xstrdup(path->text);
	}
}

static void followed_free(void *followed)
{
	struct followed_thread *thread = followed;
	leave_call(thread);
	free_work(&thread->dyld);
	free_work(&thread->kernel);
	image_list_release(thread->images);
	free(thread);
}

/* Each value begins with the time at which its thread was last seen. */
static void forget_threads(struct map *threads, uint64_t before, void (*release)(void *))
{
	struct map kept = { 0 };
	map_foreach(threads, slot) {
		if (*(const uint64_t *)slot->value < before)
			release(slot->value);
		else
			map_put(&kept, slot->key, slot->value);
	}
	map_clear(threads, NULL);
	*threads = kept;
}

static void tidy(struct why *why, uint64_t now, int keep_seconds)
{
	uint64_t keep = timebase_ticks(why->capture->timebase, keep_seconds);
	why->tidied_ticks = now;
	if (now <= keep)
		return;
	trim_steps(why, now - keep);
	forget_threads(&why->names, now - keep, free);
	forget_threads(&why->followed, now - keep, followed_free);
}

void why_event(struct why *why, const struct event *event, const struct owner *owner,
               bool in_window)
{
	int32_t pid = owner ? owner->pid : NO_PID;
	uint32_t subclass = id_subclass(event->id);
	uint64_t ticks = event->ticks, tid = event->tid;
	if (tid == 0)
		return;
	if (ticks > why->tidied_ticks &&
	    ticks - why->tidied_ticks > timebase_ticks(why->capture->timebase, TIDY_SECONDS))
		tidy(why, ticks, in_window ? WINDOW_KEEP_SECONDS : KEEP_SECONDS);
	why->has_dlopen |= subclass == SUBCLASS_DLOPEN;
	why->has_scheduler |= subclass == SUBCLASS_SCHEDULER;
	why->has_faults |= subclass == SUBCLASS_FAULT;
	if (scheduler_wants(event->id)) {
		struct step step;
		if (!scheduler_step(&why->scheduler, event, &step))
			return;
		add_step(why, step, owner);
		struct followed_thread *blocked =
			step.flags & STEP_BLOCKED ? map_get(&why->followed, step.tid) : NULL;
		if (blocked)
			blocked->blocked = true;
		return;
	}
	if (event->id == ID_THREAD_TERMINATE_PID)
		add_step(why, (struct step){ ticks, tid, .kind = STEP_EXIT }, owner);
	if (images_want(event->id))
		images_event(&why->images, event, pid);
	else if (subclass == SUBCLASS_BSD_CALL)
		images_mmap(&why->images, event, pid);
	enum boundary boundary = boundary_of(event);
	struct followed_thread *thread = map_get(&why->followed, tid);
	if (boundary != BOUNDARY_NONE && boundary != BOUNDARY_COMMIT) {
		if (thread == NULL && why->followed.count < MAX_FOLLOWED) {
			thread = map_obtain(&why->followed, tid, sizeof *thread);
			thread->first_ticks = ticks;
		}
		if (thread)
			thread->last_ticks = ticks;
		/* An exec has the new thread's id, though the old one still runs. */
		struct step present = { ticks, tid, .kind = STEP_PRESENT,
			                .core = (uint8_t)event->cpu };
		if (boundary != BOUNDARY_EXEC && event->cpu < MAX_CORES)
			add_step(why, present, owner);
	}
	if (thread)
		follow(why, thread, event, pid);
}

/* A gap may hold the end of whatever is open. */
void why_gap(struct why *why, const struct gap *gap)
{
	add_step(why, (struct step){ gap->ticks.to, .kind = STEP_LOSS }, NULL);
	scheduler_gap(&why->scheduler);
	images_gap(&why->images);
	joiner_clear(&why->lookups);
	map_foreach(&why->followed, slot) {
		struct followed_thread *thread = slot->value;
		leave_call(thread);
		thread->fault_from = 0;
	}
}

void why_clear(struct why *why)
{
	free(why->steps.items);
	images_clear(&why->images);
	joiner_clear(&why->lookups);
	map_clear(&why->followed, followed_free);
	map_clear(&why->names, free);
	*why = (struct why){ .capture = why->capture };
}
