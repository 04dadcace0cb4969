/* A way to the TCP ports at the phone's end of a tunnel. */
#ifndef KDT_TAP_NETWORK_H
#define KDT_TAP_NETWORK_H

#include <stdint.h>

#include "kdt-tap/link/stream.h"

/* An implementation has this as its first member. */
struct network {
	/* NULL with FAULT_NO_TUNNEL if the port refuses. Close the stream before the network. */
	struct stream *(*connect)(struct network *, uint16_t port, struct deadline, struct fault *);
	void (*close)(struct network *);
	uint16_t rsd_port;
	struct address host, phone; /* the two ends, as far as they are known after a connection */
	bool shared;                /* other programs may be using the tunnel */
	char name[400];             /* for messages */
};

#endif
