/* The Perfetto format. No time is ever moved from one clock to another. */
#include "extras/kdt-report/format/format.h"

/* In microseconds, the unit of the trace. */
#define MS 1e3
#define SECOND 1e6

enum {
	MAX_TRACKS =
		65536, /* past this they are forgotten, and a thread that returns gets another */
	MAX_SLICES = 500000, /* of a flame graph; the lightest calls then count in their callers */
};

/* The threads of a capture's process. Counters are on none. */
enum {
	TRACK_COUNTERS,
	TRACK_LIFE,
	TRACK_TROUBLE,
	TRACK_FIRST_SERIES,
	TRACK_SCENES = TRACK_FIRST_SERIES + MAX_SERIES,
	TRACK_HANGS,
	TRACK_FRAMES,
	TRACK_EXPERIMENTAL,
	TRACK_COUNT,
};

/* Those of a launch. A phase has its own, since slices that overlap must nest. */
enum {
	TRACK_TOTAL = 1,
	TRACK_FIRST_PHASE,
	TRACK_LOSS = TRACK_FIRST_PHASE + PHASE_COUNT,
	TRACK_MARKS,
	TRACK_WAITS,
};

struct perfetto {
	json_int_t pid, tid; /* the track that is being written */
	json_int_t processes, threads, async_count;
	struct map pids, tids; /* of the tracks of the phone's processes and threads */
	struct buf line;       /* the last event */
	bool left_out;         /* something had no time */
	struct profile profile;
};

/* The state of an activity. */
struct capture_tracks {
	json_int_t pid;
	bool named[TRACK_COUNT];
};

/* Writes an event on the current track, unless its time is unknown. It steals `args`, if any. */
static void emit(struct perfetto *self, const char *phase, const char *name, double start,
                 double length, json_t *args)
{
	json_auto_t *event =
		json_pack("{ss ss sI sI so so*}", "ph", phase, "name", name, "pid", self->pid,
	                  "tid", self->tid, "ts", record_rounded(start, 3), "args", args);
	self->async_count += *phase == 'b';
	if (*phase == 'X')
		json_object_set_new(event, "dur", record_rounded(length, 3));
	else if (*phase == 'i')
		json_object_set_new(event, "s", json_string("t"));
	else if (*phase == 'b' || *phase == 'e')
		record_add(event, "{ss sI}", "cat", "async", "id", self->async_count);
	if (!isfinite(start + length))
		return;
	const char *separator = self->line.size ? ",\n" : "\n";
	self->line.size = 0;
	record_format(&self->line, event);
	out_join(separator, strlen(separator), self->line.data, self->line.size);
	if (*phase == 'b')
		emit(self, "e", name, start + length, 0, NULL);
}

static void open_thread(struct perfetto *self, json_int_t tid, const char *name)
{
	self->tid = tid;
	emit(self, "M", tid ? "thread_name" : "process_name", 0, 0,
	     json_pack("{ss}", "name", name));
}

static json_int_t open_process(struct perfetto *self, const char *name, const char *clock)
{
	self->pid = ++self->processes;
	open_thread(self, 0, phrase("%s [%s]", name, clock));
	return self->pid;
}

/* Goes to a track of the capture, for an event at that time. False if the time is unknown. */
static bool on_capture(struct report *report, json_int_t tid, const char *name, double time)
{
	struct perfetto *self = report->state;
	struct activity *activity = report->at->activity;
	struct capture_tracks *tracks = activity->state;
	self->left_out |= isnan(time) != 0;
	if (isnan(time))
		return false;
	if (tracks == NULL) {
		tracks = activity->state = xcalloc(1, sizeof *tracks);
		tracks->pid = open_process(
			self, phrase_join("capture", ", ", phrase_origin(activity->origin)),
			isnan(activity->trace_zero) ? "host clock, 0 = its start"
						    : "device clock, 0 = its first result");
	}
	self->pid = tracks->pid;
	self->tid = tid;
	if (name && !tracks->named[tid])
		open_thread(self, tid, name);
	tracks->named[tid] = true;
	return true;
}

static const char *series_name(const struct series *series)
{
	const char *about =
		phrase_join(series->scope, " ", *series->subject ? series->subject : NULL);
	phrase_list(&about, series->host_timed ? series_quality(series) : NULL);
	return phrase("%s (%s)", series->metric, about);
}

/* A viewer holds a counter's last value, so the time that has none is shown beside it. */
static bool beside_counter(struct report *report, const struct series *series, double time)
{
	return on_capture(report, TRACK_FIRST_SERIES + (json_int_t)series->id,
	                  phrase("gaps in %s", series_name(series)), time);
}

static void add_gap(struct report *report, const struct series *series, double from, double seconds)
{
	if (seconds > 0 && beside_counter(report, series, from))
		emit(report->state, "X", "gap", from * SECOND, seconds * SECOND, NULL);
}

static void on_metric(struct report *report)
{
	const struct series *series = report->at->series;
	struct point point = series->point;
	bool has_value = !isnan(point.value) && !point.doubtful;
	/* Not in the counter's name, which queries rely on. */
	if (series->experimental && series->records == 1 &&
	    on_capture(report, TRACK_EXPERIMENTAL, "experimental", point.to))
		emit(report->state, "i", series_name(series), point.to * SECOND, 0, NULL);
	add_gap(report, series, point.from - series->gap, series->gap);
	if (has_value && on_capture(report, TRACK_COUNTERS, NULL, point.to))
		emit(report->state, "C", series_name(series), point.to * SECOND, 0,
		     json_pack("{sf}", *series->unit ? series->unit : "value", point.value));
	if (!has_value && beside_counter(report, series, point.to))
		emit(report->state, "i", overview_quality(series), point.to * SECOND, 0,
		     record_build(report->at->record));
}

/* A mark's scene is written once it has an end. */
static void on_event(struct report *report)
{
	enum record_type type = report->at->record->type;
	json_t *json = report->at->record->json;
	const char *name = report->at->line.what ? report->at->line.what : record_name(type);
	const char *cause = phrase_field(json_object_get(json, "exit"), "cause", NULL);
	double time = report->at->line.time;
	double seconds = json_number_value(json_object_get(json, "ms")) / 1000;
	bool is_hang = type == RECORD_HANG;
	if (type == RECORD_LIFE && on_capture(report, TRACK_LIFE, "lifecycle", time))
		emit(report->state, "i", phrase_join(name, ": ", cause), time * SECOND, 0,
		     json_incref(json));
	if (type != RECORD_LIFE && type != RECORD_MARK &&
	    on_capture(report, is_hang ? TRACK_HANGS : TRACK_FRAMES, is_hang ? "hangs" : "frames",
	               time))
		emit(report->state, "b", name, time * SECOND, seconds * SECOND, json_incref(json));
}

static void on_notice(struct report *report)
{
	const struct activity *activity = report->at->activity;
	double time = isnan(activity->time) ? fmax(activity->last, 0) : activity->time;
	if (on_capture(report, TRACK_TROUBLE, "trouble", time))
		emit(report->state, "i", notice_text(&report->at->notice), time * SECOND, 0, NULL);
}

static void on_capture_over(struct report *report)
{
	const struct activity *activity = report->at->activity;
	struct timeline_event pass;
	for (size_t i = 0; i < activity->series_count; i++) {
		const struct series *series = activity->series[i];
		double silence = activity->last - series->valued_to;
		if (silence > series->track->source->fresh || isnan(series->point.value))
			add_gap(report, series, series->valued_to, silence);
	}
	timeline_foreach(&activity->timeline, EVENT_SCENE, &pass)
		if (on_capture(report, TRACK_SCENES, "scenes", pass.from))
			emit(report->state, "X", pass.name ? pass.name : "", pass.from * SECOND,
			     (pass.to - pass.from) * SECOND, NULL);
}

/* NULL unless it is an object. */
static json_t *as_args(const json_t *value)
{
	return json_is_object(value) ? json_incref((json_t *)value) : NULL;
}

static void add_part(struct perfetto *self, const json_t *launch, size_t index)
{
	const json_t *part = part_of(launch, index);
	const char *name = phrase_join(part_name_in(launch, index), " ",
	                               phrase_maybe("(%s)", launch_part_note(launch, index)));
	struct launch_pieces pieces = launch_pieces(launch, index);
	open_thread(self, index == PART_TOTAL ? TRACK_TOTAL : TRACK_FIRST_PHASE + (json_int_t)index,
	            name);
	list_foreach(const struct launch_piece, piece, &pieces)
		emit(self, "X", name, piece->start_ms * MS, piece->ms * MS, as_args(part));
	/* Else a mark at its begin, if that was seen; or at 0, which stands for no time. */
	if (pieces.count == 0)
		emit(self, "i", name, json_number_value(json_object_get(part, "startMs")) * MS, 0,
		     as_args(part));
}

static void add_loss(struct perfetto *self, const json_t *launch)
{
	enum tone tone;
	open_thread(self, TRACK_LOSS, "source quality");
	emit(self, "i", launch_source_quality(launch, &tone), 0, 0, NULL);
	item_foreach(json_object_get(launch, "gaps"), i, gap) {
		double start = field_number(gap, "startMs"), ms = field_number(gap, "ms");
		/* Viewers drop an event that begins before 0. Its true start stays in `args`. */
		emit(self, isnan(start + ms) ? "i" : "X", "gap", fmax(start, 0) * MS,
		     fmax(ms + fmin(start, 0), 0) * MS, as_args(gap));
	}
}

static void add_launch(struct perfetto *self, const json_t *launch, bool all)
{
	const char *name = phrase_join(launch_title(launch), ", ", phrase_origin(launch));
	phrase_list(&name, field_true(launch, "failed") ? "failed" : NULL);
	open_process(self, name, "device clock, 0 = its start");
	for (size_t i = 0; i < PART_COUNT; i++)
		if (!part_is_hidden(part_of(launch, i), all))
			add_part(self, launch, i);
	add_loss(self, launch);

	const struct ranked_member *marks = members_ranked(json_object_get(launch, "marks"), NULL);
	if (marks->name)
		open_thread(self, TRACK_MARKS, "marks");
	for (const struct ranked_member *mark = marks; mark->name; mark++)
		emit(self, "i", phrase("%s", mark->name), mark->rank * MS, 0, NULL);

	const json_t *waits = field_in(launch, "why", "waits");
	item_foreach(json_object_get(waits, "items"), i, wait) {
		if (i == 0)
			open_thread(self, TRACK_WAITS, "longest waits");
		emit(self, "X", phrase_field(wait, "call", phrase_field(wait, "doing", "wait")),
		     field_number(wait, "startMs") * MS, field_number(wait, "ms") * MS,
		     as_args(wait));
	}
}

static void add_statistic(struct perfetto *self, const struct record *record)
{
	const json_t *json = record->json, *total = part_of(json, PART_TOTAL);
	const json_t *judged =
		record->type == RECORD_SUMMARY ? json_object_get(json, "budget") : json;
	const char *name = phrase("%s of %s", record_name(record->type), group_title(json));
	phrase_list(&name, phrase_field(json, "name", NULL));
	open_process(self, name, "no clock");
	self->tid = TRACK_TOTAL;
	emit(self, "i",
	     phrase_join(phrase_field(judged, "verdict", name), ": ", verdict_reason(judged)), 0, 0,
	     as_args(json_is_object(total) ? total : json));
	item_foreach(json_object_get(json, "blame"), i, blame) {
		self->tid++;
		emit(self, "i", phrase("blame: %s", blame_text(json, blame)), 0, 0, NULL);
	}
}

/* As on_capture, for that kind of thing on the record's thread. */
static bool on_thread(struct perfetto *self, const json_t *record, const char *kind, double time)
{
	const char *process = phrase_field(record, "process", "unknown process");
	const char *thread = phrase_join(phrase_named("thread", record, "tid"), ", ", kind);
	phrase_list(&process, phrase_named("pid", record, "pid"));
	if (self->tids.count == MAX_TRACKS) {
		map_clear(&self->pids, free);
		map_clear(&self->tids, free);
	}
	uint64_t key = hash_text(fingerprint_field(record, "captureId"), process);
	json_int_t *pid = map_obtain(&self->pids, key, sizeof *pid);
	json_int_t *tid = map_obtain(&self->tids, hash_text(key, thread), sizeof *tid);
	if (*pid == 0)
		*pid = open_process(self, process, "device clock, the trace's own");
	self->pid = *pid;
	if (*tid == 0)
		open_thread(self, *tid = ++self->threads, thread);
	self->tid = *tid;
	self->left_out |= isnan(time) != 0;
	return !isnan(time);
}

static void add_span(struct perfetto *self, const json_t *span)
{
	static const char *const shown[] = { "path", "errno", "result", "bytes", "cpu", "reason" };
	double time = field_number(span, "traceSeconds"), ms = field_number(span, "ms");
	/* Slices on a track must nest, and these two kinds do not nest with calls. */
	bool disk = field_is(span, "kind", "disk");
	const char *track = field_is(span, "kind", "cpu") ? "on a core" : "calls";
	if (!on_thread(self, span, disk ? "disk" : track, time))
		return;
	json_t *args = json_object();
	for (size_t i = 0; i < COUNT_OF(shown); i++)
		json_object_set(args, shown[i], json_object_get(span, shown[i]));
	if (isnan(ms))
		emit(self, "i", span_name(span), time * SECOND, 0, args);
	else
		emit(self, disk ? "b" : "X", span_name(span), time * SECOND, ms * MS, args);
}

/* Of the stack that the profile has just read. */
static void add_request(struct perfetto *self, const json_t *stack, const json_t *request)
{
	const struct stack_reader *reader = &self->profile.reader;
	double time = field_number(request, "traceSeconds"), ms = field_number(request, "ms");
	bool blocked = field_is(request, "state", "blocked");
	if (!on_thread(self, stack, blocked ? "blocked" : "samples", time))
		return;
	json_t *names = json_array();
	for (size_t i = 0; i < reader->count; i++)
		json_array_append_new(names, json_string(reader->frames[i].function->name));
	const char *name = json_array_size(names) ? phrase_of(json_array_get(names, 0)) : NO_STACK;
	/* A timer's sample is of one instant. Only a wait has a measured length. */
	emit(self, blocked && !isnan(ms) ? "X" : "i", name, time * SECOND, isnan(ms) ? 0 : ms * MS,
	     json_pack("{so so}", "stack", names, "phase", field_ref(stack, "phase")));
}

static void on_result(struct report *report)
{
	struct perfetto *self = report->state;
	const struct record *record = report->at->record;
	enum record_type type = record->type;
	profile_add(&self->profile, record);
	if (type == RECORD_LAUNCH) {
		add_launch(self, record->json, report->all);
	} else if (type == RECORD_SPAN) {
		add_span(self, record->json);
	} else if (type == RECORD_STACK && json_object_get(record->json, "ticks")) {
		const json_t *requests = json_object_get(record->json, "requests");
		if (json_array_size(requests) == 0)
			add_request(self, record->json, record->json);
		item_foreach(requests, i, request)
			add_request(self, record->json, request);
	} else if (type == RECORD_SUMMARY || type == RECORD_COMPARISON || type == RECORD_BUDGET ||
	           type == RECORD_TREND) {
		add_statistic(self, record);
	}
}

/* In whole microseconds, rounded down, so that no child outgrows its parent. */
static void add_flame(struct perfetto *self, const struct subject *subject)
{
	struct view view = view_of_subject(&self->profile, subject, VIEW_WHOLE);
	struct call_tree tree = view_tree(&view, false, MAX_SLICES);
	AUTO_FREE double *next =
		xcalloc(tree.count, sizeof *next); /* where each node's next child begins */
	open_process(self,
	             phrase("sampled stacks of %s%s", subject->name,
	                    subject->warmup ? ", warm-ups" : ""),
	             view.timed ? "no clock: widths are sampled time"
	                        : "no clock: 1 ms stands for a sample");
	open_thread(self, 1,
	            phrase("%s, %s with no stack", subject->in_launch ? "mean of a launch" : "sum",
	                   phrase_share(subject->stackless / subject->samples)));
	for (size_t i = 1; i < tree.count; i++) {
		const struct call_node *node = &tree.nodes[i];
		const struct code_function *function = label_function(view.profile, node->label);
		double length = floor(node->totals[SIDE_NEW] * MS + 1e-6);
		next[i] = next[node->parent];
		next[node->parent] += length;
		if (length > 0)
			emit(self, "X", view_name(&view, node->label), next[i], length,
			     json_pack("{ss* ss*}", "image", function ? function->image : NULL,
			               "file", function ? function->file : NULL));
		phrase_release();
	}
	free(tree.nodes);
	free(view.stacks);
}

static void begin(struct report *report)
{
	(void)report;
	out_printf("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
}

static void end(struct report *report)
{
	struct perfetto *self = report->state;
	list_foreach(struct subject *, subject, &self->profile.subjects)
		if ((*subject)->samples > 0)
			add_flame(self, *subject);
	out_printf("\n]}\n");
	if (self->left_out)
		complain(STATUS_DONE,
		         "results with no host time or trace time are not in the trace; "
		         "--format csv has them");
	buf_free(&self->line);
	map_clear(&self->pids, free);
	map_clear(&self->tids, free);
	profile_free(&self->profile);
}

const struct report_format format_perfetto = {
	.name = "perfetto",
	.state_size = sizeof(struct perfetto),
	.on[STEP_BEGIN] = begin,
	.on[STEP_RESULT] = on_result,
	.on[STEP_METRIC] = on_metric,
	.on[STEP_EVENT] = on_event,
	.on[STEP_NOTICE] = on_notice,
	.on[STEP_CAPTURE_OVER] = on_capture_over,
	.on[STEP_END] = end,
};
