/* The phone's log. Of all that it sends, only marks and exits are kept: the rest is private. */
#include "common/apple/os_log.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/source.h"

enum {
	EVERY_PID = -1,     /* that of a launch is not known yet */
	ONLY_MESSAGES = 4,  /* and no activities */
	DEFAULT_LEVEL = 28, /* 0x20 more would turn debug logging on in every process */
};

static void start(struct source *source)
{
	plist_t request = message_new("Request", "StartActivity", NULL);
	plist_dict_set_item(request, "Pid", encode_integer(EVERY_PID));
	plist_dict_set_item(request, "MessageFilter", plist_new_uint(ONLY_MESSAGES));
	plist_dict_set_item(request, "StreamFlags", plist_new_uint(DEFAULT_LEVEL));
	source->config = json_pack("{si si si}", "Pid", EVERY_PID, "MessageFilter", ONLY_MESSAGES,
	                           "StreamFlags", DEFAULT_LEVEL);
	relay_send(source, request);
}

static void take_status(struct source *source, const struct os_log_frame *frame)
{
	plist_t reply = message_parse(frame->bytes, frame->size);
	if (relay_accepted(source, reply, "RequestSuccessful"))
		source_started(source);
	plist_free(reply);
}

static void take_entry(struct source *source, const struct os_log_frame *frame)
{
	struct os_log_entry entry;
	const char *problem = os_log_parse(frame->bytes, frame->size, &entry);
	if (problem) {
		/* Even one that may be a mark may be private too, so it is only counted. */
		log_detail("%s", problem);
		if (os_log_may_matter(frame->bytes, frame->size))
			writer_drop(source->writer, SOURCE_LOG, frame->size);
		return;
	}
	source->heartbeats++;
	if (os_log_is_mark(&entry) || os_log_is_exit(&entry))
		relay_data(source, frame->bytes, frame->size);
	if (os_log_is_mark(&entry) && entry.pid)
		watch_named_mark(source->watch, entry.message, entry.pid);
}

static size_t receive(struct source *source, const void *bytes, size_t size)
{
	struct os_log_frame frame;
	const char *problem;
	long taken = os_log_frame(bytes, size, &frame, &problem);
	if (taken < 0) {
		fault_set(&source->fault, FAULT_PROTOCOL, "the log relay sent %s", problem);
		source_unavailable(source);
	}
	if (taken <= 0)
		return 0;
	(frame.is_entry ? take_entry : take_status)(source, &frame);
	return (size_t)taken;
}

const struct source_kind source_LOG = {
	.service = "com.apple.os_trace_relay",
	.optional = true,
	.idle = "the relay sends its entries; only marks and exits are kept",
	.start = start,
	.receive = receive,
};
