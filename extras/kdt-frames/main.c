/* kdt-frames: frame times, jank and hangs, from a trace of a running app. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/kdebug/order.h"
#include "common/schema/metric.h"
#include "extras/kdt-frames/display.h"

/* An unmarked gap shows only some records after its end, so events wait this long for one. */
#define LAG_SECONDS 1
/* Other events only show that time goes on, and one in this many seconds is enough for that. */
#define CLOCK_SECONDS 0.05

enum {
	KEY_EACH = CLI_LONG,
	KEY_GAME,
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

struct program {
	struct filter filter;
	struct stream stream;
	struct loops loops;
	struct display display;
	struct spool waiting;
	uint64_t lag_ticks, clock_ticks, queued_ticks;
	bool met_damage, told_no_timebase;
};

static void finish_parts(struct program *self)
{
	display_finish(&self->display);
	loops_finish(&self->loops);
	stream_forget(&self->stream);
}

static void act(struct program *self, const struct moment *moment)
{
	/* Time that goes far back belongs to another recording: nothing is measured across it. */
	if (moment->event.ticks < self->stream.now.event.ticks)
		finish_parts(self);
	stream_advance(&self->stream, moment);
	if (moment->follows_damage)
		display_doubt(&self->display, METRIC_GAP);
	if (loops_step(&self->loops))
		display_doubt(&self->display, METRIC_NOT_IN_FRONT);
	display_step(&self->display);
}

static void release(struct program *self, uint64_t lag_ticks)
{
	for (const struct moment *moment; (moment = spool_front(&self->waiting)) != NULL;
	     spool_pop(&self->waiting)) {
		if (self->queued_ticks - moment->event.ticks < lag_ticks)
			break;
		act(self, moment);
	}
}

static bool is_wanted(const struct program *self, const struct event *event)
{
	uint32_t subclass = id_subclass(event->id);
	switch (event->id) {
	case ID_TASK_SUSPEND:
	case ID_TASK_SUSPEND_OLD:
	case ID_TASK_RESUME:
	case ID_TASK_RESUME_OLD:
	case ID_PROCESS_EXIT | FUNC_START:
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
		        event->ticks - self->queued_ticks >= self->clock_ticks);
	}
}

static bool has_timebase(struct program *self, const struct event *event)
{
	uint32_t subclass = id_subclass(event->id);
	if (self->filter.capture.timebase.numer)
		return true;
	if (!self->told_no_timebase &&
	    (subclass == SUBCLASS_DISPLAY || subclass == SUBCLASS_RUN_LOOP)) {
		self->told_no_timebase = true;
		complain(STATUS_DONE, "no frames or hangs without a clock; give --timebase");
	}
	return false;
}

static void on_event(void *context, const struct event_line *line, struct owner *owner)
{
	struct program *self = context;
	const struct capture *capture = &self->filter.capture;
	bool wanted = is_wanted(self, &line->event) && has_timebase(self, &line->event);
	if (wanted && line->event.ticks < self->queued_ticks &&
	    order_step_back(&self->stream.loss, capture->timebase, self->queued_ticks,
	                    line->event.ticks))
		return;
	loss_event(&self->stream.loss, &line->event);
	if (!wanted)
		return;
	struct moment *moment = spool_push(&self->waiting, sizeof *moment);
	*moment = (struct moment){
		.event = line->event,
		.pid = owner ? owner->pid : NO_PID,
		.host_time = capture->has_host_time ? capture->host_time : NAN,
		.host_mono = capture->has_host_mono ? capture->host_mono : NAN,
		.scene = json_incref(capture->scene),
		.follows_damage = self->met_damage,
	};
	self->met_damage = false;
	if (owner && owner->name && owner->name_size < sizeof moment->process)
		memcpy(moment->process, owner->name, owner->name_size);
	self->queued_ticks = line->event.ticks;
	self->clock_ticks = timebase_ticks(capture->timebase, CLOCK_SECONDS);
	release(self, self->lag_ticks);
}

static void on_record(void *context, const struct record *record)
{
	struct program *self = context;
	self->met_damage |= record_is_damage(record);
	loss_record(&self->stream.loss, record);
}

static void on_continuity(void *context, const struct record *record)
{
	struct program *self = context;
	(void)record;
	self->lag_ticks = timebase_ticks(self->filter.capture.timebase, LAG_SECONDS);
}

static void finish_capture(void *context)
{
	struct program *self = context;
	release(self, 0);
	spool_free(&self->waiting);
	finish_parts(self);
	metric_finish(&self->filter.capture);
	loss_clear(&self->stream.loss);
	self->lag_ticks = self->clock_ticks = self->queued_ticks = 0;
}

int main(int argc, char *argv[])
{
	struct program self = {
		.filter = { .context = &self,
		            .capture.stamps_presence = true,
		            .event = on_event,
		            .on = { [RECORD_GAP] = on_record,
		                    [RECORD_DROP] = on_record,
		                    [RECORD_REJECTED] = on_record,
		                    [RECORD_CONTINUITY] = on_continuity },
		            .finish = finish_capture,
		            .attributes = true },
		.stream = { .capture = &self.filter.capture },
		.loops = { .stream = &self.stream },
		.display = { .stream = &self.stream,
		             .loops = &self.loops,
		             .seconds = { .stream = &self.stream } },
	};
	for (int key; (key = filter_option(&self.filter, &cli, argc, argv)) != -1;) {
		self.display.each |= key == KEY_EACH;
		self.display.is_game |= key == KEY_GAME;
	}
	filter_run(&self.filter, argc - optind, argv + optind);
	return out_finish();
}
