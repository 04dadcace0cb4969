#include "extras/kdt-report/stream/parts.h"

#include <string.h>

#include "common/base/map.h"
#include "common/ndjson/field.h"
#include "common/schema/launch_reason.h"
#include "common/schema/quality.h"
#include "extras/kdt-report/text/phrase.h"

const char *part_key(size_t part)
{
	return part == PART_TOTAL ? "total" : phase_info[part].key;
}

const char *part_name(size_t part)
{
	return part == PART_TOTAL ? "Total" : phase_info[part].name;
}

const json_t *part_of(const json_t *record, size_t part)
{
	return json_object_get(part == PART_TOTAL ? record : json_object_get(record, "phases"),
	                       part_key(part));
}

bool part_is_hidden(const json_t *part, bool all)
{
	return !all && quality_of(part) == QUALITY_NOT_APPLICABLE;
}

const char *part_note(const json_t *part)
{
	if (quality_of(part) == QUALITY_CANDIDATE)
		return NULL;
	return phrase_join(phrase_quality(part), ": ", phrase_field(part, "reason", NULL));
}

const char *launch_part_note(const json_t *launch, size_t index)
{
	const json_t *part = part_of(launch, index),
		     *overlap = json_object_get(part, "lossOverlap");
	bool checked = json_is_number(json_object_get(json_object_get(launch, "sourceQuality"),
	                                              "deviceLostEventMarkerCount"));
	if (quality_of(part) != QUALITY_MISSING)
		return part_note(part);
	return phrase_join(part_note(part), field_text(part, "reason") ? ", " : ": ",
	                   json_is_true(overlap)               ? "may have been lost"
	                   : json_is_false(overlap) && checked ? "no loss seen there"
	                                                       : NULL);
}

bool part_is_usable(const json_t *launch, size_t index)
{
	const json_t *part = part_of(launch, index);
	return index == PART_TOTAL ? launch_total_is_usable(part)
	                           : quality_of(part) == QUALITY_CANDIDATE;
}

int launch_lacks(const json_t *launch)
{
	int count = 0;
	for (size_t i = 0; i < PHASE_COUNT; i++)
		count += phase_info[i].required &&
		         !json_is_number(json_object_get(part_of(launch, i), "ms"));
	return count;
}

const char *phase_name_in(const json_t *object, const char *key)
{
	size_t phase = phase_in(object, key);
	return phase < PHASE_COUNT ? part_name(phase) : NULL;
}

uint64_t launch_key(const json_t *record)
{
	const char *id = field_text(record, "captureId");
	uint64_t ticks = 0;
	field_u64(record, "startTicks", &ticks);
	return hash_bytes(hash_bytes(HASH_START, &ticks, sizeof ticks), id, id ? strlen(id) : 0);
}

const char *launch_group(const json_t *launch)
{
	const char *name = phrase_app(launch, "unknown app");
	phrase_list(&name, field_true(launch, "cold") ? "cold" : NULL);
	phrase_list(&name, phrase_named("version", launch, "version"));
	phrase_list(&name, phrase_origin(launch));
	return name;
}
