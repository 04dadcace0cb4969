/* Run loops: which main threads are in front, when each was busy, and their hangs. */
#include "common/kdebug/boundary.h"
#include "common/ndjson/field.h"
#include "extras/kdt-frames/frames.h"

#define HANG_MS 250
#define DOUBT_MS 5000 /* how long seconds wait for a busy process that may not be in front */

enum {
	MAX_LOOPS = 4096,
	MAX_PROCESSES = 4096,
};

enum task_role {
	ROLE_IN_FRONT = 1,
	ROLE_VISIBLE = 2,
	ROLE_VISIBLE_TOO = 7,
};

enum loop_state {
	LOOP_UNKNOWN,
	LOOP_WAITING,
	LOOP_BUSY,
};

/* What the kernel's records say of a process. Each is the time since which it holds, or 0. */
struct process_standing {
	uint64_t in_front, sent_back, suspended, resumed;
};

struct run_loop {
	uint64_t tid;
	int32_t pid;
	char process[EVENT_NAME_CAPACITY];
	bool is_main, draws, was_launched;
	bool is_launching; /* it has not waited since its exec */
	bool is_new;       /* the tap has had no time to learn its pid */
	bool lacks_start;  /* its span began before `since` */
	bool is_inferred;  /* no record shows that start, so the span has no record of its own */
	bool was_counted;  /* as a hang, before a gap */
	enum loop_state state;
	uint64_t since;
	uint64_t busy_ticks, counted_from; /* stale unless that is the loops' own `counted_from` */
};

static uint64_t now(const struct run_loops *loops)
{
	return loops->playback->now.event.ticks;
}

static inline bool is_unbroken(const struct run_loops *loops, uint64_t since)
{
	return since && !loss_overlaps(&loops->playback->loss, since, now(loops));
}

static inline enum loop_state state_of(const struct run_loops *loops, const struct run_loop *loop)
{
	return loop->state != LOOP_UNKNOWN && is_unbroken(loops, loop->since) ? loop->state
	                                                                      : LOOP_UNKNOWN;
}

static const json_t *target_of(const struct run_loops *loops, const struct run_loop *loop)
{
	return playback_target(loops->playback, loop->pid, loop->process, loop->is_new);
}

static inline bool counts(const struct run_loops *loops, const struct run_loop *loop)
{
	return !playback_follows_app(loops->playback) || target_of(loops, loop);
}

static const struct process_standing *standing_of(const struct run_loops *loops, uint64_t pid)
{
	static const struct process_standing none;
	const struct process_standing *standing = map_get(&loops->standings, pid);
	return standing ? standing : &none;
}

/* Its return to the front may lie in a gap, unless the list of processes says otherwise. */
static inline bool is_away(const struct run_loops *loops, const struct run_loop *loop)
{
	const struct process_standing *standing = standing_of(loops, (uint64_t)loop->pid);
	const struct playback *playback = loops->playback;
	if (standing->sent_back && playback->capture->presence.has_lists &&
	    !playback->now.is_listed_in_front && target_of(loops, loop))
		return true;
	return is_unbroken(loops, standing->sent_back) || is_unbroken(loops, standing->suspended);
}

/* Whether it counts and is known to be in front. A daemon is launched too, but has no main loop. */
static inline bool is_watched(const struct run_loops *loops, const struct run_loop *loop)
{
	if (!(loop->is_main || loop->is_launching) || is_away(loops, loop) || !counts(loops, loop))
		return false;
	if (loop->is_main && loop->draws)
		return true;
	const struct process_standing *standing = standing_of(loops, (uint64_t)loop->pid);
	bool is_followed = playback_follows_app(loops->playback);
	bool was_shown = loop->draws || (loop->was_launched && !standing->sent_back);
	return standing->in_front || (was_shown && (loop->is_main || is_followed)) ||
	       (loops->playback->now.is_listed_in_front && loop->is_main && is_followed);
}

static inline bool is_known(const struct run_loops *loops, const struct run_loop *loop)
{
	return loop && state_of(loops, loop) != LOOP_UNKNOWN && is_watched(loops, loop);
}

/* The length of its busy span up to that time, if that is a hang; else 0. */
static double hang_ms(const struct run_loops *loops, const struct run_loop *loop, uint64_t ticks)
{
	double ms = ticks > loop->since ? playback_ms(loops->playback, ticks - loop->since) : 0;
	return ms > HANG_MS && loop->state == LOOP_BUSY && loops->hangs.has_main_loop &&
	                       is_watched(loops, loop) &&
	                       !loss_overlaps(&loops->playback->loss, loop->since, ticks)
	               ? ms
	               : 0;
}

static void report_hang(struct run_loops *loops, const struct run_loop *loop, enum quality quality)
{
	double ms = hang_ms(loops, loop, now(loops));
	if (ms == 0)
		return;
	quality = loop->lacks_start ? QUALITY_PARTIAL : quality;
	hangs_count(&loops->hangs, loop->since, !loop->was_counted, ms, quality == QUALITY_PARTIAL);
	if (loop->is_inferred)
		return;
	playback_emit(
		loops->playback, loop->since, loop->since,
		json_pack("{ss so so? so? so sf ss so*}", "type", record_name(RECORD_HANG), "app",
	                  field_ref(target_of(loops, loop), "app"), "pid",
	                  loop->pid == NO_PID ? NULL : json_integer(loop->pid), "process",
	                  *loop->process ? text_json(loop->process, strlen(loop->process)) : NULL,
	                  "tid", record_u64(loop->tid), "ms", ms, "quality", quality_name(quality),
	                  "duringLaunch", loop->is_launching ? json_true() : NULL));
}

/* The gap that has just been passed may hold the ends of the spans that were open. */
static void cut_spans(struct run_loops *loops)
{
	map_foreach(&loops->mains, slot) {
		struct run_loop *loop = slot->value;
		double ms = hang_ms(loops, loop, loops->playback->previous_ticks);
		if (loop->state == LOOP_BUSY && is_watched(loops, loop))
			hangs_count(&loops->hangs, loop->since, ms > 0 && !loop->was_counted, ms,
			            true)
				->lost_span = true;
		loop->was_counted |= ms > 0;
		loop->state = LOOP_UNKNOWN;
	}
	loops->last_gap_end = now(loops);
}

/* The last loop whose state is known. If there is none, it may give *reason a better one. */
static const struct run_loop *find_known(const struct run_loops *loops, enum metric_reason *reason)
{
	const struct run_loop *known = NULL;
	map_foreach(&loops->mains, slot) {
		const struct run_loop *loop = slot->value;
		if (is_known(loops, loop))
			known = loop;
		else if (!loop->is_main || !counts(loops, loop) || *reason == METRIC_GAP)
			continue;
		else if (is_away(loops, loop))
			*reason = METRIC_NOT_IN_FRONT;
		else if (loop->since && !is_unbroken(loops, loop->since))
			*reason = METRIC_GAP;
	}
	return known;
}

/* Whether a span that began before that time may yet prove a hang. */
static bool is_undecided(const struct run_loops *loops, uint64_t ticks)
{
	map_foreach(&loops->mains, slot) {
		const struct run_loop *loop = slot->value;
		if (loop->state == LOOP_BUSY && loop->since < ticks && !is_away(loops, loop) &&
		    counts(loops, loop) &&
		    (is_watched(loops, loop) ||
		     playback_ms(loops->playback, now(loops) - loop->since) < DOUBT_MS))
			return true;
	}
	return false;
}

static void pass_time(struct run_loops *loops)
{
	const struct playback *playback = loops->playback;
	bool is_lost = playback->now.follows_damage ||
	               loss_overlaps(&playback->loss, playback->previous_ticks, now(loops));
	if (is_lost && loops->hangs.count)
		cut_spans(loops);
	if (loops->first_ticks == 0 && playback->now.event.tid)
		loops->first_ticks = now(loops);
	if (now(loops) <= playback->previous_ticks && loops->hangs.count)
		return;
	struct hang_second like = { .reason = is_lost ? METRIC_GAP : METRIC_NO_RUN_LOOP };
	const struct run_loop *known = map_get(&loops->mains, loops->known_tid);
	if (!is_known(loops, known))
		known = find_known(loops, &like.reason);
	loops->known_tid = known ? known->tid : 0;
	like.is_known = known != NULL;
	like.pid = known ? known->pid : NO_PID;
	hangs_advance(&loops->hangs, &like);
}

/* NULL if there is no room for another. */
static struct run_loop *present_loop(struct run_loops *loops)
{
	const struct queued_event *present = &loops->playback->now;
	struct run_loop *loop = map_get(&loops->by_tid, present->event.tid);
	if (loop == NULL && loops->by_tid.count == MAX_LOOPS)
		return NULL;
	loop = loop ? loop : map_obtain(&loops->by_tid, present->event.tid, sizeof *loop);
	loop->tid = present->event.tid;
	loop->pid = present->pid;
	memcpy(loop->process, present->process, sizeof loop->process);
	return loop;
}

static uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static uint64_t counted(const struct run_loops *loops, const struct run_loop *loop)
{
	return loop->counted_from == loops->counted_from ? loop->busy_ticks : 0;
}

/* The part of its present span that is being counted. */
static uint64_t span_so_far(const struct run_loops *loops, const struct run_loop *loop)
{
	return now(loops) - later(loop->since, loops->counted_from);
}

/* A wait that follows no seen wake-up ends a span that has lasted since one would have shown. */
static void infer_span(const struct run_loops *loops, struct run_loop *loop)
{
	const struct process_standing *standing = standing_of(loops, (uint64_t)loop->pid);
	loop->since = later(later(loop->since, later(loops->first_ticks, loops->last_gap_end)),
	                    later(standing->in_front, standing->resumed));
	loop->state = LOOP_BUSY;
	loop->lacks_start = loop->is_inferred = true;
}

static void change_state(struct run_loops *loops, enum loop_state state)
{
	struct run_loop *loop = present_loop(loops);
	if (loop == NULL)
		return;
	if (state == LOOP_WAITING) {
		if (loop->state == LOOP_UNKNOWN && loop->pid != NO_PID)
			infer_span(loops, loop);
		report_hang(loops, loop, QUALITY_CANDIDATE);
		/* Whether or not its start was seen, a busy span has ended. */
		loop->busy_ticks = counted(loops, loop) + span_so_far(loops, loop);
		loop->counted_from = loops->counted_from;
	}
	loop->is_launching = loop->lacks_start = loop->is_inferred = loop->was_counted = false;
	loop->state = state;
	loop->since = now(loops);
}

static void restart_span(const struct run_loops *loops, struct run_loop *loop,
                         enum loop_state state)
{
	loop->state = state;
	loop->since = now(loops);
	loop->lacks_start = true;
}

/* An iteration tells whether this is the main loop, and that it is not waiting. */
static void begin_iteration(struct run_loops *loops, bool is_main)
{
	struct run_loop *loop = present_loop(loops);
	if (loop == NULL)
		return;
	if (is_main && !loop->is_main) {
		loop->is_main = loops->hangs.has_main_loop = true;
		map_put(&loops->mains, loop->tid, loop);
	}
	if (loop->state == LOOP_WAITING)
		restart_span(loops, loop, LOOP_UNKNOWN);
}

static void execute(struct run_loops *loops)
{
	struct run_loop *loop = present_loop(loops);
	if (loop == NULL)
		return;
	event_name(&loops->playback->now.event, loop->process);
	loop->was_launched = loop->is_launching = true;
	loop->is_new =
		playback_ms(loops->playback, loops->playback->queued_ticks - now(loops)) < PID_MS;
	loop->state = LOOP_BUSY;
	loop->since = now(loops);
	map_put(&loops->mains, loop->tid, loop);
}

static void commit(struct run_loops *loops)
{
	const struct queued_event *present = &loops->playback->now;
	struct run_loop *loop = present_loop(loops);
	if (loop && !is_away(loops, loop)) {
		loop->draws = true;
		if (loop->is_main && counts(loops, loop))
			loops->drawing_tid = loop->tid;
	}
	const struct run_loop *drawing = map_get(&loops->mains, loops->drawing_tid);
	bool is_apps = !playback_follows_app(loops->playback) ||
	               (drawing && drawing->pid == present->pid) ||
	               playback_target(loops->playback, present->pid, present->process, false);
	if (is_apps || present->pid != NO_PID)
		loops->news = is_apps ? LOOP_APP_COMMITTED : LOOP_OTHER_COMMITTED;
}

/* It has ended, or left the screen. */
static void leave(struct run_loops *loops, const struct run_loop *loop)
{
	report_hang(loops, loop, QUALITY_PARTIAL);
	if (loop->tid == loops->drawing_tid) {
		loops->drawing_tid = 0;
		loops->news = LOOP_APP_LEFT;
	}
}

/* A process that is suspended or sent back is not hanging. Its span counts anew from its return. */
static void interrupt(struct run_loops *loops, uint64_t pid, bool leaves)
{
	map_foreach(&loops->by_tid, slot) {
		struct run_loop *loop = slot->value;
		bool is_its = loop->pid != NO_PID && (uint64_t)loop->pid == pid;
		if (is_its && leaves)
			leave(loops, loop);
		/* A thread whose process is unknown may be this one's. */
		if ((is_its || loop->pid == NO_PID) && loop->state == LOOP_BUSY)
			restart_span(loops, loop, is_its && !leaves ? LOOP_BUSY : LOOP_UNKNOWN);
	}
}

static void change_standing(struct run_loops *loops, uint64_t pid, bool is_role, bool leaves)
{
	if (leaves || !is_role || standing_of(loops, pid)->sent_back)
		interrupt(loops, pid, leaves);
	struct process_standing *standing = map_get(&loops->standings, pid);
	if (standing == NULL && (pid > INT32_MAX || loops->standings.count == MAX_PROCESSES))
		return;
	standing = map_obtain(&loops->standings, pid, sizeof *standing);
	*(is_role ? &standing->sent_back : &standing->suspended) = leaves ? now(loops) : 0;
	*(is_role ? &standing->in_front : &standing->resumed) = leaves ? 0 : now(loops);
}

static void end_thread(struct run_loops *loops, uint64_t tid)
{
	struct run_loop *loop = map_remove(&loops->by_tid, tid);
	if (loop)
		leave(loops, loop);
	map_remove(&loops->mains, tid);
	free(loop);
}

/* The pid's next owner is another process. An exec ends the proxy under the app's own pid. */
static void end_process(struct run_loops *loops, uint64_t pid)
{
	if (strcmp(loops->playback->now.process, SPAWN_PROXY) == 0)
		return;
	map_foreach(&loops->mains, slot) {
		struct run_loop *loop = slot->value;
		if ((uint64_t)loop->pid == pid) {
			report_hang(loops, loop, QUALITY_PARTIAL);
			restart_span(loops, loop, LOOP_UNKNOWN);
		}
	}
	free(map_remove(&loops->standings, pid));
}

static void take_event(struct run_loops *loops, const struct event *event)
{
	uint32_t id = event->id;
	uint64_t subject = event->args[0], role = event->args[3];
	if (id == (ID_LOOP_WAIT | FUNC_START) || id == (ID_LOOP_WAIT | FUNC_END))
		change_state(loops, id_func(id) == FUNC_START ? LOOP_WAITING : LOOP_BUSY);
	else if (id == (ID_LOOP_ITERATION | FUNC_START))
		begin_iteration(loops, event->args[1] == 1);
	else if (id == (ID_COMMIT | FUNC_END))
		commit(loops);
	else if (id == ID_SWAP || id == ID_SWAP_ON_GLASS)
		loops->hangs.has_swaps = true;
	else if (id == ID_STRING_EXEC && !is_spawn_proxy(event))
		execute(loops);
	else if (id == (ID_ROLE | FUNC_START))
		change_standing(loops, subject, true,
		                role != ROLE_IN_FRONT && role != ROLE_VISIBLE &&
		                        role != ROLE_VISIBLE_TOO);
	else if (id == ID_TASK_SUSPEND || id == ID_TASK_SUSPEND_OLD)
		change_standing(loops, subject, false, true);
	else if (id == ID_TASK_RESUME || id == ID_TASK_RESUME_OLD)
		change_standing(loops, subject, false, false);
	else if (id == (ID_PROCESS_EXIT | FUNC_START))
		end_process(loops, subject);
	else if (id == ID_THREAD_TERMINATE || id == ID_THREAD_TERMINATE_PID)
		end_thread(loops, id == ID_THREAD_TERMINATE ? subject : event->tid);
}

void loops_step(struct run_loops *loops)
{
	loops->news = LOOP_NO_NEWS;
	pass_time(loops);
	take_event(loops, &loops->playback->now.event);
	while (loops->hangs.count > 1 && !is_undecided(loops, loops->hangs.held[0].ticks.to))
		hangs_write(&loops->hangs);
}

bool loops_know_app(const struct run_loops *loops)
{
	const struct run_loop *loop = map_get(&loops->mains, loops->drawing_tid);
	return loop && state_of(loops, loop) != LOOP_UNKNOWN;
}

struct busiest_thread loops_busiest(const struct run_loops *loops)
{
	const struct run_loop *busiest = map_get(&loops->mains, loops->drawing_tid);
	uint64_t most = 0;
	map_foreach(&loops->mains, slot) {
		const struct run_loop *loop = slot->value;
		if (!loop->draws || !loop->is_main || !is_watched(loops, loop))
			continue;
		uint64_t ticks = counted(loops, loop);
		if (state_of(loops, loop) == LOOP_BUSY)
			ticks += span_so_far(loops, loop);
		busiest = ticks > most ? loop : busiest;
		most = ticks > most ? ticks : most;
	}
	if (busiest == NULL)
		return (struct busiest_thread){ .pid = NO_PID };
	return (struct busiest_thread){ busiest->tid, most, busiest->pid,
		                        field_text(target_of(loops, busiest), "app") };
}

void loops_finish(struct run_loops *loops)
{
	struct playback *playback = loops->playback;
	map_foreach(&loops->mains, slot)
		report_hang(loops, slot->value, QUALITY_PARTIAL);
	while (loops->hangs.count)
		hangs_write(&loops->hangs);
	map_clear(&loops->mains, NULL);
	map_clear(&loops->by_tid, free);
	map_clear(&loops->standings, free);
	*loops = (struct run_loops){ .playback = playback, .hangs.playback = playback };
}
