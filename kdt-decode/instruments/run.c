/* The files of a bundle, and the tables of a run: each store describes its own rows. */
#include <inttypes.h>
#include <stdio.h>

#include "common/apple/keyed_archive.h"
#include "common/apple/magic.h"
#include "common/ndjson/field.h"
#include "kdt-decode/instruments/bundle.h"
#include "kdt-decode/unpack.h"

#define NONE UINT64_MAX
#define UNKNOWN "unknown layout: "

enum {
	MAX_SCHEMA_BYTES = 1 << 20,
	MAX_STRINGS_BYTES = 64 << 20,
	MAX_DATA_BYTES = 256 << 20,
	MAX_COLUMNS = 64,
	NAME_CAPACITY = 40,
	RAW_SAMPLES_KEPT = 64,
	ZLIB_FIRST_BYTE = 0x78,

	STRING_DEPTH = 3, /* in <plist>, in <array> */
	ARRAYS_MAGIC = 0x01234567,
	BLOCK_SIZE_OFFSET = 28,
	ENTRIES_OFFSET = 40,
	ENTRY_BYTES = 8,

	ROWS_MAGIC = 0x12340a0a,
	ROWS_VERSION = 3,
	ROWS_HEADER_BYTES = 28,
};

const char bundle_absent[] = "No such file or directory";

/* A file has one fault: the last that is noted. */
void bundle_fault(struct bundle *bundle, const char *path, const char *why)
{
	AUTO_FREE char *text = xprintf("%s: %s", path, why);
	json_object_set_new_nocheck(bundle->faults, path, record_text(text));
}

/* Notes a fault of the file in hand, unless its cut explains it. Returns false. */
PRINTF_LIKE(2, 3) static bool refuse(struct bundle *bundle, const char *format, ...)
{
	char why[160];
	va_list args;
	va_start(args, format);
	vsnprintf(why, sizeof why, format, args);
	va_end(args);
	if (!bundle->is_cut)
		bundle_fault(bundle, bundle->path, why);
	return false;
}

/* A file is one zlib stream, or else plain. */
bool bundle_read(struct bundle *bundle, const char *name, size_t limit, bool needed)
{
	free(bundle->path);
	buf_free(&bundle->file);
	bundle->path = xprintf("%s%s", bundle->folder, name);
	bundle->is_cut = false;
	const char *fault = bundle->read(bundle->context, bundle->path, limit, &bundle->file);
	if (fault)
		return (needed || fault != bundle_absent) && refuse(bundle, "%s", fault);
	struct buf packed = bundle->file;
	if (packed.size == 0 || *packed.data != ZLIB_FIRST_BYTE)
		return true;
	bundle->file = (struct buf){ 0 };
	enum inflated result = unpack_zlib(&bundle->file, packed.data, packed.size, limit);
	buf_free(&packed);
	if (result == INFLATED_TOO_LARGE)
		return refuse(bundle, "it expands to more than %zu MiB", limit >> 20);
	if (result == INFLATED_DAMAGED)
		return refuse(bundle, "the zlib data is damaged");
	bundle->is_cut = result == INFLATED_CUT;
	if (bundle->is_cut)
		bundle_fault(bundle, bundle->path, "it is cut short");
	return needed || !bundle->is_cut;
}

/* The file in hand as a new tree; NULL if it is no plist. */
static json_t *decode_plist(struct bundle *bundle)
{
	const char *why;
	json_t *root = keyed_archive_decode(bundle->file.data, bundle->file.size, &why);
	if (root == NULL)
		refuse(bundle, "%s", why);
	return root;
}

static bool parse_xml(struct bundle *bundle, struct xml *xml)
{
	const char *why = xml_read_bytes(xml, bundle->file.data, bundle->file.size);
	return why == NULL || refuse(bundle, "%s", why);
}

static void add_string(struct bundle_run *run, const char *text)
{
	list_add(&run->starts, (uint32_t)run->texts.size);
	buf_add(&run->texts, text, strlen(text) + 1);
}

static void on_string(struct xml *xml, const char *element, const char *text)
{
	if (xml->depth == STRING_DEPTH)
		add_string(xml->context, strcmp(element, "string") == 0 ? text : "");
}

/* They are a plist, binary or in XML. */
static void take_strings(struct bundle_run *run, struct bundle *bundle)
{
	if (magic_of(bundle->file.data, bundle->file.size, NULL) != MAGIC_PLIST) {
		parse_xml(bundle, &(struct xml){ run, .close = on_string });
		return;
	}
	json_auto_t *list = decode_plist(bundle);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *text = json_string_value(json_array_get(list, i));
		add_string(run, text ? text : "");
	}
}

static void read_arrays(struct bundle *bundle, const char *name, struct buf *to)
{
	if (!bundle_read(bundle, name, MAX_DATA_BYTES, true))
		return;
	if (bundle->file.size < 4 || le32(bundle->file.data) != ARRAYS_MAGIC) {
		refuse(bundle, UNKNOWN "it does not begin with 0x01234567");
		return;
	}
	*to = bundle->file;
	bundle->file = (struct buf){ 0 };
}

/* `numbers` is NULL if there is no such array. */
struct number_array {
	const char *numbers;
	size_t count;
};

static struct number_array array_at(const struct bundle_run *run, uint64_t number)
{
	const struct buf *index = &run->array_index, *data = &run->array_data;
	if (index->size < ENTRIES_OFFSET || number >= (index->size - ENTRIES_OFFSET) / ENTRY_BYTES)
		return (struct number_array){ 0 };
	const char *entry = index->data + ENTRIES_OFFSET + number * ENTRY_BYTES;
	uint64_t at =
		(uint64_t)le32(entry + 4) * le32(index->data + BLOCK_SIZE_OFFSET) + le32(entry);
	/* An entry of zeros is unused: the data's header lies there. */
	if (at == 0 || at > data->size || data->size - at < 4 ||
	    le32(data->data + at) > (data->size - at - 4) / 8)
		return (struct number_array){ 0 };
	return (struct number_array){ data->data + at + 4, le32(data->data + at) };
}

static uint64_t number_at(struct number_array array, size_t place)
{
	return le64(array.numbers + 8 * place);
}

/* NO_PID if that array is no process. */
static int32_t pid_at(const struct bundle_run *run, uint64_t number)
{
	struct number_array process = array_at(run, number);
	bool is_process = process.count == 2 && number_at(process, 0) <= INT32_MAX;
	return is_process ? (int32_t)number_at(process, 0) : NO_PID;
}

/* The low half of each piece is an array of addresses. */
int run_stack(const struct bundle_run *run, const struct recorded_row *row,
              uint64_t addresses[MAX_FRAMES])
{
	struct number_array pieces = array_at(run, row->sample.stack);
	size_t count = 0;
	if (pieces.numbers == NULL || pieces.count > MAX_FRAMES)
		return -1;
	for (size_t i = 0; i < pieces.count; i++) {
		struct number_array piece = array_at(run, (uint32_t)number_at(pieces, i));
		if (piece.numbers == NULL || piece.count > MAX_FRAMES - count)
			return -1;
		for (size_t j = 0; j < piece.count; j++)
			addresses[count++] = number_at(piece, j);
	}
	return (int)count;
}

struct store_column {
	char name[NAME_CAPACITY];
	uint32_t first_bit, bits;
};

struct store_table {
	struct bundle_run *run;
	const struct store_schema *schema; /* NULL for a table that is only counted */
	char name[NAME_CAPACITY];
	struct store_column columns[MAX_COLUMNS];
	const struct store_column *used[CELL_USE_COUNT];
	size_t column_count, row_size;
	uint64_t row_count; /* as described */
	bool has_tagged_stacks;

	const char *bytes;  /* of the row in hand */
	const char *thread; /* the address of its tid; NULL if it has no thread */
};

/* As stored; 0 if the table lacks the column. One that starts inside a byte has 50 bits at most. */
static uint64_t stored(const struct store_table *table, enum cell_use use)
{
	const struct store_column *column = table->used[use];
	uint8_t bytes[8] = { 0 };
	if (column == NULL)
		return 0;
	uint32_t shift = column->first_bit % 8;
	memcpy(bytes, table->bytes + column->first_bit / 8, (shift + column->bits + 7) / 8);
	return le64(bytes) >> shift & NONE >> (64 - column->bits);
}

/* NONE for an empty cell, which has all its bits set, and if the table lacks the column. */
static uint64_t cell(const struct store_table *table, enum cell_use use)
{
	const struct store_column *column = table->used[use];
	uint64_t value = stored(table, use);
	return column && value != NONE >> (64 - column->bits) ? value : NONE;
}

/* `absent` if the run has no such string. */
static const char *text_of(const struct store_table *table, enum cell_use use, const char *absent)
{
	const struct bundle_run *run = table->run;
	uint64_t number = cell(table, use);
	return number < run->starts.count ? run->texts.data + run->starts.items[number] : absent;
}

static bool text_is(const struct store_table *table, enum cell_use use, const char *wanted)
{
	return strcmp(text_of(table, use, "?"), wanted) == 0;
}

static const struct {
	size_t size, limit;
} row_kinds[ROW_KIND_COUNT] = {
	[ROWS_EVENTS] = { sizeof(struct event_row), 3000000 },
	[ROWS_PERIODS] = { sizeof(struct recorded_row), 100000 },
	[ROWS_HANGS] = { sizeof(struct recorded_row), 100000 },
	[ROWS_SAMPLES] = { sizeof(struct recorded_row), 6000000 },
	[ROWS_SIGNPOSTS] = { sizeof(struct signpost_row), 3000000 },
	[ROWS_RAW_SAMPLES] = { sizeof(struct recorded_row), SIZE_MAX },
	[ROWS_NONE] = { 0, SIZE_MAX },
};

/* Takes a copy of a row of that kind. Returns true. */
static bool append(const struct store_table *table, enum row_kind kind, const void *row)
{
	struct row_list *list = &table->run->rows[kind];
	size_t size = list->row_size = row_kinds[kind].size;
	list->items = xgrow(list->items, &list->room, list->count + 1, size);
	return memcpy((char *)list->items + list->count++ * size, row, size);
}

/* Older tables have the thread's id in a column too. */
static bool add_event(const struct store_table *table, struct recorded_row row)
{
	uint64_t class = stored(table, CELL_CLASS), subclass = stored(table, CELL_SUBCLASS);
	uint64_t code = stored(table, CELL_CODE), function = stored(table, CELL_FUNCTION);
	uint64_t core = cell(table, CELL_CORE), tid = cell(table, CELL_TID);
	if (class == 0 || class > 0xff || subclass > 0xff || code > 0x3fff || function > 3 ||
	    core == NONE || (tid == NONE && !table->thread && cell(table, CELL_THREAD) != NONE))
		return false;
	if (tid != NONE && tid != row.tid) {
		row.tid = tid;
		row.pid = NO_PID;
	}
	row.event.id = (uint32_t)(class << 24 | subclass << 16 | code << 2 | function);
	row.event.cpu = (uint32_t)core;
	struct event_row event = { .row = row };
	for (unsigned i = 0; i < COUNT_OF(event.args); i++)
		event.args[i] = stored(table, CELL_ARGUMENTS + i);
	return append(table, ROWS_EVENTS, &event);
}

/* One whose name or process the run lacks is at fault, and is kept all the same. */
static bool add_period(const struct store_table *table, struct recorded_row row)
{
	return !text_is(table, CELL_TEXT, "") && append(table, ROWS_PERIODS, &row) && row.name &&
	       (row.pid != NO_PID || cell(table, CELL_PROCESS) == NONE);
}

static bool add_hang(const struct store_table *table, struct recorded_row row)
{
	return row.length != NO_TIME && table->thread && append(table, ROWS_HANGS, &row);
}

/* A sample whose stack cannot be read still weighs. */
static bool add_sample(const struct store_table *table, struct recorded_row row)
{
	uint64_t stack = cell(table, CELL_STACK), addresses[MAX_FRAMES];
	if (row.length == 0 || row.length >= EXACT_LIMIT || !row.name || !table->thread)
		return false;
	if (table->has_tagged_stacks) {
		struct number_array tagged = array_at(table->run, stack);
		stack = tagged.count ? number_at(tagged, 0) : NONE;
	}
	row.sample = (struct recorded_sample){ stack < UINT32_MAX ? (uint32_t)stack : UINT32_MAX,
		                               .running = strcmp(row.name, "Running") == 0 };
	append(table, ROWS_SAMPLES, &row);
	return cell(table, CELL_STACK) == NONE || run_stack(table->run, &row, addresses) >= 0;
}

static bool add_raw_sample(const struct store_table *table, struct recorded_row row)
{
	struct number_array stack = array_at(table->run, cell(table, CELL_STACK));
	if (row.place >= RAW_SAMPLES_KEPT || stack.count < 2 || !table->thread)
		return true;
	row.length = number_at(stack, 1);
	return append(table, ROWS_RAW_SAMPLES, &row);
}

/* A table with no column of types has Instruments' own intervals. */
static bool add_signpost(const struct store_table *table, struct recorded_row row)
{
	bool is_derived = table->used[CELL_TYPE] == NULL;
	bool begins = is_derived || text_is(table, CELL_TYPE, "Begin");
	bool ends = text_is(table, CELL_TYPE, "End");
	bool is_event = text_is(table, CELL_TYPE, "Event") || text_is(table, CELL_CLASS, "Point");
	row.name = cell(table, CELL_TEXT) == NONE ? "" : row.name;
	row.place |= (uint32_t)is_derived << 31; /* after the signpost that it was made of */
	struct signpost_row signpost = {
		.row = row,
		.identifier = stored(table, CELL_NUMBER),
		.subsystem = text_of(table, CELL_SUBSYSTEM, ""),
		.category = text_of(table, CELL_CATEGORY, ""),
		.kind = is_event ? SIGNPOST_EVENT : (ends ? SIGNPOST_END : SIGNPOST_BEGIN),
		.is_derived = is_derived,
		.is_system_wide = text_is(table, CELL_SCOPE, "System"),
	};
	return (begins || ends || is_event) && row.name && append(table, ROWS_SIGNPOSTS, &signpost);
}

/* A pid that comes again has had an exec, and the later name is the app's. */
static bool add_process(const struct store_table *table, struct recorded_row row)
{
	if (row.name == NULL || row.pid == NO_PID)
		return cell(table, CELL_PROCESS) == NONE || cell(table, CELL_TEXT) == NONE;
	map_put(&table->run->process_names, (uint64_t)row.pid, (void *)row.name);
	return true;
}

static bool add_thread(const struct store_table *table, struct recorded_row row)
{
	if (stored(table, CELL_NUMBER) == 1 && table->thread)
		map_put(&table->run->main_threads, (uint64_t)row.pid, (void *)table->thread);
	return true;
}

/* Each id comes again with an empty string, when it is released. */
static bool add_trace_string(const struct store_table *table, struct recorded_row row)
{
	uint64_t id = stored(table, CELL_NUMBER);
	if (row.name && *row.name && map_get(&table->run->trace_strings, id) == NULL)
		map_put(&table->run->trace_strings, id, (void *)row.name);
	return true;
}

static const struct store_schema {
	const char *name;
	enum row_kind rows;
	bool (*add)(const struct store_table *, struct recorded_row); /* false for nonsense */
	const char *columns; /* one with a ? may be absent */
} schemas[] = {
	{ "kdebug", ROWS_EVENTS, add_event,
	  "time thread core-index class subclass code function arg1 arg2 arg3 arg4 ?arg5" },
	{ "life-cycle-period", ROWS_PERIODS, add_period, "time duration period ?process" },
	{ "potential-hangs", ROWS_HANGS, add_hang, "time duration hang-type thread" },
	{ "time-profile", ROWS_SAMPLES, add_sample, "time thread thread-state weight stack" },
	{ "time-sample", ROWS_RAW_SAMPLES, add_raw_sample, "time thread ?cp-user-callstack" },
	{ "os-signpost", ROWS_SIGNPOSTS, add_signpost,
	  "time name subsystem process thread category event-type scope identifier" },
	{ "os-signpost-interval", ROWS_SIGNPOSTS, add_signpost,
	  "time name subsystem process ?start-thread ?category duration ?class" },
	{ "region-of-interest", ROWS_SIGNPOSTS, add_signpost,
	  "time ?name ?subsystem ?process ?start-thread ?category duration class" },
	{ "process-info", ROWS_NONE, add_process, "process process-name" },
	{ "thread-info", ROWS_NONE, add_thread, "thread ?main-thread" },
	{ "kdebug-strings", ROWS_NONE, add_trace_string, "raw-string-id raw-string" },
};

static void set_name(char to[NAME_CAPACITY], const char *name)
{
	snprintf(to, NAME_CAPACITY, "%s", name);
}

/* spec.plist has the table's name. */
static bool take_spec(struct store_table *table, struct bundle *bundle)
{
	json_auto_t *spec = decode_plist(bundle);
	const char *name = field_text(spec, "schemaName");
	if (name == NULL)
		return spec && refuse(bundle, UNKNOWN "it has no schemaName");
	set_name(table->name, name);
	for (size_t i = 0; i < COUNT_OF(schemas); i++)
		if (strcmp(name, schemas[i].name) == 0)
			table->schema = &schemas[i];
	return true;
}

/* Until schema.xml gives them their names. */
#define CATEGORY_1 "XRCategory1FieldID"
#define CATEGORY_2 "XRCategory2FieldID"

/* By `_type`. A part with no name takes its field's. */
static const struct field_type {
	size_t bytes;
	struct store_column parts[5];
} field_types[] = {
	[1] = { 4, { { "", 0, 32 } } },
	[2] = { 8, { { "", 0, 64 } } },
	[4] = { 9, { { "time", 0, 50 }, { CATEGORY_1, 50, 22 } } },
	[5] = { 18, { { "time", 0, 50 }, { "duration", 50, 50 }, { CATEGORY_1, 100, 22 } } },
	[6] = { 24,
	        { { "time", 0, 64 },
	          { "duration", 64, 64 },
	          { CATEGORY_1, 128, 32 },
	          { CATEGORY_2, 160, 32 } } },
	[7] = { 16, { { "time", 0, 64 }, { CATEGORY_1, 64, 32 }, { CATEGORY_2, 96, 32 } } },
};

static bool add_field(struct store_table *table, struct bundle *bundle, const json_t *field)
{
	const char *name = field_text(field, "_name");
	uint64_t type;
	if (name == NULL || !field_u64(field, "_type", &type))
		return refuse(bundle, UNKNOWN "a field has no _name or no _type");
	if (type >= COUNT_OF(field_types) || field_types[type].bytes == 0)
		return refuse(bundle, UNKNOWN "the field %.40s of %s has type %" PRIu64, name,
		              table->name, type);
	for (const struct store_column *part = field_types[type].parts; part->bits; part++) {
		if (table->column_count == MAX_COLUMNS)
			return refuse(bundle, UNKNOWN "%s has over %d columns", table->name,
			              MAX_COLUMNS);
		struct store_column *column = &table->columns[table->column_count++];
		column->first_bit = part->first_bit + 8 * (uint32_t)table->row_size;
		column->bits = part->bits;
		set_name(column->name, *part->name ? part->name : name);
	}
	table->row_size += field_types[type].bytes;
	return true;
}

/* bulkstore_descriptor has its fields, and its count of rows. */
static bool take_descriptor(struct store_table *table, struct bundle *bundle)
{
	json_auto_t *root = decode_plist(bundle), *name = record_text(table->name);
	const json_t *descriptor = json_object_get(root, "$0");
	const json_t *fields = json_object_get(descriptor, "_fields");
	if (json_array_size(fields) == 0 ||
	    !field_u64(json_object_get(descriptor, "_props"), "next_event_id", &table->row_count))
		return root && refuse(bundle, UNKNOWN "it has no _fields or no next_event_id");
	for (size_t i = 0; i < json_array_size(fields); i++)
		if (!add_field(table, bundle, json_object_get(json_array_get(fields, i), "$0")))
			return false;
	enum row_kind kind = table->schema ? table->schema->rows : ROWS_NONE;
	if (table->row_count > row_kinds[kind].limit - table->run->rows[kind].count)
		return refuse(bundle, "its %" PRIu64 " rows pass the limit of %zu for %s in a run",
		              table->row_count, row_kinds[kind].limit, table->name);
	uint64_t before = 0;
	field_u64(table->run->tables, json_string_value(name), &before);
	if (table->row_count)
		json_object_set_new(table->run->tables, json_string_value(name),
		                    record_u64(before + table->row_count));
	return true;
}

/* schema.xml names the columns that are packed into the first field. */
static void on_schema_element(struct xml *xml, const char *element, const char **attributes)
{
	struct store_table *table = xml->context;
	const char *part = xml_attribute(attributes, "topologyField");
	const char *name = xml_attribute(attributes, "mnemonic");
	const char *type = xml_attribute(attributes, "engineeringType");
	table->has_tagged_stacks |= type && strcmp(type, "XRTaggedBacktraceTypeID") == 0;
	if (strcmp(element, "column") != 0 || part == NULL || name == NULL)
		return;
	for (size_t i = 0; i < table->column_count; i++)
		if (strcmp(table->columns[i].name, part) == 0)
			set_name(table->columns[i].name, name);
}

static bool check_layout(struct store_table *table, struct bundle *bundle)
{
	const char *header = bundle->file.data;
	if (bundle->file.size < ROWS_HEADER_BYTES)
		return refuse(bundle, "it is cut short inside its header");
	uint32_t row_size = le32(header + 16), block_rows = le32(header + 24);
	if (le32(header) != ROWS_MAGIC || le32(header + 4) != ROWS_VERSION)
		return refuse(bundle, UNKNOWN "magic number 0x%08" PRIx32 ", version %" PRIu32,
		              le32(header), le32(header + 4));
	if (row_size != table->row_size)
		return refuse(bundle, UNKNOWN "rows of %" PRIu32 " bytes, for fields of %zu",
		              row_size, table->row_size);
	if (le32(header + 12) < ROWS_HEADER_BYTES ||
	    (table->row_count > block_rows && le32(header + 20) != (uint64_t)row_size * block_rows))
		return refuse(bundle, UNKNOWN "the rows do not follow one another");
	return true;
}

static bool find_columns(struct store_table *table, struct bundle *bundle)
{
	char columns[128], *rest = columns;
	snprintf(columns, sizeof columns, "%s", table->schema->columns);
	for (const char *word; (word = strsep(&rest, " ")) != NULL;) {
		const char *name = word + (*word == '?');
		size_t i = 0;
		while (i < table->column_count && strcmp(table->columns[i].name, name) != 0)
			i++;
		if (i < table->column_count)
			table->used[cell_use_of(name)] = &table->columns[i];
		else if (*word != '?')
			return refuse(bundle, UNKNOWN "%s has no column %s", table->name, name);
	}
	return true;
}

/* A thread is its tid and its process. A column of processes overrules the second. */
static bool add_row(struct store_table *table, const char *bytes)
{
	const struct bundle_run *run = table->run;
	enum row_kind kind = table->schema->rows;
	table->bytes = bytes;
	struct number_array thread = array_at(run, cell(table, CELL_THREAD));
	table->thread = thread.count == 2 ? thread.numbers : NULL;
	struct recorded_row row = {
		.time = stored(table, CELL_TIME),
		.length = cell(table, CELL_LENGTH),
		.tid = table->thread ? number_at(thread, 0) : 0,
		.pid = pid_at(run, cell(table, CELL_PROCESS)),
		.place = (uint32_t)run->rows[kind].count,
		.name = text_of(table, CELL_TEXT, NULL),
	};
	if (row.pid == NO_PID && table->thread)
		row.pid = pid_at(run, number_at(thread, 1));
	bool needs_time = kind != ROWS_NONE && kind != ROWS_RAW_SAMPLES;
	return (!needs_time || cell(table, CELL_TIME) != NONE) && table->schema->add(table, row);
}

/* bulkstore has the rows. */
static bool take_rows(struct store_table *table, struct bundle *bundle)
{
	const struct buf *file = &bundle->file;
	struct row_list *list = &table->run->rows[table->schema->rows];
	size_t before = list->count, present = 0, senseless = 0;
	bool is_cut = bundle->is_cut;
	bundle->is_cut = false; /* the faults here tell more */
	if (!check_layout(table, bundle) || !find_columns(table, bundle))
		return false;
	size_t at = le32(file->data + 12) < file->size ? le32(file->data + 12) : file->size;
	for (; present < table->row_count && file->size - at >= table->row_size; present++) {
		senseless += !add_row(table, file->data + at);
		at += table->row_size;
	}
	const char *rest = file->data + at; /* nothing but zeros may follow */
	bool has_more = present == table->row_count && at < file->size &&
	                (*rest || memcmp(rest, rest + 1, file->size - at - 1) != 0);
	/* With no checksum, one row without sense discredits them all. */
	if (is_cut && (senseless || has_more)) {
		list->count = before;
		if (table->schema->rows == ROWS_NONE)
			map_clear(&table->run->process_names, NULL);
		return refuse(bundle, "the zlib data is damaged");
	}
	if (senseless)
		return refuse(bundle, "%zu of its rows are damaged, or refer to what the run lacks",
		              senseless);
	if (present < table->row_count)
		return refuse(bundle, "it is cut short after %zu of %" PRIu64 " rows", present,
		              table->row_count);
	return !has_more ||
	       refuse(bundle, "it holds more than its %" PRIu64 " rows", table->row_count);
}

/* Returns false if events may be lost with it. */
static bool read_store(struct bundle_run *run, struct bundle *bundle)
{
	struct store_table table = { .run = run };
	if (!bundle_read(bundle, "spec.plist", MAX_SCHEMA_BYTES, true) ||
	    !take_spec(&table, bundle))
		return false;
	bool whole = bundle_read(bundle, "bulkstore_descriptor", MAX_SCHEMA_BYTES, true) &&
	             take_descriptor(&table, bundle);
	if (table.schema == NULL) {
		json_object_del(bundle->faults, bundle->path); /* nothing is lost with it */
		return true;
	}
	if (whole && table.row_count)
		whole = bundle_read(bundle, "schema.xml", MAX_SCHEMA_BYTES, true) &&
		        parse_xml(bundle, &(struct xml){ &table, .open = on_schema_element }) &&
		        bundle_read(bundle, "bulkstore", MAX_DATA_BYTES, true) &&
		        take_rows(&table, bundle);
	return whole || table.schema->rows != ROWS_EVENTS;
}

void run_read_tables(struct bundle_run *run, const char *name)
{
	struct bundle *bundle = run->bundle;
	json_auto_t *names = json_array();
	char *stores = pool_keep(&run->pool, xprintf("corespace/%s/core/stores", name));
	const char *fault = bundle->list(bundle->context, stores, names);
	if (fault && fault != bundle_absent)
		bundle_fault(bundle, stores, fault);
	if (fault || json_array_size(names) == 0)
		return;
	bundle->folder = pool_keep(&run->pool, xprintf("corespace/%s/core/uniquing/", name));
	if (bundle_read(bundle, "strings", MAX_STRINGS_BYTES, true))
		take_strings(run, bundle);
	read_arrays(bundle, "arrayUniquer/integeruniquer.index", &run->array_index);
	read_arrays(bundle, "arrayUniquer/integeruniquer.data", &run->array_data);
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *store = json_string_value(json_array_get(names, i));
		bundle->folder = pool_keep(&run->pool, xprintf("%s/%s/", stores, store));
		run->lost_events |= !read_store(run, bundle);
	}
	buf_free(&bundle->file);
}

void run_free_tables(struct bundle_run *run)
{
	buf_free(&run->texts);
	free(run->starts.items);
	buf_free(&run->array_index);
	buf_free(&run->array_data);
	map_clear(&run->process_names, NULL);
	map_clear(&run->main_threads, NULL);
	map_clear(&run->trace_strings, NULL);
	for (enum row_kind kind = 0; kind < ROW_KIND_COUNT; kind++)
		free(run->rows[kind].items);
	json_decref(run->tables);
}
