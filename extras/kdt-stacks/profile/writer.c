#include "extras/kdt-stacks/profile/writer.h"

#include <math.h>

#include "common/base/out.h"
#include "common/ndjson/number.h"
#include "common/schema/quality.h"
#include "extras/kdt-stacks/profile/frame_text.h"

enum {
	MAX_LISTED = 65536,
	CACHE_LINE_BYTES = 64,
	PREFETCHED_BYTES = 4 * CACHE_LINE_BYTES,
};

static void list_image(struct writer *self, const struct frame *frame)
{
	const struct loaded *image = frame->image;
	self->had_image = true;
	if (image->module || frame->location)
		return;
	uint64_t key = hash_bytes(HASH_START, image->uuid, UUID_BYTES);
	if (map_get(&self->listed, key))
		return;
	if (self->listed.count == MAX_LISTED)
		map_clear(&self->listed, NULL);
	map_put(&self->listed, key, self);
	json_t *record =
		json_pack("{ss so ss so sb}", "type", record_name(RECORD_IMAGE), "image",
	                  record_text(image->name), "uuid", image->uuid_text, "path",
	                  record_text(image->path && strchr(image->path, '/') ? image->path : NULL),
	                  "symbols", false);
	record_emit(capture_stamp(self->capture, record));
	if (image->name)
		symbols_explain(self->symbols, image->name, image->uuid);
}

static void add_key(struct buf *line, const char *key)
{
	buf_add_literal(line, ",\"");
	buf_add_text(line, key);
	buf_add_literal(line, "\":");
}

static void add_text(struct writer *self, const char *key, const char *text)
{
	add_key(&self->line, key);
	buf_add_quoted(&self->line, text);
}

static void add_count(struct writer *self, const char *key, uint64_t value)
{
	add_key(&self->line, key);
	buf_add_count(&self->line, value);
}

static void add_word(struct writer *self, const char *key, const char *word)
{
	add_key(&self->line, key);
	buf_add_text(&self->line, word);
}

/* A time to the nanosecond, in a unit of that many. */
static void add_time(struct writer *self, const char *key, uint64_t ticks, double unit, bool known)
{
	char text[NUMBER_CAPACITY] = "null";
	struct timebase timebase = self->capture->timebase;
	if (known && timebase.numer)
		*number_real(text, round(timebase_seconds(timebase, ticks) * 1e9) / unit) = '\0';
	add_word(self, key, text);
}

static void add_weight(struct writer *self, const struct row *row)
{
	struct weight weight = row->weight;
	const char *reason = weight_reason(weight.kind);
	if (reason == NULL && self->capture->timebase.numer == 0) {
		reason = REASON_NO_TIMEBASE;
		self->lacked_timebase = true;
	}
	self->lacked_period |= weight.kind == WEIGHT_NO_PERIOD;
	add_text(self, "state", weight_state(weight.kind));
	add_count(self, "samples", row->samples);
	add_time(self, "ms", weight.ticks, 1e6, reason == NULL);
	add_text(self, "quality", quality_name(reason ? QUALITY_MISSING : QUALITY_SAMPLED));
	if (reason)
		add_text(self, "reason", reason);
	add_time(self, "periodMs", weight.period, 1e6, weight.period);
}

static void add_single(struct writer *self, const struct row *row)
{
	add_count(self, "ticks", row->ticks.from);
	add_time(self, "traceSeconds", row->ticks.from, 1e9, true);
	add_word(self, "requests", "[");
	for (size_t i = 0; i < row->samples; i++) {
		struct weighed_request request = row->requests[i];
		buf_add_text(&self->line, i ? ",{\"ticks\":" : "{\"ticks\":");
		buf_add_count(&self->line, request.ticks);
		add_time(self, "traceSeconds", request.ticks, 1e9, true);
		add_text(self, "state", weight_state(request.weight.kind));
		add_time(self, "ms", request.weight.ticks, 1e6,
		         !weight_reason(request.weight.kind));
		buf_add_literal(&self->line, "}");
	}
	buf_add_literal(&self->line, "]");
}

static void add_owner(struct writer *self, const struct row *row, const struct launch *launch)
{
	static const char *const main_thread[] = {
		[MAIN_UNKNOWN] = "null", [MAIN_YES] = "true", [MAIN_NO] = "false"
	};
	add_count(self, "pid", (uint64_t)row->process.pid);
	add_text(self, "process", row->process.name);
	add_count(self, "tid", row->tid);
	add_word(self, "mainThread", main_thread[row->main_thread]);
	add_text(self, "phase", row->phase < PHASE_COUNT ? phase_info[row->phase].key : NULL);
	if (launch)
		add_count(self, "startTicks", launch->ticks.from);
	else
		add_word(self, "startTicks", "null");
}

static void add_frames(struct writer *self, const struct row *row)
{
	add_word(self, "frames", row->frame_count ? "[" : "null");
	/* A big app's names lie all over memory, so fetch those of a whole stack side by side. */
	for (size_t i = 0; i < row->frame_count; i++)
		__builtin_prefetch(row->frames[i]->location);
	for (size_t i = 0; i < row->frame_count; i++) {
		const struct location *location = row->frames[i]->location;
		uintptr_t name = location ? (uintptr_t)location->sites[0].function : 0;
		for (uintptr_t at = 0; name && at < PREFETCHED_BYTES; at += CACHE_LINE_BYTES)
			__builtin_prefetch(
				(const void *)(name + at)); /* NOLINT(performance-no-int-to-ptr) */
	}
	for (size_t i = 0; i < row->frame_count; i++) {
		struct frame *frame = row->frames[i];
		if (frame->image && frame->image->members.size == 0)
			list_image(self, frame);
		frame_format(&self->line, frame);
		buf_add(&self->line, i + 1 < row->frame_count ? "," : "]", 1);
	}
}

/* `stamp` is an object with the capture's fields. A tree for each line would halve the speed. */
static void write_row(struct writer *self, const struct row *row, const struct launch *launch,
                      const struct buf *stamp)
{
	struct buf *line = &self->line;
	line->size = 0;
	buf_add_literal(line, "{\"type\":");
	buf_add_quoted(line, record_name(RECORD_STACK));
	add_owner(self, row, launch);
	add_weight(self, row);
	if (row->requests) {
		add_single(self, row);
	} else {
		add_count(self, "fromTicks", row->ticks.from);
		add_count(self, "toTicks", row->ticks.to);
	}
	add_word(self, "truncated", row->truncated ? "true" : "false");
	if (row->is_async)
		add_word(self, "experimental", "true");
	buf_add_literal(line, ",");
	buf_add(line, stamp->data + 1, stamp->size - 2);
	add_frames(self, row);
	out_join(line->data, line->size, "}\n", 2);
}

void writer_flush(struct writer *writer, struct table *table, const struct launch *launch)
{
	struct buf stamp = { 0 };
	json_t *fields = capture_stamp(writer->capture, json_object());
	record_format(&stamp, fields);
	json_decref(fields);
	symbols_demangle(writer->symbols);
	for (size_t i = 0; i < table->count; i++)
		write_row(writer, table->rows[i], launch, &stamp);
	table_clear(table);
	buf_free(&stamp);
}

void writer_free(struct writer *writer)
{
	map_clear(&writer->listed, NULL);
	buf_free(&writer->line);
}
