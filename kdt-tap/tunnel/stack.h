/* Our own tunnel: TCP connections over the IPv6 packets that CoreDeviceProxy carries. */
#ifndef KDT_TAP_STACK_H
#define KDT_TAP_STACK_H

#include "kdt-tap/tunnel/network.h"

/*
 * Shakes hands on the carrier, which it owns from now on, even if it fails. There is no thread:
 * packets move, for all its connections, while any one of them is read or written.
 */
struct network *stack_open(struct stream *carrier, struct deadline deadline, struct fault *fault);

#endif
