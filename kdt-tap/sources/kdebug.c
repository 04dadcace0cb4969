/* The kernel trace, from the CoreProfile tap. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include <math.h>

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
#define LOOK_SECONDS 0.25
#define SLOWEST_THERMAL_SECONDS 5

enum {
	MAX_RETRIES = 5
};

static void start(struct source *source)
{
	const struct trace_choice *choice = &source->options->trace;
	source->preset = preset_name(choice);
	/* The pid of a launch is not known beforehand. */
	source->pid = source->options->launch ? 0 : source->app_pid;
	source->started_time = monotonic_seconds();
	source->due = source->started_time + LOOK_SECONDS;
	tap_start(source, preset_config(choice, source->pid));
}

/*
 * Samples are of one pid, or of all while the app has none. A restart loses a moment of the trace,
 * so they are not narrowed to a new process until its launch is over.
 */
static bool samples_wrong_process(struct source *source, double now)
{
	if (!source->options->trace.stacks || source->options->launch)
		return false;
	if (source->app_pid == 0 || source->app_time == 0)
		source->app_time = now;
	return source->pid != source->app_pid &&
	       (source->pid || now - source->app_time > source->options->plan.timeout);
}

static void on_timer(struct source *source, double now)
{
	if (source->channel == 0) {
		source_start(source); /* kperf was busy */
		return;
	}
	source->due = now + LOOK_SECONDS;
	/* With `ur`, even an empty trace has heartbeats. */
	bool mute = source->state == SOURCE_STALLED && json_object_get(source->config, "ur") &&
	            now - source->owed_since > 3 * STALL_SECONDS;
	source->wants_restart |=
		source_live(source) && (mute || samples_wrong_process(source, now));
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
	/* Heartbeats in place of records that never cease, such as switches, are a dead trace. */
	bool may_be_quiet = watch_counts(source->watch).switches == 0 && source->stall_seconds == 0;
	source->wants_restart |=
		news == TAP_HEARTBEAT && !may_be_quiet && source->state == SOURCE_STALLED;
	if (news == TAP_FAILURE)
		fail(source, &fault);
	else if (news == TAP_BATCH_END)
		watch_end_stackshot(source->watch);
	else if (news == TAP_HEARTBEAT && may_be_quiet && source_live(source))
		source_started(source);
}

/* A trace with no switches is dead once it has missed two of its thermal records. */
static void note_pace(struct source *source)
{
	uint64_t count = watch_counts(source->watch).thermal;
	double pace = count > 2 ? (monotonic_seconds() - source->started_time) / (double)(count - 2)
	                        : SLOWEST_THERMAL_SECONDS;
	if (watch_counts(source->watch).switches)
		source->stall_seconds = 0;
	else if (count)
		source->stall_seconds = 2 * fmin(pace, SLOWEST_THERMAL_SECONDS) + 1;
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
	note_pace(source);
	source_data(source, message);
}

const struct source_kind source_KDEBUG = {
	.id = SOURCE_KDEBUG,
	.service = SERVICE_PREFIX "coreprofilesessiontap",
	.periodic = true,
	.idle = "tracing is live, but quiet",
	.start = start,
	.push = push,
	.timer = on_timer,
	.stop = tap_stop,
};
