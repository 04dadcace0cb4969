#include "kdt-decode/bundle/bundle.h"

#include <inttypes.h>

#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "kdt-decode/bundle/template.h"
#include "kdt-decode/output/writer.h"

enum {
	MAX_TEMPLATE_BYTES = 64 << 20
};

/* A run on its way out. */
struct run_capture {
	struct writer *writer;
	struct bundle_files *files;
	uint32_t number;
	struct bundle_run run;
	struct run_code code;
	int32_t launched; /* the one process whose life Instruments has followed; else NO_PID */
	json_t *capture;
	size_t hangs_written;
};

static uint64_t hash_run(const struct bundle_run *run, uint32_t number)
{
	const struct event_row *events = run->rows[ROWS_EVENTS].items;
	const struct interval_row *periods = run->rows[ROWS_PERIODS].items;
	const struct sample_row *samples = run->rows[ROWS_SAMPLES].items;
	const struct signpost_row *signposts = run->rows[ROWS_SIGNPOSTS].items;
	uint64_t hash = hash_u64(HASH_START, number);
	for (size_t i = 0; i < run->rows[ROWS_EVENTS].count; i++)
		hash = hash_u64(hash, events[i].event.ticks ^ events[i].event.tid << 32);
	for (size_t i = 0; i < run->rows[ROWS_PERIODS].count; i++)
		hash = hash_u64(hash, periods[i].duration);
	/* A run that has either keeps the id that it has in stored results. */
	if (run->rows[ROWS_EVENTS].count || run->rows[ROWS_PERIODS].count)
		return hash;
	for (size_t i = 0; i < run->rows[ROWS_SAMPLES].count; i++)
		hash = hash_u64(hash, samples[i].head.time ^ samples[i].tid << 32);
	for (size_t i = 0; i < run->rows[ROWS_SIGNPOSTS].count; i++)
		hash = hash_u64(hash, signposts[i].head.time);
	return hash;
}

/* The pid of all those rows that have one; NO_PID if they differ. */
static int32_t only_pid(const struct row_list *list, size_t row_size)
{
	int32_t pid = NO_PID;
	for (size_t i = 0; i < list->count; i++) {
		const struct row_head *head = (const void *)((char *)list->items + i * row_size);
		if (head->pid != NO_PID && pid != NO_PID && head->pid != pid)
			return NO_PID;
		pid = head->pid == NO_PID ? pid : head->pid;
	}
	return pid;
}

static const char *process_name(const struct run_capture *self, int32_t pid)
{
	const struct bundle_process *process = map_get(&self->code.processes, (uint64_t)pid);
	const char *name = map_get(&self->run.process_names, (uint64_t)pid);
	name = process && process->name ? process->name : name;
	return name && *name ? name : NULL;
}

static struct measured_row measured(const struct run_capture *self, const struct interval_row *row)
{
	return (struct measured_row){ row->head.pid, process_name(self, row->head.pid),
		                      row->head.time, row->duration };
}

static void write_head(struct run_capture *self)
{
	const struct bundle_run *run = &self->run;
	int32_t pid = self->launched != NO_PID
	                      ? self->launched
	                      : only_pid(&run->rows[ROWS_SAMPLES], sizeof(struct sample_row));
	uint64_t length = self->code.running_time ? self->code.running_time : run->last_time;
	self->capture = file_capture("instruments", hash_run(run, self->number));
	json_object_update_new(
		self->capture,
		json_pack("{ss so sb sb so? so so sO}", "mode",
	                  self->launched != NO_PID ? "controlled-launch" : "passive-observation",
	                  "run", record_u64(self->number), "lossMarkers", false, "experimental",
	                  true, "pid", pid == NO_PID ? NULL : json_integer(pid), "process",
	                  record_text(process_name(self, pid)), "seconds",
	                  time_json(length ? length : NO_TIME, 1e9), "tables", run->tables));
	writer_begin_recording(self->writer, self->capture);
}

/* Only those that have records: the rest of what ran on that machine is nobody's business. */
static void write_threads(const struct run_capture *self)
{
	struct event_row *rows = self->run.rows[ROWS_EVENTS].items;
	struct map seen = { 0 };
	for (size_t i = 0; i < self->run.rows[ROWS_EVENTS].count; i++) {
		if (rows[i].head.pid == NO_PID || map_get(&seen, rows[i].event.tid))
			continue;
		const char *name = process_name(self, rows[i].head.pid);
		map_put(&seen, rows[i].event.tid, &rows[i]);
		writer_thread(NULL, rows[i].event.tid, rows[i].head.pid, name ? name : "");
	}
	map_clear(&seen, NULL);
}

static void write_faults(struct run_capture *self)
{
	json_t *faults = self->files->faults;
	for (size_t i = 0; i < json_array_size(faults); i++)
		reject(json_pack("{sb}", "damaged", true),
		       json_string_value(json_array_get(faults, i)), NULL);
	self->files->faults = NULL;
	json_decref(faults);
}

static void write_periods(const struct run_capture *self)
{
	const struct interval_row *row = self->run.rows[ROWS_PERIODS].items;
	for (size_t left = self->run.rows[ROWS_PERIODS].count; left--; row++)
		period_write(measured(self, row), row->name);
}

/* Those that have ended by then: kdt-stacks names a hang from the samples just before it. */
static void write_hangs(struct run_capture *self, uint64_t time)
{
	const struct interval_row *rows = self->run.rows[ROWS_HANGS].items;
	for (; self->hangs_written < self->run.rows[ROWS_HANGS].count; self->hangs_written++) {
		const struct interval_row *row = &rows[self->hangs_written];
		if (time != NO_TIME &&
		    (time < row->head.time || time - row->head.time < row->duration))
			return;
		finding_write(self->capture, RECORD_HANG, measured(self, row),
		              json_pack("{so so sb}", "tid", record_u64(row->tid), "kind",
		                        record_text(row->name), "experimental", true));
	}
}

static void write_samples(struct run_capture *self)
{
	const struct sample_row *row = self->run.rows[ROWS_SAMPLES].items;
	unsigned pc_bias = run_pc_bias(&self->run);
	bool overflowed = false;
	for (size_t left = self->run.rows[ROWS_SAMPLES].count; left--; row++) {
		const void *main_tid = map_get(&self->run.main_threads, (uint64_t)row->head.pid);
		uint64_t addresses[RUN_MAX_FRAMES];
		uint32_t sites[RUN_MAX_FRAMES];
		size_t count;
		write_hangs(self, row->head.time);
		run_stack(&self->run, row, addresses, &count);
		for (size_t i = 0; i < count; i++) {
			sites[i] = code_site(&self->code, self->writer, row, addresses[i], i > 0,
			                     pc_bias);
			overflowed |= sites[i] == NO_SITE;
			count = sites[i] == NO_SITE ? 0 : count;
		}
		backtrace_write(&(struct backtrace){
			.ticks = row->head.time,
			.tid = row->tid,
			.pid = row->head.pid,
			.process = process_name(self, row->head.pid),
			.main_thread = main_tid ? le64(main_tid) == row->tid : -1,
			.running = row->running,
			.weight = row->weight,
			.sites = sites,
			.count = count,
		});
	}
	if (overflowed)
		bundle_fault(
			self->files, "time-profile",
			"its stacks have over 2000000 distinct frames; later samples lack theirs");
}

static json_t *text_or_null(const char *text)
{
	return record_text(*text ? text : NULL);
}

static void write_signpost(const struct run_capture *self, const struct signpost_row *row)
{
	bool begins = row->kind == SIGNPOST_BEGIN;
	uint64_t end = begins ? row->end : row->head.time;
	if (row->kind != SIGNPOST_EVENT) {
		json_t *record = process_record(RECORD_SIGNPOST, row->head.pid,
		                                process_name(self, row->head.pid));
		json_object_update_new(
			record, json_pack("{so? so so so so? so?}", "tid",
		                          row->tid ? record_u64(row->tid) : NULL, "name",
		                          text_or_null(row->name), "subsystem",
		                          text_or_null(row->subsystem), "category",
		                          text_or_null(row->category), "ticks",
		                          begins ? record_u64(row->head.time) : NULL, "endTicks",
		                          end == NO_TIME ? NULL : record_u64(end)));
		record_emit(record);
	} else if (row->head.pid == self->launched && row->head.pid != NO_PID && *row->name) {
		mark_named(row->name, row->head.time, row->head.pid, row->tid);
	}
}

static void write_mappings(const struct run_capture *self)
{
	const struct bundle_process *process =
		map_get(&self->code.processes, (uint64_t)self->launched);
	for (size_t i = 0; process && i < process->count; i++) {
		const struct bundle_image *image = &process->images[i];
		writer_mapping(&(struct mapping){ self->launched, image->uuid, image->address,
		                                  image->size, public_path(image->path), false });
	}
}

/* A table that is lost held some kinds of record, of any time: before the last one, or after. */
static void write_events(const struct run_capture *self)
{
	const struct event_row *events = self->run.rows[ROWS_EVENTS].items;
	const struct signpost_row *signposts = self->run.rows[ROWS_SIGNPOSTS].items;
	size_t count = self->run.rows[ROWS_EVENTS].count,
	       signpost_count = self->run.rows[ROWS_SIGNPOSTS].count, next = 0;
	uint64_t last_ticks = count ? events[count - 1].event.ticks : 0;
	bool mapped = false;
	if (self->run.lost_events && last_ticks)
		record_emit(record_gap("input", 0, last_ticks));
	for (size_t i = 0; i < count; i++) {
		while (next < signpost_count && signposts[next].head.time < events[i].head.time)
			write_signpost(self, &signposts[next++]);
		writer_event(self->writer, &events[i].event);
		/* dyld's marker begins a program, and with it an empty list of images. */
		if (!mapped && events[i].event.id == ID_DYLD_START &&
		    events[i].head.pid == self->launched) {
			write_mappings(self);
			mapped = true;
		}
	}
	while (next < signpost_count)
		write_signpost(self, &signposts[next++]);
	if (self->run.lost_events)
		record_emit(record_gap("input", last_ticks, 0));
}

/* Samples come before the events, so that kdt-stacks has them all when their launch is written. */
static void write_capture(struct run_capture *self)
{
	write_head(self);
	write_threads(self);
	if (self->launched != NO_PID)
		record_emit(json_pack("{ss ss so sn sb si}", "type", record_name(RECORD_WINDOW),
		                      "state", "open", "run", record_u64(self->number), "app",
		                      "warmup", false, "ticks", 0));
	write_faults(self);
	write_periods(self);
	write_samples(self);
	write_hangs(self, NO_TIME);
	write_faults(self);
	write_events(self);
	if (self->launched != NO_PID)
		record_emit(json_pack("{ss ss so si ss so}", "type", record_name(RECORD_WINDOW),
		                      "state", "close", "run", record_u64(self->number), "pid",
		                      (int)self->launched, "reason", "recorded",
		                      "decodedRecordCount",
		                      record_u64(self->run.rows[ROWS_EVENTS].count)));
	record_emit(record_end("done"));
}

static void decode_run(struct writer *writer, struct bundle_files *files,
                       const struct buf *template, const char *name, uint32_t number)
{
	struct run_capture self = { writer, files, number, .code.files = files };
	struct buf folder = { 0 };
	buf_printf(&folder, "corespace/%s/core", name);
	run_read(&self.run, files, folder.data);
	const char *why = template ? template_read(&self.code, template, number) : NULL;
	if (why)
		bundle_fault(files, "form.template", why);
	code_read_events(&self.code, &self.run);
	self.launched = only_pid(&self.run.rows[ROWS_PERIODS], sizeof(struct interval_row));
	write_capture(&self);
	json_decref(self.capture);
	code_free(&self.code);
	run_free(&self.run);
	buf_free(&folder);
}

static void refuse(const char *why)
{
	struct buf reason = { 0 };
	buf_add_text(&reason, "this folder holds no archive, no export and no recording of "
	                      "Instruments 9 or later");
	if (why != bundle_absent)
		buf_printf(&reason, " (corespace: %s)", why);
	reject(json_object(), reason.data, NULL);
	reject_rest();
	buf_free(&reason);
}

void bundle_decode(struct writer *writer, struct bundle_files *files)
{
	struct buf template = { 0 };
	json_t *runs = json_array();
	const char *fault = files->list(files->context, "corespace", runs);
	enum inflated result =
		fault ? INFLATED_DAMAGED
		      : bundle_read(files, "form.template", MAX_TEMPLATE_BYTES, false, &template);
	size_t decoded = 0;
	if (result == INFLATED_CUT)
		bundle_fault(files, "form.template", "it is cut short");
	for (size_t i = 0; !fault && i < json_array_size(runs); i++) {
		const char *name = json_string_value(json_array_get(runs, i));
		uint64_t number;
		if (strncmp(name, "run", 3) != 0 || !parse_u64(name + 3, 10, &number) ||
		    number > INT32_MAX)
			continue;
		decode_run(writer, files, result == INFLATED_WHOLE ? &template : NULL, name,
		           (uint32_t)number);
		decoded++;
	}
	if (decoded == 0)
		refuse(fault ? fault : "it has no run");
	json_decref(files->faults);
	json_decref(runs);
	buf_free(&template);
}
