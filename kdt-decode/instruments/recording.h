/* What Instruments' bundles and exports share: the records of their rows, XML, and a pool. */
#ifndef KDT_DECODE_RECORDING_H
#define KDT_DECODE_RECORDING_H

#include "common/base/list.h"
#include "common/cli/reader.h"
#include "kdt-decode/writer.h"

#define NO_TIME UINT64_MAX

/* What a column is for, in whichever table. */
enum cell_use {
	CELL_UNUSED,
	CELL_TIME,
	CELL_LENGTH,
	CELL_PROCESS,
	CELL_THREAD,
	CELL_TEXT,
	CELL_NUMBER,
	CELL_STACK,
	CELL_SUBSYSTEM,
	CELL_CATEGORY,
	CELL_TYPE,
	CELL_SCOPE,
	CELL_CORE,
	CELL_CLASS,
	CELL_SUBCLASS,
	CELL_CODE,
	CELL_FUNCTION,
	CELL_ARGUMENTS,
	CELL_TID = CELL_ARGUMENTS + 4,
	CELL_USE_COUNT,
};

enum cell_use cell_use_of(const char *mnemonic);

/* A row of any table. Times are nanoseconds from the run's start. */
struct recorded_row {
	uint64_t time;
	uint64_t length; /* a duration, or a sample's weight; NO_TIME if it has none */
	uint64_t tid;
	int32_t pid;    /* NO_PID if it is unknown */
	uint32_t place; /* among a bundle's rows of its kind, as they were read */
	union {
		const char *name; /* of a period, a hang or a signpost; may be NULL */
		struct recorded_sample {
			uint32_t stack;     /* for run_stack() */
			int8_t main_thread; /* 1, 0, or -1 if it is unknown */
			bool running, in_cycles;
		} sample;
		struct {
			uint32_t id, cpu;
		} event;
	};
};

/* A distinct frame of the samples' stacks. A text is NULL if it is unknown. */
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
void recording_begin(json_t *capture, struct writer *writer);

/* In these, `process` is the name of the row's, or NULL. */
void write_period(const struct recorded_row *row, const char *process);

/* A `hang` or a `hitch`. `fields` is stolen. */
void write_finding(const struct recorded_row *row, const char *process, enum record_type type,
                   json_t *fields, json_t *capture);

/* Whether a sample or hang of a bundle has come already in an export, or the other way round. */
bool row_is_copy(struct writer *writer, const struct recorded_row *row, enum record_type type,
                 bool is_exported);

/* A sample, with the ids of its sites innermost first. */
void write_backtrace(const struct recorded_row *row, const char *process, const size_t *sites,
                     size_t count);
void write_site(size_t id, const struct site *site);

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

/* Takes a block from malloc over, and returns it. */
void *pool_keep(struct pool *pool, void *block);

/* All zeros. */
void *pool_take(struct pool *pool, size_t size);

/* A copy of at most `limit` bytes. NULL gives NULL. */
char *pool_text(struct pool *pool, const void *text, size_t limit);
void pool_free(struct pool *pool);

/* xml.c: a document, element by element. Set the first three; a handler may be NULL. */
struct xml {
	void *context;
	void (*open)(struct xml *xml, const char *element, const char **attributes);
	/* `text` is what stands after its last child, or else all that it holds. */
	void (*close)(struct xml *xml, const char *element, const char *text);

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
