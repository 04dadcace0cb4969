/* kdt-rate: turn counters into rates on the source's clock. */
#include <string.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/filter.h"
#include "common/out.h"
#include "kdt-rate/rate.h"

enum {
	OPTION_PID = CLI_LONG,
	OPTION_EXCLUDE,
	OPTION_TIMEBASE,
};

static const struct cli_option options[] = {
	FILTER_PASS_OPTION,
	{ OPTION_PID, "pid", "PID", "give sysmon figures for this process, not the target" },
	{ OPTION_EXCLUDE, "exclude-interface", "NAME",
	  "leave it out of the device's rates; repeatable" },
	CAPTURE_TIMEBASE_OPTION(OPTION_TIMEBASE),
	{ 0 },
};
static const struct cli cli = {
	"kdt-rate",
	"[-p] [--pid PID] [--exclude-interface NAME]... [--timebase N/D] [FILE...]",
	"Turn the network and sysmon samples from kdt-decode into rates on the source's clock.",
	options,
};

/* The time of an `end` counts too: a slot whose timer ran out before it is whole. */
static void take_record(void *context, const struct record *record)
{
	struct filter *filter = context;
	if (strcmp(record->type, "end") == 0) {
		capture_note(&filter->capture, record);
		rate_record(filter->context, record);
	}
	filter_record(filter, record);
}

int main(int argc, char *argv[])
{
	struct rate rate;
	struct filter filter = { .context = &rate, .record = rate_record, .finish = rate_finish };
	json_t *excluded = json_object();
	rate_init(&rate, &filter.capture, excluded);
	for (int key; (key = cli_next(&cli, argc, argv)) != -1;) {
		if (key == 'p') {
			filter.pass = true;
		} else if (key == OPTION_PID) {
			rate.sysmon.has_pid = true;
			rate.sysmon.pid = (uint64_t)cli_integer(0, INT32_MAX);
		} else if (key == OPTION_EXCLUDE) {
			json_object_set_new(excluded, optarg, json_true());
		} else {
			capture_fix_timebase(&filter.capture, optarg);
		}
	}
	input_run(&(struct input){ .sink = { &filter, filter_event, take_record } }, argc - optind,
	          argv + optind);
	rate_finish(&rate);
	capture_free(&filter.capture);
	json_decref(excluded);
	return out_finish();
}
