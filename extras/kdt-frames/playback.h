/*
 * The trace as the rest of this program sees it: the events that matter, in order, each only once
 * the losses before it are known. It also knows the followed app, and writes the results.
 */
#ifndef KDT_FRAMES_PLAYBACK_H
#define KDT_FRAMES_PLAYBACK_H

#include "common/base/spool.h"
#include "common/kdebug/scenes.h"
#include "common/kdebug/threads.h"
#include "common/schema/capture.h"
#include "extras/kdt-frames/holes.h"

enum {
	KEPT_TARGETS = 8,
	KEPT_SILENCES = 16,
};

struct queued_event {
	struct event event;
	int32_t pid;                       /* or NO_PID */
	char process[EVENT_NAME_CAPACITY]; /* empty if unknown */
	bool follows_damage;  /* its `gap` comes only with a thread's event, which a swap is not */
	bool follows_silence; /* so it waits for records that are out of order */
	bool is_listed_in_front; /* the followed app was, by the latest list of processes */
};

/* All but the first four members start as 0. */
struct playback {
	struct capture *capture;
	void *context;
	void (*step)(void *context); /* `now` has changed */
	void (*stop)(void *context); /* nothing is to be measured across this place */

	struct queued_event now;
	uint64_t previous_ticks; /* of the event before it */
	struct loss loss;
	bool has_samples;

	struct holes holes;
	struct spool waiting;
	uint64_t queued_ticks;
	struct interval silences[KEPT_SILENCES]; /* a ring */
	size_t silence_count;
	bool has_switches, met_damage, was_restarted, told_no_timebase;
	uint64_t dated_ticks; /* the latest that a host's time has followed; 0 if none */
	double offsets[2]; /* the least of the host's time less the trace's: now, and just before */
	double offset_since, last_mono;
	struct scene_history scenes;
	json_t *targets[KEPT_TARGETS]; /* the newest first; NULL after the last */
	bool app_draws; /* the followed app has committed, and has not left the screen since */
};

void playback_event(struct playback *playback, const struct event *event,
                    const struct owner *owner);
void playback_record(struct playback *playback, const struct record *record);

/* Call it after each record that is no event. */
void playback_note_host_time(struct playback *playback);

/* Plays what is left, stops, and forgets the capture. */
void playback_finish(struct playback *playback);

static inline double playback_ms(const struct playback *playback, uint64_t ticks)
{
	struct timebase timebase = playback->capture->timebase;
	return (double)ticks * timebase.numer / (timebase.denom * 1e6);
}

/*
 * The `target` record of the followed app whose process that is; NULL if it is another's. `name` is
 * empty if unknown. With `is_new`, the tap may not know its pid yet.
 */
const json_t *playback_target(const struct playback *playback, int32_t pid, const char *name,
                              bool is_new);

/* Whether the trace goes on for too short a time after `now` for the tap to learn a new pid. */
bool playback_awaits_pid(const struct playback *playback);

/* Adds `ticks`, and the scene and the host's times of `began`. Then writes and releases it. */
void playback_emit(struct playback *playback, uint64_t ticks, uint64_t began, json_t *stolen);

#endif
