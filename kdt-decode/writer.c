#include "kdt-decode/writer.h"

#include <inttypes.h>

#include "common/apple/keyed_archive.h"
#include "common/base/alloc.h"
#include "common/base/base64.h"
#include "common/base/out.h"
#include "common/base/text.h"
#include "common/kdebug/ids.h"
#include "common/kdebug/images.h"
#include "common/ndjson/field.h"

bool reject_quietly;

void emit(enum record_type type, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	json_t *record = json_vpack_ex(NULL, 0, format, args);
	va_end(args);
	json_object_set_new(record, "type", json_string(record_name(type)));
	record_emit(record);
}

json_t *pid_json(int32_t pid)
{
	return pid == NO_PID ? json_null() : json_integer(pid);
}

json_t *raw_bytes(const void *bytes, size_t size)
{
	size_t kept = size < KEYED_ARCHIVE_MAX_BYTES ? size : KEYED_ARCHIVE_MAX_BYTES;
	AUTO_FREE struct buf text = { 0 };
	base64_encode(buf_reserve(&text, base64_size(kept)), bytes, kept);
	return json_pack("{so so*}", "base64", json_string_nocheck(text.data), "size",
	                 kept < size ? record_u64(size) : NULL);
}

void reject(json_t *origin, json_t *raw, const char *format, ...)
{
	const char *source = field_text(origin, "source");
	AUTO_FREE struct buf why = { 0 };
	va_list args;
	va_start(args, format);
	buf_vprintf(&why, format, args);
	va_end(args);
	if (!reject_quietly)
		complain(STATUS_INPUT, "%s%s%s", source ? source : "", source ? ": " : "",
		         why.data);
	json_t *record = record_rejected(source, why.data, raw);
	json_object_update_missing_new(record, origin);
	record_emit(record);
}

void reject_at(uint64_t offset, json_t *raw, const char *why)
{
	reject(json_pack("{ss}", "source", "kdebug"), raw, "offset %" PRIu64 ": %s", offset, why);
}

void reject_rest(void)
{
	record_emit(record_add(record_end("truncated"), "{sb}", "told", true));
}

json_t *file_capture(const char *kind, uint64_t hash)
{
	return json_pack("{ss si so sn sn s{} ss ss}", "type", record_name(RECORD_CAPTURE),
	                 "format", 1, "captureId", json_sprintf("file-%016" PRIx64, hash), "mode",
	                 "device", "labels", "tool", "kdt-decode " KDT_VERSION, "file", kind);
}

json_t *app_mark(const char *name, json_t *ticks, int32_t pid, uint64_t tid, const char *from)
{
	return json_pack("{ss so so so so ss sb}", "type", record_name(RECORD_MARK), "name",
	                 record_text(name), "ticks", ticks, "pid", pid_json(pid), "tid",
	                 record_u64(tid), "from", from, "experimental", true);
}

void write_mapping(const struct mapping *mapping)
{
	char uuid[UUID_TEXT_CAPACITY];
	if (mapping->uuid)
		image_uuid_text(mapping->uuid, uuid);
	emit(RECORD_MAPPING, "{so ss? so? so? so sb}", "pid", pid_json(mapping->pid), "uuid",
	     mapping->uuid ? uuid : NULL, "address",
	     mapping->uuid ? json_sprintf("0x%" PRIx64, mapping->address) : NULL, "size",
	     mapping->size ? record_u64(mapping->size) : NULL, "path", record_text(mapping->path),
	     "sharedCache", mapping->is_cache);
}

void write_thread(void *context, uint64_t tid, int32_t pid, const char *name)
{
	struct writer *writer = context;
	if (writer && writer->capture)
		threads_add(&writer->threads, tid, pid, name);
	emit(RECORD_THREAD, "{so si so}", "tid", record_u64(tid), "pid", (int)pid, "process",
	     record_text(name && *name ? name : NULL));
}

void writer_name(struct writer *writer, uint32_t id, const char *name)
{
	struct buf member = { 0 };
	buf_add_text(&member, ",\"name\":");
	text_quote(&member, name, strlen(name));
	free(map_get(&writer->names, id_event(id)));
	map_put(&writer->names, id_event(id), member.data);
}

static const char *name_member(struct writer *writer, uint32_t id)
{
	const char *member = map_get(&writer->names, id_event(id));
	const char *name = member ? NULL : debugid_name(id);
	if (name == NULL)
		return member ? member : ",\"name\":null";
	writer_name(writer, id, name);
	return map_get(&writer->names, id_event(id));
}

void writer_begin(struct writer *writer)
{
	writer->last_ticks = 0;
	writer->open_gap = NULL;
	writer->has_clock = false;
	writer->checks_continuity = !writer->no_continuity;
	writer->continuity = (struct continuity){ 0 };
	threads_clear(&writer->threads);
}

void writer_clock(void *context, const struct trace_header *header)
{
	struct writer *writer = context;
	bool instant = header->ticks && header->unix_micros;
	struct timebase timebase = writer->fixed.numer ? writer->fixed : header->timebase;
	if (writer->has_clock || timebase.numer == 0)
		return;
	writer->has_clock = true;
	emit(RECORD_CLOCK, "{so so so? so?}", "numer", record_u64(timebase.numer), "denom",
	     record_u64(timebase.denom), "ticks", instant ? record_u64(header->ticks) : NULL,
	     "unixTime", instant ? json_real((double)header->unix_micros / 1e6) : NULL);
}

void writer_lose(struct writer *writer, const char *cause)
{
	if (writer->open_gap == NULL)
		writer->open_gap = cause;
	continuity_forget(&writer->continuity);
}

void writer_close_gap(struct writer *writer, uint64_t ticks)
{
	if (writer->open_gap)
		record_emit(record_gap(writer->open_gap, writer->last_ticks, ticks));
	writer->open_gap = NULL;
}

/* What attribution and gaps need is always kept. */
HOT bool is_kept(const struct writer *writer, uint32_t id)
{
	return writer->classes == NULL || writer->classes[id_subclass(id)] ||
	       id_class(id) == CLASS_TRACE || id == ID_CONTEXT_SWITCH || id == ID_SAMPLE_THREAD;
}

HOT void check_continuity(struct writer *writer, const struct event *event)
{
	uint64_t from_ticks = 0;
	enum link link = continuity_note(&writer->continuity, event, &from_ticks);
	if (link != LINK_NONE && writer->continuity.links == 1)
		emit(RECORD_CONTINUITY, "{so}", "ticks", record_u64(event->ticks));
	if (link == LINK_BROKEN)
		record_emit(record_add(record_gap("unmarked", from_ticks, event->ticks), "{so}",
		                       "cpu", record_u64(event->cpu)));
}

HOT void write_event(struct writer *writer, const struct event *event)
{
	char *to = event_format(out_reserve(EVENT_TEXT_CAPACITY), event);
	if (writer->has_names) {
		const char *member = name_member(writer, event->id);
		out_commit(to);
		out_join(member, strlen(member), "}\n", 2);
	} else {
		to[0] = '}';
		to[1] = '\n';
		out_commit(to + 2);
	}
}

/* The sender is not waited for: a thread that has no name yet may be the app's. */
static void write_signpost_mark(struct writer *writer, const struct event *event, const char *name)
{
	bool settled;
	const struct owner *owner = threads_owner(&writer->threads, event->tid, &settled);
	json_t *mark = app_mark(name, record_u64(event->ticks), NO_PID, event->tid, "signpost");
	if (settled && writer->capture && !writer->capture->ended &&
	    capture_is_bystander(writer->capture, owner->name))
		json_object_set_new(mark, "bystander", json_true());
	record_emit(mark);
}

HOT void take_event(struct writer *writer, const struct event *event)
{
	char name[SIGNPOST_NAME_CAPACITY];
	if (event->id == ID_LOST_EVENTS) {
		writer_close_gap(writer, event->ticks);
		record_emit(record_gap("device", writer->last_ticks, event->ticks));
	} else if (writer->open_gap && event->tid) {
		writer_close_gap(writer, event->ticks);
	}
	if (writer->checks_continuity)
		check_continuity(writer, event);
	if (event->tid)
		writer->last_ticks = event->ticks;
	if (is_kept(writer, event->id))
		write_event(writer, event);
	if (id_class(event->id) == CLASS_TRACE && writer->capture)
		threads_note(&writer->threads, event);
	else if (id_subclass(event->id) == SUBCLASS_SIGNPOST && signpost_name(event->id, name))
		write_signpost_mark(writer, event, name);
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
		writer_close_gap(writer, event->ticks);
		writer->last_ticks = event->ticks;
	}
	if (!is_kept(writer, event->id))
		return;
	size_t done = 0;
	if (writer->has_names) {
		json_auto_t *json = parse_object(line->text, line->size, &(json_error_t){ 0 });
		const char *member =
			json_object_get(json, "name") ? "" : name_member(writer, event->id);
		done = line->body_size;
		out_join(line->text, done, member, done ? strlen(member) : 0);
	}
	out_join(line->text + done, line->size - done, "\n", 1);
}
