/* What happened in a capture besides its metrics: lifecycle events, scenes, hangs and jank. */
#ifndef KDT_REPORT_TIMELINE_H
#define KDT_REPORT_TIMELINE_H

#include "common/schema/record.h"
#include "extras/kdt-report/stream/series.h"
#include "extras/kdt-report/text/tone.h"

enum {
	MAX_LANES = 64,
	MAX_LISTED = 200, /* happenings: half from the capture's start, and half from its end */
};

enum lane_kind {
	LANE_SCENE,
	LANE_APP,
	LANE_HANG,
	LANE_JANK,
	LANE_KIND_COUNT,
};

/* The value of a lane's point. An exit has no length. */
enum stretch {
	STRETCH_NONE,
	STRETCH_ACTIVE, /* in the foreground, or a scene that is in force */
	STRETCH_RUNNING,
	STRETCH_STALL,
	STRETCH_EXIT,
	STRETCH_COUNT,
};

/* One scene, one app, or the hangs of one process, over the whole capture. */
struct lane {
	enum lane_kind kind;
	char *name;
	struct store stretches; /* each a struct point */
	size_t stretch_count;
	size_t count; /* passes, exits, hangs or frames */
	bool experimental;
	enum stretch open; /* the stretch that goes on */
	double since;
};

/* One line for people. `what` is NULL if the record is not worth one. */
struct happening {
	const char *what, *subject;
	enum tone tone;
	double time;
};

/* { 0 } is an empty one. Times are the activity's. */
struct timeline {
	struct lane *lanes[MAX_LANES];
	size_t lane_count;
	bool lacks_lanes;
	struct lane *scene;
	bool has_marks;
	struct happening listed[MAX_LISTED]; /* their texts are owned */
	size_t count;                        /* of all happenings, listed or not */
};

/* Takes a `life`, `mark`, `hang` or `frame` record, and returns its line in phrases. */
struct happening timeline_add(struct timeline *timeline, const struct record *record, double time);

/* Where the marks were not passed on, the metrics tell of the scenes. */
void timeline_add_metric(struct timeline *timeline, const char *scene, double time);

void lane_walk(const struct lane *lane, point_visit *visit, void *context);

/* Ends the stretches that go on. */
void timeline_close(struct timeline *timeline, double time);

/* The listed happenings in their order, for `index` below MAX_LISTED and `count`. */
const struct happening *timeline_listed(const struct timeline *timeline, size_t index);

void timeline_free(struct timeline *timeline);

#endif
