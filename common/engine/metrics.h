/*
 * The metric records of the input. They wait in a store, so that every statistic is exact, memory
 * stays level, and neither repeats nor the order of the lines matter. recording.h reads them back.
 */
#ifndef KDT_ENGINE_METRICS_H
#define KDT_ENGINE_METRICS_H

#include "common/base/list.h"
#include "common/engine/fingerprint.h"
#include "common/engine/store.h"
#include "common/schema/record.h"
#include "common/schema/verdict.h"

/* What the statistics need of one record. An unknown figure is NaN, and an unknown number 0. */
struct measurement {
	double time; /* the end of its window, in seconds since the capture began */
	double value;
	uint64_t fingerprint;
	float seconds; /* its window; once it is loaded, the time that it covers */
	float weight;  /* in a mean: the time of which its value is a share */
	uint32_t pid;
	uint32_t pass;       /* its sceneNumber; once it is loaded, the index of its pass */
	uint16_t scene;      /* in `scenes` below */
	bool observed : 1;   /* it has a value, or says that the screen was still */
	bool on_trace : 1;   /* its time is from the device's boot, until it is loaded */
	bool after_skip : 1; /* it may hold the bytes of skipped slots, so only a sum counts it */
	bool app_absent : 1, app_background : 1; /* the followed app was, in its window */
	bool host_window : 1;                    /* its window was timed by the host */
};

/* One metric in one scope and app, whatever the capture. */
struct metric_track {
	const char *metric, *scope, *app, *unit; /* all but the first may be NULL */
	const struct metric_info *info;
	const struct source_info *source; /* always one with a period */
	uint32_t index;
	bool experimental;
};

/* What the records of one capture say of it. A figure that is unknown is NaN. */
struct metric_capture {
	uint64_t fingerprint; /* of its captureId, device and labels */
	uint64_t id, setup;   /* those of its captureId alone, and of its phone and labels */
	uint64_t stamp_offset, last_block; /* in the store; the second plus one */
	uint32_t stamp_size, index;
	uint32_t app, version, preset; /* in `texts`; 0 unless its records name just one */
	bool many_apps, many_versions, many_presets;

	double seconds;              /* how long it went on */
	double host_time, began;     /* the hostTime of its first metric, and of its hostMono 0 */
	double trace_from, trace_to; /* on the trace's clock, for metrics with no hostMono */
	enum verdict_reason cut;     /* why it has not finished, if so */
	bool baseline, has_metric, has_reading;
	bool has_samples; /* of a gauge */

	uint32_t launches, failed, exited; /* all; those that failed; and of those, by exiting */
	bool cold;                         /* they were */

	/* Of the followed app: all exits, those in `life` records, and those of known cause. */
	uint32_t exits, exits_seen, deaths, clean_exits;
	const char *death;            /* how it died, as the end of a sentence */
	bool app_ran, app_was_absent; /* in some reading */

	bool breaks_off; /* the tap lost the phone, and was to go on in another capture */
	/* Set by metrics_join. The first of such captures has their sum as `whole`. */
	bool is_sequel, is_whole;
	struct metric_capture *whole, *sequel;
};

/* In the store, measurements of one track and capture follow this. */
struct stored_block {
	uint64_t previous; /* the offset of the capture's block before, plus one */
	uint32_t track, count;
};

/* { 0 } has none. */
struct metrics {
	LIST(struct metric_track *) tracks;
	LIST(struct metric_capture *) captures;
	struct map track_index, capture_index;
	struct map exits;              /* a set: each capture and pid whose exit has been counted */
	struct metric_capture *latest; /* until an `end` comes */
	struct intern scenes, texts;
	LIST(struct held_measurement) held; /* not yet in the store */
	struct store store;
	struct buf line, scratch, reason;
};

/* One record as it was read, for a view that cannot wait. Valid until the next is read. */
struct metric_line {
	struct metric_capture *capture;
	const struct metric_track *track;
	struct measurement measurement;
	enum quality quality;
	const char *reason, *scene;               /* or NULL */
	double host_time, closed_time, raw_delta; /* or NaN */
	uint32_t skipped_slots;
};

/*
 * In these three, `open` is the `capture` record in force, or NULL. It stands in for the stamp of
 * a record that has none. The captures of a baseline are kept apart from the others.
 */
struct metric_capture *metrics_capture(struct metrics *metrics, const json_t *record,
                                       const json_t *open, bool baseline);

/* Reads a `metric` from its text. Returns why it cannot be used, or NULL. `line` may be NULL. */
const char *metrics_add(struct metrics *metrics, const struct record *record, const json_t *open,
                        bool baseline, struct metric_line *line);

/* Takes any other record, and notes what it says of its capture. */
void metrics_note(struct metrics *metrics, const struct record *record, const json_t *open,
                  bool baseline);

/* Notes what a launch says of the capture, whose metrics may have no app and no version. */
void metrics_note_launch(struct metrics *metrics, struct metric_capture *capture,
                         const json_t *launch);

/* The followed app has exited at least so often. */
void metrics_note_exits(struct metric_capture *capture, double exits);

/* An exit that ended a launch counts as a failed run. */
static inline bool metrics_has_unknown_exit(const struct metric_capture *capture)
{
	return capture->exits > capture->deaths + capture->clean_exits + capture->exited;
}

/* For the end of input: joins each capture that broke off to the one in which the tap went on. */
void metrics_join(struct metrics *metrics);

/* Moves what is held to the store. */
void metrics_flush(struct metrics *metrics);

void metrics_free(struct metrics *metrics);

#endif
