/* kdt-stacks: say which functions the time went to. */
#include <getopt.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/ndjson/field.h"
#include "extras/kdt-stacks/profiler.h"

enum {
	KEY_SYMBOLS = CLI_LONG,
	KEY_DEMANGLER,
	KEY_NO_ADVICE,
	KEY_TOOL_TIMEOUT,
	KEY_EACH,
	KEY_PID,
	KEY_PROCESS,
};

static const struct cli cli = {
	"kdt-stacks",
	"[OPTION]... [FILE]...",
	"Turn the samples in decoded records into named call stacks, by launch and phase.",
	(const struct cli_option[]){
		{ KEY_SYMBOLS, "symbols", "PATH",
	          "a dSYM, app, shared cache or folder; may repeat" },
		{ KEY_DEMANGLER, "demangler", "COMMAND", "filter the names, one to a line" },
		{ KEY_NO_ADVICE, "no-advice", NULL, "do not say which demangler to install" },
		{ KEY_TOOL_TIMEOUT, "tool-timeout", "SECONDS",
	          "how long llvm-symbolizer or the demangler may take (20)" },
		{ KEY_EACH, "each", NULL, "a record for every stack, with its time" },
		{ KEY_PID, "pid", "PID", "only stacks of this pid" },
		{ KEY_PROCESS, "process", "NAME", "only stacks of this executable" },
		FILTER_OPTIONAL_OPTION,
		FILTER_HOLD_OPTION,
		FILTER_TIMEBASE_OPTION,
		FILTER_PASS_OPTION,
		FILTER_THIN_OPTION,
		{ 0 },
	},
};

static struct symbols symbols = { .timeout_seconds = SYMBOLS_TIMEOUT_SECONDS };

struct stacks_program {
	struct filter filter;
	struct profiler profiler;
	bool had_event, had_launch, had_recording;
};

static void on_event(void *context, const struct event_line *line, struct owner *owner)
{
	struct stacks_program *self = context;
	struct sampler *sampler = &self->profiler.sampler;
	self->had_event = true;
	if (!order_is_stale(&sampler->order, &sampler->loss, self->filter.capture.timebase,
	                    &line->event))
		sampler_event(sampler, &line->event, owner);
}

static void on_loss_or_mark(void *context, const struct record *record)
{
	struct stacks_program *self = context;
	struct sampler *sampler = &self->profiler.sampler;
	loss_record(&sampler->loss, record);
	scene_history_note(&sampler->scenes, &self->filter.capture, record,
	                   sampler->loss.last_ticks);
}

static void on_mapping(void *context, const struct record *record)
{
	images_mapping(&((struct stacks_program *)context)->profiler.sampler.images, record->json);
}

static void on_site(void *context, const struct record *record)
{
	struct stacks_program *self = context;
	recording_site(&self->profiler.recording, record->json, &symbols.names);
}

static void on_backtrace(void *context, const struct record *record)
{
	profiler_backtrace(&((struct stacks_program *)context)->profiler, record->json);
}

static void on_capture(void *context, const struct record *record)
{
	((struct stacks_program *)context)->had_recording |=
		json_object_get(record->json, "tables") != NULL;
}

static void on_window(void *context, const struct record *record)
{
	((struct stacks_program *)context)->profiler.window_open =
		field_is(record->json, "state", "open");
}

static void on_launch(void *context, const struct record *record)
{
	struct stacks_program *self = context;
	self->had_launch = true;
	profiler_launch(&self->profiler, record);
}

static void on_stall(void *context, const struct record *record)
{
	profiler_stall(&((struct stacks_program *)context)->profiler, record);
}

static void finish_capture(void *context)
{
	profiler_finish(&((struct stacks_program *)context)->profiler);
}

static void read_options(struct stacks_program *self, int argc, char *argv[])
{
	for (int key; (key = filter_option(&self->filter, &cli, argc, argv)) != -1;) {
		if (key == KEY_SYMBOLS)
			symbols_add(&symbols, optarg);
		else if (key == KEY_DEMANGLER)
			symbols.names.demangler = optarg;
		else if (key == KEY_NO_ADVICE)
			symbols.names.no_advice = true;
		else if (key == KEY_TOOL_TIMEOUT)
			symbols.timeout_seconds = cli_real(0.001, 3600);
		else if (key == KEY_EACH)
			self->profiler.tally.each = true;
		else if (key == KEY_PID)
			self->profiler.selection.pid = (int32_t)cli_integer(0, INT32_MAX);
		else
			self->profiler.selection.process = optarg;
	}
}

static const char *why_no_stacks(const struct stacks_program *self)
{
	if (self->profiler.seen)
		return "no sample is of that process; leave out --pid and --process to see whose "
		       "there are";
	if (self->profiler.weightless)
		return "no stack in the trace answers a sample's request, so none has a weight; "
		       "--each shows them";
	if (self->had_recording)
		return "the recording has no samples; Instruments' Time Profiler and App Launch "
		       "keep them";
	if (self->had_event)
		return "the trace has no stack samples; record with kdt-tap --preset profile, and "
		       "keep class 0x25 in kdt-decode";
	if (self->had_launch)
		return "the input has launches but not their trace; give kdt-phases -p, so that it "
		       "passes the trace on";
	return "the input has no trace; record with kdt-tap --preset profile, and pass that "
	       "through kdt-decode";
}

static void explain(const struct stacks_program *self)
{
	const struct outcome *outcome = &self->filter.outcome;
	const struct stack_writer *writer = &self->profiler.writer;
	if (self->profiler.selected == 0) {
		if (!self->filter.optional &&
		    (self->had_event || (!outcome->damaged && !outcome->broken)))
			complain(STATUS_NO, "%s", why_no_stacks(self));
		return;
	}
	if (writer->lacked_timebase)
		complain(STATUS_INPUT, FILTER_NO_TIMEBASE);
	if (writer->lacked_period)
		complain(STATUS_DONE, "the trace lacks the timer's own records (subclass 0x2503), "
		                      "which give the period, so its samples have no time");
	if (writer->had_image)
		symbols_report_unused(&symbols);
	else if (symbols.root_count)
		complain(STATUS_DONE,
		         "--symbols is not used: no sample is in a known image, since the "
		         "trace has neither dyld's records nor a stackshot");
}

int main(int argc, char *argv[])
{
	struct stacks_program self = {
		.filter = { .context = &self,
		            .event = on_event,
		            .on = { [RECORD_CAPTURE] = on_capture,
		                    [RECORD_MAPPING] = on_mapping,
		                    [RECORD_SITE] = on_site,
		                    [RECORD_BACKTRACE] = on_backtrace,
		                    [RECORD_GAP] = on_loss_or_mark,
		                    [RECORD_DROP] = on_loss_or_mark,
		                    [RECORD_WINDOW] = on_window,
		                    [RECORD_REJECTED] = on_loss_or_mark,
		                    [RECORD_MARK] = on_loss_or_mark,
		                    [RECORD_HANG] = on_stall,
		                    [RECORD_FRAME] = on_stall,
		                    [RECORD_LAUNCH] = on_launch },
		            .rewrites = { [RECORD_HANG] = true,
		                          [RECORD_FRAME] = true,
		                          [RECORD_LAUNCH] = true },
		            .finish = finish_capture,
		            .attributes = true },
	};
	profiler_start(&self.profiler, &self.filter.capture, &symbols);
	read_options(&self, argc, argv);
	filter_run(&self.filter, argc - optind, argv + optind);
	explain(&self);
	writer_free(&self.profiler.writer);
	child_stop(&symbols.symbolizer.child);
	return out_finish();
}
