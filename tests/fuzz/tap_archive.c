/* A file that -o is to add to. Seeing less of it must never remove more. */
#include "kdt-tap/output.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size == 0)
		return 0;
	assert(!(archive_is_capture(bytes, size, false) && archive_is_capture(bytes, size, true)));
	struct archive_tail tail = archive_tail(bytes, size, true);
	assert(tail.keep <= size && (!tail.damaged || tail.keep == size));
	assert(archive_tail(bytes, size, false).keep >= tail.keep);
	return 0;
}
