#include "common/engine/repeats.h"

#include <math.h>

#include "common/engine/runs.h"
#include "common/ndjson/field.h"

enum {
	GENERATION_LINES = 4096,
	MAX_TRACKED_SERIES = 16384,
};

/* Times on the capture's clock. Lines from `first` to `forgotten` have no fingerprint any more. */
struct covered {
	bool begun;
	double first, forgotten, older, last;
};

struct known_launch {
	bool has_stacks, closed;
};

/* The spans of one kind, or the stacks outside launches, of one process in one capture. */
struct line_sequence {
	uint64_t first; /* the fingerprint of its first line */
	uint64_t latest_ticks;
	size_t count, to_skip;
};

uint64_t launch_key(const json_t *record)
{
	uint64_t ticks = 0;
	field_u64(record, "startTicks", &ticks);
	return hash_text(fingerprint_join(ticks, 0), field_text(record, "captureId"));
}

uint64_t launch_fingerprint(const json_t *launch)
{
	static const char *const keys[] = { "captureId", "startTicks", "hostTime", "pid",
		                            "run",       "app",        "version",  "labels" };
	uint64_t ticks, print = fingerprint_field(json_object_get(launch, "total"), "ms");
	if (!field_u64(launch, "startTicks", &ticks))
		return fingerprint_of(launch);
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		print = fingerprint_join(print, fingerprint_field(launch, keys[i]));
	return print;
}

bool launch_is_repeat(struct map *seen, const json_t *launch)
{
	uint64_t ticks, pid;
	bool has_start = field_u64(launch, "startTicks", &ticks);
	/* A recording and its export are two captures of a launch, with figures up to 1 ns apart.
	 */
	if (launch_is_of_instruments(launch) && has_start && field_u64(launch, "pid", &pid)) {
		bool is_bundle = field_is(launch, "closeReason", "recorded");
		uint64_t print = fingerprint_join(ticks, pid);
		fingerprint_add(seen, fingerprint_join(print, is_bundle));
		if (map_get(seen, fingerprint_join(print, !is_bundle)))
			return true;
	}
	/* Two records that say nothing of where they come from may well be two equal runs. */
	return !fingerprint_add(seen, launch_fingerprint(launch)) &&
	       (has_start || field_text(launch, "captureId") ||
	        !isnan(field_number(launch, "hostTime")));
}

static uint64_t series_key(const struct record *record)
{
	const char *app = field_text(record->json, "app");
	uint64_t pid = 0;
	if (app == NULL)
		field_u64(record->json, "pid", &pid);
	uint64_t key = hash_text(fingerprint_join(record->type, pid), app);
	key = hash_text(key, field_text(record->json, "captureId"));
	return hash_text(key, field_text(record->json, "kind"));
}

/* As map_obtain, but a full map is emptied first. */
static void *obtain_bounded(struct map *map, uint64_t key, size_t size)
{
	if (map->count == MAX_TRACKED_SERIES && map_get(map, key) == NULL)
		map_clear(map, free);
	return map_obtain(map, key, size);
}

static bool is_known_line(struct repeats *repeats, uint64_t series, uint64_t print, double time)
{
	struct covered *covered = obtain_bounded(&repeats->series, series, sizeof *covered);
	if (map_get(&repeats->newer, print) || map_get(&repeats->older, print) ||
	    (covered->begun && time >= covered->first && time <= covered->forgotten))
		return true;
	/* An earlier part of the capture, read after a later one, covers only its own time. */
	if (!covered->begun || time < covered->first)
		*covered = (struct covered){ true, NAN, NAN, NAN, NAN };
	covered->first = fmin(covered->first, time);
	covered->last = fmax(covered->last, time);
	map_put(&repeats->newer, print, repeats);
	if (repeats->newer.count < GENERATION_LINES)
		return false;
	map_clear(&repeats->older, NULL);
	repeats->older = repeats->newer;
	repeats->newer = (struct map){ 0 };
	map_foreach(&repeats->series, slot) {
		covered = slot->value;
		covered->forgotten = covered->older;
		covered->older = covered->last;
	}
	return false;
}

/* These are too many to remember, and not in order of time. A second copy begins as the first. */
static bool is_replayed(struct repeats *repeats, const struct record *record)
{
	uint64_t print = fingerprint_text(record->text, record->size), ticks = 0;
	struct line_sequence *sequence =
		obtain_bounded(&repeats->sequences, series_key(record), sizeof *sequence);
	if (sequence->count == 0)
		sequence->first = print;
	if (print == sequence->first)
		sequence->to_skip = sequence->count;
	if (!field_u64(record->json, "ticks", &ticks))
		field_u64(record->json, "fromTicks", &ticks);
	if (ticks > sequence->latest_ticks) {
		sequence->latest_ticks = ticks;
		sequence->to_skip = 0;
	}
	if (sequence->to_skip) {
		sequence->to_skip--;
		return true;
	}
	sequence->count++;
	return false;
}

bool repeats_check(struct repeats *repeats, const struct record *record)
{
	const json_t *json = record->json;
	struct known_launch *known;
	uint64_t ticks;
	if (record->type == RECORD_LAUNCH) {
		bool repeat = launch_is_repeat(&repeats->launch_prints, json);
		known = map_obtain(&repeats->launches, launch_key(json), sizeof *known);
		known->has_stacks &= repeat;
		known->closed = known->has_stacks;
		return repeat;
	}
	if (!field_text(json, "captureId"))
		return false;
	if (record->type == RECORD_STACK && field_u64(json, "startTicks", &ticks)) {
		known = map_get(&repeats->launches, launch_key(json));
		if (known)
			known->has_stacks = true;
		return known && known->closed;
	}
	if (record->type == RECORD_STACK || record->type == RECORD_SPAN)
		return is_replayed(repeats, record);
	double time = field_number(json, "hostMono");
	return is_known_line(repeats, series_key(record), fingerprint_of(json),
	                     isnan(time) ? field_number(json, "traceSeconds") : time);
}

bool repeats_check_metric(struct repeats *repeats, const struct metric_line *line)
{
	uint64_t series = fingerprint_join(line->capture->fingerprint, line->track->index);
	return is_known_line(repeats, series, line->measurement.fingerprint,
	                     line->measurement.time);
}

void repeats_free(struct repeats *repeats)
{
	map_clear(&repeats->launch_prints, NULL);
	map_clear(&repeats->launches, free);
	map_clear(&repeats->sequences, free);
	map_clear(&repeats->newer, NULL);
	map_clear(&repeats->older, NULL);
	map_clear(&repeats->series, free);
}
