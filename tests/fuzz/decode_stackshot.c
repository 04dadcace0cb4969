/* Stackshots. Each input is also read compressed, since no mutation survives zlib's checksum. */
#include <zlib.h>

#include "kdt-decode/decoder.h"
#include "tests/fuzz/fuzz.h"

enum {
	HEAD = 16,
	NAME = 32,
	NUMBER = HEAD + NAME + 8
};

static void check(const json_t *record)
{
	int32_t pid;
	uint64_t number;
	if (field_is(record, "type", "thread"))
		assert(field_pid(record, "pid", &pid));
	if (field_is(record, "type", "mapping"))
		assert(field_text(record, "uuid") ? field_hex(record, "address", &number) && number
		                                  : field_true(record, "sharedCache"));
	if (field_is(record, "type", "clock"))
		assert(field_u64(record, "denom", &number) && number);
}

static void read_stackshot(const uint8_t *bytes, size_t size)
{
	reject_quietly = true;
	stackshot_decode(&(struct writer){ 0 }, bytes, size, 0);
	fuzz_take_output(check);
}

static void put_number(uint8_t *to, const char *name, uint64_t value)
{
	put_le(to, 4, 3);
	put_le(to + 4, 4, NUMBER - HEAD);
	memcpy(to + HEAD, name, strlen(name) + 1);
	put_le(to + HEAD + NAME, 8, value);
}

static void read_packed(const uint8_t *bytes, size_t size)
{
	size_t start = HEAD + 2 * NUMBER + HEAD;
	uLongf packed = compressBound(size);
	uint8_t *shot = xcalloc(start + packed, 1);
	int result = compress2(shot + start, &packed, bytes, size, Z_NO_COMPRESSION);
	assert(result == Z_OK);
	put_le(shot, 4, 0x434f4d50);
	put_number(shot + HEAD, "kcd_c_type", 1);
	put_number(shot + HEAD + NUMBER, "kcd_c_totalout", packed);
	put_le(shot + start - HEAD, 4, 0x59a25807);
	read_stackshot(shot, start + packed);
	free(shot);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	read_stackshot(bytes, size);
	if (size % 8 == 0)
		read_packed(bytes, size);
	return 0;
}
