/* Instruments at the far end of a tunnel: RSD tells its port, and stays open beside it. */
#ifndef KDT_TAP_HUB_H
#define KDT_TAP_HUB_H

#include "kdt-tap/link/phone.h"
#include "kdt-tap/tunnel/network.h"

struct hub;

/*
 * Learns the phone's services, and fills in what `device` lacks. Fails if the phone is not the one
 * with `udid`, unless that is NULL. It owns the network from now on, even if it fails.
 */
struct hub *hub_discover(struct network *network, const char *udid, struct device *device,
                         struct fault *fault);

/*
 * Connects to Instruments. The stream owns the hub; on failure the hub is freed. A phone that does
 * not list the service is FAULT_NO_IMAGE.
 */
struct stream *hub_connect(struct hub *hub, struct fault *fault);

#endif
