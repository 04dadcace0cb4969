#include "extras/kdt-report/report.h"

#include <math.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/model/parts.h"
#include "extras/kdt-report/text/phrase.h"

/* Takes a step in every format that has it. The arguments may name `report`. */
#define CALL(self, step, ...) \
	do { \
		for (struct report *report = NULL; (report = next_output(self, report)) != NULL;) \
			if (report->format->step) \
				report->format->step(__VA_ARGS__); \
	} while (0)

/* How long a capture may give nothing to show before someone who watches gets a hint. */
#define PATIENCE_SECONDS 10

/* Directs what is written to the next output that may have the record at hand. */
static struct report *next_output(struct reporter *self, struct report *report)
{
	struct report *end = self->outputs + self->output_count;
	for (report = report ? report + 1 : self->outputs; report < end; report++) {
		if (self->hidden && report->format->posted)
			continue;
		report->activity = self->activity;
		out_divert(report->file);
		return report;
	}
	out_divert(NULL);
	return NULL;
}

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
	struct reporter *self = context;
	(void)owner;
	self->wanted_stages |= 1u << SOURCE_KDEBUG;
	inventory_add_event(&self->results.inventory, line->event.ticks);
}

static void on_finish(void *context)
{
	struct reporter *self = context;
	inventory_close(&self->results.inventory, &self->filter.capture);
}

/* False of a result that was read before. Finds out whether it is another app's. */
static bool admit(struct reporter *self, const struct record *record)
{
	const json_t *open = self->filter.capture.record;
	apps_note(&self->apps, record, open);
	self->repeated = repeats_check(&self->repeats, record);
	self->hidden = !self->outputs->all && apps_exclude(&self->apps, record, open);
	self->results.hidden += self->hidden && !self->repeated &&
	                        (record->type == RECORD_LAUNCH || record->type == RECORD_HANG);
	self->results.hides_stacks |= self->hidden && record->type == RECORD_STACK;
	return !self->repeated;
}

static void on_capture_over(void *context, struct activity *activity)
{
	struct reporter *self = context;
	self->activity = activity;
	CALL(self, capture_over, report);
	self->activity = NULL;
}

/* Makes the record's capture the current one, and gives it the record's time. */
static struct activity *enter_capture(struct reporter *self, const json_t *record)
{
	struct activity *activity = captures_select(&self->captures, record);
	if (self->captures.interleaved && !field_text(record, "captureId"))
		activity->time = NAN;
	else
		activity_clock(activity, record);
	return self->activity = activity;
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
		phrase_note_phone(self->metric_origin);
	}
	self->repeated = field_text(self->metric_origin, "captureId") &&
	                 repeats_check_metric(&self->repeats, &line);
	if (self->repeated)
		return;
	struct activity *activity = captures_select(&self->captures, self->metric_origin);
	if (!activity_fits(activity, &line)) {
		captures_close(&self->captures, activity);
		activity = captures_select(&self->captures, self->metric_origin);
	}
	self->activity = activity;
	struct series *series = activity_add_metric(activity, &line, self->metric_origin);
	CALL(self, metric, report, record, series);
}

static void on_happening(void *context, const struct record *record)
{
	struct reporter *self = context;
	/* A signpost has no host time. It is shown with its launch, and by the metrics' scene. */
	if (record->type == RECORD_MARK && json_object_get(record->json, "from") &&
	    !json_is_number(json_object_get(record->json, "hostMono")))
		return;
	if (!admit(self, record))
		return;
	struct activity *activity = enter_capture(self, record->json);
	struct happening happening = activity_add_happening(activity, record, self->hidden);
	self->has_results |= record->type != RECORD_MARK;
	CALL(self, happening, report, record, &happening);
}

static void on_result(void *context, const struct record *record)
{
	struct reporter *self = context;
	self->has_results = true;
	phrase_note_phone(record->json);
	if (self->collects && !self->hidden)
		results_add(&self->results, record);
	CALL(self, result, report, record);
}

static void on_launch(void *context, const struct record *record)
{
	struct reporter *self = context;
	const json_t *quality = json_object_get(record->json, "sourceQuality");
	if (!admit(self, record))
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
	if (admit(self, record))
		on_result(self, record);
}

static void on_judged(void *context, const struct record *record)
{
	struct reporter *self = context;
	verdict_tally_note(&self->verdicts, record);
	self->hidden = !self->outputs->all && apps_exclude(&self->apps, record, NULL);
	on_result(self, record);
}

static void on_gate(void *context, const struct record *record)
{
	struct reporter *self = context;
	verdict_tally_note(&self->verdicts, record);
	self->results.awaits_verdict = self->results.profile.gated = true;
	CALL(self, result, report, record);
}

static void take_notice(struct reporter *self, json_t *record, const struct notice *notice)
{
	struct activity *activity = enter_capture(self, record);
	size_t count = notice_count(&activity->trouble, notice);
	/* A night that failed has no result to name its phone. */
	if (activity->origin == NULL && record_type_of(record) == RECORD_END)
		activity->origin = json_incref(json_object_get(record, "captureId")
		                                       ? record
		                                       : self->filter.capture.record);
	self->has_trouble = true;
	CALL(self, notice, report, record, notice, count);
}

/* The tap's own records carry the capture's clock on. A result's time may lie in the past. */
static void on_clocked(void *context, const struct record *record)
{
	struct reporter *self = context;
	if (record->type == RECORD_CAPTURE && self->captures.current &&
	    !(self->captures.current->capture_id && field_text(record->json, "captureId")))
		captures_close_all(&self->captures);
	struct activity *activity = enter_capture(self, record->json);
	if (record->type == RECORD_CAPTURE)
		activity_begin(activity, record->json);
	apps_note(&self->apps, record, self->filter.capture.record);
	phrase_note_phone(record->json);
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
	if (!self->repeated && !self->hidden)
		inventory_add(&self->results.inventory, record);
	self->hidden = false;
	if (!self->repeated)
		CALL(self, record, report, record);
	self->repeated = false;
	if (notice_of(record, self->outputs->beside_stderr && self->output_count == 1, &notice))
		take_notice(self, record->json, &notice);
	/* An `end` does not say whose it is. */
	if (record->type == RECORD_END && !self->captures.interleaved)
		captures_close_all(&self->captures);
	CALL(self, tick, report, false);
	phrase_release();
}

static void on_idle(void *context)
{
	struct reporter *self = context;
	const struct activity *activity = self->activity;
	if (!self->has_results && !self->hinted && activity && activity->last > PATIENCE_SECONDS) {
		self->hinted = true;
		if (isatty(STDERR_FILENO))
			tell_missing_stages(self, STATUS_DONE);
	}
	CALL(self, tick, report, true);
	phrase_release();
}

void reporter_init(struct reporter *reporter)
{
	reporter->filter = (struct filter){
		.context = reporter,
		.on[RECORD_CAPTURE] = on_clocked,
		.on[RECORD_SOURCE] = on_clocked,
		.on[RECORD_TARGET] = on_clocked,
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
		.on[RECORD_HITCH] = on_happening,
		.on[RECORD_LAUNCH] = on_launch,
		.on[RECORD_STACK] = on_stack_or_span,
		.on[RECORD_IMAGE] = on_result,
		.on[RECORD_SPAN] = on_stack_or_span,
		.on[RECORD_CHECK] = on_result,
		.on[RECORD_APP] = on_result,
		.on[RECORD_DEVICE] = on_result,
		.on[RECORD_SERIES] = on_result,
		.on[RECORD_GATE] = on_gate,
		.on[RECORD_SUMMARY] = on_judged,
		.on[RECORD_COMPARISON] = on_judged,
		.on[RECORD_BUDGET] = on_judged,
		.on[RECORD_TREND] = on_judged,
		.on_any = on_any,
		.event = on_event,
		.finish = on_finish,
		.idle = on_idle,
		.passing = PASS_NOTHING,
		.last = true,
	};
}

void reporter_begin(struct reporter *self)
{
	self->captures.context = self;
	self->captures.over = on_capture_over;
	results_init(&self->results);
	self->results.awaits_verdict = self->gates;
	for (size_t i = 0; i < self->output_count; i++) {
		self->outputs[i].results = &self->results;
		self->collects |= self->outputs[i].format->posted;
		if (self->outputs[i].path)
			output_open(&self->outputs[i]);
	}
	CALL(self, begin, report);
}

/* What only the whole input shows. A report is read long after stderr is gone. */
static void warn(struct reporter *self, const char *text)
{
	json_t *record = json_pack("{ss}", "type", "warning");
	take_notice(self, record, &(struct notice){ text, .tone = TONE_WARN });
	json_decref(record);
}

/* NULL if every verdict that was announced has come. */
static const char *lost_verdict(const struct reporter *self)
{
	size_t count = 0;
	for (size_t i = 0; i < COUNT_OF(self->verdicts.counts); i++)
		count += self->verdicts.counts[i];
	if (self->results.awaits_verdict && count == 0)
		return "the verdict never came: kdt-stats was asked for none, or was cut short";
	return verdict_tally_lost(&self->verdicts)
	               ? "one of the verdicts of kdt-stats is missing from the input"
	               : NULL;
}

/* Why the verdicts that came may not be the whole of it; or NULL. */
static const char *doubt_of(const struct reporter *self)
{
	const struct outcome *outcome = &self->filter.outcome;
	if (lost_verdict(self) || verdict_tally_status(&self->verdicts) != STATUS_DONE)
		return lost_verdict(self);
	if (outcome->stopped && self->verdicts.counts[VERDICT_PASS])
		return verdict_reason_words(VERDICT_REASON_INTERRUPTED);
	if (outcome->damaged)
		return verdict_reason_words(VERDICT_REASON_DAMAGED_INPUT);
	return outcome->broken ? verdict_reason_words(VERDICT_REASON_BROKEN_CAPTURE) : NULL;
}

static void warn_of_input(struct reporter *self)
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
		            "switches do not chain, --no-continuity turns kdt-decode's check off",
		            self->unmarked, self->launches));
	if (lost_verdict(self))
		warn(self, lost_verdict(self));
}

static void explain_emptiness(const struct reporter *self)
{
	const struct report *first = self->outputs;
	if (first->format->stacks_only && !self->has_stacks)
		complain(STATUS_INPUT,
		         "--format %s needs stack records; pipe a capture made with "
		         "--preset profile through %s first",
		         first->format->name, record_writer(RECORD_STACK));
	else if (self->has_results || self->results.described)
		return;
	/* With trouble on show, the filter may be there, and have had nothing good to pass on. */
	else if (self->wanted_stages && !first->optional)
		tell_missing_stages(self, self->has_trouble ? STATUS_DONE : STATUS_INPUT);
	else if (!self->has_trouble)
		complain(STATUS_DONE,
		         "the input has no launch, metric, stack, span or other result");
}

void reporter_end(struct reporter *self)
{
	struct results *results = &self->results;
	const struct inventory *inventory = &results->inventory;
	results->doubt = doubt_of(self);
	results->described = self->outputs->optional &&
	                     (inventory->files || (inventory->taps && !self->has_results));
	warn_of_input(self);
	captures_close_all(&self->captures);
	results_settle(results);
	/* Before anything is written, since a reader may stop at the first line. */
	if (self->gates) {
		status_raise(verdict_tally_status(&self->verdicts));
		status_raise(results->doubt ? STATUS_UNSURE : STATUS_DONE);
	}
	CALL(self, end, report);
	for (size_t i = 1; i < self->output_count; i++)
		output_close(&self->outputs[i]);
	explain_emptiness(self);
	phrase_release();
	results_free(results);
	metrics_free(&self->captures.metrics);
	json_decref(self->metric_origin);
	repeats_free(&self->repeats);
	apps_free(&self->apps);
}
