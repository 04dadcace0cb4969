/* Writes `stack` and `image` records. A tree for each stack would halve the speed. */
#include <math.h>

#include "common/base/out.h"
#include "common/engine/fingerprint.h"
#include "common/ndjson/field.h"
#include "common/ndjson/put.h"
#include "common/schema/record.h"
#include "extras/kdt-stacks/profile.h"

enum {
	MAX_LISTED = 65536,
	CACHE_LINE_BYTES = 64,
	PREFETCHED_BYTES = 4 * CACHE_LINE_BYTES,
};

/* The record's `state`, and its `reason` for having no time. */
static const struct weight_words {
	const char *state, *reason;
} weight_words[] = {
	[WEIGHT_RUNNING] = { "running", NULL },
	[WEIGHT_BLOCKED] = { "blocked", NULL },
	[WEIGHT_NO_PERIOD] = { "running", "no-period" },
	[WEIGHT_CYCLES] = { "running", "cycles" },
	[WEIGHT_UNMEASURED] = { NULL, "wait-not-measured" },
	[WEIGHT_NOT_BLOCKED] = { NULL, "not-blocked" },
	[WEIGHT_NO_REQUEST] = { NULL, "no-request" },
	[WEIGHT_MIXED] = { NULL, "mixed" },
};

/* Null if the text is NULL or empty. */
static void put_text(struct buf *to, const char *key, const char *text)
{
	put(to, key);
	if (text && *text)
		text_quote(to, text, strlen(text));
	else
		put(to, "null");
}

HOT void put_name(struct buf *to, const struct name *name)
{
	if (name)
		put_bytes(to, name->quoted, name->size);
	else
		put(to, "null");
}

/* To the nanosecond, in a unit of that many. Null with no timebase. */
static void put_time(struct buf *to, const char *key, struct timebase timebase, uint64_t ticks,
                     double unit)
{
	char text[NUMBER_CAPACITY] = "null";
	if (timebase.numer)
		*number_real(text, round(timebase_seconds(timebase, ticks) * 1e9) / unit) = '\0';
	put(to, key);
	put(to, text);
}

HOT void put_image(struct buf *to, const struct frame *frame)
{
	struct loaded_image *image = frame->image;
	if (image == NULL) {
		put(to, "\",\"image\":null,\"uuid\":null,\"offset\":null,\"function\":");
		return;
	}
	if (image->members.size == 0) {
		char uuid[UUID_TEXT_CAPACITY];
		image_uuid_text(image->uuid, uuid);
		put_text(&image->members, "\",\"image\":", image->name);
		buf_printf(&image->members, ",\"uuid\":\"%s\",\"offset\":\"0x", uuid);
	}
	put_bytes(to, image->members.data, image->members.size);
	put_hex(to, "", frame->address - image->address, 1);
	put(to, "\",\"function\":");
}

/* Two symbols may be one name once demangled, as a C++ constructor's are. */
static void put_aliases(struct buf *to, const struct location *location, const struct name *name)
{
	size_t count = 0;
	for (size_t i = 0; i < location->alias_count; i++) {
		const char *alias = location->aliases[i]->quoted;
		bool repeats = strcmp(alias, name->quoted) == 0;
		for (size_t before = 0; before < i; before++)
			repeats |= strcmp(alias, location->aliases[before]->quoted) == 0;
		if (repeats)
			continue;
		put(to, count++ ? "," : ",\"aliases\":[");
		put(to, alias);
	}
	if (count)
		put(to, "]");
}

/* One of a frame's inlined calls, or after those its function. */
static void put_call(struct buf *to, const struct frame *frame, size_t index)
{
	const struct location *location = frame->location;
	struct source_line site = location ? location->sites[index] : (struct source_line){ 0 };
	bool inlined = location && index + 1 < location->count;
	bool unnamed = location && !inlined && site.function == NULL;
	put_hex(to, "{\"address\":\"0x", frame->address, 1);
	put_image(to, frame);
	if (unnamed) {
		put_text(to, "", frame->image->name);
		to->size--; /* the closing quote */
		put_hex(to, "+0x", location->start, 1);
		put(to, "\"");
	} else {
		put_name(to, site.function);
	}
	put(to, ",\"file\":");
	put_name(to, site.file);
	put_count(to, ",\"line\":", site.line, site.line);
	if (inlined)
		put(to, ",\"inlined\":true,\"unnamed\":false,\"system\":");
	else if (unnamed)
		put(to, ",\"inlined\":false,\"unnamed\":true,\"system\":");
	else
		put(to, ",\"inlined\":false,\"unnamed\":false,\"system\":");
	if (frame->image == NULL)
		put(to, "null");
	else if (frame->image->owner == CODE_SYSTEM)
		put(to, "true");
	else
		put(to, "false");
	if (site.function && !inlined && location->alias_count)
		put_aliases(to, location, site.function);
	put(to, "}");
}

json_t *frame_json(const struct frame *frame, size_t site)
{
	struct buf text = { 0 };
	put_call(&text, frame, site);
	json_t *call = json_loadb(text.data, text.size, 0, NULL);
	buf_free(&text);
	return call;
}

/* Writes the record of an image that has no names, once. */
static void list_image(struct stack_writer *self, const struct tally *tally,
                       const struct frame *frame)
{
	const struct loaded_image *image = frame->image;
	const char *path = image->path && strchr(image->path, '/') ? image->path : NULL;
	char uuid[UUID_TEXT_CAPACITY];
	self->had_image = true;
	if (image->module || frame->location)
		return;
	if (self->listed.count == MAX_LISTED)
		map_clear(&self->listed, NULL);
	if (!fingerprint_add(&self->listed, hash_bytes(HASH_START, image->uuid, UUID_BYTES)))
		return;
	image_uuid_text(image->uuid, uuid);
	json_t *record = json_pack("{ss so ss so sb}", "type", record_name(RECORD_IMAGE), "image",
	                           record_text(image->name), "uuid", uuid, "path",
	                           record_text(path), "symbols", false);
	record_emit(capture_stamp(tally->sampler->capture, record));
	if (image->name)
		symbols_explain(tally->symbols, image->name, image->uuid);
}

static void put_frames(struct stack_writer *self, const struct tally *tally,
                       const struct stack_row *row)
{
	/* A big app's names lie all over memory, so fetch those of a whole stack side by side. */
	for (size_t i = 0; i < row->frame_count; i++)
		__builtin_prefetch(row->frames[i]->location);
	for (size_t i = 0; i < row->frame_count; i++) {
		const struct location *location = row->frames[i]->location;
		uintptr_t name = location ? (uintptr_t)location->sites[0].function : 0;
		for (uintptr_t at = 0; name && at < PREFETCHED_BYTES; at += CACHE_LINE_BYTES)
			/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			__builtin_prefetch((const void *)(name + at));
	}
	put(&self->line, row->frame_count ? ",\"frames\":[" : ",\"frames\":null");
	for (size_t i = 0; i < row->frame_count; i++) {
		const struct frame *frame = row->frames[i];
		if (frame->image && frame->image->members.size == 0)
			list_image(self, tally, frame);
		for (size_t site = 0; site < (frame->location ? frame->location->count : 1);
		     site++) {
			put_call(&self->line, frame, site);
			put(&self->line, ",");
		}
	}
	if (row->frame_count)
		self->line.data[self->line.size - 1] = ']';
}

static void put_weight(struct stack_writer *self, const struct stack_row *row,
                       struct timebase timebase)
{
	struct buf *line = &self->line;
	struct weight weight = row->weight;
	const char *reason = weight_words[weight.kind].reason;
	if (reason == NULL && timebase.numer == 0) {
		reason = "no-timebase";
		self->lacked_timebase = true;
	}
	self->lacked_period |= weight.kind == WEIGHT_NO_PERIOD;
	put_word(line, ",\"state\":", weight_words[weight.kind].state);
	put_count(line, ",\"samples\":", true, row->samples);
	put_time(line, ",\"ms\":", reason ? (struct timebase){ 0 } : timebase, weight.ticks, 1e6);
	put_word(line, ",\"quality\":", quality_name(reason ? QUALITY_MISSING : QUALITY_SAMPLED));
	if (reason)
		put_word(line, ",\"reason\":", reason);
	put_time(line, ",\"periodMs\":", weight.period ? timebase : (struct timebase){ 0 },
	         weight.period, 1e6);
}

static void put_times(struct buf *line, const struct stack_row *row, struct timebase timebase)
{
	if (row->requests == NULL) {
		put_count(line, ",\"fromTicks\":", true, row->ticks.from);
		put_count(line, ",\"toTicks\":", true, row->ticks.to);
		return;
	}
	put_count(line, ",\"ticks\":", true, row->ticks.from);
	put_time(line, ",\"traceSeconds\":", timebase, row->ticks.from, 1e9);
	put(line, ",\"requests\":[");
	for (size_t i = 0; i < row->samples; i++) {
		struct weighed_request request = row->requests[i];
		struct weight_words words = weight_words[request.weight.kind];
		put_count(line, i ? ",{\"ticks\":" : "{\"ticks\":", true, request.ticks);
		put_time(line, ",\"traceSeconds\":", timebase, request.ticks, 1e9);
		put_word(line, ",\"state\":", words.state);
		put_time(line, ",\"ms\":", words.reason ? (struct timebase){ 0 } : timebase,
		         request.weight.ticks, 1e6);
		put(line, "}");
	}
	put(line, "]");
}

static void put_owner(struct buf *line, const struct stack_row *row, const struct capture *capture,
                      const struct launch_times *launch)
{
	static const char *const main_thread[] = {
		[MAIN_UNKNOWN] = "null", [MAIN_YES] = "true", [MAIN_NO] = "false"
	};
	put_word(line, "{\"type\":", record_name(RECORD_STACK));
	put_count(line, ",\"pid\":", true, (uint64_t)row->process.pid);
	put_text(line, ",\"process\":", row->process.name);
	if (capture_is_bystander(capture, row->process.name))
		put(line, ",\"bystander\":true");
	put_count(line, ",\"tid\":", true, row->tid);
	put(line, ",\"mainThread\":");
	put(line, main_thread[row->main_thread]);
	put_word(line, ",\"phase\":", row->phase < PHASE_COUNT ? phase_info[row->phase].key : NULL);
	put_count(line, ",\"startTicks\":", launch != NULL, launch ? launch->ticks.from : 0);
}

void writer_flush(struct stack_writer *writer, const struct tally *tally, struct stack_table *table)
{
	const struct capture *capture = tally->sampler->capture;
	struct buf stamp = { 0 }, *line = &writer->line;
	json_auto_t *fields = capture_stamp(capture, json_object());
	put_members(&stamp, fields);
	symbols_settle(tally->symbols);
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct stack_row *row = table->rows.items[i];
		line->size = 0;
		put_owner(line, row, capture, table == &tally->inside ? tally->launch : NULL);
		put_weight(writer, row, capture->timebase);
		put_times(line, row, capture->timebase);
		put_flag(line, ",\"truncated\":", row->truncated);
		if (row->in_hang)
			put(line, ",\"hang\":true");
		if (row->scene)
			put_members(line, row->scene);
		if (row->is_experimental)
			put(line, ",\"experimental\":true");
		put_bytes(line, stamp.data, stamp.size);
		put_frames(writer, tally, row);
		out_join(line->data, line->size, "}\n", 2);
	}
	table_clear(table);
	buf_free(&stamp);
}
