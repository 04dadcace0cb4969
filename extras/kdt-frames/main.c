/* kdt-frames: frame times, jank and hangs, from a trace of a running app. */
#include <unistd.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/ndjson/field.h"
#include "common/schema/metric.h"
#include "extras/kdt-frames/display.h"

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

struct frames_program {
	struct filter filter;
	struct playback playback;
	struct run_loops loops;
	struct display display;
};

static void step(void *context)
{
	struct frames_program *self = context;
	display_step(&self->display, loops_step(&self->loops));
}

static void stop(void *context)
{
	struct frames_program *self = context;
	display_finish(&self->display);
	loops_finish(&self->loops);
}

static void on_event(void *context, const struct event_line *line, struct owner *owner)
{
	playback_event(&((struct frames_program *)context)->playback, &line->event, owner);
}

static void on_record(void *context, const struct record *record)
{
	playback_record(&((struct frames_program *)context)->playback, record);
}

static void on_any(void *context, const struct record *record)
{
	(void)record;
	playback_note_host_time(&((struct frames_program *)context)->playback);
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
	playback_finish(&self->playback);
	metric_finish(&self->filter.capture);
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
		.playback = { .capture = &self.filter.capture,
		              .context = &self,
		              .step = step,
		              .stop = stop },
		.loops = { .playback = &self.playback, .hangs.playback = &self.playback },
		.display = { .playback = &self.playback,
		             .loops = &self.loops,
		             .seconds = { .playback = &self.playback } },
	};
	for (int key; (key = filter_option(&self.filter, &cli, argc, argv)) != -1;) {
		self.display.each |= key == KEY_EACH;
		self.display.is_game |= key == KEY_GAME;
	}
	filter_run(&self.filter, argc - optind, argv + optind);
	return out_finish();
}
