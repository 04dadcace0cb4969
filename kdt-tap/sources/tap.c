#include "kdt-tap/sources/tap.h"

#include <inttypes.h>

#include "common/apple/keyed_archive.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/link/message.h"

/* A harmless notice has the top bit too, beside bit 28. */
#define STATUS_MASK 0x90000000u
#define STATUS_FAILED 0x80000000u

enum {
	KIND_FINISHED = 5,
	KIND_METADATA = 7,
	KIND_HEARTBEAT = 8, /* or a status */
	KIND_BATCH_END = 1024,
};

static void make_set(json_t *object, const char *key)
{
	json_t *array = json_object_get(object, key);
	if (json_is_array(array))
		json_object_set_new(object, key, encode_set(json_incref(array)));
}

void tap_start(struct source *source, json_t *config)
{
	json_t *sent = json_deep_copy(config), *trigger;
	size_t i;
	json_array_foreach(json_object_get(sent, "tc"), i, trigger)
		make_set(trigger, "kdf2");
	json_decref(source->config);
	source->config = config;
	source_call(source, "setConfig:", json_pack("[o]", sent), NULL);
	source_call(source, "start", NULL, NULL);
}

void tap_stop(struct source *source)
{
	source_call(source, "stop", NULL, NULL);
}

enum tap_news tap_control(struct source *source, struct dtx_message *message, struct fault *fault)
{
	const char *why;
	json_t *control = keyed_archive_decode(message->payload, message->payload_size, &why);
	int64_t kind = -1, status = 0;
	field_i64(control, "k", &kind);
	field_i64(control, "status", &status);
	if (kind != KIND_METADATA)
		log_value(control);
	bool failed = ((uint32_t)status & STATUS_MASK) == STATUS_FAILED;
	if (kind == KIND_METADATA && json_object_size(json_object_get(control, "sm")) &&
	    source->state == SOURCE_STARTING)
		source_started(source);
	source_record(source, message);
	if (failed) {
		const char *notice = field_text(control, "notice");
		fault_set(fault, FAULT_PROTOCOL, "the phone says: %s (status 0x%" PRIx32 ")",
		          notice ? notice : "nothing", (uint32_t)status);
	} else if (kind == KIND_FINISHED && source->state == SOURCE_STOPPING) {
		source_stopped(source, NULL);
	}
	bool heartbeat = kind == KIND_HEARTBEAT && !json_object_get(control, "status");
	source->heartbeats += heartbeat;
	json_decref(control);
	if (failed)
		return TAP_FAILURE;
	return heartbeat ? TAP_HEARTBEAT : kind == KIND_BATCH_END ? TAP_BATCH_END : TAP_NO_NEWS;
}
