/* kdt-tap: carry what the phone sends to stdout, byte for byte, with times. */
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "common/base/out.h"
#include "common/base/stop.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/check/check.h"
#include "kdt-tap/link/phone.h"
#include "kdt-tap/recorder.h"
#include "kdt-tap/session.h"

static void list_phones(const struct options *options)
{
	phones_list(&options->route);
}

static void list_apps(const struct options *options)
{
	struct capture_writer discard = { 0 };
	struct session session;
	json_t *apps = NULL, *app;
	size_t i;
	if (session_connect(&session, options, &discard))
		apps = apps_list(&session);
	fault_report(&session.fault);
	session_free(&session);
	json_array_foreach(apps, i, app)
		record_emit(json_pack("{ss so so so so so so}", "type", record_name(RECORD_APP),
		                      "app", field_ref(app, "CFBundleIdentifier"), "name",
		                      field_ref(app, "DisplayName"), "version",
		                      field_ref(app, "Version"), "kind", field_ref(app, "Type"),
		                      "process", field_ref(app, "ExecutableName"), "path",
		                      field_ref(app, "BundlePath")));
	json_decref(apps);
}

int main(int argc, char *argv[])
{
	static void (*const tasks[])(const struct options *) = {
		[TASK_CAPTURE] = recorder_run,
		[TASK_LIST] = list_phones,
		[TASK_APPS] = list_apps,
		[TASK_CHECK] = check_run,
	};
	const struct options *options = options_parse(argc, argv);
#ifdef __GLIBC__
	/*
	 * glibc raises this threshold as large blocks are freed. Messages would then grow by being
	 * copied, and their memory would stay with the process.
	 */
	mallopt(M_MMAP_THRESHOLD, 256 * 1024);
	mallopt(M_ARENA_MAX, 1);
#endif
	stop_watch();
	log_start(options->verbose, NULL);
	tasks[options->task](options);
	return out_finish();
}
