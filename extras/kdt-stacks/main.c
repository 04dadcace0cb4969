/* kdt-stacks: say which functions the time went to. */
#include <getopt.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "extras/kdt-stacks/profile.h"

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

static const char *why_no_stacks(const struct profiler *profiler)
{
	if (profiler->seen)
		return "no sample is of that process; leave out --pid and --process to see whose "
		       "there are";
	if (profiler->weightless)
		return "no stack in the trace answers a sample's request, so none has a weight; "
		       "--each shows them";
	if (profiler->had_recording)
		return "the recording has no samples; Instruments' Time Profiler and App Launch "
		       "keep them";
	if (profiler->had_event)
		return "the trace has no stack samples; record with kdt-tap --preset profile, and "
		       "keep class 0x25 in kdt-decode";
	if (profiler->had_launch)
		return "the input has launches but not their trace; give kdt-phases -p, so that it "
		       "passes the trace on";
	return "the input has no trace; record with kdt-tap --preset profile, and pass that "
	       "through kdt-decode";
}

static void explain(const struct profiler *profiler, const struct filter *filter)
{
	if (profiler->selected == 0) {
		bool is_sound = !filter->outcome.damaged && !filter->outcome.broken;
		if (!filter->optional && (profiler->had_event || is_sound))
			complain(STATUS_NO, "%s", why_no_stacks(profiler));
		return;
	}
	if (profiler->writer.lacked_timebase)
		complain(STATUS_INPUT, FILTER_NO_TIMEBASE);
	if (profiler->writer.lacked_period)
		complain(STATUS_DONE, "the trace lacks the timer's own records (subclass 0x2503), "
		                      "which give the period, so its samples have no time");
	if (profiler->writer.had_image)
		symbols_report_unused(profiler->tally.symbols);
	else if (profiler->tally.symbols->roots.count)
		complain(STATUS_DONE,
		         "--symbols is not used: no sample is in a known image, since the "
		         "trace has neither dyld's records nor a stackshot");
}

int main(int argc, char *argv[])
{
	static const enum record_type handled[] = {
		RECORD_CAPTURE, RECORD_MAPPING, RECORD_SITE,   RECORD_BACKTRACE,
		RECORD_GAP,     RECORD_DROP,    RECORD_WINDOW, RECORD_REJECTED,
		RECORD_MARK,    RECORD_HANG,    RECORD_FRAME,  RECORD_LAUNCH,
	};
	static struct symbols symbols = { .names.timeout_seconds = 20 }; /* never freed */
	struct profiler profiler;
	struct filter filter = {
		.context = &profiler,
		.event = profiler_event,
		.rewrites = { [RECORD_HANG] = true, [RECORD_FRAME] = true, [RECORD_LAUNCH] = true },
		.finish = profiler_finish,
		.attributes = true,
	};
	for (size_t i = 0; i < COUNT_OF(handled); i++)
		filter.on[handled[i]] = profiler_record;
	profiler_start(&profiler, &filter.capture, &symbols);
	for (int key; (key = filter_option(&filter, &cli, argc, argv)) != -1;) {
		if (key == KEY_SYMBOLS)
			symbols_add(&symbols, optarg);
		else if (key == KEY_DEMANGLER)
			symbols.names.command = optarg;
		else if (key == KEY_NO_ADVICE)
			symbols.names.no_advice = true;
		else if (key == KEY_TOOL_TIMEOUT)
			symbols.names.timeout_seconds = cli_real(0.001, 3600);
		else if (key == KEY_EACH)
			profiler.tally.each = true;
		else if (key == KEY_PID)
			profiler.selection.pid = (int32_t)cli_integer(0, INT32_MAX);
		else
			profiler.selection.process = optarg;
	}
	filter_run(&filter, argc - optind, argv + optind);
	explain(&profiler, &filter);
	map_clear(&profiler.writer.listed, NULL);
	buf_free(&profiler.writer.line);
	tool_stop(&symbols.names.symbolizer);
	return out_finish();
}
