/* kdt-frames: frame times, jank and hangs, from a trace of a running app. */
#include <unistd.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/ndjson/field.h"
#include "extras/kdt-frames/frames.h"

#define SILENCE_MS 84 /* a shorter hole can make no frame a jank */
#define CLOCK_MS 50   /* of the events that only show that time goes on, one in so long */

enum {
	KEY_EACH = CLI_LONG,
	KEY_GAME,

	KEPT_SILENCES = 16,
};

static const struct cli_option options[] = {
	FILTER_PASS_OPTION,
	FILTER_OPTIONAL_OPTION,
	{ KEY_EACH, "each", NULL, "write a record for each frame too" },
	{ KEY_GAME, "game", NULL, "the app draws all the time, so a still screen is a stall" },
	FILTER_HOLD_OPTION,
	FILTER_TIMEBASE_OPTION,
	{ 0 },
};
static const struct cli cli = {
	"kdt-frames",
	"[-p] [--each] [--game] [FILE...]",
	"Measure frame rate, jank and hangs in the trace from kdt-decode.",
	options,
};

/* What lies between the input and the playback, in one capture. { 0 } has seen nothing. */
struct event_queue {
	struct spool waiting;
	struct holes holes;
	struct interval silences[KEPT_SILENCES]; /* a ring */
	size_t silence_count;
	bool has_switches, met_damage, was_restarted;
};

struct frames_program {
	struct filter filter;
	struct event_queue queue;
	struct playback playback;
	struct run_loops loops;
	struct display display;
	bool told_no_timebase;
};

/* Whether an exec starts a process with the app's name, of which the tap may yet tell. */
static bool is_unclaimed(const struct playback *playback, const struct queued_event *next)
{
	char name[EVENT_NAME_CAPACITY];
	const char *executable = playback->targets[0].executable;
	event_name(&next->event, name);
	return executable && text_is_process(name, strlen(name), executable) &&
	       !playback_target(playback, next->pid, name, false) &&
	       playback_ms(playback, playback->queued_ticks - next->event.ticks) < PID_MS;
}

/* An unmarked gap shows only some records after its end, so it is given a second. */
HOT bool must_wait(const struct frames_program *self, const struct queued_event *next)
{
	return ((self->queue.has_switches || next->follows_silence) &&
	        self->playback.queued_ticks - next->event.ticks < self->playback.second) ||
	       (next->event.id == ID_STRING_EXEC && is_unclaimed(&self->playback, next));
}

HOT void play(struct frames_program *self, const struct queued_event *next)
{
	uint64_t previous = self->playback.now.event.ticks;
	self->playback.previous_ticks = previous ? previous : next->event.ticks;
	self->playback.now = *next;
	loops_step(&self->loops);
	display_step(&self->display);
}

static void release(struct frames_program *self, bool all)
{
	struct spool *waiting = &self->queue.waiting;
	for (const struct queued_event *next;
	     (next = spool_front(waiting)) != NULL && (all || !must_wait(self, next));
	     spool_pop(waiting))
		play(self, next);
}

/* Nothing is to be measured across this place. */
static void stop(struct frames_program *self)
{
	struct playback *playback = &self->playback;
	release(self, true);
	display_finish(&self->display);
	loops_finish(&self->loops);
	scene_history_begin(&playback->scenes, 0,
	                    scene_history_at(&playback->scenes, UINT64_MAX, NULL));
	playback->dated_ticks = 0;
	playback->now = (struct queued_event){ 0 };
	self->queue.holes = (struct holes){ 0 };
}

static bool is_wanted(const struct playback *playback, const struct event *event)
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
		       (event->tid && event->ticks > playback->queued_ticks &&
		        playback_ms(playback, event->ticks - playback->queued_ticks) >= CLOCK_MS);
	}
}

static bool lies_in_silence(const struct event_queue *queue, uint64_t ticks)
{
	for (size_t i = 0; i < KEPT_SILENCES; i++)
		if (ticks > queue->silences[i].from && ticks < queue->silences[i].to)
			return true;
	return false;
}

static void enqueue(struct frames_program *self, const struct event *event,
                    const struct owner *owner)
{
	struct event_queue *queue = &self->queue;
	struct playback *playback = &self->playback;
	struct interval since = { playback->queued_ticks, event->ticks };
	if (queue->was_restarted && since.from)
		loss_add(&playback->loss, (struct gap){ since, GAP_UNMARKED });
	struct queued_event next = {
		.event = *event,
		.pid = owner ? owner->pid : NO_PID,
		.follows_damage = queue->met_damage,
		.follows_silence =
			since.from && playback_ms(playback, since.to - since.from) > SILENCE_MS,
		.is_listed_in_front = presence_is_in_front(&playback->capture->presence),
	};
	if (owner && owner->name && owner->name_size < sizeof next.process)
		memcpy(next.process, owner->name, owner->name_size);
	if (next.follows_silence)
		queue->silences[queue->silence_count++ % KEPT_SILENCES] = since;
	queue->met_damage = queue->was_restarted = false;
	playback->queued_ticks = event->ticks;
	if (queue->waiting.count == 0 && !must_wait(self, &next)) {
		play(self, &next);
		return;
	}
	memcpy(spool_push(&queue->waiting, sizeof next), &next, sizeof next);
	release(self, false);
}

static void on_event(void *context, const struct event_line *line, struct owner *owner)
{
	struct frames_program *self = context;
	struct playback *playback = &self->playback;
	const struct event *event = &line->event;
	struct timebase timebase = self->filter.capture.timebase;
	uint32_t subclass = id_subclass(event->id);
	bool wanted = timebase.numer && is_wanted(playback, event);
	if (timebase.numer == 0 && !self->told_no_timebase &&
	    (subclass == SUBCLASS_DISPLAY || subclass == SUBCLASS_RUN_LOOP)) {
		self->told_no_timebase = true;
		complain(STATUS_DONE, "no frames or hangs without a clock; give --timebase");
	}
	if (wanted && event->ticks < playback->queued_ticks) {
		/* Only a record that came late, and not one that repeats, takes anything back. */
		if (!self->queue.has_switches && !lies_in_silence(&self->queue, event->ticks))
			release(self, true);
		if (loss_step_back(&playback->loss, timebase, playback->queued_ticks, event->ticks))
			return;
		stop(self); /* time that goes far back is another recording's */
		playback->queued_ticks = event->ticks;
	}
	loss_event(&playback->loss, event);
	playback->has_samples |= subclass == SUBCLASS_SAMPLE_STACK;
	if (wanted || (timebase.numer && event->tid))
		holes_event(&self->queue.holes, event, playback);
	if (wanted)
		enqueue(self, event, owner);
}

static void on_record(void *context, const struct record *record)
{
	struct frames_program *self = context;
	struct playback *playback = &self->playback;
	self->queue.met_damage |= record_is_damage(record);
	self->queue.has_switches |= record->type == RECORD_CONTINUITY;
	self->queue.was_restarted |= record->type == RECORD_SOURCE &&
	                             record->source == SOURCE_KDEBUG &&
	                             field_is(record->json, "state", "stalled");
	scene_history_note(&playback->scenes, playback->capture, record, playback->queued_ticks);
	loss_record(&playback->loss, record);
}

static void on_any(void *context, const struct record *record)
{
	playback_note(&((struct frames_program *)context)->playback, record);
}

/* Instruments' own hangs and hitches come from kdt-decode, and are this program's results too. */
static void on_finding(void *context, const struct record *record)
{
	struct frames_program *self = context;
	if (self->filter.passing != PASS_ALL && field_text(record->json, "measuredBy"))
		record_pass(record);
}

static void finish_capture(void *context)
{
	struct frames_program *self = context;
	struct playback *playback = &self->playback;
	stop(self);
	metric_finish(playback->capture);
	spool_free(&self->queue.waiting);
	self->queue = (struct event_queue){ 0 };
	scene_history_begin(&playback->scenes, 0, NULL);
	loss_clear(&playback->loss);
	for (size_t i = 0; i < KEPT_TARGETS; i++)
		json_decref(playback->targets[i].record);
	*playback = (struct playback){ playback->capture, .second = playback->second };
}

int main(int argc, char *argv[])
{
	static struct frames_program self = {
		.filter = { .context = &self,
		            .capture.stamps_presence = true,
		            .event = on_event,
		            .on = { [RECORD_GAP] = on_record,
		                    [RECORD_DROP] = on_record,
		                    [RECORD_REJECTED] = on_record,
		                    [RECORD_CONTINUITY] = on_record,
		                    [RECORD_SOURCE] = on_record,
		                    [RECORD_TARGET] = on_record,
		                    [RECORD_MARK] = on_record,
		                    [RECORD_HANG] = on_finding,
		                    [RECORD_HITCH] = on_finding },
		            .on_any = on_any,
		            .finish = finish_capture,
		            .attributes = true },
		.playback.capture = &self.filter.capture,
		.loops = { &self.playback, .hangs.playback = &self.playback },
		.display = { &self.playback, .loops = &self.loops },
	};
	for (int key; (key = filter_option(&self.filter, &cli, argc, argv)) != -1;) {
		self.display.each |= key == KEY_EACH;
		self.display.is_game |= key == KEY_GAME;
	}
	playback_note(&self.playback, &(struct record){ 0 }); /* for --timebase */
	filter_run(&self.filter, argc - optind, argv + optind);
	return out_finish();
}
