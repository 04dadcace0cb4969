/*
 * A client-only TCP (RFC 9293) over IPv6, with window scaling (RFC 7323) and selective
 * acknowledgements (RFC 2018, 2883). No I/O and no clock: packets leave by a callback, and the
 * caller gives the time.
 *
 * The kernel's TCP needs a TUN device, and so root. The packaged lwIP and libslirp are held to a
 * 64 KiB window, which is 8 MB/s at a phone's 7 ms round trip, and a trace can need 33. Nearly all
 * data flows from the phone, so the receiving half is built for speed, and the sending half has a
 * fixed small flight in place of congestion control.
 */
#ifndef KDT_TAP_TCP_H
#define KDT_TAP_TCP_H

#include <stdbool.h>

#include "common/base/buf.h"

#define TCP_USER_SECONDS 10.0

enum {
	PACKET_IP_HEADER = 40,
	PACKET_HEADERS = 60,     /* IPv6 and TCP, without options */
	PACKET_SEND_DATA = 1340, /* phones drop large packets; this much is known to pass */
	PACKET_SEND_CAPACITY = PACKET_HEADERS + 40 + PACKET_SEND_DATA,
	PACKET_MAX_BYTES = PACKET_IP_HEADER + 65535,
	SEGMENT_SACKS = 4,
	/* 40 MB/s for 100 ms, so that a lost packet does not stop the flow. */
	REASSEMBLY_CAPACITY = 4 << 20,
	REASSEMBLY_MAX_BLOCKS = 512,
};

enum {
	SEGMENT_FIN = 0x01,
	SEGMENT_SYN = 0x02,
	SEGMENT_RST = 0x04,
	SEGMENT_PSH = 0x08,
	SEGMENT_ACK = 0x10,
};

struct ends {
	uint8_t host[16], phone[16];
};

/* Sequence numbers from `begin` up to, but not including, `end`. */
struct seq_range {
	uint32_t begin, end;
};

struct segment {
	uint16_t from_port, to_port;
	uint32_t seq, ack;
	uint8_t flags;
	uint16_t window;
	uint16_t mss; /* 0 if absent */
	bool scales, may_sack;
	uint8_t shift;
	size_t sack_count; /* written, never read: we send too little to gain from it */
	struct seq_range sacks[SEGMENT_SACKS];
	const uint8_t *data;
	size_t size;
};

/* The size of the packet that the bytes begin with: 0 until it is whole, -1 if it is not IPv6. */
long packet_size(const uint8_t *bytes, size_t size);

/* Reads one whole packet. False unless it is undamaged TCP from the phone to the host. */
bool packet_parse(const struct ends *ends, const uint8_t *packet, size_t size,
                  struct segment *segment);

/* Writes a packet to the phone, with PACKET_SEND_DATA bytes of data at most. Returns its size. */
size_t packet_build(const struct ends *ends, const struct segment *segment,
                    uint8_t packet[PACKET_SEND_CAPACITY]);

enum tcp_state {
	TCP_CONNECTING,
	TCP_OPEN,
	TCP_ENDED, /* the phone sends no more */
	TCP_REFUSED,
	TCP_RESET,
	TCP_SILENT, /* nothing was acknowledged for TCP_USER_SECONDS */
};

struct tcp {
	/* The caller fills these in, leaves the rest 0, and calls tcp_open. */
	struct ends ends;
	uint16_t host_port, phone_port;
	uint16_t mtu; /* 1280 or more */
	void (*emit)(void *context, const uint8_t *packet, size_t size);
	void *context;

	enum tcp_state state;
	bool may_sack;
	uint8_t our_shift, their_shift;

	uint8_t *ring;
	size_t head;       /* where in the ring `unread` is */
	uint32_t unread;   /* the first byte that the reader has not taken */
	uint32_t next;     /* the first byte that has not arrived */
	uint32_t promised; /* the right edge of the window that the phone last heard of */
	uint32_t fin_seq;
	bool fin_seen, owes_ack;
	size_t block_count;
	struct seq_range blocks[REASSEMBLY_MAX_BLOCKS]; /* what came early; latest last */

	struct buf unacked; /* the bytes from `acked` on. To write, add to them */
	uint32_t acked, sent;
	uint32_t recover;    /* after a loss: `sent` at that time; else `acked` */
	uint32_t window_seq; /* of the segment that `window` came from */
	size_t window, mss;
	unsigned duplicates;
	bool owes_repeat;
	double repeat_at, wait; /* the retransmission timer; INFINITY while it is off */
	double waited;          /* in timer periods, so that a suspended host blames no phone */
};

/* Its SYN leaves with the first tcp_flush. */
void tcp_open(struct tcp *tcp, uint32_t first_seq);

/* Sends one FIN and frees the buffers. It waits for no answer: the tunnel closes next. */
void tcp_close(struct tcp *tcp);

/* Takes a segment from the phone. False if it belongs to another connection. */
bool tcp_input(struct tcp *tcp, const struct segment *segment);

static inline size_t tcp_readable(const struct tcp *tcp)
{
	return tcp->next - tcp->unread;
}

/* Takes up to `capacity` received bytes, and returns how many. They outlast the connection. */
size_t tcp_read(struct tcp *tcp, void *to, size_t capacity);

/*
 * Sends all that is due: data, repeats, an acknowledgement, a window update. Call it after any
 * input, read or write, and again by the time that it returns (INFINITY for never).
 */
double tcp_flush(struct tcp *tcp, double now);

#endif
