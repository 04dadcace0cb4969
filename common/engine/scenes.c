#include "common/engine/scenes.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/engine/statistics.h"

#define MAX_STEP_SECONDS 1.5 /* between the readings of two scenes, when none is missing */

static uint64_t key_of(uint16_t scene, uint32_t number)
{
	return (uint64_t)scene << 32 | number;
}

/* Its index plus one, or 0. */
static size_t find_numbered(const struct scene_times *times, const struct measurement *reading)
{
	return (uintptr_t)map_get(&times->numbered, key_of(reading->scene, reading->pass));
}

static void note_numbered(struct scene_times *times, size_t index)
{
	const struct scene_pass *pass = &times->passes[index];
	void *value = (void *)(uintptr_t)(index + 1); /* NOLINT(performance-no-int-to-ptr) */
	if (pass->number)
		map_put(&times->numbered, key_of(pass->scene, pass->number), value);
}

void scenes_add(struct scene_times *times, const struct measurement *all, size_t count)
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
	uint64_t x = key_of(a->scene, a->number), y = key_of(b->scene, b->number);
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

void scenes_settle(struct scene_times *times, double capture_seconds)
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

void scenes_place(const struct scene_times *times, struct measurement *all, size_t count)
{
	size_t reached = 0;
	for (size_t i = 0; i < count; i++) {
		size_t numbered = find_numbered(times, &all[i]);
		all[i].pass = (uint32_t)(numbered ? numbered - 1
		                                  : find_by_time(times, &all[i], &reached));
	}
}

double scenes_elsewhere(const struct scene_times *times, uint16_t scene, double after)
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

void scenes_free(struct scene_times *times)
{
	free(times->passes);
	free(times->scene_seconds);
	map_clear(&times->numbered, NULL);
}
