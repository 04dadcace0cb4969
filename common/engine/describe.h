/* Every statistic that a name may end in, of readings over time. No I/O. */
#ifndef KDT_ENGINE_DESCRIBE_H
#define KDT_ENGINE_DESCRIBE_H

#include "common/engine/statistics.h"

struct observation {
	double seconds; /* NaN if it is unknown */
	double value;
	uint32_t process;
};

/* What the values are too few for is NaN. */
struct description {
	size_t count;
	double of[STAT_COUNT];
	double slope_low, slope_high; /* the least and the most that parts of the time show */
};

/*
 * The slope is the growth that lasts. Each process's readings are cut into eight parts, whose
 * lowest points are joined: the floor. The slope is the floor's median over time, which a warm-up,
 * a sawtooth, one purge or one peak hardly moves. The observations are left in another order.
 */
struct description describe(struct observation *all, size_t count);

#endif
