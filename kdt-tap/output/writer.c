#include "kdt-tap/output/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/base64.h"
#include "common/base/clock.h"
#include "common/base/out.h"
#include "common/schema/record.h"
#include "kdt-tap/base/deadline.h"
#include "kdt-tap/base/host.h"
#include "kdt-tap/output/archive.h"

/* So that we are gone within 5 s of a signal. */
#define STUCK_SECONDS 4.5

/* A message on its way to becoming raw lines. */
struct raw {
	const char *source; /* a literal */
	uint64_t seq;       /* of the first line */
	double host_time, host_mono;
	struct dtx_message message;
};

static size_t queue_raw_lines(size_t payload_size)
{
	return payload_size ? (payload_size - 1) / QUEUE_PAYLOAD_PER_LINE + 1 : 1;
}

/* With no source, the body of the message is a finished line. */
struct item {
	struct item *next;
	struct raw raw;
};

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct item *first, **last;
	bool closed;
	atomic_size_t bytes, writes;
	atomic_int error;
	atomic_bool finished;
	pthread_t thread;
	/* The writer's own. */
	int fd;
	struct archive *archive; /* in place of fd */
	struct queue *next;
	struct buf text;
};

static size_t cost(const struct item *item)
{
	return sizeof *item + item->raw.message.body.size;
}

static void queue_raw(struct queue *queue, struct raw *raw)
{
	struct item *item = xmalloc(sizeof *item);
	*item = (struct item){ .raw = *raw };
	raw->message.body = (struct buf){ 0 };
	queue->bytes += cost(item);
	pthread_mutex_lock(&queue->lock);
	*queue->last = item;
	queue->last = &item->next;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

/* Each takes the buffer away. The caller keeps the queue within bounds, by queue_bytes. */
static void queue_line(struct queue *queue, struct buf *line)
{
	queue_raw(queue, &(struct raw){ .message.body = *line });
	*line = (struct buf){ 0 };
}

static void flush(struct queue *queue)
{
	struct buf *text = &queue->text, copy = { 0 };
	if (queue->next && text->size) {
		buf_add(&copy, text->data, text->size);
		queue_line(queue->next, &copy);
	}
	if (queue->error == 0 && queue->archive) {
		queue->error = archive_write(queue->archive, text->data, text->size);
		queue->writes++;
	} else if (queue->error == 0) {
		queue->error = file_write(queue->fd, text->data, text->size, &queue->writes);
	}
	text->size = 0;
}

static void add_base64(struct buf *to, const char *key, const uint8_t *bytes, size_t size)
{
	buf_add_text(to, key);
	base64_encode(buf_reserve(to, base64_size(size)), bytes, size);
	to->size += base64_size(size);
	buf_add_text(to, "\"");
}

static void add_raw_line(struct buf *to, const struct raw *raw, size_t line)
{
	const struct dtx_message *message = &raw->message;
	size_t queue_start = line * QUEUE_PAYLOAD_PER_LINE,
	       left = message->payload_size - queue_start;
	bool more = left > QUEUE_PAYLOAD_PER_LINE;
	buf_printf(to,
	           "{\"type\":\"raw\",\"source\":\"%s\",\"seq\":%" PRIu64
	           ",\"hostTime\":%.6f,\"hostMono\":%.6f%s",
	           raw->source, raw->seq + line, raw->host_time, raw->host_mono,
	           more ? ",\"more\":true" : "");
	if (line == 0 && message->type != RAW_NOT_DTX)
		buf_printf(to, ",\"messageType\":%u", message->type);
	add_base64(to, ",\"data\":\"", message->payload + queue_start,
	           more ? QUEUE_PAYLOAD_PER_LINE : left);
	if (line == 0 && message->aux_size)
		add_base64(to, ",\"aux\":\"", message->aux, message->aux_size);
	buf_add_text(to, "}\n");
}

static void write_item(struct queue *queue, const struct raw *raw)
{
	size_t lines = raw->source ? queue_raw_lines(raw->message.payload_size) : 1;
	for (size_t line = 0; line < lines && (queue->error == 0 || queue->next); line++) {
		if (raw->source)
			add_raw_line(&queue->text, raw, line);
		else
			buf_add(&queue->text, raw->message.body.data, raw->message.body.size);
		if (queue->text.size >= OUT_CAPACITY)
			flush(queue);
	}
}

static void wait_until(struct queue *queue, double time)
{
	struct timespec end;
	clock_gettime(CLOCK_REALTIME, &end);
	double seconds = (double)end.tv_nsec / 1e9 + fmin(fmax(time - monotonic_seconds(), 0), 60);
	end.tv_sec += (time_t)seconds;
	end.tv_nsec = (long)(fmod(seconds, 1) * 1e9);
	pthread_cond_timedwait(&queue->changed, &queue->lock, &end);
}

/* Waits for one until that time. NULL if none came, and then *over tells that none will. */
static struct item *take(struct queue *queue, double time, bool *over)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->first == NULL && !queue->closed && monotonic_seconds() < time)
		wait_until(queue, time);
	struct item *item = queue->first;
	if (item)
		queue->first = item->next;
	if (queue->first == NULL)
		queue->last = &queue->first;
	*over = item == NULL && queue->closed;
	pthread_mutex_unlock(&queue->lock);
	return item;
}

static void *write_all(void *context)
{
	struct queue *queue = context;
	for (bool over = false; !over;) {
		double due =
			queue->archive && !queue->error ? archive_due(queue->archive) : INFINITY;
		for (struct item *item = take(queue, due, &over); item;
		     item = take(queue, 0, &over)) {
			write_item(queue, &item->raw);
			queue->bytes -= cost(item);
			buf_free(&item->raw.message.body);
			free(item);
		}
		flush(queue);
		if (queue->archive && !queue->error &&
		    (over || monotonic_seconds() >= archive_due(queue->archive)))
			queue->error = archive_commit(queue->archive);
	}
	queue->finished = true;
	return NULL;
}

static struct queue *queue_start(int fd, struct archive *archive, struct queue *next)
{
	struct queue *queue = xcalloc(1, sizeof *queue);
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	queue->last = &queue->first;
	queue->fd = fd;
	queue->archive = archive;
	queue->next = next;
	queue->thread = thread_start(write_all, queue);
	return queue;
}

/* The memory that waits to be written. */
static size_t queue_bytes(struct queue *queue)
{
	return queue->bytes + (queue->next ? queue_bytes(queue->next) : 0);
}

/* Whether a write has failed. From then on that output gets nothing. */
static bool queue_broken(struct queue *queue)
{
	return queue->error != 0 || (queue->next && queue_broken(queue->next));
}

static bool await_writer(struct queue *queue)
{
	/* Even after the longest goodbye, a reader gets some time. */
	double progress_time = monotonic_seconds() - STUCK_SECONDS + 1;
	size_t writes = queue->writes;
	for (int pause = 1; !queue->finished; pause += pause < 50) {
		if (writes != queue->writes)
			progress_time = monotonic_seconds();
		/* A slow disk is waited for, but not a pipe. */
		if (monotonic_seconds() - fmax(progress_time, deadline_stop_time()) >
		            STUCK_SECONDS &&
		    !(queue->archive && archive_is_regular(queue->archive)))
			return false;
		writes = queue->writes;
		poll(NULL, 0, pause);
	}
	return true;
}

static void queue_finish(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	if (!await_writer(queue)) {
		complain(STATUS_OUTPUT, "nobody reads the output; it is incomplete");
		_exit(STATUS_OUTPUT);
	}
	pthread_join(queue->thread, NULL);
	if (queue->error && queue->archive)
		complain(
			STATUS_OUTPUT,
			"cannot write %s: %s; what it holds is kept, but the capture is incomplete",
			archive_path(queue->archive), strerror(queue->error));
	else if (queue->error && queue->error != EPIPE)
		complain(STATUS_OUTPUT, "cannot write the output: %s; it is incomplete",
		         strerror(queue->error));
	if (queue->archive)
		archive_close(queue->archive);
	if (queue->next)
		queue_finish(queue->next);
	pthread_mutex_destroy(&queue->lock);
	pthread_cond_destroy(&queue->changed);
	buf_free(&queue->text);
	free(queue);
}

#define TICK_SECONDS 0.5

/* The archive's queue passes all on to stdout's, so a reader that is stuck never holds it back. */
bool writer_open(struct capture_writer *writer, const char *path, bool to_stdout)
{
	struct archive *archive = path ? archive_open(path, to_stdout) : NULL;
	if (path && archive == NULL)
		return false;
	if (to_stdout) {
		out_widen_pipe(STDOUT_FILENO);
		writer->queue = queue_start(STDOUT_FILENO, NULL, NULL);
	}
	if (archive)
		writer->queue = queue_start(-1, archive, writer->queue);
	return true;
}

void writer_close(struct capture_writer *writer)
{
	queue_finish(writer->queue);
}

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
	for (enum source_id i = 0; i < SOURCE_COUNT; i++) {
		struct account *account = &writer->accounts[i];
		if (account->dropped_messages == 0)
			continue;
		json_t *drop =
			json_pack("{ss ss so so}", "type", record_name(RECORD_DROP), "source",
		                  source_name(i), "messages", record_u64(account->dropped_messages),
		                  "bytes", record_u64(account->dropped_bytes));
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
                  json_t *asked, json_t *fields)
{
	double now = monotonic_seconds();
	*writer = (struct capture_writer){ .queue = writer->queue,
		                           .open = writer->queue != NULL,
		                           .began = now,
		                           .next_tick = now + TICK_SECONDS };
	json_t *capture =
		json_pack("{ss si so ss so? sO so ss}", "type", record_name(RECORD_CAPTURE),
	                  "format", 1, "captureId", uuid_new(), "mode", mode, "device", device,
	                  "labels", labels, "asked", asked, "tool", "kdt-tap " KDT_VERSION);
	if (fields)
		json_object_update(capture, fields);
	writer_write(writer, capture);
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

void writer_drop(struct capture_writer *writer, enum source_id source, size_t bytes)
{
	struct account *account = &writer->accounts[source];
	account->dropped_messages++;
	account->dropped_bytes += bytes;
	writer->lost = true;
}

void writer_raw(struct capture_writer *writer, enum source_id source, struct dtx_message *message)
{
	if (!writer->open)
		return;
	struct account *account = &writer->accounts[source];
	if (!has_capacity(writer, message->body.size)) {
		writer_drop(writer, source, message->payload_size);
		return;
	}
	tell_drops(writer);
	queue_raw(writer->queue,
	          &(struct raw){ source_name(source), account->lines + 1, unix_seconds(),
	                         monotonic_seconds() - writer->began, *message });
	account->lines += queue_raw_lines(message->payload_size);
	message->body = (struct buf){ 0 };
}

/* A slot of device-net closes on a timer, before a later line could show that one is missing. */
static void write_with_last_seq(struct capture_writer *writer, json_t *stolen)
{
	const char *source = source_name(SOURCE_DEVICE_NET);
	uint64_t lines = writer->accounts[SOURCE_DEVICE_NET].lines;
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

void writer_end(struct capture_writer *writer, const char *reason, bool finished,
                const struct fault *fault)
{
	struct stat output;
	/* The next program in a pipeline shares our stderr, and need not repeat the error. */
	bool told = fault && fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
	write_with_last_seq(writer,
	                    json_pack("{ss ss sb so? sb so*}", "type", record_name(RECORD_END),
	                              "reason", reason, "finished", finished, "error",
	                              fault ? fault_json(fault) : NULL, "lossFree", !writer->lost,
	                              "told", told ? json_true() : NULL));
	writer->open = false;
}

bool writer_blocked(const struct capture_writer *writer)
{
	return writer->queue &&
	       (queue_broken(writer->queue) ||
	        queue_bytes(writer->queue) > (size_t)WRITER_MAX_BYTES + DTX_MAX_BYTES);
}
