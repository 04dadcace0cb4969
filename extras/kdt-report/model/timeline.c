/* What happened in a capture besides its metrics: its events and its trouble. */
#include "extras/kdt-report/model/model.h"

#define MAX_MS 1e15

enum {
	HALF = MAX_LISTED / 2
};

/* Its texts follow it in the store, each with a NUL. An empty one stands for NULL. */
struct stored_event {
	double from, to, ms;
	uint16_t kind, partial;
	uint32_t text_size;
};

static void keep(struct timeline *timeline, struct timeline_event event)
{
	const char *all[] = { event.name, event.function, event.detail, event.scene };
	AUTO_FREE struct buf texts = { 0 };
	for (size_t i = 0; i < COUNT_OF(all); i++)
		buf_printf(&texts, "%s%c", all[i] ? all[i] : "", '\0');
	struct stored_event stored = { event.from,           event.to,      event.ms,
		                       (uint16_t)event.kind, event.partial, (uint32_t)texts.size };
	store_add(&timeline->events[event.kind], &stored, sizeof stored);
	store_add(&timeline->events[event.kind], texts.data, texts.size);
	timeline->counts[event.kind]++;
}

bool timeline_next(struct store_reader *reader, struct timeline_event *event)
{
	const char **all[] = { &event->name, &event->function, &event->detail, &event->scene };
	struct stored_event stored;
	const char *at = store_take(reader, sizeof stored);
	if (at == NULL)
		return false;
	memcpy(&stored, at, sizeof stored);
	*event = (struct timeline_event){ stored.kind, stored.from, stored.to,
		                          .partial = stored.partial, .ms = stored.ms };
	at = store_take(reader, stored.text_size);
	for (size_t i = 0; i < COUNT_OF(all); i++, at += strlen(at) + 1)
		*all[i] = *at ? at : NULL;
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

static void keep_life(struct timeline *timeline, const json_t *life, double time)
{
	const char *name = phrase_app(life, "unknown app");
	const char *cause = phrase_field(json_object_get(life, "exit"), "cause", NULL);
	bool ended = field_is(life, "event", "observed-terminated");
	bool front =
		field_is(life, "event", "observed-foreground") || field_true(life, "foreground");
	if (ended || field_is(life, "event", "observed-rebound"))
		keep(timeline, (struct timeline_event){ EVENT_EXIT, time, time, .name = name,
		                                        .detail = cause });
	array_foreach(struct open_event, app, timeline->apps, MAX_TIMELINE_APPS) {
		if (app->name && strcmp(app->name, name) != 0)
			continue;
		end_open(timeline, app, time);
		*app = (struct open_event){ front ? EVENT_FRONT : EVENT_RUNNING,
			                    app->name ? app->name : xstrdup(name),
			                    ended ? NAN : time };
		return;
	}
}

static struct timeline_line life_line(const json_t *life, double time)
{
	const json_t *exit = json_object_get(life, "exit");
	bool killed = field_text(exit, "cause") && !field_is(exit, "cause", "voluntary");
	bool runs = field_is(life, "event", "observed-running") ||
	            field_is(life, "event", "observed-rebound");
	const char *text = phrase_joined(
		", ", phrase_app(life, "unknown app"), phrase_named("pid", life, "pid"),
		phrase_named("generation", life, "generation"),
		runs && field_true(life, "foreground") ? "in the foreground" : NULL,
		phrase_named("exit cause", exit, "cause"), phrase_experimental(exit));
	return (struct timeline_line){ phrase_field(life, "event", NO_VALUE),
		                       phrase_join(text, ": ", phrase_field(exit, "text", NULL)),
		                       killed ? TONE_BAD : TONE_STRONG, time };
}

/* Where its function is, or else what is known of its cause. */
static const char *stall_detail(const json_t *record)
{
	const char *source =
		phrase_source(phrase_field(record, "image", NULL),
	                      phrase_field(record, "file", NULL), field_number(record, "line"));
	const char *aliases = phrase_items(json_object_get(record, "aliases"), 2);
	const char *kind = phrase_field(record, "kind", phrase_field(record, "description", ""));
	return phrase_joined(
		", ", source, phrase_named("in", record, "in"),
		phrase_maybe("in doubt: it shares its address with %s", aliases),
		field_true(record, "duringLaunch") ? "during the launch" : NULL,
		phrase_named("cause", record, "cause"), *kind ? kind : NULL,
		field_is(record, "measuredBy", "instruments") ? "measured by Instruments" : NULL);
}

static struct timeline_line add_stall(struct timeline *timeline, enum event_kind kind,
                                      const char *what, const json_t *record, double time)
{
	double ms = field_number(record, "ms");
	struct timeline_event event = {
		kind,
		time,
		.partial = quality_of(record) == QUALITY_PARTIAL,
		.name = phrase_app(record, NULL),
		.function = phrase_field(record, "function", NULL),
		.detail = stall_detail(record),
		.ms = ms >= 0 && ms < MAX_MS ? ms : NAN,
	};
	if (timeline) {
		const char *scene = timeline->scene.since <= time ? timeline->scene.name : NULL;
		event.scene = phrase_field(record, "scene", scene);
		event.to = time + event.ms / 1000;
		keep(timeline, event);
		timeline->experimental[kind] |= field_true(record, "experimental");
	}
	const char *text = phrase("%s%s ms", event.partial ? "over " : "", phrase_ms(record, "ms"));
	text = phrase_joined(", ", phrase_join(text, " in ", event.function), event.name,
	                     phrase_named("pid", record, "pid"), event.detail,
	                     phrase_experimental(record));
	return (struct timeline_line){ what, text, TONE_WARN, time };
}

static size_t place_of(size_t number)
{
	return number < HALF ? number : HALF + number % HALF;
}

static void free_line(struct timeline_line *line)
{
	free((char *)line->what);
	free((char *)line->subject);
}

struct timeline_line timeline_add(struct timeline *timeline, const struct record *record,
                                  double time)
{
	const json_t *json = record->json;
	struct timeline_line line = { 0 };
	bool begins_scene = record->type == RECORD_MARK && !field_true(json, "bystander");
	bool is_big = field_true(json, "bigJank");
	/* Late frames may come several a second: they are drawn and counted, and not listed. */
	if (record->type == RECORD_HITCH)
		return add_stall(timeline, EVENT_JANK, "hitch", json, time);
	if (record->type == RECORD_FRAME && (is_big || field_true(json, "jank")))
		return add_stall(timeline, EVENT_JANK, is_big ? "big jank" : "jank", json, time);
	if (record->type == RECORD_HANG)
		line = add_stall(timeline, EVENT_HANG, "hang", json, time);
	else if (record->type == RECORD_LIFE)
		line = life_line(json, time);
	else if (record->type == RECORD_MARK)
		line = (struct timeline_line){ begins_scene ? "mark" : "bystander's mark",
			                       phrase_field(json, "name", NO_VALUE), TONE_STRONG,
			                       time };
	if (timeline == NULL || line.what == NULL)
		return line;
	if (record->type == RECORD_LIFE)
		keep_life(timeline, json, time);
	if (begins_scene)
		begin_scene(timeline, line.subject, time);
	timeline->has_marks |= begins_scene;
	struct timeline_line *place = &timeline->listed[place_of(timeline->count++)];
	free_line(place);
	*place = (struct timeline_line){ xstrdup(line.what), xstrdup(line.subject), line.tone,
		                         time };
	return line;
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
	for (size_t i = 0; i < MAX_TIMELINE_APPS; i++)
		end_open(timeline, &timeline->apps[i], time);
}

const struct timeline_line *timeline_listed(const struct timeline *timeline, size_t index)
{
	size_t skipped = timeline->count > MAX_LISTED ? timeline->count - MAX_LISTED : 0;
	return &timeline->listed[place_of(index < HALF ? index : index + skipped)];
}

void timeline_free(struct timeline *timeline)
{
	for (size_t i = 0; i < EVENT_KIND_COUNT; i++)
		store_free(&timeline->events[i]);
	for (size_t i = 0; i < MAX_TIMELINE_APPS; i++)
		free(timeline->apps[i].name);
	for (size_t i = 0; i < MAX_LISTED; i++)
		free_line(&timeline->listed[i]);
	free(timeline->scene.name);
}

static const char *dropped_amount(const json_t *drop)
{
	static const char *const units[] = { "message", "byte", "line" };
	const char *list = NULL;
	double count;
	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (field_real(drop, phrase("%ss", units[i]), &count))
			phrase_list(&list, phrase_count(count, units[i]));
	return list;
}

static struct notice notice_of_end(const json_t *end, bool told)
{
	const json_t *error = json_object_get(end, "error");
	const char *message = told ? NULL : phrase_field(error, "message", "no message given");
	struct notice notice = { .tone = TONE_BAD };
	if (field_is(end, "reason", "error"))
		notice.kind = phrase_join(
			phrase("the capture failed (%s)", phrase_field(error, "kind", "error")),
			": ", message);
	else if (field_true(end, "unreadable"))
		notice.kind = "a file could not be read";
	else if (field_is(end, "reason", "truncated"))
		notice.kind = "the capture is truncated: the results cover only its start";
	else if (field_is(end, "reason", "reconnect"))
		notice = (struct notice){ "the connection broke: the tap set out to reconnect",
			                  .tone = TONE_WARN };
	else if (field_true(end, "interrupted"))
		notice = (struct notice){ "a signal cut the input short", .tone = TONE_WARN };
	return notice;
}

struct notice notice_of(const struct record *record, bool told)
{
	const json_t *json = record->json;
	struct notice notice = { .tone = TONE_WARN, .floods = true };
	if (record->type == RECORD_END)
		return notice_of_end(json, told);
	if (record_is_damage(record)) {
		notice.kind = "some input was damaged or unreadable, and is left out";
		notice.amount = phrase_field(json, "reason", NULL);
		notice.tone = TONE_BAD;
	} else if (record->type == RECORD_REJECTED) {
		notice.kind = phrase_join("rejected", " ", phrase_field(json, "source", NULL));
		notice.kind = phrase_join(notice.kind, ": ", phrase_field(json, "reason", NULL));
		notice.amount = phrase_named("seq", json, "seq");
	} else if (record->type == RECORD_DROP) {
		notice.kind = phrase("drop: %s messages were lost on the host",
		                     phrase_field(json, "source", "some"));
		notice.amount = dropped_amount(json);
	} else if (record->type == RECORD_SOURCE &&
	           (field_is(json, "state", "unavailable") || field_is(json, "state", "stalled"))) {
		notice.kind = phrase("source %s %s", phrase_field(json, "source", "?"),
		                     field_text(json, "state"));
		notice.kind = phrase_join(notice.kind, ": ", phrase_field(json, "reason", NULL));
		notice.floods = false;
	}
	return notice;
}

const char *notice_text(const struct notice *notice)
{
	return phrase_join(notice->kind, "; ", notice->amount);
}

/* NULL if it is new, and `most` kinds are known. */
static struct notice *find_kind(struct activity *activity, const char *kind, enum tone tone,
                                size_t most)
{
	struct notice_counts *counts = &activity->trouble;
	array_foreach(struct notice, known, counts->kinds, counts->count)
		if (strcmp(known->kind, kind) == 0)
			return known;
	if (counts->count >= most)
		return NULL;
	counts->kinds[counts->count] =
		(struct notice){ intern_keep(&activity->texts, kind), .tone = tone };
	return &counts->kinds[counts->count++];
}

void activity_add_notice(struct activity *activity, struct notice *notice)
{
	/* The last two places are for the rest, and for the end of a broken capture. */
	size_t most = MAX_NOTICE_KINDS - (notice->tone == TONE_BAD ? 1 : 2);
	struct notice *known = find_kind(activity, notice->kind, notice->tone, most);
	if (known == NULL)
		known = find_kind(activity, "trouble of other kinds", notice->tone,
		                  MAX_NOTICE_KINDS);
	notice->count = ++known->count;
}
