#include "kdt-tap/output/capture_writer.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/schema/catalog.h"
#include "common/schema/record.h"
#include "kdt-tap/base/uuid.h"

#define TICK_SECONDS 0.5

static void put(struct capture_writer *writer, json_t *record)
{
	struct buf line = { 0 };
	json_object_set_new(record, "hostTime", record_rounded(unix_seconds(), 6));
	json_object_set_new(record, "hostMono",
	                    record_rounded(monotonic_seconds() - writer->began, 6));
	record_format(&line, record);
	buf_add_text(&line, "\n");
	queue_line(writer->queue, &line);
}

static void tell_drops(struct capture_writer *writer)
{
	for (size_t i = 0; i < WRITER_MAX_SOURCES; i++) {
		struct account *account = &writer->accounts[i];
		if (account->dropped_messages == 0)
			continue;
		json_t *drop = json_pack("{ss ss so so}", "type", record_name(RECORD_DROP),
		                         "source", account->source, "messages",
		                         record_u64(account->dropped_messages), "bytes",
		                         record_u64(account->dropped_bytes));
		put(writer, drop);
		json_decref(drop);
		account->dropped_messages = account->dropped_bytes = 0;
	}
}

void writer_write(struct capture_writer *writer, json_t *stolen)
{
	if (writer->open) {
		/* A loss belongs before the record that closes its window. */
		tell_drops(writer);
		put(writer, stolen);
	}
	json_decref(stolen);
}

void writer_begin(struct capture_writer *writer, const char *mode, json_t *device, json_t *labels,
                  json_t *fields)
{
	double now = monotonic_seconds();
	*writer = (struct capture_writer){ .queue = writer->queue,
		                           .open = writer->queue != NULL,
		                           .began = now,
		                           .next_tick = now + TICK_SECONDS };
	json_t *capture = json_pack("{ss si so ss so? sO ss}", "type", record_name(RECORD_CAPTURE),
	                            "format", 1, "captureId", uuid_new(), "mode", mode, "device",
	                            device, "labels", labels, "tool", "kdt-tap " KDT_VERSION);
	if (fields)
		json_object_update(capture, fields);
	writer_write(writer, capture);
}

static struct account *account_of(struct capture_writer *writer, const char *source)
{
	struct account *account = writer->accounts;
	while (account->source && strcmp(account->source, source) != 0)
		account++;
	account->source = source;
	return account;
}

/* A message larger than the whole queue still passes while the reader keeps up. */
static bool has_capacity(struct capture_writer *writer, size_t size)
{
	size_t held = queue_bytes(writer->queue);
	if (writer->dropping)
		writer->dropping = held > WRITER_MAX_BYTES / 2;
	if (held + size > WRITER_MAX_BYTES && held > WRITER_MAX_BYTES / 16)
		writer->dropping = true;
	return !writer->dropping;
}

void writer_drop(struct capture_writer *writer, const char *source, size_t bytes)
{
	struct account *account = account_of(writer, source);
	account->dropped_messages++;
	account->dropped_bytes += bytes;
	writer->lost = true;
}

void writer_raw(struct capture_writer *writer, const char *source, struct dtx_message *message)
{
	if (!writer->open)
		return;
	struct account *account = account_of(writer, source);
	if (!has_capacity(writer, message->body.size)) {
		writer_drop(writer, source, message->payload_size);
		return;
	}
	tell_drops(writer);
	queue_raw(writer->queue, &(struct raw){ source, account->lines + 1, unix_seconds(),
	                                        monotonic_seconds() - writer->began, *message });
	account->lines += queue_raw_lines(message->payload_size);
	message->body = (struct buf){ 0 };
}

/* A slot of device-net closes on a timer, before a later line could show that one is missing. */
static void write_with_last_seq(struct capture_writer *writer, json_t *stolen)
{
	const char *source = source_name(SOURCE_DEVICE_NET);
	uint64_t lines = account_of(writer, source)->lines;
	if (lines)
		json_object_set_new(stolen, "lastSeq",
		                    json_pack("{so}", source, record_u64(lines)));
	writer_write(writer, stolen);
}

void writer_tick(struct capture_writer *writer, double now)
{
	if (now < writer->next_tick)
		return;
	writer->next_tick += TICK_SECONDS;
	if (writer->next_tick <= now)
		writer->next_tick = now + TICK_SECONDS;
	if (writer->open && has_capacity(writer, 0))
		write_with_last_seq(writer, json_pack("{ss}", "type", record_name(RECORD_TICK)));
}

void writer_end(struct capture_writer *writer, const char *reason, const struct fault *fault)
{
	write_with_last_seq(writer,
	                    json_pack("{ss ss so? sb}", "type", record_name(RECORD_END), "reason",
	                              reason, "error", fault ? fault_json(fault) : NULL, "lossFree",
	                              !writer->lost));
	writer->open = false;
}

bool writer_blocked(const struct capture_writer *writer)
{
	return writer->queue &&
	       (queue_broken(writer->queue) ||
	        queue_bytes(writer->queue) > (size_t)WRITER_MAX_BYTES + DTX_MAX_BYTES);
}
