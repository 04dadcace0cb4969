#include "kdt-tap/tunnel/tcp.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/buf.h"

static void reassembly_init(struct reassembly *received, uint32_t first_seq)
{
	*received = (struct reassembly){ .ring = xmalloc(REASSEMBLY_CAPACITY) };
	received->unread = received->next = first_seq;
}

static void reassembly_free(struct reassembly *received)
{
	free(received->ring);
	received->ring = NULL;
}

/* Removes the blocks that touch the range, and returns it grown by them. */
static struct seq_range absorb(struct reassembly *received, struct seq_range range)
{
	size_t kept = 0;
	for (size_t i = 0; i < received->block_count; i++) {
		struct seq_range block = received->blocks[i];
		if (seq_before(block.end, range.begin) || seq_before(range.end, block.begin)) {
			received->blocks[kept++] = block;
			continue;
		}
		if (seq_before(block.begin, range.begin))
			range.begin = block.begin;
		if (seq_before(range.end, block.end))
			range.end = block.end;
	}
	received->block_count = kept;
	return range;
}

static size_t before_wrap(size_t at, size_t size)
{
	return size < REASSEMBLY_CAPACITY - at ? size : REASSEMBLY_CAPACITY - at;
}

/* Keeps the part of the data that is new and fits. */
static void reassembly_put(struct reassembly *received, uint32_t seq, const uint8_t *data,
                           size_t size)
{
	size_t old = seq_before(seq, received->next) ? received->next - seq : 0;
	if (old >= size)
		return;
	seq += (uint32_t)old;
	data += old;
	size -= old;
	size_t offset = seq - received->unread;
	if (offset >= REASSEMBLY_CAPACITY)
		return;
	size = before_wrap(offset, size);

	struct seq_range range = absorb(received, (struct seq_range){ seq, seq + (uint32_t)size });
	if (range.begin == received->next)
		received->next = range.end;
	else if (received->block_count < REASSEMBLY_MAX_BLOCKS)
		received->blocks[received->block_count++] = range;
	else
		return; /* never acknowledged, so it will come again */

	size_t at = (received->head + offset) % REASSEMBLY_CAPACITY, first = before_wrap(at, size);
	memcpy(received->ring + at, data, first);
	memcpy(received->ring, data + first, size - first);
}

/* Takes up to `capacity` bytes that are in order, and returns how many. */
static size_t reassembly_take(struct reassembly *received, void *to, size_t capacity)
{
	size_t size = reassembly_ready(received) < capacity ? reassembly_ready(received) : capacity;
	if (size == 0)
		return 0;
	size_t first = before_wrap(received->head, size);
	memcpy(to, received->ring + received->head, first);
	memcpy((uint8_t *)to + first, received->ring, size - first);
	received->unread += (uint32_t)size;
	received->head = (received->head + size) % REASSEMBLY_CAPACITY;
	/* While the reader keeps up, only the ring's first pages ever become resident. */
	if (reassembly_ready(received) == 0 && received->block_count == 0)
		received->head = 0;
	return size;
}

enum {
	OUR_SHIFT = 7,
	DEFAULT_MSS = 1220,
	SMALLEST_MSS = 64,
	MAX_FLIGHT = 32 * PACKET_SEND_DATA,
	DUPLICATES_MEAN_LOSS = 3,
};

#define FIRST_WAIT 0.2
#define MAX_WAIT 1.0

struct tcp {
	struct tcp_setup setup;
	enum tcp_state state;
	bool may_sack;
	uint8_t our_shift, their_shift;

	struct reassembly received;
	uint32_t promised; /* the right edge of the window that the phone last heard of */
	uint32_t fin_seq;
	bool fin_seen, owes_ack;

	struct buf send_buffer; /* from `acked` on */
	uint32_t acked, sent;
	uint32_t recover;    /* after a loss: `sent` at that time; else `acked` */
	uint32_t window_seq; /* of the segment that `window` came from */
	size_t window, mss;
	unsigned duplicates;
	bool owes_repeat;
	double repeat_at, wait; /* the retransmission timer; INFINITY while it is off */
	double waited;          /* in timer periods, so that a suspended host blames no phone */
};

static size_t least(size_t a, size_t b)
{
	return a < b ? a : b;
}

static bool is_open(const struct tcp *tcp)
{
	return tcp->state == TCP_OPEN || tcp->state == TCP_ENDED;
}

static void reset_timer(struct tcp *tcp)
{
	tcp->repeat_at = INFINITY;
	tcp->wait = FIRST_WAIT;
	tcp->waited = 0;
}

static void emit(const struct tcp *tcp, struct segment *segment)
{
	uint8_t packet[PACKET_SEND_CAPACITY];
	segment->from_port = tcp->setup.host_port;
	segment->to_port = tcp->setup.phone_port;
	tcp->setup.emit(tcp->setup.context, packet,
	                packet_build(&tcp->setup.ends, segment, packet));
}

static uint32_t our_window(const struct tcp *tcp)
{
	size_t units = (REASSEMBLY_CAPACITY - reassembly_ready(&tcp->received)) >> tcp->our_shift;
	return (uint32_t)least(units, UINT16_MAX) << tcp->our_shift;
}

static void emit_acknowledging(struct tcp *tcp, struct segment *segment)
{
	segment->flags |= SEGMENT_ACK;
	segment->ack = tcp->received.next + (tcp->state == TCP_ENDED);
	segment->window = (uint16_t)(our_window(tcp) >> tcp->our_shift);
	tcp->promised = tcp->received.next + our_window(tcp);
	tcp->owes_ack = false;
	emit(tcp, segment);
}

/* `repeated` is data that came twice, for a duplicate SACK (RFC 2883); or NULL. */
static void send_ack(struct tcp *tcp, const struct seq_range *repeated)
{
	struct segment ack = { .seq = tcp->sent };
	if (tcp->may_sack) {
		if (repeated)
			ack.sacks[ack.sack_count++] = *repeated;
		for (size_t i = tcp->received.block_count; i > 0 && ack.sack_count < SEGMENT_SACKS;)
			ack.sacks[ack.sack_count++] = tcp->received.blocks[--i];
	}
	emit_acknowledging(tcp, &ack);
}

static void send_syn(struct tcp *tcp)
{
	tcp->sent = tcp->acked + 1;
	emit(tcp, &(struct segment){ .seq = tcp->acked,
	                             .flags = SEGMENT_SYN,
	                             .window = UINT16_MAX,
	                             .mss = (uint16_t)(tcp->setup.mtu - PACKET_HEADERS),
	                             .scales = true,
	                             .shift = OUR_SHIFT,
	                             .may_sack = true });
}

/* Sends one segment of the send buffer, from `offset` and not past `limit`. Returns its size. */
static size_t send_data(struct tcp *tcp, size_t offset, size_t limit)
{
	struct segment segment = { .seq = tcp->acked + (uint32_t)offset,
		                   .flags = SEGMENT_PSH,
		                   .data = (const uint8_t *)tcp->send_buffer.data + offset,
		                   .size = least(limit - offset, tcp->mss) };
	emit_acknowledging(tcp, &segment);
	return segment.size;
}

static void repeat(struct tcp *tcp)
{
	if (tcp->state == TCP_CONNECTING)
		send_syn(tcp);
	else if (tcp->sent != tcp->acked)
		send_data(tcp, 0, tcp->sent - tcp->acked);
	else if (tcp->window == 0) /* a zero-window probe */
		emit_acknowledging(tcp, &(struct segment){ .seq = tcp->acked - 1 });
}

struct tcp *tcp_new(const struct tcp_setup *setup)
{
	struct tcp *tcp = xcalloc(1, sizeof *tcp);
	tcp->setup = *setup;
	tcp->state = TCP_CONNECTING;
	tcp->acked = tcp->sent = setup->first_seq;
	tcp->owes_repeat = true;
	reset_timer(tcp);
	return tcp;
}

void tcp_close(struct tcp *tcp)
{
	if (!tcp)
		return;
	if (is_open(tcp))
		emit_acknowledging(tcp,
		                   &(struct segment){ .seq = tcp->sent, .flags = SEGMENT_FIN });
	reassembly_free(&tcp->received);
	buf_free(&tcp->send_buffer);
	free(tcp);
}

static void take_syn_answer(struct tcp *tcp, const struct segment *segment)
{
	if (!(segment->flags & SEGMENT_ACK) || segment->ack != tcp->acked + 1)
		return;
	if (segment->flags & SEGMENT_RST) {
		tcp->state = TCP_REFUSED;
		return;
	}
	if (!(segment->flags & SEGMENT_SYN))
		return;
	tcp->state = TCP_OPEN;
	tcp->acked = tcp->sent = tcp->recover = segment->ack;
	tcp->may_sack = segment->may_sack;
	tcp->our_shift = segment->scales ? OUR_SHIFT : 0;
	tcp->their_shift = segment->shift;
	tcp->window = segment->window;
	tcp->window_seq = segment->seq;
	tcp->mss = least(segment->mss >= SMALLEST_MSS ? segment->mss : DEFAULT_MSS,
	                 least((size_t)tcp->setup.mtu - PACKET_HEADERS, PACKET_SEND_DATA));
	reassembly_init(&tcp->received, segment->seq + 1);
	tcp->owes_ack = true;
	reset_timer(tcp);
}

static void take_ack(struct tcp *tcp, const struct segment *segment)
{
	uint32_t fresh = segment->ack - tcp->acked, flight = tcp->sent - tcp->acked;
	if (fresh > flight)
		return;
	if (fresh > 0 || !seq_before(segment->seq, tcp->window_seq)) {
		tcp->window = (size_t)segment->window << tcp->their_shift;
		tcp->window_seq = segment->seq;
	}
	if (fresh > 0) {
		buf_consume(&tcp->send_buffer, fresh);
		tcp->acked = segment->ack;
		tcp->duplicates = 0;
		/* A partial ACK: the next segment is lost too (RFC 6582).
		 */
		tcp->owes_repeat = seq_before(tcp->acked, tcp->recover);
		if (!tcp->owes_repeat)
			tcp->recover = tcp->acked;
		reset_timer(tcp);
	} else if (tcp->window == 0) {
		tcp->waited = 0; /* a closed window is no timeout */
	} else if (flight > 0 && segment->size == 0 && ++tcp->duplicates == DUPLICATES_MEAN_LOSS) {
		tcp->owes_repeat = true;
		tcp->recover = tcp->sent;
	}
}

static void take_data(struct tcp *tcp, const struct segment *segment)
{
	struct reassembly *received = &tcp->received;
	struct seq_range range = { segment->seq, segment->seq + (uint32_t)segment->size };
	bool expected = range.begin == received->next && received->block_count == 0;
	bool repeated = segment->size > 0 && !seq_before(received->next, range.end);
	bool old = seq_before(range.begin, received->next);

	if (tcp->state == TCP_OPEN) {
		reassembly_put(received, segment->seq, segment->data, segment->size);
		if (segment->flags & SEGMENT_FIN &&
		    range.end - received->next <= REASSEMBLY_CAPACITY) {
			tcp->fin_seen = true;
			tcp->fin_seq = range.end;
		}
		if (tcp->fin_seen && tcp->fin_seq == received->next)
			tcp->state = TCP_ENDED;
	}
	/* Fast retransmit counts duplicate ACKs, so these are never delayed. */
	if (segment->size > 0 && !expected)
		send_ack(tcp, repeated ? &range : NULL);
	else if (segment->size > 0 || old || segment->flags & SEGMENT_FIN)
		tcp->owes_ack = true;
}

bool tcp_input(struct tcp *tcp, const struct segment *segment)
{
	if (segment->to_port != tcp->setup.host_port || segment->from_port != tcp->setup.phone_port)
		return false;
	if (tcp->state == TCP_CONNECTING) {
		take_syn_answer(tcp, segment);
	} else if (!is_open(tcp)) {
		return true;
	} else if (segment->flags & SEGMENT_RST) {
		if (segment->seq - tcp->received.next <= REASSEMBLY_CAPACITY)
			tcp->state = TCP_RESET;
	} else if (segment->flags & SEGMENT_SYN) {
		tcp->owes_ack = true; /* our answer to the first one was lost */
	} else if (segment->flags & SEGMENT_ACK) {
		take_ack(tcp, segment);
		take_data(tcp, segment);
	}
	return true;
}

void tcp_write(struct tcp *tcp, const void *bytes, size_t size)
{
	buf_add(&tcp->send_buffer, bytes, size);
}

size_t tcp_read(struct tcp *tcp, void *to, size_t capacity)
{
	return reassembly_take(&tcp->received, to, capacity);
}

static void run_timer(struct tcp *tcp, double now)
{
	if (now < tcp->repeat_at)
		return;
	tcp->waited += tcp->wait;
	if (tcp->waited >= TCP_USER_TIMEOUT) {
		tcp->state = TCP_SILENT;
		return;
	}
	tcp->wait = fmin(fmin(2 * tcp->wait, MAX_WAIT), TCP_USER_TIMEOUT - tcp->waited);
	tcp->repeat_at = INFINITY;
	tcp->recover = tcp->sent;
	tcp->owes_repeat = true;
}

/* Avoids the silly window syndrome: the window opens only in large steps. */
static bool window_reopened(const struct tcp *tcp)
{
	size_t widest = least(REASSEMBLY_CAPACITY, (size_t)UINT16_MAX << tcp->our_shift);
	return !seq_before(tcp->received.next + our_window(tcp),
	                   tcp->promised + (uint32_t)widest / 4);
}

static void send_fresh(struct tcp *tcp)
{
	size_t limit = least(least(tcp->send_buffer.size, tcp->window), MAX_FLIGHT);
	while (tcp->sent - tcp->acked < limit)
		tcp->sent += (uint32_t)send_data(tcp, tcp->sent - tcp->acked, limit);
	if (tcp->owes_ack || window_reopened(tcp))
		send_ack(tcp, NULL);
}

double tcp_flush(struct tcp *tcp, double now)
{
	if (tcp->state == TCP_CONNECTING || is_open(tcp))
		run_timer(tcp, now);
	if (tcp->state != TCP_CONNECTING && !is_open(tcp))
		return INFINITY;
	if (tcp->owes_repeat)
		repeat(tcp);
	tcp->owes_repeat = false;
	if (is_open(tcp))
		send_fresh(tcp);
	if (isinf(tcp->repeat_at) && (tcp->state == TCP_CONNECTING || tcp->send_buffer.size > 0))
		tcp->repeat_at = now + tcp->wait;
	return tcp->repeat_at;
}

enum tcp_state tcp_state(const struct tcp *tcp)
{
	return tcp->state;
}

size_t tcp_readable(const struct tcp *tcp)
{
	return reassembly_ready(&tcp->received);
}

size_t tcp_unacknowledged(const struct tcp *tcp)
{
	return tcp->send_buffer.size;
}
