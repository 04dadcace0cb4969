/* The Perfetto format. No time is ever moved from one clock to another. */
#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/buf.h"
#include "common/base/out.h"
#include "common/ndjson/field.h"
#include "common/ndjson/format.h"
#include "extras/kdt-report/content/content.h"
#include "extras/kdt-report/format/format.h"
#include "extras/kdt-report/model/profile.h"
#include "extras/kdt-report/text/phrase.h"

/* { 0 } has written nothing. */
struct perfetto {
	struct buf line;
	bool started;
	bool left_out; /* something had no time */
	json_int_t processes, async_count;
	struct map pids, tids; /* of the tracks of the phone's processes and threads */
	json_int_t threads;
	struct profile profile;
};

struct trace_event {
	const char *phase, *name;
	json_int_t pid, tid;
	double start, length; /* in microseconds */
	json_t *args;         /* stolen; may be NULL */
};

static void perfetto_emit(struct perfetto *perfetto, struct trace_event event)
{
	json_t *json = json_pack("{ss ss sI sI so so*}", "ph", event.phase, "name", event.name,
	                         "pid", event.pid, "tid", event.tid, "ts",
	                         record_rounded(event.start, 3), "args", event.args);
	if (*event.phase == 'X')
		json_object_set_new(json, "dur", record_rounded(event.length, 3));
	if (*event.phase == 'i')
		json_object_set_new(json, "s", json_string("t"));
	if (*event.phase == 'b' || *event.phase == 'e')
		json_object_update_new(json,
		                       json_pack("{ss sI}", "cat", "async", "id",
		                                 perfetto->async_count += *event.phase == 'b'));
	if (isfinite(event.start + event.length)) {
		perfetto->line.size = 0;
		buf_add_text(&perfetto->line, perfetto->started ? ",\n" : "\n");
		record_format(&perfetto->line, json);
		out_write(perfetto->line.data, perfetto->line.size);
		perfetto->started = true;
	}
	json_decref(json);
	if (*event.phase == 'b')
		perfetto_emit(perfetto,
		              (struct trace_event){ "e", event.name, event.pid, event.tid,
		                                    .start = event.start + event.length });
}

static void perfetto_name(struct perfetto *perfetto, json_int_t pid, json_int_t tid,
                          const char *name)
{
	perfetto_emit(perfetto,
	              (struct trace_event){ "M", tid ? "thread_name" : "process_name", pid, tid,
	                                    .args = json_pack("{ss}", "name", name) });
}

static json_int_t perfetto_process(struct perfetto *perfetto, const char *name, const char *clock)
{
	perfetto_name(perfetto, ++perfetto->processes, 0, phrase("%s [%s]", name, clock));
	return perfetto->processes;
}

/* The threads of the process. */
enum {
	TRACK_LIFE = 1,
	TRACK_TROUBLE,
	TRACK_FIRST_SERIES,
	TRACK_SCENES = TRACK_FIRST_SERIES + MAX_SERIES,
	TRACK_HANGS,
	TRACK_FRAMES,
	TRACK_EXPERIMENTAL,
	TRACK_COUNT,
};

struct capture_tracks {
	json_int_t pid;
	bool named[TRACK_COUNT];
};

static struct capture_tracks *process_of(struct perfetto *perfetto, struct activity *activity)
{
	if (activity->state == NULL) {
		struct capture_tracks *process = activity->state = xcalloc(1, sizeof *process);
		process->pid = perfetto_process(
			perfetto, phrase_join("capture", ", ", phrase_origin(activity->origin)),
			isnan(activity->trace_zero) ? "host clock, 0 = its start"
						    : "device clock, 0 = its first result");
	}
	return activity->state;
}

/* Its times are in seconds. */
static void emit_on(struct report *report, const char *track, struct trace_event event)
{
	struct perfetto *perfetto = report->state;
	if (isnan(event.start)) {
		perfetto->left_out = true;
		json_decref(event.args);
		return;
	}
	struct capture_tracks *process = process_of(perfetto, report->activity);
	event.pid = process->pid;
	event.start *= 1e6;
	event.length *= 1e6;
	if (track && !process->named[event.tid]) {
		perfetto_name(perfetto, event.pid, event.tid, track);
		process->named[event.tid] = true;
	}
	perfetto_emit(perfetto, event);
}

static const char *series_name(const struct series *series)
{
	const char *about =
		phrase_join(series->scope, " ", *series->subject ? series->subject : NULL);
	phrase_list(&about, series->host_timed ? series_quality(series) : NULL);
	return phrase("%s (%s)", series->metric, about);
}

/* A viewer holds a counter's last value, so the time that has none is a slice beside it. */
static void emit_beside(struct report *report, const struct series *series,
                        struct trace_event event)
{
	event.tid = TRACK_FIRST_SERIES + (json_int_t)series->id;
	emit_on(report, phrase("gaps in %s", series_name(series)), event);
}

static void on_metric(struct report *report, const struct record *record, struct series *series)
{
	const struct point *point = &series->point;
	/* Not in the counter's name, which queries rely on. */
	if (series->experimental && series->records == 1)
		emit_on(report, "experimental",
		        (struct trace_event){ "i", series_name(series), .tid = TRACK_EXPERIMENTAL,
		                              .start = point->to });
	if (series->gap > 0)
		emit_beside(report, series,
		            (struct trace_event){ "X", "gap", .start = point->from - series->gap,
		                                  .length = series->gap });
	if (isnan(point->value) || point->doubtful)
		emit_beside(report, series,
		            (struct trace_event){ "i", overview_quality(series), .start = point->to,
		                                  .args = record_build(record) });
	else
		emit_on(report, NULL,
		        (struct trace_event){
				"C", series_name(series), .start = point->to,
				.args = json_pack("{sf}", *series->unit ? series->unit : "value",
		                                  point->value) });
}

static void on_happening(struct report *report, const struct record *record,
                         const struct happening *happening)
{
	const char *name = happening->what ? happening->what : record_name(record->type);
	double seconds = json_number_value(json_object_get(record->json, "ms")) / 1000;
	if (record->type == RECORD_MARK)
		return; /* its scene is written once it has an end */
	struct trace_event event = { "b", name, .start = happening->time, .length = seconds,
		                     .args = json_incref(record->json) };
	event.tid = record->type == RECORD_HANG ? TRACK_HANGS : TRACK_FRAMES;
	if (record->type == RECORD_LIFE) {
		event.phase = "i";
		event.tid = TRACK_LIFE;
		event.name = phrase_join(
			name, ": ",
			phrase_field(json_object_get(record->json, "exit"), "cause", NULL));
	}
	emit_on(report,
	        event.tid == TRACK_LIFE    ? "lifecycle"
	        : event.tid == TRACK_HANGS ? "hangs"
	                                   : "frames",
	        event);
}

static void on_notice(struct report *report, json_t *record, const struct notice *notice,
                      size_t count)
{
	const struct activity *activity = report->activity;
	(void)record;
	(void)count;
	emit_on(report, "trouble",
	        (struct trace_event){ "i", notice_text(notice), .tid = TRACK_TROUBLE,
	                              .start = isnan(activity->time) ? fmax(activity->last, 0)
	                                                             : activity->time });
}

static void capture_over(struct report *report)
{
	const struct activity *activity = report->activity;
	for (size_t i = 0; i < activity->series_count; i++) {
		const struct series *series = activity->series[i];
		double silence = activity->last - series->valued_to;
		if (silence > series->fresh || (silence > 0 && isnan(series->point.value)))
			emit_beside(report, series,
			            (struct trace_event){ "X", "gap", .start = series->valued_to,
			                                  .length = silence });
	}
	struct timeline_event pass;
	timeline_foreach(&activity->timeline, EVENT_SCENE, &pass)
		emit_on(report, "scenes",
		        (struct trace_event){ "X", pass.name ? pass.name : "", .tid = TRACK_SCENES,
		                              .start = pass.from, .length = pass.to - pass.from });
}

/* The threads of a launch. A phase has its own, since slices that overlap must nest. */
enum {
	TRACK_TOTAL = 1,
	TRACK_FIRST_PHASE,
	TRACK_LOSS = TRACK_FIRST_PHASE + PHASE_COUNT,
	TRACK_MARKS,
	TRACK_WAITS,
};

struct slices {
	struct perfetto *perfetto;
	struct trace_event event;
	const json_t *part;
	size_t count;
};

static void add_slice(void *context, double start_ms, double ms)
{
	struct slices *slices = context;
	struct trace_event event = slices->event;
	event.start = start_ms * 1000;
	event.length = ms * 1000;
	event.args = json_deep_copy(slices->part);
	perfetto_emit(slices->perfetto, event);
	slices->count++;
}

static void add_part(struct perfetto *perfetto, const json_t *launch, size_t index)
{
	const json_t *part = part_of(launch, index);
	const char *note = launch_part_note(launch, index);
	struct slices slices = { perfetto, .part = part };
	slices.event = (struct trace_event){
		"X",
		note ? phrase("%s (%s)", part_name_in(launch, index), note)
		     : part_name_in(launch, index),
		perfetto->processes,
		.tid = index == PART_TOTAL ? TRACK_TOTAL : TRACK_FIRST_PHASE + (json_int_t)index
	};
	perfetto_name(perfetto, slices.event.pid, slices.event.tid, slices.event.name);
	struct launch_pieces pieces = launch_pieces(launch, index);
	list_foreach(const struct launch_piece, piece, &pieces)
		add_slice(&slices, piece->start_ms, piece->ms);
	if (slices.count)
		return;
	/* A mark at its begin, if that was seen; or else at 0, which stands for no time. */
	slices.event.phase = "i";
	slices.event.start = json_number_value(json_object_get(part, "startMs")) * 1000;
	slices.event.args = json_is_object(part) ? json_deep_copy(part) : NULL;
	perfetto_emit(perfetto, slices.event);
}

static void add_loss(struct perfetto *perfetto, const json_t *launch)
{
	const json_t *gaps = json_object_get(launch, "gaps");
	json_int_t pid = perfetto->processes;
	enum tone tone;
	perfetto_name(perfetto, pid, TRACK_LOSS, "source quality");
	perfetto_emit(perfetto, (struct trace_event){ "i", launch_source_quality(launch, &tone),
	                                              pid, .tid = TRACK_LOSS });
	for (size_t i = 0; i < json_array_size(gaps); i++) {
		const json_t *gap = json_array_get(gaps, i);
		double start = 0, ms = 0;
		bool whole = field_real(gap, "startMs", &start) && field_real(gap, "ms", &ms);
		/* Viewers drop an event that begins before 0. Its true start stays in `args`. */
		perfetto_emit(perfetto,
		              (struct trace_event){
				      whole ? "X" : "i", "gap", pid, TRACK_LOSS,
				      fmax(start, 0) * 1000, fmax(ms + fmin(start, 0), 0) * 1000,
				      json_is_object(gap) ? json_deep_copy(gap) : NULL });
	}
}

static void add_marks(struct perfetto *perfetto, const json_t *marks)
{
	const struct ranked_member *sorted = members_ranked(marks, NULL);
	if (sorted->name)
		perfetto_name(perfetto, perfetto->processes, TRACK_MARKS, "marks");
	for (const struct ranked_member *mark = sorted; mark->name; mark++)
		perfetto_emit(perfetto, (struct trace_event){ "i", phrase("%s", mark->name),
		                                              perfetto->processes, TRACK_MARKS,
		                                              .start = mark->rank * 1000 });
}

static void add_waits(struct perfetto *perfetto, const json_t *waits)
{
	double start, ms;
	if (json_array_size(waits))
		perfetto_name(perfetto, perfetto->processes, TRACK_WAITS, "longest waits");
	for (size_t i = 0; i < json_array_size(waits); i++) {
		const json_t *wait = json_array_get(waits, i);
		if (field_real(wait, "startMs", &start) && field_real(wait, "ms", &ms))
			perfetto_emit(perfetto,
			              (struct trace_event){
					      "X",
					      phrase_field(wait, "call",
			                                   phrase_field(wait, "doing", "wait")),
					      perfetto->processes, TRACK_WAITS, start * 1000,
					      ms * 1000, json_deep_copy(wait) });
	}
}

static void perfetto_launch(struct perfetto *perfetto, const json_t *launch, bool all)
{
	const char *name = phrase_join(launch_title(launch), ", ", phrase_origin(launch));
	phrase_list(&name, field_true(launch, "failed") ? "failed" : NULL);
	perfetto_process(perfetto, name, "device clock, 0 = its start");
	for (size_t i = 0; i < PART_COUNT; i++)
		if (!part_is_hidden(part_of(launch, i), all))
			add_part(perfetto, launch, i);
	add_loss(perfetto, launch);
	add_marks(perfetto, json_object_get(launch, "marks"));
	add_waits(
		perfetto,
		json_object_get(json_object_get(json_object_get(launch, "why"), "waits"), "items"));
}

static void perfetto_statistic(struct perfetto *perfetto, const struct record *record)
{
	const json_t *json = record->json, *total = part_of(json, PART_TOTAL);
	const json_t *blame = json_object_get(json, "blame");
	const char *name = phrase("%s of %s", record_name(record->type), group_title(json));
	phrase_list(&name, phrase_field(json, "name", NULL));
	json_int_t pid = perfetto_process(perfetto, name, "no clock");
	const json_t *judged =
		record->type == RECORD_SUMMARY ? json_object_get(json, "budget") : json;
	name = phrase_join(phrase_field(judged, "verdict", name), ": ", verdict_reason(judged));
	perfetto_emit(perfetto,
	              (struct trace_event){
			      "i", name, pid, TRACK_TOTAL,
			      .args = json_deep_copy(json_is_object(total) ? total : json) });
	for (size_t i = 0; i < json_array_size(blame); i++)
		perfetto_emit(perfetto,
		              (struct trace_event){
				      "i",
				      phrase("blame: %s",
		                             blame_text(record->json, json_array_get(blame, i))),
				      pid, .tid = TRACK_TOTAL + 1 + (json_int_t)i });
}

static void forget_tracks(struct perfetto *perfetto)
{
	map_clear(&perfetto->pids, free);
	map_clear(&perfetto->tids, free);
}

/* Past this the names are forgotten, and a thread that returns gets a new track. */
enum {
	MAX_TRACKS = 65536
};

static json_int_t *number_of(struct map *numbers, const char *name)
{
	uint64_t key = hash_bytes(HASH_START, name, strlen(name));
	if (map_get(numbers, key) == NULL)
		map_put(numbers, key, xcalloc(1, sizeof(json_int_t)));
	return map_get(numbers, key);
}

/* An event on the track for that kind of thing on the record's thread. */
static struct trace_event on_track(struct perfetto *perfetto, const json_t *record,
                                   const char *kind)
{
	const char *process = phrase_field(record, "process", "unknown process");
	const char *thread = phrase_join(phrase_named("thread", record, "tid"), ", ", kind);
	phrase_list(&process, phrase_named("pid", record, "pid"));
	if (perfetto->tids.count == MAX_TRACKS)
		forget_tracks(perfetto);
	json_int_t *pid =
		number_of(&perfetto->pids,
	                  phrase_join(process, " ", phrase_field(record, "captureId", NULL)));
	if (*pid == 0)
		*pid = perfetto_process(perfetto, process, "device clock, the trace's own");
	json_int_t *tid =
		number_of(&perfetto->tids, phrase("%" JSON_INTEGER_FORMAT " %s", *pid, thread));
	if (*tid == 0)
		perfetto_name(perfetto, *pid, *tid = ++perfetto->threads, thread);
	return (struct trace_event){ .pid = *pid, .tid = *tid };
}

/* False if it has no time. */
static bool place(struct perfetto *perfetto, struct trace_event *event, const json_t *timing)
{
	bool timed = field_real(timing, "traceSeconds", &event->start);
	event->phase = field_real(timing, "ms", &event->length) ? "X" : "i";
	event->start *= 1e6;
	event->length *= 1000;
	perfetto->left_out |= !timed;
	return timed;
}

static void perfetto_span(struct perfetto *perfetto, const json_t *span)
{
	static const char *const shown[] = { "path", "errno", "result", "bytes", "cpu", "reason" };
	bool disk = field_is(span, "kind", "disk");
	/* Slices on a track must nest, and these two kinds do not nest with calls. */
	struct trace_event event = on_track(perfetto, span,
	                                    disk                            ? "disk"
	                                    : field_is(span, "kind", "cpu") ? "on a core"
	                                                                    : "calls");
	if (!place(perfetto, &event, span))
		return;
	event.name = span_name(span);
	event.phase = disk && *event.phase == 'X' ? "b" : event.phase;
	event.args = json_object();
	for (size_t i = 0; i < COUNT_OF(shown); i++)
		json_object_set(event.args, shown[i], json_object_get(span, shown[i]));
	perfetto_emit(perfetto, event);
}

static void add_request(struct perfetto *perfetto, const json_t *stack, const json_t *request)
{
	const struct stack_reader *reader = &perfetto->profile.reader;
	bool blocked = field_is(request, "state", "blocked");
	struct trace_event event = on_track(perfetto, stack, blocked ? "blocked" : "samples");
	if (!place(perfetto, &event, request))
		return;
	json_t *names = json_array();
	for (size_t i = 0; i < reader->count; i++)
		json_array_append_new(names, json_string(reader->frames[i].function->name));
	/* A timer's sample is of one instant. Only a wait has a measured length. */
	event.phase = blocked ? event.phase : "i";
	event.name = json_array_size(names) ? phrase_of(json_array_get(names, 0)) : NO_STACK;
	event.args = json_pack("{so so}", "stack", names, "phase", field_ref(stack, "phase"));
	perfetto_emit(perfetto, event);
}

static void perfetto_stack(struct perfetto *perfetto, const json_t *stack)
{
	const json_t *requests = json_object_get(stack, "requests");
	if (json_array_size(requests) == 0)
		add_request(perfetto, stack, stack);
	for (size_t i = 0; i < json_array_size(requests); i++)
		add_request(perfetto, stack, json_array_get(requests, i));
}

enum {
	MAX_SLICES = 500000 /* of a flame graph; the lightest calls then count in their callers */
};

/* In whole microseconds, rounded down, so that no child outgrows its parent. */
static void add_flame(struct perfetto *perfetto, const struct view *view, json_int_t pid)
{
	struct call_tree tree = view_tree(view, false, MAX_SLICES);
	double *next = xcalloc(tree.count, sizeof *next); /* where each node's next child begins */
	for (size_t i = 1; i < tree.count; i++) {
		const struct call_node *node = &tree.nodes[i];
		const struct code_function *function = label_function(view->profile, node->label);
		double length = floor(node->totals[SIDE_NEW] * 1000 + 1e-6);
		next[i] = next[node->parent];
		next[node->parent] += length;
		if (length > 0)
			perfetto_emit(perfetto,
			              (struct trace_event){
					      "X", view_name(view, node->label), pid, 1, next[i],
					      length,
					      json_pack("{ss* ss*}", "image",
			                                function ? function->image : NULL, "file",
			                                function ? function->file : NULL) });
		phrase_release();
	}
	free(next);
	free(tree.nodes);
}

static void perfetto_profile(struct perfetto *perfetto, struct profile *profile)
{
	for (size_t i = 0; i < profile->subject_count; i++) {
		const struct subject *subject = profile->subjects[i];
		if (subject->samples <= 0)
			continue;
		struct view view = view_of_subject(profile, subject, VIEW_WHOLE);
		json_int_t pid =
			perfetto_process(perfetto,
		                         phrase("sampled stacks of %s%s", subject->name,
		                                subject->warmup ? ", warm-ups" : ""),
		                         view.timed ? "no clock: widths are sampled time"
		                                    : "no clock: 1 ms stands for a sample");
		perfetto_name(perfetto, pid, 1,
		              phrase("%s, %s with no stack",
		                     subject->in_launch ? "mean of a launch" : "sum",
		                     phrase_share(subject->stackless / subject->samples)));
		add_flame(perfetto, &view, pid);
		free(view.stacks);
		phrase_release();
	}
}

static void begin(struct report *report)
{
	report->state = xcalloc(1, sizeof(struct perfetto));
	out_printf("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
}

static void on_result(struct report *report, const struct record *record)
{
	struct perfetto *perfetto = report->state;
	enum record_type type = record->type;
	profile_add(&perfetto->profile, record);
	if (type == RECORD_LAUNCH)
		perfetto_launch(perfetto, record->json, report->all);
	else if (type == RECORD_STACK && json_object_get(record->json, "ticks"))
		perfetto_stack(perfetto, record->json);
	else if (type == RECORD_SPAN)
		perfetto_span(perfetto, record->json);
	else if (type == RECORD_SUMMARY || type == RECORD_COMPARISON || type == RECORD_BUDGET ||
	         type == RECORD_TREND)
		perfetto_statistic(perfetto, record);
}

static void end(struct report *report)
{
	struct perfetto *perfetto = report->state;
	perfetto_profile(perfetto, &perfetto->profile);
	out_printf("\n]}\n");
	if (perfetto->left_out)
		complain(STATUS_DONE,
		         "results with no host time or trace time are not in the trace; "
		         "--format csv has them");
	buf_free(&perfetto->line);
	forget_tracks(perfetto);
	profile_free(&perfetto->profile);
	free(perfetto);
}

const struct report_format format_perfetto = {
	.name = "perfetto",
	.begin = begin,
	.result = on_result,
	.metric = on_metric,
	.happening = on_happening,
	.notice = on_notice,
	.capture_over = capture_over,
	.end = end,
};
