#include "kdt-phases/tracker.h"

#include <math.h>
#include <string.h>

#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "kdt-phases/context.h"

/* Whether a record of that time, at this place in the stream, belongs to the window. */
static inline bool window_holds(const struct launch_window *window, uint64_t ticks)
{
	return window->open && ticks >= window->ticks;
}

enum name_match {
	NAME_UNKNOWN,
	NAME_SAME,
	NAME_DIFFERS,
};

static void window_open(struct launch_window *window, json_t *record, uint64_t before)
{
	*window = (struct launch_window){ .open = json_incref(record),
		                          .before = before,
		                          .seen = { UINT64_MAX, 0 } };
	field_u64(record, "ticks", &window->ticks);
}

static void window_add(struct launch_window *window, const struct event_sender *sender,
                       const struct boundary_event *seen)
{
	struct traced_process *unbound = process_claim(&window->processes, sender->pid, seen->tid);
	struct traced_process *process = process_get(&window->processes, sender->pid, seen->tid);
	for (size_t i = 0; unbound && i < unbound->log.count; i++)
		process_add(process, sender, &unbound->log.items[i]);
	process_free(unbound);
	process_add(process, sender, seen);
}

static enum name_match compare_name(const struct traced_process *process, const json_t *target)
{
	char *wanted = process->name ? target_executable(target) : NULL;
	if (wanted == NULL)
		return NAME_UNKNOWN;
	bool same = text_is_process(process->name, strlen(process->name), wanted);
	free(wanted);
	return same ? NAME_SAME : NAME_DIFFERS;
}

static int likelihood(const struct traced_process *process, const json_t *target)
{
	bool born = boundary_log_first(&process->log, BOUNDARY_EXEC) != NULL;
	enum name_match match = compare_name(process, target);
	bool named = match == NAME_SAME;
	int64_t pid;
	bool followed = field_i64(target, "pid", &pid) && pid == process->pid;
	if (match == NAME_DIFFERS)
		return 0;
	return process->is_launch || (named && born) ? 1 + born + 2 * named + 4 * followed : 0;
}

/* The process that `close` names, or else the launch found in the window. Never NULL. */
static struct traced_process *window_process(struct launch_window *window, const json_t *close,
                                             const json_t *target)
{
	struct traced_process *best = NULL;
	int highest = 0;
	int32_t pid;
	if (field_pid(close, "pid", &pid))
		return process_get(&window->processes, pid, 0);
	map_foreach(&window->processes, slot) {
		struct traced_process *process = slot->value;
		int score = likelihood(process, target);
		if (score > highest || (best && score == highest &&
		                        process->log.items->ticks < best->log.items->ticks)) {
			best = process;
			highest = score;
		}
	}
	/* When the phone refused, whatever else launched meanwhile is not the app. */
	if (best &&
	    (compare_name(best, target) == NAME_SAME || !field_is(close, "reason", "error")))
		return best;
	return process_get(&window->processes, NO_PID, 0);
}

/* Whether `close`, which names that process, belongs to a later window than this. */
static bool window_mismatches(const struct launch_window *window, const json_t *close,
                              const struct traced_process *process, const json_t *target)
{
	uint64_t opened, closed;
	if (field_u64(window->open, "run", &opened) && field_u64(close, "run", &closed) &&
	    opened != closed)
		return true;
	/* Apps that take turns share the number of their round. */
	return window->lost_lines && compare_name(process, target) == NAME_DIFFERS;
}

/* Ends the window. Processes that have yet to launch live on in `passive`. */
static void window_dismiss(struct launch_window *window, const struct traced_process *reported,
                           struct passive *passive)
{
	map_foreach(&window->processes, slot) {
		const struct traced_process *process = slot->value;
		if (process->exited)
			continue;
		if (process == reported || process->is_launch) {
			passive_settle(passive, process);
			continue;
		}
		struct event_sender sender = { process->pid, process->name,
			                       process->name ? strlen(process->name) : 0 };
		for (size_t i = 0; i < process->log.count; i++)
			passive_add(passive, &sender, &process->log.items[i]);
	}
	map_clear(&window->processes, process_free);
	json_decref(window->open);
	*window = (struct launch_window){ 0 };
}

static void report(struct tracker *self, struct measured_launch launch)
{
	launch.around = &self->around;
	launch_measure(&launch);
	self->report(self->context, &launch);
	launch_free(&launch);
	struct process_periods *rows = periods_of(&self->around.periods, launch.process->pid);
	if (rows)
		rows->reported = true;
}

/* The launches of which a recording has Instruments' rows, and none of the events. */
static void report_periods(struct tracker *self)
{
	for (size_t i = 0; i < self->around.periods.count; i++) {
		const struct process_periods *rows = &self->around.periods.processes[i];
		struct traced_process process = { .key = process_key(rows->pid, 0),
			                          .pid = rows->pid,
			                          .name = rows->name,
			                          .host_time = NAN };
		if (!rows->reported)
			report(self, (struct measured_launch){ .process = &process });
	}
}

static void report_passive(void *context, const struct traced_process *process)
{
	struct tracker *self = context;
	report(self, (struct measured_launch){
			     .process = process,
			     .close = self->lone_close,
			     .target = targets_by_pid(self->targets, process->pid,
	                                              self->around.capture->host_mono),
			     .damaged_window = process->window_lost || self->lone_close,
		     });
}

/* `close` is NULL if none has come; `is_lost` says that one should have. */
static void close_window(struct tracker *self, const json_t *close, bool is_lost)
{
	struct launch_window *window = &self->window;
	if (window->open == NULL)
		return;
	const json_t *target = targets_by_app(self->targets, field_text(window->open, "app"));
	struct traced_process *process = window_process(window, close, target);
	bool mismatches = window_mismatches(window, close, process, target);
	if (!field_is(close, "reason", "retried") || mismatches)
		report(self, (struct measured_launch){ .process = process,
		                                       .window = window,
		                                       .close = close,
		                                       .target = target,
		                                       .damaged_window = is_lost || mismatches });
	window_dismiss(window, process, &self->passive);
}

/* The window's open was lost, so its launch has been taken for a passive one. */
static void close_unopened(struct tracker *self, const json_t *close)
{
	int32_t pid;
	self->lone_close = close;
	if (field_pid(close, "pid", &pid))
		passive_conclude(&self->passive, process_key(pid, 0));
	self->lone_close = NULL;
}

static void take_window(struct tracker *self, json_t *record)
{
	bool opens = field_is(record, "state", "open");
	if (!opens && self->window.open == NULL)
		close_unopened(self, record);
	passive_conclude_drawn(&self->passive);
	close_window(self, opens ? NULL : record, opens);
	self->passive.window_lost = false;
	/* A line of the log that was lost before the window cannot be of its launch. */
	self->around.marks.log_lost &= !opens;
	if (opens)
		window_open(&self->window, record, self->around.loss.last_ticks);
}

static void note_gap(void *context, const struct gap *gap)
{
	struct tracker *self = context;
	self->gap(self->context, gap);
	if (gap->cause == GAP_DEVICE) {
		self->counts.markers++;
		self->window.counts.markers += window_holds(&self->window, gap->ticks.to);
	}
}

static void note_boundary(struct tracker *self, const struct event *event,
                          const struct event_sender *sender, const struct boundary_code *code)
{
	enum boundary boundary = code->boundary;
	bool in_window = window_holds(&self->window, event->ticks);
	self->counts.boundaries[boundary]++;
	self->window.counts.boundaries[boundary] += in_window;
	if (boundary_is_loader(boundary) && sender_is_proxy(sender))
		return;
	struct boundary_event seen = { event->ticks, event->tid, boundary, code->framework,
		                       self->counts };
	if (in_window)
		window_add(&self->window, sender, &seen);
	else
		passive_add(&self->passive, sender, &seen);
	if (boundary == BOUNDARY_EXEC)
		marks_restart(&self->around.marks, process_key(sender->pid, event->tid),
		              event->ticks);
}

static void note_commit(struct tracker *self, const struct event *event, uint64_t key)
{
	struct traced_process *process =
		map_get(window_holds(&self->window, event->ticks) ? &self->window.processes
	                                                          : &self->passive.processes,
	                key);
	if (process)
		process_begin_commit(process, event->tid);
}

static void note_exit(struct tracker *self, uint64_t key)
{
	struct traced_process *process = map_get(&self->window.processes, key);
	if (process)
		process->exited = true;
	passive_exit(&self->passive, key);
}

/* The few events that say more than that time has passed. */
static void take_notable(struct tracker *self, const struct event *event, const struct owner *owner)
{
	struct event_sender sender =
		owner ? (struct event_sender){ owner->pid, owner->name, owner->name_size }
		      : (struct event_sender){ .pid = NO_PID };
	heat_event(&self->around.heat, event);
	if (event->tid == 0)
		return;
	for (const struct boundary_code *code = NULL; (code = boundary_next(event, code)) != NULL;)
		note_boundary(self, event, &sender, code);
	if (event->id == (ID_COMMIT | FUNC_START)) {
		note_commit(self, event, process_key(sender.pid, event->tid));
	} else if (event->id == ID_STRING_PROC_EXIT && !is_spawn_proxy(event)) {
		note_exit(self, process_key(sender.pid, event->tid));
	} else if (id_subclass(event->id) == SUBCLASS_SIGNPOST) {
		self->signpost_tid = event->tid;
		self->signpost_pid = sender.pid;
	}
}

static bool may_be_notable(uint32_t id)
{
	static const bool classes[256] = {
		[CLASS_TRACE] = true,          [CLASS_DYLD] = true,
		[CLASS_ARIADNE] = true,        [SUBCLASS_SIGNPOST >> 8] = true,
		[SUBCLASS_COMMIT >> 8] = true,
	};
	return classes[id_class(id)];
}

void tracker_event(struct tracker *tracker, const struct event *event, const struct owner *owner)
{
	struct launch_window *window = &tracker->window;
	loss_event(&tracker->around.loss, event);
	tracker->counts.records++;
	if (window_holds(window, event->ticks)) {
		window->counts.records++;
		if (event->tid && event->ticks < window->seen.from)
			window->seen.from = event->ticks;
		if (event->tid && event->ticks > window->seen.to)
			window->seen.to = event->ticks;
	}
	if (tracker->passive.count && event->ticks > tracker->passive.due_ticks && event->tid)
		passive_expire(&tracker->passive, event->ticks);
	if (may_be_notable(event->id))
		take_notable(tracker, event, owner);
}

static void take_mark(struct tracker *self, const json_t *record)
{
	int32_t pid;
	uint64_t tid;
	if (field_pid(record, "pid", &pid))
		marks_add(&self->around.marks, record, process_key(pid, 0));
	else if (field_u64(record, "tid", &tid) && tid && tid == self->signpost_tid)
		marks_add(&self->around.marks, record, process_key(self->signpost_pid, tid));
	self->passive.is_patient |= self->around.marks.by_name.count > 0;
}

static bool is_controlled(const struct tracker *self)
{
	return field_is(self->around.capture->record, "mode", "controlled-launch");
}

static void take_lost_lines(struct tracker *self, const struct record *record)
{
	bool any_line = record_is_damage(record) || json_object_get(record->json, "lines");
	self->window.lost_lines |= any_line;
	self->passive.window_lost |= any_line && is_controlled(self) && self->window.open == NULL;
	if (any_line || record->source == SOURCE_LOG)
		marks_lose_log(&self->around.marks, self->around.loss.last_ticks);
}

static void take_source(struct tracker *self, const struct record *record)
{
	self->passive.is_patient |=
		record->source == SOURCE_LOG || field_is(record->json, "preset", "runtime");
	if (field_text(record->json, "preset")) {
		json_decref(self->around.preset);
		self->around.preset = field_ref(record->json, "preset");
	}
}

void tracker_record(struct tracker *tracker, const struct record *record)
{
	struct capture_context *around = &tracker->around;
	loss_record(&around->loss, record);
	tracker->window.counts.drops += around->loss.drops - tracker->counts.drops;
	tracker->counts.drops = around->loss.drops;
	switch (record->type) {
	case RECORD_CAPTURE:
		tracker->passive.is_patient =
			is_controlled(tracker) || json_object_get(record->json, "file");
		break;
	case RECORD_WINDOW:
		take_window(tracker, record->json);
		break;
	case RECORD_TARGET:
		tracker->targets = tracker->targets ? tracker->targets : json_array();
		targets_add(tracker->targets, record->json);
		break;
	case RECORD_SOURCE:
		take_source(tracker, record);
		break;
	case RECORD_MARK:
		take_mark(tracker, record->json);
		break;
	case RECORD_PERIOD:
		periods_add(&around->periods, record->json, around->capture->timebase);
		break;
	case RECORD_CONTINUITY:
		around->continuity_checked = true;
		break;
	case RECORD_REJECTED:
	case RECORD_DROP:
		take_lost_lines(tracker, record);
		break;
	default:
		break;
	}
	passive_expire(&tracker->passive, 0);
}

void tracker_start(struct tracker *tracker)
{
	const struct capture *capture = tracker->around.capture;
	*tracker = (struct tracker){
		.context = tracker->context,
		.report = tracker->report,
		.gap = tracker->gap,
		.around = { .capture = capture, .loss = { .context = tracker, .gap = note_gap } },
		.passive = { .context = tracker,
		             .report = report_passive,
		             .capture = capture,
		             .loss = &tracker->around.loss },
	};
}

void tracker_finish(struct tracker *tracker)
{
	struct capture_context *around = &tracker->around;
	close_window(tracker, NULL, tracker->window.lost_lines);
	passive_finish(&tracker->passive);
	report_periods(tracker);
	loss_clear(&around->loss);
	marks_free(&around->marks);
	periods_free(&around->periods);
	json_decref(around->preset);
	json_decref(tracker->targets);
	tracker_start(tracker);
}
