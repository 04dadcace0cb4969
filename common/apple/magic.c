#include "common/apple/magic.h"

#include <string.h>

#include "common/base/status.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define DECODE(what) "this is " what "; pipe it through kdt-decode first"
#define UNPACK(what, command) "this is " what "; pipe it through `" command "` first"

static const struct {
	const char *bytes;
	size_t size;
	enum magic magic;
	const char *advice;
} known[] = {
	{ BYTES("\x01\x01\xaa\x55"), MAGIC_TRACE_V1, DECODE("a binary kdebug file") },
	{ BYTES("\x00\x02\xaa\x55"), MAGIC_TRACE_V2, DECODE("a binary kdebug file") },
	{ BYTES("\x00\x03\xaa\x55"), MAGIC_TRACE_V3, DECODE("a binary kdebug file") },
	{ BYTES("\x00\x10\x00\x00"), MAGIC_TRACE_V3, DECODE("a binary kdebug file") },
	{ BYTES("\x07\x58\xa2\x59"), MAGIC_STACKSHOT, DECODE("a stackshot") },
	{ BYTES("\x9a\xa5\x17\xde"), MAGIC_STACKSHOT, DECODE("a stackshot") },
	{ BYTES("PMOC"), MAGIC_STACKSHOT, DECODE("a stackshot") },
	{ BYTES("\x79\x5b\x3d\x1f"), MAGIC_DTX, DECODE("a DTX stream") },
	{ BYTES("bplist00"), MAGIC_PLIST, DECODE("a binary property list") },
	{ BYTES("<?xml"), MAGIC_XML,
	  "this is XML; kdt-decode reads what `xctrace export --xpath` writes, and no other" },
	{ BYTES("\x1f\x8b"), MAGIC_FOREIGN, UNPACK("a gzip file", "gzip -dc (zcat)") },
	{ BYTES("\x28\xb5\x2f\xfd"), MAGIC_FOREIGN, UNPACK("a zstd file", "zstd -dc (zstdcat)") },
	{ BYTES("\xfd\x37zXZ"), MAGIC_FOREIGN, UNPACK("an xz file", "xz -dc") },
	{ BYTES("BZh"), MAGIC_FOREIGN, UNPACK("a bzip2 file", "bzip2 -dc") },
	{ BYTES("\x04\x22\x4d\x18"), MAGIC_FOREIGN, UNPACK("an lz4 file", "lz4 -dc") },
	{ BYTES("PK\x03\x04"), MAGIC_FOREIGN,
	  "this is a zip file; give it to kdt by its name, or unzip it and give the folder" },
	{ BYTES("\xff\xfe"), MAGIC_FOREIGN, UNPACK("UTF-16 text", "iconv -f UTF-16 -t UTF-8") },
	{ BYTES("\xfe\xff"), MAGIC_FOREIGN, UNPACK("UTF-16 text", "iconv -f UTF-16 -t UTF-8") },
	{ BYTES("{\0\"\0"), MAGIC_FOREIGN, UNPACK("UTF-16 text", "iconv -f UTF-16LE -t UTF-8") },
};

enum magic magic_of(const void *bytes, size_t size, const char **advice)
{
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		if (size >= known[i].size && memcmp(bytes, known[i].bytes, known[i].size) == 0) {
			if (advice)
				*advice = known[i].advice;
			return known[i].magic;
		}
	}
	return MAGIC_NONE;
}
