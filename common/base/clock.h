/* The host's clocks, in seconds. */
#ifndef KDT_CLOCK_H
#define KDT_CLOCK_H

/* For deadlines. */
double monotonic_seconds(void);

/* Since 1970. This clock may step. */
double unix_seconds(void);

#endif
