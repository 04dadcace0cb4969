/* * A client-only TCP (RFC 9293) with window scaling (RFC 7323) and selective acknowledgements (RFC
 * 2018, 2883). No I/O and no clock: packets leave by a callback, and the caller gives the time. Why
 * our own: the kernel's needs a TUN device, and so root. The packaged lwIP and libslirp are held to
 * a 64 KiB window, which is 8 MB/s at a phone's 7 ms round trip, and a trace can need 33. Nearly
 * all data flows from the phone, so the receiving half is built for speed, and the sending half has
 * a fixed small flight in place of congestion control. */
#ifndef KDT_TAP_TCP_H
#define KDT_TAP_TCP_H

#include "kdt-tap/tunnel/packet.h"

enum {
	REASSEMBLY_CAPACITY =
		4 << 20, /* 40 MB/s for 100 ms, so that a lost packet does not stop the flow */
	REASSEMBLY_MAX_BLOCKS = 512,
};

struct reassembly {
	uint8_t *ring;
	size_t head;     /* where in the ring `unread` is */
	uint32_t unread; /* the first byte that the reader has not taken */
	uint32_t next;   /* the first byte that has not arrived */
	size_t block_count;
	struct seq_range blocks[REASSEMBLY_MAX_BLOCKS]; /* out-of-order segments, as SACK blocks;
	                                                   latest last */
};

/* The bytes that reassembly_take could give now. */
static inline uint32_t reassembly_ready(const struct reassembly *received)
{
	return received->next - received->unread;
}

enum tcp_state {
	TCP_CONNECTING,
	TCP_OPEN,
	TCP_ENDED, /* the phone sends no more */
	TCP_REFUSED,
	TCP_RESET,
	TCP_SILENT, /* nothing was acknowledged for TCP_USER_TIMEOUT seconds */
};

#define TCP_USER_TIMEOUT 10.0

struct tcp_setup {
	struct ends ends;
	uint16_t host_port, phone_port;
	uint32_t first_seq;
	uint16_t mtu; /* 1280 or more */
	void (*emit)(void *context, const uint8_t *packet, size_t size);
	void *context;
};

struct tcp;

/* A connection whose SYN leaves with the first tcp_flush. */
struct tcp *tcp_new(const struct tcp_setup *setup);

/* Sends one FIN and frees the connection. It waits for no answer: the tunnel closes next. */
void tcp_close(struct tcp *tcp);

/* Takes a segment from the phone. False if it belongs to another connection. */
bool tcp_input(struct tcp *tcp, const struct segment *segment);

/* Queues bytes for the phone. */
void tcp_write(struct tcp *tcp, const void *bytes, size_t size);

/* Takes up to `capacity` received bytes, and returns how many. They outlast the connection. */
size_t tcp_read(struct tcp *tcp, void *to, size_t capacity);

/*
 * Sends all that is due: data, repeats, an acknowledgement, a window update. Call it after any of
 * the three above, and again by the time that it returns (INFINITY for never).
 */
double tcp_flush(struct tcp *tcp, double now);

enum tcp_state tcp_state(const struct tcp *tcp);
size_t tcp_readable(const struct tcp *tcp);

/* Bytes written that the phone has not acknowledged. */
size_t tcp_unacknowledged(const struct tcp *tcp);

#endif
