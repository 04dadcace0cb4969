/* The list of running processes, polled. */
#include "kdt-tap/session/source.h"

static void on_list(void *context, struct dtx_message *reply)
{
	struct source *source = context;
	source->due = source->owed_since + source->options->poll_seconds;
	source_polled(source, reply);
}

static void ask(struct source *source, double now)
{
	source->owed_since = now;
	source_call(source, "runningProcesses", NULL, on_list);
}

static void start(struct source *source)
{
	source->config = json_pack("{sf}", "pollSeconds", source->options->poll_seconds);
	ask(source, monotonic_seconds());
}

const struct source_kind source_PROCLIST = {
	.id = SOURCE_PROCLIST,
	.service = SERVICE_PREFIX "deviceinfo",
	.start = start,
	.timer = ask,
};
