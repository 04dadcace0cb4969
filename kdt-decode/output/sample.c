#include "kdt-decode/output/sample.h"

#include "common/apple/dtx.h"
#include "common/apple/keyed_archive.h"
#include "common/base/out.h"
#include "common/ndjson/field.h"
#include "common/ndjson/split.h"
#include "common/schema/record.h"
#include "kdt-decode/output/reject.h"

void payload_reject(const struct payload *payload, const char *why)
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

void sample_of_log(const struct payload *payload, const struct continuous_clock *clock)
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

void sample_of_bytes(const struct payload *payload)
{
	write_sample(payload, raw_bytes(payload->bytes, payload->size));
}

void sample_of_nothing(const struct payload *payload)
{
	if (payload->type == DTX_ERROR)
		write_error_reply(payload, NULL);
	else
		write_sample(payload, json_null());
}
