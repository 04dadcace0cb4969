/* Takes the records, and hands each to a format. */
#ifndef KDT_REPORT_REPORT_H
#define KDT_REPORT_REPORT_H

#include "common/cli/filter.h"
#include "common/schema/verdict.h"
#include "extras/kdt-report/format/format.h"
#include "extras/kdt-report/stream/activity.h"
#include "extras/kdt-report/stream/repeats.h"

/* Set the options in `report`, and leave the rest 0. */
struct reporter {
	struct report report;
	struct results results;
	struct captures captures;
	struct repeats repeats;
	struct filter filter;
	const struct metric_capture *metric_capture; /* of the last metric */
	json_t *metric_origin; /* the first of its records in a row, for their stamp */
	size_t launches, unmarked;
	size_t unreadable; /* results with a value that is neither a number nor null */
	size_t verdicts[VERDICT_UNKNOWN + 1];
	bool has_results, has_stacks, has_trouble;
	unsigned wanted_stages; /* a bit for each source whose records have come */
	bool hinted;
};

/* Fills in `filter`. */
void reporter_init(struct reporter *reporter);

void reporter_begin(struct reporter *reporter);
void reporter_end(struct reporter *self);

/* For --verdict: the status that kdt-stats gave for the same verdicts. */
enum status reporter_verdict(const struct reporter *reporter);

#endif
