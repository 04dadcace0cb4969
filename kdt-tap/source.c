#include "kdt-tap/source.h"

#include <inttypes.h>
#include <math.h>

#include "common/apple/keyed_archive.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/log.h"

static void announce(struct source *source, enum source_state state, const char *word,
                     const char *reason)
{
	const char *name = source_name(source->id);
	source->state = state;
	log_detail("%s is %s%s%s", name, word, reason ? ": " : "", reason ? reason : "");
	writer_write(source->writer, RECORD_SOURCE,
	             json_pack("{ss ss so sO? ss*}", "source", name, "state", word, "reason",
	                       record_text(reason), "config", source->config, "preset",
	                       source->preset));
}

void source_close(struct source *source)
{
	if (source->channel)
		client_cancel(source->client, source->channel);
	client_forget(source->client, source);
	stream_close(source->stream);
	buf_free(&source->input);
	source->channel = 0;
	source->stream = NULL;
	source->owed_since = source->due = source->lost_time = 0;
	source->wants_restart = false;
}

void source_free(struct source *source)
{
	stream_close(source->stream);
	buf_free(&source->input);
	json_decref(source->config);
	plist_free(source->held);
}

void source_started(struct source *source)
{
	if (source->state == SOURCE_STARTING || source->state == SOURCE_STALLED)
		announce(source, SOURCE_STARTED, "started", NULL);
	source->owed_since = source->kind->periodic ? monotonic_seconds() : 0;
}

void source_stalled(struct source *source)
{
	if (source->state == SOURCE_STARTED)
		announce(source, SOURCE_STALLED, "stalled",
		         "it has gone quiet, though the connection is open");
}

void source_stopped(struct source *source, const char *reason)
{
	source_close(source);
	announce(source, SOURCE_OFF, "stopped", reason);
}

void source_unavailable(struct source *source)
{
	source_close(source);
	announce(source, SOURCE_UNAVAILABLE, "unavailable", source->fault.message);
}

void source_data(struct source *source, struct dtx_message *message)
{
	source_started(source);
	source->data_count++;
	writer_raw(source->writer, source->id, message);
}

/* Channels */

static bool accepted(struct source *source, const struct dtx_message *reply)
{
	json_auto_t *value = reply_value(reply, FAULT_PROTOCOL, &source->fault);
	if (value == NULL) {
		fault_within(&source->fault, "the phone refuses it");
		source_unavailable(source);
	}
	return value != NULL;
}

/* Only a refusal of the very first poll ends the source. */
void source_on_polled(void *context, struct dtx_message *reply)
{
	struct source *source = context;
	if (source->data_count || reply->type != DTX_ERROR || accepted(source, reply))
		source_data(source, reply);
}

void source_on_started(void *source, struct dtx_message *reply)
{
	if (accepted(source, reply))
		source_started(source);
}

static void on_any_reply(void *source, struct dtx_message *reply)
{
	accepted(source, reply);
}

static void on_stopped(void *source, struct dtx_message *reply)
{
	source_stopped(source,
	               reply->type == DTX_ERROR ? "the phone refused the call to stop" : NULL);
}

static void on_open(void *context, struct dtx_message *reply)
{
	struct source *source = context;
	if (accepted(source, reply) && source->state == SOURCE_STARTING)
		source->kind->start(source);
}

static void on_push(void *context, struct dtx_message *message)
{
	struct source *source = context;
	if (message) {
		(source->kind->push ? source->kind->push : source_data)(source, message);
		return;
	}
	source->channel = 0;
	fault_set(&source->fault, FAULT_PROTOCOL, "the phone closed its channel");
	source_unavailable(source);
}

void source_call(struct source *source, const char *selector, json_t *arguments,
                 client_fn *on_reply)
{
	client_call(source->client, source->channel, selector, arguments,
	            (struct handler){ on_reply ? on_reply : on_any_reply, source });
}

/* Taps */

/* A harmless notice has the top bit too, beside bit 28. */
#define TAP_STATUS_MASK 0x90000000u
#define TAP_STATUS_FAILED 0x80000000u

enum {
	KIND_FINISHED = 5,
	KIND_METADATA = 7,
	KIND_HEARTBEAT = 8, /* or a status */
	KIND_BATCH_END = 1024,
};

void tap_start(struct source *source)
{
	json_t *sent = json_deep_copy(source->config), *trigger;
	size_t i;
	json_array_foreach(json_object_get(sent, "tc"), i, trigger) {
		json_t *filter = json_object_get(trigger, "kdf2");
		if (json_is_array(filter))
			json_object_set_new(trigger, "kdf2", encode_set(json_incref(filter)));
	}
	source_call(source, "setConfig:", json_pack("[o]", sent), NULL);
	source_call(source, "start", NULL, NULL);
}

void tap_stop(struct source *source)
{
	source_call(source, "stop", NULL, NULL);
}

enum tap_news tap_control(struct source *source, struct dtx_message *message)
{
	const char *why;
	json_auto_t *control = keyed_archive_decode(message->payload, message->payload_size, &why);
	int64_t kind = -1, status = 0;
	field_i64(control, "k", &kind);
	field_i64(control, "status", &status);
	if (kind != KIND_METADATA)
		log_value(control);
	else if (json_object_size(json_object_get(control, "sm")) &&
	         source->state == SOURCE_STARTING)
		source_started(source);
	writer_raw(source->writer, source->id, message);
	if (((uint32_t)status & TAP_STATUS_MASK) == TAP_STATUS_FAILED) {
		const char *notice = field_text(control, "notice");
		fault_set(&source->fault, FAULT_PROTOCOL,
		          "the phone says: %s (status 0x%" PRIx32 ")", notice ? notice : "nothing",
		          (uint32_t)status);
		return TAP_FAILURE;
	}
	if (kind == KIND_FINISHED && source->state == SOURCE_STOPPING)
		source_stopped(source, NULL);
	if (kind == KIND_HEARTBEAT && !json_object_get(control, "status")) {
		source->heartbeats++;
		return TAP_HEARTBEAT;
	}
	return kind == KIND_BATCH_END ? TAP_BATCH_END : TAP_NO_NEWS;
}

/* Relays */

/* A lost phone must show first on the DTX connection, where it is a break of the whole capture. */
#define GRACE_SECONDS 0.5

enum {
	READ_BYTES = 64 * 1024,
	MAX_READS = 16, /* in a row, so that a flood holds up no other source */
	WRITE_SECONDS = 2,
};

static bool is_open(const struct source *source)
{
	return source->stream && source->lost_time == 0;
}

static void lose(struct source *source)
{
	fault_within(&source->fault, source->kind->service);
	source->lost_time = monotonic_seconds();
}

void relay_send(struct source *source, plist_t stolen)
{
	if (!is_open(source))
		plist_free(stolen);
	else if (!message_send(source->stream, stolen, deadline_firm(WRITE_SECONDS),
	                       &source->fault))
		lose(source);
}

/* The kind may end the source at any message. */
static void deliver(struct source *source)
{
	size_t done = 0, size = 1;
	for (; size && source->stream && done < source->input.size; done += size)
		size = source->kind->receive(source, source->input.data + done,
		                             source->input.size - done);
	if (source->stream)
		buf_consume(&source->input, done);
}

/* Takes what has arrived, without waiting. After a flood, the next poll is due at once. */
static void relay_read(struct source *source)
{
	int reads = 0;
	for (; reads < MAX_READS && is_open(source); reads++) {
		ssize_t size = source->stream->read(source->stream,
		                                    buf_reserve(&source->input, READ_BYTES),
		                                    READ_BYTES, deadline_in(0), &source->fault);
		if (size < 0)
			lose(source);
		if (size <= 0)
			break;
		source->input.size += (size_t)size;
		deliver(source);
	}
	source->poll_time = reads == MAX_READS ? 0 : monotonic_seconds() + POLL_SECONDS;
}

bool relay_accepted(struct source *source, plist_t reply, const char *status)
{
	if (message_is(reply, "Status", status))
		return true;
	const char *words = message_text(reply, message_text(reply, "Error") ? "Error" : "Status");
	fault_set(&source->fault, FAULT_PROTOCOL, "the phone refuses it: %s",
	          words ? words : "its answer is unreadable");
	source_unavailable(source);
	return false;
}

void relay_data(struct source *source, const void *bytes, size_t size)
{
	struct dtx_message message = { .type = RAW_NOT_DTX, .payload_size = size };
	buf_add(&message.body, bytes, size);
	message.payload = (const uint8_t *)message.body.data;
	source_data(source, &message);
	buf_free(&message.body);
}

/* The life of a source of any kind */

/* If it fails, source_start tells why. */
void source_connect(struct source *source)
{
	const char *service = source->kind->service;
	if (source->kind->receive == NULL)
		return;
	source->stream = link_service(source->link, service, &source->fault);
	if (source->stream == NULL && source->fault.kind == FAULT_NO_IMAGE)
		fault_set(&source->fault, FAULT_PROTOCOL, "the phone does not offer %s", service);
}

void source_start(struct source *source)
{
	source->state = SOURCE_STARTING;
	source->wants_restart = false;
	source->owed_since = monotonic_seconds();
	if (source->kind->receive == NULL)
		source->channel = client_open(source->client, source->kind->service,
		                              (struct handler){ on_open, source },
		                              (struct handler){ on_push, source });
	else if (source->stream)
		source->kind->start(source);
	else if (source->fault.kind == FAULT_STOPPED)
		source_stopped(source, NULL);
	else
		source_unavailable(source);
}

void source_stop(struct source *source)
{
	const struct source_kind *kind = source->kind;
	if (source->stream && source->state != SOURCE_OFF)
		relay_read(source);
	if (!source_live(source) && source->state != SOURCE_STARTING)
		return;
	bool begun = (source_live(source) || source->config) && (source->channel || source->stream);
	if (!begun || !(kind->stop || kind->stop_selector)) {
		source_stopped(source, NULL);
		return;
	}
	source->state = SOURCE_STOPPING;
	source->due = 0;
	if (kind->stop)
		kind->stop(source);
	else
		source_call(source, kind->stop_selector, NULL, on_stopped);
}

static void check_overdue(struct source *source, double now)
{
	double owed = now - source->owed_since;
	if (source->state == SOURCE_STARTING && owed > ANSWER_SECONDS) {
		fault_timeout(&source->fault);
		source_unavailable(source);
	} else if (source->state == SOURCE_STALLED && !source->kind->periodic &&
	           owed > ANSWER_SECONDS) {
		/* That poll may never be answered, though a new one would be. */
		client_forget(source->client, source);
		source->owed_since = 0;
		source->due = source->kind->timer ? now : 0;
	} else if (owed > STALL_SECONDS) {
		/* A configuration may ask for rare deliveries. */
		double delivery = field_number(source->config, "ur") / 1000;
		if (owed > fmax(source->stall_seconds, 3 * delivery))
			source_stalled(source);
	}
}

double source_run_timers(struct source *source, double now)
{
	bool polls = source->stream && source->state != SOURCE_OFF;
	if (polls && now >= source->poll_time)
		relay_read(source);
	if (polls && source->lost_time > 0 && now - source->lost_time > GRACE_SECONDS)
		source_unavailable(source);
	if (source->owed_since > 0)
		check_overdue(source, now);
	if (source->due > 0 && now >= source->due) {
		source->due = 0;
		source->kind->timer(source);
	}
	return fmin(source->due > 0 ? source->due : INFINITY, polls ? source->poll_time : INFINITY);
}
