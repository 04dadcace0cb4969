/* The tunnel's TCP against a scripted phone. The argument names the case. */
#undef NDEBUG
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/status.h"
#include "kdt-tap/tunnel/tcp.h"

/* Both directions wrap within their first kilobyte. */
#define OURS UINT32_C(0xfffffe00)
#define THEIRS UINT32_C(0xffffff00)

enum {
	HOST_PORT = 49152,
	PHONE_PORT = 58783,
	LARGE = 15940,
};

static const struct ends ends = { { 0xfd, [15] = 2 }, { 0xfd, [15] = 1 } };
static const struct ends phone_ends = { { 0xfd, [15] = 1 }, { 0xfd, [15] = 2 } };

struct rig {
	struct tcp tcp;
	double now, due;
	size_t count;        /* packets since the last step began */
	struct segment last; /* its data points into `packet` */
	uint8_t packet[PACKET_SEND_CAPACITY];
	uint32_t taken;
};

static void note_packet(void *context, const uint8_t *packet, size_t size)
{
	struct rig *rig = context;
	assert(packet_size(packet, size) == (long)size);
	memcpy(rig->packet, packet, size);
	assert(packet_parse(&phone_ends, rig->packet, size, &rig->last));
	assert(rig->last.size <= 1340);
	rig->count++;
}

static void flush(struct rig *rig)
{
	rig->due = tcp_flush(&rig->tcp, rig->now);
}

static void await_timer(struct rig *rig)
{
	rig->count = 0;
	rig->now = rig->due;
	flush(rig);
}

/* `seq` and `ack` count from each side's first byte of data. */
static void give(struct rig *rig, struct segment segment)
{
	segment.from_port = PHONE_PORT;
	segment.to_port = HOST_PORT;
	segment.seq += THEIRS;
	segment.ack += OURS;
	segment.flags |= SEGMENT_ACK;
	rig->count = 0;
	assert(tcp_input(&rig->tcp, &segment));
	flush(rig);
}

static uint8_t byte_at(uint32_t offset)
{
	return (uint8_t)((offset * UINT32_C(2654435761)) >> 24);
}

static void give_data(struct rig *rig, uint32_t offset, uint32_t size, uint8_t flags)
{
	uint8_t data[LARGE];
	for (uint32_t i = 0; i < size; i++)
		data[i] = byte_at(offset + i);
	give(rig, (struct segment){
			  .seq = offset, .flags = flags, .window = 1, .data = data, .size = size });
}

static size_t take(struct rig *rig, size_t capacity)
{
	static uint8_t data[REASSEMBLY_CAPACITY];
	size_t size = tcp_read(&rig->tcp, data, capacity);
	for (size_t i = 0; i < size; i++, rig->taken++)
		assert(data[i] == byte_at(rig->taken));
	rig->count = 0;
	flush(rig);
	return size;
}

static void dial(struct rig *rig)
{
	*rig = (struct rig){ .tcp = { ends, HOST_PORT, PHONE_PORT, 16000, note_packet,
		                      .context = rig } };
	tcp_open(&rig->tcp, OURS - 1);
	flush(rig);
}

static void establish(struct rig *rig, bool modern)
{
	dial(rig);
	give(rig, (struct segment){ .seq = UINT32_MAX,
	                            .flags = SEGMENT_SYN,
	                            .window = 4000,
	                            .mss = 1000,
	                            .scales = modern,
	                            .shift = modern ? 4 : 0,
	                            .may_sack = modern });
	assert(rig->tcp.state == TCP_OPEN && rig->count == 1 && rig->last.ack == THEIRS);
}

static void write_zeros(struct rig *rig, size_t size)
{
	static const uint8_t zeros[8000];
	rig->count = 0;
	buf_add(&rig->tcp.unacked, zeros, size);
	flush(rig);
}

/* The last packet's options are a SACK of these edges. */
static void expect_sacks(const struct rig *rig, size_t count, const uint32_t *edges)
{
	const uint8_t *option = rig->packet + PACKET_HEADERS;
	assert(rig->last.data == option + 4 + 4 * count);
	assert(option[2] == 5 && option[3] == 2 + 4 * count);
	for (size_t i = 0; i < count; i++)
		for (size_t b = 0; b < 4; b++)
			assert(option[4 + 4 * i + b] ==
			       (uint8_t)((THEIRS + edges[i]) >> (24 - 8 * b)));
}

static void opening(struct rig *rig)
{
	dial(rig);
	assert(rig->last.flags == SEGMENT_SYN && rig->last.mss == LARGE && rig->last.shift == 7);
	assert(rig->last.may_sack && rig->due == 0.2);
	await_timer(rig);
	assert(rig->count == 1 && rig->last.flags == SEGMENT_SYN && rig->last.seq == OURS - 1);
	assert(!tcp_input(&rig->tcp, &(struct segment){ .from_port = 1, .to_port = HOST_PORT }));
	give(rig, (struct segment){ .ack = 5, .flags = SEGMENT_RST });
	assert(rig->tcp.state == TCP_CONNECTING);
	give(rig, (struct segment){ .flags = SEGMENT_RST });
	assert(rig->tcp.state == TCP_REFUSED && isinf(rig->due));
}

static void silence(struct rig *rig)
{
	establish(rig, true);
	assert(isinf(rig->due));
	write_zeros(rig, 10);
	while (rig->tcp.state == TCP_OPEN)
		await_timer(rig);
	assert(rig->tcp.state == TCP_SILENT && fabs(rig->now - 10) < 1e-6);
}

static void suspended_host(struct rig *rig)
{
	establish(rig, true);
	write_zeros(rig, 10);
	rig->due = 3600;
	await_timer(rig);
	assert(rig->tcp.state == TCP_OPEN && rig->count == 1);
}

static void selective(struct rig *rig)
{
	establish(rig, true);
	give_data(rig, 200, 100, 0);
	give_data(rig, 400, 100, 0);
	assert(rig->count == 1 && rig->last.ack == THEIRS && take(rig, 1) == 0);
	expect_sacks(rig, 4, (uint32_t[]){ 400, 500, 200, 300 });
	give_data(rig, 300, 50, 0);
	expect_sacks(rig, 4, (uint32_t[]){ 200, 350, 400, 500 });
	give_data(rig, 0, 250, 0);
	assert(rig->last.ack == THEIRS + 350);
	give_data(rig, 0, 100, 0);
	expect_sacks(rig, 4, (uint32_t[]){ 0, 100, 400, 500 });
	assert(take(rig, 1000) == 350);
}

static void plain_peer(struct rig *rig)
{
	establish(rig, false);
	assert(rig->last.window == 65535);
	give_data(rig, 200, 100, 0);
	assert(rig->count == 1 && rig->last.data == rig->packet + PACKET_HEADERS);
	give(rig, (struct segment){ .seq = 300, .window = 1500 });
	write_zeros(rig, 8000);
	assert(rig->count == 2 && rig->last.size == 500);
}

static void full_window(struct rig *rig)
{
	establish(rig, true);
	assert(rig->last.window == (4 << 20) >> 7);
	for (uint32_t at = 0; at < REASSEMBLY_CAPACITY + LARGE; at += LARGE)
		give_data(rig, at, LARGE, 0);
	assert(rig->last.ack == THEIRS + REASSEMBLY_CAPACITY && rig->last.window == 0);
	give_data(rig, REASSEMBLY_CAPACITY - 1, 0, 0);
	assert(rig->count == 1 && rig->last.window == 0);
	assert(take(rig, 1024) == 1024 && rig->count == 0);
	assert(take(rig, 1 << 20) == 1 << 20 && rig->count == 1);
	assert(rig->last.window == ((1 << 20) + 1024) >> 7);
	give_data(rig, REASSEMBLY_CAPACITY, LARGE, 0);
	take(rig, REASSEMBLY_CAPACITY);
	assert(rig->taken == REASSEMBLY_CAPACITY + LARGE);
}

static void closed_peer_window(struct rig *rig)
{
	establish(rig, true);
	write_zeros(rig, 8000);
	assert(rig->count == 4); /* the window of a SYN is never scaled */
	while (rig->now < 60) {
		give(rig, (struct segment){ .ack = 4000, .window = 0 });
		await_timer(rig);
		assert(rig->count == 1 && rig->last.size == 0 && rig->last.seq == OURS + 3999);
	}
	give(rig, (struct segment){ .ack = 4000, .window = 3200 >> 4 });
	assert(rig->count == 4 && rig->last.seq == OURS + 7000 && rig->last.size == 200);
}

static void repeats(struct rig *rig)
{
	establish(rig, true);
	write_zeros(rig, 4000);
	for (int i = 1; i <= 3; i++) {
		give(rig, (struct segment){ .window = 250 });
		assert(rig->count == (i == 3));
	}
	assert(rig->last.seq == OURS && rig->last.size == 1000);
	give(rig, (struct segment){ .ack = 2000, .window = 250 });
	assert(rig->count == 1 && rig->last.seq == OURS + 2000);
	give(rig, (struct segment){ .ack = 4001, .window = 250 });
	assert(rig->tcp.unacked.size == 2000);
	give(rig, (struct segment){ .ack = 4000, .window = 250 });
	assert(rig->count == 0 && rig->tcp.unacked.size == 0 && isinf(rig->due));
}

static void endings(struct rig *rig)
{
	establish(rig, true);
	give_data(rig, 300, 100, SEGMENT_FIN);
	assert(rig->tcp.state == TCP_OPEN);
	give_data(rig, 0, 300, 0);
	assert(rig->tcp.state == TCP_ENDED && rig->last.ack == THEIRS + 401);
	give(rig, (struct segment){ .seq = 1 << 30, .flags = SEGMENT_RST });
	assert(rig->tcp.state == TCP_ENDED);
	give(rig, (struct segment){ .seq = 401, .flags = SEGMENT_RST });
	assert(rig->tcp.state == TCP_RESET && take(rig, 1000) == 400);
}

static uint32_t below(uint32_t limit)
{
	static uint64_t state = 1;
	state = state * UINT64_C(6364136223846793005) + 1442695040888963407;
	return (uint32_t)(state >> 33) % limit;
}

/* Overlapping segments from all over the window and beyond it, and a fitful reader. */
static void any_order(struct rig *rig)
{
	establish(rig, true);
	for (uint32_t acked = 0; rig->taken < 3 * REASSEMBLY_CAPACITY;
	     acked = rig->last.ack - THEIRS) {
		uint32_t reach = below(4) ? 2 * LARGE : REASSEMBLY_CAPACITY + LARGE;
		uint32_t size = below(2) ? 1 + below(LARGE) : 1;
		give_data(rig, acked - LARGE + below(reach), size, 0);
		assert(rig->count == 1 && rig->last.ack - THEIRS >= acked);
		assert(rig->last.ack - THEIRS == rig->taken + tcp_readable(&rig->tcp));
		if (below(100) == 0)
			take(rig, below(1 << 19));
	}
}

static void many_holes(struct rig *rig)
{
	establish(rig, true);
	for (uint32_t at = 1; at < 4 * REASSEMBLY_MAX_BLOCKS; at += 2)
		give_data(rig, at, 1, 0);
	for (uint32_t at = 0; at < 4 * REASSEMBLY_MAX_BLOCKS; at += 2)
		give_data(rig, at, 1, 0);
	assert(take(rig, REASSEMBLY_CAPACITY) == 2 * REASSEMBLY_MAX_BLOCKS + 1);
}

int main(int argc, char *argv[])
{
	static const struct {
		const char *name;
		void (*run)(struct rig *);
	} cases[] = {
		{ "opening", opening },
		{ "silence", silence },
		{ "suspended-host", suspended_host },
		{ "selective", selective },
		{ "plain-peer", plain_peer },
		{ "full-window", full_window },
		{ "closed-peer-window", closed_peer_window },
		{ "repeats", repeats },
		{ "endings", endings },
		{ "any-order", any_order },
		{ "many-holes", many_holes },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		if (argc != 2 || strcmp(argv[1], cases[i].name) != 0)
			continue;
		struct rig rig;
		cases[i].run(&rig);
		tcp_close(&rig.tcp);
		return 0;
	}
	return STATUS_USAGE;
}
