/* A value with its unit, as a person writes and reads it. `unit` is a metric's, or NULL. */
#ifndef KDT_STATS_QUANTITY_H
#define KDT_STATS_QUANTITY_H

#include <stdbool.h>

struct quantity {
	char text[96];
};

/* To three digits, as in "1.9 GB" or "fair". With `is_slope` it is a growth, as in "2 kB/s". */
struct quantity quantity(double value, const char *unit, bool is_slope);

/* The same with as many more digits as tell it from the other value. */
struct quantity quantity_beside(double value, double other, const char *unit, bool is_slope);

/* Reads "500MB", "1.5 s", "fair" or a plain number into `unit`; a slope may end in /s, /min or /h.
 */
bool quantity_read(const char *text, const char *unit, bool is_slope, double *value);

/* What quantity_read takes, for a message. */
const char *quantity_forms(const char *unit);

#endif
