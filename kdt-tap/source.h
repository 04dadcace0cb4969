/*
 * A source of records: an Instruments service on a DTX channel, or a relay, which is a lockdown
 * service with a connection of its own. Each file of sources/ defines one kind.
 */
#ifndef KDT_TAP_SOURCE_H
#define KDT_TAP_SOURCE_H

#include "kdt-tap/link/dtx.h"
#include "kdt-tap/watch.h"
#include "kdt-tap/writer.h"

/* Only the DTX connection is waited for. Other input is polled this often. */
#define POLL_SECONDS 0.01
#define STALL_SECONDS 5

enum source_state {
	SOURCE_OFF,
	SOURCE_STARTING,
	SOURCE_STARTED,
	SOURCE_STALLED,
	SOURCE_STOPPING,
	SOURCE_UNAVAILABLE,
};

struct source {
	enum source_id id;
	const struct source_kind *kind;
	/* The session's. */
	const struct options *options;
	struct capture_writer *writer;
	struct phone_link *link;
	struct client *client;
	struct watch *watch;
	int32_t info_channel;
	int32_t app_pid; /* of the followed app; 0 while it is not running */

	enum source_state state;
	struct fault fault; /* why it is unavailable */
	int32_t channel;    /* 0 while it has none */
	json_t *config;     /* these two are for its `source` records, and may be NULL */
	const char *preset;
	uint64_t data_count, heartbeats; /* the latter are signs of life that hold no data */
	double owed_since;    /* it has owed us an answer or data since then; 0 if it owes none */
	double stall_seconds; /* a silence of this long is still no stall; may be 0 */
	double due;           /* when the kind's timer runs; 0 for never */
	bool wants_restart;   /* it has died, or its configuration is out of date */

	/* For a relay. */
	struct stream *stream; /* NULL while it has none */
	struct buf input;
	double poll_time, lost_time; /* the latter is 0 unless the connection has broken */

	/* For the kind's own use. */
	unsigned attempts;
	int32_t pid;
	plist_t held;
	double started_time, app_time;
};

/* All functions but `start` may be NULL. */
struct source_kind {
	const char *service;
	bool periodic;     /* it pushes data steadily, so that silence is a stall */
	bool optional;     /* a phone may well lack it, so --check fails only if it was asked for */
	const char *quiet; /* for --check: why it may send nothing; NULL if it must */
	const char *idle;  /* the same, where only heartbeats come */
	/* The service is open: make the calls that start the flow. */
	void (*start)(struct source *source);
	/* The service has pushed a message. By default that is data. */
	void (*push)(struct source *source, struct dtx_message *message);
	/* Only of a relay: takes the first message, and returns its size; 0 until it is whole. */
	size_t (*receive)(struct source *source, const void *bytes, size_t size);
	void (*timer)(struct source *source);
	/* The followed app's pid has just been confirmed; 0 if it is not running. */
	void (*target)(struct source *source, int32_t pid);
	/* Make the calls that end the flow, and see to it that source_stopped follows. */
	void (*stop)(struct source *source);
	const char *stop_selector; /* in place of that, where the reply to one call confirms it */
};

/* Started or stalled. */
static inline bool source_live(const struct source *source)
{
	return source->state == SOURCE_STARTED || source->state == SOURCE_STALLED;
}

/* For the session. Only the first waits, and only for a relay; it writes nothing. */
void source_connect(struct source *source);
void source_start(struct source *source);
void source_stop(struct source *source);
void source_free(struct source *source);

/* Returns when it next needs this call; INFINITY for never. */
double source_run_timers(struct source *source, double now);

/* For the kinds. These change the state and announce it. `reason` may be NULL. */
void source_started(struct source *source);
void source_stalled(struct source *source);
void source_stopped(struct source *source, const char *reason);
void source_unavailable(struct source *source); /* for its `fault` */

/* Gives the channel or the connection up, with all that is still to come on it. */
void source_close(struct source *source);

/* Writes the message, and takes its body away. Data also shows that the source works. */
void source_data(struct source *source, struct dtx_message *message);

/*
 * `arguments` is stolen, and may be NULL. `on_reply` gets the source as its context; if it is NULL,
 * a refusal makes the source unavailable.
 */
void source_call(struct source *source, const char *selector, json_t *arguments,
                 client_fn *on_reply);

/* Handlers: for a reply that confirms a start, and for data that answers a poll. */
client_fn source_on_started, source_on_polled;

/* For relays. Sends the stolen plist, after its length. */
void relay_send(struct source *source, plist_t stolen);

/* Whether the reply, which may be NULL, has that Status. If not, the source is unavailable. */
bool relay_accepted(struct source *source, plist_t reply, const char *status);

/* Writes a copy of the bytes as data. */
void relay_data(struct source *source, const void *bytes, size_t size);

/* For the two taps, CoreProfile and sysmon. Sends the source's `config`, and starts the tap. */
void tap_start(struct source *source);

/* The tap then sends what it has left, and a message that says so. */
void tap_stop(struct source *source);

enum tap_news {
	TAP_NO_NEWS,
	TAP_HEARTBEAT, /* it is running, and has nothing to send */
	TAP_BATCH_END, /* of rows, or of the pieces of a stackshot */
	TAP_FAILURE,   /* a tap reports one only this way; its words are in the source's `fault` */
};

/* Writes a control message, and acts on all but the news. */
enum tap_news tap_control(struct source *source, struct dtx_message *message);

#endif
