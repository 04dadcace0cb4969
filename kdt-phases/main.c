/* kdt-phases: pair boundary events into one record per launch. */
#include <getopt.h>
#include <string.h>

#include "common/attribution.h"
#include "common/cli.h"
#include "common/filter.h"
#include "common/out.h"
#include "common/text.h"
#include "kdt-phases/tracker.h"

enum {
	KEY_PROCESS = CLI_LONG,
	KEY_AUDIT,
	KEY_WHY,
	KEY_HOLD,
	KEY_TIMEBASE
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
		ATTRIBUTION_HOLD_OPTION(KEY_HOLD),
		CAPTURE_TIMEBASE_OPTION(KEY_TIMEBASE),
		FILTER_PASS_OPTION,
		{ 0 },
	},
};

struct program {
	struct attribution attribution;
	struct filter filter;
	struct tracker tracker;
	struct why why;
	const char *app, *process;
	bool audit, told_timebase;
	uint64_t written, unnamed;
};

static bool selected(struct program *self, const struct launch *launch)
{
	const char *app = launch_app(launch), *name = launch->process->name;
	self->unnamed += self->app && app == NULL;
	return (self->app == NULL || (app && strcmp(app, self->app) == 0)) &&
	       (self->process == NULL ||
	        (name && text_is_process(name, strlen(name), self->process)));
}

static void write_launch(void *context, const struct launch *launch)
{
	struct program *self = context;
	if (!selected(self, launch))
		return;
	struct timebase timebase = launch->capture->timebase;
	if (timebase.numer == 0 && launch->process->marks.count && !self->told_timebase) {
		complain(STATUS_INPUT, "the input has no timebase, so no time can be given; "
		                       "add --timebase N/D (iPhones have 125/3)");
		self->told_timebase = true;
	}
	struct timeline timeline =
		timeline_of(&launch->process->marks, launch->gaps, launch->earliest);
	struct measurement measurement =
		measure(&timeline, launch->gaps, timebase, launch->loss_checked);
	json_t *record = launch_record(launch, &timeline, &measurement);
	if (self->audit)
		json_object_set_new(record, "audit", launch_audit(launch, &timeline));
	if (self->tracker.why)
		json_object_set_new(record, "why",
		                    why_json(&self->why, launch, &timeline, &measurement));
	record_emit(record);
	measurement_free(&measurement);
	timeline_free(&timeline);
	self->written++;
}

static void on_event(void *context, const struct event_line *line, struct owner *owner)
{
	struct program *self = context;
	filter_event(&self->filter, line);
	tracker_event(&self->tracker, &line->event, owner);
}

static void on_record(void *context, const struct record *record)
{
	filter_record(&((struct program *)context)->filter, record);
}

static void track_record(void *tracker, const struct record *record)
{
	tracker_record(tracker, record);
}

static void finish_capture(void *tracker)
{
	tracker_finish(tracker);
}

static void read_options(struct program *self, int argc, char *argv[])
{
	for (int key; (key = cli_next(&cli, argc, argv)) != -1;) {
		switch (key) {
		case 'a':
			self->app = optarg;
			break;
		case 'p':
			self->filter.pass = true;
			break;
		case KEY_PROCESS:
			self->process = optarg;
			break;
		case KEY_AUDIT:
			self->audit = true;
			break;
		case KEY_WHY:
			self->tracker.why = &self->why;
			break;
		case KEY_HOLD:
			self->attribution.hold_seconds = cli_real(0, 1e9);
			break;
		default:
			capture_fix_timebase(&self->attribution.capture, optarg);
			capture_fix_timebase(&self->filter.capture, optarg);
		}
	}
}

int main(int argc, char *argv[])
{
	struct program self = {
		.attribution = { .context = &self,
		                 .event = on_event,
		                 .record = on_record,
		                 .hold_seconds = ATTRIBUTION_HOLD_SECONDS },
		.filter = { .context = &self.tracker,
		            .record = track_record,
		            .finish = finish_capture },
		.tracker = { .context = &self,
		             .report = write_launch,
		             .capture = &self.filter.capture },
		.why = { .capture = &self.filter.capture },
	};
	read_options(&self, argc, argv);
	tracker_start(&self.tracker);
	struct input input = { .sink = { &self.attribution, attribution_event,
		                         attribution_record } };
	input_run(&input, argc - optind, argv + optind);
	attribution_finish(&self.attribution);
	tracker_finish(&self.tracker);
	capture_free(&self.filter.capture);
	if (self.written == 0 && self.unnamed)
		complain(STATUS_NO, "no launch is known to be of that app; capture with "
		                    "kdt-tap -a BUNDLE, or select with --process");
	else if (self.written == 0 && status_worst() == STATUS_DONE)
		complain(STATUS_NO, "no launch found in the input");
	return out_finish();
}
