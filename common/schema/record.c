#include "common/schema/record.h"

#include <string.h>

#include "common/base/out.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"

enum {
	MAX_DAMAGE_KEPT = 200
};

static const struct {
	const char *name;
	enum {
		ROLE_NONE,
		ROLE_INPUT,
		ROLE_TROUBLE,
		ROLE_RESULT,
	} role;
} types[RECORD_TYPE_COUNT] = { [RECORD_UNKNOWN] = { "", ROLE_NONE },
#define ROW(symbol, name, role) [RECORD_##symbol] = { name, ROLE_##role },
	                       RECORD_TYPES(ROW)
#undef ROW
};

const char *record_name(enum record_type type)
{
	return types[type].name;
}

bool record_is_result(enum record_type type)
{
	return types[type].role == ROLE_RESULT;
}

bool record_is_input(enum record_type type)
{
	return types[type].role == ROLE_INPUT;
}

enum record_type record_named(const char *name)
{
	for (enum record_type type = RECORD_UNKNOWN + 1; name && type < RECORD_TYPE_COUNT; type++)
		if (*name == *types[type].name && strcmp(name, types[type].name) == 0)
			return type;
	return RECORD_UNKNOWN;
}

enum record_type record_type_of(const json_t *json)
{
	return record_named(field_text(json, "type"));
}

struct record record_of(json_t *json, const char *text, size_t size)
{
	return (struct record){
		.json = json,
		.type = record_type_of(json),
		.source = source_named(field_text(json, "source")),
		.text = text,
		.size = size,
	};
}

json_t *record_build(const struct record *record)
{
	const char *at = record->text;
	return record->json ? json_incref(record->json) : scan_build(&at);
}

static const char *format_for_scan(struct buf *to, const json_t *value)
{
	static const char slack[SCAN_SLACK];
	to->size = 0;
	record_format(to, value);
	buf_add(to, slack, sizeof slack);
	return to->data;
}

const char *record_scan(const struct record *record, struct buf *scratch)
{
	return record->json ? format_for_scan(scratch, record->json) : record->text;
}

const char *record_value_text(const struct record *record, struct buf *scratch)
{
	const char *key = record->type == RECORD_STACK ? "frames" : "value";
	return record->value ? record->value
	                     : format_for_scan(scratch, json_object_get(record->json, key));
}

bool record_breaks_capture(const struct record *record)
{
	return record->type == RECORD_END && (field_is(record->json, "reason", "error") ||
	                                      field_is(record->json, "reason", "truncated"));
}

bool record_is_interruption(const struct record *record)
{
	return record->type == RECORD_END && field_true(record->json, "interrupted");
}

bool record_is_damage(const struct record *record)
{
	return record->type == RECORD_REJECTED && field_true(record->json, "damaged");
}

void record_pass(const struct record *record)
{
	out_join(record->text, record->size, "\n", 1);
}

json_t *record_rejected(const char *source, const char *reason, json_t *raw)
{
	return json_pack("{ss so so so?}", "type", record_name(RECORD_REJECTED), "source",
	                 record_text(source), "reason", record_text(reason), "raw", raw);
}

json_t *record_damage(const char *reason, const char *text, size_t size)
{
	size_t kept = size > MAX_DAMAGE_KEPT ? text_whole(text, MAX_DAMAGE_KEPT) : size;
	json_t *rejected = record_rejected(NULL, reason, text ? text_json(text, kept) : NULL);
	json_object_set_new(rejected, "damaged", json_true());
	return rejected;
}

json_t *record_gap(const char *cause, uint64_t from_ticks, uint64_t to_ticks)
{
	return json_pack("{ss ss so? so?}", "type", record_name(RECORD_GAP), "cause", cause,
	                 "fromTicks", from_ticks ? record_u64(from_ticks) : NULL, "toTicks",
	                 to_ticks ? record_u64(to_ticks) : NULL);
}

json_t *record_end(const char *reason)
{
	return json_pack("{ss ss sn sn}", "type", record_name(RECORD_END), "reason", reason,
	                 "error", "lossFree");
}

static const char *const qualities[QUALITY_UNKNOWN + 1] = {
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
	return qualities[quality];
}

enum quality quality_named(const char *name)
{
	for (enum quality quality = 0; name && quality < QUALITY_UNKNOWN; quality++)
		if (strcmp(name, qualities[quality]) == 0)
			return quality;
	return QUALITY_UNKNOWN;
}

enum quality quality_of(const json_t *object)
{
	return quality_named(field_text(object, "quality"));
}
