#include "kdt-tap/session.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/stop.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/log.h"

#define MAX_WAIT 0.5

enum {
	/* After this much silence we ask something, to tell a quiet phone from a lost one. */
	PING_SECONDS = 5,
	STANDSTILL_SECONDS = 2,
	/* Less than the 5 s for which the filters go on after a signal. */
	STOP_SECONDS = 3,
};

#define ROW(symbol, ...) extern const struct source_kind source_##symbol;
SOURCES(ROW)
#undef ROW

static const struct source_kind *const source_kinds[SOURCE_COUNT] = {
#define ROW(symbol, ...) [SOURCE_##symbol] = &source_##symbol,
	SOURCES(ROW)
#undef ROW
};

/* Makes a mark of the line, trimmed, unless it is blank. */
static void end_mark(struct session *session, struct mark_input *input)
{
	size_t size = input->truncated ? text_whole(input->line, input->size) : input->size;
	while (size > 0 && strchr(" \t", input->line[size - 1]))
		size--;
	input->line[size] = '\0';
	const char *name = text_start(input->line, input->line + size);
	if (*name) {
		writer_write(session->writer, RECORD_MARK,
		             json_pack("{so sn ss so*}", "name", record_text(name), "ticks", "from",
		                       "host", "truncated", input->truncated ? json_true() : NULL));
		watch_named_mark(&session->watch, name, 0);
	}
	input->size = 0;
	input->truncated = false;
}

/* On macOS poll(2) fails on terminals, and neither it nor select(2) shows a FIFO's end. */
static bool may_read(int fd)
{
	fd_set ready;
	if (fd != STDIN_FILENO)
		return true; /* it was opened with O_NONBLOCK */
	FD_ZERO(&ready);
	FD_SET(fd, &ready);
	return select(fd + 1, &ready, NULL, NULL, &(struct timeval){ 0 }) > 0;
}

/* One that has had no writer yet reads as if it had ended. */
static bool is_named_pipe(int fd)
{
	struct stat file;
	return fd != STDIN_FILENO && fstat(fd, &file) == 0 && S_ISFIFO(file.st_mode);
}

static void give_up(struct mark_input *input, const char *why)
{
	complain(STATUS_DONE, "--marks: %s; no more marks are read", why);
	input->fd = -1;
	input->ended = true;
}

/* Reads once, without waiting. */
static void read_marks(struct session *session)
{
	struct mark_input *input = session->marks;
	char bytes[4096];
	if (input == NULL || input->fd < 0 || !may_read(input->fd))
		return;
	ssize_t size = read(input->fd, bytes, sizeof bytes);
	if (size < 0 && errno != EAGAIN && errno != EINTR)
		give_up(input, strerror(errno));
	if (size >= 2 && input->size == 0 &&
	    (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2))) {
		give_up(input, "this is UTF-16 text, which `iconv -f UTF-16 -t UTF-8` converts");
		return;
	}
	/* The end of a FIFO is only that of one writer, and another may follow. */
	input->begun |= size > 0;
	input->ended |= size == 0 && (input->begun || !is_named_pipe(input->fd));
	if (size == 0)
		end_mark(session, input);
	for (ssize_t i = 0; i < size; i++) {
		if (bytes[i] == '\n' || bytes[i] == '\r')
			end_mark(session, input);
		else if (input->size == MARK_MAX_BYTES)
			input->truncated = true;
		else /* a NUL becomes a byte that is not UTF-8, and so U+FFFD */
			input->line[input->size++] = bytes[i] ? bytes[i] : '\xff';
	}
}

static void ignore(void *context, struct dtx_message *reply)
{
	(void)context;
	(void)reply;
}

static void check_liveness(struct session *session, double now)
{
	if (session->info_channel == 0 || now - session->heard_time < PING_SECONDS)
		return;
	if (session->ping_time < session->heard_time) {
		session->ping_time = now;
		client_forget(session->client, &session->ping_time);
		client_call(session->client, session->info_channel, "machTimeInfo", NULL,
		            (struct handler){ ignore, &session->ping_time });
	} else if (now - session->ping_time > ANSWER_SECONDS) {
		session->broken = true;
		fault_set(&session->fault, FAULT_TIMEOUT,
		          "the phone has sent nothing for %d s; wake it, or replug it",
		          PING_SECONDS + ANSWER_SECONDS);
	}
}

/* While the host stands still, as after Ctrl-Z, the phone cannot be heard, and owes nothing. */
static void discount_standstill(struct session *session, double now)
{
	session->ping_time = 0;
	if (session->target.owed_since > 0)
		session->target.owed_since = now;
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (session->sources[i].owed_since > 0)
			session->sources[i].owed_since = now;
}

/* Returns when the next one is due. */
static double run_timers(struct session *session, double now)
{
	if (now - session->timers_time >= STANDSTILL_SECONDS)
		discount_standstill(session, now);
	session->timers_time = now;
	double due = fmin(session->end_time, writer_tick(session->writer, now));
	if (session->marks && now >= session->marks_time) {
		session->marks_time = now + POLL_SECONDS;
		read_marks(session);
	}
	if (session->marks)
		due = fmin(due, session->marks_time);
	due = fmin(due, target_run_timer(session, now));
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		due = fmin(due, source_run_timers(&session->sources[i], now));
	check_liveness(session, now);
	return due;
}

static void read_once(struct session *session, struct deadline deadline)
{
	struct fault fault;
	tunnel_tend(&session->link.tunnel);
	ssize_t size = client_read(session->client, deadline, &fault);
	if (size > 0)
		session->heard_time = monotonic_seconds();
	session->broken = size < 0;
	if (size < 0 && session->fault.kind == FAULT_NONE)
		session->fault = fault;
}

bool session_step(struct session *session, double wake_time)
{
	double now = monotonic_seconds();
	if (session->fault.kind)
		return false;
	if (stop_requested() || now >= session->end_time || writer_blocked(session->writer))
		return fault_set(&session->fault, FAULT_STOPPED, "stopped");
	wake_time = fmin(fmin(wake_time, now + MAX_WAIT), run_timers(session, now));
	if (!session->broken)
		read_once(session, (struct deadline){ .time = wake_time });
	return session->fault.kind == FAULT_NONE;
}

bool session_await(struct session *session, const bool *flag)
{
	struct deadline deadline = deadline_in(ANSWER_SECONDS);
	while (!*flag && !deadline_over(deadline) && session_step(session, INFINITY))
		continue;
	return *flag;
}

struct question {
	const char *topic;
	struct fault *fault;
	json_t *answer;
	bool answered;
};

static void on_answer(void *context, struct dtx_message *reply)
{
	struct question *question = context;
	question->answered = true;
	question->answer = reply_value(reply, FAULT_PROTOCOL, question->fault);
	if (question->answer == NULL)
		fault_within(question->fault, question->topic);
}

static json_t *await_answer(struct session *session, struct question *question)
{
	if (!session_await(session, &question->answered) && session->fault.kind == FAULT_NONE) {
		deadline_fault(deadline_in(0), question->fault);
		fault_within(question->fault, question->topic);
	}
	client_forget(session->client, question);
	return question->answer;
}

json_t *session_ask(struct session *session, int32_t channel, const char *selector,
                    json_t *stolen_arguments)
{
	struct question question = { .topic = selector, .fault = &session->fault };
	client_call(session->client, channel, selector, stolen_arguments,
	            (struct handler){ on_answer, &question });
	return await_answer(session, &question);
}

int32_t session_open(struct session *session, const char *service, struct fault *fault)
{
	struct question question = { .topic = service, .fault = fault };
	int32_t channel =
		client_open(session->client, service, (struct handler){ on_answer, &question },
	                    (struct handler){ 0 });
	json_auto_t *answer = await_answer(session, &question);
	return answer ? channel : 0;
}

bool session_read_clock(struct session *session, struct mach_time *clock)
{
	json_auto_t *info = session_ask(session, session->info_channel, "machTimeInfo", NULL);
	*clock = (struct mach_time){ .unix_time = NAN };
	value_u64(json_array_get(info, 3), &clock->continuous_ticks);
	value_real(json_array_get(info, 4), &clock->unix_time);
	if (info && !(value_u64(json_array_get(info, 0), &clock->ticks) &&
	              value_u64(json_array_get(info, 1), &clock->numer) && clock->numer &&
	              value_u64(json_array_get(info, 2), &clock->denom) && clock->denom))
		fault_set(&session->fault, FAULT_PROTOCOL,
		          "the phone's machTimeInfo holds no timebase");
	return session->fault.kind == FAULT_NONE;
}

bool session_connect(struct session *session, const struct options *options,
                     struct capture_writer *writer)
{
	*session = (struct session){ options, writer,
		                     .watch = { options->launch, .until = options->until },
		                     .list.session = session, .end_time = INFINITY };
	struct stream *stream = link_open(&session->link, &options->route, &session->fault);
	if (stream == NULL)
		return false;
	log_step("dtx");
	session->client = client_new(stream);
	session->heard_time = monotonic_seconds();
	session->info_channel = session_open(session, SERVICE_PREFIX "deviceinfo", &session->fault);
	if (session->info_channel == 0)
		return false;
	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		session->sources[id] = (struct source){ id,
			                                source_kinds[id],
			                                options,
			                                writer,
			                                &session->link,
			                                session->client,
			                                &session->watch,
			                                .info_channel = session->info_channel };
	log_passed("Instruments answers");
	log_step("timebase");
	if (!session_read_clock(session, &session->clock))
		return false;
	log_passed("%" PRIu64 "/%" PRIu64 " ns a tick", session->clock.numer, session->clock.denom);
	return true;
}

void session_free(struct session *session)
{
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		source_free(&session->sources[i]);
	client_free(session->client);
	link_close(&session->link);
	watch_free(&session->watch);
	apps_free(session);
	*session = (struct session){ .fault = session->fault };
}

void session_blame(struct session *session, const struct source *source)
{
	session->fault = source->fault;
	fault_within(&session->fault, source_name(source->id));
}

static bool any_source_is(const struct session *session, enum source_state state)
{
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (session->sources[i].state == state)
			return true;
	return false;
}

bool session_settle(struct session *session)
{
	while (any_source_is(session, SOURCE_STARTING) && session_step(session, INFINITY))
		continue;
	return session->fault.kind == FAULT_NONE;
}

void session_stop_sources(struct session *session, unsigned sources)
{
	struct deadline deadline = deadline_firm(STOP_SECONDS);
	read_marks(session);
	if (session->client == NULL || session->broken)
		return;
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (sources & 1u << i)
			source_stop(&session->sources[i]);
	while (any_source_is(session, SOURCE_STOPPING) && !session->broken &&
	       !deadline_over(deadline))
		read_once(session, deadline);
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (session->sources[i].state == SOURCE_STOPPING)
			source_stopped(&session->sources[i], "the phone did not confirm it, so its "
			                                     "last data may be missing");
}

void session_restart_trace(struct session *session)
{
	log_detail("tracing starts again");
	session_stop_sources(session, 1u << SOURCE_KDEBUG);
	if (session->broken)
		return;
	source_start(&session->sources[SOURCE_KDEBUG]);
	session_settle(session);
}
