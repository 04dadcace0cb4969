/* The list of running processes, polled. */
#include "kdt-tap/source.h"

static void on_list(void *context, struct dtx_message *reply)
{
	struct source *source = context;
	source->due = source->owed_since + source->options->poll_seconds;
	source_on_polled(source, reply);
}

static void ask(struct source *source)
{
	source->owed_since = monotonic_seconds();
	source_call(source, "runningProcesses", NULL, on_list);
}

static void start(struct source *source)
{
	source->config = json_pack("{sf}", "pollSeconds", source->options->poll_seconds);
	ask(source);
}

const struct source_kind source_PROCLIST = {
	.service = SERVICE_PREFIX "deviceinfo",
	.start = start,
	.timer = ask,
};
