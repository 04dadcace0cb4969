#include "kdt-decode/output/writer.h"

#include <inttypes.h>

#include "common/base/out.h"
#include "common/kdebug/images.h"
#include "common/ndjson/field.h"
#include "common/schema/parse.h"
#include "common/schema/record.h"
#include "kdt-decode/output/mark.h"
#include "kdt-decode/output/names.h"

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
