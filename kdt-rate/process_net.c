/* Network rates of a process, from the rows of the NetworkStatistics gauge. */
#include <math.h>

#include "kdt-rate/rate.h"

/* A smaller disagreement between the two clocks may be the delay of a reply. */
#define STEP_SECONDS 0.25

struct process_net {
	struct rate *rate;
	double reply_mono; /* of the latest reply; 0 if there is none */
	bool keeps_pace;   /* the phone's wall clock has been seen to run with the host's */
};

static const struct net_direction {
	struct metric metric;
	const char *total;
} directions[] = {
	{ { "net.send", "net.tx.bytes.delta", false }, "net.tx.bytes" },
	{ { "net.receive", "net.rx.bytes.delta", false }, "net.rx.bytes" },
};

struct net_row {
	enum {
		TIME_NONE,
		TIME_SOURCE,
		TIME_HOST
	} clock;
	double time;
	double mono, earlier_mono; /* of its reply, and of the one before; 0 if unknown */
	int64_t seq, delta[COUNT_OF(directions)], total[COUNT_OF(directions)];
};

/* Two rows of one process. */
struct net_step {
	const struct net_row *last; /* NULL unless it is on the same clock */
	const struct net_row *row;
	enum metric_reason no_last; /* why not */
	double window;
	bool clock_stepped;
};

/* Returns what is wrong with the row, or NULL. */
static const char *read_row(const json_t *sample, const json_t *json, struct net_row *row)
{
	const json_t *time = json_object_get(json, "time");
	*row = (struct net_row){ .seq = count_read(json_object_get(sample, "seq")) };
	if (sample_date(time, &row->time))
		row->clock = TIME_SOURCE;
	else if (time && !json_is_null(time))
		return "the row's time is not a date";
	else if (field_real(sample, "hostMono", &row->time))
		row->clock = TIME_HOST;
	for (size_t i = 0; i < COUNT_OF(directions); i++) {
		row->delta[i] = count_read(json_object_get(json, directions[i].metric.field));
		row->total[i] = count_read(json_object_get(json, directions[i].total));
		if (row->delta[i] == COUNT_WRONG)
			return "the row's delta is not a number";
	}
	return NULL;
}

static bool has_window(const struct net_step *step)
{
	return step->last && step->window > 0 && isfinite(step->window);
}

static bool has_totals(const struct net_step *step, size_t i)
{
	return step->last && step->last->total[i] >= 0 && step->row->total[i] >= 0;
}

static int64_t growth_of(const struct net_step *step, size_t i)
{
	return has_totals(step, i) ? step->row->total[i] - step->last->total[i] : 0;
}

/* The delta leaves out flows that ended between two queries. The counter has them. */
static bool misses_flows(const struct net_step *step, size_t i)
{
	return step->row->delta[i] >= 0 && growth_of(step, i) > step->row->delta[i];
}

/*
 * Rows are timed by the phone's wall clock, which may be set. A row is from its own request or the
 * one before, so its window must be near the host's for one of those. The first row may be minutes
 * old, so this holds only once the two have agreed.
 */
static bool clock_stepped(struct process_net *net, const struct net_step *step)
{
	const struct net_row *last = step->last, *row = step->row;
	if (row->clock != TIME_SOURCE || last->mono == 0 || row->mono == 0)
		return false;
	double own = row->mono - last->mono;
	double earlier = last->earlier_mono > 0 ? row->earlier_mono - last->earlier_mono : own;
	double excess = fmax(step->window - fmax(own, earlier), fmin(own, earlier) - step->window);
	bool stepped = net->keeps_pace && excess > STEP_SECONDS;
	net->keeps_pace |=
		fabs(step->window - own) < own / 10 && fabs(step->window - earlier) < earlier / 10;
	return stepped;
}

static struct reading judge(const struct net_step *step, size_t i)
{
	int64_t delta = step->row->delta[i];
	if (step->row->clock == TIME_NONE)
		return reading_none(METRIC_NO_TIME);
	if (step->last == NULL)
		return reading_none(step->no_last);
	if (!has_window(step))
		return reading_none(METRIC_STOOD_STILL);
	if (step->clock_stepped)
		return reading_none(METRIC_CLOCK_STEP);
	if (delta == COUNT_ABSENT)
		return reading_none(METRIC_NOT_REPORTED);
	if (delta < 0)
		return reading_none(METRIC_BAD_DELTA);
	struct reading reading = reading_of(
		(double)(misses_flows(step, i) ? growth_of(step, i) : delta) / step->window);
	if (step->row->clock == TIME_HOST)
		reading.quality = QUALITY_HOST_WINDOW;
	return reading;
}

static json_t *describe(const struct net_step *step, const json_t *json, size_t i)
{
	const struct metric *kind = &directions[i].metric;
	const struct net_row *row = step->row, *last = step->last;
	bool by_host = row->clock == TIME_HOST;
	int64_t growth = growth_of(step, i);
	struct reading reading = judge(step, i);
	json_t *metric =
		metric_new(kind, SOURCE_PROCESS_NET, "process",
	                   by_host ? "host-interval-rate" : "source-interval-rate", reading);
	record_add(metric, "{so so so so?}", "rawDelta",
	           count_raw(json_object_get(json, kind->field)), "windowSeconds",
	           record_real(last ? step->window : NAN), "sourceTimestampCocoaSeconds",
	           record_real(row->clock == TIME_SOURCE ? row->time : NAN), "previousSeq",
	           last && last->seq >= 0 ? count_json(last->seq) : NULL);
	if (reading.reason == NULL && misses_flows(step, i))
		record_add(metric, "{ss so so}", "formula",
		           by_host ? "host-counter-rate" : "source-counter-rate", "rawDelta",
		           count_json(growth), "deviceDelta", count_json(row->delta[i]));
	/* The rate from the cumulative counter alone. */
	bool has_rate = has_totals(step, i) && growth >= 0 && has_window(step) &&
	                !step->clock_stepped && row->delta[i] != COUNT_SENTINEL;
	return record_add(metric, "{so so?}", "counterValue",
	                  record_real(has_rate ? (double)growth / step->window : NAN),
	                  "counterDelta", has_totals(step, i) ? count_json(growth) : NULL);
}

static void publish(struct process_net *net, const json_t *sample, const json_t *json, uint64_t pid,
                    struct net_row row)
{
	struct recent *rows = &net->rate->rows[SOURCE_PROCESS_NET];
	const struct net_row *last = recent_get(rows, pid);
	struct net_step step = { .row = &row,
		                 .no_last = last ? METRIC_CLOCK_CHANGED : METRIC_FIRST_ROW };
	if (last && last->clock == row.clock && row.clock != TIME_NONE) {
		step.last = last;
		step.window = sample_window(last->time, row.time);
		step.clock_stepped = clock_stepped(net, &step);
	}
	for (size_t i = 0; i < COUNT_OF(directions); i++)
		rate_emit(net->rate, sample, &pid, describe(&step, json, i));
	/* A row that is sent again still dates from its first reply. */
	if (step.last && step.window == 0) {
		row.mono = last->mono;
		row.earlier_mono = last->earlier_mono;
	}
	*(struct net_row *)recent_obtain(rows, pid, sizeof row) = row;
}

/* Returns why the row cannot be used, or NULL. */
static const char *take_row(struct process_net *net, const json_t *sample, const char *key,
                            const json_t *json)
{
	uint64_t pid;
	struct net_row row;
	/* A pid that was asked for as a real comes back as one. */
	json_auto_t *number = json_loads(key, JSON_DECODE_ANY, NULL);
	bool has_delta = json_object_get(json, directions[0].metric.field) ||
	                 json_object_get(json, directions[1].metric.field);
	if (!has_delta || !(field_u64(json, "pid", &pid) || value_u64(number, &pid)))
		return "this is not a row of network counters";
	if (json_object_size(net->rate->targets) && !map_get(&net->rate->by_pid, pid))
		return "stale row: its pid is not the target's";
	const char *wrong = read_row(sample, json, &row);
	field_real(sample, "hostMono", &row.mono);
	row.earlier_mono = net->reply_mono;
	/* The next delta counts from this row, so it must not be given an earlier one's window. */
	if (wrong)
		recent_forget(&net->rate->rows[SOURCE_PROCESS_NET], pid);
	else
		publish(net, sample, json, pid, row);
	return wrong;
}

/* One `rejected` for each reply, however many of its members are odd. */
static void take_reply(struct process_net *net, const json_t *sample, json_t *reply)
{
	json_auto_t *unused = json_object();
	const char *key, *reason = NULL;
	json_t *row;
	json_object_foreach(reply, key, row) {
		const char *wrong = take_row(net, sample, key, row);
		reason = reason ? reason : wrong;
		if (wrong)
			json_object_set(unused, key, row);
	}
	if (reason)
		sample_reject(net->rate->capture, sample, reason, unused);
	else if (reply && !json_is_object(reply))
		sample_reject(net->rate->capture, sample, "the reply is not a dictionary of rows",
		              reply);
}

static void process_net_step(void *state, enum sequence_step step, const struct record *record)
{
	struct process_net *net = state;
	if (step == SEQUENCE_OTHER)
		return;
	/* The next delta counts from a row that did not come. */
	if (step != SEQUENCE_NEXT)
		recent_clear(&net->rate->rows[SOURCE_PROCESS_NET]);
	if (!sequence_has_sample(step))
		return;
	json_auto_t *reply = sample_value(record);
	take_reply(net, record->json, reply);
	field_real(record->json, "hostMono", &net->reply_mono);
}

const struct rate_reader reader_PROCESS_NET = { sizeof(struct process_net),
	                                        .step = process_net_step };
