/* Takes what identifies a phone or a host out of text that will be posted. */
#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "common/base/map.h"
#include "extras/kdt-report/text/phrase.h"

#define HEX "0123456789abcdefABCDEF"

enum {
	MIN_UDID = 16, /* a shorter one would match ordinary words */
	MAX_UDIDS = 1024,
};

static bool reveals;
static json_t *udids; /* those that records have named, as keys */

void phrase_reveal(void)
{
	reveals = true;
}

static void note_udid(const char *udid)
{
	if (udid == NULL || strlen(udid) < MIN_UDID || json_object_size(udids) == MAX_UDIDS)
		return;
	udids = udids ? udids : json_object();
	json_object_set_new(udids, udid, json_true());
}

void phrase_note_phone(const json_t *record)
{
	note_udid(field_text(json_object_get(record, "device"), "udid"));
	if (field_is(record, "key", "phone"))
		item_foreach(json_object_get(record, "points"), i, point)
			note_udid(field_text(point, "at"));
}

/* 24 bits of a hash tell a lab's phones apart, and are too few to give a UDID back. */
static const char *pseudonym(const char *udid, size_t size)
{
	uint64_t hash = hash_bytes(HASH_START, udid, size);
	return phrase("phone-%06x", (unsigned)((hash ^ hash >> 24 ^ hash >> 48) & 0xffffff));
}

const char *phrase_pseudonym(const char *udid)
{
	return udid ? pseudonym(udid, strlen(udid)) : NULL;
}

const char *phrase_phone(const json_t *record)
{
	const char *udid = field_text(json_object_get(record, "device"), "udid");
	return udid && reveals ? phrase("%s", udid) : phrase_pseudonym(udid);
}

/* A UDID of 40 digits looks like a commit, so outside errors only one that is known counts. */
static size_t udid_at(const char *text, bool in_error)
{
	size_t digits = strspn(text, HEX);
	key_foreach(udid, udids)
		if (strncmp(text, udid, strlen(udid)) == 0)
			return strlen(udid);
	if (digits == 8 && text[8] == '-' && strspn(text + 9, HEX) == 16)
		return 25;
	return in_error && digits == 40 ? digits : 0;
}

/* The longest start of the text that is an IP address, so that a port or a full stop stays. */
static size_t address_at(const char *text)
{
	char copy[INET6_ADDRSTRLEN];
	unsigned char bytes[sizeof(struct in6_addr)];
	size_t size = strspn(text, HEX ".:");
	for (size = size < sizeof copy ? size : sizeof copy - 1; size > 2; size--) {
		memcpy(copy, text, size);
		copy[size] = '\0';
		if (!isalnum((unsigned char)text[size]) &&
		    (inet_pton(AF_INET, copy, bytes) == 1 || inet_pton(AF_INET6, copy, bytes) == 1))
			return size;
	}
	return 0;
}

/* The folders of a path, with their last slash. They may hold spaces, but no punctuation. */
static size_t folders_at(const char *text)
{
	size_t lead = strspn(text, ".~"), size = 0;
	if (lead > 2 || text[lead] != '/' || text[lead + 1] == ' ')
		return 0;
	for (size_t i = lead; text[i] && !strchr(":,;'\"`", text[i]); i++) {
		bool per_second = text[i + 1] == 's' && !isalnum((unsigned char)text[i + 2]) &&
		                  text[i + 2] != '/';
		if (text[i] == '/' && !per_second)
			size = i + 1;
		if (text[i] == ' ' && text[i + 1] == '/')
			break;
	}
	return size;
}

static const char *redacted(const char *text, bool in_error)
{
	struct buf kept = { 0 };
	if (text == NULL || reveals)
		return text;
	for (size_t i = 0, size; text[i]; i += size) {
		bool starts_word = i == 0 || !isalnum((unsigned char)text[i - 1]);
		bool starts_path = i == 0 || strchr(" =('\"`", text[i - 1]);
		if (starts_word && (size = udid_at(text + i, in_error)) != 0)
			buf_add_text(&kept, pseudonym(text + i, size));
		else if (starts_word && in_error && (size = address_at(text + i)) != 0)
			buf_add_text(&kept, "ADDRESS");
		else if (!starts_path || (size = folders_at(text + i)) == 0)
			buf_add(&kept, text + i, size = 1);
	}
	return phrase_take(&kept);
}

const char *phrase_public(const char *text)
{
	return redacted(text, false);
}

const char *phrase_public_error(const char *text)
{
	return redacted(text, true);
}

const char *phrase_public_file(const char *path)
{
	size_t end = strlen(path), start;
	while (end > 1 && path[end - 1] == '/')
		end--;
	for (start = end; start && path[start - 1] != '/';)
		start--;
	return reveals ? path : phrase_public(path + start);
}
