#include "kdt-phases/passive.h"

#include <math.h>

#include "common/base/alloc.h"

/* After the first frame, for records that are out of order and for the tap's `target`. */
#define SETTLE_SECONDS 0.75

enum {
	MAX_LAUNCHING = 256
};

static void set_due(struct passive *passive, struct traced_process *process, uint64_t ticks,
                    double seconds)
{
	const struct capture *capture = passive->capture;
	uint64_t wait = timebase_ticks(capture->timebase, seconds);
	process->due_ticks = wait > UINT64_MAX - ticks ? UINT64_MAX : ticks + wait;
	process->due_mono = capture->has_host_mono ? capture->host_mono + seconds : NAN;
	if (passive->count == 1 || process->due_ticks < passive->due_ticks)
		passive->due_ticks = process->due_ticks;
}

static void stop_waiting(struct passive *passive, const struct traced_process *process)
{
	size_t kept = 0;
	for (size_t i = 0; i < passive->count; i++)
		if (passive->launching[i] != process)
			passive->launching[kept++] = passive->launching[i];
	passive->count = kept;
}

static void conclude(struct passive *passive, struct traced_process *process)
{
	if (!process->is_launch || process->reported)
		return;
	stop_waiting(passive, process);
	passive->report(passive->context, process);
	process->reported = true;
	process->main_thread = process_main_thread(process);
	boundary_log_free(&process->log);
}

/* Whether the pid has come round again, with or without an exit and an exec to show for it. */
static bool starts_anew(const struct passive *passive, const struct traced_process *process,
                        const struct boundary_event *seen)
{
	enum boundary boundary = seen->boundary;
	if (boundary == BOUNDARY_COMMIT || seen->ticks <= process->last_ticks ||
	    !(process->reported || process->is_launch))
		return false;
	uint64_t main_thread =
		process->reported ? process->main_thread : process_main_thread(process);
	if (main_thread == 0 || main_thread == seen->tid)
		return false;
	return boundary_is_loader(boundary) ||
	       (boundary == BOUNDARY_INIT && (process->reported || process->has_frame)) ||
	       (boundary_proves_launch(boundary) &&
	        loss_overlaps(passive->loss, process->last_ticks, seen->ticks));
}

static void begin_launch(struct passive *passive, struct traced_process *process, uint64_t ticks)
{
	if (passive->count == MAX_LAUNCHING)
		conclude(passive, passive->launching[0]);
	passive->launching = xgrow(passive->launching, &passive->capacity, passive->count + 1,
	                           sizeof(struct traced_process *));
	passive->launching[passive->count++] = process;
	process->window_lost = passive->window_lost;
	set_due(passive, process, ticks, LAUNCH_PATIENCE_SECONDS);
}

static void add(struct passive *passive, struct traced_process *process,
                const struct event_sender *sender, const struct boundary_event *seen)
{
	if (starts_anew(passive, process, seen)) {
		conclude(passive, process);
		process_reset(process);
		process->pid_reused = true;
	}
	if (process->reported)
		return;
	bool was_launch = process->is_launch;
	if (passive->capture->has_host_time &&
	    (process->log.count == 0 || (seen->boundary == BOUNDARY_EXEC && !was_launch)))
		process->host_time = passive->capture->host_time;
	bool fits = process_add(process, sender, seen);
	if (process->is_launch && !was_launch)
		begin_launch(passive, process, seen->ticks);
	if (process->is_launch && !process->has_frame && boundary_log_first_frame(&process->log)) {
		process->has_frame = true;
		if (!passive->is_patient)
			set_due(passive, process, seen->ticks, SETTLE_SECONDS);
	}
	if (!fits)
		conclude(passive, process);
}

void passive_add(struct passive *passive, const struct event_sender *sender,
                 const struct boundary_event *seen)
{
	struct traced_process *unbound = process_claim(&passive->processes, sender->pid, seen->tid);
	struct traced_process *process = process_get(&passive->processes, sender->pid, seen->tid);
	if (unbound) {
		stop_waiting(passive, unbound);
		if (unbound->reported && !process->is_launch) {
			process->reported = true;
			process->main_thread = unbound->main_thread;
		}
		for (size_t i = 0; i < unbound->log.count; i++)
			add(passive, process, sender, &unbound->log.items[i]);
		process_free(unbound);
	}
	add(passive, process, sender, seen);
}

void passive_expire(struct passive *passive, uint64_t ticks)
{
	const struct capture *capture = passive->capture;
	passive->due_ticks = UINT64_MAX;
	for (size_t i = 0; i < passive->count;) {
		struct traced_process *process = passive->launching[i];
		if (capture->has_host_mono && isnan(process->due_mono))
			process->due_mono =
				capture->host_mono + (process->has_frame && !passive->is_patient
			                                      ? SETTLE_SECONDS
			                                      : LAUNCH_PATIENCE_SECONDS);
		if (ticks > process->due_ticks || capture->host_mono >= process->due_mono) {
			conclude(passive, process);
			continue;
		}
		if (process->due_ticks < passive->due_ticks)
			passive->due_ticks = process->due_ticks;
		i++;
	}
}

void passive_conclude(struct passive *passive, uint64_t key)
{
	struct traced_process *process = map_get(&passive->processes, key);
	if (process)
		conclude(passive, process);
}

void passive_conclude_drawn(struct passive *passive)
{
	for (size_t i = 0; i < passive->count;) {
		if (passive->launching[i]->has_frame)
			conclude(passive, passive->launching[i]);
		else
			i++;
	}
}

void passive_exit(struct passive *passive, uint64_t key)
{
	struct traced_process *process = map_remove(&passive->processes, key);
	if (process) {
		process->exited = true;
		conclude(passive, process);
	}
	process_free(process);
}

void passive_settle(struct passive *passive, const struct traced_process *process)
{
	uint64_t main_thread = process_main_thread(process);
	struct traced_process *own = process_get(&passive->processes, process->pid, main_thread);
	conclude(passive, own);
	process_reset(own);
	own->reported = true;
	own->main_thread = main_thread;
	own->last_ticks = process->last_ticks;
}

void passive_finish(struct passive *passive)
{
	while (passive->count)
		conclude(passive, passive->launching[0]);
	map_clear(&passive->processes, process_free);
	free(passive->launching);
	passive->launching = NULL;
	passive->capacity = 0;
}
