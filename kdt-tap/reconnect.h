/* The sessions of one run: the first, and those after a break or a restart of the phone. */
#ifndef KDT_TAP_RECONNECT_H
#define KDT_TAP_RECONNECT_H

#include "kdt-tap/session/session.h"

struct connector {
	const struct options *options;
	struct capture_writer *writer;
	struct route route; /* after the first session it names that phone */
	char udid[sizeof((struct device *)0)->udid];
	double pause;      /* before the next try; 0 is the shortest */
	double break_time; /* when the break began; 0 once a session has worked */
	struct session session;
};

/* Each gives a new session, or false with the session's fault. The others wait until `end_time`. */
bool connect_first(struct connector *connector);
bool connect_after_break(struct connector *connector, double end_time);

/* Restarts the phone, waits for it, and lets it settle. The new session is cold. */
bool connect_cold(struct connector *connector, double end_time);

#endif
