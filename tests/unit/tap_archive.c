/* tap_archive FILE SIZE: an archive of two frames, the first of that size, is cut at every byte. */
#include <stdio.h>
#include <stdlib.h>

#include "kdt-tap/base/host.h"
#include "kdt-tap/output.h"

int main(int argc, char *argv[])
{
	struct buf file = { 0 };
	if (argc != 3 || !file_read(&file, argv[1], ARCHIVE_TAIL_BYTES))
		return STATUS_USAGE;
	const uint8_t *bytes = (const uint8_t *)file.data;
	size_t first = strtoul(argv[2], NULL, 10), wrong = 0;
	for (size_t cut = 1; cut <= file.size; cut++) {
		size_t whole = cut == file.size ? cut : cut >= first ? first : 0;
		struct archive_tail tail = archive_tail(bytes, cut, true);
		if (archive_is_capture(bytes, cut, true) && !tail.damaged && tail.keep == whole)
			continue;
		printf("cut at %zu: refused, or kept %zu and not %zu\n", cut, tail.keep, whole);
		wrong++;
	}
	buf_free(&file);
	return wrong ? STATUS_NO : STATUS_DONE;
}
