/* Every source and every metric, each described once. A new gauge is a row here. */
#ifndef KDT_CATALOG_H
#define KDT_CATALOG_H

#include <stdbool.h>

/*
 * The symbol, and the members of struct source_info, with the reader less its "kdt-". kdt-tap has a
 * source_SYMBOL for each row, and kdt-rate a reader_SYMBOL for each of its own.
 */
#define SOURCES(ROW) \
	ROW(KDEBUG, "kdebug", phases, 1, 10, 2, false) \
	ROW(PROCESS_NET, "process-net", rate, 1, 10, 2, false) \
	ROW(DEVICE_NET, "device-net", rate, 1, 10, 2, false) \
	ROW(SYSMON, "sysmon", rate, 1, 10, 2, false) \
	ROW(GPU, "gpu", gpu, 1, 10, 2, false) \
	ROW(PROCLIST, "proclist", life, 1, 10, 2, false) \
	ROW(BATTERY, "battery", rate, 20, 30, 30, true) \
	ROW(LOG, "log", life, 0, 0, 0, false)

enum source_id {
	SOURCE_UNKNOWN = -1, /* absent, or of a later release */
#define ROW(symbol, ...) SOURCE_##symbol,
	SOURCES(ROW)
#undef ROW
	SOURCE_COUNT,
};

/* Times are in seconds, and 0 for a source that gives no metric. */
struct source_info {
	const char *name;
	const char *reader;    /* the filter that makes results of its records */
	double period;         /* between readings, as a rule */
	double longest_period; /* readings that are further apart have a hole between them */
	double fresh;          /* an older value is no longer current */
	bool holds;            /* a reading stands for the time after it, not before */
};

/* SOURCE_UNKNOWN has a row too, with no name and no reader. */
const struct source_info *source_info(enum source_id source);
const char *source_name(enum source_id source);
const char *source_reader(enum source_id source);

/* `name` may be NULL. */
enum source_id source_named(const char *name);

enum statistic {
	STAT_MIN,
	STAT_P5,
	STAT_MEDIAN,
	STAT_MEAN,
	STAT_P90,
	STAT_P95,
	STAT_MAX,
	STAT_SUM,
	STAT_SLOPE,
	STAT_COUNT,
};

extern const char *const statistic_names[STAT_COUNT];

enum metric_trait {
	METRIC_HIGHER_IS_BETTER = 1 << 0,
	METRIC_RATE = 1 << 1,        /* an amount over its window, per second */
	METRIC_STATE = 1 << 2,       /* it steps from one level to the next */
	METRIC_BOTH_SCOPES = 1 << 3, /* of a process and of the device, if only one is recorded */
	METRIC_MAY_LEAK = 1 << 4,    /* it should stay level, so summaries show its slope */
	METRIC_STUTTER = 1 << 5,     /* a value over 0 is one */
	/* The report of a watch leads with these. */
	METRIC_OF_FRAMES = 1 << 6,
	METRIC_OF_HANGS = 1 << 7,
	METRIC_OF_CPU = 1 << 8,
	METRIC_OF_MEMORY = 1 << 9,
	METRIC_SUFFERS_HEAT = 1 << 10, /* a warm phone makes it worse */
	/* A budget on either takes the place of a rule of kdt-stats. */
	METRIC_OF_HEAT = 1 << 11,
	METRIC_OF_DEATHS = 1 << 12,
};

struct metric_info {
	const char *name, *unit;
	enum statistic statistic; /* where a budget or --on names none */
	unsigned traits;
	const char *words; /* what a sentence calls it */
};

/* Never NULL: any other name, or NULL, gets a plain gauge's row, with no name, unit or words. */
const struct metric_info *metric_info(const char *name);

#endif
