/*
 * What one capture has shown over time: its metrics, its timeline and its trouble. Times are
 * seconds since it began, and NAN where they are unknown.
 */
#ifndef KDT_REPORT_ACTIVITY_H
#define KDT_REPORT_ACTIVITY_H

#include "common/engine/recording.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	RECENT_POINTS = 256,
	MAX_SERIES = 128,
	MAX_TIMELINE_APPS = 32,
	MAX_LISTED = 200, /* lines: half from the capture's start, and half from its end */
	MAX_NOTICE_KINDS = 32,
};

/* A value, and the stretch of time that it stands for. */
struct point {
	double from, to, value;
	bool doubtful;     /* it may carry the bytes of the seconds before it */
	const char *still; /* why there was nothing to measure, so the value is NAN; or NULL */
};

/* One metric, as it is drawn. The engine keeps its values and gives its figures. */
struct series {
	const struct metric_track *track;
	char *metric, *scope, *subject, *unit; /* phrases; "" where the records have none */
	bool experimental;
	bool state;    /* a value holds until the next, and nothing lies between two */
	bool windowed; /* a value says how long it took */
	unsigned id;

	/* The latest record. */
	struct point point;
	enum quality quality;
	char *reason; /* a phrase, or NULL */
	uint32_t pid, skipped_slots;
	double closed;    /* when its slot was closed */
	double gap;       /* the time with no value just before its stretch */
	bool steady;      /* it is a state, and the same as just before */
	double arrival;   /* when it was read, on this machine; only a live view sets it */
	double valued_to; /* the end of the last value's stretch */

	/* All records so far. */
	size_t records, values, host_timed;
	double bytes; /* in all values of a byte rate; else NAN */
	struct point recent[RECENT_POINTS];

	/* From activity_settle. */
	struct recording *recording;
	double shift; /* from the recording's time to the activity's */
	struct metric_window whole;
	size_t count, doubtful, absent; /* trusted values; doubtful ones; records with none */
	double min, max;                /* of the trusted ones */
};

/* The weakest quality of its values. */
const char *series_quality(const struct series *series);

/* Visit the values in order: all of a series that is settled, or the latest few of any. */
typedef void point_visit(void *context, const struct point *point);
typedef void series_walk(const struct series *series, point_visit *visit, void *context);
series_walk series_walk_all, series_walk_recent;

enum event_kind {
	EVENT_SCENE,
	EVENT_FRONT,
	EVENT_RUNNING, /* and not known to be in front */
	EVENT_EXIT,
	EVENT_HANG,
	EVENT_JANK, /* a janky frame, or a hitch that Instruments measured */
	EVENT_KIND_COUNT,
};

/* Texts are phrases, or NULL. */
struct timeline_event {
	enum event_kind kind;
	double from, to;
	bool partial;     /* it was still going on at `to` */
	const char *name; /* of the scene or the app */
	const char *function, *detail, *scene;
	double ms; /* of a hang or a late frame, even where its time is unknown; else 0 */
};

/* A record in words. `what` is NULL if it is not worth a line. */
struct timeline_line {
	const char *what, *subject;
	enum tone tone;
	double time;
};

/* Scenes, the apps' lives, hangs and late frames. { 0 } is an empty one. */
struct timeline {
	struct store events[EVENT_KIND_COUNT];
	size_t counts[EVENT_KIND_COUNT];
	bool experimental[EVENT_KIND_COUNT], has_marks;
	struct open_event {
		enum event_kind kind;
		char *name;
		double since; /* NAN if it is over */
	} scene, apps[MAX_TIMELINE_APPS];
	struct timeline_line listed[MAX_LISTED]; /* their texts are owned */
	size_t count;                            /* of all lines, listed or not */
};

/* Words a `life`, `mark`, `hang`, `hitch` or `frame` record, and keeps it if there is a timeline.
 */
struct timeline_line timeline_add(struct timeline *timeline, const struct record *record,
                                  double time);

/* Where the marks were not passed on, the metrics tell of the scenes. */
void timeline_add_metric(struct timeline *timeline, const char *scene, double time);

/* Ends the events that go on. */
void timeline_close(struct timeline *timeline, double time);

/* Reads the events of one kind, in the order of their ends. Their texts last until the next. */
#define timeline_foreach(of, which, event) \
	for (struct timeline_reader reader_ = { (of), .kind = (which) }; \
	     timeline_next(&reader_, event);)

struct timeline_reader {
	const struct timeline *timeline;
	enum event_kind kind;
	size_t index;
	uint64_t offset;
	struct buf texts;
};

/* False after the last, which also frees the reader. */
bool timeline_next(struct timeline_reader *reader, struct timeline_event *event);

/* The listed lines in their order, for `index` below MAX_LISTED and `count`. */
const struct timeline_line *timeline_listed(const struct timeline *timeline, size_t index);

void timeline_free(struct timeline *timeline);

/* Trouble, in words. */
struct notice {
	const char *kind;   /* the notices of one kind are counted together */
	const char *amount; /* what is particular to this one, or NULL */
	enum tone tone;     /* TONE_BAD is for a broken capture */
	bool floods;        /* there may be thousands of them */
	size_t count;       /* of its kind so far, from notice_count */
};

/* { 0 } is an empty one. Kinds beyond the limit are counted as one. */
struct notice_counts {
	struct notice kinds[MAX_NOTICE_KINDS]; /* their `kind` is owned */
	size_t count;
};

/* `kind` is NULL if it is no trouble. If a device's error was `told`, its message is left out. */
struct notice notice_of(const struct record *record, bool told);
void notice_count(struct notice_counts *counts, struct notice *notice);

/* Its kind and its amount, in one line. */
const char *notice_text(const struct notice *notice);

struct activity {
	char *capture_id;   /* NULL until a record has named it */
	json_t *origin;     /* the first result */
	double zero;        /* the Unix time of the capture's start */
	double trace_zero;  /* where results have no host time: the trace's time at the first */
	double time;        /* of the record that is being shown */
	double first, last; /* from the first result to the latest record of all */

	struct series *series[MAX_SERIES]; /* those of one heading stand together */
	size_t series_count;
	const struct metric_capture *capture; /* the engine's, once it has a metric */
	struct recording recording;
	struct timeline timeline;
	struct notice_counts trouble;
	void *state; /* the format's own, which is freed with the activity */
};

struct activity *activity_new(void);

/* Takes any record but a metric, and its time unless that may be another capture's. */
void activity_note(struct activity *activity, const struct record *record, bool may_be_anothers);

/* As timeline_add, for the record that has just been noted. */
struct timeline_line activity_add_event(struct activity *activity, const struct record *record,
                                        bool of_other_app);

/* `origin` is any metric record of its capture. NULL if it needs another activity. */
struct series *activity_add_metric(struct activity *activity, const struct metric_line *line,
                                   json_t *origin);

/* For when its capture is over. */
void activity_settle(struct activity *activity, struct metrics *metrics);

/* Scope, subject and quality, if the series at `index` is the first to have them; else NULL. */
const char *activity_heading(const struct activity *activity, size_t index);

void activity_free(struct activity *activity);

#endif
