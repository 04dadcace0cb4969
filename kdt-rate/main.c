/* kdt-rate: turn counters into rates on the source's clock. */
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "common/cli/filter.h"
#include "kdt-rate/rate.h"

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
	void *states[SOURCE_COUNT];
};

static void step(struct rate_filter *self, enum source_id source, const struct record *record)
{
	struct rate *rate = &self->rate;
	enum sequence_step step = SEQUENCE_OTHER;
	/* A reader of events has no samples to keep in order. */
	if (readers[source]->event == NULL)
		step = sequence_note(&rate->sequences[source], source, rate->capture, record);
	if (step == SEQUENCE_START || step == SEQUENCE_STOP)
		metric_expect(rate->capture);
	readers[source]->step(self->states[source], step, record);
}

static void on_record(void *context, const struct record *record)
{
	struct rate_filter *self = context;
	if (record->type == RECORD_TARGET)
		rate_note_target(&self->rate, record->json);
	for (int timed = 1; timed >= 0; timed--)
		for (enum source_id i = 0; i < SOURCE_COUNT; i++)
			if (readers[i] && readers[i]->has_timer == timed)
				step(self, i, record);
}

static void on_event(void *context, const struct event_line *line, struct owner *owner)
{
	(void)owner;
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (readers[i] && readers[i]->event)
			readers[i]->event(((struct rate_filter *)context)->states[i], &line->event);
}

static void finish(void *context)
{
	struct rate_filter *self = context;
	struct rate *rate = &self->rate;
	for (size_t i = 0; i < SOURCE_COUNT; i++) {
		if (readers[i] == NULL)
			continue;
		if (readers[i]->finish)
			readers[i]->finish(self->states[i]);
		memset(self->states[i], 0, readers[i]->size);
		*(struct rate **)self->states[i] = rate;
		rate->sequences[i] = (struct sequence){ 0 };
		recent_clear(&rate->rows[i]);
	}
	metric_finish(rate->capture);
	json_object_clear(rate->targets);
	map_clear(&rate->by_pid, NULL);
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
	self.rate =
		(struct rate){ &filter.capture, json_object(), NO_PID, .targets = json_object() };
	for (int key; (key = filter_option(&filter, &cli, argc, argv)) != -1;) {
		if (key == OPTION_PID)
			self.rate.pid = cli_integer(0, INT32_MAX);
		else
			json_object_set_new(self.rate.excluded, optarg, json_true());
	}
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (readers[i])
			*(struct rate **)(self.states[i] = xcalloc(1, readers[i]->size)) =
				&self.rate;
	filter_run(&filter, argc - optind, argv + optind);
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		free(self.states[i]);
	json_decref(self.rate.excluded);
	json_decref(self.rate.targets);
	return out_finish();
}
