/* kdt-attrib: give each kdebug record its pid and process. */
#include <getopt.h>

#include "common/cli.h"
#include "common/input.h"
#include "common/out.h"
#include "kdt-attrib/label.h"

enum {
	KEY_PID = CLI_LONG,
	KEY_PROCESS,
	KEY_HOLD,
	KEY_TIMEBASE
};

static const struct cli cli = {
	"kdt-attrib",
	"[OPTION]... [FILE]...",
	"Add pid and process to each kdebug record.",
	(const struct cli_option[]){
		{ KEY_PID, "pid", "PID", "keep only the kdebug and thread records of this pid" },
		{ KEY_PROCESS, "process", "NAME", "keep only those of this executable" },
		ATTRIBUTION_HOLD_OPTION(KEY_HOLD),
		CAPTURE_TIMEBASE_OPTION(KEY_TIMEBASE),
		{ 0 },
	},
};

int main(int argc, char *argv[])
{
	struct selection selection = { .pid = NO_PID };
	struct attribution attribution = {
		.context = &selection,
		.event = label_event,
		.record = label_record,
		.hold_seconds = ATTRIBUTION_HOLD_SECONDS,
	};
	for (int key; (key = cli_next(&cli, argc, argv)) != -1;) {
		if (key == KEY_PID)
			selection.pid = (int32_t)cli_integer(0, INT32_MAX);
		else if (key == KEY_PROCESS)
			selection.process = optarg;
		else if (key == KEY_HOLD)
			attribution.hold_seconds = cli_real(0, 1e9);
		else
			capture_fix_timebase(&attribution.capture, optarg);
	}
	struct input input = { .sink = { &attribution, attribution_event, attribution_record } };
	input_run(&input, argc - optind, argv + optind);
	attribution_finish(&attribution);
	return out_finish();
}
