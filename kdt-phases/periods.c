#include "kdt-phases/periods.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"

enum {
	MAX_PERIODS = 4096
};

struct period_row {
	int64_t pid;
	enum phase phase;
	uint64_t ticks;
	double ms; /* NaN if the row has no length, which makes its sum unknown */
};

/* A row's name is its stage, a dash and the phase: "Launching - UIKit Initialization". */
static enum phase phase_named(const char *name)
{
	const char *dash = name ? strstr(name, " - ") : NULL;
	enum phase phase = 0;
	while (phase < PHASE_COUNT &&
	       (name == NULL || strcmp(dash ? dash + 3 : name, phase_info[phase].name) != 0))
		phase++;
	return phase;
}

void periods_add(struct periods *periods, const json_t *record)
{
	struct period_row row = { .phase = phase_named(field_text(record, "name")), .ms = NAN };
	field_real(record, "ms", &row.ms);
	if (row.phase == PHASE_COUNT || !field_i64(record, "pid", &row.pid) || row.pid < 0 ||
	    !field_u64(record, "ticks", &row.ticks) || row.ms < 0)
		return;
	periods->overflowed |= periods->count == MAX_PERIODS;
	if (periods->overflowed)
		return;
	periods->items = xgrow(periods->items, &periods->capacity, periods->count + 1, sizeof row);
	size_t at = periods->count++;
	for (; at > 0 && periods->items[at - 1].ticks > row.ticks; at--)
		periods->items[at] = periods->items[at - 1];
	periods->items[at] = row;
}

json_t *periods_ms(const struct periods *periods, struct timebase timebase, int32_t pid,
                   enum phase phase)
{
	const struct period_row *last = NULL;
	double sum = 0;
	if (periods->overflowed || timebase.numer == 0)
		return json_null();
	for (size_t i = 0; i < periods->count; i++) {
		const struct period_row *row = &periods->items[i];
		if (row->pid != pid)
			continue;
		/* Half a nanosecond, so that a row which only touches the last one counts. */
		if (row->phase == phase &&
		    (last == NULL || timebase_seconds(timebase, row->ticks - last->ticks) * 1e3 >
		                             last->ms - 5e-7)) {
			sum += row->ms;
			last = row;
		}
		if (row->phase == PHASE_INITIAL_FRAME)
			break;
	}
	return last ? record_rounded(sum, 6) : json_null();
}

void periods_free(struct periods *periods)
{
	free(periods->items);
	*periods = (struct periods){ 0 };
}
