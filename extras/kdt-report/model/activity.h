/* What each open capture has shown over time: its metrics, its timeline and its trouble. */
#ifndef KDT_REPORT_ACTIVITY_H
#define KDT_REPORT_ACTIVITY_H

#include "common/schema/record.h"
#include "extras/kdt-report/model/series.h"
#include "extras/kdt-report/model/timeline.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	MAX_NOTICE_KINDS = 32
};

struct notice {
	const char *kind;   /* the notices of one kind are counted together */
	const char *amount; /* what is particular to this one, or NULL */
	enum tone tone;     /* TONE_BAD is for a broken capture */
	bool floods;        /* there may be thousands of them */
};

/* { 0 } is an empty one. Kinds beyond the limit are counted as one. */
struct notice_counts {
	struct {
		char *kind;
		size_t count;
		enum tone tone;
	} kinds[MAX_NOTICE_KINDS];
	size_t count;
};

/* False if the record is no trouble. If a device's error was `told`, its message is left out. */
bool notice_of(const struct record *record, bool told, struct notice *notice);

/* Its kind and its amount, in one line. */
const char *notice_text(const struct notice *notice);

/* Returns how many of that kind there are now. */
size_t notice_count(struct notice_counts *counts, const struct notice *notice);

enum {
	MAX_SERIES = 128
};

/* Times are seconds since the capture began, on the host; NAN while unknown. */
struct activity {
	char *capture_id;   /* NULL until a record has named it */
	json_t *origin;     /* the first result */
	double zero;        /* the Unix time of the capture's start */
	double trace_zero;  /* where results have no host time: the trace's time at the first */
	double time;        /* of the record that is being shown */
	double first, last; /* from the first result to the latest record of all */

	struct series *series[MAX_SERIES]; /* those of one heading stand together */
	size_t series_count;
	const struct metric_capture *capture; /* the engine's, once it has a metric */
	struct timeline timeline;
	struct timeline others; /* of other apps: it only words their lines, and is never drawn */
	struct notice_counts trouble;
	void *state; /* the format's own, which is freed with the activity */
};

/* Takes its `capture` record. */
void activity_begin(struct activity *activity, const json_t *capture);

/* Takes the time of any record. */
void activity_clock(struct activity *activity, const json_t *record);

/* Takes an `extent` record: the capture went on for that long. */
void activity_extend(struct activity *activity, const json_t *extent);

/* Whether a metric has a series here, or a place for one. */
bool activity_fits(const struct activity *activity, const struct metric_line *line);

/* The metric must fit. `origin` is any metric record of its capture. */
struct series *activity_add_metric(struct activity *activity, const struct metric_line *line,
                                   json_t *origin);

/* The record's time must have been taken. */
struct happening activity_add_happening(struct activity *activity, const struct record *record,
                                        bool of_other_app);

/* Scope, subject and quality, if the series at `index` is the first to have them; else NULL. */
const char *activity_heading(const struct activity *activity, size_t index);

enum {
	MAX_OPEN_CAPTURES = 16
};

/* Set the first two members, and leave the rest 0. */
struct captures {
	void *context;
	void (*over)(void *context, struct activity *activity); /* just before it is freed */
	struct activity *open[MAX_OPEN_CAPTURES];               /* the oldest first */
	size_t count;
	struct activity *current;
	struct metrics metrics; /* of all captures */
	bool interleaved;       /* so a record that names no capture may be of any */
};

/* The activity of the record's capture; the current one if it names none, or is NULL. */
struct activity *captures_select(struct captures *captures, const json_t *record);

void captures_close(struct captures *captures, struct activity *activity);
void captures_close_all(struct captures *captures);

#endif
