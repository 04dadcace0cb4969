/* Our own tunnel: TCP connections over the IPv6 packets that CoreDeviceProxy carries. */
#ifndef KDT_TAP_STACK_H
#define KDT_TAP_STACK_H

#include "common/base/buf.h"
#include "kdt-tap/tunnel/network.h"
#include "kdt-tap/tunnel/packet.h"

struct grant {
	struct ends ends;
	uint16_t rsd_port, mtu;
};

/*
 * Reads the reply that the bytes begin with, and returns its size, which is at most
 * PACKET_MAX_BYTES: 0 until it is whole, or -1 with *problem set.
 */
long cdtunnel_parse(const void *bytes, size_t size, struct grant *grant, const char **problem);

/*
 * Shakes hands on the carrier, which it owns from now on, even if it fails. There is no thread:
 * packets move, for all its connections, while any one of them is read or written.
 */
struct network *stack_open(struct stream *carrier, struct deadline deadline, struct fault *fault);

#endif
