#include "kdt-tap/recorder.h"

#include <math.h>
#include <unistd.h>

#include "common/base/stop.h"
#include "common/schema/record.h"
#include "kdt-tap/launch/coordinator.h"
#include "kdt-tap/launch/launcher.h"
#include "kdt-tap/reconnect.h"
#include "kdt-tap/session/apps.h"
#include "kdt-tap/session/session.h"

/* What lasts from one connection to the next. */
struct recorder {
	const struct options *options;
	struct capture_writer writer;
	struct connector connector;
	struct coordinator coordinator;
	bool passive; /* it launches nothing, or nothing more: it stays */
	json_t *apps; /* once a name has been looked up its id is here, since a later list may be
	                 late */
	struct mark_input marks;
	double end_time; /* INFINITY until sources have started */
	bool started;    /* the sources of the open capture had started */
	int32_t pid;     /* of the followed app, when the last session ended */
	unsigned warned; /* a bit for each source that stderr has called unavailable */
};

static json_t *clock_record(const struct mach_time *clock)
{
	return json_pack("{ss so so so so so}", "type", record_name(RECORD_CLOCK), "numer",
	                 record_u64(clock->numer), "denom", record_u64(clock->denom), "ticks",
	                 record_u64(clock->ticks), "unixTime",
	                 isnan(clock->unix_time) ? json_null() : json_real(clock->unix_time),
	                 "continuousTicks", mach_time_continuous(clock));
}

/* Ends the session if it lacks what it is for. Otherwise the others go on, and stderr hears. */
static void check_sources(struct recorder *recorder, struct session *session)
{
	const struct options *options = session->options;
	const struct source *fatal = options->launch ? launcher_missing_source(session) : NULL;
	unsigned failed = 0;
	for (unsigned i = 0; i < SOURCE_COUNT; i++)
		failed |= (unsigned)(session->sources[i].state == SOURCE_UNAVAILABLE) << i;
	for (unsigned i = 0; i < SOURCE_COUNT; i++) {
		const struct source *source = &session->sources[i];
		if (fatal == NULL && failed == options->sources && failed & 1u << i)
			fatal = source;
		if (source != fatal && failed & ~recorder->warned & 1u << i)
			complain(STATUS_DONE, "%s is unavailable: %s",
			         source_name(source->kind->id), source->fault.message);
	}
	recorder->warned = failed;
	if (fatal && session->fault.kind == FAULT_NONE)
		source_blame(fatal, &session->fault);
}

static bool find_apps(struct recorder *recorder, struct session *session)
{
	if (!apps_resolve(session, recorder->apps))
		return false;
	recorder->coordinator.plan.app_count = session->target.count;
	session->target.previous_pid = recorder->passive ? recorder->pid : 0;
	return apps_follow(session, coordinator_app(&recorder->coordinator));
}

static bool start_sources(struct recorder *recorder, struct session *session)
{
	if (session->options->app_count && !find_apps(recorder, session))
		return false;
	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		if (options_want(session->options, id))
			source_start(&session->sources[id]);
	if (session_settle(session))
		check_sources(recorder, session);
	return session->fault.kind == FAULT_NONE;
}

static void record_for(struct recorder *recorder, struct session *session, double seconds)
{
	/* It is time spent recording, and runs on through a break. */
	recorder->end_time = fmin(recorder->end_time, monotonic_seconds() + seconds);
	session->end_time = recorder->end_time;
}

static void begin_stay(struct recorder *recorder, struct session *session)
{
	const struct options *options = session->options;
	/* After a break it stays on the next connection. Any other fault has cut the last launch.
	 */
	bool goes_on = session->fault.kind == FAULT_NONE ||
	               (session->broken && session->fault.kind != FAULT_STOPPED);
	if (options->stay == 0 || recorder->passive || !goes_on ||
	    !coordinator_finished(&recorder->coordinator))
		return;
	if (options->shows_progress)
		complain(STATUS_DONE, "recording for %g s more", options->stay);
	recorder->passive = true;
	record_for(recorder, session, options->stay);
}

static void launch_and_stay(struct recorder *recorder, struct session *session)
{
	record_for(recorder, session, session->options->duration);
	if (!recorder->passive) {
		launcher_run(session, &recorder->coordinator);
		if (session->fault.kind == FAULT_NONE)
			check_sources(recorder, session);
		begin_stay(recorder, session);
	}
	if (recorder->passive && session->target.app && session->target.due == 0)
		session->target.due = monotonic_seconds();
	while (recorder->passive && !(session->options->until_eof && recorder->marks.ended) &&
	       session_step(session)) {
		if (session->sources[SOURCE_KDEBUG].wants_restart)
			session_restart_trace(session);
		check_sources(recorder, session);
	}
}

/* `link` is NULL if no phone was reached. */
static void begin_capture(struct recorder *recorder, const struct link *link)
{
	const struct options *options = recorder->options;
	writer_begin(&recorder->writer,
	             options->launch ? "controlled-launch" : "passive-observation",
	             link ? device_json(&link->device) : NULL, options->labels,
	             options_asked(options), link ? link->fields : NULL);
}

/* Writes all but the `end`, until the session is over or has no more launches to make. */
static void record(struct recorder *recorder, struct session *session)
{
	/* The connections that sources own come first, since `capture` names them. */
	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		if (options_want(session->options, id))
			source_connect(&session->sources[id]);
	begin_capture(recorder, &session->link);
	writer_write(session->writer, clock_record(&session->clock));
	session->marks = recorder->marks.fd < 0 ? NULL : &recorder->marks;
	recorder->started = start_sources(recorder, session);
	if (recorder->started) {
		recorder->connector.pause = recorder->connector.break_time = 0;
		launch_and_stay(recorder, session);
	}
	session_stop_sources(session, session->options->sources);
	if (session->target.announced)
		recorder->pid = session->target.app->pid;
	link_explain(&session->link, &session->fault);
}

static bool time_is_up(const struct recorder *recorder)
{
	return monotonic_seconds() >= recorder->end_time;
}

static bool will_reconnect(const struct recorder *recorder, const struct session *session)
{
	enum fault_kind kind = session->fault.kind;
	/* A trace that stays dead after a restart would be tried for ever. */
	bool a_break =
		session->broken || (kind == FAULT_TIMEOUT && !recorder->coordinator.restarted);
	return recorder->options->lab.patience > 0 && a_break && kind != FAULT_STOPPED &&
	       (recorder->passive || !coordinator_finished(&recorder->coordinator)) &&
	       !time_is_up(recorder);
}

/* True if the last capture is still open; false if the run ended between two. */
static bool record_all(struct recorder *recorder)
{
	struct connector *connector = &recorder->connector;
	struct session *session = &connector->session;
	const struct coordinator *coordinator = &recorder->coordinator;
	const double *end_time = &recorder->end_time;
	if (!connect_first(connector))
		return false;
	for (;;) {
		if (launcher_needs_restart(session, coordinator) &&
		    !connect_cold(connector, *end_time))
			return false;
		record(recorder, session);
		if (will_reconnect(recorder, session)) {
			complain(STATUS_DONE, "%s; reconnecting", session->fault.message);
			writer_end(&recorder->writer, "reconnect", false, &session->fault);
			if (!connect_after_break(connector, *end_time))
				return false;
		} else if (session->fault.kind == FAULT_NONE &&
		           launcher_needs_restart(session, coordinator)) {
			writer_end(&recorder->writer, "restart", false, NULL);
		} else {
			return true;
		}
	}
}

/* A duration completes a passive capture, but cuts launches short. With neither, a signal ends it.
 */
static void end_capture(struct recorder *recorder, const struct fault *fault)
{
	const struct options *options = recorder->options;
	if (fault->kind != FAULT_NONE && fault->kind != FAULT_STOPPED) {
		fault_report(fault);
		writer_end(&recorder->writer, "error", false, fault);
		return;
	}
	bool open_ended = !options->launch && isinf(options->duration);
	bool expired = time_is_up(recorder) && !stop_requested() && recorder->passive;
	bool done = expired || (fault->kind == FAULT_NONE && (options->launch || open_ended));
	writer_end(&recorder->writer, done ? "done" : "stopped",
	           done || (open_ended && recorder->started && stop_requested()), NULL);
}

void recorder_run(const struct options *options)
{
	struct recorder recorder = { .options = options,
		                     .connector = { .options = options,
		                                    .writer = &recorder.writer },
		                     .passive = !options->launch,
		                     .coordinator.plan = options->plan,
		                     .marks.fd = options->marks_fd,
		                     .end_time = INFINITY };
	if (!writer_open(&recorder.writer, options->lab.archive, options->lab.to_stdout))
		return;
	recorder.apps = options_apps(options);
	if (!record_all(&recorder)) {
		begin_capture(&recorder, NULL);
		recorder.started = false;
	}
	end_capture(&recorder, &recorder.connector.session.fault);
	session_free(&recorder.connector.session);
	json_decref(recorder.apps);
	writer_close(&recorder.writer);
}
