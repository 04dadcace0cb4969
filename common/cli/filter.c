#include "common/cli/filter.h"

#include <getopt.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/base/stop.h"

int filter_option(struct filter *filter, const struct cli *cli, int argc, char *argv[])
{
	for (;;) {
		int key = cli_next(cli, argc, argv);
		if (key == 'p') {
			filter->passing = PASS_ALL;
		} else if (key == FILTER_KEY_HOLD) {
			filter->attribution.hold_seconds = cli_real(0, 1e9);
			filter->hold_given = true;
		} else if (key == FILTER_KEY_PROGRESS) {
			filter->shows_progress = true;
		} else if (key == FILTER_KEY_OPTIONAL) {
			filter->optional = true;
		} else if (key != FILTER_KEY_TIMEBASE) {
			return key;
		} else if (!capture_fix_timebase(&filter->capture, optarg)) {
			cli_wrong("--timebase %s: give nanoseconds per tick as N/D, such as 125/3",
			          optarg);
		}
	}
}

static void take_owned_event(void *filter, const struct event_line *line, struct owner *owner)
{
	struct filter *self = filter;
	self->stage.has_decoded = true;
	if (self->passing == PASS_ALL)
		out_join(line->text, line->size, "\n", 1);
	if (self->event)
		self->event(self->context, line, owner);
}

static void take_event(void *filter, const struct event_line *line)
{
	take_owned_event(filter, line, NULL);
}

static void finish(struct filter *self)
{
	if (self->finish)
		self->finish(self->context);
}

/* The `capture` record goes no further, so an `end` must say whose it is. */
static void pass_trouble(const struct record *record, const json_t *open)
{
	if (record->type != RECORD_END || open == NULL ||
	    json_object_get(record->json, "captureId")) {
		record_pass(record);
		return;
	}
	json_t *end = json_copy(record->json);
	json_object_set(end, "captureId", json_object_get(open, "captureId"));
	record_emit(end);
}

static void take_record(void *filter, const struct record *record)
{
	struct filter *self = filter;
	if (record->type == RECORD_CAPTURE)
		finish(self);
	bool was_open = !self->capture.ended;
	capture_note(&self->capture, record);
	const json_t *open = was_open ? self->capture.record : NULL;
	if (record->type == RECORD_END && self->before_end)
		self->before_end(self->context, record);
	if (record->type == RECORD_END)
		finish(self);
	bool is_trouble = trouble_note(&self->trouble, record, open);
	self->outcome.damaged |= record->type == RECORD_RAW && !self->binary.file;
	/* Stored results may go through a whole chain of filters, and lose nothing. */
	if (!self->optional || self->passing == PASS_TROUBLE)
		stage_check(&self->stage, status_program, record->type,
		            self->on[record->type] != NULL,
		            self->passing != PASS_TROUBLE && !self->last);
	if (self->passing == PASS_ALL)
		record_pass(record);
	else if (self->passing == PASS_TROUBLE && is_trouble)
		pass_trouble(record, open);
	if (self->on[record->type])
		self->on[record->type](self->context, record);
	if (self->on_any)
		self->on_any(self->context, record);
}

static struct sink start_attribution(struct filter *self)
{
	self->attribution = (struct attribution){
		.context = self,
		.event = take_owned_event,
		.record = take_record,
		.hold_seconds = self->hold_given ? self->attribution.hold_seconds
		                                 : ATTRIBUTION_HOLD_SECONDS,
		.capture = { .timebase = self->capture.timebase,
		             .timebase_fixed = self->capture.timebase_fixed },
	};
	return (struct sink){ &self->attribution, attribution_event, attribution_record,
		              self->as_text };
}

void filter_run(struct filter *filter, int count, char *const paths[])
{
	struct progress progress = { 0 };
	struct input input = {
		.sink = filter->attributes
		                ? start_attribution(filter)
		                : (struct sink){ filter, take_event, take_record, filter->as_text },
		.context = filter->context,
		.binary = filter->binary,
		.progress = filter->shows_progress ? &progress : NULL,
		.idle = filter->idle,
	};
	cli_options_done();
	if (count == 0 && isatty(STDIN_FILENO))
		stage_explain(status_program);
	for (enum record_type type = 0; type < RECORD_TYPE_COUNT; type++)
		filter->as_text[type] |= record_is_result(type) && filter->on[type] == NULL;
	input_run(&input, count, paths);
	if (filter->attributes)
		attribution_finish(&filter->attribution);
	trouble_finish(&filter->trouble, stop_requested(), &filter->outcome);
	filter->trouble = (struct trouble){ 0 };
	finish(filter);
	capture_free(&filter->capture);
}
