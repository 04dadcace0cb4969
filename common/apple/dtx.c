#include "common/apple/dtx.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/apple/keyed_archive.h"
#include "common/base/alloc.h"
#include "common/base/bytes.h"
#include "common/base/text.h"

enum {
	/* Memory follows the bytes that arrive, and not the length that a header claims. */
	MAX_AT_ONCE = 256 * 1024
};

PRINTF_LIKE(3, 4)
static enum dtx_step broken(struct dtx_reader *reader, uint64_t offset, const char *format, ...)
{
	int used = snprintf(reader->error, sizeof reader->error, "offset %" PRIu64 ": ", offset);
	va_list args;
	va_start(args, format);
	vsnprintf(reader->error + used, sizeof reader->error - (size_t)used, format, args);
	va_end(args);
	return DTX_BROKEN;
}

static size_t header_left(const struct dtx_reader *reader)
{
	bool is_sized = reader->header_size >= DTX_HEADER_SIZE;
	return (is_sized ? le32(reader->header + 4) : DTX_HEADER_SIZE) - reader->header_size;
}

void *dtx_reader_space(struct dtx_reader *reader, size_t *size)
{
	if (reader->body_left == 0) {
		*size = header_left(reader);
		return reader->header + reader->header_size;
	}
	*size = reader->body_left < MAX_AT_ONCE ? reader->body_left : MAX_AT_ONCE;
	return buf_reserve(&reader->open[reader->current].message.body, *size);
}

static enum dtx_step end_fragment(struct dtx_reader *reader, struct dtx_message *message)
{
	struct dtx_partial *partial = &reader->open[reader->current];
	if (partial->next_index < partial->count)
		return DTX_MORE;
	struct dtx_message whole = partial->message;
	if (whole.body.size != partial->total)
		return broken(reader, whole.offset,
		              "fragments of %zu bytes for a message of %" PRIu32, whole.body.size,
		              partial->total);
	const uint8_t *body = (const uint8_t *)whole.body.data;
	size_t rest = whole.body.size - DTX_PAYLOAD_HEADER_SIZE;
	if (le32(body + 8) != rest || le32(body + 4) > rest)
		return broken(reader, whole.offset, "the payload header disagrees with the length");
	whole.type = body[0];
	whole.aux = body + DTX_PAYLOAD_HEADER_SIZE;
	whole.aux_size = le32(body + 4);
	whole.payload = whole.aux + whole.aux_size;
	whole.payload_size = rest - whole.aux_size;
	*message = whole;
	*partial = reader->open[--reader->open_count];
	return DTX_MESSAGE;
}

/* The two sides number their messages apart, so the identifier alone does not tell. */
static size_t find_open(const struct dtx_reader *reader, const struct dtx_message *wanted)
{
	for (size_t i = 0; i < reader->open_count; i++) {
		const struct dtx_message *open = &reader->open[i].message;
		if (open->identifier == wanted->identifier && open->channel == wanted->channel &&
		    open->conversation == wanted->conversation)
			return i;
	}
	return reader->open_count;
}

static enum dtx_step begin_message(struct dtx_reader *reader, const struct dtx_partial *partial)
{
	uint64_t offset = reader->frame_offset, claimed = partial->total;
	for (size_t i = 0; i < reader->open_count; i++)
		claimed += reader->open[i].total;
	if (reader->current < reader->open_count)
		return broken(reader, offset, "message %" PRIu32 " begins twice",
		              partial->message.identifier);
	if (partial->total < DTX_PAYLOAD_HEADER_SIZE)
		return broken(reader, offset, "a message too short for its payload header");
	if (claimed > DTX_MAX_BYTES)
		return broken(reader, offset,
		              "a message of %" PRIu32 " bytes passes the limit of %d MiB",
		              partial->total, DTX_MAX_BYTES >> 20);
	if (reader->open_count == DTX_MAX_OPEN)
		return broken(reader, offset, "over %d unfinished messages", DTX_MAX_OPEN);
	reader->open[reader->open_count++] = *partial;
	reader->body_left = partial->count == 1 ? partial->total : 0;
	return DTX_MORE;
}

static enum dtx_step begin_fragment(struct dtx_reader *reader, struct dtx_message *message)
{
	const uint8_t *header = reader->header;
	uint16_t index = le16(header + 8), count = le16(header + 10);
	uint32_t size = le32(header + 12);
	struct dtx_message head = {
		.identifier = le32(header + 16),
		.conversation = le32(header + 20),
		.channel = (int32_t)le32(header + 24),
		.wants_reply = le32(header + 28) & 1,
		.offset = reader->frame_offset,
	};
	reader->header_size = 0;
	reader->current = find_open(reader, &head);
	if (index >= count)
		return broken(reader, head.offset, "fragment %u of %u", index, count);
	if (index == 0)
		return begin_message(reader, &(struct dtx_partial){ head, size, 1, count });

	struct dtx_partial *partial = &reader->open[reader->current];
	if (reader->current == reader->open_count || index != partial->next_index ||
	    count != partial->count)
		return broken(reader, head.offset,
		              "fragment %u of message %" PRIu32 " is out of order", index,
		              head.identifier);
	if (size > partial->total - partial->message.body.size)
		return broken(reader, head.offset, "a fragment overruns its message");
	partial->next_index++;
	reader->body_left = size;
	return size ? DTX_MORE : end_fragment(reader, message);
}

enum dtx_step dtx_reader_took(struct dtx_reader *reader, size_t size, struct dtx_message *message)
{
	if (reader->body_left == 0 && reader->header_size == 0)
		reader->frame_offset = reader->offset;
	reader->offset += size;
	if (reader->body_left) {
		reader->open[reader->current].message.body.size += size;
		reader->body_left -= size;
		return reader->body_left ? DTX_MORE : end_fragment(reader, message);
	}
	reader->header_size += size;
	if (reader->header_size >= 4 && le32(reader->header) != DTX_MAGIC)
		return broken(reader, reader->frame_offset, "no DTX header, but 0x%08" PRIx32,
		              le32(reader->header));
	if (reader->header_size < DTX_HEADER_SIZE)
		return DTX_MORE;
	uint32_t announced = le32(reader->header + 4);
	if (announced < DTX_HEADER_SIZE || announced > DTX_MAX_HEADER)
		return broken(reader, reader->frame_offset, "a header of %" PRIu32 " bytes",
		              announced);
	return header_left(reader) ? DTX_MORE : begin_fragment(reader, message);
}

bool dtx_reader_whole(struct dtx_reader *reader)
{
	if (reader->open_count == 0 && reader->header_size == 0)
		return true;
	broken(reader, reader->open_count ? reader->open[0].message.offset : reader->frame_offset,
	       "the message is cut short");
	return false;
}

void dtx_reader_free(struct dtx_reader *reader)
{
	while (reader->open_count)
		buf_free(&reader->open[--reader->open_count].message.body);
}

static bool add_argument(struct buf *to, uint32_t type, const uint8_t *bytes, size_t size,
                         struct keyed_archive_budget *budget, const char **why)
{
	if (type == DTX_AUX_ARCHIVE && size)
		return keyed_archive_write(to, budget, bytes, size, why);
	if (type == DTX_AUX_ARCHIVE)
		buf_add_text(to, "null");
	else if (type == DTX_AUX_REAL)
		keyed_archive_real(to, le64(bytes));
	else if (type != DTX_AUX_STRING)
		keyed_archive_integer(to, size == 4 ? (uint64_t)(int32_t)le32(bytes) : le64(bytes),
		                      true);
	else if (keyed_archive_spend(budget, 1, size, why))
		text_quote(to, (const char *)bytes, size);
	else
		return false;
	return true;
}

static bool refuse(const char **why, const char *text)
{
	*why = text;
	return false;
}

/* Each entry is a word for its type, one for its size if the type has none, and its bytes. */
bool dtx_aux_write(struct buf *to, const void *bytes, size_t size, const char **why)
{
	const uint8_t *aux = bytes;
	struct keyed_archive_budget budget = { 0 };
	if (size && (size < DTX_AUX_HEADER_SIZE || le64(aux + 8) != size - DTX_AUX_HEADER_SIZE))
		return refuse(why, "the header of the arguments disagrees with their length");
	buf_add_text(to, "[");
	for (size_t at = DTX_AUX_HEADER_SIZE, count = 0; at < size;) {
		/* A type that is cut short fails as the number that would follow it. */
		uint32_t type = size - at < 4 ? DTX_AUX_INT32 : le32(aux + at);
		bool is_sized = type == DTX_AUX_STRING || type == DTX_AUX_ARCHIVE;
		size_t length = type == DTX_AUX_INT32 ? 4 : 8;
		at += is_sized ? 8 : 4;
		/* Keys are always null, and some messages have none: so no null counts. */
		if (type == DTX_AUX_NULL)
			continue;
		if (count == DTX_MAX_ARGUMENTS)
			return refuse(why, "over 64 arguments");
		if (!is_sized && type != DTX_AUX_INT32 && type != DTX_AUX_INT64 &&
		    type != DTX_AUX_REAL)
			return refuse(why, "an argument is of an unknown type");
		if (is_sized && at <= size)
			length = le32(aux + at - 4);
		if (at > size || length > size - at)
			return refuse(why, "an argument is cut short");
		if (count++)
			buf_add_text(to, ",");
		if (!add_argument(to, type, aux + at, length, &budget, why))
			return false;
		at += length;
	}
	buf_add_text(to, "]");
	return true;
}

json_t *dtx_aux_decode(const void *bytes, size_t size, const char **why)
{
	AUTO_FREE struct buf text = { 0 };
	bool whole = dtx_aux_write(&text, bytes, size, why);
	return whole ? keyed_archive_parse(text.data, text.size) : NULL;
}
