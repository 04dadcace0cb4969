/* The formats of file that kdt-decode reads, besides JSON lines. Each is a probe and a reader. */
#ifndef KDT_DECODE_FORMAT_H
#define KDT_DECODE_FORMAT_H

#include "common/cli/reader.h"
#include "kdt-decode/decoder.h"
#include "kdt-decode/unpack/zstd.h"

struct input_file {
	struct decoder *decoder;
	struct reader *reader;
	struct zstd_file *archive; /* that the reader's bytes come from; else an empty one */
	const char *source;        /* --source, or NULL */
};

struct format {
	/* Sees 8 bytes or the whole file. It may read ahead, and consumes nothing. */
	bool (*probe)(struct reader *reader);
	/* Writes one capture or more. */
	void (*read)(const struct input_file *file);
};

extern const struct format kdebug_format, stackshot_format, dtx_format, plist_format, export_format;

/* Records with no header, which --bare takes without the probe. */
extern const struct format bare_format;

/* NULL if no probe takes it. */
const struct format *format_of(struct reader *reader);

/* The hash of the next `size` bytes, or of all that are left. It consumes nothing. */
uint64_t file_hash(const struct input_file *file, size_t size);

/* Writes the `capture` record, which is stolen, and resets the decoder. */
void file_begin(const struct input_file *file, json_t *capture);

/* Writes the `end` record. */
void file_end(const struct input_file *file, bool whole);

/* The origin of a payload from a file, which has no times. `previous` is 0 for none. */
json_t *message_origin(const char *source, uint64_t seq, uint64_t previous);

#endif
