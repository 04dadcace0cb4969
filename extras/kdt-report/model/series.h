/* One metric of one capture, as it is drawn. The engine keeps its values and gives its figures. */
#ifndef KDT_REPORT_SERIES_H
#define KDT_REPORT_SERIES_H

#include "common/engine/recording.h"

enum {
	RECENT_POINTS = 256
};

/* A value, and the stretch of time that it stands for. */
struct point {
	double from, to, value;
	bool doubtful; /* it may carry the bytes of the seconds before it */
	const char
		*still; /* why there was nothing to measure, so that the value is NAN; else NULL */
};

typedef void point_visit(void *context, const struct point *point);

/* Times are the activity's; NAN where a record has none. */
struct series {
	const struct metric_capture *capture;
	const struct metric_track *track;
	char *metric, *scope, *subject, *unit; /* phrases; "" where the records have none */
	bool rate, experimental;
	bool state;    /* a value holds until the next, and nothing lies between two */
	bool windowed; /* a value says how long it took */
	double fresh;  /* an older value is not current, and gauge readings further apart have a gap
	                */
	unsigned id;

	/* The latest record. */
	struct point point; /* its value, or NAN, and its stretch of time */
	enum quality quality;
	char *reason; /* a phrase, or NULL */
	uint32_t pid, skipped_slots;
	double closed;    /* when its slot was closed, or NAN */
	double gap;       /* the time with no value just before its stretch */
	bool steady;      /* it is a state, and the same as just before */
	double arrival;   /* when it was read, on this machine; only a live view sets it */
	double valued_to; /* the end of the last value's stretch */

	/* All records so far. */
	size_t records, values, host_timed;
	double bytes; /* in all values of a byte rate; else NAN */
	struct point recent[RECENT_POINTS];

	/* From series_settle. */
	struct recording *recording;
	double shift; /* from the recording's time to the activity's */
	struct metric_window whole;
	size_t count, doubtful, absent; /* trusted values; doubtful ones; records with none */
	double min, max;                /* of the trusted ones */
};

struct series *series_new(const struct metric_line *line);
void series_add(struct series *series, const struct metric_line *line, double time);

/* For when its capture is over. The recording must stay open while the series is drawn. */
void series_settle(struct series *series, struct recording *recording, double trace_zero);

/* The weakest quality of its values. */
const char *series_quality(const struct series *series);

/* Visit the values in order: all of a series that is settled, or the latest few of any. */
typedef void series_walk(const struct series *series, point_visit *visit, void *context);
series_walk series_walk_all, series_walk_recent;

void series_free(struct series *series);

#endif
