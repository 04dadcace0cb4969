/* The user's apps: found on the phone by id or by name, and followed through their restarts. */
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/base/list.h"
#include "common/base/path.h"
#include "common/ndjson/field.h"
#include "kdt-tap/session.h"

/* The phone spells it so. */
#define LIST_SERVICE SERVICE_PREFIX "device.applictionListing"
#define LIST_APPS "installedApplicationsMatching:registerUpdateToken:"
#define FIND_PID "processIdentifierForBundleIdentifier:"
#define ID "CFBundleIdentifier"
#define NAME "DisplayName"

enum {
	MAX_COMPARED = 255, /* bytes of a name */
	MAX_SUGGESTIONS = 3,
};

/* Following one, by polls of its pid */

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
		if (!field_is(entry, ID, app->id))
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

/* Asks for the entry of that app, or with NULL for all. */
static void ask_list(struct session *session, const char *id)
{
	session->list.answered = false;
	client_forget(session->client, &session->list);
	client_call(session->client, session->list.channel, LIST_APPS,
	            json_pack("[{ss*} s]", ID, id, ""),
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
		ask_list(session, session->app->id);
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

/* Finding them */

/* Extensions are listed too. */
static bool is_app(const json_t *entry)
{
	return field_text(entry, ID) && !field_is(entry, "Type", "PluginKit");
}

static void add_named(json_t *found, const json_t *entries, const char *name,
                      int (*compare)(const char *, const char *))
{
	json_t *entry;
	size_t i;
	json_array_foreach(entries, i, entry)
		if (is_app(entry) && field_text(entry, NAME) &&
		    compare(field_text(entry, NAME), name) == 0)
			json_array_append(found, entry);
}

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* The Levenshtein distance, in bytes and in any ASCII case. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_size = strnlen(a, MAX_COMPARED), b_size = strnlen(b, MAX_COMPARED);
	size_t row[MAX_COMPARED + 1];
	for (size_t j = 0; j <= b_size; j++)
		row[j] = j;
	for (size_t i = 0; i < a_size; i++) {
		size_t diagonal = row[0]++;
		for (size_t j = 0; j < b_size; j++) {
			size_t replaced = diagonal + (tolower((unsigned char)a[i]) !=
			                              tolower((unsigned char)b[j]));
			diagonal = row[j + 1];
			row[j + 1] = smaller(replaced, smaller(row[j], diagonal) + 1);
		}
	}
	return row[b_size];
}

/* People type an id, its last part or the app's name. */
static size_t distance_to(const json_t *entry, const char *text)
{
	const char *id = field_text(entry, ID), *name = field_text(entry, NAME);
	const char *dot = strrchr(id, '.');
	size_t distance = edit_distance(text, id);
	if (dot)
		distance = smaller(distance, edit_distance(text, dot + 1));
	return name ? smaller(distance, edit_distance(text, name)) : distance;
}

/* Gives up to three entries whose id or name is like that text, the likest first. */
static void add_alike(json_t *found, const json_t *entries, const char *text)
{
	json_t *entry;
	size_t i;
	json_array_foreach(entries, i, entry) {
		size_t distance = is_app(entry) ? distance_to(entry, text) : SIZE_MAX;
		size_t at = json_array_size(found);
		if (distance > (strlen(text) + 1) / 2)
			continue;
		while (at > 0 && distance_to(json_array_get(found, at - 1), text) > distance)
			at--;
		json_array_insert(found, at, entry);
		json_array_remove(found, MAX_SUGGESTIONS);
	}
}

/* The words and then the entries' ids, as a new string; NULL if there is none to name. */
static char *hint_of(const struct session *session, const char *words, const json_t *entries)
{
	struct buf hint = { 0 };
	json_t *entry;
	size_t i;
	/* The output of --check is for pasting in public, so it names no other app. */
	if (session->options->task != TASK_CHECK)
		json_array_foreach(entries, i, entry)
			buf_printf(&hint, "%s%s", i ? ", " : words, field_text(entry, ID));
	return hint.data;
}

/* A name that is spelt just so goes before one in another ASCII case. */
static void resolve_name(struct session *session, struct app *app)
{
	json_auto_t *found = json_array();
	add_named(found, session->list.answer, app->id, strcmp);
	if (json_array_size(found) == 0)
		add_named(found, session->list.answer, app->id, strcasecmp);
	size_t count = json_array_size(found);
	if (count == 1) {
		free(app->id);
		app->entry = json_incref(json_array_get(found, 0));
		app->id = xstrdup(field_text(app->entry, ID));
	} else if (count > 1) {
		app->hint = hint_of(session, ": ", found);
		fault_set(&session->fault, FAULT_SEVERAL_APPS,
		          "%zu apps are named %s; give the bundle id of one%s", count, app->id,
		          app->hint ? app->hint : " (see kdt-tap --apps)");
	} else {
		add_alike(found, session->list.answer, app->id);
		app->hint = hint_of(session, "the nearest installed ids are ", found);
	}
}

static bool ask_and_wait(struct session *session, const char *id)
{
	ask_list(session, id);
	return session_await(session, &session->list.answered);
}

/* A bundle id has a dot. Anything else would be waited for in vain. */
static void do_without_list(struct session *session)
{
	for (unsigned i = 0; i < session->app_count; i++)
		if (strchr(session->apps[i].id, '.') == NULL) {
			fault_set(&session->fault, FAULT_TIMEOUT,
			          "the phone has not listed its apps in %d s, so the name %s "
			          "cannot be looked up; give the bundle id",
			          ANSWER_SECONDS, session->apps[i].id);
			return;
		}
	complain(STATUS_DONE, "the phone has not listed its apps in %d s; going on without",
	         ANSWER_SECONDS);
}

/* A list that is refused or late is no fault, but a name that several apps have is. */
static void look_up(struct session *session)
{
	struct app *apps = session->apps;
	struct fault ignored;
	session->list.channel = session_open(session, LIST_SERVICE, &ignored);
	if (session->list.channel == 0)
		return;
	/* One entry costs the phone less than all. */
	bool answered = session->app_count > 1 || ask_and_wait(session, apps[0].id);
	if (answered && apps[0].entry == NULL && ask_and_wait(session, NULL))
		for (unsigned i = 0; i < session->app_count; i++)
			if (apps[i].entry == NULL)
				resolve_name(session, &apps[i]);
	if (!session->list.answered && session->fault.kind == FAULT_NONE)
		do_without_list(session);
}

static void app_free(struct app *app)
{
	free(app->id);
	free(app->hint);
	json_decref(app->entry);
}

void apps_free(struct session *session)
{
	for (unsigned i = 0; i < session->app_count; i++)
		app_free(&session->apps[i]);
	json_decref(session->list.answer);
}

bool apps_resolve(struct session *session)
{
	struct app *apps = session->apps;
	json_t *names = session->options->apps, *name;
	size_t i;
	json_array_foreach(names, i, name)
		apps[session->app_count++].id = xstrdup(json_string_value(name));
	look_up(session);
	if (session->fault.kind)
		return false;
	/* An app may have been given by its id and by its name. */
	size_t given = session->app_count;
	session->app_count = 0;
	json_array_clear(names);
	for (i = 0; i < given; i++) {
		unsigned first = 0;
		while (first < session->app_count && strcmp(apps[first].id, apps[i].id) != 0)
			first++;
		if (first < session->app_count) {
			app_free(&apps[i]);
			continue;
		}
		json_array_append_new(names, record_text(apps[i].id));
		apps[session->app_count++] = apps[i];
	}
	return true;
}

bool apps_find_pid(struct session *session, const struct app *app, int32_t *pid)
{
	json_auto_t *value =
		session_ask(session, session->control_channel, FIND_PID, json_pack("[s]", app->id));
	*pid = reply_pid(value);
	return session->fault.kind == FAULT_NONE;
}

bool apps_follow(struct session *session, unsigned index)
{
	const struct app *app = session->app = &session->apps[index];
	int32_t pid;
	session->control_channel =
		session_open(session, SERVICE_PREFIX "processcontrol", &session->fault);
	if (session->control_channel == 0 || !apps_find_pid(session, app, &pid))
		return false;
	/* Some installed apps are missing from the list, so this is no error. */
	if (app->entry == NULL && pid == 0 && !session->options->launch && session->list.answered)
		complain(STATUS_DONE, "the phone lists no app %s; waiting for it all the same (%s)",
		         app->id, app->hint ? app->hint : "see kdt-tap --apps");
	target_note(session, pid);
	if (session->options->follows_app)
		session->target.due = monotonic_seconds();
	return true;
}

json_t *apps_list(struct session *session)
{
	int32_t channel = session_open(session, LIST_SERVICE, &session->fault);
	json_t *apps =
		channel ? session_ask(session, channel, LIST_APPS, json_pack("[{} s]", "")) : NULL;
	if (apps == NULL || json_is_array(apps))
		return apps;
	json_decref(apps);
	fault_set(&session->fault, FAULT_PROTOCOL, "the phone's list of apps is not a list");
	return NULL;
}
