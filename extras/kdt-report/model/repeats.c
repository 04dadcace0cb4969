#include "extras/kdt-report/model/repeats.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/engine/fingerprint.h"
#include "common/engine/runs.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/model/parts.h"

enum {
	GENERATION_LINES = 4096,
	MAX_TRACKED_SERIES = 16384,
};

/* Times on the capture's clock. Lines from `first` to `forgotten` have no hash any more. */
struct covered {
	double first, forgotten, older, last;
};

struct known_launch {
	bool has_stacks, closed;
};

/* The spans of one kind, or the stacks outside launches, of one process in one capture. */
struct line_sequence {
	uint64_t first; /* the hash of its first line */
	uint64_t latest_ticks;
	size_t count, to_skip;
};

static uint64_t series_key(const struct record *record)
{
	static const char *const keys[] = { "captureId", "type", "app", "kind" };
	uint64_t pid = 0, hash = HASH_START;
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const char *text = field_text(record->json, keys[i]);
		hash = hash_bytes(hash, text ? text : "", text ? strlen(text) + 1 : 1);
	}
	if (!field_text(record->json, "app"))
		field_u64(record->json, "pid", &pid);
	return hash_bytes(hash, &pid, sizeof pid);
}

static struct covered *covered_by(struct repeats *repeats, uint64_t hash)
{
	struct covered *covered = map_get(&repeats->series, hash);
	if (covered)
		return covered;
	if (repeats->series.count == MAX_TRACKED_SERIES)
		map_clear(&repeats->series, free);
	covered = xmalloc(sizeof *covered);
	*covered = (struct covered){ NAN, NAN, NAN, NAN };
	map_put(&repeats->series, hash, covered);
	return covered;
}

static void forget_generation(struct repeats *repeats)
{
	map_clear(&repeats->older, NULL);
	repeats->older = repeats->newer;
	repeats->newer = (struct map){ 0 };
	map_foreach(&repeats->series, slot) {
		struct covered *covered = slot->value;
		covered->forgotten = covered->older;
		covered->older = covered->last;
	}
}

static bool is_known_line(struct repeats *repeats, uint64_t series, uint64_t hash, double time)
{
	struct covered *covered = covered_by(repeats, series);
	if (map_get(&repeats->newer, hash) || map_get(&repeats->older, hash) ||
	    (time >= covered->first && time <= covered->forgotten))
		return true;
	/* An earlier part of the capture, read after a later one, covers only its own time. */
	if (time < covered->first)
		*covered = (struct covered){ NAN, NAN, NAN, NAN };
	covered->first = fmin(covered->first, time);
	covered->last = fmax(covered->last, time);
	map_put(&repeats->newer, hash, repeats);
	if (repeats->newer.count == GENERATION_LINES)
		forget_generation(repeats);
	return false;
}

static bool is_known_event(struct repeats *repeats, const struct record *record)
{
	double time = NAN;
	if (!field_real(record->json, "hostMono", &time))
		field_real(record->json, "traceSeconds", &time);
	return is_known_line(repeats, series_key(record), fingerprint_of(record->json), time);
}

static bool is_known_launch(struct repeats *repeats, const json_t *launch)
{
	bool repeat = launch_is_repeat(&repeats->launch_prints, launch);
	struct known_launch *known = map_get(&repeats->launches, launch_key(launch));
	if (known == NULL)
		map_put(&repeats->launches, launch_key(launch), known = xcalloc(1, sizeof *known));
	known->has_stacks &= repeat;
	known->closed = known->has_stacks;
	return repeat;
}

static bool is_of_closed_launch(struct repeats *repeats, const json_t *stack)
{
	struct known_launch *known = map_get(&repeats->launches, launch_key(stack));
	if (known)
		known->has_stacks = true;
	return known && known->closed;
}

/* These are too many to remember, and not in order of time. A second copy begins as the first. */
static bool is_replayed(struct repeats *repeats, const struct record *record)
{
	uint64_t key = series_key(record), ticks = 0;
	uint64_t hash = hash_bytes(HASH_START, record->text, record->size);
	struct line_sequence *sequence = map_get(&repeats->sequences, key);
	if (sequence == NULL) {
		if (repeats->sequences.count == MAX_TRACKED_SERIES)
			map_clear(&repeats->sequences, free);
		map_put(&repeats->sequences, key, sequence = xcalloc(1, sizeof *sequence));
		sequence->first = hash;
	}
	if (!field_u64(record->json, "ticks", &ticks))
		field_u64(record->json, "fromTicks", &ticks);
	if (hash == sequence->first)
		sequence->to_skip = sequence->count;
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
	uint64_t ticks;
	bool repeat;
	if (record->type != RECORD_LAUNCH && !field_text(record->json, "captureId"))
		return false;
	bool has_start = field_u64(record->json, "startTicks", &ticks);
	if (record->type == RECORD_LAUNCH)
		repeat = is_known_launch(repeats, record->json);
	else if (record->type == RECORD_STACK && has_start)
		repeat = is_of_closed_launch(repeats, record->json);
	else if (record->type == RECORD_STACK || record->type == RECORD_SPAN)
		repeat = is_replayed(repeats, record);
	else
		repeat = is_known_event(repeats, record);
	repeats->count += repeat;
	return repeat;
}

bool repeats_check_metric(struct repeats *repeats, const struct metric_line *line)
{
	uint64_t series = fingerprint_join(line->capture->fingerprint, line->track->index);
	bool repeat = is_known_line(repeats, series, line->measurement.fingerprint,
	                            line->measurement.time);
	repeats->count += repeat;
	return repeat;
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
