/* A source of records: an Instruments service on a DTX channel, or a relay, which is a lockdown
 * service with a connection of its own. */
#ifndef KDT_TAP_SOURCE_H
#define KDT_TAP_SOURCE_H

#include <plist/plist.h>

#include "common/schema/catalog.h"
#include "kdt-tap/link/dtx.h"
#include "kdt-tap/options/options.h"
#include "kdt-tap/output/writer.h"
#include "kdt-tap/session/watch.h"

/* Only the DTX connection is waited for. Other input is polled this often. */
#define POLL_SECONDS 0.01

enum {
	STALL_SECONDS = 5
};

enum source_state {
	SOURCE_OFF,
	SOURCE_STARTING,
	SOURCE_STARTED,
	SOURCE_STALLED,
	SOURCE_STOPPING,
	SOURCE_UNAVAILABLE,
};

struct source {
	const struct source_kind *kind;
	/* The session's. */
	const struct options *options;
	struct capture_writer *writer;
	struct link *link;
	struct client *client;
	struct watch *watch;
	int32_t info_channel;

	enum source_state state;
	int32_t channel; /* 0 while it has none */
	json_t *config;  /* for its `source` records, or NULL */
	const char *preset;
	uint64_t data_count, heartbeats; /* the latter are signs of life that hold no data */
	double owed_since;    /* it has owed us an answer or data since then; 0 if it owes none */
	double due;           /* when the kind's timer runs; 0 for never */
	unsigned attempts;    /* for the kind's own use */
	int32_t pid;          /* the same */
	plist_t held;         /* the same */
	int32_t app_pid;      /* of the followed app; 0 while it is not running */
	double stall_seconds; /* a silence of this long is still no stall; may be 0 */
	double started_time, app_time; /* for the kind's own use */
	bool wants_restart;            /* it has died, or its configuration is out of date */
	struct fault fault;            /* why it is unavailable */

	/* For a lockdown service. */
	struct stream *stream; /* NULL while it has none */
	struct buf input;
	double poll_time, lost_time; /* the latter is 0 unless the connection has broken */
};

/* What a source module provides. All but `start` may be NULL. */
struct source_kind {
	enum source_id id;
	const char *service;
	bool periodic;     /* it pushes data steadily, so that silence is a stall */
	bool optional;     /* a phone may well lack it, so --check fails only if it was asked for */
	const char *quiet; /* for --check: why it may send nothing; NULL if it must */
	const char *idle;  /* the same, where only heartbeats come */
	/* The service is open: make the calls that start the flow. */
	void (*start)(struct source *source);
	/* The service has pushed a message. By default that is data. */
	void (*push)(struct source *source, struct dtx_message *message);
	/*
	 * A kind with this owns a lockdown service. It takes the message that the bytes begin with,
	 * and returns its size; or 0 until that is whole.
	 */
	size_t (*receive)(struct source *source, const void *bytes, size_t size);
	void (*timer)(struct source *source, double now);
	/* The target's pid has just been confirmed; 0 if it is not running. */
	void (*target)(struct source *source, int32_t pid);
	/* Make the calls that end the flow, and see to it that source_stopped follows. */
	void (*stop)(struct source *source);
	const char *stop_selector; /* in place of that, where the reply to one call confirms it */
};

/* For the session. Only the first waits, and only for a lockdown service; it writes nothing. */
void source_connect(struct source *source);
void source_start(struct source *source);
void source_stop(struct source *source);
void source_free(struct source *source);

/* Returns when it next needs this call; INFINITY for never. */
double source_run_timers(struct source *source, double now);

/* Sets the fault to that of an unavailable source, with its name. */
void source_blame(const struct source *source, struct fault *fault);

/* Started or stalled. */
bool source_live(const struct source *source);

/*
 * For the modules. `arguments` is stolen, and may be NULL. `on_reply` gets the source as its
 * context; if it is NULL, a refusal makes the source unavailable.
 */
void source_call(struct source *source, const char *selector, json_t *arguments,
                 client_fn *on_reply);

/* The handler for a reply that confirms a start. */
void source_on_started(void *source, struct dtx_message *reply);

/* Writes the message, and takes its body away. Data also shows that the source works. */
void source_record(struct source *source, struct dtx_message *message);
void source_data(struct source *source, struct dtx_message *message);

/* Data that answers a poll. If the very first is a refusal, the source is unavailable. */
void source_polled(void *source, struct dtx_message *reply);

void source_started(struct source *source);
void source_stalled(struct source *source);
void source_unavailable(struct source *source, const struct fault *fault);

/* `reason` may be NULL. */
void source_stopped(struct source *source, const char *reason);

/* Gives the channel or the connection up, with all that is still to come on it. */
void source_close(struct source *source);

/* For the modules. Sends the stolen plist, after its length. */
void relay_send(struct source *source, plist_t stolen);

/* Whether the reply, which may be NULL, has that Status. If not, the source is unavailable. */
bool relay_accepted(struct source *source, plist_t reply, const char *status);

/* Writes a copy of the bytes as one raw message, which also shows that the source works. */
void relay_data(struct source *source, const void *bytes, size_t size);

#endif
