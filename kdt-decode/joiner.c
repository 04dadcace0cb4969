/* A capture: joins each source's raw lines into payloads, finds holes, and passes the rest on. */
#include <inttypes.h>

#include "common/apple/dtx.h"
#include "common/base/base64.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "kdt-decode/decoder.h"

#define NO_SEQ UINT64_MAX

enum {
	MAX_SOURCES = 32,
	KEPT_CAPACITY = 256 * 1024, /* of a source's buffer, between payloads */
};

struct raw_source {
	char *name;
	enum source_id id;
	uint64_t last_seq;
	uint64_t previous_seq; /* of its last sample, or of what was lost in place of one */
	json_t *origin;        /* of the payload in progress; NULL between payloads */
	int type;
	struct buf bytes, aux;
	bool streaming; /* it is trace data, which is never held whole */
	bool skipping;  /* it has been rejected */
};

/* NULL if the record names none, or one too many. */
static struct raw_source *source_of(struct decoder *decoder, const json_t *record)
{
	const char *name = field_text(record, "source");
	list_foreach(struct raw_source, source, &decoder->sources)
		if (name && strcmp(source->name, name) == 0)
			return source;
	if (name == NULL || decoder->sources.count == MAX_SOURCES)
		return NULL;
	list_add(&decoder->sources,
	         (struct raw_source){ xstrdup(name), source_named(name), .previous_seq = NO_SEQ });
	return list_last(&decoder->sources);
}

/* `source` is given for a line that begins a sample, or what is rejected in place of one. */
static json_t *origin_of(const json_t *raw, const struct raw_source *source)
{
	uint64_t seq;
	json_t *previous = NULL;
	if (source && field_u64(raw, "seq", &seq))
		previous = source->previous_seq == NO_SEQ ? json_null()
		                                          : record_u64(source->previous_seq);
	return json_pack("{so so so so so*}", "source", field_ref(raw, "source"), "seq",
	                 field_ref(raw, "seq"), "hostTime", field_ref(raw, "hostTime"), "hostMono",
	                 field_ref(raw, "hostMono"), "previousSeq", previous);
}

/* A line of the capture was damaged, and nothing tells what it was. */
static void note_damage(struct decoder *decoder)
{
	decoder->device_net_seq = 0;
	list_foreach(struct raw_source, source, &decoder->sources)
		if (source->id == SOURCE_KDEBUG && source->last_seq)
			writer_lose(&decoder->writer, "input");
}

/* `origin` is stolen. */
static void reject_line(struct decoder *decoder, const struct record *record, json_t *origin,
                        const char *why)
{
	json_t *raw = json_copy(record->json);
	/* The parser leaves base64 unread. Bytes that are no text there may stand for any lines. */
	for (size_t i = 0; i < record->data_size; i++) {
		if (record->data[i] < ' ' || record->data[i] > '~') {
			json_object_set_new(origin, "damaged", json_true());
			note_damage(decoder);
			break;
		}
	}
	if (record->data)
		json_object_set_new(raw, "data", text_json(record->data, record->data_size));
	reject(origin, raw, "%s", why);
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
	if (source->bytes.size) {
		reject(json_incref(source->origin),
		       raw_bytes(source->bytes.data, source->bytes.size), "%s", why);
		field_u64(source->origin, "seq", &source->previous_seq);
	}
	close_payload(source);
}

/* Trace data is picked up again at the next whole record. */
static void lose_lines(struct decoder *decoder, const struct raw_source *source, const char *cause)
{
	if (source->id == SOURCE_KDEBUG) {
		decoder_lose(decoder, cause);
		decoder->lost_step = true;
	}
}

static void note_hole(struct decoder *decoder, struct raw_source *source, const json_t *raw,
                      uint64_t seq)
{
	uint64_t lines = seq - source->last_seq - 1;
	abandon_payload(source, "a line of this payload is missing");
	source->previous_seq = seq - 1;
	complain(STATUS_DONE,
	         "%s: %" PRIu64 " raw line%s missing before seq %" PRIu64 "; marked as a drop",
	         source->name, lines, lines == 1 ? " is" : "s are", seq);
	emit(RECORD_DROP, "{so sn sn so so so}", "source", field_ref(raw, "source"), "messages",
	     "bytes", "lines", record_u64(lines), "hostTime", field_ref(raw, "hostTime"),
	     "hostMono", field_ref(raw, "hostMono"));
	lose_lines(decoder, source, "host");
}

static bool add_base64(struct buf *to, const json_t *text)
{
	return json_is_string(text) &&
	       base64_decode(to, json_string_value(text), json_string_length(text));
}

/* Returns NULL, or the fault. */
static const char *add_line(struct decoder *decoder, struct raw_source *source,
                            const struct record *record)
{
	const json_t *json = record->json, *aux = json_object_get(json, "aux");
	uint64_t type;
	size_t held = 0;
	if (source->skipping)
		return "it continues a payload that was rejected";
	if (source->origin == NULL) {
		source->origin = origin_of(json, source);
		source->type =
			field_u64(json, "messageType", &type) ? (int)(type & 0xff) : TYPE_UNKNOWN;
	}
	if (record->data ? !base64_decode(&source->bytes, record->data, record->data_size)
	                 : !add_base64(&source->bytes, json_object_get(json, "data")))
		return "`data` is not base64";
	if (aux && !json_is_null(aux) && !add_base64(&source->aux, aux))
		return "`aux` is not base64";
	list_foreach(struct raw_source, each, &decoder->sources)
		held += each->bytes.size + each->aux.size;
	return held > DTX_MAX_BYTES ? "unfinished payloads are over 128 MiB" : NULL;
}

static void take_line(struct decoder *decoder, struct raw_source *source,
                      const struct record *record)
{
	bool more = field_true(record->json, "more");
	const char *fault = add_line(decoder, source, record);
	struct payload payload = { source->origin,     source->type,     source->id,
		                   source->bytes.data, source->aux.data, source->bytes.size,
		                   source->aux.size };
	if (fault) {
		abandon_payload(source, fault);
		reject_line(decoder, record, origin_of(record->json, source), fault);
		field_u64(record->json, "seq", &source->previous_seq);
		source->skipping = source->id != SOURCE_KDEBUG;
		lose_lines(decoder, source, "input");
	} else if (source->streaming ||
	           (more && payload.size >= EVENT_BYTES && payload_is_trace(decoder, &payload))) {
		payload_feed_trace(decoder, &payload, !source->streaming);
		source->streaming = true;
		source->bytes.size = 0;
	} else if (!more && payload_decode(decoder, &payload)) {
		field_u64(source->origin, "seq", &source->previous_seq);
	}
	if (!more)
		close_payload(source);
}

static void take_raw(struct decoder *decoder, const struct record *record)
{
	struct raw_source *source = source_of(decoder, record->json);
	uint64_t seq;
	bool has_seq = field_u64(record->json, "seq", &seq);
	if (source == NULL || (has_seq && seq <= source->last_seq)) {
		const char *why = "`seq` goes back: the line is repeated, or out of order";
		if (source == NULL)
			why = field_text(record->json, "source")
			              ? "the capture has more than 32 sources"
			              : "this raw record names no source";
		reject_line(decoder, record, origin_of(record->json, NULL), why);
		return;
	}
	if (has_seq) {
		if (seq != source->last_seq + 1)
			note_hole(decoder, source, record->json, seq);
		source->last_seq = seq;
		if (source->id == SOURCE_DEVICE_NET)
			decoder->device_net_seq = seq;
	}
	take_line(decoder, source, record);
}

/* Takes a record with one instant as both `ticks` and `continuousTicks`. Ignores any other. */
static void note_log_lead(struct decoder *decoder, const json_t *record)
{
	uint64_t ticks, continuous;
	if (field_u64(record, "ticks", &ticks) &&
	    field_u64(record, "continuousTicks", &continuous)) {
		decoder->has_log_lead = continuous >= ticks;
		decoder->log_lead = continuous - ticks;
	}
}

static void take_clock(struct decoder *decoder, json_t *record)
{
	struct writer *writer = &decoder->writer;
	json_t *clock = json_copy(record);
	uint64_t numer;
	if (writer->fixed.numer)
		record_add(clock, "{so so}", "numer", record_u64(writer->fixed.numer), "denom",
		           record_u64(writer->fixed.denom));
	writer->has_clock |= field_u64(clock, "numer", &numer) && numer;
	note_log_lead(decoder, clock);
	record_emit(clock);
}

static void take_drop(struct decoder *decoder, const struct record *record)
{
	struct raw_source *source = source_of(decoder, record->json);
	/* The messages that the tap let go never got a seq, and no sample has 0. */
	if (source)
		source->previous_seq = 0;
	if (record->source == SOURCE_KDEBUG)
		decoder_lose(decoder, "host");
}

/* With `lastSeq` a filter can tell, when a slot ends, whether it has had all of it. */
static void pass_on(const struct decoder *decoder, const struct record *record)
{
	if (decoder->device_net_seq &&
	    (record->type == RECORD_TICK || record->type == RECORD_END) &&
	    json_object_get(record->json, "lastSeq") == NULL)
		record_emit(record_add(json_copy(record->json), "{s{so}}", "lastSeq",
		                       source_name(SOURCE_DEVICE_NET),
		                       record_u64(decoder->device_net_seq)));
	else
		record_pass(record);
}

void joiner_take(void *context, const struct record *record)
{
	struct decoder *decoder = context;
	struct writer *writer = &decoder->writer;
	enum record_type type = record->type;
	if (type == RECORD_RAW) {
		take_raw(decoder, record);
	} else if (type == RECORD_CLOCK) {
		take_clock(decoder, record->json);
	} else if (type == RECORD_DROP) {
		take_drop(decoder, record);
	} else if (type == RECORD_WINDOW) {
		note_log_lead(decoder, record->json);
		/* Damage has no `drop` to tell of it, and the launch that ends here must know. */
		if (writer->open_gap && strcmp(writer->open_gap, "input") == 0)
			writer_close_gap(writer, 0);
	} else if (type == RECORD_GAP && field_is(record->json, "cause", "host")) {
		writer->open_gap = NULL; /* decoded input brings the gap for its drop */
	} else if (record_is_damage(record)) {
		note_damage(decoder);
	}
	if (type != RECORD_RAW && type != RECORD_CLOCK)
		pass_on(decoder, record);
	/* What follows an `end` is another capture, even if its first line is lost. */
	if (type == RECORD_CAPTURE || type == RECORD_END) {
		reject_quietly = false;
		decoder->device_net_seq = 0;
		decoder_start(decoder);
	}
}

void joiner_finish(void *context)
{
	struct decoder *decoder = context;
	list_foreach(struct raw_source, source, &decoder->sources) {
		abandon_payload(source, "the capture ends inside this payload");
		buf_free(&source->bytes);
		free(source->name);
	}
	decoder->sources.count = 0;
	decoder_end_trace(decoder);
	writer_close_gap(&decoder->writer, 0);
}
