#include "extras/kdt-report/model/series.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "extras/kdt-report/text/phrase.h"

/* A record may come this much later than its window says, and still follow the one before. */
#define JITTER_SECONDS 0.5

static char *copy_phrase(const char *text)
{
	return xstrdup(phrase("%s", text ? text : ""));
}

struct series *series_new(const struct metric_line *line)
{
	const struct metric_track *track = line->track;
	struct series *series = xcalloc(1, sizeof *series);
	uint32_t pid = line->measurement.pid;
	series->capture = line->capture;
	series->track = track;
	series->metric = copy_phrase(track->metric);
	series->scope = copy_phrase(track->scope);
	series->unit = copy_phrase(track->unit);
	series->subject = copy_phrase(track->app || !pid ? track->app : phrase("pid %u", pid));
	series->rate = track->info->traits & METRIC_RATE;
	series->state = track->info->traits & METRIC_STATE;
	series->fresh =
		(track->source->fresh > 0 ? track->source : source_info(SOURCE_UNKNOWN))->fresh;
	series->bytes = strcmp(series->unit, "bytes/s") == 0 ? 0 : NAN;
	series->point.to = series->valued_to = NAN;
	series->pid = pid;
	return series;
}

/* The stretch of a reading at `time`, after one of process `pid` at `before`. */
static struct point stretch_of(const struct series *series, const struct measurement *reading,
                               double time, double before, uint32_t pid)
{
	struct point point = { time, time, reading->value, reading->after_skip, NULL };
	double since = time - before, window = reading->seconds;
	if (isnan(point.value) && !reading->observed)
		return point;
	if (isnan(point.value))
		point.still = reading->app_absent       ? "app not running"
		              : reading->app_background ? "app in background"
		                                        : "idle";
	if (!series->windowed || !(window > 0))
		point.from =
			since >= 0 && since <= series->fresh && reading->pid == pid ? before : time;
	else if (since >= 0 && since <= window + (point.doubtful ? 0 : JITTER_SECONDS))
		point.from = before;
	else
		point.from = time - window;
	return point;
}

static void note_latest(struct series *series, const struct metric_line *line)
{
	free(series->reason);
	series->reason = line->reason ? copy_phrase(line->reason) : NULL;
	series->quality = line->quality;
	series->skipped_slots = line->skipped_slots;
	series->closed = line->closed_time;
	series->experimental = line->track->experimental;
	if (line->track->app == NULL && line->measurement.pid != series->pid) {
		free(series->subject);
		series->subject = xstrdup("several processes");
	}
	series->pid = line->measurement.pid;
}

void series_add(struct series *series, const struct metric_line *line, double time)
{
	const struct measurement *reading = &line->measurement;
	series->windowed |= reading->seconds > 0;
	struct point point = stretch_of(series, reading, time, series->point.to, series->pid);
	series->gap = 0;
	if (!isnan(point.value)) {
		series->gap = fmax(0, point.from - series->valued_to);
		series->valued_to = time;
		series->host_timed += reading->host_window;
		series->bytes +=
			isnan(line->raw_delta) ? point.value * reading->seconds : line->raw_delta;
		series->recent[series->values++ % RECENT_POINTS] = point;
	}
	series->steady = series->state && series->records && series->gap <= 0 &&
	                 point.value == series->point.value;
	series->point = point;
	series->records++;
	note_latest(series, line);
}

void series_settle(struct series *series, struct recording *recording, double trace_zero)
{
	recording_load(recording, series->track);
	series->recording = recording;
	series->shift = isnan(trace_zero) ? 0 : series->capture->trace_from - trace_zero;
	series->whole = recording_whole(recording);
	series->count = series->whole.description.count;
	series->doubtful = series->whole.summed - series->count;
	series->absent = recording->count - series->whole.summed;
	series->min = series->count ? series->whole.description.of[STAT_MIN] : 0;
	series->max = series->count ? series->whole.description.of[STAT_MAX] : 0;
}

const char *series_quality(const struct series *series)
{
	return quality_name(series->host_timed ? QUALITY_HOST_WINDOW : QUALITY_CANDIDATE);
}

static int by_time(const void *a, const void *b)
{
	return quantile_compare(((const struct measurement *)a)->time,
	                        ((const struct measurement *)b)->time);
}

void series_walk_all(const struct series *series, point_visit *visit, void *context)
{
	struct recording *recording = series->recording;
	recording_load(recording, series->track);
	struct measurement *all = recording->measurements;
	if (recording->scenes.count > 1)
		qsort(all, recording->count, sizeof *all, by_time);
	for (size_t i = 0; i < recording->count; i++) {
		struct point point = stretch_of(series, &all[i], all[i].time + series->shift,
		                                i ? all[i - 1].time + series->shift : NAN,
		                                i ? all[i - 1].pid : 0);
		if (!isnan(point.value) || point.still)
			visit(context, &point);
	}
}

void series_walk_recent(const struct series *series, point_visit *visit, void *context)
{
	size_t end = series->values;
	for (size_t i = end > RECENT_POINTS ? end - RECENT_POINTS : 0; i < end; i++)
		visit(context, &series->recent[i % RECENT_POINTS]);
}

void series_free(struct series *series)
{
	free(series->metric);
	free(series->scope);
	free(series->subject);
	free(series->unit);
	free(series->reason);
	free(series);
}
