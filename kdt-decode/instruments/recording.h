/* What Instruments' bundles and exports share: the records of their rows, XML, and a pool. */
#ifndef KDT_DECODE_RECORDING_H
#define KDT_DECODE_RECORDING_H

#include "common/base/list.h"
#include "common/cli/reader.h"
#include "kdt-decode/writer.h"

#define NO_TIME UINT64_MAX

/* One run, as a capture. */
struct recorded_run {
	json_t *capture;
	uint32_t sites; /* written so far */
};

/* A row of any table. Times are nanoseconds, and a text is NULL if it is unknown. */
struct recorded_row {
	uint64_t time, length; /* of a sample, the length is its weight */
	int32_t pid;
	const char *process;
	/* Only of a sample: */
	uint64_t tid;
	int main_thread; /* 1, 0, or -1 if it is unknown */
	bool running, in_cycles;
};

/* A distinct frame of the samples' stacks. */
struct site {
	uint64_t address;
	bool is_return; /* so the call is just before it */
	uint32_t line;
	const char *function, *file;
	const char *image; /* its path, or else its name */
	const char *uuid;  /* as text */
	uint64_t load_address;
};

/* Writes the `capture`, and a clock of nanoseconds whatever --timebase says. */
void recording_begin(const struct recorded_run *recording, struct writer *writer);

void write_period(const struct recorded_row *row, const char *name);

/* A `hang` or a `hitch`. `fields` is stolen. */
void write_finding(const struct recorded_run *recording, enum record_type type,
                   const struct recorded_row *row, json_t *fields);

/* Returns the site's number. */
uint32_t write_site(struct recorded_run *recording, const struct site *site);

/* A sample, with its sites innermost first. */
void write_backtrace(const struct recorded_row *row, const uint32_t *sites, size_t count);

/* null for NO_TIME. */
json_t *seconds_json(uint64_t time);

/* An image's path if it is the system's; of any other, which may name its owner, the last part. */
const char *public_path(const char *path);

/* For a capture's id, which must be the same on every machine. */
uint64_t hash_u64(uint64_t hash, uint64_t number);

/* Memory that is freed all at once. { 0 } is an empty pool. */
struct pool {
	LIST(void *) blocks;
	size_t bytes;
};

/* All zeros. */
void *pool_take(struct pool *pool, size_t size);

/* A copy of at most `limit` bytes. NULL gives NULL. */
char *pool_text(struct pool *pool, const void *text, size_t limit);
void pool_free(struct pool *pool);

/* xml.c: a document, element by element. Set the first three; a handler may be NULL. */
struct xml {
	void *context;
	void (*open)(void *context, const char *element, const char **attributes);
	/* `text` is what stands after its last child, or else all that it holds. */
	void (*close)(void *context, const char *element, const char *text);

	unsigned depth;  /* of the element in hand; the root's is 1 */
	const char *why; /* a handler sets this static text to end the parse with that fault */
	struct XML_ParserStruct *parser;
	struct buf text;
	uint64_t parsed, last_line; /* the first is the offset at which the latest event ended */
	bool is_whole;
};

enum {
	XML_MAX_DEPTH = 16
};

/* Reads to the end of the root element. Returns NULL, or the fault. Entities are refused. */
const char *xml_read(struct xml *xml, struct reader *reader);
const char *xml_read_bytes(struct xml *xml, const char *bytes, size_t size);

/* Where the parse stands, or has ended. */
uint64_t xml_line(const struct xml *xml);

/* NULL if it is absent. */
const char *xml_attribute(const char **attributes, const char *name);

#endif
