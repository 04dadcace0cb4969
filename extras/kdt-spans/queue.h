/*
 * Judges spans that have ended, and writes them. Each waits for a while first, because loss with no
 * marker shows only at a later switch.
 */
#ifndef KDT_SPANS_QUEUE_H
#define KDT_SPANS_QUEUE_H

#include "common/kdebug/loss.h"
#include "common/schema/capture.h"
#include "extras/kdt-spans/span.h"

/* All but the first two members start as 0. */
struct span_queue {
	const struct capture *capture;
	const struct loss *loss;
	bool maybe_selected; /* the input may hold only some processes' switches */

	struct span *ring; /* in one piece, since so many would not stay in the cache */
	size_t first, count, path_bytes;
	uint32_t host_ticks;
	struct buf ending; /* of every line of the capture; empty until the first */
};

/* Copies the span, and takes its texts over. */
void queue_add(struct span_queue *queue, const struct span *span);

/* A `tick` has come, so a quiet trace does not hold its last spans for ever. */
void queue_tick(struct span_queue *queue);

/* Writes them all, and forgets the capture. */
void queue_finish(struct span_queue *queue);

#endif
