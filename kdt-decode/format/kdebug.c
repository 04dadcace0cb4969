/* kdebug files of version 1, 2 and 3, one after another, and bare records. */
#include "common/apple/magic.h"
#include "kdt-decode/format/format.h"

enum {
	MAX_HASHED = 128 * 1024,
	MIN_BARE_BYTES = 16 * EVENT_BYTES,
	STEP_EVIDENCE = 64 * EVENT_BYTES,
};

/* 0 if the bytes begin no kdebug file. */
static int version_of(const char *bytes)
{
	return magic_trace_version(magic_of(bytes, 4, NULL));
}

/* How much of a file's start is sure to come, and tells it from any other. */
static size_t telling_size(struct reader *reader, int version)
{
	if (version == 0 || version == 3)
		return version ? 56 : 32;
	uint64_t header = (version == 1 ? 24 : 288) + (uint64_t)le32(reader->at + 4) * 32;
	uint64_t size = (header + 4095) / 4096 * 4096 + EVENT_BYTES;
	return size < MAX_HASHED ? (size_t)size : MAX_HASHED;
}

/* Whether the 64 bytes are no record, but the header of a file that `cat` has put there. */
static bool is_header(const char *bytes)
{
	return le32(bytes) >> 16 == 0x55aa && version_of(bytes) &&
	       !trace_plausible((const uint8_t *)bytes, EVENT_BYTES, 0);
}

static bool at_header(struct reader *reader)
{
	return reader_need(reader, EVENT_BYTES) && is_header(reader->at);
}

/* Up to the end of the bytes, or the next header. Version 3 has none among its chunks. */
static void feed_trace(struct trace *trace, struct reader *reader)
{
	do {
		size_t size = EVENT_BYTES;
		if (trace->version == 3 || !reader_need(reader, EVENT_BYTES))
			size = reader_need(reader, 1) ? reader_size(reader) : 0;
		else if (trace->version && trace_whole(trace) && is_header(reader->at))
			return;
		while (size + EVENT_BYTES <= reader_size(reader) && !is_header(reader->at + size))
			size += EVENT_BYTES;
		if (size == 0)
			return;
		trace_feed(trace, (const uint8_t *)reader->at, size);
		reader->at += size;
	} while (trace->part != TRACE_UNREADABLE);
}

/*
 * After a loss of unknown length: finds the one place where whole records go on in order of time.
 * A time that is read a byte too early is 256 times too large.
 */
static bool regain_step(struct reader *reader, uint64_t last_ticks)
{
	size_t found = 0, place = 0;
	reader_need(reader, STEP_EVIDENCE + EVENT_BYTES);
	for (size_t skip = 0; skip < EVENT_BYTES && skip + EVENT_BYTES <= reader_size(reader);
	     skip++) {
		const uint8_t *bytes = (const uint8_t *)reader->at + skip;
		size_t size = (reader_size(reader) - skip) / EVENT_BYTES * EVENT_BYTES;
		if (le64(bytes) / 256 < last_ticks &&
		    trace_plausible(bytes, size < STEP_EVIDENCE ? size : STEP_EVIDENCE,
		                    last_ticks)) {
			found++;
			place = skip;
		}
	}
	reader->at += found == 1 ? place : 0;
	return found == 1;
}

/* Returns whether it is whole. */
static bool read_trace(struct input_file *file, bool has_header)
{
	struct decoder *decoder = &file->decoder;
	struct reader *reader = file->reader;
	bool lost = false;
	trace_restart(&decoder->trace, has_header);
	feed_trace(&decoder->trace, reader);
	while (reader_size(reader) == 0 && zstd_resume(&file->archive, reader)) {
		int version = decoder->trace.version;
		lost = true;
		record_emit(record_damage("a zstd frame is damaged or cut short", NULL, 0));
		decoder_lose(decoder, "input");
		if (at_header(reader) || reader_size(reader) == 0)
			break;
		/* The chunks of version 3 are known only by their lengths. */
		if (version == 3 || !regain_step(reader, decoder->writer.last_ticks)) {
			complain(STATUS_INPUT, "the records after the loss cannot be told apart; "
			                       "the rest is not read");
			break;
		}
		decoder->trace.version = version;
		feed_trace(&decoder->trace, reader);
	}
	return reader->stopped || (decoder_end_trace(decoder) && !lost);
}

/* Version 0 is bare records. Each header that follows begins a capture of its own. */
void read_kdebug(struct input_file *file)
{
	static const char *const kinds[] = { "kdebug-records", "kdebug-v1", "kdebug-v2",
		                             "kdebug-v3" };
	struct reader *reader = file->reader;
	int version = file->is_bare ? 0 : version_of(reader->at);
	for (;; version = version_of(reader->at)) {
		file_begin(file, kinds[version], telling_size(reader, version));
		file_end(file, read_trace(file, version != 0));
		if (reader->stopped || reader_size(reader) < EVENT_BYTES || !is_header(reader->at))
			return;
	}
}

bool is_kdebug(struct reader *reader)
{
	return reader_size(reader) >= 4 && version_of(reader->at);
}

/* The top of a time is zeros, which no text has. After that, only the records' sense tells. */
bool is_bare(struct reader *reader)
{
	if (reader_size(reader) < MAGIC_SIZE || le16(reader->at + 6) != 0)
		return false;
	size_t size = reader_need(reader, STEP_EVIDENCE) ? STEP_EVIDENCE : reader_size(reader);
	for (size_t at = 0; at + EVENT_BYTES <= size; at += EVENT_BYTES)
		if (!trace_plausible((const uint8_t *)reader->at + at, EVENT_BYTES, 0))
			return false;
	return size >= MIN_BARE_BYTES;
}
