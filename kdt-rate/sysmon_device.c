#include "kdt-rate/sysmon_device.h"

#include "common/ndjson/field.h"
#include "common/schema/sample.h"
#include "kdt-rate/count.h"
#include "kdt-rate/gauge.h"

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

static void emit(const struct sysmon_device *device, const json_t *sample, json_t *metric,
                 int64_t ticks)
{
	json_object_set_new(metric, "sourceTimestampTicks", count_json(ticks));
	metric_emit(device->capture, sample_stamp(sample, metric));
}

/* The total is the sum over the cores. The first row covers no time, and says that there are none.
 */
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
	json_t *metric = metric_new(&cpu, SOURCE_SYSMON, "device", "load-per-core", reading);
	json_object_set_new(metric, "raw", field_ref(loads, cpu.field));
	json_object_set_new(metric, "cores", field_ref(table, "EnabledCPUs"));
	return metric;
}

/* NULL unless the capture asked for all the columns. */
static json_t *memory_metric(const struct sysmon_device *device, const json_t *values)
{
	struct reading used = reading_of(0);
	for (size_t i = 0; i < COUNT_OF(pages); i++) {
		const json_t *value = gauge_column(device->columns, values, pages[i].column);
		struct reading count = gauge_read(value, METRIC_NOT_REPORTED);
		if (value == NULL)
			return NULL;
		if (count.reason)
			used = count;
		used.value += pages[i].sign * count.value * (double)device->page_size;
	}
	if (used.reason == NULL && (used.value < 0 || device->page_size == 0))
		used = reading_none(device->page_size ? METRIC_BAD_COUNT : METRIC_NO_PAGE_SIZE);
	return metric_new(&memory, SOURCE_SYSMON, "device", "used-pages", used);
}

void sysmon_device_row(const struct sysmon_device *device, const json_t *sample,
                       const json_t *table, int64_t ticks)
{
	const json_t *loads = json_object_get(table, "SystemCPUUsage");
	json_t *values = json_object_get(table, "System"), *metric;
	if (json_is_object(loads))
		emit(device, sample, cpu_metric(table, loads), ticks);
	if (values == NULL || device->columns == NULL)
		return;
	if (json_array_size(values) != json_array_size(device->columns))
		sample_reject(device->capture, sample,
		              "the system's values do not match the columns", values);
	else if ((metric = memory_metric(device, values)) != NULL)
		emit(device, sample, metric, ticks);
}
