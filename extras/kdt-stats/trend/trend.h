/* Trends: the runs of a group gathered into points, the verdict on those, and its record. */
#ifndef KDT_STATS_TREND_H
#define KDT_STATS_TREND_H

#include "extras/kdt-stats/judge.h"
#include "extras/kdt-stats/math/inference.h"

#define LAB_COUNT 3

/* A change that comes with one of these is the lab's. */
extern const enum condition lab_conditions[LAB_COUNT];

struct history_point {
	LIST(const struct run *) runs;
	bool had_unlike;              /* it had more, in another thermal state */
	double key;                   /* its day; or below 0, the number of its value */
	double began;                 /* the earliest hostTime, or NaN */
	char *name;                   /* its UTC day, or its value of the key */
	struct conditions conditions; /* those of most of its runs */
};

struct history {
	const struct runs *runs;
	struct conditions only;            /* what its runs must have, where it is not NULL */
	LIST(struct history_point) points; /* the oldest first, from --since on */
	size_t unplaced;    /* runs with no day or no value of the key, which may be the latest */
	double days_missed; /* from its latest point to the input's, if it never paused so long */
	bool is_cut;        /* it had points past the limit */
	bool is_relieved;   /* of a spare or a retired phone: one that was beside it goes on */
};

typedef LIST(struct history) history_list;

/*
 * At least one. Phones or presets that were measured side by side, or in turns, have one each.
 * Those that follow each other share one.
 */
history_list histories_open(const struct groups *groups, const struct runs *runs);
void histories_close(history_list histories);

/* Leaves only the runs of the latest points. */
void histories_keep_latest(const struct groups *groups, struct runs *runs);

/* A new array with a quantile of each point; NaN where it has no value. See runs_values(). */
double *history_quantiles(const struct history *history, const char *column, bool with_partial,
                          double share);

struct run_counts history_count(const struct history *history, size_t point, const char *column);

/* From one stretch of points to a later one. */
struct trend_shift {
	const char *kind; /* NULL for none */
	struct point_range old, new;
	size_t at;
	double before, after;
	bool sure;
};

struct trend {
	const struct judge *judge;
	const struct figure *figure;
	const struct history *history;
	const struct history_point *points; /* the history's */
	size_t count, usable;               /* of those; and how many have a value */
	struct levels levels;
	struct trend_shift worsening; /* of the latest level, by over the threshold */
};

/* A new trend, which the caller frees. It borrows the values, one for each point. */
struct trend *trend_new(const struct judge *judge, const struct figure *figure,
                        const struct history *history, const double *values);

struct ruling trend_rule(const struct trend *trend);
struct ruling trend_rule_no_point(const char *since);

/* From one level to a later one. */
struct trend_shift trend_shift(const struct levels *levels, size_t old, size_t new);

/* Infinite from a level of 0. */
double trend_percent(struct trend_shift shift);

/* A bit for each of lab_conditions that changed too, where that level began. */
unsigned trend_lab_changes(const struct trend *trend, size_t level);

/* Writes every `trend` record. It then leaves the groups only the runs that budgets hold. */
void trends_write(struct judge *judge);

#endif
