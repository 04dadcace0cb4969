/* Hands each record to the source that it concerns. */
#ifndef KDT_RATE_H
#define KDT_RATE_H

#include "kdt-rate/device_net.h"
#include "kdt-rate/process_net.h"
#include "kdt-rate/sysmon.h"

struct rate {
	struct targets targets;
	struct process_net process_net;
	struct device_net device_net;
	struct sysmon sysmon;
	uint64_t process_seq, device_seq; /* the latest seen; 0 before the first */
};

/* `excluded` has interface names as its keys. Both arguments must outlive `rate`. */
void rate_init(struct rate *rate, const struct capture *capture, const json_t *excluded);

/* The callbacks of struct filter. */
void rate_record(void *rate, const struct record *record);
void rate_finish(void *rate);

#endif
