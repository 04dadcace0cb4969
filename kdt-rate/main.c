/* kdt-rate: turn counters into rates on the source's clock. */
#include <string.h>
#include <unistd.h>

#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "common/cli/filter.h"
#include "kdt-rate/reader.h"

enum {
	OPTION_PID = CLI_LONG,
	OPTION_EXCLUDE,
};

static const struct cli_option options[] = {
	FILTER_PASS_OPTION,
	FILTER_OPTIONAL_OPTION,
	{ OPTION_PID, "pid", "PID", "give sysmon figures for this process, not the target" },
	{ OPTION_EXCLUDE, "exclude-interface", "NAME",
	  "leave it out of the device's rates; repeatable" },
	FILTER_TIMEBASE_OPTION,
	{ 0 },
};
static const struct cli cli = {
	"kdt-rate",
	"[-p] [--pid PID] [--exclude-interface NAME]... [--timebase N/D] [FILE...]",
	"Turn the network, sysmon, battery and thermal records from kdt-decode into metrics.",
	options,
};

/* The rows of the catalog that are this program's; the trace is read for its heat too. */
#define IF_rate(text) text
#define IF_phases(text) text
#define IF_gpu(text)
#define IF_life(text)

#define ROW(symbol, name, reader, ...) IF_##reader(extern const struct rate_reader reader_##symbol;)
SOURCES(ROW)
#undef ROW

static const struct rate_reader *const readers[SOURCE_COUNT] = {
#define ENTRY(symbol) [SOURCE_##symbol] = &reader_##symbol,
#define ROW(symbol, name, reader, ...) IF_##reader(ENTRY(symbol))
	SOURCES(ROW)
#undef ROW
};

struct rate_filter {
	struct rate rate;
	void *states[COUNT_OF(readers)];
};

static void reset(struct rate_filter *self)
{
	for (size_t i = 0; i < COUNT_OF(readers); i++) {
		free(self->states[i]);
		self->states[i] = xcalloc(1, readers[i] ? readers[i]->size : sizeof(void *));
		*(struct rate **)self->states[i] = &self->rate;
	}
	targets_clear(&self->rate.targets);
	memset(self->rate.sequences, 0, sizeof self->rate.sequences);
}

static void forget_pid(void *context, uint64_t pid)
{
	for (size_t i = 0; i < COUNT_OF(readers); i++)
		if (readers[i] && readers[i]->forget)
			readers[i]->forget(((struct rate_filter *)context)->states[i], pid);
}

static enum sequence_step step_of(struct rate *rate, enum source_id source,
                                  const struct record *record)
{
	enum sequence_step step = sequence_note(&rate->sequences[source], source, record);
	if (step == SEQUENCE_START || step == SEQUENCE_STOP)
		metric_expect(rate->capture);
	if (step != SEQUENCE_REPEAT)
		return step;
	sample_reject_repeat(rate->capture, record->json);
	return SEQUENCE_OTHER;
}

static void on_record(void *context, const struct record *record)
{
	struct rate_filter *self = context;
	if (record->type == RECORD_TARGET)
		targets_note(&self->rate.targets, record->json, forget_pid, self);
	for (int timed = 1; timed >= 0; timed--)
		for (enum source_id i = 0; i < SOURCE_COUNT; i++)
			/* A reader of events has no samples to keep in order. */
			if (readers[i] && readers[i]->has_timer == timed)
				readers[i]->step(self->states[i],
				                 readers[i]->event
				                         ? SEQUENCE_OTHER
				                         : step_of(&self->rate, i, record),
				                 record);
}

static void on_event(void *context, const struct event_line *line, struct owner *owner)
{
	(void)owner;
	for (size_t i = 0; i < COUNT_OF(readers); i++)
		if (readers[i] && readers[i]->event)
			readers[i]->event(((struct rate_filter *)context)->states[i], &line->event);
}

static void finish(void *context)
{
	struct rate_filter *self = context;
	for (size_t i = 0; i < COUNT_OF(readers); i++)
		if (readers[i] && readers[i]->finish)
			readers[i]->finish(self->states[i]);
	metric_finish(self->rate.capture);
	reset(self);
}

int main(int argc, char *argv[])
{
	struct rate_filter self = { 0 };
	struct filter filter = {
		.context = &self,
		.capture.stamps_presence = true,
		.on_any = on_record,
		.before_end = on_record, /* a slot whose timer ran out before the end is whole */
		.event = on_event,
		.finish = finish,
	};
	self.rate = (struct rate){ &filter.capture, .excluded = json_object() };
	for (int key; (key = filter_option(&filter, &cli, argc, argv)) != -1;) {
		if (key == OPTION_PID) {
			self.rate.has_pid = true;
			self.rate.pid = (uint64_t)cli_integer(0, INT32_MAX);
		} else {
			json_object_set_new(self.rate.excluded, optarg, json_true());
		}
	}
	reset(&self);
	filter_run(&filter, argc - optind, argv + optind);
	for (size_t i = 0; i < COUNT_OF(readers); i++)
		free(self.states[i]);
	json_decref(self.rate.excluded);
	return out_finish();
}
