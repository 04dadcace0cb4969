/* What kdt-report keeps of its input. A part of this header for each subject. */
#ifndef KDT_REPORT_MODEL_H
#define KDT_REPORT_MODEL_H

#include <math.h>
#include <string.h>

#include "common/engine/recording.h"
#include "common/engine/runs.h"
#include "common/ndjson/field.h"
#include "common/schema/phase.h"
#include "common/schema/stack.h"
#include "extras/kdt-report/text/phrase.h"

/* parts.c: the phases, and the total after them, of launches, summaries and comparisons. */

enum {
	PART_TOTAL = PHASE_COUNT,
	PART_COUNT,
};
const char *part_key(size_t part);

/* Its name under the `framework` of a launch, summary, comparison or trend. */
const char *part_name_in(const json_t *record, size_t part);
const json_t *part_of(const json_t *record, size_t part);

/* The name of the phase that a member of a record's `object` names, or NULL. */
const char *phase_name_in(const json_t *record, const json_t *object, const char *key);

/* The phases that every process has. */
bool part_is_dyld(size_t part);

/* True of a part that does not apply, unless all are asked for. */
bool part_is_hidden(const json_t *part, bool all);

/* Its quality and reason, unless it is a plain candidate: then NULL. */
const char *part_note(const json_t *part);

/* The same for a part of a launch, and whether loss may explain one that is missing. */
const char *launch_part_note(const json_t *launch, size_t index);

/* How many of the required phases have no `ms`. */
int launch_lacks(const json_t *launch);

/*
 * Of a launch or a summary: whether the process is no app. It has no bundle id, and sent nothing
 * of UIKit's or AppKit's, although it did not fail and nothing is known to be lost.
 */
bool launch_is_of_tool(const json_t *record);

/* Whether it stands for a recording's run in which no launch was seen at all. */
bool launch_is_empty(const json_t *launch);

/* What launches must share to be summarised together: app, version, phone, labels, and cold. */
const char *launch_group(const json_t *launch);

/*
 * activity.c and timeline.c: what one capture has shown over time. Times are seconds since it
 * began, and NAN where they are unknown.
 */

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
	const char *metric, *scope, *subject, *unit; /* phrases; "" where the records have none */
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

/* Words a `life`, `mark`, `hang`, `hitch` or `frame` record. A NULL timeline keeps nothing. */
struct timeline_line timeline_add(struct timeline *timeline, const struct record *record,
                                  double time);

/* Where the marks were not passed on, the metrics tell of the scenes. */
void timeline_add_metric(struct timeline *timeline, const char *scene, double time);

/* Ends the events that go on. */
void timeline_close(struct timeline *timeline, double time);

/* Reads the events of one kind, in the order of their ends. Their texts last until the next. */
#define timeline_foreach(of, kind, event) \
	for (struct store_reader reader_ = { .store = &(of)->events[kind] }; \
	     timeline_next(&reader_, event);)
bool timeline_next(struct store_reader *reader, struct timeline_event *event);

/* The listed lines in their order, for `index` below MAX_LISTED and `count`. */
const struct timeline_line *timeline_listed(const struct timeline *timeline, size_t index);

void timeline_free(struct timeline *timeline);

/* Trouble, in words. */
struct notice {
	const char *kind;   /* the notices of one kind are counted together */
	const char *amount; /* what is particular to this one, or NULL */
	enum tone tone;     /* TONE_BAD is for a broken capture */
	bool floods;        /* there may be thousands of them */
	size_t count;       /* of its kind so far, from activity_add_notice */
};

/* { 0 } is an empty one. Kinds beyond the limit are counted as one. */
struct notice_counts {
	struct notice kinds[MAX_NOTICE_KINDS];
	size_t count;
};

/* `kind` is NULL if it is no trouble. If a device's error was `told`, its message is left out. */
struct notice notice_of(const struct record *record, bool told);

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
	struct intern texts; /* of the series and the trouble */
	void *state;         /* the format's own, which is freed with the activity */
};

struct activity *activity_new(void);

/* Takes any record but a metric, and its time unless that may be another capture's. */
void activity_note(struct activity *activity, const struct record *record, bool may_be_anothers);

/* As timeline_add, for the record that has just been noted. */
struct timeline_line activity_add_event(struct activity *activity, const struct record *record,
                                        bool of_other_app);

/* Counts it with the others of its kind. */
void activity_add_notice(struct activity *activity, struct notice *notice);

/* `origin` is any metric record of its capture. NULL if it needs another activity. */
struct series *activity_add_metric(struct activity *activity, const struct metric_line *line,
                                   json_t *origin);

/* For when its capture is over. */
void activity_settle(struct activity *activity, struct metrics *metrics);

/* Scope, subject and quality, if the series at `index` is the first to have them; else NULL. */
const char *activity_heading(const struct activity *activity, size_t index);

void activity_free(struct activity *activity);

/* profile.c: the `stack` records of the whole input, with each different stack stored once. */

/* A label stands for anything that can be a frame of a flame graph: one of these plus a number. */
#define LABEL_FUNCTION UINT32_C(0x00000000) /* of the reader */
#define LABEL_NAME UINT32_C(0x40000000)     /* a process or a scene, in `names` */
#define LABEL_LIBRARY UINT32_C(0x80000000)  /* an image of the system, in `names` */
#define LABEL_MARKER UINT32_C(0xc0000000)   /* a phase, or one of the markers below */
#define LABEL_KIND LABEL_MARKER             /* the mask */

#define LABEL_PHASE(phase) (LABEL_MARKER + (uint32_t)(phase)) /* PHASE_COUNT: between phases */
#define LABEL_MAIN_THREAD (LABEL_PHASE(PHASE_COUNT) + 1)
#define LABEL_OTHER_THREADS (LABEL_MAIN_THREAD + 1)
#define LABEL_ANY_THREAD (LABEL_MAIN_THREAD + 2)
#define LABEL_BLOCKED (LABEL_MAIN_THREAD + 3)
#define LABEL_NO_STACK (LABEL_MAIN_THREAD + 4)
#define LABEL_TRUNCATED (LABEL_MAIN_THREAD + 5)
#define LABEL_FURTHER (LABEL_MAIN_THREAD + 6)
#define LABEL_NONE (LABEL_MAIN_THREAD + 7)

#define NO_STACK "[no stack]"
#define OUTSIDE "outside launches" /* begins the name of such a subject */

enum sample_state {
	SAMPLE_RUNNING,
	SAMPLE_BLOCKED,
	SAMPLE_UNTIMED,
};

/* What a profile is of: one group of launches, its warm-ups, or what lies outside launches. */
struct subject {
	char *name;
	json_t *labels, *framework;
	bool in_launch, warmup;
	bool baseline;                  /* it is of the old side of a comparison of metrics */
	size_t launches, lossy, failed; /* of those that have stacks */
	double samples, stackless, untimed;
	bool timed; /* it has time enough to be shown in ms; else in samples */
};

/* All that tells stacks apart, but for their frames. */
struct stack_context {
	struct subject *subject;
	uint32_t process, scene, thread; /* labels */
	enum phase phase;
	enum sample_state state;
	bool hang;
};

struct profile_stack {
	uint32_t context;
	/* Its place in `labels`, outermost first. If `frames` are kept, its places there follow. */
	uint32_t first, depth;
	uint32_t charged, line; /* the label that its time is charged to, and the line there */
	uint32_t beneath;       /* the library that ran below that function, or LABEL_NONE */
	double samples, ms;
};

/* What one record added to one stack. */
struct launch_weight {
	uint64_t launch; /* outside launches, the key of the capture */
	uint32_t stack, pass;
	double samples, ms;
};

/* Of a stack, or of a run in a comparison; 0 if it has none. */
uint32_t pass_of(const json_t *record);

/* { 0 } is an empty one. */
struct profile {
	bool keeps_launches; /* set this for view_of_comparison */
	bool keeps_frames;   /* and this for addresses and lines */
	bool overflowed;     /* later stacks have only their innermost frames; totals stay whole */
	bool gated; /* kdt-stats has passed a baseline's stacks on, without their launches */

	struct stack_reader reader;
	LIST(struct subject *) subjects;
	LIST(struct stack_context) contexts;
	LIST(struct profile_stack) stacks;
	LIST(struct stack_frame) frames; /* a marker's has no function, and its label as its line */
	LIST(uint32_t) labels;
	struct intern names;
	struct map subject_places, context_places, stack_places, frame_places, launches;
	struct store by_launch; /* of struct launch_weight */
};

/* Takes any result. A launch comes before its stacks, and says whose they are. */
void profile_add(struct profile *profile, const struct record *record);

/* NULL unless the label is a function's. */
const struct code_function *label_function(const struct profile *profile, uint32_t label);

/* A phrase. A function with aliases is "NAME or OTHER". A phase has no name here. */
const char *label_name(const struct profile *profile, uint32_t label);

void profile_free(struct profile *profile);

/* view.c: some of the stacks, with two weights each. Only a comparison has an old side. */

enum {
	SIDE_NEW,
	SIDE_OLD,
};

/* Which of a subject's stacks. */
struct view_choice {
	uint32_t scene; /* a label; LABEL_NONE for any */
	bool hangs;     /* only those inside a hang */
};
#define VIEW_WHOLE ((struct view_choice){ LABEL_NONE, false })

struct view_stack {
	const struct profile_stack *stack;
	uint32_t part, thread; /* labels. A part is a phase, or else a process */
	bool blocked;
	double weights[2];
};

/*
 * Only the main thread has blocked time, and only in a launch or a hang, since a thread with
 * nothing to do is blocked all the time.
 */
struct view {
	const struct profile *profile;
	const char *framework;
	struct view_stack *stacks; /* the caller frees it */
	size_t count;
	double totals[2];
	bool timed; /* weights are ms; else samples */
};

/* Weights are means for one launch, where the subject has launches. */
struct view view_of_subject(const struct profile *profile, const struct subject *subject,
                            struct view_choice choice);

/* Both sides of a comparison. `sides` gets their numbers of launches and samples. */
struct view view_of_comparison(const struct profile *profile, const json_t *comparison,
                               struct subject sides[2]);

/* As label_name, and of a phase too. */
const char *view_name(const struct view *view, uint32_t label);

struct call_node {
	uint32_t parent, label;
	double totals[2]; /* with all that it calls */
};

/* Node 0 is the root. Below it stand parts, threads, frames, and last LABEL_BLOCKED. */
struct call_tree {
	struct call_node *nodes; /* a parent before its children; the caller frees it */
	size_t count;
	double least; /* a call with no more than this share counts in its caller; 0 if none did */
};

/* The heaviest calls, about `max_nodes` at most. `without_system` keeps the app's frames alone. */
struct call_tree view_tree(const struct view *view, bool without_system, size_t max_nodes);

/* What one function is charged with, or one library for stacks that are all the system's. */
struct function_cost {
	uint32_t part, thread, label; /* the first two are LABEL_NONE unless `by_part` */
	double self, blocked;
	double total;        /* running, in it or in what it calls; a recursion counts once */
	uint32_t line;       /* its heaviest, or 0 */
	uint32_t beneath;    /* the library that has most of `self` and `blocked`, or LABEL_NONE */
	double in_library;   /* how much that is */
	size_t last_counted; /* one more than the last stack that was added to `total` */
};

/* By part, and the most `self` and `blocked` first. The caller frees the array. */
struct function_cost *view_costs(const struct view *view, bool by_part, size_t *count);

#endif
