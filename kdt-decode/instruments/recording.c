#include "kdt-decode/instruments/recording.h"

#include <inttypes.h>

#include "common/base/out.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/ndjson/number.h"
#include "common/schema/quality.h"

void recording_begin(const struct recorded_run *recording, struct writer *writer)
{
	record_emit(json_incref(recording->capture));
	emit(RECORD_CLOCK, "{si si sn sn}", "numer", 1, "denom", 1, "ticks", "unixTime");
	writer_begin(writer);
	writer->has_clock = true;
	writer->checks_continuity = false; /* a template keeps only some kinds of record */
}

json_t *seconds_json(uint64_t time)
{
	return time == NO_TIME ? json_null() : record_rounded((double)time / 1e9, 9);
}

static json_t *row_record(enum record_type type, const struct recorded_row *row, json_t *fields)
{
	json_t *record = json_pack("{ss so so}", "type", record_name(type), "pid",
	                           pid_json(row->pid), "process", record_text(row->process));
	json_object_update_new(record, fields);
	return record_add(record, "{so so?}", "ticks", record_u64(row->time), "ms",
	                  row->length == NO_TIME ? NULL
	                                         : record_rounded((double)row->length / 1e6, 6));
}

void write_period(const struct recorded_row *row, const char *name)
{
	record_emit(row_record(RECORD_PERIOD, row, json_pack("{so}", "name", record_text(name))));
}

void write_finding(const struct recorded_run *recording, enum record_type type,
                   const struct recorded_row *row, json_t *fields)
{
	json_t *record = row_record(type, row, fields);
	record_add(record, "{so ss ss}", "traceSeconds", seconds_json(row->time), "quality",
	           quality_name(QUALITY_CANDIDATE), "measuredBy", "instruments");
	record_emit(capture_stamp(&(struct capture){ .record = recording->capture }, record));
}

const char *public_path(const char *path)
{
	const char *system = path ? path_in_system(path) : NULL;
	return system ? system : path_last_part(path);
}

uint32_t write_site(struct recorded_run *recording, const struct site *site)
{
	/* Instruments names a stripped function by its address. */
	bool has_name = site->function && *site->function && strncmp(site->function, "0x", 2) != 0;
	emit(RECORD_SITE, "{so so sb so so so? so so so?}", "id", record_u64(recording->sites),
	     "address", json_sprintf("0x%" PRIx64, site->address), "return", site->is_return,
	     "function", record_text(has_name ? site->function : NULL), "file",
	     record_text(path_last_part(site->file)), "line",
	     site->line ? record_u64(site->line) : NULL, "path",
	     record_text(public_path(site->image)), "uuid", record_text(site->uuid), "loadAddress",
	     site->uuid ? json_sprintf("0x%" PRIx64, site->load_address) : NULL);
	return recording->sites++;
}

static void add_count(struct buf *line, const char *before, uint64_t value)
{
	char digits[NUMBER_CAPACITY];
	buf_add_text(line, before);
	buf_add(line, digits, (size_t)(number_count(digits, value) - digits));
}

/* There may be millions, so no tree is built. */
void write_backtrace(const struct recorded_row *row, const uint32_t *sites, size_t count)
{
	static const char *const truths[] = { "null", "false", "true" };
	static struct buf line;
	line.size = 0;
	add_count(&line, "{\"type\":\"backtrace\",\"ticks\":", row->time);
	if (row->pid == NO_PID)
		buf_add_text(&line, ",\"pid\":null");
	else
		add_count(&line, ",\"pid\":", (uint64_t)row->pid);
	buf_add_text(&line, row->process ? ",\"process\":" : ",\"process\":null");
	if (row->process)
		text_quote(&line, row->process, strlen(row->process));
	add_count(&line, ",\"tid\":", row->tid);
	buf_add_text(&line, ",\"mainThread\":");
	buf_add_text(&line, truths[row->main_thread + 1]);
	buf_add_text(&line, row->running ? ",\"running\":true" : ",\"running\":false");
	add_count(&line, row->in_cycles ? ",\"cycles\":" : ",\"ns\":", row->length);
	buf_add_text(&line, ",\"sites\":[");
	for (size_t i = 0; i < count; i++)
		add_count(&line, i ? "," : "", sites[i]);
	out_join(line.data, line.size, "]}\n", 3);
}

uint64_t hash_u64(uint64_t hash, uint64_t number)
{
	uint8_t bytes[8];
	put_le(bytes, sizeof bytes, number);
	return hash_bytes(hash, bytes, sizeof bytes);
}

void *pool_take(struct pool *pool, size_t size)
{
	pool->bytes += size + 4 * sizeof(void *);
	list_add(&pool->blocks, xcalloc(1, size));
	return *list_last(&pool->blocks);
}

char *pool_text(struct pool *pool, const void *text, size_t limit)
{
	size_t size = text ? strnlen(text, limit) : 0;
	return text ? memcpy(pool_take(pool, size + 1), text, size) : NULL;
}

void pool_free(struct pool *pool)
{
	while (pool->blocks.count)
		free(pool->blocks.items[--pool->blocks.count]);
	free(pool->blocks.items);
}
