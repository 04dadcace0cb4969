/* What is judged, as the user names it, and its values as a person writes and reads them. */
#ifndef KDT_STATS_FIGURE_H
#define KDT_STATS_FIGURE_H

#include "common/base/status.h"
#include "common/engine/runs.h"

/* As in total, uikitInit, mark.feed or frame.fps:p5. */
struct figure {
	char *series;
	char *label;        /* with the statistic, if one was given */
	char *words;        /* as the subject of a sentence: "peak memory" */
	const char *column; /* in a table of runs, where each statistic of a metric has its own */
	const char *mark;   /* or NULL */
	const char *unit;   /* NULL for a metric that was not measured */
	const struct metric_info *info;
	unsigned own_traits; /* of its name as it was given, so none with a scope */
	enum statistic statistic;
	double sign; /* 1 if more is worse, else -1 */
	bool is_metric, is_total, experimental;
	bool from_until; /* it is judged because launches waited for that mark */

	/* Of a budget. */
	double limit;
	bool at_least;
	bool in_summary; /* --max-ms: its verdict is a member of the summary */
	bool is_held;    /* it has had a verdict */
};

/* Takes the label. False if the name is empty or its statistic unknown. Free its three texts. */
bool figure_read(struct figure *figure, char *label);

/* Sets the name, stat, unit, better and experimental of a result, and returns it. */
json_t *figure_add_name(json_t *result, const struct figure *figure);

/* Whether it is in that unit. A slope is in its unit per second. */
bool figure_is_in(const struct figure *figure, const char *unit);

/* A part of a message. What does not fit is cut. */
struct phrase {
	char text[160];
};

struct phrase phrase(const char *format, ...) PRINTF_LIKE(1, 2);

/* Adds an item to a list, with the separator unless it is the first. */
void phrase_add(struct phrase *list, const char *separator, const char *item);

/* As in "1.9 GB", "2 kB/s" or "fair": to three digits, or as many as tell it from `other`. */
struct phrase quantity(const struct figure *figure, double value, double other);

/* Sets the limit from "500MB", "1.5 s", "2MB/min", "fair" or a plain number. */
bool quantity_read(struct figure *budget, const char *text);

/* What quantity_read takes, for a message. */
const char *quantity_forms(const struct figure *budget);

#endif
