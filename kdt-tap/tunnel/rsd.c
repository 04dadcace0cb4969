#include "kdt-tap/tunnel/rsd.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "common/base/base64.h"
#include "common/base/bytes.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"

enum {
	HTTP2_HEADER_SIZE = 9,
	HTTP2_WINDOW = 1 << 20, /* all that the phone may send; also the largest frame */
	ROOT_STREAM = 1,
	REPLY_STREAM = 3,

	/* Types of frame, then their flags. */
	HTTP2_DATA = 0,
	HTTP2_HEADERS = 1,
	HTTP2_RST_STREAM = 3,
	HTTP2_SETTINGS = 4,
	HTTP2_PING = 6,
	HTTP2_GOAWAY = 7,
	HTTP2_WINDOW_UPDATE = 8,
	HTTP2_ACK = 0x1,
	HTTP2_END_HEADERS = 0x4,
	HTTP2_PADDED = 0x8,
};

enum {
	XPC_MAGIC = 0x29b00b92,
	XPC_HEADER_SIZE = 24,
	XPC_BODY_MAGIC = 0x42133742,
	XPC_BODY_VERSION = 5,
	XPC_MAX_BYTES = 1 << 20, /* in a body; a phone's list of services takes about 20 KiB */
	XPC_MAX_DEPTH = 64,

	/* Flags of a message. */
	XPC_ALWAYS = 0x1,
	XPC_DATA = 0x100,
	XPC_PING = 0x200,
	XPC_OPEN_REPLIES = 0x400000,
};

enum xpc_type {
	TYPE_NULL = 0x1000,
	TYPE_BOOL = 0x2000,
	TYPE_I64 = 0x3000,
	TYPE_U64 = 0x4000,
	TYPE_DOUBLE = 0x5000,
	TYPE_DATE = 0x7000,
	TYPE_DATA = 0x8000,
	TYPE_STRING = 0x9000,
	TYPE_UUID = 0xa000,
	TYPE_ARRAY = 0xe000,
	TYPE_DICTIONARY = 0xf000,
};

/* After a problem, the first of which is kept, reading gives zeros and nulls. */
struct xpc_cursor {
	const uint8_t *at;
	size_t left;
	const char **problem;
};

static json_t *refuse(const struct xpc_cursor *cursor, const char *problem)
{
	if (*cursor->problem == NULL)
		*cursor->problem = problem;
	return json_null();
}

static size_t padding(size_t size)
{
	return -size % 4;
}

/* Steps over `size` bytes and their padding, and returns them; none if they are not all there. */
static struct xpc_cursor take(struct xpc_cursor *cursor, size_t size)
{
	if (size > cursor->left || padding(size) > cursor->left - size) {
		refuse(cursor, "an XPC object is cut short");
		size = 0;
	}
	struct xpc_cursor taken = { cursor->at, size, cursor->problem };
	cursor->at += size + padding(size);
	cursor->left -= size + padding(size);
	return taken;
}

static uint32_t take_u32(struct xpc_cursor *cursor)
{
	struct xpc_cursor word = take(cursor, 4);
	return word.left ? le32(word.at) : 0;
}

static json_t *read_number(struct xpc_cursor *cursor, enum xpc_type type)
{
	struct xpc_cursor bytes = take(cursor, 8);
	uint64_t bits = bytes.left ? le64(bytes.at) : 0;
	if (type == TYPE_DATE)
		return json_pack("{sI}", "unixNanoseconds", (json_int_t)bits);
	if (type == TYPE_U64 && bits > INT64_MAX)
		return json_pack("{so}", "integer", json_sprintf("%" PRIu64, bits));
	if (type != TYPE_DOUBLE)
		return json_integer((json_int_t)bits);
	double real;
	memcpy(&real, &bits, sizeof real);
	if (isnan(real))
		return json_pack("{ss}", "float", "nan");
	return isinf(real) ? json_pack("{ss}", "float", real > 0 ? "inf" : "-inf")
	                   : json_real(real);
}

static json_t *read_data(struct xpc_cursor bytes)
{
	AUTO_FREE struct buf text = { 0 };
	base64_encode(buf_reserve(&text, base64_size(bytes.left)), bytes.at, bytes.left);
	return json_pack("{ss}", "base64", text.data);
}

static json_t *read_object(struct xpc_cursor *cursor, unsigned depth);

static json_t *read_container(struct xpc_cursor content, enum xpc_type type, unsigned depth)
{
	json_t *container = type == TYPE_ARRAY ? json_array() : json_object();
	for (uint32_t left = take_u32(&content); left > 0 && !*content.problem; left--) {
		if (type == TYPE_ARRAY) {
			json_array_append_new(container, read_object(&content, depth));
			continue;
		}
		const char *text = (const char *)content.at;
		size_t size = strnlen(text, content.left);
		take(&content, size + 1);
		json_auto_t *key = text_json(text, size);
		json_object_set_new(container, json_string_value(key),
		                    read_object(&content, depth));
	}
	return container;
}

static json_t *read_object(struct xpc_cursor *cursor, unsigned depth)
{
	uint32_t type = take_u32(cursor);
	struct xpc_cursor bytes;
	switch (type) {
	case TYPE_NULL:
		return json_null();
	case TYPE_BOOL:
		return json_boolean(take_u32(cursor));
	case TYPE_I64:
	case TYPE_U64:
	case TYPE_DOUBLE:
	case TYPE_DATE:
		return read_number(cursor, type);
	case TYPE_DATA:
		return read_data(take(cursor, take_u32(cursor)));
	case TYPE_STRING:
		bytes = take(cursor, take_u32(cursor));
		if (bytes.left == 0 || bytes.at[bytes.left - 1] != '\0')
			return refuse(cursor, "an XPC string has no end");
		return text_json((const char *)bytes.at, bytes.left - 1);
	case TYPE_UUID:
		bytes = take(cursor, 16);
		if (bytes.left == 0)
			return json_null();
		return json_pack("{so}", "uuid",
		                 json_sprintf("%016" PRIx64 "%016" PRIx64, get_be(bytes.at, 8),
		                              get_be(bytes.at + 8, 8)));
	case TYPE_ARRAY:
	case TYPE_DICTIONARY:
		if (depth == XPC_MAX_DEPTH)
			return refuse(cursor, "XPC objects are nested more than 64 deep");
		return read_container(take(cursor, take_u32(cursor)), type, depth + 1);
	default:
		return refuse(cursor, "an XPC object is of an unknown type");
	}
}

long xpc_parse(const void *bytes, size_t size, json_t **body, const char **problem)
{
	const uint8_t *header = bytes;
	uint64_t body_size = size < XPC_HEADER_SIZE ? 0 : le64(header + 8);
	*problem = NULL;
	if (size >= 4 && le32(header) != XPC_MAGIC)
		*problem = "an XPC message has the wrong magic number";
	else if (body_size > XPC_MAX_BYTES)
		*problem = "an XPC message claims to be over 1 MiB";
	if (*problem || size < XPC_HEADER_SIZE + body_size)
		return *problem ? -1 : 0;
	json_auto_t *value = NULL;
	if (body_size > 0) {
		struct xpc_cursor cursor = { header + XPC_HEADER_SIZE, (size_t)body_size, problem };
		uint32_t magic = take_u32(&cursor), version = take_u32(&cursor);
		if (magic != XPC_BODY_MAGIC || version != XPC_BODY_VERSION)
			refuse(&cursor, "an XPC body has the wrong magic number or version");
		value = read_object(&cursor, 0);
	}
	if (*problem)
		return -1;
	*body = json_incref(value);
	return (long)(XPC_HEADER_SIZE + body_size);
}

/* An entry of a dictionary, or with no key an object alone. */
static void add_object(struct buf *to, const char *key, enum xpc_type type, const void *bytes,
                       size_t size)
{
	if (key) {
		buf_add_text(to, key);
		buf_add_le(to, 1 + padding(strlen(key) + 1), 0);
	}
	buf_add_le(to, 4, type);
	if (type == TYPE_STRING || type == TYPE_DICTIONARY)
		buf_add_le(to, 4, size);
	buf_add(to, bytes, size);
	buf_add_le(to, padding(size), 0);
}

static void send_frame(struct rsd *rsd, uint8_t type, uint8_t flags, uint32_t stream,
                       const void *payload, size_t size)
{
	uint8_t header[HTTP2_HEADER_SIZE] = { [3] = type, [4] = flags };
	put_be(header, 3, size);
	put_be(header + 5, 4, stream);
	buf_add(&rsd->output, header, sizeof header);
	buf_add(&rsd->output, payload, size);
}

/* Its body, unless `size` is 0, is a dictionary: the bytes are a count and the entries. */
static void send_message(struct rsd *rsd, uint32_t stream, uint32_t flags, const void *dictionary,
                         size_t size)
{
	AUTO_FREE struct buf message = { 0 };
	buf_add_le(&message, 4, XPC_MAGIC);
	buf_add_le(&message, 4, XPC_ALWAYS | flags);
	buf_add_le(&message, 8, 0);
	buf_add_le(&message, 8, flags == XPC_DATA); /* its id: only one with data counts */
	if (size) {
		buf_add_le(&message, 4, XPC_BODY_MAGIC);
		buf_add_le(&message, 4, XPC_BODY_VERSION);
		add_object(&message, NULL, TYPE_DICTIONARY, dictionary, size);
	}
	put_le(message.data + 8, 8, message.size - XPC_HEADER_SIZE);
	send_frame(rsd, HTTP2_DATA, 0, stream, message.data, message.size);
}

static const uint8_t no_entries[4];

static void introduce(struct rsd *rsd, const uint8_t *uuid)
{
	static const uint8_t version[8] = { 7 }, version_flags[8] = { 6, [7] = 1 }, yes[4] = { 1 };
	AUTO_FREE struct buf properties = { 0 }, all = { 0 };
	buf_add_le(&properties, 4, 2);
	add_object(&properties, "RemoteXPCVersionFlags", TYPE_U64, version_flags, 8);
	add_object(&properties, "SensitivePropertiesVisible", TYPE_BOOL, yes, 4);
	buf_add_le(&all, 4, 5);
	add_object(&all, "MessageType", TYPE_STRING, "Handshake", sizeof "Handshake");
	add_object(&all, "MessagingProtocolVersion", TYPE_U64, version, 8);
	add_object(&all, "UUID", TYPE_UUID, uuid, 16);
	add_object(&all, "Properties", TYPE_DICTIONARY, properties.data, properties.size);
	add_object(&all, "Services", TYPE_DICTIONARY, no_entries, sizeof no_entries);
	send_message(rsd, ROOT_STREAM, XPC_DATA, all.data, all.size);
}

void rsd_begin(struct rsd *rsd, const uint8_t *uuid)
{
	/* Setting 3 allows 100 streams. Setting 4 is the window, which is 65535 by default. */
	uint8_t settings[12] = { 0, 3, 0, 0, 0, 100, 0, 4 }, more[4];
	put_be(settings + 8, 4, HTTP2_WINDOW);
	put_be(more, 4, HTTP2_WINDOW - 65535);

	/* The order is that of Apple's own client. */
	*rsd = (struct rsd){ 0 };
	buf_add_text(&rsd->output, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
	send_frame(rsd, HTTP2_SETTINGS, 0, 0, settings, sizeof settings);
	send_frame(rsd, HTTP2_WINDOW_UPDATE, 0, 0, more, sizeof more);
	send_frame(rsd, HTTP2_HEADERS, HTTP2_END_HEADERS, ROOT_STREAM, NULL, 0);
	send_message(rsd, ROOT_STREAM, 0, no_entries, sizeof no_entries);
	send_frame(rsd, HTTP2_HEADERS, HTTP2_END_HEADERS, REPLY_STREAM, NULL, 0);
	send_message(rsd, ROOT_STREAM, XPC_PING, NULL, 0);
	send_message(rsd, REPLY_STREAM, XPC_OPEN_REPLIES, NULL, 0);
	if (uuid)
		introduce(rsd, uuid);
}

static bool take_data(struct rsd *rsd, uint32_t stream, const uint8_t *bytes, size_t size)
{
	if (rsd->handshake || (stream != ROOT_STREAM && stream != REPLY_STREAM))
		return true;
	struct buf *channel = &rsd->channels[stream == REPLY_STREAM];
	buf_add(channel, bytes, size);
	size_t used = 0;
	for (long whole = 1; whole > 0 && !rsd->handshake; used += (size_t)whole) {
		json_auto_t *body = NULL;
		const char *problem;
		whole = xpc_parse(channel->data + used, channel->size - used, &body, &problem);
		if (whole < 0)
			return fault_set(&rsd->fault, FAULT_PROTOCOL, "%s", problem);
		if (field_is(body, "MessageType", "Handshake"))
			rsd->handshake = json_incref(body);
	}
	buf_consume(channel, used);
	rsd->services = json_object_get(rsd->handshake, "Services");
	return !rsd->handshake || json_is_object(rsd->services) ||
	       fault_set(&rsd->fault, FAULT_PROTOCOL, "the handshake lists no services");
}

/* `size` is that of its payload. */
static bool take_frame(struct rsd *rsd, const uint8_t *frame, size_t size)
{
	const uint8_t type = frame[3], flags = frame[4], *payload = frame + HTTP2_HEADER_SIZE;
	uint32_t stream = (uint32_t)get_be(frame + 5, 4) & INT32_MAX;
	bool padded = type == HTTP2_DATA && flags & HTTP2_PADDED;
	if ((padded && (size == 0 || payload[0] >= size)) ||
	    (type == HTTP2_RST_STREAM && size != 4) || (type == HTTP2_SETTINGS && size % 6) ||
	    (type == HTTP2_PING && size != 8) || (type == HTTP2_GOAWAY && size < 8))
		return fault_set(&rsd->fault, FAULT_PROTOCOL,
		                 "an HTTP/2 frame has the wrong size for its type");
	if (padded)
		return take_data(rsd, stream, payload + 1, size - 1 - payload[0]);
	if (type == HTTP2_DATA)
		return take_data(rsd, stream, payload, size);
	if (type == HTTP2_RST_STREAM)
		return fault_set(&rsd->fault, FAULT_PROTOCOL,
		                 "the phone reset HTTP/2 stream %u with error %u", (unsigned)stream,
		                 (unsigned)get_be(payload, 4));
	if (type == HTTP2_GOAWAY)
		return fault_set(&rsd->fault, FAULT_PROTOCOL,
		                 "the phone ended HTTP/2 with error %u \"%.*s\"",
		                 (unsigned)get_be(payload + 4, 4), (int)MIN(size - 8, 100),
		                 (const char *)payload + 8);
	if ((type == HTTP2_SETTINGS || type == HTTP2_PING) && !(flags & HTTP2_ACK))
		send_frame(rsd, type, HTTP2_ACK, stream, payload, type == HTTP2_PING ? size : 0);
	return true;
}

bool rsd_feed(struct rsd *rsd, const void *bytes, size_t size)
{
	if (rsd->fault.kind)
		return false;
	buf_add(&rsd->input, bytes, size);
	size_t used = 0;
	while (rsd->input.size - used >= HTTP2_HEADER_SIZE) {
		const uint8_t *frame = (const uint8_t *)rsd->input.data + used;
		size_t length = (size_t)get_be(frame, 3), whole = HTTP2_HEADER_SIZE + length;
		if (length > HTTP2_WINDOW)
			return fault_set(&rsd->fault, FAULT_PROTOCOL,
			                 "this is not HTTP/2: a frame claims to be over 1 MiB");
		if (rsd->input.size - used < whole)
			break;
		used += whole;
		if (!take_frame(rsd, frame, length))
			return false;
		if (!rsd->handshake && (rsd->received += whole) > HTTP2_WINDOW)
			return fault_set(&rsd->fault, FAULT_PROTOCOL,
			                 "1 MiB came without a handshake");
	}
	buf_consume(&rsd->input, used);
	return true;
}

uint16_t field_u16(const json_t *object, const char *key)
{
	uint64_t value;
	return field_u64(object, key, &value) && value <= UINT16_MAX ? (uint16_t)value : 0;
}

void rsd_free(struct rsd *rsd)
{
	json_decref(rsd->handshake);
	buf_free(&rsd->output);
	buf_free(&rsd->input);
	for (size_t i = 0; i < COUNT_OF(rsd->channels); i++)
		buf_free(&rsd->channels[i]);
}
