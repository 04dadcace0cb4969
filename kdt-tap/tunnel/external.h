/* Tunnels that another program holds, and its list of them: pymobiledevice3's tunneld or go-ios's
 * agent. */
#ifndef KDT_TAP_EXTERNAL_H
#define KDT_TAP_EXTERNAL_H

#include <jansson.h>

#include "kdt-tap/link/stream.h"
#include "kdt-tap/tunnel/network.h"

enum {
	TUNNELD_MAX_BYTES = 1 << 20, /* bytes in an answer */
	TUNNELD_MAX_ENDPOINTS = 4,   /* tunnels to one phone that are tried */
};

/* The address of a tunnel that another program holds. */
struct tunnel_endpoint {
	struct address rsd;
	uint16_t relay_port; /* go-ios in userspace mode: all connections go through this port */
};

struct tunnel_list {
	char udid[64];
	bool several; /* no phone was asked for, and there is more than one */
	size_t count;
	struct tunnel_endpoint endpoints[TUNNELD_MAX_ENDPOINTS];
};

/* Finds the tunnels to `udid`, or with NULL to the first phone, in either daemon's list. */
void tunneld_select(struct tunnel_list *tunnels, json_t *body, const char *udid);

/* Asks a daemon for its tunnels to `udid`, which may be NULL. False unless there is one phone's. */
bool external_list(const struct address *daemon, const char *udid, struct tunnel_list *tunnels,
                   struct fault *fault);

/* `daemon` is the one that listed the endpoint, or NULL. */
struct network *external_network(const struct tunnel_endpoint *endpoint,
                                 const struct address *daemon);

#endif
