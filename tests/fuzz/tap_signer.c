/* The signer's reply, and a manifest. OpenSSL reads the HTTP around the first. */
#include "kdt-tap/connect/ticket.h"
#include "tests/fuzz/fuzz.h"

static void check_reply(const uint8_t *bytes, size_t size)
{
	struct buf reply = { 0 }, ticket = { 0 };
	struct fault fault = { 0 };
	buf_add(&reply, bytes, size);
	bool found = ticket_from_reply(&reply, &ticket, &fault);
	assert(found == (ticket.size > 0) && ticket.size <= size);
	assert(found ? memcmp(bytes, "STATUS=", 7) == 0 : fault.kind == FAULT_SIGNING);
	assert(strpbrk(fault.message, "\n\r\x1b") == NULL);
	buf_free(&reply);
	buf_free(&ticket);
}

static void check_manifest(const uint8_t *bytes, size_t size)
{
	plist_t manifest = message_parse(bytes, size), identifiers = plist_new_dict();
	plist_dict_set_item(identifiers, "BoardId", plist_new_uint(0x18));
	plist_dict_set_item(identifiers, "ChipID", plist_new_uint(0x8110));
	plist_t identity = ticket_identity(manifest, identifiers);
	if (identity) {
		message_auto_t nonce = plist_new_data("nonce", 5);
		AUTO_FREE struct buf xml = { 0 };
		ticket_add_request(&xml, identity, identifiers, nonce);
		assert(strstr(xml.data, "<key>" TICKET_IMAGE "</key>") &&
		       strstr(xml.data, "<key>Digest</key>"));
	}
	plist_free(identifiers);
	plist_free(manifest);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	check_reply(bytes, size);
	check_manifest(bytes, size);
	return 0;
}
