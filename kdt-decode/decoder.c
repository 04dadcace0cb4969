#include "kdt-decode/decoder.h"

#include "kdt-decode/output/reject.h"
#include "kdt-decode/unpack/unpack.h"

bool decoder_stackshot(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t offset)
{
	struct stackshot shot = { .context = decoder,
		                  .thread = writer_thread,
		                  .mapping = writer_mapping };
	bool whole = stackshot_read(&shot, bytes, size);
	writer_clock(&decoder->writer, &shot.clock);
	if (!whole)
		reject_at(offset + shot.fault_offset, shot.fault, raw_bytes(bytes, size));
	return whole;
}

void decoder_end_stackshot(struct decoder *decoder)
{
	struct buf *bytes = &decoder->stackshot.bytes;
	if (bytes->size == 0)
		return;
	/* What was taken for the rest of a damaged stackshot may have been records. */
	if (!decoder_stackshot(decoder, (const uint8_t *)bytes->data, bytes->size, 0) &&
	    decoder->stackshot.pieces > 1) {
		writer_lose(&decoder->writer, "input");
		decoder->lost_step = true;
	}
	buf_free(bytes);
	memset(&decoder->stackshot, 0, sizeof decoder->stackshot);
}

void decoder_stackshot_piece(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
	struct buf *held = &decoder->stackshot.bytes;
	buf_add(held, bytes, size);
	decoder->stackshot.pieces++;
	if (held->size > UNPACK_MAX_BYTES ||
	    !stackshot_is_cut(&decoder->stackshot.extent, (const uint8_t *)held->data, held->size))
		decoder_end_stackshot(decoder);
}

static void on_header(void *decoder, const struct trace_header *header)
{
	writer_clock(&((struct decoder *)decoder)->writer, header);
}

static void on_stackshot(void *decoder, const uint8_t *bytes, size_t size, uint64_t offset)
{
	decoder_stackshot(decoder, bytes, size, offset);
}

static void on_fault(void *decoder, const char *why, uint64_t offset)
{
	reject_at(offset, why, NULL);
	writer_lose(&((struct decoder *)decoder)->writer, "input");
}

void decoder_start(struct decoder *decoder)
{
	decoder->trace.sink = (struct trace_sink){ decoder,       writer_events, on_header,
		                                   writer_thread, on_stackshot,  on_fault };
	trace_restart(&decoder->trace, false);
	decoder->lost_step = false;
	decoder->continuous = (struct continuous_clock){ 0 };
	writer_begin(&decoder->writer);
}

bool decoder_end_trace(struct decoder *decoder)
{
	struct trace *trace = &decoder->trace;
	bool whole = trace_whole(trace);
	decoder_end_stackshot(decoder);
	if (!whole && trace->part != TRACE_UNREADABLE)
		reject_at(trace->offset,
		          trace->part == TRACE_RECORDS && trace->carry.size
		                  ? "the trace is cut short inside a record"
		                  : "the trace is cut short",
		          raw_bytes(trace->carry.data, trace->carry.size));
	trace_restart(trace, false);
	return whole;
}

void decoder_lose(struct decoder *decoder, const char *cause)
{
	/*
	 * What was carried over lacks its rest, and what comes next may lack its start. Before the
	 * first record, that may be the start of a stackshot.
	 */
	decoder->lost_step |= !trace_whole(&decoder->trace) || decoder->stackshot.bytes.size ||
	                      decoder->writer.last_ticks == 0;
	decoder_end_stackshot(decoder);
	trace_restart(&decoder->trace, false);
	writer_lose(&decoder->writer, cause);
}
