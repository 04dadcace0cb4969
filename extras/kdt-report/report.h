/* Takes the records, and hands each to the format of every output. */
#ifndef KDT_REPORT_REPORT_H
#define KDT_REPORT_REPORT_H

#include "common/cli/filter.h"
#include "common/schema/verdict.h"
#include "extras/kdt-report/format/format.h"
#include "extras/kdt-report/model/apps.h"
#include "extras/kdt-report/model/repeats.h"

#define FORMAT_NAME(name) " " #name
#define FORMAT_NAMES "one of" REPORT_FORMATS(FORMAT_NAME)

/* Set the first three members, and leave the rest 0. */
struct reporter {
	struct report *outputs; /* stdout, and then the files of --report */
	size_t output_count;
	bool gates; /* the exit status is the verdict */

	struct filter filter;
	struct results results;
	struct captures captures;
	struct activity *activity; /* of the record at hand; NULL between captures */
	struct repeats repeats;
	struct apps apps;
	const struct metric_capture *metric_capture; /* of the last metric */
	json_t *metric_origin; /* the first of its records in a row, for their stamp */
	bool repeated;         /* the record at hand was read before */
	bool hidden;           /* it is of another app, so no posted format gets it */
	size_t launches, unmarked;
	size_t unreadable; /* results with a value that is neither a number nor null */
	struct verdict_tally verdicts;
	bool collects; /* some format is drawn from `results` */
	bool has_results, has_stacks, has_trouble;
	unsigned wanted_stages; /* a bit for each source whose records have come */
	bool hinted;
};

/* Fills in `filter`. */
void reporter_init(struct reporter *reporter);

void reporter_begin(struct reporter *self);

/* Writes what has waited, and raises the exit status. */
void reporter_end(struct reporter *self);

/* Anything but a format's name is wrong usage. */
const struct report_format *format_named(const char *name);

/* Sets the format by the suffix of `path`. A file that cannot be written is wrong usage. */
void output_check(struct report *report, int count, char *const inputs[]);

/* Between these two the report waits in `file`, and the one at `path` is as it was. */
void output_open(struct report *report);
void output_close(struct report *report);

#endif
