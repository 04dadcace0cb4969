/* The phone's thermal state as a metric: when it changes, and else once a second at most. */
#include <math.h>

#include "common/kdebug/thermal.h"
#include "kdt-rate/rate.h"

struct heat {
	struct rate *rate;
	bool has_level;
	bool after_gap;           /* records were lost since it was last written */
	enum thermal_level level; /* as last written, at `ticks` */
	uint64_t ticks, first_ticks;
};

/* The slowest system reports it every 5 s. */
#define MAX_WINDOW_SECONDS 10

static const struct metric thermal_state = { "thermal.state", NULL, false };

/* Counted from the first reading. With no timebase it is always the same one. */
static uint64_t second_of(const struct heat *heat, uint64_t ticks)
{
	uint64_t second = timebase_ticks(heat->rate->capture->timebase, 1);
	return ticks > heat->first_ticks && second ? (ticks - heat->first_ticks) / second : 0;
}

static void publish(const struct heat *heat, enum thermal_level level, uint64_t ticks)
{
	struct capture *capture = heat->rate->capture;
	struct timebase timebase = capture->timebase;
	double window = timebase_seconds(timebase, ticks - heat->ticks);
	/* A budget counts the window as watched, so it may hold no loss and no long silence. */
	bool has_window = heat->has_level && !heat->after_gap && window <= MAX_WINDOW_SECONDS;
	json_t *metric = metric_new(&thermal_state, SOURCE_KDEBUG, "device", "source-gauge",
	                            reading_of(level));
	record_add(metric, "{ss sb so so so so so}", "state", thermal_name(level), "changed",
	           heat->has_level && level != heat->level, "ticks", record_u64(ticks),
	           "traceSeconds", record_real(timebase_seconds(timebase, ticks)), "windowSeconds",
	           record_real(has_window ? window : NAN), "hostTime",
	           record_real(capture->has_host_time ? capture->host_time : NAN), "hostMono",
	           record_real(capture->has_host_mono ? capture->host_mono : NAN));
	metric_emit(capture, metric);
}

static void heat_event(void *state, const struct event *event)
{
	struct heat *heat = state;
	enum thermal_level level;
	if (!thermal_level_of(event, &level))
		return;
	/* Time that goes far back is another clock's, and must not silence the rest. */
	if (event->ticks < heat->ticks &&
	    heat->ticks - event->ticks >
	            timebase_ticks(heat->rate->capture->timebase, MAX_WINDOW_SECONDS))
		heat->has_level = false;
	/* Two processes may report the state, and a record that repeats is no news. */
	if (heat->has_level && event->ticks <= heat->ticks)
		return;
	if (!heat->has_level)
		heat->first_ticks = event->ticks;
	else if (level == heat->level &&
	         second_of(heat, event->ticks) == second_of(heat, heat->ticks))
		return;
	publish(heat, level, event->ticks);
	heat->has_level = true;
	heat->after_gap = false;
	heat->level = level;
	heat->ticks = event->ticks;
}

static void heat_step(void *state, enum sequence_step step, const struct record *record)
{
	(void)step;
	((struct heat *)state)->after_gap |= record->type == RECORD_GAP;
}

const struct rate_reader reader_KDEBUG = { sizeof(struct heat), .step = heat_step,
	                                   .event = heat_event };
