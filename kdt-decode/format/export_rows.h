/* The XML of `xctrace export`, as rows of the tables that kdt reads. No I/O. */
#ifndef KDT_DECODE_EXPORT_ROWS_H
#define KDT_DECODE_EXPORT_ROWS_H

#include "kdt-decode/output/writer.h"
#include "kdt-decode/unpack/xml.h"

#define EXPORT_ROOT "trace-query-result"

enum export_kind {
	EXPORT_OTHER,
	EXPORT_PERIOD,
	EXPORT_SAMPLE,
	EXPORT_HANG,
	EXPORT_HITCH,
};

struct export_process {
	int32_t pid;
	const char *name; /* or NULL */
};

struct export_thread {
	uint64_t tid;
	int is_main;                          /* 1, 0, or -1 if it is unknown */
	const struct export_process *process; /* or NULL */
};

struct export_frame {
	struct site site; /* with the address as it is stored */
	bool is_arm;
	uint32_t hash;
	/* For the user of the rows: its number as the innermost frame and as a caller. */
	struct written_site {
		uint32_t capture, number;
	} written[2];
};

struct export_stack {
	uint64_t hash; /* of its frames' addresses and names */
	size_t count;
	struct export_frame *frames[]; /* innermost first */
};

/* Each pointer is NULL for an empty cell, and lasts as long as the export. */
struct export_row {
	enum export_kind kind;
	const char *table; /* its schema's name; NULL if that is unknown */
	uint64_t run;
	const char *fault;     /* if set, the cells below are not to be used */
	uint64_t time, length; /* the length is a duration, or a sample's weight */
	bool has_length, in_cycles;
	int is_system; /* as is_main */
	const struct export_process *process;
	const struct export_thread *thread;
	const char
		*text; /* the period, the thread's state, the kind of hang or the hitch's cause */
	const struct export_stack *stack;
};

struct export_sink {
	void *context;
	void (*table)(void *context, uint64_t run, const char *name); /* `name` may be NULL */
	void (*row)(void *context, const struct export_row *row);
};

/* Fills in the handlers that the XML is to be fed to. */
struct export_rows *export_rows_open(struct export_sink sink, struct xml_handlers *handlers);
void export_rows_close(struct export_rows *rows);

#endif
