/* The statistics that a name may end in. No I/O. */
#ifndef KDT_STATS_DESCRIBE_H
#define KDT_STATS_DESCRIBE_H

#include <stddef.h>
#include <stdint.h>

#include "common/schema/catalog.h"

struct observation {
	double seconds; /* NaN if it is unknown */
	double value;
	uint32_t process;
};

/* What the values are too few for is NaN. */
struct description {
	size_t count;
	double of[STAT_COUNT];
};

/*
 * The slope is by least squares within each process, so that a restart does not hide a leak. The
 * observations are left in another order.
 */
struct description describe(struct observation *all, size_t count);

#endif
