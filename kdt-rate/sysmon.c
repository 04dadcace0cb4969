/* Disk, scheduler, CPU and memory figures of a process and of the device, from sysmon's tables. */
#include <math.h>
#include <stdio.h>

#include "common/kdebug/boundary.h"
#include "common/ndjson/scan.h"
#include "kdt-rate/rate.h"

/* The value in the column of that name, borrowed; NULL if it was not asked for. */
static json_t *column(const json_t *names, const json_t *values, const char *name)
{
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *its = json_string_value(json_array_get(names, i));
		if (its && strcmp(its, name) == 0)
			return json_array_get(values, i);
	}
	return NULL;
}

/* A size, a count or a load, which cannot be negative. A null is `absent`. */
static struct reading gauge_read(const json_t *value, enum metric_reason absent)
{
	struct reading reading = reading_of(0);
	if (value == NULL || json_is_null(value))
		return reading_none(absent);
	if (!sample_number(value, &reading.value) || reading.value < 0 || reading.value >= 0x1p63)
		return reading_none(METRIC_BAD_GAUGE);
	return reading;
}

struct sysmon {
	struct rate *rate;

	json_t *columns; /* the names of a process's values, in order */
	uint64_t losses; /* so far */
	json_t *system_columns;
	uint64_t page_size; /* 0 unless the phone gave it */
};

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

struct process_row {
	int64_t ticks;
	int64_t seq, age, counts[COUNT_OF(counters)];
	uint64_t losses; /* before it */
	char name[32];   /* "" if unknown */
	bool ended;      /* whatever has this pid from now on is another process */
};

/* One process in one table. */
struct process_step {
	const json_t *sample;
	json_t *values;
	uint64_t pid;
	struct process_row row;
	const struct process_row *last; /* or NULL */
};

static void emit(const struct sysmon *sysmon, const json_t *sample, int64_t ticks,
                 const uint64_t *pid, json_t *metric)
{
	json_object_set_new(metric, "sourceTimestampTicks", count_json(ticks));
	rate_emit(sysmon->rate, sample, pid, metric);
}

static double seconds_of(struct timebase timebase, int64_t ticks)
{
	return ticks < 0 ? -timebase_seconds(timebase, (uint64_t)-ticks)
	                 : timebase_seconds(timebase, (uint64_t)ticks);
}

static struct reading judge_counter(const struct process_step *step, size_t i,
                                    struct timebase timebase)
{
	int64_t now = step->row.counts[i];
	if (step->last == NULL)
		return reading_none(METRIC_FIRST_ROW);
	if (step->row.ticks <= step->last->ticks)
		return reading_none(METRIC_STOOD_STILL);
	if (now == COUNT_ABSENT)
		return reading_none(METRIC_NOT_REPORTED);
	if (now < 0)
		return reading_none(METRIC_BAD_COUNT);
	if (step->last->counts[i] < 0)
		return reading_none(METRIC_NO_EARLIER_COUNT);
	if (now < step->last->counts[i])
		return reading_none(METRIC_COUNTER_FELL);
	if (timebase.numer == 0)
		return reading_none(METRIC_NO_TIMEBASE);
	return reading_of((double)(now - step->last->counts[i]) /
	                  seconds_of(timebase, step->row.ticks - step->last->ticks));
}

static void publish_counter(const struct sysmon *sysmon, const struct process_step *step, size_t i)
{
	const struct process_row *row = &step->row, *last = step->last;
	struct timebase timebase = sysmon->rate->capture->timebase;
	json_t *counter = column(sysmon->columns, step->values, counters[i].field);
	if (counter == NULL)
		return;
	bool both = last && last->counts[i] >= 0 && row->counts[i] >= 0;
	int64_t ticks = last ? row->ticks - last->ticks : 0;
	json_t *metric = metric_new(&counters[i], SOURCE_SYSMON, "process", "counter-interval-rate",
	                            judge_counter(step, i, timebase));
	record_add(metric, "{so? so so so? so?}", "rawDelta",
	           both ? count_json(row->counts[i] - last->counts[i]) : NULL, "rawCounter",
	           count_raw(counter), "windowSeconds",
	           record_real(last ? seconds_of(timebase, ticks) : NAN), "windowTicks",
	           last ? count_json(ticks) : NULL, "previousSeq",
	           last && last->seq >= 0 ? count_json(last->seq) : NULL);
	emit(sysmon, step->sample, step->row.ticks, &step->pid, metric);
}

static void publish_gauge(const struct sysmon *sysmon, const struct process_step *step,
                          const struct metric *gauge)
{
	json_t *value = column(sysmon->columns, step->values, gauge->field);
	if (value == NULL)
		return;
	struct reading reading =
		gauge_read(value, step->last ? METRIC_NOT_REPORTED : METRIC_FIRST_ROW);
	long ios = gauge == cpu_usage ? capture_ios_major(sysmon->rate->capture) : 0;
	if (reading.reason == NULL && ios > 0 && ios < MIN_IOS_FOR_CPU)
		reading = reading_none(METRIC_UNKNOWN_UNIT);
	json_t *metric = metric_new(gauge, SOURCE_SYSMON, "process", "source-gauge", reading);
	if (reading.reason && !json_is_null(value))
		json_object_set(metric, "raw", value);
	emit(sysmon, step->sample, step->row.ticks, &step->pid, metric);
}

static bool is_another_process(const struct process_row *last, const struct process_row *row,
                               struct timebase timebase)
{
	/* The table that told of its death may be lost, but a new process is younger than the row.
	 */
	if (row->losses != last->losses && row->age >= 0 &&
	    (double)row->age / 1e9 < seconds_of(timebase, row->ticks - last->ticks))
		return true;
	if (last->age >= 0 && row->age >= 0 && row->age < last->age && row->ticks > last->ticks)
		return true;
	/* Every app begins as xpcproxy. */
	return *last->name && *row->name && strcmp(last->name, row->name) != 0 &&
	       strcmp(last->name, SPAWN_PROXY) != 0;
}

static void take_process(struct sysmon *sysmon, struct process_step *step)
{
	struct rate *rate = sysmon->rate;
	struct process_row *row = &step->row,
			   *last = recent_get(&rate->rows[SOURCE_SYSMON], step->pid);
	const char *name = json_string_value(column(sysmon->columns, step->values, "name"));
	snprintf(row->name, sizeof row->name, "%s", name ? name : "");
	row->losses = sysmon->losses;
	row->seq = count_read(json_object_get(step->sample, "seq"));
	row->age = count_read(column(sysmon->columns, step->values, "procAge"));
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		row->counts[i] =
			count_read(column(sysmon->columns, step->values, counters[i].field));
	if (last)
		last->ended |= is_another_process(last, row, rate->capture->timebase);
	/* The rows can show a pid's next owner before the tap's poll has found the target gone. */
	if (last && last->ended && map_get(&rate->by_pid, step->pid)) {
		sample_reject(rate->capture, step->sample,
		              "stale row: another process has the target's pid", step->values);
		return;
	}
	step->last = last && !last->ended ? last : NULL;
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		publish_counter(sysmon, step, i);
	for (size_t i = 0; i < COUNT_OF(gauges); i++)
		publish_gauge(sysmon, step, &gauges[i]);
	if (step->last && rate->capture->timebase.numer == 0 && !rate->told_timebase) {
		complain(STATUS_INPUT, "the sysmon rows come with no clock record, so they give no "
		                       "rates; pass --timebase N/D (125/3 on most phones)");
		rate->told_timebase = true;
	}
	*(struct process_row *)recent_obtain(&rate->rows[SOURCE_SYSMON], step->pid, sizeof *row) =
		*row;
}

/* Whether the row under this key of a table is wanted. */
static bool is_followed(const struct rate *rate, const char *key, size_t size, uint64_t *pid)
{
	*pid = 0;
	for (size_t i = 0; i < size; i++) {
		if (key[i] < '0' || key[i] > '9' || *pid > UINT32_MAX)
			return false;
		*pid = *pid * 10 + (uint64_t)(key[i] - '0');
	}
	return size && (rate->pid == NO_PID ? map_get(&rate->by_pid, *pid) != NULL
	                                    : *pid == (uint64_t)rate->pid);
}

/* A process that is left out has not changed. That is no reading, so its next window is longer. */
static void take_processes(struct sysmon *sysmon, const json_t *sample, json_t *processes,
                           int64_t ticks)
{
	struct rate *rate = sysmon->rate;
	const char *key;
	json_t *values;
	if (rate->pid == NO_PID && json_object_size(rate->targets) == 0 && !rate->told_pid) {
		complain(STATUS_DONE,
		         "the sysmon rows have no target; choose a process with --pid, "
		         "or capture with kdt-tap -a BUNDLE");
		rate->told_pid = true;
	}
	json_object_foreach(processes, key, values) {
		struct process_step step = { .sample = sample,
			                     .values = values,
			                     .row.ticks = ticks };
		if (!is_followed(rate, key, strlen(key), &step.pid))
			continue;
		if (sysmon->columns == NULL)
			sample_reject(sysmon->rate->capture, sample,
			              "the columns have no names (procAttrs)", values);
		else if (json_array_size(values) != json_array_size(sysmon->columns))
			sample_reject(sysmon->rate->capture, sample,
			              "the values do not match the columns", values);
		else
			take_process(sysmon, &step);
	}
}

static const struct metric cpu = { "cpu.device", "CPU_TotalLoad", true };
static const struct metric memory = { "memory.used", NULL, true };

static const struct {
	const char *column;
	int sign;
} pages[] = {
	{ "vmIntPageCount", 1 },
	{ "vmPurgeableCount", -1 },
	{ "vmWireCount", 1 },
	{ "vmCompressorPageCount", 1 },
};

/* The total is the sum over the cores. The first row covers no time, and counts no core. */
static json_t *cpu_metric(const json_t *table, const json_t *loads)
{
	struct reading load = gauge_read(json_object_get(loads, cpu.field), METRIC_NOT_REPORTED);
	struct reading cores =
		gauge_read(json_object_get(table, "EnabledCPUs"), METRIC_NOT_REPORTED);
	struct reading reading = load.reason        ? load
	                         : cores.reason     ? cores
	                         : cores.value == 0 ? reading_none(METRIC_FIRST_ROW)
	                         : cores.value < 1  ? reading_none(METRIC_BAD_COUNT)
	                                            : reading_of(load.value / cores.value);
	return record_add(metric_new(&cpu, SOURCE_SYSMON, "device", "load-per-core", reading),
	                  "{so so}", "raw", field_ref(loads, cpu.field), "cores",
	                  field_ref(table, "EnabledCPUs"));
}

/* NULL unless the capture asked for all the columns. */
static json_t *memory_metric(const struct sysmon *sysmon, const json_t *values)
{
	struct reading used = reading_of(0);
	for (size_t i = 0; i < COUNT_OF(pages); i++) {
		const json_t *value = column(sysmon->system_columns, values, pages[i].column);
		struct reading count = gauge_read(value, METRIC_NOT_REPORTED);
		if (value == NULL)
			return NULL;
		if (count.reason)
			used = count;
		used.value += pages[i].sign * count.value * (double)sysmon->page_size;
	}
	if (used.reason == NULL && (used.value < 0 || sysmon->page_size == 0))
		used = reading_none(sysmon->page_size ? METRIC_BAD_COUNT : METRIC_NO_PAGE_SIZE);
	return metric_new(&memory, SOURCE_SYSMON, "device", "used-pages", used);
}

/* Takes any table that was read at `ticks`. */
static void take_device(const struct sysmon *sysmon, const json_t *sample, const json_t *table,
                        int64_t ticks)
{
	const json_t *loads = json_object_get(table, "SystemCPUUsage");
	json_t *values = json_object_get(table, "System"), *metric;
	if (json_is_object(loads))
		emit(sysmon, sample, ticks, NULL, cpu_metric(table, loads));
	if (values == NULL || sysmon->system_columns == NULL)
		return;
	if (json_array_size(values) != json_array_size(sysmon->system_columns))
		sample_reject(sysmon->rate->capture, sample,
		              "the system's values do not match the columns", values);
	else if ((metric = memory_metric(sysmon, values)) != NULL)
		emit(sysmon, sample, ticks, NULL, metric);
}

/* Other statuses with this bit set are harmless notices. */
#define STATUS_BAD_CONFIG 0x80000000u
#define PROCESSES "Processes"

static void take_names(json_t **columns, const json_t *object, const char *key)
{
	json_t *names = json_object_get(object, key);
	if (!json_is_array(names))
		return;
	json_decref(*columns);
	*columns = json_incref(names);
}

/* Of some hundred rows, one or two are wanted, and only those are built. */
static json_t *build_processes(const struct sysmon *sysmon, const char **at, struct buf *scratch)
{
	json_t *processes = json_object();
	while (scan_next(at)) {
		size_t size;
		const char *key = scan_key(at, scratch, &size);
		uint64_t pid;
		if (is_followed(sysmon->rate, key, size, &pid))
			json_object_setn_new_nocheck(processes, key, size, scan_build(at));
		else
			scan_skip(at);
	}
	return processes;
}

static json_t *build_table(const struct sysmon *sysmon, const char **at)
{
	if (**at != '{')
		return scan_build(at);
	json_t *table = json_object();
	AUTO_FREE struct buf scratch = { 0 };
	while (scan_next(at)) {
		size_t size;
		const char *key = scan_key(at, &scratch, &size);
		if (**at == '{' && SCAN_IS(key, size, PROCESSES))
			json_object_set_new(table, PROCESSES,
			                    build_processes(sysmon, at, &scratch));
		else
			json_object_setn_new_nocheck(table, key, size, scan_build(at));
	}
	return table;
}

/* Returns what is wrong with it, or NULL. */
static const char *take_table(struct sysmon *sysmon, const json_t *sample, json_t *table)
{
	json_t *processes = json_object_get(table, PROCESSES);
	int64_t end = count_read(json_object_get(table, "EndMachAbsTime"));
	const json_t *dead = json_object_get(table, "DeadProcesses");
	struct process_row *row;
	uint64_t status, pid;
	take_names(&sysmon->columns, table, "ProcessesAttributes");
	take_names(&sysmon->system_columns, table, "SystemAttributes");
	for (size_t i = 0; i < json_array_size(dead); i++)
		if (value_u64(json_array_get(dead, i), &pid) &&
		    (row = recent_get(&sysmon->rate->rows[SOURCE_SYSMON], pid)) != NULL)
			row->ended = true;
	if (field_u64(table, "status", &status) && status == STATUS_BAD_CONFIG)
		return "the device refused the sysmon configuration";
	if (json_object_get(table, "k"))
		return NULL; /* a start, a heartbeat or the end of a batch */
	if (end < 0 || (processes && !json_is_object(processes)))
		return "this is not a sysmon row with an end time";
	if (processes)
		take_processes(sysmon, sample, processes, end);
	take_device(sysmon, sample, table, end);
	return NULL;
}

static void take_text(struct sysmon *sysmon, const json_t *sample, const char **at)
{
	const char *start = *at;
	json_auto_t *table = build_table(sysmon, at);
	const char *wrong = take_table(sysmon, sample, table);
	json_auto_t *whole = wrong ? scan_build(&start) : NULL;
	if (wrong)
		sample_reject(sysmon->rate->capture, sample, wrong, whole);
}

/* A message is a batch of tables, or one that controls the tap, or empty. */
static void take_sample(struct sysmon *sysmon, const struct record *sample)
{
	AUTO_FREE struct buf scratch = { 0 };
	const char *at = record_value_text(sample, &scratch);
	if (at[0] == '[' && (at[1] == '{' || at[1] == ']'))
		while (scan_next(&at))
			take_text(sysmon, sample->json, &at);
	else if (*at != 'n')
		take_text(sysmon, sample->json, &at);
}

/* The counters are cumulative, and have their own clock: neither loss nor a stall resets them. */
static void sysmon_step(void *state, enum sequence_step step, const struct record *record)
{
	struct sysmon *sysmon = state;
	if (step == SEQUENCE_OTHER)
		return;
	if (step == SEQUENCE_START || step == SEQUENCE_STOP)
		recent_clear(&sysmon->rate->rows[SOURCE_SYSMON]);
	if (step == SEQUENCE_START || step == SEQUENCE_RETURN) {
		const json_t *config = json_object_get(record->json, "config");
		take_names(&sysmon->columns, config, "procAttrs");
		take_names(&sysmon->system_columns, config, "sysAttrs");
		field_u64(config, "pageSize", &sysmon->page_size);
	}
	sysmon->losses += step != SEQUENCE_NEXT;
	if (sequence_has_sample(step))
		take_sample(sysmon, record);
}

static void finish(void *state)
{
	struct sysmon *sysmon = state;
	json_decref(sysmon->columns);
	json_decref(sysmon->system_columns);
}

const struct rate_reader reader_SYSMON = { sizeof(struct sysmon), .step = sysmon_step,
	                                   .finish = finish };
