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
struct recording {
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

static struct recording recording_new(const struct options *options)
{
	return (struct recording){ .passive = !options->launch,
		                   .coordinator.plan = options->plan,
		                   .apps = options_apps(options),
		                   .marks.fd = options->marks_fd,
		                   .end_time = INFINITY };
}

static void recording_free(struct recording *recording)
{
	json_decref(recording->apps);
}

/* Makes the connections that sources own, which `capture` has to name. */
static void recording_connect(struct session *session)
{
	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		if (options_want(session->options, id))
			source_connect(&session->sources[id]);
}

static json_t *clock_record(const struct mach_time *clock)
{
	return json_pack("{ss so so so so so}", "type", record_name(RECORD_CLOCK), "numer",
	                 record_u64(clock->numer), "denom", record_u64(clock->denom), "ticks",
	                 record_u64(clock->ticks), "unixTime",
	                 isnan(clock->unix_time) ? json_null() : json_real(clock->unix_time),
	                 "continuousTicks", mach_time_continuous(clock));
}

/* Ends the session if it lacks what it is for. Otherwise the others go on, and stderr hears. */
static void check_sources(struct recording *recording, struct session *session)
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
		if (source != fatal && failed & ~recording->warned & 1u << i)
			complain(STATUS_DONE, "%s is unavailable: %s",
			         source_name(source->kind->id), source->fault.message);
	}
	recording->warned = failed;
	if (fatal && session->fault.kind == FAULT_NONE)
		source_blame(fatal, &session->fault);
}

static bool find_apps(struct recording *recording, struct session *session)
{
	if (!apps_resolve(session, recording->apps))
		return false;
	recording->coordinator.plan.app_count = session->target.count;
	session->target.previous_pid = recording->passive ? recording->pid : 0;
	return apps_follow(session, coordinator_app(&recording->coordinator));
}

static bool start_sources(struct recording *recording, struct session *session)
{
	if (session->options->app_count && !find_apps(recording, session))
		return false;
	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		if (options_want(session->options, id))
			source_start(&session->sources[id]);
	if (session_settle(session))
		check_sources(recording, session);
	return session->fault.kind == FAULT_NONE;
}

static void record_for(struct recording *recording, struct session *session, double seconds)
{
	/* It is time spent recording, and runs on through a break. */
	recording->end_time = fmin(recording->end_time, monotonic_seconds() + seconds);
	session->end_time = recording->end_time;
}

static void begin_stay(struct recording *recording, struct session *session)
{
	const struct options *options = session->options;
	/* After a break it stays on the next connection. Any other fault has cut the last launch.
	 */
	bool goes_on = session->fault.kind == FAULT_NONE ||
	               (session->broken && session->fault.kind != FAULT_STOPPED);
	if (options->stay == 0 || recording->passive || !goes_on ||
	    !coordinator_finished(&recording->coordinator))
		return;
	if (options->shows_progress)
		complain(STATUS_DONE, "recording for %g s more", options->stay);
	recording->passive = true;
	record_for(recording, session, options->stay);
}

static bool marks_ended(const struct recording *recording, const struct session *session)
{
	return session->options->until_eof && recording->marks.ended;
}

static void launch_and_stay(struct recording *recording, struct session *session)
{
	record_for(recording, session, session->options->duration);
	if (!recording->passive) {
		launcher_run(session, &recording->coordinator);
		if (session->fault.kind == FAULT_NONE)
			check_sources(recording, session);
		begin_stay(recording, session);
	}
	if (recording->passive && session->target.app && session->target.due == 0)
		session->target.due = monotonic_seconds();
	while (recording->passive && !marks_ended(recording, session) && session_step(session)) {
		if (session->sources[SOURCE_KDEBUG].wants_restart)
			session_restart_trace(session);
		check_sources(recording, session);
	}
}

/*
 * Writes all between `capture` and `end`, until the session is over or has no more launches to
 * make. Returns whether the sources had started.
 */
static bool recording_run(struct recording *recording, struct session *session)
{
	writer_write(session->writer, clock_record(&session->clock));
	session->marks = recording->marks.fd < 0 ? NULL : &recording->marks;
	bool started = start_sources(recording, session);
	if (started)
		launch_and_stay(recording, session);
	session_stop_sources(session, session->options->sources);
	if (session->target.announced)
		recording->pid = session->target.app->pid;
	return recording->started = started;
}

/* Whether another connection would have work, if time allows. */
static bool recording_unfinished(const struct recording *recording)
{
	return recording->passive || !coordinator_finished(&recording->coordinator);
}

struct recorder {
	const struct options *options;
	struct capture_writer writer;
	struct recording recording;
	struct connector connector;
};

/* `link` is NULL if no phone was reached. */
static void begin_capture(struct recorder *recorder, const struct link *link)
{
	const struct options *options = recorder->options;
	writer_begin(&recorder->writer,
	             options->launch ? "controlled-launch" : "passive-observation",
	             link ? device_json(&link->device) : NULL, options->labels,
	             options_asked(options), link ? link->fields : NULL);
}

static void record(struct recorder *recorder, struct session *session)
{
	recording_connect(session);
	begin_capture(recorder, &session->link);
	if (recording_run(&recorder->recording, session))
		recorder->connector.pause = recorder->connector.break_time = 0;
	link_explain(&session->link, &session->fault);
}

static bool time_is_up(const struct recorder *recorder)
{
	return monotonic_seconds() >= recorder->recording.end_time;
}

static bool will_reconnect(const struct recorder *recorder, const struct session *session)
{
	enum fault_kind kind = session->fault.kind;
	/* A trace that stays dead after a restart would be tried for ever. */
	bool a_break = session->broken ||
	               (kind == FAULT_TIMEOUT && !recorder->recording.coordinator.restarted);
	return recorder->options->lab.patience > 0 && a_break && kind != FAULT_STOPPED &&
	       recording_unfinished(&recorder->recording) && !time_is_up(recorder);
}

/* True if the last capture is still open; false if the run ended between two. */
static bool record_all(struct recorder *recorder)
{
	struct connector *connector = &recorder->connector;
	struct session *session = &connector->session;
	const struct coordinator *coordinator = &recorder->recording.coordinator;
	const double *end_time = &recorder->recording.end_time;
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
	const struct recording *recording = &recorder->recording;
	if (fault->kind != FAULT_NONE && fault->kind != FAULT_STOPPED) {
		fault_report(fault);
		writer_end(&recorder->writer, "error", false, fault);
		return;
	}
	bool open_ended = !options->launch && isinf(options->duration);
	bool expired = time_is_up(recorder) && !stop_requested() && recording->passive;
	bool done = expired || (fault->kind == FAULT_NONE && (options->launch || open_ended));
	writer_end(&recorder->writer, done ? "done" : "stopped",
	           done || (open_ended && recording->started && stop_requested()), NULL);
}

static struct queue *open_output(const struct lab_options *options)
{
	if (options->archive == NULL)
		return queue_new(STDOUT_FILENO);
	struct archive *archive = archive_open(options->archive, options->to_stdout);
	if (archive == NULL)
		return NULL;
	return queue_new_archive(archive, options->to_stdout ? queue_new(STDOUT_FILENO) : NULL);
}

void recorder_run(const struct options *options)
{
	struct queue *queue = open_output(&options->lab);
	if (queue == NULL)
		return;
	struct recorder recorder = { .options = options,
		                     .writer.queue = queue,
		                     .recording = recording_new(options),
		                     .connector = { .options = options,
		                                    .writer = &recorder.writer } };
	if (!record_all(&recorder)) {
		begin_capture(&recorder, NULL);
		recorder.recording.started = false;
	}
	end_capture(&recorder, &recorder.connector.session.fault);
	session_free(&recorder.connector.session);
	recording_free(&recorder.recording);
	queue_finish(queue);
}
