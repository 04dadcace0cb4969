/* TCP segments inside IPv6 packets, as the tunnel carries them. */
#include "common/base/bytes.h"
#include "kdt-tap/tunnel/tcp.h"

enum {
	PROTOCOL_TCP = 6,
	HOP_LIMIT = 64,
	TCP_HEADER = PACKET_HEADERS - PACKET_IP_HEADER,
	MAX_SHIFT = 14,
};

enum option {
	OPTION_END = 0,
	OPTION_PAD = 1,
	OPTION_MSS = 2,
	OPTION_SHIFT = 3,
	OPTION_MAY_SACK = 4,
	OPTION_SACK = 5,
};

/*
 * The Internet checksum, to be stored little-endian. The sum is the same in either byte order
 * (RFC 1071), and the addresses lie just before the segment, so one pass over wide words does it.
 */
static uint16_t checksum(const uint8_t *packet, size_t size)
{
	uint64_t sum = (uint64_t)le16(packet + 4) + (PROTOCOL_TCP << 8);
	size_t at = 8;
	for (; at + 8 <= size; at += 8)
		sum += (uint64_t)le32(packet + at) + le32(packet + at + 4);
	for (; at < size; at++)
		sum += (uint64_t)packet[at] << (at % 2 * 8);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t)~sum;
}

long packet_size(const uint8_t *bytes, size_t size)
{
	if (size > 0 && bytes[0] >> 4 != 6)
		return -1;
	if (size < PACKET_IP_HEADER)
		return 0;
	size_t whole = PACKET_IP_HEADER + (size_t)get_be(bytes + 4, 2);
	return whole <= size ? (long)whole : 0;
}

static bool parse_options(const uint8_t *at, const uint8_t *end, struct segment *segment)
{
	while (at < end && *at != OPTION_END) {
		if (*at == OPTION_PAD) {
			at++;
			continue;
		}
		if (end - at < 2 || at[1] < 2 || at[1] > end - at)
			return false;
		if (at[0] == OPTION_MSS && at[1] == 4)
			segment->mss = (uint16_t)get_be(at + 2, 2);
		if (at[0] == OPTION_SHIFT && at[1] == 3) {
			segment->scales = true;
			segment->shift = at[2] < MAX_SHIFT ? at[2] : MAX_SHIFT;
		}
		if (at[0] == OPTION_MAY_SACK)
			segment->may_sack = true;
		at += at[1];
	}
	return true;
}

bool packet_parse(const struct ends *ends, const uint8_t *packet, size_t size,
                  struct segment *segment)
{
	if (size < PACKET_HEADERS || packet[6] != PROTOCOL_TCP ||
	    memcmp(packet + 8, ends->phone, 16) != 0 || memcmp(packet + 24, ends->host, 16) != 0)
		return false;
	const uint8_t *tcp = packet + PACKET_IP_HEADER;
	size_t header = (size_t)(tcp[12] >> 4) * 4;
	if (header < TCP_HEADER || header > size - PACKET_IP_HEADER || checksum(packet, size) != 0)
		return false;
	*segment = (struct segment){
		.from_port = (uint16_t)get_be(tcp, 2),
		.to_port = (uint16_t)get_be(tcp + 2, 2),
		.seq = (uint32_t)get_be(tcp + 4, 4),
		.ack = (uint32_t)get_be(tcp + 8, 4),
		.flags = tcp[13],
		.window = (uint16_t)get_be(tcp + 14, 2),
		.data = tcp + header,
		.size = size - PACKET_IP_HEADER - header,
	};
	return parse_options(tcp + TCP_HEADER, tcp + header, segment);
}

/* Pads the option to whole words, and returns where its `size` bytes of value go. */
static uint8_t *add_option(uint8_t **at, enum option kind, size_t size)
{
	for (size_t padded = size + 2; padded % 4; padded++)
		*(*at)++ = OPTION_PAD;
	*(*at)++ = (uint8_t)kind;
	*(*at)++ = (uint8_t)(size + 2);
	*at += size;
	return *at - size;
}

static uint8_t *build_options(uint8_t *at, const struct segment *segment)
{
	if (segment->mss)
		put_be(add_option(&at, OPTION_MSS, 2), 2, segment->mss);
	if (segment->scales)
		*add_option(&at, OPTION_SHIFT, 1) = segment->shift;
	if (segment->may_sack)
		add_option(&at, OPTION_MAY_SACK, 0);
	if (segment->sack_count) {
		uint8_t *blocks = add_option(&at, OPTION_SACK, 8 * segment->sack_count);
		for (size_t i = 0; i < segment->sack_count; i++) {
			put_be(blocks + 8 * i, 4, segment->sacks[i].begin);
			put_be(blocks + 8 * i + 4, 4, segment->sacks[i].end);
		}
	}
	return at;
}

size_t packet_build(const struct ends *ends, const struct segment *segment,
                    uint8_t packet[PACKET_SEND_CAPACITY])
{
	uint8_t *tcp = packet + PACKET_IP_HEADER;
	uint8_t *data = build_options(tcp + TCP_HEADER, segment);
	size_t size = (size_t)(data - packet) + segment->size;
	if (segment->size)
		memcpy(data, segment->data, segment->size);

	memset(packet, 0, PACKET_HEADERS);
	packet[0] = 6 << 4;
	put_be(packet + 4, 2, size - PACKET_IP_HEADER);
	packet[6] = PROTOCOL_TCP;
	packet[7] = HOP_LIMIT;
	memcpy(packet + 8, ends->host, 16);
	memcpy(packet + 24, ends->phone, 16);

	put_be(tcp, 2, segment->from_port);
	put_be(tcp + 2, 2, segment->to_port);
	put_be(tcp + 4, 4, segment->seq);
	put_be(tcp + 8, 4, segment->ack);
	tcp[12] = (uint8_t)((data - tcp) / 4 << 4);
	tcp[13] = segment->flags;
	put_be(tcp + 14, 2, segment->window);
	put_le(tcp + 16, 2, checksum(packet, size));
	return size;
}
