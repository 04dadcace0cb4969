/* The target's network counters, polled. */
#include "kdt-tap/link/message.h"
#include "kdt-tap/source.h"

static json_t *set_of(int32_t pid)
{
	return encode_set(json_pack("[i]", pid));
}

static void start(struct source *source)
{
	source->config =
		json_pack("{s[ssssssss] sf}", "attributes", "net.rx.bytes", "net.rx.bytes.delta",
	                  "net.tx.bytes", "net.tx.bytes.delta", "net.rx.packets",
	                  "net.rx.packets.delta", "net.tx.packets", "net.tx.packets.delta",
	                  "pollSeconds", source->options->poll_seconds);
	source_started(source);
}

static void select_pid(struct source *source, int32_t pid)
{
	if (source->pid && source->pid != pid)
		source_call(source, "stopSamplingForPIDs:", json_pack("[o]", set_of(source->pid)),
		            NULL);
	if (pid && source->pid != pid)
		source_call(source, "startSamplingForPIDs:", json_pack("[o]", set_of(pid)), NULL);
	source->pid = pid;
}

/*
 * A reply describes the instant of the request before it. Asking only just after the pid was
 * confirmed thus keeps out the bytes of a process that has taken the pid over.
 */
static void ask(struct source *source, int32_t pid)
{
	if (source->owed_since > 0)
		return;
	select_pid(source, pid);
	if (pid == 0)
		return;
	json_t *attributes = encode_set(json_incref(json_object_get(source->config, "attributes")));
	source->owed_since = monotonic_seconds();
	source_call(source, "sampleAttributes:forPIDs:", json_pack("[oo]", attributes, set_of(pid)),
	            source_on_polled);
}

static void stop(struct source *source)
{
	select_pid(source, 0);
	source_stopped(source, NULL);
}

const struct source_kind source_PROCESS_NET = {
	.service = "com.apple.xcode.debug-gauge-data-providers.NetworkStatistics",
	.start = start,
	.target = ask,
	.stop = stop,
};
