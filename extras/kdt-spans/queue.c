/* Judges the spans that have ended, and writes them. */
#include <math.h>

#include "common/base/out.h"
#include "common/ndjson/field.h"
#include "common/ndjson/put.h"
#include "extras/kdt-spans/span.h"

enum {
	HOLD_SECONDS = 1,
	HOLD_HOST_TICKS = 4, /* two come each second */
	CAPACITY = 65536,
	MAX_PATH_BYTES = 4 << 20,
};

const char *const span_kind_names[SPAN_KIND_COUNT] = {
	[SPAN_BSD] = "bsd",           [SPAN_MACH] = "mach", [SPAN_FAULT] = "fault",
	[SPAN_DISK] = "disk",         [SPAN_CPU] = "cpu",   [SPAN_OTHER] = "other",
	[SPAN_SIGNPOST] = "signpost",
};

HOT void put_quoted(struct buf *to, const char *key, const struct quoted *text)
{
	put(to, key);
	if (text)
		put_bytes(to, text->json, text->size);
	else
		put(to, "null");
}

/* A C `int` of the kernel's, from the low half of an argument. */
HOT void put_int(struct buf *to, const char *key, bool known, uint64_t argument)
{
	int64_t value = (int32_t)argument;
	put(to, key);
	put_count(to, known && value < 0 ? "-" : "", known, (uint64_t)llabs(value));
}

/* To the nanosecond, in units of `unit` nanoseconds, which is a power of ten. */
HOT char *format_time(char *to, struct timebase timebase, uint64_t ticks, uint64_t unit)
{
	double exact = (double)ticks * timebase.numer / timebase.denom;
	if (exact >= (double)EXACT_LIMIT)
		return number_real(to, exact / (double)unit);
	uint64_t ns = (uint64_t)llround(exact);
	char *point = number_unsigned(to, ns / unit);
	if (ns % unit == 0)
		return point;
	/* The 1 in front keeps the fraction's leading zeros, and gives way to the point. */
	to = number_unsigned(point, unit + ns % unit);
	*point = '.';
	while (to[-1] == '0')
		to--;
	return to;
}

HOT void put_time(struct buf *to, const char *key, bool known, struct timebase timebase,
                  uint64_t ticks, uint64_t unit)
{
	put(to, key);
	char *at = put_room(to, (size_t)2 * NUMBER_CAPACITY);
	if (known)
		to->size += (size_t)(format_time(at, timebase, ticks, unit) - at);
	else
		put(to, "null");
}

/* NULL if it has none, or one of its own. */
static const char *fixed_name(const struct span *span, bool ended)
{
	/* xnu's DBG_*_FAULT. */
	static const char *const faults[] = {
		"fault", "zero-fill", "page-in", "copy-on-write", "cache-hit", "no-zero-fill",
		"guard", "page-in",   "page-in", "decompress",    "swap-in",   "copy-on-read",
	};
	if (span->kind == SPAN_BSD || span->kind == SPAN_MACH)
		return syscall_name(span->id);
	if (span->kind == SPAN_FAULT)
		return faults[ended && span->outcome[3] < COUNT_OF(faults) ? span->outcome[3] : 0];
	if (span->kind == SPAN_DISK)
		return id_code(span->id) & DISK_READ ? "read" : "write";
	return span->kind == SPAN_CPU ? "running" : NULL;
}

static void put_subject(struct buf *to, const struct span *span, const struct capture *capture,
                        bool ended)
{
	put_word(to, "{\"type\":\"span\",\"kind\":", span_kind_names[span->kind]);
	if (span->name)
		put_quoted(to, ",\"name\":", span->name);
	else
		put_word(to, ",\"name\":", fixed_name(span, ended));
	if (span->kind == SPAN_CPU || span->kind == SPAN_SIGNPOST) {
		put(to, ",\"id\":null");
	} else {
		put_hex(to, ",\"id\":\"0x", span->id, 8);
		put(to, "\"");
	}
	put_count(to, ",\"pid\":", span->pid != NO_PID, (uint64_t)span->pid);
	put_quoted(to, ",\"process\":", span->process);
	if (span->process && capture_is_bystander(capture, span->process->json + 1))
		put(to, ",\"bystander\":true");
	put_count(to, ",\"tid\":", span->tid != 0, span->tid);
}

static void put_times(struct buf *to, const struct span *span, struct timebase timebase,
                      const char *reason)
{
	struct interval ticks = span->ticks;
	put_count(to, ",\"ticks\":", span->has_start, ticks.from);
	if (!span->has_start)
		put_count(to, ",\"endTicks\":", span->has_end, ticks.to);
	put_time(to, ",\"traceSeconds\":", span->has_start && timebase.numer, timebase, ticks.from,
	         1000000000);
	put_time(to, ",\"ms\":", reason == NULL, timebase, ticks.to - ticks.from, 1000000);
	if (reason)
		put_word(to, ",\"quality\":\"missing\",\"reason\":", reason);
	else
		put(to, ",\"quality\":\"candidate\"");
}

static void put_call(struct buf *to, const struct span *span, const struct quoted *path, bool ended)
{
	const uint64_t *outcome = span->outcome;
	unsigned traits = syscall_traits(span->id);
	bool returned = ended && (uint32_t)outcome[0] == 0;
	put_int(to, ",\"errno\":", ended, outcome[0]);
	if (traits & SYSCALL_WIDE_RESULT || syscall_name(span->id) == NULL)
		put_count(to, ",\"result\":", returned, outcome[2] << 32 | (uint32_t)outcome[1]);
	else
		put_int(to, ",\"result\":", returned, outcome[1]);
	put_quoted(to, ",\"path\":", path);
	if (path && span->path.stopped_early)
		put(to, ",\"pathCut\":true");
	if (traits & SYSCALL_TAKES_FD)
		put_int(to, ",\"fd\":", span->has_start, span->subject);
}

static void put_details(struct buf *to, const struct span *span, const struct quoted *path,
                        bool ended)
{
	if (span->kind == SPAN_BSD) {
		put_call(to, span, path, ended);
	} else if (span->kind == SPAN_MACH) {
		put_count(to, ",\"result\":", ended, (uint32_t)span->outcome[0]);
	} else if (span->kind == SPAN_FAULT) {
		put_hex(to, ",\"address\":\"0x", span->subject, 1);
		put_int(to, "\",\"result\":", ended, span->outcome[2]);
	} else if (span->kind == SPAN_DISK) {
		put_count(to, ",\"bytes\":", span->has_start, span->subject);
		put_int(to, ",\"errno\":", ended, span->outcome[3]);
		put_flag(to, ",\"paging\":", id_code(span->id) & DISK_PAGING);
		put_flag(to, ",\"metadata\":", id_code(span->id) & DISK_METADATA);
		put_flag(to, ",\"async\":", id_code(span->id) & DISK_ASYNC);
		put_quoted(to, ",\"path\":", ended ? path : NULL);
	} else if (span->kind == SPAN_CPU) {
		put_count(to, ",\"cpu\":", true, span->subject);
	} else if (span->kind == SPAN_SIGNPOST) {
		put_quoted(to, ",\"subsystem\":", span->subsystem);
		put_quoted(to, ",\"category\":", span->category);
	}
}

/* Why it has no length, or NULL. *ended is whether its END is known to be its own. */
static const char *reason_of(const struct span_queue *queue, const struct span *span, bool *ended)
{
	*ended = span->has_end && !span->has_start;
	if (!span->has_start)
		return "no-start"; /* it began before the trace, or in a gap */
	if (span->cut_by_gap || loss_overlaps(queue->loss, span->ticks.from, span->ticks.to))
		return "gap"; /* its END may be that of a later one */
	if (!span->has_end)
		return "no-end"; /* the trace or its thread ended first */
	if (span->ticks.to < span->ticks.from)
		return "out-of-order";
	*ended = true;
	if (span->from_arrival && queue->maybe_selected)
		return "selected"; /* the switch that ended it may have been left out */
	return queue->capture->timebase.numer ? NULL : "no-timebase";
}

static void make_ending(struct span_queue *queue)
{
	json_auto_t *stamp = capture_stamp(queue->capture, json_object());
	put_members(&queue->ending, stamp);
	put(&queue->ending, "}\n");
	if (queue->capture->timebase.numer == 0)
		complain(STATUS_DONE,
		         "the input has no clock, so no span has a length; give --timebase");
}

static void write_first(struct span_queue *queue)
{
	struct span *span = &queue->ring[queue->first];
	struct span_path path = span->path;
	struct buf *line = &queue->line;
	bool ended,
		is_sure = path.text && !loss_overlaps(queue->loss, path.basis.from, path.basis.to);
	const char *reason = reason_of(queue, span, &ended);
	if (queue->ending.size == 0)
		make_ending(queue);
	line->size = 0;
	put_subject(line, span, queue->capture, ended);
	put_times(line, span, queue->capture->timebase, reason);
	put_details(line, span, is_sure ? path.text : NULL, ended);
	out_join(line->data, line->size, queue->ending.data, queue->ending.size);

	queue->first = --queue->count ? (queue->first + 1) % CAPACITY : 0;
	queue->path_bytes -= path.text ? path.text->size : 0;
	quoted_release(span->process);
	quoted_release(span->name);
	quoted_release(span->subsystem);
	quoted_release(span->category);
	quoted_release(path.text);
}

void queue_add(struct span_queue *queue, const struct span *span)
{
	if (queue->ring == NULL)
		queue->ring = xrealloc(NULL, CAPACITY, sizeof *span);
	uint64_t now = span->ticks.to,
		 hold = timebase_ticks(queue->capture->timebase, HOLD_SECONDS);
	while (queue->count == CAPACITY || queue->path_bytes > MAX_PATH_BYTES ||
	       (queue->count && now > hold && queue->ring[queue->first].ticks.to < now - hold))
		write_first(queue);
	struct span *last = &queue->ring[(queue->first + queue->count++) % CAPACITY];
	*last = *span;
	last->serial = queue->host_ticks;
	queue->path_bytes += span->path.text ? span->path.text->size : 0;
}

void queue_tick(struct span_queue *queue)
{
	queue->host_ticks++;
	while (queue->count &&
	       queue->host_ticks - queue->ring[queue->first].serial >= HOLD_HOST_TICKS)
		write_first(queue);
}

void queue_finish(struct span_queue *queue)
{
	while (queue->count)
		write_first(queue);
	buf_free(&queue->line);
	buf_free(&queue->ending);
	free(queue->ring);
	*queue = (struct span_queue){ .capture = queue->capture, .loss = queue->loss };
}
