/* kdt-phases: pair boundary events into one record per launch. */
#include <getopt.h>
#include <string.h>

#include "common/base/out.h"
#include "common/base/text.h"
#include "common/cli/filter.h"
#include "common/ndjson/field.h"
#include "kdt-phases/context.h"
#include "kdt-phases/launch.h"
#include "kdt-phases/tracker.h"
#include "kdt-phases/why/explain.h"

enum {
	KEY_PROCESS = CLI_LONG,
	KEY_AUDIT,
	KEY_WHY,
	KEY_MUST_SUCCEED,
};

static const struct cli cli = {
	"kdt-phases",
	"[OPTION]... [FILE]...",
	"Measure the nine phases of each launch in decoded records.",
	(const struct cli_option[]){
		{ 'a', "app", "BUNDLE", "only launches of this bundle id" },
		{ KEY_PROCESS, "process", "NAME", "only launches of this executable" },
		{ KEY_AUDIT, "audit", NULL, "add the count of each phase's events on all threads" },
		{ KEY_WHY, "why", NULL, "add where the main thread's time went" },
		{ KEY_MUST_SUCCEED, "must-succeed", NULL,
	          "exit 1 if every launch that kdt made has failed" },
		FILTER_OPTIONAL_OPTION,
		FILTER_HOLD_OPTION,
		FILTER_TIMEBASE_OPTION,
		FILTER_PASS_OPTION,
		FILTER_THIN_OPTION,
		{ 0 },
	},
};

struct phases_program {
	struct filter filter;
	struct tracker tracker;
	struct why why;
	const char *app, *process;
	bool audit, explains, must_succeed, told_timebase;
	uint64_t written, unnamed;
	uint64_t failed, succeeded; /* of those in windows; a warm-up is no success */
};

/* A window whose app was never named may be a failed run, which must not vanish. */
static bool is_of_process(const struct measured_launch *launch, const char *wanted)
{
	char *expected = launch->window ? target_executable(launch->target) : NULL;
	const char *name = launch->process->name ? launch->process->name : expected;
	bool same = name && text_is_process(name, strlen(name), wanted);
	free(expected);
	return same;
}

static bool selected(struct phases_program *self, const struct measured_launch *launch)
{
	const char *app = launch_app(launch);
	self->unnamed += self->app && app == NULL;
	return (self->app == NULL || (app && strcmp(app, self->app) == 0)) &&
	       (self->process == NULL || is_of_process(launch, self->process));
}

static void write_launch(void *context, const struct measured_launch *launch)
{
	struct phases_program *self = context;
	if (!selected(self, launch))
		return;
	if (self->filter.capture.timebase.numer == 0 && launch->process->log.count &&
	    !self->told_timebase) {
		complain(STATUS_INPUT, FILTER_NO_TIMEBASE);
		self->told_timebase = true;
	}
	json_t *record = launch_record(launch);
	if (launch->window) {
		self->failed += field_true(record, "failed");
		self->succeeded += !field_true(record, "failed") && !field_true(record, "warmup");
	}
	if (self->audit)
		json_object_set_new(record, "audit", audit_json(launch));
	if (self->explains && (launch->timeline.count || !launch->by_instruments))
		json_object_set_new(record, "why", why_json(&self->why, launch));
	record_emit(record);
	self->written++;
}

static void on_event(void *context, const struct event_line *line, struct owner *owner)
{
	tracker_event(&((struct phases_program *)context)->tracker, &line->event, owner);
}

static void on_event_with_why(void *context, const struct event_line *line, struct owner *owner)
{
	struct phases_program *self = context;
	tracker_event(&self->tracker, &line->event, owner);
	why_event(&self->why, &line->event, owner);
}

static void on_gap(void *context, const struct gap *gap)
{
	struct phases_program *self = context;
	if (self->explains)
		why_gap(&self->why, gap);
}

static void on_record(void *context, const struct record *record)
{
	struct phases_program *self = context;
	tracker_record(&self->tracker, record);
	self->why.window_open = self->tracker.window.open != NULL;
	if (self->explains && record->type == RECORD_MAPPING)
		images_mapping(&self->why.images, record->json);
}

static void finish_capture(void *context)
{
	struct phases_program *self = context;
	tracker_finish(&self->tracker);
	why_clear(&self->why);
}

static void read_options(struct phases_program *self, int argc, char *argv[])
{
	for (int key; (key = filter_option(&self->filter, &cli, argc, argv)) != -1;) {
		if (key == 'a')
			self->app = optarg;
		else if (key == KEY_PROCESS)
			self->process = optarg;
		else if (key == KEY_AUDIT)
			self->audit = true;
		else if (key == KEY_MUST_SUCCEED)
			self->must_succeed = true;
		else
			self->explains = true;
	}
	self->filter.event = self->explains ? on_event_with_why : on_event;
}

int main(int argc, char *argv[])
{
	struct phases_program self = {
		.filter = { .context = &self,
		            .on_any = on_record,
		            .finish = finish_capture,
		            .attributes = true },
		.tracker = { .context = &self,
		             .report = write_launch,
		             .gap = on_gap,
		             .around.capture = &self.filter.capture },
		.why = { .capture = &self.filter.capture },
	};
	const struct outcome *outcome = &self.filter.outcome;
	read_options(&self, argc, argv);
	tracker_start(&self.tracker);
	filter_run(&self.filter, argc - optind, argv + optind);
	if (self.must_succeed && self.failed && self.succeeded == 0)
		complain(STATUS_NO,
		         "no launch succeeded: the app ended by itself, or never drew a frame");
	if (self.filter.optional)
		return out_finish();
	if (self.written == 0 && self.unnamed)
		complain(STATUS_NO, "no launch is known to be of that app; capture with "
		                    "kdt-tap -a BUNDLE, or select with --process");
	else if (self.written == 0 && !outcome->damaged && !outcome->broken)
		complain(STATUS_NO, "no launch found in the input");
	return out_finish();
}
