/* The metrics of one capture, read back from the store one track at a time. */
#ifndef KDT_ENGINE_RECORDING_H
#define KDT_ENGINE_RECORDING_H

#include "common/engine/metrics.h"
#include "common/engine/statistics.h"

/* One stretch in one scene. Scene 0 is none: before the first mark, or unknown. */
struct scene_pass {
	double first, last;   /* the times of its readings */
	double from, seconds; /* when it may have begun, and how long it may have lasted */
	uint32_t number;
	uint16_t scene;
};

struct recording {
	const struct metrics *metrics;
	const struct metric_capture *capture;
	json_t *stamp; /* its captureId, device and labels */
	LIST(const struct metric_track *) tracks;
	LIST(struct scene_pass) passes; /* in order of time */
	struct map numbered;            /* a scene and its sceneNumber, to the index of its pass */
	LIST(struct recording_block) blocks;

	/* Set it to leave out the time in which the followed app was gone, or off the screen. */
	bool app_time_only;

	/* Of the track that is loaded, by scene, then pass, then time. */
	const struct metric_track *track; /* NULL for one that the capture lacks */
	struct measurement *measurements;
	size_t count, repeats;
	double due;          /* when one more reading should have come; NaN if they have no times */
	double lost_seconds; /* uncovered, from the first record to the last that was observed */
};

/* Some of the readings of a track. A figure that is unknown is NaN. */
struct metric_window {
	struct description description;
	size_t summed; /* the values in its sum: those after skipped slots too */
	double seconds;
	double covered;        /* a share of those; of the records, where they have no time */
	double lost_seconds;   /* while the track had begun and not yet ended, at most */
	double silent_seconds; /* after another reading was due, and none ever came */
	double away_seconds;   /* left out by app_time_only, and neither covered nor lost */
	bool was_background;   /* in some of those the app ran */
	double full_sum;       /* the sum, had every second been measured like these */
	uint32_t pid;          /* 0 unless all have the same */
};

void recording_open(struct recording *recording, struct metrics *metrics,
                    const struct metric_capture *capture);
void recording_close(struct recording *recording);

/* Repeated records count once. `track` may be NULL, for one that the capture lacks. */
void recording_load(struct recording *recording, const struct metric_track *track);

/* These three are of the loaded track. A pass is an index of `passes`. */
struct metric_window recording_whole(const struct recording *recording);
struct metric_window recording_scene(const struct recording *recording, uint16_t scene);
struct metric_window recording_pass(const struct recording *recording, uint32_t index);

/* Of all its passes. */
double recording_scene_seconds(const struct recording *recording, uint16_t scene);

/* The index of the first loaded reading of any later scene. */
size_t recording_scene_end(const struct recording *recording, uint16_t scene);

/* A new `series` record of the loaded track. */
json_t *recording_series(const struct recording *recording, uint16_t scene);

/* The name of a metric, less the prefix that asks for the device's. */
const char *name_without_scope(const char *name);

/* A new string: the name that means this track. */
json_t *recording_name(const struct recording *recording, const struct metric_track *track);

/* The app's track of that name, or else one that belongs to no app, or NULL. `app` may be NULL. */
const struct metric_track *recording_track(const struct recording *recording, const char *name,
                                           const char *app);

/* A new array of the apps that the capture is about; [null] if it names none. */
json_t *recording_apps(const struct recording *recording);

#endif
