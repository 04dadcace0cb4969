#include "common/engine/recording.h"

#include <math.h>
#include <string.h>

#include "common/engine/runs.h"
#include "common/ndjson/field.h"

#define MAX_STEP_SECONDS 1.5 /* between the readings of two scenes, when none is missing */
#define LATE 1.5             /* a step of more periods than this has skipped a reading */
#define MAX_EDGE_SECONDS 5
#define MAX_EDGE_SHARE 0.1
#define PASSES_IN_PART 0x100000u
#define DEVICE_PREFIX "device."

struct recording_block {
	uint64_t offset; /* of its measurements */
	struct stored_block stored;
	const struct metric_capture *capture; /* of a joined one, the part */
	uint32_t part;
};

static uint64_t place_of(uint32_t scene, uint32_t pass)
{
	return (uint64_t)scene << 32 | pass;
}

static int by_track(const void *left, const void *right)
{
	const struct recording_block *a = left, *b = right;
	int order = ORDER(a->stored.track, b->stored.track);
	return order ? order : ORDER(a->offset, b->offset);
}

static int by_time(const void *left, const void *right)
{
	const struct measurement *a = left, *b = right;
	int order = quantile_compare(a->time, b->time);
	order = order ? order : ORDER(a->pass, b->pass);
	return order ? order : ORDER(a->fingerprint, b->fingerprint);
}

static int by_place(const void *left, const void *right)
{
	const struct measurement *a = left, *b = right;
	int order = ORDER(place_of(a->scene, a->pass), place_of(b->scene, b->pass));
	return order ? order : by_time(a, b);
}

static int by_first(const void *left, const void *right)
{
	const struct scene_pass *a = left, *b = right;
	int order = quantile_compare(a->first, b->first);
	return order ? order : ORDER(place_of(a->scene, a->number), place_of(b->scene, b->number));
}

static void read_blocks(struct recording *self)
{
	struct recording_block block = { .capture = self->capture };
	for (; block.capture; block.part++) {
		for (uint64_t at = block.capture->last_block; at; at = block.stored.previous) {
			store_read(&self->metrics->store, at - 1, &block.stored,
			           sizeof block.stored);
			block.offset = at - 1 + sizeof block.stored;
			list_add(&self->blocks, block);
		}
		block.capture = self->capture->is_whole ? block.capture->sequel : NULL;
	}
	list_sort(&self->blocks, by_track);
	list_foreach(struct recording_block, each, &self->blocks)
		if (each == self->blocks.items || each->stored.track != each[-1].stored.track)
			list_add(&self->tracks, self->metrics->tracks.items[each->stored.track]);
}

/* In order of time, with no repeats. */
static void read_track(struct recording *self, const struct metric_track *track)
{
	uint32_t wanted = track ? track->index : UINT32_MAX;
	size_t count = 0;
	list_foreach(struct recording_block, block, &self->blocks)
		count += block->stored.track == wanted ? block->stored.count : 0;
	free(self->measurements);
	struct measurement *all = self->measurements = xcalloc(count, sizeof *all), *to = all;
	list_foreach(struct recording_block, block, &self->blocks) {
		if (block->stored.track != wanted)
			continue;
		store_read(&self->metrics->store, block->offset, to,
		           block->stored.count * sizeof *to);
		/* Each part counts its time and its scenes from its own start. */
		for (uint32_t i = 0; i < block->stored.count; i++, to++) {
			to->time -= to->on_trace ? block->capture->trace_from : 0;
			to->time += block->part ? block->capture->began - self->capture->began : 0;
			to->pass += to->pass ? block->part * PASSES_IN_PART : 0;
		}
	}
	sort_if_needed(all, count, sizeof *all, by_time);
	self->count = 0;
	for (size_t i = 0; i < count; i++)
		if (i == 0 || all[i].fingerprint != all[self->count - 1].fingerprint)
			all[self->count++] = all[i];
	self->repeats = count - self->count;
}

/* The index of the pass that the reading names by its sceneNumber; or NULL. */
static const size_t *find_numbered(const struct recording *self, const struct measurement *reading)
{
	return map_get(&self->numbered, place_of(reading->scene, reading->pass));
}

static void note_numbered(struct recording *self, const struct scene_pass *pass)
{
	if (pass->number == 0)
		return;
	size_t *index =
		map_obtain(&self->numbered, place_of(pass->scene, pass->number), sizeof *index);
	*index = (size_t)(pass - self->passes.items);
}

/* Finds the passes of the track that has just been read. */
static void add_passes(struct recording *self)
{
	const struct measurement *all = self->measurements;
	for (size_t i = 0, current = 0; i < self->count; i++) {
		if (i == 0 || all[i].scene != all[i - 1].scene || all[i].pass != all[i - 1].pass) {
			const size_t *known = find_numbered(self, &all[i]);
			current = known ? *known : self->passes.count;
		}
		if (current == self->passes.count) {
			list_add(&self->passes,
			         (struct scene_pass){ NAN, NAN, .number = all[i].pass,
			                              .scene = all[i].scene });
			note_numbered(self, list_last(&self->passes));
		}
		struct scene_pass *pass = &self->passes.items[current];
		pass->first = fmin(pass->first, all[i].time);
		pass->last = fmax(pass->last, all[i].time);
	}
}

/* Puts the passes of all tracks in order, and times them. */
static void settle_passes(struct recording *self)
{
	struct scene_pass *passes = self->passes.items;
	double latest = NAN, next = self->capture->seconds, next_scene = next;
	size_t kept = 0;
	list_sort(&self->passes, by_first);
	for (size_t i = 0; i < self->passes.count; i++) {
		struct scene_pass pass = passes[i];
		/* A pass may have begun just after the last reading of those before it. */
		if (i > 0)
			pass.from = fmin(latest, pass.first);
		else if (pass.scene)
			pass.from = fmax(0, pass.first - 1);
		latest = fmax(latest, pass.last);
		/* A stretch with no number was added once for each track. */
		if (i == 0 || passes[kept - 1].scene != pass.scene ||
		    passes[kept - 1].number != pass.number)
			passes[kept++] = pass;
		passes[kept - 1].last = fmax(passes[kept - 1].last, pass.last);
		note_numbered(self, &passes[kept - 1]);
	}
	self->passes.count = kept;
	while (kept-- > 0) {
		struct scene_pass *pass = &passes[kept];
		/* After a loss the scene is unknown, and may well have gone on. */
		pass->seconds = fmax(pass->last, pass->scene ? next_scene : next) - pass->from;
		/* Nobody knows where in a silence the mark fell, so both scenes bear all of it. */
		next = pass->first - pass->from > MAX_STEP_SECONDS ? pass->first : pass->from;
		next_scene = pass->scene ? next : next_scene;
	}
}

void recording_open(struct recording *recording, struct metrics *metrics,
                    const struct metric_capture *capture)
{
	json_error_t error;
	AUTO_FREE char *text = xmalloc(capture->stamp_size);
	store_read(&metrics->store, capture->stamp_offset, text, capture->stamp_size);
	json_t *stamp = parse_object(text, capture->stamp_size, &error);
	*recording = (struct recording){ metrics, capture, .stamp = stamp ? stamp : json_object() };
	metrics_flush(metrics);
	read_blocks(recording);
	for (size_t i = 0; i < recording->tracks.count; i++) {
		read_track(recording, recording->tracks.items[i]);
		add_passes(recording);
	}
	settle_passes(recording);
}

void recording_close(struct recording *recording)
{
	json_decref(recording->stamp);
	map_clear(&recording->numbered, free);
	free(recording->passes.items);
	free(recording->tracks.items);
	free(recording->blocks.items);
	free(recording->measurements);
}

static bool has_scope(const struct metric_track *track, const char *scope)
{
	return track->scope && strcmp(track->scope, scope) == 0;
}

static bool is_away(const struct recording *self, const struct measurement *reading)
{
	if (!self->app_time_only)
		return false;
	/* The reading that counts a crash is of a window in which the app was gone. */
	if (has_scope(self->track, "process") && reading->value > 0)
		return false;
	/* Between launches the app is gone by kdt's own doing, and the phone is still at work. */
	if (self->capture->launches && has_scope(self->track, "device"))
		return false;
	return reading->app_absent ||
	       (reading->app_background && has_scope(self->track, "foreground-device"));
}

/* Two readings an hour apart are not a gauge with a period of an hour. */
static double period_of(const struct measurement *all, size_t count,
                        const struct source_info *source)
{
	AUTO_FREE double *steps = xcalloc(count, sizeof *steps);
	for (size_t i = 0; i < count; i++)
		steps[i] = i && all[i].time > all[i - 1].time ? all[i].time - all[i - 1].time : NAN;
	double median = quantile_median(steps, count);
	return isnan(median) ? source->period : fmin(median, source->longest_period);
}

/*
 * Sets the `seconds` of each reading: no instant counts twice, and none outside the capture. One
 * that was not observed gets 0.
 */
static void cover(struct recording *self, const struct source_info *source)
{
	double period = period_of(self->measurements, self->count, source);
	double free_until = self->capture->seconds, first = NAN, last = NAN, covered = 0;
	self->due = NAN;
	/* Backwards, so that windows which arrived together are laid one before another. */
	for (size_t i = self->count; i-- > 0;) {
		struct measurement *reading = &self->measurements[i];
		double step = i ? reading->time - reading[-1].time : NAN, window = reading->seconds;
		if (isnan(window) || source->holds)
			window = step <= LATE * period ? step : period;
		reading->observed |= is_away(self, reading);
		reading->seconds = 0;
		if (isnan(reading->time))
			continue;
		double to = fmin(free_until, reading->time + (source->holds ? period : 0));
		free_until = fmax(0, to - window);
		first = fmin(first, reading->observed ? free_until : reading->time);
		if (!reading->observed)
			continue;
		reading->seconds = (float)(to - free_until);
		last = fmax(last, to);
		covered += to - free_until;
		self->due = fmax(self->due, reading->time + period);
	}
	self->lost_seconds = last - first - covered;
}

void recording_load(struct recording *recording, const struct metric_track *track)
{
	const struct scene_pass *passes = recording->passes.items;
	size_t begun = 0; /* the latest pass that began no later than the reading */
	recording->track = track;
	read_track(recording, track);
	cover(recording, track ? track->source : source_info(SOURCE_UNKNOWN));
	array_foreach(struct measurement, reading, recording->measurements, recording->count) {
		while (begun + 1 < recording->passes.count &&
		       quantile_compare(passes[begun + 1].first, reading->time) <= 0)
			begun++;
		/* With no number, it is in the latest pass of its scene. */
		const size_t *numbered = find_numbered(recording, reading);
		size_t index = numbered ? *numbered : begun;
		while (index > 0 && passes[index].scene != reading->scene)
			index--;
		reading->pass = (uint32_t)index;
	}
	sort_if_needed(recording->measurements, recording->count, sizeof(struct measurement),
	               by_place);
}

/* The index of the first reading at or after that scene and pass. */
static size_t find_place(const struct recording *self, uint32_t scene, uint32_t pass)
{
	size_t low = 0, high = self->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct measurement *reading = &self->measurements[middle];
		if (place_of(reading->scene, reading->pass) < place_of(scene, pass))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t recording_scene_end(const struct recording *recording, uint16_t scene)
{
	return find_place(recording, scene + 1u, 0);
}

static double full_sum_of(const struct metric_window *window, double covered, bool is_rate)
{
	double sum = window->description.of[STAT_SUM];
	double seconds = window->seconds - window->away_seconds;
	if (!(covered > 0))
		return sum / window->covered;
	/* No source reads from a capture's first instant to its last, and that is no loss. */
	double edges = fmax(0, seconds - covered - window->lost_seconds);
	if (edges <= fmin(MAX_EDGE_SECONDS, MAX_EDGE_SHARE * window->seconds))
		seconds -= edges;
	/* The readings of a rate may be half a second apart, or six. */
	return is_rate ? sum / (double)window->summed * seconds : sum * fmax(1, seconds / covered);
}

static struct metric_window window_of(const struct recording *self, size_t from, size_t to,
                                      double seconds, double silent_seconds)
{
	AUTO_FREE struct observation *values = xcalloc(to - from, sizeof *values);
	struct metric_window window = { .seconds = seconds,
		                        .silent_seconds = silent_seconds,
		                        .pid = from < to ? self->measurements[from].pid : 0 };
	size_t count = 0, observed = 0;
	double covered = 0, sum_after_skips = 0, weighted = 0, weights = 0;
	array_foreach(struct measurement, one, self->measurements + from, to - from) {
		if (is_away(self, one)) {
			window.away_seconds += one->seconds;
			window.was_background |= one->app_background;
			continue;
		}
		observed += one->observed;
		covered += one->seconds;
		window.pid = one->pid == window.pid ? window.pid : 0;
		if (isnan(one->value))
			continue;
		window.summed++;
		if (one->after_skip)
			sum_after_skips += one->value;
		else
			values[count++] = (struct observation){ one->time, one->value, one->pid };
		if (!isnan(one->weight)) {
			weighted += one->value * one->weight;
			weights += one->weight;
		}
	}
	window.description = describe(values, count);
	double *of = window.description.of;
	if (weights > 0)
		of[STAT_MEAN] = weighted / weights;
	if (window.summed > count)
		of[STAT_SUM] = (count ? of[STAT_SUM] : 0) + sum_after_skips;
	if (seconds > 0)
		window.covered = fmin(1, covered / seconds);
	else if (from < to)
		window.covered = (double)observed / (double)(to - from);
	window.lost_seconds = fmin(self->lost_seconds, seconds - covered - window.away_seconds);
	window.full_sum = full_sum_of(&window, covered,
	                              self->track && self->track->info->traits & METRIC_RATE);
	return window;
}

struct metric_window recording_whole(const struct recording *recording)
{
	double seconds = recording->capture->seconds;
	return window_of(recording, 0, recording->count, seconds, seconds - recording->due);
}

double recording_scene_seconds(const struct recording *recording, uint16_t scene)
{
	double seconds = 0;
	list_foreach(const struct scene_pass, pass, &recording->passes)
		seconds += pass->scene == scene ? pass->seconds : 0;
	return seconds;
}

struct metric_window recording_scene(const struct recording *recording, uint16_t scene)
{
	size_t from = find_place(recording, scene, 0), to = recording_scene_end(recording, scene);
	double seconds = from < to ? recording_scene_seconds(recording, scene) : NAN;
	double after = recording->due, elsewhere = 0;
	/* Once the track is silent, the scene may come back unless others are seen. */
	list_foreach(const struct scene_pass, pass, &recording->passes) {
		if (pass->scene && pass->scene != scene && pass->last > after) {
			double seen = fmax(pass->from, pass->first - MAX_STEP_SECONDS);
			elsewhere += pass->last - fmax(after, seen);
			after = pass->last;
		}
	}
	return window_of(recording, from, to, seconds,
	                 recording->capture->seconds - recording->due - elsewhere);
}

struct metric_window recording_pass(const struct recording *recording, uint32_t index)
{
	const struct scene_pass *pass = &recording->passes.items[index];
	return window_of(recording, find_place(recording, pass->scene, index),
	                 find_place(recording, pass->scene, index + 1), pass->seconds,
	                 pass->from + pass->seconds - recording->due);
}

/* The device's figure must not stand in for that of an app whose source never ran. */
static bool needs_prefix(const struct recording *self, const struct metric_track *track)
{
	if (has_scope(track, "process"))
		return false;
	list_foreach(const struct metric_track *, other, &self->tracks)
		if (has_scope(*other, "process") && strcmp((*other)->metric, track->metric) == 0)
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

static bool is_named(const struct recording *self, const struct metric_track *track,
                     const char *name)
{
	const char *bare = name_without_scope(name);
	if (bare != name && strcmp(bare, track->metric) == 0)
		return !has_scope(track, "process");
	return strcmp(name, track->metric) == 0 && !needs_prefix(self, track);
}

const struct metric_track *recording_track(const struct recording *recording, const char *name,
                                           const char *app)
{
	const struct metric_track *of_no_app = NULL;
	for (size_t i = 0; i < recording->tracks.count; i++) {
		const struct metric_track *track = recording->tracks.items[i];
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
	intern_add(&apps, intern_text(&recording->metrics->texts, recording->capture->app));
	for (size_t i = 0; i < recording->tracks.count; i++)
		intern_add(&apps, recording->tracks.items[i]->app);
	json_t *list = apps.texts ? json_incref(apps.texts) : json_pack("[n]");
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
