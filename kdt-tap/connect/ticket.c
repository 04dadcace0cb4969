#include "kdt-tap/connect/ticket.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/text.h"
#include "kdt-tap/base/host.h"

#define PLIST "&REQUEST_STRING="
#define QUOTED_BYTES 80
#define SEP_NONCE_BYTES 20

/* The manifest has these numbers as hex strings. */
static bool same_number(plist_t identity, const char *key, plist_t identifiers, const char *other)
{
	const char *text = message_text(identity, key);
	uint64_t number;
	return text && message_u64(identifiers, other, &number) &&
	       strtoull(text, NULL, 16) == number;
}

static plist_t entry_of(plist_t identity, const char *file)
{
	return plist_dict_get_item(plist_dict_get_item(identity, "Manifest"), file);
}

plist_t ticket_identity(plist_t manifest, plist_t identifiers)
{
	plist_t identities = plist_dict_get_item(manifest, "BuildIdentities");
	for (uint32_t i = 0; i < plist_array_get_size(identities); i++) {
		plist_t identity = plist_array_get_item(identities, i);
		if (same_number(identity, "ApBoardID", identifiers, "BoardId") &&
		    same_number(identity, "ApChipID", identifiers, "ChipID") &&
		    ticket_digest(identity, TICKET_IMAGE).data &&
		    ticket_digest(identity, TICKET_TRUST_CACHE).data)
			return identity;
	}
	return NULL;
}

struct byte_range ticket_digest(plist_t identity, const char *file)
{
	return message_data(entry_of(identity, file), "Digest");
}

const char *ticket_path(plist_t identity, const char *file)
{
	return message_text(plist_dict_get_item(entry_of(identity, file), "Info"), "Path");
}

static void add_identifiers(plist_t request, plist_t identifiers)
{
	static const char *const renamed[][2] = { { "BoardId", "ApBoardID" },
		                                  { "ChipID", "ApChipID" },
		                                  { "SecurityDomain", "ApSecurityDomain" },
		                                  { "UniqueChipID", "ApECID" } };
	AUTO_FREE plist_dict_iter iterator = NULL;
	plist_dict_new_iter(identifiers, &iterator);
	for (;;) {
		AUTO_FREE char *key = NULL;
		plist_t value = NULL;
		plist_dict_next_item(identifiers, iterator, &key, &value);
		if (key == NULL)
			break;
		const char *name = strncmp(key, "Ap,", 3) == 0 ? key : NULL;
		for (size_t i = 0; i < COUNT_OF(renamed); i++)
			name = strcmp(key, renamed[i][0]) == 0 ? renamed[i][1] : name;
		if (name)
			plist_dict_set_item(request, name, plist_copy(value));
	}
}

/* The two flags are what the manifest's rules give for a retail phone. Apple refuses false. */
static void add_file(plist_t request, plist_t identity, const char *file)
{
	plist_t entry = plist_copy(entry_of(identity, file));
	plist_dict_remove_item(entry, "Info");
	plist_dict_set_item(entry, "EPRO", plist_new_bool(true));
	plist_dict_set_item(entry, "ESEC", plist_new_bool(true));
	plist_dict_set_item(request, file, entry);
}

void ticket_add_request(struct buf *to, plist_t identity, plist_t identifiers, plist_t nonce)
{
	static const char sep_nonce[SEP_NONCE_BYTES];
	json_auto_t *uuid = uuid_new();
	message_auto_t request =
		message_new("@HostPlatformInfo", "mac", "@VersionInfo", "libauthinstall-1104.0.9",
	                    "@UUID", json_string_value(uuid), NULL);
	plist_dict_set_item(request, "@ApImg4Ticket", plist_new_bool(true));
	plist_dict_set_item(request, "@BBTicket", plist_new_bool(true));
	plist_dict_set_item(request, "ApProductionMode", plist_new_bool(true));
	plist_dict_set_item(request, "ApSecurityMode", plist_new_bool(true));
	plist_dict_set_item(request, "UID_MODE", plist_new_bool(false));
	plist_dict_set_item(request, "ApNonce", plist_copy(nonce));
	plist_dict_set_item(request, "SepNonce", plist_new_data(sep_nonce, sizeof sep_nonce));
	add_identifiers(request, identifiers);
	add_file(request, identity, TICKET_IMAGE);
	add_file(request, identity, TICKET_TRUST_CACHE);
	message_add_xml(to, request);
}

static const char *after(const char *text, const char *prefix)
{
	return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* The reply is STATUS=0&MESSAGE=SUCCESS&REQUEST_STRING= and a property list. */
bool ticket_from_reply(const struct buf *reply, struct buf *ticket, struct fault *fault)
{
	if (reply->size > TICKET_MAX_REPLY)
		return fault_set(
			fault, FAULT_SIGNING,
			"gave an answer of over %d KiB, which is no ticket; check --sign-url",
			TICKET_MAX_REPLY / 1024);
	const char *digits = after(reply->data, "STATUS=");
	char *rest = NULL, quoted[4 * QUOTED_BYTES];
	long status = digits ? strtol(digits, &rest, 10) : 0;
	if (status != 0) {
		const char *message = after(rest, "&MESSAGE=") ? after(rest, "&MESSAGE=") : "";
		text_visible(quoted, sizeof quoted, message,
		             MIN(strcspn(message, "&\r\n"), QUOTED_BYTES));
		return fault_set(
			fault, FAULT_SIGNING,
			"refused with status %ld (%s); give --image the image from the newest "
			"Xcode, or mount once with another tool, whose ticket the phone keeps",
			status, quoted);
	}
	const char *xml = rest == digits ? NULL : after(strstr(rest, PLIST), PLIST);
	message_auto_t answer =
		xml ? message_parse(xml, (size_t)(reply->data + reply->size - xml)) : NULL;
	struct byte_range found = message_data(answer, "ApImg4Ticket");
	buf_add(ticket, found.data, found.size);
	text_visible(quoted, sizeof quoted, reply->data, MIN(reply->size, QUOTED_BYTES));
	return found.size > 0 ||
	       fault_set(fault, FAULT_SIGNING,
	                 "gave an answer that holds no ticket (\"%s\"); check --sign-url, and that "
	                 "no proxy or login page is in the way",
	                 quoted);
}
