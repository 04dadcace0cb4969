#include "kdt-phases/why/collect.h"

#include <stdbool.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/kdebug/boundary.h"

enum {
	MAX_STEPS = 1 << 21,
	MAX_DISORDER = 4096, /* how far back a late step is sorted in */
};

/* Forgets what is older, but for who was on each core. */
static void history_trim(struct step_log *history, uint64_t ticks)
{
	struct step *steps = history->steps;
	bool kept[MAX_CORES] = { false };
	size_t old = 0;
	while (old < history->count && steps[old].ticks < ticks)
		old++;
	if (old == 0)
		return;
	size_t first = old;
	for (size_t i = old; i-- > 0 && steps[i].kind != STEP_LOSS;) {
		if ((steps[i].kind == STEP_SWITCH || steps[i].kind == STEP_ARRIVE) &&
		    !kept[steps[i].core]) {
			kept[steps[i].core] = true;
			steps[--first] = steps[i];
		}
	}
	history->count -= first;
	memmove(steps, steps + first, history->count * sizeof *steps);
	if (ticks > history->from)
		history->from = ticks;
}

static void history_add(struct step_log *history, struct step step)
{
	if (history->count >= MAX_STEPS)
		history_trim(history, history->steps[MAX_STEPS / 2].ticks + 1);
	size_t at = history->count;
	if (at > MAX_DISORDER && history->steps[at - MAX_DISORDER].ticks > step.ticks) {
		history->from = history->steps[at - 1].ticks;
		return;
	}
	history->steps = xgrow(history->steps, &history->capacity, ++history->count, sizeof step);
	for (; at > 0 && history->steps[at - 1].ticks > step.ticks; at--)
		history->steps[at] = history->steps[at - 1];
	history->steps[at] = step;
}

enum {
	MAX_NAMES = 131072
};

struct process_name {
	uint64_t last_ticks;
	size_t size;
	char text[];
};

/* The owner must have a name. */
static void names_note(struct map *names, uint64_t tid, const struct owner *owner, uint64_t ticks)
{
	struct process_name *name = map_get(names, tid);
	size_t size = owner->name_size;
	if (name == NULL && names->count >= MAX_NAMES)
		return;
	if (name == NULL || name->size != size || memcmp(name->text, owner->name, size) != 0) {
		name = xrealloc(name, sizeof *name + size + 1, 1);
		name->size = size;
		memcpy(name->text, owner->name, size);
		name->text[size] = '\0';
		map_put(names, tid, name);
	}
	name->last_ticks = ticks;
}

const char *names_get(const struct map *names, uint64_t tid)
{
	const struct process_name *name = map_get(names, tid);
	return name ? name->text : NULL;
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

enum {
	KEEP_SECONDS = 30,
	WINDOW_KEEP_SECONDS = 600,
	TIDY_SECONDS = 5,
	MAX_FOLLOWED = 16384,
};

static void followed_free(void *followed)
{
	struct followed_thread *self = followed;
	loader_free(&self->loader);
	kernel_time_free(&self->kernel);
	free(self);
}

static void tidy(struct why *why, uint64_t now)
{
	uint64_t keep = timebase_ticks(why->capture->timebase,
	                               why->window_open ? WINDOW_KEEP_SECONDS : KEEP_SECONDS);
	why->tidied_ticks = now;
	if (now <= keep)
		return;
	history_trim(&why->history, now - keep);
	forget_threads(&why->names, now - keep, free);
	forget_threads(&why->followed, now - keep, followed_free);
}

static void take_step(struct why *why, struct step step, const struct owner *owner)
{
	struct followed_thread *followed;
	step.pid = owner ? owner->pid : NO_PID;
	history_add(&why->history, step);
	if (owner && owner->name)
		names_note(&why->names, step_sender(&step), owner, step.ticks);
	if (step.kind == STEP_DISPATCH && step.flags & STEP_BLOCKED &&
	    (followed = map_get(&why->followed, step.tid)) != NULL)
		followed->kernel.blocked = true;
}

static void take_boundary(struct why *why, const struct event *event, const struct owner *owner,
                          enum boundary boundary)
{
	struct followed_thread *followed = map_get(&why->followed, event->tid);
	if (followed == NULL && why->followed.count < MAX_FOLLOWED) {
		followed = xcalloc(1, sizeof *followed);
		followed->first_ticks = event->ticks;
		map_put(&why->followed, event->tid, followed);
	}
	if (followed)
		followed->last_ticks = event->ticks;
	/* The kernel writes an exec under the new thread's id while the old one still runs. */
	if (boundary != BOUNDARY_EXEC && event->cpu < MAX_CORES)
		take_step(why,
		          (struct step){ .ticks = event->ticks,
		                         .tid = event->tid,
		                         .kind = STEP_PRESENT,
		                         .core = (uint8_t)event->cpu },
		          owner);
}

static void take_own(struct why *why, struct followed_thread *followed, const struct event *event,
                     int32_t pid)
{
	struct lookup lookup;
	followed->disordered |= event->ticks < followed->own_ticks;
	followed->own_ticks = event->ticks;
	if (id_class(event->id) == CLASS_DYLD)
		loader_event(&followed->loader, event, &why->images, pid);
	else if (lookup_event(&why->lookups, event, &lookup))
		kernel_time_path(&followed->kernel, lookup.path);
	else
		kernel_time_event(&followed->kernel, event);
}

void why_event(struct why *why, const struct event *event, const struct owner *owner)
{
	int32_t pid = owner ? owner->pid : NO_PID;
	uint32_t subclass = id_subclass(event->id);
	struct step step;
	if (event->tid == 0)
		return;
	if (event->ticks > why->tidied_ticks &&
	    event->ticks - why->tidied_ticks > timebase_ticks(why->capture->timebase, TIDY_SECONDS))
		tidy(why, event->ticks);
	why->has_dlopen |= subclass == SUBCLASS_DLOPEN;
	why->has_scheduler |= subclass == SUBCLASS_SCHEDULER;
	why->has_faults |= subclass == SUBCLASS_FAULT;
	if (scheduler_wants(event->id)) {
		if (scheduler_step(&why->scheduler, event, &step))
			take_step(why, step, owner);
		return;
	}
	if (event->id == ID_THREAD_TERMINATE_PID)
		take_step(why,
		          (struct step){
				  .ticks = event->ticks, .tid = event->tid, .kind = STEP_EXIT },
		          owner);
	if (images_want(event->id))
		images_event(&why->images, event, pid);
	else if (subclass == SUBCLASS_BSD_CALL)
		images_mmap(&why->images, event, pid);
	enum boundary boundary = boundary_of(event);
	if (boundary != BOUNDARY_NONE && boundary != BOUNDARY_COMMIT)
		take_boundary(why, event, owner, boundary);
	struct followed_thread *followed = map_get(&why->followed, event->tid);
	if (followed)
		take_own(why, followed, event, pid);
}

void why_gap(struct why *why, const struct gap *gap)
{
	history_add(&why->history,
	            (struct step){ .ticks = gap->ticks.to, .pid = NO_PID, .kind = STEP_LOSS });
	scheduler_gap(&why->scheduler);
	images_gap(&why->images);
	joiner_clear(&why->lookups);
	map_foreach(&why->followed, slot)
		kernel_time_gap(&((struct followed_thread *)slot->value)->kernel);
}

void why_clear(struct why *why)
{
	free(why->history.steps);
	images_clear(&why->images);
	joiner_clear(&why->lookups);
	map_clear(&why->followed, followed_free);
	map_clear(&why->names, free);
	*why = (struct why){ .capture = why->capture };
}
