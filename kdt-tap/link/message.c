#include "kdt-tap/link/message.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/apple/keyed_archive.h"
#include "common/base/bytes.h"

enum {
	LENGTH_BYTES = 4
};

plist_t message_new(const char *key, ...)
{
	plist_t message = plist_new_dict();
	va_list args;
	va_start(args, key);
	for (; key; key = va_arg(args, const char *))
		plist_dict_set_item(message, key, plist_new_string(va_arg(args, const char *)));
	va_end(args);
	return message;
}

void message_set_data(plist_t message, const char *key, struct byte_range bytes)
{
	plist_dict_set_item(message, key, plist_new_data(bytes.data, bytes.size));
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
	char *xml = NULL;
	uint32_t size = 0;
	plist_to_xml(message, &xml, &size);
	buf_add(to, xml, size);
	free(xml);
}

bool message_send(struct stream *stream, plist_t stolen, struct deadline deadline,
                  struct fault *fault)
{
	struct buf frame = { 0 };
	buf_add(&frame, (char[LENGTH_BYTES]){ 0 }, LENGTH_BYTES);
	message_add_xml(&frame, stolen);
	plist_free(stolen);
	put_be((uint8_t *)frame.data, LENGTH_BYTES, frame.size - LENGTH_BYTES);
	bool sent = stream->write(stream, frame.data, frame.size, deadline, fault);
	buf_free(&frame);
	return sent;
}

plist_t message_receive(struct stream *stream, struct deadline deadline, struct fault *fault)
{
	uint8_t length[LENGTH_BYTES];
	if (!stream_read_all(stream, length, sizeof length, deadline, fault))
		return NULL;
	size_t size = (size_t)get_be(length, sizeof length);
	if (size > MESSAGE_MAX_BYTES) {
		fault_set(fault, FAULT_PROTOCOL,
		          "the answer claims %zu bytes, and the limit is %d; restart the phone",
		          size, MESSAGE_MAX_BYTES);
		return NULL;
	}
	struct buf body = { 0 };
	plist_t message = NULL;
	if (stream_read_all(stream, buf_reserve(&body, size), size, deadline, fault) &&
	    (message = message_parse(body.data, size)) == NULL)
		fault_set(fault, FAULT_PROTOCOL,
		          "the answer is no property list; restart the phone");
	buf_free(&body);
	return message;
}

plist_t message_ask(struct stream *stream, plist_t stolen, struct fault *fault)
{
	struct deadline deadline = deadline_in(ANSWER_SECONDS);
	return message_send(stream, stolen, deadline, fault)
	               ? message_receive(stream, deadline, fault)
	               : NULL;
}

bool message_says_locked(plist_t reply, struct fault *fault)
{
	const char *error = message_text(reply, "Error");
	return error && (strstr(error, "Locked") || strcmp(error, "PasswordProtected") == 0) &&
	       !fault_locked(fault, error);
}
