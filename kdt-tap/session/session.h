/* One connection to a phone, with its sources, timers and --marks. All of it runs on the main
 * thread. */
#ifndef KDT_TAP_SESSION_H
#define KDT_TAP_SESSION_H

#include <stdbool.h>
#include <stddef.h>

#include "kdt-tap/options/options.h"
#include "kdt-tap/output/writer.h"
#include "kdt-tap/session/source.h"
#include "kdt-tap/session/target.h"
#include "kdt-tap/session/watch.h"

enum {
	MARK_MAX_BYTES = 1024
};

/* `truncated` tells that the line was longer than MARK_MAX_BYTES. */
typedef void mark_fn(void *context, const char *name, bool truncated);

/* { fd } is one that has read nothing yet. */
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

struct session {
	const struct options *options;
	struct capture_writer *writer;
	struct link link;
	bool cold; /* the phone has just restarted, and nothing was launched since */
	struct mach_time clock;
	struct client *client;
	int32_t info_channel; /* 0 until it is open */
	struct source sources[SOURCE_COUNT];
	struct target target;
	struct watch *watch;
	struct mark_input *marks; /* or NULL */

	struct fault fault; /* once set, the session is over */
	bool broken;        /* and so is the connection */
	double end_time;    /* when it stops as if by a signal; INFINITY for never */
	double wake_time, heard_time, ping_time, marks_time, timers_time;
};

/* Connects, and reads the phone's clock. Whatever the result, end with session_free. */
bool session_connect(struct session *session, const struct options *options,
                     const struct route *route, struct capture_writer *writer);
void session_free(struct session *session);

/* Runs the timers, then reads once, for half a second at most. False once the session is over. */
bool session_step(struct session *session);

/* The next wait ends no later than that. */
void session_wake(struct session *session, double time);

/*
 * These keep the session going while they wait, and so are not for handlers. A refusal or silence
 * goes to *fault, which may be the session's own; if the session ends, its fault does.
 */
bool session_open(struct session *session, int32_t *channel, const char *service,
                  struct fault *fault);
json_t *session_ask(struct session *session, int32_t channel, const char *selector,
                    json_t *stolen_arguments, struct fault *fault);

/* False with the session's fault. */
bool session_read_clock(struct session *session, struct mach_time *clock);

/* A new value: `continuous_ticks`, or null. */
json_t *mach_time_continuous(const struct mach_time *clock);

/* Goes on until no source is starting any more. False once the session is over. */
bool session_settle(struct session *session);

/* Stops the kernel trace, and starts it again. */
void session_restart_trace(struct session *session);

/* Stops those sources (a bit each) and takes what they still send, even after a signal. */
void session_stop_sources(struct session *session, unsigned sources);

#endif
