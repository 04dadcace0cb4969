/* When each scene of a capture was in force, as its metrics show it. No I/O. */
#ifndef KDT_ENGINE_SCENES_H
#define KDT_ENGINE_SCENES_H

#include "common/engine/metrics.h"

/* One stretch in one scene. Scene 0 is none: before the first mark, or unknown. */
struct scene_pass {
	double first, last;   /* the times of its readings */
	double from, seconds; /* when it may have begun, and how long it may have lasted */
	uint32_t number;
	uint16_t scene;
};

/* { 0 } is an empty one. */
struct scene_times {
	struct scene_pass *passes;
	size_t count, capacity;
	struct map numbered; /* a scene and its sceneNumber, to the index of its pass plus one */
	double *scene_seconds;
};

/* Takes the readings of one metric, in order of time. */
void scenes_add(struct scene_times *times, const struct measurement *all, size_t count);

/* After the last of those: puts the passes in order, and times them and their scenes. */
void scenes_settle(struct scene_times *times, double capture_seconds);

/* Turns the `pass` of such readings into an index of `passes`. */
void scenes_place(const struct scene_times *times, struct measurement *all, size_t count);

/* The seconds after that time in which other scenes were seen. */
double scenes_elsewhere(const struct scene_times *times, uint16_t scene, double after);

void scenes_free(struct scene_times *times);

#endif
