/* kdt-phases: pair boundary events into one record per launch. */
#include <getopt.h>
#include <string.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/ndjson/field.h"
#include "kdt-phases/tracker.h"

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
	const struct why *why; /* NULL without --why */
	const char *app, *process;
	bool audit, must_succeed, told_timebase;
	uint64_t written, unnamed;
	uint64_t failed, succeeded; /* of those in windows; a warm-up is no success */
};

static bool is_selected(struct phases_program *self, const struct measured_launch *launch)
{
	const char *app = launch_app(launch), *name = launch->process->name;
	/* A window whose app was never named may be a failed run, which must not vanish. */
	if (name == NULL && launch->window.open)
		name = field_text(launch->target, "process");
	self->unnamed += self->app && app == NULL;
	return (self->app == NULL || (app && strcmp(app, self->app) == 0)) &&
	       (self->process == NULL ||
	        (name && text_is_process(name, strlen(name), self->process)));
}

static void write_launch(void *context, const struct measured_launch *launch)
{
	struct phases_program *self = context;
	if (!is_selected(self, launch))
		return;
	if (launch->timebase.numer == 0 && launch->process->log.count && !self->told_timebase) {
		complain(STATUS_INPUT, FILTER_NO_TIMEBASE);
		self->told_timebase = true;
	}
	json_t *record = launch_record(launch, self->audit);
	if (launch->window.open) {
		self->failed += field_true(record, "failed");
		self->succeeded += !field_true(record, "failed") && !field_true(record, "warmup");
	}
	if (self->why && (launch->timeline.count || !launch->by_instruments))
		json_object_set_new(record, "why", why_json(self->why, launch));
	record_emit(record);
	self->written++;
}

int main(int argc, char *argv[])
{
	struct phases_program self = { 0 };
	struct tracker tracker = { .context = &self, .report = write_launch };
	struct filter filter = {
		.context = &tracker,
		.event = tracker_event,
		.on_any = tracker_record,
		.finish = tracker_finish,
		.attributes = true,
	};
	struct why why = { .capture = &filter.capture };
	for (int key; (key = filter_option(&filter, &cli, argc, argv)) != -1;) {
		if (key == 'a')
			self.app = optarg;
		else if (key == KEY_PROCESS)
			self.process = optarg;
		else if (key == KEY_WHY)
			self.why = tracker.why = &why;
		self.audit |= key == KEY_AUDIT;
		self.must_succeed |= key == KEY_MUST_SUCCEED;
	}
	tracker_start(&tracker, &filter.capture);
	filter_run(&filter, argc - optind, argv + optind);
	if (self.must_succeed && self.failed && self.succeeded == 0)
		complain(STATUS_NO,
		         "no launch succeeded: the app ended by itself, or never drew a frame");
	if (filter.optional)
		return out_finish();
	if (self.written == 0 && self.unnamed)
		complain(STATUS_NO, "no launch is known to be of that app; capture with "
		                    "kdt-tap -a BUNDLE, or select with --process");
	else if (self.written == 0 && !filter.outcome.damaged && !filter.outcome.broken)
		complain(STATUS_NO, "no launch found in the input");
	return out_finish();
}
