/* Follows one app through its restarts, by polls of its pid. */
#include <math.h>

#include "common/base/list.h"
#include "common/base/path.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/session.h"

void target_write(struct session *session, bool ending)
{
	struct target *target = &session->target;
	const struct app *app = session->app;
	int32_t previous = target->previous_pid == app->pid ? 0 : target->previous_pid;
	target->announced = true;
	target->previous_pid = 0;
	writer_write(session->writer, RECORD_TARGET,
	             json_pack("{so so so so so? sI so* so*}", "app", record_text(app->id), "path",
	                       field_ref(app->entry, "BundlePath"), "process",
	                       field_ref(app->entry, "ExecutableName"), "version",
	                       field_ref(app->entry, "Version"), "pid",
	                       app->pid ? json_integer(app->pid) : NULL, "generation",
	                       (json_int_t)(app->processes ? app->processes : 1), "previousPid",
	                       previous ? json_integer(previous) : NULL, "ending",
	                       ending ? json_true() : NULL));
}

void target_note(struct session *session, int32_t pid)
{
	struct app *app = session->app;
	if (pid == app->pid && session->target.announced)
		return;
	app->processes += pid != 0 && pid != app->pid;
	app->pid = pid;
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		session->sources[i].app_pid = pid;
	target_write(session, false);
}

static void take_entry(struct session *session, struct app *app)
{
	json_t *entry;
	size_t i;
	json_array_foreach(session->list.answer, i, entry) {
		if (!field_is(entry, "CFBundleIdentifier", app->id))
			continue;
		bool news = !json_equal(app->entry, entry);
		json_decref(app->entry);
		app->entry = json_incref(entry);
		if (news && app == session->app && session->target.announced)
			target_write(session, false);
		return;
	}
}

/* However late the answer is, its entries are taken. */
static void on_list(void *context, struct dtx_message *reply)
{
	struct app_list *list = context;
	struct fault ignored;
	json_decref(list->answer);
	list->answer = reply_value(reply, FAULT_PROTOCOL, &ignored);
	list->answered = true;
	for (unsigned i = 0; i < list->session->app_count; i++)
		take_entry(list->session, &list->session->apps[i]);
}

void target_ask_list(struct session *session, const char *id)
{
	session->list.answered = false;
	client_forget(session->client, &session->list);
	client_call(session->client, session->list.channel, LIST_APPS,
	            json_pack("[{ss*} s]", "CFBundleIdentifier", id, ""),
	            (struct handler){ on_list, &session->list });
}

static void confirm(struct session *session, int32_t pid)
{
	target_note(session, pid);
	session->target.owed_since = 0;
	session->target.due = session->target.asked + session->options->poll_seconds;
	array_foreach(struct source, source, session->sources, SOURCE_COUNT)
		if (source_live(source) && source->kind->target)
			source->kind->target(source, pid);
}

/* Each installation has a folder of its own, so another path means that the version is unknown. */
static void on_executable(void *context, struct dtx_message *reply)
{
	struct session *session = context;
	struct app *app = session->app;
	struct fault ignored;
	json_auto_t *value = reply_value(reply, FAULT_PROTOCOL, &ignored);
	const char *path = json_string_value(value), *bundle = field_text(app->entry, "BundlePath");
	if (path && bundle &&
	    strncmp(path_without_private(path), path_without_private(bundle),
	            strlen(path_without_private(bundle))) != 0) {
		json_decref(app->entry);
		app->entry = NULL;
	}
	confirm(session, session->target.new_pid);
}

static void on_pid(void *context, struct dtx_message *reply)
{
	struct session *session = context;
	const struct options *options = session->options;
	struct target *target = &session->target;
	struct fault ignored;
	json_auto_t *value = reply_value(reply, FAULT_PROTOCOL, &ignored);
	int32_t pid = json_is_number(value) ? reply_pid(value) : 0;
	/* A new process may be of a new version, so it is announced once its path is known. */
	bool is_new = pid && pid != session->app->pid && pid != target->new_pid && !options->launch;
	target->new_pid = is_new ? pid : 0;
	if (!json_is_number(value)) {
		log_detail("the phone does not tell the app's pid");
		target->due = target->asked + options->poll_seconds;
	} else if (is_new) {
		/* The list waits while the launch may be being timed. */
		session->list.due =
			monotonic_seconds() +
			(options_want(options, SOURCE_KDEBUG) ? options->plan.timeout : 0);
		client_call(session->client, session->info_channel,
		            "execnameForPid:", json_pack("[i]", pid),
		            (struct handler){ on_executable, session });
	} else {
		confirm(session, pid);
	}
}

double target_run_timer(struct session *session, double now)
{
	struct target *target = &session->target;
	if (target->due == 0)
		return INFINITY;
	if (now >= target->due) {
		target->asked = now;
		target->due = now + ANSWER_SECONDS; /* unless an answer brings it forward */
		if (target->owed_since > 0)
			client_forget(session->client, session);
		else
			target->owed_since = now;
		client_call(session->client, session->control_channel, FIND_PID,
		            json_pack("[s]", session->app->id),
		            (struct handler){ on_pid, session });
	}
	if (session->list.channel && session->list.due > 0 && now >= session->list.due) {
		session->list.due = 0;
		target_ask_list(session, session->app->id);
	}
	if (target->owed_since > 0 && now - target->owed_since > STALL_SECONDS)
		array_foreach(struct source, source, session->sources, SOURCE_COUNT)
			if (source->kind->target)
				source_stalled(source);
	return target->due;
}

void target_select(struct session *session, unsigned index)
{
	if (session->app == &session->apps[index])
		return;
	/* The answer to a poll that is under way is about the other app. */
	client_forget(session->client, session);
	session->app = &session->apps[index];
	session->target.announced = false;
	session->target.owed_since = 0;
	if (session->options->follows_app)
		session->target.due = monotonic_seconds() + session->options->poll_seconds;
}

void app_free(struct app *app)
{
	free(app->id);
	free(app->hint);
	json_decref(app->entry);
}
