#include "extras/kdt-stats/results/history.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/ndjson/format.h"

#define DAY_SECONDS 86400
/* The year 10000, or what a time_t of 32 bits can hold. */
#define MAX_HOST_TIME (sizeof(time_t) > 4 ? 253402300800.0 : 0x1p31)

struct placed_run {
	double key;
	size_t index;
};

/* What the runs of a point have in common; NaN if the run belongs to none. */
static double key_of(const struct history *history, const struct run *run)
{
	if (history->values)
		return run->point ? (double)run->point : NAN;
	return run->host_time >= 0 && run->host_time < MAX_HOST_TIME
	               ? floor(run->host_time / DAY_SECONDS)
	               : NAN;
}

static int by_key(const void *left, const void *right)
{
	const struct placed_run *a = left, *b = right;
	int order = quantile_compare(a->key, b->key);
	return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* The names of builds have no order of their own: they go by time, or else as the input had them.
 */
static int by_beginning(const void *left, const void *right)
{
	const struct point *a = left, *b = right;
	int order = quantile_compare(a->began, b->began);
	return order ? order : (*a->runs > *b->runs) - (*a->runs < *b->runs);
}

void history_open(struct history *history, const struct runs *runs, const struct intern *values)
{
	*history = (struct history){ .runs = runs,
		                     .values = values,
		                     .points = xcalloc(runs->count, sizeof(struct point)),
		                     .indices = xcalloc(runs->count, sizeof(size_t)),
		                     .unplaced = runs->count };
	struct placed_run *placed = xcalloc(runs->count, sizeof *placed);
	for (size_t i = 0; i < runs->count; i++)
		placed[i] = (struct placed_run){ key_of(history, &runs->all[i]), i };
	qsort(placed, runs->count, sizeof *placed, by_key);
	for (size_t i = 0; i < runs->count && !isnan(placed[i].key); i++, history->unplaced--) {
		if (i == 0 || placed[i].key != placed[i - 1].key)
			history->points[history->count++] =
				(struct point){ history->indices + i, 0, NAN };
		struct point *point = &history->points[history->count - 1];
		history->indices[i] = placed[i].index;
		point->began = fmin(point->began, runs->all[placed[i].index].host_time);
		point->count++;
	}
	free(placed);
	qsort(history->points, history->count, sizeof(struct point), by_beginning);
	history->dropped =
		history->count > HISTORY_MAX_POINTS ? history->count - HISTORY_MAX_POINTS : 0;
	history->count -= history->dropped;
	memmove(history->points, history->points + history->dropped,
	        history->count * sizeof(struct point));
}

void history_close(struct history *history)
{
	free(history->points);
	free(history->indices);
}

json_t *history_at(const struct history *history, size_t point)
{
	const struct run *run = &history->runs->all[*history->points[point].runs];
	if (history->values)
		return record_text(intern_text(history->values, run->point));
	struct tm day;
	char text[32];
	time_t time = (time_t)run->host_time;
	return gmtime_r(&time, &day) && strftime(text, sizeof text, "%Y-%m-%d", &day)
	               ? json_string(text)
	               : json_null();
}

double *history_medians(const struct history *history, const char *name, bool with_partial)
{
	double *all = runs_values(history->runs, name, with_partial);
	double *medians = xcalloc(history->count, sizeof *medians);
	double *values = xcalloc(history->runs->count, sizeof *values);
	for (size_t i = 0; i < history->count; i++) {
		const struct point *point = &history->points[i];
		for (size_t k = 0; k < point->count; k++)
			values[k] = all[point->runs[k]];
		medians[i] = quantile_median(values, point->count);
	}
	free(values);
	free(all);
	return medians;
}

struct run_counts history_count(const struct history *history, size_t point, const char *name)
{
	const struct column *series = runs_column(history->runs, name);
	struct run_counts counts = { 0 };
	for (size_t k = 0; k < history->points[point].count; k++) {
		size_t run = history->points[point].runs[k];
		run_count(&counts, &history->runs->all[run], name, column_at(series, run));
	}
	return counts;
}

struct run_counts history_count_all(const struct history *history, const char *name)
{
	struct run_counts all = { 0 };
	for (size_t i = 0; i < history->count; i++) {
		struct run_counts point = history_count(history, i, name);
		all.runs += point.runs;
		all.usable += point.usable;
		all.failed += point.failed;
	}
	return all;
}
