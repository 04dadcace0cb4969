/* The runs of a group, gathered into the points of a trend. */
#ifndef KDT_STATS_HISTORY_H
#define KDT_STATS_HISTORY_H

#include "common/engine/intern.h"
#include "common/engine/runs.h"

enum {
	HISTORY_MAX_POINTS = 5000 /* the latest; it bounds the record and the search for changes */
};

struct point {
	const size_t *runs; /* their indices */
	size_t count;
	double began; /* the earliest hostTime, or NaN */
};

struct history {
	const struct runs *runs;
	const struct intern *values; /* of the key; NULL if the points are days */
	struct point *points;        /* the oldest first */
	size_t count;
	size_t unplaced,
		dropped; /* runs with no day or no value of the key; points past the limit */
	size_t *indices;
};

void history_open(struct history *history, const struct runs *runs, const struct intern *values);
void history_close(struct history *history);

/* A new string: its UTC day, or its value of the key. */
json_t *history_at(const struct history *history, size_t point);

/* A new array with the median of each point; NaN where it has no value. See runs_values(). */
double *history_medians(const struct history *history, const char *name, bool with_partial);

struct run_counts history_count(const struct history *history, size_t point, const char *name);

/* The same over all points. */
struct run_counts history_count_all(const struct history *history, const char *name);

#endif
