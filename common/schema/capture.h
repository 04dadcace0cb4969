/* What the records so far say about the capture that they belong to. */
#ifndef KDT_CAPTURE_H
#define KDT_CAPTURE_H

#include <stdbool.h>
#include <stdint.h>

#include "common/schema/record.h"

/* Nanoseconds are ticks * numer / denom. Both are 0 while it is unknown. */
struct timebase {
	uint32_t numer, denom;
};

enum {
	PRESENCE_CHANGES = 32, /* remembered, for metrics that are written late */
	PRESENCE_KILLS = 64,
};

/* When the app that a capture follows ran, was in front and exited: from `target` and proclist. */
struct presence {
	json_t *target; /* the latest */
	bool has_lists; /* so whether it is in front is known */
	struct presence_change {
		double mono;
		const struct app_state *state;
	} changes[PRESENCE_CHANGES];
	size_t change_count;
	int32_t kills[PRESENCE_KILLS]; /* the latest pids that the tap has ended */
	size_t kill_count;
	uint64_t exits, exits_told; /* the tap's kills aside */
};

/* { 0 } is a stream that has shown nothing yet. */
struct capture {
	json_t *record; /* the `capture` record, or NULL */
	struct timebase timebase;
	bool timebase_fixed;  /* given by the user, who overrules the input */
	bool stamps_presence; /* set by a filter whose metrics are judged by the app's state */
	struct presence presence;
	json_t *targets; /* the executables of its apps, as keys; NULL if it has none */
	bool ended;
	bool reconnects; /* it ended so, and the tap goes on in another capture */
	bool has_host_time, has_host_mono;
	double host_time; /* of the latest record that had one, results aside */
	double host_mono; /* the highest so far: the clock of every timer */
	json_t *scene;    /* the fields that name the scene in force; NULL if none is known */
	json_t *mark;     /* the latest */
	uint64_t marks;
	bool has_signposts; /* marks have come from the trace, so a gap may hide one */
	bool has_metric;    /* and its host_mono, for metric_finish */
	double metric_mono;
};

/* Takes in any record. A `capture` record resets everything but a fixed timebase. */
void capture_note(struct capture *capture, const struct record *record);

/* The scene of a record that has just come, borrowed; NULL if none is known. */
json_t *capture_scene(const struct capture *capture, const json_t *record);

/* The major version of the phone's iOS; 0 if it is not known. */
long capture_ios_major(const struct capture *capture);

/* Whether the capture has apps, and a process of this name is none of them. */
bool capture_is_bystander(const struct capture *capture, const char *process);

/* Adds captureId, device and labels to a result, and `bystander` to a launch. Returns it. */
json_t *capture_stamp(const struct capture *capture, json_t *result);

/* Whether the tap ended that process. In a capture with no `asked` it may have ended any. */
bool presence_killed(const struct presence *presence, const json_t *capture, int32_t pid);

/* By the latest list of processes. */
bool presence_is_in_front(const struct presence *presence);

/* Adds `follows` and `appExits` to a result, and `appState` to a metric. Nothing with no app. */
void presence_stamp(struct presence *presence, json_t *result);

/* Takes the argument of --timebase. False unless it is N/D. */
bool capture_fix_timebase(struct capture *capture, const char *argument);

void capture_free(struct capture *capture);

/* NaN if the timebase is unknown. */
static inline double timebase_seconds(struct timebase timebase, uint64_t ticks)
{
	return (double)ticks * timebase.numer / timebase.denom / 1e9;
}

/* A time limit in ticks; with no timebase, a limit that is never reached. */
static inline uint64_t timebase_ticks(struct timebase timebase, double seconds)
{
	double ticks = timebase.numer ? seconds * 1e9 * timebase.denom / timebase.numer : 0x1p64;
	return ticks < 0x1p64 ? (uint64_t)ticks : UINT64_MAX;
}

#endif
