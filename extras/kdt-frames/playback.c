#include "extras/kdt-frames/playback.h"

#include <math.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kdebug/loss.h"
#include "common/ndjson/field.h"
#include "common/schema/metric.h"

#define WAIT_SECONDS 1     /* for an unmarked gap, which shows only some records after its end */
#define PID_MS 5000        /* for the tap to name the process of an exec as the app's */
#define SILENCE_MS 84      /* a shorter hole can make no frame a jank */
#define CLOCK_SECONDS 0.05 /* of the events that only show that time goes on, one in so long */
#define OFFSET_SECONDS 8   /* of the host's, over which the promptest block is looked for */

/* What has come of the trace happened before any later record's time. Blocks come late, some less.
 */
void playback_note_host_time(struct playback *playback)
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
	json_object_update_new(
		stolen, json_pack("{so sf so? so? sb}", "ticks", record_u64(ticks), "traceSeconds",
	                          timebase_seconds(playback->capture->timebase, ticks), "hostTime",
	                          json_real(round(1e6 * date) / 1e6), "hostMono", json_real(mono),
	                          "experimental", true));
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
	for (size_t i = 0; i < KEPT_TARGETS && playback->targets[i]; i++) {
		const json_t *target = playback->targets[i];
		const char *executable = field_text(target, "process");
		bool comparable = executable && *executable && *name;
		bool named = comparable && text_is_process(name, strlen(name), executable);
		int32_t followed = NO_PID;
		field_pid(target, "pid", &followed);
		if (pid != NO_PID && pid == followed && (named || !comparable))
			return target;
		if (named && i == 0 && followed == NO_PID)
			by_name = target;
	}
	return is_new ? by_name : NULL;
}

bool playback_awaits_pid(const struct playback *playback)
{
	return playback_ms(playback, playback->queued_ticks - playback->now.event.ticks) < PID_MS;
}

/* Whether it starts a process with the app's name, of which the tap may yet tell. */
static bool is_unclaimed(const struct playback *self, const struct queued_event *next)
{
	char name[EVENT_NAME_CAPACITY];
	if (next->event.id != ID_STRING_EXEC || self->targets[0] == NULL)
		return false;
	const char *executable = field_text(self->targets[0], "process");
	event_name(&next->event, name);
	return executable && text_is_process(name, strlen(name), executable) &&
	       !playback_target(self, next->pid, name, false) &&
	       playback_ms(self, self->queued_ticks - next->event.ticks) < PID_MS;
}

static void release(struct playback *self, bool all)
{
	uint64_t wait = timebase_ticks(self->capture->timebase, WAIT_SECONDS);
	for (const struct queued_event *next; (next = spool_front(&self->waiting)) != NULL;
	     spool_pop(&self->waiting)) {
		bool may_be_lost = (self->has_switches || next->follows_silence) &&
		                   self->queued_ticks - next->event.ticks < wait;
		if (!all && (may_be_lost || is_unclaimed(self, next)))
			break;
		self->previous_ticks =
			self->now.event.ticks ? self->now.event.ticks : next->event.ticks;
		self->now = *next;
		self->step(self->context);
	}
}

static void stop(struct playback *self)
{
	release(self, true);
	self->stop(self->context);
	scene_history_begin(&self->scenes, 0, scene_history_at(&self->scenes, UINT64_MAX, NULL));
	self->dated_ticks = 0;
	self->now = (struct queued_event){ 0 };
	self->holes = (struct holes){ 0 };
}

static bool is_wanted(const struct playback *self, const struct event *event)
{
	uint32_t subclass = id_subclass(event->id);
	switch (event->id) {
	case ID_TASK_SUSPEND:
	case ID_TASK_SUSPEND_OLD:
	case ID_TASK_RESUME:
	case ID_TASK_RESUME_OLD:
	case ID_PROCESS_EXIT | FUNC_START:
	case ID_STRING_EXEC:
	case ID_THREAD_TERMINATE:
	case ID_THREAD_TERMINATE_PID:
	case ID_RETROGRADE_EVENTS:
	case ID_PAST_EVENTS:
		return true;
	default:
		return subclass == SUBCLASS_DISPLAY || subclass == SUBCLASS_RUN_LOOP ||
		       subclass == SUBCLASS_COMMIT || subclass == SUBCLASS_ROLE ||
		       subclass == SUBCLASS_SIGNPOST ||
		       (event->tid && event->ticks > self->queued_ticks &&
		        playback_ms(self, event->ticks - self->queued_ticks) >=
		                CLOCK_SECONDS * 1000);
	}
}

static bool has_timebase(struct playback *self, const struct event *event)
{
	uint32_t subclass = id_subclass(event->id);
	if (self->capture->timebase.numer)
		return true;
	if (!self->told_no_timebase &&
	    (subclass == SUBCLASS_DISPLAY || subclass == SUBCLASS_RUN_LOOP)) {
		self->told_no_timebase = true;
		complain(STATUS_DONE, "no frames or hangs without a clock; give --timebase");
	}
	return false;
}

static bool lies_in_silence(const struct playback *self, uint64_t ticks)
{
	for (size_t i = 0; i < KEPT_SILENCES; i++)
		if (ticks > self->silences[i].from && ticks < self->silences[i].to)
			return true;
	return false;
}

void playback_event(struct playback *playback, const struct event *event, const struct owner *owner)
{
	struct timebase timebase = playback->capture->timebase;
	bool timed = has_timebase(playback, event), wanted = timed && is_wanted(playback, event);
	if (wanted && event->ticks < playback->queued_ticks) {
		/* Only a record that came late, and not one that repeats, takes anything back. */
		if (!playback->has_switches && !lies_in_silence(playback, event->ticks))
			release(playback, true);
		if (order_step_back(&playback->loss, timebase, playback->queued_ticks,
		                    event->ticks))
			return;
		stop(playback); /* time that goes far back is another recording's */
		playback->queued_ticks = event->ticks;
	}
	loss_event(&playback->loss, event);
	playback->has_samples |= id_subclass(event->id) == SUBCLASS_SAMPLE_STACK;
	if (timed && (wanted || event->tid))
		holes_event(&playback->holes, event, timebase, &playback->loss);
	if (!wanted)
		return;
	if (playback->was_restarted && playback->queued_ticks)
		loss_add(&playback->loss,
		         (struct gap){ { playback->queued_ticks, event->ticks }, GAP_UNMARKED });
	struct queued_event *queued = spool_push(&playback->waiting, sizeof *queued);
	*queued = (struct queued_event){
		.event = *event,
		.pid = owner ? owner->pid : NO_PID,
		.follows_damage = playback->met_damage,
		.is_listed_in_front = presence_is_in_front(&playback->capture->presence),
		.follows_silence =
			playback->queued_ticks &&
			playback_ms(playback, event->ticks - playback->queued_ticks) > SILENCE_MS,
	};
	if (queued->follows_silence)
		playback->silences[playback->silence_count++ % KEPT_SILENCES] =
			(struct interval){ playback->queued_ticks, event->ticks };
	playback->met_damage = playback->was_restarted = false;
	if (owner && owner->name && owner->name_size < sizeof queued->process)
		memcpy(queued->process, owner->name, owner->name_size);
	playback->queued_ticks = event->ticks;
	release(playback, false);
}

static void add_target(struct playback *self, json_t *target)
{
	json_decref(self->targets[KEPT_TARGETS - 1]);
	memmove(self->targets + 1, self->targets, (KEPT_TARGETS - 1) * sizeof(json_t *));
	self->targets[0] = json_incref(target);
}

void playback_record(struct playback *playback, const struct record *record)
{
	playback->met_damage |= record_is_damage(record);
	playback->has_switches |= record->type == RECORD_CONTINUITY;
	playback->was_restarted |= record->type == RECORD_SOURCE &&
	                           record->source == SOURCE_KDEBUG &&
	                           field_is(record->json, "state", "stalled");
	if (record->type == RECORD_TARGET)
		add_target(playback, record->json);
	scene_history_note(&playback->scenes, playback->capture, record, playback->queued_ticks);
	loss_record(&playback->loss, record);
}

void playback_finish(struct playback *playback)
{
	stop(playback);
	scene_history_begin(&playback->scenes, 0, NULL);
	spool_free(&playback->waiting);
	loss_clear(&playback->loss);
	for (size_t i = 0; i < KEPT_TARGETS; i++)
		json_decref(playback->targets[i]);
	*playback = (struct playback){ .capture = playback->capture,
		                       .context = playback->context,
		                       .step = playback->step,
		                       .stop = playback->stop,
		                       .told_no_timebase = playback->told_no_timebase };
}
