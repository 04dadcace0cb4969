#include "kdt-decode/bundle/store.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/apple/keyed_archive.h"
#include "common/apple/magic.h"
#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "common/ndjson/format.h"
#include "common/schema/event.h"
#include "kdt-decode/unpack/xml.h"

enum {
	ZLIB_FIRST_BYTE = 0x78
};

const char bundle_absent[] = "No such file or directory";

void bundle_fault(struct bundle_files *files, const char *path, const char *why)
{
	struct buf text = { 0 };
	buf_printf(&text, "%s: %s", path, why);
	files->faults = files->faults ? files->faults : json_array();
	json_array_append_new(files->faults, record_text(text.data));
	buf_free(&text);
}

enum inflated bundle_read(struct bundle_files *files, const char *path, size_t limit, bool needed,
                          struct buf *plain)
{
	struct buf file = { 0 }, why = { 0 };
	const char *fault = files->read(files->context, path, limit, &file);
	if (fault == NULL && (file.size == 0 || *file.data != ZLIB_FIRST_BYTE)) {
		*plain = file;
		return INFLATED_WHOLE;
	}
	enum inflated result =
		fault ? INFLATED_DAMAGED
		      : unpack_zlib(plain, (const uint8_t *)file.data, file.size, limit);
	if (result == INFLATED_TOO_LARGE)
		buf_printf(&why, "it expands to more than %zu MiB", limit >> 20);
	else if (result == INFLATED_DAMAGED && (needed || fault != bundle_absent))
		buf_add_text(&why, fault ? fault : "the zlib data is damaged");
	if (why.size)
		bundle_fault(files, path, why.data);
	buf_free(&why);
	buf_free(&file);
	return result;
}

enum {
	ARRAYS_MAGIC = 0x01234567,
	BLOCK_SIZE_OFFSET = 28,
	ENTRIES_OFFSET = 40,
	ENTRY_BYTES = 8,
	STRING_DEPTH = 3, /* in <plist>, in <array> */
};

static void add_string(struct uniquing *uniquing, const char *text)
{
	uniquing->starts = xgrow(uniquing->starts, &uniquing->capacity, uniquing->count + 1,
	                         sizeof *uniquing->starts);
	uniquing->starts[uniquing->count++] = (uint32_t)uniquing->texts.size;
	buf_add(&uniquing->texts, text, strlen(text) + 1);
}

static void on_close(void *uniquing, const char *element, unsigned depth, const char *text)
{
	if (depth == STRING_DEPTH)
		add_string(uniquing, strcmp(element, "string") == 0 ? text : "");
}

const char *uniquing_take_strings(struct uniquing *uniquing, struct buf *file)
{
	if (magic_of(file->data, file->size, NULL) != MAGIC_PLIST)
		return xml_read(file,
		                &(struct xml_handlers){ .context = uniquing, .close = on_close });
	const char *why = NULL;
	json_t *list = keyed_archive_decode(file->data, file->size, &why);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *text = json_string_value(json_array_get(list, i));
		add_string(uniquing, text ? text : "");
	}
	json_decref(list);
	return why;
}

const char *uniquing_take_arrays(struct buf *to, struct buf *file)
{
	if (file->size < 4 || le32(file->data) != ARRAYS_MAGIC)
		return "unknown layout: it does not begin with 0x01234567";
	*to = *file;
	*file = (struct buf){ 0 };
	return NULL;
}

const char *uniquing_string(const struct uniquing *uniquing, uint64_t number)
{
	return number < uniquing->count ? uniquing->texts.data + uniquing->starts[number] : NULL;
}

struct number_array uniquing_array(const struct uniquing *uniquing, uint64_t number)
{
	const struct buf *index = &uniquing->index, *data = &uniquing->data;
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

bool uniquing_thread(const struct uniquing *uniquing, uint64_t number, uint64_t *tid, int32_t *pid)
{
	struct number_array thread = uniquing_array(uniquing, number);
	if (thread.count != 2)
		return false;
	*tid = number_at(thread, 0);
	*pid = NO_PID;
	uniquing_pid(uniquing, number_at(thread, 1), pid);
	return true;
}

bool uniquing_pid(const struct uniquing *uniquing, uint64_t number, int32_t *pid)
{
	struct number_array process = uniquing_array(uniquing, number);
	if (process.count != 2 || number_at(process, 0) > INT32_MAX)
		return false;
	*pid = (int32_t)number_at(process, 0);
	return true;
}

void uniquing_free(struct uniquing *uniquing)
{
	buf_free(&uniquing->texts);
	buf_free(&uniquing->index);
	buf_free(&uniquing->data);
	free(uniquing->starts);
	*uniquing = (struct uniquing){ 0 };
}

/* Until the schema gives them their names. */
#define CATEGORY_1 "XRCategory1FieldID"
#define CATEGORY_2 "XRCategory2FieldID"

enum {
	ROWS_MAGIC = 0x12340a0a,
	ROWS_VERSION = 3,
	HEADER_BYTES = 28,
	MAX_PARTS = 4,
};

/* By `_type`. A part with no name takes its field's. */
static const struct field_type {
	size_t bytes;
	struct store_column parts[MAX_PARTS];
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

bool table_refuse(struct store_table *table, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vsnprintf(table->why, sizeof table->why, format, args);
	va_end(args);
	return false;
}

static void set_name(char to[TABLE_NAME_CAPACITY], const char *name)
{
	snprintf(to, TABLE_NAME_CAPACITY, "%s", name);
}

/* Gives the keyed archive's root to `take`. */
static bool read_archive(struct store_table *table, const struct buf *file,
                         bool (*take)(struct store_table *table, const json_t *root))
{
	const char *why = NULL;
	json_t *root = keyed_archive_decode(file->data, file->size, &why);
	bool taken = root ? take(table, root) : table_refuse(table, "%s", why);
	json_decref(root);
	return taken;
}

static bool take_spec(struct store_table *table, const json_t *spec)
{
	const char *name = field_text(spec, "schemaName");
	if (name == NULL)
		return table_refuse(table, "unknown layout: it has no schemaName");
	set_name(table->name, name);
	return true;
}

bool table_read_spec(struct store_table *table, const struct buf *file)
{
	return read_archive(table, file, take_spec);
}

static bool add_field(struct store_table *table, const json_t *field)
{
	const char *name = field_text(field, "_name");
	uint64_t number;
	if (name == NULL || !field_u64(field, "_type", &number))
		return table_refuse(table, "unknown layout: a field has no _name or no _type");
	if (number >= COUNT_OF(field_types) || field_types[number].bytes == 0)
		return table_refuse(table,
		                    "unknown layout: the field %.40s of %s has type %" PRIu64, name,
		                    table->name, number);
	const struct field_type *type = &field_types[number];
	for (size_t i = 0; i < MAX_PARTS && type->parts[i].bits; i++) {
		if (table->column_count == TABLE_MAX_COLUMNS)
			return table_refuse(table, "unknown layout: %s has over %d columns",
			                    table->name, TABLE_MAX_COLUMNS);
		struct store_column *column = &table->columns[table->column_count++];
		*column = type->parts[i];
		column->first_bit += 8 * (uint32_t)table->row_size;
		if (column->name[0] == '\0')
			set_name(column->name, name);
	}
	table->row_size += type->bytes;
	return true;
}

static bool take_descriptor(struct store_table *table, const json_t *root)
{
	const json_t *descriptor = json_object_get(root, "$0");
	const json_t *fields = json_object_get(descriptor, "_fields");
	if (json_array_size(fields) == 0 ||
	    !field_u64(json_object_get(descriptor, "_props"), "next_event_id", &table->row_count))
		return table_refuse(table, "unknown layout: it has no _fields or no next_event_id");
	for (size_t i = 0; i < json_array_size(fields); i++)
		if (!add_field(table, json_object_get(json_array_get(fields, i), "$0")))
			return false;
	return table->row_count <= table->row_limit - table->rows_before ||
	       table_refuse(table, "its %" PRIu64 " rows pass the limit of %zu for %s in a run",
	                    table->row_count, table->row_limit, table->name);
}

bool table_read_descriptor(struct store_table *table, const struct buf *file)
{
	return read_archive(table, file, take_descriptor);
}

static void on_element(void *context, const char *element, const char **attributes)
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

bool table_read_schema(struct store_table *table, const struct buf *file)
{
	const char *why =
		xml_read(file, &(struct xml_handlers){ .context = table, .open = on_element });
	return why == NULL || table_refuse(table, "%s", why);
}

static bool check_header(struct store_table *table, const uint8_t *header)
{
	uint32_t row_size = le32(header + 16), block_rows = le32(header + 24);
	if (le32(header) != ROWS_MAGIC || le32(header + 4) != ROWS_VERSION)
		return table_refuse(
			table, "unknown layout: magic number 0x%08" PRIx32 ", version %" PRIu32,
			le32(header), le32(header + 4));
	if (row_size != table->row_size)
		return table_refuse(table,
		                    "unknown layout: rows of %" PRIu32 " bytes, for fields of %zu",
		                    row_size, table->row_size);
	if (le32(header + 12) < HEADER_BYTES ||
	    (table->row_count > block_rows && le32(header + 20) != (uint64_t)row_size * block_rows))
		return table_refuse(table, "unknown layout: the rows do not follow one another");
	return true;
}

bool table_read_rows(struct store_table *table, const struct buf *file)
{
	const uint8_t *bytes = (const uint8_t *)file->data;
	if (file->size < HEADER_BYTES)
		return table_refuse(table, "it is cut short inside its header");
	if (!check_header(table, bytes))
		return false;
	size_t start = le32(bytes + 12) < file->size ? le32(bytes + 12) : file->size;
	size_t fitting = (file->size - start) / table->row_size;
	table->rows = bytes + start;
	table->rows_present = table->row_count < fitting ? (size_t)table->row_count : fitting;
	size_t end = start + table->rows_present * table->row_size;
	table->has_more =
		table->rows_present == table->row_count && end < file->size &&
		(bytes[end] || memcmp(bytes + end, bytes + end + 1, file->size - end - 1) != 0);
	return true;
}

const struct store_column *table_column(struct store_table *table, const char *name)
{
	for (size_t i = 0; i < table->column_count; i++)
		if (strcmp(table->columns[i].name, name) == 0)
			return &table->columns[i];
	table_refuse(table, "unknown layout: %s has no column %s", table->name, name);
	return NULL;
}

uint64_t column_none(const struct store_column *column)
{
	return UINT64_MAX >> (64 - column->bits);
}

/* No column takes over 8 bytes: those that start inside a byte have 50 bits at most. */
uint64_t table_value(const struct store_table *table, size_t row, const struct store_column *column)
{
	uint8_t bytes[8] = { 0 };
	uint32_t shift = column->first_bit % 8;
	memcpy(bytes, table->rows + row * table->row_size + column->first_bit / 8,
	       (shift + column->bits + 7) / 8);
	return le64(bytes) >> shift & column_none(column);
}
