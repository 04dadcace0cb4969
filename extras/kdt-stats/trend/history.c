/* The runs of a group, gathered into the points of a trend. */
#include <math.h>
#include <time.h>

#include "common/kdebug/thermal.h"
#include "extras/kdt-stats/trend/trend.h"

#define DIGITS "0123456789"
/* The year 10000, or what a time_t of 32 bits can hold. */
#define MAX_HOST_TIME (sizeof(time_t) > 4 ? 253402300800.0 : 0x1p31)

enum {
	SIDE_BY_SIDE_POINTS = 3, /* on fewer shared points and turns, one phone follows another */
	MAX_HISTORIES = 256,
};

static bool is_same_text(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}

/* A day, or the number of a value, below 0. NaN if the run belongs to no point. */
static double key_of(const struct groups *groups, const struct run *run)
{
	if (run->point)
		return -(double)run->point;
	if (groups->options->axis || !(run->host_time >= 0 && run->host_time < MAX_HOST_TIME))
		return NAN;
	return floor(run->host_time / DAY_SECONDS);
}

static bool admits(const struct history *history, const struct run *run)
{
	for (enum condition i = 0; i < CONDITION_COUNT; i++)
		if (history->only.of[i] &&
		    !is_same_text(history->only.of[i], run->conditions->of[i]))
			return false;
	return true;
}

static struct history_point point_of(const struct groups *groups, const struct run *run)
{
	char day[32] = "";
	struct tm parts;
	if (!run->point && gmtime_r(&(time_t){ (time_t)run->host_time }, &parts))
		strftime(day, sizeof day, "%Y-%m-%d", &parts);
	return (struct history_point){
		.key = key_of(groups, run),
		.began = NAN,
		.name = xstrdup(run->point ? intern_text(&groups->points, run->point) : day),
	};
}

/* Labels have no order of their own: they go by time, or else as the input had them. */
static int by_beginning(const void *left, const void *right)
{
	const struct history_point *a = left, *b = right;
	int order = quantile_compare(a->began, b->began);
	return order ? order : ORDER(a->runs.items[0], b->runs.items[0]);
}

/* Each run of digits counts as one number, so 1.9 comes before 1.10. */
static int compare_versions(const char *a, const char *b)
{
	while (*a && *b) {
		a += strspn(a, "0") < strspn(a, DIGITS) ? strspn(a, "0") : 0;
		b += strspn(b, "0") < strspn(b, DIGITS) ? strspn(b, "0") : 0;
		size_t m = strspn(a, DIGITS), n = strspn(b, DIGITS), size = m ? m : 1;
		int order = m != n ? ORDER(m, n) : memcmp(a, b, size);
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
	int order = compare_versions(a->name, b->name);
	return order ? order : by_beginning(left, right);
}

/* A day or a version need not be a point to start at. A label must be one. */
static bool reaches_since(const struct stats_options *options, const char *name)
{
	if (options->since == NULL)
		return true;
	if (options->axis && strcmp(options->axis, "version") != 0)
		return strcmp(name, options->since) == 0;
	return compare_versions(name, options->since) >= 0;
}

/* Boyer and Moore's vote, which finds the majority if there is one. */
static const char *usual_condition(const struct history_point *point, enum condition condition)
{
	const char *leader = NULL;
	for (size_t k = 0, lead = 0; k < point->runs.count; k++) {
		const char *value = point->runs.items[k]->conditions->of[condition];
		leader = lead || value == NULL ? leader : value;
		if (value)
			lead = is_same_text(leader, value) ? lead + 1 : lead - 1;
	}
	return leader;
}

static double days_missed(const struct groups *groups, const struct history *history)
{
	const struct history_point *points = history->points.items;
	if (history->points.count == 0 || list_last(&history->points)->key < 0)
		return 0;
	double longest = 1;
	for (size_t i = 1; i < history->points.count; i++)
		longest = fmax(longest, points[i].key - points[i - 1].key);
	double missed = floor(groups->latest_time / DAY_SECONDS) - list_last(&history->points)->key;
	return missed > longest ? missed : 0;
}

static void drop_points(struct history *history, size_t count)
{
	struct history_point *points = history->points.items;
	array_foreach(struct history_point, point, points, count) {
		free((void *)point->runs.items);
		free(point->name);
	}
	history->points.count -= count;
	if (count)
		memmove(points, points + count, history->points.count * sizeof *points);
}

static void gather_points(struct history *history, const struct groups *groups)
{
	struct map numbers = { 0 };
	list_foreach(const struct run, run, history->runs) {
		if (!admits(history, run) || isnan(key_of(groups, run)))
			continue;
		size_t number = map_number(&numbers, (uint64_t)(int64_t)key_of(groups, run));
		if (number >= history->points.count)
			list_add(&history->points, point_of(groups, run));
		struct history_point *point = &history->points.items[number];
		point->began = fmin(point->began, run->host_time);
		list_add(&point->runs, run);
	}
	map_clear(&numbers, NULL);
	list_sort(&history->points,
	          is_same_text(groups->options->axis, "version") ? by_version : by_beginning);
}

static struct history history_open(const struct groups *groups, const struct runs *runs,
                                   struct conditions only)
{
	struct history history = { runs, .only = only };
	gather_points(&history, groups);
	size_t count = history.points.count, first = 0;
	/* Runs from before the key was in use cannot be the latest. */
	list_foreach(const struct run, run, runs)
		if (admits(&history, run) && isnan(key_of(groups, run)))
			history.unplaced +=
				count == 0 || !(run->host_time < list_last(&history.points)->began);
	while (first < count && !reaches_since(groups->options, history.points.items[first].name))
		first++;
	history.is_cut = count - first > MAX_TREND_POINTS;
	drop_points(&history, history.is_cut ? count - MAX_TREND_POINTS : first);
	list_foreach(struct history_point, point, &history.points)
		for (enum condition i = 0; i < CONDITION_COUNT; i++)
			point->conditions.of[i] = usual_condition(point, i);
	history.days_missed = days_missed(groups, &history);
	return history;
}

static void history_close(struct history *history)
{
	drop_points(history, history->points.count);
	free(history->points.items);
}

/* A new object with the condition's values as keys, if they were measured side by side; or NULL. */
static json_t *side_by_side(const struct history *history, enum condition condition)
{
	json_auto_t *values = json_object();
	const char *previous = NULL;
	size_t shared = 0;
	list_foreach(const struct history_point, point, &history->points) {
		const char *usual = point->conditions.of[condition];
		/* A value that comes back after another is used in turns. */
		bool is_shared = previous && !is_same_text(usual, previous) &&
		                 json_object_get(values, usual);
		for (size_t k = 0; k < point->runs.count; k++) {
			const struct run *run = point->runs.items[k];
			const char *value = run->conditions->of[condition];
			if (value && json_object_get(values, value) == NULL)
				json_object_set_new(values, value,
				                    json_integer(run - history->runs->items));
			is_shared |= value && !is_same_text(value, usual);
		}
		shared += is_shared;
		previous = usual;
	}
	bool is_so = shared >= SIDE_BY_SIDE_POINTS || (shared && shared == history->points.count);
	return is_so ? json_incref(values) : NULL;
}

/* Puts a history for each value of the condition in the place of that one, or at the end. */
static void split(history_list *all, size_t index, const struct groups *groups,
                  enum condition condition)
{
	struct history whole = all->items[index];
	json_auto_t *values = side_by_side(&whole, condition);
	const char *value;
	json_t *run;
	if (values == NULL || all->count + json_object_size(values) > MAX_HISTORIES)
		return;
	json_object_foreach(values, value, run) {
		bool is_first = whole.only.of[condition] == NULL;
		whole.only.of[condition] =
			whole.runs->items[json_integer_value(run)].conditions->of[condition];
		if (is_first)
			all->items[index] = history_open(groups, whole.runs, whole.only);
		else
			list_add(all, history_open(groups, whole.runs, whole.only));
	}
	history_close(&whole);
}

static bool relieves(const struct history *other, const struct history *history)
{
	if (other->points.count == 0 || history->points.count == 0 ||
	    (history->points.count >= MIN_TREND_POINTS && history->days_missed == 0))
		return false;
	const struct history_point *last = list_last(&history->points),
				   *later = list_last(&other->points);
	return other->points.items->began < last->began && later->began > last->began &&
	       later->key != last->key;
}

/* With no state, the runs whose state is known. */
static size_t count_in_state(const struct history_point *points, size_t count, const char *state)
{
	size_t found = 0;
	array_foreach(const struct history_point, point, points, count) {
		for (size_t k = 0; k < point->runs.count; k++) {
			const char *heat = point->runs.items[k]->conditions->of[CONDITION_THERMAL];
			found += heat && (state == NULL || is_same_text(heat, state));
		}
	}
	return found;
}

/* The coolest that a quarter of the runs have; NULL if none is known. */
static const char *usual_heat(const struct history_point *points, size_t count)
{
	size_t known = count_in_state(points, count, NULL);
	for (enum thermal_level level = 0; known && level <= THERMAL_CRITICAL;
	     level += THERMAL_FAIR)
		if (4 * count_in_state(points, count, thermal_name(level)) >= known)
			return thermal_name(level);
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
	const char *usual = usual_heat(history->points.items, history->points.count);
	bool is_start = is_same_text(usual, thermal_name(THERMAL_NOMINAL));
	list_foreach(struct history_point, point, &history->points) {
		is_start = is_start && count_in_state(point, 1, usual) == 0;
		if (usual == NULL || is_start)
			continue;
		size_t kept = 0;
		for (size_t k = 0; k < point->runs.count; k++) {
			const struct run *run = point->runs.items[k];
			const char *heat = run->conditions->of[CONDITION_THERMAL];
			if (heat == NULL || is_same_text(heat, usual) || went_wrong(run))
				point->runs.items[kept++] = run;
		}
		point->had_unlike = kept < point->runs.count;
		point->runs.count = kept;
	}
}

history_list histories_open(const struct groups *groups, const struct runs *runs)
{
	static const enum condition apart[] = { CONDITION_PHONE, CONDITION_PRESET };
	const bool *allows = groups->options->allows;
	history_list all = { 0 };
	list_add(&all, history_open(groups, runs, (struct conditions){ 0 }));
	for (size_t c = 0; c < COUNT_OF(apart); c++)
		for (size_t i = 0, count = all.count; i < count && !allows[apart[c]]; i++)
			split(&all, i, groups, apart[c]);
	list_foreach(struct history, history, &all) {
		list_foreach(const struct history, other, &all)
			history->is_relieved |= relieves(other, history);
		if (!allows[CONDITION_THERMAL])
			match_heat(history);
	}
	return all;
}

void histories_close(history_list histories)
{
	list_foreach(struct history, history, &histories)
		history_close(history);
	free(histories.items);
}

struct latest_points {
	const struct groups *groups;
	history_list histories;
};

static bool is_earlier(const struct run *run, const void *context)
{
	const struct latest_points *latest = context;
	list_foreach(const struct history, history, &latest->histories)
		if (history->points.count && !history->is_relieved && admits(history, run) &&
		    key_of(latest->groups, run) == list_last(&history->points)->key)
			return false;
	return true;
}

void histories_keep_latest(const struct groups *groups, struct runs *runs)
{
	struct latest_points latest = { groups, histories_open(groups, runs) };
	runs_remove(runs, is_earlier, &latest);
	histories_close(latest.histories);
}

double *history_quantiles(const struct history *history, const char *column, bool with_partial,
                          double share)
{
	AUTO_FREE double *all = runs_values(history->runs, column, with_partial);
	AUTO_FREE double *values = xcalloc(history->runs->count, sizeof *values);
	double *quantiles = xcalloc(history->points.count, sizeof *quantiles);
	list_foreach(const struct history_point, point, &history->points) {
		for (size_t k = 0; k < point->runs.count; k++)
			values[k] = all[point->runs.items[k] - history->runs->items];
		AUTO_FREE struct sorted sorted = quantile_sorted(values, point->runs.count);
		quantiles[point - history->points.items] =
			quantile(sorted.values, sorted.count, share);
	}
	return quantiles;
}

struct run_counts history_count(const struct history *history, size_t point, const char *column)
{
	struct run_counts counts = { 0 };
	for (size_t k = 0; k < history->points.items[point].runs.count; k++) {
		const struct run *run = history->points.items[point].runs.items[k];
		run_count(&counts, run, column, run_value(history->runs, run, column));
	}
	return counts;
}
