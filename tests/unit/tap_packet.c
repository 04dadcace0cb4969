/* Packets against a SYN whose bytes were worked out apart from this code, and against damage. */
#undef NDEBUG
#include <assert.h>
#include <string.h>

#include "common/base/bytes.h"
#include "common/base/status.h"
#include "kdt-tap/tunnel/tcp.h"

static const struct ends host = { { 0xfd, [15] = 2 }, { 0xfd, [15] = 1 } };
static const struct ends phone = { { 0xfd, [15] = 1 }, { 0xfd, [15] = 2 } };

static void known_syn(void)
{
	static const uint32_t words[] = { 0x60000000, 0x001c0640, 0xfd000000, 0,
		                          0,          2,          0xfd000000, 0,
		                          0,          1,          0xc000e59f, 0x64,
		                          0,          0x7002ffff, 0xab7f0000, 0x02043e44,
		                          0x01030307 };
	struct segment syn = { 49152, 58783, 100, 0, SEGMENT_SYN, 65535, 15940, true, .shift = 7 };
	uint8_t packet[PACKET_SEND_CAPACITY];
	assert(packet_build(&host, &syn, packet) == sizeof words);
	for (size_t i = 0; i < COUNT_OF(words); i++)
		assert(get_be(packet + 4 * i, 4) == words[i]);
	assert(!packet_parse(&host, packet, sizeof words, &syn));

	/* Swapping two words leaves the checksum right, and gives an option a wrong length. */
	put_be(packet + PACKET_HEADERS, 4, 0x3e440204);
	assert(!packet_parse(&phone, packet, sizeof words, &syn));
}

static void damage(size_t length)
{
	const uint8_t *text = (const uint8_t *)"\xff\xfe some bytes of data";
	struct segment segment = { .flags = SEGMENT_ACK, .data = text, .size = length };
	uint8_t packet[PACKET_SEND_CAPACITY];
	size_t size = packet_build(&host, &segment, packet);
	assert(packet_size(packet, size + 1) == (long)(PACKET_HEADERS + length));
	assert(packet_parse(&phone, packet, size, &segment));
	assert(segment.size == length && memcmp(segment.data, text, length) == 0);
	for (size_t cut = 0; cut < size; cut++)
		assert(packet_size(packet, cut) == 0);
	for (size_t bit = 8 * 8; bit < 8 * size; bit++) {
		packet[bit / 8] ^= (uint8_t)(1 << bit % 8);
		assert(!packet_parse(&phone, packet, size, &segment));
		packet[bit / 8] ^= (uint8_t)(1 << bit % 8);
	}
	packet[0] = 0x45;
	assert(packet_size(packet, 1) == -1);
}

int main(void)
{
	known_syn();
	for (size_t length = 0; length < 18; length++)
		damage(length);
	return 0;
}
