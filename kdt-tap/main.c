/* kdt-tap: carry what the phone sends to stdout, byte for byte, with times. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "common/base/out.h"
#include "common/base/stop.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/check/check.h"
#include "kdt-tap/link/lockdown.h"
#include "kdt-tap/options/options.h"
#include "kdt-tap/recorder.h"
#include "kdt-tap/session/apps.h"

enum {
	CELL_BYTES = 1024,
	MAX_COLUMNS = 8,
};

/* A column of --text. The last key of a table is NULL. */
struct listing_column {
	const char *key, *title;
};

static const char *cell(char text[CELL_BYTES], const json_t *record,
                        const struct listing_column *column)
{
	const json_t *value = json_object_get(record, column->key);
	const char *words = record == NULL          ? column->title
	                    : json_is_object(value) ? field_text(value, "message")
	                                            : json_string_value(value);
	text_visible(text, CELL_BYTES, words ? words : "-", strlen(words ? words : "-"));
	return text;
}

/* In characters, and not in bytes of UTF-8. */
static int width_of(const char *text)
{
	int width = 0;
	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

/* Row 0 has the titles. */
static void show_table(const json_t *records, const struct listing_column *columns)
{
	char text[CELL_BYTES];
	int widths[MAX_COLUMNS] = { 0 };
	size_t count = json_array_size(records);
	for (size_t row = 0; row <= count; row++)
		for (size_t i = 0; columns[i].key; i++) {
			int width =
				width_of(cell(text, json_array_get(records, row - 1), &columns[i]));
			widths[i] = width > widths[i] ? width : widths[i];
		}
	for (size_t row = 0; count && row <= count; row++)
		for (size_t i = 0; columns[i].key; i++) {
			int width =
				width_of(cell(text, json_array_get(records, row - 1), &columns[i]));
			if (columns[i + 1].key)
				out_printf("%s%*s", text, widths[i] - width + 2, "");
			else
				out_printf("%s\n", text);
		}
}

static void show_all(const struct options *options, json_t *stolen,
                     const struct listing_column *columns)
{
	if (options->as_text)
		show_table(stolen, columns);
	for (size_t i = 0; !options->as_text && i < json_array_size(stolen); i++)
		record_emit(json_incref(json_array_get(stolen, i)));
	json_decref(stolen);
}

/* A phone that does not answer is listed all the same, with the reason. */
static json_t *phone_record(struct attachment attachment, bool network)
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
	return record;
}

static void inventory_phones(const struct options *options)
{
	static const struct listing_column columns[] = { { "udid", "UDID" },
		                                         { "model", "MODEL" },
		                                         { "ios", "IOS" },
		                                         { "transport", "LINK" },
		                                         { "name", "NAME" },
		                                         { "error", "TROUBLE" },
		                                         { 0 } };
	struct attachments list = { .count = 0 };
	struct fault fault;
	const struct phone_options *phone = &options->lab.route.phone;
	json_t *records = json_array();
	if (phone->address.host[0])
		list.at[list.count++] =
			(struct attachment){ .network = true, .address = phone->address };
	else if (!usbmux_list(&list, options->lab.route.tunnel.udid, &fault))
		fault_report(&fault);
	else if (list.count == 0)
		complain(STATUS_DONE, "no phone is attached; plug one in, and unlock it");
	for (size_t i = 0; i < list.count && !stop_requested(); i++)
		json_array_append_new(records, phone_record(list.at[i], phone->network));
	show_all(options, records, columns);
}

static void inventory_apps(const struct options *options)
{
	static const struct listing_column columns[] = { { "app", "BUNDLE ID" },
		                                         { "version", "VERSION" },
		                                         { "kind", "KIND" },
		                                         { "name", "NAME" },
		                                         { 0 } };
	struct capture_writer discard = { 0 };
	struct session session;
	json_t *apps = NULL, *records = json_array(), *app;
	size_t i;
	if (session_connect(&session, options, &options->lab.route, &discard))
		apps = app_list_all(&session);
	fault_report(&session.fault);
	session_free(&session);
	json_array_foreach(apps, i, app)
		json_array_append_new(records, json_pack("{ss so so so so so so}", "type",
		                                         record_name(RECORD_APP), "app",
		                                         field_ref(app, "CFBundleIdentifier"),
		                                         "name", field_ref(app, "DisplayName"),
		                                         "version", field_ref(app, "Version"),
		                                         "kind", field_ref(app, "Type"), "process",
		                                         field_ref(app, "ExecutableName"), "path",
		                                         field_ref(app, "BundlePath")));
	json_decref(apps);
	show_all(options, records, columns);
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
