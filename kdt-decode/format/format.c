#include "kdt-decode/format/format.h"

#include "common/schema/record.h"

static const struct format *const formats[] = {
	&kdebug_format, &stackshot_format, &dtx_format, &plist_format, &export_format, &bare_format,
};

const struct format *format_of(struct reader *reader)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (formats[i]->probe(reader))
			return formats[i];
	return NULL;
}

uint64_t file_hash(const struct input_file *file, size_t size)
{
	if (!reader_need(file->reader, size))
		size = reader_size(file->reader);
	return hash_bytes(HASH_START, file->reader->at, size);
}

void file_begin(const struct input_file *file, json_t *capture)
{
	record_emit(capture);
	decoder_start(file->decoder);
}

void file_end(const struct input_file *file, bool whole)
{
	writer_end(&file->decoder->writer);
	if (whole || file->reader->stopped)
		record_emit(record_end(file->reader->stopped ? "stopped" : "done"));
	else
		reject_rest();
	trace_restart(&file->decoder->trace, false);
}

json_t *message_origin(const char *source, uint64_t seq, uint64_t previous)
{
	return json_pack("{so so sn sn so?}", "source", record_text(source), "seq", record_u64(seq),
	                 "hostTime", "hostMono", "previousSeq",
	                 previous ? record_u64(previous) : NULL);
}
