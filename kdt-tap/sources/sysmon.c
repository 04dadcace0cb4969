/* Disk, scheduler, CPU and memory figures of the device and every process, from the sysmon tap. */
#include "kdt-tap/source.h"

#define PERIOD_MS 1000

/* One name that the phone does not know fails the whole tap, so all are looked up first. */
static const char *const optional_process_names[] = { "memResidentSize", "threadCount", NULL };
static const char *const optional_system_names[] = { "vmIntPageCount", "vmPurgeableCount",
	                                             "vmWireCount", "vmCompressorPageCount", NULL };

static bool lists(const json_t *names, const json_t *name)
{
	for (size_t i = 0; i < json_array_size(names); i++)
		if (json_equal(json_array_get(names, i), name))
			return true;
	return false;
}

/* A phone that gives no list is asked for the usual attributes, and none of the optional ones. */
static void keep_known(json_t *attributes, const char *const *optional,
                       const struct dtx_message *reply)
{
	struct fault ignored;
	json_auto_t *known = reply_value(reply, FAULT_PROTOCOL, &ignored);
	if (json_array_size(known) == 0)
		return;
	for (; *optional; optional++)
		json_array_append_new(attributes, json_string(*optional));
	for (size_t i = json_array_size(attributes); i-- > 0;)
		if (!lists(known, json_array_get(attributes, i)))
			json_array_remove(attributes, i);
}

static void on_system_names(void *context, struct dtx_message *reply)
{
	struct source *source = context;
	if (source->state != SOURCE_STARTING)
		return;
	keep_known(json_object_get(source->config, "sysAttrs"), optional_system_names, reply);
	tap_start(source);
	/* Not for the phone: whoever reads the capture needs it for the counts of pages. */
	uint64_t page_size = source->client->page_size;
	if (page_size)
		json_object_set_new(source->config, "pageSize", record_u64(page_size));
}

static void ask_names(struct source *source, const char *selector, client_fn *on_names)
{
	client_call(source->client, source->info_channel, selector, NULL,
	            (struct handler){ on_names, source });
}

static void on_process_names(void *context, struct dtx_message *reply)
{
	struct source *source = context;
	keep_known(json_object_get(source->config, "procAttrs"), optional_process_names, reply);
	ask_names(source, "sysmonSystemAttributes", on_system_names);
}

/*
 * The tap cannot be started again on one connection, so it cannot be narrowed to a pid that may
 * change. procAge keeps a process in the rows while its counters stand still.
 */
static void start(struct source *source)
{
	source->config = json_pack(
		"{si si sI sb s[sssssssss] s[ss]}", "ur", PERIOD_MS, "bm", 0, "sampleInterval",
		(json_int_t)PERIOD_MS * 1000000, "cpuUsage", true, "procAttrs", "pid", "name",
		"diskBytesRead", "diskBytesWritten", "ctxSwitch", "intWakeups", "cpuUsage",
		"physFootprint", "procAge", "sysAttrs", "diskBytesRead", "diskBytesWritten");
	ask_names(source, "sysmonProcessAttributes", on_process_names);
}

static void push(struct source *source, struct dtx_message *message)
{
	if (message->type != DTX_OBJECT) {
		source_data(source, message);
		return;
	}
	enum tap_news news = tap_control(source, message);
	if (news == TAP_FAILURE)
		source_unavailable(source);
	else if (news == TAP_HEARTBEAT)
		source_started(source);
}

const struct source_kind source_SYSMON = {
	.service = SERVICE_PREFIX "sysmontap",
	.periodic = true,
	.start = start,
	.push = push,
	.stop = tap_stop,
};
