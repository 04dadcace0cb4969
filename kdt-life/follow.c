#include "kdt-life/follow.h"

#include <math.h>

#include "common/base/path.h"
#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"

#define STORE_APPS "/var/containers/Bundle/Application/"

enum {
	MAX_TARGETS = 256
};

/* An entry of the list. Of some hundred, only those that are followed are built. */
struct process {
	const char *text;
	bool has_pid;
	int64_t pid;
	const char *id, *executable; /* NULL unless the entry has them */
	char is_application;         /* the first byte of that member, or 0 */
	const char *folder;          /* of the executable, less a leading /private */
	size_t folder_size;
	struct buf id_text, executable_text, scratch;
};

static void read_process(struct process *process, const char **at)
{
	*process = (struct process){ *at, .id_text = process->id_text,
		                     .executable_text = process->executable_text,
		                     .scratch = process->scratch };
	if (**at != '{')
		scan_skip(at);
	while (*process->text == '{' && scan_next(at)) {
		size_t size;
		const char *key = scan_key(at, &process->scratch, &size);
		if (SCAN_IS(key, size, "pid")) {
			json_auto_t *pid = scan_build(at);
			process->has_pid = value_i64(pid, &process->pid);
		} else if (SCAN_IS(key, size, "bundleIdentifier") && **at == '"') {
			process->id = scan_text(at, &process->id_text);
		} else if (SCAN_IS(key, size, "realAppName") && **at == '"') {
			process->executable = scan_text(at, &process->executable_text);
		} else {
			if (SCAN_IS(key, size, "isApplication"))
				process->is_application = **at;
			scan_skip(at);
		}
	}
	process->folder = path_without_private(process->executable ? process->executable : "");
	const char *slash = strrchr(process->folder, '/');
	process->folder_size = slash ? (size_t)(slash - process->folder) : 0;
}

/* Whether its executable lies directly in the bundle, which may be NULL. */
static bool lies_in(const struct process *process, const char *bundle)
{
	size_t size = process->folder_size;
	bundle = path_without_private(bundle ? bundle : "");
	return size && strncmp(bundle, process->folder, size) == 0 &&
	       bundle[size + strspn(bundle + size, "/")] == '\0';
}

/* The device does not mark an app whose executable is named otherwise than its bundle. */
static bool is_app(const struct process *process)
{
	if (process->is_application == 't' || (process->is_application != 'f' && process->id))
		return true;
	return strncmp(process->folder, STORE_APPS, strlen(STORE_APPS)) == 0 &&
	       strncmp(process->folder + process->folder_size - 4, ".app", 4) == 0;
}

void follow_target(struct follow *follow, const json_t *target)
{
	const char *app = field_text(target, "app");
	if (app && (json_object_get(follow->targets, app)
	                    ? field_text(target, "path") != NULL
	                    : json_object_size(follow->targets) < MAX_TARGETS))
		json_object_set_new(follow->targets, app, field_ref(target, "path"));
}

static json_t *followed(const struct follow *follow)
{
	return json_object_size(follow->chosen) ? follow->chosen : follow->targets;
}

bool follow_has(const struct follow *follow, const char *name)
{
	return json_object_size(followed(follow)) == 0 || json_object_get(followed(follow), name);
}

static double start_of(const json_t *entry)
{
	return field_number(json_object_get(entry, "startDate"), "cocoaSeconds");
}

bool follow_same_run(const json_t *a, const json_t *b)
{
	int64_t left, right;
	/* A date that one side lacks is no sign of a change. */
	return field_i64(a, "pid", &left) && field_i64(b, "pid", &right) && left == right &&
	       !(fabs(start_of(a) - start_of(b)) > 5e-7);
}

/* Of an app's several processes, the one that was running stays, or else the newest. */
static void offer(const struct follow *follow, json_t *found, const char *name, const char *text)
{
	json_auto_t *entry = scan_build(&text);
	const json_t *rival = json_object_get(found, name),
		     *known = json_object_get(follow->running, name);
	if (rival == NULL || follow_same_run(entry, known) ||
	    (!follow_same_run(rival, known) && start_of(entry) > start_of(rival)))
		json_object_set(found, name, entry);
}

static void take_process(const struct follow *follow, json_t *found, struct process *process)
{
	const char *name;
	json_t *unused;
	/* An extension is never the app. */
	if (process->executable && strstr(process->executable, ".appex/"))
		return;
	json_object_foreach(followed(follow), name, unused) {
		bool is_path = *name == '/';
		if ((process->id && strcmp(name, process->id) == 0) ||
		    lies_in(process, is_path ? name : field_text(follow->targets, name)))
			offer(follow, found, name, process->text);
	}
	if (json_object_size(followed(follow)) || !is_app(process) ||
	    !(process->id || process->folder_size))
		return;
	process->scratch.size = 0;
	buf_add(&process->scratch, process->folder, process->folder_size);
	offer(follow, found, process->id ? process->id : process->scratch.data, process->text);
}

static void warn_of_unmatchable(struct follow *follow)
{
	const char *name;
	json_t *unused;
	json_object_foreach(follow->chosen, name, unused) {
		if (follow->told_ids || *name == '/' || field_text(follow->targets, name))
			continue;
		complain(STATUS_DONE,
		         "this process list has no bundle ids, so %s cannot be found in it; give "
		         "--app the "
		         "bundle's path, or capture with kdt-tap -a",
		         name);
		follow->told_ids = true;
	}
}

const char *follow_list(struct follow *follow, const char *list, json_t *found)
{
	struct process process = { .has_pid = true };
	bool has_kernel = false, has_ids = false, has_apps = false;
	if (*list != '[')
		return *list == 'n' ? "the poll got an empty reply"
		                    : "the reply is not a list of processes";
	if (list[1] == ']' && follow->lists_kernel)
		return "the list is empty: even the kernel is absent";
	while (process.has_pid && scan_next(&list)) {
		read_process(&process, &list);
		has_kernel |= process.pid == 0;
		has_ids |= process.id != NULL;
		has_apps |= process.is_application == 't';
		take_process(follow, found, &process);
	}
	buf_free(&process.id_text);
	buf_free(&process.executable_text);
	buf_free(&process.scratch);
	if (!process.has_pid)
		return "an entry of the list has no pid";
	follow->lists_kernel = has_kernel;
	if (has_apps && !has_ids)
		warn_of_unmatchable(follow);
	return NULL;
}
