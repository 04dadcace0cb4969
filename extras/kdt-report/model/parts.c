/* The phases and the total of a record, and what they say of a launch. */
#include "extras/kdt-report/model/model.h"

const char *part_key(size_t part)
{
	return part == PART_TOTAL ? "total" : phase_info[part].key;
}

const json_t *part_of(const json_t *record, size_t part)
{
	return json_object_get(part == PART_TOTAL ? record : json_object_get(record, "phases"),
	                       part_key(part));
}

bool part_is_dyld(size_t part)
{
	return part == PHASE_SYSTEM_INTERFACE || part == PHASE_STATIC_RUNTIME;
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
	bool checked =
		json_is_number(field_in(launch, "sourceQuality", "deviceLostEventMarkerCount"));
	if (quality_of(part) != QUALITY_MISSING)
		return part_note(part);
	return phrase_join(part_note(part), field_text(part, "reason") ? ", " : ": ",
	                   json_is_true(overlap)               ? "may have been lost"
	                   : json_is_false(overlap) && checked ? "no loss seen there"
	                                                       : NULL);
}

int launch_lacks(const json_t *launch)
{
	int count = 0;
	for (size_t i = 0; i < PHASE_COUNT; i++)
		count += phase_info[i].required &&
		         !json_is_number(json_object_get(part_of(launch, i), "ms"));
	return count;
}

const char *part_name_in(const json_t *record, size_t part)
{
	return part == PART_TOTAL ? "Total"
	                          : phase_name((enum phase)part, field_text(record, "framework"));
}

const char *phase_name_in(const json_t *record, const json_t *object, const char *key)
{
	size_t phase = phase_in(object, key);
	return phase < PHASE_COUNT ? part_name_in(record, phase) : NULL;
}

static bool is_measured(const json_t *part)
{
	return json_is_number(json_object_get(part, "ms")) ||
	       json_is_number(json_object_get(part, "median")) ||
	       json_is_number(json_object_get(part, "instrumentsMs"));
}

bool launch_is_of_tool(const json_t *record)
{
	const json_t *failed = json_object_get(record, "failed");
	bool lossy = field_count(record, "gaps") || field_number(record, "lossMarkerRate") > 0;
	if (!json_is_null(json_object_get(record, "framework")) || field_text(record, "app") ||
	    json_is_true(failed) || json_number_value(failed) > 0 || lossy)
		return false;
	for (size_t i = 0; i < PART_COUNT; i++)
		if (!part_is_dyld(i) && is_measured(part_of(record, i)))
			return false;
	return true;
}

bool launch_is_empty(const json_t *launch)
{
	return field_is(launch, "closeReason", "recorded") && launch_is_of_tool(launch) &&
	       !is_measured(part_of(launch, PHASE_SYSTEM_INTERFACE)) &&
	       !is_measured(part_of(launch, PHASE_STATIC_RUNTIME));
}

const char *launch_group(const json_t *launch)
{
	return phrase_joined(", ", phrase_app(launch, "unknown app"),
	                     field_true(launch, "cold") ? "cold" : NULL,
	                     phrase_named("version", launch, "version"), phrase_origin(launch));
}
