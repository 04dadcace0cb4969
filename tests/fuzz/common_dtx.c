/* DTX streams and their arguments: the same messages, however the stream is cut. */
#include "common/apple/dtx.h"
#include "tests/fuzz/fuzz.h"

static void check_arguments(const void *bytes, size_t size)
{
	const char *why = NULL;
	void *copy = fuzz_copy(bytes, size);
	json_t *arguments = dtx_aux_decode(copy, size, &why);
	assert(arguments ? json_array_size(arguments) <= DTX_MAX_ARGUMENTS : why != NULL);
	fuzz_check_json(arguments);
	free(copy);
}

/* Adds each message, and the error if there is one, to the log. */
static void read_stream(struct buf *log, const uint8_t *bytes, size_t size, size_t most)
{
	struct dtx_reader reader = { 0 };
	enum dtx_step step = DTX_MORE;
	for (size_t at = 0, piece; at < size && step != DTX_BROKEN; at += piece) {
		struct dtx_message message;
		void *to = dtx_reader_space(&reader, &piece);
		assert(piece > 0);
		piece = piece < most ? piece : most;
		piece = piece < size - at ? piece : size - at;
		memcpy(to, bytes + at, piece);
		step = dtx_reader_took(&reader, piece, &message);
		if (step != DTX_MESSAGE)
			continue;
		buf_add(log, &message.offset, sizeof message.offset);
		buf_add(log, message.aux, message.aux_size);
		buf_add(log, message.payload, message.payload_size);
		if (most == SIZE_MAX)
			check_arguments(message.aux, message.aux_size);
		buf_free(&message.body);
	}
	bool whole = step != DTX_BROKEN && dtx_reader_whole(&reader);
	assert(whole || strncmp(reader.error, "offset ", 7) == 0);
	buf_add_text(log, reader.error);
	dtx_reader_free(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct buf whole = { 0 }, cut = { 0 };
	read_stream(&whole, bytes, size, SIZE_MAX);
	read_stream(&cut, bytes, size, 1 + size % 37);
	assert(whole.size == cut.size && memcmp(whole.data, cut.data, cut.size) == 0);
	buf_free(&whole);
	buf_free(&cut);
	/* Bare arguments too: inside a message, three lengths must change together. */
	check_arguments(bytes, size);
	return 0;
}
