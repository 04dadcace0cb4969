#include "extras/kdt-report/perfetto/threads.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/content/calls.h"
#include "extras/kdt-report/profile/view.h"
#include "extras/kdt-report/text/phrase.h"

/* Past this the names are forgotten, and a thread that returns gets a new track. */
enum {
	MAX_TRACKS = 65536
};

static json_int_t *number_of(struct map *numbers, const char *name)
{
	uint64_t key = hash_bytes(HASH_START, name, strlen(name));
	if (map_get(numbers, key) == NULL)
		map_put(numbers, key, xcalloc(1, sizeof(json_int_t)));
	return map_get(numbers, key);
}

/* An event on the track for that kind of thing on the record's thread. */
static struct trace_event on_track(struct perfetto *perfetto, struct tracks *tracks,
                                   const json_t *record, const char *kind)
{
	const char *process = phrase_field(record, "process", "unknown process");
	const char *thread = phrase_join(phrase_named("thread", record, "tid"), ", ", kind);
	phrase_list(&process, phrase_named("pid", record, "pid"));
	if (tracks->threads.count == MAX_TRACKS)
		tracks_free(tracks);
	json_int_t *pid =
		number_of(&tracks->processes,
	                  phrase_join(process, " ", phrase_field(record, "captureId", NULL)));
	if (*pid == 0)
		*pid = perfetto_process(perfetto, process, "device clock, the trace's own");
	json_int_t *tid =
		number_of(&tracks->threads, phrase("%" JSON_INTEGER_FORMAT " %s", *pid, thread));
	if (*tid == 0)
		perfetto_name(perfetto, *pid, *tid = ++tracks->count, thread);
	return (struct trace_event){ .pid = *pid, .tid = *tid };
}

/* False if it has no time. */
static bool place(struct perfetto *perfetto, struct trace_event *event, const json_t *timing)
{
	bool timed = field_real(timing, "traceSeconds", &event->start);
	event->phase = field_real(timing, "ms", &event->length) ? "X" : "i";
	event->start *= 1e6;
	event->length *= 1000;
	perfetto->left_out |= !timed;
	return timed;
}

void perfetto_span(struct perfetto *perfetto, struct tracks *tracks, const json_t *span)
{
	static const char *const shown[] = { "path", "errno", "result", "bytes", "cpu", "reason" };
	bool disk = field_is(span, "kind", "disk");
	/* Slices on a track must nest, and these two kinds do not nest with calls. */
	struct trace_event event = on_track(perfetto, tracks, span,
	                                    disk                            ? "disk"
	                                    : field_is(span, "kind", "cpu") ? "on a core"
	                                                                    : "calls");
	if (!place(perfetto, &event, span))
		return;
	event.name = span_name(span);
	event.phase = disk && *event.phase == 'X' ? "b" : event.phase;
	event.args = json_object();
	for (size_t i = 0; i < COUNT_OF(shown); i++)
		json_object_set(event.args, shown[i], json_object_get(span, shown[i]));
	perfetto_emit(perfetto, event);
}

static void add_request(struct perfetto *perfetto, struct tracks *tracks, const json_t *stack,
                        const json_t *request)
{
	const json_t *frames = json_object_get(stack, "frames");
	bool blocked = field_is(request, "state", "blocked");
	struct trace_event event =
		on_track(perfetto, tracks, stack, blocked ? "blocked" : "samples");
	if (!place(perfetto, &event, request))
		return;
	json_t *names = json_array();
	for (size_t i = 0; i < json_array_size(frames); i++)
		json_array_append_new(names,
		                      json_string(symbols_frame_name(json_array_get(frames, i))));
	/* A timer's sample is of one instant. Only a wait has a measured length. */
	event.phase = blocked ? event.phase : "i";
	event.name = json_array_size(names) ? phrase_of(json_array_get(names, 0)) : NO_STACK;
	event.args = json_pack("{so so}", "stack", names, "phase", field_ref(stack, "phase"));
	perfetto_emit(perfetto, event);
}

void perfetto_stack(struct perfetto *perfetto, struct tracks *tracks, const json_t *stack)
{
	const json_t *requests = json_object_get(stack, "requests");
	if (json_array_size(requests) == 0)
		add_request(perfetto, tracks, stack, stack);
	for (size_t i = 0; i < json_array_size(requests); i++)
		add_request(perfetto, tracks, stack, json_array_get(requests, i));
}

/* In whole microseconds, rounded down, so that no child outgrows its parent. */
static void add_flame(struct perfetto *perfetto, const struct view *view, json_int_t pid)
{
	double *next =
		xcalloc(view->tree.count, sizeof *next); /* where each node's next child begins */
	for (uint32_t node = 1; node < view->tree.count; node++) {
		const struct function *function = view_function(view, node);
		double *start = &next[view->tree.nodes[node].parent];
		double length = floor(view->totals[SIDE_NEW][node] * 1000 + 1e-6);
		if (length <= 0)
			continue;
		perfetto_emit(perfetto,
		              (struct trace_event){ "X", function->name, pid, 1, *start, length,
		                                    json_pack("{ss* ss*}", "image", function->image,
		                                              "file", function->file) });
		next[node] = *start;
		*start += length;
	}
	free(next);
}

void perfetto_profile(struct perfetto *perfetto, struct profile *profile)
{
	for (size_t i = 0; i < profile->subject_count; i++) {
		const struct subject *subject = profile->subjects[i];
		if (subject->samples <= 0)
			continue;
		struct view view = view_of_subject(profile, subject);
		json_int_t pid =
			perfetto_process(perfetto,
		                         phrase("sampled stacks of %s%s", subject->name,
		                                subject->warmup ? ", warm-ups" : ""),
		                         view.timed ? "no clock: widths are sampled time"
		                                    : "no clock: 1 ms stands for a sample");
		perfetto_name(perfetto, pid, 1,
		              phrase("%s, %s with no stack",
		                     subject->in_launch ? "mean of a launch" : "sum",
		                     phrase_share(subject->stackless / subject->samples)));
		add_flame(perfetto, &view, pid);
		view_free(&view);
		phrase_release();
	}
}

void tracks_free(struct tracks *tracks)
{
	map_clear(&tracks->processes, free);
	map_clear(&tracks->threads, free);
}
