#include "common/engine/recording.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/engine/runs.h"
#include "common/engine/statistics.h"
#include "common/ndjson/field.h"

#define MAX_STEP_SECONDS 1.5 /* between the readings of two scenes, when none is missing */

static uint64_t place_of(uint32_t scene, uint32_t number)
{
	return (uint64_t)scene << 32 | number;
}

/* Its index plus one, or 0. */
static size_t find_numbered(const struct scene_times *times, const struct measurement *reading)
{
	return (uintptr_t)map_get(&times->numbered, place_of(reading->scene, reading->pass));
}

static void note_numbered(struct scene_times *times, size_t index)
{
	const struct scene_pass *pass = &times->passes[index];
	void *value = (void *)(uintptr_t)(index + 1); /* NOLINT(performance-no-int-to-ptr) */
	if (pass->number)
		map_put(&times->numbered, place_of(pass->scene, pass->number), value);
}

/* Takes the readings of one metric, in order of time. */
static void scenes_add(struct scene_times *times, const struct measurement *all, size_t count)
{
	size_t current = 0;
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || all[i].scene != all[i - 1].scene || all[i].pass != all[i - 1].pass)
			current = find_numbered(times, &all[i]);
		if (current == 0) {
			times->passes = xgrow(times->passes, &times->capacity, times->count + 1,
			                      sizeof *times->passes);
			times->passes[times->count] = (struct scene_pass){
				NAN, NAN, NAN, NAN, all[i].pass, all[i].scene
			};
			note_numbered(times, times->count);
			current = ++times->count;
		}
		struct scene_pass *pass = &times->passes[current - 1];
		pass->first = fmin(pass->first, all[i].time);
		pass->last = fmax(pass->last, all[i].time);
	}
}

static int by_first(const void *left, const void *right)
{
	const struct scene_pass *a = left, *b = right;
	uint64_t x = place_of(a->scene, a->number), y = place_of(b->scene, b->number);
	int order = quantile_compare(a->first, b->first);
	return order ? order : (x > y) - (x < y);
}

/* A stretch with no number was added once for each metric. */
static void merge_neighbours(struct scene_times *times)
{
	struct scene_pass *passes = times->passes;
	size_t kept = 0;
	map_clear(&times->numbered, NULL);
	for (size_t i = 0; i < times->count; i++) {
		if (kept && passes[kept - 1].scene == passes[i].scene &&
		    passes[kept - 1].number == passes[i].number) {
			passes[kept - 1].last = fmax(passes[kept - 1].last, passes[i].last);
			continue;
		}
		passes[kept] = passes[i];
		note_numbered(times, kept++);
	}
	times->count = kept;
}

/* A pass may have begun just after the last reading of those before it. */
static void find_starts(struct scene_times *times)
{
	double latest = NAN;
	for (size_t i = 0; i < times->count; i++) {
		struct scene_pass *pass = &times->passes[i];
		pass->from = i             ? fmin(latest, pass->first)
		             : pass->scene ? fmax(0, pass->first - 1)
		                           : 0;
		latest = fmax(latest, pass->last);
	}
}

/* After the last of those: puts the passes in order, and times them and their scenes. */
static void scenes_settle(struct scene_times *times, double capture_seconds)
{
	struct scene_pass *passes = times->passes;
	double next = capture_seconds, next_scene = capture_seconds;
	size_t scenes = 1;
	if (times->count)
		qsort(passes, times->count, sizeof *passes, by_first);
	merge_neighbours(times);
	find_starts(times);
	for (size_t i = times->count; i-- > 0;) {
		struct scene_pass *pass = &passes[i];
		/* After a loss the scene is unknown, and may well have gone on. */
		pass->seconds = fmax(pass->last, pass->scene ? next_scene : next) - pass->from;
		/* Nobody knows where in a silence the mark fell, so both scenes bear all of it. */
		next = pass->first - pass->from > MAX_STEP_SECONDS ? pass->first : pass->from;
		next_scene = pass->scene ? next : next_scene;
		scenes = pass->scene >= scenes ? pass->scene + 1u : scenes;
	}
	times->scene_seconds = xcalloc(scenes, sizeof(double));
	for (size_t i = 0; i < times->count; i++)
		times->scene_seconds[passes[i].scene] += passes[i].seconds;
}

/* The latest pass of its scene that began no later. scenes_add has made one. */
static size_t find_by_time(const struct scene_times *times, const struct measurement *reading,
                           size_t *reached)
{
	while (*reached + 1 < times->count &&
	       quantile_compare(times->passes[*reached + 1].first, reading->time) <= 0)
		++*reached;
	size_t index = *reached;
	while (index > 0 && times->passes[index].scene != reading->scene)
		index--;
	return index;
}

/* Turns the `pass` of such readings into an index of `passes`. */
static void scenes_place(const struct scene_times *times, struct measurement *all, size_t count)
{
	size_t reached = 0;
	for (size_t i = 0; i < count; i++) {
		size_t numbered = find_numbered(times, &all[i]);
		all[i].pass = (uint32_t)(numbered ? numbered - 1
		                                  : find_by_time(times, &all[i], &reached));
	}
}

/* The seconds after that time in which other scenes were seen. */
static double scenes_elsewhere(const struct scene_times *times, uint16_t scene, double after)
{
	double seconds = 0;
	for (size_t i = 0; i < times->count; i++) {
		const struct scene_pass *pass = &times->passes[i];
		if (pass->scene == 0 || pass->scene == scene || !(pass->last > after))
			continue;
		seconds +=
			pass->last - fmax(after, fmax(pass->from, pass->first - MAX_STEP_SECONDS));
		after = pass->last;
	}
	return seconds;
}

static void scenes_free(struct scene_times *times)
{
	free(times->passes);
	free(times->scene_seconds);
	map_clear(&times->numbered, NULL);
}

#define LATE 1.5 /* a step of more periods than this has skipped a reading */

/* Two readings an hour apart are not a gauge with a period of an hour. */
static double period_of(const struct measurement *all, size_t count,
                        const struct source_info *source)
{
	double *steps = xcalloc(count, sizeof *steps);
	for (size_t i = 0; i < count; i++)
		steps[i] = i && all[i].time > all[i - 1].time ? all[i].time - all[i - 1].time : NAN;
	double median = quantile_median(steps, count);
	free(steps);
	return isnan(median) ? source->period : fmin(median, source->longest_period);
}

/*
 * Takes the readings of one metric in order of time, and sets the `seconds` of each: no instant
 * counts twice, and none outside the capture. A reading that was not observed gets 0.
 */
static struct coverage cover(struct measurement *all, size_t count, double capture_seconds,
                             const struct source_info *source)
{
	double period = period_of(all, count, source);
	double free_until = capture_seconds, first = NAN, last = NAN, due = NAN, covered = 0;
	/* Backwards, so that windows which arrived together are laid one before another. */
	for (size_t i = count; i-- > 0;) {
		struct measurement *reading = &all[i];
		double step = i ? reading->time - all[i - 1].time : NAN;
		double window = !isnan(reading->seconds) && !source->holds ? reading->seconds
		                : step <= LATE * period                    ? step
		                                                           : period;
		if (isnan(reading->time)) {
			reading->seconds = 0;
			continue;
		}
		double to = fmin(free_until, reading->time + (source->holds ? period : 0));
		free_until = fmax(0, to - window);
		reading->seconds = reading->observed ? (float)(to - free_until) : 0;
		first = fmin(first, reading->observed ? free_until : reading->time);
		if (!reading->observed)
			continue;
		last = fmax(last, to);
		covered += to - free_until;
		due = fmax(due, reading->time + period);
	}
	return (struct coverage){ due, last - first - covered };
}

#define MAX_EDGE_SECONDS 5
#define MAX_EDGE_SHARE 0.1
#define PASSES_IN_PART 0x100000u

static int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int by_time(const void *left, const void *right)
{
	const struct measurement *a = left, *b = right;
	int order = quantile_compare(a->time, b->time);
	order = order ? order : compare_u64(a->pass, b->pass);
	return order ? order : compare_u64(a->fingerprint, b->fingerprint);
}

static int by_place(const void *left, const void *right)
{
	const struct measurement *a = left, *b = right;
	int order = compare_u64(place_of(a->scene, a->pass), place_of(b->scene, b->pass));
	return order ? order : by_time(a, b);
}

/* They are nearly always in order already. */
static void sort(struct measurement *all, size_t count, int (*order)(const void *, const void *))
{
	size_t sorted = 1;
	while (sorted < count && order(&all[sorted - 1], &all[sorted]) <= 0)
		sorted++;
	if (sorted < count)
		qsort(all, count, sizeof *all, order);
}

struct recording_block {
	struct stored_block stored;
	const struct metric_capture *capture; /* of a joined one, the part */
	uint32_t part;
};

static int by_track(const void *left, const void *right)
{
	return compare_u64(((const struct recording_block *)left)->stored.track,
	                   ((const struct recording_block *)right)->stored.track);
}

static void read_blocks(struct recording *recording)
{
	size_t capacity = 0, count = 0;
	struct recording_block *blocks = xgrow(NULL, &capacity, 1, sizeof *blocks);
	uint32_t part = 0;
	for (const struct metric_capture *capture = recording->capture; capture; part++) {
		for (uint64_t at = capture->last_block; at; at = blocks[count++].stored.previous) {
			blocks = xgrow(blocks, &capacity, count + 1, sizeof *blocks);
			blocks[count] =
				(struct recording_block){ .capture = capture, .part = part };
			store_read(&recording->metrics->store, at - 1, &blocks[count].stored,
			           sizeof blocks->stored);
		}
		capture = recording->capture->is_whole ? capture->sequel : NULL;
	}
	qsort(blocks, count, sizeof *blocks, by_track);
	recording->blocks = blocks;
	recording->block_count = count;
	recording->tracks = xcalloc(count, sizeof(struct metric_track *));
	for (size_t i = 0; i < count; i++)
		if (i == 0 || blocks[i].stored.track != blocks[i - 1].stored.track)
			recording->tracks[recording->track_count++] =
				recording->metrics->tracks[blocks[i].stored.track];
}

/* In order of time, with no repeats. */
static void read_track(struct recording *recording, const struct metric_track *track)
{
	const struct recording_block *end = recording->blocks + recording->block_count;
	size_t count = 0, kept = 0;
	for (const struct recording_block *block = recording->blocks; track && block < end; block++)
		count += block->stored.track == track->index ? block->stored.count : 0;
	free(recording->measurements);
	struct measurement *all = xcalloc(count, sizeof *all), *to = all;
	for (const struct recording_block *block = recording->blocks; track && block < end;
	     block++) {
		if (block->stored.track != track->index)
			continue;
		store_read(&recording->metrics->store, block->stored.offset, to,
		           block->stored.count * sizeof *to);
		/* Each part counts its time and its scenes from its own start. */
		for (uint32_t i = 0; i < block->stored.count; i++, to++) {
			to->time -= to->on_trace ? block->capture->trace_from : 0;
			to->time +=
				block->part ? block->capture->began - recording->capture->began : 0;
			to->pass += to->pass ? block->part * PASSES_IN_PART : 0;
		}
	}
	sort(all, count, by_time);
	for (size_t i = 0; i < count; i++)
		if (kept == 0 || all[i].fingerprint != all[kept - 1].fingerprint)
			all[kept++] = all[i];
	recording->measurements = all;
	recording->count = kept;
	recording->repeats = count - kept;
}

static json_t *read_stamp(const struct metrics *metrics, const struct metric_capture *capture)
{
	json_error_t error;
	char *text = xmalloc(capture->stamp_size);
	store_read(&metrics->store, capture->stamp_offset, text, capture->stamp_size);
	json_t *stamp = parse_object(text, capture->stamp_size, &error);
	free(text);
	return stamp ? stamp : json_object();
}

void recording_open(struct recording *recording, struct metrics *metrics,
                    const struct metric_capture *capture)
{
	metrics_flush(metrics);
	*recording = (struct recording){ .metrics = metrics,
		                         .capture = capture,
		                         .stamp = read_stamp(metrics, capture) };
	read_blocks(recording);
	for (size_t i = 0; i < recording->track_count; i++) {
		read_track(recording, recording->tracks[i]);
		scenes_add(&recording->scenes, recording->measurements, recording->count);
	}
	scenes_settle(&recording->scenes, capture->seconds);
}

void recording_close(struct recording *recording)
{
	json_decref(recording->stamp);
	scenes_free(&recording->scenes);
	free(recording->tracks);
	free(recording->blocks);
	free(recording->measurements);
}

static bool is_of_process(const struct metric_track *track)
{
	return track->scope && strcmp(track->scope, "process") == 0;
}

static bool is_away(const struct recording *recording, const struct measurement *measurement)
{
	const char *scope = recording->track->scope;
	/* The reading that counts a crash is of a window in which the app was gone. */
	if (is_of_process(recording->track) && measurement->value > 0)
		return false;
	/* Between launches the app is gone by kdt's own doing, and the phone is still at work. */
	if (recording->capture->launches && scope && strcmp(scope, "device") == 0)
		return false;
	return recording->app_time_only &&
	       (measurement->app_absent ||
	        (measurement->app_background && scope && strcmp(scope, "foreground-device") == 0));
}

void recording_load(struct recording *recording, const struct metric_track *track)
{
	read_track(recording, track);
	const struct source_info *source = track ? track->source : NULL;
	recording->track = track;
	for (size_t i = 0; track && i < recording->count; i++)
		recording->measurements[i].observed |=
			is_away(recording, &recording->measurements[i]);
	recording->coverage =
		cover(recording->measurements, recording->count, recording->capture->seconds,
	              source && source->period > 0 ? source : source_info(SOURCE_UNKNOWN));
	scenes_place(&recording->scenes, recording->measurements, recording->count);
	sort(recording->measurements, recording->count, by_place);
}

/* The index of the first reading at or after that place. */
static size_t find_place(const struct recording *recording, uint64_t place)
{
	size_t low = 0, high = recording->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (place_of(recording->measurements[middle].scene,
		             recording->measurements[middle].pass) < place)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t recording_scene_end(const struct recording *recording, uint16_t scene)
{
	return find_place(recording, place_of(scene + 1u, 0));
}

static double full_sum_of(const struct metric_window *window, double covered, bool is_rate)
{
	const double *of = window->description.of;
	if (!(covered > 0))
		return of[STAT_SUM] / window->covered;
	/* No source reads from a capture's first instant to its last, and that is no loss. */
	double edges =
		fmax(0, window->seconds - window->away_seconds - covered - window->lost_seconds);
	bool are_brief = edges <= fmin(MAX_EDGE_SECONDS, MAX_EDGE_SHARE * window->seconds);
	double seconds = window->seconds - window->away_seconds - (are_brief ? edges : 0);
	/* The readings of a rate may be half a second apart, or six. */
	return is_rate ? of[STAT_SUM] / (double)window->summed * seconds
	               : of[STAT_SUM] * fmax(1, seconds / covered);
}

static struct metric_window window_of(const struct recording *recording, size_t from, size_t to,
                                      double seconds, double silent_seconds)
{
	const struct measurement *all = recording->measurements;
	struct observation *values = xcalloc(to - from, sizeof *values);
	struct metric_window window = { .seconds = seconds,
		                        .silent_seconds = silent_seconds,
		                        .pid = from < to ? all[from].pid : 0 };
	size_t count = 0, observed = 0;
	double covered = 0, sum_after_skips = 0, weighted = 0, weights = 0;
	for (size_t i = from; i < to; i++) {
		if (is_away(recording, &all[i])) {
			window.away_seconds += all[i].seconds;
			window.was_background |= all[i].app_background;
			continue;
		}
		window.summed += isnan(all[i].value) ? 0 : 1;
		if (!isnan(all[i].value) && all[i].after_skip)
			sum_after_skips += all[i].value;
		else if (!isnan(all[i].value))
			values[count++] =
				(struct observation){ all[i].time, all[i].value, all[i].pid };
		if (!isnan(all[i].value * all[i].weight)) {
			weighted += all[i].value * all[i].weight;
			weights += all[i].weight;
		}
		observed += all[i].observed;
		covered += all[i].seconds;
		window.pid = all[i].pid == window.pid ? window.pid : 0;
	}
	window.description = describe(values, count);
	if (weights > 0)
		window.description.of[STAT_MEAN] = weighted / weights;
	if (window.summed > count)
		window.description.of[STAT_SUM] =
			(count ? window.description.of[STAT_SUM] : 0) + sum_after_skips;
	window.covered = seconds > 0 ? fmin(1, covered / seconds)
	                 : from < to ? (double)observed / (double)(to - from)
	                             : 0;
	window.lost_seconds =
		fmin(recording->coverage.lost_seconds, seconds - covered - window.away_seconds);
	window.full_sum = full_sum_of(
		&window, covered, recording->track && recording->track->info->traits & METRIC_RATE);
	free(values);
	return window;
}

struct metric_window recording_whole(const struct recording *recording)
{
	double seconds = recording->capture->seconds;
	return window_of(recording, 0, recording->count, seconds,
	                 seconds - recording->coverage.due);
}

struct metric_window recording_scene(const struct recording *recording, uint16_t scene)
{
	size_t from = find_place(recording, place_of(scene, 0)),
	       to = recording_scene_end(recording, scene);
	double due = recording->coverage.due;
	/* Once every source is silent, the scene may come back unseen. */
	return window_of(recording, from, to,
	                 from < to ? recording->scenes.scene_seconds[scene] : NAN,
	                 recording->capture->seconds - due -
	                         scenes_elsewhere(&recording->scenes, scene, due));
}

struct metric_window recording_pass(const struct recording *recording, uint32_t pass)
{
	const struct scene_pass *self = &recording->scenes.passes[pass];
	uint64_t place = place_of(self->scene, pass);
	return window_of(recording, find_place(recording, place), find_place(recording, place + 1),
	                 self->seconds, self->from + self->seconds - recording->coverage.due);
}

#define DEVICE_PREFIX "device."

/* The device's figure must not stand in for that of an app whose source never ran. */
static bool needs_prefix(const struct recording *recording, const struct metric_track *track)
{
	if (is_of_process(track))
		return false;
	for (size_t i = 0; i < recording->track_count; i++)
		if (is_of_process(recording->tracks[i]) &&
		    strcmp(recording->tracks[i]->metric, track->metric) == 0)
			return true;
	return track->scope && track->info->traits & METRIC_BOTH_SCOPES;
}

json_t *recording_name(const struct recording *recording, const struct metric_track *track)
{
	return json_sprintf("%s%s", needs_prefix(recording, track) ? DEVICE_PREFIX : "",
	                    track->metric);
}

const char *name_without_scope(const char *name)
{
	size_t size = strlen(DEVICE_PREFIX);
	return strncmp(name, DEVICE_PREFIX, size) == 0 ? name + size : name;
}

static bool is_named(const struct recording *recording, const struct metric_track *track,
                     const char *name)
{
	const char *bare = name_without_scope(name);
	if (bare != name && strcmp(bare, track->metric) == 0)
		return !is_of_process(track);
	return strcmp(name, track->metric) == 0 && !needs_prefix(recording, track);
}

const struct metric_track *recording_track(const struct recording *recording, const char *name,
                                           const char *app)
{
	const struct metric_track *of_no_app = NULL;
	for (size_t i = 0; i < recording->track_count; i++) {
		const struct metric_track *track = recording->tracks[i];
		if (!is_named(recording, track, name))
			continue;
		if (track->app && app && strcmp(track->app, app) == 0)
			return track;
		if (track->app == NULL && of_no_app == NULL)
			of_no_app = track;
	}
	return of_no_app;
}

json_t *recording_apps(const struct recording *recording)
{
	struct intern apps = { 0 };
	json_t *list = json_array();
	intern_add(&apps, intern_text(&recording->metrics->texts, recording->capture->app));
	for (size_t i = 0; i < recording->track_count; i++)
		intern_add(&apps, recording->tracks[i]->app);
	for (uint32_t id = 1; id == 1 || id <= intern_count(&apps); id++)
		json_array_append_new(list, record_text(intern_text(&apps, id)));
	intern_free(&apps);
	return list;
}

json_t *recording_series(const struct recording *recording, uint16_t scene)
{
	const struct metric_track *track = recording->track;
	struct metric_window window = recording_scene(recording, scene);
	json_t *series = json_pack(
		"{ss so ss ss? ss? so? ss? ss? sb ss so so so}", "type", record_name(RECORD_SERIES),
		"name", recording_name(recording, track), "metric", track->metric, "scope",
		track->scope, "app", track->app, "pid", window.pid ? record_u64(window.pid) : NULL,
		"scene", intern_text(&recording->metrics->scenes, scene), "unit", track->unit,
		"experimental", track->experimental, "quality",
		quality_name(window.description.count ? QUALITY_CANDIDATE : QUALITY_MISSING), "n",
		record_u64(window.description.count), "covered", figure_json(window.covered),
		"seconds", figure_json(window.seconds));
	for (enum statistic i = 0; i < STAT_COUNT; i++)
		json_object_set_new(series, statistic_names[i],
		                    figure_json(window.description.of[i]));
	return stamp_from(recording->stamp, series);
}
