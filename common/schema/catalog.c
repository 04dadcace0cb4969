#include "common/schema/catalog.h"

#include <string.h>

#include "common/base/status.h"

static const struct metric_info metrics[] = {
	{ "net.send", "bytes/s", STAT_MEDIAN, METRIC_RATE | METRIC_BOTH_SCOPES, "upload rate" },
	{ "net.receive", "bytes/s", STAT_MEDIAN, METRIC_RATE | METRIC_BOTH_SCOPES,
	  "download rate" },
	{ "disk.read", "bytes/s", STAT_MEDIAN, METRIC_RATE, "disk read rate" },
	{ "disk.write", "bytes/s", STAT_MEDIAN, METRIC_RATE, "disk write rate" },
	{ "sched.contextSwitches", "1/s", STAT_MEDIAN, METRIC_RATE, "context switch rate" },
	{ "sched.wakeups", "1/s", STAT_MEDIAN, METRIC_RATE, "wake-up rate" },
	{ "cpu.usage", "percent", STAT_MEDIAN, METRIC_OF_CPU | METRIC_SUFFERS_HEAT, "CPU use" },
	{ "cpu.device", "percent", STAT_MEDIAN, METRIC_SUFFERS_HEAT, "device CPU use" },
	{ "memory.footprint", "bytes", STAT_MAX, METRIC_MAY_LEAK | METRIC_OF_MEMORY, "memory" },
	{ "memory.resident", "bytes", STAT_MAX, METRIC_MAY_LEAK, "resident memory" },
	{ "memory.used", "bytes", STAT_MAX, METRIC_MAY_LEAK, "device memory" },
	{ "threads", "count", STAT_MEDIAN, 0, "thread count" },
	{ "thermal.state", "level", STAT_MAX, METRIC_STATE | METRIC_OF_HEAT, "thermal state" },
	{ "battery.level", "percent", STAT_MEDIAN, METRIC_HIGHER_IS_BETTER, "battery level" },
	{ "battery.temperature", "celsius", STAT_MEDIAN, 0, "battery temperature" },
	{ "battery.voltage", "mV", STAT_MEDIAN, METRIC_HIGHER_IS_BETTER, "battery voltage" },
	{ "battery.current", "mA", STAT_MEDIAN, METRIC_HIGHER_IS_BETTER, "battery current" },
	{ "battery.power", "mW", STAT_MEDIAN, 0, "power draw" },
	{ "gpu.device", "percent", STAT_MEDIAN, METRIC_SUFFERS_HEAT, "GPU use" },
	{ "gpu.renderer", "percent", STAT_MEDIAN, METRIC_SUFFERS_HEAT, "GPU renderer use" },
	{ "gpu.tiler", "percent", STAT_MEDIAN, METRIC_SUFFERS_HEAT, "GPU tiler use" },
	{ "gpu.fps", "fps", STAT_MEDIAN, METRIC_HIGHER_IS_BETTER | METRIC_SUFFERS_HEAT,
	  "GPU frame rate" },
	{ "gpu.memory.allocated", "bytes", STAT_MAX, METRIC_MAY_LEAK, "allocated GPU memory" },
	{ "gpu.memory.inUse", "bytes", STAT_MAX, METRIC_MAY_LEAK, "GPU memory in use" },
	{ "gpu.parameterBuffer", "bytes", STAT_MAX, METRIC_MAY_LEAK, "GPU parameter buffer" },
	{ "gpu.tiledScene", "bytes", STAT_MAX, METRIC_MAY_LEAK, "tiled scene size" },
	{ "gpu.splitScenes", "count", STAT_MAX, 0, "split scene count" },
	{ "gpu.recoveries", "count", STAT_MAX, 0, "GPU recovery count" },
	{ "frame.fps", "fps", STAT_MEDIAN,
	  METRIC_HIGHER_IS_BETTER | METRIC_OF_FRAMES | METRIC_SUFFERS_HEAT, "frame rate" },
	{ "frame.worstMs", "ms", STAT_MAX, METRIC_OF_FRAMES | METRIC_SUFFERS_HEAT, "frame time" },
	{ "frame.jank", "count", STAT_SUM, METRIC_OF_FRAMES | METRIC_STUTTER | METRIC_SUFFERS_HEAT,
	  "jank count" },
	{ "frame.bigJank", "count", STAT_SUM, METRIC_SUFFERS_HEAT, "big jank count" },
	{ "frame.stutter", "percent", STAT_MEAN, METRIC_SUFFERS_HEAT, "stutter" },
	{ "frame.hitchMs", "ms/s", STAT_MEAN,
	  METRIC_RATE | METRIC_OF_FRAMES | METRIC_STUTTER | METRIC_SUFFERS_HEAT, "hitch time" },
	{ "hang.count", "count", STAT_SUM, METRIC_OF_HANGS | METRIC_SUFFERS_HEAT, "hang count" },
	{ "hang.worstMs", "ms", STAT_MAX, METRIC_OF_HANGS | METRIC_SUFFERS_HEAT, "hang time" },
	{ "app.crashes", "count", STAT_SUM, METRIC_OF_DEATHS, "crash count" },
};

static const struct source_info sources[SOURCE_COUNT] = {
#define ROW(symbol, name, reader, ...) [SOURCE_##symbol] = { name, "kdt-" #reader, __VA_ARGS__ },
	SOURCES(ROW)
#undef ROW
};

const char *const statistic_names[STAT_COUNT] = {
	[STAT_MIN] = "min",   [STAT_P5] = "p5",   [STAT_MEDIAN] = "median",
	[STAT_MEAN] = "mean", [STAT_P90] = "p90", [STAT_P95] = "p95",
	[STAT_MAX] = "max",   [STAT_SUM] = "sum", [STAT_SLOPE] = "slope",
};

const struct source_info *source_info(enum source_id source)
{
	static const struct source_info unknown = { .period = 1, .longest_period = 10, .fresh = 2 };
	return source == SOURCE_UNKNOWN ? &unknown : &sources[source];
}

const char *source_name(enum source_id source)
{
	return source_info(source)->name;
}

const char *source_reader(enum source_id source)
{
	return source_info(source)->reader;
}

enum source_id source_named(const char *name)
{
	for (enum source_id source = 0; name && source < SOURCE_COUNT; source++)
		if (strcmp(name, sources[source].name) == 0)
			return source;
	return SOURCE_UNKNOWN;
}

const struct metric_info *metric_info(const char *name)
{
	static const struct metric_info unknown = { .statistic = STAT_MEDIAN };
	for (size_t i = 0; name && i < COUNT_OF(metrics); i++)
		if (*name == *metrics[i].name && strcmp(name, metrics[i].name) == 0)
			return &metrics[i];
	return &unknown;
}
