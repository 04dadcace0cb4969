#include "kdt-decode/decoder.h"

#include "common/apple/dtx.h"
#include "common/apple/keyed_archive.h"
#include "common/apple/magic.h"
#include "common/apple/os_log.h"
#include "common/base/out.h"
#include "common/base/path.h"
#include "common/ndjson/field.h"
#include "kdt-decode/unpack.h"

enum {
	MESSAGE_STACKSHOT_SENT = 1024
};

static void reject_payload(const struct payload *payload, const char *why)
{
	reject(json_incref(payload->origin), raw_bytes(payload->bytes, payload->size), "%s", why);
}

/* An error reply is an answer, not damage. `error` is stolen. */
static void write_error_reply(const struct payload *payload, json_t *error)
{
	const char *words =
		field_text(json_object_get(error, "NSUserInfo"), "NSLocalizedDescription");
	AUTO_FREE char *reason = xprintf("the device answered with an error%s%s", words ? ": " : "",
	                                 words ? words : "");
	json_t *record = record_rejected(field_text(payload->origin, "source"), reason, error);
	json_object_update_missing(record, payload->origin);
	record_emit(record);
}

/* The line up to its value. It has room for most values, which are smaller as JSON. */
static struct buf begin_sample(const struct payload *payload)
{
	struct buf line = { 0 };
	json_auto_t *record = json_pack("{ss}", "type", record_name(RECORD_SAMPLE));
	json_object_update(record, payload->origin);
	buf_reserve(&line, payload->size < OUT_CAPACITY ? payload->size + 256 : OUT_CAPACITY);
	record_format(&line, record);
	line.size--;
	buf_add_text(&line, ",\"value\":");
	return line;
}

/* Adds the arguments, and writes the line. */
static void end_sample(const struct payload *payload, struct buf *line)
{
	const char *why = NULL;
	size_t without_args = line->size;
	if (payload->aux_size) {
		buf_add_text(line, ",\"args\":");
		if (!dtx_aux_write(line, payload->aux, payload->aux_size, &why))
			line->size = without_args;
	}
	if (line->size >= RECORD_MAX_BYTES)
		reject_payload(payload, "the message is over 16 MiB as JSON");
	else
		out_join(line->data, line->size, "}\n", 2);
	if (why)
		reject(json_incref(payload->origin), raw_bytes(payload->aux, payload->aux_size),
		       "%s", why);
}

/* `value` is stolen. */
static void write_sample(const struct payload *payload, json_t *value)
{
	AUTO_FREE struct buf line = begin_sample(payload);
	record_format(&line, value);
	end_sample(payload, &line);
	json_decref(value);
}

bool payload_decode_plist(const struct payload *payload)
{
	/* An object's class is its last member. */
	static const char error_end[] = ",\"class\":\"NSError\"}";
	const char *why;
	AUTO_FREE struct buf line = begin_sample(payload);
	size_t start = line.size;
	bool whole = keyed_archive_write(&line, &(struct keyed_archive_budget){ 0 }, payload->bytes,
	                                 payload->size, &why);
	if (!whole)
		reject_payload(payload, why);
	else if (payload->type == DTX_ERROR ||
	         strcmp(line.data + line.size - strlen(error_end), error_end) == 0)
		write_error_reply(payload,
		                  keyed_archive_parse(line.data + start, line.size - start));
	else
		end_sample(payload, &line);
	return whole;
}

/* An entry of the log relay; and after it the mark that it is, if it is one. */
static void decode_log(const struct decoder *decoder, const struct payload *payload)
{
	struct os_log_entry entry;
	const char *why = os_log_parse(payload->bytes, payload->size, &entry);
	if (why || entry.kind != OS_LOG_KIND_MESSAGE) {
		reject_payload(payload, why ? why : "the log entry is no message");
		return;
	}
	bool has_ticks = decoder->has_log_lead && entry.ticks > decoder->log_lead;
	json_auto_t *ticks = has_ticks ? record_u64(entry.ticks - decoder->log_lead) : json_null();
	write_sample(payload,
	             json_pack("{si so sO so si so so so so so}", "pid", (int)entry.pid, "tid",
	                       record_u64(entry.tid), "ticks", ticks, "unixTime",
	                       record_rounded(entry.unix_time, 6), "level", (int)entry.level,
	                       "process", record_text(entry.process), "image",
	                       record_text(entry.image), "subsystem", record_text(entry.subsystem),
	                       "category", record_text(entry.category), "message",
	                       record_text(entry.message)));
	if (!os_log_is_mark(&entry))
		return;
	json_t *mark = app_mark(entry.message, json_incref(ticks), entry.pid, entry.tid, "log");
	if (capture_is_bystander(decoder->writer.capture, path_last_part(entry.process)))
		json_object_set_new(mark, "bystander", json_true());
	record_emit(record_add(mark, "{so so}", "hostTime", field_ref(payload->origin, "hostTime"),
	                       "hostMono", field_ref(payload->origin, "hostMono")));
}

/* No more pieces will come: reads those that did. */
static void end_stackshot(struct decoder *decoder)
{
	struct stackshot_pieces *pieces = &decoder->stackshot;
	if (pieces->count == 0)
		return;
	/* What was taken for the rest of a damaged stackshot may have been records. */
	if (!stackshot_decode(&decoder->writer, pieces->bytes.data, pieces->bytes.size, 0) &&
	    pieces->count > 1) {
		writer_lose(&decoder->writer, "input");
		decoder->lost_step = true;
	}
	buf_free(&pieces->bytes);
	*pieces = (struct stackshot_pieces){ 0 };
}

static void on_stackshot(void *writer, const uint8_t *bytes, size_t size, uint64_t offset)
{
	stackshot_decode(writer, bytes, size, offset);
}

static void on_fault(void *writer, const char *why, uint64_t offset)
{
	reject_at(offset, NULL, why);
	writer_lose(writer, "input");
}

void decoder_start(struct decoder *decoder)
{
	decoder->trace.sink = (struct trace_sink){ &decoder->writer, writer_events, writer_clock,
		                                   write_thread,     on_stackshot,  on_fault };
	trace_restart(&decoder->trace, false);
	decoder->lost_step = decoder->has_log_lead = false;
	writer_begin(&decoder->writer);
}

bool decoder_end_trace(struct decoder *decoder)
{
	struct trace *trace = &decoder->trace;
	bool whole = trace_whole(trace),
	     in_record = trace->part == TRACE_RECORDS && trace->carry.size;
	end_stackshot(decoder);
	if (!whole && trace->part != TRACE_UNREADABLE)
		reject_at(trace->offset, raw_bytes(trace->carry.data, trace->carry.size),
		          in_record ? "the trace is cut short inside a record"
		                    : "the trace is cut short");
	trace_restart(trace, false);
	return whole;
}

void decoder_lose(struct decoder *decoder, const char *cause)
{
	/*
	 * What was carried over lacks its rest, and what comes next may lack its start. Before the
	 * first record, that may be the start of a stackshot.
	 */
	decoder->lost_step |= !trace_whole(&decoder->trace) || decoder->stackshot.count ||
	                      decoder->writer.last_ticks == 0;
	end_stackshot(decoder);
	trace_restart(&decoder->trace, false);
	writer_lose(&decoder->writer, cause);
}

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
	bool amid_stackshot = decoder->stackshot.count > 0;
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
	end_stackshot(decoder);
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

/* Returns whether it was trace data or a piece of a stackshot. Anything else is rejected. */
static bool take_tap_data(struct decoder *decoder, const struct payload *payload)
{
	if (payload_is_trace(decoder, payload)) {
		payload_feed_trace(decoder, payload, true);
		return true;
	}
	if (trace_payload_kind(payload->bytes, payload->size) == TAP_STACKSHOT) {
		end_stackshot(decoder);
	} else if (decoder->stackshot.count == 0) {
		reject_payload(payload, "these bytes follow a loss, and are not whole records");
		return false;
	}
	if (!stackshot_add_piece(&decoder->stackshot, payload->bytes, payload->size))
		end_stackshot(decoder);
	return true;
}

/* The tap follows a stackshot with a message that says so. */
static bool says_stackshot_sent(const struct payload *payload)
{
	const char *why;
	uint64_t kind;
	json_auto_t *message = keyed_archive_decode(payload->bytes, payload->size, &why);
	return field_u64(message, "k", &kind) && kind == MESSAGE_STACKSHOT_SENT;
}

static void reject_unreadable(struct decoder *decoder, const struct payload *payload,
                              const char *why)
{
	reject_payload(payload, why);
	if (payload->source == SOURCE_KDEBUG)
		decoder_lose(decoder, "input"); /* it may have been records */
}

bool payload_decode(struct decoder *decoder, const struct payload *payload)
{
	bool is_sample = true;
	if (is_compressed(payload)) {
		AUTO_FREE struct buf plain = { 0 };
		const char *why = unpack_lz4(&plain, payload->bytes, payload->size);
		struct payload inner = *payload;
		inner.type = DTX_DATA;
		inner.bytes = plain.data;
		inner.size = plain.size;
		if (why)
			reject_unreadable(decoder, payload, why);
		else
			is_sample = payload_decode(decoder, &inner);
	} else if (payload->size == 0 && payload->type == DTX_ERROR) {
		write_error_reply(payload, NULL);
	} else if (payload->size == 0) {
		write_sample(payload, json_null());
	} else if (payload->source == SOURCE_LOG) {
		decode_log(decoder, payload);
	} else if (magic_of(payload->bytes, payload->size, NULL) == MAGIC_PLIST) {
		if (payload->source == SOURCE_KDEBUG && decoder->stackshot.count &&
		    says_stackshot_sent(payload))
			end_stackshot(decoder);
		payload_decode_plist(payload);
	} else if (is_tap_data(payload)) {
		is_sample = !take_tap_data(decoder, payload);
	} else if (payload->type == DTX_DATA && field_text(payload->origin, "source") == NULL) {
		write_sample(payload, raw_bytes(payload->bytes, payload->size));
	} else {
		reject_unreadable(decoder, payload, "the payload is no binary property list");
	}
	return is_sample;
}
