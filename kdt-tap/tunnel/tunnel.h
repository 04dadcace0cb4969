/*
 * From iOS 17 on, Instruments sits behind a tunnel: our own from 17.4, or one that pymobiledevice3
 * or go-ios holds. RSD tells the ports of the services there, and stays open beside them.
 */
#ifndef KDT_TAP_TUNNEL_H
#define KDT_TAP_TUNNEL_H

#include "kdt-tap/link/phone.h"
#include "kdt-tap/tunnel/rsd.h"
#include "kdt-tap/tunnel/tcp.h"

/* { 0 } is a closed one. */
struct tunnel {
	const char *udid;      /* of the phone that is sought; NULL for any one */
	struct device *device; /* gains what it lacks, and an outside tunnel's transport */
	struct stack *stack;   /* NULL if another program holds the tunnel */
	struct address target; /* the phone's end, and RSD's port */
	struct address relay;  /* go-ios's; its port is 0 if there is none */
	struct address host_end, phone_end; /* as numbers, as far as a connection has shown them */
	char name[400];                     /* for messages */
	struct stream *discovery;           /* to RSD, while that lasts */
	struct rsd rsd;                     /* it has services while the tunnel is open */
	double tend_at;
};

/* Closes it, and opens it anew. `phone` may be NULL if the route names a tunnel. */
bool tunnel_open(struct tunnel *tunnel, const struct route *route, struct phone *phone,
                 struct device *device, struct fault *fault);

/* Instruments, or a lockdown service by its shim. One that is not listed is FAULT_NO_IMAGE. */
struct stream *tunnel_instruments(struct tunnel *tunnel, struct fault *fault);
struct stream *tunnel_service(struct tunnel *tunnel, const char *name, struct fault *fault);

/* Answers RSD's pings, if any are due, and never waits. Call it before each read of Instruments. */
void tunnel_tend(struct tunnel *tunnel);

/* Close its streams first. */
void tunnel_close(struct tunnel *tunnel);

/* The tunnels to one phone that a daemon holds; no more than these are tried. */
struct tunnel_list {
	char udid[64];
	bool several; /* no phone was asked for, and there is more than one */
	size_t count;
	struct tunnel_endpoint {
		struct address rsd;
		uint16_t relay_port; /* go-ios in userspace mode: all connections go through it */
	} endpoints[4];
};

/* Finds the tunnels to `udid`, or with NULL to the first phone, in either daemon's list. */
void tunneld_select(struct tunnel_list *tunnels, json_t *body, const char *udid);

/* What the phone gives us for our own tunnel. */
struct grant {
	struct ends ends;
	uint16_t rsd_port, mtu;
};

/* Reads the JSON of its reply. Returns what is wrong, or NULL. */
const char *grant_parse(const void *bytes, size_t size, struct grant *grant);

/*
 * Our own tunnel: TCP over the IPv6 packets that CoreDeviceProxy carries. It owns the carrier, even
 * if the handshake fails. There is no thread: packets move, for all its connections, while any one
 * of them is read or written. A port that refuses is FAULT_NO_TUNNEL.
 */
struct stack *stack_open(struct stream *carrier, struct grant *grant, struct fault *fault);
struct stream *stack_connect(struct stack *stack, uint16_t port, struct deadline deadline,
                             struct fault *fault);
void stack_close(struct stack *stack);

#endif
