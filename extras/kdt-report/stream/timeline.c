#include "extras/kdt-report/stream/timeline.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "common/schema/quality.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	HALF = MAX_LISTED / 2
};

/* NULL if there are too many. */
static struct lane *lane_of(struct timeline *timeline, enum lane_kind kind, const char *name)
{
	for (size_t i = 0; i < timeline->lane_count; i++)
		if (timeline->lanes[i]->kind == kind && strcmp(timeline->lanes[i]->name, name) == 0)
			return timeline->lanes[i];
	/* Scenes with ever new names must leave lanes for the hangs and the apps. */
	if (timeline->lane_count >= (kind == LANE_SCENE ? MAX_LANES / 2 : MAX_LANES)) {
		timeline->lacks_lanes = true;
		return NULL;
	}
	struct lane *lane = timeline->lanes[timeline->lane_count++] = xcalloc(1, sizeof *lane);
	lane->kind = kind;
	lane->name = xstrdup(name);
	return lane;
}

static void add_stretch(struct lane *lane, enum stretch stretch, double from, double to)
{
	struct point point;
	if (!(from <= to))
		return;
	memset(&point, 0, sizeof point); /* its padding is stored too */
	point.from = from;
	point.to = to;
	point.value = stretch;
	store_add(&lane->stretches, &point, sizeof point);
	lane->stretch_count++;
}

void lane_walk(const struct lane *lane, point_visit *visit, void *context)
{
	for (uint64_t i = 0; i < lane->stretch_count; i++) {
		struct point point;
		store_read(&lane->stretches, i * sizeof point, &point, sizeof point);
		visit(context, &point);
	}
}

static void enter(struct lane *lane, enum stretch stretch, double time)
{
	if (lane == NULL)
		return;
	if (lane->open != STRETCH_NONE)
		add_stretch(lane, lane->open, lane->since, time);
	lane->open = stretch;
	lane->since = time;
}

static void add_one(struct lane *lane, enum stretch stretch, double time, double ms)
{
	if (lane == NULL)
		return;
	add_stretch(lane, stretch, time, time + ms / 1000);
	lane->count++;
}

/* A NULL name ends the scene, and begins none. */
static void begin_scene(struct timeline *timeline, const char *name, double time)
{
	enter(timeline->scene, STRETCH_NONE, time);
	timeline->scene = name ? lane_of(timeline, LANE_SCENE, name) : NULL;
	enter(timeline->scene, STRETCH_ACTIVE, time);
	if (timeline->scene)
		timeline->scene->count++;
}

static const char *life_subject(const json_t *life)
{
	const json_t *exit = json_object_get(life, "exit");
	const char *text = phrase_app(life, "unknown app");
	phrase_list(&text, phrase_named("pid", life, "pid"));
	phrase_list(&text, phrase_named("generation", life, "generation"));
	if (field_is(life, "event", "observed-running") ||
	    field_is(life, "event", "observed-rebound"))
		phrase_list(&text, field_true(life, "foreground") ? "in the foreground" : NULL);
	phrase_list(&text, phrase_named("exit cause", exit, "cause"));
	phrase_list(&text, phrase_experimental(exit));
	return phrase_join(text, ": ", phrase_field(exit, "text", NULL));
}

static struct happening add_life(struct lane *lane, const json_t *life, double time)
{
	const json_t *exit = json_object_get(life, "exit");
	bool ended = field_is(life, "event", "observed-terminated");
	bool front =
		field_is(life, "event", "observed-foreground") || field_true(life, "foreground");
	bool killed = field_text(exit, "cause") && !field_is(exit, "cause", "voluntary");
	enter(lane, ended ? STRETCH_NONE : front ? STRETCH_ACTIVE : STRETCH_RUNNING, time);
	if (ended || field_is(life, "event", "observed-rebound"))
		add_one(lane, STRETCH_EXIT, time, 0);
	return (struct happening){ phrase_field(life, "event", NO_VALUE), life_subject(life),
		                   killed ? TONE_BAD : TONE_STRONG, time };
}

static struct happening add_stall(struct lane *lane, const char *what, const json_t *record,
                                  double time)
{
	const char *text = phrase("%s%s ms", quality_of(record) == QUALITY_PARTIAL ? "over " : "",
	                          phrase_ms(record, "ms"));
	add_one(lane, STRETCH_STALL, time, json_number_value(json_object_get(record, "ms")));
	if (lane)
		lane->experimental |= field_true(record, "experimental");
	phrase_list(&text, phrase_app(record, NULL));
	phrase_list(&text, phrase_named("pid", record, "pid"));
	phrase_list(&text, phrase_named("cause", record, "cause"));
	phrase_list(&text, phrase_experimental(record));
	return (struct happening){ what, text, TONE_WARN, time };
}

static size_t place_of(size_t number)
{
	return number < HALF ? number : HALF + number % HALF;
}

static void free_happening(struct happening *happening)
{
	free((char *)happening->what);
	free((char *)happening->subject);
}

static void list(struct timeline *timeline, struct happening happening)
{
	struct happening *place = &timeline->listed[place_of(timeline->count++)];
	free_happening(place);
	*place = happening;
	place->what = xstrdup(happening.what);
	place->subject = xstrdup(happening.subject);
}

struct happening timeline_add(struct timeline *timeline, const struct record *record, double time)
{
	const json_t *json = record->json;
	const char *app = phrase_app(json, "unknown app");
	struct happening happening = { 0 };
	if (record->type == RECORD_LIFE) {
		happening = add_life(lane_of(timeline, LANE_APP, app), json, time);
	} else if (record->type == RECORD_HANG) {
		happening = add_stall(lane_of(timeline, LANE_HANG, app), "hang", json, time);
	} else if (record->type == RECORD_MARK) {
		happening = (struct happening){ "mark", phrase_field(json, "name", NO_VALUE),
			                        TONE_STRONG, time };
		timeline->has_marks = true;
		begin_scene(timeline, happening.subject, time);
	} else if (field_true(json, "jank") || field_true(json, "bigJank")) {
		const char *what = field_true(json, "bigJank") ? "big jank" : "jank";
		/* There may be several a second: they are drawn and counted, and not listed. */
		return add_stall(lane_of(timeline, LANE_JANK, what), what, json, time);
	}
	if (happening.what)
		list(timeline, happening);
	return happening;
}

void timeline_add_metric(struct timeline *timeline, const char *scene, double time)
{
	const struct lane *lane = timeline->scene;
	/* A slower source may still be reporting on the scene before. */
	if (timeline->has_marks || (lane && !(time > lane->since)))
		return;
	const char *name = scene ? phrase("%s", scene) : NULL;
	if (lane && name ? strcmp(lane->name, name) != 0 : lane || name)
		begin_scene(timeline, name, time);
}

void timeline_close(struct timeline *timeline, double time)
{
	for (size_t i = 0; i < timeline->lane_count; i++)
		enter(timeline->lanes[i], STRETCH_NONE, time);
}

const struct happening *timeline_listed(const struct timeline *timeline, size_t index)
{
	size_t skipped = timeline->count > MAX_LISTED ? timeline->count - MAX_LISTED : 0;
	return &timeline->listed[place_of(index < HALF ? index : index + skipped)];
}

void timeline_free(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->lane_count; i++) {
		free(timeline->lanes[i]->name);
		store_free(&timeline->lanes[i]->stretches);
		free(timeline->lanes[i]);
	}
	for (size_t i = 0; i < MAX_LISTED; i++)
		free_happening(&timeline->listed[i]);
}
