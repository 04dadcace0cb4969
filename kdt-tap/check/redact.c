/* Makes a message fit to be pasted in public. No I/O. */
#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "kdt-tap/check/check.h"

#define HEX "0123456789abcdefABCDEF"
#define MIN_UDID_DIGITS 24 /* 8 and 16 with a hyphen between, or 40 */

static size_t udid_size(const char *text)
{
	size_t size = strspn(text, HEX "-");
	return size >= MIN_UDID_DIGITS && text[0] != '-' ? size : 0;
}

static bool is_address(int family, const char *text, size_t size)
{
	char copy[INET6_ADDRSTRLEN];
	struct in6_addr address;
	snprintf(copy, sizeof copy, "%.*s", (int)size, text);
	return size < sizeof copy && inet_pton(family, copy, &address) == 1 &&
	       strcmp(copy, "127.0.0.1") != 0 && strcmp(copy, "::1") != 0;
}

/* Punctuation may follow it. */
static size_t address_size(int family, const char *text, const char *alphabet)
{
	size_t size = strspn(text, alphabet);
	if (size > 0 && is_address(family, text, size))
		return size;
	return size > 1 && strchr(".:", text[size - 1]) && is_address(family, text, size - 1)
	               ? size - 1
	               : 0;
}

static const struct private_name *name_at(const char *text, const struct private_name *names,
                                          size_t count)
{
	for (size_t i = 0; i < count; i++) {
		size_t size = names[i].name ? strlen(names[i].name) : 0;
		if (size > 1 && strncmp(text, names[i].name, size) == 0 &&
		    (text[size - 1] == '/' || !isalnum((unsigned char)text[size])))
			return &names[i];
	}
	return NULL;
}

void redact(char *to, size_t capacity, const char *text, const struct private_name *names,
            size_t count)
{
	AUTO_FREE struct buf redacted = { 0 };
	buf_add_text(&redacted, "");
	for (size_t size, done = 0; *text; text += size, done += size) {
		bool in_word = done > 0 && isalnum((unsigned char)text[-1]);
		const struct private_name *name = in_word ? NULL : name_at(text, names, count);
		if ((size = udid_size(text))) {
			buf_add_text(&redacted, "<UDID>");
		} else if (name) {
			size = strlen(name->name);
			buf_add_text(&redacted, name->word);
		} else if ((size = address_size(AF_INET, text, "0123456789.")) ||
		           (size = address_size(AF_INET6, text, HEX ":."))) {
			buf_add_text(&redacted, "<address>");
		} else {
			/* The end of a version is no address. */
			size = strspn(text, isdigit((unsigned char)*text) ? HEX "." : HEX);
			size += size == 0;
			buf_add(&redacted, text, size);
		}
	}
	snprintf(to, capacity, "%s", redacted.data);
}
