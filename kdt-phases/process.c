#include "kdt-phases/process.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

enum {
	MAX_PROCESSES = 16384 /* only exits that were lost can fill it */
};

bool sender_is_proxy(const struct event_sender *sender)
{
	return sender->name && text_is_process(sender->name, sender->name_size, SPAWN_PROXY);
}

static int by_age(const void *a, const void *b)
{
	uint64_t left = (*(struct traced_process *const *)a)->last_ticks;
	uint64_t right = (*(struct traced_process *const *)b)->last_ticks;
	return (left > right) - (left < right);
}

static void make_room(struct map *table)
{
	size_t count = 0;
	struct traced_process **idle = xcalloc(table->count, sizeof(struct traced_process *));
	map_foreach(table, slot) {
		struct traced_process *process = slot->value;
		if (!process->is_launch || process->reported)
			idle[count++] = process;
	}
	qsort(idle, count, sizeof(struct traced_process *), by_age);
	for (size_t i = 0; i < count / 2; i++)
		process_free(map_remove(table, idle[i]->key));
	free(idle);
}

struct traced_process *process_get(struct map *table, int32_t pid, uint64_t tid)
{
	uint64_t key = process_key(pid, tid);
	struct traced_process *process = map_get(table, key);
	if (process)
		return process;
	if (table->count && table->count % MAX_PROCESSES == 0)
		make_room(table);
	process = xcalloc(1, sizeof *process);
	process->key = key;
	process->pid = pid;
	process_reset(process);
	map_put(table, key, process);
	return process;
}

/* What came before an exec was the proxy's, or an earlier process with the same pid. */
static void forget_before(struct boundary_log *log, const struct boundary_event *exec)
{
	size_t kept = 0;
	for (size_t i = 0; i < log->count; i++) {
		const struct boundary_event *seen = &log->items[i];
		if (seen->tid == exec->tid || seen->ticks >= exec->ticks)
			log->items[kept++] = *seen;
	}
	log->count = kept;
}

/* The thread map cuts a name shorter than later records do. */
static bool lengthens(const struct event_sender *sender, const char *name)
{
	size_t size = strlen(name);
	return sender->name_size > size && memcmp(sender->name, name, size) == 0;
}

static bool vouches_for_name(const struct traced_process *process,
                             const struct event_sender *sender, const struct boundary_event *seen)
{
	if (seen->boundary == BOUNDARY_EXEC)
		return sender->name != NULL;
	if (process->pid_reused && process->name == NULL)
		return false;
	if (process->name && sender->name && seen->tid == process->name_tid)
		return lengthens(sender, process->name);
	if (seen->boundary != BOUNDARY_DYLD && !boundary_is_framework(seen->boundary))
		return false;
	/* Until it launches, the name may be that of an earlier process with this pid. */
	return process->name == NULL || (!process->is_launch && seen->tid != process->name_tid);
}

static void take_name(struct traced_process *process, const struct event_sender *sender,
                      uint64_t tid)
{
	char *name = sender->name ? xcalloc(sender->name_size + 1, 1) : NULL;
	if (name)
		memcpy(name, sender->name, sender->name_size);
	free(process->name);
	process->name = name;
	process->name_tid = tid;
}

void process_begin_commit(struct traced_process *process, uint64_t tid)
{
	struct commits *commits = &process->commits;
	if (tid != process->launch_tid)
		return;
	commits->open += commits->stage == COMMITS_IN_FRAME;
	commits->has_begun = commits->last_began = true;
}

static void pair_commits(struct traced_process *process, const struct boundary_event *seen)
{
	struct commits *commits = &process->commits;
	/* UIKit's events take the place of AppKit's. */
	if (seen->framework == FRAMEWORK_UIKIT && process->log.framework == FRAMEWORK_APPKIT) {
		*commits = (struct commits){ 0 };
		process->launch_tid = 0;
		process->has_frame = false;
	}
	if (seen->framework == FRAMEWORK_APPKIT && process->log.framework == FRAMEWORK_UIKIT)
		return;
	if (process->launch_tid == 0 && boundary_proves_launch(seen->boundary))
		process->launch_tid = seen->tid;
	if (seen->tid != process->launch_tid)
		return;
	if (seen->boundary == BOUNDARY_FRAME && commits->stage == COMMITS_BEFORE_FRAME)
		commits->stage = COMMITS_IN_FRAME;
	if (seen->boundary != BOUNDARY_COMMIT)
		return;
	if (commits->stage == COMMITS_IN_FRAME) {
		commits->lone_end =
			commits->open == 0 && commits->has_begun && !commits->last_began;
		if (commits->open == 0 || --commits->open == 0)
			commits->stage = COMMITS_AFTER_FRAME;
	}
	commits->last_began = false;
}

bool process_add(struct traced_process *process, const struct event_sender *sender,
                 const struct boundary_event *seen)
{
	if (seen->boundary == BOUNDARY_EXEC && !process->is_launch)
		forget_before(&process->log, seen);
	if (vouches_for_name(process, sender, seen))
		take_name(process, sender, seen->tid);
	pair_commits(process, seen);
	process->is_launch |= boundary_proves_launch(seen->boundary);
	if (seen->ticks > process->last_ticks)
		process->last_ticks = seen->ticks;
	return boundary_log_add(&process->log, seen);
}

uint64_t process_main_thread(const struct traced_process *process)
{
	uint64_t tid = boundary_log_main_thread(&process->log);
	for (size_t i = process->log.count; tid == 0 && i > 0; i--)
		if (process->log.items[i - 1].boundary == BOUNDARY_DYLD)
			tid = process->log.items[i - 1].tid;
	return tid;
}

void process_reset(struct traced_process *process)
{
	free(process->name);
	boundary_log_free(&process->log);
	*process = (struct traced_process){
		.key = process->key, .pid = process->pid, .host_time = NAN, .due_mono = NAN
	};
}

void process_free(void *process)
{
	if (process)
		process_reset(process);
	free(process);
}
