#include "kdt-tap/launch/launcher.h"

#include <math.h>
#include <string.h>

#include "common/schema/record.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/link/dtx.h"
#include "kdt-tap/session/apps.h"

static const struct refusal {
	const char *signs[4]; /* any of them in the phone's words */
	enum fault_kind kind;
	bool transient;
	const char *advice; /* NULL for the general one */
} refusals[] = {
	{ { "get-task-allow", "Permission to debug" },
	  FAULT_NOT_DEBUGGABLE,
	  false,
	  "--suspended needs an app signed with get-task-allow, which store apps are not; leave "
	  "that option out" },
	{ { "currently locked", " Locked (" },
	  FAULT_LOCKED,
	  false,
	  "the phone is locked; unlock it, and set Auto-Lock to Never" },
	{ { "Device busy", " Busy (" },
	  FAULT_LAUNCH_REFUSED,
	  true,
	  "the phone stays too busy to launch the app; give a longer --cooldown, or restart it" },
	{ { "is already running as process", "found the existing PID",
	    "Failed to terminate existing instance" },
	  FAULT_LAUNCH_REFUSED,
	  true,
	  "the app's old process does not go; close it on the phone, and detach any debugger" },
	{ { " NotFound (", "returned nil for", "not installed" },
	  FAULT_LAUNCH_REFUSED,
	  false,
	  NULL },
	/* Code 2 has many other wordings, and most of their causes pass. */
	{ { "(com.apple.dt.deviceprocesscontrolservice 2)" }, FAULT_LAUNCH_REFUSED, true, NULL },
};

static const struct refusal *find_refusal(const char *words)
{
	for (size_t i = 0; i < COUNT_OF(refusals); i++)
		for (const char *const *sign = refusals[i].signs; *sign; sign++)
			if (strstr(words, *sign))
				return &refusals[i];
	return NULL;
}

/*
 * Takes a fault that has only the phone's words, and gives it its kind and the next step. `hint`
 * names the nearest bundle ids, or is NULL. Returns whether another try may succeed.
 */
static bool refusal_explain(struct fault *fault, const char *hint)
{
	const char *words = fault->message;
	const struct refusal *known = find_refusal(words);
	if (known && known->advice)
		fault_set(fault, known->kind, "%s. The phone says: %s", known->advice, words);
	else
		fault_set(fault, FAULT_LAUNCH_REFUSED,
		          "the launch was refused; %s%scheck the bundle id with `kdt-tap --apps`, "
		          "and that "
		          "the app opens by hand. The phone says: %s",
		          hint ? hint : "", hint ? "; " : "", words);
	return known && known->transient;
}

#define GONE_POLL_SECONDS 0.05
/* Seldom, since a question disturbs the launch. Most are over before the first. */
#define ALIVE_POLL_SECONDS 1.0
/* For the last records of a process that has gone: a little over one delivery. */
#define DRAIN_SECONDS 0.6

enum {
	LAUNCH_SECONDS = 20 /* a busy phone tries several times before it answers */
};

struct launcher {
	struct session *session;
	struct coordinator *coordinator;
	bool window_open, answered, retried, first_frame;
	int32_t pid;
	uint64_t records_seen;
	double alive_time; /* when the process was last known to be there */
};

static bool control(struct session *session, const char *selector, int32_t pid)
{
	json_decref(session_ask(session, session->target.control_channel, selector,
	                        json_pack("[i]", pid), &session->fault));
	return session->fault.kind == FAULT_NONE;
}

static void pause_for(struct session *session, double seconds)
{
	struct deadline deadline = deadline_in(seconds);
	do
		session_wake(session, deadline.time);
	while (session_step(session) && !deadline_over(deadline));
}

static void end_app(struct session *session)
{
	double give_up_time = monotonic_seconds() + ANSWER_SECONDS;
	for (int32_t pid, killed = 0; apps_find_pid(session, session->target.app, &pid);) {
		target_note(&session->target, pid);
		if (pid == 0)
			return;
		if (monotonic_seconds() > give_up_time) {
			fault_set(&session->fault, FAULT_LAUNCH_REFUSED,
			          "%s (pid %d) does not end; close it on the phone, and detach any "
			          "debugger",
			          session->target.app->id, (int)pid);
			return;
		}
		if (pid == killed) {
			pause_for(session, GONE_POLL_SECONDS);
		} else {
			target_note_kill(&session->target);
			control(session, "killPid:", killed = pid);
		}
	}
}

/* One may be open from an earlier run, or from before a break. */
static void end_other_apps(struct session *session, unsigned index)
{
	int32_t pid;
	for (unsigned i = 0; i < session->target.count; i++)
		if (i != index && apps_find_pid(session, &session->target.apps[i], &pid) && pid) {
			end_app(session);
			target_select(&session->target, i);
			end_app(session);
		}
}

/* The app that had the turn before is ended too, so that each launch meets the same phone. */
static void end_apps(struct launcher *launcher)
{
	struct session *session = launcher->session;
	unsigned index = coordinator_app(launcher->coordinator);
	if (!launcher->answered)
		end_other_apps(session, index);
	if (session->target.app != &session->target.apps[index]) {
		end_app(session);
		target_select(&session->target, index);
	}
	end_app(session);
}

static void on_launched(void *context, struct dtx_message *reply)
{
	struct launcher *launcher = context;
	struct session *session = launcher->session;
	struct fault fault = { 0 };
	json_t *value = reply_value(reply, FAULT_LAUNCH_REFUSED, &fault);
	launcher->answered = true;
	launcher->alive_time = monotonic_seconds();
	launcher->pid = reply_pid(value);
	if (launcher->pid)
		target_note(&session->target, launcher->pid);
	else if (value)
		fault_set(&fault, FAULT_PROTOCOL, "the reply to the launch holds no pid");
	else if (fault.kind == FAULT_LAUNCH_REFUSED)
		launcher->retried = refusal_explain(&fault, session->target.app->hint.data) &&
		                    coordinator_retry(launcher->coordinator);
	json_decref(value);
	if (launcher->retried)
		log_detail("trying again: %s", fault.message);
	else if (session->fault.kind == FAULT_NONE)
		session->fault = fault;
}

static void open_window(struct launcher *launcher, const struct mach_time *clock)
{
	struct session *session = launcher->session;
	unsigned run = coordinator_run(launcher->coordinator);
	*launcher = (struct launcher){ session, launcher->coordinator, .window_open = true };
	watch_open(session->watch, clock->ticks);
	writer_write(session->writer,
	             json_pack("{ss ss sI so sb so so so* ss*}", "type", record_name(RECORD_WINDOW),
	                       "state", "open", "run", (json_int_t)run, "app",
	                       record_text(session->target.app->id), "warmup", run == 0, "ticks",
	                       record_u64(clock->ticks), "continuousTicks",
	                       mach_time_continuous(clock), "cold",
	                       session->cold ? json_true() : NULL, "until",
	                       session->options->until));
}

static void launch(struct launcher *launcher)
{
	struct session *session = launcher->session;
	const struct options *options = session->options;
	struct mach_time clock;
	if (!session_read_clock(session, &clock))
		return;
	open_window(launcher, &clock);
	client_call(session->client, session->target.control_channel,
	            "launchSuspendedProcessWithDevicePath:bundleIdentifier:environment:arguments:"
	            "options:",
	            json_pack("[s s {} [] {sb sb}]", "", session->target.app->id,
	                      "StartSuspendedKey", options->suspended, "KillExisting", true),
	            (struct handler){ on_launched, launcher });
	double give_up_time = monotonic_seconds() + LAUNCH_SECONDS;
	while (session_step(session) && !launcher->answered)
		if (monotonic_seconds() > give_up_time)
			fault_set(
				&session->fault, FAULT_TIMEOUT,
				"the launch got no answer in %d s; unlock the phone, or restart it",
				LAUNCH_SECONDS);
	if (options->suspended && launcher->pid)
		control(session, "resumePid:", launcher->pid);
}

static void show_progress(const struct launcher *launcher, const char *reason)
{
	const struct coordinator *coordinator = launcher->coordinator;
	const struct plan *plan = &coordinator->plan;
	unsigned run = coordinator_run(coordinator);
	bool several = plan->app_count > 1;
	complain(STATUS_DONE, "%s %u of %u%s%s: %s", run ? "run" : "warm-up",
	         run ? run : coordinator_round(coordinator) + 1, run ? plan->runs : plan->warmups,
	         several ? ", " : "", several ? launcher->session->target.app->id : "", reason);
}

static void write_close(struct launcher *launcher, const char *reason)
{
	struct session *session = launcher->session;
	writer_write(session->writer,
	             json_pack("{ss ss sI so? ss so}", "type", record_name(RECORD_WINDOW), "state",
	                       "close", "run", (json_int_t)coordinator_run(launcher->coordinator),
	                       "pid", launcher->pid ? json_integer(launcher->pid) : NULL, "reason",
	                       reason, "decodedRecordCount",
	                       record_u64(watch_counts(session->watch).records)));
	if (session->options->shows_progress)
		show_progress(launcher, reason);
	launcher->window_open = false;
}

static void close_window(struct launcher *launcher, const char *reason)
{
	write_close(launcher, reason);
	launcher->session->cold = false;
	coordinator_close(launcher->coordinator);
}

static struct launch_status observe(struct launcher *launcher)
{
	struct watch *watch = launcher->session->watch;
	uint64_t records = watch_counts(watch).records;
	if (launcher->window_open && records != launcher->records_seen)
		launcher->first_frame = watch_first_frame(watch, launcher->pid);
	launcher->records_seen = records;
	return (struct launch_status){ monotonic_seconds(), watch_counts(watch).switches,
		                       launcher->first_frame &&
		                               watch_until_reached(watch, launcher->pid) };
}

/* Asks the phone. If the process has gone, the window closes. False then, and after a fault. */
static bool check_alive(struct launcher *launcher)
{
	struct session *session = launcher->session;
	int32_t pid;
	if (!apps_find_pid(session, session->target.app, &pid))
		return false;
	launcher->alive_time = monotonic_seconds();
	if (pid == launcher->pid)
		return true;
	if (!launcher->first_frame)
		pause_for(session, DRAIN_SECONDS);
	close_window(launcher, launcher->coordinator->reason = "exited");
	target_note(&session->target, pid);
	return false;
}

static void close_if_alive(struct launcher *launcher)
{
	const struct coordinator *coordinator = launcher->coordinator;
	bool complete = strcmp(coordinator->reason, "complete") == 0;
	double end = monotonic_seconds() + (complete ? coordinator->plan.linger : 0), left;
	do {
		left = end - monotonic_seconds();
		if (left > 0)
			pause_for(launcher->session, fmin(left, ALIVE_POLL_SECONDS));
		if (!check_alive(launcher))
			return;
	} while (left > ALIVE_POLL_SECONDS);
	close_window(launcher, coordinator->reason);
}

/* Returns false when there is nothing more to do. */
static bool execute(struct launcher *launcher, enum action action)
{
	struct session *session = launcher->session;
	switch (action) {
	case ACTION_WAIT:
		session_wake(session, launcher->coordinator->wake_time);
		if (session_step(session) && launcher->window_open &&
		    monotonic_seconds() - launcher->alive_time >= ALIVE_POLL_SECONDS)
			check_alive(launcher);
		break;
	case ACTION_END_APP:
		end_apps(launcher);
		break;
	case ACTION_RESTART_TRACE:
		session_restart_trace(session);
		break;
	case ACTION_LAUNCH:
		launch(launcher);
		if (launcher->retried)
			write_close(launcher, "retried");
		break;
	case ACTION_CLOSE:
		close_if_alive(launcher);
		break;
	case ACTION_GIVE_UP:
		return fault_set(&session->fault, FAULT_TIMEOUT,
		                 "no trace data arrives, even after tracing was started again; try "
		                 "--preset heavy, or restart the phone");
	case ACTION_FINISH:
		return false;
	}
	return true;
}

const struct source *launcher_missing_source(const struct session *session)
{
	const struct options *options = session->options;
	const struct source *trace = &session->sources[SOURCE_KDEBUG],
			    *log = &session->sources[SOURCE_LOG];
	bool needs_log = options->until && !options->trace.signposts && options->marks_fd < 0;
	if (trace->state == SOURCE_UNAVAILABLE)
		return trace;
	return needs_log && log->state == SOURCE_UNAVAILABLE ? log : NULL;
}

bool launcher_needs_restart(const struct session *session, const struct coordinator *coordinator)
{
	return session->options->lab.cold && !session->cold && coordinator_next_is_run(coordinator);
}

int32_t launcher_run(struct session *session, struct coordinator *coordinator)
{
	struct launcher launcher = { .session = session, .coordinator = coordinator };
	coordinator_resume(coordinator);
	while (session->fault.kind == FAULT_NONE && !launcher_needs_restart(session, coordinator)) {
		const struct source *missing = launcher_missing_source(session);
		if (missing)
			source_blame(missing, &session->fault);
		else if (!execute(&launcher, coordinator_next(coordinator, observe(&launcher))))
			break;
	}
	if (launcher.window_open) {
		/* What the phone still holds of this launch belongs inside its window. */
		session_stop_sources(session, session->options->sources);
		close_window(&launcher, session->fault.kind == FAULT_STOPPED ? "stopped" : "error");
	}
	client_forget(session->client, &launcher);
	return launcher.pid;
}
