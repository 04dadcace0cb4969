/* Follows attributed records and windows, and has each launch written when it is ready. */
#include <math.h>
#include <string.h>

#include "common/ndjson/field.h"
#include "kdt-phases/why.h"

/* After the first frame, for records that are out of order and for the tap's `target`. */
#define SETTLE_SECONDS 0.75

enum {
	MAX_PROCESSES = 16384, /* only exits that were lost can fill it */
	MAX_LAUNCHING = 256,
};

struct tracker {
	struct launch_output *output;
	struct why *why; /* NULL without --why */
	struct capture_context around;
	struct stream_counts counts;
	struct launch_window window;
	struct map in_window, passive; /* the processes in the window, and outside any */
	/* The passive ones that are launching, in the order in which they began. */
	LIST(struct traced_process *) launching;
	uint64_t due_ticks; /* none of those is due before this */
	bool is_patient;    /* a launch waits on after its first frame, for marks or a close */
	bool window_lost;   /* a window may have opened, in a line that was lost */
};

/* Back to the state of one that has sent nothing. */
static void process_reset(struct traced_process *process)
{
	free(process->name);
	boundary_log_free(&process->log);
	*process = (struct traced_process){ process->key, process->pid, .host_time = NAN };
}

static void process_free(void *process)
{
	if (process)
		process_reset(process);
	free(process);
}

static bool is_pending(const struct traced_process *process)
{
	return process->is_launch && !process->reported;
}

static int by_age(const void *a, const void *b)
{
	const struct traced_process *left = ((const struct map_slot *)a)->value;
	const struct traced_process *right = ((const struct map_slot *)b)->value;
	int order = is_pending(left) - is_pending(right);
	return order ? order : ORDER(left->last_ticks, right->last_ticks);
}

/* Finds or adds it. A full table forgets the quieter half of those that are not launching. */
static struct traced_process *process_get(struct map *table, int32_t pid, uint64_t tid)
{
	uint64_t key = process_key(pid, tid);
	struct traced_process *process = map_get(table, key);
	if (process)
		return process;
	if (table->count % MAX_PROCESSES == 0) {
		struct map_slot *all = map_sorted(table, by_age);
		size_t idle = 0;
		while (idle < table->count && !is_pending(all[idle].value))
			idle++;
		for (size_t i = 0; i < idle / 2; i++)
			process_free(map_remove(table, all[i].key));
		free(all);
	}
	process = map_obtain(table, key, sizeof *process);
	*process = (struct traced_process){ key, pid, .host_time = NAN };
	return process;
}

static bool vouches_for_name(const struct traced_process *process, const struct owner *sender,
                             const struct boundary_event *seen)
{
	const char *name = process->name;
	if (seen->boundary == BOUNDARY_EXEC)
		return sender->name != NULL;
	if (process->pid_reused && name == NULL)
		return false;
	/* The thread map cuts a name shorter than later records do. */
	if (name && seen->tid == process->name_tid)
		return sender->name && sender->name_size > strlen(name) &&
		       memcmp(sender->name, name, strlen(name)) == 0;
	/* Until it launches, the name may be that of an earlier process with this pid. */
	return (seen->boundary == BOUNDARY_DYLD || boundary_is_framework(seen->boundary)) &&
	       (name == NULL || !process->is_launch);
}

static void pair_commits(struct traced_process *process, const struct boundary_event *seen)
{
	struct commits *commits = &process->commits;
	/* UIKit's events take the place of AppKit's. */
	if (seen->framework == FRAMEWORK_UIKIT && process->log.framework == FRAMEWORK_APPKIT) {
		*commits = (struct commits){ 0 };
		process->has_frame = false;
	}
	if (seen->framework == FRAMEWORK_APPKIT && process->log.framework == FRAMEWORK_UIKIT)
		return;
	if (commits->tid == 0 && boundary_proves_launch(seen->boundary))
		commits->tid = seen->tid;
	if (seen->tid != commits->tid)
		return;
	if (seen->boundary == BOUNDARY_FRAME && commits->stage == COMMITS_BEFORE_FRAME)
		commits->stage = COMMITS_IN_FRAME;
	if (seen->boundary == BOUNDARY_COMMIT && commits->stage == COMMITS_IN_FRAME) {
		commits->lone_end =
			commits->open == 0 && commits->has_begun && !commits->last_began;
		if (commits->open == 0 || --commits->open == 0)
			commits->stage = COMMITS_AFTER_FRAME;
	}
	if (seen->boundary == BOUNDARY_COMMIT)
		commits->last_began = false;
}

/* Adds the event, and takes the name if the event vouches for it. False if it has no room. */
static bool process_add(struct traced_process *process, const struct owner *sender,
                        const struct boundary_event *seen)
{
	/* What came before an exec was the proxy's, or an earlier process with the same pid. */
	if (seen->boundary == BOUNDARY_EXEC && !process->is_launch) {
		size_t kept = 0;
		list_foreach(const struct boundary_event, old, &process->log)
			if (old->tid == seen->tid || old->ticks >= seen->ticks)
				process->log.items[kept++] = *old;
		process->log.count = kept;
	}
	if (vouches_for_name(process, sender, seen)) {
		free(process->name);
		process->name =
			sender->name ? xprintf("%.*s", (int)sender->name_size, sender->name) : NULL;
		process->name_tid = seen->tid;
	}
	pair_commits(process, seen);
	process->is_launch |= boundary_proves_launch(seen->boundary);
	if (seen->ticks > process->last_ticks)
		process->last_ticks = seen->ticks;
	return boundary_log_add(&process->log, seen);
}

static void report(struct tracker *self, struct measured_launch *launch)
{
	launch->around = &self->around;
	launch_measure(launch);
	launch_write(self->output, launch, self->why);
	if (launch->rows)
		launch->rows->reported = true;
	launch_free(launch);
}

static void stop_waiting(struct tracker *self, const struct traced_process *process)
{
	size_t kept = 0;
	for (size_t i = 0; i < self->launching.count; i++)
		if (self->launching.items[i] != process)
			self->launching.items[kept++] = self->launching.items[i];
	self->launching.count = kept;
}

/* Reports a process outside windows, if it is launching. `close` is one whose open was lost. */
static void conclude(struct tracker *self, struct traced_process *process, const json_t *close)
{
	if (process == NULL || !is_pending(process))
		return;
	stop_waiting(self, process);
	report(self,
	       &(struct measured_launch){ .process = process,
	                                  .close = close,
	                                  .target = targets_by_pid(&self->around, process->pid),
	                                  .damaged_window = process->window_lost || close });
	process->reported = true;
	process->main_thread = process_main_thread(process);
	boundary_log_free(&process->log);
}

static double wait_seconds(const struct tracker *self, const struct traced_process *process)
{
	return process->has_frame && !self->is_patient ? SETTLE_SECONDS : LAUNCH_PATIENCE_SECONDS;
}

static void set_due(struct tracker *self, struct traced_process *process, uint64_t ticks)
{
	const struct capture *capture = self->around.capture;
	double seconds = wait_seconds(self, process);
	uint64_t wait = timebase_ticks(capture->timebase, seconds);
	process->due_ticks = wait > UINT64_MAX - ticks ? UINT64_MAX : ticks + wait;
	process->due_mono = capture->has_host_mono ? capture->host_mono + seconds : NAN;
	if (process->due_ticks < self->due_ticks)
		self->due_ticks = process->due_ticks;
}

/* Reports the launches that are due at that trace time, or at the capture's host time. */
static void conclude_due(struct tracker *self, uint64_t ticks)
{
	const struct capture *capture = self->around.capture;
	self->due_ticks = UINT64_MAX;
	for (size_t i = 0; i < self->launching.count;) {
		struct traced_process *process = self->launching.items[i];
		if (capture->has_host_mono && isnan(process->due_mono))
			process->due_mono = capture->host_mono + wait_seconds(self, process);
		if (ticks > process->due_ticks || capture->host_mono >= process->due_mono) {
			conclude(self, process, NULL);
			continue;
		}
		if (process->due_ticks < self->due_ticks)
			self->due_ticks = process->due_ticks;
		i++;
	}
}

/* Whether the pid has come round again, with or without an exit and an exec to show for it. */
static bool starts_anew(const struct tracker *self, const struct traced_process *process,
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
	        loss_overlaps(&self->around.loss, process->last_ticks, seen->ticks));
}

/* Outside windows, the events alone tell which process is a launch and when it is over. */
static void passive_add(struct tracker *self, struct traced_process *process,
                        const struct owner *sender, const struct boundary_event *seen)
{
	const struct capture *capture = self->around.capture;
	if (starts_anew(self, process, seen)) {
		conclude(self, process, NULL);
		process_reset(process);
		process->pid_reused = true;
	}
	if (process->reported)
		return;
	bool was_launch = process->is_launch;
	if (capture->has_host_time &&
	    (process->log.count == 0 || (seen->boundary == BOUNDARY_EXEC && !was_launch)))
		process->host_time = capture->host_time;
	bool fits = process_add(process, sender, seen);
	if (process->is_launch && !was_launch) {
		if (self->launching.count == MAX_LAUNCHING)
			conclude(self, self->launching.items[0], NULL);
		list_add(&self->launching, process);
		process->window_lost = self->window_lost;
		set_due(self, process, seen->ticks);
	}
	if (process->is_launch && !process->has_frame && boundary_log_first_frame(&process->log)) {
		process->has_frame = true;
		if (!self->is_patient)
			set_due(self, process, seen->ticks);
	}
	if (!fits)
		conclude(self, process, NULL);
}

/* Gives the event to its process in one of the two tables. */
static void deliver(struct tracker *self, struct map *table, const struct owner *sender,
                    const struct boundary_event *seen)
{
	/* A binding that came too late for the hold still claims what its thread sent before. */
	struct traced_process *unbound =
		sender->pid == NO_PID ? NULL : map_remove(table, process_key(NO_PID, seen->tid));
	struct traced_process *process = process_get(table, sender->pid, seen->tid);
	if (unbound) {
		stop_waiting(self, unbound);
		if (unbound->reported && !process->is_launch) {
			process->reported = true;
			process->main_thread = unbound->main_thread;
		}
		list_foreach(const struct boundary_event, earlier, &unbound->log)
			deliver(self, table, sender, earlier);
		process_free(unbound);
	}
	if (table == &self->passive)
		passive_add(self, process, sender, seen);
	else
		process_add(process, sender, seen);
}

/* Whether a record of that time, at this place in the stream, belongs to the window. */
static inline bool window_holds(const struct tracker *self, uint64_t ticks)
{
	return self->window.open && ticks >= self->window.ticks;
}

/* Whether it has the name of the app's executable; `otherwise` if either is unknown. */
static bool has_name(const struct traced_process *process, const json_t *target, bool otherwise)
{
	const char *name = process->name, *wanted = field_text(target, "process");
	return name && wanted ? text_is_process(name, strlen(name), wanted) : otherwise;
}

static int likelihood(const struct traced_process *process, const json_t *target)
{
	int64_t pid;
	bool followed = field_i64(target, "pid", &pid) && pid == process->pid;
	bool named = has_name(process, target, false);
	bool born = boundary_log_first(&process->log, BOUNDARY_EXEC) != NULL;
	if (!has_name(process, target, true) || !(process->is_launch || (named && born)))
		return 0;
	return 1 + born + 2 * named + 4 * followed;
}

/* The process that `close` names, or else the launch found in the window. Never NULL. */
static struct traced_process *window_process(struct tracker *self, const json_t *close,
                                             const json_t *target)
{
	struct traced_process *best = NULL;
	int highest = 0;
	int32_t pid;
	if (field_pid(close, "pid", &pid))
		return process_get(&self->in_window, pid, 0);
	map_foreach(&self->in_window, slot) {
		struct traced_process *process = slot->value;
		int score = likelihood(process, target);
		if (score > highest || (best && score == highest &&
		                        process->log.items->ticks < best->log.items->ticks)) {
			best = process;
			highest = score;
		}
	}
	/* When the phone refused, whatever else launched meanwhile is not the app. */
	if (best && (has_name(best, target, false) || !field_is(close, "reason", "error")))
		return best;
	return process_get(&self->in_window, NO_PID, 0);
}

/* What a launch sends after its window is no new one. Any other process may yet launch. */
static void outlive_window(struct tracker *self, const struct traced_process *process, bool settled)
{
	if (settled) {
		uint64_t main_thread = process_main_thread(process);
		struct traced_process *outside =
			process_get(&self->passive, process->pid, main_thread);
		conclude(self, outside, NULL);
		process_reset(outside);
		outside->reported = true;
		outside->main_thread = main_thread;
		outside->last_ticks = process->last_ticks;
		return;
	}
	struct owner sender = { .pid = process->pid, .name = process->name };
	sender.name_size = sender.name ? strlen(sender.name) : 0;
	list_foreach(const struct boundary_event, seen, &process->log)
		deliver(self, &self->passive, &sender, seen);
}

/* `close` is NULL if none has come; `is_lost` says that one should have. */
static void close_window(struct tracker *self, const json_t *close, bool is_lost)
{
	struct launch_window *window = &self->window;
	if (window->open == NULL)
		return;
	const json_t *target = targets_by_app(&self->around, field_text(window->open, "app"));
	const struct traced_process *app = window_process(self, close, target);
	uint64_t opened, closed;
	/* The close may be a later window's. Apps that take turns share their round's number. */
	bool mismatches = (field_u64(window->open, "run", &opened) &&
	                   field_u64(close, "run", &closed) && opened != closed) ||
	                  (window->lost_lines && !has_name(app, target, true));
	if (!field_is(close, "reason", "retried") || mismatches)
		report(self, &(struct measured_launch){ .process = app,
		                                        .window = *window,
		                                        .close = close,
		                                        .target = target,
		                                        .damaged_window = is_lost || mismatches });
	map_foreach(&self->in_window, slot) {
		const struct traced_process *process = slot->value;
		if (!process->exited)
			outlive_window(self, process, process == app || process->is_launch);
	}
	map_clear(&self->in_window, process_free);
	json_decref(window->open);
	*window = (struct launch_window){ 0 };
}

static void take_window(struct tracker *self, json_t *record)
{
	bool opens = field_is(record, "state", "open");
	int32_t pid;
	/* If the window's open was lost, its launch has been taken for a passive one. */
	if (!opens && self->window.open == NULL && field_pid(record, "pid", &pid))
		conclude(self, map_get(&self->passive, process_key(pid, 0)), record);
	for (size_t i = 0; i < self->launching.count;) {
		if (self->launching.items[i]->has_frame)
			conclude(self, self->launching.items[i], NULL);
		else
			i++;
	}
	close_window(self, opens ? NULL : record, opens);
	self->window_lost = false;
	if (!opens)
		return;
	/* A line of the log that was lost before the window cannot be of its launch. */
	self->around.log_lost = false;
	self->window = (struct launch_window){ .open = json_incref(record),
		                               .before = self->around.loss.last_ticks,
		                               .seen = { UINT64_MAX, 0 } };
	field_u64(record, "ticks", &self->window.ticks);
}

static void take_gap(void *tracker, const struct gap *gap)
{
	struct tracker *self = tracker;
	if (self->why)
		why_gap(self->why, gap);
	if (gap->cause == GAP_DEVICE) {
		self->counts.markers++;
		self->window.counts.markers += window_holds(self, gap->ticks.to);
	}
}

static void take_boundary(struct tracker *self, struct map *table, const struct event *event,
                          const struct owner *sender, enum boundary boundary)
{
	struct boundary_event seen = { event->ticks, event->tid, boundary,
		                       .framework = FRAMEWORK_NONE };
	self->counts.boundaries[boundary]++;
	self->window.counts.boundaries[boundary] += table == &self->in_window;
	if (boundary_is_loader(boundary) && owner_is(sender, SPAWN_PROXY))
		return;
	if (boundary_is_framework(boundary))
		seen.framework = id_subclass(event->id) == SUBCLASS_APPKIT ? FRAMEWORK_APPKIT
		                                                           : FRAMEWORK_UIKIT;
	seen.counts = self->counts;
	deliver(self, table, sender, &seen);
	if (boundary == BOUNDARY_EXEC)
		marks_restart(&self->around, process_key(sender->pid, event->tid), event->ticks);
}

static void take_exit(struct tracker *self, uint64_t key)
{
	struct traced_process *inside = map_get(&self->in_window, key);
	struct traced_process *outside = map_remove(&self->passive, key);
	if (inside)
		inside->exited = true;
	if (outside)
		outside->exited = true;
	conclude(self, outside, NULL);
	process_free(outside);
}

/* The few events that say more than that time has passed. */
static void take_notable(struct tracker *self, const struct event *event, const struct owner *owner)
{
	static const struct owner unknown = { .pid = NO_PID };
	const struct owner *sender = owner ? owner : &unknown;
	struct map *table = window_holds(self, event->ticks) ? &self->in_window : &self->passive;
	uint64_t key = process_key(sender->pid, event->tid);
	enum boundary boundary = boundary_of(event);
	context_event(&self->around, event, key);
	if (event->tid == 0)
		return;
	if (boundary != BOUNDARY_NONE)
		take_boundary(self, table, event, sender, boundary);
	if (event->id == (ID_APPKIT_DID_FINISH | FUNC_END)) {
		/* AppKit has no event of its own for the start of the first frame. */
		take_boundary(self, table, event, sender, BOUNDARY_FRAME);
	} else if (event->id == (ID_COMMIT | FUNC_START)) {
		struct traced_process *process = map_get(table, key);
		if (process && process->commits.tid == event->tid) {
			process->commits.open += process->commits.stage == COMMITS_IN_FRAME;
			process->commits.has_begun = process->commits.last_began = true;
		}
	} else if (event->id == ID_STRING_PROC_EXIT && !is_spawn_proxy(event)) {
		take_exit(self, key);
	}
}

static void take_event(void *tracker, const struct event_line *line, struct owner *owner)
{
	static const bool notable[256] = {
		[CLASS_TRACE] = true,          [CLASS_DYLD] = true,
		[CLASS_ARIADNE] = true,        [SUBCLASS_SIGNPOST >> 8] = true,
		[SUBCLASS_COMMIT >> 8] = true,
	};
	struct tracker *self = tracker;
	const struct event *event = &line->event;
	struct launch_window *window = &self->window;
	loss_event(&self->around.loss, event);
	self->counts.records++;
	if (window_holds(self, event->ticks)) {
		window->counts.records++;
		if (event->tid && event->ticks < window->seen.from)
			window->seen.from = event->ticks;
		if (event->tid && event->ticks > window->seen.to)
			window->seen.to = event->ticks;
	}
	if (event->ticks > self->due_ticks && event->tid)
		conclude_due(self, event->ticks);
	if (notable[id_class(event->id)])
		take_notable(self, event, owner);
	if (self->why)
		why_event(self->why, event, owner, window->open != NULL);
}

static void take_lost_lines(struct tracker *self, const struct record *record)
{
	bool any_line = record_is_damage(record) || json_object_get(record->json, "lines");
	self->window.lost_lines |= any_line;
	self->window_lost |= any_line && self->window.open == NULL &&
	                     field_is(self->around.capture->record, "mode", "controlled-launch");
	if (any_line || record->source == SOURCE_LOG) {
		self->around.log_lost = true;
		self->around.log_lost_ticks = self->around.loss.last_ticks;
	}
}

static void take_record(void *tracker, const struct record *record)
{
	struct tracker *self = tracker;
	struct capture_context *around = &self->around;
	json_t *json = record->json;
	context_record(around, record);
	self->window.counts.drops += around->loss.drops - self->counts.drops;
	self->counts.drops = around->loss.drops;
	self->is_patient |= around->marks.count > 0;
	if (record->type == RECORD_CAPTURE)
		self->is_patient = field_is(json, "mode", "controlled-launch") ||
		                   json_object_get(json, "file");
	else if (record->type == RECORD_SOURCE)
		self->is_patient |=
			record->source == SOURCE_LOG || field_is(json, "preset", "runtime");
	else if (record->type == RECORD_WINDOW)
		take_window(self, json);
	else if (record->type == RECORD_REJECTED || record->type == RECORD_DROP)
		take_lost_lines(self, record);
	else if (record->type == RECORD_MAPPING && self->why)
		images_mapping(&self->why->images, json);
	conclude_due(self, 0);
}

static void start_capture(struct tracker *self, const struct capture *capture)
{
	*self = (struct tracker){ self->output, self->why, .around.capture = capture };
	self->around.loss = (struct loss){ .context = self, .gap = take_gap };
}

static void finish_capture(void *tracker)
{
	struct tracker *self = tracker;
	close_window(self, NULL, self->window.lost_lines);
	while (self->launching.count)
		conclude(self, self->launching.items[0], NULL);
	/* A recording may have Instruments' rows of a launch, and none of its events. */
	list_foreach(const struct process_rows, rows, &self->around.periods) {
		struct traced_process process = { process_key(rows->pid, 0), rows->pid, rows->name,
			                          .host_time = NAN };
		if (!rows->reported)
			report(self, &(struct measured_launch){ .process = &process });
	}
	map_clear(&self->passive, process_free);
	free(self->launching.items);
	context_free(&self->around);
	if (self->why)
		why_clear(self->why);
	start_capture(self, self->around.capture);
}

void tracker_run(struct filter *filter, struct launch_output *output, int count,
                 char *const paths[])
{
	struct why why = { .capture = &filter->capture };
	struct tracker self = { output, .why = output->explains ? &why : NULL };
	start_capture(&self, &filter->capture);
	filter->context = &self;
	filter->event = take_event;
	filter->on_any = take_record;
	filter->finish = finish_capture;
	filter_run(filter, count, paths);
	filter->context = NULL;
}
