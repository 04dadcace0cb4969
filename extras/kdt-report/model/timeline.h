/* What happened in a capture besides its metrics: scenes, an app's life, hangs and late frames. */
#ifndef KDT_REPORT_TIMELINE_H
#define KDT_REPORT_TIMELINE_H

#include "common/engine/store.h"
#include "common/schema/record.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	MAX_TIMELINE_APPS = 32,
	MAX_LISTED = 200, /* lines: half from the capture's start, and half from its end */
};

enum event_kind {
	EVENT_SCENE,
	EVENT_FRONT,
	EVENT_RUNNING, /* and not known to be in front */
	EVENT_EXIT,
	EVENT_HANG,
	EVENT_JANK, /* a janky frame, or a hitch that Instruments measured */
	EVENT_KIND_COUNT,
};

/* Times are the activity's, and may be NAN. Texts are phrases, or NULL. */
struct timeline_event {
	enum event_kind kind;
	double from, to;
	bool partial;     /* it was still going on at `to` */
	const char *name; /* of the scene or the app */
	const char *function, *detail, *scene;
	double ms; /* of a hang or a late frame, even where its time is unknown; else 0 */
};

/* One line for people. `what` is NULL if the record is not worth one. */
struct happening {
	const char *what, *subject;
	enum tone tone;
	double time;
};

/* A scene, or a state of an app, that goes on. */
struct open_event {
	enum event_kind kind;
	char *name;
	double since; /* NAN if it is over */
};

/* { 0 } is an empty one. */
struct timeline {
	struct store events[EVENT_KIND_COUNT];
	size_t counts[EVENT_KIND_COUNT];
	bool experimental[EVENT_KIND_COUNT];
	struct open_event scene, apps[MAX_TIMELINE_APPS];
	size_t app_count;
	bool has_marks;
	struct happening listed[MAX_LISTED]; /* their texts are owned */
	size_t count;                        /* of all lines, listed or not */
};

/* Takes a `life`, `mark`, `hang`, `hitch` or `frame` record that began at `time`. */
struct happening timeline_add(struct timeline *timeline, const struct record *record, double time);

/* Where the marks were not passed on, the metrics tell of the scenes. */
void timeline_add_metric(struct timeline *timeline, const char *scene, double time);

/* Ends the events that go on. */
void timeline_close(struct timeline *timeline, double time);

/* Reads the events of one kind, in the order of their ends. Set the first two members. */
struct timeline_reader {
	const struct timeline *timeline;
	enum event_kind kind;
	size_t index;
	uint64_t offset;
	struct buf texts;
};

/* False after the last, which also frees the reader. The texts last until the next call. */
bool timeline_next(struct timeline_reader *reader, struct timeline_event *event);

#define timeline_foreach(of, which, event) \
	for (struct timeline_reader reader_ = { .timeline = (of), .kind = (which) }; \
	     timeline_next(&reader_, event);)

/* The listed lines in their order, for `index` below MAX_LISTED and `count`. */
const struct happening *timeline_listed(const struct timeline *timeline, size_t index);

void timeline_free(struct timeline *timeline);

#endif
