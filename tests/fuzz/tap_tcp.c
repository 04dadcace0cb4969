/*
 * IPv6 packets into the TCP. The input is a script; its packets get true checksums, and numbers
 * near those in use. Each byte of data follows from its sequence number, so that one which is
 * delivered or sent in the wrong place shows.
 */
#include "kdt-tap/tunnel/tcp.h"
#include "tests/fuzz/fuzz.h"

enum {
	PERIOD = 65536,
	HOST_PORT = 50000,
	PHONE_PORT = 58783
};

static const struct ends ends = { { 0xfd, 1 }, { 0xfd, 2 } };
static const struct ends mirrored = { { 0xfd, 2 }, { 0xfd, 1 } };
static uint8_t pattern[2 * PERIOD];

struct script {
	const uint8_t *at;
	size_t left;
	struct tcp tcp;
	uint32_t read, written; /* the sequence numbers of the next bytes */
	uint32_t sent;          /* the end of the host's latest segment */
};

static uint32_t next(struct script *script, size_t size)
{
	size = size < script->left ? size : script->left;
	script->at += size;
	script->left -= size;
	return (uint32_t)get_be(script->at - size, size);
}

static void on_packet(void *context, const uint8_t *packet, size_t size)
{
	struct segment segment;
	assert(packet_size(packet, size) == (long)size);
	assert(packet_parse(&mirrored, packet, size, &segment));
	assert(memcmp(segment.data, pattern + segment.seq % PERIOD, segment.size) == 0);
	((struct script *)context)->sent =
		segment.seq + (uint32_t)segment.size + !!(segment.flags & SEGMENT_SYN);
}

/* Watched, this loop would take most of the fuzzer's time. */
#ifdef __clang__
__attribute__((no_sanitize("address", "undefined", "coverage")))
#endif
static uint16_t
checksum(const uint8_t *packet, size_t size)
{
	uint64_t sum = size - PACKET_IP_HEADER + packet[6];
	for (size_t i = 8; i < size; i++)
		sum += (uint64_t)packet[i] << (i % 2 ? 0 : 8);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t)~sum;
}

static uint32_t nearby(struct script *script, uint32_t number)
{
	uint32_t distance = (uint32_t)(int16_t)next(script, 2);
	return number + (distance << next(script, 1) % 18);
}

static void deliver(struct script *script, const uint8_t *packet, size_t size)
{
	struct segment segment;
	if (!packet_parse(&ends, packet, size, &segment))
		return;
	bool connecting = script->tcp.state == TCP_CONNECTING;
	tcp_input(&script->tcp, &segment);
	if (connecting && script->tcp.state == TCP_OPEN)
		script->read = segment.seq + 1;
}

static void send_packet(struct script *script)
{
	uint32_t seq = nearby(script, script->read + (uint32_t)tcp_readable(&script->tcp));
	size_t header = PACKET_HEADERS + next(script, 1) % 11 * 4, data = next(script, 2) % 16000;
	uint8_t *packet = xcalloc(header + data, 1), *tcp = packet + PACKET_IP_HEADER;
	packet[0] = 6 << 4;
	put_be(packet + 4, 2, header + data - PACKET_IP_HEADER);
	packet[6] = 6;
	memcpy(packet + 8, &mirrored, sizeof mirrored);
	put_be(tcp, 4, (uint32_t)PHONE_PORT << 16 | HOST_PORT);
	put_be(tcp + 4, 4, seq);
	put_be(tcp + 8, 4, nearby(script, script->sent));
	tcp[12] = (uint8_t)((header - PACKET_IP_HEADER) << 2);
	put_be(tcp + 13, 3, next(script, 3)); /* flags and window */
	for (size_t i = PACKET_HEADERS; i < header; i++)
		packet[i] = (uint8_t)next(script, 1);
	memcpy(packet + header, pattern + seq % PERIOD, data);
	put_be(tcp + 16, 2, checksum(packet, header + data));
	deliver(script, packet, header + data);
	free(packet);
}

static void read_some(struct script *script, size_t capacity)
{
	static uint8_t bytes[PERIOD];
	size_t size = tcp_read(&script->tcp, bytes, capacity);
	assert(size <= capacity && memcmp(bytes, pattern + script->read % PERIOD, size) == 0);
	script->read += (uint32_t)size;
}

static void write_some(struct script *script, uint32_t size)
{
	buf_add(&script->tcp.unacked, pattern + script->written % PERIOD, size);
	script->written += size;
}

static void play(struct script *script)
{
	uint32_t first = next(script, 4);
	script->written = first + 1;
	uint16_t mtu = (uint16_t)(1280 + next(script, 1) * 64);
	script->tcp =
		(struct tcp){ ends, HOST_PORT, PHONE_PORT, mtu, on_packet, .context = script };
	tcp_open(&script->tcp, first);
	tcp_flush(&script->tcp, 0);
	for (double now = 0; script->left;) {
		uint32_t step = next(script, 1) % 4;
		if (step == 0) {
			send_packet(script);
		} else if (step == 1) {
			read_some(script, next(script, 2));
		} else if (step == 2) {
			write_some(script, next(script, 2) % 8192);
		} else {
			now += next(script, 1) / 100.0;
			assert(tcp_flush(&script->tcp, now) >= now);
		}
	}
	read_some(script, PERIOD);
	tcp_close(&script->tcp);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct segment segment;
	if (pattern[1] == 0)
		for (uint32_t i = 0; i < sizeof pattern; i++)
			pattern[i] = (uint8_t)(i % PERIOD * 2654435761u >> 24);
	play(&(struct script){ .at = bytes, .left = size });
	/* The input as a packet too, for the headers that a script gets right. */
	long whole = packet_size(bytes, size);
	if (whole > 0 && packet_parse(&ends, bytes, (size_t)whole, &segment))
		assert(segment.data + segment.size == bytes + whole);
	return 0;
}
