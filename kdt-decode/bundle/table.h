/* One store of a bundle: a table that describes its own rows. No I/O. */
#ifndef KDT_DECODE_TABLE_H
#define KDT_DECODE_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buf.h"

enum {
	TABLE_MAX_COLUMNS = 64,
	TABLE_NAME_CAPACITY = 40,
};

struct column {
	char name[TABLE_NAME_CAPACITY];
	uint32_t first_bit, bits;
};

/* { 0 } is one of which nothing is known. The calls below fill it in, in their order. */
struct table {
	char name[TABLE_NAME_CAPACITY];
	struct column columns[TABLE_MAX_COLUMNS];
	size_t column_count, row_size;
	uint64_t row_count; /* as described */
	const uint8_t *rows;
	size_t rows_present;
	bool has_more; /* something other than zeros follows the rows */
	bool has_tagged_stacks;
	char why[160]; /* after a call has returned false */
};

/* spec.plist, which has its name. */
bool table_read_spec(struct table *table, const struct buf *file);

/* bulkstore_descriptor, which has its fields. The first holds the columns time and duration. */
bool table_read_descriptor(struct table *table, const struct buf *file);

/* schema.xml, which names the other columns in that first field. */
bool table_read_schema(struct table *table, const struct buf *file);

/* bulkstore, which is borrowed. */
bool table_read_rows(struct table *table, const struct buf *file);

/* NULL, with `why`, if it has no such column. */
const struct column *table_column(struct table *table, const char *name);

/* `row` is below `rows_present`. */
uint64_t table_value(const struct table *table, size_t row, const struct column *column);

/* Whether it is the value that stands for none in that column. */
bool table_is_none(const struct column *column, uint64_t value);

/* Sets `why`, and returns false. */
bool table_refuse(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
