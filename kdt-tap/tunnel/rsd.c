#include "kdt-tap/tunnel/rsd.h"

#include <stdio.h>

#include "common/base/bytes.h"
#include "common/ndjson/field.h"
#include "kdt-tap/tunnel/xpc.h"

enum {
	HTTP2_WINDOW = 1 << 20, /* all that the phone may send; also the largest frame */
};

enum {
	HTTP2_DATA = 0,
	HTTP2_HEADERS = 1,
	HTTP2_RST_STREAM = 3,
	HTTP2_SETTINGS = 4,
	HTTP2_PING = 6,
	HTTP2_GOAWAY = 7,
	HTTP2_WINDOW_UPDATE = 8,
};

enum {
	HTTP2_ACK = 0x1,
	HTTP2_END_HEADERS = 0x4,
	HTTP2_PADDED = 0x8,
};

struct http2_frame {
	uint8_t type, flags;
	uint32_t stream;
	const void *payload; /* of DATA: without its padding */
	size_t size;
};

enum {
	HEADER = 9,
	SETTING_STREAMS = 3,
	SETTING_WINDOW = 4,
	STREAMS = 100,
	DEFAULT_WINDOW = 65535,
};

static bool size_fits_type(const struct http2_frame *frame)
{
	const uint8_t *payload = frame->payload;
	switch (frame->type) {
	case HTTP2_DATA:
		return !(frame->flags & HTTP2_PADDED) ||
		       (frame->size > 0 && payload[0] < frame->size);
	case HTTP2_RST_STREAM:
		return frame->size == 4;
	case HTTP2_SETTINGS:
		return frame->size % 6 == 0;
	case HTTP2_PING:
		return frame->size == 8;
	case HTTP2_GOAWAY:
		return frame->size >= 8;
	default:
		return true;
	}
}

/*
 * Reads the frame that the bytes begin with, and returns its size: 0 until it is whole, or -1 with
 * *problem set. A PING, RST_STREAM or GOAWAY that it returns has all its fixed fields.
 */
static long http2_parse(const void *bytes, size_t size, struct http2_frame *frame,
                        const char **problem)
{
	const uint8_t *header = bytes;
	if (size < HEADER)
		return 0;
	size_t length = (size_t)get_be(header, 3);
	if (length > HTTP2_WINDOW) {
		*problem = "this is not HTTP/2: a frame claims to be over 1 MiB";
		return -1;
	}
	if (size - HEADER < length)
		return 0;
	*frame = (struct http2_frame){ .type = header[3],
		                       .flags = header[4],
		                       .stream = (uint32_t)get_be(header + 5, 4) & INT32_MAX,
		                       .payload = header + HEADER,
		                       .size = length };
	if (!size_fits_type(frame)) {
		*problem = "an HTTP/2 frame has the wrong size for its type";
		return -1;
	}
	if (frame->type == HTTP2_DATA && frame->flags & HTTP2_PADDED) {
		frame->payload = header + HEADER + 1;
		frame->size -= 1u + header[HEADER];
	}
	return (long)(HEADER + length);
}

static void http2_add(struct buf *to, const struct http2_frame *frame)
{
	uint8_t header[HEADER] = { [3] = frame->type, [4] = frame->flags };
	put_be(header, 3, frame->size);
	put_be(header + 5, 4, frame->stream);
	buf_add(to, header, sizeof header);
	buf_add(to, frame->payload, frame->size);
}

/* Adds what a client opens with: the preface, its settings and its window. */
static void http2_add_opening(struct buf *to)
{
	uint8_t settings[12], more[4];
	put_be(settings, 2, SETTING_STREAMS);
	put_be(settings + 2, 4, STREAMS);
	put_be(settings + 6, 2, SETTING_WINDOW);
	put_be(settings + 8, 4, HTTP2_WINDOW);
	put_be(more, 4, HTTP2_WINDOW - DEFAULT_WINDOW);

	buf_add_text(to, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
	http2_add(to, &(struct http2_frame){ HTTP2_SETTINGS, 0, 0, settings, sizeof settings });
	http2_add(to, &(struct http2_frame){ HTTP2_WINDOW_UPDATE, 0, 0, more, sizeof more });
}

enum {
	ROOT_STREAM = 1,
	REPLY_STREAM = 3,
	MESSAGING_VERSION = 7,
};

#define VERSION_FLAGS UINT64_C(0x0100000000000006)

static void open_stream(struct rsd *rsd, uint32_t stream)
{
	http2_add(&rsd->output,
	          &(struct http2_frame){ HTTP2_HEADERS, HTTP2_END_HEADERS, stream, NULL, 0 });
}

static void send_message(struct rsd *rsd, uint32_t stream, uint32_t flags, uint64_t id,
                         const struct buf *object)
{
	struct buf message = { 0 };
	xpc_add_message(&message, XPC_ALWAYS | flags, id, object);
	http2_add(&rsd->output,
	          &(struct http2_frame){ HTTP2_DATA, 0, stream, message.data, message.size });
	buf_free(&message);
}

static void introduce(struct rsd *rsd, const uint8_t *uuid)
{
	struct buf object = { 0 };
	size_t all = xpc_begin_dictionary(&object, 5);
	xpc_add_key(&object, "MessageType");
	xpc_add_string(&object, "Handshake");
	xpc_add_key(&object, "MessagingProtocolVersion");
	xpc_add_u64(&object, MESSAGING_VERSION);
	xpc_add_key(&object, "UUID");
	xpc_add_uuid(&object, uuid);
	xpc_add_key(&object, "Properties");
	size_t properties = xpc_begin_dictionary(&object, 2);
	xpc_add_key(&object, "RemoteXPCVersionFlags");
	xpc_add_u64(&object, VERSION_FLAGS);
	xpc_add_key(&object, "SensitivePropertiesVisible");
	xpc_add_bool(&object, true);
	xpc_end_dictionary(&object, properties);
	xpc_add_key(&object, "Services");
	xpc_end_dictionary(&object, xpc_begin_dictionary(&object, 0));
	xpc_end_dictionary(&object, all);
	send_message(rsd, ROOT_STREAM, XPC_DATA, 1, &object);
	buf_free(&object);
}

void rsd_begin(struct rsd *rsd, const uint8_t *uuid)
{
	*rsd = (struct rsd){ 0 };
	struct buf empty = { 0 };
	xpc_end_dictionary(&empty, xpc_begin_dictionary(&empty, 0));

	/* The order is that of Apple's own client. */
	http2_add_opening(&rsd->output);
	open_stream(rsd, ROOT_STREAM);
	send_message(rsd, ROOT_STREAM, 0, 0, &empty);
	open_stream(rsd, REPLY_STREAM);
	send_message(rsd, ROOT_STREAM, XPC_PING, 0, NULL);
	send_message(rsd, REPLY_STREAM, XPC_OPEN_REPLIES, 0, NULL);
	if (uuid)
		introduce(rsd, uuid);
	buf_free(&empty);
}

static bool refuse(struct rsd *rsd, const char *problem)
{
	snprintf(rsd->problem, sizeof rsd->problem, "%s", problem);
	return false;
}

static bool take_data(struct rsd *rsd, const struct http2_frame *frame)
{
	if (rsd->handshake || (frame->stream != ROOT_STREAM && frame->stream != REPLY_STREAM))
		return true;
	struct buf *channel = &rsd->channels[frame->stream == REPLY_STREAM];
	buf_add(channel, frame->payload, frame->size);

	size_t used = 0;
	while (!rsd->handshake) {
		struct xpc_message message;
		const char *problem;
		long size =
			xpc_parse(channel->data + used, channel->size - used, &message, &problem);
		if (size < 0)
			return refuse(rsd, problem);
		if (size == 0)
			break;
		used += (size_t)size;
		if (field_is(message.body, "MessageType", "Handshake"))
			rsd->handshake = json_incref(message.body);
		json_decref(message.body);
	}
	buf_consume(channel, used);
	if (rsd->handshake && !json_is_object(json_object_get(rsd->handshake, "Services")))
		return refuse(rsd, "the handshake lists no services");
	return true;
}

static bool take_frame(struct rsd *rsd, struct http2_frame *frame)
{
	const char *payload = frame->payload;
	switch (frame->type) {
	case HTTP2_DATA:
		return take_data(rsd, frame);
	case HTTP2_SETTINGS:
	case HTTP2_PING:
		if (frame->flags & HTTP2_ACK)
			return true;
		frame->flags = HTTP2_ACK;
		frame->size = frame->type == HTTP2_PING ? frame->size : 0;
		http2_add(&rsd->output, frame);
		return true;
	case HTTP2_RST_STREAM:
		snprintf(rsd->problem, sizeof rsd->problem,
		         "the phone reset HTTP/2 stream %u with error %u", (unsigned)frame->stream,
		         (unsigned)get_be(payload, 4));
		return false;
	case HTTP2_GOAWAY:
		snprintf(rsd->problem, sizeof rsd->problem,
		         "the phone ended HTTP/2 with error %u \"%.*s\"",
		         (unsigned)get_be(payload + 4, 4),
		         frame->size > 108 ? 100 : (int)frame->size - 8, payload + 8);
		return false;
	default:
		return true;
	}
}

bool rsd_feed(struct rsd *rsd, const void *bytes, size_t size)
{
	if (rsd->problem[0])
		return false;
	buf_add(&rsd->input, bytes, size);
	size_t used = 0;
	for (;;) {
		struct http2_frame frame;
		const char *problem;
		long whole = http2_parse(rsd->input.data + used, rsd->input.size - used, &frame,
		                         &problem);
		if (whole < 0)
			return refuse(rsd, problem);
		if (whole == 0)
			break;
		used += (size_t)whole;
		if (!take_frame(rsd, &frame))
			return false;
		if (!rsd->handshake && (rsd->received += (size_t)whole) > HTTP2_WINDOW)
			return refuse(rsd, "1 MiB came without a handshake");
	}
	buf_consume(&rsd->input, used);
	return true;
}

uint16_t rsd_port(const struct rsd *rsd, const char *service)
{
	const json_t *entry = json_object_get(json_object_get(rsd->handshake, "Services"), service);
	uint64_t port;
	return field_u64(entry, "Port", &port) && port <= UINT16_MAX ? (uint16_t)port : 0;
}

void rsd_free(struct rsd *rsd)
{
	json_decref(rsd->handshake);
	buf_free(&rsd->output);
	buf_free(&rsd->input);
	for (size_t i = 0; i < COUNT_OF(rsd->channels); i++)
		buf_free(&rsd->channels[i]);
	*rsd = (struct rsd){ 0 };
}
