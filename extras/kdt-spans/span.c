#include "extras/kdt-spans/span.h"

#include "common/base/alloc.h"
#include "common/kdebug/ids.h"

const char *const span_kind_names[SPAN_KIND_COUNT] = {
	[SPAN_BSD] = "bsd",           [SPAN_MACH] = "mach", [SPAN_FAULT] = "fault",
	[SPAN_DISK] = "disk",         [SPAN_CPU] = "cpu",   [SPAN_OTHER] = "other",
	[SPAN_SIGNPOST] = "signpost",
};

const char *const span_reason_names[SPAN_REASON_COUNT] = {
	[SPAN_NO_START] = "no-start",         /* it began before the trace, or in a gap */
	[SPAN_NO_END] = "no-end",             /* the trace or its thread ended first */
	[SPAN_GAP] = "gap",                   /* its END may be that of a later one */
	[SPAN_OUT_OF_ORDER] = "out-of-order", /* its END is older than its START */
	[SPAN_SELECTED] = "selected",         /* the switch that ended it may have been left out */
	[SPAN_NO_TIMEBASE] = "no-timebase",
};

struct span *span_start(enum span_kind kind, const struct event *event, int32_t pid,
                        struct quoted *process)
{
	struct span *span = xmalloc(sizeof *span);
	*span = (struct span){
		.ticks = { event->ticks, event->ticks },
		.tid = event->tid,
		.process = process,
		.pid = pid,
		.id = id_event(event->id),
		.kind = kind,
		.has_start = true,
	};
	return span;
}

void span_end(struct span *span, const struct event *event)
{
	span->has_end = true;
	span->ticks.to = event->ticks;
	memcpy(span->outcome, event->args, sizeof span->outcome);
}

void span_abandon(const struct span_sink *sink, struct span *span, uint64_t ticks)
{
	span->ticks.to = ticks;
	sink->take(sink->context, span);
}

void span_release(struct span *span)
{
	quoted_release(span->process);
	quoted_release(span->name);
	quoted_release(span->subsystem);
	quoted_release(span->category);
	quoted_release(span->path.text);
}
