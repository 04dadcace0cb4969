/* kdt-tap: carry what the phone sends to stdout, byte for byte, with times. */
#include <stdlib.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "common/base/out.h"
#include "common/base/stop.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/check/check.h"
#include "kdt-tap/link/phone.h"
#include "kdt-tap/options/options.h"
#include "kdt-tap/recorder.h"
#include "kdt-tap/session/apps.h"

static void inventory_phones(const struct options *options)
{
	phones_list(&options->lab.route);
}

static void inventory_apps(const struct options *options)
{
	struct capture_writer discard = { 0 };
	struct session session;
	json_t *apps = NULL, *app;
	size_t i;
	if (session_connect(&session, options, &options->lab.route, &discard))
		apps = app_list_all(&session);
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

/*
 * glibc raises this threshold as large blocks are freed. Messages would then grow by being copied,
 * and their memory would stay with the process.
 */
static void keep_large_blocks_mapped(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, 256 * 1024);
	mallopt(M_ARENA_MAX, 1);
#endif
}

int main(int argc, char *argv[])
{
	static void (*const tasks[])(const struct options *) = {
		[TASK_CAPTURE] = recorder_run,
		[TASK_LIST] = inventory_phones,
		[TASK_APPS] = inventory_apps,
		[TASK_CHECK] = check_run,
	};
	struct options options;
	options_parse(&options, argc, argv);
	keep_large_blocks_mapped();
	stop_watch();
	log_start(options.verbose, NULL);
	tasks[options.task](&options);
	options_free(&options);
	return out_finish();
}
