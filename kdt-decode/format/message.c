/* A file that is one message: a stackshot, or a keyed archive. */
#include "common/apple/dtx.h"
#include "common/apple/magic.h"
#include "kdt-decode/format/format.h"
#include "kdt-decode/unpack/unpack.h"

enum {
	HASHED_BYTES = 128 * 1024
};

/* Begins the capture. Returns whether the whole file is in the reader. */
static bool begin(const struct input_file *file, const char *kind)
{
	file_begin(file, file_capture(kind, file_hash(file, HASHED_BYTES)));
	if (!reader_need(file->reader, UNPACK_MAX_BYTES + 1))
		return true;
	complain(STATUS_INPUT, "offset %d: a stackshot or a keyed archive may not be over 64 MiB",
	         UNPACK_MAX_BYTES);
	return false;
}

static bool is_stackshot(struct reader *reader)
{
	return magic_of(reader->at, reader_size(reader), NULL) == MAGIC_STACKSHOT;
}

static void read_stackshot(const struct input_file *file)
{
	struct reader *reader = file->reader;
	bool whole = begin(file, "stackshot") &&
	             decoder_stackshot(file->decoder, (const uint8_t *)reader->at,
	                               reader_size(reader), 0);
	file_end(file, whole && !file->archive->lost);
}

static bool is_plist(struct reader *reader)
{
	return magic_of(reader->at, reader_size(reader), NULL) == MAGIC_PLIST;
}

static void read_plist(const struct input_file *file)
{
	json_t *origin = message_origin(file->source, 1, 0);
	bool whole = begin(file, "archive") && sample_of_plist(&(struct payload){
						       .origin = origin,
						       .type = DTX_OBJECT,
						       .source = source_named(file->source),
						       .bytes = (const uint8_t *)file->reader->at,
						       .size = reader_size(file->reader),
					       });
	json_decref(origin);
	file_end(file, whole && !file->archive->lost);
}

const struct format stackshot_format = { is_stackshot, read_stackshot };
const struct format plist_format = { is_plist, read_plist };
