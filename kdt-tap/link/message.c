#include "kdt-tap/link/message.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/apple/keyed_archive.h"
#include "common/base/bytes.h"

#define LENGTH_BYTES 4
#define SET_KEY "$set"

plist_t encode_integer(json_int_t value)
{
#ifdef PLIST_UINT
	/* From libplist 2.3 on, plist_new_uint writes 16 bytes for anything over INT_MAX. */
	return plist_new_int(value);
#else
	return plist_new_uint((uint64_t)value);
#endif
}

void message_free(plist_t *message)
{
	plist_free(*message);
}

plist_t message_new(const char *key, ...)
{
	plist_t message = plist_new_dict();
	va_list args;
	va_start(args, key);
	for (; key; key = va_arg(args, const char *)) {
		const char *text = va_arg(args, const char *);
		if (text)
			plist_dict_set_item(message, key, plist_new_string(text));
	}
	va_end(args);
	return message;
}

const char *message_text(plist_t message, const char *key)
{
	return plist_get_string_ptr(plist_dict_get_item(message, key), NULL);
}

struct byte_range message_data(plist_t message, const char *key)
{
	uint64_t size = 0;
	const void *data = plist_get_data_ptr(plist_dict_get_item(message, key), &size);
	return (struct byte_range){ size ? data : NULL, (size_t)size };
}

bool message_u64(plist_t message, const char *key, uint64_t *result)
{
	plist_t number = plist_dict_get_item(message, key);
	if (plist_get_node_type(number) != PLIST_UINT)
		return false;
	plist_get_uint_val(number, result);
	return true;
}

bool message_is(plist_t message, const char *key, const char *text)
{
	const char *found = message_text(message, key);
	return found && strcmp(found, text) == 0;
}

bool fault_locked(struct fault *fault, const char *said)
{
	return fault_set(fault, FAULT_LOCKED, "the phone is locked (%s); unlock it and try again",
	                 said);
}

bool message_answered(plist_t reply, struct fault *fault)
{
	const char *error = message_text(reply, "Error");
	if (error && (strstr(error, "Locked") || strcmp(error, "PasswordProtected") == 0))
		return fault_locked(fault, error);
	return reply != NULL;
}

static bool begins(const char *at, const char *end, const char *text)
{
	return (size_t)(end - at) >= strlen(text) && memcmp(at, text, strlen(text)) == 0;
}

/* libplist frees a tree by recursion. */
static bool xml_is_shallow(const char *at, const char *end)
{
	for (int depth = 0; at < end; at++) {
		if (begins(at, end, "<dict/") || begins(at, end, "<array/"))
			continue;
		depth += begins(at, end, "<dict") || begins(at, end, "<array");
		depth -= depth > 0 && (begins(at, end, "</dict") || begins(at, end, "</array"));
		if (depth > KEYED_ARCHIVE_MAX_DEPTH)
			return false;
	}
	return true;
}

plist_t message_parse(const void *bytes, size_t size)
{
	if (size == 0 || size > INT32_MAX)
		return NULL;
	const char *at = bytes, *end = at + size, *why;
	plist_t message = NULL;
	if (keyed_archive_bounded(bytes, size, &why))
		plist_from_bin(bytes, (uint32_t)size, &message);
	else if (xml_is_shallow(at, end))
		plist_from_xml(at, (uint32_t)(end - at), &message);
	if (plist_get_node_type(message) == PLIST_DICT)
		return message;
	plist_free(message);
	return NULL;
}

void message_add_xml(struct buf *to, plist_t message)
{
	AUTO_FREE char *xml = NULL;
	uint32_t size = 0;
	plist_to_xml(message, &xml, &size);
	buf_add(to, xml, size);
}

bool message_send(struct stream *stream, plist_t stolen, struct deadline deadline,
                  struct fault *fault)
{
	AUTO_FREE struct buf frame = { 0 };
	buf_add(&frame, (char[LENGTH_BYTES]){ 0 }, LENGTH_BYTES);
	message_add_xml(&frame, stolen);
	plist_free(stolen);
	put_be((uint8_t *)frame.data, LENGTH_BYTES, frame.size - LENGTH_BYTES);
	return stream->write(stream, frame.data, frame.size, deadline, fault);
}

plist_t message_receive(struct stream *stream, struct deadline deadline, struct fault *fault)
{
	uint8_t length[LENGTH_BYTES];
	if (!stream_read_all(stream, length, sizeof length, deadline, fault))
		return NULL;
	size_t size = (size_t)get_be(length, sizeof length);
	AUTO_FREE struct buf body = { 0 };
	plist_t message = NULL;
	if (size > MESSAGE_MAX_BYTES)
		fault_set(fault, FAULT_PROTOCOL,
		          "the answer claims %zu bytes, and the limit is %d; restart the phone",
		          size, MESSAGE_MAX_BYTES);
	else if (stream_read_all(stream, buf_reserve(&body, size), size, deadline, fault) &&
	         (message = message_parse(body.data, size)) == NULL)
		fault_set(fault, FAULT_PROTOCOL,
		          "the answer is no property list; restart the phone");
	return message;
}

plist_t message_ask(struct stream *stream, plist_t stolen, double seconds, struct fault *fault)
{
	struct deadline deadline = deadline_in(seconds);
	if (!message_send(stream, stolen, deadline, fault))
		return NULL;
	return message_receive(stream, deadline, fault);
}

/* Adds a node to an archive's objects, and returns a reference to it. */
static plist_t store(plist_t objects, plist_t object)
{
	plist_array_append_item(objects, object);
	return plist_new_uid(plist_array_get_size(objects) - 1);
}

static plist_t instance(plist_t objects, const char *class_name)
{
	plist_t class = message_new("$classname", class_name, NULL);
	plist_t ancestors = plist_new_array(), object = plist_new_dict();
	plist_array_append_item(ancestors, plist_new_string(class_name));
	plist_array_append_item(ancestors, plist_new_string("NSObject"));
	plist_dict_set_item(class, "$classes", ancestors);
	plist_dict_set_item(object, "$class", store(objects, class));
	return object;
}

static plist_t object_of(plist_t objects, const json_t *value)
{
	if (json_is_string(value))
		return plist_new_string(json_string_value(value));
	if (json_is_integer(value))
		return encode_integer(json_integer_value(value));
	if (json_is_real(value))
		return plist_new_real(json_real_value(value));
	if (json_is_boolean(value))
		return plist_new_bool(json_is_true(value));
	if (json_is_null(value))
		return instance(objects, "NSNull");
	const json_t *set = json_object_get(value, SET_KEY), *item;
	plist_t object, items = plist_new_array();
	if (set || json_is_array(value)) {
		object = instance(objects, set ? "NSSet" : "NSArray");
		size_t i;
		json_array_foreach(set ? set : value, i, item)
			plist_array_append_item(items, store(objects, object_of(objects, item)));
	} else {
		object = instance(objects, "NSDictionary");
		plist_t keys = plist_new_array();
		const char *key;
		json_object_foreach((json_t *)value, key, item) {
			plist_array_append_item(keys, store(objects, plist_new_string(key)));
			plist_array_append_item(items, store(objects, object_of(objects, item)));
		}
		plist_dict_set_item(object, "NS.keys", keys);
	}
	plist_dict_set_item(object, "NS.objects", items);
	return object;
}

void encode_keyed_archive(struct buf *to, const json_t *value)
{
	message_auto_t archive = plist_new_dict();
	plist_t top = plist_new_dict(), objects = plist_new_array();
	plist_array_append_item(objects, plist_new_string("$null"));
	plist_dict_set_item(top, "root", store(objects, object_of(objects, value)));
	plist_dict_set_item(archive, "$version", encode_integer(100000));
	plist_dict_set_item(archive, "$archiver", plist_new_string("NSKeyedArchiver"));
	plist_dict_set_item(archive, "$top", top);
	plist_dict_set_item(archive, "$objects", objects);
	AUTO_FREE char *bytes = NULL;
	uint32_t size = 0;
	plist_to_bin(archive, &bytes, &size);
	buf_add(to, bytes, size);
}

json_t *encode_set(json_t *stolen_array)
{
	return json_pack("{so}", SET_KEY, stolen_array);
}
