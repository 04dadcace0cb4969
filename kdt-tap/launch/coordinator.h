/* The rules of controlled launches: what to do next, given the time and the trace. No I/O. */
#ifndef KDT_TAP_COORDINATOR_H
#define KDT_TAP_COORDINATOR_H

#include <stdbool.h>
#include <stdint.h>

#include "kdt-tap/options/options.h"

enum {
	FLOW_SECONDS = 5,     /* for context switches to show before a launch */
	MIN_WAIT_SECONDS = 4, /* before a launch can be called stalled */
	MAX_LAUNCH_RETRIES = 3,
};

/* The caller carries each action out in full before it asks for the next. */
enum action {
	ACTION_WAIT, /* until `wake_time`, or until more of the trace arrives */
	ACTION_END_APP,
	ACTION_RESTART_TRACE,
	ACTION_LAUNCH,  /* open the window, and launch */
	ACTION_CLOSE,   /* for `reason`; then call coordinator_close */
	ACTION_GIVE_UP, /* no switches come any more, even after a restart */
	ACTION_FINISH,
};

enum stage {
	STAGE_IDLE,
	STAGE_APP_ENDED,
	STAGE_COOLING,
	STAGE_AWAITING_FLOW,
	STAGE_LAUNCHED,
	STAGE_WATCHING,
};

struct launch_status {
	double now;
	uint64_t switches; /* context switches on this connection; a trace may have none */
	bool complete;     /* the launch has shown all that is waited for */
};

/* { plan } is one that has launched nothing yet. */
struct coordinator {
	struct plan plan;
	unsigned closed; /* launches so far, warm-ups included */
	enum stage stage;
	double wake_time, launch_time;
	uint64_t switches; /* at the last check */
	unsigned retries;  /* of the launch under way */
	bool trace_dead, restarted;
	const char *reason; /* complete, stalled or timeout; the caller may make it exited */
};

enum action coordinator_next(struct coordinator *coordinator, struct launch_status observation);

/* The index of the app whose turn it is, or at the end of the last one. */
unsigned coordinator_app(const struct coordinator *coordinator);

/* The round under way counts from 0, warm-ups included. */
unsigned coordinator_round(const struct coordinator *coordinator);

/* The same from 1 after the warm-ups, and 0 for those. */
unsigned coordinator_run(const struct coordinator *coordinator);

/* The window has closed, by an action or not. Its run is never tried again. */
void coordinator_close(struct coordinator *coordinator);

/* The phone was too busy to launch. True if the launch is to be tried again. */
bool coordinator_retry(struct coordinator *coordinator);

/* Starts the launch under way afresh, on a new connection. */
void coordinator_resume(struct coordinator *coordinator);

/* Whether the next launch is a run, and no warm-up. */
bool coordinator_next_is_run(const struct coordinator *coordinator);

bool coordinator_finished(const struct coordinator *coordinator);

#endif
