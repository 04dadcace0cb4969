/* zstd files: reading ends, and where nothing is lost it gives what the library gives. */
#include <unistd.h>

#include "common/base/file.h"
#include "kdt-decode/unpack.h"
#include "tests/fuzz/fuzz.h"

enum {
	MAX_COMPARED = 1 << 16
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static char expected[MAX_COMPARED], piece[4096];
	static FILE *file;
	struct zstd_file archive = { 0 };
	struct reader packed;
	struct buf plain = { 0 };
	file = file ? file : temporary_file();
	assert(dup2(fileno(file), STDIN_FILENO) == STDIN_FILENO);
	assert(pwrite(STDIN_FILENO, bytes, size, 0) == (ssize_t)size);
	assert(ftruncate(STDIN_FILENO, (off_t)size) == 0 && lseek(STDIN_FILENO, 0, SEEK_SET) == 0);
	assert(reader_open(&packed, "-"));
	reader_need(&packed, 8);
	bool opened = zstd_open(&archive, &packed, "input.zst"), lost = false;
	archive.binary = true;
	while (opened && plain.size <= MAX_COMPARED) {
		size_t got = zstd_read(&archive, piece, sizeof piece);
		buf_add(&plain, piece, got);
		if (got == 0 && !zstd_resume(&archive, &(struct reader){ .ended = true }))
			break;
		lost |= got == 0;
	}
	size_t length = ZSTD_decompress(expected, sizeof expected, bytes, size);
	if (opened && !lost && !ZSTD_isError(length))
		assert(plain.size == length && memcmp(plain.data, expected, length) == 0);
	zstd_free(&archive);
	reader_close(&packed);
	buf_free(&plain);
	return 0;
}
