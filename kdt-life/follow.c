#include "kdt-life/follow.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "common/base/path.h"
#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"
#include "common/schema/sample.h"

/* The folder of an executable, less a leading /private: *size bytes from the result. */
static const char *app_folder(const char *executable, size_t *size)
{
	const char *folder = path_without_private(executable), *slash = strrchr(folder, '/');
	*size = slash ? (size_t)(slash - folder) : 0;
	return folder;
}

/* Whether the executable belongs to an app extension. */
static bool app_is_extension(const char *executable)
{
	return executable && strstr(executable, ".appex/");
}

static bool lies_in(const char *bundle, const char *executable)
{
	size_t size;
	const char *folder = app_folder(executable, &size);
	bundle = path_without_private(bundle);
	return size && strncmp(bundle, folder, size) == 0 &&
	       bundle[size + strspn(bundle + size, "/")] == '\0';
}

/*
 * Whether a process is the app: by its exact bundle id, or because its executable lies directly in
 * the app's bundle. An extension is never the app. Any argument may be NULL, for unknown.
 */
static bool app_matches(const char *app_id, const char *app_path, const char *process_id,
                        const char *executable)
{
	return ((app_id && process_id && strcmp(app_id, process_id) == 0) ||
	        (app_path && executable && lies_in(app_path, executable))) &&
	       !app_is_extension(executable);
}

#define IS(key, size, literal) ((size) == sizeof(literal) - 1 && memcmp(key, literal, size) == 0)

static const char *read_text(const char **at, struct buf *to)
{
	if (**at == '"')
		return scan_text(at, to);
	scan_skip(at);
	return NULL;
}

static void read_pid(struct process *process, const char **at)
{
	json_t *pid = scan_build(at);
	process->has_pid = value_i64(pid, &process->pid);
	json_decref(pid);
}

static void read_member(struct process *process, const char **at)
{
	size_t size;
	const char *key = scan_key(at, &process->scratch, &size);
	if (IS(key, size, "pid")) {
		read_pid(process, at);
	} else if (IS(key, size, "bundleIdentifier")) {
		process->id = read_text(at, &process->id_text);
	} else if (IS(key, size, "realAppName")) {
		process->executable = read_text(at, &process->executable_text);
	} else {
		if (IS(key, size, "isApplication"))
			process->mark = **at == 't'   ? MARK_APP
			                : **at == 'f' ? MARK_NO_APP
			                              : MARK_NONE;
		scan_skip(at);
	}
}

void process_read(struct process *process, const char **at)
{
	process->text = *at;
	process->has_pid = false;
	process->id = process->executable = NULL;
	process->mark = MARK_NONE;
	if (**at != '{')
		scan_skip(at);
	else
		while (scan_next(at))
			read_member(process, at);
}

void process_free(struct process *process)
{
	buf_free(&process->id_text);
	buf_free(&process->executable_text);
	buf_free(&process->scratch);
}

#define STORE_APPS "/var/containers/Bundle/Application/"

enum {
	MAX_TARGETS = 256
};

static void put(json_t **object, const char *key, json_t *stolen)
{
	if (*object == NULL)
		*object = json_object();
	json_object_set_new(*object, key, stolen);
}

void follow_choose(struct follow *follow, const char *app)
{
	put(&follow->chosen, app, json_null());
}

void follow_target(struct follow *follow, const json_t *target)
{
	const char *app = field_text(target, "app");
	if (app == NULL)
		return;
	bool known = json_object_get(follow->targets, app) != NULL;
	if (known ? field_text(target, "path") != NULL
	          : json_object_size(follow->targets) < MAX_TARGETS)
		put(&follow->targets, app, field_ref(target, "path"));
}

static json_t *followed(const struct follow *follow)
{
	return follow->chosen ? follow->chosen : follow->targets;
}

bool follow_has(const struct follow *follow, const char *name)
{
	return followed(follow) == NULL || json_object_get(followed(follow), name);
}

static double start_of(const json_t *entry)
{
	double start = NAN;
	sample_date(json_object_get(entry, "startDate"), &start);
	return start;
}

bool follow_same_run(const json_t *a, const json_t *b)
{
	int64_t left, right;
	/* A date that one side lacks is no sign of a change. */
	return field_i64(a, "pid", &left) && field_i64(b, "pid", &right) && left == right &&
	       !(fabs(start_of(a) - start_of(b)) > 5e-7);
}

static void offer(json_t *found, const json_t *running, const char *name,
                  const struct process *process)
{
	const char *text = process->text;
	json_t *entry = scan_build(&text);
	const json_t *rival = json_object_get(found, name), *known = json_object_get(running, name);
	if (rival == NULL || follow_same_run(entry, known) ||
	    (!follow_same_run(rival, known) && start_of(entry) > start_of(rival)))
		json_object_set(found, name, entry);
	json_decref(entry);
}

/* The device does not mark an app whose executable is named otherwise than its bundle. */
static bool is_app(const struct process *process, const char *folder, size_t size)
{
	if (process->mark == MARK_APP || (process->mark == MARK_NONE && process->id))
		return true;
	return strncmp(folder, STORE_APPS, strlen(STORE_APPS)) == 0 &&
	       strncmp(folder + size - 4, ".app", 4) == 0;
}

static void offer_any(json_t *found, const json_t *running, const struct process *process)
{
	size_t size;
	const char *folder = app_folder(process->executable ? process->executable : "", &size);
	if (!is_app(process, folder, size) || app_is_extension(process->executable))
		return;
	struct buf path = { 0 };
	buf_add(&path, folder, size);
	if (process->id || size)
		offer(found, running, process->id ? process->id : path.data, process);
	buf_free(&path);
}

void follow_process(const struct follow *follow, json_t *found, const json_t *running,
                    const struct process *process)
{
	const char *name;
	json_t *value;
	if (followed(follow) == NULL)
		offer_any(found, running, process);
	json_object_foreach(followed(follow), name, value) {
		const char *path = *name == '/'     ? name
		                   : follow->chosen ? field_text(follow->targets, name)
		                                    : json_string_value(value);
		if (app_matches(name, path, process->id, process->executable))
			offer(found, running, name, process);
	}
}

const char *follow_pathless(const struct follow *follow)
{
	const char *name;
	json_t *unused;
	json_object_foreach(follow->chosen, name, unused)
		if (*name != '/' && !field_text(follow->targets, name))
			return name;
	return NULL;
}
