#include "extras/kdt-report/model/activity.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "extras/kdt-report/text/phrase.h"

static const char *with_reason(const char *what, const json_t *record)
{
	return phrase_join(what, ": ", phrase_field(record, "reason", NULL));
}

static const char *dropped_amount(const json_t *drop)
{
	static const char *const units[][2] = {
		{ "messages", "message" },
		{ "bytes", "byte" },
		{ "lines", "line" },
	};
	const char *list = NULL;
	double count;
	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (field_real(drop, units[i][0], &count))
			phrase_list(&list, phrase_count(count, units[i][1]));
	return list;
}

static struct notice notice_of_end(const json_t *end, bool told)
{
	const json_t *error = json_object_get(end, "error");
	struct notice notice = { .tone = TONE_BAD };
	if (field_is(end, "reason", "error")) {
		notice.kind = phrase_join(
			phrase("the capture failed (%s)", phrase_field(error, "kind", "error")),
			": ", told ? NULL : phrase_field(error, "message", "no message given"));
	} else if (field_true(end, "unreadable")) {
		notice.kind = "a file could not be read";
	} else if (field_is(end, "reason", "truncated")) {
		notice.kind = "the capture is truncated: the results cover only its start";
	} else if (field_is(end, "reason", "reconnect")) {
		notice.kind = "the connection broke: the tap set out to reconnect";
		notice.tone = TONE_WARN;
	} else if (field_true(end, "interrupted")) {
		notice.kind = "a signal cut the input short";
		notice.tone = TONE_WARN;
	}
	return notice;
}

bool notice_of(const struct record *record, bool told, struct notice *notice)
{
	const json_t *json = record->json;
	*notice = (struct notice){ .tone = TONE_WARN };
	if (record->type == RECORD_END) {
		*notice = notice_of_end(json, told);
	} else if (record_is_damage(record)) {
		*notice = (struct notice){ "some input was damaged or unreadable, and is left out",
			                   phrase_field(json, "reason", NULL), TONE_BAD, true };
	} else if (record->type == RECORD_REJECTED) {
		notice->kind = with_reason(
			phrase_join("rejected", " ", phrase_field(json, "source", NULL)), json);
		notice->amount = phrase_named("seq", json, "seq");
		notice->floods = true;
	} else if (record->type == RECORD_DROP) {
		notice->kind = phrase("drop: %s messages were lost on the host",
		                      phrase_field(json, "source", "some"));
		notice->amount = dropped_amount(json);
		notice->floods = true;
	} else if (record->type == RECORD_SOURCE &&
	           (field_is(json, "state", "unavailable") || field_is(json, "state", "stalled"))) {
		notice->kind = with_reason(phrase("source %s %s", phrase_field(json, "source", "?"),
		                                  field_text(json, "state")),
		                           json);
	}
	return notice->kind != NULL;
}

const char *notice_text(const struct notice *notice)
{
	return phrase_join(notice->kind, "; ", notice->amount);
}

size_t notice_count(struct notice_counts *counts, const struct notice *notice)
{
	/* The last two places are for the rest, and for the end of a broken capture. */
	bool full = counts->count >= MAX_NOTICE_KINDS - (notice->tone == TONE_BAD ? 1u : 2u);
	const char *kind = notice->kind;
	size_t i = 0;
	while (i < counts->count && strcmp(counts->kinds[i].kind, kind) != 0)
		i++;
	if (i == counts->count && full) {
		kind = "trouble of other kinds";
		for (i = 0; i < counts->count && strcmp(counts->kinds[i].kind, kind) != 0;)
			i++;
	}
	if (i == counts->count) {
		counts->kinds[i].kind = xstrdup(kind);
		counts->kinds[i].tone = notice->tone;
		counts->count++;
	}
	return ++counts->kinds[i].count;
}

/* No clock of a host gives more; sums of such times stay finite. */
#define MAX_SECONDS 1e12

static struct activity *activity_new(void)
{
	struct activity *activity = xcalloc(1, sizeof *activity);
	activity->zero = activity->trace_zero = NAN;
	activity->time = activity->first = activity->last = NAN;
	return activity;
}

static double seconds_of(const json_t *record, const char *key)
{
	double seconds;
	return field_real(record, key, &seconds) && fabs(seconds) < MAX_SECONDS ? seconds : NAN;
}

static void set_time(struct activity *activity, double mono, double date, double trace)
{
	if (isnan(activity->zero))
		activity->zero = isnan(mono) ? date : date - mono;
	activity->time = isnan(mono) ? date - activity->zero : mono;
	/* A trace file has no host time. Its own clock serves, but never beside the host's. */
	if (isnan(activity->time) && (isnan(activity->last) || !isnan(activity->trace_zero))) {
		if (isnan(activity->trace_zero))
			activity->trace_zero = trace;
		activity->time = trace - activity->trace_zero;
	} else if (!isnan(activity->trace_zero)) {
		activity->time = NAN;
	}
	activity->last = fmax(activity->last, activity->time);
}

void activity_clock(struct activity *activity, const json_t *record)
{
	set_time(activity, seconds_of(record, "hostMono"), seconds_of(record, "hostTime"),
	         seconds_of(record, "traceSeconds"));
}

/* Instruments counts its times from the start of the run, and so do we. */
void activity_begin(struct activity *activity, const json_t *capture)
{
	if (!field_is(capture, "file", "instruments") &&
	    !field_is(capture, "file", "xctrace-export"))
		return;
	activity->trace_zero = activity->first = 0;
	activity->last = fmax(0, seconds_of(capture, "seconds"));
}

void activity_extend(struct activity *activity, const json_t *extent)
{
	if (isnan(activity->trace_zero))
		activity->last = fmax(activity->last, seconds_of(extent, "seconds"));
}

/* Returns series_count if there is none. */
static size_t find_series(const struct activity *activity, const struct metric_line *line)
{
	size_t i = 0;
	while (i < activity->series_count && activity->series[i]->track != line->track)
		i++;
	return i;
}

bool activity_fits(const struct activity *activity, const struct metric_line *line)
{
	return (activity->capture == NULL || activity->capture == line->capture) &&
	       find_series(activity, line) < MAX_SERIES;
}

static void note_result(struct activity *activity, json_t *record)
{
	/* The tap's own marks do not name the phone. */
	if (activity->origin == NULL || !json_object_get(activity->origin, "device")) {
		json_decref(activity->origin);
		activity->origin = json_incref(record);
	}
	activity->first = fmin(activity->first, activity->time);
}

/* From the narrowest scope to the widest. */
static int scope_rank(const struct series *series)
{
	return strcmp(series->scope, "process") == 0  ? 0
	       : strcmp(series->scope, "device") == 0 ? 1
	                                              : 2;
}

static int compare_headings(const struct series *a, const struct series *b)
{
	int order = scope_rank(a) - scope_rank(b);
	order = order ? order : strcmp(a->scope, b->scope);
	order = order ? order : strcmp(a->subject, b->subject);
	order = order ? order : (a->host_timed > 0) - (b->host_timed > 0);
	return order ? order : a->experimental - b->experimental;
}

static int compare_series(const void *a, const void *b)
{
	const struct series *left = *(struct series *const *)a, *right = *(struct series *const *)b;
	int order = compare_headings(left, right);
	return order ? order : (int)left->id - (int)right->id;
}

static void sort_series(struct activity *activity)
{
	qsort(activity->series, activity->series_count, sizeof(struct series *), compare_series);
}

struct series *activity_add_metric(struct activity *activity, const struct metric_line *line,
                                   json_t *origin)
{
	const struct measurement *reading = &line->measurement;
	size_t index = find_series(activity, line);
	if (index == activity->series_count) {
		activity->series[index] = series_new(line);
		activity->series[index]->id = (unsigned)activity->series_count++;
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
		sort_series(activity);
	return series;
}

struct happening activity_add_happening(struct activity *activity, const struct record *record,
                                        bool of_other_app)
{
	note_result(activity, record->json);
	/* Release 1.1 gave a hang or a frame, with no `app`, the host's time of its end. */
	bool at_end = isnan(activity->trace_zero) && !json_object_get(record->json, "app");
	double before = at_end ? fmax(seconds_of(record->json, "ms"), 0) / 1000 : 0;
	if (!at_end && !of_other_app)
		activity->last = fmax(activity->last,
		                      activity->time + seconds_of(record->json, "ms") / 1000);
	return timeline_add(of_other_app ? &activity->others : &activity->timeline, record,
	                    activity->time - before);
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

static void activity_free(struct activity *activity)
{
	free(activity->capture_id);
	json_decref(activity->origin);
	for (size_t i = 0; i < activity->series_count; i++)
		series_free(activity->series[i]);
	timeline_free(&activity->timeline);
	timeline_free(&activity->others);
	for (size_t i = 0; i < activity->trouble.count; i++)
		free(activity->trouble.kinds[i].kind);
	free(activity->state);
	free(activity);
}

static bool is_named(const struct activity *activity, const char *id)
{
	return activity->capture_id == NULL || strcmp(activity->capture_id, id) == 0;
}

static struct activity *find_or_open(struct captures *captures, const char *id)
{
	for (size_t i = 0; id && i < captures->count; i++) {
		if (is_named(captures->open[i], id)) {
			captures->interleaved = true;
			return captures->open[i];
		}
	}
	if (captures->count == MAX_OPEN_CAPTURES)
		captures_close(captures, captures->open[0]);
	return captures->open[captures->count++] = activity_new();
}

struct activity *captures_select(struct captures *captures, const json_t *record)
{
	const char *id = field_text(record, "captureId");
	if (captures->current == NULL || (id && !is_named(captures->current, id)))
		captures->current = find_or_open(captures, id);
	if (id && captures->current->capture_id == NULL)
		captures->current->capture_id = xstrdup(id);
	return captures->current;
}

void captures_close(struct captures *captures, struct activity *activity)
{
	struct recording recording;
	size_t kept = 0;
	timeline_close(&activity->timeline, activity->last);
	if (activity->capture)
		recording_open(&recording, &captures->metrics, activity->capture);
	for (size_t i = 0; i < activity->series_count; i++)
		series_settle(activity->series[i], &recording, activity->trace_zero);
	sort_series(activity);
	captures->over(captures->context, activity);
	if (activity->capture)
		recording_close(&recording);
	for (size_t i = 0; i < captures->count; i++)
		if (captures->open[i] != activity)
			captures->open[kept++] = captures->open[i];
	captures->count = kept;
	if (captures->current == activity)
		captures->current = NULL;
	activity_free(activity);
}

void captures_close_all(struct captures *captures)
{
	while (captures->count)
		captures_close(captures, captures->open[0]);
	captures->interleaved = false;
}
