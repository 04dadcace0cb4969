/* The files of a bundle: how they are packed, a run's strings and arrays, and its tables. No I/O.
 */
#ifndef KDT_DECODE_BUNDLE_STORE_H
#define KDT_DECODE_BUNDLE_STORE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/buf.h"
#include "common/base/bytes.h"
#include "kdt-decode/unpack/unpack.h"

/* What `read` and `list` return for a path that does not exist. */
extern const char bundle_absent[];

/* Paths start at the bundle's folder. Both calls return NULL, or the fault. */
struct bundle_files {
	void *context;
	const char *(*read)(void *context, const char *path, size_t limit, struct buf *to);
	/* Adds the names of the folders in a folder to an array, in order. */
	const char *(*list)(void *context, const char *path, json_t *names);

	json_t *faults; /* an array of "PATH: what" that is still to be told, or NULL */
};

void bundle_fault(struct bundle_files *files, const char *path, const char *why);

/*
 * A file is one zlib stream, or else plain. Notes every fault but a cut, and but the absence of a
 * file that is not `needed`.
 */
enum inflated bundle_read(struct bundle_files *files, const char *path, size_t limit, bool needed,
                          struct buf *plain);

/* A run's strings and arrays, which its rows refer to by number. No I/O. */

/* { 0 } has none. Where a file is cut short, its first entries still serve. */
struct uniquing {
	struct buf texts; /* each string, with its NUL */
	uint32_t *starts;
	size_t count, capacity;
	struct buf index, data; /* the two files of the arrays */
};

/* These return NULL, or a static text of the fault. The second takes the file's bytes over. */
const char *uniquing_take_strings(struct uniquing *uniquing, struct buf *file);
const char *uniquing_take_arrays(struct buf *to, struct buf *file);

/* NULL if there is no such string. */
const char *uniquing_string(const struct uniquing *uniquing, uint64_t number);

/* `numbers` is NULL if there is no such array. */
struct number_array {
	const char *numbers;
	size_t count;
};
struct number_array uniquing_array(const struct uniquing *uniquing, uint64_t number);

static inline uint64_t number_at(struct number_array array, size_t place)
{
	return le64(array.numbers + 8 * place);
}

/* These are false if the array is no such thing. A thread's pid may be NO_PID. */
bool uniquing_thread(const struct uniquing *uniquing, uint64_t number, uint64_t *tid, int32_t *pid);
bool uniquing_pid(const struct uniquing *uniquing, uint64_t number, int32_t *pid);

void uniquing_free(struct uniquing *uniquing);

/* One store of a bundle: a table that describes its own rows. No I/O. */

enum {
	TABLE_MAX_COLUMNS = 64,
	TABLE_NAME_CAPACITY = 40,
};

struct store_column {
	char name[TABLE_NAME_CAPACITY];
	uint32_t first_bit, bits;
};

/* { 0 } is one of which nothing is known. The calls below fill it in, in their order. */
struct store_table {
	char name[TABLE_NAME_CAPACITY];
	struct store_column columns[TABLE_MAX_COLUMNS];
	size_t column_count, row_size;
	uint64_t row_count;            /* as described */
	size_t row_limit, rows_before; /* of its kind in the run; set before the descriptor */
	const uint8_t *rows;
	size_t rows_present;
	bool has_more; /* something other than zeros follows the rows */
	bool has_tagged_stacks;
	char why[160]; /* after a call has returned false */
};

/* spec.plist, which has its name. */
bool table_read_spec(struct store_table *table, const struct buf *file);

/* bulkstore_descriptor, which has its fields. The first holds the columns time and duration. */
bool table_read_descriptor(struct store_table *table, const struct buf *file);

/* schema.xml, which names the other columns in that first field. */
bool table_read_schema(struct store_table *table, const struct buf *file);

/* bulkstore, which is borrowed. */
bool table_read_rows(struct store_table *table, const struct buf *file);

/* NULL, with `why`, if it has no such column. */
const struct store_column *table_column(struct store_table *table, const char *name);

/* `row` is below `rows_present`. */
uint64_t table_value(const struct store_table *table, size_t row,
                     const struct store_column *column);

/* The value that stands for none in that column. */
uint64_t column_none(const struct store_column *column);

/* Sets `why`, and returns false. */
bool table_refuse(struct store_table *table, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
