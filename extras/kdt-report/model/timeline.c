#include "extras/kdt-report/model/timeline.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "common/schema/quality.h"
#include "extras/kdt-report/text/phrase.h"

#define MAX_MS 1e15

enum {
	HALF = MAX_LISTED / 2
};

/* In a store, its four texts follow it, each with a NUL. An empty one stands for NULL. */
struct stored_event {
	double from, to, ms;
	uint32_t partial, text_size;
};

static void keep(struct timeline *timeline, struct timeline_event event)
{
	const char *all[] = { event.name, event.function, event.detail, event.scene };
	struct buf texts = { 0 };
	for (size_t i = 0; i < COUNT_OF(all); i++)
		buf_add(&texts, all[i] ? all[i] : "", all[i] ? strlen(all[i]) + 1 : 1);
	struct stored_event stored = { event.from, event.to, event.ms, event.partial,
		                       (uint32_t)texts.size };
	store_add(&timeline->events[event.kind], &stored, sizeof stored);
	store_add(&timeline->events[event.kind], texts.data, texts.size);
	timeline->counts[event.kind]++;
	buf_free(&texts);
}

bool timeline_next(struct timeline_reader *reader, struct timeline_event *event)
{
	const struct store *store = &reader->timeline->events[reader->kind];
	const char **all[] = { &event->name, &event->function, &event->detail, &event->scene };
	struct stored_event stored;
	if (reader->index++ == reader->timeline->counts[reader->kind]) {
		buf_free(&reader->texts);
		return false;
	}
	store_read(store, reader->offset, &stored, sizeof stored);
	char *text = buf_reserve(&reader->texts, stored.text_size);
	store_read(store, reader->offset + sizeof stored, text, stored.text_size);
	reader->offset += sizeof stored + stored.text_size;
	*event = (struct timeline_event){ reader->kind, stored.from, stored.to,
		                          .partial = stored.partial, .ms = stored.ms };
	for (size_t i = 0; i < COUNT_OF(all); text += strlen(text) + 1)
		*all[i++] = *text ? text : NULL;
	return true;
}

static void end_open(struct timeline *timeline, struct open_event *open, double time)
{
	if (open->name && open->since <= time)
		keep(timeline,
		     (struct timeline_event){ open->kind, open->since, time, .name = open->name });
	open->since = NAN;
}

/* A NULL name ends the scene, and begins none. */
static void begin_scene(struct timeline *timeline, const char *name, double time)
{
	end_open(timeline, &timeline->scene, time);
	free(timeline->scene.name);
	timeline->scene = (struct open_event){ EVENT_SCENE, name ? xstrdup(name) : NULL, time };
}

/* NULL if there are too many. */
static struct open_event *app_named(struct timeline *timeline, const char *name)
{
	for (size_t i = 0; i < timeline->app_count; i++)
		if (strcmp(timeline->apps[i].name, name) == 0)
			return &timeline->apps[i];
	if (timeline->app_count == MAX_TIMELINE_APPS)
		return NULL;
	timeline->apps[timeline->app_count] =
		(struct open_event){ EVENT_RUNNING, xstrdup(name), NAN };
	return &timeline->apps[timeline->app_count++];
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

static struct happening add_life(struct timeline *timeline, const json_t *life, double time)
{
	const json_t *exit = json_object_get(life, "exit");
	const char *name = phrase_app(life, "unknown app");
	struct open_event *app = app_named(timeline, name);
	bool ended = field_is(life, "event", "observed-terminated");
	bool front =
		field_is(life, "event", "observed-foreground") || field_true(life, "foreground");
	bool killed = field_text(exit, "cause") && !field_is(exit, "cause", "voluntary");
	if (app) {
		end_open(timeline, app, time);
		app->kind = front ? EVENT_FRONT : EVENT_RUNNING;
		app->since = ended ? NAN : time;
	}
	if (ended || field_is(life, "event", "observed-rebound"))
		keep(timeline,
		     (struct timeline_event){ EVENT_EXIT, time, time, .name = name,
		                              .detail = phrase_field(exit, "cause", NULL) });
	return (struct happening){ phrase_field(life, "event", NO_VALUE), life_subject(life),
		                   killed ? TONE_BAD : TONE_STRONG, time };
}

/* Where its function is, or else what is known of its cause. */
static const char *stall_detail(const json_t *record)
{
	const char *text = phrase_source(phrase_field(record, "image", NULL),
	                                 phrase_field(record, "file", NULL),
	                                 json_number_value(json_object_get(record, "line")));
	const char *aliases = phrase_items(json_object_get(record, "aliases"), 2);
	phrase_list(&text, phrase_named("in", record, "in"));
	phrase_list(&text,
	            aliases ? phrase("in doubt: it shares its address with %s", aliases) : NULL);
	phrase_list(&text, field_true(record, "duringLaunch") ? "during the launch" : NULL);
	phrase_list(&text, phrase_named("cause", record, "cause"));
	const char *kind = phrase_field(record, "kind", phrase_field(record, "description", ""));
	phrase_list(&text, *kind ? kind : NULL);
	phrase_list(&text, field_is(record, "measuredBy", "instruments") ? "measured by Instruments"
	                                                                 : NULL);
	return text;
}

static struct happening add_stall(struct timeline *timeline, enum event_kind kind, const char *what,
                                  const json_t *record, double time)
{
	double ms;
	struct timeline_event event = {
		kind,
		time,
		.partial = quality_of(record) == QUALITY_PARTIAL,
		.name = phrase_app(record, NULL),
		.function = phrase_field(record, "function", NULL),
		.detail = stall_detail(record),
		.scene = phrase_field(record, "scene",
		                      timeline->scene.since <= time ? timeline->scene.name : NULL),
	};
	event.ms = field_real(record, "ms", &ms) && ms >= 0 && ms < MAX_MS ? ms : NAN;
	event.to = time + event.ms / 1000;
	keep(timeline, event);
	timeline->experimental[kind] |= field_true(record, "experimental");
	const char *text = phrase("%s%s ms", event.partial ? "over " : "", phrase_ms(record, "ms"));
	text = phrase_join(text, " in ", event.function);
	phrase_list(&text, event.name);
	phrase_list(&text, phrase_named("pid", record, "pid"));
	phrase_list(&text, event.detail);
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
	struct happening happening = { 0 };
	if (record->type == RECORD_LIFE) {
		happening = add_life(timeline, json, time);
	} else if (record->type == RECORD_HANG) {
		happening = add_stall(timeline, EVENT_HANG, "hang", json, time);
	} else if (record->type == RECORD_MARK) {
		happening = (struct happening){ "mark", phrase_field(json, "name", NO_VALUE),
			                        TONE_STRONG, time };
		timeline->has_marks = true;
		begin_scene(timeline, happening.subject, time);
	} else if (record->type != RECORD_FRAME || field_true(json, "jank") ||
	           field_true(json, "bigJank")) {
		/* There may be several a second: they are drawn and counted, and not listed. */
		return add_stall(timeline, EVENT_JANK,
		                 record->type != RECORD_FRAME  ? record_name(record->type)
		                 : field_true(json, "bigJank") ? "big jank"
		                                               : "jank",
		                 json, time);
	}
	if (happening.what)
		list(timeline, happening);
	return happening;
}

void timeline_add_metric(struct timeline *timeline, const char *scene, double time)
{
	const char *current = timeline->scene.name;
	/* A slower source may still be reporting on the scene before. */
	if (timeline->has_marks || (current && !(time > timeline->scene.since)))
		return;
	const char *name = scene ? phrase("%s", scene) : NULL;
	if (current && name ? strcmp(current, name) != 0 : current || name)
		begin_scene(timeline, name, time);
}

void timeline_close(struct timeline *timeline, double time)
{
	end_open(timeline, &timeline->scene, time);
	for (size_t i = 0; i < timeline->app_count; i++)
		end_open(timeline, &timeline->apps[i], time);
}

const struct happening *timeline_listed(const struct timeline *timeline, size_t index)
{
	size_t skipped = timeline->count > MAX_LISTED ? timeline->count - MAX_LISTED : 0;
	return &timeline->listed[place_of(index < HALF ? index : index + skipped)];
}

void timeline_free(struct timeline *timeline)
{
	for (size_t i = 0; i < EVENT_KIND_COUNT; i++)
		store_free(&timeline->events[i]);
	for (size_t i = 0; i < timeline->app_count; i++)
		free(timeline->apps[i].name);
	free(timeline->scene.name);
	for (size_t i = 0; i < MAX_LISTED; i++)
		free_happening(&timeline->listed[i]);
}
