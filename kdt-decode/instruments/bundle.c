/* Puts the rows of each run in order, and writes them as a capture. */
#include "kdt-decode/instruments/bundle.h"

#include "common/ndjson/field.h"

#define NO_RECORDING \
	"this folder holds no archive, no export and no recording of Instruments 9 or later"

enum {
	MAX_TEMPLATE_BYTES = 64 << 20
};

static struct recorded_row *row_at(const struct row_list *list, size_t place)
{
	return (void *)((char *)list->items + place * list->row_size);
}

static int by_time(const void *first, const void *second)
{
	const struct recorded_row *a = first, *b = second;
	return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->place, b->place);
}

/* NO_TIME if it has no length. */
static uint64_t row_end(const struct recorded_row *row)
{
	return row->length < NO_TIME - row->time ? row->time + row->length : NO_TIME;
}

/* These three order by time too, and are 0 for two rows that tell of the same thing. */
static int compare_samples(const void *first, const void *second)
{
	const struct recorded_row *a = first, *b = second;
	return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->tid, b->tid);
}

static int compare_events(const void *first, const void *second)
{
	const struct event_row *a = first, *b = second;
	int order = compare_samples(a, b);
	order = order ? order : memcmp(&a->row.event, &b->row.event, sizeof a->row.event);
	return order ? order : memcmp(a->args, b->args, sizeof a->args);
}

static int compare_signposts(const void *first, const void *second)
{
	const struct signpost_row *a = first, *b = second;
	int order = ORDER(a->row.time, b->row.time);
	order = order ? order : ORDER(a->row.pid, b->row.pid);
	order = order ? order : ORDER(a->kind, b->kind);
	return order ? order : strcmp(a->row.name, b->row.name);
}

/* Tables overlap. Of the rows that `compare` finds equal, the first that was read stays. */
static void drop_copies(struct row_list *list, int (*compare)(const void *, const void *))
{
	struct recorded_row *last = NULL;
	size_t kept = 0;
	sort(list->items, list->count, list->row_size, compare);
	for (size_t i = 0; i < list->count; i++) {
		const struct recorded_row *row = row_at(list, i);
		if (last == NULL || compare(last, row) != 0)
			last = memmove(row_at(list, kept++), row, list->row_size);
		else if (row->place < last->place)
			memcpy(last, row, list->row_size);
	}
	list->count = kept;
}

/* Equal for a Begin and an End that may be a pair. */
static int compare_intervals(const struct signpost_row *a, const struct signpost_row *b)
{
	int32_t a_pid = a->is_system_wide ? NO_PID : a->row.pid;
	int32_t b_pid = b->is_system_wide ? NO_PID : b->row.pid;
	int order = ORDER(a->identifier, b->identifier);
	order = order ? order : ORDER(a_pid, b_pid);
	order = order ? order : ORDER(a->is_derived, b->is_derived);
	order = order ? order : strcmp(a->row.name, b->row.name);
	order = order ? order : strcmp(a->subsystem, b->subsystem);
	return order ? order : strcmp(a->category, b->category);
}

static int by_interval(const void *first, const void *second)
{
	int order = compare_intervals(first, second);
	return order ? order : by_time(first, second);
}

/*
 * Instruments gives a length to intervals whose End it never saw, so the pairs are made here. A
 * Begin gets its length, and an End that stays is one that had no Begin.
 */
static void pair_signposts(struct row_list *list)
{
	struct signpost_row *rows = list->items, *open = NULL;
	size_t kept = 0;
	sort(rows, list->count, sizeof *rows, by_interval);
	for (size_t i = 0; i < list->count; i++) {
		if (rows[i].kind == SIGNPOST_END && open &&
		    compare_intervals(open, &rows[i]) == 0) {
			open->row.length = rows[i].row.time - open->row.time;
			open = NULL;
			continue;
		}
		open = rows[i].kind == SIGNPOST_BEGIN ? &rows[kept] : open;
		rows[kept++] = rows[i];
	}
	list->count = kept;
}

static void put_in_order(struct row_list rows[ROW_KIND_COUNT])
{
	drop_copies(&rows[ROWS_EVENTS], compare_events);
	drop_copies(&rows[ROWS_SAMPLES], compare_samples);
	drop_copies(&rows[ROWS_SIGNPOSTS], compare_signposts);
	pair_signposts(&rows[ROWS_SIGNPOSTS]);
	for (enum row_kind kind = 0; kind < ROW_KIND_COUNT; kind++)
		if (kind != ROWS_SAMPLES)
			sort(rows[kind].items, rows[kind].count, rows[kind].row_size, by_time);
}

/* The first raw sample that has a row in the profile shows it. */
static bool has_pc_bias(const struct bundle_run *run)
{
	const struct recorded_row *samples = run->rows[ROWS_SAMPLES].items;
	size_t at = 0, count = run->rows[ROWS_SAMPLES].count;
	uint64_t addresses[MAX_FRAMES];
	rows_foreach(const struct recorded_row, raw, run, ROWS_RAW_SAMPLES) {
		while (at < count && samples[at].time < raw->time)
			at++;
		if (at < count && compare_samples(&samples[at], raw) == 0 &&
		    run_stack(run, &samples[at], addresses) > 0)
			return addresses[0] == raw->length + 1;
	}
	return false;
}

/* Where form.template does not tell, the run ends with its last row or period. */
static uint64_t run_length(const struct bundle_run *run)
{
	uint64_t last = 0;
	if (run->running_time)
		return run->running_time;
	array_foreach(const struct row_list, list, run->rows, ROW_KIND_COUNT)
		if (list->count && row_at(list, list->count - 1)->time > last)
			last = row_at(list, list->count - 1)->time;
	rows_foreach(const struct recorded_row, row, run, ROWS_PERIODS)
		if (row_end(row) != NO_TIME && row_end(row) > last)
			last = row_end(row);
	return last ? last : NO_TIME;
}

static uint64_t hash_run(const struct bundle_run *run)
{
	uint64_t hash = hash_u64(HASH_START, run->number);
	rows_foreach(const struct event_row, event, run, ROWS_EVENTS)
		hash = hash_u64(hash, event->row.time ^ event->row.tid << 32);
	rows_foreach(const struct recorded_row, row, run, ROWS_PERIODS)
		hash = hash_u64(hash, row->length);
	/* A run that has either keeps the id that it has in stored results. */
	if (run->rows[ROWS_EVENTS].count || run->rows[ROWS_PERIODS].count)
		return hash;
	rows_foreach(const struct recorded_row, row, run, ROWS_SAMPLES)
		hash = hash_u64(hash, row->time ^ row->tid << 32);
	rows_foreach(const struct signpost_row, signpost, run, ROWS_SIGNPOSTS)
		hash = hash_u64(hash, signpost->row.time);
	return hash;
}

/* The pid of all those rows that have one; NO_PID if they differ. */
static int32_t only_pid(const struct row_list *list)
{
	int32_t only = NO_PID;
	for (size_t i = 0; i < list->count; i++) {
		int32_t pid = row_at(list, i)->pid;
		if (only == NO_PID)
			only = pid;
		else if (pid != NO_PID && pid != only)
			return NO_PID;
	}
	return only;
}

static const char *process_name(const struct bundle_run *run, int32_t pid)
{
	const char *name = map_get(&run->process_names, (uint64_t)pid);
	return name && *name ? name : NULL;
}

static json_t *capture_json(const struct bundle_run *run)
{
	bool is_launch = run->launched != NO_PID;
	int32_t pid = is_launch ? run->launched : only_pid(&run->rows[ROWS_SAMPLES]);
	return record_add(file_capture("instruments", hash_run(run)), "{ss so sb sb so so so sO}",
	                  "mode", is_launch ? "controlled-launch" : "passive-observation", "run",
	                  record_u64(run->number), "lossMarkers", false, "experimental", true,
	                  "pid", pid_json(pid), "process", record_text(process_name(run, pid)),
	                  "seconds", seconds_json(run_length(run)), "tables", run->tables);
}

/* Only those that have records: the rest of what ran on that machine is nobody's business. */
static void write_threads(const struct bundle_run *run)
{
	struct map seen = { 0 };
	for (size_t i = 0; i < run->rows[ROWS_EVENTS].count; i++) {
		const struct recorded_row *row = row_at(&run->rows[ROWS_EVENTS], i);
		size_t known = seen.count;
		if (row->pid != NO_PID && map_number(&seen, row->tid) == known)
			write_thread(NULL, row->tid, row->pid, process_name(run, row->pid));
	}
	map_clear(&seen, NULL);
}

static void write_faults(struct bundle *bundle)
{
	key_foreach(path, bundle->faults)
		reject(json_pack("{sb}", "damaged", true), NULL, "%s",
		       field_text(bundle->faults, path));
	json_object_clear(bundle->faults);
}

/* From `next` on, those that have ended by then. Returns the first that has not. */
static size_t write_hangs(const struct bundle_run *run, struct writer *writer, size_t next,
                          uint64_t time)
{
	const struct row_list *hangs = &run->rows[ROWS_HANGS];
	for (; next < hangs->count && row_end(row_at(hangs, next)) <= time; next++) {
		const struct recorded_row *row = row_at(hangs, next);
		if (row_is_copy(writer, row, RECORD_HANG, false))
			continue;
		json_t *fields = json_pack("{so so sb}", "tid", record_u64(row->tid), "kind",
		                           record_text(row->name), "experimental", true);
		write_finding(row, process_name(run, row->pid), RECORD_HANG, fields, run->capture);
	}
	return next;
}

/* The hangs come among them: kdt-stacks names a hang from the samples just before it. */
static void write_samples(struct bundle_run *run, struct writer *writer)
{
	size_t next_hang = 0, sites[MAX_FRAMES];
	rows_foreach(struct recorded_row, row, run, ROWS_SAMPLES) {
		const void *main_tid = map_get(&run->main_threads, (uint64_t)row->pid);
		row->sample.main_thread = (int8_t)(main_tid ? le64(main_tid) == row->tid : -1);
		next_hang = write_hangs(run, writer, next_hang, row->time);
		if (row_is_copy(writer, row, RECORD_BACKTRACE, false))
			continue;
		size_t count = run_sites(run, row, sites);
		write_backtrace(row, process_name(run, row->pid), sites, count);
	}
	write_hangs(run, writer, next_hang, NO_TIME);
}

static json_t *text_or_null(const char *text)
{
	return record_text(*text ? text : NULL);
}

static void write_signpost(const struct bundle_run *run, const struct signpost_row *signpost)
{
	const struct recorded_row *row = &signpost->row;
	bool begins = signpost->kind == SIGNPOST_BEGIN;
	uint64_t end = begins ? row_end(row) : row->time;
	if (signpost->kind != SIGNPOST_EVENT)
		emit(RECORD_SIGNPOST, "{so so so? so so so so? so?}", "pid", pid_json(row->pid),
		     "process", record_text(process_name(run, row->pid)), "tid",
		     row->tid ? record_u64(row->tid) : NULL, "name", text_or_null(row->name),
		     "subsystem", text_or_null(signpost->subsystem), "category",
		     text_or_null(signpost->category), "ticks",
		     begins ? record_u64(row->time) : NULL, "endTicks",
		     end == NO_TIME ? NULL : record_u64(end));
	else if (row->pid == run->launched && row->pid != NO_PID && *row->name)
		record_emit(
			app_mark(row->name, record_u64(row->time), row->pid, row->tid, "signpost"));
}

/* A table that is lost held some kinds of record, of any time: before the last one, or after. */
static void write_events(const struct bundle_run *run, struct writer *writer)
{
	const struct row_list *events = &run->rows[ROWS_EVENTS];
	const struct signpost_row *signposts = run->rows[ROWS_SIGNPOSTS].items;
	size_t next = 0, signpost_count = run->rows[ROWS_SIGNPOSTS].count;
	uint64_t last_ticks = events->count ? row_at(events, events->count - 1)->time : 0;
	bool mapped = false;
	if (run->lost_events && last_ticks)
		record_emit(record_gap("input", 0, last_ticks));
	rows_foreach(const struct event_row, each, run, ROWS_EVENTS) {
		const struct recorded_row *row = &each->row;
		struct event event = { row->time, row->tid, { 0 }, row->event.id, row->event.cpu };
		memcpy(event.args, each->args, sizeof event.args);
		while (next < signpost_count && signposts[next].row.time < row->time)
			write_signpost(run, &signposts[next++]);
		writer_event(writer, &event);
		/* dyld's marker begins a program, and with it an empty list of images. */
		if (!mapped && event.id == ID_DYLD_START && row->pid == run->launched) {
			run_write_mappings(run, row->pid);
			mapped = true;
		}
	}
	while (next < signpost_count)
		write_signpost(run, &signposts[next++]);
	if (run->lost_events)
		record_emit(record_gap("input", last_ticks, 0));
}

/* Samples come before the events, so that kdt-stacks has them all when their launch is written. */
static void write_run(struct bundle_run *run, struct writer *writer)
{
	int32_t launched = run->launched = only_pid(&run->rows[ROWS_PERIODS]);
	json_auto_t *capture = capture_json(run);
	run->capture = capture;
	recording_begin(capture, writer);
	write_threads(run);
	if (launched != NO_PID)
		emit(RECORD_WINDOW, "{ss so sn sb si}", "state", "open", "run",
		     record_u64(run->number), "app", "warmup", false, "ticks", 0);
	write_faults(run->bundle);
	rows_foreach(const struct recorded_row, row, run, ROWS_PERIODS)
		write_period(row, process_name(run, row->pid));
	write_samples(run, writer);
	write_faults(run->bundle);
	write_events(run, writer);
	if (launched != NO_PID)
		emit(RECORD_WINDOW, "{ss so si ss so}", "state", "close", "run",
		     record_u64(run->number), "pid", (int)launched, "reason", "recorded",
		     "decodedRecordCount", record_u64(run->rows[ROWS_EVENTS].count));
	record_emit(record_end("done"));
}

void bundle_decode(struct bundle *bundle, struct writer *writer)
{
	json_auto_t *names = json_array(), *faults = json_object();
	const char *fault = bundle->list(bundle->context, "corespace", names);
	bundle->faults = faults;
	bundle->folder = "";
	bool has_template =
		!fault && bundle_read(bundle, "form.template", MAX_TEMPLATE_BYTES, false);
	AUTO_FREE struct buf template = bundle->file;
	bool has_run = false;
	bundle->file = (struct buf){ 0 };
	for (size_t i = 0; !fault && i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));
		uint64_t number;
		if (strncmp(name, "run", 3) != 0 || !parse_u64(name + 3, 10, &number) ||
		    number > INT32_MAX)
			continue;
		struct bundle_run run = { bundle, (uint32_t)number, .tables = json_object() };
		run_read_tables(&run, name);
		put_in_order(run.rows);
		run.has_pc_bias = has_pc_bias(&run);
		run_read_code(&run, has_template ? &template : NULL);
		write_run(&run, writer);
		run_free_code(&run);
		run_free_tables(&run);
		has_run = true;
	}
	if (fault == bundle_absent)
		reject(NULL, NULL, NO_RECORDING);
	else if (!has_run)
		reject(NULL, NULL, NO_RECORDING " (corespace: %s)",
		       fault ? fault : "it has no run");
	if (!has_run)
		reject_rest();
	buf_free(&bundle->file);
	free(bundle->path);
}
