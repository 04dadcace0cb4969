/* The table of formats, and what a format is given. */
#ifndef KDT_REPORT_FORMAT_H
#define KDT_REPORT_FORMAT_H

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "extras/kdt-report/content/content.h"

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

/* What a format may act on. A metric, an event or a notice is already part of the activity. */
enum step {
	STEP_BEGIN,
	STEP_RECORD, /* any but a repeat */
	STEP_RESULT, /* one that belongs to no activity, or a `gate` */
	STEP_METRIC, /* its record has no `json`: see record_build */
	STEP_EVENT,  /* a record of the timeline */
	STEP_NOTICE,
	STEP_TICK,         /* a record has been dealt with */
	STEP_IDLE,         /* there is none to read */
	STEP_CAPTURE_OVER, /* its activity is about to be freed */
	STEP_END,
	STEP_COUNT,
};

/* What the step at hand is about. */
struct step_input {
	const struct record *record;
	struct activity *activity; /* NULL between captures */
	struct series *series;     /* of a metric */
	struct timeline_line line; /* of an event */
	struct notice notice;
};

/* One output. */
struct report {
	const struct report_format *format;
	const char *path; /* NULL for stdout */
	FILE *file;       /* where the report waits until it is whole */
	const char *title;
	bool all, brief, by_time, optional;
	bool stored;        /* all input is in files, so nobody waits for a result */
	bool beside_stderr; /* it is text, and is read together with the messages */

	void *state;             /* the format's own, which starts as zeros */
	struct results *results; /* these two are shared by all outputs */
	const struct step_input *at;
};

struct report_format {
	const char *name;
	const char *suffix; /* that chooses it for --report; or NULL */
	size_t state_size;
	bool binary;
	bool stacks_only; /* it has nothing to say of other results, nor of trouble */
	bool posted;      /* it is drawn from `results`, and holds only the capture's own apps */
	void (*on[STEP_COUNT])(struct report *report); /* any may be NULL */
};

#define ROW(name) extern const struct report_format format_##name;
REPORT_FORMATS(ROW)
#undef ROW

/* Reads the inputs and writes the outputs. If it `gates`, the exit status is the verdict. */
void dispatch(struct report *outputs, size_t output_count, bool gates, int count,
              char *const inputs[]);

/* The results of the whole input, collected once for the formats that are written at its end. */
struct results {
	/* Arrays of records. `checks` has each comparison, trend and budget. */
	json_t *checks, *summaries, *images, *listed; /* the last: check, app and device */
	struct map image_names, set_names;
	LIST(struct launch_set) sets;
	json_t *own_summaries; /* after results_settle: one for each set */
	struct store launches; /* their lines, each after its size */
	size_t launch_count;
	struct profile profile;
	struct spans spans;
	struct inventory inventory;
	size_t hidden; /* launches and hangs of other apps, which are left out */
	bool hides_stacks, has_metrics;
	const char *doubt;   /* at the end: why the verdicts may not be the whole; or NULL */
	bool described;      /* at the end: the report says what the input is */
	bool in_series;      /* a launch is one of a series, which is shown as a whole */
	bool compares;       /* a check is a comparison or a trend */
	bool awaits_verdict; /* a `gate` record or --verdict has announced one */
};

/* Launches that are summarised together; see launch_group. */
struct launch_set {
	struct run_set runs;
	json_t *typical; /* after results_settle: the run that is nearest their median */
	double distance; /* of its total from that */
};

void results_init(struct results *results);
void results_add(struct results *results, const struct record *result);
void results_settle(struct results *results);
void results_free(struct results *results);

/* A new reference to the next of `launches`; NULL after the last. */
json_t *results_next_launch(struct store_reader *reader);

/* Those of kdt-stats, if it has judged or summarised the launches; else our own. */
const json_t *results_summaries(const struct results *results);

/* The most important first, as they are written. document.c has their names. */
enum chapter_id {
	CHAPTER_VERDICT,
	CHAPTER_INPUT,
	CHAPTER_TROUBLE,
	CHAPTER_PHONE,
	CHAPTER_WATCH,
	CHAPTER_SUMMARIES,
	CHAPTER_PROFILE,
	CHAPTER_LAUNCHES,
	CHAPTER_CALLS,
	CHAPTER_ACTIVITY,
	CHAPTER_SERIES,
	CHAPTER_HIDDEN,
	CHAPTER_COUNT,
};

struct chapter {
	struct page page;
	struct store earlier; /* the text before the page's own */
};

/* The page to write the next section on. */
struct page *chapter_page(struct chapter *chapter);
bool chapter_has_text(const struct chapter *chapter);

/* Moves all its text to stdout. */
void chapter_flush(struct chapter *chapter);
void chapter_free(struct chapter *chapter);

/* A report that is written when the input ends: the verdict first, and each thing once. */
struct document {
	struct chapter chapters[CHAPTER_COUNT];
	json_t *said;   /* reasons and warnings, each of which is told once */
	char *watched;  /* the first app that had a metric, or NULL */
	json_t *series; /* `series` records of one capture, which wait for their table */
};

/* Steps for a format whose state begins with a document. Each chapter starts as `look`. */
void document_begin(struct report *report, const struct page *look);
void document_add_result(struct report *report);
void document_add_activity(struct report *report);

/* Words what had to wait for the whole input. `logged` launches have been shown one by one. */
void document_finish(struct report *report, bool logged);
void document_free(struct document *document);

#endif
