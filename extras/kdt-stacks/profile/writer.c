#include "extras/kdt-stacks/profile/writer.h"

#include <math.h>

#include "common/base/hex.h"
#include "common/base/out.h"
#include "common/base/text.h"
#include "common/engine/fingerprint.h"
#include "common/ndjson/number.h"
#include "common/schema/quality.h"
#include "extras/kdt-stacks/profile/frames.h"

/* For a string literal, whose length is known. */
#define buf_add_literal(to, literal) buf_add(to, literal, sizeof(literal "") - 1)

/* Null if the text is NULL or empty. */
static void buf_add_quoted(struct buf *to, const char *text)
{
	if (text && *text)
		text_quote(to, text, strlen(text));
	else
		buf_add_literal(to, "null");
}

static void buf_add_count(struct buf *to, uint64_t value)
{
	char digits[NUMBER_CAPACITY];
	buf_add(to, digits, (size_t)(number_count(digits, value) - digits));
}

static void add_hex(struct buf *to, uint64_t value)
{
	char digits[16];
	size_t zeros = (size_t)__builtin_clzll(value | 1) / 4;
	hex_put(digits, value);
	buf_add(to, digits + zeros, sizeof digits - zeros);
}

static void add_place(struct buf *to, const struct frame *frame)
{
	struct loaded_image *image = frame->image;
	buf_add_literal(to, "{\"address\":\"0x");
	add_hex(to, frame->address);
	if (image == NULL) {
		buf_add_literal(to,
		                "\",\"image\":null,\"uuid\":null,\"offset\":null,\"function\":");
		return;
	}
	if (image->members.size == 0) {
		buf_add_literal(&image->members, "\",\"image\":");
		buf_add_quoted(&image->members, image->name);
		buf_printf(&image->members, ",\"uuid\":\"%s\",\"offset\":\"0x", image->uuid_text);
	}
	buf_add(to, image->members.data, image->members.size);
	add_hex(to, frame->address - image->address);
	buf_add_literal(to, "\",\"function\":");
}

static void add_name(struct buf *to, const struct name *name)
{
	if (name)
		buf_add(to, name->quoted, name->size);
	else
		buf_add_literal(to, "null");
}

static void add_unnamed(struct buf *to, const struct frame *frame)
{
	buf_add_quoted(to, frame->image->name);
	to->size--; /* the closing quote */
	buf_add_literal(to, "+0x");
	add_hex(to, frame->location->start);
	buf_add_literal(to, "\"");
}

/* Two symbols may be one name once demangled, as a C++ constructor's are. */
static void add_aliases(struct buf *to, const struct location *location, const struct name *name)
{
	size_t count = 0;
	for (size_t i = 0; i < location->alias_count; i++) {
		const char *alias = location->aliases[i]->quoted;
		bool repeats = strcmp(alias, name->quoted) == 0;
		for (size_t before = 0; before < i; before++)
			repeats |= strcmp(alias, location->aliases[before]->quoted) == 0;
		if (repeats)
			continue;
		buf_add_text(to, count++ ? "," : ",\"aliases\":[");
		buf_add_text(to, alias);
	}
	buf_add(to, "]", count > 0);
}

static void add_site(struct buf *to, const struct frame *frame, struct source_line site,
                     bool inlined)
{
	bool unnamed = frame->location && !inlined && site.function == NULL;
	add_place(to, frame);
	if (unnamed)
		add_unnamed(to, frame);
	else
		add_name(to, site.function);
	buf_add_literal(to, ",\"file\":");
	add_name(to, site.file);
	if (site.line) {
		buf_add_literal(to, ",\"line\":");
		buf_add_count(to, site.line);
	} else {
		buf_add_literal(to, ",\"line\":null");
	}
	buf_add_text(to, inlined   ? ",\"inlined\":true,\"unnamed\":false,\"system\":"
	                 : unnamed ? ",\"inlined\":false,\"unnamed\":true,\"system\":"
	                           : ",\"inlined\":false,\"unnamed\":false,\"system\":");
	buf_add_text(to, frame->image == NULL                 ? "null"
	                 : frame->image->owner == CODE_SYSTEM ? "true"
	                                                      : "false");
	if (site.function && !inlined)
		add_aliases(to, frame->location, site.function);
	buf_add_literal(to, "}");
}

/* An object for each inlined call, and one for the function. */
void frame_format(struct buf *to, const struct frame *frame)
{
	const struct location *location = frame->location;
	if (location == NULL)
		add_site(to, frame, (struct source_line){ 0 }, false);
	for (size_t i = 0; location && i < location->count; i++) {
		if (i > 0)
			buf_add_literal(to, ",");
		add_site(to, frame, location->sites[i], i + 1 < location->count);
	}
}

enum {
	MAX_LISTED = 65536,
	CACHE_LINE_BYTES = 64,
	PREFETCHED_BYTES = 4 * CACHE_LINE_BYTES,
};

static void list_image(struct stack_writer *self, const struct frame *frame)
{
	const struct loaded_image *image = frame->image;
	self->had_image = true;
	if (image->module || frame->location)
		return;
	if (self->listed.count == MAX_LISTED)
		map_clear(&self->listed, NULL);
	if (!fingerprint_add(&self->listed, hash_bytes(HASH_START, image->uuid, UUID_BYTES)))
		return;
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

static void add_text(struct stack_writer *self, const char *key, const char *text)
{
	add_key(&self->line, key);
	buf_add_quoted(&self->line, text);
}

static void add_count(struct stack_writer *self, const char *key, uint64_t value)
{
	add_key(&self->line, key);
	buf_add_count(&self->line, value);
}

static void add_word(struct stack_writer *self, const char *key, const char *word)
{
	add_key(&self->line, key);
	buf_add_text(&self->line, word);
}

/* A time to the nanosecond, in a unit of that many. */
static void add_time(struct stack_writer *self, const char *key, uint64_t ticks, double unit,
                     bool known)
{
	char text[NUMBER_CAPACITY] = "null";
	struct timebase timebase = self->capture->timebase;
	if (known && timebase.numer)
		*number_real(text, round(timebase_seconds(timebase, ticks) * 1e9) / unit) = '\0';
	add_word(self, key, text);
}

static void add_weight(struct stack_writer *self, const struct stack_row *row)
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

static void add_single(struct stack_writer *self, const struct stack_row *row)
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

static void add_owner(struct stack_writer *self, const struct stack_row *row,
                      const struct launch_times *launch)
{
	static const char *const main_thread[] = {
		[MAIN_UNKNOWN] = "null", [MAIN_YES] = "true", [MAIN_NO] = "false"
	};
	add_count(self, "pid", (uint64_t)row->process.pid);
	add_text(self, "process", row->process.name);
	if (capture_is_bystander(self->capture, row->process.name))
		add_word(self, "bystander", "true");
	add_count(self, "tid", row->tid);
	add_word(self, "mainThread", main_thread[row->main_thread]);
	add_text(self, "phase", row->phase < PHASE_COUNT ? phase_info[row->phase].key : NULL);
	if (launch)
		add_count(self, "startTicks", launch->ticks.from);
	else
		add_word(self, "startTicks", "null");
}

static void add_frames(struct stack_writer *self, const struct stack_row *row)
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
static void write_row(struct stack_writer *self, const struct stack_row *row,
                      const struct launch_times *launch, const struct buf *stamp)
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
	if (row->in_hang)
		add_word(self, "hang", "true");
	if (row->scene) {
		add_key(line, "scene");
		record_format(line, json_object_get(row->scene, "scene"));
		add_key(line, "sceneNumber");
		record_format(line, json_object_get(row->scene, "sceneNumber"));
	}
	if (row->is_experimental)
		add_word(self, "experimental", "true");
	buf_add_literal(line, ",");
	buf_add(line, stamp->data + 1, stamp->size - 2);
	add_frames(self, row);
	out_join(line->data, line->size, "}\n", 2);
}

void writer_flush(struct stack_writer *writer, struct stack_table *table,
                  const struct launch_times *launch)
{
	struct buf stamp = { 0 };
	json_t *fields = capture_stamp(writer->capture, json_object());
	record_format(&stamp, fields);
	json_decref(fields);
	symbols_settle(writer->symbols);
	for (size_t i = 0; i < table->count; i++)
		write_row(writer, table->rows[i], launch, &stamp);
	table_clear(table);
	buf_free(&stamp);
}

void writer_free(struct stack_writer *writer)
{
	map_clear(&writer->listed, NULL);
	buf_free(&writer->line);
}
