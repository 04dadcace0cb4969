#include "kdt-tap/tunnel/xpc.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/base/base64.h"
#include "common/base/bytes.h"
#include "common/base/text.h"

enum {
	MESSAGE_MAGIC = 0x29b00b92,
	BODY_MAGIC = 0x42133742,
	BODY_VERSION = 5,
	MESSAGE_HEADER = 24,
	BODY_HEADER = 8,
};

enum type {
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

struct xpc_cursor {
	const uint8_t *at;
	size_t left;
	const char **problem;
};

static void *refuse(struct xpc_cursor *cursor, const char *problem)
{
	*cursor->problem = problem;
	return NULL;
}

static size_t padding(size_t size)
{
	return -size % 4;
}

/* Steps over `size` bytes and their padding, and returns them; NULL if they are not there. */
static const uint8_t *take(struct xpc_cursor *cursor, size_t size)
{
	if (size > cursor->left || padding(size) > cursor->left - size)
		return refuse(cursor, "an XPC object is cut short");
	const uint8_t *bytes = cursor->at;
	cursor->at += size + padding(size);
	cursor->left -= size + padding(size);
	return bytes;
}

static const uint8_t *take_counted(struct xpc_cursor *cursor, size_t *size)
{
	const uint8_t *count = take(cursor, 4);
	if (!count)
		return NULL;
	*size = le32(count);
	return take(cursor, *size);
}

static json_t *real_json(uint64_t bits)
{
	double value;
	memcpy(&value, &bits, sizeof value);
	if (isfinite(value))
		return json_real(value);
	return json_pack("{ss}", "float", isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

static json_t *read_number(struct xpc_cursor *cursor, enum type type)
{
	const uint8_t *bytes = take(cursor, 8);
	if (!bytes)
		return NULL;
	uint64_t bits = le64(bytes);
	if (type == TYPE_DOUBLE)
		return real_json(bits);
	if (type == TYPE_DATE)
		return json_pack("{sI}", "unixNanoseconds", (json_int_t)bits);
	if (type == TYPE_U64 && bits > INT64_MAX)
		return json_pack("{so}", "integer", json_sprintf("%" PRIu64, bits));
	return json_integer((json_int_t)bits);
}

static json_t *read_data(struct xpc_cursor *cursor)
{
	size_t size;
	const uint8_t *bytes = take_counted(cursor, &size);
	if (!bytes)
		return NULL;
	struct buf text = { 0 };
	base64_encode(buf_reserve(&text, base64_size(size)), bytes, size);
	json_t *value = json_pack("{ss%}", "base64", text.data, base64_size(size));
	buf_free(&text);
	return value;
}

static json_t *read_string(struct xpc_cursor *cursor)
{
	size_t size;
	const uint8_t *bytes = take_counted(cursor, &size);
	if (!bytes)
		return NULL;
	if (size == 0 || bytes[size - 1] != '\0')
		return refuse(cursor, "an XPC string has no end");
	return text_json((const char *)bytes, size - 1);
}

static json_t *read_uuid(struct xpc_cursor *cursor)
{
	const uint8_t *bytes = take(cursor, 16);
	if (!bytes)
		return NULL;
	return json_pack(
		"{so}", "uuid",
		json_sprintf("%016" PRIx64 "%016" PRIx64, get_be(bytes, 8), get_be(bytes + 8, 8)));
}

static json_t *read_object(struct xpc_cursor *cursor, unsigned depth);

static bool read_element(struct xpc_cursor *cursor, unsigned depth, json_t *array)
{
	return json_array_append_new(array, read_object(cursor, depth)) == 0;
}

static bool read_entry(struct xpc_cursor *cursor, unsigned depth, json_t *dictionary)
{
	const char *text = (const char *)cursor->at;
	size_t size = strnlen(text, cursor->left);
	if (!take(cursor, size + 1))
		return false;
	json_t *key = text_json(text, size);
	int failed =
		json_object_set_new(dictionary, json_string_value(key), read_object(cursor, depth));
	json_decref(key);
	return !failed;
}

static json_t *read_container(struct xpc_cursor *outer, enum type type, unsigned depth)
{
	if (depth > XPC_MAX_DEPTH)
		return refuse(outer, "XPC objects are nested more than 64 deep");
	struct xpc_cursor inner = { .problem = outer->problem };
	inner.at = take_counted(outer, &inner.left);
	const uint8_t *count = inner.at ? take(&inner, 4) : NULL;
	if (!count)
		return NULL;
	json_t *container = type == TYPE_ARRAY ? json_array() : json_object();
	for (uint32_t left = le32(count); left > 0; left--) {
		if (!(type == TYPE_ARRAY ? read_element : read_entry)(&inner, depth, container)) {
			json_decref(container);
			return NULL;
		}
	}
	return container;
}

static json_t *read_object(struct xpc_cursor *cursor, unsigned depth)
{
	const uint8_t *word = take(cursor, 4);
	if (!word)
		return NULL;
	uint32_t type = le32(word);
	switch (type) {
	case TYPE_NULL:
		return json_null();
	case TYPE_BOOL:
		word = take(cursor, 4);
		return word ? json_boolean(le32(word)) : NULL;
	case TYPE_I64:
	case TYPE_U64:
	case TYPE_DOUBLE:
	case TYPE_DATE:
		return read_number(cursor, type);
	case TYPE_DATA:
		return read_data(cursor);
	case TYPE_STRING:
		return read_string(cursor);
	case TYPE_UUID:
		return read_uuid(cursor);
	case TYPE_ARRAY:
	case TYPE_DICTIONARY:
		return read_container(cursor, type, depth + 1);
	default:
		return refuse(cursor, "an XPC object is of an unknown type");
	}
}

static json_t *read_body(struct xpc_cursor *cursor)
{
	const uint8_t *header = take(cursor, BODY_HEADER);
	if (!header)
		return NULL;
	if (le32(header) != BODY_MAGIC || le32(header + 4) != BODY_VERSION)
		return refuse(cursor, "an XPC body has the wrong magic number or version");
	return read_object(cursor, 0);
}

long xpc_parse(const void *bytes, size_t size, struct xpc_message *message, const char **problem)
{
	const uint8_t *header = bytes;
	if (size >= 4 && le32(header) != MESSAGE_MAGIC) {
		*problem = "an XPC message has the wrong magic number";
		return -1;
	}
	if (size < MESSAGE_HEADER)
		return 0;
	if (le64(header + 8) > XPC_MAX_BYTES) {
		*problem = "an XPC message claims to be over 1 MiB";
		return -1;
	}
	size_t body_size = (size_t)le64(header + 8);
	if (size - MESSAGE_HEADER < body_size)
		return 0;
	*message = (struct xpc_message){ .flags = le32(header + 4), .id = le64(header + 16) };
	if (body_size > 0) {
		*problem = "no memory for an XPC message";
		message->body = read_body(
			&(struct xpc_cursor){ header + MESSAGE_HEADER, body_size, problem });
		if (!message->body)
			return -1;
	}
	return (long)(MESSAGE_HEADER + body_size);
}

void xpc_add_message(struct buf *to, uint32_t flags, uint64_t id, const struct buf *object)
{
	buf_add_le(to, 4, MESSAGE_MAGIC);
	buf_add_le(to, 4, flags);
	buf_add_le(to, 8, object ? BODY_HEADER + object->size : 0);
	buf_add_le(to, 8, id);
	if (!object)
		return;
	buf_add_le(to, 4, BODY_MAGIC);
	buf_add_le(to, 4, BODY_VERSION);
	buf_add(to, object->data, object->size);
}

size_t xpc_begin_dictionary(struct buf *to, uint32_t count)
{
	buf_add_le(to, 4, TYPE_DICTIONARY);
	buf_add_le(to, 4, 0);
	size_t begin = to->size;
	buf_add_le(to, 4, count);
	return begin;
}

void xpc_end_dictionary(struct buf *to, size_t begin)
{
	put_le(to->data + begin - 4, 4, to->size - begin);
}

void xpc_add_key(struct buf *to, const char *key)
{
	size_t size = strlen(key) + 1;
	buf_add(to, key, size);
	buf_add_le(to, padding(size), 0);
}

void xpc_add_bool(struct buf *to, bool value)
{
	buf_add_le(to, 4, TYPE_BOOL);
	buf_add_le(to, 4, value);
}

void xpc_add_u64(struct buf *to, uint64_t value)
{
	buf_add_le(to, 4, TYPE_U64);
	buf_add_le(to, 8, value);
}

void xpc_add_string(struct buf *to, const char *text)
{
	buf_add_le(to, 4, TYPE_STRING);
	buf_add_le(to, 4, strlen(text) + 1);
	xpc_add_key(to, text);
}

void xpc_add_uuid(struct buf *to, const uint8_t uuid[16])
{
	buf_add_le(to, 4, TYPE_UUID);
	buf_add(to, uuid, 16);
}
