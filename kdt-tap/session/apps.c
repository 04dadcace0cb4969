#include "kdt-tap/session/apps.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>
#include <strings.h>

#include "common/base/alloc.h"
#include "common/base/buf.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"

#define ID "CFBundleIdentifier"
#define NAME "DisplayName"

enum {
	MAX_COMPARED = 255, /* bytes of a name */
	MAX_SUGGESTIONS = 3,
};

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

/*
 * A new array of the entries with that display name: of those spelt just so, or failing that, in
 * any ASCII case. Extensions are left out.
 */
static json_t *apps_named(const json_t *entries, const char *name)
{
	json_t *found = json_array();
	add_named(found, entries, name, strcmp);
	if (json_array_size(found) == 0)
		add_named(found, entries, name, strcasecmp);
	return found;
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

/* A new array of up to three entries whose id or name is like that text, the likest first. */
static json_t *apps_like(const json_t *entries, const char *text)
{
	json_t *found = json_array(), *entry;
	size_t distances[MAX_SUGGESTIONS + 1] = { 0 }, i;
	json_array_foreach(entries, i, entry) {
		if (!is_app(entry))
			continue;
		size_t distance = distance_to(entry, text), at = json_array_size(found);
		if (distance > (strlen(text) + 1) / 2)
			continue;
		for (; at > 0 && distances[at - 1] > distance; at--)
			distances[at] = distances[at - 1];
		distances[at] = distance;
		json_array_insert(found, at, entry);
		json_array_remove(found, MAX_SUGGESTIONS);
	}
	return found;
}

/* Adds the entries' bundle ids, with commas between them. */
static void apps_add_ids(struct buf *to, const json_t *entries)
{
	json_t *entry;
	size_t i;
	json_array_foreach(entries, i, entry)
		buf_printf(to, "%s%s", i ? ", " : "", field_text(entry, ID));
}

/* The phone spells it so. */
#define SERVICE SERVICE_PREFIX "device.applictionListing"

json_t *app_list_all(struct session *session)
{
	struct fault *fault = &session->fault;
	if (!session_open(session, &session->target.list.channel, SERVICE, fault))
		return NULL;
	json_t *apps = session_ask(session, session->target.list.channel, LIST_APPS,
	                           json_pack("[{} s]", ""), fault);
	if (apps == NULL || json_is_array(apps))
		return apps;
	json_decref(apps);
	fault_set(fault, FAULT_PROTOCOL, "the phone's list of apps is not a list");
	return NULL;
}

static bool ask_and_wait(struct session *session, const char *id)
{
	struct deadline deadline = deadline_in(ANSWER_SECONDS);
	target_ask_list(&session->target, id);
	while (!session->target.list.answered && !deadline_over(deadline) && session_step(session))
		continue;
	return session->target.list.answered;
}

/* A bundle id has a dot. Anything else would be waited for in vain. */
static void do_without(struct session *session)
{
	for (unsigned i = 0; i < session->target.count; i++)
		if (strchr(session->target.apps[i].id, '.') == NULL) {
			fault_set(&session->fault, FAULT_TIMEOUT,
			          "the phone has not listed its apps in %d s, so the name %s "
			          "cannot be "
			          "looked up; give the bundle id",
			          ANSWER_SECONDS, session->target.apps[i].id);
			return;
		}
	complain(STATUS_DONE, "the phone has not listed its apps in %d s; going on without",
	         ANSWER_SECONDS);
}

/* The output of --check is for pasting in public, so it names no other app. */
static void add_hint(const struct session *session, struct app *app, const char *words,
                     const json_t *entries)
{
	if (json_array_size(entries) == 0 || session->options->task == TASK_CHECK)
		return;
	buf_add_text(&app->hint, words);
	apps_add_ids(&app->hint, entries);
}

static void resolve_name(struct session *session, struct app *app, const json_t *entries)
{
	json_t *found = apps_named(entries, app->id);
	size_t count = json_array_size(found);
	if (count == 1) {
		free(app->id);
		app->id = xstrdup(field_text(json_array_get(found, 0), "CFBundleIdentifier"));
		target_set_entry(&session->target, app, json_array_get(found, 0));
	} else if (count > 1) {
		add_hint(session, app, ": ", found);
		fault_set(&session->fault, FAULT_SEVERAL_APPS,
		          "%zu apps are named %s; give the bundle id of one%s", count, app->id,
		          app->hint.size ? app->hint.data : " (see kdt-tap --apps)");
	} else {
		json_t *like = apps_like(entries, app->id);
		add_hint(session, app, "the nearest installed ids are ", like);
		json_decref(like);
	}
	json_decref(found);
}

/*
 * Gives each of the target's apps its id and its entry. A list that is refused or late is no
 * fault, but a name that several apps have is. False with the session's fault.
 */
static bool app_list_resolve(struct session *session)
{
	struct app *apps = session->target.apps;
	unsigned count = session->target.count;
	struct fault ignored;
	if (!session_open(session, &session->target.list.channel, SERVICE, &ignored))
		return session->fault.kind == FAULT_NONE;
	/* One entry costs the phone less than all. */
	bool answered = count > 1 || ask_and_wait(session, apps[0].id);
	if (answered && apps[0].entry == NULL && ask_and_wait(session, NULL))
		for (unsigned i = 0; i < count; i++)
			if (apps[i].entry == NULL)
				resolve_name(session, &apps[i], session->target.list.answer);
	if (!session->target.list.answered && session->fault.kind == FAULT_NONE)
		do_without(session);
	return session->fault.kind == FAULT_NONE;
}

/* An app may have been given by its id and by its name. */
static void drop_repeats(struct target *target)
{
	unsigned kept = 0;
	for (unsigned i = 0; i < target->count; i++) {
		unsigned first = 0;
		while (first < kept && strcmp(target->apps[first].id, target->apps[i].id) != 0)
			first++;
		if (first < kept)
			app_free(&target->apps[i]);
		else
			target->apps[kept++] = target->apps[i];
	}
	target->count = kept;
}

bool apps_resolve(struct session *session, json_t *names)
{
	struct target *target = &session->target;
	for (; target->count < json_array_size(names); target->count++)
		target->apps[target->count].id =
			xstrdup(json_string_value(json_array_get(names, target->count)));
	if (!app_list_resolve(session))
		return false;
	drop_repeats(target);
	json_array_clear(names);
	for (unsigned i = 0; i < target->count; i++)
		json_array_append_new(names, record_text(target->apps[i].id));
	return true;
}

bool apps_find_pid(struct session *session, const struct app *app, int32_t *pid)
{
	json_t *value = session_ask(session, session->target.control_channel, FIND_PID,
	                            json_pack("[s]", app->id), &session->fault);
	*pid = reply_pid(value);
	json_decref(value);
	return session->fault.kind == FAULT_NONE;
}

bool apps_follow(struct session *session, unsigned index)
{
	const struct options *options = session->options;
	struct target *target = &session->target;
	const struct app *app = target->app = &target->apps[index];
	int32_t pid;
	if (!session_open(session, &session->target.control_channel,
	                  SERVICE_PREFIX "processcontrol", &session->fault) ||
	    !apps_find_pid(session, app, &pid))
		return false;
	/* Some installed apps are missing from the list, so this is no error. */
	if (app->entry == NULL && pid == 0 && !options->launch && session->target.list.answered)
		complain(STATUS_DONE, "the phone lists no app %s; waiting for it all the same (%s)",
		         app->id, app->hint.size ? app->hint.data : "see kdt-tap --apps");
	target_note(&session->target, pid);
	if (options->follows_app)
		target->due = monotonic_seconds();
	return true;
}
