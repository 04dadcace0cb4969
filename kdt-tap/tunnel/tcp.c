#include "kdt-tap/tunnel/tcp.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/alloc.h"

enum {
	OUR_SHIFT = 7,
	DEFAULT_MSS = 1220,
	SMALLEST_MSS = 64,
	MAX_FLIGHT = 32 * PACKET_SEND_DATA,
	DUPLICATES_MEAN_LOSS = 3,
};

#define FIRST_WAIT 0.2
#define MAX_WAIT 1.0

/* Whether a comes before b, modulo 2^32. */
static bool seq_before(uint32_t a, uint32_t b)
{
	return (a - b) >> 31;
}

/* Removes the blocks that touch the range, and returns it grown by them. */
static struct seq_range absorb(struct tcp *tcp, struct seq_range range)
{
	size_t kept = 0;
	for (size_t i = 0; i < tcp->block_count; i++) {
		struct seq_range block = tcp->blocks[i];
		if (seq_before(block.end, range.begin) || seq_before(range.end, block.begin)) {
			tcp->blocks[kept++] = block;
			continue;
		}
		if (seq_before(block.begin, range.begin))
			range.begin = block.begin;
		if (seq_before(range.end, block.end))
			range.end = block.end;
	}
	tcp->block_count = kept;
	return range;
}

/* Keeps the part of the data that is new and fits. */
static void reassemble(struct tcp *tcp, uint32_t seq, const uint8_t *data, size_t size)
{
	size_t old = seq_before(seq, tcp->next) ? tcp->next - seq : 0;
	if (old >= size)
		return;
	seq += (uint32_t)old;
	data += old;
	size -= old;
	size_t offset = seq - tcp->unread;
	if (offset >= REASSEMBLY_CAPACITY)
		return;
	size = MIN(size, REASSEMBLY_CAPACITY - offset);

	struct seq_range range = absorb(tcp, (struct seq_range){ seq, seq + (uint32_t)size });
	if (range.begin == tcp->next)
		tcp->next = range.end;
	else if (tcp->block_count < REASSEMBLY_MAX_BLOCKS)
		tcp->blocks[tcp->block_count++] = range;
	else
		return; /* never acknowledged, so it will come again */

	size_t at = (tcp->head + offset) % REASSEMBLY_CAPACITY;
	size_t first = MIN(size, REASSEMBLY_CAPACITY - at);
	memcpy(tcp->ring + at, data, first);
	memcpy(tcp->ring, data + first, size - first);
}

size_t tcp_read(struct tcp *tcp, void *to, size_t capacity)
{
	size_t size = MIN(tcp_readable(tcp), capacity);
	if (size == 0)
		return 0;
	size_t first = MIN(size, REASSEMBLY_CAPACITY - tcp->head);
	memcpy(to, tcp->ring + tcp->head, first);
	memcpy((uint8_t *)to + first, tcp->ring, size - first);
	tcp->unread += (uint32_t)size;
	tcp->head = (tcp->head + size) % REASSEMBLY_CAPACITY;
	/* While the reader keeps up, only the ring's first pages ever become resident. */
	if (tcp_readable(tcp) == 0 && tcp->block_count == 0)
		tcp->head = 0;
	return size;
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
	segment->from_port = tcp->host_port;
	segment->to_port = tcp->phone_port;
	tcp->emit(tcp->context, packet, packet_build(&tcp->ends, segment, packet));
}

static uint32_t our_window(const struct tcp *tcp)
{
	size_t units = (REASSEMBLY_CAPACITY - tcp_readable(tcp)) >> tcp->our_shift;
	return (uint32_t)MIN(units, UINT16_MAX) << tcp->our_shift;
}

static void emit_acknowledging(struct tcp *tcp, struct segment *segment)
{
	segment->flags |= SEGMENT_ACK;
	segment->ack = tcp->next + (tcp->state == TCP_ENDED);
	segment->window = (uint16_t)(our_window(tcp) >> tcp->our_shift);
	tcp->promised = tcp->next + our_window(tcp);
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
		for (size_t i = tcp->block_count; i > 0 && ack.sack_count < SEGMENT_SACKS;)
			ack.sacks[ack.sack_count++] = tcp->blocks[--i];
	}
	emit_acknowledging(tcp, &ack);
}

/* Sends one segment of `unacked`, from `offset` and not past `limit`. Returns its size. */
static size_t send_data(struct tcp *tcp, size_t offset, size_t limit)
{
	struct segment segment = { .seq = tcp->acked + (uint32_t)offset,
		                   .flags = SEGMENT_PSH,
		                   .data = (const uint8_t *)tcp->unacked.data + offset,
		                   .size = MIN(limit - offset, tcp->mss) };
	emit_acknowledging(tcp, &segment);
	return segment.size;
}

static void repeat(struct tcp *tcp)
{
	if (tcp->state == TCP_CONNECTING)
		emit(tcp, &(struct segment){ .seq = tcp->acked,
		                             .flags = SEGMENT_SYN,
		                             .window = UINT16_MAX,
		                             .mss = (uint16_t)(tcp->mtu - PACKET_HEADERS),
		                             .scales = true,
		                             .shift = OUR_SHIFT,
		                             .may_sack = true });
	else if (tcp->sent != tcp->acked)
		send_data(tcp, 0, tcp->sent - tcp->acked);
	else if (tcp->window == 0) /* a zero-window probe */
		emit_acknowledging(tcp, &(struct segment){ .seq = tcp->acked - 1 });
}

void tcp_open(struct tcp *tcp, uint32_t first_seq)
{
	tcp->state = TCP_CONNECTING;
	tcp->acked = first_seq;
	tcp->owes_repeat = true;
	reset_timer(tcp);
}

void tcp_close(struct tcp *tcp)
{
	if (is_open(tcp))
		emit_acknowledging(tcp,
		                   &(struct segment){ .seq = tcp->sent, .flags = SEGMENT_FIN });
	free(tcp->ring);
	buf_free(&tcp->unacked);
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
	size_t fits = MIN((size_t)tcp->mtu - PACKET_HEADERS, PACKET_SEND_DATA);
	size_t offered = segment->mss >= SMALLEST_MSS ? segment->mss : DEFAULT_MSS;
	tcp->mss = MIN(offered, fits);
	tcp->ring = xmalloc(REASSEMBLY_CAPACITY);
	tcp->unread = tcp->next = segment->seq + 1;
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
		buf_consume(&tcp->unacked, fresh);
		tcp->acked = segment->ack;
		tcp->duplicates = 0;
		/* A partial ACK: the next segment is lost too (RFC 6582). */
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
	struct seq_range range = { segment->seq, segment->seq + (uint32_t)segment->size };
	bool expected = range.begin == tcp->next && tcp->block_count == 0;
	bool repeated = segment->size > 0 && !seq_before(tcp->next, range.end);
	bool old = seq_before(range.begin, tcp->next);

	if (tcp->state == TCP_OPEN) {
		reassemble(tcp, segment->seq, segment->data, segment->size);
		if (segment->flags & SEGMENT_FIN && range.end - tcp->next <= REASSEMBLY_CAPACITY) {
			tcp->fin_seen = true;
			tcp->fin_seq = range.end;
		}
		if (tcp->fin_seen && tcp->fin_seq == tcp->next)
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
	if (segment->to_port != tcp->host_port || segment->from_port != tcp->phone_port)
		return false;
	if (tcp->state == TCP_CONNECTING) {
		take_syn_answer(tcp, segment);
	} else if (!is_open(tcp)) {
		return true;
	} else if (segment->flags & SEGMENT_RST) {
		if (segment->seq - tcp->next <= REASSEMBLY_CAPACITY)
			tcp->state = TCP_RESET;
	} else if (segment->flags & SEGMENT_SYN) {
		tcp->owes_ack = true; /* our answer to the first one was lost */
	} else if (segment->flags & SEGMENT_ACK) {
		take_ack(tcp, segment);
		take_data(tcp, segment);
	}
	return true;
}

static void run_timer(struct tcp *tcp, double now)
{
	if (now < tcp->repeat_at)
		return;
	tcp->waited += tcp->wait;
	if (tcp->waited >= TCP_USER_SECONDS) {
		tcp->state = TCP_SILENT;
		return;
	}
	tcp->wait = fmin(fmin(2 * tcp->wait, MAX_WAIT), TCP_USER_SECONDS - tcp->waited);
	tcp->repeat_at = INFINITY;
	tcp->recover = tcp->sent;
	tcp->owes_repeat = true;
}

/* Avoids the silly window syndrome: the window opens only in large steps. */
static bool window_reopened(const struct tcp *tcp)
{
	size_t widest = MIN(REASSEMBLY_CAPACITY, (size_t)UINT16_MAX << tcp->our_shift);
	return !seq_before(tcp->next + our_window(tcp), tcp->promised + (uint32_t)widest / 4);
}

static void send_fresh(struct tcp *tcp)
{
	size_t limit = MIN(MIN(tcp->unacked.size, tcp->window), MAX_FLIGHT);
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
	if (isinf(tcp->repeat_at) && (tcp->state == TCP_CONNECTING || tcp->unacked.size > 0))
		tcp->repeat_at = now + tcp->wait;
	return tcp->repeat_at;
}
