/* The files of a bundle, and the tables of a run: each store describes its own rows. */
#include <inttypes.h>
#include <stdio.h>

#include "common/apple/keyed_archive.h"
#include "common/apple/magic.h"
#include "common/ndjson/field.h"
#include "kdt-decode/instruments/bundle.h"
#include "kdt-decode/unpack.h"

#define NONE UINT64_MAX
#define NO_ARRAY UINT32_MAX

enum {
	MAX_DESCRIPTION_BYTES = 1 << 20,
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
	char *text = xprintf("%s: %s", path, why);
	json_object_set_new_nocheck(bundle->faults, path, record_text(text));
	free(text);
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
bool bundle_read(struct bundle *bundle, char *path, size_t limit, bool needed)
{
	free(bundle->path);
	buf_free(&bundle->file);
	bundle->path = path;
	bundle->is_cut = false;
	const char *fault = bundle->read(bundle->context, path, limit, &bundle->file);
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
		bundle_fault(bundle, path, "it is cut short");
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
	list_add(&run->text_starts, (uint32_t)run->texts.size);
	buf_add(&run->texts, text, strlen(text) + 1);
}

struct strings_xml {
	struct xml xml;
	struct bundle_run *run;
};

static void on_string(void *context, const char *element, const char *text)
{
	const struct strings_xml *strings = context;
	if (strings->xml.depth == STRING_DEPTH)
		add_string(strings->run, strcmp(element, "string") == 0 ? text : "");
}

/* They are a plist, binary or in XML. */
static void read_strings(struct bundle_run *run, char *path)
{
	struct bundle *bundle = run->bundle;
	if (!bundle_read(bundle, path, MAX_STRINGS_BYTES, true))
		return;
	if (magic_of(bundle->file.data, bundle->file.size, NULL) != MAGIC_PLIST) {
		struct strings_xml strings = { { &strings, .close = on_string }, run };
		parse_xml(bundle, &strings.xml);
		return;
	}
	json_auto_t *list = decode_plist(bundle);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *text = json_string_value(json_array_get(list, i));
		add_string(run, text ? text : "");
	}
}

static void read_arrays(struct bundle *bundle, char *path, struct buf *to)
{
	if (!bundle_read(bundle, path, MAX_DATA_BYTES, true))
		return;
	if (bundle->file.size < 4 || le32(bundle->file.data) != ARRAYS_MAGIC) {
		refuse(bundle, "unknown layout: it does not begin with 0x01234567");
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
int run_stack(const struct bundle_run *run, uint32_t stack, uint64_t addresses[MAX_FRAMES])
{
	struct number_array pieces = array_at(run, stack);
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

/* What a column is for, in whichever table. */
enum role {
	TIME,
	NAME,
	SUBSYSTEM,
	PROCESS,
	DURATION,
	TEXT,
	THREAD,
	CATEGORY,
	TYPE,
	SCOPE,
	NUMBER,
	STRING,
	STACK,
	CORE,
	CLASS,
	SUBCLASS,
	CODE,
	FUNCTION,
	ARGUMENTS,
	TID = ARGUMENTS + 4,
	ROLE_COUNT,
};

struct store_column {
	char name[NAME_CAPACITY];
	uint32_t first_bit, bits;
};

struct store_table {
	struct bundle_run *run;
	const struct store_schema *schema; /* NULL for a table that is only counted */
	char name[NAME_CAPACITY];
	struct store_column columns[MAX_COLUMNS];
	const struct store_column *roles[ROLE_COUNT];
	size_t column_count, row_size;
	uint64_t row_count; /* as described */
	bool has_tagged_stacks;

	/* The row in hand, and its thread if it has one. */
	const char *row;
	const char *thread; /* the address of its tid */
	uint64_t tid;
	int32_t pid;
};

/* As stored; 0 if the table lacks the column. One that starts inside a byte has 50 bits at most. */
static uint64_t stored(const struct store_table *table, enum role role)
{
	const struct store_column *column = table->roles[role];
	uint8_t bytes[8] = { 0 };
	if (column == NULL)
		return 0;
	uint32_t shift = column->first_bit % 8;
	memcpy(bytes, table->row + column->first_bit / 8, (shift + column->bits + 7) / 8);
	return le64(bytes) >> shift & NONE >> (64 - column->bits);
}

/* NONE for an empty cell, which has all its bits set, and if the table lacks the column. */
static uint64_t cell(const struct store_table *table, enum role role)
{
	uint64_t value = stored(table, role);
	return table->roles[role] && value != NONE >> (64 - table->roles[role]->bits) ? value
	                                                                              : NONE;
}

/* `otherwise` if the run has no such string. */
static const char *text_of(const struct store_table *table, enum role role, const char *otherwise)
{
	const struct bundle_run *run = table->run;
	uint64_t number = cell(table, role);
	return number < run->text_starts.count ? run->texts.data + run->text_starts.items[number]
	                                       : otherwise;
}

static bool text_is(const struct store_table *table, enum role role, const char *wanted)
{
	return strcmp(text_of(table, role, "?"), wanted) == 0;
}

static const struct {
	size_t size, limit;
} row_kinds[ROW_KIND_COUNT] = {
	[ROWS_EVENTS] = { sizeof(struct event_row), 3000000 },
	[ROWS_PERIODS] = { sizeof(struct interval_row), 100000 },
	[ROWS_HANGS] = { sizeof(struct interval_row), 100000 },
	[ROWS_SAMPLES] = { sizeof(struct sample_row), 6000000 },
	[ROWS_SIGNPOSTS] = { sizeof(struct signpost_row), 3000000 },
	[ROWS_RAW_SAMPLES] = { sizeof(struct sample_row), SIZE_MAX },
	[ROWS_NONE] = { 0, SIZE_MAX },
};

/* Copies a row of that kind, and gives it the head of the row in hand. Returns the copy's. */
static struct row_head *append(const struct store_table *table, enum row_kind kind, const void *row)
{
	struct row_list *list = &table->run->rows[kind];
	size_t size = list->row_size = row_kinds[kind].size;
	list->items = xgrow(list->items, &list->room, list->count + 1, size);
	struct row_head *head = memcpy((char *)list->items + list->count * size, row, size);
	*head = (struct row_head){ stored(table, TIME), (uint32_t)list->count++, table->pid };
	return head;
}

/* Older tables have the thread's id in a column too. */
static bool add_event(struct store_table *table)
{
	uint64_t class = stored(table, CLASS), subclass = stored(table, SUBCLASS);
	uint64_t code = stored(table, CODE), function = stored(table, FUNCTION),
		 tid = cell(table, TID);
	if (tid != NONE && tid != table->tid) {
		table->tid = tid;
		table->pid = NO_PID;
	} else if (tid == NONE && table->thread == NULL && cell(table, THREAD) != NONE) {
		return false;
	}
	if (class == 0 || class > 0xff || subclass > 0xff || code > 0x3fff || function > 3 ||
	    cell(table, TIME) == NONE || cell(table, CORE) == NONE)
		return false;
	struct event event = { .ticks = stored(table, TIME),
		               .tid = table->tid,
		               .id = (uint32_t)(class << 24 | subclass << 16 | code << 2 |
		                                function),
		               .cpu = (uint32_t)stored(table, CORE) };
	for (unsigned i = 0; i < COUNT_OF(event.args); i++)
		event.args[i] = stored(table, ARGUMENTS + i);
	return append(table, ROWS_EVENTS, &(struct event_row){ .event = event });
}

static bool add_period(struct store_table *table)
{
	struct interval_row period = { .duration = cell(table, DURATION),
		                       text_of(table, TEXT, NULL) };
	if (cell(table, TIME) == NONE || text_is(table, TEXT, ""))
		return false;
	append(table, ROWS_PERIODS, &period);
	return period.name && (table->pid != NO_PID || cell(table, PROCESS) == NONE);
}

static bool add_hang(struct store_table *table)
{
	struct interval_row hang = { .duration = cell(table, DURATION),
		                     text_of(table, TEXT, NULL),
		                     table->tid };
	return cell(table, TIME) != NONE && hang.duration != NONE && table->thread &&
	       append(table, ROWS_HANGS, &hang);
}

/* A sample whose stack cannot be read still weighs. */
static bool add_sample(struct store_table *table)
{
	uint64_t weight = cell(table, NUMBER), stack = cell(table, STACK), addresses[MAX_FRAMES];
	if (cell(table, TIME) == NONE || weight == 0 || weight >= EXACT_LIMIT ||
	    text_of(table, TYPE, NULL) == NULL || table->thread == NULL)
		return false;
	if (table->has_tagged_stacks) {
		struct number_array tagged = array_at(table->run, stack);
		stack = tagged.count ? number_at(tagged, 0) : NONE;
	}
	struct sample_row sample = { .tid = table->tid,
		                     weight,
		                     stack < NO_ARRAY ? (uint32_t)stack : NO_ARRAY,
		                     text_is(table, TYPE, "Running") };
	append(table, ROWS_SAMPLES, &sample);
	return cell(table, STACK) == NONE || run_stack(table->run, sample.stack, addresses) >= 0;
}

static bool add_raw_sample(struct store_table *table)
{
	struct number_array stack = array_at(table->run, cell(table, STACK));
	if (table->run->rows[ROWS_RAW_SAMPLES].count < RAW_SAMPLES_KEPT && stack.count > 1 &&
	    table->thread)
		append(table, ROWS_RAW_SAMPLES,
		       &(struct sample_row){ .tid = table->tid, .weight = number_at(stack, 1) });
	return true;
}

/* NULL if the row makes no sense. */
static struct signpost_row *append_signpost(struct store_table *table, enum signpost_kind kind)
{
	struct signpost_row signpost = {
		.end = NO_TIME,
		.tid = table->tid,
		.identifier = stored(table, NUMBER),
		.name = text_of(table, NAME, cell(table, NAME) == NONE ? "" : NULL),
		.subsystem = text_of(table, SUBSYSTEM, ""),
		.category = text_of(table, CATEGORY, ""),
		.kind = kind,
		.is_system_wide = text_is(table, SCOPE, "System"),
	};
	if (cell(table, TIME) == NONE || signpost.name == NULL)
		return NULL;
	return (struct signpost_row *)append(table, ROWS_SIGNPOSTS, &signpost);
}

static bool add_signpost(struct store_table *table)
{
	static const char *const types[] = {
		[SIGNPOST_BEGIN] = "Begin", [SIGNPOST_END] = "End", [SIGNPOST_EVENT] = "Event"
	};
	for (enum signpost_kind kind = 0; kind < COUNT_OF(types); kind++)
		if (text_is(table, TYPE, types[kind]))
			return append_signpost(table, kind);
	return false;
}

static bool add_interval(struct store_table *table)
{
	struct signpost_row *signpost = append_signpost(
		table, text_is(table, TYPE, "Point") ? SIGNPOST_EVENT : SIGNPOST_BEGIN);
	if (signpost == NULL)
		return false;
	signpost->is_derived = true;
	signpost->head.place |= UINT32_C(1) << 31; /* after the signpost that it was made of */
	if (cell(table, DURATION) < NO_TIME - signpost->head.time)
		signpost->end = signpost->head.time + cell(table, DURATION);
	return true;
}

/* A pid that comes again has had an exec, and the later name is the app's. */
static bool add_process(struct store_table *table)
{
	const char *name = text_of(table, TEXT, NULL);
	if (name == NULL || table->pid == NO_PID)
		return cell(table, PROCESS) == NONE || cell(table, TEXT) == NONE;
	map_put(&table->run->process_names, (uint64_t)table->pid, (void *)name);
	return true;
}

static bool add_thread(struct store_table *table)
{
	if (stored(table, NUMBER) == 1 && table->thread)
		map_put(&table->run->main_threads, (uint64_t)table->pid, (void *)table->thread);
	return true;
}

/* Each id comes again with an empty string, when it is released. */
static bool add_trace_string(struct store_table *table)
{
	const char *text = text_of(table, STRING, "");
	if (*text && map_get(&table->run->trace_strings, stored(table, NUMBER)) == NULL)
		map_put(&table->run->trace_strings, stored(table, NUMBER), (void *)text);
	return true;
}

/* A column whose name starts with ? may be absent. */
static const struct store_schema {
	const char *name;
	bool (*add)(struct store_table *table); /* false if the row makes no sense */
	enum row_kind rows;
	const char *columns[ROLE_COUNT];
} schemas[] = {
	{ "kdebug",
	  add_event,
	  ROWS_EVENTS,
	  { [TIME] = "time",
	    [THREAD] = "thread",
	    [CORE] = "core-index",
	    "class",
	    "subclass",
	    "code",
	    "function",
	    "arg1",
	    "arg2",
	    "arg3",
	    "arg4",
	    [TID] = "?arg5" } },
	{ "life-cycle-period",
	  add_period,
	  ROWS_PERIODS,
	  { [TIME] = "time", [PROCESS] = "?process", [DURATION] = "duration", [TEXT] = "period" } },
	{ "potential-hangs",
	  add_hang,
	  ROWS_HANGS,
	  { [TIME] = "time", [DURATION] = "duration", [TEXT] = "hang-type", [THREAD] = "thread" } },
	{ "time-profile",
	  add_sample,
	  ROWS_SAMPLES,
	  { [TIME] = "time",
	    [THREAD] = "thread",
	    [TYPE] = "thread-state",
	    [NUMBER] = "weight",
	    [STACK] = "stack" } },
	{ "time-sample",
	  add_raw_sample,
	  ROWS_RAW_SAMPLES,
	  { [TIME] = "time", [THREAD] = "thread", [STACK] = "?cp-user-callstack" } },
	{ "os-signpost",
	  add_signpost,
	  ROWS_SIGNPOSTS,
	  { [TIME] = "time",
	    "name",
	    "subsystem",
	    "process",
	    [THREAD] = "thread",
	    "category",
	    [TYPE] = "event-type",
	    "scope",
	    [NUMBER] = "identifier" } },
	{ "os-signpost-interval",
	  add_interval,
	  ROWS_SIGNPOSTS,
	  { [TIME] = "time",
	    "name",
	    "subsystem",
	    "process",
	    "duration",
	    [THREAD] = "?start-thread",
	    "?category",
	    [TYPE] = "?class" } },
	{ "region-of-interest",
	  add_interval,
	  ROWS_SIGNPOSTS,
	  { [TIME] = "time",
	    "?name",
	    "?subsystem",
	    "?process",
	    "duration",
	    [THREAD] = "?start-thread",
	    "?category",
	    [TYPE] = "class" } },
	{ "process-info",
	  add_process,
	  ROWS_NONE,
	  { [PROCESS] = "process", [TEXT] = "process-name" } },
	{ "thread-info",
	  add_thread,
	  ROWS_NONE,
	  { [THREAD] = "thread", [NUMBER] = "?main-thread" } },
	{ "kdebug-strings",
	  add_trace_string,
	  ROWS_NONE,
	  { [NUMBER] = "raw-string-id", [STRING] = "raw-string" } },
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
		return spec && refuse(bundle, "unknown layout: it has no schemaName");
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
		return refuse(bundle, "unknown layout: a field has no _name or no _type");
	if (type >= COUNT_OF(field_types) || field_types[type].bytes == 0)
		return refuse(bundle, "unknown layout: the field %.40s of %s has type %" PRIu64,
		              name, table->name, type);
	for (const struct store_column *part = field_types[type].parts; part->bits; part++) {
		if (table->column_count == MAX_COLUMNS)
			return refuse(bundle, "unknown layout: %s has over %d columns", table->name,
			              MAX_COLUMNS);
		struct store_column *column = &table->columns[table->column_count++];
		*column =
			(struct store_column){ "", part->first_bit + 8 * (uint32_t)table->row_size,
			                       part->bits };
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
		return root &&
		       refuse(bundle, "unknown layout: it has no _fields or no next_event_id");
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
static void on_schema_element(void *context, const char *element, const char **attributes)
{
	struct store_table *table = context;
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
		return refuse(bundle,
		              "unknown layout: magic number 0x%08" PRIx32 ", version %" PRIu32,
		              le32(header), le32(header + 4));
	if (row_size != table->row_size)
		return refuse(bundle,
		              "unknown layout: rows of %" PRIu32 " bytes, for fields of %zu",
		              row_size, table->row_size);
	if (le32(header + 12) < ROWS_HEADER_BYTES ||
	    (table->row_count > block_rows && le32(header + 20) != (uint64_t)row_size * block_rows))
		return refuse(bundle, "unknown layout: the rows do not follow one another");
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		const char *name = table->schema->columns[role];
		for (size_t i = table->column_count; name && i-- > 0;)
			if (strcmp(table->columns[i].name, name + (*name == '?')) == 0)
				table->roles[role] = &table->columns[i];
		if (name && *name != '?' && table->roles[role] == NULL)
			return refuse(bundle, "unknown layout: %s has no column %s", table->name,
			              name);
	}
	return true;
}

/* A thread is its tid and its process. A column of processes overrules the second. */
static bool add_row(struct store_table *table, const char *row)
{
	table->row = row;
	struct number_array thread = array_at(table->run, cell(table, THREAD));
	table->thread = thread.count == 2 ? thread.numbers : NULL;
	table->tid = table->thread ? number_at(thread, 0) : 0;
	table->pid = pid_at(table->run, cell(table, PROCESS));
	if (table->pid == NO_PID && table->thread)
		table->pid = pid_at(table->run, number_at(thread, 1));
	return table->schema->add(table);
}

/* bulkstore has the rows. */
static bool take_rows(struct store_table *table, struct bundle *bundle)
{
	const struct buf *file = &bundle->file;
	struct row_list *list = &table->run->rows[table->schema->rows];
	size_t before = list->count, present = 0, senseless = 0;
	bool is_cut = bundle->is_cut;
	bundle->is_cut = false; /* the faults here tell more */
	if (!check_layout(table, bundle))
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
static bool read_store(struct bundle_run *run, const char *folder)
{
	struct bundle *bundle = run->bundle;
	struct store_table table = { .run = run };
	if (!bundle_read(bundle, xprintf("%s/spec.plist", folder), MAX_DESCRIPTION_BYTES, true) ||
	    !take_spec(&table, bundle))
		return false;
	bool whole = bundle_read(bundle, xprintf("%s/bulkstore_descriptor", folder),
	                         MAX_DESCRIPTION_BYTES, true) &&
	             take_descriptor(&table, bundle);
	if (table.schema == NULL) {
		json_object_del(bundle->faults, bundle->path); /* nothing is lost with it */
		return true;
	}
	if (whole && table.row_count)
		whole = bundle_read(bundle, xprintf("%s/schema.xml", folder), MAX_DESCRIPTION_BYTES,
		                    true) &&
		        parse_xml(bundle, &(struct xml){ &table, .open = on_schema_element }) &&
		        bundle_read(bundle, xprintf("%s/bulkstore", folder), MAX_DATA_BYTES,
		                    true) &&
		        take_rows(&table, bundle);
	return whole || table.schema->rows != ROWS_EVENTS;
}

void run_read_tables(struct bundle_run *run, const char *name)
{
	struct bundle *bundle = run->bundle;
	json_auto_t *names = json_array();
	char *stores = xprintf("corespace/%s/core/stores", name);
	char *uniquing = xprintf("corespace/%s/core/uniquing", name);
	const char *fault = bundle->list(bundle->context, stores, names);
	size_t count = fault ? 0 : json_array_size(names);
	run->tables = json_object();
	if (fault && fault != bundle_absent)
		bundle_fault(bundle, stores, fault);
	if (count) {
		read_strings(run, xprintf("%s/strings", uniquing));
		read_arrays(bundle, xprintf("%s/arrayUniquer/integeruniquer.index", uniquing),
		            &run->array_index);
		read_arrays(bundle, xprintf("%s/arrayUniquer/integeruniquer.data", uniquing),
		            &run->array_data);
	}
	for (size_t i = 0; i < count; i++) {
		char *folder =
			xprintf("%s/%s", stores, json_string_value(json_array_get(names, i)));
		run->lost_events |= !read_store(run, folder);
		buf_free(&bundle->file);
		free(folder);
	}
	free(stores);
	free(uniquing);
}

void run_free_tables(struct bundle_run *run)
{
	buf_free(&run->texts);
	free(run->text_starts.items);
	buf_free(&run->array_index);
	buf_free(&run->array_data);
	map_clear(&run->process_names, NULL);
	map_clear(&run->main_threads, NULL);
	map_clear(&run->trace_strings, NULL);
	for (enum row_kind kind = 0; kind < ROW_KIND_COUNT; kind++)
		free(run->rows[kind].items);
	json_decref(run->tables);
}
