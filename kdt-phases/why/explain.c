#include "kdt-phases/why/explain.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/kdebug/names.h"
#include "common/ndjson/field.h"
#include "kdt-phases/context.h"
#include "kdt-phases/why/replay.h"

struct why_input {
	const struct why *why;
	const struct measured_launch *launch;
	const struct followed_thread *main_thread; /* NULL if it has been forgotten */
	struct timebase timebase;
	struct replay replay;
};

/* Steals `items`, which is NULL if there is no list. A list with a reason is partial. */
static inline json_t *list_json(enum launch_reason reason, json_t *items)
{
	enum quality quality = !items   ? QUALITY_MISSING
	                       : reason ? QUALITY_PARTIAL
	                                : QUALITY_CANDIDATE;
	return json_pack("{ss ss* so?}", "quality", quality_name(quality), "reason",
	                 launch_reason_name(reason), "items", items);
}

enum {
	MAX_PROCESSES_SHOWN = 5
};

static enum launch_reason first_reason(enum launch_reason reason, bool condition,
                                       enum launch_reason otherwise)
{
	return reason ? reason : condition ? otherwise : LAUNCH_REASON_NONE;
}

static json_t *time_json(const struct why_input *subject, enum launch_reason reason, uint64_t ticks)
{
	return json_pack("{ss so? ss*}", "quality",
	                 quality_name(reason ? QUALITY_MISSING : QUALITY_CANDIDATE), "ms",
	                 reason ? NULL : milliseconds(subject->timebase, ticks), "reason",
	                 launch_reason_name(reason));
}

static int by_time_on_cores(const void *a, const void *b)
{
	const struct map_slot *left = a, *right = b;
	uint64_t mine = ((struct rival *)left->value)->ticks;
	uint64_t theirs = ((struct rival *)right->value)->ticks;
	if (mine != theirs)
		return mine > theirs ? -1 : 1;
	return (left->key > right->key) - (left->key < right->key);
}

static json_t *busiest_json(const struct why_input *subject, const struct phase_usage *usage)
{
	struct map_slot *ranking = xcalloc(usage->others.count, sizeof *ranking);
	json_t *items = json_array();
	size_t count = 0;
	map_foreach(&usage->others, slot)
		ranking[count++] = *slot;
	qsort(ranking, count, sizeof *ranking, by_time_on_cores);
	for (size_t i = 0; i < count && i < MAX_PROCESSES_SHOWN; i++) {
		const struct rival *rival = ranking[i].value;
		const char *name = names_get(&subject->why->names, rival->named_tid);
		json_array_append_new(items,
		                      json_pack("{so so so}", "pid", record_u64(ranking[i].key),
		                                "process", record_text(name), "ms",
		                                milliseconds(subject->timebase, rival->ticks)));
	}
	free(ranking);
	return list_json(usage->cores_unknown ? LAUNCH_INCOMPLETE_EVENTS : LAUNCH_REASON_NONE,
	                 items);
}

static enum launch_reason history_fault(const struct why_input *subject,
                                        const struct phase_figure *figure)
{
	for (size_t i = 0; i < figure->count; i++)
		if (loss_overlaps(&subject->launch->around->loss, figure->pieces[i].from,
		                  figure->pieces[i].to))
			return LAUNCH_POSSIBLE_LOSS;
	return figure->pieces->from < subject->why->history.from ? LAUNCH_TOO_OLD
	                                                         : LAUNCH_REASON_NONE;
}

/* Why nothing can be said from the switches within a figure that has a value; or no reason. */
/* With only its own switches, as after kdt-attrib --pid, a thread would never seem to stop. */
static enum launch_reason switches_fault(const struct why_input *subject,
                                         const struct phase_usage *usage)
{
	return first_reason(history_fault(subject, usage->figure), !subject->replay.saw_others,
	                    LAUNCH_NOT_RECORDED);
}

static uint64_t ticks_with_state(const struct phase_usage *usage)
{
	return usage->in_state[THREAD_RUNNING] + usage->in_state[THREAD_RUNNABLE] +
	       usage->in_state[THREAD_BLOCKED];
}

/* Whether all of the main thread's time there is known to be running, runnable or blocked. */
static bool states_known(const struct phase_usage *usage)
{
	return ticks_with_state(usage) == figure_ticks(usage->figure);
}

/* A page-in counts where it ends, and its time where that lies. */
static json_t *page_ins_json(const struct why_input *subject, const struct phase_figure *figure)
{
	const struct followed_thread *thread = subject->main_thread;
	enum launch_reason reason =
		subject->why->has_faults ? history_fault(subject, figure) : LAUNCH_NOT_RECORDED;
	uint64_t count = 0, ticks = 0;
	reason = first_reason(reason, !thread || thread->first_ticks > figure->pieces->from,
	                      LAUNCH_TOO_OLD);
	for (size_t i = 0; thread && i < thread->kernel.count; i++) {
		const struct kernel_entry *entry = &thread->kernel.entries[i];
		if (entry->call)
			continue;
		bool ends_here = figure_shared(
			figure, (struct interval){ entry->ticks.to - 1, entry->ticks.to });
		count += ends_here;
		ticks += entry->ticks.from ? figure_shared(figure, entry->ticks) : 0;
		reason = first_reason(reason, ends_here && !entry->ticks.from,
		                      LAUNCH_INCOMPLETE_EVENTS);
	}
	reason = first_reason(reason, thread && (thread->kernel.overflowed || thread->disordered),
	                      LAUNCH_INCOMPLETE_EVENTS);
	json_t *json = time_json(subject, reason, ticks);
	json_object_set_new(json, "count", reason ? json_null() : record_u64(count));
	return json;
}

static json_t *usage_json(const struct why_input *subject, const struct phase_usage *usage)
{
	const uint64_t *in_state = usage->in_state;
	uint64_t whole = figure_ticks(usage->figure);
	enum launch_reason switches = switches_fault(subject, usage);
	enum launch_reason cpu =
		first_reason(switches, ticks_with_state(usage) + in_state[THREAD_OFF_CORE] != whole,
	                     LAUNCH_INCOMPLETE_EVENTS);
	enum launch_reason split =
		first_reason(subject->why->has_scheduler ? cpu : LAUNCH_NOT_RECORDED,
	                     !states_known(usage), LAUNCH_INCOMPLETE_EVENTS);
	return json_pack("{so so so so so so}", "onCpu",
	                 time_json(subject, cpu, in_state[THREAD_RUNNING]), "offCpu",
	                 time_json(subject, cpu, whole - in_state[THREAD_RUNNING]), "blocked",
	                 time_json(subject, split, in_state[THREAD_BLOCKED]), "waitingForCore",
	                 time_json(subject, split, in_state[THREAD_RUNNABLE]), "pageIns",
	                 page_ins_json(subject, usage->figure), "busiest",
	                 switches ? list_json(switches, NULL) : busiest_json(subject, usage));
}

enum {
	FIRST_ENCLOSING_IOS = 16,
};

/* The work of one image. */
struct image_work {
	uint64_t ticks, address, count;
	char *name; /* or NULL */
};

static int by_ticks(const void *a, const void *b)
{
	const struct image_work *left = a, *right = b;
	if (left->ticks != right->ticks)
		return left->ticks > right->ticks ? -1 : 1;
	if (left->address != right->address)
		return left->address < right->address ? -1 : 1;
	return left->name && right->name ? strcmp(left->name, right->name)
	                                 : !left->name - !right->name;
}

static bool same_image(const struct image_work *row, const char *name, uint64_t address)
{
	return name && row->name ? strcmp(name, row->name) == 0
	                         : name == row->name && row->address == address;
}

static void add_work(struct image_work *rows, size_t *count, const char *name, uint64_t address,
                     struct interval ticks)
{
	size_t at = *count;
	while (at > 0 && !same_image(&rows[at - 1], name, address))
		at--;
	struct image_work *row = at ? &rows[at - 1] : &rows[(*count)++];
	if (at == 0)
		row->name = name ? xstrdup(name) : NULL;
	row->address = address;
	row->ticks += ticks.to - ticks.from;
	row->count++;
}

/* Frees the rows. */
static json_t *finish_ranking(const struct why_input *subject, struct image_work *rows,
                              size_t count, bool whole)
{
	json_t *items = whole ? json_array() : NULL;
	qsort(rows, count, sizeof *rows, by_ticks);
	for (size_t i = 0; i < count; i++) {
		if (whole && i < WHY_MAX_ITEMS)
			json_array_append_new(
				items,
				json_pack("{so so* so so}", "image", record_text(rows[i].name),
			                  "address",
			                  rows[i].address
			                          ? json_sprintf("0x%" PRIx64, rows[i].address)
			                          : NULL,
			                  "ms", milliseconds(subject->timebase, rows[i].ticks),
			                  "count", record_u64(rows[i].count)));
		free(rows[i].name);
	}
	free(rows);
	return list_json(whole ? LAUNCH_REASON_NONE : LAUNCH_INCOMPLETE_EVENTS, items);
}

static json_t *ranking_json(const struct why_input *subject, enum work_kind kind,
                            struct interval within)
{
	const struct dyld_log *loader = &subject->main_thread->loader;
	struct image_work *rows = xcalloc(loader->count, sizeof *rows);
	size_t count = 0;
	bool whole = true;
	for (size_t i = 0; i < loader->count && whole; i++) {
		const struct dyld_work *work = &loader->work[i];
		if (work->kind != kind || work->ticks.from < within.from ||
		    work->ticks.from >= within.to)
			continue;
		char uuid[UUID_TEXT_CAPACITY];
		const char *name = loader_image(loader, work, uuid);
		add_work(rows, &count, name, work->address, work->ticks);
		whole = work->ticks.to >= work->ticks.from;
	}
	return finish_ranking(subject, rows, count, whole);
}

static json_t *page_ins_by_image(const struct why_input *subject)
{
	const struct phase_figure *total = subject->replay.total.figure;
	const struct followed_thread *thread = subject->main_thread;
	enum launch_reason reason = !subject->why->has_faults ? LAUNCH_NOT_RECORDED
	                            : figure_has_value(total) ? history_fault(subject, total)
	                                                      : total->reason;
	if (reason || thread == NULL || thread->first_ticks > total->pieces->from)
		return list_json(reason ? reason : LAUNCH_TOO_OLD, NULL);
	struct image_work *rows = xcalloc(thread->kernel.count, sizeof *rows);
	size_t count = 0;
	bool whole = !thread->kernel.overflowed && !thread->disordered;
	for (size_t i = 0; i < thread->kernel.count && whole; i++) {
		const struct kernel_entry *entry = &thread->kernel.entries[i];
		struct interval ticks = entry->ticks;
		char uuid[UUID_TEXT_CAPACITY];
		if (entry->call ||
		    !figure_shared(total, (struct interval){ ticks.to - 1, ticks.to }))
			continue;
		whole = ticks.from != 0;
		ticks.from = ticks.to - figure_shared(total, ticks);
		add_work(rows, &count,
		         loader_image_at(&thread->loader, entry->address, ticks.to, uuid), 0,
		         ticks);
	}
	return finish_ranking(subject, rows, count, whole);
}

/* Up to iOS 15, dyld closes an initializer's span before it runs, and sends one marker only. */
static bool spans_enclose_work(const struct why_input *subject)
{
	const struct dyld_log *loader = &subject->main_thread->loader;
	const struct boundary_event *step = subject->launch->timeline.first[BOUNDARY_LIBSYSTEM];
	for (size_t i = 0; step && i < loader->count; i++) {
		const struct dyld_work *work = &loader->work[i];
		if (work->kind == WORK_INITIALIZER && work->ticks.from <= step->ticks &&
		    step->ticks <= work->ticks.to)
			return true;
	}
	return loader->markers > 1 ||
	       capture_ios_major(subject->why->capture) >= FIRST_ENCLOSING_IOS;
}

/* Many launches call no dlopen, so the preset must say whether one would have been recorded. */
static bool records_dlopen(const struct why_input *subject)
{
	const char *preset = launch_preset(subject->launch);
	return subject->why->has_dlopen ||
	       (preset && (strcmp(preset, "deep") == 0 || strcmp(preset, "profile") == 0));
}

static json_t *work_json(const struct why_input *subject, enum work_kind kind)
{
	const struct launch_timeline *timeline = &subject->launch->timeline;
	const struct followed_thread *thread = subject->main_thread;
	const struct boundary_event *begin = timeline->first[BOUNDARY_DYLD];
	const struct boundary_event *end =
		timeline->first[kind == WORK_DLOPEN ? BOUNDARY_COMMIT : BOUNDARY_DYLD_END];
	if (kind == WORK_DLOPEN && !records_dlopen(subject))
		return list_json(LAUNCH_NOT_RECORDED, NULL);
	if (subject->timebase.numer == 0)
		return list_json(LAUNCH_NO_TIMEBASE, NULL);
	if (begin == NULL || end == NULL)
		return list_json(begin ? LAUNCH_NO_END : LAUNCH_NO_BEGIN, NULL);
	if (loss_overlaps(&subject->launch->around->loss, begin->ticks, end->ticks))
		return list_json(LAUNCH_POSSIBLE_LOSS, NULL);
	if (thread == NULL || thread->first_ticks > begin->ticks)
		return list_json(LAUNCH_TOO_OLD, NULL);
	if (thread->loader.overflowed || thread->disordered)
		return list_json(LAUNCH_INCOMPLETE_EVENTS, NULL);
	if (kind == WORK_INITIALIZER && !spans_enclose_work(subject))
		return list_json(LAUNCH_OLD_DYLD, NULL);
	return ranking_json(subject, kind, (struct interval){ begin->ticks, end->ticks });
}

enum {
	MAX_CHAIN = 8,
};

static uint64_t length_of(const struct thread_wait *wait)
{
	return wait->ticks.to - wait->ticks.from;
}

static int by_length(const void *a, const void *b)
{
	const struct thread_wait *left = *(const struct thread_wait *const *)a;
	const struct thread_wait *right = *(const struct thread_wait *const *)b;
	if (length_of(left) != length_of(right))
		return length_of(left) > length_of(right) ? -1 : 1;
	return (left > right) - (left < right);
}

/* The key of the phase that holds most of it, or NULL if most lies in none. */
static const char *phase_of(const struct launch_figures *measurement,
                            const struct thread_wait *wait)
{
	const char *key = NULL;
	uint64_t most = 0, outside = length_of(wait);
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		const struct phase_figure *figure = &measurement->phases[phase];
		uint64_t shared = figure_has_value(figure) ? figure_shared(figure, wait->ticks) : 0;
		outside -= shared < outside ? shared : outside;
		if (shared > most) {
			most = shared;
			key = phase_info[phase].key;
		}
	}
	return most >= outside ? key : NULL;
}

/* The waker's own last wait before that one, if it ended after `since`; or NULL. */
static const struct thread_wait *wait_of_waker(const struct replay *replay,
                                               const struct thread_wait *wait, uint64_t since)
{
	for (size_t i = (size_t)(wait - replay->waits);
	     i-- > 0 && replay->waits[i].ticks.to > since;)
		if (replay->waits[i].tid == wait->waker)
			return &replay->waits[i];
	return NULL;
}

static json_t *thread_json(const struct why_input *subject, uint64_t tid)
{
	int32_t pid = replay_pid(&subject->replay, tid);
	return json_pack("{so so? so}", "tid", record_u64(tid), "pid",
	                 pid == NO_PID ? NULL : json_integer(pid), "process",
	                 record_text(names_get(&subject->why->names, tid)));
}

/* Walks back from waker to waker, as far as the wait's start. Returns what stands at that end. */
static const char *follow_chain(const struct why_input *subject, const struct thread_wait *wait,
                                json_t *chain)
{
	uint64_t since = wait->ticks.from;
	while (wait && wait->waker) {
		if (json_array_size(chain) == MAX_CHAIN)
			return NULL;
		json_array_append_new(chain, thread_json(subject, wait->waker));
		wait = wait_of_waker(&subject->replay, wait, since);
	}
	if (json_array_size(chain) && !subject->why->scheduler.has_interrupts)
		return NULL;
	return wait == NULL ? "thread" : wait->timed_out ? "timeout" : "interrupt";
}

static json_t *wait_json(const struct why_input *subject, const struct thread_wait *wait)
{
	const struct launch_figures *measurement = &subject->launch->measurement;
	const struct kernel_entry *page_in = NULL, *call = NULL;
	if (subject->main_thread) {
		page_in = kernel_time_at(&subject->main_thread->kernel, wait->ticks.from, true);
		call = kernel_time_at(&subject->main_thread->kernel, wait->ticks.from, false);
	}
	json_t *chain = json_array();
	const char *ended_by = follow_chain(subject, wait, chain);
	return json_pack("{so so ss? ss? ss? so ss? so}", "startMs",
	                 milliseconds(subject->timebase,
	                              wait->ticks.from - launch_extent(subject->launch).from),
	                 "ms", milliseconds(subject->timebase, length_of(wait)), "phase",
	                 phase_of(measurement, wait), "doing",
	                 page_in ? "page-in"
	                 : call  ? "call"
	                         : NULL,
	                 "call", call ? syscall_name(call->call) : NULL, "path",
	                 record_text(call ? call->path : NULL), "endedBy", ended_by, "chain",
	                 chain);
}

static json_t *waits_json(const struct why_input *subject)
{
	const struct replay *replay = &subject->replay;
	const struct phase_figure *total = replay->total.figure;
	if (!subject->why->has_scheduler)
		return list_json(LAUNCH_NOT_RECORDED, NULL);
	enum launch_reason reason =
		figure_has_value(total) ? switches_fault(subject, &replay->total) : total->reason;
	if (reason)
		return list_json(reason, NULL);
	const struct thread_wait **longest =
		xcalloc(replay->wait_count, sizeof(struct thread_wait *));
	json_t *items = json_array();
	size_t count = 0;
	for (size_t i = 0; i < replay->wait_count; i++)
		if (replay->waits[i].tid == subject->launch->timeline.main_thread &&
		    replay->waits[i].ticks.from >= total->pieces->from)
			longest[count++] = &replay->waits[i];
	qsort(longest, count, sizeof(struct thread_wait *), by_length);
	for (size_t i = 0; i < count && i < WHY_MAX_ITEMS; i++)
		json_array_append_new(items, wait_json(subject, longest[i]));
	free(longest);
	return list_json(states_known(&replay->total) ? LAUNCH_REASON_NONE
	                                              : LAUNCH_INCOMPLETE_EVENTS,
	                 items);
}

json_t *why_json(const struct why *why, const struct measured_launch *launch)
{
	struct why_input subject = {
		.why = why,
		.launch = launch,
		.main_thread = map_get(&why->followed, launch->timeline.main_thread),
		.timebase = why->capture->timebase,
	};
	struct replay *replay = &subject.replay;
	json_t *phases = json_object();
	replay_run(replay, &why->history, &why->names, launch);
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		if (figure_has_value(replay->phases[phase].figure))
			json_object_set_new(phases, phase_info[phase].key,
			                    usage_json(&subject, &replay->phases[phase]));
	if (figure_has_value(replay->total.figure))
		json_object_set_new(phases, "total", usage_json(&subject, &replay->total));
	json_t *json = json_pack("{so so so so so so}", "phases", phases, "initializers",
	                         work_json(&subject, WORK_INITIALIZER), "loads",
	                         work_json(&subject, WORK_LOAD), "dlopens",
	                         work_json(&subject, WORK_DLOPEN), "waits", waits_json(&subject),
	                         "pageIns", page_ins_by_image(&subject));
	replay_free(replay);
	return json;
}
