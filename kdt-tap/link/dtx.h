/* The host's side of a DTX connection. No call waits, so a silent service holds up no other. */
#ifndef KDT_TAP_DTX_H
#define KDT_TAP_DTX_H

#include "common/apple/dtx.h"
#include "common/base/map.h"
#include "kdt-tap/link/message.h"

#define SERVICE_PREFIX "com.apple.instruments.server.services."

/* It may take the message's body away, by leaving an empty one. */
typedef void client_fn(void *context, struct dtx_message *message);

struct handler {
	client_fn *run; /* NULL for none */
	void *context;
};

struct client {
	struct stream *stream;
	struct dtx_reader reader;
	struct map replies, pushes; /* handlers, by identifier and by channel */
	uint32_t last_identifier;
	int32_t last_channel;
	struct fault write_fault;
	uint64_t page_size; /* of the phone's memory in bytes, as its greeting told; or 0 */
};

/* Owns the stream, and greets the phone. */
struct client *client_new(struct stream *stream);
void client_free(struct client *client);

/*
 * Asks for a channel, and returns its code. `on_push` gets what the service sends unasked, and
 * NULL if the phone ends the channel.
 */
int32_t client_open(struct client *client, const char *service, struct handler on_reply,
                    struct handler on_push);

/* Ends the channel, and forgets its handlers. */
void client_cancel(struct client *client, int32_t channel);

/* `arguments` is a stolen array, or NULL. A failure to send shows in client_read. */
void client_call(struct client *client, int32_t channel, const char *selector, json_t *arguments,
                 struct handler on_reply);

/* No reply that is still to come goes to that context. */
void client_forget(struct client *client, const void *context);

/* Reads once, and runs a handler if that completes a message. Returns as a stream's read does. */
ssize_t client_read(struct client *client, struct deadline deadline, struct fault *fault);

/*
 * A new value; null for an empty reply. An NSError gives NULL and a fault of the kind `refusal`,
 * whose message is the whole chain of errors. A damaged archive gives NULL and FAULT_PROTOCOL.
 */
json_t *reply_value(const struct dtx_message *reply, enum fault_kind refusal, struct fault *fault);

/* A process id; 0 if the value is none. */
int32_t reply_pid(const json_t *value);

#endif
