/* The clock and the metrics of one capture. */
#include "extras/kdt-report/model/model.h"

/* A record may come this much later than its window says, and still follow the one before. */
#define JITTER_SECONDS 0.5
/* No clock of a host gives more; sums of such times stay finite. */
#define MAX_SECONDS 1e12

static const char *keep(struct activity *activity, const char *text)
{
	return intern_keep(&activity->texts, phrase("%s", text ? text : ""));
}

static struct series *series_new(struct activity *activity, const struct metric_track *track,
                                 uint32_t pid)
{
	struct series *series = xcalloc(1, sizeof *series);
	series->track = track;
	series->metric = keep(activity, track->metric);
	series->scope = keep(activity, track->scope);
	series->unit = keep(activity, track->unit);
	series->subject = keep(activity, track->app || !pid ? track->app : phrase("pid %u", pid));
	series->state = track->info->traits & METRIC_STATE;
	series->bytes = strcmp(series->unit, "bytes/s") == 0 ? 0 : NAN;
	series->point.to = series->valued_to = NAN;
	series->pid = pid;
	series->id = (unsigned)activity->series_count;
	return series;
}

/* The stretch of a reading at `time`, after one of process `pid` at `before`. */
static struct point stretch_of(const struct series *series, const struct measurement *reading,
                               double time, double before, uint32_t pid)
{
	struct point point = { time, time, reading->value, reading->after_skip, NULL };
	double since = time - before, window = reading->seconds;
	if (!reading->observed)
		return point;
	if (isnan(point.value) && reading->app_absent)
		point.still = "app not running";
	else if (isnan(point.value))
		point.still = reading->app_background ? "app in background" : "idle";
	bool windowed = series->windowed && window > 0;
	bool follows = windowed ? since <= window + (point.doubtful ? 0 : JITTER_SECONDS)
	                        : since <= series->track->source->fresh && reading->pid == pid;
	if (follows && since >= 0)
		point.from = before;
	else if (windowed)
		point.from = time - window;
	return point;
}

static void series_add(struct series *series, const struct metric_line *line, double time)
{
	const struct measurement *reading = &line->measurement;
	series->windowed |= reading->seconds > 0;
	struct point point = stretch_of(series, reading, time, series->point.to, series->pid);
	series->gap = 0;
	if (!isnan(point.value)) {
		series->gap = fmax(0, point.from - series->valued_to);
		series->valued_to = time;
		series->host_timed += reading->host_window;
		series->bytes +=
			isnan(line->raw_delta) ? point.value * reading->seconds : line->raw_delta;
		series->recent[series->values++ % RECENT_POINTS] = point;
	}
	series->steady = series->state && series->records && series->gap <= 0 &&
	                 point.value == series->point.value;
	series->point = point;
	series->records++;
	free(series->reason);
	series->reason = line->reason ? xstrdup(phrase("%s", line->reason)) : NULL;
	series->quality = line->quality;
	series->skipped_slots = line->skipped_slots;
	series->closed = line->closed_time;
	series->experimental = line->track->experimental;
	if (line->track->app == NULL && reading->pid != series->pid)
		series->subject = "several processes";
	series->pid = reading->pid;
}

const char *series_quality(const struct series *series)
{
	return quality_name(series->host_timed ? QUALITY_HOST_WINDOW : QUALITY_CANDIDATE);
}

static int by_time(const void *left, const void *right)
{
	const struct measurement *a = left, *b = right;
	return quantile_compare(a->time, b->time);
}

void series_walk_all(const struct series *series, point_visit *visit, void *context)
{
	struct recording *recording = series->recording;
	double before = NAN;
	uint32_t pid = 0;
	recording_load(recording, series->track);
	sort_if_needed(recording->measurements, recording->count, sizeof(struct measurement),
	               by_time);
	array_foreach(struct measurement, reading, recording->measurements, recording->count) {
		struct point point =
			stretch_of(series, reading, reading->time + series->shift, before, pid);
		if (reading->observed)
			visit(context, &point);
		before = point.to;
		pid = reading->pid;
	}
}

void series_walk_recent(const struct series *series, point_visit *visit, void *context)
{
	size_t end = series->values;
	for (size_t i = end > RECENT_POINTS ? end - RECENT_POINTS : 0; i < end; i++)
		visit(context, &series->recent[i % RECENT_POINTS]);
}

struct activity *activity_new(void)
{
	struct activity *activity = xcalloc(1, sizeof *activity);
	activity->zero = activity->trace_zero = NAN;
	activity->time = activity->first = activity->last = NAN;
	return activity;
}

static double seconds_of(const json_t *record, const char *key)
{
	double seconds = field_number(record, key);
	return fabs(seconds) < MAX_SECONDS ? seconds : NAN;
}

static void set_time(struct activity *activity, double mono, double date, double trace)
{
	if (isnan(activity->zero))
		activity->zero = isnan(mono) ? date : date - mono;
	activity->time = isnan(mono) ? date - activity->zero : mono;
	/* A trace file has no host time. Its own clock serves, but never beside the host's. */
	if (isnan(activity->trace_zero) && isnan(activity->time) && isnan(activity->last))
		activity->trace_zero = trace;
	if (!isnan(activity->trace_zero))
		activity->time = isnan(activity->time) ? trace - activity->trace_zero : NAN;
	activity->last = fmax(activity->last, activity->time);
}

void activity_note(struct activity *activity, const struct record *record, bool may_be_anothers)
{
	const json_t *json = record->json;
	if (may_be_anothers)
		activity->time = NAN;
	else
		set_time(activity, seconds_of(json, "hostMono"), seconds_of(json, "hostTime"),
		         seconds_of(json, "traceSeconds"));
	if (record->type == RECORD_EXTENT && isnan(activity->trace_zero))
		activity->last = fmax(activity->last, seconds_of(json, "seconds"));
	/* Instruments counts its times from the start of the run, and so do we. */
	if (record->type == RECORD_CAPTURE &&
	    (field_is(json, "file", "instruments") || field_is(json, "file", "xctrace-export"))) {
		activity->trace_zero = activity->first = 0;
		activity->last = fmax(0, seconds_of(json, "seconds"));
	}
}

static void note_result(struct activity *activity, json_t *record)
{
	/* The tap's own marks do not name the phone. */
	if (!json_object_get(activity->origin, "device")) {
		json_decref(activity->origin);
		activity->origin = json_incref(record);
	}
	activity->first = fmin(activity->first, activity->time);
}

struct timeline_line activity_add_event(struct activity *activity, const struct record *record,
                                        bool of_other_app)
{
	double time = activity->time, seconds = seconds_of(record->json, "ms") / 1000;
	note_result(activity, record->json);
	/* Release 1.1 gave a hang or a frame, with no `app`, the host's time of its end. */
	if (isnan(activity->trace_zero) && !json_object_get(record->json, "app"))
		time -= fmax(seconds, 0);
	else if (!of_other_app)
		activity->last = fmax(activity->last, time + seconds);
	return timeline_add(of_other_app ? NULL : &activity->timeline, record, time);
}

/* From the narrowest scope to the widest. */
static int scope_rank(const struct series *series)
{
	if (strcmp(series->scope, "process") == 0)
		return 0;
	return strcmp(series->scope, "device") == 0 ? 1 : 2;
}

static int compare_headings(const struct series *a, const struct series *b)
{
	int order = scope_rank(a) - scope_rank(b);
	order = order ? order : strcmp(a->scope, b->scope);
	order = order ? order : strcmp(a->subject, b->subject);
	order = order ? order : (a->host_timed > 0) - (b->host_timed > 0);
	return order ? order : a->experimental - b->experimental;
}

static int by_heading(const void *left, const void *right)
{
	const struct series *const *a = left, *const *b = right;
	int order = compare_headings(*a, *b);
	return order ? order : ORDER((*a)->id, (*b)->id);
}

struct series *activity_add_metric(struct activity *activity, const struct metric_line *line,
                                   json_t *origin)
{
	const struct measurement *reading = &line->measurement;
	size_t index = 0;
	while (index < activity->series_count && activity->series[index]->track != line->track)
		index++;
	if (index == MAX_SERIES || (activity->capture && activity->capture != line->capture))
		return NULL;
	if (index == activity->series_count) {
		activity->series[index] = series_new(activity, line->track, reading->pid);
		activity->series_count++;
		activity->capture = line->capture;
	}
	struct series *series = activity->series[index];
	bool may_move = series->values == 0;
	set_time(activity, reading->on_trace ? NAN : reading->time, line->host_time,
	         reading->on_trace ? reading->time : NAN);
	note_result(activity, origin);
	series_add(series, line, activity->time);
	timeline_add_metric(&activity->timeline, line->scene, activity->time);
	if (may_move)
		sort(activity->series, activity->series_count, sizeof(struct series *), by_heading);
	return series;
}

void activity_settle(struct activity *activity, struct metrics *metrics)
{
	struct recording *recording = &activity->recording;
	timeline_close(&activity->timeline, activity->last);
	sort(activity->series, activity->series_count, sizeof(struct series *), by_heading);
	if (activity->capture)
		recording_open(recording, metrics, activity->capture);
	for (size_t i = 0; i < activity->series_count; i++) {
		struct series *series = activity->series[i];
		recording_load(recording, series->track);
		series->recording = recording;
		if (!isnan(activity->trace_zero))
			series->shift = recording->capture->trace_from - activity->trace_zero;
		series->whole = recording_whole(recording);
		series->count = series->whole.description.count;
		series->doubtful = series->whole.summed - series->count;
		series->absent = recording->count - series->whole.summed;
		series->min = series->count ? series->whole.description.of[STAT_MIN] : 0;
		series->max = series->count ? series->whole.description.of[STAT_MAX] : 0;
	}
}

const char *activity_heading(const struct activity *activity, size_t index)
{
	const struct series *series = activity->series[index];
	if (index && compare_headings(activity->series[index - 1], series) == 0)
		return NULL;
	return phrase("scope %s%s%s (%s%s)", *series->scope ? series->scope : "unknown",
	              *series->subject ? ": " : "", series->subject, series_quality(series),
	              series->experimental ? ", experimental" : "");
}

void activity_free(struct activity *activity)
{
	for (size_t i = 0; i < activity->series_count; i++) {
		free(activity->series[i]->reason);
		free(activity->series[i]);
	}
	intern_free(&activity->texts);
	recording_close(&activity->recording);
	timeline_free(&activity->timeline);
	json_decref(activity->origin);
	free(activity->capture_id);
	free(activity->state);
	free(activity);
}
