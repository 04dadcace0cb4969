#include "kdt-tap/dtx/client.h"

#include <inttypes.h>
#include <string.h>

#include "common/apple/dtx.h"
#include "common/apple/keyed_archive.h"
#include "common/base/alloc.h"
#include "common/base/bytes.h"
#include "common/base/map.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/dtx/encode.h"

struct pending_call {
	uint32_t identifier;
	int32_t channel;
	bool wants_reply;
	const char *selector;
	int32_t code;            /* unless 0, a first argument that is a C integer */
	const json_t *arguments; /* an array, of which each item is archived; or NULL */
};

enum {
	AUX_CAPACITY = 0x1f0 /* as every other client sends it */
};

static void add_message(struct buf *to, const struct dtx_message *head, const struct buf *entries,
                        const struct buf *payload)
{
	size_t aux_size = entries->size ? DTX_AUX_HEADER_SIZE + entries->size : 0;
	buf_add_le(to, 4, DTX_MAGIC);
	buf_add_le(to, 4, DTX_HEADER_SIZE);
	buf_add_le(to, 2, 0);
	buf_add_le(to, 2, 1);
	buf_add_le(to, 4, DTX_PAYLOAD_HEADER_SIZE + aux_size + payload->size);
	buf_add_le(to, 4, head->identifier);
	buf_add_le(to, 4, head->conversation);
	buf_add_le(to, 4, (uint32_t)head->channel);
	buf_add_le(to, 4, head->wants_reply);
	buf_add_le(to, 4, head->type);
	buf_add_le(to, 4, aux_size);
	buf_add_le(to, 8, aux_size + payload->size);
	if (aux_size) {
		buf_add_le(to, 8, AUX_CAPACITY);
		buf_add_le(to, 8, entries->size);
		buf_add(to, entries->data, entries->size);
	}
	buf_add(to, payload->data, payload->size);
}

static void add_entry(struct buf *entries, enum dtx_aux_type type, uint32_t word)
{
	buf_add_le(entries, 4, DTX_AUX_NULL);
	buf_add_le(entries, 4, type);
	buf_add_le(entries, 4, word);
}

/* Each adds one whole message. */
static void frame_call(struct buf *to, const struct pending_call *call)
{
	struct buf entries = { 0 }, archive = { 0 };
	if (call->code)
		add_entry(&entries, DTX_AUX_INT32, (uint32_t)call->code);
	for (size_t i = 0; i < json_array_size(call->arguments); i++) {
		encode_keyed_archive(&archive, json_array_get(call->arguments, i));
		add_entry(&entries, DTX_AUX_ARCHIVE, (uint32_t)archive.size);
		buf_add(&entries, archive.data, archive.size);
		archive.size = 0;
	}
	json_t *selector = json_string(call->selector);
	encode_keyed_archive(&archive, selector);
	json_decref(selector);
	struct dtx_message head = { .identifier = call->identifier,
		                    .channel = call->channel,
		                    .wants_reply = call->wants_reply,
		                    .type = DTX_CALL };
	add_message(to, &head, &entries, &archive);
	buf_free(&entries);
	buf_free(&archive);
}

static void frame_ack(struct buf *to, const struct dtx_message *received)
{
	struct dtx_message head = { .identifier = received->identifier,
		                    .conversation = received->conversation + 1,
		                    .channel = received->channel,
		                    .type = DTX_OK };
	add_message(to, &head, &(struct buf){ 0 }, &(struct buf){ 0 });
}

#define GREETING "_notifyOfPublishedCapabilities:"

enum {
	WRITE_SECONDS = 2 /* our messages are small: only a peer that has stopped reading blocks */
};

struct client {
	struct stream *stream;
	struct dtx_reader reader;
	struct map replies, pushes; /* handlers, by identifier and by channel */
	uint32_t last_identifier;
	int32_t last_channel;
	struct buf outgoing;
	struct fault write_fault;
	uint64_t page_size;
};

static void keep(struct map *handlers, uint32_t key, struct handler handler)
{
	if (handler.run)
		map_put(handlers, key, memcpy(xmalloc(sizeof handler), &handler, sizeof handler));
}

static void flush(struct client *client)
{
	struct deadline deadline = deadline_in(WRITE_SECONDS);
	deadline.firm = true;
	if (client->write_fault.kind == FAULT_NONE)
		client->stream->write(client->stream, client->outgoing.data, client->outgoing.size,
		                      deadline, &client->write_fault);
	client->outgoing.size = 0;
}

static void send_call(struct client *client, struct pending_call call, json_t *arguments,
                      struct handler on_reply)
{
	call.identifier = ++client->last_identifier;
	call.wants_reply = on_reply.run != NULL;
	call.arguments = arguments;
	log_detail("-> %" PRIu32 " on channel %" PRId32 ": %s", call.identifier, call.channel,
	           call.selector);
	log_value(arguments);
	keep(&client->replies, call.identifier, on_reply);
	frame_call(&client->outgoing, &call);
	json_decref(arguments);
	flush(client);
}

void client_call(struct client *client, int32_t channel, const char *selector, json_t *arguments,
                 struct handler on_reply)
{
	send_call(client, (struct pending_call){ .channel = channel, .selector = selector },
	          arguments, on_reply);
}

struct client *client_new(struct stream *stream)
{
	struct client *client = xcalloc(1, sizeof *client);
	client->stream = stream;
	client_call(client, 0, GREETING,
	            json_pack("[{si si}]", "com.apple.private.DTXConnection", 1,
	                      "com.apple.private.DTXBlockCompression", 0),
	            (struct handler){ 0 });
	return client;
}

void client_free(struct client *client)
{
	if (client == NULL)
		return;
	stream_close(client->stream);
	dtx_reader_free(&client->reader);
	map_clear(&client->replies, free);
	map_clear(&client->pushes, free);
	buf_free(&client->outgoing);
	free(client);
}

int32_t client_open(struct client *client, const char *service, struct handler on_reply,
                    struct handler on_push)
{
	int32_t channel = ++client->last_channel;
	log_detail("channel %" PRId32 " is %s", channel, service);
	keep(&client->pushes, (uint32_t)channel, on_push);
	send_call(client,
	          (struct pending_call){ .selector = "_requestChannelWithCode:identifier:",
	                                 .code = channel },
	          json_pack("[s]", service), on_reply);
	return channel;
}

void client_cancel(struct client *client, int32_t channel)
{
	free(map_remove(&client->pushes, (uint32_t)channel));
	send_call(client, (struct pending_call){ .selector = "_channelCanceled:", .code = channel },
	          NULL, (struct handler){ 0 });
}

void client_forget(struct client *client, const void *context)
{
	for (struct map_slot *slot = map_next(&client->replies, NULL); slot;) {
		bool found = ((struct handler *)slot->value)->context == context;
		if (found)
			free(map_remove(&client->replies, slot->key));
		slot = map_next(&client->replies, found ? NULL : slot);
	}
}

static void run(const struct handler *handler, struct dtx_message *message)
{
	if (handler)
		handler->run(handler->context, message);
}

static void run_once(struct map *handlers, uint32_t key, struct dtx_message *message)
{
	struct handler *handler = map_remove(handlers, key);
	run(handler, message);
	free(handler);
}

static void control(struct client *client, const struct dtx_message *message)
{
	const char *why;
	json_t *selector = keyed_archive_decode(message->payload, message->payload_size, &why);
	json_t *arguments = dtx_aux_decode(message->aux, message->aux_size, &why);
	const char *name = json_is_string(selector) ? json_string_value(selector) : "";
	int64_t code;
	log_detail("the phone calls %s", name);
	log_value(arguments);
	if (strcmp(name, "_channelCanceled:") == 0 &&
	    value_i64(json_array_get(arguments, 0), &code))
		run_once(&client->pushes, code < 0 ? 0 - (uint32_t)code : (uint32_t)code, NULL);
	if (strcmp(name, GREETING) == 0)
		field_u64(json_array_get(arguments, 0),
		          "com.apple.instruments.target.user-page-size", &client->page_size);
	json_decref(selector);
	json_decref(arguments);
}

static void dispatch(struct client *client, struct dtx_message *message)
{
	log_detail("<- %" PRIu32 ".%" PRIu32 " on channel %" PRId32 ": type %u, %zu + %zu bytes",
	           message->identifier, message->conversation, message->channel, message->type,
	           message->aux_size, message->payload_size);
	if (message->wants_reply) {
		frame_ack(&client->outgoing, message);
		flush(client);
	}
	if (message->conversation % 2)
		run_once(&client->replies, message->identifier, message);
	else if (message->channel == 0 && message->type == DTX_CALL)
		control(client, message);
	else if (message->type != DTX_BARRIER)
		run(map_get(&client->pushes, 0 - (uint32_t)message->channel), message);
}

uint64_t client_page_size(const struct client *client)
{
	return client->page_size;
}

ssize_t client_read(struct client *client, struct deadline deadline, struct fault *fault)
{
	size_t capacity;
	void *to = dtx_reader_space(&client->reader, &capacity);
	ssize_t size = client->stream->read(client->stream, to, capacity, deadline, fault);
	/* What the phone sent before a write failed is read first. */
	if (size == 0 && client->write_fault.kind) {
		*fault = client->write_fault;
		return -1;
	}
	if (size <= 0)
		return size;
	struct dtx_message message;
	enum dtx_step step = dtx_reader_took(&client->reader, (size_t)size, &message);
	if (step == DTX_BROKEN) {
		fault_set(fault, FAULT_PROTOCOL,
		          "the phone's DTX stream is damaged at %s; replug the phone",
		          client->reader.error);
		return -1;
	}
	if (step == DTX_MESSAGE) {
		dispatch(client, &message);
		buf_free(&message.body);
	}
	return size;
}

static void describe(struct buf *to, const json_t *error)
{
	static const char *const keys[] = { "NSLocalizedDescription", "NSLocalizedFailureReason",
		                            "NSLocalizedRecoverySuggestion",
		                            "BSErrorCodeDescription" };
	const json_t *info = json_object_get(error, "NSUserInfo");
	const char *domain = field_text(error, "NSDomain");
	int64_t code;
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (field_text(info, keys[i]))
			buf_printf(to, "%s ", field_text(info, keys[i]));
	if (domain && field_i64(error, "NSCode", &code))
		buf_printf(to, "(%s %" PRId64 ")", domain, code);
	else
		buf_printf(to, "(%s)",
		           field_text(error, "NS.reason") ? field_text(error, "NS.reason")
		                                          : "an error of unknown form");
	if (json_is_object(json_object_get(info, "NSUnderlyingError"))) {
		buf_add_text(to, ", because: ");
		describe(to, json_object_get(info, "NSUnderlyingError"));
	}
}

json_t *reply_value(const struct dtx_message *reply, enum fault_kind refusal, struct fault *fault)
{
	const char *why = "";
	json_t *value = reply->payload_size
	                        ? keyed_archive_decode(reply->payload, reply->payload_size, &why)
	                        : json_null();
	if (value == NULL) {
		fault_set(fault, FAULT_PROTOCOL,
		          "the reply at offset %" PRIu64 " is unreadable: %s", reply->offset, why);
		return NULL;
	}
	if (reply->type != DTX_ERROR && !field_is(value, "class", "NSError"))
		return value;
	struct buf words = { 0 };
	describe(&words, value);
	fault_set(fault, refusal, "%.1700s", words.data);
	buf_free(&words);
	json_decref(value);
	return NULL;
}

int32_t reply_pid(const json_t *value)
{
	int32_t pid;
	return value_pid(value, &pid) ? pid : 0;
}
