/* The table of formats, what a format is given, and the steps that it may act on. */
#ifndef KDT_REPORT_FORMAT_H
#define KDT_REPORT_FORMAT_H

#include "extras/kdt-report/format/results.h"
#include "extras/kdt-report/model/activity.h"

/* A row NAME stands for `const struct report_format format_NAME`, in a file of this folder. */
#define REPORT_FORMATS(ROW) \
	ROW(text) \
	ROW(markdown) \
	ROW(html) \
	ROW(csv) \
	ROW(ndjson) \
	ROW(junit) \
	ROW(openmetrics) \
	ROW(perfetto) \
	ROW(folded) \
	ROW(pprof)

struct report;

/* Any step may be NULL. A metric, a happening or a notice is already part of the activity. */
struct report_format {
	const char *name;
	const char *suffix; /* that chooses it for --report; or NULL */
	bool binary;
	bool stacks_only; /* it has nothing to say of other results, nor of trouble */
	bool posted;      /* it is drawn from `results`, and holds only the capture's own apps */
	void (*begin)(struct report *report);
	void (*record)(struct report *report, const struct record *record); /* any but a repeat */
	/* Any result that belongs to no activity, and a `gate`. */
	void (*result)(struct report *report, const struct record *record);
	/* The record has no `json`: see record_build. */
	void (*metric)(struct report *report, const struct record *record, struct series *series);
	void (*happening)(struct report *report, const struct record *record,
	                  const struct happening *happening);
	/* `count` is the number of its kind so far. */
	void (*notice)(struct report *report, json_t *record, const struct notice *notice,
	               size_t count);
	/* Time has passed: a record was read, or if `waiting` there is none to read. */
	void (*tick)(struct report *report, bool waiting);
	void (*capture_over)(struct report *report); /* its activity is about to be freed */
	void (*end)(struct report *report);
};

#define ROW(name) extern const struct report_format format_##name;
REPORT_FORMATS(ROW)
#undef ROW

/* One output. */
struct report {
	const struct report_format *format;
	void *state;      /* the format's own */
	const char *path; /* NULL for stdout */
	FILE *file;
	bool all, brief, by_time, optional;
	const char *title;
	bool stored;               /* all input is in files, so nobody waits for a result */
	bool beside_stderr;        /* it is text, and is read together with the messages */
	struct results *results;   /* shared by all outputs */
	struct activity *activity; /* of the step's capture; NULL between captures */
};

#endif
