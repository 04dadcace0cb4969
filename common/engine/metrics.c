#include "common/engine/metrics.h"

#include <math.h>
#include <string.h>

#include "common/engine/runs.h"
#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"
#include "common/schema/metric.h"

#define MAX_VALUE 1e100 /* so that no sum or square overflows */
#define MAX_SECONDS 1e12
#define MAX_BREAK_SECONDS 600 /* a capture that begins later still is another recording */

enum {
	MAX_TRACKS = 4096,
	MAX_SCENES = 16384,
	MAX_HELD = 8192,
};

struct held_measurement {
	uint32_t capture, track; /* their indexes */
	struct measurement reading;
};

/* The members of a `metric` that are read. */
#define METRIC_KEYS(ROW) \
	ROW(CAPTURE_ID, "captureId") \
	ROW(DEVICE, "device") \
	ROW(LABELS, "labels") \
	ROW(METRIC, "metric") \
	ROW(SCOPE, "scope") \
	ROW(APP, "app") \
	ROW(VERSION, "version") \
	ROW(FOLLOWS, "follows") \
	ROW(APP_STATE, "appState") \
	ROW(APP_EXITS, "appExits") \
	ROW(SOURCE, "source") \
	ROW(UNIT, "unit") \
	ROW(VALUE, "value") \
	ROW(QUALITY, "quality") \
	ROW(REASON, "reason") \
	ROW(EXPERIMENTAL, "experimental") \
	ROW(HOST_TIME, "hostTime") \
	ROW(HOST_MONO, "hostMono") \
	ROW(CLOSED_AT, "closedAtMono") \
	ROW(TRACE_SECONDS, "traceSeconds") \
	ROW(WINDOW_SECONDS, "windowSeconds") \
	ROW(TIMED_AT_START, "timedAtStart") \
	ROW(DRAWING_SECONDS, "drawingSeconds") \
	ROW(RAW_DELTA, "rawDelta") \
	ROW(SKIPPED_SLOTS, "skippedSlots") \
	ROW(PID, "pid") \
	ROW(SCENE, "scene") \
	ROW(SCENE_NUMBER, "sceneNumber")

enum metric_key {
#define ROW(symbol, name) KEY_##symbol,
	METRIC_KEYS(ROW)
#undef ROW
	KEY_OTHER,
};

/* A record's members, as places in its text. */
struct metric_text {
	const char *values[KEY_OTHER + 1]; /* NULL for one that is absent */
	uint64_t prints[KEY_OTHER + 1];
	uint64_t fingerprint;
	struct buf *scratch;
};

static enum metric_key key_named(const char *key, size_t size)
{
#define ROW(symbol, name) \
	if (SCAN_IS(key, size, name)) \
		return KEY_##symbol;
	METRIC_KEYS(ROW)
#undef ROW
	return KEY_OTHER;
}

static void split_members(struct metric_text *text, const char *at)
{
	uint64_t null = fingerprint_of(NULL);
	for (size_t i = 0; i < COUNT_OF(text->prints); i++)
		text->prints[i] = null;
	while (scan_next(&at)) {
		size_t size;
		const char *name = scan_key(&at, text->scratch, &size);
		enum metric_key key = key_named(name, size);
		uint64_t name_print = fingerprint_text(name, size);
		text->values[key] = at;
		text->prints[key] = fingerprint_scan(&at, text->scratch);
		text->fingerprint += fingerprint_member(name_print, text->prints[key]);
	}
}

/* NULL unless it is a string. Valid until the next call. */
static const char *text_at(const struct metric_text *text, enum metric_key key)
{
	const char *at = text->values[key];
	return at && *at == '"' ? scan_text(&at, text->scratch) : NULL;
}

static bool text_is(const struct metric_text *text, enum metric_key key, const char *wanted)
{
	const char *found = text_at(text, key);
	return found && strcmp(found, wanted) == 0;
}

static bool true_at(const struct metric_text *text, enum metric_key key)
{
	return text->values[key] && *text->values[key] == 't';
}

static double number_at(const struct metric_text *text, enum metric_key key)
{
	const char *at = text->values[key];
	return at && *at != '"' && *at <= '9' ? scan_real(&at) : NAN;
}

static double seconds_at(const struct metric_text *text, enum metric_key key)
{
	double seconds = number_at(text, key);
	return seconds >= 0 && seconds <= MAX_SECONDS ? seconds : NAN;
}

static uint32_t count_at(const struct metric_text *text, enum metric_key key)
{
	double number = number_at(text, key);
	return number >= 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
}

static uint64_t join_three(uint64_t first, uint64_t second, uint64_t third)
{
	return fingerprint_join(fingerprint_join(first, second), third);
}

struct metric_capture *metrics_capture(struct metrics *metrics, const json_t *record,
                                       const json_t *open, bool baseline)
{
	bool stamped = json_object_get(record, "captureId") || json_object_get(record, "labels");
	const json_t *origin = stamped ? record : open, *device = json_object_get(origin, "device");
	uint64_t id = fingerprint_field(origin, "captureId");
	uint64_t labels = fingerprint_field(origin, "labels");
	uint64_t print = join_three(id, fingerprint_of(device), labels);
	struct metric_capture *capture = map_get(&metrics->capture_index, print + baseline);
	if (capture)
		return capture;
	AUTO_FREE struct buf text = { 0 };
	json_auto_t *stamp = stamp_from(origin, json_object());
	record_format(&text, stamp);
	capture = map_obtain(&metrics->capture_index, print + baseline, sizeof *capture);
	*capture = (struct metric_capture){
		.fingerprint = print,
		.id = id,
		.setup = join_three(fingerprint_field(device, "udid"), labels, baseline),
		.stamp_offset = store_add(&metrics->store, text.data, text.size),
		.stamp_size = (uint32_t)text.size,
		.index = (uint32_t)metrics->captures.count,
		.baseline = baseline,
	};
	capture->seconds = capture->host_time = capture->began = NAN;
	capture->trace_from = capture->trace_to = NAN;
	list_add(&metrics->captures, capture);
	return capture;
}

/* Builds the record only if its capture is new. */
static struct metric_capture *find_capture(struct metrics *metrics, const struct metric_text *text,
                                           const struct record *record, const json_t *open,
                                           bool baseline)
{
	if (!text->values[KEY_CAPTURE_ID] && !text->values[KEY_LABELS])
		return metrics_capture(metrics, NULL, open, baseline);
	uint64_t print = join_three(text->prints[KEY_CAPTURE_ID], text->prints[KEY_DEVICE],
	                            text->prints[KEY_LABELS]);
	struct metric_capture *capture = map_get(&metrics->capture_index, print + baseline);
	json_auto_t *json = capture ? NULL : record_build(record);
	return capture ? capture : metrics_capture(metrics, json, open, baseline);
}

/* NULL if it is one too many. */
static struct metric_track *find_track(struct metrics *metrics, const struct metric_text *text)
{
	uint64_t key = join_three(text->prints[KEY_METRIC], text->prints[KEY_SCOPE],
	                          text->prints[KEY_APP]);
	struct metric_track *track = map_get(&metrics->track_index, key);
	if (track || metrics->tracks.count == MAX_TRACKS)
		return track;
	const struct source_info *source = source_info(source_named(text_at(text, KEY_SOURCE)));
	track = map_obtain(&metrics->track_index, key, sizeof *track);
	track->metric = intern_keep(&metrics->texts, text_at(text, KEY_METRIC));
	track->scope = intern_keep(&metrics->texts, text_at(text, KEY_SCOPE));
	track->app = intern_keep(&metrics->texts, text_at(text, KEY_APP));
	track->unit = intern_keep(&metrics->texts, text_at(text, KEY_UNIT));
	track->info = metric_info(track->metric);
	track->source = source->period > 0 ? source : source_info(SOURCE_UNKNOWN);
	track->index = (uint32_t)metrics->tracks.count;
	list_add(&metrics->tracks, track);
	return track;
}

/* False if it claims a value that it does not have. */
static bool read_measurement(struct metric_line *line, const struct metric_text *text)
{
	double time = seconds_at(text, KEY_HOST_MONO),
	       window = seconds_at(text, KEY_WINDOW_SECONDS);
	/* A measurement's time is the end of its window. */
	if (true_at(text, KEY_TIMED_AT_START))
		time += fmax(0, window);
	/* A partial value is a hang so far: to leave it out would pass an app that is frozen. */
	bool usable = line->quality == QUALITY_CANDIDATE || line->quality == QUALITY_HOST_WINDOW ||
	              line->quality == QUALITY_SAMPLED || line->quality == QUALITY_PARTIAL;
	/* With no list of processes, only the trace can tell which app had the screen. */
	bool of_trace = text_is(text, KEY_SOURCE, source_name(SOURCE_KDEBUG));
	const char *state = text_at(text, KEY_APP_STATE);
	line->measurement = (struct measurement){
		.app_absent = state && strcmp(state, "absent") == 0,
		.app_background = state && (strcmp(state, "background") == 0 ||
		                            (strcmp(state, "running") == 0 && !of_trace)),
		.time = isnan(time) ? seconds_at(text, KEY_TRACE_SECONDS) : time,
		.on_trace = isnan(time),
		.value = usable ? number_at(text, KEY_VALUE) : NAN,
		.fingerprint = text->fingerprint,
		.seconds = (float)window,
		.weight = (float)seconds_at(text, KEY_DRAWING_SECONDS),
		.pid = count_at(text, KEY_PID),
		.pass = count_at(text, KEY_SCENE_NUMBER),
		.observed = usable,
		.after_skip = number_at(text, KEY_SKIPPED_SLOTS) > 0,
		.host_window = line->quality == QUALITY_HOST_WINDOW,
	};
	line->measurement.observed |= text_is(text, KEY_REASON, metric_reason_name(METRIC_IDLE));
	return !usable || fabs(line->measurement.value) <= MAX_VALUE;
}

/* Keeps the one text that all records agree on; 0 once two differ. */
static void note_only(struct metrics *metrics, const char *text, uint32_t *only, bool *many)
{
	uint32_t id = intern_add(&metrics->texts, text);
	*many |= id && *only && id != *only;
	if (id)
		*only = *many ? 0 : id;
}

void metrics_note_launch(struct metrics *metrics, struct metric_capture *capture,
                         const json_t *launch)
{
	const char *preset = field_text(json_object_get(launch, "sourceQuality"), "preset");
	note_only(metrics, field_text(launch, "app"), &capture->app, &capture->many_apps);
	note_only(metrics, field_text(launch, "version"), &capture->version,
	          &capture->many_versions);
	note_only(metrics, preset, &capture->preset, &capture->many_presets);
	capture->cold |= field_true(launch, "cold");
	capture->launches++;
	capture->failed += launch_failed(launch);
	capture->exited += launch_exited(launch);
}

/* The capture went on for at least so long, and metrics were asked of it. */
static void extend(struct metric_capture *capture, double seconds)
{
	capture->has_metric = true;
	if (seconds >= 0 && seconds <= MAX_SECONDS)
		capture->seconds = fmax(capture->seconds, seconds);
}

void metrics_note_exits(struct metric_capture *capture, double exits)
{
	if (exits > capture->exits && exits <= UINT32_MAX)
		capture->exits = (uint32_t)exits;
}

/* NULL for a cause that is no death. */
static const char *death_in_words(const char *cause)
{
	static const char *const words[][2] = {
		{ "memory-limit", "was killed for going over its memory limit" },
		{ "jetsam", "was killed for its memory" },
		{ "watchdog", "was killed by the watchdog" },
		{ "signal", "crashed" },
	};
	for (size_t i = 0; cause && i < COUNT_OF(words); i++)
		if (strcmp(cause, words[i][0]) == 0)
			return words[i][1];
	return NULL;
}

static void note_life(struct metrics *metrics, struct metric_capture *capture, const json_t *life)
{
	const json_t *died = json_object_get(life, "died"), *exit = json_object_get(life, "exit");
	const char *death = death_in_words(field_text(exit, "cause"));
	bool ended = field_is(life, "event", "observed-terminated") ||
	             field_is(life, "event", "observed-rebound");
	/* Stored results have no `died`, and show the followed app only by its metrics. */
	if (died == NULL && !(ended && !isnan(field_number(life, "previousPid")) &&
	                      field_is(life, "app", intern_text(&metrics->texts, capture->app))))
		return;
	if (!fingerprint_add(&metrics->exits,
	                     fingerprint_join(capture->index, fingerprint_of(life))))
		return;
	bool is_death = died ? json_is_true(died) : death != NULL;
	capture->exits_seen++;
	capture->deaths += is_death;
	capture->clean_exits += died ? json_is_false(died) : field_is(exit, "cause", "voluntary");
	if (is_death)
		capture->death = death ? death : "crashed";
	metrics_note_exits(capture, capture->exits_seen);
}

static void note_end(struct metrics *metrics, const struct record *end, const json_t *open)
{
	const json_t *id = json_object_get(
		json_object_get(end->json, "captureId") ? end->json : open, "captureId");
	struct metric_capture *latest = metrics->latest;
	if (!record_breaks_capture(end) && !record_is_interruption(end))
		return;
	if (latest && (id == NULL || fingerprint_of(id) == latest->id))
		latest->cut = record_breaks_capture(end) ? VERDICT_REASON_BROKEN_CAPTURE
		                                         : VERDICT_REASON_INTERRUPTED;
	metrics->latest = NULL;
}

void metrics_note(struct metrics *metrics, const struct record *record, const json_t *open,
                  bool baseline)
{
	/* Samples hold a capture to the budgets, even if no filter has made metrics of them. */
	bool is_gauge = record->type == RECORD_SAMPLE && record->source != SOURCE_UNKNOWN &&
	                source_info(record->source)->period > 0;
	if (record->type == RECORD_END)
		note_end(metrics, record, open);
	if (!is_gauge && record->type != RECORD_EXTENT && record->type != RECORD_LIFE)
		return;
	json_auto_t *json = record_build(record);
	struct metric_capture *capture = metrics_capture(metrics, json, open, baseline);
	if (record->type == RECORD_LIFE) {
		note_life(metrics, capture, json);
		return;
	}
	metrics->latest = capture;
	capture->has_samples |= is_gauge && record->source != SOURCE_KDEBUG;
	capture->breaks_off |= field_true(json, "reconnect");
	extend(capture, is_gauge ? NAN : field_number(json, "seconds"));
	metrics_note_exits(capture, field_number(json, "appExits"));
	note_only(metrics, field_text(json, "follows"), &capture->app, &capture->many_apps);
}

/* What a usable metric says of its capture. */
static void note_reading(struct metrics *metrics, const struct metric_line *line,
                         const struct metric_text *text)
{
	struct metric_capture *capture = metrics->latest = line->capture;
	const struct measurement *reading = &line->measurement;
	note_only(metrics, line->track->app, &capture->app, &capture->many_apps);
	note_only(metrics, text_at(text, KEY_FOLLOWS), &capture->app, &capture->many_apps);
	note_only(metrics, text_at(text, KEY_VERSION), &capture->version, &capture->many_versions);
	metrics_note_exits(capture, number_at(text, KEY_APP_EXITS));
	capture->has_reading = true;
	capture->app_was_absent |= reading->app_absent;
	capture->app_ran |= text->values[KEY_APP_STATE] && !reading->app_absent;
	capture->host_time = fmin(capture->host_time, line->host_time);
	capture->began = fmin(capture->began, line->host_time - seconds_at(text, KEY_HOST_MONO));
	if (reading->on_trace) {
		capture->trace_from =
			fmin(capture->trace_from, reading->time - fmax(0, reading->seconds));
		capture->trace_to = fmax(capture->trace_to, reading->time);
	}
	extend(capture,
	       reading->on_trace ? capture->trace_to - capture->trace_from : reading->time);
}

const char *metrics_add(struct metrics *metrics, const struct record *record, const json_t *open,
                        bool baseline, struct metric_line *line)
{
	struct metric_line unwanted;
	struct metric_text text = { .scratch = &metrics->scratch };
	split_members(&text, record_scan(record, &metrics->line));
	const char *reason = text.values[KEY_REASON];
	line = line ? line : &unwanted;
	*line = (struct metric_line){
		.capture = find_capture(metrics, &text, record, open, baseline),
		.quality = quality_named(text_at(&text, KEY_QUALITY)),
		.reason = reason && *reason == '"' ? scan_text(&reason, &metrics->reason) : NULL,
		.host_time = seconds_at(&text, KEY_HOST_TIME),
		.closed_time = seconds_at(&text, KEY_CLOSED_AT),
		.skipped_slots = count_at(&text, KEY_SKIPPED_SLOTS),
		.raw_delta = number_at(&text, KEY_RAW_DELTA),
	};
	if (text_at(&text, KEY_METRIC) == NULL)
		return "this metric has no name";
	if (!read_measurement(line, &text))
		return "the `value` of this metric is no number";
	const char *scene = text_at(&text, KEY_SCENE);
	if (scene && intern_text(&metrics->scenes, MAX_SCENES) &&
	    !intern_find(&metrics->scenes, scene))
		return "this metric's scene is one too many; see kdt(5)";
	struct metric_track *track = find_track(metrics, &text);
	if (track == NULL)
		return "this metric's name and app are one pair too many; see kdt(5)";
	track->experimental |= true_at(&text, KEY_EXPERIMENTAL);
	line->track = track;
	line->measurement.scene = (uint16_t)intern_add(&metrics->scenes, text_at(&text, KEY_SCENE));
	line->scene = intern_text(&metrics->scenes, line->measurement.scene);
	note_reading(metrics, line, &text);
	list_add(&metrics->held, (struct held_measurement){ line->capture->index, track->index,
	                                                    line->measurement });
	if (metrics->held.count == MAX_HELD)
		metrics_flush(metrics);
	return NULL;
}

static struct metric_capture *find_sequel(const struct metrics *metrics,
                                          const struct metric_capture *capture)
{
	struct metric_capture *sequel = NULL;
	for (size_t i = 0; i < metrics->captures.count; i++) {
		struct metric_capture *other = metrics->captures.items[i];
		if (other->setup == capture->setup && !other->is_sequel &&
		    other->began > capture->began &&
		    other->began < capture->began + capture->seconds + MAX_BREAK_SECONDS &&
		    (other->app == capture->app || !other->app || !capture->app) &&
		    (sequel == NULL || other->began < sequel->began))
			sequel = other;
	}
	return sequel;
}

/* A new capture: the sum of that one and its sequels. */
static struct metric_capture *whole_of(const struct metric_capture *first)
{
	struct metric_capture *whole = memcpy(xmalloc(sizeof *whole), first, sizeof *whole);
	whole->is_whole = true;
	for (const struct metric_capture *next = first->sequel; next; next = next->sequel) {
		whole->seconds = fmax(whole->seconds, next->began - whole->began + next->seconds);
		whole->app = whole->app ? whole->app : next->app;
		whole->exits += next->exits;
		whole->deaths += next->deaths;
		whole->clean_exits += next->clean_exits;
		whole->death = next->death ? next->death : whole->death;
		whole->launches += next->launches;
		whole->failed += next->failed;
		whole->exited += next->exited;
		whole->app_ran |= next->app_ran;
		whole->has_samples |= next->has_samples;
		whole->cut = next->cut;
	}
	return whole;
}

void metrics_join(struct metrics *metrics)
{
	struct metric_capture **all = metrics->captures.items;
	for (size_t i = 0; i < metrics->captures.count; i++) {
		if (!all[i]->breaks_off)
			continue;
		all[i]->sequel = find_sequel(metrics, all[i]);
		if (all[i]->sequel)
			all[i]->sequel->is_sequel = true;
		else
			all[i]->cut = VERDICT_REASON_BROKEN_CAPTURE;
	}
	for (size_t i = 0; i < metrics->captures.count; i++)
		if (all[i]->sequel && !all[i]->is_sequel)
			all[i]->whole = whole_of(all[i]);
}

static int by_block(const struct held_measurement *a, const struct held_measurement *b)
{
	return a->capture != b->capture ? ORDER(a->capture, b->capture) : ORDER(a->track, b->track);
}

static int by_block_and_time(const void *left, const void *right)
{
	const struct held_measurement *a = left, *b = right;
	int order = by_block(a, b);
	return order ? order : quantile_compare(a->reading.time, b->reading.time);
}

void metrics_flush(struct metrics *metrics)
{
	const struct held_measurement *held = metrics->held.items;
	list_sort(&metrics->held, by_block_and_time);
	for (size_t from = 0, to = 0; from < metrics->held.count;) {
		while (to < metrics->held.count && by_block(&held[from], &held[to]) == 0)
			to++;
		struct metric_capture *capture = metrics->captures.items[held[from].capture];
		struct stored_block block = { capture->last_block, held[from].track,
			                      (uint32_t)(to - from) };
		capture->last_block = store_add(&metrics->store, &block, sizeof block) + 1;
		for (; from < to; from++)
			store_add(&metrics->store, &held[from].reading, sizeof held->reading);
	}
	metrics->held.count = 0;
}

void metrics_free(struct metrics *metrics)
{
	for (size_t i = 0; i < metrics->captures.count; i++)
		free(metrics->captures.items[i]->whole);
	map_clear(&metrics->track_index, free);
	map_clear(&metrics->capture_index, free);
	map_clear(&metrics->exits, NULL);
	free(metrics->tracks.items);
	free(metrics->captures.items);
	free(metrics->held.items);
	intern_free(&metrics->scenes);
	intern_free(&metrics->texts);
	store_free(&metrics->store);
	buf_free(&metrics->line);
	buf_free(&metrics->scratch);
	buf_free(&metrics->reason);
}
