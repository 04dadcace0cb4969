#include "kdt-phases/timeline.h"

#include "common/base/alloc.h"

const struct phase_ends phase_ends[PHASE_COUNT] = {
	[PHASE_SYSTEM_INTERFACE] = { BOUNDARY_DYLD, BOUNDARY_LIBSYSTEM },
	[PHASE_STATIC_RUNTIME] = { BOUNDARY_LIBSYSTEM, BOUNDARY_DYLD_END },
	[PHASE_UIKIT_INIT] = { BOUNDARY_INIT, BOUNDARY_SCENE },
	[PHASE_SCENE_CREATION] = { BOUNDARY_SCENE, BOUNDARY_FRAME },
	[PHASE_WILL_FINISH] = { BOUNDARY_WILL_FINISH, BOUNDARY_WILL_FINISH_END },
	[PHASE_DID_FINISH] = { BOUNDARY_DID_FINISH, BOUNDARY_DID_FINISH_END },
	[PHASE_SCENE_CONNECT] = { BOUNDARY_CONNECT, BOUNDARY_CONNECT_END },
	[PHASE_SCENE_FOREGROUND] = { BOUNDARY_FOREGROUND, BOUNDARY_FOREGROUND_END },
	[PHASE_INITIAL_FRAME] = { BOUNDARY_FRAME, BOUNDARY_COMMIT },
};

uint64_t timeline_latest(const struct launch_timeline *timeline)
{
	const struct boundary_event *exec = timeline->first[BOUNDARY_EXEC];
	if (timeline->count)
		return timeline->items[timeline->count - 1]->ticks;
	return exec ? exec->ticks : timeline->earliest;
}

/* An optional callback's END with no BEGIN, and no gap in which that could have been lost. */
static bool is_stray(const struct launch_timeline *timeline, const struct boundary_event *seen,
                     const struct loss *loss, const bool open[])
{
	enum phase phase = boundary_info[seen->boundary].callback;
	return phase != PHASE_COUNT && !phase_info[phase].required &&
	       seen->boundary == phase_ends[phase].end && !open[phase] &&
	       !loss_overlaps(loss, timeline_latest(timeline), seen->ticks);
}

static bool belongs(const struct launch_timeline *timeline, const struct boundary_event *seen,
                    const struct boundary_event *own_scene, const struct boundary_event *frame)
{
	if (seen->boundary == BOUNDARY_COMMIT)
		return seen == frame;
	if (boundary_info[seen->boundary].callback != PHASE_COUNT)
		return true;
	return (timeline->first[seen->boundary] == NULL ||
	        (seen->boundary == BOUNDARY_SCENE && timeline->early_scene && seen == own_scene)) &&
	       (boundary_is_framework(seen->boundary) || seen->tid == timeline->main_thread);
}

/*
 * The index of the last exec after which dyld started on the main thread, or 0. What that thread
 * sent of dyld and libSystem before it was another program's.
 */
static size_t program_start(const struct boundary_log *log, uint64_t main_thread)
{
	size_t exec = 0, start = 0;
	for (size_t i = 0; i < log->count; i++) {
		const struct boundary_event *seen = &log->items[i];
		if (seen->tid != main_thread)
			continue;
		if (boundary_proves_launch(seen->boundary))
			break;
		exec = seen->boundary == BOUNDARY_EXEC ? i : exec;
		start = seen->boundary == BOUNDARY_DYLD ? exec : start;
	}
	return start;
}

static bool started_program(const struct boundary_log *log, uint64_t tid)
{
	for (size_t i = 0; i < log->count; i++)
		if (log->items[i].tid == tid && boundary_is_loader(log->items[i].boundary))
			return true;
	return false;
}

/*
 * Another thread is of the same process while the main thread is seen to live. Before and after
 * that, a gap may hold an exit and an exec, and so may the start of a program on that thread.
 */
static bool is_own(const struct boundary_log *log, const struct boundary_event *seen,
                   struct interval alive, const struct loss *loss)
{
	uint64_t ticks = seen->ticks;
	if (ticks >= alive.from && ticks <= alive.to)
		return true;
	return boundary_is_framework(seen->boundary) && !started_program(log, seen->tid) &&
	       !(ticks < alive.from ? loss_overlaps(loss, ticks, alive.from)
	                            : loss_overlaps(loss, alive.to, ticks));
}

static void take_own(struct launch_timeline *timeline, const struct boundary_log *log,
                     const struct loss *loss)
{
	struct interval alive = { UINT64_MAX, 0 };
	struct boundary_log *own = &timeline->own;
	for (size_t i = 0; i < log->count; i++) {
		const struct boundary_event *seen = &log->items[i];
		if (seen->tid != timeline->main_thread)
			continue;
		alive.from = alive.from < seen->ticks ? alive.from : seen->ticks;
		alive.to = seen->ticks;
		if (seen->boundary == BOUNDARY_COMMIT)
			timeline->last_commit = seen->ticks;
	}
	own->items = xgrow(NULL, &own->capacity, log->count + 1, sizeof *own->items);
	for (size_t i = 0; i < log->count; i++)
		if (is_own(log, &log->items[i], alive, loss))
			own->items[own->count++] = log->items[i];
}

/* The first event of a callback between UIKit's 90 and 21, such as a lone 301; or NULL. */
static const struct boundary_event *early_callback(const struct boundary_log *log,
                                                   const struct boundary_event *scene)
{
	const struct boundary_event *init = boundary_log_first(log, BOUNDARY_INIT);
	if (scene == NULL || scene->framework != FRAMEWORK_UIKIT)
		return NULL;
	for (const struct boundary_event *seen = init ? init : log->items; seen < scene; seen++)
		if (boundary_info[seen->boundary].callback != PHASE_COUNT)
			return seen;
	return NULL;
}

static void begin_scene_early(struct launch_timeline *timeline, const struct boundary_event *seen)
{
	struct boundary_event *scene = timeline->early_scene = xmalloc(sizeof *scene);
	*scene = *seen;
	scene->boundary = BOUNDARY_SCENE;
	timeline->first[BOUNDARY_SCENE] = timeline->items[timeline->count++] = scene;
}

struct launch_timeline timeline_of(const struct traced_process *process, const struct loss *loss,
                                   uint64_t earliest)
{
	struct launch_timeline timeline = {
		.items = xcalloc(process->log.count + 1, sizeof(struct boundary_event *)),
		.main_thread = process_main_thread(process),
		.main_thread_inferred = boundary_log_main_thread(&process->log) == 0,
		.commit_unpaired = process->commits.open > 0 || process->commits.lone_end,
		.earliest = earliest,
		.framework = process->log.framework,
	};
	const struct boundary_log *log = &timeline.own;
	take_own(&timeline, &process->log, loss);
	const struct boundary_event *frame = boundary_log_first_frame(log);
	const struct boundary_event *scene = boundary_log_first(log, BOUNDARY_SCENE);
	const struct boundary_event *early = early_callback(log, scene);
	bool open[PHASE_COUNT + 1] = { false };
	size_t start = program_start(log, timeline.main_thread);
	for (size_t i = 0; i < log->count && !timeline.first[BOUNDARY_COMMIT]; i++) {
		const struct boundary_event *seen = &log->items[i];
		enum phase callback = boundary_info[seen->boundary].callback;
		if ((i < start && boundary_is_loader(seen->boundary)) ||
		    !belongs(&timeline, seen, scene, frame))
			continue;
		bool stray = is_stray(&timeline, seen, loss, open);
		if (seen == early)
			begin_scene_early(&timeline, seen);
		if (stray) {
			timeline.stray[callback] = true;
			continue;
		}
		open[callback] =
			callback != PHASE_COUNT && seen->boundary == phase_ends[callback].begin;
		if (timeline.first[seen->boundary] == NULL)
			timeline.first[seen->boundary] = seen;
		if (seen->boundary != BOUNDARY_EXEC)
			timeline.items[timeline.count++] = seen;
	}
	return timeline;
}

struct interval timeline_around(const struct launch_timeline *timeline, enum boundary boundary)
{
	struct interval span = { timeline->earliest, UINT64_MAX };
	int place = boundary_info[boundary].place, nearest = -1;
	for (enum boundary kind = 0; kind < BOUNDARY_COUNT; kind++) {
		int other = boundary_info[kind].place;
		if (timeline->first[kind] && other < place && other > nearest) {
			span.from = timeline->first[kind]->ticks;
			nearest = other;
		}
	}
	for (enum boundary kind = 0; kind < BOUNDARY_COUNT; kind++) {
		const struct boundary_event *seen = timeline->first[kind];
		if (seen && boundary_info[kind].place > place && seen->ticks >= span.from &&
		    seen->ticks < span.to)
			span.to = seen->ticks;
	}
	return span;
}

void timeline_free(struct launch_timeline *timeline)
{
	free(timeline->items);
	free(timeline->early_scene);
	boundary_log_free(&timeline->own);
}
