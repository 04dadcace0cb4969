/* A file of DTX messages, as one side of a connection has sent them. */
#include "common/apple/dtx.h"
#include "common/apple/magic.h"
#include "common/schema/record.h"
#include "kdt-decode/format/format.h"
#include "kdt-decode/output/writer.h"
#include "kdt-decode/unpack/unpack.h"

enum {
	HASHED_BYTES = 32
};

/* Without --source, the channel that sends a trace header is taken for the CoreProfile tap. */
struct dtx_stream {
	struct decoder *decoder;
	const char *source;
	uint64_t count;
	uint64_t previous[2]; /* the last sample's seq, of those with no source and with one */
	bool has_tap;
	int32_t tap_channel;
};

static bool starts_trace(const struct dtx_message *message)
{
	struct buf plain = { 0 };
	bool packed = message->type == DTX_COMPRESSED;
	if (packed ? unpack_lz4(&plain, message->payload, message->payload_size) != NULL
	           : message->type != DTX_DATA) {
		buf_free(&plain);
		return false;
	}
	enum tap_payload kind =
		packed ? trace_payload_kind((const uint8_t *)plain.data, plain.size)
		       : trace_payload_kind(message->payload, message->payload_size);
	buf_free(&plain);
	return kind == TAP_HEADER || kind == TAP_STACKSHOT;
}

static void take_message(struct dtx_stream *stream, const struct dtx_message *message)
{
	bool carries = message->type != DTX_OK && message->type != DTX_CALL &&
	               message->type != DTX_BARRIER;
	if (!stream->has_tap && starts_trace(message)) {
		stream->has_tap = true;
		stream->tap_channel = message->channel;
	}
	bool from_tap = stream->has_tap && message->channel == stream->tap_channel;
	const char *source = carries ? stream->source : NULL;
	uint64_t *previous = &stream->previous[source != NULL];
	struct payload payload = {
		.origin = message_origin(source, ++stream->count, *previous),
		.type = message->type,
		.source = from_tap ? SOURCE_KDEBUG : source_named(stream->source),
		.bytes = message->payload,
		.size = message->payload_size,
		.aux = message->aux,
		.aux_size = message->aux_size,
	};
	json_object_set_new(
		payload.origin, "dtx",
		json_pack("{so so so si si sb so so}", "offset", record_u64(message->offset), "id",
	                  record_u64(message->identifier), "conversation",
	                  record_u64(message->conversation), "channel", (int)message->channel,
	                  "messageType", (int)message->type, "expectsReply", message->wants_reply,
	                  "auxSize", record_u64(message->aux_size), "size",
	                  record_u64(message->payload_size)));
	if (payload_decode(stream->decoder, &payload))
		*previous = stream->count;
	json_decref(payload.origin);
}

static void read_dtx(const struct input_file *file)
{
	struct reader *reader = file->reader;
	struct dtx_stream stream = { .decoder = file->decoder, .source = file->source };
	file_begin(file, file_capture("dtx", file_hash(file, HASHED_BYTES)));
	struct dtx_reader dtx = { 0 };
	enum dtx_step step = DTX_MORE;
	while (step != DTX_BROKEN && reader_need(reader, 1)) {
		struct dtx_message message;
		size_t size;
		void *space = dtx_reader_space(&dtx, &size);
		size = size < reader_size(reader) ? size : reader_size(reader);
		memcpy(space, reader->at, size);
		reader->at += size;
		step = dtx_reader_took(&dtx, size, &message);
		if (step == DTX_MESSAGE) {
			take_message(&stream, &message);
			buf_free(&message.body);
		}
	}
	bool whole = step != DTX_BROKEN && (reader->stopped || dtx_reader_whole(&dtx));
	if (!whole)
		reject(message_origin(NULL, stream.count + 1, stream.previous[0]), dtx.error, NULL);
	dtx_reader_free(&dtx);
	file_end(file, decoder_end_trace(file->decoder) && whole && !file->archive->lost);
}

static bool is_dtx(struct reader *reader)
{
	return magic_of(reader->at, reader_size(reader), NULL) == MAGIC_DTX;
}

const struct format dtx_format = { is_dtx, read_dtx };
