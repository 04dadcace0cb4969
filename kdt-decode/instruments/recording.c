#include "kdt-decode/instruments/recording.h"

#include <inttypes.h>

#include "common/base/out.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/ndjson/format.h"
#include "common/schema/record.h"

enum {
	MAX_REMEMBERED_ROWS = 4000000
};

enum cell_use cell_use_of(const char *mnemonic)
{
	static const char *const mnemonics[CELL_USE_COUNT][8] = {
		[CELL_TIME] = { "time", "start" },
		[CELL_LENGTH] = { "duration", "weight" },
		[CELL_PROCESS] = { "process" },
		[CELL_THREAD] = { "thread", "start-thread" },
		[CELL_TEXT] = { "name", "period", "hang-type", "thread-state", "process-name",
		                "raw-string", "narrative-description" },
		[CELL_NUMBER] = { "identifier", "main-thread", "raw-string-id", "is-system" },
		[CELL_STACK] = { "stack", "cp-user-callstack" },
		[CELL_SUBSYSTEM] = { "subsystem" },
		[CELL_CATEGORY] = { "category" },
		[CELL_TYPE] = { "event-type" },
		[CELL_SCOPE] = { "scope" },
		[CELL_CORE] = { "core-index" },
		[CELL_CLASS] = { "class" },
		[CELL_SUBCLASS] = { "subclass" },
		[CELL_CODE] = { "code" },
		[CELL_FUNCTION] = { "function" },
	};
	if (strncmp(mnemonic, "arg", 3) == 0 && mnemonic[3] >= '1' && mnemonic[3] <= '5')
		return (enum cell_use)(CELL_ARGUMENTS + mnemonic[3] - '1');
	for (enum cell_use use = 0; use < CELL_USE_COUNT; use++)
		for (const char *const *known = mnemonics[use]; *known; known++)
			if (strcmp(*known, mnemonic) == 0)
				return use;
	return CELL_UNUSED;
}

void recording_begin(json_t *capture, struct writer *writer)
{
	record_emit(json_incref(capture));
	emit(RECORD_CLOCK, "{si si sn sn}", "numer", 1, "denom", 1, "ticks", "unixTime");
	writer_begin(writer);
	writer->has_clock = true;
	writer->checks_continuity = false; /* a template keeps only some kinds of record */
}

json_t *seconds_json(uint64_t time)
{
	return time == NO_TIME ? json_null() : record_rounded((double)time / 1e9, 9);
}

static json_t *row_record(const struct recorded_row *row, const char *process,
                          enum record_type type, json_t *fields)
{
	json_t *record = json_pack("{ss so so}", "type", record_name(type), "pid",
	                           pid_json(row->pid), "process", record_text(process));
	json_t *ms = row->length == NO_TIME ? NULL : record_rounded((double)row->length / 1e6, 6);
	json_object_update_new(record, fields);
	return record_add(record, "{so so?}", "ticks", record_u64(row->time), "ms", ms);
}

void write_period(const struct recorded_row *row, const char *process)
{
	json_t *fields = json_pack("{so}", "name", record_text(row->name));
	record_emit(row_record(row, process, RECORD_PERIOD, fields));
}

void write_finding(const struct recorded_row *row, const char *process, enum record_type type,
                   json_t *fields, json_t *capture)
{
	json_t *record = row_record(row, process, type, fields);
	record_add(record, "{so ss ss}", "traceSeconds", seconds_json(row->time), "quality",
	           quality_name(QUALITY_CANDIDATE), "measuredBy", "instruments");
	record_emit(capture_stamp(&(struct capture){ .record = capture }, record));
}

const char *public_path(const char *path)
{
	const char *system = path ? path_in_system(path) : NULL;
	return system ? system : path_last_part(path);
}

void write_site(size_t id, const struct site *site)
{
	/* Instruments names a stripped function by its address. */
	bool has_name = site->function && *site->function && strncmp(site->function, "0x", 2) != 0;
	emit(RECORD_SITE, "{so so sb so so so? so so so?}", "id", record_u64(id), "address",
	     json_sprintf("0x%" PRIx64, site->address), "return", site->is_return, "function",
	     record_text(has_name ? site->function : NULL), "file",
	     record_text(path_last_part(site->file)), "line",
	     site->line ? record_u64(site->line) : NULL, "path",
	     record_text(public_path(site->image)), "uuid", record_text(site->uuid), "loadAddress",
	     site->uuid ? json_sprintf("0x%" PRIx64, site->load_address) : NULL);
}

/* A thread and a time in nanoseconds tell a row from those of any other run. */
bool row_is_copy(struct writer *writer, const struct recorded_row *row, enum record_type type,
                 bool is_exported)
{
	if (!writer->may_meet_export)
		return false;
	uint64_t key = hash_u64(hash_u64(hash_u64(HASH_START, type), row->time), row->tid);
	if (map_get(&writer->rows, key + !is_exported)) {
		if (!writer->told_of_copies)
			complain(STATUS_DONE, "samples and hangs that are in both a recording and "
			                      "its export count once, from the first");
		writer->told_of_copies = true;
		return true;
	}
	if (writer->rows.count < MAX_REMEMBERED_ROWS) {
		map_put(&writer->rows, key + is_exported, writer);
		if (writer->rows.count == MAX_REMEMBERED_ROWS)
			complain(STATUS_DONE,
			         "past 4000000 samples and hangs, one that is in both a "
			         "recording and its export counts twice");
	}
	return false;
}

static void add_count(struct buf *line, const char *before, uint64_t value)
{
	char digits[NUMBER_CAPACITY];
	buf_add_text(line, before);
	buf_add(line, digits, (size_t)(number_count(digits, value) - digits));
}

/* There may be millions, so no tree is built. */
void write_backtrace(const struct recorded_row *row, const char *process, const size_t *sites,
                     size_t count)
{
	static const char *const truths[] = { "null", "false", "true" };
	static struct buf line;
	line.size = 0;
	add_count(&line, "{\"type\":\"backtrace\",\"ticks\":", row->time);
	if (row->pid == NO_PID)
		buf_add_text(&line, ",\"pid\":null");
	else
		add_count(&line, ",\"pid\":", (uint64_t)row->pid);
	buf_add_text(&line, process ? ",\"process\":" : ",\"process\":null");
	if (process)
		text_quote(&line, process, strlen(process));
	add_count(&line, ",\"tid\":", row->tid);
	buf_add_text(&line, ",\"mainThread\":");
	buf_add_text(&line, truths[row->sample.main_thread + 1]);
	buf_add_text(&line, row->sample.running ? ",\"running\":true" : ",\"running\":false");
	add_count(&line, row->sample.in_cycles ? ",\"cycles\":" : ",\"ns\":", row->length);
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

void *pool_keep(struct pool *pool, void *block)
{
	list_add(&pool->blocks, block);
	return block;
}

void *pool_take(struct pool *pool, size_t size)
{
	pool->bytes += size + 4 * sizeof(void *);
	return pool_keep(pool, xcalloc(1, size));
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
