#include "extras/kdt-stacks/trace/launch.h"

#include <math.h>

#include "common/ndjson/field.h"
#include "common/schema/phase.h"
#include "common/schema/quality.h"

/* The record's times are exact to a nanosecond, so rounding gives the ticks back. */
bool field_ticks(const json_t *object, const char *key, struct timebase timebase, uint64_t *ticks)
{
	double ms;
	if (timebase.numer == 0 || !field_real(object, key, &ms))
		return false;
	double count = round(ms * 1e6 * timebase.denom / timebase.numer);
	if (!(count >= 0 && count < (double)EXACT_LIMIT))
		return false;
	*ticks = (uint64_t)count;
	return true;
}

/* Any other `partial` phase may hold time that is another's, such as a lost callback's. */
static bool has_true_ends(const json_t *phase)
{
	enum launch_reason reason = launch_reason_of(phase);
	return quality_of(phase) == QUALITY_CANDIDATE ||
	       (quality_of(phase) == QUALITY_PARTIAL &&
	        (reason == LAUNCH_PAUSED || reason == LAUNCH_PREWARMED));
}

static void add_piece(struct launch_times *launch, const json_t *piece, enum phase phase,
                      struct timebase timebase)
{
	uint64_t start, length = 0;
	if (!field_ticks(piece, "startMs", timebase, &start))
		return;
	field_ticks(piece, "ms", timebase, &length);
	struct interval ticks = { launch->ticks.from + start, launch->ticks.from + start + length };
	if (ticks.to > launch->ticks.to)
		launch->ticks.to = ticks.to;
	if (phase != PHASE_COUNT && launch->count < LAUNCH_MAX_PIECES)
		launch->pieces[launch->count++] = (struct phase_piece){ ticks, phase };
}

static void add_phase(struct launch_times *launch, const json_t *json, enum phase phase,
                      struct timebase timebase)
{
	const json_t *pieces = json_object_get(json, "pieces");
	if (!has_true_ends(json))
		phase = PHASE_COUNT;
	if (!json_is_array(pieces))
		add_piece(launch, json, phase, timebase);
	for (size_t i = 0; i < json_array_size(pieces); i++)
		add_piece(launch, json_array_get(pieces, i), phase, timebase);
}

bool launch_read(struct launch_times *launch, const json_t *record, struct timebase timebase,
                 uint64_t now)
{
	int32_t pid;
	uint64_t start;
	if (!field_pid(record, "pid", &pid) || !field_u64(record, "startTicks", &start) ||
	    start > UINT64_MAX - 2 * EXACT_LIMIT)
		return false;
	*launch = (struct launch_times){ .pid = pid, .ticks = { start, start } };
	field_u64(record, "mainTid", &launch->main_tid);
	const json_t *phases = json_object_get(record, "phases");
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		add_phase(launch, json_object_get(phases, phase_info[phase].key), phase, timebase);
	if (!field_u64(record, "endTicks", &launch->ticks.to) && field_true(record, "failed"))
		launch->ticks.to = now;
	return true;
}

static void stop_at(struct launch_position *position, uint64_t boundary, uint64_t ticks)
{
	if (boundary > ticks && boundary < position->until)
		position->until = boundary;
}

struct launch_position launch_position(const struct launch_times *launch, uint64_t ticks)
{
	struct launch_position position = { .phase = PHASE_COUNT, .until = UINT64_MAX };
	if (launch == NULL)
		return position;
	stop_at(&position, launch->ticks.from, ticks);
	stop_at(&position, launch->ticks.to, ticks);
	position.in_launch = ticks >= launch->ticks.from && ticks < launch->ticks.to;
	/* Of phases that overlap, the one that began last is the one that runs. */
	uint64_t latest = 0;
	for (size_t i = 0; position.in_launch && i < launch->count; i++) {
		struct interval piece = launch->pieces[i].ticks;
		stop_at(&position, piece.from, ticks);
		stop_at(&position, piece.to, ticks);
		if (piece.from <= ticks && ticks < piece.to && piece.from >= latest) {
			position.phase = launch->pieces[i].phase;
			latest = piece.from;
		}
	}
	return position;
}
