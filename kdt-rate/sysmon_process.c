#include "kdt-rate/sysmon_process.h"

#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/kdebug/boundary.h"
#include "common/ndjson/field.h"
#include "common/schema/metric.h"
#include "common/schema/sample.h"
#include "kdt-rate/count.h"
#include "kdt-rate/gauge.h"

static const struct metric counters[] = {
	{ "disk.read", "diskBytesRead", false },
	{ "disk.write", "diskBytesWritten", false },
	{ "sched.contextSwitches", "ctxSwitch", false },
	{ "sched.wakeups", "intWakeups", false },
};
static const struct metric gauges[] = {
	{ "cpu.usage", "cpuUsage", false },
	{ "memory.footprint", "physFootprint", false },
	{ "memory.resident", "memResidentSize", true },
	{ "threads", "threadCount", true },
};
static const struct metric *const cpu_usage = &gauges[0];

/* Reports of older systems disagree about the unit of cpuUsage. */
enum {
	MIN_IOS_FOR_CPU = 14
};

struct row {
	int64_t ticks;
	struct count seq, age, counts[COUNT_OF(counters)];
	uint64_t losses; /* before it */
	char name[32];   /* "" if unknown */
	bool ended;      /* whatever has this pid from now on is another process */
};

/* One process in one table. */
struct step {
	const json_t *sample;
	json_t *values;
	uint64_t pid;
	struct row row;
	const struct row *last; /* or NULL */
};

static json_t *column(const struct sysmon_process *sysmon, const json_t *values, const char *name)
{
	return gauge_column(sysmon->columns, values, name);
}

static void emit(const struct sysmon_process *sysmon, const struct step *step, json_t *metric)
{
	json_object_set_new(metric, "sourceTimestampTicks", count_json(step->row.ticks));
	targets_stamp(sysmon->targets, step->pid, metric);
	metric_emit(sysmon->capture, sample_stamp(step->sample, metric));
}

static double seconds_of(struct timebase timebase, int64_t ticks)
{
	return ticks < 0 ? -timebase_seconds(timebase, (uint64_t)-ticks)
	                 : timebase_seconds(timebase, (uint64_t)ticks);
}

static struct reading judge_counter(const struct step *step, size_t i, struct timebase timebase)
{
	struct count now = step->row.counts[i];
	if (step->last == NULL)
		return reading_none(METRIC_FIRST_ROW);
	if (step->row.ticks <= step->last->ticks)
		return reading_none(METRIC_STOOD_STILL);
	if (now.state == COUNT_ABSENT)
		return reading_none(METRIC_NOT_REPORTED);
	if (now.state != COUNT_GOOD)
		return reading_none(METRIC_BAD_COUNT);
	if (step->last->counts[i].state != COUNT_GOOD)
		return reading_none(METRIC_NO_EARLIER_COUNT);
	if (now.value < step->last->counts[i].value)
		return reading_none(METRIC_COUNTER_FELL);
	if (timebase.numer == 0)
		return reading_none(METRIC_NO_TIMEBASE);
	return reading_of((double)(now.value - step->last->counts[i].value) /
	                  seconds_of(timebase, step->row.ticks - step->last->ticks));
}

static void publish_counter(const struct sysmon_process *sysmon, const struct step *step, size_t i)
{
	const struct row *row = &step->row, *last = step->last;
	struct timebase timebase = sysmon->capture->timebase;
	json_t *counter = column(sysmon, step->values, counters[i].field);
	if (counter == NULL)
		return;
	bool both =
		last && last->counts[i].state == COUNT_GOOD && row->counts[i].state == COUNT_GOOD;
	int64_t ticks = last ? row->ticks - last->ticks : 0;
	json_t *metric = metric_new(&counters[i], SOURCE_SYSMON, "process", "counter-interval-rate",
	                            judge_counter(step, i, timebase));
	json_object_update_new(
		metric,
		json_pack("{so? so so? so? so?}", "rawDelta",
	                  both ? count_json(row->counts[i].value - last->counts[i].value) : NULL,
	                  "rawCounter", count_raw(counter), "windowSeconds",
	                  last && timebase.numer ? json_real(seconds_of(timebase, ticks)) : NULL,
	                  "windowTicks", last ? count_json(ticks) : NULL, "previousSeq",
	                  last && last->seq.state == COUNT_GOOD ? count_json(last->seq.value)
	                                                        : NULL));
	emit(sysmon, step, metric);
}

static bool is_old_system(const struct capture *capture)
{
	long major = capture_ios_major(capture);
	return major > 0 && major < MIN_IOS_FOR_CPU;
}

static void publish_gauge(const struct sysmon_process *sysmon, const struct step *step,
                          const struct metric *gauge)
{
	json_t *value = column(sysmon, step->values, gauge->field);
	if (value == NULL)
		return;
	struct reading reading =
		gauge_read(value, step->last ? METRIC_NOT_REPORTED : METRIC_FIRST_ROW);
	if (gauge == cpu_usage && reading.reason == NULL && is_old_system(sysmon->capture))
		reading = reading_none(METRIC_UNKNOWN_UNIT);
	json_t *metric = metric_new(gauge, SOURCE_SYSMON, "process", "source-gauge", reading);
	if (reading.reason && !json_is_null(value))
		json_object_set(metric, "raw", value);
	emit(sysmon, step, metric);
}

static void publish(struct sysmon_process *sysmon, const struct step *step)
{
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		publish_counter(sysmon, step, i);
	for (size_t i = 0; i < COUNT_OF(gauges); i++)
		publish_gauge(sysmon, step, &gauges[i]);
	if (step->last && sysmon->capture->timebase.numer == 0 && !sysmon->told_timebase) {
		complain(STATUS_INPUT, "the sysmon rows come with no clock record, so they give no "
		                       "rates; pass --timebase N/D (125/3 on most phones)");
		sysmon->told_timebase = true;
	}
}

static void read_row(const struct sysmon_process *sysmon, struct step *step)
{
	const char *name = json_string_value(column(sysmon, step->values, "name"));
	snprintf(step->row.name, sizeof step->row.name, "%s", name ? name : "");
	step->row.losses = sysmon->losses;
	step->row.seq = count_read(json_object_get(step->sample, "seq"));
	step->row.age = count_read(column(sysmon, step->values, "procAge"));
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		step->row.counts[i] = count_read(column(sysmon, step->values, counters[i].field));
}

static bool is_another_process(const struct row *last, const struct row *row,
                               struct timebase timebase)
{
	/* The table that told of its death may be lost, but its heir is younger than its last row.
	 */
	if (row->losses != last->losses && row->age.state == COUNT_GOOD && timebase.numer &&
	    (double)row->age.value / 1e9 < seconds_of(timebase, row->ticks - last->ticks))
		return true;
	if (last->age.state == COUNT_GOOD && row->age.state == COUNT_GOOD &&
	    row->age.value < last->age.value && row->ticks > last->ticks)
		return true;
	/* Every app begins as xpcproxy. */
	return *last->name && *row->name && strcmp(last->name, row->name) != 0 &&
	       strcmp(last->name, SPAWN_PROXY) != 0;
}

/* The rows can show a pid's next owner before the tap's poll has found the target gone. */
static void take_process(struct sysmon_process *sysmon, struct step *step)
{
	struct row *last = recent_get(&sysmon->rows, step->pid);
	read_row(sysmon, step);
	if (last)
		last->ended |= is_another_process(last, &step->row, sysmon->capture->timebase);
	if (last && last->ended && targets_find(sysmon->targets, step->pid)) {
		sample_reject(sysmon->capture, step->sample,
		              "stale row: another process has the target's pid", step->values);
		return;
	}
	step->last = last && !last->ended ? last : NULL;
	publish(sysmon, step);
	if (last == NULL)
		recent_put(&sysmon->rows, step->pid, last = xmalloc(sizeof *last));
	*last = step->row;
}

void sysmon_process_deaths(struct sysmon_process *sysmon, const json_t *pids)
{
	for (size_t i = 0; i < json_array_size(pids); i++) {
		uint64_t pid;
		struct row *row = value_u64(json_array_get(pids, i), &pid)
		                          ? recent_get(&sysmon->rows, pid)
		                          : NULL;
		if (row)
			row->ended = true;
	}
}

static bool is_followed(const struct sysmon_process *sysmon, uint64_t pid)
{
	return sysmon->has_pid ? pid == sysmon->pid : targets_find(sysmon->targets, pid) != NULL;
}

bool sysmon_process_wanted(const struct sysmon_process *sysmon, const char *key, size_t size)
{
	uint64_t pid = 0;
	for (size_t i = 0; i < size; i++) {
		if (key[i] < '0' || key[i] > '9' || pid > UINT32_MAX)
			return false;
		pid = pid * 10 + (uint64_t)(key[i] - '0');
	}
	return size && is_followed(sysmon, pid);
}

/* A process that is left out has not changed. That is no reading, so its next window is longer. */
void sysmon_process_rows(struct sysmon_process *sysmon, const json_t *sample, json_t *processes,
                         int64_t ticks)
{
	const char *key;
	json_t *values;
	if (!sysmon->has_pid && !sysmon->targets->by_app && !sysmon->told_pid) {
		complain(STATUS_DONE,
		         "the sysmon rows have no target; choose a process with --pid, "
		         "or capture with kdt-tap -a BUNDLE");
		sysmon->told_pid = true;
	}
	json_object_foreach(processes, key, values) {
		struct step step = { .sample = sample, .values = values, .row.ticks = ticks };
		if (!parse_u64(key, 10, &step.pid) || !is_followed(sysmon, step.pid))
			continue;
		if (sysmon->columns == NULL)
			sample_reject(sysmon->capture, sample,
			              "the columns have no names (procAttrs)", values);
		else if (json_array_size(values) != json_array_size(sysmon->columns))
			sample_reject(sysmon->capture, sample,
			              "the values do not match the columns", values);
		else
			take_process(sysmon, &step);
	}
}
