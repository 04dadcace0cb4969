/*
 * Feeds stdin, a byte at a time, to one of the tunnel's parsers, and prints what it makes of it:
 * "xpc" a message; "rsd" or "rsd-own" the phone's handshake, and in hex all that the host sent.
 */
#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/bytes.h"
#include "common/base/out.h"
#include "common/schema/record.h"
#include "kdt-tap/tunnel/rsd.h"

static json_t *read_xpc(void)
{
	json_t *body = NULL;
	const char *problem = NULL;
	uint8_t *bytes = NULL;
	long whole = 0;
	size_t size = 0;
	for (int c; whole == 0 && (c = getchar()) != EOF;) {
		/* No spare capacity, so that a sanitizer sees a read past the end. */
		bytes = xrealloc(bytes, size + 1, 1);
		bytes[size++] = (uint8_t)c;
		whole = xpc_parse(bytes, size, &body, &problem);
	}
	json_t *result = whole <= 0 ? json_pack("{ss}", "problem", whole ? problem : "cut short")
	                            : json_pack("{sI sI sI so?}", "size", (json_int_t)whole,
	                                        "flags", (json_int_t)le32(bytes + 4), "id",
	                                        (json_int_t)le64(bytes + 16), "body", body);
	free(bytes);
	return result;
}

static json_t *read_rsd(const uint8_t *uuid)
{
	struct rsd rsd;
	struct buf hex = { 0 };
	rsd_begin(&rsd, uuid);
	for (int c; (c = getchar()) != EOF;)
		rsd_feed(&rsd, &(uint8_t){ (uint8_t)c }, 1);
	for (size_t i = 0; i < rsd.output.size; i++)
		buf_printf(&hex, "%02x", (uint8_t)rsd.output.data[i]);
	json_t *result = json_pack("{ss ss sO? si}", "sent", hex.data, "problem", rsd.fault.message,
	                           "handshake", rsd.handshake, "port",
	                           field_u16(json_object_get(rsd.services, "hub"), "Port"));
	buf_free(&hex);
	rsd_free(&rsd);
	return result;
}

int main(int argc, char *argv[])
{
	static const uint8_t uuid[16] = { 1, [15] = 2 };
	if (argc != 2)
		return STATUS_USAGE;
	if (strcmp(argv[1], "xpc") == 0)
		record_emit(read_xpc());
	else
		record_emit(read_rsd(strcmp(argv[1], "rsd-own") == 0 ? uuid : NULL));
	return out_finish();
}
