#include "common/cli/filter.h"

#include <getopt.h>
#include <string.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/base/stop.h"
#include "common/kdebug/ids.h"

#define DECODED "the records that kdt-decode writes"

static const struct stage {
	const char *program, *reads, *example;
	bool chains; /* it stands beside others after kdt-decode, and each needs the same input */
} stages[] = {
	{ "kdt-decode", "captures, kdebug files and Instruments recordings", "kdt-tap", false },
	{ "kdt-attrib", DECODED, "kdt-tap | kdt-decode", false },
	{ "kdt-phases", DECODED, "kdt-tap | kdt-decode", true },
	{ "kdt-rate", DECODED, "kdt-tap -s sysmon -a BUNDLE | kdt-decode", true },
	{ "kdt-gpu", DECODED, "kdt-tap -s gpu | kdt-decode", true },
	{ "kdt-life", DECODED, "kdt-tap -s proclist | kdt-decode", true },
	{ "kdt-frames", DECODED, "kdt-tap --preset runtime | kdt-decode", true },
	{ "kdt-spans", DECODED, "kdt-tap --preset profile | kdt-decode", true },
	{ "kdt-stacks", DECODED, "kdt-tap --preset profile | kdt-decode | kdt-phases -p", true },
	{ "kdt-stats", "launches and metrics", "kdt-decode FILE | kdt-phases", false },
	{ "kdt-report", "the results of the other filters", "kdt-decode FILE | kdt-phases", false },
};

static const struct stage *stage_of(const char *program)
{
	static const struct stage other = { NULL, DECODED, "kdt-tap | kdt-decode", true };
	for (size_t i = 0; i < COUNT_OF(stages); i++)
		if (strcmp(stages[i].program, program) == 0)
			return &stages[i];
	return &other;
}

/*
 * Warns, once each, when results show that -p is missing from a chain of filters, and when a record
 * of no known type ends here. `handled` says that the program reads this type, and `passes` that it
 * passes on the rest.
 */
static void stage_check(struct stage_check *check, const char *program, enum record_type type,
                        bool handled, bool passes)
{
	if (type == RECORD_UNKNOWN && !passes && !check->told_unknown) {
		check->told_unknown = true;
		complain(STATUS_DONE,
		         "records with no `type` that this release knows are left out");
	}
	if (!record_is_result(type)) {
		check->has_decoded |= record_is_input(type);
		return;
	}
	if (check->told || handled || (passes && check->has_decoded))
		return;
	check->told = true;
	if (!stage_of(program)->chains)
		return;
	if (check->has_decoded)
		complain(STATUS_DONE,
		         "the `%s` records of an earlier filter end here; give %s -p to keep them",
		         record_name(type), program);
	else
		complain(STATUS_DONE,
		         "these are `%s` records, and %s reads " DECODED
		         "; give -p to each filter before it",
		         record_name(type), program);
}

int filter_option(struct filter *filter, const struct cli *cli, int argc, char *argv[])
{
	for (;;) {
		int key = cli_next(cli, argc, argv);
		if (key == 'p' || key == FILTER_KEY_THIN) {
			filter->passing = PASS_ALL;
			filter->thin |= key == FILTER_KEY_THIN;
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

static void omit(struct omitted *omitted, uint64_t ticks)
{
	if (omitted->count++ == 0 || ticks < omitted->first_ticks)
		omitted->first_ticks = ticks;
	if (ticks > omitted->last_ticks)
		omitted->last_ticks = ticks;
}

static void take_owned_event(void *filter, const struct event_line *line, struct owner *owner)
{
	struct filter *self = filter;
	self->stage.has_decoded = true;
	if (self->capture.ended) /* so this is of another, whose first line is lost */
		capture_note(&self->capture, &(struct record){ .type = RECORD_KDEBUG });
	if (self->thin && line->event.id != ID_THERMAL)
		omit(&self->omitted, line->event.ticks);
	else if (self->passing == PASS_ALL)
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
	if (self->omitted.count)
		record_emit(json_pack("{ss so so so}", "type", record_name(RECORD_OMITTED), "count",
		                      record_u64(self->omitted.count), "firstTicks",
		                      record_u64(self->omitted.first_ticks), "lastTicks",
		                      record_u64(self->omitted.last_ticks)));
	self->omitted = (struct omitted){ 0 };
}

/* The `capture` record goes no further, so an `end` must say whose it is. */
static void pass_trouble(const struct record *record, const json_t *open)
{
	if (record->type != RECORD_END || open == NULL ||
	    json_object_get(record->json, "captureId")) {
		record_pass(record);
		return;
	}
	record_emit(capture_stamp(&(struct capture){ .record = (json_t *)open },
	                          json_copy(record->json)));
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
	if (self->passing == PASS_ALL && !self->rewrites[record->type])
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
	const struct stage *stage = stage_of(status_program);
	struct input input = {
		.sink = filter->attributes
		                ? start_attribution(filter)
		                : (struct sink){ filter, take_event, take_record, filter->as_text },
		.context = filter->context,
		.binary = filter->binary,
		.shows_progress = filter->shows_progress,
		.idle = filter->idle,
	};
	cli_options_done();
	if (count == 0 && isatty(STDIN_FILENO))
		cli_wrong("this reads %s, from files or a pipe, as in `%s | %s`", stage->reads,
		          stage->example, status_program);
	for (enum record_type type = 0; type < RECORD_TYPE_COUNT; type++)
		filter->as_text[type] |= record_is_result(type) && filter->on[type] == NULL;
	input_run(&input, count, paths);
	if (filter->attributes)
		attribution_finish(&filter->attribution);
	/* The results that made up for a bad capture may go no further than this filter. */
	const struct trouble *trouble = &filter->trouble;
	if (filter->passing == PASS_TROUBLE && trouble->owes_end && !trouble->status &&
	    !trouble->interrupted)
		record_emit(record_end("done"));
	trouble_finish(&filter->trouble, stop_requested(), &filter->outcome);
	filter->trouble = (struct trouble){ 0 };
	finish(filter);
	capture_free(&filter->capture);
}
