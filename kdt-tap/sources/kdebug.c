/* The kernel trace, from the CoreProfile tap. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/apple/magic.h"
#include "common/base/map.h"
#include "kdt-tap/sources/tap.h"

/* A claim is a shared lock on one byte of a claim_folder that all users can open. */
static int claim_folder(void)
{
	static int fd = -1;
	if (fd < 0)
		fd = open("/tmp", O_RDONLY);
	return fd;
}

static uint64_t mix(uint64_t hash, const char *text)
{
	return text ? hash_bytes(hash, text, strlen(text)) : hash;
}

static struct flock byte_of(const char *udid, short type)
{
	uint64_t hash = mix(mix(HASH_START, udid), getenv("USBMUXD_SOCKET_ADDRESS"));
	return (struct flock){
		.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)(hash >> 2), .l_len = 1
	};
}

/* Holds until the process ends. */
static void claim_take(const char *udid)
{
	struct flock lock = byte_of(udid, F_RDLCK);
	fcntl(claim_folder(), F_SETLK, &lock);
}

/* The id of another process that holds a claim, or 0. */
static long claim_owner(const char *udid)
{
	struct flock lock = byte_of(udid, F_WRLCK);
	return fcntl(claim_folder(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid
	                                                                            : 0;
}

#define RETRY_SECONDS 0.5

enum {
	MAX_RETRIES = 5
};

static void start(struct source *source)
{
	const struct trace_choice *choice = &source->options->trace;
	source->preset = preset_name(choice);
	tap_start(source, preset_config(choice));
}

static void retry(struct source *source, double now)
{
	(void)now;
	source_start(source);
}

static void explain_busy(const struct source *source, struct fault *fault)
{
	long owner = claim_owner(source->link->device.udid);
	if (owner)
		fault_set(
			fault, FAULT_KPERF_BUSY,
			"another kdt-tap, process %ld on this computer, is tracing the phone, and "
			"kperf has one owner at a time; wait for it or stop it (%s)",
			owner, fault->message);
	else
		fault_set(fault, FAULT_KPERF_BUSY,
		          "another tracer owns the phone's kperf, such as Instruments or a kdt-tap "
		          "elsewhere; stop it, or restart the phone (%s)",
		          fault->message);
}

/* The phone has one wording for an owner in its own Instruments server, and two for others. */
static bool says_busy(const char *words)
{
	return strstr(words, "could not lock kperf") ||
	       strstr(words, "Could not set the recording priority") ||
	       strstr(words, "Could not reset kperf");
}

static void fail(struct source *source, struct fault *fault)
{
	bool busy = says_busy(fault->message);
	if (busy && source->state == SOURCE_STARTING && source->attempts++ < MAX_RETRIES) {
		source_close(source);
		source->due = monotonic_seconds() + RETRY_SECONDS;
		return;
	}
	if (busy)
		explain_busy(source, fault);
	source_unavailable(source, fault);
}

static void take_control(struct source *source, struct dtx_message *message)
{
	struct fault fault;
	enum tap_news news = tap_control(source, message, &fault);
	/* A phone never stops switching threads: heartbeats in place of switches are a dead trace.
	 */
	bool may_be_quiet = watch_switch_count(source->watch) == 0;
	if (news == TAP_FAILURE)
		fail(source, &fault);
	else if (news == TAP_BATCH_END)
		watch_end_stackshot(source->watch);
	else if (news == TAP_HEARTBEAT && may_be_quiet && source_live(source))
		source_started(source);
}

static void push(struct source *source, struct dtx_message *message)
{
	if (magic_of(message->payload, message->payload_size, NULL) == MAGIC_PLIST) {
		take_control(source, message);
		return;
	}
	if (message->type == DTX_DATA)
		watch_feed(source->watch, message->payload, message->payload_size);
	if (source->data_count == 0)
		claim_take(source->link->device.udid);
	source->attempts = 0;
	source_data(source, message);
}

const struct source_kind source_KDEBUG = {
	.id = SOURCE_KDEBUG,
	.service = SERVICE_PREFIX "coreprofilesessiontap",
	.periodic = true,
	.idle = "tracing is live, but quiet",
	.start = start,
	.push = push,
	.timer = retry,
	.stop = tap_stop,
};
