#include "kdt-decode/bundle/run.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "common/ndjson/format.h"
#include "kdt-decode/bundle/store.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define NONE UINT64_MAX

enum {
	MAX_DESCRIPTION_BYTES = 1 << 20,
	MAX_STRINGS_BYTES = 64 << 20,
	MAX_DATA_BYTES = 256 << 20,
	MAX_COLUMNS = 12,
	RAW_SAMPLES_KEPT = 64,
};

static const struct {
	size_t size, limit;
} row_kinds[ROW_KIND_COUNT] = {
	[ROWS_EVENTS] = { sizeof(struct event_row), 3000000 },
	[ROWS_PERIODS] = { sizeof(struct interval_row), 100000 },
	[ROWS_HANGS] = { sizeof(struct interval_row), 100000 },
	[ROWS_SAMPLES] = { sizeof(struct sample_row), 6000000 },
	[ROWS_SIGNPOSTS] = { sizeof(struct signpost_row), 3000000 },
	[ROWS_RAW_SAMPLES] = { sizeof(struct sample_row), SIZE_MAX },
};

/* The values of the columns that its schema's row below names, in that order. */
struct table_row {
	const struct store_table *table;
	uint64_t values[MAX_COLUMNS]; /* as stored */
	bool is_none[MAX_COLUMNS];    /* or the table lacks the column */
};

static uint64_t value_of(const struct table_row *row, size_t column)
{
	return row->is_none[column] ? NONE : row->values[column];
}

static const char *text_of(const struct bundle_run *run, const struct table_row *row, size_t column)
{
	return uniquing_string(&run->uniquing, value_of(row, column));
}

static bool text_is(const char *text, const char *wanted)
{
	return text && strcmp(text, wanted) == 0;
}

/* Returns the new row, all zeros but its head. */
static void *append(struct bundle_run *run, enum row_kind kind, uint64_t time, int32_t pid)
{
	struct row_list *list = &run->rows[kind];
	size_t size = row_kinds[kind].size;
	list->items = xgrow(list->items, &list->capacity, list->count + 1, size);
	struct row_head *head = memset((char *)list->items + list->count * size, 0, size);
	*head = (struct row_head){ time, (uint32_t)list->count++, pid };
	return head;
}

/* Older tables have the thread's id in a column too. */
static bool add_event(struct bundle_run *run, const struct table_row *row)
{
	enum {
		TIME,
		THREAD,
		CORE,
		CLASS,
		SUBCLASS,
		CODE,
		FUNCTION,
		ARGUMENTS,
		TID = ARGUMENTS + 4
	};
	const uint64_t *values = row->values;
	struct event event = { .ticks = values[TIME], .cpu = (uint32_t)values[CORE] };
	int32_t pid = NO_PID;
	bool found = uniquing_thread(&run->uniquing, values[THREAD], &event.tid, &pid);
	if (!row->is_none[TID] && (!found || values[TID] != event.tid)) {
		event.tid = values[TID];
		pid = NO_PID;
	} else if (!found && !row->is_none[THREAD]) {
		return false;
	}
	if (values[CLASS] == 0 || values[CLASS] > 0xff || values[SUBCLASS] > 0xff ||
	    values[CODE] > 0x3fff || values[FUNCTION] > 3 || row->is_none[TIME] ||
	    row->is_none[CORE])
		return false;
	event.id = (uint32_t)(values[CLASS] << 24 | values[SUBCLASS] << 16 | values[CODE] << 2 |
	                      values[FUNCTION]);
	memcpy(event.args, values + ARGUMENTS, sizeof event.args);
	((struct event_row *)append(run, ROWS_EVENTS, event.ticks, pid))->event = event;
	return true;
}

static bool add_period(struct bundle_run *run, const struct table_row *row)
{
	enum {
		TIME,
		DURATION,
		NAME,
		PROCESS
	};
	const char *name = text_of(run, row, NAME);
	int32_t pid = NO_PID;
	bool whole =
		row->is_none[PROCESS] || uniquing_pid(&run->uniquing, row->values[PROCESS], &pid);
	if (row->is_none[TIME] || text_is(name, ""))
		return false;
	struct interval_row *period = append(run, ROWS_PERIODS, row->values[TIME], pid);
	period->duration = value_of(row, DURATION);
	period->name = name;
	return whole && name;
}

static bool add_hang(struct bundle_run *run, const struct table_row *row)
{
	enum {
		TIME,
		DURATION,
		TYPE,
		THREAD
	};
	uint64_t tid;
	int32_t pid;
	if (row->is_none[TIME] || row->is_none[DURATION] ||
	    !uniquing_thread(&run->uniquing, row->values[THREAD], &tid, &pid))
		return false;
	struct interval_row *hang = append(run, ROWS_HANGS, row->values[TIME], pid);
	*hang = (struct interval_row){ hang->head, row->values[DURATION], tid,
		                       text_of(run, row, TYPE) };
	return true;
}

/* A sample whose stack cannot be read still weighs. */
static bool add_sample(struct bundle_run *run, const struct table_row *row)
{
	enum {
		TIME,
		THREAD,
		STATE,
		WEIGHT,
		STACK
	};
	const char *state = text_of(run, row, STATE);
	uint64_t tid, stack = value_of(row, STACK), addresses[RUN_MAX_FRAMES];
	int32_t pid;
	size_t count;
	if (row->is_none[TIME] || row->values[WEIGHT] == 0 || row->values[WEIGHT] >= EXACT_LIMIT ||
	    row->is_none[WEIGHT] || state == NULL ||
	    !uniquing_thread(&run->uniquing, row->values[THREAD], &tid, &pid))
		return false;
	if (row->table->has_tagged_stacks && stack != NONE) {
		struct number_array tagged = uniquing_array(&run->uniquing, stack);
		stack = tagged.count ? number_at(tagged, 0) : NONE;
	}
	struct sample_row *sample = append(run, ROWS_SAMPLES, row->values[TIME], pid);
	*sample = (struct sample_row){ sample->head, tid, row->values[WEIGHT],
		                       stack < NO_ARRAY ? (uint32_t)stack : NO_ARRAY,
		                       text_is(state, "Running") };
	if (!run_stack(run, sample, addresses, &count))
		sample->stack = NO_ARRAY;
	return row->is_none[STACK] || sample->stack != NO_ARRAY;
}

static bool add_raw_sample(struct bundle_run *run, const struct table_row *row)
{
	enum {
		TIME,
		THREAD,
		STACK
	};
	struct number_array stack = uniquing_array(&run->uniquing, value_of(row, STACK));
	uint64_t tid;
	int32_t pid;
	if (run->rows[ROWS_RAW_SAMPLES].count < RAW_SAMPLES_KEPT && stack.count > 1 &&
	    uniquing_thread(&run->uniquing, row->values[THREAD], &tid, &pid)) {
		struct sample_row *sample = append(run, ROWS_RAW_SAMPLES, row->values[TIME], pid);
		sample->tid = tid;
		sample->weight = number_at(stack, 1);
	}
	return true;
}

/* The three tables of signposts have these columns first. */
enum {
	SIGNPOST_TIME,
	SIGNPOST_NAME,
	SIGNPOST_SUBSYSTEM,
	SIGNPOST_PROCESS,
	SIGNPOST_THREAD,
	SIGNPOST_CATEGORY,
	SIGNPOST_MORE,
};

static struct signpost_row *append_signpost(struct bundle_run *run, const struct table_row *row)
{
	const char *name = text_of(run, row, SIGNPOST_NAME);
	const char *subsystem = text_of(run, row, SIGNPOST_SUBSYSTEM);
	const char *category = text_of(run, row, SIGNPOST_CATEGORY);
	if (row->is_none[SIGNPOST_TIME] || (name == NULL && !row->is_none[SIGNPOST_NAME]))
		return NULL;
	struct signpost_row *signpost =
		append(run, ROWS_SIGNPOSTS, row->values[SIGNPOST_TIME], NO_PID);
	uniquing_thread(&run->uniquing, value_of(row, SIGNPOST_THREAD), &signpost->tid,
	                &signpost->head.pid);
	uniquing_pid(&run->uniquing, value_of(row, SIGNPOST_PROCESS), &signpost->head.pid);
	signpost->end = NO_TIME;
	signpost->name = name ? name : "";
	signpost->subsystem = subsystem ? subsystem : "";
	signpost->category = category ? category : "";
	return signpost;
}

static bool add_signpost(struct bundle_run *run, const struct table_row *row)
{
	enum {
		TYPE = SIGNPOST_MORE,
		SCOPE,
		IDENTIFIER
	};
	const char *type = text_of(run, row, TYPE);
	bool begins = text_is(type, "Begin"), ends = text_is(type, "End");
	struct signpost_row *signpost =
		begins || ends || text_is(type, "Event") ? append_signpost(run, row) : NULL;
	if (signpost == NULL)
		return false;
	signpost->kind = begins ? SIGNPOST_BEGIN : ends ? SIGNPOST_END : SIGNPOST_EVENT;
	signpost->identifier = row->values[IDENTIFIER];
	signpost->is_system_wide = text_is(text_of(run, row, SCOPE), "System");
	return true;
}

static bool add_interval(struct bundle_run *run, const struct table_row *row)
{
	enum {
		DURATION = SIGNPOST_MORE,
		CLASS
	};
	struct signpost_row *signpost = append_signpost(run, row);
	if (signpost == NULL)
		return false;
	signpost->is_derived = true;
	signpost->head.place |= UINT32_C(1) << 31; /* after the signpost that it was made of */
	signpost->kind =
		text_is(text_of(run, row, CLASS), "Point") ? SIGNPOST_EVENT : SIGNPOST_BEGIN;
	if (value_of(row, DURATION) < NO_TIME - signpost->head.time)
		signpost->end = signpost->head.time + row->values[DURATION];
	return true;
}

/* A pid that comes again has had an exec, and the later name is the app's. */
static bool add_process(struct bundle_run *run, const struct table_row *row)
{
	enum {
		PROCESS,
		NAME
	};
	const char *name = text_of(run, row, NAME);
	int32_t pid;
	if (row->is_none[PROCESS] || row->is_none[NAME])
		return true;
	if (name == NULL || !uniquing_pid(&run->uniquing, row->values[PROCESS], &pid))
		return false;
	map_put(&run->process_names, (uint64_t)pid, (void *)name);
	return true;
}

static bool add_thread(struct bundle_run *run, const struct table_row *row)
{
	enum {
		THREAD,
		IS_MAIN
	};
	uint64_t tid;
	int32_t pid;
	if (row->values[IS_MAIN] == 1 &&
	    uniquing_thread(&run->uniquing, row->values[THREAD], &tid, &pid))
		map_put(&run->main_threads, (uint64_t)pid,
		        (void *)uniquing_array(&run->uniquing, row->values[THREAD]).numbers);
	return true;
}

/* Each id comes again with an empty string, when it is released. */
static bool add_trace_string(struct bundle_run *run, const struct table_row *row)
{
	enum {
		ID,
		TEXT
	};
	const char *text = text_of(run, row, TEXT);
	if (text && *text && map_get(&run->trace_strings, row->values[ID]) == NULL)
		map_put(&run->trace_strings, row->values[ID], (void *)text);
	return true;
}

/* A column whose name starts with ? may be absent. A table that fills a map has no `rows`. */
static const struct schema {
	const char *name;
	bool (*add)(struct bundle_run *run,
	            const struct table_row *row); /* false if it makes no sense */
	enum row_kind rows;
	const char *columns[MAX_COLUMNS];
} schemas[] = {
	{ "kdebug",
	  add_event,
	  ROWS_EVENTS,
	  { "time", "thread", "core-index", "class", "subclass", "code", "function", "arg1", "arg2",
	    "arg3", "arg4", "?arg5" } },
	{ "life-cycle-period",
	  add_period,
	  ROWS_PERIODS,
	  { "time", "duration", "period", "?process" } },
	{ "potential-hangs", add_hang, ROWS_HANGS, { "time", "duration", "hang-type", "thread" } },
	{ "time-profile",
	  add_sample,
	  ROWS_SAMPLES,
	  { "time", "thread", "thread-state", "weight", "stack" } },
	{ "time-sample",
	  add_raw_sample,
	  ROWS_RAW_SAMPLES,
	  { "time", "thread", "?cp-user-callstack" } },
	{ "os-signpost",
	  add_signpost,
	  ROWS_SIGNPOSTS,
	  { "time", "name", "subsystem", "process", "thread", "category", "event-type", "scope",
	    "identifier" } },
	{ "os-signpost-interval",
	  add_interval,
	  ROWS_SIGNPOSTS,
	  { "time", "name", "subsystem", "process", "?start-thread", "?category", "duration",
	    "?class" } },
	{ "region-of-interest",
	  add_interval,
	  ROWS_SIGNPOSTS,
	  { "time", "?name", "?subsystem", "?process", "?start-thread", "?category", "duration",
	    "class" } },
	{ "process-info", add_process, ROW_KIND_COUNT, { "process", "process-name" } },
	{ "thread-info", add_thread, ROW_KIND_COUNT, { "thread", "?main-thread" } },
	{ "kdebug-strings", add_trace_string, ROW_KIND_COUNT, { "raw-string-id", "raw-string" } },
};

struct run_store {
	struct bundle_run *run;
	struct bundle_files *files;
	struct buf folder;
	const struct schema *schema; /* NULL for a table that is only counted */
	struct store_table table;
	bool cut; /* the file in hand, which thus lacks its checksum */
};

/* Returns how many rows made no sense. */
static size_t add_rows(struct run_store *store, const struct store_column *const *columns)
{
	const struct store_table *table = &store->table;
	size_t senseless = 0;
	for (size_t number = 0; number < table->rows_present; number++) {
		struct table_row row = { .table = table };
		for (size_t i = 0; i < MAX_COLUMNS; i++) {
			row.values[i] = columns[i] ? table_value(table, number, columns[i]) : 0;
			row.is_none[i] = !columns[i] || row.values[i] == column_none(columns[i]);
		}
		senseless += !store->schema->add(store->run, &row);
	}
	return senseless;
}

/* With no checksum, one row without sense discredits them all. */
static bool take_rows(struct run_store *store, const struct buf *file)
{
	const struct schema *schema = store->schema;
	struct store_table *table = &store->table;
	struct row_list *list =
		schema->rows < ROW_KIND_COUNT ? &store->run->rows[schema->rows] : NULL;
	const struct store_column *columns[MAX_COLUMNS] = { 0 };
	size_t before = list ? list->count : 0;
	if (!table_read_rows(table, file))
		return false;
	for (size_t i = 0; i < MAX_COLUMNS && schema->columns[i]; i++) {
		bool optional = *schema->columns[i] == '?';
		columns[i] = table_column(table, schema->columns[i] + optional);
		if (columns[i] == NULL && !optional)
			return false;
	}
	size_t senseless = add_rows(store, columns);
	if (store->cut && (senseless || table->has_more)) {
		if (list)
			list->count = before;
		else
			map_clear(&store->run->process_names, NULL);
		return table_refuse(table, "the zlib data is damaged");
	}
	if (senseless)
		return table_refuse(table,
		                    "%zu of its rows are damaged, or refer to what the run lacks",
		                    senseless);
	if (table->rows_present < table->row_count)
		return table_refuse(table, "it is cut short after %zu of %" PRIu64 " rows",
		                    table->rows_present, table->row_count);
	return !table->has_more ||
	       table_refuse(table, "it holds more than its %" PRIu64 " rows", table->row_count);
}

/* Returns whether the store can be read on. With no `take`, the file has the rows. */
static bool read_store_file(struct run_store *store, const char *name,
                            bool (*take)(struct store_table *table, const struct buf *file))
{
	struct buf path = { 0 }, plain = { 0 };
	buf_printf(&path, "%s/%s", store->folder.data, name);
	enum inflated result =
		bundle_read(store->files, path.data, take ? MAX_DESCRIPTION_BYTES : MAX_DATA_BYTES,
	                    true, &plain);
	store->cut = result == INFLATED_CUT;
	bool readable = store->cut || result == INFLATED_WHOLE;
	bool taken = readable && (take ? take(&store->table, &plain) : take_rows(store, &plain));
	if (store->cut && (taken || take))
		bundle_fault(store->files, path.data, "it is cut short");
	else if (readable && !taken)
		bundle_fault(store->files, path.data, store->table.why);
	buf_free(&path);
	buf_free(&plain);
	return taken;
}

static void count_rows(struct bundle_run *run, const struct store_table *table)
{
	uint64_t before = 0;
	json_t *name = record_text(table->name);
	field_u64(run->tables, json_string_value(name), &before);
	if (table->row_count)
		json_object_set_new(run->tables, json_string_value(name),
		                    record_u64(before + table->row_count));
	json_decref(name);
}

static void read_store(struct bundle_run *run, struct bundle_files *files, const char *folder,
                       const char *name)
{
	struct run_store store = { .run = run, .files = files };
	struct bundle_files unheard = { files->context, files->read, files->list, NULL };
	buf_printf(&store.folder, "%s/stores/%s", folder, name);
	bool named = read_store_file(&store, "spec.plist", table_read_spec);
	for (size_t i = 0; i < COUNT_OF(schemas); i++)
		if (strcmp(store.table.name, schemas[i].name) == 0)
			store.schema = &schemas[i];
	if (store.schema == NULL)
		store.files = &unheard; /* nothing is lost with a table that is not read */
	enum row_kind kind = store.schema ? store.schema->rows : ROW_KIND_COUNT;
	store.table.row_limit = kind < ROW_KIND_COUNT ? row_kinds[kind].limit : SIZE_MAX;
	store.table.rows_before = kind < ROW_KIND_COUNT ? run->rows[kind].count : 0;
	bool whole =
		named && read_store_file(&store, "bulkstore_descriptor", table_read_descriptor);
	if (whole)
		count_rows(run, &store.table);
	if (whole && store.schema && store.table.row_count)
		whole = read_store_file(&store, "schema.xml", table_read_schema) &&
		        read_store_file(&store, "bulkstore", NULL);
	run->lost_events |= !named || (!whole && kind == ROWS_EVENTS);
	json_decref(unheard.faults);
	buf_free(&store.folder);
}

/* With no `arrays` to keep it in, the file has the strings. */
static void read_uniquing(struct bundle_run *run, struct bundle_files *files, const char *folder,
                          const char *name, struct buf *arrays)
{
	struct buf path = { 0 }, plain = { 0 };
	buf_printf(&path, "%s/uniquing/%s", folder, name);
	enum inflated result = bundle_read(
		files, path.data, arrays ? MAX_DATA_BYTES : MAX_STRINGS_BYTES, true, &plain);
	const char *why = NULL;
	if (result == INFLATED_CUT || result == INFLATED_WHOLE)
		why = arrays ? uniquing_take_arrays(arrays, &plain)
		             : uniquing_take_strings(&run->uniquing, &plain);
	if (why || result == INFLATED_CUT)
		bundle_fault(files, path.data, result == INFLATED_CUT ? "it is cut short" : why);
	buf_free(&plain);
	buf_free(&path);
}

/* These are 0 for two rows of one time that tell of the same thing. */
static int compare_events(const void *first, const void *second)
{
	const struct event_row *a = first, *b = second;
	return memcmp(&a->event, &b->event, sizeof a->event);
}

static int compare_samples(const void *first, const void *second)
{
	const struct sample_row *a = first, *b = second;
	return COMPARE(a->tid, b->tid);
}

static int compare_signposts(const void *first, const void *second)
{
	const struct signpost_row *a = first, *b = second;
	int order = COMPARE(a->head.pid, b->head.pid);
	order = order ? order : COMPARE(a->kind, b->kind);
	return order ? order : strcmp(a->name, b->name);
}

/* What orders the rows of one time before their places do; qsort() passes no context. */
static int (*tie_breaker)(const void *, const void *);

static int by_time(const void *first, const void *second)
{
	const struct row_head *a = first, *b = second;
	int order = COMPARE(a->time, b->time);
	order = order || tie_breaker == NULL ? order : tie_breaker(a, b);
	return order ? order : COMPARE(a->place, b->place);
}

static struct row_head *row_at(const struct bundle_run *run, enum row_kind kind, size_t place)
{
	return (void *)((char *)run->rows[kind].items + place * row_kinds[kind].size);
}

static void sort_rows(struct bundle_run *run, enum row_kind kind,
                      int (*order)(const void *, const void *))
{
	if (run->rows[kind].count)
		qsort(run->rows[kind].items, run->rows[kind].count, row_kinds[kind].size, order);
}

/* Tables overlap. Of the rows of one time that `compare` finds equal, the first stays. */
static void drop_copies(struct bundle_run *run, enum row_kind kind,
                        int (*compare)(const void *, const void *))
{
	size_t kept = 0;
	const struct row_head *last = NULL;
	tie_breaker = compare;
	sort_rows(run, kind, by_time);
	tie_breaker = NULL;
	for (size_t i = 0; i < run->rows[kind].count; i++) {
		const struct row_head *row = row_at(run, kind, i);
		if (last == NULL || last->time != row->time || compare(last, row) != 0)
			last = memmove(row_at(run, kind, kept++), row, row_kinds[kind].size);
	}
	run->rows[kind].count = kept;
}

/* Equal for a Begin and an End that may be a pair. */
static int compare_intervals(const struct signpost_row *a, const struct signpost_row *b)
{
	int order = COMPARE(a->identifier, b->identifier);
	order = order ? order
	              : COMPARE(a->is_system_wide ? NO_PID : a->head.pid,
	                        b->is_system_wide ? NO_PID : b->head.pid);
	order = order ? order : COMPARE(a->is_derived, b->is_derived);
	order = order ? order : strcmp(a->name, b->name);
	order = order ? order : strcmp(a->subsystem, b->subsystem);
	return order ? order : strcmp(a->category, b->category);
}

static int by_interval(const void *first, const void *second)
{
	int order = compare_intervals(first, second);
	return order ? order : by_time(first, second);
}

/* Instruments gives a length to intervals whose End it never saw, so the pairs are made here. */
static void pair_signposts(struct bundle_run *run)
{
	struct row_list *list = &run->rows[ROWS_SIGNPOSTS];
	struct signpost_row *rows = list->items, *open = NULL;
	size_t kept = 0;
	sort_rows(run, ROWS_SIGNPOSTS, by_interval);
	for (size_t i = 0; i < list->count; i++) {
		if (rows[i].kind == SIGNPOST_END && open &&
		    compare_intervals(open, &rows[i]) == 0) {
			open->end = rows[i].head.time;
			open = NULL;
			continue;
		}
		rows[kept] = rows[i];
		open = rows[kept].kind == SIGNPOST_BEGIN ? &rows[kept] : open;
		kept++;
	}
	list->count = kept;
}

static void put_in_order(struct bundle_run *run)
{
	drop_copies(run, ROWS_EVENTS, compare_events);
	drop_copies(run, ROWS_SAMPLES, compare_samples);
	drop_copies(run, ROWS_SIGNPOSTS, compare_signposts);
	pair_signposts(run);
	for (enum row_kind kind = 0; kind < ROW_KIND_COUNT; kind++) {
		size_t count = run->rows[kind].count;
		if (kind != ROWS_SAMPLES)
			sort_rows(run, kind, by_time);
		if (count && row_at(run, kind, count - 1)->time > run->last_time)
			run->last_time = row_at(run, kind, count - 1)->time;
	}
	const struct interval_row *period = run->rows[ROWS_PERIODS].items;
	for (size_t left = run->rows[ROWS_PERIODS].count; left--; period++)
		if (period->duration < NO_TIME - period->head.time &&
		    period->head.time + period->duration > run->last_time)
			run->last_time = period->head.time + period->duration;
}

void run_read(struct bundle_run *run, struct bundle_files *files, const char *folder)
{
	struct buf stores = { 0 };
	json_t *names = json_array();
	run->tables = json_object();
	buf_printf(&stores, "%s/stores", folder);
	const char *fault = files->list(files->context, stores.data, names);
	if (fault && fault != bundle_absent)
		bundle_fault(files, stores.data, fault);
	if (fault == NULL && json_array_size(names)) {
		read_uniquing(run, files, folder, "strings", NULL);
		read_uniquing(run, files, folder, "arrayUniquer/integeruniquer.index",
		              &run->uniquing.index);
		read_uniquing(run, files, folder, "arrayUniquer/integeruniquer.data",
		              &run->uniquing.data);
	}
	for (size_t i = 0; fault == NULL && i < json_array_size(names); i++)
		read_store(run, files, folder, json_string_value(json_array_get(names, i)));
	put_in_order(run);
	json_decref(names);
	buf_free(&stores);
}

/* The low half of each piece is an array of addresses. */
bool run_stack(const struct bundle_run *run, const struct sample_row *sample,
               uint64_t addresses[RUN_MAX_FRAMES], size_t *count)
{
	struct number_array pieces = uniquing_array(&run->uniquing, sample->stack);
	*count = 0;
	if (pieces.numbers == NULL || pieces.count > RUN_MAX_FRAMES)
		return false;
	for (size_t i = 0; i < pieces.count; i++) {
		struct number_array piece =
			uniquing_array(&run->uniquing, (uint32_t)number_at(pieces, i));
		if (piece.numbers == NULL || piece.count > RUN_MAX_FRAMES - *count)
			return false;
		for (size_t j = 0; j < piece.count; j++)
			addresses[(*count)++] = number_at(piece, j);
	}
	return true;
}

unsigned run_pc_bias(const struct bundle_run *run)
{
	const struct row_list *list = &run->rows[ROWS_SAMPLES];
	const struct sample_row *raw = run->rows[ROWS_RAW_SAMPLES].items, *samples = list->items;
	for (size_t i = 0, at = 0; i < run->rows[ROWS_RAW_SAMPLES].count; i++) {
		uint64_t addresses[RUN_MAX_FRAMES];
		size_t count;
		while (at < list->count && samples[at].head.time < raw[i].head.time)
			at++;
		if (at < list->count && samples[at].head.time == raw[i].head.time &&
		    samples[at].tid == raw[i].tid &&
		    run_stack(run, &samples[at], addresses, &count) && count)
			return addresses[0] == raw[i].weight + 1;
	}
	return 0;
}

void run_free(struct bundle_run *run)
{
	uniquing_free(&run->uniquing);
	map_clear(&run->process_names, NULL);
	map_clear(&run->main_threads, NULL);
	map_clear(&run->trace_strings, NULL);
	for (enum row_kind kind = 0; kind < ROW_KIND_COUNT; kind++)
		free(run->rows[kind].items);
	json_decref(run->tables);
	*run = (struct bundle_run){ 0 };
}
