/* The flows of the whole device. A quiet second sends nothing, so silence is no stall. */
#include "kdt-tap/source.h"

static void start(struct source *source)
{
	source->config = json_object();
	source_call(source, "startMonitoring", NULL, source_on_started);
}

const struct source_kind source_DEVICE_NET = {
	.service = SERVICE_PREFIX "networking",
	.quiet = "it started, but the phone's network is quiet",
	.start = start,
	.stop_selector = "stopMonitoring",
};
