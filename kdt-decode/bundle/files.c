#include "kdt-decode/bundle/files.h"

#include "common/ndjson/format.h"

enum {
	ZLIB_FIRST_BYTE = 0x78
};

const char bundle_absent[] = "No such file or directory";

void bundle_fault(struct bundle_files *files, const char *path, const char *why)
{
	struct buf text = { 0 };
	buf_printf(&text, "%s: %s", path, why);
	files->faults = files->faults ? files->faults : json_array();
	json_array_append_new(files->faults, record_text(text.data));
	buf_free(&text);
}

enum inflated bundle_read(struct bundle_files *files, const char *path, size_t limit, bool needed,
                          struct buf *plain)
{
	struct buf file = { 0 }, why = { 0 };
	const char *fault = files->read(files->context, path, limit, &file);
	if (fault == NULL && (file.size == 0 || *file.data != ZLIB_FIRST_BYTE)) {
		*plain = file;
		return INFLATED_WHOLE;
	}
	enum inflated result =
		fault ? INFLATED_DAMAGED
		      : unpack_zlib_within(plain, (const uint8_t *)file.data, file.size, limit);
	if (result == INFLATED_TOO_LARGE)
		buf_printf(&why, "it expands to more than %zu MiB", limit >> 20);
	else if (result == INFLATED_DAMAGED && (needed || fault != bundle_absent))
		buf_add_text(&why, fault ? fault : "the zlib data is damaged");
	if (why.size)
		bundle_fault(files, path, why.data);
	buf_free(&why);
	buf_free(&file);
	return result;
}
