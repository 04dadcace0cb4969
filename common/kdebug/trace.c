#include "common/kdebug/trace.h"

#include <string.h>

#include "common/apple/magic.h"
#include "common/base/text.h"
#include "common/schema/event.h"

enum {
	PAGE = 4096,
	THREAD_BYTES = 32,
	THREAD_NAME_BYTES = 20,
	CPU_ENTRY_BYTES = 16,
	CHUNK_HEAD_BYTES = 16,
	CHUNK_THREADS = 0x1d00,
	CHUNK_RECORDS = 0x1e00,
	CHUNK_COMPRESSED = 0x1f00,
	CHUNK_STACKSHOT = 0x8002,
	MAX_THREADS = 1 << 20,
	MAX_STACKSHOT_BYTES = 64 << 20,
	MAX_CPUS = 256,
};

#define MAX_CHUNK_BYTES ((UINT64_C(1) << 48) - 1)
#define NARROW "the trace has the 32-byte records of a 32-bit kernel, which kdt does not read"

static void report(struct trace *trace, const char *why, uint64_t offset)
{
	if (trace->sink.fault)
		trace->sink.fault(trace->sink.context, why, offset);
}

static void give_up(struct trace *trace, const char *why, uint64_t offset)
{
	report(trace, why, offset);
	trace->part = TRACE_UNREADABLE;
}

static void go_to(struct trace *trace, enum trace_part part, uint64_t offset, uint64_t alignment)
{
	trace->part = part;
	trace->skip = ((offset + alignment - 1) & ~(alignment - 1)) - trace->offset;
}

static void take_magic(struct trace *trace, const uint8_t *item)
{
	static const enum trace_part headers[] = { TRACE_UNREADABLE, TRACE_HEADER_V1,
		                                   TRACE_HEADER_V2, TRACE_HEADER_V3 };
	trace->version = magic_trace_version(magic_of(item, 4, NULL));
	trace->part = headers[trace->version];
	if (trace->version == 0)
		report(trace, "the magic number is not that of a kdebug file", 0);
}

static struct timebase timebase_of(uint64_t ticks_per_second)
{
	uint64_t divisor = 1000000000;
	for (uint64_t other = ticks_per_second; other;) {
		uint64_t rest = divisor % other;
		divisor = other;
		other = rest;
	}
	if (ticks_per_second == 0 || ticks_per_second / divisor > UINT32_MAX)
		return (struct timebase){ 0 };
	return (struct timebase){ (uint32_t)(1000000000 / divisor),
		                  (uint32_t)(ticks_per_second / divisor) };
}

/* `item` starts after the magic number, at offset 4. */
static void take_old_header(struct trace *trace, const uint8_t *item)
{
	bool v2 = trace->version == 2;
	struct trace_header header = { .timebase = timebase_of(v2 ? le64(item + 20) : 0) };
	if (v2 && !(le32(item + 16) & 1)) {
		give_up(trace, NARROW, 20);
	} else if (le32(item) > MAX_THREADS) {
		give_up(trace, "the thread map claims more than 1048576 entries", 4);
	} else {
		if (trace->sink.header)
			trace->sink.header(trace->sink.context, &header);
		trace->part = TRACE_THREADS;
		trace->part_end = trace->offset + (uint64_t)le32(item) * THREAD_BYTES;
	}
}

static void take_v3_header(struct trace *trace, const uint8_t *item)
{
	uint64_t length = le64(item + 4), seconds = le64(item + 28);
	struct trace_header header = {
		.ticks = le64(item + 20),
		.unix_micros = seconds ? seconds * 1000000 + le32(item + 36) : 0,
	};
	if (le32(item + 12) && le32(item + 16))
		header.timebase = (struct timebase){ le32(item + 12), le32(item + 16) };
	if (!(le32(item + 48) & 1)) {
		give_up(trace, NARROW, 52);
	} else if (length < 40 || length > MAX_CHUNK_BYTES) {
		give_up(trace, "the header has an impossible length", 8);
	} else {
		if (trace->sink.header)
			trace->sink.header(trace->sink.context, &header);
		trace->part_end = CHUNK_HEAD_BYTES + length;
		go_to(trace, TRACE_CHUNK_HEAD, trace->part_end, 8);
	}
}

static void take_thread(struct trace *trace, const uint8_t *item)
{
	char name[THREAD_NAME_BYTES + 1] = { 0 };
	uint32_t pid = le32(item + 8);
	memcpy(name, item + 12, THREAD_NAME_BYTES);
	name[text_whole(name, strlen(name))] = '\0';
	if (pid == 0 || pid > INT32_MAX || trace->sink.thread == NULL)
		return;
	/* 0 marks an unused entry, so the kernel's own threads say 1. */
	if (pid == 1 && strcmp(name, "kernel_task") == 0)
		pid = 0;
	trace->sink.thread(trace->sink.context, le64(item), (int32_t)pid, name);
}

static void take_cpu_map(struct trace *trace, const uint8_t *item)
{
	bool present = magic_of(item, 4, NULL) == MAGIC_TRACE_V1 && le32(item + 4) <= MAX_CPUS;
	go_to(trace, TRACE_RECORDS,
	      trace->offset + (present ? le32(item + 4) * CPU_ENTRY_BYTES : 0), PAGE);
}

static void take_chunk_head(struct trace *trace, const uint8_t *item)
{
	uint64_t start = trace->offset - CHUNK_HEAD_BYTES, length = le64(item + 8);
	uint32_t tag = le32(item);
	if (length > MAX_CHUNK_BYTES) {
		give_up(trace, "a chunk has an impossible length", start);
		return;
	}
	/* The kernel leaves the 8 bytes before the records out of the length. */
	if (tag == CHUNK_RECORDS && length % EVENT_BYTES == 0)
		length += 8;
	trace->part_end = trace->offset + length;
	go_to(trace, TRACE_CHUNK_HEAD, trace->part_end, 8);
	if (tag == CHUNK_RECORDS && length % EVENT_BYTES == 8)
		go_to(trace, TRACE_RECORDS, trace->offset + 8, 1);
	else if (tag == CHUNK_RECORDS)
		report(trace, "a chunk of records has a length that is no whole number of them",
		       start);
	else if (tag == CHUNK_COMPRESSED)
		report(trace,
		       "a chunk of compressed records is unsupported: its encoding is unpublished",
		       start);
	else if (tag == CHUNK_THREADS)
		go_to(trace, TRACE_THREADS, trace->offset, 1);
	else if (tag == CHUNK_STACKSHOT && length > MAX_STACKSHOT_BYTES)
		report(trace, "a stackshot is larger than 64 MiB", start);
	else if (tag == CHUNK_STACKSHOT && length)
		go_to(trace, TRACE_STACKSHOT, trace->offset, 1);
}

static const struct {
	size_t size; /* of one item */
	void (*take)(struct trace *trace, const uint8_t *item);
} parts[TRACE_UNREADABLE + 1] = {
	[TRACE_RECORDS] = { EVENT_BYTES, NULL },
	[TRACE_MAGIC] = { 4, take_magic },
	[TRACE_HEADER_V1] = { 20, take_old_header },
	[TRACE_HEADER_V2] = { 284, take_old_header },
	[TRACE_HEADER_V3] = { 52, take_v3_header },
	[TRACE_THREADS] = { THREAD_BYTES, take_thread },
	[TRACE_CPU_MAP] = { 8, take_cpu_map },
	[TRACE_CHUNK_HEAD] = { CHUNK_HEAD_BYTES, take_chunk_head },
};

static size_t item_size(const struct trace *trace)
{
	return trace->part == TRACE_STACKSHOT ? (size_t)(trace->part_end - trace->offset)
	                                      : parts[trace->part].size;
}

static void leave_finished_part(struct trace *trace)
{
	bool counted = trace->part == TRACE_THREADS || trace->part == TRACE_STACKSHOT ||
	               (trace->part == TRACE_RECORDS && trace->version == 3);
	uint64_t left = trace->part_end - trace->offset - trace->skip;
	if (!counted || (left > 0 && left >= item_size(trace)))
		return;
	if (trace->version == 3)
		go_to(trace, TRACE_CHUNK_HEAD, trace->part_end, 8);
	else if (trace->version == 2)
		go_to(trace, TRACE_RECORDS, trace->part_end, PAGE);
	else
		trace->part = TRACE_CPU_MAP;
}

/* Takes one item, or as many records as there are. Returns the bytes taken. */
static size_t take(struct trace *trace, const uint8_t *item, size_t available)
{
	size_t size = item_size(trace);
	if (trace->part == TRACE_RECORDS) {
		if (trace->version == 3 && trace->part_end - trace->offset < available)
			available = (size_t)(trace->part_end - trace->offset);
		size = available - available % EVENT_BYTES;
	}
	trace->offset += size;
	if (trace->part == TRACE_RECORDS)
		trace->sink.events(trace->sink.context, item, size / EVENT_BYTES);
	else if (trace->part != TRACE_STACKSHOT)
		parts[trace->part].take(trace, item);
	else if (trace->sink.stackshot)
		trace->sink.stackshot(trace->sink.context, item, size, trace->offset - size);
	leave_finished_part(trace);
	return size;
}

static size_t carry_over(struct trace *trace, const uint8_t *bytes, size_t size)
{
	size_t lacking = item_size(trace) - trace->carry.size;
	size_t used = size < lacking ? size : lacking;
	buf_add(&trace->carry, bytes, used);
	if (used == lacking) {
		take(trace, (const uint8_t *)trace->carry.data, trace->carry.size);
		buf_free(&trace->carry);
	}
	return used;
}

void trace_feed(struct trace *trace, const uint8_t *bytes, size_t size)
{
	while (size && trace->part != TRACE_UNREADABLE) {
		size_t used;
		if (trace->skip) {
			used = trace->skip < size ? (size_t)trace->skip : size;
			trace->skip -= used;
			trace->offset += used;
		} else if (trace->carry.size || size < item_size(trace)) {
			used = carry_over(trace, bytes, size);
		} else {
			used = take(trace, bytes, size);
		}
		bytes += used;
		size -= used;
	}
}

void trace_restart(struct trace *trace, bool header)
{
	trace_free(trace);
	*trace = (struct trace){ .sink = trace->sink };
	trace->part = header ? TRACE_MAGIC : TRACE_RECORDS;
}

bool trace_whole(const struct trace *trace)
{
	if (trace->carry.size)
		return false;
	/* The last chunk may lack its padding. */
	if (trace->version == 3)
		return trace->part == TRACE_CHUNK_HEAD && trace->offset >= trace->part_end;
	return trace->part == TRACE_RECORDS && trace->skip == 0;
}

void trace_free(struct trace *trace)
{
	buf_free(&trace->carry);
}

bool trace_plausible(const uint8_t *bytes, size_t size, uint64_t ticks)
{
	for (size_t at = 0; at + EVENT_BYTES <= size; at += EVENT_BYTES) {
		struct event event = event_from_bytes(bytes + at);
		if (event.ticks < ticks || event.ticks == 0 || event.id == 0 ||
		    event.cpu >= MAX_CPUS)
			return false;
		ticks = event.ticks;
	}
	return size > 0 && size % EVENT_BYTES == 0;
}

enum tap_payload trace_payload_kind(const uint8_t *bytes, size_t size)
{
	enum magic magic = magic_of(bytes, size, NULL);
	if (magic == MAGIC_PLIST)
		return TAP_ARCHIVE;
	bool header = (magic == MAGIC_TRACE_V2 || magic == MAGIC_TRACE_V3) && bytes[3] != 0;
	/* The low half of a first timestamp can spell a magic number by chance. */
	if ((!header && magic != MAGIC_STACKSHOT) || trace_plausible(bytes, size, 0))
		return TAP_RECORDS;
	return header ? TAP_HEADER : TAP_STACKSHOT;
}
