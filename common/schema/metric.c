#include "common/schema/metric.h"

#include <string.h>

#include "common/ndjson/field.h"

static const struct {
	const char *name;
	enum quality quality;
	const char *words;
} reasons[] = {
#define ROW(symbol, name, quality, words) { name, QUALITY_##quality, words },
	METRIC_REASONS(ROW)
#undef ROW
};

const char *metric_reason_name(enum metric_reason reason)
{
	return reasons[reason].name;
}

enum quality metric_reason_quality(enum metric_reason reason)
{
	return reasons[reason].quality;
}

const char *metric_reason_words(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(reasons); i++)
		if (strcmp(reasons[i].name, name) == 0)
			return reasons[i].words;
	return NULL;
}

json_t *metric_new(const struct metric *metric, enum source_id source, const char *scope,
                   const char *formula, struct reading reading)
{
	return json_pack("{ss ss ss ss so? ss ss ss* ss ss* so*}", "type",
	                 record_name(RECORD_METRIC), "metric", metric->name, "source",
	                 source_name(source), "scope", scope, "value",
	                 reading.reason ? NULL : json_real(reading.value), "unit",
	                 metric_info(metric->name)->unit, "quality", quality_name(reading.quality),
	                 "reason", reading.reason, "formula", formula, "sourceField", metric->field,
	                 "experimental", metric->experimental ? json_true() : NULL);
}

void metric_emit_in(struct capture *capture, json_t *scene, json_t *stolen)
{
	double mono;
	if (field_real(stolen, "hostMono", &mono) &&
	    (!capture->has_metric || mono > capture->metric_mono)) {
		capture->has_metric = true;
		capture->metric_mono = mono;
	}
	if (capture->stamps_presence)
		presence_stamp(&capture->presence, stolen);
	if (scene)
		json_object_update(stolen, scene);
	record_emit(capture_stamp(capture, stolen));
}

void metric_emit(struct capture *capture, json_t *stolen)
{
	metric_emit_in(capture, capture_scene(capture, stolen), stolen);
}

void metric_finish(struct capture *capture)
{
	struct presence *presence = &capture->presence;
	bool untold = capture->stamps_presence && presence->exits > presence->exits_told;
	if (capture->has_metric &&
	    (untold || capture->reconnects ||
	     capture->host_mono - capture->metric_mono > MAX_SILENT_SECONDS)) {
		json_t *extent = json_pack("{ss sf}", "type", record_name(RECORD_EXTENT), "seconds",
		                           capture->host_mono);
		if (capture->reconnects)
			json_object_set_new(extent, "reconnect", json_true());
		if (capture->stamps_presence)
			presence_stamp(presence, extent);
		record_emit(capture_stamp(capture, extent));
	}
	capture->has_metric = false;
}
