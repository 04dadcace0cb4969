#include "common/apple/os_log.h"

#include <string.h>

#include "common/base/bytes.h"
#include "common/base/path.h"

enum {
	FRAME_PLIST = 1,
	FRAME_ENTRY = 2,
};

/* Offsets in an entry. The texts follow the header, in the order of their lengths. */
enum {
	AT_KIND = 1,
	AT_HEADER_SIZE = 5,
	AT_PID = 9,
	AT_PROCESS_SIZE = 37,
	AT_SECONDS = 55,
	AT_MICROSECONDS = 63,
	AT_LEVEL = 68,
	AT_TICKS = 75,
	AT_TID = 83,
	AT_IMAGE_SIZE = 107,
	AT_MESSAGE_SIZE = 109,
	AT_SUBSYSTEM_SIZE = 117,
	AT_CATEGORY_SIZE = 121,
	HEADER_BYTES = 129,
};

long os_log_frame(const void *bytes, size_t size, struct os_log_frame *frame, const char **problem)
{
	const uint8_t *at = bytes;
	if (size > 0 && at[0] != FRAME_PLIST && at[0] != FRAME_ENTRY) {
		*problem = "a frame of unknown type";
		return -1;
	}
	if (size < OS_LOG_FRAME_HEADER)
		return 0;
	bool is_entry = at[0] == FRAME_ENTRY;
	uint64_t length = is_entry ? le32(at + 1) : get_be(at + 1, 4);
	if (length > OS_LOG_MAX_BYTES) {
		*problem = "a frame of over 1 MiB";
		return -1;
	}
	if (length > size - OS_LOG_FRAME_HEADER)
		return 0;
	*frame = (struct os_log_frame){ is_entry, at + OS_LOG_FRAME_HEADER, (size_t)length };
	return (long)(OS_LOG_FRAME_HEADER + length);
}

/* `size` counts the NUL, and is 0 for a text that is absent. */
static bool take_text(const uint8_t **at, const uint8_t *end, uint32_t size, const char **text)
{
	if (size > (size_t)(end - *at) || (size && (*at)[size - 1] != '\0'))
		return false;
	*text = size ? (const char *)*at : NULL;
	*at += size;
	return true;
}

const char *os_log_parse(const void *bytes, size_t size, struct os_log_entry *entry)
{
	const uint8_t *at = bytes;
	*entry = (struct os_log_entry){ 0 };
	if (size < AT_HEADER_SIZE || at[0] != FRAME_ENTRY)
		return "not a log entry";
	entry->kind = le32(at + AT_KIND);
	if (entry->kind != OS_LOG_KIND_MESSAGE)
		return NULL;
	if (size < HEADER_BYTES)
		return "the log entry's header is cut short";
	if (le32(at + AT_HEADER_SIZE) != HEADER_BYTES)
		return "the log entry's header has an unknown layout";
	if (le32(at + AT_PID) > INT32_MAX)
		return "the log entry's pid is out of range";
	struct os_log_entry read = {
		.kind = entry->kind,
		.pid = (int32_t)le32(at + AT_PID),
		.tid = le64(at + AT_TID),
		.ticks = le64(at + AT_TICKS),
		.unix_time = (double)le64(at + AT_SECONDS) + le32(at + AT_MICROSECONDS) / 1e6,
		.level = at[AT_LEVEL],
	};
	const uint8_t *text = at + HEADER_BYTES, *end = at + size;
	if (!take_text(&text, end, le16(at + AT_PROCESS_SIZE), &read.process) ||
	    !take_text(&text, end, le16(at + AT_IMAGE_SIZE), &read.image) ||
	    !take_text(&text, end, le32(at + AT_MESSAGE_SIZE), &read.message) ||
	    !take_text(&text, end, le32(at + AT_SUBSYSTEM_SIZE), &read.subsystem) ||
	    !take_text(&text, end, le32(at + AT_CATEGORY_SIZE), &read.category))
		return "a text of the log entry overruns it, or has no end";
	*entry = read;
	return NULL;
}

static bool holds(const uint8_t *bytes, size_t size, const char *text)
{
	for (size_t at = 0; at + strlen(text) <= size; at++)
		if (memcmp(bytes + at, text, strlen(text)) == 0)
			return true;
	return false;
}

bool os_log_may_matter(const void *bytes, size_t size)
{
	const uint8_t *at = bytes;
	if (size < HEADER_BYTES || le32(at + AT_HEADER_SIZE) != HEADER_BYTES)
		return true;
	/* With or without its NUL. */
	return le32(at + AT_SUBSYSTEM_SIZE) - strlen(OS_LOG_MARK_SUBSYSTEM) <= 1 ||
	       holds(at, size, OS_LOG_EXITED);
}

bool os_log_is_mark(const struct os_log_entry *entry)
{
	return entry->message && entry->subsystem &&
	       strcmp(entry->subsystem, OS_LOG_MARK_SUBSYSTEM) == 0;
}

bool os_log_is_exit(const struct os_log_entry *entry)
{
	const char *name = path_last_part(entry->process);
	return name && strcmp(name, "SpringBoard") == 0 && entry->message &&
	       strstr(entry->message, OS_LOG_EXITED);
}
