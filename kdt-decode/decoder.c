#include "kdt-decode/decoder.h"

#include "common/apple/dtx.h"
#include "common/apple/keyed_archive.h"
#include "common/apple/magic.h"
#include "common/base/out.h"
#include "common/ndjson/field.h"
#include "common/ndjson/split.h"
#include "common/schema/record.h"
#include "kdt-decode/unpack/unpack.h"

static void payload_reject(const struct payload *payload, const char *why)
{
	reject(json_incref(payload->origin), why, raw_bytes(payload->bytes, payload->size));
}

/* An error reply is an answer, not damage. `error` is stolen. */
static void write_error_reply(const struct payload *payload, json_t *error)
{
	const char *words =
		field_text(json_object_get(error, "NSUserInfo"), "NSLocalizedDescription");
	struct buf reason = { 0 };
	buf_printf(&reason, "the device answered with an error%s%s", words ? ": " : "",
	           words ? words : "");
	json_t *record = record_rejected(field_text(payload->origin, "source"), reason.data, error);
	json_object_update_missing(record, payload->origin);
	record_emit(record);
	buf_free(&reason);
}

/* The line up to its value. It has room for most values, which are smaller as JSON. */
static struct buf begin_line(const struct payload *payload)
{
	struct buf line = { 0 };
	json_t *record = json_pack("{ss}", "type", record_name(RECORD_SAMPLE));
	json_object_update(record, payload->origin);
	buf_reserve(&line, payload->size < OUT_CAPACITY ? payload->size + 256 : OUT_CAPACITY);
	record_format(&line, record);
	json_decref(record);
	line.size--;
	buf_add_text(&line, ",\"value\":");
	return line;
}

/* Adds the arguments, writes the line and frees it. */
static void end_line(const struct payload *payload, struct buf *line)
{
	const char *why = NULL;
	size_t without_args = line->size;
	bool args_whole = true;
	if (payload->aux_size) {
		buf_add_text(line, ",\"args\":");
		args_whole = dtx_aux_write(line, payload->aux, payload->aux_size, &why);
	}
	if (!args_whole)
		line->size = without_args;
	if (line->size >= RECORD_MAX_BYTES)
		payload_reject(payload, "the message is over 16 MiB as JSON");
	else
		out_join(line->data, line->size, "}\n", 2);
	if (!args_whole)
		reject(json_incref(payload->origin), why,
		       raw_bytes(payload->aux, payload->aux_size));
	buf_free(line);
}

/* `value` is stolen. */
static void write_sample(const struct payload *payload, json_t *value)
{
	struct buf line = begin_line(payload);
	record_format(&line, value);
	json_decref(value);
	end_line(payload, &line);
}

/* An instance's class is its last member. */
static bool is_error(const char *value, size_t size)
{
	static const char ending[] = ",\"class\":\"NSError\"}";
	return size >= sizeof ending && strcmp(value + size - (sizeof ending - 1), ending) == 0;
}

bool sample_of_plist(const struct payload *payload)
{
	const char *why;
	struct buf line = begin_line(payload);
	size_t start = line.size;
	bool whole = keyed_archive_write(&line, &(struct keyed_archive_budget){ 0 }, payload->bytes,
	                                 payload->size, &why);
	const char *value = line.data + start;
	if (!whole)
		payload_reject(payload, why);
	else if (payload->type == DTX_ERROR || is_error(value, line.size - start))
		write_error_reply(payload, keyed_archive_parse(value, line.size - start));
	else
		end_line(payload, &line);
	buf_free(&line);
	return whole;
}

/* An entry of the log relay; and after it the mark that it is, if it is one. */
static void sample_of_log(const struct payload *payload, const struct continuous_clock *clock)
{
	struct os_log_entry entry;
	const char *why = os_log_parse(payload->bytes, payload->size, &entry);
	if (why || entry.kind != OS_LOG_KIND_MESSAGE) {
		payload_reject(payload, why ? why : "the log entry is no message");
		return;
	}
	write_sample(payload,
	             json_pack("{si so so so si so so so so so}", "pid", (int)entry.pid, "tid",
	                       record_u64(entry.tid), "ticks",
	                       continuous_clock_ticks(clock, entry.ticks), "unixTime",
	                       record_rounded(entry.unix_time, 6), "level", (int)entry.level,
	                       "process", record_text(entry.process), "image",
	                       record_text(entry.image), "subsystem", record_text(entry.subsystem),
	                       "category", record_text(entry.category), "message",
	                       record_text(entry.message)));
	if (os_log_is_mark(&entry))
		mark_log(&entry, clock, payload->origin);
}

static void sample_of_bytes(const struct payload *payload)
{
	write_sample(payload, raw_bytes(payload->bytes, payload->size));
}

static void sample_of_nothing(const struct payload *payload)
{
	if (payload->type == DTX_ERROR)
		write_error_reply(payload, NULL);
	else
		write_sample(payload, json_null());
}

bool decoder_stackshot(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t offset)
{
	struct stackshot shot = { .context = decoder,
		                  .thread = writer_thread,
		                  .mapping = writer_mapping };
	bool whole = stackshot_read(&shot, bytes, size);
	writer_clock(&decoder->writer, &shot.clock);
	if (!whole)
		reject_at(offset + shot.fault_offset, shot.fault, raw_bytes(bytes, size));
	return whole;
}

/* No more pieces will come: reads those that did. */
static void decoder_end_stackshot(struct decoder *decoder)
{
	struct buf *bytes = &decoder->stackshot.bytes;
	if (bytes->size == 0)
		return;
	/* What was taken for the rest of a damaged stackshot may have been records. */
	if (!decoder_stackshot(decoder, (const uint8_t *)bytes->data, bytes->size, 0) &&
	    decoder->stackshot.pieces > 1) {
		writer_lose(&decoder->writer, "input");
		decoder->lost_step = true;
	}
	buf_free(bytes);
	memset(&decoder->stackshot, 0, sizeof decoder->stackshot);
}

/* A message with a stackshot, or with the next piece of one. */
static void decoder_stackshot_piece(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
	struct buf *held = &decoder->stackshot.bytes;
	buf_add(held, bytes, size);
	decoder->stackshot.pieces++;
	if (held->size > UNPACK_MAX_BYTES ||
	    !stackshot_is_cut(&decoder->stackshot.extent, (const uint8_t *)held->data, held->size))
		decoder_end_stackshot(decoder);
}

static void on_header(void *decoder, const struct trace_header *header)
{
	writer_clock(&((struct decoder *)decoder)->writer, header);
}

static void on_stackshot(void *decoder, const uint8_t *bytes, size_t size, uint64_t offset)
{
	decoder_stackshot(decoder, bytes, size, offset);
}

static void on_fault(void *decoder, const char *why, uint64_t offset)
{
	reject_at(offset, why, NULL);
	writer_lose(&((struct decoder *)decoder)->writer, "input");
}

void decoder_start(struct decoder *decoder)
{
	decoder->trace.sink = (struct trace_sink){ decoder,       writer_events, on_header,
		                                   writer_thread, on_stackshot,  on_fault };
	trace_restart(&decoder->trace, false);
	decoder->lost_step = false;
	decoder->continuous = (struct continuous_clock){ 0 };
	writer_begin(&decoder->writer);
}

bool decoder_end_trace(struct decoder *decoder)
{
	struct trace *trace = &decoder->trace;
	bool whole = trace_whole(trace);
	decoder_end_stackshot(decoder);
	if (!whole && trace->part != TRACE_UNREADABLE)
		reject_at(trace->offset,
		          trace->part == TRACE_RECORDS && trace->carry.size
		                  ? "the trace is cut short inside a record"
		                  : "the trace is cut short",
		          raw_bytes(trace->carry.data, trace->carry.size));
	trace_restart(trace, false);
	return whole;
}

void decoder_lose(struct decoder *decoder, const char *cause)
{
	/*
	 * What was carried over lacks its rest, and what comes next may lack its start. Before the
	 * first record, that may be the start of a stackshot.
	 */
	decoder->lost_step |= !trace_whole(&decoder->trace) || decoder->stackshot.bytes.size ||
	                      decoder->writer.last_ticks == 0;
	decoder_end_stackshot(decoder);
	trace_restart(&decoder->trace, false);
	writer_lose(&decoder->writer, cause);
}

enum {
	MESSAGE_STACKSHOT_SENT = 1024
};

static bool is_compressed(const struct payload *payload)
{
	return payload->type == DTX_COMPRESSED ||
	       (payload->type == TYPE_UNKNOWN && unpack_looks_lz4(payload->bytes, payload->size));
}

static bool is_tap_data(const struct payload *payload)
{
	return payload->source == SOURCE_KDEBUG && payload->size && !is_compressed(payload) &&
	       (payload->type == DTX_DATA || payload->type == TYPE_UNKNOWN);
}

bool payload_is_trace(const struct decoder *decoder, const struct payload *payload)
{
	if (!is_tap_data(payload))
		return false;
	enum tap_payload kind = trace_payload_kind(payload->bytes, payload->size);
	bool amid_stackshot = decoder->stackshot.bytes.size > 0;
	uint64_t last_ticks = decoder->writer.last_ticks;
	if (kind != TAP_RECORDS)
		return kind == TAP_HEADER;
	/* The first records come after a header. */
	if (amid_stackshot && last_ticks == 0)
		return false;
	return !(decoder->lost_step || amid_stackshot) ||
	       trace_plausible(payload->bytes, payload->size, last_ticks);
}

void payload_feed_trace(struct decoder *decoder, const struct payload *payload, bool starts)
{
	decoder_end_stackshot(decoder);
	if (starts && trace_payload_kind(payload->bytes, payload->size) == TAP_HEADER) {
		decoder_end_trace(decoder);
		trace_restart(&decoder->trace, true);
		/* Tracing was started again, and nothing was recorded meanwhile. */
		if (decoder->writer.last_ticks)
			writer_lose(&decoder->writer, "restart");
	}
	decoder->lost_step = false;
	trace_feed(&decoder->trace, payload->bytes, payload->size);
}

static void reject_unknown(struct decoder *decoder, const struct payload *payload)
{
	payload_reject(payload, "the payload is no binary property list");
	if (payload->source == SOURCE_KDEBUG)
		decoder_lose(decoder, "input"); /* it may have been records */
}

/* Returns whether the payload was trace data or a stackshot, and so is used. */
static bool take_tap_data(struct decoder *decoder, const struct payload *payload)
{
	enum tap_payload kind = trace_payload_kind(payload->bytes, payload->size);
	if (payload_is_trace(decoder, payload)) {
		payload_feed_trace(decoder, payload, true);
		return true;
	}
	if (kind == TAP_STACKSHOT)
		decoder_end_stackshot(decoder);
	else if (decoder->stackshot.bytes.size == 0)
		return false;
	decoder_stackshot_piece(decoder, payload->bytes, payload->size);
	return true;
}

/* The tap follows a stackshot with a message that says so. */
static void take_plist(struct decoder *decoder, const struct payload *payload)
{
	if (payload->source == SOURCE_KDEBUG && decoder->stackshot.bytes.size) {
		const char *why;
		uint64_t kind;
		json_t *message = keyed_archive_decode(payload->bytes, payload->size, &why);
		if (field_u64(message, "k", &kind) && kind == MESSAGE_STACKSHOT_SENT)
			decoder_end_stackshot(decoder);
		json_decref(message);
	}
	sample_of_plist(payload);
}

static bool decode_plain(struct decoder *decoder, const struct payload *payload)
{
	if (payload->size == 0)
		sample_of_nothing(payload);
	else if (payload->source == SOURCE_LOG)
		sample_of_log(payload, &decoder->continuous);
	else if (magic_of(payload->bytes, payload->size, NULL) == MAGIC_PLIST)
		take_plist(decoder, payload);
	else if (is_tap_data(payload) && take_tap_data(decoder, payload))
		return false;
	else if (is_tap_data(payload))
		payload_reject(payload, "these bytes follow a loss, and are not whole records");
	else if (payload->type == DTX_DATA && field_text(payload->origin, "source") == NULL)
		sample_of_bytes(payload);
	else
		reject_unknown(decoder, payload);
	return true;
}

bool payload_decode(struct decoder *decoder, const struct payload *payload)
{
	if (!is_compressed(payload))
		return decode_plain(decoder, payload);
	struct buf plain = { 0 };
	struct payload inner = *payload;
	const char *fault = unpack_lz4(&plain, payload->bytes, payload->size);
	inner.type = DTX_DATA;
	inner.bytes = (const uint8_t *)plain.data;
	inner.size = plain.size;
	if (fault)
		payload_reject(payload, fault);
	bool is_sample = fault || decode_plain(decoder, &inner);
	if (fault && payload->source == SOURCE_KDEBUG)
		decoder_lose(decoder, "input");
	buf_free(&plain);
	return is_sample;
}
