/* A launch's `why`: plays the scheduler's steps back, and ranks what the main thread did. */
#include <inttypes.h>
#include <string.h>

#include "kdt-phases/why.h"

#define EXIT_SECONDS 0.001 /* from a thread's last record to its last switch */

enum {
	MAX_PROCESSES_SHOWN = 5,
	MAX_CHAIN = 8,
	MAX_IMAGE_BYTES = 256 << 20,
	FIRST_ENCLOSING_IOS = 16,
};

/* Another process's time on any core. */
struct process_time {
	uint64_t ticks;
	uint64_t named_tid; /* its newest with a name, which after an exec is the program's */
};

/* What went on within one figure, in ticks. */
struct phase_usage {
	uint64_t in_state[THREAD_OFF_CORE + 1]; /* the main thread's; any rest is unknown */
	struct map others;                      /* pid to struct process_time */
	bool cores_unknown;                     /* for a while, what some core ran is not known */
};

struct explanation {
	const struct why *why;
	const struct measured_launch *launch;
	const struct followed_thread *main_thread; /* NULL if it has been forgotten */
	struct phase_usage usage[FIGURE_COUNT];
	LIST(struct stretch) waits; /* of every thread, as they ended during the launch */
	struct map pids;            /* tid to int32_t */
	struct map exits;           /* tid to the ticks at which it ended */
	bool saw_others;            /* the steps have switches of other programs */
};

static int32_t pid_of(const struct explanation *self, uint64_t tid)
{
	const int32_t *pid = map_get(&self->pids, tid);
	return pid ? *pid : NO_PID;
}

static void charge(struct explanation *self, struct phase_usage *usage,
                   const struct stretch *stretch, uint64_t ticks)
{
	if (stretch->tid == self->launch->main_thread) {
		usage->in_state[stretch->state] += stretch->broken ? 0 : ticks;
		return;
	}
	int32_t pid = pid_of(self, stretch->tid);
	usage->cores_unknown |= stretch->broken || pid == NO_PID;
	/* Pid 0 is left out: not every trace tells its idle threads from its busy ones. */
	if (stretch->broken || pid <= 0 || pid == self->launch->process->pid)
		return;
	struct process_time *other = map_obtain(&usage->others, (uint64_t)pid, sizeof *other);
	other->ticks += ticks;
	if (stretch->tid > other->named_tid && why_name(self->why, stretch->tid))
		other->named_tid = stretch->tid;
}

static void note_unknown_core(struct explanation *self, uint64_t from, uint64_t to)
{
	for (int i = 0; i < FIGURE_COUNT; i++)
		if (figure_shared(&self->launch->figures[i], (struct interval){ from, to }))
			self->usage[i].cores_unknown = true;
}

static void take_stretch(void *explanation, const struct stretch *stretch)
{
	struct explanation *self = explanation;
	const struct measured_launch *launch = self->launch;
	const uint64_t *exit = map_get(&self->exits, stretch->tid);
	struct interval ticks = stretch->ticks;
	bool is_running = stretch->state == THREAD_RUNNING;
	/* An ended thread leaves its core at once. If no switch says so, another ran unseen. */
	if (exit && is_running && *exit >= ticks.from && ticks.to > *exit &&
	    ticks.to - *exit > timebase_ticks(launch->timebase, EXIT_SECONDS)) {
		note_unknown_core(self, *exit, ticks.to);
		ticks.to = *exit;
	}
	if (stretch->state == THREAD_BLOCKED && !stretch->cut && !stretch->broken &&
	    ticks.to >= launch->extent.from && ticks.to <= launch->extent.to)
		list_add(&self->waits, *stretch);
	if (ticks.from == 0 || !interval_shared(ticks, launch->extent) ||
	    !(is_running || stretch->tid == launch->main_thread))
		return;
	for (int i = 0; i < FIGURE_COUNT; i++) {
		uint64_t shared = figure_shared(&launch->figures[i], ticks);
		if (shared)
			charge(self, &self->usage[i], stretch, shared);
	}
}

/* Selecting by name keeps the app's earlier runs too, under their own pids. */
static bool is_other_program(const struct explanation *self, const struct step *step)
{
	const struct traced_process *app = self->launch->process;
	const char *name = why_name(self->why, step_sender(step));
	return step->pid != app->pid && !(name && app->name && text_same_process(name, app->name));
}

/* A core that has not switched since the start, or since a gap, may have run anything. */
static void replay(struct explanation *self)
{
	struct thread_states states = { .context = self, .stretch = take_stretch };
	const struct step end = { UINT64_MAX, .pid = NO_PID, .kind = STEP_LOSS };
	uint64_t since = 0;
	bool in_use[MAX_CORES] = { false };
	for (size_t i = 0; i <= self->why->steps.count; i++) {
		const struct step *step =
			i < self->why->steps.count ? &self->why->steps.items[i] : &end;
		bool was_unknown = states.cores[step->core].tid == 0;
		if (step->pid != NO_PID)
			*(int32_t *)map_obtain(&self->pids, step_sender(step), sizeof step->pid) =
				step->pid;
		if (!self->saw_others && step_is_switch(step))
			self->saw_others = is_other_program(self, step);
		if (step->kind == STEP_EXIT && !map_get(&self->exits, step->tid))
			*(uint64_t *)map_obtain(&self->exits, step->tid, sizeof step->ticks) =
				step->ticks;
		if (step->kind == STEP_LOSS) {
			for (size_t core = 0; core < MAX_CORES; core++)
				if (in_use[core] && states.cores[core].tid == 0)
					note_unknown_core(self, since, step->ticks);
			since = step->ticks;
		}
		thread_states_step(&states, step);
		if (was_unknown && states.cores[step->core].tid) {
			in_use[step->core] = true;
			note_unknown_core(self, since, step->ticks);
		}
	}
}

/* Steals `items`, which is NULL if there is no list. A list with a reason is partial. */
static json_t *list_json(enum launch_reason reason, json_t *items)
{
	enum quality quality = reason ? QUALITY_PARTIAL : QUALITY_CANDIDATE;
	return json_pack("{ss ss* so?}", "quality", quality_name(items ? quality : QUALITY_MISSING),
	                 "reason", launch_reason_name(reason), "items", items);
}

static json_t *time_json(const struct explanation *self, enum launch_reason reason, uint64_t ticks)
{
	return json_pack("{ss so? ss*}", "quality",
	                 quality_name(reason ? QUALITY_MISSING : QUALITY_CANDIDATE), "ms",
	                 reason ? NULL : milliseconds(self->launch->timebase, ticks), "reason",
	                 launch_reason_name(reason));
}

static enum launch_reason incomplete_unless(bool whole)
{
	return whole ? LAUNCH_REASON_NONE : LAUNCH_INCOMPLETE_EVENTS;
}

/* Why the trace cannot tell what happened within a figure; or no reason. */
static enum launch_reason trace_fault(const struct explanation *self, int index)
{
	const struct phase_figure *figure = &self->launch->figures[index];
	if (!figure_has_value(figure))
		return figure->reason;
	list_foreach(const struct interval, piece, &figure->pieces)
		if (loss_overlaps(&self->launch->around->loss, piece->from, piece->to))
			return LAUNCH_POSSIBLE_LOSS;
	return figure->pieces.items->from < self->why->steps_from ? LAUNCH_TOO_OLD
	                                                          : LAUNCH_REASON_NONE;
}

/* With only its own switches, as after kdt-attrib --pid, a thread would never seem to stop. */
static enum launch_reason switches_fault(const struct explanation *self, int index)
{
	enum launch_reason reason = trace_fault(self, index);
	return reason || self->saw_others ? reason : LAUNCH_NOT_RECORDED;
}

/* Why the main thread's log of dyld or the kernel may lack something since that time. */
static enum launch_reason thread_fault(const struct explanation *self, uint32_t id, uint64_t from)
{
	const struct followed_thread *thread = self->main_thread;
	if (thread == NULL || thread->first_ticks > from)
		return LAUNCH_TOO_OLD;
	bool overflowed = id == ID_FAULT ? thread->kernel.overflowed : thread->dyld.overflowed;
	return incomplete_unless(!overflowed && !thread->disordered);
}

static enum launch_reason page_ins_fault(const struct explanation *self, int index)
{
	enum launch_reason reason =
		self->why->has_faults ? trace_fault(self, index) : LAUNCH_NOT_RECORDED;
	return reason ? reason
	              : thread_fault(self, ID_FAULT,
	                             self->launch->figures[index].pieces.items->from);
}

/* The main thread's time within a figure that is not known to be running, runnable or blocked. */
static uint64_t unknown_ticks(const struct explanation *self, int index)
{
	const uint64_t *in_state = self->usage[index].in_state;
	return figure_ticks(&self->launch->figures[index]) - in_state[THREAD_RUNNING] -
	       in_state[THREAD_RUNNABLE] - in_state[THREAD_BLOCKED];
}

static int by_time_on_cores(const void *a, const void *b)
{
	const struct map_slot *left = a, *right = b;
	const struct process_time *left_time = left->value, *right_time = right->value;
	int order = ORDER(right_time->ticks, left_time->ticks);
	return order ? order : ORDER(left->key, right->key);
}

static json_t *busiest_json(const struct explanation *self, const struct phase_usage *usage)
{
	struct map_slot *ranking = map_sorted(&usage->others, by_time_on_cores);
	json_t *items = json_array();
	for (size_t i = 0; i < usage->others.count && i < MAX_PROCESSES_SHOWN; i++) {
		const struct process_time *other = ranking[i].value;
		json_t *item = json_pack("{so so so}", "pid", record_u64(ranking[i].key), "process",
		                         record_text(why_name(self->why, other->named_tid)), "ms",
		                         milliseconds(self->launch->timebase, other->ticks));
		json_array_append_new(items, item);
	}
	free(ranking);
	return list_json(incomplete_unless(!usage->cores_unknown), items);
}

/* A page-in counts where it ends, and its time where that lies. */
static json_t *page_ins_json(const struct explanation *self, int index)
{
	const struct phase_figure *figure = &self->launch->figures[index];
	enum launch_reason reason = page_ins_fault(self, index);
	uint64_t count = 0, sum = 0;
	for (size_t i = 0; !reason && i < self->main_thread->kernel.count; i++) {
		const struct thread_work *work = &self->main_thread->kernel.items[i];
		struct interval ticks = work->ticks;
		if (work->id != ID_FAULT)
			continue;
		bool ends_here = figure_shared(figure, (struct interval){ ticks.to - 1, ticks.to });
		count += ends_here;
		sum += ticks.from ? figure_shared(figure, ticks) : 0;
		reason = incomplete_unless(ticks.from || !ends_here);
	}
	json_t *json = time_json(self, reason, sum);
	json_object_set_new(json, "count", reason ? json_null() : record_u64(count));
	return json;
}

static json_t *usage_json(const struct explanation *self, int index)
{
	const uint64_t *in_state = self->usage[index].in_state;
	uint64_t unknown = unknown_ticks(self, index);
	uint64_t off_cpu = figure_ticks(&self->launch->figures[index]) - in_state[THREAD_RUNNING];
	enum launch_reason switches = switches_fault(self, index);
	enum launch_reason cpu =
		switches ? switches : incomplete_unless(unknown == in_state[THREAD_OFF_CORE]);
	enum launch_reason split = cpu ? cpu : incomplete_unless(unknown == 0);
	if (!self->why->has_scheduler)
		split = LAUNCH_NOT_RECORDED;
	return json_pack(
		"{so so so so so so}", "onCpu", time_json(self, cpu, in_state[THREAD_RUNNING]),
		"offCpu", time_json(self, cpu, off_cpu), "blocked",
		time_json(self, split, in_state[THREAD_BLOCKED]), "waitingForCore",
		time_json(self, split, in_state[THREAD_RUNNABLE]), "pageIns",
		page_ins_json(self, index), "busiest",
		switches ? list_json(switches, NULL) : busiest_json(self, &self->usage[index]));
}

/* The path of the work's image, or else its UUID, which goes into `text`; NULL if unknown. */
static const char *image_name(const struct image_list *list, const struct thread_work *work,
                              char text[UUID_TEXT_CAPACITY])
{
	bool is_page = work->id == ID_FAULT;
	uint64_t address = work->address;
	if (work->id == ID_DLOPEN || list == NULL)
		return work->path;
	const struct image *image =
		image_list_find(list, address, is_page ? work->ticks.to : work->ticks.from);
	if (image == NULL || (is_page ? list->overflowed : image->address != address))
		return NULL;
	/* dyld gives no sizes. In the cache, all libraries' data lies above the last one's code. */
	bool is_last = image == list_last(list) || image[1].is_file ||
	               !image_list_in_cache(list, image[1].address);
	if (is_page && image_list_in_cache(list, address) &&
	    (image->address < list->cache.address || (is_last && !image->is_file)))
		return "dyld_shared_cache";
	if (image->is_file || address - image->address >= MAX_IMAGE_BYTES)
		return NULL;
	image_uuid_text(image->uuid, text);
	return image->path ? image->path : text;
}

struct image_work {
	uint64_t ticks, address, count;
	char *name; /* or NULL */
};

static int by_ticks(const void *a, const void *b)
{
	const struct image_work *left = a, *right = b;
	if (left->ticks != right->ticks)
		return ORDER(right->ticks, left->ticks);
	if (left->address != right->address)
		return ORDER(left->address, right->address);
	return left->name && right->name ? strcmp(left->name, right->name)
	                                 : !left->name - !right->name;
}

static bool same_image(const struct image_work *row, const char *name, uint64_t address)
{
	return name && row->name ? strcmp(name, row->name) == 0
	                         : name == row->name && row->address == address;
}

/* Ranks images by dyld's work of one kind that began in that time, or by page-ins that ended. */
static json_t *ranking_json(const struct explanation *self, uint32_t id, struct interval within)
{
	const struct followed_thread *thread = self->main_thread;
	bool is_page = id == ID_FAULT, whole = true;
	LIST(struct image_work) rows = { 0 };
	list_foreach(const struct thread_work, work, is_page ? &thread->kernel : &thread->dyld) {
		struct interval ticks = work->ticks;
		uint64_t when = is_page ? ticks.to - 1 : ticks.from;
		if (work->id != id || when < within.from || when >= within.to)
			continue;
		whole = is_page ? ticks.from != 0 : ticks.to >= ticks.from;
		if (!whole)
			break;
		char uuid[UUID_TEXT_CAPACITY];
		const char *name = image_name(thread->images, work, uuid);
		uint64_t address = is_page ? 0 : work->address;
		size_t at = rows.count;
		while (at > 0 && !same_image(&rows.items[at - 1], name, address))
			at--;
		if (at == 0)
			list_add(&rows, (struct image_work){ .name = name ? xstrdup(name) : NULL });
		struct image_work *row = at ? &rows.items[at - 1] : list_last(&rows);
		row->address = address;
		row->ticks += is_page ? interval_shared(ticks, within) : ticks.to - ticks.from;
		row->count++;
	}
	json_t *items = whole ? json_array() : NULL;
	list_sort(&rows, by_ticks);
	list_foreach(struct image_work, row, &rows) {
		if (whole && json_array_size(items) < WHY_MAX_ITEMS) {
			json_t *address =
				row->address ? json_sprintf("0x%" PRIx64, row->address) : NULL;
			json_t *item = json_pack("{so so* so so}", "image", record_text(row->name),
			                         "address", address, "ms",
			                         milliseconds(self->launch->timebase, row->ticks),
			                         "count", record_u64(row->count));
			json_array_append_new(items, item);
		}
		free(row->name);
	}
	free(rows.items);
	return list_json(incomplete_unless(whole), items);
}

/* Up to iOS 15, dyld closes an initializer's span before it runs, and sends one marker only. */
static bool spans_enclose_work(const struct explanation *self)
{
	const struct boundary_event *step = self->launch->first[BOUNDARY_LIBSYSTEM];
	list_foreach(const struct thread_work, work, &self->main_thread->dyld)
		if (step && work->id == ID_INITIALIZER && work->ticks.from <= step->ticks &&
		    step->ticks <= work->ticks.to)
			return true;
	return self->main_thread->dyld_markers > 1 ||
	       capture_ios_major(self->why->capture) >= FIRST_ENCLOSING_IOS;
}

/* Many launches call no dlopen, so the preset must say whether one would have been recorded. */
static bool records_dlopen(const struct explanation *self)
{
	const char *preset = context_preset(self->launch->around);
	return self->why->has_dlopen ||
	       (preset && (strcmp(preset, "deep") == 0 || strcmp(preset, "profile") == 0));
}

/* One kind of dyld's work, from the launch's start up to that boundary. */
static json_t *work_json(const struct explanation *self, uint32_t id, enum boundary until)
{
	const struct measured_launch *launch = self->launch;
	const struct boundary_event *begin = launch->first[BOUNDARY_DYLD],
				    *end = launch->first[until];
	if (id == ID_DLOPEN && !records_dlopen(self))
		return list_json(LAUNCH_NOT_RECORDED, NULL);
	if (launch->timebase.numer == 0)
		return list_json(LAUNCH_NO_TIMEBASE, NULL);
	if (begin == NULL || end == NULL)
		return list_json(begin ? LAUNCH_NO_END : LAUNCH_NO_BEGIN, NULL);
	if (loss_overlaps(&launch->around->loss, begin->ticks, end->ticks))
		return list_json(LAUNCH_POSSIBLE_LOSS, NULL);
	enum launch_reason reason = thread_fault(self, id, begin->ticks);
	if (reason)
		return list_json(reason, NULL);
	if (id == ID_INITIALIZER && !spans_enclose_work(self))
		return list_json(LAUNCH_OLD_DYLD, NULL);
	return ranking_json(self, id, (struct interval){ begin->ticks, end->ticks });
}

static uint64_t length_of(const struct stretch *wait)
{
	return wait->ticks.to - wait->wait_from;
}

static int by_length(const void *a, const void *b)
{
	const struct stretch *left = *(const struct stretch *const *)a;
	const struct stretch *right = *(const struct stretch *const *)b;
	int order = ORDER(length_of(right), length_of(left));
	return order ? order : ORDER(left, right);
}

/* The key of the phase that holds most of it, or NULL if most lies in none. */
static const char *phase_of(const struct measured_launch *launch, const struct stretch *wait)
{
	struct interval ticks = { wait->wait_from, wait->ticks.to };
	const char *key = NULL;
	uint64_t most = 0, outside = length_of(wait);
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		const struct phase_figure *figure = &launch->figures[phase];
		uint64_t shared = figure_has_value(figure) ? figure_shared(figure, ticks) : 0;
		outside -= shared < outside ? shared : outside;
		if (shared > most) {
			most = shared;
			key = phase_info[phase].key;
		}
	}
	return most >= outside ? key : NULL;
}

/* The waker's own last wait before that one, if it ended after `since`; or NULL. */
static const struct stretch *wait_of_waker(const struct explanation *self,
                                           const struct stretch *wait, uint64_t since)
{
	for (const struct stretch *other = wait;
	     other > self->waits.items && (--other)->ticks.to > since;)
		if (other->tid == wait->waker)
			return other;
	return NULL;
}

/* Walks back from waker to waker, as far as the wait's start. Returns what stands at that end. */
static const char *follow_chain(const struct explanation *self, const struct stretch *wait,
                                json_t *chain)
{
	for (uint64_t since = wait->wait_from; wait && wait->waker;
	     wait = wait_of_waker(self, wait, since)) {
		int32_t pid = pid_of(self, wait->waker);
		if (json_array_size(chain) == MAX_CHAIN)
			return NULL;
		json_t *link = json_pack("{so so? so}", "tid", record_u64(wait->waker), "pid",
		                         pid == NO_PID ? NULL : json_integer(pid), "process",
		                         record_text(why_name(self->why, wait->waker)));
		json_array_append_new(chain, link);
	}
	if (json_array_size(chain) && !self->why->scheduler.has_interrupts)
		return NULL;
	if (wait == NULL)
		return "thread";
	return wait->timed_out ? "timeout" : "interrupt";
}

/* The page-in, or the call, that the main thread was in at that time; NULL if none is known. */
static const struct thread_work *work_at(const struct explanation *self, uint64_t ticks,
                                         bool is_page)
{
	if (self->main_thread)
		list_foreach(const struct thread_work, work, &self->main_thread->kernel)
			if ((work->id == ID_FAULT) == is_page && work->ticks.from &&
			    work->ticks.from <= ticks && ticks < work->ticks.to)
				return work;
	return NULL;
}

static json_t *wait_json(const struct explanation *self, const struct stretch *wait)
{
	const struct measured_launch *launch = self->launch;
	const struct thread_work *call = work_at(self, wait->wait_from, false);
	const char *doing = call ? "call" : NULL;
	if (work_at(self, wait->wait_from, true))
		doing = "page-in";
	json_t *chain = json_array();
	const char *ended_by = follow_chain(self, wait, chain);
	return json_pack(
		"{so so ss? ss? ss? so ss? so}", "startMs",
		milliseconds(launch->timebase, wait->wait_from - launch->extent.from), "ms",
		milliseconds(launch->timebase, length_of(wait)), "phase", phase_of(launch, wait),
		"doing", doing, "call", call ? syscall_name(call->id) : NULL, "path",
		record_text(call ? call->path : NULL), "endedBy", ended_by, "chain", chain);
}

static json_t *waits_json(const struct explanation *self)
{
	enum launch_reason reason =
		self->why->has_scheduler ? switches_fault(self, FIGURE_TOTAL) : LAUNCH_NOT_RECORDED;
	if (reason)
		return list_json(reason, NULL);
	LIST(const struct stretch *) longest = { 0 };
	json_t *items = json_array();
	list_foreach(const struct stretch, wait, &self->waits)
		if (wait->tid == self->launch->main_thread &&
		    wait->wait_from >= self->launch->figures[FIGURE_TOTAL].pieces.items->from)
			list_add(&longest, wait);
	sort(longest.items, longest.count, sizeof(struct stretch *), by_length);
	for (size_t i = 0; i < longest.count && i < WHY_MAX_ITEMS; i++)
		json_array_append_new(items, wait_json(self, longest.items[i]));
	free(longest.items);
	return list_json(incomplete_unless(unknown_ticks(self, FIGURE_TOTAL) == 0), items);
}

json_t *why_json(const struct why *why, const struct measured_launch *launch)
{
	struct explanation self = { why, launch,
		                    .main_thread = map_get(&why->followed, launch->main_thread) };
	json_t *phases = json_object();
	replay(&self);
	for (int i = 0; i < FIGURE_COUNT; i++) {
		if (figure_has_value(&launch->figures[i]))
			json_object_set_new(phases, i == FIGURE_TOTAL ? "total" : phase_info[i].key,
			                    usage_json(&self, i));
		map_clear(&self.usage[i].others, free);
	}
	enum launch_reason reason = page_ins_fault(&self, FIGURE_TOTAL);
	json_t *page_ins = reason ? list_json(reason, NULL)
	                          : ranking_json(&self, ID_FAULT,
	                                         launch->figures[FIGURE_TOTAL].pieces.items[0]);
	json_t *json = json_pack("{so so so so so so}", "phases", phases, "initializers",
	                         work_json(&self, ID_INITIALIZER, BOUNDARY_DYLD_END), "loads",
	                         work_json(&self, ID_LOAD_METHODS, BOUNDARY_DYLD_END), "dlopens",
	                         work_json(&self, ID_DLOPEN, BOUNDARY_COMMIT), "waits",
	                         waits_json(&self), "pageIns", page_ins);
	map_clear(&self.pids, free);
	map_clear(&self.exits, free);
	free(self.waits.items);
	return json;
}
