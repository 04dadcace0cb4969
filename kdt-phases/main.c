/* kdt-phases: pair boundary events into one record per launch. */
#include <getopt.h>

#include "common/base/out.h"
#include "kdt-phases/launch.h"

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

int main(int argc, char *argv[])
{
	struct filter filter = { .attributes = true };
	struct launch_output output = { 0 };
	bool must_succeed = false;
	for (int key; (key = filter_option(&filter, &cli, argc, argv)) != -1;) {
		if (key == 'a')
			output.app = optarg;
		else if (key == KEY_PROCESS)
			output.process = optarg;
		output.explains |= key == KEY_WHY;
		output.audit |= key == KEY_AUDIT;
		must_succeed |= key == KEY_MUST_SUCCEED;
	}
	tracker_run(&filter, &output, argc - optind, argv + optind);
	if (must_succeed && output.failed && output.succeeded == 0)
		complain(STATUS_NO,
		         "no launch succeeded: the app ended by itself, or never drew a frame");
	if (filter.optional)
		return out_finish();
	if (output.written == 0 && output.unnamed)
		complain(STATUS_NO, "no launch is known to be of that app; capture with "
		                    "kdt-tap -a BUNDLE, or select with --process");
	else if (output.written == 0 && !filter.outcome.damaged && !filter.outcome.broken)
		complain(STATUS_NO, "no launch found in the input");
	return out_finish();
}
