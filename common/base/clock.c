#include "common/base/clock.h"

#include <time.h>

static double seconds_on(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double monotonic_seconds(void)
{
	return seconds_on(CLOCK_MONOTONIC);
}

double unix_seconds(void)
{
	return seconds_on(CLOCK_REALTIME);
}
