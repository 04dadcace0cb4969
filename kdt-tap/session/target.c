#include "kdt-tap/session/target.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/link/dtx.h"

static void write_target(struct target *target, bool ending)
{
	const struct app *app = target->app;
	int32_t previous = target->previous_pid == app->pid ? 0 : target->previous_pid;
	target->announced = true;
	target->previous_pid = 0;
	writer_write(target->writer,
	             json_pack("{ss so so so so so? sI so* so*}", "type",
	                       record_name(RECORD_TARGET), "app", record_text(app->id), "path",
	                       field_ref(app->entry, "BundlePath"), "process",
	                       field_ref(app->entry, "ExecutableName"), "version",
	                       field_ref(app->entry, "Version"), "pid",
	                       app->pid ? json_integer(app->pid) : NULL, "generation",
	                       (json_int_t)(app->processes ? app->processes : 1), "previousPid",
	                       previous ? json_integer(previous) : NULL, "ending",
	                       ending ? json_true() : NULL));
}

void target_note_kill(struct target *target)
{
	write_target(target, true);
}

void target_set_entry(struct target *target, struct app *app, json_t *entry)
{
	bool news = app->entry != entry && !json_equal(app->entry, entry);
	json_incref(entry);
	json_decref(app->entry);
	app->entry = entry;
	if (news && app == target->app && target->announced)
		write_target(target, false);
}

void target_note(struct target *target, int32_t pid)
{
	struct app *app = target->app;
	if (pid == app->pid && target->announced)
		return;
	app->processes += pid != 0 && pid != app->pid;
	app->pid = pid;
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		target->sources[i].app_pid = pid;
	write_target(target, false);
}

/* However late the answer is, its entries are taken. */
static void on_list(void *context, struct dtx_message *reply)
{
	struct target *target = ((struct app_list *)context)->target;
	struct fault ignored;
	json_t *entry;
	size_t at;
	json_decref(target->list.answer);
	target->list.answer = reply_value(reply, FAULT_PROTOCOL, &ignored);
	target->list.answered = true;
	for (unsigned i = 0; i < target->count; i++)
		json_array_foreach(target->list.answer, at, entry)
			if (field_is(entry, "CFBundleIdentifier", target->apps[i].id)) {
				target_set_entry(target, &target->apps[i], entry);
				break;
			}
}

void target_ask_list(struct target *target, const char *id)
{
	struct app_list *list = &target->list;
	list->target = target;
	list->answered = false;
	client_forget(target->client, list);
	client_call(target->client, list->channel, LIST_APPS,
	            json_pack("[{ss*} s]", "CFBundleIdentifier", id, ""),
	            (struct handler){ on_list, list });
}

static bool follows_pid(const struct source *source)
{
	return source_live(source) && source->kind->target;
}

static void confirm(struct target *target, int32_t pid)
{
	target_note(target, pid);
	target->owed_since = 0;
	target->due = target->asked + target->options->poll_seconds;
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (follows_pid(&target->sources[i]))
			target->sources[i].kind->target(&target->sources[i], pid);
}

/* Each installation has a folder of its own, so another path means that the version is unknown. */
static void on_executable(void *context, struct dtx_message *reply)
{
	struct target *target = context;
	struct app *app = target->app;
	struct fault ignored;
	json_t *value = reply_value(reply, FAULT_PROTOCOL, &ignored);
	const char *path = json_string_value(value), *bundle = field_text(app->entry, "BundlePath");
	if (path && bundle &&
	    strncmp(path_without_private(path), path_without_private(bundle),
	            strlen(path_without_private(bundle))) != 0) {
		json_decref(app->entry);
		app->entry = NULL;
	}
	json_decref(value);
	confirm(target, target->new_pid);
}

/*
 * A new process may be of a new version, so it is announced once its path is known. The list waits
 * while its launch may be being timed.
 */
static void look_up_again(struct target *target, int32_t pid)
{
	const struct options *options = target->options;
	target->new_pid = pid;
	target->list_due = monotonic_seconds() +
	                   (options_want(options, SOURCE_KDEBUG) ? options->plan.timeout : 0);
	client_call(target->client, target->info_channel, "execnameForPid:", json_pack("[i]", pid),
	            (struct handler){ on_executable, target });
}

static void on_pid(void *context, struct dtx_message *reply)
{
	struct target *target = context;
	struct fault ignored;
	json_t *value = reply_value(reply, FAULT_PROTOCOL, &ignored);
	int32_t pid = reply_pid(value), looked_up = target->new_pid;
	target->new_pid = 0;
	if (!json_is_number(value)) {
		log_detail("the phone does not tell the app's pid");
		target->due = target->asked + target->options->poll_seconds;
	} else if (pid && pid != target->app->pid && pid != looked_up && !target->options->launch) {
		look_up_again(target, pid);
	} else {
		confirm(target, pid);
	}
	json_decref(value);
}

static void ask(struct target *target, double now)
{
	target->asked = now;
	target->due = now + ANSWER_SECONDS; /* unless an answer brings it forward */
	if (target->owed_since > 0)
		client_forget(target->client, target);
	else
		target->owed_since = now;
	client_call(target->client, target->control_channel, FIND_PID,
	            json_pack("[s]", target->app->id), (struct handler){ on_pid, target });
}

void target_run_timer(struct target *target, double now)
{
	if (target->due == 0)
		return;
	if (now >= target->due)
		ask(target, now);
	if (target->list_due > 0 && now >= target->list_due) {
		target->list_due = 0;
		if (target->list.channel)
			target_ask_list(target, target->app->id);
	}
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (follows_pid(&target->sources[i]) && target->owed_since > 0 &&
		    now - target->owed_since > STALL_SECONDS)
			source_stalled(&target->sources[i]);
}

void target_select(struct target *target, unsigned index)
{
	if (target->app == &target->apps[index])
		return;
	/* The answer to a poll that is under way is about the other app. */
	client_forget(target->client, target);
	target->app = &target->apps[index];
	target->announced = false;
	target->owed_since = 0;
	if (target->options->follows_app)
		target->due = monotonic_seconds() + target->options->poll_seconds;
}

void app_free(struct app *app)
{
	free(app->id);
	json_decref(app->entry);
	buf_free(&app->hint);
}

void target_free(struct target *target)
{
	for (unsigned i = 0; i < target->count; i++)
		app_free(&target->apps[i]);
	json_decref(target->list.answer);
}
