#include "common/kdebug/loss.h"

#include <string.h>

#include "common/base/status.h"
#include "common/ndjson/field.h"

enum {
	MAX_GAPS = 8192,
	MAX_STEP_SECONDS = 10,
};

const char *const gap_cause_names[GAP_CAUSE_COUNT] = { "input", "device", "host", "unmarked" };

/* Old gaps merge in pairs: that can add doubt, and never removes any. */
static void merge_older_half(struct gap *gaps)
{
	for (size_t i = 0; i < MAX_GAPS / 4; i++) {
		struct interval second = gaps[2 * i + 1].ticks;
		gaps[i] = gaps[2 * i];
		if (second.from < gaps[i].ticks.from)
			gaps[i].ticks.from = second.from;
		if (second.to > gaps[i].ticks.to)
			gaps[i].ticks.to = second.to;
	}
	memmove(gaps + MAX_GAPS / 4, gaps + MAX_GAPS / 2, MAX_GAPS / 2 * sizeof *gaps);
}

void loss_add(struct loss *loss, struct gap gap)
{
	if (loss->gaps.count == MAX_GAPS) {
		merge_older_half(loss->gaps.items);
		loss->gaps.count -= MAX_GAPS / 4;
	}
	list_add(&loss->gaps, gap);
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
		struct gap gap = { { loss->last_ticks, event->ticks }, GAP_DEVICE };
		if (!loss->marker_announced || loss->marker_ticks != event->ticks)
			loss_add(loss, gap);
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

const struct gap *loss_next(const struct loss *loss, const struct gap *previous)
{
	if (previous == &loss->open)
		return NULL;
	size_t index = previous ? (size_t)(previous - loss->gaps.items) + 1 : 0;
	if (index < loss->gaps.count)
		return &loss->gaps.items[index];
	return loss->is_open ? &loss->open : NULL;
}

void loss_clear(struct loss *loss)
{
	free(loss->gaps.items);
	*loss = (struct loss){ .context = loss->context, .gap = loss->gap };
}

bool loss_step_back(struct loss *loss, struct timebase timebase, uint64_t from, uint64_t to)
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
		loss->gaps.count ? list_last(&loss->gaps)->ticks : (struct interval){ 0 };
	if (last.from > to || last.to < end)
		loss_add(loss, (struct gap){ { to, end }, GAP_INPUT });
	return true;
}

void continuity_forget(struct continuity *continuity)
{
	memset(continuity->cores, 0, sizeof continuity->cores);
}

enum link continuity_link(struct continuity *continuity, const struct event *event,
                          uint64_t *from_ticks)
{
	if (event->id == ID_LOST_EVENTS)
		continuity_forget(continuity);
	if (event->id == ID_LOST_EVENTS || event->cpu >= MAX_CORES)
		return LINK_NONE;
	struct core_chain *core = &continuity->cores[event->cpu];
	struct core_chain incoming = { event->args[1], event->ticks };
	/* Records that are out of order form no chain. */
	bool is_linked = core->tid && core->ticks <= event->ticks;
	const struct core_chain *stale = is_linked && core->tid != event->tid ? core : NULL;
	/* A thread is on one core at a time, and the core that it left may not switch for long. */
	for (uint32_t cpu = 0; cpu < continuity->core_count && stale == NULL; cpu++) {
		const struct core_chain *other = &continuity->cores[cpu];
		if (other->tid == incoming.tid && other->tid && other != core &&
		    other->ticks < event->ticks)
			stale = other;
	}
	if (event->cpu >= continuity->core_count)
		continuity->core_count = event->cpu + 1;
	continuity->links += is_linked || stale;
	if (stale) {
		continuity->broken++;
		*from_ticks = stale->ticks;
		continuity_forget(continuity);
	}
	*core = incoming;
	if (stale)
		return LINK_BROKEN;
	return is_linked ? LINK_WHOLE : LINK_NONE;
}
