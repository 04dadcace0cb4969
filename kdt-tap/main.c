/*
 * kdt-tap: carry what the phone sends to stdout, byte for byte, with times. It writes a capture for
 * each connection, through breaks and restarts of the phone.
 */
#include <math.h>
#include <poll.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "common/base/out.h"
#include "common/base/stop.h"
#include "common/ndjson/field.h"
#include "kdt-tap/check/check.h"
#include "kdt-tap/launcher.h"

#define MIN_PAUSE 0.05
#define MAX_PAUSE 2.0
#define LOOK_SECONDS 0.5

enum {
	SIGNER_PAUSE = 60, /* so that a signer that fails is not asked every two seconds */
	RETURN_SECONDS = 300,
	/* For a phone that is back, but not ready: another tool may be about to mount its image. */
	READY_SECONDS = 20,
	UPTIME_SLACK = 300,
};

/* What lasts from one connection to the next. */
struct recorder {
	struct options options; /* after the first connection they name that phone */
	struct device phone;
	struct capture_writer writer;
	struct session session;
	struct coordinator coordinator;
	struct mark_input marks;
	bool passive;      /* it launches nothing, or nothing more: it stays */
	bool started;      /* the sources of the open capture had started */
	double end_time;   /* INFINITY until sources have started */
	double pause;      /* before the next try to connect; 0 is the shortest */
	double break_time; /* when the break began; 0 once a session has worked */
	int32_t pid;       /* of the followed app, when the last session ended */
	unsigned warned;   /* a bit for each source that stderr has called unavailable */
};

static bool time_is_up(const struct recorder *self)
{
	return monotonic_seconds() >= self->end_time;
}

/* Between captures. Each of these gives a new session, or false with the session's fault. */

/* Nothing is written meanwhile, so only poll(2) can tell that the reader has gone. */
static bool is_stopped(const struct recorder *self)
{
	struct pollfd out = { .fd = STDOUT_FILENO };
	return stop_requested() || writer_blocked(&self->writer) ||
	       (self->options.to_stdout && poll(&out, 1, 0) > 0 &&
	        out.revents & (POLLERR | POLLHUP));
}

static bool stop(struct recorder *self)
{
	return fault_set(&self->session.fault, FAULT_STOPPED, "stopped");
}

/* Ends the session, and waits. False if the run is stopped. */
static bool rest(struct recorder *self, double seconds, double limit)
{
	session_free(&self->session);
	struct deadline deadline = deadline_by(deadline_in(seconds), limit);
	while (!deadline_over(deadline) && !is_stopped(self))
		deadline_wait(deadline_by(deadline_in(LOOK_SECONDS), deadline.time), -1, 0);
	return !is_stopped(self) || stop(self);
}

/* Whether the phone is there, and someone has to act. */
static bool needs_help(enum fault_kind kind)
{
	return kind == FAULT_LOCKED || kind == FAULT_NO_IMAGE || kind == FAULT_DEVELOPER_MODE ||
	       kind == FAULT_NOT_PAIRED || kind == FAULT_SIGNING || kind == FAULT_WRONG_PHONE;
}

/* The phone may be restarting, locked or without its image for a while, so faults are retried. */
static bool connect_by(struct recorder *self, double limit, bool patient)
{
	const struct fault *fault = &self->session.fault;
	limit = fmin(limit, self->end_time);
	for (enum fault_kind told = FAULT_NONE;;) {
		self->pause = fmin(fmax(2 * self->pause, MIN_PAUSE), MAX_PAUSE);
		if (!rest(self, fault->kind == FAULT_SIGNING ? SIGNER_PAUSE : self->pause, limit))
			return false;
		if (session_connect(&self->session, &self->options, &self->writer))
			return true;
		log_detail("not back yet: %s", fault->message);
		if (is_stopped(self))
			return stop(self);
		if (needs_help(fault->kind) && !patient)
			limit = fmin(limit, monotonic_seconds() + READY_SECONDS);
		if (monotonic_seconds() >= limit || fault->kind == FAULT_WRONG_IMAGE ||
		    (fault->kind == FAULT_SIGNING && !patient))
			return false;
		if (needs_help(fault->kind) && patient && fault->kind != told) {
			complain(STATUS_DONE, "%s; still waiting", fault->message);
			told = fault->kind;
		}
	}
}

static bool connect_after_break(struct recorder *self)
{
	struct fault *fault = &self->session.fault;
	if (self->break_time == 0)
		self->break_time = monotonic_seconds();
	double limit = self->break_time + self->options.patience;
	if (monotonic_seconds() < limit && connect_by(self, limit, true))
		return true;
	if (monotonic_seconds() >= limit)
		fault_set(fault, fault->kind, "the break has lasted over %g s: %s",
		          self->options.patience, fault->message);
	return false;
}

static bool connect_when_back(struct recorder *self)
{
	bool patient = isinf(self->options.patience);
	return connect_by(self, patient ? INFINITY : monotonic_seconds() + RETURN_SECONDS, patient);
}

static bool await_boot(struct recorder *self, double asked_time)
{
	struct session *session = &self->session;
	const struct mach_time *clock = &session->clock;
	self->pause = 0;
	if (!connect_when_back(self))
		return fault_within(&session->fault, "after the restart");
	/* A break in the Wi-Fi looks like a restart, but keeps the image and the clock. */
	double uptime = (double)clock->ticks * (double)clock->numer / (double)clock->denom / 1e9;
	return session->link.mounted || uptime < monotonic_seconds() - asked_time + UPTIME_SLACK ||
	       fault_set(&session->fault, FAULT_PROTOCOL,
	                 "the phone left and came back, but has been up for %.0f s, so it did not "
	                 "restart and no launch would be cold; try again by USB",
	                 uptime);
}

/* The image is mounted first, since that is work to settle from too. The clock is read afresh. */
static bool settle(struct recorder *self)
{
	double seconds = self->options.settle;
	if (seconds == 0)
		return true;
	if (self->options.shows_progress)
		complain(STATUS_DONE, "the phone is back; letting it settle for %g s", seconds);
	/* If the image has gone again, the phone has restarted by itself meanwhile. */
	do {
		if (!rest(self, seconds, self->end_time) || time_is_up(self))
			return stop(self);
		if (!connect_when_back(self))
			return false;
	} while (self->session.link.mounted);
	return true;
}

static bool connect_cold(struct recorder *self)
{
	struct session *session = &self->session;
	double asked_time = monotonic_seconds();
	if (is_stopped(self) || time_is_up(self))
		return stop(self);
	if (self->options.shows_progress)
		complain(STATUS_DONE, "restarting the phone");
	session->cold = restart_phone(&session->link, &session->fault) &&
	                await_boot(self, asked_time) && settle(self);
	return session->cold;
}

/* Within a capture */

/* Ends the session if it lacks what it is for. Otherwise the others go on, and stderr hears. */
static void check_sources(struct recorder *self, struct session *session)
{
	const struct source *fatal = self->options.launch ? launcher_missing_source(session) : NULL;
	unsigned failed = 0;
	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		failed |= (unsigned)(session->sources[id].state == SOURCE_UNAVAILABLE) << id;
	for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
		const struct source *source = &session->sources[id];
		if (fatal == NULL && failed == self->options.sources && failed & 1u << id)
			fatal = source;
		if (source != fatal && failed & ~self->warned & 1u << id)
			complain(STATUS_DONE, "%s is unavailable: %s", source_name(id),
			         source->fault.message);
	}
	self->warned = failed;
	if (fatal && session->fault.kind == FAULT_NONE)
		session_blame(session, fatal);
}

static bool start_sources(struct recorder *self, struct session *session)
{
	if (json_array_size(self->options.apps)) {
		if (!apps_resolve(session))
			return false;
		self->coordinator.plan.app_count = session->app_count;
		session->target.previous_pid = self->passive ? self->pid : 0;
		if (!apps_follow(session, coordinator_app(&self->coordinator)))
			return false;
	}
	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		if (options_want(&self->options, id))
			source_start(&session->sources[id]);
	if (session_settle(session))
		check_sources(self, session);
	return session->fault.kind == FAULT_NONE;
}

/* It is time spent recording, and runs on through a break. */
static void record_for(struct recorder *self, double seconds)
{
	self->end_time = fmin(self->end_time, monotonic_seconds() + seconds);
	self->session.end_time = self->end_time;
}

static void launch(struct recorder *self, struct session *session)
{
	launcher_run(session, &self->coordinator);
	if (session->fault.kind == FAULT_NONE)
		check_sources(self, session);
	/* After a break it stays on the next connection. Any other fault cut the last launch. */
	bool goes_on = session->fault.kind == FAULT_NONE ||
	               (session->broken && session->fault.kind != FAULT_STOPPED);
	if (self->options.stay == 0 || !goes_on || !coordinator_finished(&self->coordinator))
		return;
	if (self->options.shows_progress)
		complain(STATUS_DONE, "recording for %g s more", self->options.stay);
	self->passive = true;
	record_for(self, self->options.stay);
}

static void observe(struct recorder *self, struct session *session)
{
	if (session->app && session->target.due == 0)
		session->target.due = monotonic_seconds();
	while (!(self->options.until_eof && self->marks.ended) && session_step(session, INFINITY)) {
		if (session->sources[SOURCE_KDEBUG].wants_restart)
			session_restart_trace(session);
		check_sources(self, session);
	}
}

/* Writes all but the `end`, until the session is over or has no more launches to make. */
static void record(struct recorder *self, struct session *session)
{
	const struct mach_time *clock = &session->clock;
	/* The connections of relays come first, since `capture` names them. */
	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		if (options_want(&self->options, id))
			source_connect(&session->sources[id]);
	writer_begin(&self->writer, &self->options, &session->link);
	writer_write(
		&self->writer, RECORD_CLOCK,
		json_pack("{so so so so? so?}", "numer", record_u64(clock->numer), "denom",
	                  record_u64(clock->denom), "ticks", record_u64(clock->ticks), "unixTime",
	                  isnan(clock->unix_time) ? NULL : json_real(clock->unix_time),
	                  "continuousTicks",
	                  clock->continuous_ticks ? record_u64(clock->continuous_ticks) : NULL));
	session->marks = self->marks.fd < 0 ? NULL : &self->marks;
	self->started = start_sources(self, session);
	if (self->started) {
		self->pause = self->break_time = 0;
		record_for(self, self->options.duration);
		if (!self->passive)
			launch(self, session);
		if (self->passive)
			observe(self, session);
	}
	session_stop_sources(session, self->options.sources);
	if (session->target.announced)
		self->pid = session->app->pid;
	link_explain(&session->link, &session->fault);
}

static bool will_reconnect(const struct recorder *self, const struct session *session)
{
	enum fault_kind kind = session->fault.kind;
	/* A trace that stays dead after a restart would be tried for ever. */
	bool a_break = session->broken || (kind == FAULT_TIMEOUT && !self->coordinator.restarted);
	return self->options.patience > 0 && a_break && kind != FAULT_STOPPED &&
	       (self->passive || !coordinator_finished(&self->coordinator)) && !time_is_up(self);
}

/* Returns within the last capture, or between two. */
static void record_all(struct recorder *self, struct session *session)
{
	if (!session_connect(session, &self->options, &self->writer))
		return;
	self->phone = session->link.device;
	if (self->phone.udid[0])
		self->options.route.udid = self->phone.udid;
	while (!launcher_needs_restart(session, &self->coordinator) || connect_cold(self)) {
		record(self, session);
		if (will_reconnect(self, session)) {
			complain(STATUS_DONE, "%s; reconnecting", session->fault.message);
			writer_end(&self->writer, "reconnect", false, &session->fault);
			if (!connect_after_break(self))
				return;
		} else if (!session->fault.kind &&
		           launcher_needs_restart(session, &self->coordinator)) {
			writer_end(&self->writer, "restart", false, NULL);
		} else {
			return;
		}
	}
}

/* A duration completes a passive capture, but cuts launches short. A signal ends any other. */
static void end_capture(struct recorder *self, const struct fault *fault)
{
	const struct options *options = &self->options;
	if (!self->writer.open) {
		writer_begin(&self->writer, options, NULL);
		self->started = false;
	}
	if (fault->kind != FAULT_NONE && fault->kind != FAULT_STOPPED) {
		fault_report(fault);
		writer_end(&self->writer, "error", false, fault);
		return;
	}
	bool open_ended = !options->launch && isinf(options->duration);
	bool expired = time_is_up(self) && !stop_requested() && self->passive;
	bool done = expired || (fault->kind == FAULT_NONE && (options->launch || open_ended));
	writer_end(&self->writer, done ? "done" : "stopped",
	           done || (open_ended && self->started && stop_requested()), NULL);
}

static void capture(const struct options *options)
{
	struct recorder self = { .options = *options,
		                 .coordinator.plan = options->plan,
		                 .marks.fd = options->marks_fd,
		                 .passive = !options->launch,
		                 .end_time = INFINITY };
	if (!writer_open(&self.writer, options))
		return;
	record_all(&self, &self.session);
	end_capture(&self, &self.session.fault);
	session_free(&self.session);
	writer_close(&self.writer);
}

static void list_apps(const struct options *options)
{
	struct capture_writer discard = { 0 };
	struct session session;
	json_t *apps = NULL, *app;
	size_t i;
	if (session_connect(&session, options, &discard))
		apps = apps_list(&session);
	fault_report(&session.fault);
	session_free(&session);
	json_array_foreach(apps, i, app)
		record_emit(json_pack("{ss so so so so so so}", "type", record_name(RECORD_APP),
		                      "app", field_ref(app, "CFBundleIdentifier"), "name",
		                      field_ref(app, "DisplayName"), "version",
		                      field_ref(app, "Version"), "kind", field_ref(app, "Type"),
		                      "process", field_ref(app, "ExecutableName"), "path",
		                      field_ref(app, "BundlePath")));
	json_decref(apps);
}

int main(int argc, char *argv[])
{
	const struct options *options = options_parse(argc, argv);
#ifdef __GLIBC__
	/*
	 * glibc raises this threshold as large blocks are freed. Messages would then grow by being
	 * copied, and their memory would stay with the process.
	 */
	mallopt(M_MMAP_THRESHOLD, 256 * 1024);
	mallopt(M_ARENA_MAX, 1);
#endif
	stop_watch();
	log_start(options->verbose, NULL);
	if (options->task == TASK_LIST)
		phones_list(&options->route);
	else if (options->task == TASK_APPS)
		list_apps(options);
	else if (options->task == TASK_CHECK)
		check_run(options);
	else
		capture(options);
	return out_finish();
}
