/* Disk, scheduler, CPU and memory figures of every process, from the sysmon tap. */
#include "kdt-tap/sources/tap.h"

enum {
	PERIOD_MS = 1000
};

/*
 * The tap cannot be started again on one connection, so it cannot be narrowed to a pid that may
 * change. procAge keeps a process in the rows while its counters stand still.
 */
static void start(struct source *source)
{
	tap_start(source, json_pack("{si si sI s[sssssssss] s[ss]}", "ur", PERIOD_MS, "bm", 0,
	                            "sampleInterval", (json_int_t)PERIOD_MS * 1000000, "procAttrs",
	                            "pid", "name", "diskBytesRead", "diskBytesWritten", "ctxSwitch",
	                            "intWakeups", "cpuUsage", "physFootprint", "procAge",
	                            "sysAttrs", "diskBytesRead", "diskBytesWritten"));
}

static void push(struct source *source, struct dtx_message *message)
{
	struct fault fault;
	if (message->type != DTX_OBJECT)
		source_data(source, message);
	else if (!tap_control(source, message, &fault))
		source_unavailable(source, &fault);
}

const struct source_kind sysmon_source = {
	.name = "sysmon",
	.service = SERVICE_PREFIX "sysmontap",
	.periodic = true,
	.start = start,
	.push = push,
	.stop = tap_stop,
};
