/* Streams over the system's own sockets. */
#ifndef KDT_TAP_SOCKET_H
#define KDT_TAP_SOCKET_H

#include <stdint.h>

#include "kdt-tap/link/stream.h"

struct address {
	char host[256]; /* a name or a number, without brackets; "" if none was given */
	uint16_t port;
};

/* Reads HOST:PORT or [IPV6]:PORT. */
bool address_parse(struct address *address, const char *text);

/* TCP. NULL with FAULT_DISCONNECTED if it is refused, or with the deadline's fault. */
struct stream *socket_connect(const struct address *address, struct deadline deadline,
                              struct fault *fault);

/* A stream that owns the connected socket, and makes it non-blocking. */
struct stream *socket_stream(int fd);

#endif
