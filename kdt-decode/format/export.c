/* What `xctrace export --xpath` writes. Each run in it is a capture. */
#include <inttypes.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "kdt-decode/format/export_rows.h"
#include "kdt-decode/format/format.h"
#include "kdt-decode/output/writer.h"

enum {
	PROBE_BYTES = 4096,
	PREVIEW_BYTES = 4 << 20, /* are read twice, since a `capture` comes before its rows */
	HASHED_BYTES = 256,
	MAX_FAULTS = 100,
	MAX_RUNS = 1000,
	MAX_TABLES = 100,
};

/* What the start of the file holds of one run. */
struct run_preview {
	uint64_t hash, rows, last_ns;
	json_t *tables, *name;
	int32_t pid;
	bool has_several_pids;
};

struct export_reader {
	const struct input_file *file;
	struct xml_stream *xml;
	struct map previews; /* by run */
	bool previewed_all;
	uint64_t last_hash; /* for the ids of runs that lie beyond the preview */

	json_t *capture; /* NULL before the first table */
	uint32_t captures;
	uint64_t run, faults;
	bool is_damaged;
	uint32_t *sites;
	size_t site_capacity;
};

static void skip_blanks(struct reader *reader)
{
	while (reader_need(reader, 1) && *reader->at && strchr(" \t\r\n", *reader->at))
		reader->at++;
}

/* Parses the bytes that have been read, and leaves them unread. Returns the fault, if any. */
static const char *peek(const struct reader *reader, size_t limit,
                        const struct xml_handlers *handlers)
{
	size_t blanks = strspn(reader->at, " \t\r\n"), size = reader_size(reader) - blanks;
	return xml_read(&(struct buf){ reader->at + blanks, size < limit ? size : limit, 0 },
	                handlers);
}

static void note_root(void *context, const char *name, const char **attributes)
{
	(void)attributes;
	*(const char **)context = strcmp(name, EXPORT_ROOT) == 0 ? EXPORT_ROOT : "";
}

static bool probe(struct reader *reader)
{
	const char *root = NULL,
		   *start = reader->at + text_bom_size(reader->at, reader_size(reader));
	bool is_utf16 = memcmp(reader->at, "\xff\xfe<", 3) == 0 ||
	                memcmp(reader->at, "\xfe\xff\0<", 4) == 0;
	if (start[strspn(start, " \t\r\n")] != '<' && !is_utf16)
		return false;
	reader_need(reader, PROBE_BYTES);
	peek(reader, PROBE_BYTES, &(struct xml_handlers){ &root, note_root, NULL, &root });
	/* XML that fails before its root is taken too, so that the cause is told. */
	return root ? *root : strstr(reader->at, "<?xml") || strstr(reader->at, EXPORT_ROOT);
}

static struct run_preview *preview_of(struct export_reader *self, uint64_t run)
{
	struct run_preview *preview = map_get(&self->previews, run);
	if (preview == NULL && self->previews.count < MAX_RUNS) {
		map_put(&self->previews, run, preview = xmalloc(sizeof *preview));
		*preview = (struct run_preview){ .hash = HASH_START,
			                         .tables = json_object(),
			                         .pid = NO_PID };
	}
	return preview;
}

static void preview_free(void *preview)
{
	json_decref(((struct run_preview *)preview)->tables);
	json_decref(((struct run_preview *)preview)->name);
	free(preview);
}

static uint64_t hash_prefix(uint64_t hash, const char *text)
{
	return text ? hash_bytes(hash, text, strnlen(text, HASHED_BYTES)) : hash;
}

/* Of values and not of bytes, so that line ends and encodings do not change a capture's id. */
static uint64_t hash_row(uint64_t hash, const struct export_row *row)
{
	hash = hash_prefix(hash_u64(hash_u64(hash, row->time), row->length), row->text);
	if (row->process)
		hash = hash_prefix(hash_u64(hash, (uint64_t)row->process->pid), row->process->name);
	return hash_u64(hash_u64(hash, row->thread ? row->thread->tid : 0),
	                row->stack ? row->stack->hash : 0);
}

static void preview_table(void *context, uint64_t run, const char *name)
{
	struct run_preview *preview = preview_of(context, run);
	if (preview == NULL || name == NULL || json_object_size(preview->tables) == MAX_TABLES)
		return;
	if (json_object_get(preview->tables, name) == NULL)
		json_object_set_new(preview->tables, name, json_integer(0));
	preview->hash = hash_prefix(preview->hash, name);
}

static void preview_row(void *context, const struct export_row *row)
{
	struct run_preview *preview = preview_of(context, row->run);
	if (preview == NULL)
		return;
	json_t *count = row->table ? json_object_get(preview->tables, row->table) : NULL;
	json_integer_set(count, json_integer_value(count) + 1);
	((struct export_reader *)context)->last_hash = preview->hash = hash_row(preview->hash, row);
	if (row->kind == EXPORT_OTHER || row->fault)
		return;
	int32_t pid = row->process ? row->process->pid : NO_PID;
	uint64_t end = row->time + (row->kind == EXPORT_SAMPLE ? 0 : row->length);
	preview->rows++;
	preview->last_ns = end > preview->last_ns ? end : preview->last_ns;
	preview->has_several_pids |= pid != NO_PID && preview->pid != NO_PID && pid != preview->pid;
	if (preview->pid == NO_PID && pid != NO_PID) {
		preview->pid = pid;
		preview->name = record_text(row->process->name);
	}
}

static void preview_start(struct export_reader *self)
{
	struct xml_handlers handlers;
	struct export_rows *rows = export_rows_open(
		(struct export_sink){ self, preview_table, preview_row }, &handlers);
	reader_need(self->file->reader, PREVIEW_BYTES);
	self->previewed_all = peek(self->file->reader, PREVIEW_BYTES, &handlers) == NULL;
	export_rows_close(rows);
}

static json_t *capture_json(const struct export_reader *self)
{
	const struct run_preview *preview = map_get(&self->previews, self->run);
	uint64_t hash = preview ? preview->hash : self->last_hash;
	bool one = preview && preview->pid != NO_PID && !preview->has_several_pids;
	bool all = preview && self->previewed_all;
	json_t *capture = file_capture("xctrace-export", hash_u64(hash, self->run));
	json_object_update_new(
		capture,
		json_pack("{so sb sO? so? so? sO?}", "run", record_u64(self->run), "lossMarkers",
	                  false, "process", one ? preview->name : NULL, "pid",
	                  one ? json_integer(preview->pid) : NULL, "seconds",
	                  time_json(all && preview->rows ? preview->last_ns : NO_TIME, 1e9),
	                  "tables", all ? preview->tables : NULL));
	return capture;
}

static void end_capture(struct export_reader *self)
{
	file_end(self->file, !self->is_damaged);
	json_decref(self->capture);
	self->capture = NULL;
	self->is_damaged = false;
}

static void enter_run(void *context, uint64_t run, const char *table)
{
	struct export_reader *self = context;
	(void)table;
	if (self->capture && run == self->run)
		return;
	if (self->capture)
		end_capture(self);
	self->run = run;
	self->captures++;
	self->capture = capture_json(self);
	writer_begin_recording(&self->file->decoder->writer, self->capture);
}

static void write_fault(struct export_reader *self, uint64_t line, const char *table,
                        const char *why)
{
	struct buf reason = { 0 };
	buf_printf(&reason, "line %" PRIu64 ": ", line);
	if (table)
		buf_printf(&reason, "a row of %s is left out: ", table);
	buf_add_text(&reason, why);
	if (self->faults == MAX_FAULTS && table)
		buf_add_text(&reason, "; further such rows are not told of");
	if (self->faults++ <= MAX_FAULTS || table == NULL)
		reject(json_object(), reason.data, NULL);
	if (!self->is_damaged && table)
		record_emit(record_gap("input", 0, 0));
	self->is_damaged = true;
	buf_free(&reason);
}

static void write_sample(struct export_reader *self, const struct export_row *row)
{
	size_t count = row->stack ? row->stack->count : 0;
	self->sites = xgrow(self->sites, &self->site_capacity, count + 1, sizeof *self->sites);
	for (size_t i = 0; i < count; i++) {
		struct export_frame *frame = row->stack->frames[i];
		struct written_site *written = &frame->written[i > 0];
		if (written->capture != self->captures) {
			struct site site = frame->site;
			site.is_return = i > 0;
			/* Instruments stores the program counter plus 1. */
			site.address &= i == 0 && frame->is_arm ? ~UINT64_C(3) : UINT64_MAX;
			*written = (struct written_site){
				self->captures, site_write(&self->file->decoder->writer, &site)
			};
		}
		self->sites[i] = written->number;
	}
	backtrace_write(&(struct backtrace){
		.ticks = row->time,
		.tid = row->thread ? row->thread->tid : 0,
		.pid = row->process ? row->process->pid : NO_PID,
		.process = row->process ? row->process->name : NULL,
		.main_thread = row->thread ? row->thread->is_main : -1,
		.running = row->text && strcmp(row->text, "Running") == 0,
		.weight = row->length,
		.in_cycles = row->in_cycles,
		.sites = self->sites,
		.count = count,
	});
}

static void write_row(void *context, const struct export_row *row)
{
	struct export_reader *self = context;
	struct measured_row measured = { row->process ? row->process->pid : NO_PID,
		                         row->process ? row->process->name : NULL, row->time,
		                         row->has_length ? row->length : NO_TIME };
	if (row->kind == EXPORT_OTHER)
		return;
	if (row->fault || (!row->has_length && row->kind != EXPORT_PERIOD))
		write_fault(self, xml_line(self->xml), row->table,
		            row->fault ? row->fault : "it has no length");
	else if (row->kind == EXPORT_PERIOD)
		period_write(measured, row->text);
	else if (row->kind == EXPORT_SAMPLE)
		write_sample(self, row);
	else if (row->kind == EXPORT_HANG)
		finding_write(self->capture, RECORD_HANG, measured,
		              json_pack("{so? so}", "tid",
		                        row->thread ? record_u64(row->thread->tid) : NULL, "kind",
		                        record_text(row->text)));
	else
		finding_write(self->capture, RECORD_HITCH, measured,
		              json_pack("{so? so}", "system",
		                        row->is_system < 0 ? NULL : json_boolean(row->is_system),
		                        "description", record_text(row->text)));
}

/* Returns whether it was read to the end of its root element. */
static bool read_document(const struct input_file *file)
{
	struct reader *reader = file->reader;
	struct export_reader self = { .file = file };
	struct xml_handlers handlers;
	preview_start(&self);
	struct export_rows *rows =
		export_rows_open((struct export_sink){ &self, enter_run, write_row }, &handlers);
	for (self.xml = xml_open(&handlers); !xml_is_over(self.xml);) {
		reader_need(reader, 1);
		reader->at += xml_feed(self.xml, reader->at, reader_size(reader));
	}
	uint64_t line = xml_line(self.xml);
	const char *why = xml_close(self.xml);
	if (self.capture == NULL)
		enter_run(&self, 1, NULL);
	if (why && !reader->stopped)
		write_fault(&self, line, NULL, why);
	self.is_damaged |= file->archive->lost;
	end_capture(&self);
	export_rows_close(rows);
	map_clear(&self.previews, preview_free);
	free(self.sites);
	return why == NULL;
}

/* Several may have been joined with cat. What else follows the root element is no data. */
static void read_exports(const struct input_file *file)
{
	do
		skip_blanks(file->reader);
	while (read_document(file) && (skip_blanks(file->reader), reader_need(file->reader, 8)) &&
	       probe(file->reader));
}

const struct format export_format = { probe, read_exports };
