/*
 * Gives stdin to one of the wire formats. "dtx STEP" prints each message, read STEP bytes at a
 * time; "archive" prints the value; "encode" turns JSON into an archive. A refusal is a `problem`.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/apple/dtx.h"
#include "common/apple/keyed_archive.h"
#include "common/base/out.h"
#include "common/base/text.h"
#include "common/schema/record.h"
#include "kdt-tap/link/message.h"

static json_t *or_problem(json_t *value, const char *why)
{
	return value ? value : json_pack("{ss}", "problem", why);
}

static void show_message(struct dtx_message *message)
{
	const char *why = "";
	json_t *arguments = dtx_aux_decode(message->aux, message->aux_size, &why);
	record_emit(json_pack("{sI si sI so so}", "id", (json_int_t)message->identifier, "channel",
	                      message->channel, "offset", (json_int_t)message->offset, "arguments",
	                      or_problem(arguments, why), "payload",
	                      text_json((const char *)message->payload, message->payload_size)));
	buf_free(&message->body);
}

static void read_dtx(size_t most)
{
	struct dtx_reader reader = { 0 };
	enum dtx_step step = DTX_MORE;
	while (step != DTX_BROKEN) {
		struct dtx_message message;
		size_t capacity;
		void *to = dtx_reader_space(&reader, &capacity);
		size_t size = fread(to, 1, capacity < most ? capacity : most, stdin);
		if (size == 0)
			break;
		step = dtx_reader_took(&reader, size, &message);
		if (step == DTX_MESSAGE)
			show_message(&message);
	}
	if (step == DTX_BROKEN || !dtx_reader_whole(&reader))
		record_emit(or_problem(NULL, reader.error));
	dtx_reader_free(&reader);
}

static void read_archive(void)
{
	struct buf bytes = { 0 };
	const char *why = "";
	for (size_t size; (size = fread(buf_reserve(&bytes, BUFSIZ), 1, BUFSIZ, stdin));)
		bytes.size += size;
	json_t *value = keyed_archive_decode(bytes.data, bytes.size, &why);
	record_emit(or_problem(value, why));
	buf_free(&bytes);
}

static void write_archive(void)
{
	struct buf bytes = { 0 };
	json_t *value = json_loadf(stdin, 0, NULL);
	encode_keyed_archive(&bytes, value);
	out_write(bytes.data, bytes.size);
	json_decref(value);
	buf_free(&bytes);
}

int main(int argc, char *argv[])
{
	if (argc == 3 && strcmp(argv[1], "dtx") == 0)
		read_dtx(strtoul(argv[2], NULL, 10));
	else if (argc == 2 && strcmp(argv[1], "archive") == 0)
		read_archive();
	else if (argc == 2 && strcmp(argv[1], "encode") == 0)
		write_archive();
	else
		return STATUS_USAGE;
	return out_finish();
}
