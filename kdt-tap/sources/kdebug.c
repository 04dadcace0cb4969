/* The kernel trace, from the CoreProfile tap. */
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/apple/magic.h"
#include "kdt-tap/source.h"

#define RETRY_SECONDS 0.5
#define MAX_RETRIES 5
#define LOOK_SECONDS 0.25
#define SLOWEST_THERMAL_SECONDS 5

/*
 * A process that traces a phone holds, until it ends, a shared lock on one byte of /tmp, which all
 * users can open. F_SETLK takes that claim. F_GETLK gives another process that holds it, or 0.
 */
static long claim(const struct source *source, int command)
{
	static int fd = -1;
	const char *udid = source->link->device.udid, *socket = getenv("USBMUXD_SOCKET_ADDRESS");
	uint64_t hash = hash_bytes(HASH_START, udid, strlen(udid));
	if (socket)
		hash = hash_bytes(hash, socket, strlen(socket));
	struct flock lock = { .l_type = command == F_SETLK ? F_RDLCK : F_WRLCK,
		              .l_whence = SEEK_SET,
		              .l_start = (off_t)(hash >> 2),
		              .l_len = 1 };
	if (fd < 0)
		fd = open("/tmp", O_RDONLY);
	return fcntl(fd, command, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

static void start(struct source *source)
{
	const struct trace_choice *choice = &source->options->trace;
	source->preset = choice->preset && !choice->classes ? choice->preset->name : "custom";
	/* The pid of a launch is not known beforehand. */
	source->pid = source->options->launch ? 0 : source->app_pid;
	source->started_time = monotonic_seconds();
	source->due = source->started_time + LOOK_SECONDS;
	json_decref(source->config);
	source->config = preset_config(choice, source->pid);
	tap_start(source);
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

static void on_timer(struct source *source)
{
	double now = monotonic_seconds();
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

static void fail(struct source *source)
{
	struct fault *fault = &source->fault;
	/* The first is for an owner in the phone's own Instruments server. */
	bool busy = strstr(fault->message, "could not lock kperf") ||
	            strstr(fault->message, "Could not set the recording priority") ||
	            strstr(fault->message, "Could not reset kperf");
	if (busy && source->state == SOURCE_STARTING && source->attempts++ < MAX_RETRIES) {
		source_close(source);
		source->due = monotonic_seconds() + RETRY_SECONDS;
		return;
	}
	long owner = busy ? claim(source, F_GETLK) : 0;
	if (owner)
		fault_set(fault, FAULT_KPERF_BUSY,
		          "another kdt-tap, process %ld on this computer, is tracing the phone, "
		          "and kperf has one owner at a time; wait for it or stop it (%s)",
		          owner, fault->message);
	else if (busy)
		fault_set(fault, FAULT_KPERF_BUSY,
		          "another tracer owns the phone's kperf, such as Instruments or a kdt-tap "
		          "elsewhere; stop it, or restart the phone (%s)",
		          fault->message);
	source_unavailable(source);
}

static void take_control(struct source *source, struct dtx_message *message)
{
	enum tap_news news = tap_control(source, message);
	/* Heartbeats in place of records that never cease, such as switches, are a dead trace. */
	bool may_be_quiet = source->watch->switches == 0 && source->stall_seconds == 0;
	source->wants_restart |=
		news == TAP_HEARTBEAT && !may_be_quiet && source->state == SOURCE_STALLED;
	if (news == TAP_FAILURE)
		fail(source);
	else if (news == TAP_BATCH_END)
		source->watch->in_stackshot = false;
	else if (news == TAP_HEARTBEAT && may_be_quiet && source_live(source))
		source_started(source);
}

/* A trace with no switches is dead once it has missed two of its thermal records. */
static void note_pace(struct source *source)
{
	uint64_t count = source->watch->thermal;
	double pace = count > 2 ? (monotonic_seconds() - source->started_time) / (double)(count - 2)
	                        : SLOWEST_THERMAL_SECONDS;
	if (source->watch->switches)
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
		claim(source, F_SETLK);
	source->attempts = 0;
	note_pace(source);
	source_data(source, message);
}

const struct source_kind source_KDEBUG = {
	.service = SERVICE_PREFIX "coreprofilesessiontap",
	.periodic = true,
	.idle = "tracing is live, but quiet",
	.start = start,
	.push = push,
	.timer = on_timer,
	.stop = tap_stop,
};
