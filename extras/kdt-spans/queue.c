#include "extras/kdt-spans/queue.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/buf.h"
#include "common/base/hex.h"
#include "common/base/out.h"
#include "common/kdebug/ids.h"
#include "common/kdebug/names.h"
#include "common/ndjson/field.h"
#include "common/ndjson/number.h"
#include "common/schema/quality.h"

/* A span as its line of JSON. There is one for every few records, so no tree is built. */

enum {
	FIXED_CAPACITY = 1024 /* for all of a line but its names, its path and its ending */
};

HOT char *put(char *to, const char *text)
{
	return (char *)memcpy(to, text, strlen(text) + 1) + strlen(text);
}

/* Text that needs no escapes, or NULL. */
static char *put_word(char *to, const char *word)
{
	return word ? put(put(put(to, "\""), word), "\"") : put(to, "null");
}

static char *put_quoted(char *to, const struct quoted *text)
{
	return text ? (char *)memcpy(to, text->json, text->size) + text->size : put(to, "null");
}

static char *put_flag(char *to, bool flag)
{
	return flag ? put(to, "true") : put(to, "false");
}

static char *put_count(char *to, bool known, uint64_t count)
{
	return known ? number_count(to, count) : put(to, "null");
}

/* A C `int` of the kernel's, from the low half of an argument. */
static char *put_int(char *to, bool known, uint64_t argument)
{
	return known ? number_signed(to, (int32_t)argument) : put(to, "null");
}

static char *put_hex(char *to, uint64_t number, int least_digits)
{
	int digits = 16 - __builtin_clzll(number | 1) / 4;
	digits = digits > least_digits ? digits : least_digits;
	to = put(to, "\"0x");
	hex_put(to, number << (64 - 4 * digits));
	return put(to + digits, "\"");
}

/* To the nanosecond, in units of `unit` nanoseconds, which is a power of ten. */
static char *put_time(char *to, struct timebase timebase, uint64_t ticks, uint64_t unit)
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

/* xnu's DBG_*_FAULT. */
static const char *fault_name(const struct span *span, bool ended)
{
	static const char *const names[] = {
		"fault", "zero-fill", "page-in", "copy-on-write", "cache-hit", "no-zero-fill",
		"guard", "page-in",   "page-in", "decompress",    "swap-in",   "copy-on-read",
	};
	return names[ended && span->outcome[3] < COUNT_OF(names) ? span->outcome[3] : 0];
}

static char *put_name(char *to, const struct span *span, bool ended)
{
	switch (span->kind) {
	case SPAN_BSD:
	case SPAN_MACH:
		return put_word(to, syscall_name(span->id));
	case SPAN_FAULT:
		return put_word(to, fault_name(span, ended));
	case SPAN_DISK:
		return put_word(to, id_code(span->id) & DISK_READ ? "read" : "write");
	case SPAN_CPU:
		return put_word(to, "running");
	default:
		return put_quoted(to, span->name);
	}
}

static char *put_call(char *to, const struct span *span, bool ended)
{
	const uint64_t *outcome = span->outcome;
	unsigned traits = syscall_traits(span->id);
	bool returned = ended && (uint32_t)outcome[0] == 0;
	to = put(put_int(put(to, ",\"errno\":"), ended, outcome[0]), ",\"result\":");
	if (traits & SYSCALL_WIDE_RESULT || syscall_name(span->id) == NULL)
		to = put_count(to, returned, outcome[2] << 32 | (uint32_t)outcome[1]);
	else
		to = put_int(to, returned, outcome[1]);
	to = put_quoted(put(to, ",\"path\":"), span->path.text);
	if (span->path.text && span->path.stopped_early)
		to = put(to, ",\"pathCut\":true");
	return traits & SYSCALL_TAKES_FD
	               ? put_int(put(to, ",\"fd\":"), span->has_start, span->subject)
	               : to;
}

static char *put_transfer(char *to, const struct span *span, bool ended)
{
	uint32_t code = id_code(span->id);
	to = put_count(put(to, ",\"bytes\":"), span->has_start, span->subject);
	to = put_int(put(to, ",\"errno\":"), ended, span->outcome[3]);
	to = put_flag(put(to, ",\"paging\":"), code & DISK_PAGING);
	to = put_flag(put(to, ",\"metadata\":"), code & DISK_METADATA);
	to = put_flag(put(to, ",\"async\":"), code & DISK_ASYNC);
	return put_quoted(put(to, ",\"path\":"), ended ? span->path.text : NULL);
}

static char *put_details(char *to, const struct span *span, bool ended)
{
	switch (span->kind) {
	case SPAN_BSD:
		return put_call(to, span, ended);
	case SPAN_MACH:
		return put_count(put(to, ",\"result\":"), ended, (uint32_t)span->outcome[0]);
	case SPAN_FAULT:
		to = put_hex(put(to, ",\"address\":"), span->subject, 1);
		return put_int(put(to, ",\"result\":"), ended, span->outcome[2]);
	case SPAN_DISK:
		return put_transfer(to, span, ended);
	case SPAN_CPU:
		return put_count(put(to, ",\"cpu\":"), true, span->subject);
	case SPAN_SIGNPOST:
		to = put_quoted(put(to, ",\"subsystem\":"), span->subsystem);
		return put_quoted(put(to, ",\"category\":"), span->category);
	default:
		return to;
	}
}

static char *put_times(char *to, const struct span *span, enum span_reason reason,
                       struct timebase timebase)
{
	to = put_count(put(to, ",\"ticks\":"), span->has_start, span->ticks.from);
	if (!span->has_start)
		to = put_count(put(to, ",\"endTicks\":"), span->has_end, span->ticks.to);
	to = put(to, ",\"traceSeconds\":");
	to = span->has_start && timebase.numer
	             ? put_time(to, timebase, span->ticks.from, 1000000000)
	             : put(to, "null");
	if (reason == SPAN_MEASURED) {
		to = put_time(put(to, ",\"ms\":"), timebase, span->ticks.to - span->ticks.from,
		              1000000);
		return put_word(put(to, ",\"quality\":"), quality_name(QUALITY_CANDIDATE));
	}
	to = put_word(put(to, ",\"ms\":null,\"quality\":"), quality_name(QUALITY_MISSING));
	return put_word(put(to, ",\"reason\":"), span_reason_names[reason]);
}

/* `ending` is the capture's stamp, the closing brace and the line end. */
static void line_write(const struct span *span, enum span_reason reason,
                       const struct capture *capture, const struct buf *ending)
{
	struct timebase timebase = capture->timebase;
	/* Across a gap, the END may be that of a later call. */
	bool ended = span->has_end && reason != SPAN_GAP && reason != SPAN_OUT_OF_ORDER;
	char *to = out_reserve(FIXED_CAPACITY + quoted_size(span->name) +
	                       quoted_size(span->process) + quoted_size(span->path.text) +
	                       quoted_size(span->subsystem) + quoted_size(span->category));
	to = put_word(put(to, "{\"type\":"), record_name(RECORD_SPAN));
	to = put_word(put(to, ",\"kind\":"), span_kind_names[span->kind]);
	to = put(put_name(put(to, ",\"name\":"), span, ended), ",\"id\":");
	to = span->kind == SPAN_CPU || span->kind == SPAN_SIGNPOST ? put(to, "null")
	                                                           : put_hex(to, span->id, 8);
	to = put_count(put(to, ",\"pid\":"), span->pid != NO_PID, (uint64_t)span->pid);
	to = put_quoted(put(to, ",\"process\":"), span->process);
	if (span->process && capture_is_bystander(capture, span->process->json + 1))
		to = put(to, ",\"bystander\":true");
	to = put_count(put(to, ",\"tid\":"), span->tid != 0, span->tid);
	out_commit(put_details(put_times(to, span, reason, timebase), span, ended));
	out_write(ending->data, ending->size);
}

enum {
	HOLD_SECONDS = 1,
	HOLD_HOST_TICKS = 4, /* two come each second */
	CAPACITY = 65536,
	MAX_PATH_BYTES = 4 << 20,
};

static enum span_reason reason_of(const struct span_queue *queue, const struct span *span)
{
	if (!span->has_start)
		return SPAN_NO_START;
	if (span->cut_by_gap || loss_overlaps(queue->loss, span->ticks.from, span->ticks.to))
		return SPAN_GAP;
	if (!span->has_end)
		return SPAN_NO_END;
	if (span->ticks.to < span->ticks.from)
		return SPAN_OUT_OF_ORDER;
	if (span->from_arrival && queue->maybe_selected)
		return SPAN_SELECTED;
	return queue->capture->timebase.numer ? SPAN_MEASURED : SPAN_NO_TIMEBASE;
}

static void make_ending(struct span_queue *queue)
{
	json_t *stamp = capture_stamp(queue->capture, json_object());
	record_format(&queue->ending, stamp);
	queue->ending.data[0] = ',';
	buf_add_text(&queue->ending, "\n");
	json_decref(stamp);
	if (queue->capture->timebase.numer == 0)
		complain(STATUS_DONE,
		         "the input has no clock, so no span has a length; give --timebase");
}

static void write_first(struct span_queue *queue)
{
	struct span *span = &queue->ring[queue->first];
	struct span_path *path = &span->path;
	queue->first = --queue->count ? (queue->first + 1) % CAPACITY : 0;
	queue->path_bytes -= quoted_size(span->path.text);
	if (path->text && loss_overlaps(queue->loss, path->basis.from, path->basis.to)) {
		quoted_release(path->text);
		path->text = NULL;
	}
	if (queue->ending.size == 0)
		make_ending(queue);
	line_write(span, reason_of(queue, span), queue->capture, &queue->ending);
	span_release(span);
}

static bool is_due(const struct span_queue *queue, uint64_t now)
{
	uint64_t ended = queue->ring[queue->first].ticks.to;
	return queue->count == CAPACITY || queue->path_bytes > MAX_PATH_BYTES ||
	       (now > ended &&
	        now - ended > timebase_ticks(queue->capture->timebase, HOLD_SECONDS));
}

void queue_add(struct span_queue *queue, const struct span *span)
{
	if (queue->ring == NULL)
		queue->ring = xrealloc(NULL, CAPACITY, sizeof *span);
	while (queue->count && is_due(queue, span->ticks.to))
		write_first(queue);
	struct span *last = &queue->ring[(queue->first + queue->count++) % CAPACITY];
	*last = *span;
	last->queued_at = queue->host_ticks;
	queue->path_bytes += quoted_size(span->path.text);
}

void queue_tick(struct span_queue *queue)
{
	queue->host_ticks++;
	while (queue->count &&
	       queue->host_ticks - queue->ring[queue->first].queued_at >= HOLD_HOST_TICKS)
		write_first(queue);
}

void queue_finish(struct span_queue *queue)
{
	while (queue->count)
		write_first(queue);
	buf_free(&queue->ending);
	free(queue->ring);
	*queue = (struct span_queue){ .capture = queue->capture, .loss = queue->loss };
}
