#include "extras/kdt-report/content/happenings.h"

#include <math.h>

#include "extras/kdt-report/text/phrase.h"

/* Stretches that are closer than one of this many parts of the axis are drawn as one. */
#define RESOLUTION 720

static const struct {
	const char *heading, *noun;
} kinds[LANE_KIND_COUNT] = {
	[LANE_SCENE] = { "scenes", "time" },
	[LANE_APP] = { "lifecycle (solid: foreground, pale: running, red: ended)", "exit" },
	[LANE_HANG] = { "hangs of the main thread", "hang" },
	[LANE_JANK] = { "late frames", "frame" },
};

static const enum shape_kind shapes[STRETCH_COUNT] = {
	[STRETCH_ACTIVE] = SHAPE_BAR,
	[STRETCH_RUNNING] = SHAPE_SOFT_BAR,
	[STRETCH_STALL] = SHAPE_STALL,
	[STRETCH_EXIT] = SHAPE_LIMIT,
};

struct pen {
	struct table *table;
	enum stretch stretch;
	double step;
	struct axis pending; /* NAN if there is none */
};

static void lift(struct pen *pen)
{
	table_shape(pen->table, shapes[pen->stretch], pen->pending.from, pen->pending.to);
}

static void draw(void *context, const struct point *point)
{
	struct pen *pen = context;
	if (point->value != (double)pen->stretch)
		return;
	if (point->from >= pen->pending.from && point->from <= pen->pending.to + pen->step) {
		if (pen->stretch != STRETCH_EXIT)
			pen->pending.to = fmax(pen->pending.to, point->to);
		return;
	}
	lift(pen);
	pen->pending = (struct axis){ point->from, point->to };
}

static const char *lane_name(const struct lane *lane)
{
	return lane->experimental ? phrase("%s (experimental)", lane->name) : lane->name;
}

static void add_lane(struct table *table, const struct lane *lane)
{
	double step = (table->axis.to - table->axis.from) / RESOLUTION;
	table_row(table, TONE_PLAIN, lane_name(lane),
	          lane->count ? phrase_count((double)lane->count, kinds[lane->kind].noun) : NULL);
	for (enum stretch stretch = STRETCH_NONE + 1; stretch < STRETCH_COUNT; stretch++) {
		struct pen pen = { table, stretch, step, { NAN, NAN } };
		lane_walk(lane, draw, &pen);
		lift(&pen);
	}
}

void happenings_add_lanes(struct table *table, const struct timeline *timeline)
{
	for (enum lane_kind kind = 0; kind < LANE_KIND_COUNT; kind++) {
		size_t before = table->count;
		for (size_t i = 0; i < timeline->lane_count; i++) {
			if (timeline->lanes[i]->kind != kind)
				continue;
			if (table->count == before)
				table_heading(table, kinds[kind].heading);
			add_lane(table, timeline->lanes[i]);
		}
	}
	if (timeline->lacks_lanes)
		table_heading(table, "there are more scenes or processes than are drawn");
}

void happenings_show(struct page *page, const struct timeline *timeline)
{
	struct table table = { .titles = { "<Event", ">time", "<Of" } };
	const char *frames = NULL;
	for (size_t i = 0; i < timeline->count && i < MAX_LISTED; i++) {
		const struct happening *happening = timeline_listed(timeline, i);
		if (i == MAX_LISTED / 2 && timeline->count > MAX_LISTED)
			table_heading(&table, phrase("%zu more in between; --format csv has all",
			                             timeline->count - MAX_LISTED));
		table_row(&table, happening->tone == TONE_STRONG ? TONE_PLAIN : happening->tone,
		          happening->what, phrase_time(happening->time), happening->subject);
	}
	if (table.count)
		page_subheading(page, "Events; the lifecycle is as seen by polling");
	page_table(page, &table);
	for (size_t i = 0; i < timeline->lane_count; i++)
		if (timeline->lanes[i]->kind == LANE_JANK)
			phrase_list(&frames, phrase("%zu %s", timeline->lanes[i]->count,
			                            lane_name(timeline->lanes[i])));
	page_line(page, "late frames", TONE_WARN, frames);
}
