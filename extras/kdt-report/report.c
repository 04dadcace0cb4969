#include "extras/kdt-report/report.h"

#include <math.h>
#include <unistd.h>

#include "common/ndjson/field.h"
#include "extras/kdt-report/stream/parts.h"
#include "extras/kdt-report/text/phrase.h"

#define CALL(self, step, ...) \
	((self)->report.format->step ? (self)->report.format->step(__VA_ARGS__) : (void)0)

/* How long a capture may give nothing to show before someone who watches gets a hint. */
#define PATIENCE_SECONDS 10

static void tell_missing_stages(const struct reporter *self, enum status status)
{
	for (enum source_id i = 0; i < SOURCE_COUNT; i++)
		if (self->wanted_stages >> i & 1)
			complain(
				status,
				"there are %s records but no results%s; pipe them through %s first",
				source_name(i), status == STATUS_DONE ? " so far" : "",
				source_reader(i));
}

static void on_sample(void *context, const struct record *record)
{
	/* The kdebug source has samples too, but they are no launches. */
	if (record->source != SOURCE_UNKNOWN && record->source != SOURCE_KDEBUG)
		((struct reporter *)context)->wanted_stages |= 1u << record->source;
}

static void on_event(void *context, const struct event_line *line, struct owner *owner)
{
	(void)owner;
	(void)line;
	((struct reporter *)context)->wanted_stages |= 1u << SOURCE_KDEBUG;
}

static void on_capture_over(void *context, struct activity *activity)
{
	struct reporter *self = context;
	self->report.activity = activity;
	CALL(self, capture_over, &self->report);
	self->report.activity = NULL;
}

/* Makes the record's capture the current one, and gives it the record's time. */
static struct activity *enter_capture(struct reporter *self, const json_t *record)
{
	struct activity *activity = captures_select(&self->captures, record);
	if (self->captures.interleaved && !field_text(record, "captureId"))
		activity->time = NAN;
	else
		activity_clock(activity, record);
	return self->report.activity = activity;
}

static bool is_unreadable(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	double number;
	return value && !json_is_null(value) && !value_real(value, &number);
}

static void on_metric(void *context, const struct record *record)
{
	struct reporter *self = context;
	struct metric_line line;
	self->has_results = self->results.has_metrics = true;
	if (metrics_add(&self->captures.metrics, record, self->filter.capture.record, false,
	                &line)) {
		self->unreadable++;
		return;
	}
	if (line.capture != self->metric_capture) {
		json_decref(self->metric_origin);
		self->metric_origin = record_build(record);
		self->metric_capture = line.capture;
	}
	if (field_text(self->metric_origin, "captureId") &&
	    repeats_check_metric(&self->repeats, &line))
		return;
	struct activity *activity = captures_select(&self->captures, self->metric_origin);
	if (!activity_fits(activity, &line)) {
		captures_close(&self->captures, activity);
		activity = captures_select(&self->captures, self->metric_origin);
	}
	self->report.activity = activity;
	struct series *series = activity_add_metric(activity, &line, self->metric_origin);
	CALL(self, metric, &self->report, record, series);
}

static void on_happening(void *context, const struct record *record)
{
	struct reporter *self = context;
	/* A signpost has no host time. It is shown with its launch, and by the metrics' scene. */
	if (record->type == RECORD_MARK && json_object_get(record->json, "from") &&
	    !json_is_number(json_object_get(record->json, "hostMono")))
		return;
	if (repeats_check(&self->repeats, record))
		return;
	struct happening happening =
		activity_add_happening(enter_capture(self, record->json), record);
	self->has_results |= record->type != RECORD_MARK;
	CALL(self, happening, &self->report, record, &happening);
}

static void on_result(void *context, const struct record *record)
{
	struct reporter *self = context;
	self->has_results = true;
	if (self->report.format->reads_results)
		results_add(&self->results, record);
	CALL(self, result, &self->report, record);
}

static void on_launch(void *context, const struct record *record)
{
	struct reporter *self = context;
	const json_t *quality = json_object_get(record->json, "sourceQuality");
	if (repeats_check(&self->repeats, record))
		return;
	bool unreadable = false;
	for (size_t i = 0; i < PART_COUNT; i++)
		unreadable |= is_unreadable(part_of(record->json, i), "ms");
	self->unreadable += unreadable;
	self->launches++;
	self->unmarked += json_number_value(json_object_get(quality, "unmarkedGapCount")) > 0;
	on_result(self, record);
}

static void on_stack_or_span(void *context, const struct record *record)
{
	struct reporter *self = context;
	self->has_stacks |= record->type == RECORD_STACK;
	if (!repeats_check(&self->repeats, record))
		on_result(self, record);
}

static void on_judged(void *context, const struct record *record)
{
	struct reporter *self = context;
	const json_t *judged = record->type == RECORD_SUMMARY
	                               ? json_object_get(record->json, "budget")
	                               : record->json;
	enum verdict verdict = verdict_of(judged);
	/* Only a trend that is too short has none. Any other that is unknown may be a failure. */
	bool too_short =
		record->type == RECORD_TREND && json_is_null(json_object_get(judged, "verdict"));
	if (verdict == VERDICT_UNKNOWN && !too_short)
		verdict = VERDICT_INCONCLUSIVE;
	if (json_is_object(judged))
		self->verdicts[verdict]++;
	on_result(self, record);
}

static void on_gate(void *context, const struct record *record)
{
	struct reporter *self = context;
	self->results.awaits_verdict = true;
	CALL(self, result, &self->report, record);
}

static void take_notice(struct reporter *self, json_t *record, const struct notice *notice)
{
	size_t count = notice_count(&enter_capture(self, record)->trouble, notice);
	self->has_trouble = true;
	CALL(self, notice, &self->report, record, notice, count);
}

/* The tap's own records carry the capture's clock on. A result's time may lie in the past. */
static void on_clocked(void *context, const struct record *record)
{
	struct reporter *self = context;
	if (record->type == RECORD_CAPTURE && self->captures.current &&
	    !(self->captures.current->capture_id && field_text(record->json, "captureId")))
		captures_close_all(&self->captures);
	enter_capture(self, record->json);
	if (record->type == RECORD_SAMPLE)
		on_sample(self, record);
}

static void on_extent(void *context, const struct record *record)
{
	activity_extend(enter_capture(context, record->json), record->json);
}

static void on_any(void *context, const struct record *record)
{
	struct reporter *self = context;
	struct notice notice;
	metrics_note(&self->captures.metrics, record, self->filter.capture.record, false);
	if (notice_of(record, self->report.beside_stderr, &notice))
		take_notice(self, record->json, &notice);
	/* An `end` does not say whose it is. */
	if (record->type == RECORD_END && !self->captures.interleaved)
		captures_close_all(&self->captures);
	CALL(self, tick, &self->report, false);
	phrase_release();
}

static void on_idle(void *context)
{
	struct reporter *self = context;
	const struct activity *activity = self->report.activity;
	if (!self->has_results && !self->hinted && activity && activity->last > PATIENCE_SECONDS) {
		self->hinted = true;
		if (isatty(STDERR_FILENO))
			tell_missing_stages(self, STATUS_DONE);
	}
	CALL(self, tick, &self->report, true);
	phrase_release();
}

void reporter_init(struct reporter *reporter)
{
	reporter->filter = (struct filter){
		.context = reporter,
		.on[RECORD_CAPTURE] = on_clocked,
		.on[RECORD_SOURCE] = on_clocked,
		.on[RECORD_TICK] = on_clocked,
		.on[RECORD_WINDOW] = on_clocked,
		.on[RECORD_SAMPLE] = on_clocked,
		.on[RECORD_END] = on_clocked,
		.on[RECORD_EXTENT] = on_extent,
		.on[RECORD_METRIC] = on_metric,
		.as_text[RECORD_METRIC] = true,
		.on[RECORD_LIFE] = on_happening,
		.on[RECORD_MARK] = on_happening,
		.on[RECORD_FRAME] = on_happening,
		.on[RECORD_HANG] = on_happening,
		.on[RECORD_LAUNCH] = on_launch,
		.on[RECORD_STACK] = on_stack_or_span,
		.on[RECORD_IMAGE] = on_result,
		.on[RECORD_SPAN] = on_stack_or_span,
		.on[RECORD_CHECK] = on_result,
		.on[RECORD_SERIES] = on_result,
		.on[RECORD_GATE] = on_gate,
		.on[RECORD_SUMMARY] = on_judged,
		.on[RECORD_COMPARISON] = on_judged,
		.on[RECORD_BUDGET] = on_judged,
		.on[RECORD_TREND] = on_judged,
		.on_any = on_any,
		.event = on_event,
		.idle = on_idle,
		.passing = PASS_NOTHING,
		.last = true,
	};
}

void reporter_begin(struct reporter *reporter)
{
	reporter->captures.context = reporter;
	reporter->captures.over = on_capture_over;
	results_init(&reporter->results);
	reporter->report.results = &reporter->results;
	CALL(reporter, begin, &reporter->report);
}

/* What only the whole input shows. A report is read long after stderr is gone. */
static void warn(struct reporter *self, const char *text)
{
	json_t *record = json_pack("{ss}", "type", "warning");
	take_notice(self, record, &(struct notice){ text, .tone = TONE_WARN });
	json_decref(record);
}

static bool lacks_verdict(const struct reporter *self)
{
	size_t count = 0;
	for (size_t i = 0; i < COUNT_OF(self->verdicts); i++)
		count += self->verdicts[i];
	return self->results.awaits_verdict && count == 0;
}

void reporter_end(struct reporter *self)
{
	if (self->repeats.count)
		warn(self, phrase("%s had been read before, and counted once",
		                  phrase_count((double)self->repeats.count, "record")));
	if (self->unreadable)
		warn(self, phrase("%s had a value that is no number, which is left out",
		                  phrase_count((double)self->unreadable, "record")));
	if (2 * self->unmarked > self->launches)
		warn(self,
		     phrase("most launches (%zu of %zu) have unmarked gaps: if this phone's "
		            "switches do not chain, kdt-decode --no-continuity turns the check off",
		            self->unmarked, self->launches));
	if (lacks_verdict(self))
		warn(self,
		     "the verdict never came: kdt-stats was asked for none, or was cut short");
	captures_close_all(&self->captures);
	results_settle(&self->results);
	CALL(self, end, &self->report);
	phrase_release();
	results_free(&self->results);
	metrics_free(&self->captures.metrics);
	json_decref(self->metric_origin);
	repeats_free(&self->repeats);
	if (self->report.format->stacks_only && !self->has_stacks)
		complain(STATUS_INPUT,
		         "--format %s needs stack records; pipe a capture made with "
		         "--preset profile through %s first",
		         self->report.format->name, record_writer(RECORD_STACK));
	else if (!self->has_results)
		/* With trouble on show, the filter may be there, and have had nothing good to pass
		 * on. */
		tell_missing_stages(self, self->has_trouble ? STATUS_DONE : STATUS_INPUT);
	if (!self->has_results && !self->wanted_stages && !self->has_trouble &&
	    !self->report.format->stacks_only)
		complain(STATUS_DONE,
		         "the input has no launch, metric, stack, span or other result");
}

enum status reporter_verdict(const struct reporter *reporter)
{
	const size_t *verdicts = reporter->verdicts;
	if (verdicts[VERDICT_REGRESSION])
		return STATUS_NO;
	/* A pass holds only for the whole of the input. */
	bool partial = verdicts[VERDICT_PASS] && reporter->filter.outcome.stopped;
	return verdicts[VERDICT_INCONCLUSIVE] || lacks_verdict(reporter) || partial ? STATUS_UNSURE
	                                                                            : STATUS_DONE;
}
