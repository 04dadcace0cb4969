/* A count as the device sent it, which may be no count at all. */
#ifndef KDT_RATE_COUNT_H
#define KDT_RATE_COUNT_H

#include <jansson.h>
#include <stdint.h>

struct count {
	enum {
		COUNT_ABSENT,
		COUNT_GOOD,     /* a whole number from 0 to 2^63 - 1 */
		COUNT_SENTINEL, /* any other number */
		COUNT_WRONG,    /* not a number */
	} state;
	int64_t value;
};

struct count count_read(const json_t *value);

/* A number; a decimal string where a double would round it. */
json_t *count_json(int64_t value);

/* A new reference to what the device sent, with a large integer spelt as by count_json. */
json_t *count_raw(json_t *value);

#endif
