/*
 * Controlled launches. coordinator.c has their rules, with no I/O. launcher.c carries its actions
 * out, and is the only file that ends, launches or resumes an app.
 */
#ifndef KDT_TAP_LAUNCHER_H
#define KDT_TAP_LAUNCHER_H

#include "kdt-tap/session.h"

enum action {
	ACTION_WAIT, /* until `wake_time`, or until more of the trace arrives */
	ACTION_END_APP,
	ACTION_RESTART_TRACE,
	ACTION_LAUNCH,  /* open the window, and launch */
	ACTION_CLOSE,   /* for `reason`; then call coordinator_close */
	ACTION_GIVE_UP, /* no switches come any more, even after a restart */
};

struct coordinator {
	struct plan plan;
	unsigned closed; /* launches so far, warm-ups included; the rest is of one connection */

	/* Carries an action out, and updates the next three. False if that has ended the try. */
	bool (*perform)(void *context, enum action action);
	void *context;
	double now;
	uint64_t switches; /* context switches so far; a trace may have none */
	bool complete;     /* the launch has shown all that is waited for */

	double wake_time;
	const char *reason; /* complete, stalled or timeout; an action may make it exited */
	unsigned retries;   /* of the launch under way */
	bool trace_dead, restarted;
};

/* Tries the next launch once. */
void coordinator_launch(struct coordinator *self);

/* The phone was too busy to launch. True if the launch is to be tried again. */
bool coordinator_retry(struct coordinator *self);

/* The window has closed, by ACTION_CLOSE or not. Its run is never tried again. */
void coordinator_close(struct coordinator *self);

bool coordinator_finished(const struct coordinator *self);

/* The index of the app whose turn it is, or at the end of the last one. */
unsigned coordinator_app(const struct coordinator *self);

/* The round under way: from 1 after the warm-ups, and 0 for those. */
unsigned coordinator_run(const struct coordinator *self);

/*
 * Makes the launches that are still to be made, until the session ends or launcher_needs_restart
 * holds. Each window that it opens, it closes. Returns the pid of the last launch, or 0.
 */
int32_t launcher_run(struct session *session, struct coordinator *coordinator);

/* Whether --cold wants the phone restarted before the next launch. */
bool launcher_needs_restart(const struct session *session, const struct coordinator *coordinator);

/* A source that is unavailable though launches need it, or NULL. */
const struct source *launcher_missing_source(const struct session *session);

#endif
