#include "kdt-decode/output/reject.h"

#include <inttypes.h>

#include "common/apple/keyed_archive.h"
#include "common/base/base64.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"

bool reject_quietly;

void reject(json_t *origin, const char *reason, json_t *raw)
{
	const char *source = field_text(origin, "source");
	json_t *record = record_rejected(source, reason, raw);
	if (!reject_quietly)
		complain(STATUS_INPUT, "%s%s%s", source ? source : "", source ? ": " : "", reason);
	json_object_update_missing(record, origin);
	record_emit(record);
	json_decref(origin);
}

void reject_at(uint64_t offset, const char *why, json_t *raw)
{
	struct buf reason = { 0 };
	buf_printf(&reason, "offset %" PRIu64 ": %s", offset, why);
	reject(json_pack("{ss}", "source", "kdebug"), reason.data, raw);
	buf_free(&reason);
}

json_t *raw_bytes(const void *bytes, size_t size)
{
	size_t kept = size < KEYED_ARCHIVE_MAX_BYTES ? size : KEYED_ARCHIVE_MAX_BYTES;
	struct buf text = { 0 };
	base64_encode(buf_reserve(&text, base64_size(kept)), bytes, kept);
	json_t *json = json_pack("{so so*}", "base64", json_string_nocheck(text.data), "size",
	                         kept < size ? record_u64(size) : NULL);
	buf_free(&text);
	return json;
}
