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
#include "kdt-tap/link/lockdown.h"
#include "kdt-tap/options/options.h"
#include "kdt-tap/recorder.h"
#include "kdt-tap/session/apps.h"

/* A phone that does not answer is listed all the same, with the reason. */
static void show_phone(struct attachment attachment, bool network)
{
	struct lockdown_job job = { .attachment = attachment, .goal = LOCKDOWN_UNPAIRED };
	struct fault fault = { 0 };
	job.attachment.usb &= !(network && attachment.network);
	bool answered = lockdown_perform(&job, &fault);
	json_t *record = device_json(&job.device);
	json_object_update_new(record,
	                       json_pack("{ss so sb sb so?}", "type", record_name(RECORD_DEVICE),
	                                 "name", json_known(job.name), "usb", attachment.usb,
	                                 "network", attachment.network, "error",
	                                 answered ? NULL : fault_json(&fault)));
	record_emit(record);
	out_flush();
}

static void inventory_phones(const struct options *options)
{
	struct attachments list = { .count = 0 };
	struct fault fault;
	const struct phone_options *phone = &options->lab.route.phone;
	if (phone->address.host[0])
		list.at[list.count++] =
			(struct attachment){ .network = true, .address = phone->address };
	else if (!usbmux_list(&list, options->lab.route.tunnel.udid, &fault))
		fault_report(&fault);
	else if (list.count == 0)
		complain(STATUS_DONE, "no phone is attached; plug one in, and unlock it");
	for (size_t i = 0; i < list.count && !stop_requested(); i++)
		show_phone(list.at[i], phone->network);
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
