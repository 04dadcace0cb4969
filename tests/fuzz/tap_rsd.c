/* What sets a tunnel up: HTTP/2 frames, XPC messages, the handshake and a daemon's list. */
#include "kdt-tap/tunnel/rsd.h"
#include "kdt-tap/tunnel/tunnel.h"
#include "tests/fuzz/fuzz.h"

static bool converse(struct rsd *rsd, const uint8_t *bytes, size_t size, size_t piece)
{
	bool well = true;
	rsd_begin(rsd, NULL);
	for (size_t at = 0; well && at < size; at += piece)
		well = rsd_feed(rsd, bytes + at, piece < size - at ? piece : size - at);
	assert(well == (rsd->fault.kind == FAULT_NONE));
	return well;
}

static void check_conversation(const uint8_t *bytes, size_t size)
{
	struct rsd whole, cut;
	bool well = converse(&whole, bytes, size, size);
	assert(converse(&cut, bytes, size, 1 + size % 41) == well);
	assert(strcmp(whole.fault.message, cut.fault.message) == 0 &&
	       whole.output.size == cut.output.size);
	assert(whole.services ? json_equal(whole.services, cut.services) : cut.services == NULL);
	rsd_free(&whole);
	rsd_free(&cut);
}

static void check_message(const uint8_t *bytes, size_t size)
{
	json_t *body = NULL;
	const char *problem = NULL;
	long used = xpc_parse(bytes, size, &body, &problem);
	assert(used < 0 ? problem != NULL : (size_t)used <= size);
	fuzz_check_json(body);
}

/* With a true length around it, any input is an XPC object. */
static void check_object(const uint8_t *bytes, size_t size)
{
	struct buf message = { 0 };
	buf_add_le(&message, 8, UINT64_C(0x129b00b92));
	buf_add_le(&message, 8, 8 + size);
	buf_add_le(&message, 8, 0);
	buf_add_le(&message, 8, UINT64_C(0x542133742));
	buf_add(&message, bytes, size);
	uint8_t *copy = fuzz_copy(message.data, message.size);
	check_message(copy, message.size);
	free(copy);
	buf_free(&message);
}

static void check_grant(const uint8_t *bytes, size_t size)
{
	struct grant grant;
	assert(grant_parse(bytes, size, &grant) || (grant.rsd_port && grant.mtu >= 1280));
}

static void check_tunneld(const uint8_t *bytes, size_t size)
{
	json_t *body = json_loadb((const char *)bytes, size, JSON_DECODE_ANY, NULL);
	struct tunnel_list tunnels;
	tunneld_select(&tunnels, body, size % 4 < 2 ? "0000-1" : NULL);
	assert(tunnels.count <= COUNT_OF(tunnels.endpoints));
	json_decref(body);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	check_conversation(bytes, size);
	check_message(bytes, size);
	check_object(bytes, size);
	check_grant(bytes, size);
	check_tunneld(bytes, size);
	return 0;
}
