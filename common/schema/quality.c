#include "common/schema/quality.h"

#include <string.h>

#include "common/ndjson/field.h"

static const char *const names[QUALITY_UNKNOWN + 1] = {
	[QUALITY_MISSING] = "missing",
	[QUALITY_NOT_APPLICABLE] = "not-applicable",
	[QUALITY_PARTIAL] = "partial",
	[QUALITY_CANDIDATE] = "candidate",
	[QUALITY_HOST_WINDOW] = "candidate-host-window",
	[QUALITY_SAMPLED] = "sampled",
	[QUALITY_WARMUP] = "warmup",
	[QUALITY_INVALID_WINDOW] = "invalid-window",
	[QUALITY_SOURCE_SENTINEL] = "source-sentinel",
	[QUALITY_UNSUPPORTED_SCHEMA] = "unsupported-schema",
};

const char *quality_name(enum quality quality)
{
	return names[quality];
}

enum quality quality_named(const char *name)
{
	for (enum quality quality = 0; name && quality < QUALITY_UNKNOWN; quality++)
		if (strcmp(name, names[quality]) == 0)
			return quality;
	return QUALITY_UNKNOWN;
}

enum quality quality_of(const json_t *object)
{
	return quality_named(field_text(object, "quality"));
}
