/* Takes the records, and hands each to the format of every output that may have it. */
#include <unistd.h>

#include "common/engine/repeats.h"
#include "extras/kdt-report/format/format.h"

enum {
	PATIENCE_SECONDS = 10, /* with nothing to show, before someone who watches gets a hint */
	MAX_OPEN_CAPTURES = 16,
	NAME_BYTES = 16, /* of a process: the kernel may cut the rest */
};

struct dispatcher {
	struct report *outputs; /* stdout, and then the files of --report */
	size_t output_count;
	struct filter filter;
	struct results results;
	struct metrics metrics;
	struct repeats repeats;
	struct map facts; /* a set: what is known of each capture's own apps */

	struct step_input at;
	bool repeated; /* the record at hand was read before */
	bool hidden;   /* it is of another app, so no posted format gets it */

	struct activity *open[MAX_OPEN_CAPTURES], *current; /* the oldest first */
	size_t open_count;
	bool interleaved; /* so a record that names no capture may be of any */
	const struct metric_capture *metric_capture; /* of the last metric */
	json_t *metric_origin; /* the first of its records in a row, for their stamp */

	struct verdict_tally verdicts;
	size_t launches, unmarked, repeat_count;
	size_t unreadable;      /* results with a value that is neither a number nor null */
	unsigned wanted_stages; /* a bit for each source whose records have come */
	bool collects;          /* some format is drawn from `results` */
	bool has_results, has_stacks, has_trouble, hinted;
};

static void take_step(struct dispatcher *self, enum step step)
{
	array_foreach(struct report, report, self->outputs, self->output_count) {
		if (report->format->on[step] == NULL || (self->hidden && report->format->posted))
			continue;
		out_divert(report->file);
		report->format->on[step](report);
		out_divert(NULL);
	}
}

static void close_capture(struct dispatcher *self, struct activity *activity)
{
	size_t kept = 0;
	activity_settle(activity, &self->metrics);
	self->at.activity = activity;
	take_step(self, STEP_CAPTURE_OVER);
	self->at.activity = NULL;
	for (size_t i = 0; i < self->open_count; i++)
		if (self->open[i] != activity)
			self->open[kept++] = self->open[i];
	self->open_count = kept;
	if (self->current == activity)
		self->current = NULL;
	activity_free(activity);
}

static void close_captures(struct dispatcher *self)
{
	while (self->open_count)
		close_capture(self, self->open[0]);
	self->interleaved = false;
}

static bool may_be_named(const struct activity *activity, const char *id)
{
	return activity->capture_id == NULL || strcmp(activity->capture_id, id) == 0;
}

/* The activity of the record's capture; the current one if it names none. */
static struct activity *select_capture(struct dispatcher *self, const json_t *record)
{
	const char *id = field_text(record, "captureId");
	if (self->current && id && !may_be_named(self->current, id))
		self->current = NULL;
	for (size_t i = 0; id && self->current == NULL && i < self->open_count; i++) {
		if (may_be_named(self->open[i], id)) {
			self->current = self->open[i];
			self->interleaved = true;
		}
	}
	if (self->current == NULL && self->open_count == MAX_OPEN_CAPTURES)
		close_capture(self, self->open[0]);
	if (self->current == NULL)
		self->current = self->open[self->open_count++] = activity_new();
	if (id && self->current->capture_id == NULL)
		self->current->capture_id = xstrdup(id);
	return self->at.activity = self->current;
}

static struct activity *enter_capture(struct dispatcher *self, const struct record *record)
{
	struct activity *activity = select_capture(self, record->json);
	activity_note(activity, record,
	              self->interleaved && !field_text(record->json, "captureId"));
	self->at.record = record;
	return activity;
}

enum fact {
	HAS_APPS,
	HAS_NAMES,
	OWN_APP,
	OWN_NAME,
	OWN_PID,
	OTHER_NAME, /* of a process that launched, in any capture */
};

/* The key in `facts` that says so of the record's capture, with the record's app, name or pid. */
static uint64_t fact_key(const struct dispatcher *self, enum fact fact, const json_t *record)
{
	const json_t *stamp =
		json_object_get(record, "captureId") ? record : self->filter.capture.record;
	uint64_t capture = fact == OTHER_NAME ? 0 : fingerprint_field(stamp, "captureId"),
		 value = 0;
	if (fact == OWN_APP || fact == OWN_PID) {
		value = fingerprint_field(record, fact == OWN_APP ? "app" : "pid");
	} else if (fact == OWN_NAME || fact == OTHER_NAME) {
		const char *process = field_text(record, "process");
		value = fingerprint_text(process, strnlen(process, NAME_BYTES));
	}
	return fingerprint_join(fingerprint_join(capture, fact), value);
}

static void learn(struct dispatcher *self, enum fact fact, const json_t *record)
{
	fingerprint_add(&self->facts, fact_key(self, fact, record));
}

static bool knows(const struct dispatcher *self, enum fact fact, const json_t *record)
{
	return map_get(&self->facts, fact_key(self, fact, record)) != NULL;
}

/* Takes a `target`, a `window` or a `launch`: these name the apps that a capture was asked for. */
static void note_apps(struct dispatcher *self, const struct record *record)
{
	const json_t *json = record->json;
	bool has_app = field_text(json, "app") != NULL;
	if (has_app || (record->type == RECORD_LAUNCH && launch_is_bystander(json)))
		learn(self, HAS_APPS, json);
	if ((has_app || record->type == RECORD_WINDOW) && !isnan(field_number(json, "pid")))
		learn(self, OWN_PID, json);
	if (has_app)
		learn(self, OWN_APP, json);
	if (has_app && field_text(json, "process")) {
		learn(self, HAS_NAMES, json);
		learn(self, OWN_NAME, json);
	}
}

/* Whether its capture has apps, and it is a result about a process that is not known to be one. */
static bool is_of_other_app(const struct dispatcher *self, const struct record *record)
{
	const json_t *json = record->json;
	bool has_app = field_text(json, "app") != NULL,
	     has_name = field_text(json, "process") != NULL;
	/* A summary may be of many captures. One that carries a verdict is never left out. */
	if (record->type == RECORD_SUMMARY)
		return has_name && !has_app && !json_object_get(json, "budget") &&
		       (field_true(json, "bystander") || knows(self, OTHER_NAME, json));
	if (field_true(json, "bystander") && record->type != RECORD_FRAME)
		return true;
	if (record->type == RECORD_MARK || record->type == RECORD_FRAME ||
	    !knows(self, HAS_APPS, json))
		return false;
	if (has_app)
		return !knows(self, OWN_APP, json);
	/* A pid may pass to a stranger, so it decides only where a name cannot. */
	return !knows(self, has_name && knows(self, HAS_NAMES, json) ? OWN_NAME : OWN_PID, json);
}

/* False of a result that was read before. Finds out whether it is another app's. */
static bool admit(struct dispatcher *self, const struct record *record)
{
	enum record_type type = record->type;
	self->repeated = type != RECORD_SUMMARY && repeats_check(&self->repeats, record);
	self->hidden = !self->outputs->all && is_of_other_app(self, record);
	if (!self->hidden)
		return !self->repeated;
	if (type == RECORD_LAUNCH && field_text(record->json, "process"))
		learn(self, OTHER_NAME, record->json);
	self->results.hidden += !self->repeated && (type == RECORD_LAUNCH || type == RECORD_HANG);
	self->results.hides_stacks |= type == RECORD_STACK;
	return !self->repeated;
}

static void on_metric(void *context, const struct record *record)
{
	struct dispatcher *self = context;
	struct metric_line line;
	self->has_results = self->results.has_metrics = true;
	if (metrics_add(&self->metrics, record, self->filter.capture.record, false, &line)) {
		self->unreadable++;
		return;
	}
	if (line.capture != self->metric_capture) {
		json_decref(self->metric_origin);
		self->metric_origin = record_build(record);
		self->metric_capture = line.capture;
		phrase_note_phone(self->metric_origin);
	}
	json_t *origin = self->metric_origin;
	self->repeated =
		field_text(origin, "captureId") && repeats_check_metric(&self->repeats, &line);
	if (self->repeated)
		return;
	while (!(self->at.series =
	                 activity_add_metric(select_capture(self, origin), &line, origin)))
		close_capture(self, self->current);
	self->at.record = record;
	take_step(self, STEP_METRIC);
}

static void on_timeline(void *context, const struct record *record)
{
	struct dispatcher *self = context;
	/* A signpost has no host time. It is shown with its launch, and by the metrics' scene. */
	bool is_signpost = record->type == RECORD_MARK && json_object_get(record->json, "from") &&
	                   isnan(field_number(record->json, "hostMono"));
	if (is_signpost || !admit(self, record))
		return;
	self->at.line = activity_add_event(enter_capture(self, record), record, self->hidden);
	self->has_results |= record->type != RECORD_MARK;
	take_step(self, STEP_EVENT);
}

static void on_result(void *context, const struct record *record)
{
	struct dispatcher *self = context;
	verdict_tally_note(&self->verdicts, record);
	self->results.awaits_verdict |= record->type == RECORD_GATE;
	self->has_results |= record->type != RECORD_GATE;
	phrase_note_phone(record->json);
	if (self->collects && !self->hidden)
		results_add(&self->results, record);
	self->at.record = record;
	take_step(self, STEP_RESULT);
}

static void on_result_of_process(void *context, const struct record *record)
{
	struct dispatcher *self = context;
	self->has_stacks |= record->type == RECORD_STACK;
	if (admit(self, record))
		on_result(self, record);
}

static void on_launch(void *context, const struct record *record)
{
	struct dispatcher *self = context;
	const json_t *quality = json_object_get(record->json, "sourceQuality");
	bool unreadable = false;
	note_apps(self, record);
	if (!admit(self, record))
		return;
	for (size_t i = 0; i < PART_COUNT; i++) {
		const json_t *ms = json_object_get(part_of(record->json, i), "ms");
		unreadable |= ms && !json_is_null(ms) && !json_is_number(ms);
	}
	self->unreadable += unreadable;
	self->launches++;
	self->unmarked += field_number(quality, "unmarkedGapCount") > 0;
	on_result(self, record);
}

/* The tap's own records carry the capture's clock on. A result's time may lie in the past. */
static void on_clocked(void *context, const struct record *record)
{
	struct dispatcher *self = context;
	enum record_type type = record->type;
	if (type == RECORD_CAPTURE && self->current &&
	    !(self->current->capture_id && field_text(record->json, "captureId")))
		close_captures(self);
	enter_capture(self, record);
	phrase_note_phone(record->json);
	if (type == RECORD_TARGET || type == RECORD_WINDOW)
		note_apps(self, record);
	/* The kdebug source has samples too, but they are no launches. */
	if (type == RECORD_SAMPLE && record->source != SOURCE_UNKNOWN &&
	    record->source != SOURCE_KDEBUG)
		self->wanted_stages |= 1u << record->source;
}

static void take_notice(struct dispatcher *self, const struct record *record, struct notice notice)
{
	struct activity *activity = enter_capture(self, record);
	bool is_stamped = json_object_get(record->json, "captureId") != NULL;
	/* A night that failed has no result to name its phone. */
	if (activity->origin == NULL && record->type == RECORD_END)
		activity->origin =
			json_incref(is_stamped ? record->json : self->filter.capture.record);
	activity_add_notice(activity, &notice);
	self->has_trouble = true;
	self->at.notice = notice;
	take_step(self, STEP_NOTICE);
}

static void on_any(void *context, const struct record *record)
{
	struct dispatcher *self = context;
	metrics_note(&self->metrics, record, self->filter.capture.record, false);
	if (!self->repeated && !self->hidden)
		inventory_add(&self->results.inventory, record);
	self->hidden = false;
	self->at.record = record;
	if (!self->repeated)
		take_step(self, STEP_RECORD);
	self->repeat_count += self->repeated;
	self->repeated = false;
	struct notice notice =
		notice_of(record, self->outputs->beside_stderr && self->output_count == 1);
	if (notice.kind)
		take_notice(self, record, notice);
	/* An `end` does not say whose it is. */
	if (record->type == RECORD_END && !self->interleaved)
		close_captures(self);
	take_step(self, STEP_TICK);
	phrase_release();
}

static void on_event(void *context, const struct event_line *line, struct owner *owner)
{
	struct dispatcher *self = context;
	(void)owner;
	self->wanted_stages |= 1u << SOURCE_KDEBUG;
	inventory_add_event(&self->results.inventory, line->event.ticks);
}

static void on_finish(void *context)
{
	struct dispatcher *self = context;
	inventory_close(&self->results.inventory, &self->filter.capture);
}

static void tell_missing_stages(const struct dispatcher *self, enum status status)
{
	for (enum source_id i = 0; i < SOURCE_COUNT; i++)
		if (self->wanted_stages >> i & 1)
			complain(
				status,
				"there are %s records but no results%s; pipe them through %s first",
				source_name(i), status == STATUS_DONE ? " so far" : "",
				source_reader(i));
}

static void on_idle(void *context)
{
	struct dispatcher *self = context;
	const struct activity *activity = self->at.activity;
	if (!self->has_results && !self->hinted && activity && activity->last > PATIENCE_SECONDS) {
		self->hinted = true;
		if (isatty(STDERR_FILENO))
			tell_missing_stages(self, STATUS_DONE);
	}
	take_step(self, STEP_IDLE);
	phrase_release();
}

/* NULL if every verdict that was announced has come. */
static const char *lost_verdict(const struct dispatcher *self)
{
	size_t count = 0;
	for (size_t i = 0; i < COUNT_OF(self->verdicts.counts); i++)
		count += self->verdicts.counts[i];
	if (self->results.awaits_verdict && count == 0)
		return "the verdict never came: kdt-stats was asked for none, or was cut short";
	if (verdict_tally_lost(&self->verdicts))
		return "one of the verdicts of kdt-stats is missing from the input";
	return NULL;
}

/* Why the verdicts that came may not be the whole of it; or NULL. */
static const char *doubt_of(const struct dispatcher *self)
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

static void warn(struct dispatcher *self, const char *text)
{
	json_auto_t *json = json_pack("{ss}", "type", "warning");
	take_notice(self, &(struct record){ .json = json },
	            (struct notice){ text, .tone = TONE_WARN });
	self->at.record = NULL;
}

/* What only the whole input shows. A report is read long after stderr is gone. */
static void warn_of_input(struct dispatcher *self)
{
	if (self->repeat_count)
		warn(self, phrase("%s had been read before, and counted once",
		                  phrase_count((double)self->repeat_count, "record")));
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

static void explain_emptiness(const struct dispatcher *self)
{
	const struct report *first = self->outputs;
	if (first->format->stacks_only && !self->has_stacks)
		complain(STATUS_INPUT,
		         "--format %s needs stack records; pipe a capture made with "
		         "--preset profile through kdt-stacks first",
		         first->format->name);
	else if (self->has_results || self->results.described)
		return;
	/* With trouble on show, the filter may be there, and have had nothing good to pass on. */
	else if (self->wanted_stages && !first->optional)
		tell_missing_stages(self, self->has_trouble ? STATUS_DONE : STATUS_INPUT);
	else if (!self->has_trouble)
		complain(STATUS_DONE,
		         "the input has no launch, metric, stack, span or other result");
}

static void finish(struct dispatcher *self, bool gates)
{
	struct results *results = &self->results;
	const struct inventory *inventory = &results->inventory;
	results->doubt = doubt_of(self);
	results->described = self->outputs->optional &&
	                     (inventory->files || (inventory->taps && !self->has_results));
	warn_of_input(self);
	close_captures(self);
	results_settle(results);
	/* Before anything is written, since a reader may stop at the first line. */
	if (gates) {
		status_raise(verdict_tally_status(&self->verdicts));
		status_raise(results->doubt ? STATUS_UNSURE : STATUS_DONE);
	}
	take_step(self, STEP_END);
	array_foreach(struct report, report, self->outputs, self->output_count)
		free(report->state);
	explain_emptiness(self);
	phrase_release();
	results_free(results);
	metrics_free(&self->metrics);
	repeats_free(&self->repeats);
	map_clear(&self->facts, NULL);
	json_decref(self->metric_origin);
}

void dispatch(struct report *outputs, size_t output_count, bool gates, int count,
              char *const inputs[])
{
	struct dispatcher self = { outputs, output_count, .results.awaits_verdict = gates };
	self.filter = (struct filter){
		.context = &self,
		.on[RECORD_CAPTURE] = on_clocked,
		.on[RECORD_SOURCE] = on_clocked,
		.on[RECORD_TARGET] = on_clocked,
		.on[RECORD_TICK] = on_clocked,
		.on[RECORD_WINDOW] = on_clocked,
		.on[RECORD_SAMPLE] = on_clocked,
		.on[RECORD_END] = on_clocked,
		.on[RECORD_EXTENT] = on_clocked,
		.on[RECORD_METRIC] = on_metric,
		.as_text[RECORD_METRIC] = true,
		.on[RECORD_LIFE] = on_timeline,
		.on[RECORD_MARK] = on_timeline,
		.on[RECORD_FRAME] = on_timeline,
		.on[RECORD_HANG] = on_timeline,
		.on[RECORD_HITCH] = on_timeline,
		.on[RECORD_LAUNCH] = on_launch,
		.on[RECORD_STACK] = on_result_of_process,
		.on[RECORD_SPAN] = on_result_of_process,
		.on[RECORD_SUMMARY] = on_result_of_process,
		.on[RECORD_IMAGE] = on_result,
		.on[RECORD_CHECK] = on_result,
		.on[RECORD_APP] = on_result,
		.on[RECORD_DEVICE] = on_result,
		.on[RECORD_SERIES] = on_result,
		.on[RECORD_GATE] = on_result,
		.on[RECORD_COMPARISON] = on_result,
		.on[RECORD_BUDGET] = on_result,
		.on[RECORD_TREND] = on_result,
		.on_any = on_any,
		.event = on_event,
		.finish = on_finish,
		.idle = on_idle,
		.passing = PASS_NOTHING,
		.last = true,
		.optional = outputs->optional,
	};
	results_init(&self.results);
	array_foreach(struct report, report, outputs, output_count) {
		report->state = xcalloc(1, report->format->state_size + 1);
		report->results = &self.results;
		report->at = &self.at;
		self.collects |= report->format->posted;
	}
	take_step(&self, STEP_BEGIN);
	filter_run(&self.filter, count, inputs);
	finish(&self, gates);
}
