#include "kdt-phases/why/replay.h"

#include "common/base/alloc.h"
#include "common/base/text.h"

#define EXIT_SECONDS 0.001 /* from a thread's last record to its last switch */

struct replay_state {
	struct replay *replay;
	const struct measured_launch *launch;
	const struct map *names;
	struct interval extent;
	uint64_t start;   /* of the history, or of what follows the latest gap */
	uint64_t cores;   /* a bit for each that has had a thread */
	struct map exits; /* tid to the ticks at which it ended while on a core */
};

int32_t replay_pid(const struct replay *replay, uint64_t tid)
{
	const int32_t *pid = map_get(&replay->pids, tid);
	return pid ? *pid : NO_PID;
}

static struct phase_usage *usage_at(struct replay *replay, int index)
{
	return index < PHASE_COUNT ? &replay->phases[index] : &replay->total;
}

static void *cell(struct map *map, uint64_t key, size_t size)
{
	void *value = map_get(map, key);
	if (value == NULL) {
		value = xcalloc(1, size);
		map_put(map, key, value);
	}
	return value;
}

static void book(struct replay_state *player, struct phase_usage *usage,
                 const struct stretch *stretch, uint64_t ticks)
{
	if (stretch->tid == player->launch->timeline.main_thread) {
		usage->in_state[stretch->state] += stretch->broken ? 0 : ticks;
		return;
	}
	int32_t pid = replay_pid(player->replay, stretch->tid);
	usage->cores_unknown |= stretch->broken || pid == NO_PID;
	/* Pid 0 is left out: not every trace tells its idle threads from its busy ones. */
	if (stretch->broken || pid <= 0 || pid == player->launch->process->pid)
		return;
	struct rival *rival = cell(&usage->others, (uint64_t)pid, sizeof *rival);
	rival->ticks += ticks;
	if (stretch->tid > rival->named_tid && names_get(player->names, stretch->tid))
		rival->named_tid = stretch->tid;
}

static void keep_wait(struct replay *replay, const struct stretch *stretch)
{
	replay->waits = xgrow(replay->waits, &replay->wait_capacity, replay->wait_count + 1,
	                      sizeof *replay->waits);
	replay->waits[replay->wait_count++] =
		(struct thread_wait){ stretch->tid,
		                      stretch->waker,
		                      { stretch->wait_from, stretch->ticks.to },
		                      stretch->timed_out };
}

static void note_unknown_core(struct replay_state *player, struct interval ticks)
{
	for (int i = 0; i <= PHASE_COUNT; i++) {
		struct phase_usage *usage = usage_at(player->replay, i);
		usage->cores_unknown |= figure_shared(usage->figure, ticks) > 0;
	}
}

/* A thread leaves its core at once when it ends. If no switch says so, the core ran another. */
static struct interval while_alive(struct replay_state *player, const struct stretch *stretch)
{
	const uint64_t *exit = map_get(&player->exits, stretch->tid);
	struct interval ticks = stretch->ticks;
	uint64_t grace = timebase_ticks(player->launch->around->capture->timebase, EXIT_SECONDS);
	if (exit && stretch->state == THREAD_RUNNING && *exit >= ticks.from && ticks.to > *exit &&
	    ticks.to - *exit > grace) {
		note_unknown_core(player, (struct interval){ *exit, ticks.to });
		ticks.to = *exit;
	}
	return ticks;
}

static void take_stretch(void *context, const struct stretch *stretch)
{
	struct replay_state *player = context;
	struct interval ticks = while_alive(player, stretch);
	if (stretch->state == THREAD_BLOCKED && !stretch->cut && !stretch->broken &&
	    ticks.to >= player->extent.from && ticks.to <= player->extent.to)
		keep_wait(player->replay, stretch);
	if (ticks.from == 0 || (stretch->state != THREAD_RUNNING &&
	                        stretch->tid != player->launch->timeline.main_thread))
		return;
	for (int i = 0; i <= PHASE_COUNT && interval_shared(ticks, player->extent); i++) {
		struct phase_usage *usage = usage_at(player->replay, i);
		uint64_t shared = figure_shared(usage->figure, ticks);
		if (shared)
			book(player, usage, stretch, shared);
	}
}

/* A core that has not switched since a gap may have run anything. */
static void note_silent_cores(struct replay_state *player, const struct thread_states *states,
                              uint64_t until)
{
	for (size_t core = 0; core < MAX_CORES; core++)
		if (player->cores >> core & 1 && states->cores[core].tid == 0)
			note_unknown_core(player, (struct interval){ player->start, until });
}

/* Selecting by name keeps the app's earlier runs too, under their own pids. */
static bool is_other_program(const struct replay_state *player, const struct step *step)
{
	const struct traced_process *app = player->launch->process;
	const char *name = names_get(player->names, step_sender(step));
	return step->pid != app->pid && !(name && app->name && text_same_process(name, app->name));
}

static void play(struct replay_state *player, struct thread_states *states, const struct step *step)
{
	struct replay *replay = player->replay;
	bool was_unknown = states->cores[step->core].tid == 0;
	if (step->pid != NO_PID)
		*(int32_t *)cell(&replay->pids, step_sender(step), sizeof step->pid) = step->pid;
	if (!replay->saw_others && (step->kind == STEP_SWITCH || step->kind == STEP_ARRIVE))
		replay->saw_others = is_other_program(player, step);
	if (step->kind == STEP_EXIT && !map_get(&player->exits, step->tid))
		*(uint64_t *)cell(&player->exits, step->tid, sizeof step->ticks) = step->ticks;
	if (step->kind == STEP_LOSS)
		note_silent_cores(player, states, step->ticks);
	thread_states_step(states, step);
	if (was_unknown && states->cores[step->core].tid) {
		player->cores |= UINT64_C(1) << step->core;
		note_unknown_core(player, (struct interval){ player->start, step->ticks });
	}
	if (step->kind == STEP_LOSS)
		player->start = step->ticks;
}

void replay_run(struct replay *replay, const struct step_log *history, const struct map *names,
                const struct measured_launch *launch)
{
	struct replay_state player = {
		.replay = replay, .launch = launch, .names = names, .extent = launch_extent(launch)
	};
	struct thread_states states = { .context = &player, .stretch = take_stretch };
	*replay = (struct replay){ .total.figure = &launch->measurement.total };
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		replay->phases[phase].figure = &launch->measurement.phases[phase];
	for (size_t i = 0; i < history->count; i++)
		play(&player, &states, &history->steps[i]);
	note_silent_cores(&player, &states, UINT64_MAX);
	thread_states_cut(&states, UINT64_MAX);
	map_clear(&player.exits, free);
}

void replay_free(struct replay *replay)
{
	for (int i = 0; i <= PHASE_COUNT; i++)
		map_clear(&usage_at(replay, i)->others, free);
	map_clear(&replay->pids, free);
	free(replay->waits);
}
