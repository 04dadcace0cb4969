#include "kdt-tap/writer.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/base64.h"
#include "common/base/out.h"
#include "kdt-tap/base/host.h"
#include "kdt-tap/output.h"

#define TICK_SECONDS 0.5
/* So that we are gone within 5 s of a signal. */
#define STUCK_SECONDS 4.5

enum {
	PAYLOAD_PER_LINE = 48 * 1024,
	/* Two seconds of the heaviest trace. Once that is full, messages go until half is free. */
	MAX_QUEUED_BYTES = 64 * 1024 * 1024,
};

/* A message on its way to becoming raw lines. With no source, its body is finished text. */
struct queue_item {
	const char *source;
	uint64_t seq; /* of the first line */
	double host_time, host_mono;
	struct dtx_message message;
	struct queue_item *next;
};

/* What waits for one output, and the thread that writes it. */
struct queue {
	pthread_mutex_t lock; /* for the next four */
	pthread_cond_t changed;
	struct queue_item *first, **last;
	bool closed;
	atomic_size_t bytes;
	atomic_bool finished;
	pthread_t thread;
	struct output_file file;
	struct buf text;
	struct queue *next; /* gets a copy of the text; or NULL */
};

/* Takes the item's body over. */
static void enqueue(struct queue *queue, struct queue_item value)
{
	struct queue_item *item = xmalloc(sizeof *item);
	*item = value;
	queue->bytes += sizeof *item + item->message.body.size;
	pthread_mutex_lock(&queue->lock);
	*queue->last = item;
	queue->last = &item->next;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

/* Takes all the items. If there is none, it waits a while, though not past a commit. */
static struct queue_item *dequeue(struct queue *queue, bool *closed)
{
	double seconds = queue->file.pending ? queue->file.due - monotonic_seconds() : 60;
	double end = unix_seconds() + seconds;
	pthread_mutex_lock(&queue->lock);
	if (queue->first == NULL && !queue->closed)
		pthread_cond_timedwait(&queue->changed, &queue->lock,
		                       &(struct timespec){ .tv_sec = (time_t)end,
		                                           .tv_nsec = (long)(fmod(end, 1) * 1e9) });
	struct queue_item *items = queue->first;
	queue->first = NULL;
	queue->last = &queue->first;
	*closed = queue->closed;
	pthread_mutex_unlock(&queue->lock);
	return items;
}

static void flush(struct queue *queue, bool last)
{
	if (queue->next && queue->text.size) {
		struct queue_item copy = { 0 };
		buf_add(&copy.message.body, queue->text.data, queue->text.size);
		enqueue(queue->next, copy);
	}
	output_write(&queue->file, queue->text.data, queue->text.size, last);
	queue->text.size = 0;
}

static void add_base64(struct buf *to, const char *key, const uint8_t *bytes, size_t size)
{
	buf_add_text(to, key);
	base64_encode(buf_reserve(to, base64_size(size)), bytes, size);
	to->size += base64_size(size);
	buf_add_text(to, "\"");
}

static size_t line_count(const struct dtx_message *message)
{
	return message->payload_size ? (message->payload_size - 1) / PAYLOAD_PER_LINE + 1 : 1;
}

static void add_raw_line(struct buf *to, const struct queue_item *item, size_t line)
{
	const struct dtx_message *message = &item->message;
	size_t start = line * PAYLOAD_PER_LINE, left = message->payload_size - start;
	bool more = left > PAYLOAD_PER_LINE;
	buf_printf(to,
	           "{\"type\":\"raw\",\"source\":\"%s\",\"seq\":%" PRIu64
	           ",\"hostTime\":%.6f,\"hostMono\":%.6f%s",
	           item->source, item->seq + line, item->host_time, item->host_mono,
	           more ? ",\"more\":true" : "");
	if (line == 0 && message->type != RAW_NOT_DTX)
		buf_printf(to, ",\"messageType\":%u", message->type);
	add_base64(to, ",\"data\":\"", message->payload + start, more ? PAYLOAD_PER_LINE : left);
	if (line == 0 && message->aux_size)
		add_base64(to, ",\"aux\":\"", message->aux, message->aux_size);
	buf_add_text(to, "}\n");
}

/* Frees the item, and returns the next. */
static struct queue_item *write_item(struct queue *queue, struct queue_item *item)
{
	struct queue_item *next = item->next;
	struct buf *body = &item->message.body;
	for (size_t line = 0; line < line_count(&item->message); line++) {
		if (item->source)
			add_raw_line(&queue->text, item, line);
		else
			buf_add(&queue->text, body->data, body->size);
		if (queue->text.size >= OUT_CAPACITY)
			flush(queue, false);
	}
	queue->bytes -= sizeof *item + body->size;
	buf_free(body);
	free(item);
	return next;
}

static void *write_all(void *context)
{
	struct queue *queue = context;
	for (bool closed = false; !closed;) {
		for (struct queue_item *item = dequeue(queue, &closed); item;)
			item = write_item(queue, item);
		flush(queue, closed);
	}
	queue->finished = true;
	return NULL;
}

static struct queue *queue_start(const struct output_file *file, struct queue *next)
{
	struct queue *queue = xmalloc(sizeof *queue);
	*queue = (struct queue){ .last = &queue->first, .file = *file, .next = next };
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	queue->thread = thread_start(write_all, queue);
	return queue;
}

/* The archive's queue passes all on to stdout's, so a reader that is stuck never holds it back. */
bool writer_open(struct capture_writer *writer, const struct options *options)
{
	struct output_file archive = { 0 };
	if (options->archive && !output_open(&archive, options->archive, options->to_stdout))
		return false;
	if (options->to_stdout) {
		out_widen_pipe(STDOUT_FILENO);
		writer->queue = queue_start(&(struct output_file){ .fd = STDOUT_FILENO }, NULL);
	}
	if (options->archive)
		writer->queue = queue_start(&archive, writer->queue);
	return true;
}

/* A slow disk is waited for, but after a signal a pipe that takes nothing is not. */
static void await_thread(struct queue *queue)
{
	/* However long the sources took to stop, a reader gets one more second. */
	double progress_time = monotonic_seconds() - STUCK_SECONDS + 1;
	size_t writes = queue->file.writes;
	for (int pause = 1; !queue->finished; pause += pause < 50) {
		double now = monotonic_seconds();
		if (writes != queue->file.writes)
			progress_time = now;
		if (now - fmax(progress_time, deadline_stop_time()) > STUCK_SECONDS &&
		    !queue->file.regular) {
			complain(STATUS_OUTPUT, "nobody reads the output; it is incomplete");
			_exit(STATUS_OUTPUT);
		}
		writes = queue->file.writes;
		poll(NULL, 0, pause);
	}
	pthread_join(queue->thread, NULL);
}

void writer_close(struct capture_writer *writer)
{
	for (struct queue *queue; (queue = writer->queue);) {
		pthread_mutex_lock(&queue->lock);
		queue->closed = true;
		pthread_cond_signal(&queue->changed);
		pthread_mutex_unlock(&queue->lock);
		await_thread(queue);
		output_close(&queue->file);
		writer->queue = queue->next;
		pthread_mutex_destroy(&queue->lock);
		pthread_cond_destroy(&queue->changed);
		buf_free(&queue->text);
		free(queue);
	}
}

static size_t queued_bytes(struct queue *queue)
{
	return queue->bytes + (queue->next ? queue->next->bytes : 0);
}

bool writer_blocked(const struct capture_writer *writer)
{
	struct queue *queue = writer->queue;
	return queue && (queue->file.error || (queue->next && queue->next->file.error) ||
	                 queued_bytes(queue) > (size_t)MAX_QUEUED_BYTES + DTX_MAX_BYTES);
}

/* A message larger than the whole queue still passes while the reader keeps up. */
static bool has_room(struct capture_writer *writer, size_t size)
{
	size_t held = queued_bytes(writer->queue);
	if (writer->dropping)
		writer->dropping = held > MAX_QUEUED_BYTES / 2;
	if (held + size > MAX_QUEUED_BYTES && held > MAX_QUEUED_BYTES / 16)
		writer->dropping = true;
	return !writer->dropping;
}

static void put(struct capture_writer *writer, enum record_type type, json_t *record)
{
	struct queue_item item = { 0 };
	json_object_update_new(record,
	                       json_pack("{ss so so}", "type", record_name(type), "hostTime",
	                                 record_rounded(unix_seconds(), 6), "hostMono",
	                                 record_rounded(monotonic_seconds() - writer->began, 6)));
	record_format(&item.message.body, record);
	json_decref(record);
	buf_add_text(&item.message.body, "\n");
	enqueue(writer->queue, item);
}

static void tell_drops(struct capture_writer *writer)
{
	for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
		struct account *account = &writer->accounts[id];
		if (account->dropped_messages)
			put(writer, RECORD_DROP,
			    json_pack("{ss so so}", "source", source_name(id), "messages",
			              record_u64(account->dropped_messages), "bytes",
			              record_u64(account->dropped_bytes)));
		account->dropped_messages = account->dropped_bytes = 0;
	}
}

void writer_write(struct capture_writer *writer, enum record_type type, json_t *fields)
{
	if (!writer->open) {
		json_decref(fields);
		return;
	}
	/* A loss belongs before the record that closes its window. */
	tell_drops(writer);
	put(writer, type, fields);
}

void writer_begin(struct capture_writer *writer, const struct options *options,
                  const struct phone_link *link)
{
	double now = monotonic_seconds();
	*writer = (struct capture_writer){ writer->queue, .open = true, .began = now,
		                           .next_tick = now + TICK_SECONDS };
	json_t *asked = json_pack(
		"{so? so? so?}", "runs", options->launch ? json_integer(options->plan.runs) : NULL,
		"warmups", options->launch ? json_integer(options->plan.warmups) : NULL, "seconds",
		isinf(options->duration) ? NULL : json_real(options->duration));
	json_t *capture =
		json_pack("{si so ss so? sO so ss}", "format", 1, "captureId", uuid_new(), "mode",
	                  options->launch ? "controlled-launch" : "passive-observation", "device",
	                  link ? device_json(&link->device) : NULL, "labels", options->labels,
	                  "asked", asked, "tool", "kdt-tap " KDT_VERSION);
	if (link && link->fields)
		json_object_update(capture, link->fields);
	writer_write(writer, RECORD_CAPTURE, capture);
}

void writer_drop(struct capture_writer *writer, enum source_id source, size_t bytes)
{
	writer->accounts[source].dropped_messages++;
	writer->accounts[source].dropped_bytes += bytes;
	writer->lost = true;
}

void writer_raw(struct capture_writer *writer, enum source_id source, struct dtx_message *message)
{
	uint64_t *lines = &writer->accounts[source].lines;
	if (!writer->open)
		return;
	if (!has_room(writer, message->body.size)) {
		writer_drop(writer, source, message->payload_size);
		return;
	}
	tell_drops(writer);
	enqueue(writer->queue,
	        (struct queue_item){ source_name(source), *lines + 1, unix_seconds(),
	                             monotonic_seconds() - writer->began, .message = *message });
	*lines += line_count(message);
	message->body = (struct buf){ 0 };
}

/* A slot of device-net closes on a timer, before a later line could show that one is missing. */
static json_t *last_seq(const struct capture_writer *writer)
{
	uint64_t lines = writer->accounts[SOURCE_DEVICE_NET].lines;
	return lines ? json_pack("{so}", source_name(SOURCE_DEVICE_NET), record_u64(lines)) : NULL;
}

double writer_tick(struct capture_writer *writer, double now)
{
	if (!writer->open)
		return INFINITY;
	if (now >= writer->next_tick) {
		writer->next_tick += TICK_SECONDS;
		if (writer->next_tick <= now)
			writer->next_tick = now + TICK_SECONDS;
		if (has_room(writer, 0))
			writer_write(writer, RECORD_TICK,
			             json_pack("{so*}", "lastSeq", last_seq(writer)));
	}
	return writer->next_tick;
}

void writer_end(struct capture_writer *writer, const char *reason, bool finished,
                const struct fault *fault)
{
	struct stat output;
	/* The next program in a pipeline shares our stderr, and need not repeat the error. */
	bool told = fault && fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
	writer_write(writer, RECORD_END,
	             json_pack("{ss sb so? sb so* so*}", "reason", reason, "finished", finished,
	                       "error", fault ? fault_json(fault) : NULL, "lossFree", !writer->lost,
	                       "told", told ? json_true() : NULL, "lastSeq", last_seq(writer)));
	writer->open = false;
}
