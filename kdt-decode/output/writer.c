#include "kdt-decode/output/writer.h"

#include <inttypes.h>

#include "common/apple/keyed_archive.h"
#include "common/base/base64.h"
#include "common/base/out.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/kdebug/images.h"
#include "common/kdebug/names.h"
#include "common/ndjson/field.h"
#include "common/ndjson/number.h"
#include "common/schema/parse.h"
#include "common/schema/quality.h"
#include "common/schema/record.h"

bool reject_quietly;

void reject(json_t *origin, const char *reason, json_t *raw)
{
	const char *source = field_text(origin, "source");
	json_t *record = record_rejected(source, reason, raw);
	if (!reject_quietly)
		complain(STATUS_INPUT, "%s%s%s", source ? source : "", source ? ": " : "", reason);
	json_object_update_missing(record, origin);
	record_emit(record);
	json_decref(origin);
}

void reject_at(uint64_t offset, const char *why, json_t *raw)
{
	struct buf reason = { 0 };
	buf_printf(&reason, "offset %" PRIu64 ": %s", offset, why);
	reject(json_pack("{ss}", "source", "kdebug"), reason.data, raw);
	buf_free(&reason);
}

void reject_rest(void)
{
	json_t *end = record_end("truncated");
	json_object_set_new(end, "told", json_true());
	record_emit(end);
}

json_t *raw_bytes(const void *bytes, size_t size)
{
	size_t kept = size < KEYED_ARCHIVE_MAX_BYTES ? size : KEYED_ARCHIVE_MAX_BYTES;
	struct buf text = { 0 };
	base64_encode(buf_reserve(&text, base64_size(kept)), bytes, kept);
	json_t *json = json_pack("{so so*}", "base64", json_string_nocheck(text.data), "size",
	                         kept < size ? record_u64(size) : NULL);
	buf_free(&text);
	return json;
}

void continuous_clock_note(struct continuous_clock *clock, const json_t *record)
{
	uint64_t ticks, continuous;
	if (!field_u64(record, "ticks", &ticks) ||
	    !field_u64(record, "continuousTicks", &continuous))
		return;
	*clock = (struct continuous_clock){ .known = continuous >= ticks,
		                            .lead = continuous - ticks };
}

json_t *continuous_clock_ticks(const struct continuous_clock *clock, uint64_t continuous_ticks)
{
	return clock->known && continuous_ticks > clock->lead
	               ? record_u64(continuous_ticks - clock->lead)
	               : json_null();
}

/* `ticks` and `pid` are stolen. */
static json_t *new_mark(const char *name, json_t *ticks, json_t *pid, uint64_t tid,
                        const char *from)
{
	return json_pack("{ss so so so so ss sb}", "type", record_name(RECORD_MARK), "name",
	                 record_text(name), "ticks", ticks, "pid", pid, "tid", record_u64(tid),
	                 "from", from, "experimental", true);
}

void mark_log(const struct os_log_entry *entry, const struct continuous_clock *clock,
              const json_t *origin)
{
	json_t *mark = new_mark(entry->message, continuous_clock_ticks(clock, entry->ticks),
	                        json_integer(entry->pid), entry->tid, "log");
	json_object_set_new(mark, "hostTime", field_ref(origin, "hostTime"));
	json_object_set_new(mark, "hostMono", field_ref(origin, "hostMono"));
	record_emit(mark);
}

static void mark_signpost(const struct event *event)
{
	char name[SIGNPOST_NAME_CAPACITY];
	if (signpost_name(event->id, name))
		record_emit(new_mark(name, record_u64(event->ticks), json_null(), event->tid,
		                     "signpost"));
}

void mark_named(const char *name, uint64_t ticks, int32_t pid, uint64_t tid)
{
	record_emit(new_mark(name, record_u64(ticks), json_integer(pid), tid, "signpost"));
}

json_t *file_capture(const char *kind, uint64_t hash)
{
	return json_pack("{ss si so sn sn s{} ss ss}", "type", record_name(RECORD_CAPTURE),
	                 "format", 1, "captureId", json_sprintf("file-%016" PRIx64, hash), "mode",
	                 "device", "labels", "tool", "kdt-decode " KDT_VERSION, "file", kind);
}

void writer_begin(struct writer *writer)
{
	writer->last_ticks = 0;
	writer->open_gap = NULL;
	writer->sites = 0;
	writer->has_clock = false;
	writer->checks = !writer->no_continuity;
	writer->continuity = (struct continuity){ 0 };
}

static void close_gap(struct writer *writer, uint64_t ticks)
{
	if (writer->open_gap)
		record_emit(record_gap(writer->open_gap, writer->last_ticks, ticks));
	writer->open_gap = NULL;
}

static void write_gaps(struct writer *writer, const struct event *event)
{
	if (event->tid || event->id == ID_LOST_EVENTS)
		close_gap(writer, event->ticks);
	if (event->id == ID_LOST_EVENTS)
		record_emit(record_gap("device", writer->last_ticks, event->ticks));
}

static void write_link(const struct writer *writer, const struct event *event, enum link link,
                       uint64_t from_ticks)
{
	if (writer->continuity.links == 1)
		record_emit(json_pack("{ss so}", "type", record_name(RECORD_CONTINUITY), "ticks",
		                      record_u64(event->ticks)));
	if (link == LINK_BROKEN) {
		json_t *gap = record_gap("unmarked", from_ticks, event->ticks);
		json_object_set_new(gap, "cpu", record_u64(event->cpu));
		record_emit(gap);
	}
}

HOT void write_record(const struct writer *writer, const struct event *event)
{
	char *to = event_format(out_reserve(EVENT_TEXT_CAPACITY), event);
	if (writer->names) {
		const char *member = names_member(writer->names, event->id);
		out_commit(to);
		out_join(member, strlen(member), "}\n", 2);
	} else {
		to[0] = '}';
		to[1] = '\n';
		out_commit(to + 2);
	}
}

HOT void take_event(struct writer *writer, const struct event *event)
{
	uint64_t from_ticks = 0;
	if (writer->open_gap || event->id == ID_LOST_EVENTS)
		write_gaps(writer, event);
	enum link link = writer->checks ? continuity_note(&writer->continuity, event, &from_ticks)
	                                : LINK_NONE;
	if (link != LINK_NONE)
		write_link(writer, event, link, from_ticks);
	if (event->tid)
		writer->last_ticks = event->ticks;
	if (writer->classes == NULL || classes_keep(writer->classes, event->id))
		write_record(writer, event);
	if (id_subclass(event->id) == SUBCLASS_SIGNPOST)
		mark_signpost(event);
}

void writer_events(void *writer, const uint8_t *bytes, size_t count)
{
	writer_clock(writer, &(struct trace_header){ 0 });
	for (const uint8_t *end = bytes + count * EVENT_BYTES; bytes < end; bytes += EVENT_BYTES) {
		struct event event = event_from_bytes(bytes);
		take_event(writer, &event);
	}
}

void writer_event(struct writer *writer, const struct event *event)
{
	take_event(writer, event);
}

void writer_line(struct writer *writer, const struct event_line *line)
{
	const struct event *event = &line->event;
	writer_clock(writer, &(struct trace_header){ 0 });
	if (event->tid) {
		close_gap(writer, event->ticks);
		writer->last_ticks = event->ticks;
	}
	if (writer->classes && !classes_keep(writer->classes, event->id))
		return;
	if (writer->names == NULL) {
		out_join(line->text, line->size, "\n", 1);
		return;
	}
	json_error_t error;
	json_t *json = parse_object(line->text, line->size, &error);
	size_t body = json_object_get(json, "name") ? 0 : line->body_size;
	const char *member = body ? names_member(writer->names, event->id) : "";
	out_join(line->text, body, member, strlen(member));
	out_join(line->text + body, line->size - body, "\n", 1);
	json_decref(json);
}

void writer_thread(void *writer, uint64_t tid, int32_t pid, const char *name)
{
	(void)writer;
	record_emit(json_pack("{ss so si so}", "type", record_name(RECORD_THREAD), "tid",
	                      record_u64(tid), "pid", (int)pid, "process",
	                      record_text(*name ? name : NULL)));
}

void writer_mapping(const struct mapping *mapping)
{
	char uuid[UUID_TEXT_CAPACITY];
	if (mapping->uuid)
		image_uuid_text(mapping->uuid, uuid);
	record_emit(json_pack("{ss so? ss? so? so? so sb}", "type", record_name(RECORD_MAPPING),
	                      "pid", mapping->pid == NO_PID ? NULL : json_integer(mapping->pid),
	                      "uuid", mapping->uuid ? uuid : NULL, "address",
	                      mapping->uuid ? json_sprintf("0x%" PRIx64, mapping->address) : NULL,
	                      "size", mapping->size ? record_u64(mapping->size) : NULL, "path",
	                      record_text(mapping->path), "sharedCache", mapping->is_cache));
}

void writer_clock(struct writer *writer, const struct trace_header *header)
{
	bool instant = header->ticks && header->unix_micros;
	struct timebase timebase = writer->fixed.numer ? writer->fixed : header->timebase;
	if (writer->has_clock || timebase.numer == 0)
		return;
	writer->has_clock = true;
	record_emit(json_pack("{ss so so so? so?}", "type", record_name(RECORD_CLOCK), "numer",
	                      record_u64(timebase.numer), "denom", record_u64(timebase.denom),
	                      "ticks", instant ? record_u64(header->ticks) : NULL, "unixTime",
	                      instant ? json_real((double)header->unix_micros / 1e6) : NULL));
}

void writer_lose(struct writer *writer, const char *cause)
{
	if (writer->open_gap == NULL)
		writer->open_gap = cause;
	continuity_forget(&writer->continuity);
}

void writer_end(struct writer *writer)
{
	close_gap(writer, 0);
}

uint64_t hash_u64(uint64_t hash, uint64_t number)
{
	uint8_t bytes[8];
	put_le(bytes, sizeof bytes, number);
	return hash_bytes(hash, bytes, sizeof bytes);
}

void writer_begin_recording(struct writer *writer, json_t *capture)
{
	struct timebase fixed = writer->fixed;
	record_emit(json_incref(capture));
	writer_begin(writer);
	writer->checks = false; /* Instruments keeps only the records that its template asks for */
	writer->fixed = (struct timebase){ 0 };
	writer_clock(writer, &(struct trace_header){ .timebase = { 1, 1 } });
	writer->fixed = fixed;
}

json_t *time_json(uint64_t time, double unit)
{
	return time == NO_TIME ? json_null()
	                       : record_rounded((double)time / unit, unit < 1e9 ? 6 : 9);
}

json_t *process_record(enum record_type type, int32_t pid, const char *process)
{
	return json_pack("{ss so? so}", "type", record_name(type), "pid",
	                 pid == NO_PID ? NULL : json_integer(pid), "process", record_text(process));
}

/* `fields` is stolen. */
static json_t *row_record(enum record_type type, struct measured_row row, json_t *fields)
{
	json_t *record = process_record(type, row.pid, row.process);
	json_object_update_new(record, fields);
	json_object_update_new(record, json_pack("{so so}", "ticks", record_u64(row.time), "ms",
	                                         time_json(row.length, 1e6)));
	return record;
}

void period_write(struct measured_row row, const char *name)
{
	record_emit(row_record(RECORD_PERIOD, row, json_pack("{so}", "name", record_text(name))));
}

void finding_write(json_t *capture, enum record_type type, struct measured_row row, json_t *fields)
{
	json_t *record = row_record(type, row, fields);
	json_object_update_new(
		record, json_pack("{so ss ss}", "traceSeconds", time_json(row.time, 1e9), "quality",
	                          quality_name(QUALITY_CANDIDATE), "measuredBy", "instruments"));
	record_emit(capture_stamp(&(struct capture){ .record = capture }, record));
}

const char *public_path(const char *path)
{
	const char *system = path ? path_in_system(path) : NULL;
	return system ? system : path_last_part(path);
}

/* Instruments names a stripped function by its address. */
static const char *true_name(const char *name)
{
	return name && *name && strncmp(name, "0x", 2) != 0 ? name : NULL;
}

uint32_t site_write(struct writer *writer, const struct site *site)
{
	json_t *load = site->uuid ? json_sprintf("0x%" PRIx64, site->load_address) : NULL;
	record_emit(json_pack("{ss so so sb so so so? so so so?}", "type", record_name(RECORD_SITE),
	                      "id", record_u64(writer->sites), "address",
	                      json_sprintf("0x%" PRIx64, site->address), "return", site->is_return,
	                      "function", record_text(true_name(site->function)), "file",
	                      record_text(path_last_part(site->file)), "line",
	                      site->line ? record_u64(site->line) : NULL, "path",
	                      record_text(public_path(site->image)), "uuid",
	                      record_text(site->uuid), "loadAddress", load));
	return writer->sites++;
}

static void add_count(struct buf *line, const char *before, uint64_t value)
{
	char digits[NUMBER_CAPACITY];
	buf_add_text(line, before);
	buf_add(line, digits, (size_t)(number_count(digits, value) - digits));
}

/* There may be millions, so no tree is built. */
void backtrace_write(const struct backtrace *backtrace)
{
	static struct buf line;
	line.size = 0;
	add_count(&line, "{\"type\":\"backtrace\",\"ticks\":", backtrace->ticks);
	if (backtrace->pid == NO_PID)
		buf_add_text(&line, ",\"pid\":null");
	else
		add_count(&line, ",\"pid\":", (uint64_t)backtrace->pid);
	buf_add_text(&line, ",\"process\":");
	if (backtrace->process)
		text_quote(&line, backtrace->process, strlen(backtrace->process));
	else
		buf_add_text(&line, "null");
	add_count(&line, ",\"tid\":", backtrace->tid);
	buf_add_text(&line, backtrace->main_thread < 0 ? ",\"mainThread\":null"
	                    : backtrace->main_thread   ? ",\"mainThread\":true"
	                                               : ",\"mainThread\":false");
	buf_add_text(&line, backtrace->running ? ",\"running\":true" : ",\"running\":false");
	add_count(&line, backtrace->in_cycles ? ",\"cycles\":" : ",\"ns\":", backtrace->weight);
	buf_add_text(&line, ",\"sites\":[");
	for (size_t i = 0; i < backtrace->count; i++)
		add_count(&line, i ? "," : "", backtrace->sites[i]);
	out_join(line.data, line.size, "]}\n", 3);
}
