#include "kdt-tap/link/dtx.h"

#include <inttypes.h>
#include <string.h>

#include "common/apple/keyed_archive.h"
#include "common/ndjson/field.h"

#define GREETING "_notifyOfPublishedCapabilities:"

enum {
	AUX_CAPACITY = 0x1f0, /* as every other client sends it */
	WRITE_SECONDS = 2,    /* our messages are small: only a peer that does not read blocks */
};

/* `head` gives all but the entries of its arguments and its payload. */
static void send_message(struct client *client, struct dtx_message head, struct buf entries,
                         struct buf payload)
{
	size_t aux_size = entries.size ? DTX_AUX_HEADER_SIZE + entries.size : 0;
	AUTO_FREE struct buf frame = { 0 };
	buf_add_le(&frame, 4, DTX_MAGIC);
	buf_add_le(&frame, 4, DTX_HEADER_SIZE);
	buf_add_le(&frame, 2, 0); /* fragment 0 of 1 */
	buf_add_le(&frame, 2, 1);
	buf_add_le(&frame, 4, DTX_PAYLOAD_HEADER_SIZE + aux_size + payload.size);
	buf_add_le(&frame, 4, head.identifier);
	buf_add_le(&frame, 4, head.conversation);
	buf_add_le(&frame, 4, (uint32_t)head.channel);
	buf_add_le(&frame, 4, head.wants_reply);
	buf_add_le(&frame, 4, head.type);
	buf_add_le(&frame, 4, aux_size);
	buf_add_le(&frame, 8, aux_size + payload.size);
	if (aux_size) {
		buf_add_le(&frame, 8, AUX_CAPACITY);
		buf_add_le(&frame, 8, entries.size);
		buf_add(&frame, entries.data, entries.size);
	}
	buf_add(&frame, payload.data, payload.size);
	if (client->write_fault.kind == FAULT_NONE)
		client->stream->write(client->stream, frame.data, frame.size,
		                      deadline_firm(WRITE_SECONDS), &client->write_fault);
}

static void add_entry(struct buf *entries, enum dtx_aux_type type, uint32_t word)
{
	buf_add_le(entries, 4, DTX_AUX_NULL);
	buf_add_le(entries, 4, type);
	buf_add_le(entries, 4, word);
}

static void keep(struct map *handlers, uint32_t key, struct handler handler)
{
	if (handler.run)
		*(struct handler *)map_obtain(handlers, key, sizeof handler) = handler;
}

/* `code`, unless it is 0, is a first argument that is a C integer. The others are archived. */
static void send_call(struct client *client, int32_t channel, const char *selector, int32_t code,
                      json_t *stolen_arguments, struct handler on_reply)
{
	json_auto_t *name = json_string(selector), *arguments = stolen_arguments;
	uint32_t identifier = ++client->last_identifier;
	log_detail("-> %" PRIu32 " on channel %" PRId32 ": %s", identifier, channel, selector);
	log_value(arguments);
	keep(&client->replies, identifier, on_reply);
	AUTO_FREE struct buf entries = { 0 }, archive = { 0 };
	if (code)
		add_entry(&entries, DTX_AUX_INT32, (uint32_t)code);
	for (size_t i = 0; i < json_array_size(arguments); i++) {
		encode_keyed_archive(&archive, json_array_get(arguments, i));
		add_entry(&entries, DTX_AUX_ARCHIVE, (uint32_t)archive.size);
		buf_add(&entries, archive.data, archive.size);
		archive.size = 0;
	}
	encode_keyed_archive(&archive, name);
	struct dtx_message head = { .identifier = identifier,
		                    .channel = channel,
		                    .wants_reply = on_reply.run != NULL,
		                    .type = DTX_CALL };
	send_message(client, head, entries, archive);
}

void client_call(struct client *client, int32_t channel, const char *selector, json_t *arguments,
                 struct handler on_reply)
{
	send_call(client, channel, selector, 0, arguments, on_reply);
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
	free(client);
}

int32_t client_open(struct client *client, const char *service, struct handler on_reply,
                    struct handler on_push)
{
	int32_t channel = ++client->last_channel;
	log_detail("channel %" PRId32 " is %s", channel, service);
	keep(&client->pushes, (uint32_t)channel, on_push);
	send_call(client, 0, "_requestChannelWithCode:identifier:", channel,
	          json_pack("[s]", service), on_reply);
	return channel;
}

void client_cancel(struct client *client, int32_t channel)
{
	free(map_remove(&client->pushes, (uint32_t)channel));
	send_call(client, 0, "_channelCanceled:", channel, NULL, (struct handler){ 0 });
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

static void run_once(struct map *handlers, uint32_t key, struct dtx_message *message)
{
	AUTO_FREE struct handler *handler = map_remove(handlers, key);
	if (handler)
		handler->run(handler->context, message);
}

static void control(struct client *client, const struct dtx_message *message)
{
	const char *why;
	json_auto_t *selector = keyed_archive_decode(message->payload, message->payload_size, &why);
	json_auto_t *arguments = dtx_aux_decode(message->aux, message->aux_size, &why);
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
}

static void dispatch(struct client *client, struct dtx_message *message)
{
	log_detail("<- %" PRIu32 ".%" PRIu32 " on channel %" PRId32 ": type %u, %zu + %zu bytes",
	           message->identifier, message->conversation, message->channel, message->type,
	           message->aux_size, message->payload_size);
	if (message->wants_reply) {
		struct dtx_message ack = { .identifier = message->identifier,
			                   .conversation = message->conversation + 1,
			                   .channel = message->channel,
			                   .type = DTX_OK };
		send_message(client, ack, (struct buf){ 0 }, (struct buf){ 0 });
	}
	const struct handler *on_push = map_get(&client->pushes, 0 - (uint32_t)message->channel);
	if (message->conversation % 2)
		run_once(&client->replies, message->identifier, message);
	else if (message->channel == 0 && message->type == DTX_CALL)
		control(client, message);
	else if (on_push && message->type != DTX_BARRIER)
		on_push->run(on_push->context, message);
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
	const char *domain = field_text(error, "NSDomain"),
		   *reason = field_text(error, "NS.reason");
	int64_t code;
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (field_text(info, keys[i]))
			buf_printf(to, "%s ", field_text(info, keys[i]));
	if (domain && field_i64(error, "NSCode", &code))
		buf_printf(to, "(%s %" PRId64 ")", domain, code);
	else
		buf_printf(to, "(%s)", reason ? reason : "an error of unknown form");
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
	AUTO_FREE struct buf words = { 0 };
	describe(&words, value);
	fault_set(fault, refusal, "%.1700s", words.data);
	json_decref(value);
	return NULL;
}

int32_t reply_pid(const json_t *value)
{
	int32_t pid;
	return value_pid(value, &pid) ? pid : 0;
}
