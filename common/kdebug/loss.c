#include "common/kdebug/loss.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/status.h"
#include "common/ndjson/field.h"

enum {
	MAX_GAPS = 8192
};

const char *const gap_cause_names[GAP_CAUSE_COUNT] = { "input", "device", "host", "unmarked" };

static void merge_older_half(struct loss *loss)
{
	for (size_t i = 0; i < MAX_GAPS / 4; i++) {
		struct gap first = loss->gaps[2 * i], second = loss->gaps[2 * i + 1];
		if (second.ticks.from < first.ticks.from)
			first.ticks.from = second.ticks.from;
		if (second.ticks.to > first.ticks.to)
			first.ticks.to = second.ticks.to;
		loss->gaps[i] = first;
	}
	memmove(loss->gaps + MAX_GAPS / 4, loss->gaps + MAX_GAPS / 2,
	        MAX_GAPS / 2 * sizeof *loss->gaps);
	loss->gap_count -= MAX_GAPS / 4;
}

/* When the list is full, old gaps merge in pairs: that can add doubt, and never removes any. */
void loss_add(struct loss *loss, struct gap gap)
{
	if (loss->gap_count == MAX_GAPS)
		merge_older_half(loss);
	loss->gaps = xgrow(loss->gaps, &loss->gap_capacity, loss->gap_count + 1, sizeof gap);
	loss->gaps[loss->gap_count++] = gap;
	if (gap.ticks.to > loss->latest_end)
		loss->latest_end = gap.ticks.to;
	if (loss->gap)
		loss->gap(loss->context, &gap);
}

static void open_gap(struct loss *loss, uint64_t from, enum gap_cause cause)
{
	if (!loss->is_open || from < loss->open.ticks.from)
		loss->open = (struct gap){ { from, UINT64_MAX }, cause };
	loss->is_open = true;
}

void loss_note_event(struct loss *loss, const struct event *event)
{
	if (event->id == ID_LOST_EVENTS) {
		if (!loss->marker_announced || loss->marker_ticks != event->ticks)
			loss_add(loss,
			         (struct gap){ { loss->last_ticks, event->ticks }, GAP_DEVICE });
		loss->marker_announced = false;
	}
	if (loss->is_open && event->tid) {
		loss->open.ticks.to = event->ticks;
		loss->is_open = loss->drop_announced = false;
		loss_add(loss, loss->open);
	}
}

static void take_gap(struct loss *loss, const json_t *json)
{
	struct gap gap = { { 0, UINT64_MAX }, GAP_INPUT };
	field_u64(json, "fromTicks", &gap.ticks.from);
	field_u64(json, "toTicks", &gap.ticks.to);
	for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
		if (field_is(json, "cause", gap_cause_names[cause]))
			gap.cause = cause;
	if (gap.cause == GAP_DEVICE) {
		loss->marker_announced = true;
		loss->marker_ticks = gap.ticks.to;
	} else if (gap.cause == GAP_HOST) {
		if (!loss->drop_announced)
			loss->drops++;
		else if (loss->open.cause == GAP_HOST)
			loss->is_open = false;
		loss->drop_announced = false;
	}
	/* Damage with neither end, as in one of a bundle's tables, may lie anywhere. */
	bool anywhere = gap.cause == GAP_INPUT && gap.ticks.from == 0;
	if (gap.ticks.to == UINT64_MAX && gap.cause != GAP_DEVICE && !anywhere)
		open_gap(loss, gap.ticks.from, gap.cause);
	else
		loss_add(loss, gap);
}

void loss_record(struct loss *loss, const struct record *record)
{
	if (record->type == RECORD_GAP) {
		take_gap(loss, record->json);
	} else if (record->type == RECORD_DROP &&
	           (record->source == SOURCE_KDEBUG || !field_text(record->json, "source"))) {
		loss->drops++;
		loss->drop_announced = true;
		/* Its gap comes only with the next event, and a result may be due before that. */
		open_gap(loss, loss->last_ticks, GAP_HOST);
	}
}

bool loss_overlaps(const struct loss *loss, uint64_t from, uint64_t to)
{
	for (size_t i = from < loss->latest_end ? loss->gap_count : 0; i > 0; i--)
		if (gap_overlaps(&loss->gaps[i - 1], from, to))
			return true;
	return loss->is_open && gap_overlaps(&loss->open, from, to);
}

void loss_clear(struct loss *loss)
{
	free(loss->gaps);
	*loss = (struct loss){ .context = loss->context, .gap = loss->gap };
}

enum {
	MAX_STEP_SECONDS = 10
};

bool order_step_back(struct loss *loss, struct timebase timebase, uint64_t from, uint64_t to)
{
	if (from - to > timebase_ticks(timebase, MAX_STEP_SECONDS))
		return false;
	if (!loss->met_disorder)
		complain(STATUS_DONE,
		         "the trace's time goes back; records that repeat or come late "
		         "are left out, and their time counts as a gap");
	loss->met_disorder = true;
	uint64_t end = from > loss->last_ticks ? from : loss->last_ticks;
	struct interval last =
		loss->gap_count ? loss->gaps[loss->gap_count - 1].ticks : (struct interval){ 0 };
	if (last.from > to || last.to < end)
		loss_add(loss, (struct gap){ { to, end }, GAP_INPUT });
	return true;
}
