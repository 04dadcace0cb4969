/*
 * One connection to a phone, all on the main thread. session.c runs its sources and timers, and
 * apps.c finds the user's apps and follows one through its restarts.
 */
#ifndef KDT_TAP_SESSION_H
#define KDT_TAP_SESSION_H

#include "kdt-tap/source.h"

enum {
	MARK_MAX_BYTES = 1024
};

/* The input of --marks, which outlasts a session. { fd } has read nothing yet. */
struct mark_input {
	int fd; /* -1 for none */
	char line[MARK_MAX_BYTES + 1];
	size_t size;
	bool truncated;
	bool begun, ended; /* some bytes have come; and then the end */
};

/* One instant of the phone's clock. */
struct mach_time {
	uint64_t ticks, numer, denom;
	uint64_t continuous_ticks; /* they count sleep too; 0 if the phone does not tell them */
	double unix_time;          /* NAN if the phone does not tell it */
};

struct app {
	char *id;      /* as the user gave it, unless that was a display name */
	json_t *entry; /* in the phone's list of apps; or NULL */
	char *hint;    /* for a message, if it is not listed: the nearest ids; or NULL */
	int32_t pid;   /* 0 while it is not running */
	unsigned processes;
};

/* The phone's list of installed apps, as last asked for. */
struct app_list {
	struct session *session;
	int32_t channel; /* 0 until it is open */
	bool answered;
	json_t *answer; /* or NULL */
	double due;     /* when the followed app is looked up again; 0 for never */
};

/* What is known of the followed app's pid. */
struct target {
	bool announced;       /* the last `target` record was about that app */
	double asked, due;    /* the last poll and the next; 0 if it is not polled */
	double owed_since;    /* no poll has told the pid since then; 0 if the last one did */
	int32_t previous_pid; /* before a break, until the first `target` after it; or 0 */
	int32_t new_pid;      /* its path was asked for since the last poll; or 0 */
};

struct session {
	const struct options *options;
	struct capture_writer *writer;
	struct mark_input *marks; /* or NULL */
	struct phone_link link;
	struct client *client;
	int32_t info_channel, control_channel; /* 0 until they are open */
	struct mach_time clock;
	bool cold; /* the phone has just restarted, and nothing was launched since */
	struct source sources[SOURCE_COUNT];
	struct watch watch;

	struct app apps[OPTIONS_MAX_APPS];
	unsigned app_count;
	struct app *app; /* the one that is followed now; NULL without any */
	struct target target;
	struct app_list list;

	struct fault fault; /* once set, the session is over */
	bool broken;        /* and so is the connection */
	double end_time;    /* when it stops as if by a signal; INFINITY for never */
	double heard_time, ping_time, marks_time, timers_time;
};

/* Connects, and reads the phone's clock. Whatever the result, end with session_free. */
bool session_connect(struct session *session, const struct options *options,
                     struct capture_writer *writer);

/* Leaves nothing but the fault. */
void session_free(struct session *session);

/*
 * These keep the session going while they wait, and so are not for handlers. False, NULL or 0 comes
 * with the session's fault, unless it says otherwise.
 */

/* Runs the timers, then reads once: for half a second at most, and not past `wake_time`. */
bool session_step(struct session *session, double wake_time);

/* Waits up to ANSWER_SECONDS for a handler to set the flag, and returns it. That is no fault. */
bool session_await(struct session *session, const bool *flag);

/* Returns the channel. A refusal or silence goes to *fault, which may be the session's own. */
int32_t session_open(struct session *session, const char *service, struct fault *fault);
json_t *session_ask(struct session *session, int32_t channel, const char *selector,
                    json_t *stolen_arguments);
bool session_read_clock(struct session *session, struct mach_time *clock);

/* Goes on until no source is starting any more. */
bool session_settle(struct session *session);

/* Stops those sources (a bit each) and takes what they still send, even after a signal. */
void session_stop_sources(struct session *session, unsigned sources);
void session_restart_trace(struct session *session);

/* Ends the session with the fault of an unavailable source. */
void session_blame(struct session *session, const struct source *source);

/* A new array of the phone's entries for all apps. That loads the phone, and can take long. */
json_t *apps_list(struct session *session);

/* Fills `apps`. The options' apps become their ids, each once, since a later list may be late. */
bool apps_resolve(struct session *session);
bool apps_follow(struct session *session, unsigned index);

/* Asks for the pid, 0 if the app is not running. */
bool apps_find_pid(struct session *session, const struct app *app, int32_t *pid);

/* The rest only asks, and never waits. This returns when it next needs the call, or INFINITY. */
double target_run_timer(struct session *session, double now);

/* Follows another of the apps. The next target_note announces it. */
void target_select(struct session *session, unsigned index);

/* Takes the pid that the app has now, and writes a `target` if that has changed. */
void target_note(struct session *session, int32_t pid);

/* Writes a `target`. `ending` says that we are about to end the process. */
void target_write(struct session *session, bool ending);

void apps_free(struct session *session);

#endif
