/* The way to a phone's Instruments server, which depends on its version of iOS. */
#ifndef KDT_TAP_ROUTE_H
#define KDT_TAP_ROUTE_H

#include "kdt-tap/link/phone.h"
#include "kdt-tap/tunnel/tunnel.h"

struct route {
	struct tunnel_options tunnel; /* its udid chooses the phone on every route */
	bool network;
};

/* The stream on which DTX is spoken, with the facts in *device; or NULL. */
struct stream *route_open(const struct route *route, struct device *device, struct fault *fault);

#endif
