#include "extras/kdt-stats/results/history.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/engine/metrics.h"
#include "common/kdebug/thermal.h"
#include "common/ndjson/format.h"
#include "extras/kdt-stats/math/change.h"

#define DAY_SECONDS 86400
#define DIGITS "0123456789"
/* The year 10000, or what a time_t of 32 bits can hold. */
#define MAX_HOST_TIME (sizeof(time_t) > 4 ? 253402300800.0 : 0x1p31)

enum {
	SIDE_BY_SIDE_POINTS = 3, /* on fewer shared points and turns, one phone follows another */
	MAX_HISTORIES = 256,
};

struct placed_run {
	double key;
	size_t index;
};

static bool is_same_text(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}

/* One of Instruments, which has a number in place of a day. */
static bool is_recording(const struct groups *groups, const struct run *run)
{
	return groups->recordings && run->point;
}

/* What the runs of a point have in common; NaN if the run belongs to none. */
static double key_of(const struct groups *groups, const struct run *run)
{
	if (groups->options->axis)
		return run->point ? (double)run->point : NAN;
	if (is_recording(groups, run))
		return -(double)run->point;
	return run->host_time >= 0 && run->host_time < MAX_HOST_TIME
	               ? floor(run->host_time / DAY_SECONDS)
	               : NAN;
}

static bool admits(const struct conditions *only, const struct run *run)
{
	for (enum condition i = 0; i < CONDITION_COUNT; i++)
		if (only->of[i] && !is_same_text(only->of[i], run->conditions->of[i]))
			return false;
	return true;
}

static int by_key(const void *left, const void *right)
{
	const struct placed_run *a = left, *b = right;
	int order = quantile_compare(a->key, b->key);
	return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* Labels have no order of their own: they go by time, or else as the input had them. */
static int by_beginning(const void *left, const void *right)
{
	const struct history_point *a = left, *b = right;
	int order = quantile_compare(a->began, b->began);
	return order ? order : (*a->runs > *b->runs) - (*a->runs < *b->runs);
}

/* Each run of digits counts as one number, so 1.9 comes before 1.10. */
static int compare_versions(const char *a, const char *b)
{
	while (*a && *b) {
		a += strspn(a, "0") < strspn(a, DIGITS) ? strspn(a, "0") : 0;
		b += strspn(b, "0") < strspn(b, DIGITS) ? strspn(b, "0") : 0;
		size_t m = strspn(a, DIGITS), n = strspn(b, DIGITS), size = m ? m : 1;
		int order = m != n ? (m > n) - (m < n) : memcmp(a, b, size);
		if (order)
			return order;
		a += size;
		b += size;
	}
	return (*a != '\0') - (*b != '\0');
}

static int by_version(const void *left, const void *right)
{
	const struct history_point *a = left, *b = right;
	int order = compare_versions(a->value, b->value);
	return order ? order : by_beginning(left, right);
}

static bool is_by_version(const struct stats_options *options)
{
	return is_same_text(json_string_value(options->axis), "version");
}

/* Boyer and Moore's vote, which finds the majority if there is one. */
static const char *usual_condition(const struct runs *runs, const struct history_point *point,
                                   enum condition condition)
{
	const char *leader = NULL;
	for (size_t k = 0, lead = 0; k < point->count; k++) {
		const char *value = runs->all[point->runs[k]].conditions->of[condition];
		leader = lead || value == NULL ? leader : value;
		if (value)
			lead = is_same_text(leader, value) ? lead + 1 : lead - 1;
	}
	return leader;
}

/* A day or a version need not be a point to start at. A label must be one. */
static bool reaches_since(const struct history *history, size_t point)
{
	const struct stats_options *options = history->groups->options;
	json_t *at = history_at(history, point);
	int order = compare_versions(json_string_value(at), options->since);
	bool reaches = options->axis && !is_by_version(options)
	                       ? is_same_text(json_string_value(at), options->since)
	                       : order >= 0;
	json_decref(at);
	return reaches;
}

/* The coolest that a quarter of the runs have; NULL if none is known. */
static const char *usual_heat(const struct history *history)
{
	for (int level = THERMAL_NOMINAL; level <= THERMAL_CRITICAL; level += THERMAL_FAIR) {
		const char *name = thermal_name((enum thermal_level)level);
		size_t known = 0, count = 0;
		for (size_t i = 0; i < history->count; i++)
			for (size_t k = 0; k < history->points[i].count; k++) {
				const struct run *run =
					&history->runs->all[history->points[i].runs[k]];
				known += run->conditions->of[CONDITION_THERMAL] != NULL;
				count += is_same_text(run->conditions->of[CONDITION_THERMAL], name);
			}
		if (count && 4 * count >= known)
			return name;
	}
	return NULL;
}

static bool went_wrong(const struct run *run)
{
	return run->failed ||
	       (run->capture && (run->capture->deaths || metrics_has_unknown_exit(run->capture)));
}

/*
 * Leaves out the runs in another thermal state than the usual one. Warm runs that begin the
 * history stay, since they cannot make a later point look worse.
 */
static void match_heat(struct history *history)
{
	const char *usual = usual_heat(history);
	bool is_start = is_same_text(usual, thermal_name(THERMAL_NOMINAL));
	for (size_t i = 0; usual && i < history->count; i++) {
		struct history_point *point = &history->points[i];
		size_t *runs = history->indices + (point->runs - history->indices), kept = 0;
		for (size_t k = 0; k < point->count; k++)
			is_start &= !is_same_text(
				history->runs->all[runs[k]].conditions->of[CONDITION_THERMAL],
				usual);
		for (size_t k = 0; k < point->count; k++) {
			const struct run *run = &history->runs->all[runs[k]];
			const char *heat = run->conditions->of[CONDITION_THERMAL];
			if (is_start || heat == NULL || is_same_text(heat, usual) ||
			    went_wrong(run))
				runs[kept++] = runs[k];
		}
		point->unlike = point->count - kept;
		point->count = kept;
	}
}

static struct history history_open(const struct groups *groups, const struct runs *runs,
                                   struct conditions only)
{
	struct history history = { .groups = groups,
		                   .runs = runs,
		                   .only = only,
		                   .points = xcalloc(runs->count, sizeof(struct history_point)),
		                   .indices = xcalloc(runs->count, sizeof(size_t)) };
	struct placed_run *placed = xcalloc(runs->count, sizeof *placed);
	size_t count = 0, first = 0;
	for (size_t i = 0; i < runs->count; i++)
		if (admits(&only, &runs->all[i]))
			placed[count++] = (struct placed_run){ key_of(groups, &runs->all[i]), i };
	qsort(placed, count, sizeof *placed, by_key);
	size_t i = 0;
	for (; i < count && !isnan(placed[i].key); i++) {
		const struct run *run = &runs->all[placed[i].index];
		if (i == 0 || placed[i].key != placed[i - 1].key)
			history.points[history.count++] = (struct history_point){
				.runs = history.indices + i,
				.key = placed[i].key,
				.value = groups->options->axis || is_recording(groups, run)
				                 ? intern_text(&groups->points, run->point)
				                 : NULL,
				.began = NAN
			};
		struct history_point *point = &history.points[history.count - 1];
		history.indices[i] = placed[i].index;
		point->began = fmin(point->began, run->host_time);
		point->count++;
	}
	qsort(history.points, history.count, sizeof *history.points,
	      is_by_version(groups->options) ? by_version : by_beginning);
	/* Runs from before the key was in use cannot be the latest. */
	for (; i < count; i++)
		history.unplaced +=
			history.count == 0 || !(runs->all[placed[i].index].host_time <
		                                history.points[history.count - 1].began);
	free(placed);

	while (groups->options->since && first < history.count && !reaches_since(&history, first))
		first++;
	if (history.count - first > HISTORY_MAX_POINTS)
		history.dropped = history.count - first - HISTORY_MAX_POINTS;
	first += history.dropped;
	history.count -= first;
	memmove(history.points, history.points + first, history.count * sizeof *history.points);
	for (i = 0; i < history.count; i++)
		for (enum condition c = 0; c < CONDITION_COUNT; c++)
			history.points[i].conditions.of[c] =
				usual_condition(runs, &history.points[i], c);
	return history;
}

static void history_close(struct history *history)
{
	free(history->points);
	free(history->indices);
}

/* A new object with the condition's values as keys, if they were measured side by side; or NULL. */
static json_t *side_by_side(const struct history *history, enum condition condition)
{
	json_t *values = json_object();
	size_t shared = 0;
	for (size_t i = 0; i < history->count; i++) {
		const struct history_point *point = &history->points[i];
		const char *usual = point->conditions.of[condition];
		bool mixed = false,
		     returns = usual && json_object_get(values, usual) &&
		               !is_same_text(usual, point[-1].conditions.of[condition]) &&
		               point[-1].conditions.of[condition];
		for (size_t k = 0; k < point->count; k++) {
			const char *value =
				history->runs->all[point->runs[k]].conditions->of[condition];
			if (value && json_object_get(values, value) == NULL)
				json_object_set_new(values, value,
				                    json_integer((json_int_t)point->runs[k]));
			mixed |= value && !is_same_text(value, usual);
		}
		shared += mixed || returns;
	}
	if (shared >= SIDE_BY_SIDE_POINTS || (shared && shared == history->count))
		return values;
	json_decref(values);
	return NULL;
}

static bool relieves(const struct history *other, const struct history *history)
{
	if (other->count == 0 || history->count == 0 ||
	    (history->count >= CHANGE_MIN_POINTS && history_days_missed(history) == 0))
		return false;
	double last = history->points[history->count - 1].began;
	return other->points[0].began < last && other->points[other->count - 1].began > last &&
	       other->points[other->count - 1].key != history->points[history->count - 1].key;
}

struct history *histories_open(const struct groups *groups, const struct runs *runs, size_t *count)
{
	static const enum condition apart[] = { CONDITION_PHONE, CONDITION_PRESET };
	struct history *all = xcalloc(MAX_HISTORIES, sizeof *all);
	all[0] = history_open(groups, runs, (struct conditions){ 0 });
	*count = 1;
	for (size_t c = 0; c < COUNT_OF(apart); c++)
		for (size_t i = 0, before = *count;
		     i < before && !options_allow(groups->options, apart[c]); i++) {
			json_t *values = side_by_side(&all[i], apart[c]), *run;
			struct conditions only = all[i].only;
			const char *value;
			size_t place = i;
			if (values && *count + json_object_size(values) <= MAX_HISTORIES) {
				history_close(&all[i]);
				json_object_foreach(values, value, run) {
					only.of[apart[c]] = runs->all[json_integer_value(run)]
					                            .conditions->of[apart[c]];
					place = place == SIZE_MAX ? (*count)++ : place;
					all[place] = history_open(groups, runs, only);
					place = SIZE_MAX;
				}
			}
			json_decref(values);
		}
	for (size_t i = 0; i < *count; i++) {
		for (size_t k = 0; k < *count; k++)
			all[i].is_relieved |= relieves(&all[k], &all[i]);
		if (!options_allow(groups->options, CONDITION_THERMAL))
			match_heat(&all[i]);
	}
	return all;
}

void histories_close(struct history *histories, size_t count)
{
	for (size_t i = 0; i < count; i++)
		history_close(&histories[i]);
	free(histories);
}

json_t *history_at(const struct history *history, size_t point)
{
	if (history->points[point].value)
		return record_text(history->points[point].value);
	struct tm day;
	char text[32] = "";
	time_t time = (time_t)history->points[point].began;
	if (gmtime_r(&time, &day))
		strftime(text, sizeof text, "%Y-%m-%d", &day);
	return json_string(text);
}

static bool history_holds(const struct history *history, size_t point, const struct run *run)
{
	return key_of(history->groups, run) == history->points[point].key &&
	       admits(&history->only, run);
}

double *history_quantiles(const struct history *history, const char *name, bool with_partial,
                          double share)
{
	double *all = runs_values(history->runs, name, with_partial);
	double *quantiles = xcalloc(history->count, sizeof *quantiles);
	double *values = xcalloc(history->runs->count, sizeof *values);
	for (size_t i = 0; i < history->count; i++) {
		const struct history_point *point = &history->points[i];
		for (size_t k = 0; k < point->count; k++)
			values[k] = all[point->runs[k]];
		struct sorted sorted = quantile_sorted(values, point->count);
		quantiles[i] = quantile(sorted.values, sorted.count, share);
		free(sorted.values);
	}
	free(values);
	free(all);
	return quantiles;
}

struct run_counts history_count(const struct history *history, size_t point, const char *name)
{
	const struct column *column = runs_column(history->runs, name);
	struct run_counts counts = { 0 };
	for (size_t k = 0; k < history->points[point].count; k++) {
		size_t run = history->points[point].runs[k];
		run_count(&counts, &history->runs->all[run], name, column_at(column, run));
	}
	return counts;
}

double history_days_missed(const struct history *history)
{
	if (history->count == 0 || history->points[history->count - 1].value)
		return 0;
	double longest = 1;
	for (size_t i = 1; i < history->count; i++)
		longest = fmax(longest, history->points[i].key - history->points[i - 1].key);
	double missed = floor(history->groups->latest_time / DAY_SECONDS) -
	                history->points[history->count - 1].key;
	return missed > longest ? missed : 0;
}

struct history_list {
	struct history *all;
	size_t count;
};

static bool is_earlier(const struct run *run, const void *context)
{
	const struct history_list *list = context;
	for (size_t i = 0; i < list->count; i++)
		if (list->all[i].count && !list->all[i].is_relieved &&
		    history_holds(&list->all[i], list->all[i].count - 1, run))
			return false;
	return true;
}

void history_keep_latest(const struct groups *groups, struct runs *runs)
{
	struct history_list list;
	list.all = histories_open(groups, runs, &list.count);
	runs_remove(runs, is_earlier, &list);
	histories_close(list.all, list.count);
}
