#include "kdt-tap/launcher.h"

#include <math.h>
#include <string.h>

#include "kdt-tap/base/log.h"

#define GONE_POLL_SECONDS 0.05
/* Seldom, since a question disturbs the launch. Most are over before the first. */
#define ALIVE_POLL_SECONDS 1.0
/* For the last records of a process that has gone: a little over one delivery. */
#define DRAIN_SECONDS 0.6
/* A busy phone tries several times before it answers. */
#define LAUNCH_SECONDS 20

struct launcher {
	struct session *session;
	struct coordinator *coordinator;
	/* Of the last launch. */
	bool window_open, answered, retried, first_frame;
	int32_t pid;
	uint64_t records_seen;
	double alive_time; /* when the process was last known to be there */
};

static const struct refusal {
	const char *signs[4]; /* any of them in the phone's words */
	enum fault_kind kind;
	bool transient;
	const char *advice; /* NULL for the general one */
} refusals[] = {
	{ { "get-task-allow", "Permission to debug" },
	  FAULT_NOT_DEBUGGABLE,
	  .advice =
	          "--suspended needs an app signed with get-task-allow, which store apps are not; "
	          "leave that option out" },
	{ { "currently locked", " Locked (" },
	  FAULT_LOCKED,
	  .advice = "the phone is locked; unlock it, and set Auto-Lock to Never" },
	{ { "Device busy", " Busy (" },
	  FAULT_LAUNCH_REFUSED,
	  .transient = true,
	  "the phone stays too busy to launch the app; give a longer --cooldown, or restart it" },
	{ { "is already running as process", "found the existing PID",
	    "Failed to terminate existing instance" },
	  FAULT_LAUNCH_REFUSED,
	  .transient = true,
	  "the app's old process does not go; close it on the phone, and detach any debugger" },
	{ { " NotFound (", "returned nil for", "not installed" }, .transient = false },
	/* Code 2 has many other wordings, and most of their causes pass. */
	{ { "(com.apple.dt.deviceprocesscontrolservice 2)" }, .transient = true },
	{ { "" }, .transient = false },
};

/* The last row matches all words. */
static const struct refusal *find_refusal(const char *words)
{
	for (const struct refusal *row = refusals;; row++)
		for (const char *const *sign = row->signs; *sign; sign++)
			if (strstr(words, *sign))
				return row;
}

/*
 * Takes a fault that has only the phone's words, and gives it its kind and the next step. `hint`
 * names the nearest bundle ids, or is NULL. Returns whether another try may succeed.
 */
static bool explain_refusal(struct fault *fault, const char *hint)
{
	const struct refusal *row = find_refusal(fault->message);
	if (row->advice)
		fault_set(fault, row->kind, "%s. The phone says: %s", row->advice, fault->message);
	else
		fault_set(fault, FAULT_LAUNCH_REFUSED,
		          "the launch was refused; %s%scheck the bundle id with `kdt-tap --apps`, "
		          "and that the app opens by hand. The phone says: %s",
		          hint ? hint : "", hint ? "; " : "", fault->message);
	return row->transient;
}

static void control(struct session *session, const char *selector, int32_t pid)
{
	json_decref(
		session_ask(session, session->control_channel, selector, json_pack("[i]", pid)));
}

static void pause_for(struct session *session, double seconds)
{
	struct deadline deadline = deadline_in(seconds);
	while (session_step(session, deadline.time) && !deadline_over(deadline))
		continue;
}

static void end_app(struct session *session)
{
	double give_up_time = monotonic_seconds() + ANSWER_SECONDS;
	for (int32_t pid, killed = 0; apps_find_pid(session, session->app, &pid); killed = pid) {
		target_note(session, pid);
		if (pid == 0)
			return;
		if (monotonic_seconds() > give_up_time) {
			fault_set(&session->fault, FAULT_LAUNCH_REFUSED,
			          "%s (pid %d) does not end; close it on the phone, and detach any "
			          "debugger",
			          session->app->id, (int)pid);
			return;
		}
		if (pid == killed) {
			pause_for(session, GONE_POLL_SECONDS);
		} else {
			target_write(session, true);
			control(session, "killPid:", pid);
		}
	}
}

/* The app that was followed is ended too, so that each launch meets the same phone. */
static void select_and_end(struct session *session, unsigned index)
{
	end_app(session);
	target_select(session, index);
	end_app(session);
}

static void end_apps(struct launcher *launcher)
{
	struct session *session = launcher->session;
	unsigned index = coordinator_app(launcher->coordinator);
	int32_t pid;
	/* At first, any app may be open from an earlier run, or from before a break. */
	for (unsigned i = 0; i < session->app_count && !launcher->answered; i++)
		if (i != index && apps_find_pid(session, &session->apps[i], &pid) && pid)
			select_and_end(session, i);
	if (session->app == &session->apps[index])
		end_app(session);
	else
		select_and_end(session, index);
}

static void write_close(struct launcher *launcher, const char *reason)
{
	struct session *session = launcher->session;
	const struct plan *plan = &launcher->coordinator->plan;
	unsigned run = coordinator_run(launcher->coordinator);
	unsigned warmup = launcher->coordinator->closed / plan->app_count + 1;
	bool several = plan->app_count > 1;
	writer_write(session->writer, RECORD_WINDOW,
	             json_pack("{ss sI so? ss so}", "state", "close", "run", (json_int_t)run, "pid",
	                       launcher->pid ? json_integer(launcher->pid) : NULL, "reason", reason,
	                       "decodedRecordCount", record_u64(session->watch.records)));
	if (session->options->shows_progress)
		complain(STATUS_DONE, "%s %u of %u%s%s: %s", run ? "run" : "warm-up",
		         run ? run : warmup, run ? plan->runs : plan->warmups, several ? ", " : "",
		         several ? session->app->id : "", reason);
	launcher->window_open = false;
}

static void close_window(struct launcher *launcher, const char *reason)
{
	write_close(launcher, reason);
	launcher->session->cold = false;
	coordinator_close(launcher->coordinator);
}

static void on_launched(void *context, struct dtx_message *reply)
{
	struct launcher *launcher = context;
	struct session *session = launcher->session;
	struct fault fault = { 0 };
	json_auto_t *value = reply_value(reply, FAULT_LAUNCH_REFUSED, &fault);
	launcher->answered = true;
	launcher->alive_time = monotonic_seconds();
	launcher->pid = reply_pid(value);
	if (launcher->pid)
		target_note(session, launcher->pid);
	else if (value)
		fault_set(&fault, FAULT_PROTOCOL, "the reply to the launch holds no pid");
	else if (fault.kind == FAULT_LAUNCH_REFUSED)
		launcher->retried = explain_refusal(&fault, session->app->hint) &&
		                    coordinator_retry(launcher->coordinator);
	if (launcher->retried)
		log_detail("trying again: %s", fault.message);
	else if (session->fault.kind == FAULT_NONE)
		session->fault = fault;
}

static void launch(struct launcher *launcher)
{
	struct session *session = launcher->session;
	const struct options *options = session->options;
	unsigned run = coordinator_run(launcher->coordinator);
	struct mach_time clock;
	if (!session_read_clock(session, &clock))
		return;
	*launcher = (struct launcher){ session, launcher->coordinator, .window_open = true };
	watch_open(&session->watch, clock.ticks);
	writer_write(session->writer, RECORD_WINDOW,
	             json_pack("{ss sI so sb so so? so* ss*}", "state", "open", "run",
	                       (json_int_t)run, "app", record_text(session->app->id), "warmup",
	                       run == 0, "ticks", record_u64(clock.ticks), "continuousTicks",
	                       clock.continuous_ticks ? record_u64(clock.continuous_ticks) : NULL,
	                       "cold", session->cold ? json_true() : NULL, "until",
	                       options->until));
	client_call(session->client, session->control_channel,
	            "launchSuspendedProcessWithDevicePath:bundleIdentifier:environment:arguments:"
	            "options:",
	            json_pack("[s s {} [] {sb sb}]", "", session->app->id, "StartSuspendedKey",
	                      options->suspended, "KillExisting", true),
	            (struct handler){ on_launched, launcher });
	double give_up_time = monotonic_seconds() + LAUNCH_SECONDS;
	while (session_step(session, INFINITY) && !launcher->answered)
		if (monotonic_seconds() > give_up_time)
			fault_set(
				&session->fault, FAULT_TIMEOUT,
				"the launch got no answer in %d s; unlock the phone, or restart it",
				LAUNCH_SECONDS);
	if (options->suspended && launcher->pid)
		control(session, "resumePid:", launcher->pid);
	if (launcher->retried)
		write_close(launcher, "retried");
}

/* Asks the phone. If the process has gone, the window closes. False then, and after a fault. */
static bool check_alive(struct launcher *launcher)
{
	struct session *session = launcher->session;
	int32_t pid;
	if (!apps_find_pid(session, session->app, &pid))
		return false;
	launcher->alive_time = monotonic_seconds();
	if (pid == launcher->pid)
		return true;
	if (!launcher->first_frame)
		pause_for(session, DRAIN_SECONDS);
	launcher->coordinator->reason = "exited";
	close_window(launcher, "exited");
	target_note(session, pid);
	return false;
}

static void close_if_alive(struct launcher *launcher)
{
	const struct coordinator *coordinator = launcher->coordinator;
	double end = monotonic_seconds() + (coordinator->complete ? coordinator->plan.linger : 0),
	       left;
	do {
		left = end - monotonic_seconds();
		if (left > 0)
			pause_for(launcher->session, fmin(left, ALIVE_POLL_SECONDS));
		if (!check_alive(launcher))
			return;
	} while (left > ALIVE_POLL_SECONDS);
	close_window(launcher, coordinator->reason);
}

const struct source *launcher_missing_source(const struct session *session)
{
	const struct options *options = session->options;
	const struct source *trace = &session->sources[SOURCE_KDEBUG];
	const struct source *log = &session->sources[SOURCE_LOG];
	bool needs_log = options->until && !options->trace.signposts && options->marks_fd < 0;
	if (trace->state == SOURCE_UNAVAILABLE)
		return trace;
	return needs_log && log->state == SOURCE_UNAVAILABLE ? log : NULL;
}

bool launcher_needs_restart(const struct session *session, const struct coordinator *coordinator)
{
	return session->options->cold && !session->cold && coordinator_run(coordinator) > 0 &&
	       !coordinator_finished(coordinator);
}

/* Tells the coordinator how things stand. False if this session can launch no more. */
static bool observe(struct launcher *launcher)
{
	struct session *session = launcher->session;
	struct coordinator *coordinator = launcher->coordinator;
	struct watch *watch = &session->watch;
	if (session->fault.kind || launcher_needs_restart(session, coordinator))
		return false;
	if (launcher_missing_source(session)) {
		session_blame(session, launcher_missing_source(session));
		return false;
	}
	if (launcher->window_open && watch->records != launcher->records_seen)
		launcher->first_frame = watch_first_frame(watch, launcher->pid);
	launcher->records_seen = watch->records;
	coordinator->now = monotonic_seconds();
	coordinator->switches = watch->switches;
	coordinator->complete = launcher->first_frame && watch_until_reached(watch, launcher->pid);
	return true;
}

static bool perform(void *context, enum action action)
{
	struct launcher *launcher = context;
	struct session *session = launcher->session;
	bool in_window = launcher->window_open || action == ACTION_LAUNCH;
	switch (action) {
	case ACTION_WAIT:
		if (session_step(session, launcher->coordinator->wake_time) && in_window &&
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
		break;
	case ACTION_CLOSE:
		close_if_alive(launcher);
		break;
	case ACTION_GIVE_UP:
		return fault_set(&session->fault, FAULT_TIMEOUT,
		                 "no trace data arrives, even after tracing was started again; try "
		                 "--preset heavy, or restart the phone");
	}
	/* A try ends with its window. */
	return observe(launcher) && launcher->window_open == in_window;
}

int32_t launcher_run(struct session *session, struct coordinator *coordinator)
{
	struct launcher launcher = { .session = session, .coordinator = coordinator };
	*coordinator = (struct coordinator){ coordinator->plan, coordinator->closed, perform,
		                             .context = &launcher };
	while (observe(&launcher) && !coordinator_finished(coordinator))
		coordinator_launch(coordinator);
	if (launcher.window_open) {
		/* What the phone still holds of this launch belongs inside its window. */
		session_stop_sources(session, session->options->sources);
		close_window(&launcher, session->fault.kind == FAULT_STOPPED ? "stopped" : "error");
	}
	client_forget(session->client, &launcher);
	coordinator->context = NULL;
	return launcher.pid;
}
