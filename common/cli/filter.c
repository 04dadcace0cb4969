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

static void take_record(void *filter, const struct record *record)
{
	struct filter *self = filter;
	bool broken = record_breaks_capture(record), stopped = record_is_interruption(record);
	if (record->type == RECORD_CAPTURE)
		finish(self);
	capture_note(&self->capture, record);
	if (record->type == RECORD_END && self->before_end)
		self->before_end(self->context, record);
	if (record->type == RECORD_END)
		finish(self);
	self->outcome.broken |= broken;
	self->outcome.stopped |= stopped;
	self->outcome.damaged |=
		record_is_damage(record) || (record->type == RECORD_RAW && !self->binary.file);
	/* Stored results may go through a whole chain of filters, and lose nothing. */
	if (!self->optional || self->passing == PASS_TROUBLE)
		stage_check(&self->stage, status_program, record->type,
		            self->on[record->type] != NULL,
		            self->passing != PASS_TROUBLE && !self->last);
	if (self->passing == PASS_ALL || (self->passing == PASS_TROUBLE &&
	                                  (broken || stopped || record->type == RECORD_REJECTED)))
		record_pass(record);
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
	/* A pipe is read to its end after a signal, but its writer got the signal too. */
	filter->outcome.stopped |= stop_requested();
	finish(filter);
	capture_free(&filter->capture);
}
