/* The table of formats; and the files of messages: a stackshot, a keyed archive, a DTX stream. */
#include "kdt-decode/format/format.h"

#include "common/apple/dtx.h"
#include "common/apple/magic.h"

enum {
	MESSAGE_HASHED_BYTES = 128 * 1024
};

void file_begin(struct input_file *file, const char *kind, size_t hashed_bytes)
{
	if (!reader_need(file->reader, hashed_bytes))
		hashed_bytes = reader_size(file->reader);
	record_emit(file_capture(kind, hash_bytes(HASH_START, file->reader->at, hashed_bytes)));
	decoder_start(&file->decoder);
}

void file_end(struct input_file *file, bool whole)
{
	writer_close_gap(&file->decoder.writer, 0);
	if (whole || file->reader->stopped)
		record_emit(record_end(file->reader->stopped ? "stopped" : "done"));
	else
		reject_rest();
	trace_restart(&file->decoder.trace, false);
}

/* The origin of a payload from a file, which has no times. `previous` is 0 for none. */
static json_t *message_origin(const char *source, uint64_t seq, uint64_t previous)
{
	return json_pack("{so so sn sn so?}", "source", record_text(source), "seq", record_u64(seq),
	                 "hostTime", "hostMono", "previousSeq",
	                 previous ? record_u64(previous) : NULL);
}

/* Begins the capture of a file that is one message. Returns whether all of it is in the reader. */
static bool begin_message(struct input_file *file, const char *kind)
{
	file_begin(file, kind, MESSAGE_HASHED_BYTES);
	if (!reader_need(file->reader, UNPACK_MAX_BYTES + 1))
		return true;
	complain(STATUS_INPUT, "offset %d: a stackshot or a keyed archive may not be over 64 MiB",
	         UNPACK_MAX_BYTES);
	return false;
}

static void read_stackshot(struct input_file *file)
{
	struct reader *reader = file->reader;
	bool whole = begin_message(file, "stackshot") &&
	             stackshot_decode(&file->decoder.writer, reader->at, reader_size(reader), 0);
	file_end(file, whole && !file->archive.lost);
}

static void read_plist(struct input_file *file)
{
	json_auto_t *origin = message_origin(file->source, 1, 0);
	bool fits = begin_message(file, "archive");
	struct payload payload = { origin, DTX_OBJECT, .bytes = file->reader->at,
		                   .size = reader_size(file->reader) };
	file_end(file, fits && payload_decode_plist(&payload) && !file->archive.lost);
}

/* What one side of a connection has sent. */
struct dtx_stream {
	uint64_t count;
	uint64_t previous[2]; /* the last sample's seq, of those with no source and with one */
	bool has_tap;
	int32_t tap_channel;
};

static bool starts_trace(const struct dtx_message *message)
{
	AUTO_FREE struct buf plain = { 0 };
	enum tap_payload kind = TAP_RECORDS;
	if (message->type == DTX_DATA)
		kind = trace_payload_kind(message->payload, message->payload_size);
	else if (message->type == DTX_COMPRESSED &&
	         unpack_lz4(&plain, message->payload, message->payload_size) == NULL)
		kind = trace_payload_kind((const uint8_t *)plain.data, plain.size);
	return kind == TAP_HEADER || kind == TAP_STACKSHOT;
}

/* The first channel that sends a trace header is taken for the CoreProfile tap. */
static void take_message(struct input_file *file, struct dtx_stream *stream,
                         const struct dtx_message *message)
{
	bool carries = message->type != DTX_OK && message->type != DTX_CALL &&
	               message->type != DTX_BARRIER;
	if (!stream->has_tap && starts_trace(message)) {
		stream->has_tap = true;
		stream->tap_channel = message->channel;
	}
	bool from_tap = stream->has_tap && message->channel == stream->tap_channel;
	const char *source = carries ? file->source : NULL;
	uint64_t *previous = &stream->previous[source != NULL];
	json_auto_t *origin = message_origin(source, ++stream->count, *previous);
	record_add(origin, "{s{so so so si si sb so so}}", "dtx", "offset",
	           record_u64(message->offset), "id", record_u64(message->identifier),
	           "conversation", record_u64(message->conversation), "channel",
	           (int)message->channel, "messageType", (int)message->type, "expectsReply",
	           message->wants_reply, "auxSize", record_u64(message->aux_size), "size",
	           record_u64(message->payload_size));
	struct payload payload = { origin,
		                   message->type,
		                   from_tap ? SOURCE_KDEBUG : source_named(file->source),
		                   message->payload,
		                   message->aux,
		                   message->payload_size,
		                   message->aux_size };
	if (payload_decode(&file->decoder, &payload))
		*previous = stream->count;
}

static void read_dtx(struct input_file *file)
{
	struct reader *reader = file->reader;
	struct dtx_stream stream = { 0 };
	struct dtx_reader dtx = { 0 };
	enum dtx_step step = DTX_MORE;
	file_begin(file, "dtx", DTX_HEADER_SIZE);
	while (step != DTX_BROKEN && reader_need(reader, 1)) {
		struct dtx_message message;
		size_t size;
		void *space = dtx_reader_space(&dtx, &size);
		size = size < reader_size(reader) ? size : reader_size(reader);
		memcpy(space, reader->at, size);
		reader->at += size;
		step = dtx_reader_took(&dtx, size, &message);
		if (step == DTX_MESSAGE) {
			take_message(file, &stream, &message);
			buf_free(&message.body);
		}
	}
	bool whole = step != DTX_BROKEN && (reader->stopped || dtx_reader_whole(&dtx));
	if (!whole)
		reject(message_origin(NULL, stream.count + 1, stream.previous[0]), NULL, "%s",
		       dtx.error);
	dtx_reader_free(&dtx);
	file_end(file, decoder_end_trace(&file->decoder) && whole && !file->archive.lost);
}

/* A format is known by its magic number, or else by a probe of its own. */
static const struct format {
	enum magic magic;
	bool (*probe)(struct reader *reader);
	void (*read)(struct input_file *file);
} formats[] = {
	{ .probe = is_kdebug, .read = read_kdebug },
	{ .magic = MAGIC_STACKSHOT, .read = read_stackshot },
	{ .magic = MAGIC_DTX, .read = read_dtx },
	{ .magic = MAGIC_PLIST, .read = read_plist },
	{ .probe = is_export, .read = read_exports },
	{ .probe = is_bare, .read = read_kdebug },
};

static bool probe(void *context, struct reader *reader)
{
	struct input_file *file = context;
	enum magic magic = magic_of(reader->at, reader_size(reader), NULL);
	file->read = file->is_bare ? read_kdebug : NULL;
	for (size_t i = 0; file->read == NULL && i < COUNT_OF(formats); i++)
		if (formats[i].probe ? formats[i].probe(reader) : formats[i].magic == magic)
			file->read = formats[i].read;
	return file->read != NULL;
}

static void read_file(void *context, struct reader *reader)
{
	struct input_file *file = context;
	joiner_finish(&file->decoder);
	file->reader = reader;
	file->archive.binary = true;
	file->read(file);
}

static bool is_packed(void *context, struct reader *packed)
{
	struct input_file *file = context;
	bool is_zstd = zstd_open(&file->archive, packed, status_place.file);
	file->archive.binary = file->is_bare;
	return is_zstd;
}

static size_t unpack(void *context, struct reader *packed, char *to, size_t capacity)
{
	(void)packed;
	return zstd_read(&((struct input_file *)context)->archive, to, capacity);
}

const struct binary_input format_input = { probe, read_file, folder_decode, is_packed, unpack };
