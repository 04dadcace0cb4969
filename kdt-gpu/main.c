/* kdt-gpu: turn GPU samples into metrics, for the keys that are known. */
#include <stdio.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/ndjson/field.h"
#include "common/schema/metric.h"
#include "common/schema/sample.h"

struct gpu {
	struct capture *capture;
	struct sequence sequence;
	double timestamp; /* of the latest sample */
	bool sampled;     /* since the source started */
};

#define TIMESTAMP "XRVideoCardRunTimeStamp"

static const struct known {
	struct metric metric;
	bool needs_interval; /* counted since the last sample, so the first means nothing */
} schema[] = {
	{ { "gpu.device", "Device Utilization %", true }, false },
	{ { "gpu.renderer", "Renderer Utilization %", true }, false },
	{ { "gpu.tiler", "Tiler Utilization %", true }, false },
	{ { "gpu.fps", "CoreAnimationFramesPerSecond", true }, true },
	{ { "gpu.memory.allocated", "Alloc system memory", true }, false },
	{ { "gpu.memory.inUse", "In use system memory", true }, false },
	{ { "gpu.parameterBuffer", "Allocated PB Size", true }, false },
	{ { "gpu.tiledScene", "TiledSceneBytes", true }, false },
	{ { "gpu.splitScenes", "SplitSceneCount", true }, false },
	{ { "gpu.recoveries", "recoveryCount", true }, false },
};

/* Counts the known keys, and names one whose value is no finite number, if there is one. */
static size_t check(const json_t *value, const char **bad_key)
{
	size_t count = 0;
	for (size_t i = 0; i < COUNT_OF(schema); i++) {
		const json_t *member = json_object_get(value, schema[i].metric.field);
		double number;
		count += member != NULL;
		if (member && !sample_number(member, &number))
			*bad_key = schema[i].metric.field;
	}
	return count;
}

static void reject(const struct gpu *gpu, const json_t *sample, json_t *value, const char *bad_key)
{
	char reason[80] = "the sample has no known key";
	if (bad_key)
		snprintf(reason, sizeof reason, "`%s` is not a finite number", bad_key);
	json_t *rejected = record_rejected(source_name(SOURCE_GPU), reason, json_incref(value));
	record_add(rejected, "{ss ss}", "decodeStatus", "candidate-unknown", "quality",
	           quality_name(QUALITY_UNSUPPORTED_SCHEMA));
	record_emit(capture_stamp(gpu->capture, sample_stamp(sample, rejected)));
}

static void publish(const struct gpu *gpu, const json_t *sample, const json_t *value,
                    const struct known *known)
{
	struct reading reading = reading_of(0);
	if (!sample_number(json_object_get(value, known->metric.field), &reading.value))
		return;
	if (known->needs_interval && !gpu->sampled)
		reading = reading_none(METRIC_FIRST_SAMPLE);
	json_t *metric = metric_new(&known->metric, SOURCE_GPU, "foreground-device", "source-gauge",
	                            reading);
	json_object_set_new(metric, "sourceTimestampMicroseconds", field_ref(value, TIMESTAMP));
	metric_emit(gpu->capture, sample_stamp(sample, metric));
}

static void take_sample(struct gpu *gpu, const json_t *sample, json_t *value)
{
	const char *bad_key = NULL;
	size_t count = check(value, &bad_key);
	double before = gpu->timestamp;
	/* The source's clock begins again with it, even where the record that says so is lost. */
	if (field_real(value, TIMESTAMP, &gpu->timestamp) && gpu->timestamp < before)
		gpu->sampled = false;
	if (count == 0 || bad_key)
		reject(gpu, sample, value, bad_key);
	else
		for (size_t i = 0; i < COUNT_OF(schema); i++)
			publish(gpu, sample, value, &schema[i]);
	gpu->sampled |= count > 0;
}

static void gpu_record(void *gpu, const struct record *record)
{
	struct gpu *self = gpu;
	enum sequence_step step = sequence_note(&self->sequence, SOURCE_GPU, self->capture, record);
	json_auto_t *value = sequence_has_sample(step) ? sample_value(record) : NULL;
	if (step == SEQUENCE_START || step == SEQUENCE_RETURN || step == SEQUENCE_STOP)
		self->sampled = false;
	if (step == SEQUENCE_START || step == SEQUENCE_STOP)
		metric_expect(self->capture);
	if (value)
		take_sample(self, record->json, value);
}

static void gpu_finish(void *gpu)
{
	struct gpu *self = gpu;
	metric_finish(self->capture);
	*self = (struct gpu){ .capture = self->capture };
}

static const struct cli_option options[] = { FILTER_PASS_OPTION, FILTER_OPTIONAL_OPTION, { 0 } };
static const struct cli cli = {
	"kdt-gpu",
	"[-p] [FILE...]",
	"Turn the GPU samples from kdt-decode into metrics for the whole device.",
	options,
};

int main(int argc, char *argv[])
{
	struct gpu gpu = { 0 };
	struct filter filter = { .context = &gpu,
		                 .capture.stamps_presence = true,
		                 .on[RECORD_SAMPLE] = gpu_record,
		                 .on[RECORD_SOURCE] = gpu_record,
		                 .finish = gpu_finish };
	gpu.capture = &filter.capture;
	filter_option(&filter, &cli, argc, argv);
	filter_run(&filter, argc - optind, argv + optind);
	return out_finish();
}
