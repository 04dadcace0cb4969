#include "kdt-decode/joiner.h"

#include <inttypes.h>
#include <string.h>

#include "common/apple/dtx.h"
#include "common/base/alloc.h"
#include "common/base/base64.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "kdt-decode/output/writer.h"

enum {
	KEPT_CAPACITY = 256 * 1024 /* of a source's buffer, between payloads */
};

static bool is_kdebug(const struct raw_source *source)
{
	return source->id == SOURCE_KDEBUG;
}

static struct raw_source *find_source(struct raw_joiner *joiner, const char *name)
{
	for (size_t i = 0; i < joiner->count; i++)
		if (strcmp(joiner->sources[i].name, name) == 0)
			return &joiner->sources[i];
	if (joiner->count == MAX_SOURCES)
		return NULL;
	joiner->sources[joiner->count] =
		(struct raw_source){ .name = xstrdup(name), .id = source_named(name) };
	return &joiner->sources[joiner->count++];
}

static json_t *origin_of(const json_t *raw)
{
	return json_pack("{so so so so}", "source", field_ref(raw, "source"), "seq",
	                 field_ref(raw, "seq"), "hostTime", field_ref(raw, "hostTime"), "hostMono",
	                 field_ref(raw, "hostMono"));
}

/* Of a line that begins a sample, or what is rejected in place of one. */
static json_t *chained_origin(const struct raw_source *source, const json_t *raw)
{
	json_t *origin = origin_of(raw);
	uint64_t seq;
	if (field_u64(raw, "seq", &seq))
		json_object_set_new(origin, "previousSeq",
		                    source->has_previous ? record_u64(source->previous_seq)
		                                         : json_null());
	return origin;
}

static void set_previous(struct raw_source *source, uint64_t seq)
{
	source->has_previous = true;
	source->previous_seq = seq;
}

/* A record with this origin has been written. */
static void count_sample(struct raw_source *source, const json_t *origin)
{
	uint64_t seq;
	if (field_u64(origin, "seq", &seq))
		set_previous(source, seq);
}

/* The parser leaves base64 unread. Bytes that are no text there may stand for any lines. */
static bool is_overwritten(const struct record *record)
{
	for (size_t i = 0; i < record->data_size; i++)
		if (record->data[i] < ' ' || record->data[i] > '~')
			return true;
	return false;
}

/* `origin` is stolen. */
static void reject_line(struct raw_joiner *joiner, const struct record *record, json_t *origin,
                        const char *why)
{
	json_t *raw = json_copy(record->json);
	if (is_overwritten(record)) {
		json_object_set_new(origin, "damaged", json_true());
		joiner_damage(joiner);
	}
	if (record->data)
		json_object_set_new(raw, "data", text_json(record->data, record->data_size));
	reject(origin, why, raw);
}

static void close_payload(struct raw_source *source)
{
	json_decref(source->origin);
	source->origin = NULL;
	source->streaming = source->skipping = false;
	source->bytes.size = 0;
	if (source->bytes.capacity > KEPT_CAPACITY)
		buf_free(&source->bytes);
	buf_free(&source->aux);
}

static void abandon_payload(struct raw_source *source, const char *why)
{
	if (source->origin && source->bytes.size && !source->skipping) {
		reject(json_incref(source->origin), why,
		       raw_bytes(source->bytes.data, source->bytes.size));
		count_sample(source, source->origin);
	}
	close_payload(source);
}

static void note_hole(struct raw_joiner *joiner, struct raw_source *source, const json_t *raw,
                      uint64_t seq)
{
	uint64_t lines = seq - source->last_seq - 1;
	abandon_payload(source, "a line of this payload is missing");
	set_previous(source, seq - 1);
	complain(STATUS_DONE,
	         "%s: %" PRIu64 " raw line%s missing before seq %" PRIu64 "; marked as a drop",
	         source->name, lines, lines == 1 ? " is" : "s are", seq);
	record_emit(json_pack("{ss so sn sn so so so}", "type", record_name(RECORD_DROP), "source",
	                      field_ref(raw, "source"), "messages", "bytes", "lines",
	                      record_u64(lines), "hostTime", field_ref(raw, "hostTime"), "hostMono",
	                      field_ref(raw, "hostMono")));
	if (is_kdebug(source)) {
		decoder_lose(joiner->decoder, "host");
		joiner->decoder->lost_step = true;
	}
}

static bool add_base64(struct buf *to, const json_t *text)
{
	if (text == NULL || json_is_null(text))
		return true;
	return json_is_string(text) &&
	       base64_decode(to, json_string_value(text), json_string_length(text));
}

static size_t held_bytes(const struct raw_joiner *joiner)
{
	size_t size = 0;
	for (size_t i = 0; i < joiner->count; i++)
		size += joiner->sources[i].bytes.size + joiner->sources[i].aux.size;
	return size;
}

/* Returns a fault, or NULL. */
static const char *add_line(struct raw_joiner *joiner, struct raw_source *source,
                            const struct record *record)
{
	const json_t *json = record->json;
	uint64_t type;
	if (source->origin == NULL) {
		source->origin = chained_origin(source, json);
		source->type =
			field_u64(json, "messageType", &type) ? (int)(type & 0xff) : TYPE_UNKNOWN;
	}
	if (record->data ? !base64_decode(&source->bytes, record->data, record->data_size)
	                 : !field_text(json, "data") ||
	                           !add_base64(&source->bytes, json_object_get(json, "data")))
		return "`data` is not base64";
	if (!add_base64(&source->aux, json_object_get(json, "aux")))
		return "`aux` is not base64";
	return held_bytes(joiner) > DTX_MAX_BYTES ? "unfinished payloads are over 128 MiB" : NULL;
}

static void use_bytes(struct raw_joiner *joiner, struct raw_source *source, bool more)
{
	struct payload payload = {
		.origin = source->origin,
		.type = source->type,
		.source = source->id,
		.bytes = (const uint8_t *)source->bytes.data,
		.size = source->bytes.size,
		.aux = (const uint8_t *)source->aux.data,
		.aux_size = source->aux.size,
	};
	if (source->streaming ||
	    (more && payload.size >= EVENT_BYTES && payload_is_trace(joiner->decoder, &payload))) {
		payload_feed_trace(joiner->decoder, &payload, !source->streaming);
		source->streaming = true;
		source->bytes.size = 0;
	} else if (!more && payload_decode(joiner->decoder, &payload)) {
		count_sample(source, source->origin);
	}
}

static void take_line(struct raw_joiner *joiner, struct raw_source *source,
                      const struct record *record)
{
	bool more = field_true(record->json, "more");
	const char *fault = source->skipping ? "it continues a payload that was rejected"
	                                     : add_line(joiner, source, record);
	if (fault) {
		abandon_payload(source, fault);
		reject_line(joiner, record, chained_origin(source, record->json), fault);
		count_sample(source, record->json);
		/* Trace data can be picked up again at the next whole record; a plist cannot. */
		source->skipping = !is_kdebug(source);
		if (is_kdebug(source)) {
			decoder_lose(joiner->decoder, "input");
			joiner->decoder->lost_step = true;
		}
	} else {
		use_bytes(joiner, source, more);
	}
	if (!more)
		close_payload(source);
}

void joiner_raw(struct raw_joiner *joiner, const struct record *record)
{
	const char *name = field_text(record->json, "source");
	struct raw_source *source = name ? find_source(joiner, name) : NULL;
	uint64_t seq;
	if (source == NULL) {
		reject_line(joiner, record, origin_of(record->json),
		            name ? "the capture has more than 32 sources"
		                 : "this raw record names no source");
		return;
	}
	if (field_u64(record->json, "seq", &seq)) {
		if (seq <= source->last_seq) {
			reject_line(joiner, record, origin_of(record->json),
			            "`seq` goes back: the line is repeated, or out of order");
			return;
		}
		if (seq != source->last_seq + 1)
			note_hole(joiner, source, record->json, seq);
		source->last_seq = seq;
		if (source->id == SOURCE_DEVICE_NET)
			joiner->device_net_seq = seq;
	}
	take_line(joiner, source, record);
}

void joiner_drop(struct raw_joiner *joiner, const char *name)
{
	struct raw_source *source = name ? find_source(joiner, name) : NULL;
	/* They never got a seq, and no sample has 0. */
	if (source)
		set_previous(source, 0);
	if (source_named(name) == SOURCE_KDEBUG)
		decoder_lose(joiner->decoder, "host");
}

void joiner_damage(struct raw_joiner *joiner)
{
	joiner->device_net_seq = 0;
	for (size_t i = 0; i < joiner->count; i++)
		if (is_kdebug(&joiner->sources[i]) && joiner->sources[i].last_seq)
			writer_lose(&joiner->decoder->writer, "input");
}

void joiner_finish(struct raw_joiner *joiner)
{
	for (size_t i = 0; i < joiner->count; i++) {
		abandon_payload(&joiner->sources[i], "the capture ends inside this payload");
		buf_free(&joiner->sources[i].bytes);
		free(joiner->sources[i].name);
	}
	joiner->count = 0;
	decoder_end_trace(joiner->decoder);
	writer_end(&joiner->decoder->writer);
}
