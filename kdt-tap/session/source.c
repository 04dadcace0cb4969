#include "kdt-tap/session/source.h"

#include <math.h>

#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/link/message.h"

static void announce(struct source *source, enum source_state state, const char *name,
                     const char *reason)
{
	source->state = state;
	log_detail("%s is %s%s%s", source_name(source->kind->id), name, reason ? ": " : "",
	           reason ? reason : "");
	writer_write(source->writer,
	             json_pack("{ss ss ss so sO? ss*}", "type", record_name(RECORD_SOURCE),
	                       "source", source_name(source->kind->id), "state", name, "reason",
	                       record_text(reason), "config", source->config, "preset",
	                       source->preset));
}

void source_blame(const struct source *source, struct fault *fault)
{
	*fault = source->fault;
	fault_within(fault, source_name(source->kind->id));
}

bool source_live(const struct source *source)
{
	return source->state == SOURCE_STARTED || source->state == SOURCE_STALLED;
}

static void relay_close(struct source *source)
{
	stream_close(source->stream);
	source->stream = NULL;
	source->lost_time = 0;
	buf_free(&source->input);
}

void source_close(struct source *source)
{
	if (source->channel)
		client_cancel(source->client, source->channel);
	client_forget(source->client, source);
	relay_close(source);
	source->channel = 0;
	source->owed_since = source->due = 0;
	source->wants_restart = false;
}

void source_started(struct source *source)
{
	if (source->state == SOURCE_STARTING || source->state == SOURCE_STALLED)
		announce(source, SOURCE_STARTED, "started", NULL);
	source->owed_since = source->kind->periodic ? monotonic_seconds() : 0;
}

void source_unavailable(struct source *source, const struct fault *fault)
{
	if (fault != &source->fault)
		source->fault = *fault;
	source_close(source);
	announce(source, SOURCE_UNAVAILABLE, "unavailable", source->fault.message);
}

void source_stopped(struct source *source, const char *reason)
{
	source_close(source);
	announce(source, SOURCE_OFF, "stopped", reason);
}

void source_record(struct source *source, struct dtx_message *message)
{
	writer_raw(source->writer, source->kind->id, message);
}

void source_data(struct source *source, struct dtx_message *message)
{
	source_started(source);
	source->data_count++;
	source_record(source, message);
}

static bool accepted(struct source *source, const struct dtx_message *reply)
{
	struct fault fault = { 0 };
	json_decref(reply_value(reply, FAULT_PROTOCOL, &fault));
	if (fault.kind) {
		fault_within(&fault, "the phone refuses it");
		source_unavailable(source, &fault);
	}
	return fault.kind == FAULT_NONE;
}

void source_polled(void *source, struct dtx_message *reply)
{
	if (((struct source *)source)->data_count || reply->type != DTX_ERROR ||
	    accepted(source, reply))
		source_data(source, reply);
}

static void on_any_reply(void *source, struct dtx_message *reply)
{
	accepted(source, reply);
}

void source_on_started(void *source, struct dtx_message *reply)
{
	if (accepted(source, reply))
		source_started(source);
}

static void source_on_stopped(void *source, struct dtx_message *reply)
{
	source_stopped(source,
	               reply->type == DTX_ERROR ? "the phone refused the call to stop" : NULL);
}

void source_call(struct source *source, const char *selector, json_t *arguments,
                 client_fn *on_reply)
{
	client_call(source->client, source->channel, selector, arguments,
	            (struct handler){ on_reply ? on_reply : on_any_reply, source });
}

static void on_push(void *context, struct dtx_message *message)
{
	struct source *source = context;
	if (message) {
		(source->kind->push ? source->kind->push : source_data)(source, message);
		return;
	}
	source->channel = 0;
	source_unavailable(source,
	                   &(struct fault){ FAULT_PROTOCOL, "the phone closed its channel" });
}

static void on_open(void *context, struct dtx_message *reply)
{
	struct source *source = context;
	if (accepted(source, reply) && source->state == SOURCE_STARTING)
		source->kind->start(source);
}

/* A lost phone must show first on the DTX connection, where it is a break of the whole capture. */
#define GRACE_SECONDS 0.5

enum {
	READ_BYTES = 64 * 1024,
	MAX_READS = 16, /* in a row, so that a flood holds up no other source */
	WRITE_SECONDS = 2,
};

/* Connecting waits for the phone; if it fails, starting tells why. */
static void relay_connect(struct source *source)
{
	const char *service = source->kind->service;
	source->stream = link_service(source->link, service, &source->fault);
	if (source->stream == NULL && source->fault.kind == FAULT_NO_IMAGE)
		fault_set(&source->fault, FAULT_PROTOCOL, "the phone does not offer %s", service);
}

static void relay_start(struct source *source)
{
	if (source->stream)
		source->kind->start(source);
	else if (source->fault.kind == FAULT_STOPPED)
		source_stopped(source, NULL);
	else
		source_unavailable(source, &source->fault);
}

static void lose(struct source *source)
{
	fault_within(&source->fault, source->kind->service);
	source->lost_time = monotonic_seconds();
}

static bool is_open(const struct source *source)
{
	return source->stream && source->lost_time == 0;
}

void relay_send(struct source *source, plist_t stolen)
{
	struct deadline deadline = deadline_in(WRITE_SECONDS);
	deadline.firm = true;
	if (!is_open(source))
		plist_free(stolen);
	else if (!message_send(source->stream, stolen, deadline, &source->fault))
		lose(source);
}

/* The module may end the source at any message. */
static void deliver(struct source *source)
{
	size_t done = 0, size = 1;
	for (; size && source->stream && done < source->input.size; done += size)
		size = source->kind->receive(source, source->input.data + done,
		                             source->input.size - done);
	if (source->stream)
		buf_consume(&source->input, done);
}

/* Takes all that has arrived, without waiting. */
static void relay_read(struct source *source)
{
	source->poll_time = 0;
	for (int i = 0; i < MAX_READS && is_open(source); i++) {
		ssize_t size = source->stream->read(source->stream,
		                                    buf_reserve(&source->input, READ_BYTES),
		                                    READ_BYTES, deadline_in(0), &source->fault);
		if (size < 0)
			lose(source);
		if (size <= 0)
			break;
		source->input.size += (size_t)size;
		deliver(source);
		if (i + 1 == MAX_READS)
			return;
	}
	source->poll_time = monotonic_seconds() + POLL_SECONDS;
}

static void relay_poll(struct source *source, double now)
{
	if (now >= source->poll_time)
		relay_read(source);
	if (source->lost_time > 0 && now - source->lost_time > GRACE_SECONDS)
		source_unavailable(source, &source->fault);
}

bool relay_accepted(struct source *source, plist_t reply, const char *status)
{
	if (message_is(reply, "Status", status))
		return true;
	const char *given = message_text(reply, "Status"), *error = message_text(reply, "Error");
	struct fault fault;
	fault_set(&fault, FAULT_PROTOCOL, "the phone refuses it: %s",
	          error   ? error
	          : given ? given
	                  : "its answer is unreadable");
	source_unavailable(source, &fault);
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

void source_connect(struct source *source)
{
	if (source->kind->receive)
		relay_connect(source);
}

void source_start(struct source *source)
{
	source->state = SOURCE_STARTING;
	source->wants_restart = false;
	source->owed_since = monotonic_seconds();
	if (source->kind->receive)
		relay_start(source);
	else
		source->channel = client_open(source->client, source->kind->service,
		                              (struct handler){ on_open, source },
		                              (struct handler){ on_push, source });
}

void source_stop(struct source *source)
{
	if (source->stream && source->state != SOURCE_OFF)
		relay_read(source);
	bool begun = source_live(source) || (source->state == SOURCE_STARTING && source->config);
	if (begun && (source->channel || source->stream) &&
	    (source->kind->stop || source->kind->stop_selector)) {
		source->state = SOURCE_STOPPING;
		source->due = 0;
		if (source->kind->stop)
			source->kind->stop(source);
		else
			source_call(source, source->kind->stop_selector, NULL, source_on_stopped);
	} else if (source_live(source) || source->state == SOURCE_STARTING) {
		source_stopped(source, NULL);
	}
}

void source_free(struct source *source)
{
	relay_close(source);
	json_decref(source->config);
	plist_free(source->held);
}

/* A configuration may ask for rare deliveries. */
static double stall_seconds(const struct source *source)
{
	double delivery_ms = 0;
	field_real(source->config, "ur", &delivery_ms);
	return fmax(fmax(STALL_SECONDS, source->stall_seconds), 3 * delivery_ms / 1000);
}

void source_stalled(struct source *source)
{
	if (source->state == SOURCE_STARTED)
		announce(source, SOURCE_STALLED, "stalled",
		         "it has gone quiet, though the connection is open");
}

static void check_overdue(struct source *source, double now)
{
	double owed = now - source->owed_since;
	if (source->state == SOURCE_STARTING && owed > ANSWER_SECONDS) {
		struct fault fault;
		fault_timeout(&fault);
		source_unavailable(source, &fault);
	} else if (source->state == SOURCE_STALLED && !source->kind->periodic &&
	           owed > ANSWER_SECONDS) {
		/* That poll may never be answered, though a new one would be. */
		client_forget(source->client, source);
		source->owed_since = 0;
		source->due = source->kind->timer ? now : 0;
	} else if (owed > STALL_SECONDS && owed > stall_seconds(source)) {
		source_stalled(source);
	}
}

double source_run_timers(struct source *source, double now)
{
	bool polls = source->stream && source->state != SOURCE_OFF;
	if (polls)
		relay_poll(source, now);
	if (source->owed_since > 0)
		check_overdue(source, now);
	if (source->due > 0 && now >= source->due) {
		source->due = 0;
		source->kind->timer(source, now);
	}
	return fmin(source->due > 0 ? source->due : INFINITY, polls ? source->poll_time : INFINITY);
}
