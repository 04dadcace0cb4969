/* Keyed archives and binary plists: JSON that reads back, or a reason. */
#include "common/archive.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	/* Nearly all of the budget is spent, or bombs would take up the fuzzer's time. */
	struct archive_budget budget = { ARCHIVE_MOST_VALUES - 5000, ARCHIVE_MOST_BYTES - 100000 };
	const char *why = NULL;
	json_t *value = archive_decode_within(&budget, bytes, size, &why);
	assert(value || why);
	fuzz_check_json(value);
	return 0;
}
