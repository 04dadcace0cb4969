/* Network rates of a process, from the rows of the NetworkStatistics gauge. */
#include <math.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "kdt-rate/count.h"
#include "kdt-rate/reader.h"
#include "kdt-rate/recent.h"

/* A smaller disagreement between the two clocks may be the delay of a reply. */
#define STEP_SECONDS 0.25

struct process_net {
	struct rate *rate;
	struct recent rows; /* the last of each pid */
	double reply_mono;  /* of the latest reply; 0 if there is none */
	bool keeps_pace;    /* the phone's wall clock has been seen to run with the host's */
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
	struct count seq, delta[COUNT_OF(directions)], total[COUNT_OF(directions)];
};

/* Two rows of one process. */
struct net_step {
	const struct net_row *last; /* NULL unless it is on the same clock */
	const struct net_row *row;
	enum metric_reason no_last; /* why not */
	double window;
	bool clock_stepped;
};

/* A pid that was asked for as a real comes back as one. */
static bool read_pid(const char *key, const json_t *row, uint64_t *pid)
{
	json_t *number = json_loads(key, JSON_DECODE_ANY, NULL);
	bool found = field_u64(row, "pid", pid) || value_u64(number, pid);
	json_decref(number);
	return found;
}

static bool has_delta(const json_t *row)
{
	for (size_t i = 0; i < COUNT_OF(directions); i++)
		if (json_object_get(row, directions[i].metric.field))
			return true;
	return false;
}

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
		if (row->delta[i].state == COUNT_WRONG)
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
	return step->last && step->last->total[i].state == COUNT_GOOD &&
	       step->row->total[i].state == COUNT_GOOD;
}

static int64_t growth_of(const struct net_step *step, size_t i)
{
	return has_totals(step, i) ? step->row->total[i].value - step->last->total[i].value : 0;
}

/* The delta leaves out flows that ended between two queries. The counter has them. */
static bool misses_flows(const struct net_step *step, size_t i)
{
	return step->row->delta[i].state == COUNT_GOOD &&
	       growth_of(step, i) > step->row->delta[i].value;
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
	struct count delta = step->row->delta[i];
	if (step->row->clock == TIME_NONE)
		return reading_none(METRIC_NO_TIME);
	if (step->last == NULL)
		return reading_none(step->no_last);
	if (!has_window(step))
		return reading_none(METRIC_STOOD_STILL);
	if (step->clock_stepped)
		return reading_none(METRIC_CLOCK_STEP);
	if (delta.state == COUNT_ABSENT)
		return reading_none(METRIC_NOT_REPORTED);
	if (delta.state != COUNT_GOOD)
		return reading_none(METRIC_BAD_DELTA);
	struct reading reading = reading_of(
		(double)(misses_flows(step, i) ? growth_of(step, i) : delta.value) / step->window);
	if (step->row->clock == TIME_HOST)
		reading.quality = QUALITY_HOST_WINDOW;
	return reading;
}

/* The rate from the cumulative counter alone. */
static void add_counter(json_t *metric, const struct net_step *step, size_t i, bool usable)
{
	bool known = has_totals(step, i);
	int64_t growth = growth_of(step, i);
	json_object_set_new(metric, "counterValue",
	                    known && usable && growth >= 0
	                            ? json_real((double)growth / step->window)
	                            : json_null());
	json_object_set_new(metric, "counterDelta", known ? count_json(growth) : json_null());
}

static json_t *describe(const struct net_step *step, const json_t *json, size_t i)
{
	const struct metric *kind = &directions[i].metric;
	const struct net_row *row = step->row, *last = step->last;
	struct reading reading = judge(step, i);
	json_t *metric = metric_new(
		kind, SOURCE_PROCESS_NET, "process",
		row->clock == TIME_HOST ? "host-interval-rate" : "source-interval-rate", reading);
	json_object_update_new(
		metric,
		json_pack("{so so? so? so?}", "rawDelta",
	                  count_raw(json_object_get(json, kind->field)), "windowSeconds",
	                  last ? json_real(step->window) : NULL, "sourceTimestampCocoaSeconds",
	                  row->clock == TIME_SOURCE ? json_real(row->time) : NULL, "previousSeq",
	                  last && last->seq.state == COUNT_GOOD ? count_json(last->seq.value)
	                                                        : NULL));
	if (reading.reason == NULL && misses_flows(step, i))
		json_object_update_new(metric,
		                       json_pack("{ss so so}", "formula",
		                                 row->clock == TIME_HOST ? "host-counter-rate"
		                                                         : "source-counter-rate",
		                                 "rawDelta", count_json(growth_of(step, i)),
		                                 "deviceDelta", count_json(row->delta[i].value)));
	add_counter(metric, step, i,
	            has_window(step) && !step->clock_stepped &&
	                    row->delta[i].state != COUNT_SENTINEL);
	return metric;
}

static void publish(struct process_net *net, const json_t *sample, const json_t *json, uint64_t pid,
                    const struct net_row *row)
{
	struct net_row *last = recent_get(&net->rows, pid);
	struct net_step step = { .row = row,
		                 .no_last = last ? METRIC_CLOCK_CHANGED : METRIC_FIRST_ROW };
	if (last && last->clock == row->clock && row->clock != TIME_NONE) {
		step.last = last;
		step.window = sample_window(last->time, row->time);
		step.clock_stepped = clock_stepped(net, &step);
	}
	for (size_t i = 0; i < COUNT_OF(directions); i++) {
		json_t *metric = describe(&step, json, i);
		targets_stamp(&net->rate->targets, pid, metric);
		metric_emit(net->rate->capture, sample_stamp(sample, metric));
	}
	if (last == NULL)
		recent_put(&net->rows, pid, last = xmalloc(sizeof *last));
	struct net_row next = *row;
	/* A row that is sent again still dates from its first reply. */
	if (step.last && step.window == 0) {
		next.mono = last->mono;
		next.earlier_mono = last->earlier_mono;
	}
	*last = next;
}

/* Returns why the row cannot be used, or NULL. */
static const char *take_row(struct process_net *net, const json_t *sample, const char *key,
                            const json_t *json)
{
	uint64_t pid;
	struct net_row row;
	if (!read_pid(key, json, &pid) || !has_delta(json))
		return "this is not a row of network counters";

	if (net->rate->targets.by_app && !targets_find(&net->rate->targets, pid))
		return "stale row: its pid is not the target's";
	const char *wrong = read_row(sample, json, &row);
	field_real(sample, "hostMono", &row.mono);
	row.earlier_mono = net->reply_mono;
	/* The next delta counts from this row, so it must not be given an earlier one's window. */
	if (wrong)
		recent_forget(&net->rows, pid);
	else
		publish(net, sample, json, pid, &row);
	return wrong;
}

static void take_reply(struct process_net *net, const json_t *sample, json_t *reply)
{
	json_t *row, *unused = NULL;
	const char *key, *reason = "the reply is not a dictionary of rows";
	if (reply && !json_is_object(reply))
		unused = json_incref(reply);

	/* One `rejected` for each reply, however many of its members are odd. */
	json_object_foreach(reply, key, row) {
		const char *wrong = take_row(net, sample, key, row);
		if (wrong && unused == NULL) {
			unused = json_object();
			reason = wrong;
		}
		if (wrong)
			json_object_set(unused, key, row);
	}
	if (unused)
		sample_reject(net->rate->capture, sample, reason, unused);
	json_decref(unused);
}

static void process_net_step(void *state, enum sequence_step step, const struct record *record)
{
	struct process_net *net = state;
	if (step == SEQUENCE_OTHER)
		return;
	/* The next delta counts from a row that did not come. */
	if (step != SEQUENCE_NEXT)
		recent_clear(&net->rows);
	if (!sequence_has_sample(step))
		return;
	json_t *reply = sample_value(record);
	take_reply(net, record->json, reply);
	json_decref(reply);
	field_real(record->json, "hostMono", &net->reply_mono);
}

static void forget(void *state, uint64_t pid)
{
	recent_forget(&((struct process_net *)state)->rows, pid);
}

static void finish(void *state)
{
	recent_clear(&((struct process_net *)state)->rows);
}

const struct rate_reader reader_PROCESS_NET = { sizeof(struct process_net),
	                                        .step = process_net_step, .forget = forget,
	                                        .finish = finish };
