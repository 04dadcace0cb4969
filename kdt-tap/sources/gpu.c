/* The GPU driver's statistics and the frame rate, of the whole device. */
#include "kdt-tap/source.h"

#define PAUSE_TENTHS 10

static void start(struct source *source)
{
	source->config = json_pack("{si}", "samplingRate", PAUSE_TENTHS);
	source_call(source, "setSamplingRate:", json_pack("[i]", PAUSE_TENTHS), NULL);
	source_call(source, "startSamplingAtTimeInterval:", json_pack("[f]", 0.0),
	            source_on_started);
}

const struct source_kind source_GPU = {
	.service = SERVICE_PREFIX "graphics.opengl",
	.periodic = true,
	.start = start,
	.stop_selector = "stopSampling",
};
