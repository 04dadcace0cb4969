/* Whose process the followed app is, and when by the host's clock a result happened. */
#include <math.h>

#include "common/ndjson/field.h"
#include "extras/kdt-frames/frames.h"

#define OFFSET_SECONDS 8 /* of the host's, over which the promptest block is looked for */

/* The trace so far came before any later record's time. Its blocks come late, but some less. */
static void note_host_time(struct playback *playback)
{
	const struct capture *capture = playback->capture;
	bool is_new = capture->has_host_mono && capture->host_mono > playback->last_mono;
	playback->last_mono = capture->host_mono;
	if (!is_new || playback->queued_ticks == playback->dated_ticks)
		return;
	double offset = capture->host_mono - playback_ms(playback, playback->queued_ticks) / 1000;
	if (!playback->dated_ticks ||
	    capture->host_mono - playback->offset_since > OFFSET_SECONDS) {
		playback->offsets[1] = playback->dated_ticks ? playback->offsets[0] : offset;
		playback->offsets[0] = offset;
		playback->offset_since = capture->host_mono;
	}
	playback->offsets[0] = fmin(playback->offsets[0], offset);
	playback->dated_ticks = playback->queued_ticks;
}

void playback_note(struct playback *playback, const struct record *record)
{
	uint64_t second = timebase_ticks(playback->capture->timebase, 1);
	playback->second = second ? second : 1;
	note_host_time(playback);
	if (record->type != RECORD_TARGET)
		return;
	struct followed_app *apps = playback->targets;
	const char *executable = field_text(record->json, "process");
	json_decref(apps[KEPT_TARGETS - 1].record);
	memmove(apps + 1, apps, (KEPT_TARGETS - 1) * sizeof *apps);
	*apps = (struct followed_app){ json_incref(record->json), executable, NO_PID };
	field_pid(record->json, "pid", &apps->pid);
}

/* By the host's monotonic clock. With no offset yet, that clock's latest reading. */
static double host_mono_at(const struct playback *self, uint64_t ticks)
{
	double mono = playback_ms(self, ticks) / 1000 + fmin(self->offsets[0], self->offsets[1]);
	return !self->capture->has_host_mono ? NAN
	       : self->dated_ticks           ? round(1e3 * fmax(0, mono)) / 1e3
	                                     : self->capture->host_mono;
}

void playback_emit(struct playback *playback, uint64_t ticks, uint64_t began, json_t *stolen)
{
	const struct capture *capture = playback->capture;
	double mono = host_mono_at(playback, began),
	       date = capture->has_host_time ? capture->host_time : NAN;
	date -= isnan(mono) ? 0 : capture->host_mono - mono;
	json_t *scene = scene_history_at(&playback->scenes, began, NULL);
	json_object_set_new(stolen, "ticks", record_u64(ticks));
	json_object_set_new(stolen, "traceSeconds",
	                    json_real(timebase_seconds(capture->timebase, ticks)));
	json_object_set_new(stolen, "hostTime", record_real(round(1e6 * date) / 1e6));
	json_object_set_new(stolen, "hostMono", record_real(mono));
	json_object_set_new(stolen, "experimental", json_true());
	if (field_is(stolen, "type", record_name(RECORD_METRIC))) {
		json_object_set_new(stolen, "timedAtStart", json_true());
		metric_emit_in(playback->capture, scene, stolen);
		return;
	}
	if (scene)
		json_object_update(stolen, scene);
	record_emit(capture_stamp(playback->capture, stolen));
}

/* Apps may share the name of their executable, so a name alone counts only until a pid could. */
const json_t *playback_target(const struct playback *playback, int32_t pid, const char *name,
                              bool is_new)
{
	const json_t *by_name = NULL;
	for (size_t i = 0; i < KEPT_TARGETS && playback->targets[i].record; i++) {
		const struct followed_app *app = &playback->targets[i];
		bool comparable = app->executable && *app->executable && *name;
		bool named = comparable && text_is_process(name, strlen(name), app->executable);
		if (pid != NO_PID && pid == app->pid && (named || !comparable))
			return app->record;
		if (named && i == 0 && app->pid == NO_PID)
			by_name = app->record;
	}
	return is_new ? by_name : NULL;
}
