/* The runs of a group, gathered into the points of a trend. */
#ifndef KDT_STATS_HISTORY_H
#define KDT_STATS_HISTORY_H

#include "extras/kdt-stats/groups.h"

enum {
	HISTORY_MAX_POINTS = 5000 /* the latest; it bounds the record and the search for changes */
};

struct history_point {
	const size_t *runs; /* their indices */
	size_t count;
	size_t unlike;                /* more runs, left out for their thermal state */
	double key;                   /* its day, or the number of its value */
	const char *value;            /* of the key; NULL if the points are days */
	double began;                 /* the earliest hostTime, or NaN */
	struct conditions conditions; /* those of most of its runs */
};

struct history {
	const struct groups *groups;
	const struct runs *runs;
	struct conditions only;       /* what its runs must have, where it is not NULL */
	struct history_point *points; /* the oldest first, from --since on */
	size_t count;
	size_t unplaced; /* runs with no day or no value of the key, which may be the latest */
	size_t dropped;  /* points past the limit */
	size_t *indices;
	bool is_relieved; /* of a spare or a retired phone: one that was beside it goes on */
};

/*
 * A new array of *count histories, and at least one. Phones or presets that were measured side by
 * side, or in turns, have one each. Those that follow each other share one.
 */
struct history *histories_open(const struct groups *groups, const struct runs *runs, size_t *count);
void histories_close(struct history *histories, size_t count);

/* A new string: its UTC day, or its value of the key. */
json_t *history_at(const struct history *history, size_t point);

/* A new array with a quantile of each point; NaN where it has no value. See runs_values(). */
double *history_quantiles(const struct history *history, const char *name, bool with_partial,
                          double share);

struct run_counts history_count(const struct history *history, size_t point, const char *name);

/* The days from its latest point to that of the whole input, if it never paused so long; else 0. */
double history_days_missed(const struct history *history);

/* Leaves only the runs of the latest points. */
void history_keep_latest(const struct groups *groups, struct runs *runs);

#endif
